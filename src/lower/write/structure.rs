//! Prints control flow as nested statements where it has that shape, and as `goto` elsewhere.
//!
//! A block is nested under its dominator. Nesting is only for the reader and for unroll hints: a
//! `goto` can reach any label, so every graph can be printed, irreducible ones too.

use rustc_hash::FxHashSet;

use super::function::Writer;
use crate::lower::ir::{BlockId, ENTRY, Edge, Exit, Flow, Loops, Op, Value};

/// Deeper code is printed flat, which also bounds the recursion here and in the driver's parser.
const MAX_DEPTH: usize = 24;

pub fn write(writer: &mut Writer, flow: &Flow) {
    let kernel = writer.kernel;
    let loops = Loops::of(flow, kernel.blocks.len());
    let mut nested = vec![Vec::new(); kernel.blocks.len()];
    let mut after_loop = nested.clone();
    let mut unroll = vec![None; kernel.blocks.len()];
    for &block in &flow.order[1..] {
        let dominator = flow.dominator(block);
        match loops.left_between(dominator, block) {
            Some(header) => after_loop[header.index()].push(block),
            None => nested[dominator.index()].push(block),
        }
        for (_, instruction) in kernel.instructions(&[block]) {
            if let (Op::Unroll(count), Some(header)) = (instruction.op, loops.around(block).next())
            {
                unroll[header.index()] = Some(count);
            }
        }
    }
    let waiting = flow
        .order
        .iter()
        .filter(|block| kernel.has_barrier(**block));
    let waiting_loops: FxHashSet<_> = waiting.flat_map(|block| loops.around(*block)).collect();
    if kernel.lockstep {
        // Resuming in the middle of a loop would give the loop a second entry, and PoCL overflows
        // its stack on such a graph. So these cycles close at the `switch`, their only entry then.
        let headers = flow
            .order
            .iter()
            .copied()
            .filter(|block| waiting_loops.contains(block));
        for block in headers.chain(flow.irreducible_entries()) {
            writer.dispatch_to(block);
        }
    }
    let layout = Layout {
        flow,
        loops,
        waiting_loops,
        nested,
        after_loop,
        unroll,
    };
    layout.sequence(
        writer,
        vec![ENTRY],
        Context {
            next: None,
            in_loop: None,
        },
    );
}

struct Layout<'a> {
    flow: &'a Flow,
    loops: Loops,
    /// The headers of the loops that hold a barrier.
    waiting_loops: FxHashSet<BlockId>,
    /// These three are by block.
    nested: Vec<Vec<BlockId>>,
    after_loop: Vec<Vec<BlockId>>,
    unroll: Vec<Option<Option<u32>>>,
}

/// Where control goes without a `goto`.
#[derive(Clone, Copy)]
struct Context {
    /// By running off the end. `None` is the end of the kernel.
    next: Option<BlockId>,
    /// By `continue` and by `break`.
    in_loop: Option<(BlockId, Option<BlockId>)>,
}

impl Context {
    fn before(self, pending: &[BlockId]) -> Self {
        Self {
            next: pending.last().copied().or(self.next),
            ..self
        }
    }
}

