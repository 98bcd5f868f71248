//! Specialization constants: their names, leaves and defaults.

use bytes::Bytes;

use super::{Property, PropertySet, Str, demangle};
use crate::container::property::in_set;
use crate::host::Result;

pub(crate) const SPEC_CONSTANTS: &str = "SYCL/specialization constants";
pub(super) const SPEC_DEFAULTS: &str = "SYCL/specialization constants default values";
/// The id of a constant's trailing padding, which counts towards its size and is never set.
pub(super) const PADDING_ID: u32 = u32::MAX;

/// A `specialization_id` that an image reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpecConstant {
    /// What the compiler calls it. Its `uid` prefix changes between compilations.
    pub key: Str,
    /// The variable's name in the source.
    pub name: String,
    /// Its scalars in order, without padding. In a native image a struct is one leaf.
    pub leaves: Vec<SpecLeaf>,
    /// Where it is in [`super::Properties::spec_defaults`].
    pub start: usize,
    /// Its size, with padding.
    pub size: usize,
    /// Its default, in the layout of the host.
    pub default: Bytes,
}

/// One scalar of a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SpecLeaf {
    /// Its `SpecId` in this image's SPIR-V.
    pub id: u32,
    /// Where it is in the constant.
    pub offset: usize,
    /// Its size in bytes.
    pub size: usize,
}

/// The constants, and all their defaults.
pub(super) fn decode(sets: &[PropertySet]) -> Result<(Vec<SpecConstant>, Bytes)> {
    let defaults = in_set(sets, SPEC_DEFAULTS).find_map(|it| it.value.bytes());
    let mut start = 0;
    let constants = in_set(sets, SPEC_CONSTANTS).map(|property| {
        let mut leaves = leaves(property)?;
        let size = leaves
            .iter()
            .map(|leaf| leaf.offset + leaf.size)
            .max()
            .unwrap_or(0);
        leaves.retain(|leaf| leaf.id != PADDING_ID);
        let default = match defaults {
            Some(all) if start + size <= all.len() => all.slice(start..start + size),
            Some(all) => {
                let problem = format!(
                    "its default ends at byte {} and the defaults have {}",
                    start + size,
                    all.len()
                );
                return Err(property.error(&problem));
            }
            None if leaves.is_empty() => Bytes::new(),
            None => return Err(property.error("the image has no defaults")),
        };
        start += size;
        Ok(SpecConstant {
            key: property.key.clone(),
            name: variable_name(&property.key),
            leaves,
            start: start - size,
            size,
            default,
        })
    });
    Ok((
        constants.collect::<Result<_>>()?,
        defaults.cloned().unwrap_or_default(),
    ))
}

/// Every leaf, padding included.
pub(super) fn leaves(property: &Property) -> Result<Vec<SpecLeaf>> {
    property.array(|triple: [u8; 12]| {
        let [id, offset, size] = bytemuck::cast::<_, [[u8; 4]; 3]>(triple).map(u32::from_le_bytes);
        SpecLeaf {
            id,
            offset: offset as usize,
            size: size as usize,
        }
    })
}

/// The source name of a constant or a device global. A variable with internal linkage has a prefix
/// that is unique to its compilation, then `___`, then its symbol.
pub fn variable_name(key: &str) -> String {
    let is_prefix = |it: &str| {
        it.trim_start_matches("uid")
            .bytes()
            .all(|it| it.is_ascii_hexdigit())
    };
    let prefixed = key
        .split_once("___")
        .filter(|(prefix, _)| is_prefix(prefix));
    demangle(prefixed.map_or(key, |(_, symbol)| symbol))
}
