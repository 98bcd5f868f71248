//! Property sets as they are stored, and their text form.
//!
//! The text has `[set name]` lines, each followed by `key=1|number` or `key=2|base64` lines.

use std::fmt::Write;

use bytes::Bytes;

use crate::host::{Problem, Region, Result, Str, within};
use crate::limits::MAX_PROPERTIES;

pub(super) const NUMBER: u32 = 1;
pub(super) const BYTES: u32 = 2;
pub(super) const C_STRING: u32 = 3;

pub(crate) const EXPORTED_SYMBOLS: &str = "SYCL/exported symbols";
pub(crate) const KERNEL_NAMES: &str = "SYCL/kernel names";

const ALPHABET: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/// A named group of properties, known to this tool or not.
#[derive(Clone, Debug)]
pub struct PropertySet {
    /// Such as `SYCL/kernel param opt`.
    pub name: Str,
    /// In the order of the file.
    pub properties: Vec<Property>,
}

/// One key and its value.
#[derive(Clone, Debug)]
pub struct Property {
    /// A kernel's symbol in some sets, a fixed word in others.
    pub key: Str,
    /// What the compiler stored.
    pub value: Value,
    /// Where it is in the file, for errors.
    pub(crate) offset: u64,
}

impl Property {
    /// A property that no file holds yet.
    pub(crate) fn new(key: impl Into<Str>, value: Value) -> Self {
        Self {
            key: key.into(),
            value,
            offset: 0,
        }
    }
}

/// A property's value. What its bytes mean depends on the set and the key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    /// A 32-bit number.
    Number(u32),
    /// A string of bits, least significant first.
    Bits {
        /// How many bits of `bytes` count.
        len: u64,
        /// Just enough bytes for them.
        bytes: Bytes,
    },
}

impl Value {
    pub(crate) fn from_bytes(bytes: impl Into<Bytes>) -> Self {
        let bytes = bytes.into();
        let len = bytes.len() as u64 * 8;
        Self::Bits { len, bytes }
    }

    /// From the stored form: a 64-bit count of bits, then the bits.
    pub(super) fn from_counted(stored: Bytes) -> std::result::Result<Self, Problem> {
        let left = stored.len() as u64;
        let len = stored
            .first_chunk()
            .ok_or(Problem::Truncated { needed: 8, left })?;
        let len = u64::from_le_bytes(*len);
        let needed = 8 + len.div_ceil(8);
        if needed > left {
            return Err(Problem::Truncated { needed, left });
        }
        let bytes = stored.slice(8..needed as usize);
        Ok(Self::Bits { len, bytes })
    }

    /// The bytes, unless it is a number.
    pub fn bytes(&self) -> Option<&Bytes> {
        match self {
            Self::Number(_) => None,
            Self::Bits { bytes, .. } => Some(bytes),
        }
    }

    /// The bytes as text, without the NUL that some tools add.
    pub fn text(&self) -> Option<Str> {
        let bytes = self.bytes()?;
        let len = bytes.strip_suffix(b"\0").unwrap_or(bytes).len();
        Some(Str::lossy(bytes.slice(..len)))
    }
}

/// The properties of the sets called `name`.
pub(crate) fn in_set<'a>(
    sets: &'a [PropertySet],
    name: &str,
) -> impl Iterator<Item = &'a Property> {
    let named = sets.iter().filter(move |set| set.name == *name);
    named.flat_map(|set| &set.properties)
}

pub(crate) fn parse_text(text: Region) -> Result<Vec<PropertySet>> {
    const WHAT: &str = "a property";
    let mut sets: Vec<PropertySet> = Vec::new();
    for (line, count) in text.lines().zip(1..) {
        within(count, MAX_PROPERTIES, "properties").map_err(|it| line.error(0, WHAT, it))?;
        if let [b'[', name @ .., b']'] = line.bytes() {
            sets.push(PropertySet {
                name: line.part(name).to_str(),
                properties: Vec::new(),
            });
            continue;
        }
        let set = sets
            .last_mut()
            .ok_or_else(|| line.error(0, WHAT, "no `[set]` line is before it"))?;
        set.properties
            .push(parse_line(line).map_err(|it| line.error(0, WHAT, it))?);
    }
    Ok(sets)
}

