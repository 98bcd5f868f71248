//! Reads variables, addresses, loads and stores.

use ::spirv::MemoryAccess;

use super::types::Leaf;
use super::{Operation, Reader, one};
use crate::lower::error::Result;
use crate::lower::ir::{self, Access, Relation, Spaces, Storage, Type, Value, Values};
use crate::spirv::{self, Id, Op};

impl Reader<'_> {
    pub(super) fn memory(&mut self, operation: Operation) -> Result<Option<Values>> {
        let value = match operation.op {
            Op::Load => {
                let (pointer, ty) = (self.pointer(operation, 0)?, operation.result_type()?);
                let access = access(operation.rest(1), self.layout(ty)?.align);
                return self.load(pointer, ty, access).map(Some);
            }
            Op::Store => {
                let ty = self.module.type_of(operation.operand(1)?)?;
                let (pointer, values) = (self.pointer(operation, 0)?, self.operand(operation, 1)?);
                self.store(
                    pointer,
                    ty,
                    access(operation.rest(2), self.layout(ty)?.align),
                    &values,
                )?;
                return Ok(Some(Values::new()));
            }
            Op::CopyMemory | Op::CopyMemorySized => {
                self.copy(operation)?;
                return Ok(Some(Values::new()));
            }
            Op::Variable => self.local_variable(operation)?,
            Op::AccessChain | Op::InBoundsAccessChain => self.access_chain(operation, false)?,
            Op::PtrAccessChain | Op::InBoundsPtrAccessChain => {
                self.access_chain(operation, true)?
            }
            Op::PtrCastToGeneric
            | Op::PtrCastToCrossWorkgroupALTERA
            | Op::CrossWorkgroupCastToPtrALTERA => self.pointer(operation, 0)?,
            Op::GenericCastToPtr => {
                let pointer = self.pointer(operation, 0)?;
                let leaf = self.result_leaf(operation)?;
                self.reinterpret(pointer, leaf)
            }
            Op::GenericCastToPtrExplicit => {
                let pointer = self.pointer(operation, 0)?;
                let spaces = match self.result_leaf(operation)?.spaces {
                    Spaces::NONE | Spaces::UNKNOWN => Spaces::DEVICE,
                    named => named,
                };
                let fits = self.b.emit(ir::Op::IsIn(spaces), Type::BOOL, &[pointer]);
                let narrow = self
                    .b
                    .emit(ir::Op::Narrow(spaces), Type::POINTER, &[pointer]);
                let null = self.b.constant(Type::POINTER, 0);
                self.b.select(fits, narrow, null)
            }
            Op::ConvertPtrToU => {
                let pointer = self.pointer(operation, 0)?;
                let (bits, ty) = (self.b.bits(pointer), self.result_leaf(operation)?.ty);
                self.b.convert(bits, ty.as_int())
            }
            Op::ConvertUToPtr => {
                let bits = self.scalar(operation, 0)?;
                let (bits, leaf) = (
                    self.b.convert(bits, Type::I64),
                    self.result_leaf(operation)?,
                );
                self.reinterpret(bits, leaf)
            }
            Op::PtrEqual | Op::PtrNotEqual => {
                let relation = if operation.op == Op::PtrEqual {
                    Relation::Eq
                } else {
                    Relation::Ne
                };
                let (a, b) = (self.pointer(operation, 0)?, self.pointer(operation, 1)?);
                self.b.compare(relation, a, b)
            }
            Op::PtrDiff => self.pointer_difference(operation)?,
            _ => return Ok(None),
        };
        Ok(Some(one(value)))
    }

    pub(super) fn result_leaf(&mut self, operation: Operation) -> Result<Leaf> {
        let leaves = self.leaves(operation.result_type()?)?;
        leaves.first().copied().ok_or_else(|| operation.mismatch())
    }

    /// The type that the pointer operand at `index` points to.
    pub(super) fn operand_pointee(&self, operation: Operation, index: usize) -> Result<Id> {
        self.pointee(self.module.type_of(operation.operand(index)?)?)
    }

    fn local_variable(&mut self, operation: Operation) -> Result<Value> {
        let (ty, id) = (
            self.pointee(operation.result_type()?)?,
            operation.source.result(),
        );
        let address = self.variable(Storage::Private, Spaces::PRIVATE, ty, id)?;
        if let Some(&initializer) = operation.operands.get(1) {
            let table = self.table(ty, id, Some(initializer))?;
            self.copy_whole(address, table, ty)?;
        }
        Ok(address)
    }

    fn access_chain(&mut self, operation: Operation, steps_over_base: bool) -> Result<Value> {
        let (mut pointer, mut ty) = (
            self.pointer(operation, 0)?,
            self.operand_pointee(operation, 0)?,
        );
        for position in 1..operation.operands.len() {
            let index = self.scalar(operation, position)?;
            if position > 1 || !steps_over_base {
                let Some((element, _)) = self.elements(ty)? else {
                    self.layout(ty)?;
                    let members = self.module.members(ty)?;
                    let member = self
                        .b
                        .kernel
                        .bits_of(index)
                        .and_then(|index| members.get(index as usize));
                    let offset;
                    (ty, offset) = *member.ok_or_else(|| operation.malformed("names no member"))?;
                    pointer = self.b.offset(pointer, offset);
                    continue;
                };
                ty = element;
            }
            let index = self.b.extend(index, Type::I64, true);
            pointer = self.b.index(pointer, index, self.layout(ty)?.size);
        }
        Ok(pointer)
    }

    fn pointer_difference(&mut self, operation: Operation) -> Result<Value> {
        let (a, b) = (self.pointer(operation, 0)?, self.pointer(operation, 1)?);
        let stride = self.layout(self.operand_pointee(operation, 0)?)?.size;
        let (a, b, ty) = (
            self.b.bits(a),
            self.b.bits(b),
            self.result_leaf(operation)?.ty,
        );
        let bytes = self.b.int(ir::IntOp::Sub, a, b);
        let count = self.b.int_by(ir::IntOp::SDiv, bytes, stride);
        Ok(self.b.convert(count, ty.as_int()))
    }

    fn copy(&mut self, operation: Operation) -> Result<()> {
        let (to, from) = (self.pointer(operation, 0)?, self.pointer(operation, 1)?);
        let (size, natural, words) = if operation.op == Op::CopyMemorySized {
            let size = self.scalar(operation, 2)?;
            (self.b.convert(size, Type::I64), 1, operation.rest(3))
        } else {
            let layout = self.layout(self.operand_pointee(operation, 0)?)?;
            (
                self.b.constant(Type::I64, layout.size),
                layout.align,
                operation.rest(2),
            )
        };
        // The source may have memory operands of its own, after the target's.
        let bare =
            MemoryAccess::VOLATILE | MemoryAccess::NONTEMPORAL | MemoryAccess::NON_PRIVATE_POINTER;
        let length = words
            .first()
            .map_or(0, |mask| 1 + (mask & !bare.bits()).count_ones());
        let mut both = access(words, natural);
        if let Some(words @ [_, ..]) = words.get(length as usize..) {
            let source = access(words, natural);
            both = Access {
                align: both.align.min(source.align),
                volatile: both.volatile || source.volatile,
            };
        }
        self.b.effect(ir::Op::Copy(both), &[to, from, size]);
        Ok(())
    }

    /// The OpenCL C vector as which a value of type `ty` can be moved in one access.
    fn whole_vector(&mut self, ty: Id, access: Access) -> Result<Option<Type>> {
        let spirv::Type::Vector { .. } = self.module.ty(ty)? else {
            return Ok(None);
        };
        let leaves = self.leaves(ty)?;
        let lane = leaves
            .first()
            .filter(|leaf| leaf.ty.is_regular() && leaf.ty != Type::POINTER);
        let vector = lane.and_then(|leaf| stored_as(leaf.ty).vector(leaves.len()));
        Ok(vector.filter(|vector| vector.lanes() != 3 && access.align >= vector.size()))
    }

    pub(super) fn load(&mut self, pointer: Value, ty: Id, access: Access) -> Result<Values> {
        let leaves = self.leaves(ty)?;
        let stored: Values = match self.whole_vector(ty, access)? {
            Some(vector) => {
                let whole = self.b.load_at(pointer, 0, access, vector);
                self.b.lanes(whole)
            }
            None => leaves
                .iter()
                .map(|leaf| self.load_stored(pointer, leaf.offset, access, leaf.ty))
                .collect(),
        };
        Ok(leaves
            .iter()
            .zip(stored)
            .map(|(leaf, stored)| self.reinterpret(stored, *leaf))
            .collect())
    }

    pub(super) fn load_scalar(
        &mut self,
        pointer: Value,
        offset: u64,
        access: Access,
        leaf: Leaf,
    ) -> Value {
        let stored = self.load_stored(pointer, offset, access, leaf.ty);
        self.reinterpret(stored, leaf)
    }

    fn load_stored(&mut self, pointer: Value, offset: u64, access: Access, ty: Type) -> Value {
        let ty = stored_as(ty);
        if ty.is_regular() {
            return self.b.load_at(pointer, offset, access, ty);
        }
        let bytes: Values = (0..ty.size())
            .map(|byte| self.b.load_at(pointer, offset + byte, access, Type::I8))
            .collect();
        self.b.concatenate(&bytes, ty)
    }

    /// The low bits of `value` as a `leaf`.
    pub(super) fn reinterpret(&mut self, value: Value, leaf: Leaf) -> Value {
        let value = self.b.field(value, 0, leaf.ty);
        match leaf.spaces {
            Spaces::NONE | Spaces::UNKNOWN => value,
            spaces => self.b.emit(ir::Op::Narrow(spaces), Type::POINTER, &[value]),
        }
    }

    fn store(&mut self, pointer: Value, ty: Id, access: Access, values: &[Value]) -> Result<()> {
        if let Some(vector) = self.whole_vector(ty, access)? {
            let lanes: Values = values
                .iter()
                .map(|lane| self.b.bitcast(*lane, vector.element()))
                .collect();
            let whole = self.b.emit(ir::Op::Vector, vector, &lanes);
            self.b.store_at(pointer, 0, access, whole);
            return Ok(());
        }
        for (leaf, value) in self.leaves(ty)?.iter().zip(values) {
            self.store_scalar(pointer, leaf.offset, access, *value);
        }
        Ok(())
    }

    pub(super) fn store_scalar(
        &mut self,
        pointer: Value,
        offset: u64,
        access: Access,
        value: Value,
    ) {
        let ty = stored_as(self.b.ty(value));
        let stored = self.b.concatenate(&[value], ty);
        if ty.is_regular() {
            return self.b.store_at(pointer, offset, access, stored);
        }
        for byte in 0..ty.size() {
            let part = self.b.field(stored, byte * 8, Type::I8);
            self.b.store_at(pointer, offset + byte, access, part);
        }
    }
}

/// Memory holds pointers, halves and truth values as integers of whole bytes.
fn stored_as(ty: Type) -> Type {
    match ty {
        Type::F32 | Type::F64 => ty,
        _ => Type::bytes(ty.size()),
    }
}

/// Decodes memory operands.
fn access(words: &[u32], natural: u64) -> Access {
    let flags = MemoryAccess::from_bits_retain(words.first().copied().unwrap_or_default());
    let align = words
        .get(1)
        .filter(|align| flags.contains(MemoryAccess::ALIGNED) && align.is_power_of_two());
    Access {
        align: align.map_or(natural, |align| (*align).into()),
        volatile: flags.contains(MemoryAccess::VOLATILE),
    }
}
