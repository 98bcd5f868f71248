//! The specialization constants that a launch had, where they differ from their defaults.

use indexmap::IndexMap;

use super::kernel::{Kernel, Unit};
use super::link::Halt;
use super::numbers::number;
use crate::image::SpecConstant;
use crate::job::{Form, Hex, Value};
use crate::spirv;

/// `emulated` is what a native kernel's `kernel_handler` pointed to.
pub(super) fn changed(
    kernel: &Kernel,
    emulated: Option<&[u8]>,
) -> Result<IndexMap<String, Value>, Halt> {
    let Some(origin) = &kernel.created.origin else {
        return Ok(IndexMap::new());
    };
    let constants = &origin.image.properties()?.spec_constants;
    let typed = match (&*kernel.unit, emulated) {
        (Unit::Spirv(_, module), None) => module.spec_constants(),
        _ => Vec::new(),
    };
    let changed = constants
        .iter()
        .filter(|constant| emulated.is_some() || is_read(kernel, constant))
        .filter_map(|constant| {
            let bytes = match emulated {
                Some(all) => all
                    .get(constant.start..constant.start + constant.size)?
                    .to_vec(),
                None => set_bytes(kernel, constant),
            };
            let is_unique = constants
                .iter()
                .filter(|other| other.name == constant.name)
                .count()
                == 1;
            let name = if is_unique {
                constant.name.clone()
            } else {
                constant.key.to_string()
            };
            (bytes != constant.default).then(|| (name, value(constant, bytes, &typed)))
        });
    Ok(changed.collect())
}

fn is_read(kernel: &Kernel, constant: &SpecConstant) -> bool {
    let mut read = kernel
        .analysis
        .iter()
        .flat_map(|(_, usage)| &usage.spec_constants);
    read.any(|read| constant.leaves.iter().any(|leaf| leaf.id == read.id))
}

fn set_bytes(kernel: &Kernel, constant: &SpecConstant) -> Vec<u8> {
    let mut bytes = constant.default.to_vec();
    for leaf in &constant.leaves {
        if let Some(value) = kernel
            .created
            .part
            .constants
            .get(&leaf.id)
            .filter(|value| value.len() == leaf.size)
        {
            bytes[leaf.offset..][..leaf.size].copy_from_slice(value);
        }
    }
    bytes
}

fn value(constant: &SpecConstant, bytes: Vec<u8>, typed: &[spirv::SpecConstant]) -> Value {
    let leaves = constant.leaves.iter().map(|leaf| {
        let scalar = typed.iter().find(|typed| typed.id == leaf.id)?.ty;
        number(scalar, &bytes[leaf.offset..][..leaf.size])
    });
    match leaves.collect::<Option<Vec<_>>>() {
        Some(mut leaves) if leaves.len() == 1 => leaves.remove(0),
        Some(leaves) => Value::List(leaves),
        None => Form::Bytes {
            bytes: Hex(bytes),
            pointers: Vec::new(),
        }
        .into(),
    }
}
