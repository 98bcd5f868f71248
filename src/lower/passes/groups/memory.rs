//! Collectives through local memory, for drivers that offer nothing else.

use super::Place;
use crate::lower::ir::{
    Builder, Collective, Combine, IntOp, Relation, Scope, Spaces, Span, Type, Value,
};

/// A slot in local memory for each work-item.
pub struct Scratch {
    slots: Value,
    stride: u64,
}

impl Scratch {
    pub fn new(b: &mut Builder, slot: Type, count: u64) -> Self {
        Self {
            slots: b.array(Spaces::LOCAL, slot, count),
            stride: slot.size(),
        }
    }

    pub fn read(&self, b: &mut Builder, index: Value, ty: Type) -> Value {
        let slot = b.index(self.slots, index, self.stride);
        b.load(slot, ty)
    }

    pub fn write(&self, b: &mut Builder, index: Value, value: Value) {
        let slot = b.index(self.slots, index, self.stride);
        b.store(slot, value);
    }

    /// Combines `count` slots from `start`, and with `in_place` leaves each its running total.
    pub fn fold(
        &self,
        b: &mut Builder,
        how: Combine,
        [start, count]: [Value; 2],
        ty: Type,
        in_place: bool,
    ) -> Value {
        let (first, step) = (self.read(b, start, ty), b.constant(Type::I32, 1));
        let (second, end) = (
            b.int(IntOp::Add, start, step),
            b.int(IntOp::Add, start, count),
        );
        let total = b.count([second, end, step], first, |b, index, total| {
            let next = self.read(b, index, ty);
            let total = b.combine(how, total, next);
            if in_place {
                self.write(b, index, total);
            }
            total
        });
        let (is_empty, identity) = (b.compare_to(Relation::Eq, count, 0), b.identity(how, ty));
        b.select(is_empty, identity, total)
    }

    /// A collective of the sub-group that is the run around `place`.
    pub fn across_run(
        &self,
        b: &mut Builder,
        place: &Place,
        kind: Collective,
        args: &[Value],
    ) -> Value {
        let (ty, start) = (b.ty(args[0]), b.int(IntOp::Sub, place.index, place.lane));
        self.write(b, place.index, args[0]);
        b.barrier(Scope::SubGroup);
        let result = if let Collective::Fold(span, how) = kind {
            let count = members(b, span, place.lane, place.lanes);
            self.fold(b, how, [start, count], ty, false)
        } else {
            let lane = if kind == Collective::ShuffleXor {
                b.int(IntOp::Xor, place.lane, args[1])
            } else {
                args[1]
            };
            let lane = b.int_by(IntOp::And, lane, place.width - 1);
            let source = b.int(IntOp::Add, start, lane);
            self.read(b, source, ty)
        };
        b.barrier(Scope::SubGroup);
        result
    }

    /// A collective of the work-group. One work-item does the arithmetic, as suits a CPU.
    pub fn across_group(
        &self,
        b: &mut Builder,
        place: &Place,
        kind: Collective,
        args: &[Value],
    ) -> Value {
        let (ty, zero) = (b.ty(args[0]), b.constant(Type::I32, 0));
        self.write(b, place.index, args[0]);
        b.barrier(Scope::WorkGroup);
        let result = if let Collective::Fold(span, how) = kind {
            let is_first = b.compare_to(Relation::Eq, place.index, 0);
            b.when(is_first, |b| {
                self.fold(b, how, [zero, place.items], ty, true);
            });
            b.barrier(Scope::WorkGroup);
            let count = members(b, span, place.index, place.items);
            let (is_empty, last) = (
                b.compare_to(Relation::Eq, count, 0),
                b.int_by(IntOp::Sub, count, 1),
            );
            let source = b.select(is_empty, zero, last);
            let (total, identity) = (self.read(b, source, ty), b.identity(how, ty));
            b.select(is_empty, identity, total)
        } else {
            self.read(b, args[1], ty)
        };
        b.barrier(Scope::WorkGroup);
        result
    }
}

/// How many of `all` members a fold takes in at `position`.
fn members(b: &mut Builder, span: Span, position: Value, all: Value) -> Value {
    match span {
        Span::All => all,
        Span::Inclusive => b.int_by(IntOp::Add, position, 1),
        Span::Exclusive => position,
    }
}
