//! Reads arithmetic, comparisons and conversions.

use ::spirv::FPFastMathMode;

use super::{Operation, Reader, one, refusal};
use crate::lower::error::Result;
use crate::lower::ir::{
    self, Builder, Conversion, FloatOp, IntOp, Relation, Rounding, Type, Value, Values,
};
use crate::spirv::{Decoration, Op, OpenClOp};

/// The operations that are one of the IR's, on each pair of lanes.
fn binary(op: Op) -> Option<ir::Op> {
    use Relation::*;
    let int = ir::Op::Int;
    let float = |op| ir::Op::Float {
        op,
        contract: false,
    };
    let compare = |relation| ir::Op::Compare {
        relation,
        signed: false,
    };
    let signed = |relation| ir::Op::Compare {
        relation,
        signed: true,
    };
    Some(match op {
        Op::IAdd => int(IntOp::Add),
        Op::ISub => int(IntOp::Sub),
        Op::IMul => int(IntOp::Mul),
        Op::UDiv => int(IntOp::UDiv),
        Op::SDiv => int(IntOp::SDiv),
        Op::UMod => int(IntOp::URem),
        Op::SRem => int(IntOp::SRem),
        Op::ShiftLeftLogical => int(IntOp::Shl),
        Op::ShiftRightLogical => int(IntOp::UShr),
        Op::ShiftRightArithmetic => int(IntOp::SShr),
        Op::BitwiseAnd | Op::LogicalAnd => int(IntOp::And),
        Op::BitwiseOr | Op::LogicalOr => int(IntOp::Or),
        Op::BitwiseXor | Op::LogicalNotEqual => int(IntOp::Xor),
        Op::FAdd => float(FloatOp::Add),
        Op::FSub => float(FloatOp::Sub),
        Op::FMul | Op::VectorTimesScalar => float(FloatOp::Mul),
        Op::FDiv => float(FloatOp::Div),
        Op::FRem => ir::Op::Math(OpenClOp::fmod),
        Op::IEqual | Op::LogicalEqual | Op::FOrdEqual => compare(Eq),
        Op::INotEqual | Op::FUnordNotEqual => compare(Ne),
        Op::ULessThan | Op::FOrdLessThan => compare(Lt),
        Op::ULessThanEqual | Op::FOrdLessThanEqual => compare(Le),
        Op::UGreaterThan | Op::FOrdGreaterThan => compare(Gt),
        Op::UGreaterThanEqual | Op::FOrdGreaterThanEqual => compare(Ge),
        Op::SLessThan => signed(Lt),
        Op::SLessThanEqual => signed(Le),
        Op::SGreaterThan => signed(Gt),
        Op::SGreaterThanEqual => signed(Ge),
        _ => return None,
    })
}

/// The float comparisons that C lacks: whether any of some relations holds, or whether none does.
fn compound_comparison(op: Op) -> Option<(&'static [Relation], bool)> {
    use Relation::*;
    Some(match op {
        Op::FOrdNotEqual | Op::LessOrGreater => (&[Lt, Gt], true),
        Op::FUnordEqual => (&[Lt, Gt], false),
        Op::Ordered => (&[Lt, Ge], true),
        Op::Unordered => (&[Lt, Ge], false),
        Op::FUnordLessThan => (&[Ge], false),
        Op::FUnordLessThanEqual => (&[Gt], false),
        Op::FUnordGreaterThan => (&[Le], false),
        Op::FUnordGreaterThanEqual => (&[Lt], false),
        _ => return None,
    })
}

fn classification(op: Op) -> Option<&'static str> {
    Some(match op {
        Op::IsNan => "isnan",
        Op::IsInf => "isinf",
        Op::IsFinite => "isfinite",
        Op::IsNormal => "isnormal",
        Op::SignBitSet => "signbit",
        _ => return None,
    })
}

