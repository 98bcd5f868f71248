//! Numbers as users write them, and their bytes as a device's scalars.

use std::fmt;
use std::str::FromStr;

use half::{bf16, f16};

use crate::spirv::Scalar;

/// A number whose type is not yet known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// `true` or `false`.
    Bool(bool),
    /// Any signed or unsigned 64-bit value.
    Integer(i128),
    /// Anything with a point or an exponent, an infinity or NaN.
    Float(f64),
}

/// Why a number cannot be read or converted.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum NumberError {
    /// The text is no number.
    #[error("`{0}` is not a number")]
    Syntax(String),
    /// The type has no such value.
    #[error("{0} does not fit {1}")]
    DoesNotFit(Number, Scalar),
}

impl Number {
    /// Its little-endian bytes as a `scalar`. SPIR-V's integers have no sign, so a value fits if
    /// it does either way. Floats are rounded to the nearest, but never to infinity.
    pub fn encode(self, scalar: Scalar) -> Result<Vec<u8>, NumberError> {
        let x = self.to_f64();
        let float =
            |bytes: &[u8], infinite: bool| (infinite == x.is_infinite()).then(|| bytes.to_vec());
        let bytes = match scalar {
            Scalar::Bool => self
                .integer()
                .filter(|n| matches!(n, 0 | 1))
                .map(|n| vec![n as u8]),
            Scalar::I8 => self.integer_bytes(1),
            Scalar::I16 => self.integer_bytes(2),
            Scalar::I32 => self.integer_bytes(4),
            Scalar::I64 => self.integer_bytes(8),
            Scalar::F16 => {
                let narrow = f16::from_f32(self.round_to_odd());
                float(&narrow.to_le_bytes(), narrow.is_infinite())
            }
            Scalar::BF16 => {
                let narrow = bf16::from_f32(self.round_to_odd());
                float(&narrow.to_le_bytes(), narrow.is_infinite())
            }
            Scalar::F32 => float(&(x as f32).to_le_bytes(), (x as f32).is_infinite()),
            Scalar::F64 => Some(x.to_le_bytes().to_vec()),
        };
        bytes.ok_or(NumberError::DoesNotFit(self, scalar))
    }

    /// The nearest `f64`.
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Bool(value) => value.into(),
            Self::Integer(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    /// Its value, if that is exactly a whole number.
    pub fn integer(self) -> Option<i128> {
        const LARGEST_EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
        match self {
            Self::Bool(value) => Some(value.into()),
            Self::Integer(value) => Some(value),
            Self::Float(x) => (x.fract() == 0.0 && x.abs() <= LARGEST_EXACT).then_some(x as i128),
        }
    }

    /// An `f32` that a second rounding, to 16 bits, treats just as it would the number itself.
    pub(crate) fn round_to_odd(self) -> f32 {
        let x = self.to_f64();
        let near = x as f32;
        if !near.is_finite() || f64::from(near) == x || near.to_bits() & 1 == 1 {
            near
        } else if f64::from(near) < x {
            near.next_up()
        } else {
            near.next_down()
        }
    }

    fn integer_bytes(self, size: usize) -> Option<Vec<u8>> {
        let bits = 8 * size;
        let value = self.integer()?;
        (-(1 << (bits - 1))..1 << bits)
            .contains(&value)
            .then(|| value.to_le_bytes()[..size].to_vec())
    }
}

impl FromStr for Number {
    type Err = NumberError;

    fn from_str(text: &str) -> Result<Self, NumberError> {
        let lower = text.trim().to_ascii_lowercase();
        let (sign, digits) = match lower.strip_prefix('-') {
            Some(digits) => (-1, digits),
            None => (1, lower.strip_prefix('+').unwrap_or(&lower)),
        };
        let in_radix =
            |(prefix, radix)| u64::from_str_radix(digits.strip_prefix(prefix)?, radix).ok();
        let integer = [("0x", 16), ("0o", 8), ("0b", 2), ("", 10)]
            .into_iter()
            .find_map(in_radix);
        // YAML spells these two with a point in front.
        let float = lower
            .replace(".inf", "inf")
            .replace(".nan", "nan")
            .parse::<f64>()
            .ok();
        let overflowed = |x: &f64| x.is_infinite() && !digits.contains("inf");
        (lower.parse().ok().map(Self::Bool))
            .or(integer.map(|value| Self::Integer(sign * i128::from(value))))
            .or(float.filter(|x| !overflowed(x)).map(Self::Float))
            .ok_or_else(|| NumberError::Syntax(text.into()))
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => write!(f, "{value}"),
            Self::Integer(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encode(text: &str, scalar: Scalar) -> Option<Vec<u8>> {
        text.parse::<Number>().ok()?.encode(scalar).ok()
    }

    #[test]
    fn an_integer_fits_signed_or_unsigned() {
        assert_eq!(encode("-128", Scalar::I8).unwrap(), [0x80]);
        assert_eq!(encode("0xff", Scalar::I8).unwrap(), [0xff]);
        assert_eq!(encode("2e1", Scalar::I16).unwrap(), [20, 0]);
        assert_eq!(
            encode("18446744073709551615", Scalar::I64).unwrap(),
            [0xff; 8]
        );
        for text in ["-129", "256", "1.5", ".nan", "--1", ""] {
            assert_eq!(encode(text, Scalar::I8), None, "{text}");
        }
    }

    #[test]
    fn a_float_is_rounded_once_and_never_to_infinity() {
        // Just above the midpoint of 1 and the next half, by less than an f32 can hold.
        assert_eq!(encode("1.00048828126", Scalar::F16).unwrap(), [0x01, 0x3c]);
        assert_eq!(
            encode("-.inf", Scalar::F32).unwrap(),
            f32::NEG_INFINITY.to_le_bytes()
        );
        assert_eq!(encode("70000", Scalar::F16), None);
        assert_eq!(encode("1e999", Scalar::F64), None);
    }
}
