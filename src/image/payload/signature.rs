//! A kernel's parameters, from LLVM bitcode.
//!
//! The kernel's declaration is restated as a SPIR-V module with an empty body, so that layouts and
//! leaves have one implementation.

use rustc_hash::FxHashMap;

use super::bitcode::{self, Function};
use super::bitstream::{Block, Item, Record};
use super::{Result, native};
use crate::host::Region;
use crate::spirv::{
    Decoration, FunctionParameterAttribute, Module, Op, Signature, StorageClass, emit,
};

const ATTRIBUTE_LIST_BLOCK: u64 = 9;
const ATTRIBUTE_GROUP_BLOCK: u64 = 10;
const TYPE_BLOCK: u64 = 17;

const TYPE_COUNT: u64 = 1;
const TYPE_FLOAT: u64 = 3;
const TYPE_DOUBLE: u64 = 4;
const TYPE_INTEGER: u64 = 7;
const TYPE_POINTER: u64 = 8;
const TYPE_HALF: u64 = 10;
const TYPE_ARRAY: u64 = 11;
const TYPE_VECTOR: u64 = 12;
const TYPE_STRUCT: u64 = 18;
const TYPE_STRUCT_NAME: u64 = 19;
const TYPE_NAMED_STRUCT: u64 = 20;
const TYPE_FUNCTION: u64 = 21;
const TYPE_OPAQUE_POINTER: u64 = 25;

const ATTRIBUTE_ALIGN: u64 = 1;
const ATTRIBUTE_BY_VALUE: u64 = 3;

const KERNEL: &str = "k";
/// Fixed ids. Those of the bitcode's types follow, in its order.
const VOID: u32 = 1;
const BYTE: u32 = 2;
const WORD: u32 = 3;
const FUNCTION: u32 = 4;
const FIRST_TYPE: u32 = 5;

/// The parameters of `symbol` in a program of Intel's CPU driver, which keeps its bitcode.
pub(in crate::image) fn native_signature(program: Region, symbol: &str) -> Result<Signature> {
    let missing = |what| program.error(0, "the program", what);
    let code = native::intel_cpu_ir(program)?.ok_or_else(|| missing("it has no bitcode"))?;
    let (mut module, strings) = bitcode::module_and_strings(code)?;
    let (mut tables, mut kernel) = (Tables::default(), None);
    while let Some(item) = module.next()? {
        match item {
            Item::Block(TYPE_BLOCK, block) => tables.types = records(block)?,
            Item::Block(ATTRIBUTE_GROUP_BLOCK, block) => tables.groups = records(block)?,
            Item::Block(ATTRIBUTE_LIST_BLOCK, block) => tables.lists = records(block)?,
            Item::Block(..) => {}
            Item::Record(record) => {
                let function = Function::kernel(&record, strings)?;
                kernel = kernel.or(function.filter(|it| it.name.bytes() == symbol.as_bytes()));
            }
        }
    }
    let kernel = kernel.ok_or_else(|| missing("it lacks the kernel"))?;
    let words = tables
        .declare(&kernel)
        .ok_or_else(|| missing("the kernel has no valid type"))?;
    Ok(Module::from_words(words)?.signature(KERNEL)?)
}

fn records(mut block: Block<'_>) -> Result<Vec<Record<'_>>> {
    let mut records = Vec::new();
    while let Some(item) = block.next()? {
        if let Item::Record(record) = item {
            records.push(record);
        }
    }
    Ok(records)
}

#[derive(Default)]
struct Tables<'a> {
    types: Vec<Record<'a>>,
    /// Each has its id, the parameter that it is for from 1, and attributes.
    groups: Vec<Record<'a>>,
    /// Each has the ids of a function's groups.
    lists: Vec<Record<'a>>,
}

