//! Builds the sub-groups and collectives that the target lacks from what it has.

mod memory;
mod shuffles;

use self::memory::Scratch;
use self::shuffles::Lanes;
use crate::lower::Target;
use crate::lower::error::{Error, Result};
use crate::lower::ir::{
    BlockId, Builder, Collective, Combine, ENTRY, Edge, Exit, Flow, Instruction, IntOp, Kernel, Op,
    Query, Relation, Scope, Span, SubGroupQuery, Type, Value, rewrite_block,
};
use crate::lower::target::SubGroups;
use crate::spirv::OpenClOp;

const WARP: u64 = 32;
/// A ballot has a bit for each lane.
const MAX_WIDTH: u64 = 64;

/// A larger kernel would take too long to build twice.
const MAX_COPIED: usize = 2000;

/// How one kernel gets its sub-groups.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Driver,
    /// Aligned parts of a warp, of this width.
    Warp(u64),
    /// Runs of this many work-items, which meet in local memory.
    Emulated(u64),
}

pub fn run(kernel: &mut Kernel, target: &Target) -> Result<()> {
    let kind = choose(kernel, target)?;
    if kind != Kind::Driver {
        kernel.sub_group_size = None;
    }
    let is_collective = |used: &Instruction| matches!(used.op, Op::Collective(..));
    if !kernel.any(|used| {
        is_collective(used) || is_sub_group_barrier(used) || matches!(used.op, Op::SubGroup(_))
    }) {
        return Ok(());
    }
    let order = kernel.block_order();
    let is_worth_two_versions = target.sub_groups == SubGroups::Warps
        && kernel.group_size.is_none()
        && kernel.any(is_collective)
        && kernel.instructions(&order).count() <= MAX_COPIED;
    let versions = if is_worth_two_versions {
        two_versions(kernel, kind)
    } else {
        vec![(order, Rows::Unknown)]
    };
    let repeats = Flow::of(kernel).may_repeat();
    for (blocks, rows) in versions {
        let groups = Groups::new(kernel, target, kind, blocks[0], rows);
        for block in blocks {
            rewrite_block(kernel, block, |b, value| {
                groups.replace(b, value, repeats[block.index()])
            });
        }
    }
    kernel.lockstep = matches!(kind, Kind::Emulated(_)) && kernel.any(is_sub_group_barrier);
    Ok(())
}

fn is_sub_group_barrier(instruction: &Instruction) -> bool {
    matches!(instruction.op, Op::Barrier { scope, .. } if scope == Scope::SubGroup)
}

/// Gives the kernel one body for groups whose rows are whole warps, as nearly all are, and one for
/// the rest. The first has constant masks and no branch around its shuffles.
fn two_versions(kernel: &mut Kernel, kind: Kind) -> Vec<(Vec<BlockId>, Rows)> {
    let spans_group = kernel.any(|used| matches!(used.op, Op::Collective(Scope::WorkGroup, _)));
    let width = match kind {
        Kind::Warp(width) if !spans_group => width,
        _ => WARP,
    };
    let versions = [kernel.copy_blocks(), kernel.copy_blocks()];
    kernel[ENTRY].body.clear();
    let b = &mut Builder {
        kernel,
        block: ENTRY,
    };
    let row = b.query(Query::LocalSize, 0);
    let left_over = b.int_by(IntOp::And, row, width - 1);
    let is_whole = b.compare_to(Relation::Eq, left_over, 0);
    b.end(Exit::Branch(
        is_whole,
        versions.each_ref().map(|blocks| Edge::new(blocks[0], &[])),
    ));
    versions
        .into_iter()
        .zip([Rows::MultipleOf(width), Rows::Ragged])
        .collect()
}

fn choose(kernel: &Kernel, target: &Target) -> Result<Kind> {
    let required = kernel.sub_group_size.map(u64::from);
    Ok(match (&target.sub_groups, required) {
        (_, Some(width)) if !width.is_power_of_two() || width > MAX_WIDTH => {
            return Err(Error::NoEquivalent(format!("a sub-group of {width}")));
        }
        (SubGroups::Intel(sizes), _) if required.is_none_or(|width| sizes.contains(&width)) => {
            Kind::Driver
        }
        (SubGroups::Warps, None | Some(2..=WARP)) => Kind::Warp(required.unwrap_or(WARP)),
        (_, Some(width)) => Kind::Emulated(width),
        _ if takes_group_for_sub_group(kernel) => Kind::Emulated(WARP),
        _ => Kind::Emulated(1),
    })
}

