//! Which kernels must be built together.
//!
//! A driver keeps one copy of an image-scope variable in each program, so the kernels that share a
//! mutable one have to be in one program. Lowered kernels take their variables as buffers instead,
//! and a native image is one program anyway.

use std::collections::HashMap;

use super::constants::leaf_extent;
use super::{Choice, Error, Global, Result, Route, Values};

/// The indices of `kernels`, in sets that must each be in one program.
pub(super) fn cohorts(kernels: &[&Choice]) -> Vec<Vec<usize>> {
    let mut leaders: Vec<usize> = (0..kernels.len()).collect();
    let mut first_user = HashMap::new();
    for (index, kernel) in kernels.iter().enumerate() {
        for variable in shared_variables(kernel) {
            let other = *first_user
                .entry((std::ptr::from_ref(&*kernel.unit), variable))
                .or_insert(index);
            let (a, b) = (leader(&mut leaders, index), leader(&mut leaders, other));
            leaders[a.max(b)] = a.min(b);
        }
    }
    let mut members = vec![Vec::new(); kernels.len()];
    for index in 0..kernels.len() {
        members[leader(&mut leaders, index)].push(index);
    }
    members.retain(|cohort| !cohort.is_empty());
    members
}

fn leader(leaders: &mut [usize], mut index: usize) -> usize {
    while leaders[index] != index {
        leaders[index] = leaders[leaders[index]];
        index = leaders[index];
    }
    index
}

fn shared_variables(kernel: &Choice) -> impl Iterator<Item = &str> {
    let in_program = |global: &&Global| {
        kernel.route() == Route::Spirv && global.mutable && global.behind_pointer.is_none()
    };
    kernel
        .facts
        .globals
        .iter()
        .filter(in_program)
        .map(|global| &*global.name)
}

/// Values with which every member of a cohort reads what it was asked to.
pub(super) fn common_values(members: &[(&Choice, &Values)]) -> Result<Values> {
    let (first, values) = members[0];
    if members.iter().all(|(_, other)| *other == values) {
        return Ok(values.clone());
    }
    let mut blob = values.bytes().to_vec();
    let mut readers = HashMap::new();
    for &(kernel, values) in members {
        for &id in &kernel.facts.spec_ids {
            let properties = first.unit.properties()?;
            let (Some(at), Some(value)) =
                (leaf_extent(properties, id), values.leaf(properties, id))
            else {
                continue;
            };
            let (other, agreed) = *readers.entry(id).or_insert((kernel, value));
            if agreed != value {
                return Err(conflict(other, kernel, "values of one constant"));
            }
            blob[at].copy_from_slice(value);
        }
    }
    Ok(Values(blob.into()))
}

/// Two kernels of one cohort were asked for in ways that no one program can satisfy.
pub(super) fn conflict(one: &Choice, other: &Choice, things: &str) -> Error {
    Error::Request(format!(
        "kernels {} and {} share an image-scope variable, so they are built once, but are given \
         two {things}\nhelp: give them one, or use --route source, which keeps the variable in a buffer",
        one.kernel(),
        other.kernel()
    ))
}