impl Reader<'_> {
    pub(super) fn arithmetic(&mut self, operation: Operation) -> Result<Option<Values>> {
        if let Some(op) = binary(operation.op) {
            let op = self.relax(op, operation);
            return self
                .lanewise(operation, 0, |b, ty, [x, y]| emit_binary(b, op, ty, x, y))
                .map(Some);
        }
        if let Some((relations, wanted)) = compound_comparison(operation.op) {
            let lanes = self.lanewise(operation, 0, |b, _, [x, y]| {
                let tests: Values = relations
                    .iter()
                    .map(|relation| b.compare(*relation, x, y))
                    .collect();
                let any = reduce(b, IntOp::Or, &tests);
                if wanted { any } else { b.not(any) }
            });
            return lanes.map(Some);
        }
        if let Some(name) = classification(operation.op) {
            return self
                .lanewise(operation, 0, |b, ty, [x]| {
                    b.emit(ir::Op::Classify(name), ty, &[x])
                })
                .map(Some);
        }
        Ok(Some(match operation.op {
            Op::Select => self.lanewise(operation, 0, |b, _, [condition, x, y]| {
                b.select(condition, x, y)
            })?,
            Op::Not | Op::LogicalNot => self.lanewise(operation, 0, |b, _, [x]| b.not(x))?,
            Op::FNegate => {
                self.lanewise(operation, 0, |b, ty, [x]| b.emit(ir::Op::Negate, ty, &[x]))?
            }
            Op::SNegate => self.lanewise(operation, 0, |b, _, [x]| negate(b, x))?,
            Op::SMod | Op::FMod => {
                self.lanewise(operation, 0, |b, _, [x, y]| floored_remainder(b, x, y))?
            }
            Op::FmaKHR => self.lanewise(operation, 0, |b, _, args: [_; 3]| {
                b.math(OpenClOp::fma, &args)
            })?,
            Op::BitCount => self.lanewise(operation, 0, |b, ty, [x]| {
                let count = b.math(OpenClOp::popcount, &[x]);
                b.convert(count, ty)
            })?,
            Op::BitReverse => self.lanewise(operation, 0, |b, _, [x]| reverse(b, x, 1))?,
            Op::Any | Op::All => {
                let lanes = self.operand(operation, 0)?;
                one(reduce(
                    &mut self.b,
                    if operation.op == Op::Any {
                        IntOp::Or
                    } else {
                        IntOp::And
                    },
                    &lanes,
                ))
            }
            Op::Dot | Op::SDot | Op::UDot | Op::SUDot => one(self.dot(operation)?),
            Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended | Op::SMulExtended => {
                self.extended_result(operation)?
            }
            Op::AssumeTrueKHR => {
                let condition = self.scalar(operation, 0)?;
                if self.target.clang_hints {
                    self.b.effect(ir::Op::Assume, &[condition]);
                }
                Values::new()
            }
            _ => return Ok(None),
        }))
    }

    fn decoration(&self, operation: Operation, kind: Decoration) -> Option<&[u32]> {
        self.module.decoration(operation.source.result()?, kind)
    }

    /// Adds what the operation's decorations allow.
    fn relax(&self, op: ir::Op, operation: Operation) -> ir::Op {
        match op {
            ir::Op::Int(op @ (IntOp::Add | IntOp::Sub | IntOp::Mul | IntOp::Shl))
                if self
                    .decoration(operation, Decoration::NoSignedWrap)
                    .is_some() =>
            {
                ir::Op::Signed(op)
            }
            ir::Op::Float { op, .. } => {
                let allowing = FPFastMathMode::FAST | FPFastMathMode::ALLOW_CONTRACT;
                let mode = self.decoration(operation, Decoration::FPFastMathMode);
                ir::Op::Float {
                    op,
                    contract: matches!(mode, Some([mode]) if mode & allowing.bits() != 0),
                }
            }
            _ => op,
        }
    }

    fn dot(&mut self, operation: Operation) -> Result<Value> {
        let ty = self.result_leaf(operation)?.ty;
        let signs = [operation.op != Op::UDot, operation.op == Op::SDot];
        let mut sides = [self.operand(operation, 0)?, self.operand(operation, 1)?];
        for (lanes, signed) in sides.iter_mut().zip(signs).filter(|_| !ty.is_float()) {
            if let [packed] = lanes[..] {
                *lanes = (0..4)
                    .map(|byte| self.b.field(packed, byte * 8, Type::I8))
                    .collect();
            }
            *lanes = lanes
                .iter()
                .map(|lane| self.b.extend(*lane, ty, signed))
                .collect();
        }
        let b = &mut self.b;
        let sum = sides[0].iter().zip(&sides[1]).fold(None, |sum, (&x, &y)| {
            Some(match sum {
                None => b.combine(ir::Combine::Mul, x, y),
                Some(sum) if ty.is_float() => b.emit(ir::Op::MultiplyAdd, ty, &[x, y, sum]),
                Some(sum) => {
                    let product = b.int(IntOp::Mul, x, y);
                    b.int(IntOp::Add, sum, product)
                }
            })
        });
        sum.ok_or_else(|| operation.mismatch())
    }

    /// The low lanes of a sum, difference or product, then what did not fit in them.
    fn extended_result(&mut self, operation: Operation) -> Result<Values> {
        let (xs, ys) = (self.operand(operation, 0)?, self.operand(operation, 1)?);
        let b = &mut self.b;
        if xs.iter().any(|x| !b.ty(*x).is_regular()) {
            return Err(refusal(operation.source));
        }
        let lane = |(x, y)| {
            let (low, high) = match operation.op {
                Op::IAddCarry => {
                    let sum = b.int(IntOp::Add, x, y);
                    (sum, b.compare(Relation::Lt, sum, x))
                }
                Op::ISubBorrow => (b.int(IntOp::Sub, x, y), b.compare(Relation::Lt, x, y)),
                Op::UMulExtended => (b.int(IntOp::Mul, x, y), b.math(OpenClOp::u_mul_hi, &[x, y])),
                _ => (b.int(IntOp::Mul, x, y), b.math(OpenClOp::s_mul_hi, &[x, y])),
            };
            (low, b.convert(high, b.ty(x)))
        };
        let (low, high): (Values, Values) = xs.into_iter().zip(ys).map(lane).unzip();
        Ok(low.into_iter().chain(high).collect())
    }

    pub(super) fn conversion(&mut self, operation: Operation) -> Result<Option<Values>> {
        let (from_signed, to_signed) = match operation.op {
            Op::UConvert | Op::FConvert | Op::ConvertUToF | Op::ConvertFToU => (false, false),
            Op::SConvert | Op::ConvertSToF | Op::ConvertFToS => (true, true),
            Op::SatConvertSToU => (true, false),
            Op::SatConvertUToS => (false, true),
            Op::ConvertBF16ToFINTEL => {
                return self
                    .lanewise(operation, 0, |b, _, [x]| from_bfloat16(b, x))
                    .map(Some);
            }
            Op::ConvertFToBF16INTEL => {
                return self
                    .lanewise(operation, 0, |b, _, [x]| to_bfloat16(b, x))
                    .map(Some);
            }
            _ => return Ok(None),
        };
        let saturate = from_signed != to_signed
            || self
                .decoration(operation, Decoration::SaturatedConversion)
                .is_some();
        if saturate && !self.result_leaf(operation)?.ty.is_regular() {
            return Err(refusal(operation.source));
        }
        let mode = self
            .decoration(operation, Decoration::FPRoundingMode)
            .and_then(<[u32]>::first);
        let conversion = Conversion {
            from_signed,
            to_signed,
            saturate,
            rounding: mode.and_then(|mode| rounding(*mode)),
        };
        self.lanewise(operation, 0, |b, ty, [x]| convert(b, conversion, x, ty))
            .map(Some)
    }
}

