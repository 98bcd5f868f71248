//! Has each work-item ask for the data of one that will start soon.
//!
//! A kernel that loads one element for each work-item keeps too few bytes in flight to fill the
//! memory's bandwidth. With its data already in the L2 cache, each group finishes sooner.

use crate::lower::ir::{
    Builder, Flow, IntOp, Kernel, Op, Query, Relation, Spaces, Type, Value, rewrite_block,
};

/// About what memory delivers during one wait for it. Data from further ahead is evicted unused.
const DISTANCE: u64 = 512 << 10;

/// These have nobody to fetch for, which also spares short launches. A prefetch never faults.
const LAST_GROUPS: u64 = 512;

/// How a value changes from one work-item to the next.
#[derive(Clone, Copy, PartialEq)]
enum Step {
    None,
    /// By this much for each step of the global id.
    By(u64),
    Unknown,
}

pub fn run(kernel: &mut Kernel) {
    let flow = Flow::of(kernel);
    let (repeats, steps) = (flow.may_repeat(), steps(kernel, &flow));
    for block in flow
        .order
        .into_iter()
        .filter(|block| !repeats[block.index()])
    {
        let is_stream = |load: &Value| {
            let load = &kernel[*load];
            matches!(load.op, Op::Load(access) if !access.volatile)
                && kernel[load.args[0]].ty == Type::Pointer(Spaces::GLOBAL)
                && steps[load.args[0].index()] == Step::By(load.ty.size())
        };
        let streams: Vec<_> = kernel[block]
            .body
            .iter()
            .copied()
            .filter(is_stream)
            .collect();
        rewrite_block(kernel, block, |b, value| {
            if streams.last() == Some(&value) {
                prefetch(b, &streams);
            }
            None
        });
    }
}

fn prefetch(b: &mut Builder, loads: &[Value]) {
    let [count, id] = [Query::GroupCount, Query::GroupId].map(|query| {
        let answer = b.query(query, 0);
        b.convert(answer, Type::I32)
    });
    let left = b.int(IntOp::Sub, count, id);
    let is_early = b.compare_to(Relation::Gt, left, LAST_GROUPS);
    b.when(is_early, |b| {
        for load in loads {
            let address = b.offset(b.kernel[*load].args[0], DISTANCE);
            b.effect(Op::Prefetch, &[address]);
        }
    });
}

/// This only decides what is worth a hint, so it overlooks overflow.
fn steps(kernel: &Kernel, flow: &Flow) -> Vec<Step> {
    let given = |op| match op {
        Op::Query(Query::GlobalId, 0) => Step::By(1),
        Op::Query(Query::GlobalId | Query::LocalId | Query::GroupId, _) | Op::Join => Step::Unknown,
        _ => Step::None,
    };
    let mut steps: Vec<_> = kernel.values.iter().map(|value| given(value.op)).collect();
    for (value, instruction) in kernel.instructions(&flow.order) {
        let args: Vec<_> = instruction
            .args
            .iter()
            .map(|arg| steps[arg.index()])
            .collect();
        steps[value.index()] = match (instruction.op, &args[..]) {
            (_, args) if args.iter().all(|step| *step == Step::None) => Step::None,
            (Op::Convert(_), &[step]) => step,
            (Op::Int(op) | Op::Signed(op), &[step, Step::None])
                if matches!(op, IntOp::Add | IntOp::Sub) =>
            {
                step
            }
            (Op::Int(IntOp::Add) | Op::Signed(IntOp::Add), &[Step::None, step]) => step,
            (Op::Offset(_), &[step, Step::None]) => step,
            (Op::Offset(stride), &[Step::None, Step::By(1)]) => Step::By(stride),
            _ => Step::Unknown,
        };
    }
    steps
}
