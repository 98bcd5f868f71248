//! Replaces the loads and stores of slots by values, as Cytron and others construct SSA form.

use std::ops::Range;

use crate::lower::ir::{
    BlockId, ENTRY, Flow, Instruction, Kernel, Op, Type, Value, Values, rewrite_block,
};

/// A piece of a variable that every access covers wholly or not at all.
#[derive(Clone, Copy)]
pub struct Slot {
    pub offset: u64,
    pub ty: Type,
}

/// Promotes the variables that have slots, which must be in order.
pub fn promote(kernel: &mut Kernel, by_variable: &[Vec<Slot>]) {
    let mut slots = Slots::default();
    for own in by_variable {
        slots
            .of_variable
            .push(slots.all.len()..slots.all.len() + own.len());
        slots.all.extend(own);
    }
    let flow = Flow::of(kernel);
    let joins = place_joins(kernel, &flow, &slots);
    rename(kernel, &flow, &slots, &joins);
}

#[derive(Default)]
struct Slots {
    all: Vec<Slot>,
    of_variable: Vec<Range<usize>>,
}

impl Slots {
    /// The slots that a load or a store covers.
    fn touched(&self, kernel: &Kernel, access: &Instruction) -> Option<Range<usize>> {
        let ty = match access.op {
            Op::Load(_) => access.ty,
            Op::Store(_) => kernel[access.args[1]].ty,
            _ => return None,
        };
        let (variable, start) = kernel.place_of(access.args[0])?;
        let own = self
            .of_variable
            .get(variable.index())
            .filter(|own| !own.is_empty())?;
        let first_from =
            |offset| own.start + self.all[own.clone()].partition_point(|slot| slot.offset < offset);
        Some(first_from(start)..first_from(start + ty.size()))
    }
}

/// Adds a join wherever different stores of a slot meet, and lists them by block.
fn place_joins(kernel: &mut Kernel, flow: &Flow, slots: &Slots) -> Vec<Vec<(usize, Value)>> {
    let mut writers = vec![Vec::new(); slots.all.len()];
    let mut crosses_blocks = vec![false; slots.all.len()];
    for &block in &flow.order {
        for (_, access) in kernel.instructions(&[block]) {
            for slot in slots.touched(kernel, access).unwrap_or_default() {
                match access.op {
                    _ if writers[slot].last() == Some(&block) => {}
                    Op::Store(_) => writers[slot].push(block),
                    _ => crosses_blocks[slot] = true,
                }
            }
        }
    }
    let frontiers = frontiers(flow, kernel.blocks.len());
    let mut joins = vec![Vec::new(); kernel.blocks.len()];
    for (slot, mut pending) in writers
        .into_iter()
        .enumerate()
        .filter(|(slot, _)| crosses_blocks[*slot])
    {
        while let Some(writer) = pending.pop() {
            for &block in &frontiers[writer.index()] {
                if joins[block.index()]
                    .last()
                    .is_none_or(|(last, _)| *last != slot)
                {
                    joins[block.index()].push((slot, kernel.add_join(block, slots.all[slot].ty)));
                    pending.push(block);
                }
            }
        }
    }
    joins
}

/// For each block, those where its dominance ends.
fn frontiers(flow: &Flow, count: usize) -> Vec<Vec<BlockId>> {
    let mut frontiers = vec![Vec::new(); count];
    for &block in &flow.order {
        for mut runner in flow.sources(block).iter().copied() {
            while runner != flow.dominator(block)
                && frontiers[runner.index()].last() != Some(&block)
            {
                frontiers[runner.index()].push(block);
                runner = flow.dominator(runner);
            }
        }
    }
    frontiers
}

fn rename(kernel: &mut Kernel, flow: &Flow, slots: &Slots, joins: &[Vec<(usize, Value)>]) {
    let mut current: Vec<_> = slots
        .all
        .iter()
        .map(|slot| kernel.undefined(slot.ty))
        .collect();
    // What each store overwrote, so that a block can start from its dominator's state.
    let mut overwritten = Vec::new();
    let mut pending = vec![(ENTRY, 0)];
    while let Some((block, stores)) = pending.pop() {
        for (slot, value) in overwritten.drain(stores..).rev() {
            current[slot] = value;
        }
        for &(slot, join) in &joins[block.index()] {
            overwritten.push((slot, std::mem::replace(&mut current[slot], join)));
        }
        rewrite_block(kernel, block, |b, value| {
            let access = b.get(value);
            let touched = slots.touched(b.kernel, &access)?;
            let Some(&stored) = access.args.get(1) else {
                return Some(b.concatenate(&Values::from_slice(&current[touched]), access.ty));
            };
            let start = slots.all[touched.start].offset;
            for slot in touched {
                let piece = b.field(
                    stored,
                    (slots.all[slot].offset - start) * 8,
                    slots.all[slot].ty,
                );
                overwritten.push((slot, std::mem::replace(&mut current[slot], piece)));
            }
            Some(b.nothing())
        });
        for edge in kernel[block].exit.edges_mut() {
            edge.args.extend(
                joins[edge.to.index()]
                    .iter()
                    .map(|(slot, _)| current[*slot]),
            );
        }
        pending.extend(
            flow.dominated(block)
                .iter()
                .map(|next| (*next, overwritten.len())),
        );
    }
}