/// Whether the kernel scans across its sub-group, yet knows its place only in the work-group.
///
/// Its host launches groups of one sub-group each, so sub-groups of one lane would be wrong.
fn takes_group_for_sub_group(kernel: &Kernel) -> bool {
    use SubGroupQuery::{Count, Id, Lane};
    let is_local_id = |arg: &Value| matches!(kernel[*arg].op, Op::Query(Query::LocalId, _));
    kernel.any(|used| {
        matches!(
            used.op,
            Op::Collective(
                Scope::SubGroup,
                Collective::Fold(Span::Inclusive | Span::Exclusive, _)
            )
        )
    }) && kernel.any(|used| used.args.iter().any(is_local_id))
        && !kernel.any(|used| matches!(used.op, Op::SubGroup(Id | Count | Lane)))
}

/// What is known of the length of a work-group's rows.
#[derive(Clone, Copy)]
enum Rows {
    MultipleOf(u64),
    Ragged,
    Unknown,
}

/// Where a work-item stands when its group is cut into runs of one width.
#[derive(Clone, Copy)]
struct Place {
    width: u64,
    /// In the work-group, and how many that has.
    index: Value,
    items: Value,
    run: Value,
    runs: Value,
    lane: Value,
    /// Fewer than the width in a last run that is short.
    lanes: Value,
    /// True only if no run is short.
    all_are_full: Value,
}

impl Place {
    fn new(b: &mut Builder, width: u64, rows: Rows) -> Self {
        let (index, items) = (b.local_index(), b.local_count());
        let (padded, left_over) = (
            b.int_by(IntOp::Add, items, width - 1),
            b.int_by(IntOp::And, items, width - 1),
        );
        let start = b.int_by(IntOp::And, index, !(width - 1));
        let (left, full) = (
            b.int(IntOp::Sub, items, start),
            b.constant(Type::I32, width),
        );
        let general = Self {
            width,
            index,
            items,
            run: b.int_by(IntOp::UDiv, index, width),
            runs: b.int_by(IntOp::UDiv, padded, width),
            lane: b.int_by(IntOp::And, index, width - 1),
            lanes: if width == 1 {
                full
            } else {
                b.math(OpenClOp::u_min, &[left, full])
            },
            all_are_full: b.compare_to(Relation::Eq, left_over, 0),
        };
        match rows {
            Rows::MultipleOf(unit) if unit >= width => {
                let column = b.query(Query::LocalId, 0);
                let column = b.convert(column, Type::I32);
                let lane = b.int_by(IntOp::And, column, width - 1);
                Self {
                    lane,
                    lanes: full,
                    all_are_full: b.constant(Type::BOOL, 1),
                    ..general
                }
            }
            Rows::Ragged => Self {
                all_are_full: b.constant(Type::BOOL, 0),
                ..general
            },
            _ => general,
        }
    }

    fn answer(&self, b: &mut Builder, query: SubGroupQuery) -> Value {
        match query {
            SubGroupQuery::Id => self.run,
            SubGroupQuery::Count => self.runs,
            SubGroupQuery::Lane => self.lane,
            SubGroupQuery::Size => self.lanes,
            SubGroupQuery::MaxSize => b.constant(Type::I32, self.width),
        }
    }
}

struct Groups<'a> {
    target: &'a Target,
    kind: Kind,
    sub_group: Place,
    warp: Place,
    scratch: Scratch,
}

impl<'a> Groups<'a> {
    /// Computes the work-item's places at the start of the block `first`.
    fn new(
        kernel: &mut Kernel,
        target: &'a Target,
        kind: Kind,
        first: BlockId,
        rows: Rows,
    ) -> Self {
        let order = kernel.block_order();
        let collectives = kernel
            .instructions(&order)
            .filter(|(_, used)| matches!(used.op, Op::Collective(..)));
        let widest = collectives
            .map(|(_, used)| used.ty.size())
            .max()
            .unwrap_or(1);
        let most = kernel.group_size.map_or(target.max_group_size, |sides| {
            sides
                .iter()
                .fold(1u64, |items, side| items.saturating_mul((*side).into()))
                .min(target.max_group_size)
        });
        let body = std::mem::take(&mut kernel[first].body);
        let b = &mut Builder {
            kernel,
            block: first,
        };
        let warp = Place::new(b, WARP, rows);
        let sub_group = match kind {
            Kind::Warp(width) | Kind::Emulated(width) if width != WARP => {
                Place::new(b, width, rows)
            }
            _ => warp,
        };
        let scratch = Scratch::new(b, Type::bytes(widest), most.next_multiple_of(MAX_WIDTH));
        kernel[first].body.extend(body);
        Self {
            target,
            kind,
            sub_group,
            warp,
            scratch,
        }
    }

