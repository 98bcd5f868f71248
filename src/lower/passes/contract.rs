//! Fuses the products and sums that the SPIR-V allows to be fused. The source forbids all others.

use crate::lower::ir::{FloatOp, Kernel, Op, Value, rewrite};

pub fn run(kernel: &mut Kernel) {
    let uses = kernel.use_counts(&kernel.block_order());
    let mut homes = vec![None; kernel.values.len()];
    rewrite(kernel, |b, value| {
        homes[value.index()] = Some(b.block);
        let Op::Float {
            op: op @ (FloatOp::Add | FloatOp::Sub),
            contract: true,
        } = b.kernel[value].op
        else {
            return None;
        };
        let terms = b.get(value).args;
        // A product from another block was probably hoisted out of a loop.
        let is_product = |term: Value| {
            b.kernel[term].op
                == Op::Float {
                    op: FloatOp::Mul,
                    contract: true,
                }
                && homes[term.index()] == Some(b.block)
        };
        let side = (0..2)
            .filter(|side| is_product(terms[*side]))
            .min_by_key(|side| uses[terms[*side].index()])?;
        let (factors, ty) = (b.get(terms[side]).args, b.ty(value));
        let mut args = [factors[0], factors[1], terms[1 - side]];
        if op == FloatOp::Sub {
            let subtracted = &mut args[if side == 0 { 2 } else { 0 }];
            *subtracted = b.emit(Op::Negate, ty, &[*subtracted]);
        }
        Some(b.emit(Op::MultiplyAdd, ty, &args))
    });
}
