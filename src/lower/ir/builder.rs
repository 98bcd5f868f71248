//! Adds instructions to a kernel, and rewrites those that it has.

use super::*;
use crate::spirv::OpenClOp;

/// Appends to one block at a time, folding what it can.
pub struct Builder<'k> {
    pub kernel: &'k mut Kernel,
    pub block: BlockId,
}

/// Offers each instruction that can run to `visit`, after those that it uses.
///
/// `visit` gives `None` to keep the instruction, or builds its replacement, with control flow if
/// it likes. An instruction without a value is replaced by [`Builder::nothing`].
pub fn rewrite(kernel: &mut Kernel, mut visit: impl FnMut(&mut Builder, Value) -> Option<Value>) {
    for block in kernel.block_order() {
        rewrite_block(kernel, block, &mut visit);
    }
}

/// [`rewrite`] for one block.
pub fn rewrite_block(
    kernel: &mut Kernel,
    block: BlockId,
    mut visit: impl FnMut(&mut Builder, Value) -> Option<Value>,
) {
    let body = std::mem::take(&mut kernel[block].body);
    let mut exit = std::mem::take(&mut kernel[block].exit);
    kernel[block].body.reserve(body.len());
    let mut builder = Builder { kernel, block };
    for value in body {
        for position in 0..builder.kernel[value].args.len() {
            let arg = builder.kernel[value].args[position];
            builder.kernel[value].args[position] = builder.kernel.resolve(arg);
        }
        match visit(&mut builder, value) {
            Some(new) => builder.kernel.replace(value, new),
            None => builder.kernel[builder.block].body.push(value),
        }
    }
    exit.map_uses(|used| builder.kernel.resolve(used));
    builder.end(exit);
}

