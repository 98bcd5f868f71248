//! Specialization constants: values by name, and the bytes that an image wants for them.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use bytes::Bytes;

use super::unit::Unit;
use super::{Error, Number, NumberError, Result};
use crate::image::{Properties, SpecConstant};
use crate::spirv::Scalar;
use crate::text::counted;

/// Values by constant. A name may leave out the constant's namespaces.
pub type Constants = BTreeMap<String, Value>;

/// What a constant is set to.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// One number, or one for each leaf of a struct, depth first.
    Leaves(Vec<Number>),
    /// The constant as it lies in memory.
    Bytes(Vec<u8>),
}

impl FromStr for Value {
    type Err = NumberError;

    /// Reads `80`, `[3, 1.5]` or `{bytes: 0a00}`.
    fn from_str(text: &str) -> Result<Self, NumberError> {
        let between = |open, close| text.trim().strip_prefix(open)?.strip_suffix(close);
        if let Some(field) = between('{', '}') {
            let digits = field.trim().strip_prefix("bytes:");
            let bytes =
                digits.and_then(|digits| hex::decode(digits.trim_matches([' ', '"', '\''])).ok());
            return bytes
                .map(Self::Bytes)
                .ok_or_else(|| NumberError::Syntax(text.into()));
        }
        let leaves = between('[', ']').unwrap_or(text).split(',');
        leaves
            .map(str::parse)
            .collect::<Result<_, _>>()
            .map(Self::Leaves)
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Leaves(leaves) if leaves.len() == 1 => leaves[0].fmt(f),
            Self::Leaves(leaves) => {
                let leaves: Vec<_> = leaves.iter().map(Number::to_string).collect();
                write!(f, "[{}]", leaves.join(", "))
            }
            Self::Bytes(bytes) => write!(f, "{{bytes: {}}}", hex::encode(bytes)),
        }
    }
}

/// The values of all of one image's constants, back to back.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Values(pub(super) Bytes);

impl Values {
    /// What a kernel's `kernel_handler` parameter points to.
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// These values of `unit` with `constants` set. `typed` is the SPIR-V that gives their types.
    pub(super) fn with(
        &self,
        unit: &Unit,
        typed: Option<&Unit>,
        constants: &Constants,
    ) -> Result<Self> {
        let properties = unit.properties()?;
        let mut blob = self.0.to_vec();
        for (name, value) in constants {
            let refuse = |problem: String| {
                Error::Request(format!(
                    "cannot set the constant `{name}` to {value}: {problem}"
                ))
            };
            if properties.spec_constants_baked {
                return Err(refuse(format!(
                    "{} was compiled with the defaults fixed",
                    unit.image
                )));
            }
            for image in &unit.linked {
                if find(image.properties()?, name)?.is_some() {
                    return Err(refuse(format!(
                        "{image}, which reads it, is only imported from"
                    )));
                }
            }
            let Some(constant) = find(properties, name)? else {
                continue;
            };
            let bytes = blob.get_mut(extent(constant)).ok_or_else(|| {
                refuse(format!(
                    "{} has no room for it among its defaults",
                    unit.image
                ))
            })?;
            let leaves = typed
                .map(|unit| typed_leaves(unit, &constant.key))
                .transpose()?;
            write(bytes, unpadded_size(constant), value, leaves.flatten()).map_err(refuse)?;
        }
        Ok(Self(blob.into()))
    }

    /// The bytes of the leaf with this `SpecId`, if it is a leaf of one of the image's constants.
    pub(super) fn leaf(&self, properties: &Properties, id: u32) -> Option<&[u8]> {
        self.0.get(leaf_extent(properties, id)?)
    }
}

/// Whether `name` is the constant's full name or a tail of it.
pub(super) fn is_named(constant: &SpecConstant, name: &str) -> bool {
    let scope = constant.name.strip_suffix(name);
    scope.is_some_and(|scope| scope.is_empty() || scope.ends_with("::")) || *constant.key == *name
}

/// The image's constant that `name` means. A full name wins over a tail.
pub(super) fn find<'a>(properties: &'a Properties, name: &str) -> Result<Option<&'a SpecConstant>> {
    let constants = properties.spec_constants.iter();
    let mut found: Vec<_> = constants
        .filter(|constant| is_named(constant, name))
        .collect();
    if found.iter().any(|constant| constant.name == name) {
        found.retain(|constant| constant.name == name);
    }
    if let [first, second, ..] = found[..] {
        let [first, second] = match first.name == second.name {
            true => [&*first.key, &*second.key],
            false => [&*first.name, &*second.name],
        };
        return Err(Error::Request(format!(
            "`{name}` names {}\nhelp: write it in full, as `{first}` or `{second}`",
            counted(found.len(), "constant")
        )));
    }
    Ok(found.pop())
}

/// Where a constant lies among an image's values.
pub(super) fn extent(constant: &SpecConstant) -> Range<usize> {
    constant.start..constant.start + constant.size
}

