//! Issues the loads of several turns of a loop together.
//!
//! A loop that strides through global memory waits for each load before it asks for the next.
//! Where its exit and its addresses follow from counters alone, a second loop in front of it takes
//! several turns at a time, loads first. The arithmetic keeps its order.

use rustc_hash::FxHashSet;

use crate::lower::ir::{
    BlockId, Builder, Copier, Edge, Exit, Flow, IntOp, Kernel, Op, Order, Spaces, Type, Value,
};

/// The bytes that one work-item keeps in flight. More would take registers, and so occupancy.
const BYTES: u64 = 32;
const MAX_TURNS: u64 = 8;
const MAX_INSTRUCTIONS: usize = 64;

pub fn run(kernel: &mut Kernel) {
    let flow = Flow::of(kernel);
    for &header in &flow.order {
        let outside: Vec<_> = flow
            .sources(header)
            .iter()
            .filter(|source| !flow.dominates(header, **source))
            .collect();
        if let ([entry], 2) = (&outside[..], flow.sources(header).len())
            && let Some(batch) =
                Turn::of(kernel, &flow, header).and_then(|turn| Batch::plan(kernel, turn))
        {
            let front = batch.build(kernel, header);
            for edge in kernel[**entry]
                .exit
                .edges_mut()
                .iter_mut()
                .filter(|edge| edge.to == header)
            {
                edge.to = front;
            }
        }
    }
}

/// One turn of a loop that has no branch but its exit.
struct Turn {
    joins: Vec<Value>,
    body: Vec<Value>,
    /// The joins' values in the next turn.
    next: Vec<Value>,
    condition: Value,
    /// Whether the loop goes on when the condition holds.
    stays_if: bool,
}

impl Turn {
    fn of(kernel: &Kernel, flow: &Flow, header: BlockId) -> Option<Self> {
        let latch = *flow
            .sources(header)
            .iter()
            .find(|source| flow.dominates(header, **source))?;
        let Exit::Branch(condition, edges) = &kernel[header].exit else {
            return None;
        };
        let stay = edges.iter().position(|edge| edge.to == latch)?;
        let (back, rest) = match &kernel[latch].exit {
            _ if latch == header => (&edges[stay], &[][..]),
            Exit::Jump(back)
                if flow.sources(latch).len() == 1 && kernel[latch].joins.is_empty() =>
            {
                (back, &kernel[latch].body[..])
            }
            _ => return None,
        };
        Some(Self {
            joins: kernel[header].joins.clone(),
            body: [&kernel[header].body, rest].concat(),
            next: back.args.clone(),
            condition: *condition,
            stays_if: stay == 0,
        })
    }

    /// The joins and instructions that cannot be computed ahead of their turn.
    fn late_values(&self, kernel: &Kernel) -> FxHashSet<Value> {
        let mut late = FxHashSet::default();
        loop {
            let known = late.len();
            for &value in &self.body {
                let op = kernel[value].op;
                let can_fault = matches!(
                    op,
                    Op::Int(IntOp::UDiv | IntOp::SDiv | IntOp::URem | IntOp::SRem)
                );
                if !op.is_pure()
                    || can_fault
                    || kernel[value].args.iter().any(|arg| late.contains(arg))
                {
                    late.insert(value);
                }
            }
            for (join, next) in self.joins.iter().zip(&self.next) {
                if late.contains(next) {
                    late.insert(*join);
                }
            }
            if late.len() == known {
                return late;
            }
        }
    }

    /// The instructions that `goals` need, in this turn or an earlier one.
    fn needed_by(&self, kernel: &Kernel, mut goals: Vec<Value>) -> FxHashSet<Value> {
        let mut needed = FxHashSet::default();
        while let Some(goal) = goals.pop() {
            if let Some(position) = self.joins.iter().position(|join| *join == goal) {
                goals.extend(needed.insert(goal).then(|| self.next[position]));
            } else if self.body.contains(&goal) && needed.insert(goal) {
                goals.extend(&kernel[goal].args);
            }
        }
        needed
    }
}

struct Batch {
    turn: Turn,
    turns: usize,
    /// The instructions that decide whether all the turns run, those that load, and the others.
    stages: [Vec<Value>; 3],
}

