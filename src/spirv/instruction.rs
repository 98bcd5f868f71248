//! One instruction, and a run of them.

use std::borrow::Cow;
use std::fmt;

use super::grammar::{self, Shape};
use super::{Error, Id, Op, Result};

/// One instruction of a module.
#[derive(Clone, Copy)]
pub struct Instruction<'a> {
    /// Never shorter than the opcode, result type and result.
    words: &'a [u32],
    shape: Option<&'static Shape>,
    offset: usize,
}

impl<'a> Instruction<'a> {
    /// Reads the instruction at `offset`, unless it is cut short.
    #[inline]
    pub(super) fn read(module: &'a [u32], offset: usize) -> Option<Self> {
        let first = *module.get(offset)?;
        let words = module.get(offset..offset + (first >> 16) as usize)?;
        let instruction = Self {
            words,
            shape: grammar::shape(first as u16),
            offset,
        };
        (words.len() >= instruction.operands_start()).then_some(instruction)
    }

    /// Where the instruction starts, in words from the start of the module.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// Where the next instruction starts.
    pub fn end(&self) -> usize {
        self.offset + self.words.len()
    }

    /// Every word, the opcode's included.
    pub fn words(&self) -> &'a [u32] {
        self.words
    }

    /// The opcode as the module spells it.
    pub fn opcode(&self) -> u16 {
        self.words[0] as u16
    }

    /// The opcode, if Khronos has published it.
    #[inline]
    pub fn op(&self) -> Option<Op> {
        self.shape?.op
    }

    /// Whether the opcode is `op`.
    #[inline]
    pub fn is(&self, op: Op) -> bool {
        self.opcode() == op as u16
    }

    /// `OpLoad`, or `opcode 6999` for one that is unknown.
    pub fn name(&self) -> String {
        match self.shape {
            Some(shape) => format!("Op{}", shape.name),
            None => format!("opcode {}", self.opcode()),
        }
    }

    /// The type of the value that the instruction defines.
    #[inline]
    pub fn result_type(&self) -> Option<Id> {
        self.shape?.has_type.then(|| self.words[1])
    }

    /// The id that the instruction defines.
    #[inline]
    pub fn result(&self) -> Option<Id> {
        self.shape?
            .has_result
            .then(|| self.words[self.operands_start() - 1])
    }

    /// The words after the opcode, the result type and the result.
    #[inline]
    pub fn operands(&self) -> &'a [u32] {
        &self.words[self.operands_start()..]
    }

    /// One word of [`Self::operands`].
    pub fn operand(&self, index: usize) -> Result<u32> {
        let word = self.operands().get(index).copied();
        word.ok_or_else(|| self.malformed("has too few operands"))
    }

    /// The string at `index` of [`Self::operands`], and the words after it.
    pub fn string(&self, index: usize) -> (Cow<'a, str>, &'a [u32]) {
        split_string(self.operands().get(index..).unwrap_or_default())
    }

    /// An error that names this instruction. `problem` reads on from its name.
    #[cold]
    pub fn malformed(&self, problem: impl fmt::Display) -> Error {
        Error::Malformed {
            offset: self.offset,
            problem: format!("{} {problem}", self.name()),
        }
    }

    /// Whether the instruction holds more operands of the one before it, which was too long.
    pub(super) fn is_continuation(&self) -> bool {
        use Op::*;
        matches!(
            self.op(),
            Some(
                TypeStructContinuedINTEL
                    | ConstantCompositeContinuedINTEL
                    | SpecConstantCompositeContinuedINTEL
                    | CompositeConstructContinuedINTEL
            )
        )
    }

    pub(super) fn shape(&self) -> Option<&'static Shape> {
        self.shape
    }

    #[inline]
    pub(super) fn operands_start(&self) -> usize {
        self.shape.map_or(1, |shape| {
            1 + usize::from(shape.has_type) + usize::from(shape.has_result)
        })
    }
}

impl fmt::Debug for Instruction<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {:?} at word {}",
            self.name(),
            &self.words[1..],
            self.offset
        )
    }
}

/// Consecutive instructions.
#[derive(Clone)]
pub struct Instructions<'a> {
    /// The module, up to where the run ends.
    words: &'a [u32],
    offset: usize,
}

impl<'a> Instructions<'a> {
    pub(super) fn new(module: &'a [u32], range: std::ops::Range<usize>) -> Self {
        Self {
            words: &module[..range.end],
            offset: range.start,
        }
    }
}

impl<'a> Iterator for Instructions<'a> {
    type Item = Instruction<'a>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let instruction = Instruction::read(self.words, self.offset)?;
        self.offset = instruction.end();
        Some(instruction)
    }
}

/// The NUL-terminated string that starts `words`, and the words after it.
pub(super) fn split_string(words: &[u32]) -> (Cow<'_, str>, &[u32]) {
    let (bytes, rest) = split_string_bytes(words);
    (String::from_utf8_lossy(bytes), rest)
}

/// [`split_string`], without decoding.
pub(super) fn split_string_bytes(words: &[u32]) -> (&[u8], &[u32]) {
    let bytes: &[u8] = bytemuck::cast_slice(words);
    let len = memchr::memchr(0, bytes).unwrap_or(bytes.len());
    (&bytes[..len], words.get(len / 4 + 1..).unwrap_or_default())
}
