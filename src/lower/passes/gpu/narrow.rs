//! Does in 32 bits what needs no more. DPC++ widens indices for CPUs, where that costs nothing.

use std::collections::BTreeSet;

use crate::lower::ir::{
    BlockId, Builder, ENTRY, Instruction, IntOp, Kernel, Op, Relation, Type, Value, rewrite,
};

/// How far back from a join its arithmetic is narrowed.
const DEPTH: usize = 4;

pub fn run(kernel: &mut Kernel) {
    let order = kernel.block_order();
    let mut needs_high_bits = vec![false; kernel.values.len()];
    for (_, user) in kernel.instructions(&order) {
        let wide = user.args.iter().filter(|_| !uses_low_bits(kernel, user));
        wide.for_each(|used| needs_high_bits[used.index()] = true);
    }
    for used in order.iter().flat_map(|block| kernel[*block].exit.uses()) {
        needs_high_bits[used.index()] = true;
    }
    for &block in &order {
        for position in 0..kernel[block].joins.len() {
            let join = kernel[block].joins[position];
            if kernel[join].ty == Type::I64 && !needs_high_bits[join.index()] {
                narrow_join(kernel, block, position);
            }
        }
    }
    rewrite(kernel, |_, _| None);
    for block in order {
        let b = &mut Builder { kernel, block };
        let mut exit = std::mem::take(&mut b.kernel[block].exit);
        for edge in exit.edges_mut() {
            for (position, arg) in edge.args.iter_mut().enumerate() {
                if b.ty(*arg) == Type::I64 && b.ty(b.kernel[edge.to].joins[position]) == Type::I32 {
                    *arg = low_bits(b, *arg, DEPTH);
                }
            }
        }
        b.end(exit);
    }
}

fn uses_low_bits(kernel: &Kernel, user: &Instruction) -> bool {
    match (user.op, user.ty) {
        (Op::Convert(conversion), Type::Int(..=32)) => !conversion.saturate,
        (Op::Int(IntOp::And), _) => kernel
            .bits_of(user.args[1])
            .is_some_and(|mask| mask <= Type::I32.mask()),
        _ => false,
    }
}

fn narrow_join(kernel: &mut Kernel, block: BlockId, position: usize) {
    let narrow = kernel.add_value(Op::Join, Type::I32, &[]);
    let wide = std::mem::replace(&mut kernel[block].joins[position], narrow);
    kernel[wide].op = Op::Convert(Default::default());
    kernel[wide].args.push(narrow);
    kernel[block].body.insert(0, wide);
}

/// The low 32 bits of `value`, computed from those of its operands where that is the same.
fn low_bits(b: &mut Builder, value: Value, depth: usize) -> Value {
    use IntOp::{Add, And, Mul, Or, Sub, Xor};
    let Instruction { op, args, .. } = b.get(value);
    match op {
        Op::Int(op @ (Add | Sub | Mul | And | Or | Xor)) | Op::Signed(op @ (Add | Sub | Mul))
            if depth > 0 =>
        {
            let [x, y] = [args[0], args[1]].map(|arg| low_bits(b, arg, depth - 1));
            b.int(op, x, y)
        }
        _ => b.convert(value, Type::I32),
    }
}

/// The ids and sizes that the kernel promises at its start to fit in 32 bits.
pub fn small_queries(kernel: &Kernel) -> BTreeSet<Value> {
    let promises = kernel
        .instructions(&[ENTRY])
        .filter(|(_, user)| user.op == Op::Assume);
    let bounded = promises.filter_map(|(_, promise)| {
        let test = &kernel[promise.args[0]];
        let is_below = test.op
            == Op::Compare {
                relation: Relation::Lt,
                signed: false,
            };
        (is_below && kernel.bits_of(test.args[1])? <= 1 << 32).then(|| test.args[0])
    });
    bounded
        .filter(|value| matches!(kernel[*value].op, Op::Query(..)))
        .collect()
}
