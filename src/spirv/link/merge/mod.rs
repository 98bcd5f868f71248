//! Writes several modules as one.
//!
//! The first keeps its ids and the others' follow. Equal types and constants become one.

mod forward;

use std::collections::hash_map::Entry;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::spirv::module::parse::{BOUND_WORD, HEADER_WORDS};
use crate::spirv::writer::{MAX_INSTRUCTION_WORDS, emit};
use crate::spirv::{
    Decoration, Error, Function, Id, Instruction, LinkageType, Module, Op, Result, StorageClass,
};

/// The parts of a module, in the order that they must have.
#[derive(Clone, Copy)]
enum Section {
    Capabilities,
    Extensions,
    Sets,
    MemoryModel,
    EntryPoints,
    Modes,
    Sources,
    Names,
    Processes,
    AliasScopes,
    Decorations,
    Globals,
    /// Globals made from an imported variable, which must follow its definition.
    LateGlobals,
    Declarations,
    Definitions,
}

/// An id of one of the modules, by that module's position.
type Place = (usize, Id);

struct Merger<'a> {
    modules: Vec<&'a Module>,
    /// The new ids of all but the first module, and of whatever another definition replaces.
    ids: FxHashMap<Place, Id>,
    /// What is not written, because another definition replaces it.
    replaced: FxHashSet<Place>,
    /// Functions and variables that stand for another with the same symbol.
    forwarded: FxHashMap<Place, Place>,
    late: FxHashSet<Place>,
    bound: Id,
    sections: [Vec<u32>; Section::Definitions as usize + 1],
    preamble: FxHashSet<&'a [u32]>,
    /// The new id and storage class of each global variable.
    variables: Vec<(Id, u32)>,
}

pub(super) fn merge(first: &Module, others: &[Module]) -> Result<Module> {
    if others
        .iter()
        .any(|other| other.pointer_size() != first.pointer_size())
    {
        return Err(Error::Link("the modules' pointers differ in size".into()));
    }
    let mut merger = Merger {
        modules: [first].into_iter().chain(others).collect(),
        ids: FxHashMap::default(),
        replaced: FxHashSet::default(),
        forwarded: FxHashMap::default(),
        late: FxHashSet::default(),
        bound: first.bound() as Id,
        sections: Default::default(),
        preamble: FxHashSet::default(),
        variables: Vec::new(),
    };
    merger.unify_values();
    merger.resolve_symbols();
    for (position, module) in merger.modules.clone().into_iter().enumerate() {
        merger.write_declarations(position)?;
        module
            .functions()
            .try_for_each(|function| merger.write_function(position, function))?;
    }
    merger.finish()
}

