//! A plan's buffers and launches on one device.

use std::collections::BTreeSet;
use std::io::Write;
use std::ops::ControlFlow;
use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::memory::{Initial, allocate, with_addresses};
use super::programs::Programs;
use super::{Options, Progress};
use crate::build::{Globals, Launchable};
use crate::job::bind::{BoundCall, Packed};
use crate::job::plan::Action;
use crate::job::{Error, Fault, Plan};
use crate::opencl::{Argument, Queue, Reach};
use crate::schedule::{self, Label, Launch, Resource, Scheduler, Settings, Task, Watch};

pub struct Execution<'a> {
    /// Declared first: it waits for the device before the globals are freed.
    pub scheduler: Scheduler,
    pub plan: &'a Plan,
    pub programs: Arc<Programs>,
    pub progress: &'a Progress,
    pub options: Options,
    /// The device globals, with the queue that sets them.
    pub globals: (Globals, Queue),
    /// By step.
    pub labels: Vec<Label>,
    pub launches: Vec<SmallVec<[Launch; 1]>>,
    initials: Vec<Initial>,
    /// The steps with `assert`s that have run since those were last checked.
    unchecked_asserts: BTreeSet<usize>,
    /// Whether an `assert` has failed, which ends the job.
    aborted: bool,
}

/// Why a step did not end as it should.
pub enum Halt {
    Scheduler(schedule::Error),
    Step(Error),
    /// What it needs has failed, and that has been reported.
    Reported,
}

impl From<schedule::Error> for Halt {
    fn from(error: schedule::Error) -> Self {
        Self::Scheduler(error)
    }
}

impl<E: Into<Error>> From<E> for Halt {
    fn from(error: E) -> Self {
        Self::Step(error.into())
    }
}

impl<'a> Execution<'a> {
    pub fn new(
        plan: &'a Plan,
        programs: Programs,
        options: Options,
        progress: &'a Progress,
    ) -> Result<Self, Error> {
        let (context, binding) = (&programs.context, &programs.binding);
        let launchables: Vec<Launchable> = programs.launchables.iter().flatten().cloned().collect();
        let queue = Queue::new(context, false)?;
        let globals = Globals::new(&queue, context, &launchables)?;
        let watch = Watch::default();
        progress.state().watches.push(watch.clone());
        let settings = Settings {
            addresses: binding.needs_addresses(context.info().alignment)
                || globals.memory().next().is_some(),
            guards: options.guards,
            // Kernels that overlap would spoil each other's times.
            overlap: options.repeat.is_none(),
            timed: options.repeat.is_some() || options.trace,
            watch,
        };
        let mut scheduler = Scheduler::new(context, settings)?;
        let initials = allocate(
            &mut scheduler,
            &Vec::from_iter(binding.resources(plan)),
            context.info(),
        )?;
        let mut execution = Self {
            scheduler,
            plan,
            programs: Arc::new(programs),
            progress,
            options,
            globals: (globals, queue),
            labels: labels(plan),
            launches: Vec::new(),
            initials,
            unchecked_asserts: BTreeSet::new(),
            aborted: false,
        };
        let programs = execution.programs.clone();
        let mut reaches = FxHashMap::default();
        for (call, step) in programs.binding.calls.iter().zip(&plan.steps) {
            let launches = call
                .as_ref()
                .map(|call| execution.prepare(call, &mut reaches))
                .transpose();
            execution.launches.push(
                launches
                    .map_err(|error| error.at(step.line))?
                    .unwrap_or_default(),
            );
        }
        Ok(execution)
    }

    fn prepare(
        &mut self,
        call: &BoundCall,
        reaches: &mut FxHashMap<BTreeSet<Resource>, Arc<Reach>>,
    ) -> Result<SmallVec<[Launch; 1]>, Error> {
        let Programs {
            context,
            binding,
            interfaces,
            kernels,
            launchables,
        } = &*self.programs;
        let (kernel, interface, device) = (
            &kernels[call.variant],
            &interfaces[call.variant],
            context.info(),
        );
        let mut arguments = Vec::with_capacity(call.arguments.len());
        let mut local_memory = 0usize;
        for packed in &call.arguments {
            arguments.push(match packed {
                Packed::Bytes(bytes, addresses) => {
                    Argument::bytes(&with_addresses(bytes, addresses, &self.scheduler)?)
                }
                Packed::Pointer(to) => {
                    Argument::Pointer(self.scheduler.pointer(to.buffer, to.offset)?)
                }
                Packed::Null => Argument::Null,
                Packed::Local(len) => {
                    local_memory = local_memory.saturating_add(*len);
                    Argument::Local(*len)
                }
            });
        }
        arguments.extend(
            launchables[call.variant]
                .iter()
                .flat_map(|launchable| self.globals.0.arguments(launchable)),
        );
        if local_memory as u64 > device.local_memory {
            return Err(Error::device(format!(
                "kernel `{}` is given {local_memory} bytes of local memory, and {} has {}",
                interface.name, device.name, device.local_memory
            )));
        }

        let mut indirect: BTreeSet<_> = call
            .arguments
            .iter()
            .flat_map(Packed::addresses)
            .map(|stored| stored.buffer)
            .collect();
        if interface.access.loads_pointers {
            indirect.extend(&binding.exposed);
        }
        let globals = || self.globals.0.memory().map(|memory| memory.at(0).memory);
        let reach = (!indirect.is_empty() || globals().next().is_some()).then(|| {
            let reach = reaches.entry(indirect).or_insert_with_key(|buffers| {
                let mut reach = self.scheduler.reach(buffers.iter().copied());
                reach.memory.extend(globals());
                Arc::new(reach)
            });
            reach.clone()
        });

        let mut ranges = call
            .geometry
            .on_device(&interface.name, interface.shape, kernel.limits(), device)?
            .into_iter();
        let mut launches = SmallVec::<[Launch; 1]>::new();
        if let Some(range) = ranges.next() {
            launches.push(Launch {
                kernel: kernel.clone(),
                arguments,
                reach,
                range,
                accesses: call.accesses.clone(),
            });
        }
        for range in ranges {
            launches.push(Launch {
                range,
                ..launches[0].clone()
            });
        }
        Ok(launches)
    }

