//! Runs a job on two devices or routes, and finds where they part.

use std::io::Write;
use std::ops::ControlFlow;
use std::time::Instant;

use super::execution::{Execution, Halt};
use super::programs::Programs;
use super::timing::Times;
use super::{Options, Progress};
use crate::build::Builder;
use crate::job::data::{Array, first_difference};
use crate::job::plan::{Action, Transfer};
use crate::job::{Error, Fault, Plan, Tolerance};
use crate::schedule::{Resource, Span};

pub fn run(
    plan: &Plan,
    builders: [&Builder; 2],
    tolerance: Option<Tolerance>,
    options: Options,
    progress: &Progress,
    out: &mut dyn Write,
) -> Result<(), Error> {
    let prepare = |builder| {
        Execution::new(
            plan,
            Programs::build(plan, builder, options, progress)?,
            options,
            progress,
        )
    };
    let mut sides = [prepare(builders[0])?, prepare(builders[1])?];
    sides.iter_mut().try_for_each(|side| side.begin(true))?;
    let started = Instant::now();
    let _ = plan.walk(0..plan.steps.len(), &mut |index| {
        sides[0].step(index, Some(&mut *out))?;
        sides[1].step(index, None)?;
        match compare_written(&mut sides, index, tolerance) {
            Ok(()) => return ControlFlow::Continue(()),
            Err(halt) => sides[0].halt(index, halt),
        }
        progress.skip_from(index + 1);
        ControlFlow::Break(())
    });
    sides.iter_mut().for_each(Execution::finish);
    let mut times = Times::default();
    times.add_round(started, &mut sides[0]);
    times.report(progress);
    sides.iter_mut().for_each(Execution::check);
    Ok(())
}

/// Compares the buffers that the step at `index` may have written on either side.
fn compare_written(
    sides: &mut [Execution<'_>; 2],
    index: usize,
    tolerance: Option<Tolerance>,
) -> Result<(), Halt> {
    let plan = sides[0].plan;
    let accesses = sides
        .iter()
        .flat_map(|side| side.programs.binding.accesses(plan, index));
    let written: std::collections::BTreeSet<_> = accesses
        .filter(|access| access.writes)
        .map(|access| access.resource)
        .collect();
    for resource in written {
        let Some((name, buffer)) = plan.buffers.get(resource) else {
            continue;
        };
        let span = Span {
            buffer: resource,
            offset: 0,
            len: buffer.len,
        };
        let [mut first, second] = [sides[0].read(index, span)?, sides[1].read(index, span)?];
        equate_addresses(&mut first, &second, sides);
        let [first, second] = [first, second].map(|bytes| Array::flat(buffer.element, bytes));
        let allowed = tolerance
            .filter(|_| buffer.element.is_float())
            .unwrap_or_else(|| expected_tolerance(plan, resource));
        if let Some((element, [left, right])) = first_difference(&first, &second, allowed) {
            let [here, there] = sides.each_ref().map(describe);
            let step = &sides[0].labels[index];
            let message = format!(
                "the results part at {step}, in element {element} of `{name}`\n{left} on {here}\n{right} on {there}"
            );
            return Err(Error::new(Fault::Mismatch, message).into());
        }
    }
    Ok(())
}

fn expected_tolerance(plan: &Plan, buffer: Resource) -> Tolerance {
    let tolerance = plan.steps.iter().rev().find_map(|step| match &step.action {
        Action::Transfer(Transfer::Expect(span, check)) if span.buffer == buffer => {
            Some(check.tolerance)
        }
        _ => None,
    });
    tolerance.unwrap_or(Tolerance::EXACT)
}

/// Addresses differ between devices. Two that point to the same byte of one buffer are made equal.
fn equate_addresses(first: &mut [u8], second: &[u8], sides: &[Execution<'_>; 2]) {
    let target = |side: &Execution<'_>, word: [u8; 8]| {
        side.programs.binding.exposed.iter().find_map(|&buffer| {
            let offset =
                u64::from_le_bytes(word).checked_sub(side.scheduler.address(buffer, 0).ok()?)?;
            (offset <= side.plan.buffers.get(buffer)?.1.len as u64).then_some((buffer, offset))
        })
    };
    for (left, right) in first.as_chunks_mut().0.iter_mut().zip(second.as_chunks().0) {
        if left != right
            && target(&sides[0], *left)
                .is_some_and(|found| target(&sides[1], *right) == Some(found))
        {
            *left = *right;
        }
    }
}

fn describe(side: &Execution<'_>) -> String {
    let route = side
        .programs
        .launchables
        .iter()
        .flatten()
        .map(|launchable| format!(" ({})", launchable.program().route))
        .next();
    format!(
        "{}{}",
        side.programs.context.info().name,
        route.unwrap_or_default()
    )
}
