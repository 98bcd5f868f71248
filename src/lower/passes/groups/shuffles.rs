//! Collectives from shuffles: all of them on a warp, and those that a driver's sub-groups lack.

use super::memory::Scratch;
use super::{MAX_WIDTH, Place, WARP};
use crate::lower::ir::{
    Builder, Collective, Combine, IntOp, Op, Relation, Scope, Span, SubGroupQuery, Type, Value,
    Values, WarpOp,
};

/// The lanes of one sub-group.
pub struct Lanes {
    /// No sub-group is wider.
    width: u64,
    lane: Value,
    /// How many exist, unless all do.
    count: Option<Value>,
    /// For a part of a warp: the lanes of the warp that take part, and the first of them.
    members: Option<(Value, Value)>,
}

impl Lanes {
    pub fn of_driver(b: &mut Builder) -> Self {
        Self {
            width: b.kernel.sub_group_size.map_or(MAX_WIDTH, u64::from),
            lane: b.sub_group(SubGroupQuery::Lane),
            count: Some(b.sub_group(SubGroupQuery::Size)),
            members: None,
        }
    }

    /// Builds `operation` for work-groups whose sub-groups are all full, where the mask is a
    /// constant and reductions are shorter, and for the others.
    pub fn of_warp(
        b: &mut Builder,
        place: &Place,
        operation: impl Fn(&mut Builder, &Self) -> Value,
    ) -> Value {
        b.either(place.all_are_full, |b, is_full| {
            let count = if is_full {
                b.constant(Type::I32, place.width)
            } else {
                place.lanes
            };
            let [ones, warp] = [u64::MAX, WARP].map(|bits| b.constant(Type::I32, bits));
            let absent = b.int(IntOp::Sub, warp, count);
            let low = b.int(IntOp::UShr, ones, absent);
            let first = b.int_by(IntOp::And, place.index, WARP - place.width);
            let members = Some((b.int(IntOp::Shl, low, first), first));
            operation(
                b,
                &Self {
                    width: place.width,
                    lane: place.lane,
                    count: (!is_full).then_some(count),
                    members,
                },
            )
        })
    }

    pub fn wait(&self, b: &mut Builder) -> Value {
        let mask: Values = self.members.iter().map(|(mask, _)| *mask).collect();
        b.effect(Op::Warp(WarpOp::Sync), &mask)
    }

    pub fn collective(&self, b: &mut Builder, kind: Collective, args: &[Value]) -> Value {
        match (kind, self.members) {
            (Collective::Fold(span, how), _) => self.fold(b, span, how, args[0]),
            (Collective::Ballot, Some((mask, first))) => {
                let votes = b.emit(Op::Warp(WarpOp::Ballot), Type::I32, &[args[0], mask]);
                let own = b.int(IntOp::And, votes, mask);
                let own = b.int(IntOp::UShr, own, first);
                b.convert(own, Type::I64)
            }
            (Collective::ShuffleXor, _) => self.shuffle(b, "bfly", args[0], args[1]),
            _ => self.shuffle(b, "idx", args[0], args[1]),
        }
    }

    /// PTX's `shfl` in `mode`. A driver's sub-group has only `idx`.
    fn shuffle(&self, b: &mut Builder, mode: &'static str, value: Value, operand: Value) -> Value {
        let ty = b.ty(value);
        let Some((mask, _)) = self.members else {
            return b.emit(
                Op::Collective(Scope::SubGroup, Collective::Shuffle),
                ty,
                &[value, operand],
            );
        };
        // The operand that cuts the warp into segments, and names the lane where each ends.
        let limit = if mode == "up" { 0 } else { WARP - 1 };
        let bounds = b.constant(Type::I32, (WARP - self.width) << 8 | limit);
        let word = |shift| {
            let word = b.field(value, shift, Type::I32);
            b.emit(
                Op::Warp(WarpOp::Shuffle(mode)),
                Type::I32,
                &[word, operand, bounds, mask],
            )
        };
        let words: Values = (0..ty.bits().into()).step_by(32).map(word).collect();
        b.concatenate(&words, ty)
    }

