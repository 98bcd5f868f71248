//! Keeps the debug information of the code that stays, without letting it keep any more code.

use super::{Purpose, Trace};
use crate::spirv::debug::{self, Record};
use crate::spirv::{ExtSet, Id, Instruction, Mention, Op};

/// Where the arguments of an `OpExtInst` start among its words.
const FIRST_ARGUMENT: usize = 5;

impl Trace<'_> {
    pub(super) fn find_absent(&mut self) -> Option<Id> {
        let module = self.module;
        let is_none = |global: &Instruction| {
            module
                .debug_record(*global)
                .is_some_and(|record| record.number == debug::NONE)
        };
        let absent = module.globals().find(is_none)?.result()?;
        self.keep(absent);
        Some(absent)
    }

    /// Keeps the records that describe kept code but that nothing refers to.
    pub(super) fn keep_descriptions(&mut self) {
        let mut previous = 0;
        for global in self.module.globals() {
            let (Some(record), Some(id)) = (self.module.debug_record(global), global.result())
            else {
                continue;
            };
            let is_kept = |argument| {
                record
                    .arguments
                    .get(argument)
                    .is_some_and(|&id| self.is_kept(id) && Some(id) != self.absent)
            };
            let describes_kept_code = match record.number {
                debug::BUILD_IDENTIFIER | debug::STORAGE_PATH => true,
                debug::SOURCE_CONTINUED => self.is_kept(previous),
                debug::ENTRY_POINT => is_kept(0),
                debug::FUNCTION => {
                    record.set == ExtSet::OpenClDebug && is_kept(debug::FUNCTION_CODE)
                }
                debug::GLOBAL_VARIABLE => is_kept(debug::GLOBAL_STORAGE),
                // An eliminated parameter has its name nowhere else.
                debug::LOCAL_VARIABLE => {
                    record.arguments.len() > debug::VARIABLE_POSITION
                        && is_kept(debug::VARIABLE_SCOPE)
                }
                _ => false,
            };
            if describes_kept_code {
                self.keep(id);
                self.follow();
            }
            previous = id;
        }
    }

    /// Whether a mention of a function or variable by debug information is no reason to keep it.
    pub(super) fn only_describes(
        &self,
        instruction: Instruction,
        mention: Mention,
        named: Instruction,
    ) -> bool {
        let Some(record) = self.module.debug_record(instruction) else {
            return false;
        };
        let is_code = named.is(Op::Function) || named.is(Op::Variable);
        let is_replaceable =
            self.absent.is_some() && described_code(record) == Some(mention.position);
        is_code && (is_replaceable || !mention.certain)
    }

    pub(super) fn write_debug(&self, instruction: Instruction, out: &mut Vec<u32>) {
        if self.purpose == Purpose::Library {
            return;
        }
        let start = out.len();
        out.extend_from_slice(instruction.words());
        let code = self
            .module
            .debug_record(instruction)
            .and_then(described_code);
        if let (Some(word), Some(absent)) = (
            code.and_then(|position| out.get_mut(start + position)),
            self.absent,
        ) && !self.is_kept(*word)
        {
            *word = absent;
        }
    }
}

/// The word of a record that may name a function or variable, or else `DebugInfoNone`.
fn described_code(record: Record) -> Option<usize> {
    let argument = match (record.number, record.set) {
        (debug::FUNCTION, ExtSet::OpenClDebug) => debug::FUNCTION_CODE,
        (debug::GLOBAL_VARIABLE, _) => debug::GLOBAL_STORAGE,
        (debug::TEMPLATE_PARAMETER, _) => debug::TEMPLATE_VALUE,
        _ => return None,
    };
    Some(FIRST_ARGUMENT + argument)
}
