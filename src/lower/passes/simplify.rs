//! Folds constants and branches, and removes what is then unused.

use crate::lower::ir::{BlockId, Exit, Kernel, Op, Value, fold, rewrite};

/// Each round is linear, and what a few leave undone the driver will do.
const ROUNDS: usize = 12;

pub fn run(kernel: &mut Kernel) {
    for round in 1.. {
        rewrite(kernel, |b, value| {
            let instruction = b.get(value);
            fold(b, instruction.op, instruction.ty, &instruction.args)
        });
        let order = kernel.block_order();
        remove_unused(kernel, &order);
        if round == ROUNDS
            || !(remove_trivial_joins(kernel, &order) | shorten_paths(kernel, &order))
        {
            return;
        }
    }
}

/// Each join with the value that one edge gives it.
pub fn inflows(kernel: &Kernel, order: &[BlockId]) -> Vec<(Value, Value)> {
    let edges = order.iter().flat_map(|block| kernel[*block].exit.edges());
    edges
        .flat_map(|edge| {
            kernel[edge.to]
                .joins
                .iter()
                .copied()
                .zip(edge.args.iter().copied())
        })
        .collect()
}

fn remove_unused(kernel: &mut Kernel, order: &[BlockId]) {
    let mut inflows = inflows(kernel, order);
    inflows.sort_unstable();
    let effects = kernel
        .instructions(order)
        .filter(|(_, instruction)| instruction.op.has_effect());
    let selectors = order
        .iter()
        .filter_map(|block| kernel[*block].exit.selector());
    let mut needed: Vec<_> = effects.map(|(value, _)| value).chain(selectors).collect();
    let mut used = vec![false; kernel.values.len()];
    while let Some(value) = needed.pop() {
        if std::mem::replace(&mut used[value.index()], true) {
            continue;
        }
        needed.extend(&kernel[value].args);
        if kernel[value].op == Op::Join {
            let own = &inflows[inflows.partition_point(|(join, _)| *join < value)..];
            needed.extend(
                own.iter()
                    .take_while(|(join, _)| *join == value)
                    .map(|(_, arg)| arg),
            );
        }
    }
    for &block in order {
        kernel[block].body.retain(|value| used[value.index()]);
    }
    retain_joins(kernel, order, &used);
}

fn retain_joins(kernel: &mut Kernel, order: &[BlockId], keep: &[bool]) {
    for &block in order {
        let mut exit = std::mem::take(&mut kernel[block].exit);
        for edge in exit.edges_mut() {
            let mut joins = kernel[edge.to].joins.iter();
            edge.args
                .retain(|_| joins.next().is_some_and(|join| keep[join.index()]));
        }
        kernel[block].exit = exit;
    }
    for &block in order {
        kernel[block].joins.retain(|join| keep[join.index()]);
    }
}

/// Replaces each join that can only be given one value.
fn remove_trivial_joins(kernel: &mut Kernel, order: &[BlockId]) -> bool {
    let mut inflows = inflows(kernel, order);
    inflows.sort_unstable();
    let mut keep = vec![true; kernel.values.len()];
    for flows in inflows.chunk_by(|a, b| a.0 == b.0) {
        let join = flows[0].0;
        let args = flows
            .iter()
            .map(|(_, arg)| kernel.resolve(*arg))
            .filter(|arg| *arg != join);
        let defined = args.clone().find(|arg| kernel[*arg].op != Op::Undefined);
        let Some(only) = defined.or(args.clone().next()) else {
            continue;
        };
        // An undefined value may be anything, but only a placeless one is in reach on that path.
        let agrees = |arg: Value| {
            arg == only || (kernel[arg].op == Op::Undefined && kernel[only].op.is_placeless())
        };
        if args.clone().all(agrees) {
            kernel.replace(join, only);
            keep[join.index()] = false;
        }
    }
    retain_joins(kernel, order, &keep);
    keep.contains(&false)
}

/// Joins blocks that always run in a row, and sends edges past empty blocks.
fn shorten_paths(kernel: &mut Kernel, order: &[BlockId]) -> bool {
    let mut changed = false;
    for &block in order.iter().rev() {
        let mut exit = std::mem::take(&mut kernel[block].exit);
        for edge in exit.edges_mut() {
            let next = &kernel[edge.to];
            if let (Exit::Jump(onward), true) =
                (&next.exit, next.joins.is_empty() && next.body.is_empty())
            {
                changed |= onward.to != edge.to;
                *edge = onward.clone();
            }
        }
        if let Exit::Branch(_, [yes, no]) = &exit
            && (yes.to, &yes.args) == (no.to, &no.args)
        {
            (exit, changed) = (Exit::Jump(yes.clone()), true);
        }
        kernel[block].exit = exit;
    }

    let order = kernel.block_order();
    let mut sources = vec![0; kernel.blocks.len()];
    for edge in order.iter().flat_map(|block| kernel[*block].exit.edges()) {
        sources[edge.to.index()] += 1;
    }
    for &block in &order {
        while let Exit::Jump(edge) = &kernel[block].exit
            && let (next, 1, []) = (edge.to, sources[edge.to.index()], &edge.args[..])
        {
            let next = std::mem::take(&mut kernel[next]);
            kernel[block].body.extend(next.body);
            kernel[block].exit = next.exit;
            changed = true;
        }
    }
    changed
}