    /// The value of the lane `distance` below, and whether there is one.
    fn below(&self, b: &mut Builder, value: Value, distance: u64) -> (Value, Value) {
        let distance = b.constant(Type::I32, distance);
        let exists = b.compare(Relation::Ge, self.lane, distance);
        if self.members.is_some() {
            return (self.shuffle(b, "up", value, distance), exists);
        }
        let source = b.int(IntOp::Sub, self.lane, distance);
        let source = b.select(exists, source, self.lane);
        (self.shuffle(b, "idx", value, source), exists)
    }

    fn fold(&self, b: &mut Builder, span: Span, how: Combine, value: Value) -> Value {
        let distances = (0..self.width.ilog2()).map(|step| 1 << step);
        match (span, self.count) {
            (Span::Inclusive, _) => distances.fold(value, |total, distance| {
                let (earlier, exists) = self.below(b, total, distance);
                let both = b.combine(how, earlier, total);
                b.select(exists, both, total)
            }),
            (Span::Exclusive, _) => {
                let inclusive = self.fold(b, Span::Inclusive, how, value);
                self.exclusive(b, how, inclusive, value)
            }
            (Span::All, Some(count)) => {
                let (inclusive, last) = (
                    self.fold(b, Span::Inclusive, how, value),
                    b.int_by(IntOp::Sub, count, 1),
                );
                self.shuffle(b, "idx", inclusive, last)
            }
            (Span::All, None) => distances.rev().fold(value, |total, distance| {
                let distance = b.constant(Type::I32, distance);
                let other = self.shuffle(b, "bfly", total, distance);
                b.combine(how, total, other)
            }),
        }
    }

    /// The exclusive scan of `value`, from its inclusive one.
    fn exclusive(&self, b: &mut Builder, how: Combine, inclusive: Value, value: Value) -> Value {
        if how == Combine::Add && !b.ty(value).is_float() {
            return b.int(IntOp::Sub, inclusive, value);
        }
        let ((earlier, exists), identity) =
            (self.below(b, inclusive, 1), b.identity(how, b.ty(value)));
        b.select(exists, earlier, identity)
    }
}

/// A collective of the work-group: first within each warp, then across the warps' totals.
pub fn across_warps(
    b: &mut Builder,
    warp: &Place,
    kind: Collective,
    args: &[Value],
    repeats: bool,
) -> Value {
    let (value, ty) = (args[0], b.ty(args[0]));
    // Each collective has memory of its own, so only one in a loop must wait before reusing it.
    let totals = Scratch::new(b, ty, WARP);
    let zero = b.constant(Type::I32, 0);
    let result = if let Collective::Fold(span, how) = kind {
        let within = Lanes::of_warp(b, warp, |b, lanes| {
            lanes.fold(
                b,
                if span == Span::All {
                    Span::All
                } else {
                    Span::Inclusive
                },
                how,
                value,
            )
        });
        let after = b.int_by(IntOp::Add, warp.lane, 1);
        let is_last = b.compare(Relation::Eq, after, warp.lanes);
        b.when(is_last, |b| totals.write(b, warp.run, within));
        b.barrier(Scope::WorkGroup);
        let count = if span == Span::All {
            warp.runs
        } else {
            warp.run
        };
        Lanes::of_warp(b, warp, |b, lanes| {
            let others = if lanes.count.is_some() {
                totals.fold(b, how, [zero, count], ty, false)
            } else {
                let counts = b.compare(Relation::Lt, warp.lane, count);
                let (total, identity) = (totals.read(b, warp.lane, ty), b.identity(how, ty));
                let total = b.select(counts, total, identity);
                lanes.fold(b, Span::All, how, total)
            };
            let own = match span {
                Span::All => return others,
                Span::Inclusive => within,
                Span::Exclusive => lanes.exclusive(b, how, within, value),
            };
            b.combine(how, others, own)
        })
    } else {
        let is_source = b.compare(Relation::Eq, warp.index, args[1]);
        b.when(is_source, |b| totals.write(b, zero, value));
        b.barrier(Scope::WorkGroup);
        totals.read(b, zero, ty)
    };
    if repeats {
        b.barrier(Scope::WorkGroup);
    }
    result
}