impl<'a> Merger<'a> {
    fn id(&mut self, place: Place) -> Id {
        match self.ids.entry(place) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(_) if place.0 == 0 => place.1,
            Entry::Vacant(new) => *new.insert(next(&mut self.bound)),
        }
    }

    fn replace(&mut self, place: Place, with: Place) {
        let id = self.id(with);
        self.ids.insert(place, id);
        self.replaced.insert(place);
    }

    fn unify_values(&mut self) {
        let mut firsts = FxHashMap::default();
        for (position, module) in self.modules.clone().into_iter().enumerate() {
            for id in module
                .declarations()
                .filter_map(|declaration| declaration.result())
            {
                let Some(node) = module.node(id).filter(|node| node.value.is_some()) else {
                    continue;
                };
                let first = *firsts.entry(node.hash).or_insert((position, id));
                if first.0 != position {
                    self.replace((position, id), first);
                }
            }
        }
    }

    /// Chooses for each symbol its first definition, or else its first import.
    fn resolve_symbols(&mut self) {
        let mut symbols = Vec::new();
        for (position, &module) in self.modules.iter().enumerate() {
            let linked = module
                .linkable()
                .filter_map(|id| Some((module.linkage(id)?, (position, id))));
            symbols.extend(linked);
        }
        symbols.sort_by_key(|((_, linkage), _)| *linkage == LinkageType::Import);
        let mut chosen = FxHashMap::default();
        for ((symbol, _), place) in symbols {
            let target = *chosen.entry(symbol).or_insert(place);
            if target == place {
                continue;
            }
            let is_variable = self.modules[place.0].function(place.1).is_err();
            if is_variable && self.type_of(place) == self.type_of(target) {
                self.replace(place, target);
            } else {
                self.forwarded.insert(place, target);
            }
            self.late.extend(is_variable.then_some(place));
        }
    }

    fn type_of(&mut self, (position, id): Place) -> Option<Id> {
        let ty = self.modules[position].type_of(id).ok()?;
        Some(self.id((position, ty)))
    }

    fn write_declarations(&mut self, position: usize) -> Result<()> {
        let module = self.modules[position];
        let mut section = None;
        for instruction in module.declarations() {
            if !instruction.is_continuation() {
                section = self.section(position, instruction);
            }
            let place = instruction.result().map(|id| (position, id));
            match (
                section,
                place.and_then(|place| Some((place, *self.forwarded.get(&place)?))),
            ) {
                (None, _) => {}
                (Some(_), Some((place, target))) => {
                    let cast = [
                        self.type_of(place).unwrap_or(0),
                        self.id(place),
                        Op::Bitcast as u32,
                        self.id(target),
                    ];
                    emit(
                        &mut self.sections[Section::LateGlobals as usize],
                        Op::SpecConstantOp,
                        cast,
                    );
                }
                (Some(section), None) => {
                    if let Some(place) = place.filter(|_| instruction.is(Op::Variable)) {
                        let id = self.id(place);
                        self.variables.push((id, instruction.operand(0)?));
                    }
                    self.copy(position, instruction, section)?;
                }
            }
        }
        Ok(())
    }

    /// Where an instruction from before the functions goes, if it is written at all.
    fn section(&mut self, position: usize, instruction: Instruction<'a>) -> Option<Section> {
        let module = self.modules[position];
        if instruction
            .result()
            .is_some_and(|id| self.replaced.contains(&(position, id)))
        {
            return None;
        }
        let target = (position, instruction.operand(0).unwrap_or(0));
        let is_gone = self.replaced.contains(&target);
        use Op::*;
        match instruction.op() {
            Some(Capability) => self
                .preamble
                .insert(instruction.words())
                .then_some(Section::Capabilities),
            Some(Extension) => self
                .preamble
                .insert(instruction.words())
                .then_some(Section::Extensions),
            Some(ExtInstImport) => Some(Section::Sets),
            Some(MemoryModel) => (position == 0).then_some(Section::MemoryModel),
            Some(EntryPoint) => None,
            Some(ExecutionMode | ExecutionModeId) => Some(Section::Modes),
            Some(String | Source | SourceContinued | SourceExtension) => Some(Section::Sources),
            Some(Name | MemberName) => {
                (!is_gone && !self.forwarded.contains_key(&target)).then_some(Section::Names)
            }
            Some(ModuleProcessed) => Some(Section::Processes),
            Some(AliasDomainDeclINTEL | AliasScopeDeclINTEL | AliasScopeListDeclINTEL) => {
                Some(Section::AliasScopes)
            }
            Some(
                Decorate | DecorateId | DecorateString | MemberDecorate | MemberDecorateString,
            ) => {
                let is_linkage = instruction.operands()[1] == Decoration::LinkageAttributes as u32;
                let is_stale = self.forwarded.contains_key(&target)
                    && (is_linkage || self.late.contains(&target));
                (!is_gone && !is_stale).then_some(Section::Decorations)
            }
            Some(DecorationGroup | GroupDecorate | GroupMemberDecorate) => {
                Some(Section::Decorations)
            }
            _ => {
                let mut is_late = false;
                for part in module.with_continuations(instruction) {
                    module.mentions(part, |mention| {
                        is_late |= self.late.contains(&(position, mention.id))
                    });
                }
                self.late.extend(
                    instruction
                        .result()
                        .filter(|_| is_late)
                        .map(|id| (position, id)),
                );
                Some(if is_late {
                    Section::LateGlobals
                } else {
                    Section::Globals
                })
            }
        }
    }

    fn copy(&mut self, position: usize, instruction: Instruction, section: Section) -> Result<()> {
        let start = self.sections[section as usize].len();
        self.sections[section as usize].extend_from_slice(instruction.words());
        if let Some(id) = instruction.result() {
            self.sections[section as usize][start + instruction.operands_start() - 1] =
                self.id((position, id));
        }
        let module = self.modules[position];
        let mut understood = true;
        module.mentions(instruction, |mention| {
            let place = (position, mention.id);
            if mention.certain {
                self.sections[section as usize][start + mention.position] = self.id(place);
            } else {
                understood &= module.is_debug(instruction)
                    || (position == 0 && !self.replaced.contains(&place));
            }
        });
        let refusal = || {
            Error::Link(format!(
                "the operands of {} are not known",
                instruction.name()
            ))
        };
        understood.then_some(()).ok_or_else(refusal)
    }

    fn write_function(&mut self, position: usize, function: Function) -> Result<()> {
        let target = self.forwarded.get(&(position, function.id())).copied();
        let section = match target {
            Some(target) if function.is_declaration() => {
                return self.write_forwarder(position, function, target);
            }
            None if function.is_declaration() => Section::Declarations,
            _ => Section::Definitions,
        };
        function
            .instructions()
            .try_for_each(|instruction| self.copy(position, instruction, section))
    }

    fn finish(mut self) -> Result<Module> {
        const VERSION_WORD: usize = 1;
        let newest = self
            .modules
            .iter()
            .max_by_key(|module| module.version())
            .unwrap_or(&self.modules[0]);
        let mut words = self.modules[0].words()[..HEADER_WORDS].to_vec();
        words[VERSION_WORD] = newest.words()[VERSION_WORD];
        words[BOUND_WORD] = self.bound;
        self.write_entry_points(newest.version())?;
        words.extend(self.sections.iter().flatten());
        Module::from_words(words)
    }

    /// An entry point lists the variables that it may use: all from SPIR-V 1.4, else only inputs.
    fn write_entry_points(&mut self, version: (u8, u8)) -> Result<()> {
        let listed = self
            .variables
            .iter()
            .filter(|(_, class)| version >= (1, 4) || *class == StorageClass::Input as u32);
        let interface: Vec<Id> = listed.map(|(id, _)| *id).collect();
        for entry in self.modules[0].entry_points() {
            let operands = entry.instruction.operands();
            let fixed = &operands[..operands.len() - entry.instruction.string(2).1.len()];
            if fixed.len() + interface.len() >= MAX_INSTRUCTION_WORDS {
                return Err(Error::Link("the modules have too many variables".into()));
            }
            emit(
                &mut self.sections[Section::EntryPoints as usize],
                Op::EntryPoint,
                fixed.iter().chain(&interface).copied(),
            );
        }
        Ok(())
    }
}

fn next(bound: &mut Id) -> Id {
    *bound += 1;
    *bound - 1
}
