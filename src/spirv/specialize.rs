//! Specialization constants, and baking their values in.

use rustc_hash::{FxHashMap, FxHashSet};

use super::module::parse::HEADER_WORDS;
use super::writer::emit;
use super::{Decoration, Error, Id, Instruction, Module, Op, Result, Scalar};

/// A scalar that can be set before a module is built.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SpecConstant {
    /// Its `SpecId`.
    pub id: u32,
    /// Its type. A C++ `bool` is an 8-bit integer.
    pub ty: Scalar,
}

impl Module {
    /// Every specialization constant, once for each `SpecId`.
    pub fn spec_constants(&self) -> Vec<SpecConstant> {
        self.spec_constants_among(self.globals().filter_map(|global| global.result()))
    }

    pub(super) fn spec_constants_among(&self, ids: impl Iterator<Item = Id>) -> Vec<SpecConstant> {
        let mut seen = FxHashSet::default();
        ids.filter_map(|id| {
            Some(SpecConstant {
                id: self.spec_id(id)?,
                ty: self.value_type(id).ok()?.scalar()?,
            })
        })
        .filter(|constant| seen.insert(constant.id))
        .collect()
    }

    pub(super) fn spec_id(&self, id: Id) -> Option<u32> {
        self.decoration(id, Decoration::SpecId)?.first().copied()
    }

    /// The module with every specialization constant made an ordinary one: its little-endian value
    /// in `values`, by `SpecId`, or else its default. Values for other `SpecId`s are ignored.
    pub fn specialize(&self, values: &[(u32, &[u8])]) -> Result<Module> {
        let values: FxHashMap<_, _> = values.iter().copied().collect();
        let mut out = Vec::with_capacity(self.words().len());
        out.extend_from_slice(&self.words()[..HEADER_WORDS]);
        // The driver works out an `OpSpecConstantOp`, so it and what holds it stay as they are.
        let mut computed = FxHashSet::default();
        let mut is_computed = false;
        let mut rest = HEADER_WORDS;
        for instruction in self.declarations() {
            let words = instruction.words()[1..].iter().copied();
            if !instruction.is_continuation() {
                is_computed = instruction.is(Op::SpecConstantOp)
                    || (instruction.is(Op::SpecConstantComposite)
                        && self
                            .constituents(instruction)
                            .any(|part| computed.contains(&part)));
                computed.extend(instruction.result().filter(|_| is_computed));
            }
            match instruction.op() {
                Some(Op::Decorate) if instruction.operands()[1] == Decoration::SpecId as u32 => {}
                Some(Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse) => {
                    self.bake(instruction, &values, &mut out)?;
                }
                Some(Op::SpecConstantComposite) if !is_computed => {
                    emit(&mut out, Op::ConstantComposite, words)
                }
                Some(Op::SpecConstantCompositeContinuedINTEL) if !is_computed => {
                    emit(&mut out, Op::ConstantCompositeContinuedINTEL, words);
                }
                _ => out.extend_from_slice(instruction.words()),
            }
            rest = instruction.end();
        }
        out.extend_from_slice(&self.words()[rest..]);
        Module::from_words(out)
    }

    fn bake(
        &self,
        constant: Instruction,
        values: &FxHashMap<u32, &[u8]>,
        out: &mut Vec<u32>,
    ) -> Result<()> {
        let (ty, id) = (constant.words()[1], constant.words()[2]);
        let mut literal = constant.operands().to_vec();
        let mut truth = constant.is(Op::SpecConstantTrue);
        if let Some((&id, value)) = self.spec_id(id).and_then(|id| values.get_key_value(&id)) {
            let expected = self.layout(ty)?.size;
            if expected != value.len() as u64 {
                return Err(Error::ConstantSize {
                    id,
                    expected,
                    given: value.len(),
                });
            }
            truth = value.iter().any(|&byte| byte != 0);
            literal.fill(0);
            for (word, bytes) in literal.iter_mut().zip(value.chunks(4)) {
                *word = bytes
                    .iter()
                    .rev()
                    .fold(0, |word, &byte| word << 8 | u32::from(byte));
            }
        }
        let op = match truth {
            _ if constant.is(Op::SpecConstant) => Op::Constant,
            true => Op::ConstantTrue,
            false => Op::ConstantFalse,
        };
        emit(out, op, [ty, id].into_iter().chain(literal));
        Ok(())
    }
}