fn parse_line(line: Region) -> std::result::Result<Property, Problem> {
    const SHAPE: &str = "it is not `key=type|value`";
    let (key, rest) = line.split_once(b'=').ok_or(SHAPE)?;
    let (kind, text) = rest.split_once(b'|').ok_or(SHAPE)?;
    let number = |text: Region| str::from_utf8(text.bytes()).ok()?.parse::<u32>().ok();
    let value = match number(kind) {
        Some(NUMBER) => Value::Number(number(text).ok_or("its value is not a 32-bit number")?),
        Some(BYTES) => Value::from_counted(
            decode(text.bytes())
                .ok_or("its value is not base64")?
                .into(),
        )?,
        _ => return Err("its type is neither 1 nor 2".into()),
    };
    Ok(Property {
        key: key.to_str(),
        value,
        offset: line.range().start as u64,
    })
}

/// The text form, or the name that it has no way to spell.
pub(crate) fn write_text(sets: &[PropertySet]) -> std::result::Result<String, Str> {
    let mut text = String::new();
    for set in sets {
        if set.name.contains(['\n', '\r']) {
            return Err(set.name.clone());
        }
        let _ = writeln!(text, "[{}]", set.name);
        for Property { key, value, .. } in &set.properties {
            if key.contains(['\n', '\r', '=']) || key.starts_with('[') {
                return Err(key.clone());
            }
            let _ = match value {
                Value::Number(number) => writeln!(text, "{key}={NUMBER}|{number}"),
                Value::Bits { len, bytes } => {
                    let stored = [&len.to_le_bytes(), &bytes[..]].concat();
                    writeln!(text, "{key}={BYTES}|{}", encode(&stored))
                }
            };
        }
    }
    Ok(text)
}

/// LLVM's base64, which unlike RFC 4648 packs the least significant bits first and has no `=`.
fn decode(text: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(text.len() * 3 / 4);
    for group in text.chunks(4) {
        let bits = group.iter().rev().try_fold(0, |bits: u32, &digit| {
            Some(bits << 6 | memchr::memchr(digit, ALPHABET)? as u32)
        })?;
        bytes.extend(&bits.to_le_bytes()[..group.len() * 6 / 8]);
    }
    Some(bytes)
}

fn encode(bytes: &[u8]) -> String {
    let digits = bytes.chunks(3).flat_map(|group| {
        let bits = group
            .iter()
            .rev()
            .fold(0, |bits, &byte| bits << 8 | usize::from(byte));
        (0..(group.len() * 8).div_ceil(6)).map(move |digit| ALPHABET[bits >> (6 * digit) & 63])
    });
    digits.map(char::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn base64_packs_the_low_bits_first() {
        let values: [(&str, u64, &[u8]); 4] = [
            ("AAAAAAAAAAA", 0, &[]),
            ("CAAAAAAAAAgA", 2, &[2]),
            ("gAAAAAAAAAgBAAAA", 32, &[6, 0, 0, 0]),
            ("ABAAAAAAAAABAAAABAAAAA", 64, &[4, 0, 0, 0, 1, 0, 0, 0]),
        ];
        for (digits, len, bytes) in values {
            let text = Bytes::from(format!("[s]\nk=2|{digits}\n"));
            let sets = parse_text(Region::new(&text)).unwrap();
            let bytes = Bytes::from(bytes);
            assert_eq!(sets[0].properties[0].value, Value::Bits { len, bytes });
            assert_eq!(write_text(&sets).unwrap().as_bytes(), text);
        }
    }
}