impl Builder<'_> {
    pub fn emit(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        fold(self, op, ty, args).unwrap_or_else(|| {
            let value = self.kernel.add_value(op, ty, args);
            self.kernel[self.block].body.push(value);
            value
        })
    }

    pub fn effect(&mut self, op: Op, args: &[Value]) -> Value {
        self.emit(op, Type::Void, args)
    }

    pub fn nothing(&mut self) -> Value {
        self.kernel.undefined(Type::Void)
    }

    pub fn end(&mut self, exit: Exit) {
        self.kernel[self.block].exit = exit.folded(self.kernel);
    }

    pub fn jump(&mut self, to: BlockId, args: &[Value]) {
        self.end(Exit::Jump(Edge::new(to, args)));
    }

    pub fn get(&self, value: Value) -> Instruction {
        self.kernel[value].clone()
    }

    pub fn ty(&self, value: Value) -> Type {
        self.kernel[value].ty
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.kernel.constant(ty, bits)
    }

    /// A float of type `ty` that is nearest to `number`.
    pub fn number(&mut self, ty: Type, number: f64) -> Value {
        let bits = match ty.bits() {
            16 => half::f16::from_f64(number).to_bits().into(),
            32 => (number as f32).to_bits().into(),
            _ => number.to_bits(),
        };
        self.constant(ty, bits)
    }

    pub fn int(&mut self, op: IntOp, a: Value, b: Value) -> Value {
        self.emit(Op::Int(op), self.ty(a), &[a, b])
    }

    /// [`Self::int`] with a constant on the right.
    pub fn int_by(&mut self, op: IntOp, a: Value, b: u64) -> Value {
        let b = self.constant(self.ty(a), b);
        self.int(op, a, b)
    }

    pub fn not(&mut self, value: Value) -> Value {
        self.int_by(IntOp::Xor, value, u64::MAX)
    }

    pub fn float(&mut self, op: FloatOp, a: Value, b: Value) -> Value {
        self.emit(
            Op::Float {
                op,
                contract: false,
            },
            self.ty(a),
            &[a, b],
        )
    }

    pub fn math(&mut self, op: OpenClOp, args: &[Value]) -> Value {
        self.emit(Op::Math(op), self.ty(args[0]), args)
    }

    /// Compares floats, pointers or unsigned integers.
    pub fn compare(&mut self, relation: Relation, a: Value, b: Value) -> Value {
        self.emit(
            Op::Compare {
                relation,
                signed: false,
            },
            Type::BOOL,
            &[a, b],
        )
    }

    /// [`Self::compare`] with a constant on the right.
    pub fn compare_to(&mut self, relation: Relation, a: Value, b: u64) -> Value {
        let b = self.constant(self.ty(a), b);
        self.compare(relation, a, b)
    }

    pub fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        let ty = match self.ty(a) {
            Type::Pointer(_) if self.ty(a) != self.ty(b) => Type::POINTER,
            ty => ty,
        };
        self.emit(Op::Select, ty, &[condition, a, b])
    }

    /// Converts between floats, or between unsigned integers.
    pub fn convert(&mut self, value: Value, to: Type) -> Value {
        self.extend(value, to, false)
    }

    /// Changes an integer's width, keeping its sign if it has one.
    pub fn extend(&mut self, value: Value, to: Type, signed: bool) -> Value {
        let conversion = Conversion {
            from_signed: signed,
            to_signed: signed,
            ..Conversion::default()
        };
        self.emit(Op::Convert(conversion), to, &[value])
    }

    pub fn bitcast(&mut self, value: Value, to: Type) -> Value {
        match (self.ty(value), to) {
            (Type::Pointer(_), Type::Pointer(_)) => value,
            (Type::Float(_), Type::Pointer(_)) | (Type::Pointer(_), Type::Float(_)) => {
                let bits = self.emit(Op::Bitcast, Type::I64, &[value]);
                self.emit(Op::Bitcast, to, &[bits])
            }
            _ => self.emit(Op::Bitcast, to, &[value]),
        }
    }

    pub fn bits(&mut self, value: Value) -> Value {
        self.bitcast(value, self.ty(value).as_int())
    }

    /// The bits of `parts` side by side, the first lowest, as one `ty`.
    pub fn concatenate(&mut self, parts: &[Value], ty: Type) -> Value {
        if let &[only] = parts
            && self.ty(only).bits() == ty.bits()
        {
            return self.bitcast(only, ty);
        }
        let (mut whole, mut shift) = (self.constant(ty.as_int(), 0), 0);
        for &part in parts {
            let bits = self.bits(part);
            let wide = self.convert(bits, ty.as_int());
            let moved = self.int_by(IntOp::Shl, wide, shift);
            whole = self.int(IntOp::Or, whole, moved);
            shift += u64::from(self.ty(part).bits());
        }
        self.bitcast(whole, ty)
    }

    /// The `ty` that starts at bit `shift` of `whole`.
    pub fn field(&mut self, whole: Value, shift: u64, ty: Type) -> Value {
        if self.ty(whole).bits() == ty.bits() {
            return self.bitcast(whole, ty);
        }
        let bits = self.bits(whole);
        let moved = self.int_by(IntOp::UShr, bits, shift);
        let narrow = self.convert(moved, ty.as_int());
        self.bitcast(narrow, ty)
    }

    pub fn lanes(&mut self, vector: Value) -> Values {
        let ty = self.ty(vector);
        (0..ty.lanes())
            .map(|lane| self.emit(Op::Lane(lane), ty.element(), &[vector]))
            .collect()
    }

    /// `pointer + index * stride`, for a signed index of 64 bits or an unsigned one of fewer.
    pub fn index(&mut self, pointer: Value, index: Value, stride: u64) -> Value {
        let index = self.convert(index, Type::I64);
        self.emit(Op::Offset(stride), self.ty(pointer), &[pointer, index])
    }

    pub fn offset(&mut self, pointer: Value, bytes: u64) -> Value {
        let bytes = self.constant(Type::I64, bytes);
        self.index(pointer, bytes, 1)
    }

    /// Loads from a naturally aligned address.
    pub fn load(&mut self, pointer: Value, ty: Type) -> Value {
        self.emit(Op::Load(Access::aligned(ty.size())), ty, &[pointer])
    }

    /// Stores to a naturally aligned address.
    pub fn store(&mut self, pointer: Value, value: Value) {
        self.effect(
            Op::Store(Access::aligned(self.ty(value).size())),
            &[pointer, value],
        );
    }

    pub fn load_at(&mut self, pointer: Value, offset: u64, access: Access, ty: Type) -> Value {
        let pointer = self.offset(pointer, offset);
        self.emit(Op::Load(access.at(offset)), ty, &[pointer])
    }

    pub fn store_at(&mut self, pointer: Value, offset: u64, access: Access, value: Value) {
        let pointer = self.offset(pointer, offset);
        self.effect(Op::Store(access.at(offset)), &[pointer, value]);
    }

    /// The address of a new array of `count` values in private or local memory.
    pub fn array(&mut self, space: Spaces, unit: Type, count: u64) -> Value {
        let storage = if space == Spaces::LOCAL {
            Storage::Local
        } else {
            Storage::Private
        };
        let variable = Variable {
            storage,
            size: unit.size() * count,
            align: unit.size(),
            unit,
        };
        self.kernel.add_variable(variable, space)
    }

    pub fn query(&mut self, query: Query, dimension: u8) -> Value {
        let side = self
            .kernel
            .group_size
            .and_then(|sides| sides.get(usize::from(dimension)).copied());
        match (query, side) {
            (Query::LocalSize, Some(side)) => self.constant(Type::I64, side.into()),
            (Query::LocalId, Some(1)) => self.constant(Type::I64, 0),
            _ => self.kernel.intern(Op::Query(query, dimension), Type::I64),
        }
    }

    pub fn sub_group(&mut self, query: SubGroupQuery) -> Value {
        self.emit(Op::SubGroup(query), Type::I32, &[])
    }

    /// The position of `ids` in a grid whose sides are the answers to `size`.
    pub fn linearise(&mut self, ids: &[Value], size: Query, ty: Type) -> Value {
        let mut linear = self.constant(ty, 0);
        for (dimension, &id) in ids.iter().enumerate().rev() {
            let side = self.query(size, dimension as u8);
            let (side, id) = (self.convert(side, ty), self.convert(id, ty));
            let row = self.int(IntOp::Mul, linear, side);
            linear = self.int(IntOp::Add, row, id);
        }
        linear
    }

    /// The work-item's 32-bit position in its group.
    pub fn local_index(&mut self) -> Value {
        let ids = [0, 1, 2].map(|dimension| self.query(Query::LocalId, dimension));
        self.linearise(&ids, Query::LocalSize, Type::I32)
    }

    /// The 32-bit number of work-items in the group.
    pub fn local_count(&mut self) -> Value {
        let one = self.constant(Type::I32, 1);
        (0..3).fold(one, |count, dimension| {
            let side = self.query(Query::LocalSize, dimension);
            let side = self.convert(side, Type::I32);
            self.int(IntOp::Mul, count, side)
        })
    }

    pub fn barrier(&mut self, scope: Scope) {
        self.effect(
            Op::Barrier {
                scope,
                global: false,
            },
            &[],
        );
    }

    pub fn combine(&mut self, how: Combine, a: Value, b: Value) -> Value {
        match (how, self.ty(a).is_float()) {
            (Combine::Add, true) => self.float(FloatOp::Add, a, b),
            (Combine::Mul, true) => self.float(FloatOp::Mul, a, b),
            (Combine::Min { .. }, true) => self.math(OpenClOp::fmin, &[a, b]),
            (Combine::Max { .. }, true) => self.math(OpenClOp::fmax, &[a, b]),
            (Combine::Add, _) => self.int(IntOp::Add, a, b),
            (Combine::Mul, _) => self.int(IntOp::Mul, a, b),
            (Combine::Min { signed: true }, _) => self.math(OpenClOp::s_min, &[a, b]),
            (Combine::Min { .. }, _) => self.math(OpenClOp::u_min, &[a, b]),
            (Combine::Max { signed: true }, _) => self.math(OpenClOp::s_max, &[a, b]),
            (Combine::Max { .. }, _) => self.math(OpenClOp::u_max, &[a, b]),
            (Combine::And, _) => self.int(IntOp::And, a, b),
            (Combine::Or, _) => self.int(IntOp::Or, a, b),
            (Combine::Xor, _) => self.int(IntOp::Xor, a, b),
        }
    }

    /// What combining no values gives.
    pub fn identity(&mut self, how: Combine, ty: Type) -> Value {
        let bits = match (how, ty.is_float()) {
            (Combine::Mul, true) => return self.number(ty, 1.0),
            (Combine::Min { .. }, true) => return self.number(ty, f64::INFINITY),
            (Combine::Max { .. }, true) => return self.number(ty, f64::NEG_INFINITY),
            (Combine::Mul, _) => 1,
            (Combine::Min { signed: true }, _) => ty.sign_bit() - 1,
            (Combine::Max { signed: true }, _) => ty.sign_bit(),
            (Combine::Min { .. } | Combine::And, _) => u64::MAX,
            (Combine::Max { .. } | Combine::Add | Combine::Or | Combine::Xor, _) => 0,
        };
        self.constant(ty, bits)
    }
}