    /// Puts buffers and globals in their first state, and waits for that.
    pub fn begin(&mut self, first: bool) -> Result<(), Error> {
        let (plan, binding) = (self.plan, &self.programs.binding);
        let mut changed = BTreeSet::new();
        if !first {
            let accesses = (0..plan.steps.len()).flat_map(|index| binding.accesses(plan, index));
            changed.extend(
                accesses
                    .filter(|access| access.writes)
                    .map(|access| access.resource),
            );
            self.globals.0.reset(&self.globals.1)?;
        }
        for initial in self
            .initials
            .iter()
            .filter(|initial| first || changed.contains(&initial.buffer()))
        {
            initial.submit(&mut self.scheduler)?;
        }
        if self.options.repeat.is_none() {
            self.initials.clear();
        }
        if let Some(error) = self.scheduler.wait().pop() {
            return Err(Error::device(error));
        }
        let mut state = self.progress.state();
        if state.steps.is_empty() {
            state.steps = plan.step_reports();
        }
        drop(state);
        self.progress
            .enter(plan, &self.programs.context.info().name, false);
        Ok(())
    }

    /// Submits one step. Without `out`, it neither prints nor saves.
    pub fn step(&mut self, index: usize, out: Option<&mut (dyn Write + '_)>) -> ControlFlow<()> {
        let plan = self.plan;
        let done = match &plan.steps[index].action {
            Action::Kernel(_) => self.launch(index, out),
            Action::Transfer(transfer) => self.transfer(index, transfer, out),
            Action::Late(step) => plan
                .transfer(step)
                .map_err(Halt::Step)
                .and_then(|transfer| self.transfer(index, &transfer, out)),
            Action::Repeat { .. } => Ok(()),
        };
        done.unwrap_or_else(|halt| self.halt(index, halt));
        if self.aborted {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }

    pub fn halt(&self, index: usize, halt: Halt) {
        match halt {
            Halt::Step(error) => self.progress.fail_step(index, error),
            Halt::Scheduler(error) => self.note(error),
            Halt::Reported => self
                .progress
                .skip_step(index, "its buffer could not be read"),
        }
    }

    fn launch(&mut self, index: usize, out: Option<&mut (dyn Write + '_)>) -> Result<(), Halt> {
        let Some(call) = &self.programs.binding.calls[index] else {
            return Ok(());
        };
        if self.programs.interfaces[call.variant].asserts {
            self.unchecked_asserts.insert(index);
        }
        let streams = call.streams.clone();
        let label = &self.labels[index];
        for stream in &streams {
            self.scheduler
                .submit(label, Task::Fill(stream.header(), &[0]))?;
            self.scheduler
                .submit(label, Task::Fill(stream.statements, &[0]))?;
        }
        for launch in &self.launches[index] {
            self.scheduler.submit(label, Task::Launch(launch))?;
        }
        match out {
            Some(out) => streams
                .iter()
                .try_for_each(|stream| self.print_stream(index, stream, out)),
            None => Ok(()),
        }
    }

    /// Waits for every step, and for what kernels printed.
    pub fn finish(&mut self) {
        self.scheduler.finish();
        // Drivers print through C's buffered standard output.
        // SAFETY: a null stream means all of them.
        unsafe { libc::fflush(std::ptr::null_mut()) };
    }

    /// OpenCL C cannot abort, so a lowered `assert` raises a flag, which costs a wait to look at.
    pub fn check_asserts(&mut self) -> Result<(), Halt> {
        let steps = std::mem::take(&mut self.unchecked_asserts);
        let Some(&first) = steps.first() else {
            return Ok(());
        };
        self.finish();
        self.aborted = self.globals.0.take_failed_assert(&self.globals.1)?;
        if !self.aborted {
            return Ok(());
        }
        let kernels: IndexSet<_> = steps.iter().map(|step| &*self.labels[*step].name).collect();
        let message = format!(
            "an `assert` failed in {}",
            Vec::from_iter(kernels).join(" or ")
        );
        self.progress.fail_step(first, Error::device(message));
        self.progress.skip_from(first);
        Err(Halt::Reported)
    }

    /// Checks the guards, and reports what went wrong on the device.
    pub fn check(&mut self) {
        self.check_asserts()
            .unwrap_or_else(|halt| self.halt(usize::MAX, halt));
        self.scheduler
            .wait()
            .into_iter()
            .for_each(|error| self.note(error));
    }

    pub fn note(&self, error: schedule::Error) {
        let index = error.command().map_or(usize::MAX, |command| command.id);
        match error {
            schedule::Error::Skipped { .. } => self.progress.skip_step(index, error),
            _ => self
                .progress
                .fail_step(index, Error::new(Fault::Device, error)),
        }
    }
}

/// What messages call each step. Steps that do the same share the text.
fn labels(plan: &Plan) -> Vec<Label> {
    let mut names: FxHashMap<_, Arc<str>> = FxHashMap::default();
    let steps = plan
        .steps
        .iter()
        .enumerate()
        .map(|(index, step)| (index, (step.kind, step.subject.as_deref())));
    steps
        .map(|(index, key)| {
            Label::new(
                index,
                names
                    .entry(key)
                    .or_insert_with(|| plan.steps[index].title().into())
                    .clone(),
            )
        })
        .collect()
}
