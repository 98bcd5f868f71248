//! Gives an imported function a body that calls its definition.
//!
//! Compilers guess the pointee types of an import, so the body casts the arguments and the result.

use super::{Merger, Place, Section, next};
use crate::spirv::writer::{MAX_INSTRUCTION_WORDS, emit};
use crate::spirv::{Error, Function, Id, Op, Result, Type};

impl Merger<'_> {
    pub(super) fn write_forwarder(
        &mut self,
        position: usize,
        import: Function,
        (home, target): Place,
    ) -> Result<()> {
        let symbol = self.modules[position]
            .symbol(import.id())
            .unwrap_or_default();
        let mismatch = || {
            Error::Link(format!(
                "`{symbol}` is imported and exported with different types"
            ))
        };
        let export = self.modules[home]
            .function(target)
            .map_err(|_| mismatch())?;
        if import.parameters().count() != export.parameters().count() {
            return Err(mismatch());
        }
        for instruction in [import.header()].into_iter().chain(import.parameters()) {
            self.copy(position, instruction, Section::Definitions)?;
        }
        let label = next(&mut self.bound);
        self.code(Op::Label, [label]);
        let mut arguments = Vec::new();
        for (given, taken) in import.parameters().zip(export.parameters()) {
            let value = self.id((position, given.words()[2]));
            let cast = self.cast(
                value,
                (position, given.words()[1]),
                (home, taken.words()[1]),
            );
            arguments.push(cast.ok_or_else(mismatch)?);
        }
        let (returned, expected) = (
            (home, export.header().words()[1]),
            (position, import.header().words()[1]),
        );
        let call = [
            self.id(returned),
            next(&mut self.bound),
            self.id((home, target)),
        ];
        if call.len() + arguments.len() >= MAX_INSTRUCTION_WORDS {
            return Err(mismatch());
        }
        self.code(Op::FunctionCall, call.into_iter().chain(arguments));
        if self.modules[position].ty(expected.1)? == Type::Void {
            self.code(Op::Return, []);
        } else {
            let result = self
                .cast(call[1], returned, expected)
                .ok_or_else(mismatch)?;
            self.code(Op::ReturnValue, [result]);
        }
        self.code(Op::FunctionEnd, []);
        Ok(())
    }

    /// `value`, whose type is `from`, as a value of the type `to`.
    fn cast(&mut self, value: Id, from: Place, to: Place) -> Option<Id> {
        let ty = self.id(to);
        if self.id(from) == ty {
            return Some(value);
        }
        let class = |(position, id): Place| match self.modules[position].ty(id) {
            Ok(Type::Pointer { class, .. }) => class,
            _ => None,
        };
        if class(from)? != class(to)? {
            return None;
        }
        let cast = next(&mut self.bound);
        self.code(Op::Bitcast, [ty, cast, value]);
        Some(cast)
    }

    fn code(&mut self, op: Op, operands: impl IntoIterator<Item = u32>) {
        emit(
            &mut self.sections[Section::Definitions as usize],
            op,
            operands,
        );
    }
}
