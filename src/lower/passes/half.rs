//! Computes with `half` in `float`, on devices that lack it.
//!
//! A float has more than twice a half's precision, so rounding a sum, product, quotient or root
//! first to one and then to the other gives the correctly rounded half. Where that does not hold,
//! the float is rounded to odd, which keeps what the second rounding needs to know.

use crate::lower::Target;
use crate::lower::ir::{
    Builder, Conversion, FloatOp, Instruction, IntOp, Kernel, Op, Relation, Rounding, Type, Value,
    Values, rewrite,
};
use crate::spirv::OpenClOp;

pub fn run(kernel: &mut Kernel, target: &Target) {
    rewrite(kernel, |b, value| {
        let user = &b.kernel[value];
        if user.ty != Type::F16 && user.args.iter().all(|arg| b.ty(*arg) != Type::F16) {
            return None;
        }
        let user = b.get(value);
        match user.op {
            Op::Math(op) if is_only_for_float(op) => Some(in_float(b, &user)),
            _ if target.half => None,
            Op::Convert(conversion) => convert(b, conversion, user.args[0], user.ty),
            Op::Negate => Some(with_bits(b, user.args[0], IntOp::Xor, Type::F16.sign_bit())),
            Op::Math(OpenClOp::fabs) => Some(with_bits(
                b,
                user.args[0],
                IntOp::And,
                !Type::F16.sign_bit(),
            )),
            Op::Math(OpenClOp::nextafter) => Some(next_after(b, user.args[0], user.args[1])),
            Op::Classify("isnormal") => Some(is_normal(b, user.args[0])),
            Op::Float { .. } | Op::MultiplyAdd | Op::Compare { .. } => Some(in_float(b, &user)),
            Op::Math(_) | Op::SecondResult(_) | Op::Classify(_) => Some(in_float(b, &user)),
            _ => None,
        }
    });
}

fn is_only_for_float(op: OpenClOp) -> bool {
    (OpenClOp::half_cos as u32..=OpenClOp::native_tan as u32).contains(&(op as u32))
}

fn in_float(b: &mut Builder, user: &Instruction) -> Value {
    let widen = |ty| if ty == Type::F16 { Type::F32 } else { ty };
    let args: Values = user
        .args
        .iter()
        .map(|arg| b.convert(*arg, widen(b.ty(*arg))))
        .collect();
    let result = match (user.op, &args[..]) {
        (
            Op::Float {
                op: FloatOp::Div, ..
            },
            &[x, y],
        ) => {
            let quotient = b.float(FloatOp::Div, x, y);
            refine(b, quotient, y, x, y)
        }
        (Op::Float { op, .. }, &[x, y]) => b.float(op, x, y),
        (Op::Math(OpenClOp::sqrt), &[x]) => {
            let root = b.math(OpenClOp::sqrt, &[x]);
            let slope = b.float(FloatOp::Add, root, root);
            refine(b, root, root, x, slope)
        }
        (Op::Math(OpenClOp::fma) | Op::MultiplyAdd, &[x, y, z]) => fused(b, x, y, z),
        (op, args) => b.emit(op, widen(user.ty), args),
    };
    // A fraction stays below one.
    let rounding = (user.op == Op::Math(OpenClOp::fract)).then_some(Rounding::Zero);
    b.emit(
        Op::Convert(Conversion {
            rounding,
            ..Conversion::default()
        }),
        user.ty,
        &[result],
    )
}

/// One Newton step towards `guess * factor = goal`: OpenCL's own division and root may be ulps off.
fn refine(b: &mut Builder, guess: Value, factor: Value, goal: Value, slope: Value) -> Value {
    let negated = b.emit(Op::Negate, Type::F32, &[guess]);
    let residue = b.math(OpenClOp::fma, &[negated, factor, goal]);
    let step = b.float(FloatOp::Div, residue, slope);
    let better = b.float(FloatOp::Add, guess, step);
    let size = b.math(OpenClOp::fabs, &[residue]);
    let is_off = b.compare_to(Relation::Gt, size, 0);
    b.select(is_off, better, guess)
}