/// Where the leaf with this `SpecId` lies among an image's values.
pub(super) fn leaf_extent(properties: &Properties, id: u32) -> Option<Range<usize>> {
    properties.spec_constants.iter().find_map(|constant| {
        let leaf = constant.leaves.iter().find(|leaf| leaf.id == id)?;
        let start = constant.start + leaf.offset;
        Some(start..start + leaf.size)
    })
}

/// One scalar of a constant. A compiler drops those that nothing reads, and their types with them.
struct Leaf {
    at: Range<usize>,
    scalar: Option<Scalar>,
}

fn typed_leaves(unit: &Unit, key: &str) -> Result<Option<Vec<Leaf>>> {
    let constants = &unit.properties()?.spec_constants;
    let Some(constant) = constants.iter().find(|constant| *constant.key == *key) else {
        return Ok(None);
    };
    let types = unit.spirv(|module| Ok(module.spec_constants()))?;
    let leaves = constant.leaves.iter().map(|leaf| Leaf {
        at: leaf.offset..leaf.offset + leaf.size,
        scalar: types
            .iter()
            .find(|typed| typed.id == leaf.id)
            .map(|typed| typed.ty),
    });
    Ok(Some(leaves.collect()))
}

/// The size of a constant without the padding after its last leaf.
fn unpadded_size(constant: &SpecConstant) -> usize {
    let ends = constant.leaves.iter().map(|leaf| leaf.offset + leaf.size);
    ends.max().unwrap_or_default().min(constant.size)
}

fn write(
    bytes: &mut [u8],
    unpadded: usize,
    value: &Value,
    leaves: Option<Vec<Leaf>>,
) -> Result<(), String> {
    let numbers = match value {
        Value::Leaves(numbers) => numbers,
        Value::Bytes(given) if (unpadded..=bytes.len()).contains(&given.len()) => {
            bytes[..given.len()].copy_from_slice(given);
            return Ok(());
        }
        Value::Bytes(_) => return Err(format!("it has {}", counted(unpadded, "byte"))),
    };
    let leaves = match leaves {
        Some(leaves) => leaves,
        None => guess_leaves(&bytes[..unpadded], numbers)?,
    };
    if leaves.len() != numbers.len() {
        return Err(format!("it takes {}", counted(leaves.len(), "number")));
    }
    for (leaf, number) in leaves.into_iter().zip(numbers) {
        let Some(scalar) = leaf.scalar else {
            continue;
        };
        let encoded = number.encode(scalar).map_err(|error| error.to_string())?;
        let place = bytes
            .get_mut(leaf.at)
            .filter(|place| place.len() == encoded.len());
        place
            .ok_or("its properties and its code disagree on its size")?
            .copy_from_slice(&encoded);
    }
    Ok(())
}

/// A native image keeps neither types nor fields, only a constant's size and default. So take equal
/// fields of the kinds that the numbers are written in, unless the default speaks against that.
fn guess_leaves(default: &[u8], numbers: &[Number]) -> Result<Vec<Leaf>, String> {
    let size = default.len() / numbers.len().max(1);
    // Four or more fields can fill the same space in other ways, as `{char, char, int, long}` does.
    let all_floats = numbers
        .iter()
        .all(|number| matches!(number, Number::Float(_)));
    let ambiguous = numbers.len() >= 4
        && numbers.len().is_multiple_of(2)
        && matches!(size, 2 | 4)
        && !all_floats;
    let guess = |(index, number): (usize, &Number)| {
        let at = index * size..(index + 1) * size;
        let is_float = matches!(number, Number::Float(_));
        let scalar = match (is_float, size) {
            (false, 1) => Scalar::I8,
            (false, 2) => Scalar::I16,
            (false, 4) => Scalar::I32,
            (false, 8) => Scalar::I64,
            (true, 4) => Scalar::F32,
            (true, 8) => Scalar::F64,
            _ => return None,
        };
        let default = &default[at.clone()];
        let agrees = default.iter().all(|byte| *byte == 0) || looks_like_float(default) == is_float;
        agrees.then_some(Leaf {
            at,
            scalar: Some(scalar),
        })
    };
    let leaves: Option<Vec<_>> = numbers.iter().enumerate().map(guess).collect();
    leaves
        .filter(|leaves| leaves.len() * size == default.len() && !ambiguous)
        .ok_or_else(|| {
            format!(
                "a native image has no types, and its default, {0}, does not confirm these\n\
             help: write a float with a point, or give the bytes in that form",
                Value::Bytes(default.into())
            )
        })
}

/// Small integers, read as floats, are subnormal or NaN.
fn looks_like_float(bytes: &[u8]) -> bool {
    const PLAUSIBLE: Range<f64> = 1e-20..1e20;
    let single = bytes
        .try_into()
        .map(|bytes| f32::from_le_bytes(bytes).into());
    let value = single.or_else(|_| bytes.try_into().map(f64::from_le_bytes));
    value.is_ok_and(|value: f64| PLAUSIBLE.contains(&value.abs()))
}
