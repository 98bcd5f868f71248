//! Cuts a module down to what some of its kernels reach.
//!
//! A slice is a subset of the module's instructions, in their order and with their ids. Nothing is
//! renumbered, so an instruction that is not understood is copied safely: it is enough to keep
//! whatever any of its words could name.

mod capabilities;
mod debug_info;

use std::ops::Range;

use self::capabilities::Needs;
use super::module::parse::HEADER_WORDS;
use super::writer::emit;
use super::{
    Decoration, Function, Id, Instruction, Instructions, LinkageType, Mention, Module, Op, Result,
};

impl Module {
    /// A module with only `kernels` and the functions, globals, types, decorations, debug
    /// information and capabilities that they reach.
    pub fn slice(&self, kernels: &[&str]) -> Result<Module> {
        let mut trace = Trace::new(self, Purpose::Kernels);
        for kernel in kernels {
            let entry = self.entry_point(kernel)?;
            trace.keep_words(entry.instruction);
            trace.keep(self.function(entry.function)?.id());
            trace.entry_functions.push(entry.function);
        }
        trace.finish()
    }

    /// A module with only the functions and variables `roots` and what they reach, without debug
    /// information.
    pub(super) fn slice_symbols(&self, roots: impl IntoIterator<Item = Id>) -> Result<Module> {
        let mut trace = Trace::new(self, Purpose::Library);
        roots.into_iter().for_each(|root| trace.keep(root));
        trace.finish()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    /// A whole program, with its debug information.
    Kernels,
    /// A part to link, with its exports.
    Library,
}

struct Trace<'a> {
    module: &'a Module,
    purpose: Purpose,
    entry_functions: Vec<Id>,
    /// By id.
    kept: Vec<bool>,
    /// Kept, but not yet followed.
    pending: Vec<Id>,
    /// The words to write, in any order and with repeats.
    ranges: Vec<Range<usize>>,
    /// The `DebugInfoNone` that stands in for code that only debug information names.
    absent: Option<Id>,
}

impl<'a> Trace<'a> {
    fn new(module: &'a Module, purpose: Purpose) -> Self {
        Self {
            module,
            purpose,
            entry_functions: Vec::new(),
            kept: vec![false; module.bound()],
            pending: Vec::new(),
            ranges: Vec::new(),
            absent: None,
        }
    }

    fn finish(mut self) -> Result<Module> {
        let module = self.module;
        self.entry_functions.sort_unstable();
        for instruction in module.loose() {
            if self.purpose == Purpose::Kernels || instruction.op().is_none() {
                self.keep_instruction(instruction);
            }
        }
        let with_debug_info = self.purpose == Purpose::Kernels && module.has_debug_info();
        if with_debug_info {
            self.absent = self.find_absent();
        }
        self.follow();
        if with_debug_info {
            self.keep_descriptions();
        }
        Module::from_words(self.write())
    }

    fn is_kept(&self, id: Id) -> bool {
        self.kept.get(id as usize) == Some(&true)
    }

    #[inline]
    fn keep(&mut self, id: Id) {
        if let Some(kept @ false) = self.kept.get_mut(id as usize) {
            *kept = true;
            self.pending.push(id);
        }
    }

    fn keep_words(&mut self, instruction: Instruction) {
        self.ranges.push(instruction.offset()..instruction.end());
    }

    fn keep_instruction(&mut self, instruction: Instruction) {
        self.keep_words(instruction);
        self.keep_mentions(instruction);
    }

    fn follow(&mut self) {
        let module = self.module;
        while let Some(id) = self.pending.pop() {
            // An id with no known definition may have an unknown one, so its decorations stay too.
            self.keep_annotations(id);
            if let Ok(function) = module.function(id) {
                self.keep_function(function);
            } else if let Ok(definition) = module.definition(id) {
                module
                    .with_continuations(definition)
                    .for_each(|part| self.keep_instruction(part));
            }
        }
    }

    fn keep_function(&mut self, function: Function) {
        for instruction in function.instructions() {
            if self.purpose == Purpose::Kernels || !self.module.is_debug(instruction) {
                if let Some(id) = instruction
                    .result()
                    .filter(|_| !instruction.is(Op::Function))
                {
                    self.kept[id as usize] = true;
                    self.keep_annotations(id);
                }
                self.keep_mentions(instruction);
            }
        }
        self.ranges.push(function.range());
    }

