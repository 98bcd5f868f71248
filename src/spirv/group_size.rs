//! Decides whether a kernel's result can depend on its work-group size.
//!
//! It can if the kernel touches local memory, synchronises or works with a group, reads a built-in
//! that describes one, or does something that is not understood. Two things do not count: ITT's
//! instrumentation, which is switched off, and the local id in the message of a failed `assert`.

use rustc_hash::{FxHashMap, FxHashSet};

use super::usage::{is_assert, is_itt, is_plain_library_call};
use super::{BuiltIn, Function, Id, Instruction, Module, Op, StorageClass, Type};

/// The `SpecId` that switches ITT's instrumentation on.
const ITT_SWITCH: u32 = 0xFF74_7469;

impl Module {
    pub(super) fn depends_on_group_size(&self, entry: Function) -> bool {
        if entry
            .parameters()
            .filter_map(|parameter| parameter.result())
            .any(|id| self.is_local_memory(id))
        {
            return true;
        }
        let mut search = Search {
            module: self,
            seen: FxHashSet::default(),
            pending: vec![entry.id()],
        };
        while let Some(id) = search.pending.pop() {
            if search.function_depends(id) {
                return true;
            }
        }
        false
    }

    fn is_local_memory(&self, id: Id) -> bool {
        matches!(
            self.value_type(id),
            Ok(Type::Pointer {
                class: Some(StorageClass::Workgroup),
                ..
            })
        )
    }

    /// Whether the global `id` is, or is made from, local memory or a built-in about groups.
    fn describes_group(&self, id: Id) -> bool {
        self.variables_in(id).into_iter().any(|variable| {
            use BuiltIn::*;
            let is_input = matches!(
                self.value_type(variable),
                Ok(Type::Pointer {
                    class: Some(StorageClass::Input),
                    ..
                })
            );
            match self.built_in(variable) {
                Some(GlobalInvocationId | GlobalSize | GlobalOffset | GlobalLinearId | WorkDim) => {
                    false
                }
                Some(_) => true,
                None => is_input || self.is_local_memory(variable),
            }
        })
    }

    fn only_reports(&self, function: Id) -> bool {
        self.symbol(function)
            .is_some_and(|symbol| is_itt(&symbol) || is_assert(&symbol))
    }

    /// The instructions of `function` that can run while ITT is off.
    fn live_code<'a>(&'a self, function: Function<'a>) -> Vec<Instruction<'a>> {
        let code: Vec<_> = function
            .body()
            .filter(|&instruction| !self.is_debug(instruction))
            .collect();
        let blocks: Vec<_> = code.chunk_by(|_, next| !next.is(Op::Label)).collect();
        let label = |block: &[Instruction]| block[0].words()[1];
        let mut unvisited: FxHashMap<_, _> =
            blocks.iter().map(|&block| (label(block), block)).collect();
        let mut pending: Vec<_> = blocks
            .first()
            .map(|block| label(block))
            .into_iter()
            .collect();
        let mut live = Vec::with_capacity(code.len());
        while let Some(id) = pending.pop() {
            let Some(block) = unvisited.remove(&id) else {
                continue;
            };
            live.extend_from_slice(block);
            let last = block[block.len() - 1];
            match self.branch_with_itt_off(last) {
                Some(target) => pending.push(target),
                None => self.mentions(last, |mention| pending.push(mention.id)),
            }
        }
        live
    }

    /// Where a branch on ITT's switch goes.
    fn branch_with_itt_off(&self, branch: Instruction) -> Option<Id> {
        let (Op::BranchConditional, &[condition, if_true, if_false, ..]) =
            (branch.op()?, branch.operands())
        else {
            return None;
        };
        let comparison = self.definition(condition).ok()?;
        let &[left, right] = comparison.operands() else {
            return None;
        };
        let is_switch = self.spec_id(left) == Some(ITT_SWITCH);
        let is_zero = self.spec_id(right).is_none() && self.constant(right) == Some(0);
        match comparison.op().filter(|_| is_switch && is_zero)? {
            Op::IEqual => Some(if_true),
            Op::INotEqual => Some(if_false),
            _ => None,
        }
    }
}

struct Search<'a> {
    module: &'a Module,
    /// The functions that are or were pending.
    seen: FxHashSet<Id>,
    pending: Vec<Id>,
}

impl Search<'_> {
    fn function_depends(&mut self, id: Id) -> bool {
        let module = self.module;
        let (Ok(function), Some(node)) = (module.function(id), module.node(id)) else {
            return true;
        };
        if function.is_declaration() {
            return !module
                .symbol(id)
                .is_some_and(|symbol| is_plain_library_call(&symbol));
        }
        let is_source = |&id: &Id| module.describes_group(id);
        // The values that differ with the group size. Blocks are listed after those that dominate
        // them, so only an `OpPhi` can use one before it is known.
        let mut varying: FxHashSet<Id> = node.edges.iter().copied().filter(is_source).collect();
        let code = module.live_code(function);
        for &instruction in &code {
            if involves_group(instruction) {
                return true;
            }
            match (instruction.op(), instruction.operands()) {
                (Some(Op::FunctionCall), &[callee, ..]) if module.only_reports(callee) => continue,
                (Some(Op::FunctionCall), &[callee, ..]) if self.seen.insert(callee) => {
                    self.pending.push(callee)
                }
                (Some(Op::AssumeTrueKHR | Op::Phi), _) => continue,
                _ => {}
            }
            if self.uses(instruction, &varying) {
                match instruction.result().filter(|_| only_computes(instruction)) {
                    Some(result) => varying.insert(result),
                    None => return true,
                };
            }
        }
        code.iter()
            .any(|&instruction| instruction.is(Op::Phi) && self.uses(instruction, &varying))
    }

    fn uses(&self, instruction: Instruction, values: &FxHashSet<Id>) -> bool {
        let mut found = false;
        self.module
            .mentions(instruction, |mention| found |= values.contains(&mention.id));
        found
    }
}

/// Whether the instruction is a barrier or a collective, or could be one.
fn involves_group(instruction: Instruction) -> bool {
    matches!(
        instruction.op(),
        None | Some(Op::AsmCallINTEL | Op::FunctionPointerCallINTEL)
    ) || instruction.shape().is_some_and(|shape| shape.is_collective)
}

/// Whether the instruction is of the kind that reading a built-in takes, with no other effect.
fn only_computes(instruction: Instruction) -> bool {
    use Op::*;
    matches!(
        instruction.op(),
        Some(
            Load | Bitcast
                | PtrCastToGeneric
                | AccessChain
                | InBoundsAccessChain
                | PtrAccessChain
                | InBoundsPtrAccessChain
                | CompositeExtract
                | CompositeInsert
                | VectorExtractDynamic
                | UConvert
                | SConvert
                | ULessThan
                | SLessThan
        )
    )
}
