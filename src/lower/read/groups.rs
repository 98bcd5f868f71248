//! Reads what the work-items of a group or sub-group do together.

use super::{Operation, Reader, one, refusal};
use crate::lower::error::Result;
use crate::lower::ir::{
    self, Access, Builder, Collective, Combine, IntOp, Query, Relation, Scope, Span, SubGroupQuery,
    Type, Value, Values,
};
use crate::spirv::{BuiltIn, Op, OpenClOp};

fn combination(op: Op) -> Option<Combine> {
    Some(match op {
        Op::GroupIAdd | Op::GroupFAdd => Combine::Add,
        Op::GroupIMulKHR | Op::GroupFMulKHR => Combine::Mul,
        Op::GroupSMin => Combine::Min { signed: true },
        Op::GroupSMax => Combine::Max { signed: true },
        Op::GroupUMin | Op::GroupFMin => Combine::Min { signed: false },
        Op::GroupUMax | Op::GroupFMax => Combine::Max { signed: false },
        Op::GroupBitwiseAndKHR | Op::GroupLogicalAndKHR => Combine::And,
        Op::GroupBitwiseOrKHR | Op::GroupLogicalOrKHR => Combine::Or,
        Op::GroupBitwiseXorKHR | Op::GroupLogicalXorKHR => Combine::Xor,
        _ => return None,
    })
}

/// Leaves collectives only on numbers of 32 or 64 bits, which every target can exchange.
fn collective(
    b: &mut Builder,
    scope: Scope,
    kind: Collective,
    value: Value,
    member: Option<Value>,
) -> Value {
    let ty = b.ty(value);
    let member = member.map(|member| b.convert(member, Type::I32));
    let emit = |b: &mut Builder, value| {
        let args: Values = [value].into_iter().chain(member).collect();
        b.emit(ir::Op::Collective(scope, kind), b.ty(value), &args)
    };
    let wide = if ty.bits() > 32 { Type::I64 } else { Type::I32 };
    let Collective::Fold(span, how) = kind else {
        let bits = b.concatenate(&[value], wide);
        let moved = emit(b, bits);
        return b.field(moved, 0, ty.spaces().map_or(ty, |_| Type::POINTER));
    };
    let wide = if ty.is_float() {
        Type::Float(wide.bits())
    } else {
        wide
    };
    let extended = b.extend(value, wide, how.is_signed());
    let mut folded = emit(b, extended);
    if span == Span::Exclusive && how.is_signed() && ty != wide {
        // The first member gets the wide type's identity, which does not narrow to this type's.
        let identity = b.identity(how, ty);
        let identity = b.extend(identity, wide, true);
        folded = b.combine(how, folded, identity);
    }
    b.convert(folded, ty)
}

fn shuffle(b: &mut Builder, value: Value, lane: Value) -> Value {
    collective(b, Scope::SubGroup, Collective::Shuffle, value, Some(lane))
}

/// The value `distance` lanes away, where lanes beyond the sub-group's ends hold `beyond`.
fn shift(b: &mut Builder, direction: IntOp, own: Value, beyond: Value, distance: Value) -> Value {
    let [lane, size] =
        [SubGroupQuery::Lane, SubGroupQuery::MaxSize].map(|query| b.sub_group(query));
    let distance = b.convert(distance, Type::I32);
    let last = b.int_by(IntOp::Sub, size, 1);
    let turn = Some(b.int(IntOp::And, distance, last));
    let rotate = Collective::Rotate {
        below: direction == IntOp::Sub,
    };
    let near = collective(b, Scope::SubGroup, rotate, own, turn);
    if own == beyond {
        return near;
    }
    let far = collective(b, Scope::SubGroup, rotate, beyond, turn);
    let source = b.int(direction, lane, distance);
    let is_near = b.compare(Relation::Lt, source, size);
    b.select(is_near, near, far)
}

