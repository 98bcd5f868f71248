//! Reads constants and program-scope variables.

use super::{Operation, Reader, one, refusal};
use crate::lower::error::{Error, Result};
use crate::lower::ir::{self, Access, ENTRY, Spaces, Storage, Table, Type, Value, Values};
use crate::lower::{Variable, limits};
use crate::spirv::{Decoration, Id, Instruction, LinkageType, Op, StorageClass};

/// What a variable starts as.
#[derive(Default)]
struct Data {
    /// The first bytes. The rest are zero.
    bytes: Vec<u8>,
    /// The addresses among them, by offset.
    computed: Vec<(u64, Value)>,
}

impl Reader<'_> {
    /// The leaves of a value that is defined outside functions.
    pub(super) fn global(&mut self, id: Id) -> Result<Values> {
        if let Some(values) = self.globals.get(&id) {
            return Ok(values.clone());
        }
        let source = self.module.definition(id)?;
        let ty = self.module.type_of(id)?;
        let block = std::mem::replace(&mut self.b.block, ENTRY);
        let values = self.nested(|reader| reader.define(source, id, ty))?;
        if std::mem::replace(&mut self.b.block, block) != ENTRY {
            return Err(source.malformed("is not a constant").into());
        }
        self.check_type(&values, ty, source)?;
        self.globals.insert(id, values.clone());
        Ok(values)
    }

    fn define(&mut self, source: Instruction, id: Id, ty: Id) -> Result<Values> {
        let leaves = self.leaves(ty)?;
        if let Some(bits) = self.module.constant(id) {
            return Ok(leaves
                .iter()
                .map(|leaf| self.b.constant(leaf.ty, bits))
                .collect());
        }
        match source.op() {
            Some(Op::Undef) => Ok(leaves
                .iter()
                .map(|leaf| self.b.kernel.undefined(leaf.ty))
                .collect()),
            Some(Op::ConstantComposite | Op::SpecConstantComposite) => self.construct(source),
            Some(Op::Variable) if source.operand(0)? != StorageClass::Function as u32 => {
                Ok(one(self.global_variable(source, id, self.pointee(ty)?)?))
            }
            Some(Op::SpecConstantOp) => {
                let op = Op::from_u32(source.operand(0)?).ok_or_else(|| refusal(source))?;
                self.operation(Operation {
                    op,
                    operands: &source.operands()[1..],
                    source,
                })
            }
            Some(Op::ConstantFunctionPointerINTEL | Op::AsmINTEL | Op::ConstantSampler) | None => {
                Err(refusal(source))
            }
            Some(_) => Err(source.malformed("is used where it is not defined").into()),
        }
    }

    fn global_variable(&mut self, source: Instruction, id: Id, ty: Id) -> Result<Value> {
        if let Some(built_in) = self.module.built_in(id) {
            return self.built_in(built_in, id, ty);
        }
        let class = StorageClass::from_u32(source.operand(0)?);
        if class == Some(StorageClass::Workgroup) {
            return self.variable(Storage::Local, Spaces::LOCAL, ty, Some(id));
        }
        if let Some((symbol, LinkageType::Import)) = self.module.linkage(id) {
            return Err(super::imports::undefined(&symbol));
        }
        let initializer = source.operands().get(1).copied();
        let host_name = self.module.host_name(id);
        let constant = class == Some(StorageClass::UniformConstant)
            || self.module.decoration(id, Decoration::Constant).is_some();
        if constant && host_name.is_none() {
            return self.table(ty, Some(id), initializer);
        }
        let data = self.data(initializer)?;
        if !data.computed.is_empty() {
            return Err(Error::NoEquivalent(
                "a mutable variable that starts with an address in it".into(),
            ));
        }
        let name = host_name.or(self.module.symbol(id));
        self.variables.push(Variable {
            name: name.map_or_else(|| format!("%{id}"), String::from),
            size: self.layout(ty)?.size.max(1),
            initial: data.bytes,
        });
        Ok(self.add_parameter(Type::Pointer(Spaces::GLOBAL), false))
    }

    /// The address of constant data of type `ty`.
    ///
    /// Oclgrind crashes on addresses in an initializer, so data that has any is a private copy
    /// which the kernel completes.
    pub(super) fn table(
        &mut self,
        ty: Id,
        id: Option<Id>,
        initializer: Option<Id>,
    ) -> Result<Value> {
        let Data { bytes, computed } = self.data(initializer)?;
        let table = self.variable(
            Storage::Table(Table { bytes }),
            self.target.table_space(),
            ty,
            id,
        )?;
        if computed.is_empty() {
            return Ok(table);
        }
        let copy = self.variable(Storage::Private, Spaces::PRIVATE, ty, id)?;
        self.copy_whole(copy, table, ty)?;
        let access = Access::aligned(self.layout(ty)?.align);
        for (offset, value) in computed {
            self.store_scalar(copy, offset, access, value);
        }
        Ok(copy)
    }

    /// The address of constant `bytes`.
    pub(super) fn text(&mut self, text: &str) -> Value {
        let table = Table { bytes: text.into() };
        let size = text.len() as u64 + 1;
        let variable = ir::Variable {
            storage: Storage::Table(table),
            size,
            align: 1,
            unit: Type::I8,
        };
        self.b
            .kernel
            .add_variable(variable, self.target.table_space())
    }

    fn data(&mut self, initializer: Option<Id>) -> Result<Data> {
        let mut data = Data::default();
        if let Some(initializer) = initializer {
            self.place(&mut data, 0, initializer)?;
        }
        Ok(data)
    }

    /// Writes the constant `id` at `start`. A table can be far larger than a value, so it is
    /// never flattened.
    fn place(&mut self, data: &mut Data, start: u64, id: Id) -> Result<()> {
        let (module, source) = (self.module, self.module.definition(id)?);
        let ty = module.type_of(id)?;
        self.step(1)?;
        limits::VARIABLE_BYTES.check(start)?;
        match source.op() {
            Some(Op::ConstantNull | Op::Undef) => Ok(()),
            Some(Op::ConstantComposite | Op::SpecConstantComposite) => {
                limits::VARIABLE_BYTES.check(self.layout(ty)?.size)?;
                let offsets: Box<dyn Iterator<Item = u64>> = match self.elements(ty)? {
                    Some((element, count)) => {
                        let stride = self.layout(element)?.size;
                        Box::new((0..count).map(move |index| index * stride))
                    }
                    None => Box::new(module.members(ty)?.into_iter().map(|(_, offset)| offset)),
                };
                let mut members = module.constituents(source).zip(offsets);
                self.nested(|reader| {
                    members.try_for_each(|(member, at)| reader.place(data, start + at, member))
                })
            }
            _ => {
                let (values, leaves) = (self.global(id)?, self.leaves(ty)?);
                let mut scalars = values.iter().zip(leaves.iter());
                scalars.try_for_each(|(value, leaf)| {
                    self.place_scalar(data, start + leaf.offset, *value)
                })
            }
        }
    }

    fn place_scalar(&mut self, data: &mut Data, at: u64, value: Value) -> Result<()> {
        let kernel = &*self.b.kernel;
        let size = kernel[value].ty.size();
        match kernel[value].op {
            ir::Op::Constant(0) | ir::Op::Undefined => {}
            ir::Op::Constant(bits) => {
                limits::TABLE_BYTES.check(at + size)?;
                let range = at as usize..(at + size) as usize;
                data.bytes.resize(data.bytes.len().max(range.end), 0);
                data.bytes[range].copy_from_slice(&bits.to_le_bytes()[..size as usize]);
            }
            _ => data.computed.push((at, value)),
        }
        Ok(())
    }

    /// The leaves of a composite's constituents, in order.
    pub(super) fn construct(&mut self, source: Instruction) -> Result<Values> {
        let mut values = Values::new();
        for member in self.module.constituents(source) {
            values.extend(self.values(member)?);
            limits::LEAVES.check(values.len())?;
        }
        Ok(values)
    }
}
