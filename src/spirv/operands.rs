//! Tells the ids among an instruction's words from its literals.

use ::spirv::MemoryAccess;
use rspirv::grammar::{
    LogicalOperand, OPENCL_DEBUGINFO_100_INSTRUCTION_TABLE, OperandKind, OperandQuantifier,
};

use super::debug;
use super::grammar::{self, is_id};
use super::instruction::split_string_bytes;
use super::{ExtSet, Id, Instruction, Module, Op, OpenClOp, Type};

/// A word of an instruction that refers to an id, or may.
#[derive(Clone, Copy, Debug)]
pub struct Mention {
    /// Indexes [`Instruction::words`].
    pub position: usize,
    /// The word.
    pub id: Id,
    /// False where the grammar does not cover the word, which may then be a literal.
    pub certain: bool,
}

impl Module {
    /// Calls `visit` for each id that `instruction` uses, its result type included.
    #[inline]
    pub fn mentions(&self, instruction: Instruction, visit: impl FnMut(Mention)) {
        let mut cursor = Cursor {
            words: instruction.words(),
            position: 1,
            visit,
        };
        let Some(shape) = instruction.shape() else {
            return cursor.rest(false);
        };
        if shape.has_type {
            cursor.id();
        }
        cursor.position = instruction.operands_start();
        if shape.only_ids {
            return cursor.rest(true);
        }
        match shape.op {
            Some(Op::ExtInst | Op::ExtInstWithForwardRefsKHR) => {
                self.extended_mentions(instruction, &mut cursor)
            }
            Some(Op::Switch) => cursor.switch(self.case_words(instruction)),
            Some(Op::SpecConstantOp) => cursor.embedded_operation(),
            Some(Op::DecorateId | Op::ExecutionModeId) => {
                cursor.id();
                cursor.position += 1;
                cursor.rest(true);
            }
            _ => cursor.operands(shape.operands),
        }
        cursor.rest(false);
    }

    /// How many words each case value of an `OpSwitch` takes.
    fn case_words(&self, switch: Instruction) -> usize {
        let selector = switch
            .operand(0)
            .and_then(|selector| self.ty(self.type_of(selector)?));
        match selector {
            Ok(Type::Int { bits }) => bits.div_ceil(32) as usize,
            _ => 1,
        }
    }

    fn extended_mentions(
        &self,
        instruction: Instruction,
        cursor: &mut Cursor<impl FnMut(Mention)>,
    ) {
        cursor.id();
        cursor.position += 1;
        match self.extended(instruction) {
            Some((ExtSet::OpenCl, number)) => {
                let literals = usize::from(ends_in_literal(number));
                while cursor.position + literals < cursor.words.len() {
                    cursor.id();
                }
                cursor.skip_rest();
            }
            // DPC++ gives the first an extra operand, and the second a literal for its position.
            Some((ExtSet::OpenClDebug, debug::IMPORTED_ENTITY)) => {}
            Some((ExtSet::ShaderDebug, debug::LOCAL_VARIABLE)) => {
                (0..debug::VARIABLE_POSITION).for_each(|_| cursor.id());
            }
            Some((ExtSet::ShaderDebug | ExtSet::NonSemantic, _)) => cursor.rest(true),
            Some((ExtSet::OpenClDebug, number)) => {
                // Compilers add operands of their own, so what repeats at the end stays uncertain.
                let entry = OPENCL_DEBUGINFO_100_INSTRUCTION_TABLE.lookup_opcode(number);
                let operands = entry.map_or(&[][..], |entry| entry.operands);
                let required = operands
                    .iter()
                    .take_while(|operand| operand.quantifier == OperandQuantifier::One);
                required.for_each(|operand| cursor.operand(operand.kind));
            }
            _ => {}
        }
    }
}

fn ends_in_literal(opencl_instruction: u32) -> bool {
    use OpenClOp::*;
    matches!(
        OpenClOp::from_u32(opencl_instruction),
        Some(
            vloadn | vload_halfn | vloada_halfn | vstore_half_r | vstore_halfn_r | vstorea_halfn_r
        )
    )
}

struct Cursor<'a, F> {
    words: &'a [u32],
    position: usize,
    visit: F,
}

impl<F: FnMut(Mention)> Cursor<'_, F> {
    #[inline]
    fn mention(&mut self, certain: bool) {
        if let Some(&id) = self.words.get(self.position) {
            (self.visit)(Mention {
                position: self.position,
                id,
                certain,
            });
        }
        self.position += 1;
    }

    #[inline]
    fn id(&mut self) {
        self.mention(true);
    }

    fn literal(&mut self) -> u32 {
        self.position += 1;
        self.words.get(self.position - 1).copied().unwrap_or(0)
    }

    #[inline]
    fn rest(&mut self, certain: bool) {
        while !self.is_done() {
            self.mention(certain);
        }
    }

    fn skip_rest(&mut self) {
        self.position = self.words.len();
    }

    fn is_done(&self) -> bool {
        self.position >= self.words.len()
    }

    fn operands(&mut self, operands: &[LogicalOperand]) {
        for operand in operands {
            while !self.is_done() {
                self.operand(operand.kind);
                if operand.quantifier != OperandQuantifier::ZeroOrMore {
                    break;
                }
            }
        }
    }

    fn operand(&mut self, kind: OperandKind) {
        use OperandKind::*;
        match kind {
            _ if self.is_done() => {}
            _ if is_id(kind) => self.id(),
            LiteralString => {
                let rest = split_string_bytes(&self.words[self.position..]).1;
                self.position = self.words.len() - rest.len();
            }
            PairIdRefLiteralInteger => {
                self.id();
                self.position += 1;
            }
            MemoryAccess => self.memory_access(),
            ImageOperands => {
                self.position += 1;
                self.rest(true);
            }
            TensorAddressingOperands | TensorOperands => {
                self.position += 1;
                self.rest(false);
            }
            LiteralContextDependentNumber | LoopControl | Decoration | ExecutionMode => {
                self.skip_rest()
            }
            _ => self.position += 1,
        }
    }

    /// The operands of a mask follow it from its lowest bit up, whatever order `rspirv` gives.
    fn memory_access(&mut self) {
        const TAKE_IDS: MemoryAccess = MemoryAccess::MAKE_POINTER_AVAILABLE
            .union(MemoryAccess::MAKE_POINTER_VISIBLE)
            .union(MemoryAccess::ALIAS_SCOPE_INTEL_MASK)
            .union(MemoryAccess::NO_ALIAS_INTEL_MASK);
        let Some(mask) = MemoryAccess::from_bits(self.literal()) else {
            return self.rest(false);
        };
        self.position += usize::from(mask.contains(MemoryAccess::ALIGNED));
        for _ in 0..(mask & TAKE_IDS).bits().count_ones() {
            self.id();
        }
    }

    fn switch(&mut self, case_words: usize) {
        self.id();
        self.id();
        while !self.is_done() {
            self.position += case_words;
            self.id();
        }
    }

    fn embedded_operation(&mut self) {
        let opcode = u16::try_from(self.literal()).ok();
        if let Some(shape) = opcode.and_then(grammar::shape) {
            self.operands(shape.operands);
        }
    }
}