    /// `repeats` is whether the instruction can run more than once.
    fn replace(&self, b: &mut Builder, value: Value, repeats: bool) -> Option<Value> {
        let user = b.get(value);
        match (user.op, self.kind) {
            (Op::Collective(Scope::SubGroup, kind), _) => {
                self.across_sub_group(b, kind, &user.args)
            }
            (Op::Collective(_, kind), _) if self.may_use_driver() && is_standard(kind) => None,
            (Op::Collective(_, kind), _) if self.target.sub_groups == SubGroups::Warps => Some(
                shuffles::across_warps(b, &self.warp, kind, &user.args, repeats),
            ),
            (Op::Collective(_, kind), _) => {
                Some(
                    self.scratch
                        .across_group(b, &self.sub_group, kind, &user.args),
                )
            }
            (Op::SubGroup(SubGroupQuery::MaxSize), Kind::Driver) => b
                .kernel
                .sub_group_size
                .map(|width| b.constant(Type::I32, width.into())),
            (_, Kind::Driver) => None,
            (Op::SubGroup(query), _) => Some(self.sub_group.answer(b, query)),
            (
                Op::Barrier {
                    scope: Scope::SubGroup,
                    ..
                },
                Kind::Emulated(1),
            ) => Some(b.nothing()),
            (
                Op::Barrier {
                    scope: Scope::SubGroup,
                    ..
                },
                Kind::Warp(_),
            ) => Some(Lanes::of_warp(b, &self.sub_group, |b, lanes| lanes.wait(b))),
            _ => None,
        }
    }

    /// The driver's collectives cannot be called by work-items that take turns.
    fn may_use_driver(&self) -> bool {
        self.target.group_collectives && matches!(self.kind, Kind::Driver | Kind::Emulated(1))
    }

    fn across_sub_group(&self, b: &mut Builder, kind: Collective, args: &[Value]) -> Option<Value> {
        Some(match (self.kind, kind) {
            (Kind::Warp(width) | Kind::Emulated(width), Collective::Rotate { below }) => {
                let source = b.int(
                    if below { IntOp::Sub } else { IntOp::Add },
                    self.sub_group.lane,
                    args[1],
                );
                let source = b.int_by(IntOp::And, source, width - 1);
                self.across_sub_group(b, Collective::Shuffle, &[args[0], source])?
            }
            (Kind::Warp(_), _) => Lanes::of_warp(b, &self.sub_group, |b, lanes| {
                lanes.collective(b, kind, args)
            }),
            (_, Collective::Ballot) => {
                let lane = if self.kind == Kind::Driver {
                    b.sub_group(SubGroupQuery::Lane)
                } else {
                    self.sub_group.lane
                };
                let [vote, lane] = [args[0], lane].map(|value| b.convert(value, Type::I64));
                let (bit, sum) = (
                    b.int(IntOp::Shl, vote, lane),
                    Collective::Fold(Span::All, Combine::Add),
                );
                let summed = self.across_sub_group(b, sum, &[bit]);
                summed.unwrap_or_else(|| {
                    b.emit(Op::Collective(Scope::SubGroup, sum), Type::I64, &[bit])
                })
            }
            (Kind::Driver, _) if is_standard(kind) => return None,
            (Kind::Driver, _) => Lanes::of_driver(b).collective(b, kind, args),
            (Kind::Emulated(1), Collective::Fold(Span::Exclusive, how)) => {
                b.identity(how, b.ty(args[0]))
            }
            (Kind::Emulated(1), _) => args[0],
            (Kind::Emulated(_), _) => self.scratch.across_run(b, &self.sub_group, kind, args),
        })
    }
}

/// Whether drivers that have collectives have this one.
fn is_standard(kind: Collective) -> bool {
    !matches!(
        kind,
        Collective::Fold(_, Combine::Mul | Combine::And | Combine::Or | Combine::Xor)
    )
}