impl Batch {
    fn plan(kernel: &Kernel, turn: Turn) -> Option<Self> {
        let is_global =
            |access: Value| kernel[kernel[access].args[0]].ty == Type::Pointer(Spaces::GLOBAL);
        let is_apart = |access: Value| {
            matches!(
                kernel[kernel[access].args[0]].ty,
                Type::Pointer(Spaces::LOCAL | Spaces::PRIVATE)
            )
        };
        let loads_can_pass = |value: &Value| match kernel[*value].op {
            Op::Store(_) | Op::Atomic(_, Order::Relaxed, _) => is_apart(*value),
            Op::Assume => true,
            op => !op.has_effect() && !matches!(op, Op::Warp(_)),
        };
        // The driver unrolls a loop with a constant bound better by itself.
        let is_bounded = kernel[turn.condition]
            .args
            .iter()
            .any(|arg| kernel.bits_of(*arg).is_some());
        if is_bounded || turn.body.len() > MAX_INSTRUCTIONS || !turn.body.iter().all(loads_can_pass)
        {
            return None;
        }
        let late = turn.late_values(kernel);
        let is_early_load = |value: &Value| {
            matches!(kernel[*value].op, Op::Load(_))
                && is_global(*value)
                && !late.contains(&kernel[*value].args[0])
        };
        let loads: Vec<_> = turn.body.iter().copied().filter(is_early_load).collect();
        let bytes: u64 = loads.iter().map(|load| kernel[*load].ty.size()).sum();
        let turns = BYTES.checked_div(bytes)?.min(MAX_TURNS) as usize;
        if turns < 2 || late.contains(&turn.condition) {
            return None;
        }
        let needs = [
            turn.needed_by(kernel, vec![turn.condition]),
            turn.needed_by(kernel, loads),
        ];
        let mut stages = [Vec::new(), Vec::new(), Vec::new()];
        for &value in &turn.body {
            stages[needs
                .iter()
                .position(|needed| needed.contains(&value))
                .unwrap_or(2)]
            .push(value);
        }
        Some(Self {
            turn,
            turns,
            stages,
        })
    }

    /// Builds the loop in front, which leaves the last turns to the one at `header`.
    fn build(&self, kernel: &mut Kernel, header: BlockId) -> BlockId {
        let [front, body] = [(); 2].map(|()| kernel.add_block());
        let start: Vec<_> = self
            .turn
            .joins
            .iter()
            .map(|join| kernel.add_join(front, kernel[*join].ty))
            .collect();
        let mut copies: Vec<_> = (0..self.turns).map(|_| Copier::default()).collect();
        let b = &mut Builder {
            kernel,
            block: front,
        };

        // These turns may never run, so their counters must be allowed to wrap.
        self.stage(b, 0, &start, &mut copies, |op| match op {
            Op::Signed(op) => Op::Int(op),
            _ => op,
        });
        let always = b.constant(Type::BOOL, 1);
        let all_run = copies.iter().fold(always, |all, copy| {
            let runs = b.int_by(
                IntOp::Xor,
                copy.get(self.turn.condition),
                (!self.turn.stays_if).into(),
            );
            b.int(IntOp::And, all, runs)
        });
        b.end(Exit::Branch(
            all_run,
            [Edge::new(body, &[]), Edge::new(header, &start)],
        ));

        b.block = body;
        self.stage(b, 1, &start, &mut copies, |op| op);
        let next = self.stage(b, 2, &start, &mut copies, |op| op);
        b.jump(front, &next);
        front
    }

    /// Copies one stage of every turn, and gives the joins' values after the last.
    fn stage(
        &self,
        b: &mut Builder,
        stage: usize,
        start: &[Value],
        copies: &mut [Copier],
        adapt: fn(Op) -> Op,
    ) -> Vec<Value> {
        copies.iter_mut().fold(start.to_vec(), |state, copy| {
            self.turn
                .joins
                .iter()
                .zip(state)
                .for_each(|(join, value)| copy.set(*join, value));
            for &value in &self.stages[stage] {
                copy.copy_as(b, value, adapt(b.kernel[value].op));
            }
            self.turn.next.iter().map(|next| copy.get(*next)).collect()
        })
    }
}
