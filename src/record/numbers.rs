//! Bytes as numbers: an argument's value, the type of a kernel's results, and how closely to check them.

use std::ops::RangeInclusive;

use crate::build::Number;
use crate::job::ElementType::{self, Bf16, F16, F32, F64, I16, I32, I64, U8};
use crate::job::Value;
use crate::spirv::Scalar;

/// How many elements, evenly spaced, stand for a result.
const SAMPLES: usize = 4096;

/// What is known of the values that a kernel wrote.
pub(super) struct Clues<'a> {
    /// What its parameter points to. Compilers lose this, and move floats as integers.
    pub pointee: Option<Scalar>,
    /// The kinds of float that it computes, or reads from an earlier kernel.
    pub floats: &'a [ElementType],
}

impl Clues<'_> {
    /// The type of `bytes`. They are integers unless floats were about and they look like them.
    pub fn element(&self, bytes: &[u8]) -> ElementType {
        let declared = self.pointee.map_or(U8, element_of);
        if declared.is_float() {
            return declared;
        }
        // Nearly any two bytes make a plausible half, and two floats a plausible double.
        let fits = |float: &ElementType| {
            let movable = declared == U8
                || declared.size() == float.size()
                || (declared, *float) == (I64, F32);
            movable && self.floats.contains(float) && looks_like(*float, bytes)
        };
        let order = if holds_pairs_of_halves(bytes) {
            [F16, F32, F64, Bf16]
        } else {
            [F32, F64, F16, Bf16]
        };
        order.into_iter().find(fits).unwrap_or(declared)
    }
}

/// The job's type for a scalar. SPIR-V's integers have no sign.
pub(super) fn element_of(scalar: Scalar) -> ElementType {
    match scalar {
        Scalar::Bool | Scalar::I8 => U8,
        Scalar::I16 => I16,
        Scalar::I32 => I32,
        Scalar::I64 => I64,
        Scalar::F16 => F16,
        Scalar::BF16 => Bf16,
        Scalar::F32 => F32,
        Scalar::F64 => F64,
    }
}

/// `bytes` as a job spells a `scalar`, unless no number gives them back.
pub(super) fn number(scalar: Scalar, bytes: &[u8]) -> Option<Value> {
    let element = element_of(scalar);
    if bytes.len() != element.size() {
        return None;
    }
    match element.decode(bytes).0 {
        Number::Bool(bool) => Some(Value::Bool(bool)),
        Number::Integer(int) => Some(Value::Int(int)),
        Number::Float(float) if float.is_nan() => None,
        Number::Float(float) if float.is_infinite() => Some(Value::word(float.to_string())),
        Number::Float(float) => {
            // 0.1 reads better than 0.10000000149011612, and is the same `f32`.
            let short: f64 = (float as f32).to_string().parse().ok()?;
            let is_same = element.round(Number::Float(short)) == Number::Float(float);
            Some(Value::Float(if is_same { short } else { float }))
        }
    }
}

/// `rtol` and `atol` for results like `bytes`, if they are floats.
///
/// Devices differ in their library functions and in the order of sums. A sum that cancels keeps the
/// error of its terms, so `atol` follows the typical magnitude.
pub(super) fn tolerance(element: ElementType, bytes: &[u8]) -> Option<(f64, f64)> {
    let rtol = match element {
        Bf16 => 2e-2,
        F16 => 2e-3,
        F32 => 1e-5,
        F64 => 1e-12,
        _ => return None,
    };
    let magnitudes = magnitudes(element, bytes);
    let typical = magnitudes
        .get(magnitudes.len() / 2)
        .copied()
        .unwrap_or_default();
    let one_digit = format!("{:.0e}", rtol * typical)
        .parse()
        .expect("Rust reads the floats that it prints");
    Some((rtol, one_digit))
}

/// Small integers, read as floats, are subnormal or NaN; other bits are mostly huge or tiny.
fn looks_like(float: ElementType, bytes: &[u8]) -> bool {
    let usual: RangeInclusive<f64> = if float == F16 {
        1e-4..=f64::MAX
    } else {
        1e-20..=1e20
    };
    let all = magnitudes(float, bytes);
    10 * all
        .iter()
        .filter(|magnitude| usual.contains(magnitude))
        .count()
        > 9 * all.len()
}

/// The low half of an `f32` is zero or noise, which spans every magnitude. Real halves cluster.
fn holds_pairs_of_halves(bytes: &[u8]) -> bool {
    const ENOUGH: usize = 16;
    const CLUSTER: f64 = 64.0;
    let low: Vec<u8> = bytes
        .chunks_exact(F32.size())
        .take(SAMPLES)
        .flat_map(|word| [word[0], word[1]])
        .collect();
    let sorted = magnitudes(F16, &low);
    sorted.len() >= ENOUGH && sorted[sorted.len() * 3 / 4] <= CLUSTER * sorted[sorted.len() / 4]
}

/// Those of a sample that are neither zero nor infinite, in order.
fn magnitudes(element: ElementType, bytes: &[u8]) -> Vec<f64> {
    let mut magnitudes: Vec<_> = sample(element, bytes)
        .filter(|magnitude| *magnitude != 0.0 && magnitude.is_finite())
        .collect();
    magnitudes.sort_by(f64::total_cmp);
    magnitudes
}

fn sample(element: ElementType, bytes: &[u8]) -> impl Iterator<Item = f64> {
    let elements = bytes.chunks_exact(element.size());
    // An odd step meets both halves of wider values.
    let step = (elements.len() / SAMPLES) | 1;
    elements
        .step_by(step)
        .map(move |bytes| element.decode(bytes).0.to_f64().abs())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn guess(pointee: Scalar, floats: &[ElementType], bytes: &[u8]) -> ElementType {
        Clues {
            pointee: Some(pointee),
            floats,
        }
        .element(bytes)
    }

    #[test]
    fn untyped_results_are_floats_only_if_they_look_it_and_floats_were_used() {
        let singles: Vec<u8> = (1..100)
            .flat_map(|n| (n as f32).sqrt().to_le_bytes())
            .collect();
        let doubles: Vec<u8> = (1..100)
            .flat_map(|n| f64::from(n).sqrt().to_le_bytes())
            .collect();
        let integers: Vec<u8> = (-50i32..50).flat_map(i32::to_le_bytes).collect();
        assert_eq!(guess(Scalar::I8, &[F32, F64], &singles), F32);
        assert_eq!(guess(Scalar::I8, &[F32, F64], &doubles), F64);
        let halves: Vec<u8> = (1..100)
            .flat_map(|n| half::f16::from_f32((n as f32).sqrt()).to_le_bytes())
            .collect();
        assert_eq!(guess(Scalar::I8, &[F16, F32], &halves), F16);
        assert_eq!(guess(Scalar::I8, &[F16, F32], &singles), F32);
        assert_eq!(guess(Scalar::I32, &[F32], &integers), I32);
        assert_eq!(guess(Scalar::I32, &[], &singles), I32);
    }

    #[test]
    fn one_huge_element_does_not_loosen_the_tolerance() {
        let bytes: Vec<u8> = [2f32, -3.0, 1e30]
            .into_iter()
            .flat_map(f32::to_le_bytes)
            .collect();
        assert_eq!(tolerance(F32, &bytes), Some((1e-5, 3e-5)));
        assert_eq!(tolerance(I32, &bytes), None);
    }
}