impl Reader<'_> {
    pub(super) fn group(&mut self, operation: Operation) -> Result<Option<Values>> {
        let direction = |down| if down { IntOp::Add } else { IntOp::Sub };
        let op = operation.op;
        if let Some(how) = combination(op) {
            let span = self.span(operation)?;
            return self.fold(operation, 2, span, how).map(Some);
        }
        Ok(Some(match op {
            Op::GroupAll => self.fold(operation, 1, Span::All, Combine::And)?,
            Op::GroupAny => self.fold(operation, 1, Span::All, Combine::Or)?,
            Op::GroupBroadcast | Op::GroupNonUniformBroadcast => {
                let (scope, ids) = (self.group_scope(operation)?, self.operand(operation, 2)?);
                let member =
                    self.b
                        .linearise(&ids[..ids.len().min(3)], Query::LocalSize, Type::I32);
                self.lanewise(operation, 1, |b, _, [x]| {
                    collective(b, scope, Collective::Broadcast, x, Some(member))
                })?
            }
            Op::SubgroupShuffleINTEL | Op::GroupNonUniformShuffle => {
                let first = usize::from(op == Op::GroupNonUniformShuffle);
                self.lanewise(operation, first, |b, _, [x, lane]| shuffle(b, x, lane))?
            }
            Op::SubgroupShuffleXorINTEL | Op::GroupNonUniformShuffleXor => self.lanewise(
                operation,
                usize::from(op == Op::GroupNonUniformShuffleXor),
                |b, _, [x, bits]| {
                    collective(b, Scope::SubGroup, Collective::ShuffleXor, x, Some(bits))
                },
            )?,
            Op::GroupNonUniformShuffleDown
            | Op::GroupNonUniformShuffleUp
            | Op::GroupNonUniformRotateKHR
                if operation.operands.len() == 3 =>
            {
                let direction = direction(op != Op::GroupNonUniformShuffleUp);
                self.lanewise(operation, 1, |b, _, [x, distance]| {
                    shift(b, direction, x, x, distance)
                })?
            }
            Op::SubgroupShuffleDownINTEL => {
                self.lanewise(operation, 0, |b, _, [own, next, by]| {
                    shift(b, IntOp::Add, own, next, by)
                })?
            }
            Op::SubgroupShuffleUpINTEL => {
                self.lanewise(operation, 0, |b, _, [previous, own, by]| {
                    shift(b, IntOp::Sub, own, previous, by)
                })?
            }
            Op::GroupNonUniformBallot => {
                let vote = self.scalar(operation, 1)?;
                let mask = self.b.emit(
                    ir::Op::Collective(Scope::SubGroup, Collective::Ballot),
                    Type::I64,
                    &[vote],
                );
                self.mask_words(mask).into()
            }
            Op::GroupNonUniformBallotBitCount => one(self.count_votes(operation)?),
            Op::SubgroupBlockReadINTEL => self.block_read(operation)?,
            Op::SubgroupBlockWriteINTEL => self.block_write(operation)?,
            Op::SubgroupBlockPrefetchINTEL => Values::new(),
            Op::GroupAsyncCopy => self.group_copy(operation)?,
            Op::GroupWaitEvents => {
                let scope = self.group_scope(operation)?;
                self.b.effect(
                    ir::Op::Barrier {
                        scope,
                        global: true,
                    },
                    &[],
                );
                Values::new()
            }
            _ => return Ok(None),
        }))
    }

    fn span(&self, operation: Operation) -> Result<Span> {
        let span =
            [Span::All, Span::Inclusive, Span::Exclusive].get(operation.operand(1)? as usize);
        span.copied().ok_or_else(|| refusal(operation.source))
    }

    fn fold(
        &mut self,
        operation: Operation,
        index: usize,
        span: Span,
        how: Combine,
    ) -> Result<Values> {
        let scope = self.group_scope(operation)?;
        self.lanewise(operation, index, |b, ty, [x]| {
            // Drivers have the least and the greatest, but seldom the bitwise operations.
            let how = match how {
                Combine::And if ty == Type::BOOL => Combine::Min { signed: false },
                Combine::Or if ty == Type::BOOL => Combine::Max { signed: false },
                _ => how,
            };
            collective(b, scope, Collective::Fold(span, how), x, None)
        })
    }

    fn count_votes(&mut self, operation: Operation) -> Result<Value> {
        let counted = self.lane_mask(match self.span(operation)? {
            Span::All => BuiltIn::SubgroupSize,
            Span::Inclusive => BuiltIn::SubgroupLeMask,
            Span::Exclusive => BuiltIn::SubgroupLtMask,
        });
        let words = self.operand(operation, 2)?;
        let mask = self.b.concatenate(
            words.get(..2).ok_or_else(|| operation.mismatch())?,
            Type::I64,
        );
        let votes = self.b.int(IntOp::And, mask, counted);
        let (count, ty) = (
            self.b.math(OpenClOp::popcount, &[votes]),
            self.result_leaf(operation)?.ty,
        );
        Ok(self.b.convert(count, ty))
    }

    /// The address of this lane's element in `row` of a block.
    fn block_element(&mut self, block: Value, row: u64, ty: Type) -> Value {
        let [lane, size] =
            [SubGroupQuery::Lane, SubGroupQuery::MaxSize].map(|query| self.b.sub_group(query));
        let start = self.b.int_by(IntOp::Mul, size, row);
        let index = self.b.int(IntOp::Add, start, lane);
        self.b.index(block, index, ty.size())
    }

    fn block_read(&mut self, operation: Operation) -> Result<Values> {
        let (block, leaves) = (
            self.pointer(operation, 0)?,
            self.leaves(operation.result_type()?)?,
        );
        let row = |(row, leaf): (u64, &super::Leaf)| {
            let element = self.block_element(block, row, leaf.ty);
            self.load_scalar(element, 0, Access::aligned(leaf.ty.size()), *leaf)
        };
        Ok((0..).zip(leaves.iter()).map(row).collect())
    }

    fn block_write(&mut self, operation: Operation) -> Result<Values> {
        let block = self.pointer(operation, 0)?;
        for (row, value) in (0..).zip(self.operand(operation, 1)?) {
            let ty = self.b.ty(value);
            let element = self.block_element(block, row, ty);
            self.store_scalar(element, 0, Access::aligned(ty.size()), value);
        }
        Ok(Values::new())
    }

    /// Copies at once, each member taking its share. Waiting for the event is then a barrier.
    fn group_copy(&mut self, operation: Operation) -> Result<Values> {
        let (to, from) = (self.pointer(operation, 1)?, self.pointer(operation, 2)?);
        let layout = self.layout(self.operand_pointee(operation, 1)?)?;
        let to_type = self.module.type_of(operation.operand(1)?)?;
        let gathers = self.leaves(to_type)?[0].spaces == ir::Spaces::LOCAL;
        let (member, members) = match self.group_scope(operation)? {
            Scope::SubGroup => (
                self.b.sub_group(SubGroupQuery::Lane),
                self.b.sub_group(SubGroupQuery::Size),
            ),
            _ => (self.b.local_index(), self.b.local_count()),
        };
        let numbers = [
            member,
            self.scalar(operation, 3)?,
            members,
            self.scalar(operation, 4)?,
        ];
        let [start, count, step, stride] = numbers.map(|number| self.b.convert(number, Type::I64));
        self.b.repeat([start, count, step], |b, index| {
            let strided = b.int(IntOp::Mul, index, stride);
            let to = b.index(to, if gathers { index } else { strided }, layout.size);
            let from = b.index(from, if gathers { strided } else { index }, layout.size);
            let size = b.constant(Type::I64, layout.size);
            b.effect(
                ir::Op::Copy(Access::aligned(layout.align)),
                &[to, from, size],
            );
        });
        self.operand(operation, 5)
    }
}
