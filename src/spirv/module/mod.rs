//! An indexed view of a module's words.

pub(super) mod annotations;
mod function;
pub(super) mod parse;

use std::fmt;
use std::sync::OnceLock;

use bytes::Bytes;
use rustc_hash::FxHashMap;

pub use self::annotations::Decorated;
pub use self::function::{EntryPoint, Function};
use self::parse::{HEADER_WORDS, Index};
use super::debug::DebugParameters;
use super::graph::Graph;
use super::{Error, Id, Instruction, Instructions, Layout, Op, Result};

/// A SPIR-V module. Parsing checks its framing; the rest is checked where it is used.
pub struct Module {
    /// Aligned for words, and in this machine's byte order.
    bytes: Bytes,
    index: Index,
    entry_points_by_name: OnceLock<Vec<u32>>,
    pub(super) graph: OnceLock<Graph>,
    pub(super) debug_parameters: OnceLock<DebugParameters>,
    pub(super) layouts: OnceLock<FxHashMap<Id, Layout>>,
}

/// A link in the list of an id's names and decorations.
struct Annotation {
    offset: u32,
    next: u32,
}

/// A set of extended instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExtSet {
    /// `OpenCL.std`; see [`super::OpenClOp`].
    OpenCl,
    /// Debug information whose numbers are literals.
    OpenClDebug,
    /// Debug information whose numbers are constants.
    ShaderDebug,
    /// Any other set that has no effect on results.
    NonSemantic,
    /// A set that is not known.
    Other,
}

impl ExtSet {
    fn named(name: &str) -> Self {
        match name {
            "OpenCL.std" => Self::OpenCl,
            "OpenCL.DebugInfo.100" | "SPIRV.debug" => Self::OpenClDebug,
            _ if name.starts_with("NonSemantic.Shader.DebugInfo.") => Self::ShaderDebug,
            _ if name.starts_with("NonSemantic.") => Self::NonSemantic,
            _ => Self::Other,
        }
    }
}

impl Module {
    /// Indexes a module. The bytes are shared, not copied, when they are aligned for words.
    pub fn parse(bytes: impl Into<Bytes>) -> Result<Self> {
        let bytes = parse::aligned(bytes.into())?;
        let index = Index::of(bytemuck::cast_slice(&bytes))?;
        Ok(Self {
            bytes,
            index,
            entry_points_by_name: OnceLock::new(),
            graph: OnceLock::new(),
            debug_parameters: OnceLock::new(),
            layouts: OnceLock::new(),
        })
    }

    /// [`Self::parse`], from words.
    pub fn from_words(words: Vec<u32>) -> Result<Self> {
        Self::parse(parse::into_bytes(words))
    }

    /// The module as a driver takes it.
    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    /// Every word, the header's included.
    #[inline]
    pub fn words(&self) -> &[u32] {
        bytemuck::cast_slice(&self.bytes)
    }

    /// The SPIR-V version, major and minor.
    pub fn version(&self) -> (u8, u8) {
        let [_, minor, major, _] = self.words()[1].to_le_bytes();
        (major, minor)
    }

    /// Every id is below this. A slice keeps the ids of its image, so many may be unused.
    pub fn bound(&self) -> usize {
        self.index.definitions.len()
    }