fn convert(b: &mut Builder, mut conversion: Conversion, mut x: Value, to: Type) -> Value {
    // Oclgrind's `convert_int_rtp` rounds negative numbers down, so round first.
    if b.ty(x).is_float() && !to.is_float() {
        x = match conversion.rounding.take() {
            Some(Rounding::Nearest) => b.math(OpenClOp::rint, &[x]),
            Some(Rounding::Up) => b.math(OpenClOp::ceil, &[x]),
            Some(Rounding::Down) => b.math(OpenClOp::floor, &[x]),
            Some(Rounding::Zero) | None => x,
        };
    }
    b.emit(ir::Op::Convert(conversion), to, &[x])
}

/// Decodes an `FPRoundingMode`.
pub fn rounding(mode: u32) -> Option<Rounding> {
    [
        Rounding::Nearest,
        Rounding::Zero,
        Rounding::Up,
        Rounding::Down,
    ]
    .get(mode as usize)
    .copied()
}

fn emit_binary(b: &mut Builder, op: ir::Op, ty: Type, x: Value, y: Value) -> Value {
    // A shift's count may have a width of its own.
    let y = if matches!(op, ir::Op::Int(_) | ir::Op::Signed(_)) {
        b.convert(y, ty)
    } else {
        y
    };
    b.emit(op, ty, &[x, y])
}

