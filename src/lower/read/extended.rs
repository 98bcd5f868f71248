//! Reads the `OpenCL.std` instructions.

use super::arithmetic::{negate, rounding};
use super::types::Leaf;
use super::{Operation, Reader, one, refusal};
use crate::lower::error::{Error, Result};
use crate::lower::ir::{
    self, Access, Builder, Conversion, IntOp, Relation, Spaces, Type, Value, Values,
};
use crate::spirv::{ExtSet, Op, OpenClOp};

/// How an instruction's operands map to a call of the built-in function.
#[derive(Clone, Copy)]
enum Form {
    /// One call per lane, with this many arguments.
    Lanewise(usize),
    /// The same, and then a pointer that receives a second result: an `int`, or else a float.
    TwoResults {
        inputs: usize,
        int: bool,
    },
    /// One call on this many whole vectors.
    Geometric(usize),
    /// From memory that holds halves, or else the lanes' own type.
    Load {
        half: bool,
        padded: bool,
    },
    Store {
        half: bool,
        padded: bool,
    },
    /// Spelt out here.
    Special,
}

#[rustfmt::skip]
fn form(op: OpenClOp) -> Form {
    use OpenClOp::*;
    match op {
        atan2 | atan2pi | copysign | fdim | fmax | fmin | fmod | hypot | ldexp | maxmag | minmag
        | nextafter | pow | pown | powr | remainder | rootn | half_divide | half_powr
        | native_divide | native_powr | fmax_common | fmin_common | step | rotate
        | s_abs_diff | s_add_sat | s_hadd | s_rhadd | s_max | s_min | s_mul_hi | s_sub_sat | s_mul24
        | u_abs_diff | u_add_sat | u_hadd | u_rhadd | u_max | u_min | u_mul_hi | u_sub_sat | u_mul24
            => Form::Lanewise(2),
        fma | mad | fclamp | mix | smoothstep
        | s_clamp | s_mad_hi | s_mad_sat | s_mad24 | u_clamp | u_mad_hi | u_mad_sat | u_mad24
            => Form::Lanewise(3),
        fract | modf | sincos => Form::TwoResults { inputs: 1, int: false },
        frexp | lgamma_r => Form::TwoResults { inputs: 1, int: true },
        remquo => Form::TwoResults { inputs: 2, int: true },
        length | normalize | fast_length | fast_normalize => Form::Geometric(1),
        cross | distance | fast_distance => Form::Geometric(2),
        vloadn => Form::Load { half: false, padded: false },
        vload_half | vload_halfn => Form::Load { half: true, padded: false },
        vloada_halfn => Form::Load { half: true, padded: true },
        vstoren => Form::Store { half: false, padded: false },
        vstore_half | vstore_half_r | vstore_halfn | vstore_halfn_r => Form::Store { half: true, padded: false },
        vstorea_halfn | vstorea_halfn_r => Form::Store { half: true, padded: true },
        nan | s_upsample | u_upsample | bitselect | select | shuffle | shuffle2 | printf | prefetch
            => Form::Special,
        _ => Form::Lanewise(1),
    }
}

/// One lane of a built-in function.
pub fn call(b: &mut Builder, op: OpenClOp, ty: Type, args: &[Value]) -> Value {
    use OpenClOp::*;
    match op {
        mad => b.emit(ir::Op::MultiplyAdd, ty, args),
        u_abs => args[0],
        // OpenCL C 1.2 has no `ctz`.
        ctz => {
            let negated = negate(b, args[0]);
            let lowest = b.int(IntOp::And, args[0], negated);
            let below = b.int_by(IntOp::Sub, lowest, 1);
            b.math(popcount, &[below])
        }
        _ => b.emit(ir::Op::Math(op), ty, args),
    }
}

/// The sign of the gamma function, or 0 at its poles. NVIDIA's `lgamma_r` gets it wrong.
fn gamma_sign(b: &mut Builder, x: Value) -> Value {
    let (below, two) = (b.math(OpenClOp::floor, &[x]), b.number(b.ty(x), 2.0));
    let parity = b.math(OpenClOp::fmod, &[below, two]);
    let [minus, zero, plus] = [u64::MAX, 0, 1].map(|bits| b.constant(Type::I32, bits));
    let is_negative = b.compare_to(Relation::Lt, parity, 0);
    let between_poles = b.select(is_negative, minus, plus);
    let is_whole = b.compare(Relation::Eq, below, x);
    let left = b.select(is_whole, zero, between_poles);
    let is_right = b.compare_to(Relation::Gt, x, 0);
    b.select(is_right, plus, left)
}

