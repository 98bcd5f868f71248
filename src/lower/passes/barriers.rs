//! Works around drivers that compile barriers badly.

use crate::lower::Target;
use crate::lower::ir::{BlockId, Exit, Flow, Kernel, Loops, Op};

pub fn run(kernel: &mut Kernel, target: &Target) {
    if !target.conditional_barriers {
        kernel.lockstep |= has_conditional_barrier(kernel);
    }
    if target.repeats_loads
        && kernel
            .block_order()
            .iter()
            .any(|block| kernel.has_barrier(*block))
    {
        for value in &mut kernel.values {
            if let Op::Load(access) = &mut value.op {
                access.volatile = true;
            }
        }
    }
}

/// Whether some path through the kernel, or through one turn of a loop, can miss a barrier in it.
fn has_conditional_barrier(kernel: &Kernel) -> bool {
    let flow = Flow::of(kernel);
    let loops = Loops::of(&flow, kernel.blocks.len());
    let blocks = || flow.order.iter().copied();
    let returns: Vec<_> = blocks()
        .filter(|block| matches!(kernel[*block].exit, Exit::Return))
        .collect();
    let always_runs = |mut block: BlockId| {
        for header in loops.around(block) {
            let mut latches = flow
                .sources(header)
                .iter()
                .filter(|source| flow.dominates(header, **source));
            if !latches.all(|latch| flow.dominates(block, *latch)) {
                return false;
            }
            block = header;
        }
        returns.iter().all(|end| flow.dominates(block, *end))
    };
    let mut waiting = blocks()
        .filter(|block| kernel.has_barrier(*block))
        .peekable();
    let is_tangled = waiting.peek().is_some() && flow.irreducible_entries().next().is_some();
    is_tangled || !waiting.all(always_runs)
}