/// `x * y + z` rounded to odd. The product is exact, and Knuth's two-sum gives the sum's error.
fn fused(b: &mut Builder, x: Value, y: Value, z: Value) -> Value {
    let product = b.float(FloatOp::Mul, x, y);
    let sum = b.float(FloatOp::Add, product, z);
    let z_part = b.float(FloatOp::Sub, sum, product);
    let product_part = b.float(FloatOp::Sub, sum, z_part);
    let z_error = b.float(FloatOp::Sub, z, z_part);
    let product_error = b.float(FloatOp::Sub, product, product_part);
    let error = b.float(FloatOp::Add, product_error, z_error);
    to_odd(b, sum, error)
}

/// `rounded`, or its neighbour on the side of `error` if that is the odd one of the two.
fn to_odd(b: &mut Builder, rounded: Value, error: Value) -> Value {
    let bits = b.bits(rounded);
    let size = b.math(OpenClOp::fabs, &[error]);
    let is_inexact = b.compare_to(Relation::Gt, size, 0);
    let signs =
        [rounded, error].map(|value| b.field(value, u64::from(b.ty(value).bits() - 1), Type::BOOL));
    let overshot = b.int(IntOp::Xor, signs[0], signs[1]);
    let overshot = b.convert(overshot, Type::I32);
    let truncated = b.int(IntOp::Sub, bits, overshot);
    let odd = b.int_by(IntOp::Or, truncated, 1);
    let bits = b.select(is_inexact, odd, bits);
    b.bitcast(bits, Type::F32)
}

/// Leaves only conversions between `half` and `float`.
fn convert(b: &mut Builder, conversion: Conversion, x: Value, to: Type) -> Option<Value> {
    let float = match (b.ty(x), to) {
        (Type::F32, _) | (_, Type::F32) => return None,
        (Type::F16, _) => b.convert(x, Type::F32),
        (Type::F64, _) => {
            let near = b.convert(x, Type::F32);
            let back = b.convert(near, Type::F64);
            let error = b.float(FloatOp::Sub, x, back);
            to_odd(b, near, error)
        }
        // An integer that a float cannot hold is beyond every half.
        _ => b.emit(Op::Convert(conversion), Type::F32, &[x]),
    };
    Some(b.emit(Op::Convert(conversion), to, &[float]))
}

fn with_bits(b: &mut Builder, x: Value, op: IntOp, mask: u64) -> Value {
    let bits = b.bits(x);
    let bits = b.int_by(op, bits, mask);
    b.bitcast(bits, Type::F16)
}

fn is_normal(b: &mut Builder, x: Value) -> Value {
    const EXPONENT: Type = Type::Int(5);
    let exponent = b.field(x, 10, EXPONENT);
    let above_least = b.int_by(IntOp::Sub, exponent, 1);
    b.compare_to(Relation::Lt, above_least, EXPONENT.mask() - 1)
}

/// Any float step from a half, rounded on in the same direction, reaches the next half.
fn next_after(b: &mut Builder, x: Value, y: Value) -> Value {
    let [from, towards] = [x, y].map(|half| b.convert(half, Type::F32));
    let is_zero = b.compare_to(Relation::Eq, from, 0);
    let stepped = b.math(OpenClOp::nextafter, &[from, towards]);
    // A device may flush the float after zero.
    let least = b.number(Type::F32, f32::MIN_POSITIVE.into());
    let from_zero = b.math(OpenClOp::copysign, &[least, towards]);
    let size = b.math(OpenClOp::fabs, &[towards]);
    let moves = b.compare_to(Relation::Gt, size, 0);
    let leaves_zero = b.int(IntOp::And, is_zero, moves);
    let stepped = b.select(leaves_zero, from_zero, stepped);
    let [up, down] = [Rounding::Up, Rounding::Down].map(|mode| {
        b.emit(
            Op::Convert(Conversion {
                rounding: Some(mode),
                ..Conversion::default()
            }),
            Type::F16,
            &[stepped],
        )
    });
    let rises = b.compare(Relation::Lt, from, towards);
    b.select(rises, up, down)
}