    /// Every instruction.
    pub fn instructions(&self) -> Instructions<'_> {
        Instructions::new(self.words(), HEADER_WORDS..self.words().len())
    }

    /// The capabilities, extensions, imported sets and memory model.
    pub fn preamble(&self) -> Instructions<'_> {
        Instructions::new(self.words(), HEADER_WORDS..self.index.preamble_end)
    }

    /// The types, constants, variables and debug information outside functions, in order.
    pub fn globals(&self) -> Instructions<'_> {
        Instructions::new(
            self.words(),
            self.index.globals_start..self.functions_start(),
        )
    }

    /// The declared capabilities as the module spells them; see [`super::Capability`].
    pub fn capabilities(&self) -> impl Iterator<Item = u32> {
        self.preamble()
            .filter(|found| found.is(Op::Capability))
            .filter_map(|found| found.operand(0).ok())
    }

    /// The instruction that defines `id`.
    #[inline]
    pub fn definition(&self, id: Id) -> Result<Instruction<'_>> {
        self.offset_of(id)
            .map(|offset| self.at(offset))
            .ok_or(Error::Undefined(id))
    }

    /// The type of the value `id`.
    pub fn type_of(&self, id: Id) -> Result<Id> {
        let definition = self.definition(id)?;
        definition
            .result_type()
            .ok_or_else(|| definition.malformed("is used as a value"))
    }

    /// The operands of a struct type or a composite, with those that did not fit its instruction.
    pub fn constituents<'a>(&'a self, of: Instruction<'a>) -> impl Iterator<Item = Id> + Clone {
        self.with_continuations(of)
            .flat_map(|part| part.operands().iter().copied())
    }

    /// The set and number of an `OpExtInst`. Its arguments start at operand 2.
    #[inline]
    pub fn extended(&self, instruction: Instruction) -> Option<(ExtSet, u32)> {
        let (Some(Op::ExtInst | Op::ExtInstWithForwardRefsKHR), &[set, number, ..]) =
            (instruction.op(), instruction.operands())
        else {
            return None;
        };
        Some((self.index.ext_set(set), number))
    }

    /// Whether the instruction is a line number or other information with no effect on results.
    #[inline]
    pub fn is_debug(&self, instruction: Instruction) -> bool {
        match self.extended(instruction) {
            Some((set, _)) => !matches!(set, ExtSet::OpenCl | ExtSet::Other),
            None => instruction.is(Op::Line) || instruction.is(Op::NoLine),
        }
    }

    pub(super) fn with_continuations<'a>(
        &'a self,
        first: Instruction<'a>,
    ) -> impl Iterator<Item = Instruction<'a>> + Clone {
        let rest = Instructions::new(self.words(), first.end()..self.words().len());
        std::iter::once(first).chain(rest.take_while(Instruction::is_continuation))
    }

    #[inline]
    pub(super) fn offset_of(&self, id: Id) -> Option<usize> {
        self.index
            .definitions
            .get(id as usize)
            .filter(|offset| **offset != 0)
            .map(|offset| *offset as usize)
    }

    /// Everything before the first function.
    pub(super) fn declarations(&self) -> Instructions<'_> {
        Instructions::new(self.words(), HEADER_WORDS..self.functions_start())
    }

    /// What lies outside functions and belongs to no id: the source language, unknown opcodes.
    pub(super) fn loose(&self) -> impl Iterator<Item = Instruction<'_>> {
        self.index
            .loose
            .iter()
            .map(|&offset| self.at(offset as usize))
    }

    pub(super) fn has_debug_info(&self) -> bool {
        let is_debug = |set| matches!(set, ExtSet::OpenClDebug | ExtSet::ShaderDebug);
        self.index.ext_sets.iter().any(|(_, set)| is_debug(*set))
    }

    /// The function whose words include `offset`.
    pub(super) fn function_at(&self, offset: usize) -> Option<Function<'_>> {
        let index = self
            .index
            .functions
            .partition_point(|range| range.end <= offset);
        self.index
            .functions
            .get(index)?
            .contains(&offset)
            .then(|| Function::new(self, index))
    }

    fn functions_start(&self) -> usize {
        self.index
            .functions
            .first()
            .map_or(self.words().len(), |first| first.start)
    }

    /// The instruction at an offset that came from the index.
    #[inline]
    pub(super) fn at(&self, offset: usize) -> Instruction<'_> {
        Instruction::read(self.words(), offset).expect("parsing read every instruction")
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module")
            .field("bytes", &self.bytes.len())
            .finish_non_exhaustive()
    }
}