impl Layout<'_> {
    /// Prints the blocks of `pending`, from its end, each with those that it dominates.
    fn sequence(&self, w: &mut Writer, mut pending: Vec<BlockId>, context: Context) {
        while let Some(block) = pending.pop() {
            w.label(block, self.flow.position(block));
            pending.extend(self.after_loop[block.index()].iter().rev());
            if !self.loops.is_header(block) || w.is_dispatched(block) || w.depth >= MAX_DEPTH {
                self.block(w, block, &mut pending, context);
                continue;
            }
            if w.program.target.merges_barriers && self.waiting_loops.contains(&block) {
                // LLVM merges the ends of blocks only as far back as inline assembly.
                w.line("__asm__ volatile(\"\");");
            }
            match self.unroll[block.index()] {
                Some(Some(count)) => w.line(format!("#pragma unroll {count}")),
                Some(None) => w.line("#pragma unroll"),
                None => {}
            }
            w.line("for (;;) {");
            w.depth += 1;
            let inside = Context {
                next: Some(block),
                in_loop: Some((block, context.before(&pending).next)),
            };
            let mut body = Vec::new();
            self.block(w, block, &mut body, inside);
            self.sequence(w, body, inside);
            w.depth -= 1;
            w.line("}");
        }
    }

    /// Prints one block, and adds to `pending` those under it that it does not print.
    fn block(&self, w: &mut Writer, block: BlockId, pending: &mut Vec<BlockId>, context: Context) {
        let kernel = w.kernel;
        for &value in &kernel[block].body {
            w.statement(value);
        }
        let (exit, nested) = (&kernel[block].exit, &self.nested[block.index()]);
        let arms = match exit {
            Exit::Branch(_, edges) if w.depth < MAX_DEPTH => edges.each_ref().map(|edge| {
                let mut entries = self
                    .flow
                    .sources(edge.to)
                    .iter()
                    .filter(|source| !self.flow.dominates(edge.to, **source));
                (entries.nth(1).is_none() && nested.contains(&edge.to)).then_some(edge.to)
            }),
            _ => [None; 2],
        };
        pending.extend(
            nested
                .iter()
                .rev()
                .filter(|child| !arms.contains(&Some(**child))),
        );
        match exit {
            Exit::Return if context.before(pending).next.is_none() => {}
            Exit::Return => w.line(if kernel.lockstep {
                "goto pause;"
            } else {
                "return;"
            }),
            Exit::Jump(edge) => self.edge(w, edge, context.before(pending)),
            Exit::Branch(condition, edges) => {
                self.branch(w, *condition, edges, arms, pending, context)
            }
            Exit::Switch(selector, cases, edges) => self.switch(w, *selector, cases, edges),
        }
    }

    fn branch(
        &self,
        w: &mut Writer,
        condition: Value,
        edges: &[Edge; 2],
        arms: [Option<BlockId>; 2],
        pending: &mut Vec<BlockId>,
        context: Context,
    ) {
        let after = context.before(pending);
        let jumps = |side: usize| arms[side].is_none() && Some(edges[side].to) != after.next;
        let is_empty =
            |side: usize| arms[side].is_none() && !jumps(side) && edges[side].args.is_empty();
        let first = usize::from(!jumps(0) && (jumps(1) || is_empty(0)));
        let second = 1 - first;
        let condition = w.expression(condition);
        w.line(format!(
            "if ({}) {{",
            if first == 0 {
                condition.text
            } else {
                format!("!{}", condition.operand())
            }
        ));
        self.arm(w, &edges[first], arms[first], after);
        if jumps(first) {
            w.line("}");
            pending.extend(arms[second]);
            return self.edge(w, &edges[second], context.before(pending));
        }
        if !is_empty(second) {
            w.line("} else {");
            self.arm(w, &edges[second], arms[second], after);
        }
        w.line("}");
    }

    fn arm(&self, w: &mut Writer, edge: &Edge, nested: Option<BlockId>, context: Context) {
        w.depth += 1;
        self.edge(w, edge, context.before(nested.as_slice()));
        self.sequence(w, nested.into_iter().collect(), context);
        w.depth -= 1;
    }

    fn switch(&self, w: &mut Writer, selector: Value, cases: &[u64], edges: &[Edge]) {
        let ty = w.kernel[selector].ty;
        let selector = w.expression(selector).text;
        w.line(format!("switch ({selector}) {{"));
        for (index, edge) in edges.iter().enumerate() {
            let case = cases.get(index).map(|case| w.program.constant(ty, *case));
            w.line(case.map_or("default:".into(), |case| format!("case {case}:")));
            self.arm(
                w,
                edge,
                None,
                Context {
                    next: None,
                    in_loop: None,
                },
            );
        }
        w.line("}");
    }

    fn edge(&self, w: &mut Writer, edge: &Edge, context: Context) {
        w.assign_joins(edge);
        match context.in_loop {
            _ if context.next == Some(edge.to) => {}
            Some((header, _)) if header == edge.to => w.line("continue;"),
            Some((_, after)) if after == Some(edge.to) => w.line("break;"),
            _ => w.goto(edge.to, self.flow.position(edge.to)),
        }
    }
}
