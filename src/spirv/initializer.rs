//! The bytes that a global variable starts with.

use super::{Error, Id, Module, Op, Result, Type};

/// The largest variable whose bytes are laid out in memory.
const MAX_BYTES: u64 = 1 << 31;

/// How many constants, nested ones included, may go to each byte.
const MAX_PARTS_PER_BYTE: u64 = 64;

impl Module {
    /// The bytes that the global variable `id` starts with: zeros, where it has no initializer.
    ///
    /// Specialization constants have their defaults. An initializer that holds an address is an
    /// error, as only the driver knows it.
    pub fn initial_value(&self, id: Id) -> Result<Vec<u8>> {
        let variable = self.definition(id)?;
        let (
            Some(Op::Variable),
            Type::Pointer {
                pointee: Some(ty), ..
            },
        ) = (variable.op(), self.value_type(id)?)
        else {
            return Err(variable.malformed("is used as a variable"));
        };
        let size = self.layout(ty)?.size;
        if size > MAX_BYTES {
            return Err(Error::Initializer(id, "it is larger than 2 GiB"));
        }
        let mut bytes = vec![0; size as usize];
        let mut pending: Vec<_> = variable
            .operands()
            .get(1)
            .map(|&value| (value, ty, 0))
            .into_iter()
            .collect();
        let mut budget = size * MAX_PARTS_PER_BYTE;
        // The variable's type decides where each part goes, so no constant can land outside it.
        while let Some((value, ty, offset)) = pending.pop() {
            let (constant, size) = (self.definition(value)?, self.layout(ty)?.size as usize);
            match constant.op() {
                _ if size == 0 => {}
                Some(Op::ConstantNull | Op::Undef) => {}
                Some(Op::ConstantComposite | Op::SpecConstantComposite) => {
                    let parts = self.constituents(constant).zip(self.parts(ty)?);
                    pending
                        .extend(parts.map(|(value, (ty, at))| (value, ty, offset + at as usize)));
                }
                _ => {
                    let bits = self
                        .constant(value)
                        .ok_or(Error::Initializer(id, "the driver computes it"))?;
                    let size = size.min(size_of_val(&bits));
                    bytes[offset..][..size].copy_from_slice(&bits.to_le_bytes()[..size]);
                }
            }
            budget = budget
                .checked_sub(size.min(1) as u64)
                .ok_or(Error::Initializer(id, "it is nested too deeply"))?;
        }
        Ok(bytes)
    }
}
