//! An array on the host.

use std::io::{self, Write};

use bytes::Bytes;

use super::{Element, ElementType};
use crate::build::Number;

/// Elements in C order, little-endian.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    /// What each element is.
    pub element: ElementType,
    /// Its sides, whose product is the number of elements.
    pub shape: Vec<usize>,
    /// The elements.
    pub bytes: Bytes,
}

impl Array {
    /// A flat array over `bytes`, which hold whole elements.
    pub(crate) fn flat(element: ElementType, bytes: impl Into<Bytes>) -> Self {
        let bytes = bytes.into();
        Self {
            element,
            shape: vec![bytes.len() / element.size()],
            bytes,
        }
    }

    /// 0, 1, 2 and so on, as near as the type holds them.
    pub(crate) fn iota(element: ElementType, count: usize) -> Self {
        Self::generate(element, count, |index| {
            Number::Integer(index as i128).into()
        })
    }

    /// Floats in [0, 1) or integers over their whole range: the same for a seed in every release.
    pub(crate) fn random(element: ElementType, count: usize, seed: u64) -> Self {
        let digits = match element.part() {
            ElementType::Bf16 => half::bf16::MANTISSA_DIGITS,
            ElementType::F16 => half::f16::MANTISSA_DIGITS,
            ElementType::F32 => f32::MANTISSA_DIGITS,
            _ => f64::MANTISSA_DIGITS,
        };
        let mut state = seed;
        let mut next = || match split_mix(&mut state) {
            // No more digits than the type has, so that none rounds up to 1.
            bits if element.is_float() => {
                Number::Float((bits >> (64 - digits)) as f64 / (1u64 << digits) as f64)
            }
            bits => Number::Integer(bits.into()),
        };
        Self::generate(element, count, |_| {
            if element.is_complex() {
                Element(next(), next())
            } else {
                next().into()
            }
        })
    }

    fn generate(element: ElementType, count: usize, mut at: impl FnMut(usize) -> Element) -> Self {
        let mut bytes = Vec::with_capacity(count * element.size());
        (0..count).for_each(|index| element.push_nearest(at(index), &mut bytes));
        Self::flat(element, bytes)
    }

    /// How many elements it has.
    pub fn count(&self) -> usize {
        self.bytes.len() / self.element.size()
    }

    /// Its elements, in order.
    pub fn elements(&self) -> impl Iterator<Item = Element> + Clone {
        self.bytes
            .chunks_exact(self.element.size())
            .map(|bytes| self.element.decode(bytes))
    }

    /// Writes it as nested lists, a row to a line.
    pub(crate) fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        if self.bytes.is_empty() {
            return write!(out, "[]");
        }
        let depth = self.shape.len().max(1);
        write!(out, "{}", "[".repeat(depth))?;
        for (index, element) in self.elements().enumerate() {
            let mut span = 1;
            let ends = |side: &&usize| {
                span *= **side;
                index.is_multiple_of(span)
            };
            match self.shape.iter().rev().take_while(ends).count() {
                _ if index == 0 => {}
                0 => write!(out, ", ")?,
                ended => write!(out, "{},\n  {}", "]".repeat(ended), "[".repeat(ended))?,
            }
            write!(out, "{}", self.element.show(element))?;
        }
        write!(out, "{}", "]".repeat(depth))
    }
}

/// SplitMix64. Stored jobs depend on this sequence, so it cannot be a crate's to change.
fn split_mix(state: &mut u64) -> u64 {
    *state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let bits = (*state ^ (*state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}