impl Tables<'_> {
    fn declare(&self, kernel: &Function) -> Option<Vec<u32>> {
        let is_type = |it: &&Record| ![TYPE_COUNT, TYPE_STRUCT_NAME].contains(&it.code);
        let types: Vec<&Record> = self.types.iter().filter(is_type).collect();
        let mut writer = Writer {
            next_id: FIRST_TYPE + types.len() as u32,
            ..Writer::default()
        };
        writer.declare_types(&self.types);
        let function = types
            .get(kernel.ty as usize)
            .filter(|it| it.code == TYPE_FUNCTION)?;
        let attributes = self.attributes(kernel);
        for (&ty, position) in function.operands.get(2..)?.iter().zip(1..) {
            let attribute = |key| attributes.get(&(position, key)).copied();
            let class = storage_class(types.get(ty as usize)?);
            match (
                attribute(ATTRIBUTE_BY_VALUE),
                class,
                attribute(ATTRIBUTE_ALIGN),
            ) {
                (Some(value), ..) => writer.value_parameter(type_id(value)),
                // An opaque pointer's alignment is all that is left of what it points to.
                (None, Some(class), Some(align @ 2..)) => writer.pointer_parameter(class, align),
                _ => _ = writer.parameter(type_id(ty)),
            }
        }
        Some(writer.finish())
    }

    /// The values of the kernel's attributes, by parameter and key.
    fn attributes(&self, kernel: &Function) -> FxHashMap<(u64, u64), u64> {
        let list = (kernel.attributes as usize)
            .checked_sub(1)
            .and_then(|it| self.lists.get(it));
        let wanted: rustc_hash::FxHashSet<_> =
            list.iter().flat_map(|list| &list.operands).collect();
        let mut values = FxHashMap::default();
        for group in &self.groups {
            let [id, position, rest @ ..] = &group.operands[..] else {
                continue;
            };
            let mut rest = if wanted.contains(id) { rest } else { &[] };
            loop {
                // Each attribute is a form, a key, and for the forms 1 and 6 a number or a type.
                rest = match rest {
                    [0 | 5, _, rest @ ..] => rest,
                    [1 | 6, key, value, rest @ ..] => {
                        values.insert((*position, *key), *value);
                        rest
                    }
                    _ => break,
                };
            }
        }
        values
    }
}

fn type_id(index: u64) -> u32 {
    FIRST_TYPE.saturating_add(index as u32)
}

fn storage_class(ty: &Record) -> Option<StorageClass> {
    let ((TYPE_POINTER, [_, space]) | (TYPE_OPAQUE_POINTER, [space])) = (ty.code, &ty.operands[..])
    else {
        return None;
    };
    Some(match space {
        0 => StorageClass::Function,
        2 => StorageClass::UniformConstant,
        3 => StorageClass::Workgroup,
        4 => StorageClass::Generic,
        _ => StorageClass::CrossWorkgroup,
    })
}

#[derive(Default)]
struct Writer {
    next_id: u32,
    names: Vec<u32>,
    decorations: Vec<u32>,
    types: Vec<u32>,
    parameters: Vec<u32>,
    parameter_types: Vec<u32>,
}

impl Writer {
    fn id(&mut self) -> u32 {
        self.next_id += 1;
        self.next_id - 1
    }

    fn declare_types(&mut self, records: &[Record]) {
        emit(&mut self.types, Op::TypeVoid, [VOID]);
        emit(&mut self.types, Op::TypeInt, [BYTE, 8, 0]);
        emit(&mut self.types, Op::TypeInt, [WORD, 32, 0]);
        let mut id = FIRST_TYPE;
        for record in records.iter().filter(|it| it.code != TYPE_COUNT) {
            if record.code == TYPE_STRUCT_NAME {
                let name: Vec<u8> = record.operands.iter().map(|&it| it as u8).collect();
                emit(
                    &mut self.names,
                    Op::Name,
                    [id].into_iter().chain(string(&name)),
                );
            } else {
                self.declare_type(id, record);
                id += 1;
            }
        }
    }

