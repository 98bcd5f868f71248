//! Compares a buffer with what was expected of it.

use std::fmt::Write;

use super::{Array, Element, ElementType};
use crate::build::Number;
use crate::job::Error;

/// How many differing elements a message lists.
const LISTED: usize = 5;

/// How far an element may be from the wanted one. NaN equals only NaN, whatever the tolerance.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tolerance {
    /// `|got - want| <= atol + rtol * |want|`
    Within {
        /// The relative part.
        rtol: f64,
        /// The absolute part.
        atol: f64,
    },
    /// At most this many representable values apart.
    Ulps(u64),
}

impl Tolerance {
    /// No difference at all, once the wanted value is rounded to the buffer's type.
    pub const EXACT: Self = Self::Ulps(0);

    /// The tolerance that `rtol`, `atol` and `ulp` spell: none of them means an exact match.
    pub fn new(rtol: Option<f64>, atol: Option<f64>, ulp: Option<u64>) -> Result<Self, Error> {
        let usable = |part: Option<f64>| {
            Some(part.unwrap_or(0.0)).filter(|part| part.is_finite() && *part >= 0.0)
        };
        match (rtol.or(atol), ulp, usable(rtol).zip(usable(atol))) {
            (None, ulp, _) => Ok(Self::Ulps(ulp.unwrap_or(0))),
            (Some(_), Some(_), _) => Err("give either `ulp`, or `rtol` and `atol`".into()),
            (_, _, Some((rtol, atol))) => Ok(Self::Within { rtol, atol }),
            (_, _, None) => Err("`rtol` and `atol` are finite and not negative".into()),
        }
    }

    fn allows(self, element: ElementType, got: Element, want: Element) -> bool {
        let apart = |got, want| steps_apart(element.part(), got, want);
        let steps = apart(got.0, want.0).max(apart(got.1, want.1));
        match self {
            Self::Ulps(most) => steps <= most.into(),
            Self::Within { rtol, atol } => {
                let (distance, size) = (
                    distance(got, want),
                    distance(want, Number::Integer(0).into()),
                );
                steps == 0 || (distance.is_finite() && distance <= atol + rtol * size)
            }
        }
    }
}

/// Says how `got` differs from `want`, which has as many elements or one for all.
pub fn compare(got: &Array, want: &Array, tolerance: Tolerance) -> Result<(), String> {
    if got.element == want.element && got.bytes == want.bytes {
        return Ok(());
    }
    let pairs = got.elements().zip(want.elements().cycle()).enumerate();
    let differing =
        pairs.filter(|(_, (value, wanted))| !tolerance.allows(got.element, *value, *wanted));
    let line = |(index, (value, wanted))| {
        format!(
            "[{index}] got {}, want {}",
            got.element.show(value),
            want.element.show(wanted)
        )
    };
    let (mut count, mut listed, mut worst) = (0, String::new(), None);
    for difference @ (_, (value, wanted)) in differing {
        count += 1;
        if count <= LISTED {
            let _ = write!(listed, "\n{}", line(difference));
        }
        // A NaN is as wrong as can be, and `total_cmp` puts a positive one last.
        let off = distance(value, wanted).abs();
        if worst.is_none_or(|(most, _)| off.total_cmp(&most).is_gt()) {
            worst = Some((off, difference));
        }
    }
    let Some((off, worst)) = worst else {
        return Ok(());
    };
    Err(format!(
        "{count} of {} elements differ{listed}\nworst: {}, off by {off:.3e}",
        got.count(),
        line(worst)
    ))
}

/// The first element in which two arrays of one type differ, and its two values.
pub fn first_difference(
    first: &Array,
    second: &Array,
    tolerance: Tolerance,
) -> Option<(usize, [String; 2])> {
    let mut pairs = first.elements().zip(second.elements()).enumerate();
    let differs = |(_, (left, right)): &(usize, _)| !tolerance.allows(first.element, *left, *right);
    let (index, pair) = (first.bytes != second.bytes).then(|| pairs.find(differs))??;
    Some((
        index,
        <[_; 2]>::from(pair).map(|element| first.element.show(element)),
    ))
}

fn distance(a: Element, b: Element) -> f64 {
    let along = |a: Number, b: Number| match (a, b) {
        (Number::Integer(a), Number::Integer(b)) => (a - b) as f64,
        _ => a.to_f64() - b.to_f64(),
    };
    match (along(a.0, b.0), along(a.1, b.1)) {
        (real, 0.0) => real.abs(),
        (real, imaginary) => real.hypot(imaginary),
    }
}

/// How many values of a real type lie between `got` and the one nearest to `want`.
fn steps_apart(element: ElementType, got: Number, want: Number) -> u128 {
    if !element.is_float() {
        return got
            .integer()
            .zip(want.integer())
            .map_or(u128::MAX, |(got, want)| got.abs_diff(want));
    }
    let (value, wanted) = (got.to_f64(), want.to_f64());
    if !value.is_finite() || !wanted.is_finite() {
        return if value == wanted || (value.is_nan() && wanted.is_nan()) {
            0
        } else {
            u128::MAX
        };
    }
    let sign = 1 << (8 * element.size() - 1);
    let rank = |number| match element.bits_of(number) {
        bits if bits & sign == 0 => i128::from(bits),
        bits => -i128::from(bits & !sign),
    };
    rank(got).abs_diff(rank(want))
}
