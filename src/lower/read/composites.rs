//! Reads the operations that only rearrange leaves and their bits.

use super::{Operation, Reader, one};
use crate::lower::error::Result;
use crate::lower::ir::{Relation, Value, Values};
use crate::spirv::Op;

impl Reader<'_> {
    pub(super) fn composite(&mut self, operation: Operation) -> Result<Option<Values>> {
        Ok(Some(match operation.op {
            Op::CopyObject
            | Op::CopyLogical
            | Op::ExpectKHR
            | Op::ArithmeticFenceEXT
            | Op::FPGARegALTERA => self.operand(operation, 0)?,
            Op::Undef => {
                let leaves = self.leaves(operation.result_type()?)?;
                leaves
                    .iter()
                    .map(|leaf| self.b.kernel.undefined(leaf.ty))
                    .collect()
            }
            Op::CompositeConstruct => self.construct(operation.source)?,
            Op::CompositeConstructContinuedINTEL => Values::new(),
            Op::CompositeExtract => {
                let (whole, range) = self.member(operation, 0)?;
                whole[range].into()
            }
            Op::CompositeInsert => {
                let (mut whole, range) = self.member(operation, 1)?;
                whole.drain(range.clone());
                whole.insert_many(range.start, self.operand(operation, 0)?);
                whole
            }
            Op::VectorShuffle => {
                let lanes = [self.operand(operation, 0)?, self.operand(operation, 1)?].concat();
                let ty = self.result_leaf(operation)?.ty;
                let undefined = self.b.kernel.undefined(ty);
                operation
                    .rest(2)
                    .iter()
                    .map(|lane| lanes.get(*lane as usize).copied().unwrap_or(undefined))
                    .collect()
            }
            Op::VectorExtractDynamic => {
                let (lanes, index) = (self.operand(operation, 0)?, self.scalar(operation, 1)?);
                one(self
                    .pick(&lanes, index)
                    .ok_or_else(|| operation.mismatch())?)
            }
            Op::VectorInsertDynamic => {
                let (new, index) = (self.scalar(operation, 1)?, self.scalar(operation, 2)?);
                let lanes = (0..).zip(self.operand(operation, 0)?);
                lanes
                    .map(|(lane, old)| self.select_at(index, lane, new, old))
                    .collect()
            }
            Op::Bitcast => self.bitcast(operation)?,
            _ => return Ok(None),
        }))
    }

    /// The composite at `index` of the operands, and the leaves named by the path after it.
    fn member(
        &mut self,
        operation: Operation,
        index: usize,
    ) -> Result<(Values, std::ops::Range<usize>)> {
        let whole = self.operand(operation, index)?;
        let ty = self.module.type_of(operation.operand(index)?)?;
        let range = self
            .member_leaves(ty, operation.rest(index + 1))?
            .filter(|range| range.end <= whole.len());
        Ok((
            whole,
            range.ok_or_else(|| operation.malformed("names no member"))?,
        ))
    }

    /// The lane that `index` names at run time.
    pub(super) fn pick(&mut self, lanes: &[Value], index: Value) -> Option<Value> {
        let (first, rest) = lanes.split_first()?;
        Some((1..).zip(rest).fold(*first, |picked, (lane, value)| {
            self.select_at(index, lane, *value, picked)
        }))
    }

    fn select_at(&mut self, index: Value, lane: u64, there: Value, elsewhere: Value) -> Value {
        let is_there = self.b.compare_to(Relation::Eq, index, lane);
        self.b.select(is_there, there, elsewhere)
    }

    fn bitcast(&mut self, operation: Operation) -> Result<Values> {
        let (from, leaves) = (
            self.operand(operation, 0)?,
            self.leaves(operation.result_type()?)?,
        );
        let (Some(&first), Some(&leaf)) = (from.first(), leaves.first()) else {
            return Err(operation.mismatch());
        };
        let (old, new) = (
            usize::from(self.b.ty(first).bits()),
            usize::from(leaf.ty.bits()),
        );
        if old * from.len() != new * leaves.len() || old.max(new) % old.min(new) != 0 {
            return Err(operation.mismatch());
        }
        if self.b.ty(first).spaces().is_some() && leaf.ty.spaces().is_some() {
            return Ok(from);
        }
        let mut lanes = Values::new();
        for group in from.chunks(new.div_ceil(old)) {
            let whole = if old < new {
                self.b.concatenate(group, leaf.ty.as_int())
            } else {
                group[0]
            };
            for shift in (0..old.max(new)).step_by(new) {
                let lane = self.b.field(whole, shift as u64, leaf.ty);
                lanes.push(self.reinterpret(lane, leaf));
            }
        }
        Ok(lanes)
    }
}