    #[inline]
    fn keep_annotations(&mut self, id: Id) {
        for annotation in self.module.annotations(id) {
            match annotation.op() {
                Some(Op::ExecutionMode | Op::ExecutionModeId)
                    if self.entry_functions.binary_search(&id).is_err() => {}
                Some(Op::GroupDecorate | Op::GroupMemberDecorate) => {
                    self.keep_words(annotation);
                    self.keep(annotation.operands()[0]);
                }
                Some(Op::DecorateId | Op::ExecutionModeId) => self.keep_instruction(annotation),
                Some(Op::Decorate) if self.is_needless_export(annotation) => {}
                Some(Op::Name) if self.names_intrinsic(annotation) => {}
                _ => self.keep_words(annotation),
            }
        }
    }

    /// Drivers turn a function called `spirv.llvm_bswap_i32` back into LLVM's intrinsic, which works
    /// only if it is exported and, for some, declared beside it. With no name, its body is used.
    fn names_intrinsic(&self, name: Instruction) -> bool {
        self.purpose == Purpose::Kernels && name.string(1).0.starts_with("spirv.llvm_")
    }

    /// What only a slice's own kernels use need not be exported. The driver can then discard it
    /// after inlining, and can link two slices that both have it.
    fn is_needless_export(&self, decoration: Instruction) -> bool {
        const LINKAGE: u32 = Decoration::LinkageAttributes as u32;
        const EXPORT: u32 = LinkageType::Export as u32;
        let (module, &[id, LINKAGE, .., EXPORT]) = (self.module, decoration.operands()) else {
            return false;
        };
        let has = |kind| module.decoration(id, kind).is_some();
        let is_private = match module.function(id) {
            Ok(_) => !has(Decoration::ReferencedIndirectlyINTEL),
            Err(_) => has(Decoration::Constant) && module.host_name(id).is_none(),
        };
        // Drivers pair an entry point with the function that it wraps by their name.
        is_private
            && self.purpose == Purpose::Kernels
            && module
                .name(id)
                .is_some_and(|name| module.entry_point(&name).is_err())
    }

    #[inline]
    fn keep_mentions(&mut self, instruction: Instruction) {
        let module = self.module;
        module.mentions(instruction, |mention| {
            if !self.is_kept(mention.id) && self.needs(instruction, mention) {
                self.keep(mention.id);
            }
        });
    }

    fn needs(&self, instruction: Instruction, mention: Mention) -> bool {
        let Ok(definition) = self.module.definition(mention.id) else {
            return !self.module.is_debug(instruction);
        };
        // A value inside a function stays or goes with it.
        let is_local =
            !definition.is(Op::Function) && self.module.function_at(definition.offset()).is_some();
        !is_local && !self.only_describes(instruction, mention, definition)
    }

    fn write(mut self) -> Vec<u32> {
        let module = self.module;
        self.ranges.sort_unstable_by_key(|range| range.start);
        self.ranges.dedup();
        let after_preamble = module
            .preamble()
            .last()
            .map_or(HEADER_WORDS, |last| last.end());
        let kept = self
            .ranges
            .iter()
            .filter(|range| range.start >= after_preamble);
        let kept = kept.flat_map(|range| Instructions::new(module.words(), range.clone()));

        let mut needs = Needs::default();
        let mut body = Vec::with_capacity(self.ranges.iter().map(Range::len).sum());
        for instruction in kept {
            needs.note(module, instruction);
            self.write_instruction(instruction, &mut body);
        }
        let mut head = module.words()[..HEADER_WORDS].to_vec();
        let is_wanted = |instruction: &Instruction| match instruction.result() {
            Some(set) => self.is_kept(set),
            None => needs.includes(*instruction),
        };
        head.extend(
            module
                .preamble()
                .filter(is_wanted)
                .flat_map(|instruction| instruction.words()),
        );
        body.splice(..0, head);
        body
    }

    fn write_instruction(&self, instruction: Instruction, out: &mut Vec<u32>) {
        let operands = instruction.operands();
        let mut write_kept = |op, fixed: usize, stride| {
            let kept = operands[fixed..]
                .chunks(stride)
                .filter(|item| self.is_kept(item[0]));
            emit(
                out,
                op,
                operands[..fixed].iter().chain(kept.flatten()).copied(),
            );
        };
        match instruction.op() {
            Some(op @ Op::EntryPoint) if !operands.is_empty() => {
                write_kept(op, operands.len() - instruction.string(2).1.len(), 1);
            }
            Some(op @ Op::GroupDecorate) if !operands.is_empty() => write_kept(op, 1, 1),
            Some(op @ Op::GroupMemberDecorate) if !operands.is_empty() => write_kept(op, 1, 2),
            _ if self.module.is_debug(instruction) => self.write_debug(instruction, out),
            _ => out.extend_from_slice(instruction.words()),
        }
    }
}
