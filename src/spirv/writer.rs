//! Builds instructions.

use super::Op;

/// The most words that one instruction can have.
pub(super) const MAX_INSTRUCTION_WORDS: usize = u16::MAX as usize;

/// Appends an instruction of at most [`MAX_INSTRUCTION_WORDS`].
pub(crate) fn emit(out: &mut Vec<u32>, op: Op, operands: impl IntoIterator<Item = u32>) {
    let start = out.len();
    out.push(op as u32);
    out.extend(operands);
    out[start] |= ((out.len() - start) as u32) << 16;
}