/// Refuses a function whose result depends on the width, at a width that C lacks.
pub fn check_width(op: OpenClOp, ty: Type) -> Result<()> {
    use OpenClOp::*;
    if ty.is_regular()
        || matches!(
            op,
            s_abs | s_min | s_max | u_min | u_max | u_sub_sat | popcount | ctz
        )
    {
        Ok(())
    } else {
        Err(Error::NoEquivalent(format!(
            "`{op:?}` of a {}-bit integer",
            ty.bits()
        )))
    }
}

impl Reader<'_> {
    pub(super) fn extended(&mut self, operation: Operation) -> Result<Option<Values>> {
        if operation.op != Op::ExtInst {
            return Ok(None);
        }
        let op = match self.module.extended(operation.source) {
            Some((ExtSet::OpenCl, number)) => OpenClOp::from_u32(number),
            _ => None,
        };
        let op = op.ok_or_else(|| refusal(operation.source))?;
        let operation = Operation {
            operands: &operation.operands[2..],
            ..operation
        };
        Ok(Some(match form(op) {
            Form::Lanewise(count) => {
                check_width(op, self.result_leaf(operation)?.ty)?;
                match count {
                    1 => {
                        self.lanewise(operation, 0, |b, ty, args: [_; 1]| call(b, op, ty, &args))?
                    }
                    2 => {
                        self.lanewise(operation, 0, |b, ty, args: [_; 2]| call(b, op, ty, &args))?
                    }
                    _ => {
                        self.lanewise(operation, 0, |b, ty, args: [_; 3]| call(b, op, ty, &args))?
                    }
                }
            }
            Form::TwoResults { inputs, int } => self.two_results(operation, op, inputs, int)?,
            Form::Geometric(count) => self.geometric(operation, op, count)?,
            Form::Load { half, padded } => self.load_lanes(operation, half, padded)?,
            Form::Store { half, padded } => self.store_lanes(operation, half, padded)?,
            Form::Special => self.special(operation, op)?,
        }))
    }

    fn two_results(
        &mut self,
        operation: Operation,
        op: OpenClOp,
        inputs: usize,
        int: bool,
    ) -> Result<Values> {
        let (xs, ys) = (
            self.operand(operation, 0)?,
            self.operand(operation, inputs - 1)?,
        );
        let pointer = self.pointer(operation, inputs)?;
        let lane = |(index, (x, y)): (u64, _)| {
            let ty = self.b.ty(x);
            let second_ty = if int { Type::I32 } else { ty };
            let args = &[x, y][..inputs];
            let b = &mut self.b;
            let (first, second) = match op {
                OpenClOp::sincos => (b.math(OpenClOp::sin, args), b.math(OpenClOp::cos, args)),
                OpenClOp::lgamma_r => (b.math(OpenClOp::lgamma, args), gamma_sign(b, x)),
                _ => (
                    b.math(op, args),
                    b.emit(ir::Op::SecondResult(op), second_ty, args),
                ),
            };
            self.store_scalar(
                pointer,
                index * second_ty.size(),
                Access::aligned(second_ty.size()),
                second,
            );
            first
        };
        Ok((0..).zip(xs.into_iter().zip(ys)).map(lane).collect())
    }

    /// One scalar, or the lanes as a vector. Halves become floats.
    fn vector(&mut self, operation: Operation, index: usize) -> Result<Value> {
        let mut lanes = self.operand(operation, index)?;
        for lane in &mut lanes {
            if self.b.ty(*lane) == Type::F16 {
                *lane = self.b.convert(*lane, Type::F32);
            }
        }
        if let [scalar] = lanes[..] {
            return Ok(scalar);
        }
        let ty = lanes
            .first()
            .and_then(|lane| self.b.ty(*lane).vector(lanes.len()));
        Ok(self.b.emit(
            ir::Op::Vector,
            ty.ok_or_else(|| operation.mismatch())?,
            &lanes,
        ))
    }

    fn geometric(&mut self, operation: Operation, op: OpenClOp, count: usize) -> Result<Values> {
        let args = (0..count)
            .map(|index| self.vector(operation, index))
            .collect::<Result<Values>>()?;
        let (wanted, ty) = (self.result_leaf(operation)?.ty, self.b.ty(args[0]));
        let is_scalar = self.leaves(operation.result_type()?)?.len() == 1;
        let result = self.b.emit(
            ir::Op::Math(op),
            if is_scalar { ty.element() } else { ty },
            &args,
        );
        let lanes = if is_scalar {
            one(result)
        } else {
            self.b.lanes(result)
        };
        Ok(lanes
            .into_iter()
            .map(|lane| self.b.convert(lane, wanted))
            .collect())
    }

    /// The address named by the index and the pointer that start at operand `first`.
    fn lanes_address(
        &mut self,
        operation: Operation,
        first: usize,
        lane: Type,
        lanes: usize,
    ) -> Result<Value> {
        let (index, pointer) = (
            self.scalar(operation, first)?,
            self.pointer(operation, first + 1)?,
        );
        Ok(self.b.index(pointer, index, lane.size() * lanes as u64))
    }

    fn load_lanes(&mut self, operation: Operation, half: bool, padded: bool) -> Result<Values> {
        let (wanted, count) = (
            self.result_leaf(operation)?.ty,
            self.leaves(operation.result_type()?)?.len(),
        );
        let ty = if half { Type::F16 } else { wanted };
        let address = self.lanes_address(
            operation,
            0,
            ty,
            if padded {
                count.next_power_of_two()
            } else {
                count
            },
        )?;
        let leaf = Leaf {
            offset: 0,
            ty,
            spaces: Spaces::NONE,
        };
        let lane = |index| {
            let stored =
                self.load_scalar(address, index * ty.size(), Access::aligned(ty.size()), leaf);
            self.b.convert(stored, wanted)
        };
        Ok((0..count as u64).map(lane).collect())
    }

    fn store_lanes(&mut self, operation: Operation, half: bool, padded: bool) -> Result<Values> {
        let lanes = self.operand(operation, 0)?;
        let ty = if half {
            Type::F16
        } else {
            self.b
                .ty(*lanes.first().ok_or_else(|| operation.mismatch())?)
        };
        let count = if padded {
            lanes.len().next_power_of_two()
        } else {
            lanes.len()
        };
        let address = self.lanes_address(operation, 1, ty, count)?;
        let conversion = Conversion {
            rounding: operation.operands.get(3).copied().and_then(rounding),
            ..Conversion::default()
        };
        for (index, lane) in (0..).zip(lanes) {
            let stored = self.b.emit(ir::Op::Convert(conversion), ty, &[lane]);
            self.store_scalar(
                address,
                index * ty.size(),
                Access::aligned(ty.size()),
                stored,
            );
        }
        Ok(Values::new())
    }

    fn special(&mut self, operation: Operation, op: OpenClOp) -> Result<Values> {
        use OpenClOp::*;
        match op {
            nan => self.lanewise(operation, 0, |b, ty, [_]| b.number(ty, f64::NAN)),
            s_upsample | u_upsample => self.lanewise(operation, 0, |b, ty, [high, low]| {
                b.concatenate(&[low, high], ty)
            }),
            bitselect => self.lanewise(operation, 0, |b, ty, args: [_; 3]| {
                let [x, y, mask] = args.map(|arg| b.bits(arg));
                let differences = b.int(IntOp::Xor, x, y);
                let taken = b.int(IntOp::And, differences, mask);
                let bits = b.int(IntOp::Xor, x, taken);
                b.bitcast(bits, ty)
            }),
            select => {
                // A vector's lanes choose by their top bit, and a scalar by any.
                let is_vector = self.leaves(operation.result_type()?)?.len() > 1;
                self.lanewise(operation, 0, |b, _, [x, y, choice]| {
                    let least = if is_vector {
                        b.ty(choice).sign_bit()
                    } else {
                        1
                    };
                    let chosen = b.compare_to(Relation::Ge, choice, least);
                    b.select(chosen, y, x)
                })
            }
            shuffle | shuffle2 => {
                let sources = if op == shuffle { 1 } else { 2 };
                let lanes = (0..sources)
                    .map(|index| self.operand(operation, index))
                    .collect::<Result<Vec<_>>>()?
                    .concat();
                let picks = self.operand(operation, sources)?.into_iter().map(|index| {
                    let index = self.b.int_by(IntOp::URem, index, lanes.len() as u64);
                    self.pick(&lanes, index).ok_or_else(|| operation.mismatch())
                });
                picks.collect()
            }
            printf => {
                self.pointer(operation, 0)?;
                let args = (0..operation.operands.len()).map(|index| self.vector(operation, index));
                let args = args.collect::<Result<Values>>()?;
                Ok(one(self.b.emit(ir::Op::Print, Type::I32, &args)))
            }
            _ => Ok(Values::new()),
        }
    }
}
