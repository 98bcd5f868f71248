//! Functions and entry points.

use std::borrow::Cow;
use std::ops::Range;

use super::Module;
use crate::spirv::{Error, ExecutionMode, Id, Instruction, Instructions, Op, Result};

/// A function, defined or only declared.
#[derive(Clone, Copy)]
pub struct Function<'a> {
    module: &'a Module,
    index: usize,
}

/// A kernel.
#[derive(Clone, Debug)]
pub struct EntryPoint<'a> {
    /// The symbol that the driver knows it by.
    pub name: Cow<'a, str>,
    /// Its function.
    pub function: Id,
    pub(in crate::spirv) instruction: Instruction<'a>,
}

impl Module {
    /// Every kernel, in the module's order.
    pub fn entry_points(&self) -> impl ExactSizeIterator<Item = EntryPoint<'_>> {
        self.index
            .entry_points
            .iter()
            .map(|&offset| EntryPoint::of(self.at(offset as usize)))
    }

    /// The kernel called `name`.
    pub fn entry_point(&self, name: &str) -> Result<EntryPoint<'_>> {
        let by_name = self.entry_points_by_name.get_or_init(|| {
            let mut offsets = self.index.entry_points.clone();
            offsets.sort_by_cached_key(|&offset| self.entry_name(offset));
            offsets
        });
        let first = by_name.partition_point(|&offset| self.entry_name(offset) < name.as_bytes());
        let found = by_name
            .get(first)
            .filter(|&&offset| self.entry_name(offset) == name.as_bytes());
        let offset = found.ok_or_else(|| Error::NoEntryPoint(name.to_owned()))?;
        Ok(EntryPoint::of(self.at(*offset as usize)))
    }

    fn entry_name(&self, offset: u32) -> &[u8] {
        crate::spirv::instruction::split_string_bytes(&self.at(offset as usize).operands()[2..]).0
    }

    /// The operands of the execution mode `mode` of a kernel's function.
    pub fn execution_mode(&self, function: Id, mode: ExecutionMode) -> Option<&[u32]> {
        self.annotations(function)
            .filter(|annotation| {
                annotation.is(Op::ExecutionMode) || annotation.is(Op::ExecutionModeId)
            })
            .find(|annotation| annotation.operands()[1] == mode as u32)
            .map(|annotation| &annotation.operands()[2..])
    }

    /// Every function, in the module's order.
    pub fn functions(&self) -> impl ExactSizeIterator<Item = Function<'_>> {
        (0..self.index.functions.len()).map(|index| Function {
            module: self,
            index,
        })
    }

    /// The function that `id` names.
    pub fn function(&self, id: Id) -> Result<Function<'_>> {
        let definition = self.definition(id)?;
        let function = self
            .function_at(definition.offset())
            .filter(|_| definition.is(Op::Function));
        function.ok_or_else(|| definition.malformed("is used as a function"))
    }

    /// The symbol of a function or variable, or else its name.
    pub fn symbol(&self, id: Id) -> Option<Cow<'_, str>> {
        self.linkage(id)
            .map(|(symbol, _)| symbol)
            .or_else(|| self.name(id))
    }
}

impl<'a> EntryPoint<'a> {
    fn of(instruction: Instruction<'a>) -> Self {
        Self {
            name: instruction.string(2).0,
            function: instruction.operands()[1],
            instruction,
        }
    }
}

impl<'a> Function<'a> {
    pub(super) fn new(module: &'a Module, index: usize) -> Self {
        Self { module, index }
    }

    /// Its `OpFunction`, whose result type is the type returned.
    pub fn header(self) -> Instruction<'a> {
        self.module.at(self.range().start)
    }

    /// The id that calls name it by.
    pub fn id(self) -> Id {
        self.header().words()[2]
    }

    /// Its position in [`Module::functions`].
    pub fn index(self) -> usize {
        self.index
    }

    /// Every instruction, from `OpFunction` to `OpFunctionEnd`.
    pub fn instructions(self) -> Instructions<'a> {
        Instructions::new(self.module.words(), self.range())
    }

    /// Each `OpFunctionParameter`.
    pub fn parameters(self) -> impl Iterator<Item = Instruction<'a>> {
        self.instructions()
            .take_while(|instruction| !instruction.is(Op::Label))
            .filter(|instruction| instruction.is(Op::FunctionParameter))
    }

    /// The blocks, from the first `OpLabel` up to `OpFunctionEnd`.
    pub fn body(self) -> impl Iterator<Item = Instruction<'a>> + Clone {
        self.instructions()
            .skip_while(|instruction| !instruction.is(Op::Label))
            .take_while(|instruction| !instruction.is(Op::FunctionEnd))
    }

    /// Whether the function has no body, so that another module or the driver must supply it.
    pub fn is_declaration(self) -> bool {
        self.body().next().is_none()
    }

    /// Its words' offsets in the module.
    pub fn range(self) -> Range<usize> {
        self.module.index.functions[self.index].clone()
    }
}
