//! The types of values.

use std::ops::{BitAnd, BitOr};

/// What a value holds. Aggregates do not exist: they are read as one value per leaf.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Void,
    /// An integer of 1 to 64 bits, without a sign.
    Int(u8),
    /// An IEEE 754 number of 16, 32 or 64 bits.
    Float(u8),
    /// The address of a byte in one of these spaces.
    Pointer(Spaces),
    /// Exists only on its way to or from memory or a built-in function.
    Vector {
        float: bool,
        bits: u8,
        lanes: u8,
    },
}

impl Type {
    pub const BOOL: Self = Self::Int(1);
    pub const I8: Self = Self::Int(8);
    pub const I16: Self = Self::Int(16);
    pub const I32: Self = Self::Int(32);
    pub const I64: Self = Self::Int(64);
    pub const F16: Self = Self::Float(16);
    pub const F32: Self = Self::Float(32);
    pub const F64: Self = Self::Float(64);
    pub const POINTER: Self = Self::Pointer(Spaces::UNKNOWN);

    /// The integer that is `size` bytes wide, for a size of at most 8.
    pub fn bytes(size: u64) -> Self {
        Self::Int(size as u8 * 8)
    }

    /// The widest integer of which `size` bytes aligned to `align` can be made.
    pub fn unit(size: u64, align: u64) -> Self {
        Self::bytes(alignment_at(align.min(8), size))
    }

    /// `lanes` of this type, if OpenCL C has such a vector.
    pub fn vector(self, lanes: usize) -> Option<Self> {
        let (Self::Int(bits) | Self::Float(bits)) = self else {
            return None;
        };
        (self.is_regular() && matches!(lanes, 2 | 3 | 4 | 8 | 16)).then_some(Self::Vector {
            float: self.is_float(),
            bits,
            lanes: lanes as u8,
        })
    }

    /// The type of one lane.
    pub fn element(self) -> Self {
        match self {
            Self::Vector {
                float: true, bits, ..
            } => Self::Float(bits),
            Self::Vector { bits, .. } => Self::Int(bits),
            scalar => scalar,
        }
    }

    pub fn lanes(self) -> u8 {
        match self {
            Self::Vector { lanes, .. } => lanes,
            _ => 1,
        }
    }

    /// The width of one lane.
    pub fn bits(self) -> u8 {
        match self {
            Self::Int(bits) | Self::Float(bits) | Self::Vector { bits, .. } => bits,
            Self::Pointer(_) | Self::Void => 64,
        }
    }

    /// The bytes that a load or a store touches.
    pub fn size(self) -> u64 {
        u64::from(self.bits().div_ceil(8)) * u64::from(self.lanes())
    }

    /// The integer that is as wide as one lane.
    pub fn as_int(self) -> Self {
        Self::Int(self.bits())
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Float(_))
    }

    /// Whether C has a type of exactly this width.
    pub fn is_regular(self) -> bool {
        matches!(self.bits(), 8 | 16 | 32 | 64)
    }

    pub fn spaces(self) -> Option<Spaces> {
        match self {
            Self::Pointer(spaces) => Some(spaces),
            _ => None,
        }
    }

    /// All ones.
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    pub fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    /// `bits` of this width, read as a signed number.
    pub fn signed(self, bits: u64) -> i64 {
        let spare = 64 - self.bits();
        (bits << spare) as i64 >> spare
    }
}

/// The alignment of an address that is `offset` bytes past one aligned to `align`.
pub fn alignment_at(align: u64, offset: u64) -> u64 {
    1 << (align | offset).trailing_zeros().min(u32::BITS)
}

/// A set of address spaces.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Spaces(u8);

impl Spaces {
    pub const NONE: Self = Self(0);
    pub const GLOBAL: Self = Self(1);
    pub const LOCAL: Self = Self(2);
    pub const PRIVATE: Self = Self(4);
    pub const CONSTANT: Self = Self(8);
    /// What SPIR-V calls global, since its tables may be placed in either.
    pub const DEVICE: Self = Self(Self::GLOBAL.0 | Self::CONSTANT.0);
    /// Not inferred yet. Until then a pointer of any space may stand where this one is wanted.
    pub const UNKNOWN: Self = Self(u8::MAX);

    pub fn is_single(self) -> bool {
        self.0.is_power_of_two()
    }

    pub fn is_within(self, other: Self) -> bool {
        self & other == self
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// Each space alone, the global one first.
    pub fn each(self) -> impl Iterator<Item = Self> {
        [Self::GLOBAL, Self::LOCAL, Self::PRIVATE, Self::CONSTANT]
            .into_iter()
            .filter(move |space| space.is_within(self))
    }

    /// The number of a single space, from 0 for the global one to 3.
    pub fn number(self) -> usize {
        self.0.trailing_zeros() as usize
    }
}

impl BitOr for Spaces {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Spaces {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}