    fn declare_type(&mut self, id: u32, record: &Record) {
        if let Some(class) = storage_class(record) {
            return emit(&mut self.types, Op::TypePointer, [id, class as u32, BYTE]);
        }
        let types = &mut self.types;
        match (record.code, &record.operands[..]) {
            (TYPE_HALF, _) => emit(types, Op::TypeFloat, [id, 16]),
            (TYPE_FLOAT, _) => emit(types, Op::TypeFloat, [id, 32]),
            (TYPE_DOUBLE, _) => emit(types, Op::TypeFloat, [id, 64]),
            (TYPE_INTEGER, [1]) => emit(types, Op::TypeBool, [id]),
            (TYPE_INTEGER, &[bits]) => emit(types, Op::TypeInt, [id, bits as u32, 0]),
            (TYPE_VECTOR, &[count, element]) => {
                emit(types, Op::TypeVector, [id, type_id(element), count as u32])
            }
            (TYPE_ARRAY, &[count, element]) => self.array(id, type_id(element), count),
            (TYPE_STRUCT | TYPE_NAMED_STRUCT, [is_packed, members @ ..]) => {
                emit(
                    types,
                    Op::TypeStruct,
                    [id].into_iter()
                        .chain(members.iter().map(|&it| type_id(it))),
                );
                if *is_packed != 0 {
                    emit(
                        &mut self.decorations,
                        Op::Decorate,
                        [id, Decoration::CPacked as u32],
                    );
                }
            }
            _ => emit(types, Op::TypeOpaque, [id, 0]),
        }
    }

    fn array(&mut self, id: u32, element: u32, count: u64) {
        let length = self.id();
        emit(&mut self.types, Op::Constant, [WORD, length, count as u32]);
        emit(&mut self.types, Op::TypeArray, [id, element, length]);
    }

    fn parameter(&mut self, ty: u32) -> u32 {
        let id = self.id();
        emit(&mut self.parameters, Op::FunctionParameter, [ty, id]);
        self.parameter_types.push(ty);
        id
    }

    fn pointer(&mut self, class: StorageClass, pointee: u32) -> u32 {
        let id = self.id();
        emit(
            &mut self.types,
            Op::TypePointer,
            [id, class as u32, pointee],
        );
        id
    }

    fn pointer_parameter(&mut self, class: StorageClass, element_size: u64) {
        let element = self.id();
        self.array(element, BYTE, element_size);
        let ty = self.pointer(class, element);
        self.parameter(ty);
    }

    fn value_parameter(&mut self, value: u32) {
        let ty = self.pointer(StorageClass::Function, value);
        let id = self.parameter(ty);
        let by_value = [
            id,
            Decoration::FuncParamAttr as u32,
            FunctionParameterAttribute::ByVal as u32,
        ];
        emit(&mut self.decorations, Op::Decorate, by_value);
    }

    fn finish(mut self) -> Vec<u32> {
        const VERSION: u32 = 0x0001_0000;
        let (function_type, label) = (self.id(), self.id());
        let mut words = vec![spirv::MAGIC_NUMBER, VERSION, 0, self.next_id, 0];
        let model = [
            spirv::AddressingModel::Physical64 as u32,
            spirv::MemoryModel::OpenCL as u32,
        ];
        emit(&mut words, Op::MemoryModel, model);
        let entry = [spirv::ExecutionModel::Kernel as u32, FUNCTION];
        emit(
            &mut words,
            Op::EntryPoint,
            entry.into_iter().chain(string(KERNEL.as_bytes())),
        );
        words.extend([self.names, self.decorations, self.types].concat());
        emit(
            &mut words,
            Op::TypeFunction,
            [function_type, VOID]
                .into_iter()
                .chain(self.parameter_types),
        );
        emit(&mut words, Op::Function, [VOID, FUNCTION, 0, function_type]);
        words.extend(self.parameters);
        emit(&mut words, Op::Label, [label]);
        emit(&mut words, Op::Return, []);
        emit(&mut words, Op::FunctionEnd, []);
        words
    }
}

fn string(text: &[u8]) -> Vec<u32> {
    let mut padded = text.to_vec();
    padded.resize((text.len() + 1).next_multiple_of(4), 0);
    padded
        .as_chunks()
        .0
        .iter()
        .copied()
        .map(u32::from_le_bytes)
        .collect()
}
