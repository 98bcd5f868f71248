//! Finds a simpler value for one instruction. Floating-point arithmetic is left to the device.

use super::*;

/// A value that equals `op` of `args`, if there is a simpler one.
pub fn fold(b: &mut Builder, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
    match (op, args) {
        (Op::Int(op) | Op::Signed(op), &[x, y]) => int(b, op, ty, x, y),
        (Op::Compare { relation, signed }, &[x, y]) => compare(b, relation, signed, x, y),
        (Op::Select, &[condition, x, y]) => match b.kernel.bits_of(condition) {
            Some(bits) => Some(if bits == 0 { y } else { x }),
            None => (x == y).then_some(x),
        },
        (Op::Convert(conversion), &[x]) => convert(b, conversion, ty, x),
        (Op::Bitcast, &[x]) => bitcast(b, ty, x),
        (Op::Lane(lane), &[x]) if b.kernel[x].op == Op::Vector => {
            b.kernel[x].args.get(usize::from(lane)).copied()
        }
        (Op::Offset(stride), &[base, index]) => offset(b, stride, base, index),
        (Op::Narrow(spaces), &[x]) => {
            let known = b.ty(x).spaces()?.is_within(spaces) || b.kernel.bits_of(x).is_some();
            known.then_some(x)
        }
        (Op::Load(_), &[pointer]) => table_entry(b, ty, pointer),
        (Op::Assume, &[condition]) => b.kernel.bits_of(condition).map(|_| b.nothing()),
        _ => None,
    }
}

fn int(b: &mut Builder, op: IntOp, ty: Type, x: Value, y: Value) -> Option<Value> {
    use IntOp::*;
    match (op, b.kernel.bits_of(x), b.kernel.bits_of(y)) {
        (_, Some(x), Some(y)) => Some(b.constant(ty, evaluate(op, ty, x, y)?)),
        (Add | Sub | Or | Xor | Shl | UShr | SShr, _, Some(0)) => Some(x),
        (Mul | UDiv, _, Some(1)) | (Mul | And, Some(0), _) => Some(x),
        (Add | Or | Xor, Some(0), _) | (Mul, Some(1), _) | (Mul | And, _, Some(0)) => Some(y),
        (And, _, Some(ones)) | (Or, Some(ones), _) if ones == ty.mask() => Some(x),
        (And, Some(ones), _) | (Or, _, Some(ones)) if ones == ty.mask() => Some(y),
        _ => None,
    }
}

/// `None` where the result is undefined.
fn evaluate(op: IntOp, ty: Type, x: u64, y: u64) -> Option<u64> {
    let shift = (y < ty.bits().into()).then_some(y);
    Some(match op {
        IntOp::Add => x.wrapping_add(y),
        IntOp::Sub => x.wrapping_sub(y),
        IntOp::Mul => x.wrapping_mul(y),
        IntOp::UDiv => x.checked_div(y)?,
        IntOp::URem => x.checked_rem(y)?,
        IntOp::SDiv => ty.signed(x).checked_div(ty.signed(y))? as u64,
        IntOp::SRem => ty.signed(x).checked_rem(ty.signed(y))? as u64,
        IntOp::Shl => x << shift?,
        IntOp::UShr => x >> shift?,
        IntOp::SShr => (ty.signed(x) >> shift?) as u64,
        IntOp::And => x & y,
        IntOp::Or => x | y,
        IntOp::Xor => x ^ y,
    })
}

fn compare(b: &mut Builder, relation: Relation, signed: bool, x: Value, y: Value) -> Option<Value> {
    let ty = b.ty(x);
    if let (false, Some(x), Some(y)) = (ty.is_float(), b.kernel.bits_of(x), b.kernel.bits_of(y)) {
        let order = if signed {
            ty.signed(x).cmp(&ty.signed(y))
        } else {
            x.cmp(&y)
        };
        let holds = match relation {
            Relation::Eq => order.is_eq(),
            Relation::Ne => order.is_ne(),
            Relation::Lt => order.is_lt(),
            Relation::Le => order.is_le(),
            Relation::Gt => order.is_gt(),
            Relation::Ge => order.is_ge(),
        };
        return Some(b.constant(Type::BOOL, holds.into()));
    }
    // Pointers compare without the cost of their generic form.
    let x = pointer_in(b.kernel, x).filter(|_| !signed)?;
    let y = match b.kernel.bits_of(y) {
        Some(0) => b.constant(b.ty(x), 0),
        _ => pointer_in(b.kernel, y)?,
    };
    (b.ty(x) == b.ty(y) || !b.kernel.spaces_are_known).then(|| b.compare(relation, x, y))
}

/// The pointer whose bits `value` is.
fn pointer_in(kernel: &Kernel, value: Value) -> Option<Value> {
    let source = *kernel[value].args.first()?;
    (kernel[value].op == Op::Bitcast && kernel[source].ty.spaces().is_some()).then_some(source)
}

fn convert(b: &mut Builder, conversion: Conversion, to: Type, x: Value) -> Option<Value> {
    let from = b.ty(x);
    match (from, to, b.kernel.bits_of(x)) {
        _ if conversion.saturate => None,
        _ if from == to => Some(x),
        (Type::Int(_), Type::Int(_), Some(bits)) => Some(b.constant(
            to,
            if conversion.from_signed {
                from.signed(bits) as u64
            } else {
                bits
            },
        )),
        (Type::F16, Type::F32, Some(bits)) => Some(b.constant(
            to,
            half::f16::from_bits(bits as u16).to_f32().to_bits().into(),
        )),
        (Type::Int(wide), Type::Int(narrow), None) if narrow < wide => {
            let Op::Convert(Conversion {
                saturate: false, ..
            }) = b.kernel[x].op
            else {
                return None;
            };
            Some(b.kernel[x].args[0]).filter(|source| b.ty(*source) == to)
        }
        _ => None,
    }
}

fn bitcast(b: &mut Builder, to: Type, x: Value) -> Option<Value> {
    let fits = |kernel: &Kernel, value: Value| {
        kernel[value].ty == to || (to == Type::POINTER && kernel[value].ty.spaces().is_some())
    };
    match b.kernel[x].op {
        _ if fits(b.kernel, x) => Some(x),
        Op::Constant(bits) if bits == 0 || to.spaces().is_none() => Some(b.constant(to, bits)),
        Op::Undefined => Some(b.kernel.undefined(to)),
        Op::Bitcast => Some(b.kernel[x].args[0]).filter(|source| fits(b.kernel, *source)),
        _ => None,
    }
}

/// Leaves a constant offset as one step of bytes from a base that is not such a step.
fn offset(b: &mut Builder, stride: u64, base: Value, index: Value) -> Option<Value> {
    if stride == 0 {
        return Some(base);
    }
    let bytes = b.kernel.bits_of(index)?.wrapping_mul(stride);
    if bytes == 0 {
        return Some(base);
    }
    if let (Op::Offset(1), &[root, earlier]) = (b.kernel[base].op, &b.kernel[base].args[..])
        && let Some(earlier) = b.kernel.bits_of(earlier)
    {
        return Some(b.offset(root, earlier.wrapping_add(bytes)));
    }
    (stride != 1).then(|| b.offset(base, bytes))
}

fn table_entry(b: &mut Builder, ty: Type, pointer: Value) -> Option<Value> {
    let (variable, offset) = b.kernel.place_of(pointer)?;
    let table = b.kernel.table(variable)?;
    let bits = table.number(offset, ty.size());
    (ty.lanes() == 1).then(|| b.constant(ty, bits))
}