fn reduce(b: &mut Builder, op: IntOp, conditions: &[Value]) -> Value {
    let neutral = b.constant(Type::BOOL, (op == IntOp::And).into());
    conditions
        .iter()
        .fold(neutral, |all, next| b.int(op, all, *next))
}

pub fn negate(b: &mut Builder, x: Value) -> Value {
    let zero = b.constant(b.ty(x), 0);
    b.int(IntOp::Sub, zero, x)
}

/// `x` with its groups of `width` bits in the opposite order.
pub fn reverse(b: &mut Builder, x: Value, width: u8) -> Value {
    let shifts = (0..b.ty(x).bits()).step_by(width.into()).rev();
    let groups: Values = shifts
        .map(|shift| b.field(x, shift.into(), Type::Int(width)))
        .collect();
    b.concatenate(&groups, b.ty(x))
}

/// The remainder that has the divisor's sign.
fn floored_remainder(b: &mut Builder, x: Value, y: Value) -> Value {
    let ty = b.ty(x);
    let truncated = if ty.is_float() {
        b.math(OpenClOp::fmod, &[x, y])
    } else {
        b.int(IntOp::SRem, x, y)
    };
    let (rest_bits, divisor_bits) = (b.bits(truncated), b.bits(y));
    let signs = b.int(IntOp::Xor, rest_bits, divisor_bits);
    let differ = b.compare_to(Relation::Ge, signs, ty.sign_bit());
    let nonzero = b.compare_to(Relation::Ne, truncated, 0);
    let wrong = b.int(IntOp::And, differ, nonzero);
    let moved = b.combine(ir::Combine::Add, truncated, y);
    b.select(wrong, moved, truncated)
}

fn from_bfloat16(b: &mut Builder, x: Value) -> Value {
    let low = b.constant(Type::I16, 0);
    b.concatenate(&[low, x], Type::F32)
}

/// Rounds to the nearest, ties to even. A NaN stays one.
fn to_bfloat16(b: &mut Builder, x: Value) -> Value {
    const JUST_UNDER_HALF: u64 = 0x7fff;
    const QUIET: u64 = 1 << 22;
    let bits = b.bits(x);
    let odd = b.field(x, 16, Type::BOOL);
    let odd = b.convert(odd, b.ty(bits));
    let bias = b.int_by(IntOp::Add, odd, JUST_UNDER_HALF);
    let rounded = b.int(IntOp::Add, bits, bias);
    let quiet = b.int_by(IntOp::Or, bits, QUIET);
    let is_nan = b.compare(Relation::Ne, x, x);
    let wide = b.select(is_nan, quiet, rounded);
    b.field(wide, 16, Type::I16)
}
