//! Reduces atomic operations to those that the target has, mostly by compare-and-exchange loops.

use crate::lower::Target;
use crate::lower::ir::{
    Atomic, Builder, Combine, Edge, Exit, IntOp, Kernel, Op, Order, Relation, Scope, Spaces, Type,
    Value, Values, rewrite,
};
use crate::lower::target::Atomics;

/// One atomic operation.
struct Request<'a> {
    kind: Atomic,
    order: Order,
    scope: Scope,
    pointer: Value,
    operands: &'a [Value],
    ty: Type,
}

pub fn run(kernel: &mut Kernel, target: &Target) {
    rewrite(kernel, |b, value| {
        let Op::Atomic(kind, order, scope) = b.kernel[value].op else {
            return None;
        };
        let user = b.get(value);
        let (&pointer, operands) = user.args.split_first()?;
        let ty = operands.first().map_or(user.ty, |operand| b.ty(*operand));
        let request = Request {
            kind,
            order,
            scope,
            pointer,
            operands,
            ty,
        };
        let unshared = b
            .ty(pointer)
            .spaces()?
            .is_within(Spaces::PRIVATE | Spaces::CONSTANT);
        Some(match kind {
            _ if unshared => request.unshared(b),
            _ if ty.bits() < 32 => request.within_word(b),
            _ if !ty.is_float() => return None,
            Atomic::Update(Combine::Add) if target.atomics == Atomics::Ptx => return None,
            Atomic::Update(_) => request.retry(b, pointer, ty.as_int(), |b, old| {
                let old = b.bitcast(old, ty);
                let new = request.apply(b, old);
                b.bits(new)
            }),
            _ => request.on_bits(b),
        })
        .map(|old| {
            if kind == Atomic::Store {
                b.nothing()
            } else {
                b.bitcast(old, ty)
            }
        })
    });
}

impl Request<'_> {
    /// What the operation leaves where `old` was.
    fn apply(&self, b: &mut Builder, old: Value) -> Value {
        match self.kind {
            Atomic::Load => old,
            Atomic::Store | Atomic::Exchange => self.operands[0],
            Atomic::Update(how) => b.combine(how, old, self.operands[0]),
            Atomic::CompareExchange => {
                let (found, expected) = (b.bits(old), b.bits(self.operands[0]));
                let matches = b.compare(Relation::Eq, found, expected);
                b.select(matches, self.operands[1], old)
            }
        }
    }

    /// No other work-item can write this memory.
    fn unshared(&self, b: &mut Builder) -> Value {
        let bits = b.load(self.pointer, self.ty.as_int());
        let old = b.bitcast(bits, self.ty);
        if b.ty(self.pointer) == Type::Pointer(Spaces::PRIVATE) {
            let new = self.apply(b, old);
            let new = b.bits(new);
            b.store(self.pointer, new);
        }
        bits
    }

    fn on_bits(&self, b: &mut Builder) -> Value {
        let operands = self.operands.iter().map(|operand| b.bits(*operand));
        let args: Values = [self.pointer].into_iter().chain(operands).collect();
        let ty = if self.kind == Atomic::Store {
            Type::Void
        } else {
            self.ty.as_int()
        };
        b.emit(Op::Atomic(self.kind, self.order, self.scope), ty, &args)
    }

    /// Works on the aligned 32 bits around a narrower value.
    fn within_word(&self, b: &mut Builder) -> Value {
        let address = b.bits(self.pointer);
        let (byte, zero) = (b.int_by(IntOp::And, address, 3), b.constant(Type::I64, 0));
        let back = b.int(IntOp::Sub, zero, byte);
        let (word, byte) = (b.index(self.pointer, back, 1), b.convert(byte, Type::I32));
        let shift = b.int_by(IntOp::Mul, byte, 8);
        let part = |b: &mut Builder, word| {
            let moved = b.int(IntOp::UShr, word, shift);
            b.field(moved, 0, self.ty)
        };
        let old = self.retry(b, word, Type::I32, |b, word| {
            let old = part(b, word);
            let [old, new] =
                [old, self.apply(b, old)].map(|value| b.concatenate(&[value], Type::I32));
            let change = b.int(IntOp::Xor, old, new);
            let change = b.int(IntOp::Shl, change, shift);
            b.int(IntOp::Xor, word, change)
        });
        part(b, old)
    }

    /// Replaces the integer at `pointer` by `update` of it, and gives what it was.
    fn retry(
        &self,
        b: &mut Builder,
        pointer: Value,
        ty: Type,
        update: impl FnOnce(&mut Builder, Value) -> Value,
    ) -> Value {
        let guess = b.emit(
            Op::Atomic(Atomic::Load, Order::Relaxed, self.scope),
            ty,
            &[pointer],
        );
        let [attempt, done] = [(); 2].map(|()| b.kernel.add_block());
        let expected = b.kernel.add_join(attempt, ty);
        b.jump(attempt, &[guess]);
        b.block = attempt;
        let new = update(b, expected);
        let exchange = Op::Atomic(Atomic::CompareExchange, self.order, self.scope);
        let found = b.emit(exchange, ty, &[pointer, expected, new]);
        let succeeded = b.compare(Relation::Eq, found, expected);
        b.end(Exit::Branch(
            succeeded,
            [Edge::new(done, &[]), Edge::new(attempt, &[found])],
        ));
        b.block = done;
        found
    }
}
