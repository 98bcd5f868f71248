//! Checks a module's framing and indexes it, in one pass.

use std::ops::Range;

use bytes::Bytes;

use super::{Annotation, ExtSet};
use crate::spirv::{Error, Id, Instruction, Op, Result};

pub(in crate::spirv) const HEADER_WORDS: usize = 5;
pub(in crate::spirv) const BOUND_WORD: usize = 3;

/// The bound that the specification has every reader accept. A larger one needs a module of that
/// many words, so that the id tables stay in proportion.
const UNIVERSAL_BOUND: usize = 4_194_303;

/// Real modules import a few instruction sets. Any past this many count as unknown.
const MAX_SETS: usize = 16;

/// Where things are. Positions are word offsets, and 0 means none.
#[derive(Default)]
pub(super) struct Index {
    /// By id.
    pub definitions: Vec<u32>,
    /// By id: the position in `annotations` of its first, counting from 1.
    pub first_annotation: Vec<u32>,
    pub annotations: Vec<Annotation>,
    pub entry_points: Vec<u32>,
    pub functions: Vec<Range<usize>>,
    /// What lies outside functions and belongs to no id: the source language, unknown opcodes.
    pub loose: Vec<u32>,
    pub ext_sets: Vec<(Id, ExtSet)>,
    /// The first instruction that is not a capability, extension, import or memory model.
    pub preamble_end: usize,
    /// The first instruction after the preamble, entry points, names and decorations.
    pub globals_start: usize,
}

/// `bytes` as aligned words in this machine's order, copied only where they must be.
pub(super) fn aligned(bytes: Bytes) -> Result<Bytes> {
    const MAGIC: u32 = ::spirv::MAGIC_NUMBER;
    let swapped = match bytes.first_chunk().copied().map(u32::from_ne_bytes) {
        Some(MAGIC) => false,
        Some(magic) if magic.swap_bytes() == MAGIC => true,
        _ => return Err(Error::NotSpirv("the magic number is missing")),
    };
    if bytes.len() < HEADER_WORDS * 4 || !bytes.len().is_multiple_of(4) {
        return Err(Error::NotSpirv("it is cut short"));
    }
    if u32::try_from(bytes.len()).is_err() {
        return Err(Error::NotSpirv("it is larger than 4 GiB"));
    }
    if !swapped && bytes.as_ptr().cast::<u32>().is_aligned() {
        return Ok(bytes);
    }
    let mut words: Vec<u32> = bytemuck::pod_collect_to_vec(&bytes);
    if swapped {
        words.iter_mut().for_each(|word| *word = word.swap_bytes());
    }
    Ok(into_bytes(words))
}

pub(super) fn into_bytes(words: Vec<u32>) -> Bytes {
    struct Words(Vec<u32>);
    impl AsRef<[u8]> for Words {
        fn as_ref(&self) -> &[u8] {
            bytemuck::cast_slice(&self.0)
        }
    }
    Bytes::from_owner(Words(words))
}

impl Index {
    pub fn of(words: &[u32]) -> Result<Self> {
        let bound = words[BOUND_WORD] as usize;
        if bound > UNIVERSAL_BOUND.max(words.len()) {
            return Err(malformed(
                BOUND_WORD,
                format!("the id bound {bound} is too large"),
            ));
        }
        let mut index = Self {
            definitions: vec![0; bound],
            first_annotation: vec![0; bound],
            preamble_end: HEADER_WORDS,
            globals_start: HEADER_WORDS,
            ..Self::default()
        };
        let mut open_function = None;
        let mut offset = HEADER_WORDS;
        while offset < words.len() {
            let instruction = Instruction::read(words, offset)
                .ok_or_else(|| malformed(offset, "the instruction is cut short".into()))?;
            index.define(instruction)?;
            match (instruction.op(), open_function) {
                (Some(Op::Function), None) => open_function = Some(offset),
                (Some(Op::FunctionEnd), Some(start)) => {
                    index.functions.push(start..instruction.end());
                    open_function = None;
                }
                (Some(Op::Function | Op::FunctionEnd), _) => {
                    return Err(instruction.malformed("is out of place"));
                }
                (Some(op), None) if index.functions.is_empty() => index.declare(op, instruction)?,
                (None, None) if instruction.result().is_none() => index.loose.push(offset as u32),
                _ => {}
            }
            offset = instruction.end();
        }
        if let Some(start) = open_function {
            return Err(malformed(start, "the function has no end".into()));
        }
        index.chain_annotations();
        Ok(index)
    }

