//! Element types, and numbers on their way into and out of them.

use std::fmt;
use std::str::FromStr;

use half::{bf16, f16};
use schemars::JsonSchema;
use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};

use crate::build::Number;

/// The type of a buffer's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "the names are the types")]
pub enum ElementType {
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    Bf16,
    F32,
    F64,
    Bool,
    C64,
    C128,
}

/// An element's real and imaginary parts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Element(pub Number, pub Number);

impl From<Number> for Element {
    fn from(real: Number) -> Self {
        Self(real, Number::Integer(0))
    }
}

impl ElementType {
    /// Bytes in one element.
    pub fn size(self) -> usize {
        match self {
            Self::I8 | Self::U8 | Self::Bool => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::Bf16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 | Self::C64 => 8,
            Self::C128 => 16,
        }
    }

    /// The type of each part of a complex type; otherwise itself.
    pub(crate) fn part(self) -> Self {
        match self {
            Self::C64 => Self::F32,
            Self::C128 => Self::F64,
            real => real,
        }
    }

    pub(crate) fn is_complex(self) -> bool {
        self.part() != self
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self.part(), Self::F16 | Self::Bf16 | Self::F32 | Self::F64)
    }

    fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// Reads one element from its `size` bytes.
    pub(crate) fn decode(self, bytes: &[u8]) -> Element {
        if self.is_complex() {
            let (real, imaginary) = bytes.split_at(self.size() / 2);
            return Element(
                self.part().decode_real(real),
                self.part().decode_real(imaginary),
            );
        }
        self.decode_real(bytes).into()
    }

    fn decode_real(self, bytes: &[u8]) -> Number {
        let bits = little_endian(bytes);
        let unused = 64 - 8 * bytes.len();
        match self {
            Self::F16 => Number::Float(f16::from_bits(bits as u16).into()),
            Self::Bf16 => Number::Float(bf16::from_bits(bits as u16).into()),
            Self::F32 => Number::Float(f32::from_bits(bits as u32).into()),
            Self::F64 => Number::Float(f64::from_bits(bits)),
            Self::Bool => Number::Integer((bits != 0).into()),
            _ if self.is_signed() => Number::Integer(((bits << unused) as i64 >> unused).into()),
            _ => Number::Integer(bits.into()),
        }
    }

    /// The bits of the nearest value of a real type. Integers wrap, and floats overflow to infinity.
    pub(crate) fn bits_of(self, number: Number) -> u64 {
        match self {
            Self::F16 => f16::from_f32(number.round_to_odd()).to_bits().into(),
            Self::Bf16 => bf16::from_f32(number.round_to_odd()).to_bits().into(),
            Self::F32 => (number.to_f64() as f32).to_bits().into(),
            Self::F64 => number.to_f64().to_bits(),
            Self::Bool => number.integer().unwrap_or_default() as u64 & 1,
            _ => number.integer().unwrap_or_default() as u64,
        }
    }

    /// The nearest value of a real type.
    pub(crate) fn round(self, number: Number) -> Number {
        self.decode_real(&self.bits_of(number).to_le_bytes()[..self.size()])
    }

    /// Appends the nearest element, as [`bits_of`](Self::bits_of) finds it.
    pub(crate) fn push_nearest(self, element: Element, out: &mut Vec<u8>) {
        let part = self.part();
        for number in [element.0, element.1]
            .into_iter()
            .take(self.size() / part.size())
        {
            out.extend_from_slice(&part.bits_of(number).to_le_bytes()[..part.size()]);
        }
    }

    /// Appends `element`, or says why this type cannot hold it.
    pub(crate) fn push(self, element: Element, out: &mut Vec<u8>) -> Result<(), String> {
        if !self.is_complex() && element.1.to_f64() != 0.0 {
            return Err(format!("{self} has no imaginary part"));
        }
        for number in [element.0, element.1] {
            let nearest = self.part().round(number);
            let fits = if self.is_float() {
                nearest.to_f64().is_finite() == number.to_f64().is_finite()
            } else {
                nearest.integer() == number.integer()
            };
            if !fits {
                return Err(format!("{number} does not fit in {self}"));
            }
        }
        self.push_nearest(element, out);
        Ok(())
    }

    /// An element as people read it: the fewest digits that give it back.
    pub(crate) fn show(self, element: Element) -> String {
        let part = |number: Number| match (self.part(), number) {
            (Self::Bool, Number::Integer(int @ 0..=1)) => (int == 1).to_string(),
            (Self::F16 | Self::Bf16 | Self::F32, Number::Float(float)) => {
                format!("{:?}", float as f32)
            }
            _ => number.to_string(),
        };
        if self.is_complex() {
            return format!("[{}, {}]", part(element.0), part(element.1));
        }
        part(element.0)
    }
}

/// Up to eight bytes as an integer.
fn little_endian(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .rev()
        .fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl FromStr for ElementType {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(name.into_deserializer())
    }
}
