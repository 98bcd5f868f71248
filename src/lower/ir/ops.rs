//! The operations that define values.

use super::{Spaces, VariableId};
use crate::spirv::OpenClOp;

/// What an instruction does. A comment in brackets lists its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    // These belong to no block, and can be used anywhere.
    Constant(u64),
    Undefined,
    Parameter {
        restrict: bool,
    },
    Address(VariableId),
    /// The string that starts at an offset in a table, as a literal.
    Text(VariableId, u64),
    /// A work-item function and its dimension.
    Query(Query, u8),

    /// A parameter of a block, which each edge to the block supplies.
    Join,
    /// `[value]`: an instruction that was replaced, until its uses have been updated.
    Replaced,

    /// Wraps on overflow.
    Int(IntOp),
    /// Does not overflow as a signed operation.
    Signed(IntOp),
    /// `contract` allows a product and a sum to be rounded once.
    Float {
        op: FloatOp,
        contract: bool,
    },
    Negate,
    /// `[a, b, c]`: `a * b + c`, rounded once or twice.
    MultiplyAdd,
    /// Of floats, only `Ne` holds when one is NaN.
    Compare {
        relation: Relation,
        signed: bool,
    },
    /// `[condition, if true, if false]`
    Select,
    Convert(Conversion),
    /// The same bits as another type. An integer holds a pointer in its generic form.
    Bitcast,
    Math(OpenClOp),
    /// What a function such as `frexp` stores through its last argument.
    SecondResult(OpenClOp),
    /// `isnan` and its like.
    Classify(&'static str),
    Lane(u8),
    Vector,

    /// `[pointer, index]`: moves by `index` times this many bytes.
    Offset(u64),
    /// `[pointer]`, which is known to be in one of these spaces.
    Narrow(Spaces),
    /// `[pointer]` in the spaces of the result's type.
    Cast,
    /// `[pointer]`: whether it is in one of these spaces.
    IsIn(Spaces),
    /// `[pointer]`
    Load(Access),
    /// `[pointer, value]`
    Store(Access),
    /// `[to, from, bytes]`
    Copy(Access),
    /// `[pointer, operands…]`, giving the old value.
    Atomic(Atomic, Order, Scope),
    Fence(Order, Scope),

    SubGroup(SubGroupQuery),
    /// `global` orders global memory as well as local.
    Barrier {
        scope: Scope,
        global: bool,
    },
    /// `[value, member if it takes one]`
    Collective(Scope, Collective),
    /// `[operands…, mask of the lanes that take part]`
    Warp(WarpOp),

    /// `[format, values…]`
    Print,
    /// `[pointer]`, which is about to be read.
    Prefetch,
    /// `[condition]`, which holds.
    Assume,
    /// How often to unroll the loop around this: wholly if there is no count.
    Unroll(Option<u32>),
}

impl Op {
    pub fn is_placeless(self) -> bool {
        use Op::*;
        matches!(
            self,
            Constant(_) | Undefined | Parameter { .. } | Address(_) | Text(..) | Query(..)
        )
    }

    /// Whether the instruction must stay although nothing uses its value.
    pub fn has_effect(self) -> bool {
        use Op::*;
        match self {
            Load(access) => access.volatile,
            Store(_) | Copy(_) | Atomic(..) | Fence(..) | Barrier { .. } => true,
            Print | Prefetch | Assume | Unroll(_) => true,
            Warp(op) => op == WarpOp::Sync,
            _ => false,
        }
    }

    /// Whether the value depends on its arguments alone, wherever it is computed.
    pub fn is_pure(self) -> bool {
        !self.has_effect() && !matches!(self, Op::Load(_) | Op::Collective(..) | Op::Warp(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IntOp {
    Add,
    Sub,
    Mul,
    UDiv,
    SDiv,
    URem,
    SRem,
    Shl,
    UShr,
    SShr,
    And,
    Or,
    Xor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatOp {
    Add,
    Sub,
    Mul,
    Div,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Relation {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

/// A change of a number's type that keeps its value as far as it can.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Conversion {
    pub from_signed: bool,
    pub to_signed: bool,
    pub saturate: bool,
    /// Otherwise towards zero for an integer, and to the nearest for a float.
    pub rounding: Option<Rounding>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rounding {
    Nearest,
    Zero,
    Up,
    Down,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub align: u64,
    pub volatile: bool,
}

impl Access {
    pub fn aligned(align: u64) -> Self {
        Self {
            align,
            volatile: false,
        }
    }

    /// The same kind of access, `offset` bytes further on.
    pub fn at(self, offset: u64) -> Self {
        Self {
            align: super::alignment_at(self.align, offset),
            ..self
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atomic {
    Load,
    Store,
    Exchange,
    /// `[pointer, expected, new]`
    CompareExchange,
    Update(Combine),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    Relaxed,
    Acquire,
    Release,
    AcquireRelease,
    Sequential,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Scope {
    SubGroup,
    WorkGroup,
    Device,
    System,
}

/// An associative operation on integers or floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Combine {
    Add,
    Mul,
    Min { signed: bool },
    Max { signed: bool },
    And,
    Or,
    Xor,
}

impl Combine {
    pub fn is_signed(self) -> bool {
        matches!(
            self,
            Self::Min { signed: true } | Self::Max { signed: true }
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Collective {
    Fold(Span, Combine),
    /// The value of one member, whose linear id is the same for all.
    Broadcast,
    /// The value of the lane that each names.
    Shuffle,
    /// The value of the lane whose id differs in the given bits.
    ShuffleXor,
    /// The value of the lane this far below, or else above, going round at the ends.
    Rotate {
        below: bool,
    },
    /// A 64-bit mask of the lanes whose value is true.
    Ballot,
}

/// Which members a fold takes in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Span {
    All,
    Inclusive,
    Exclusive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Query {
    GlobalId,
    GlobalSize,
    GlobalOffset,
    LocalId,
    LocalSize,
    GroupId,
    GroupCount,
    Dimensions,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SubGroupQuery {
    Id,
    Count,
    Lane,
    /// The lanes that exist, which are fewer in a work-group's last sub-group.
    Size,
    MaxSize,
}

/// One of PTX's warp instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WarpOp {
    /// `[value, lane or distance, bounds]`, in a mode of `shfl`.
    Shuffle(&'static str),
    /// `[condition]`
    Ballot,
    Sync,
}
