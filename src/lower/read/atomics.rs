//! Reads atomic operations, fences and barriers.

use ::spirv::MemorySemantics;

use super::arithmetic::negate;
use super::{Operation, Reader, one};
use crate::lower::error::{Error, Result};
use crate::lower::ir::{self, Atomic, Combine, Order, Scope, Type, Values};
use crate::spirv::Op;

fn kind(op: Op) -> Option<Atomic> {
    Some(Atomic::Update(match op {
        Op::AtomicLoad => return Some(Atomic::Load),
        Op::AtomicStore => return Some(Atomic::Store),
        Op::AtomicExchange => return Some(Atomic::Exchange),
        Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => {
            return Some(Atomic::CompareExchange);
        }
        Op::AtomicIAdd
        | Op::AtomicISub
        | Op::AtomicIIncrement
        | Op::AtomicIDecrement
        | Op::AtomicFAddEXT => Combine::Add,
        Op::AtomicSMin => Combine::Min { signed: true },
        Op::AtomicSMax => Combine::Max { signed: true },
        Op::AtomicUMin | Op::AtomicFMinEXT => Combine::Min { signed: false },
        Op::AtomicUMax | Op::AtomicFMaxEXT => Combine::Max { signed: false },
        Op::AtomicAnd => Combine::And,
        Op::AtomicOr => Combine::Or,
        Op::AtomicXor => Combine::Xor,
        _ => return None,
    }))
}

impl Reader<'_> {
    pub(super) fn atomic(&mut self, operation: Operation) -> Result<Option<Values>> {
        match (operation.op, kind(operation.op)) {
            (_, Some(kind)) => return self.atomic_access(operation, kind).map(Some),
            (Op::MemoryBarrier, _) => {
                let (scope, order) = (self.scope(operation, 0)?, self.order(operation, 1)?);
                self.fence(order, scope);
            }
            // Arriving early at a split barrier is only an optimisation.
            (Op::ControlBarrierArriveINTEL, _) => {}
            (Op::ControlBarrier | Op::ControlBarrierWaitINTEL, _) => self.barrier(operation)?,
            _ => return Ok(None),
        }
        Ok(Some(Values::new()))
    }

    fn atomic_access(&mut self, operation: Operation, kind: Atomic) -> Result<Values> {
        let mut args = one(self.pointer(operation, 0)?);
        let (scope, order) = (self.scope(operation, 1)?, self.order(operation, 2)?);
        let ty = if kind == Atomic::Store {
            Type::Void
        } else {
            self.result_leaf(operation)?.ty
        };
        match (operation.op, kind) {
            (_, Atomic::Load) => {}
            (_, Atomic::CompareExchange) => {
                args.extend([self.scalar(operation, 5)?, self.scalar(operation, 4)?])
            }
            (Op::AtomicIIncrement, _) => args.push(self.b.constant(ty, 1)),
            (Op::AtomicIDecrement, _) => args.push(self.b.constant(ty, u64::MAX)),
            (Op::AtomicISub, _) => {
                let amount = self.scalar(operation, 3)?;
                args.push(negate(&mut self.b, amount));
            }
            _ => args.push(self.scalar(operation, 3)?),
        }
        match args.get(1).map_or(ty, |value| self.b.ty(*value)) {
            Type::Int(16 | 32 | 64) | Type::Float(_) => {}
            other => {
                return Err(Error::NoEquivalent(format!(
                    "an atomic operation on {} bits",
                    other.bits()
                )));
            }
        }
        let old = self.b.emit(ir::Op::Atomic(kind, order, scope), ty, &args);
        Ok(if ty == Type::Void {
            Values::new()
        } else {
            one(old)
        })
    }

    fn fence(&mut self, order: Order, scope: Scope) {
        if order != Order::Relaxed {
            self.b.effect(ir::Op::Fence(order, scope), &[]);
        }
    }

    fn barrier(&mut self, operation: Operation) -> Result<()> {
        let (scope, memory) = (self.group_scope(operation)?, self.scope(operation, 1)?);
        let global = self
            .semantics(operation, 2)?
            .contains(MemorySemantics::CROSS_WORKGROUP_MEMORY);
        let order = if global && memory > Scope::WorkGroup {
            self.order(operation, 2)?
        } else {
            Order::Relaxed
        };
        self.fence(order, memory);
        self.b.effect(ir::Op::Barrier { scope, global }, &[]);
        self.fence(order, memory);
        Ok(())
    }

    /// A scope that is not a constant, as in unoptimised code, is taken as the widest.
    fn scope(&mut self, operation: Operation, index: usize) -> Result<Scope> {
        Ok(
            match self
                .known(operation, index)?
                .and_then(|scope| ::spirv::Scope::from_u32(scope as u32))
            {
                Some(::spirv::Scope::Invocation | ::spirv::Scope::Subgroup) => Scope::SubGroup,
                Some(::spirv::Scope::Workgroup) => Scope::WorkGroup,
                Some(::spirv::Scope::Device) => Scope::Device,
                _ => Scope::System,
            },
        )
    }

    /// The group that executes an instruction together.
    pub(super) fn group_scope(&mut self, operation: Operation) -> Result<Scope> {
        match self.scope(operation, 0)? {
            scope @ (Scope::SubGroup | Scope::WorkGroup) => Ok(scope),
            _ => Err(Error::NoEquivalent(format!(
                "{} across work-groups",
                operation.source.name()
            ))),
        }
    }

    /// Semantics that are not a constant are taken as the strongest.
    fn semantics(&mut self, operation: Operation, index: usize) -> Result<MemorySemantics> {
        Ok(MemorySemantics::from_bits_retain(
            self.known(operation, index)?
                .map_or(u32::MAX, |bits| bits as u32),
        ))
    }

    fn order(&mut self, operation: Operation, index: usize) -> Result<Order> {
        let semantics = self.semantics(operation, index)?;
        let orders = [
            (MemorySemantics::SEQUENTIALLY_CONSISTENT, Order::Sequential),
            (MemorySemantics::ACQUIRE_RELEASE, Order::AcquireRelease),
            (
                MemorySemantics::ACQUIRE | MemorySemantics::RELEASE,
                Order::AcquireRelease,
            ),
            (MemorySemantics::ACQUIRE, Order::Acquire),
            (MemorySemantics::RELEASE, Order::Release),
        ];
        Ok(orders
            .iter()
            .find(|(bits, _)| semantics.contains(*bits))
            .map_or(Order::Relaxed, |(_, order)| *order))
    }
}