    #[inline]
    fn define(&mut self, instruction: Instruction) -> Result<()> {
        let Some(id) = instruction.result() else {
            return Ok(());
        };
        match self.definitions.get(id as usize) {
            Some(0) if id != 0 => self.definitions[id as usize] = instruction.offset() as u32,
            // DPC++ 2024.2 repeats a `DebugLine`, id and all, wherever the same line resumes.
            Some(1..)
                if self.is_debug_info(instruction.operands()) && instruction.is(Op::ExtInst) => {}
            Some(1..) => return Err(instruction.malformed(format!("defines %{id} again"))),
            _ => return Err(instruction.malformed(format!("defines %{id}, outside the bound"))),
        }
        Ok(())
    }

    fn is_debug_info(&self, operands: &[u32]) -> bool {
        operands
            .first()
            .is_some_and(|&set| self.ext_set(set) == ExtSet::ShaderDebug)
    }

    #[inline]
    pub fn ext_set(&self, id: Id) -> ExtSet {
        let known = self
            .ext_sets
            .iter()
            .take(MAX_SETS)
            .find(|(known, _)| *known == id);
        known.map_or(ExtSet::Other, |(_, set)| *set)
    }

    /// Notes an instruction that comes before the functions.
    fn declare(&mut self, op: Op, instruction: Instruction) -> Result<()> {
        use Op::*;
        match op {
            Capability | Extension | MemoryModel => self.preamble_end = instruction.end(),
            ExtInstImport => {
                let set = ExtSet::named(&instruction.string(0).0);
                self.ext_sets
                    .extend(instruction.result().map(|id| (id, set)));
                self.preamble_end = instruction.end();
            }
            EntryPoint => {
                instruction.operand(2)?;
                self.entry_points.push(instruction.offset() as u32);
            }
            Name | MemberName | Decorate | DecorateId | DecorateString | MemberDecorate
            | MemberDecorateString | ExecutionMode | ExecutionModeId => {
                instruction.operand(1)?;
                self.annotate(instruction.operand(0)?, instruction)?;
            }
            GroupDecorate | GroupMemberDecorate => {
                let step = if op == GroupDecorate { 1 } else { 2 };
                for &target in instruction.operands().iter().skip(1).step_by(step) {
                    self.annotate(target, instruction)?;
                }
            }
            Source | SourceContinued | SourceExtension | ModuleProcessed => {
                self.loose.push(instruction.offset() as u32);
            }
            String | DecorationGroup => {}
            TypeForwardPointer => return self.annotate(instruction.operand(0)?, instruction),
            _ => return Ok(()),
        }
        self.globals_start = instruction.end();
        Ok(())
    }

    fn annotate(&mut self, target: Id, instruction: Instruction) -> Result<()> {
        if target as usize >= self.definitions.len() {
            return Err(instruction.malformed(format!("names %{target}, outside the bound")));
        }
        // `next` holds the target until `chain_annotations`.
        self.annotations.push(Annotation {
            offset: instruction.offset() as u32,
            next: target,
        });
        Ok(())
    }

    /// Links the annotations of each id, in the module's order.
    fn chain_annotations(&mut self) {
        for (position, annotation) in self.annotations.iter_mut().enumerate().rev() {
            let first = &mut self.first_annotation[annotation.next as usize];
            annotation.next = std::mem::replace(first, position as u32 + 1);
        }
    }
}

fn malformed(offset: usize, problem: String) -> Error {
    Error::Malformed { offset, problem }
}
