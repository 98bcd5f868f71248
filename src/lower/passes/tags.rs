//! Stands in for the generic address space.
//!
//! A pointer that can be in several spaces becomes an integer whose top two bits name its space,
//! and each access through it branches on them. A global pointer's tag is zero, so addresses from
//! the host need no change.

use crate::lower::ir::{
    Builder, Instruction, IntOp, Kernel, Op, Relation, Spaces, Type, Value, rewrite,
};

const TAG_SHIFT: u64 = 62;

/// What is added to an address in the single space `space`.
fn tag(space: Spaces) -> u64 {
    (space.number() as u64) << TAG_SHIFT
}

pub fn run(kernel: &mut Kernel) {
    let mixed = |ty: Type| ty.spaces().filter(|spaces| !spaces.is_single());
    let operand_spaces: Vec<_> = kernel
        .values
        .iter()
        .map(|user| mixed(kernel[*user.args.first()?].ty))
        .collect();
    for value in kernel
        .values
        .iter_mut()
        .filter(|value| mixed(value.ty).is_some())
    {
        value.ty = Type::I64;
    }
    rewrite(kernel, |b, value| {
        let user = b.get(value);
        let &pointer = user.args.first()?;
        Some(
            match (user.op, operand_spaces[value.index()], user.ty.spaces()) {
                (Op::Cast, Some(_), Some(space)) => untagged(b, pointer, space),
                (Op::Cast, Some(_), None) => pointer,
                (Op::Cast, None, None) => tagged(b, pointer),
                (Op::Offset(stride), Some(_), _) => {
                    let bytes = b.int_by(IntOp::Mul, user.args[1], stride);
                    b.int(IntOp::Add, pointer, bytes)
                }
                (Op::IsIn(spaces), Some(_), _) => is_in(b, pointer, spaces),
                (Op::Load(_), Some(spaces), _) => dispatch(b, &user, spaces),
                (Op::Store(_) | Op::Atomic(..), Some(spaces), _) => {
                    dispatch(b, &user, spaces.without(Spaces::CONSTANT))
                }
                (Op::Store(_), None, _) if b.ty(pointer) == Type::Pointer(Spaces::CONSTANT) => {
                    b.nothing()
                }
                _ => return None,
            },
        )
    });
}

fn tagged(b: &mut Builder, pointer: Value) -> Value {
    let (bits, tag) = (b.bits(pointer), b.ty(pointer).spaces().map_or(0, tag));
    let with_tag = b.int_by(IntOp::Or, bits, tag);
    if tag == 0 || b.kernel.place_of(pointer).is_some() {
        return with_tag;
    }
    let (is_null, null) = (
        b.compare_to(Relation::Eq, pointer, 0),
        b.constant(Type::I64, 0),
    );
    b.select(is_null, null, with_tag)
}

fn untagged(b: &mut Builder, pointer: Value, space: Spaces) -> Value {
    let bits = b.int_by(IntOp::And, pointer, !tag(space));
    b.bitcast(bits, Type::Pointer(space))
}

fn is_in(b: &mut Builder, pointer: Value, spaces: Spaces) -> Value {
    let (number, no) = (
        b.int_by(IntOp::UShr, pointer, TAG_SHIFT),
        b.constant(Type::BOOL, 0),
    );
    spaces.each().fold(no, |any, space| {
        let here = b.compare_to(Relation::Eq, number, space.number() as u64);
        b.int(IntOp::Or, any, here)
    })
}

/// Repeats `access` for each of `spaces`, of which there is at least one.
fn dispatch(b: &mut Builder, access: &Instruction, spaces: Spaces) -> Value {
    let Some(space) = spaces.each().next().filter(|_| !spaces.is_single()) else {
        let mut args = access.args.clone();
        args[0] = untagged(b, args[0], spaces);
        return b.emit(access.op, access.ty, &args);
    };
    let here = is_in(b, access.args[0], space);
    b.either(here, |b, is_here| {
        dispatch(
            b,
            access,
            if is_here {
                space
            } else {
                spaces.without(space)
            },
        )
    })
}
