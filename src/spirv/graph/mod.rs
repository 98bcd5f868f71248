//! A module as a graph of functions and globals, each summarised once for all its kernels.
//!
//! A type or constant is a *value*: any equal one would do, so it is folded into the hash of
//! whatever uses it. A function, variable, specialization constant or alias scope has an identity,
//! as has anything made from one, so it stays a node with edges. Debug information is left out.

mod encode;

use std::collections::hash_map::Entry;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use self::encode::Encoder;
use super::{Id, Instruction, Module, Op};

pub(super) type Hash = [u32; 8];

/// One function or global.
pub(super) struct Node {
    /// Covers its words, its decorations and the values it uses, with ids renumbered.
    pub hash: Hash,
    /// The nodes that it uses, in order of first use.
    pub edges: Vec<Id>,
    pub floats: Floats,
    /// The length of its instructions, without debug information.
    pub words: usize,
    /// For a value, the first id with the same hash.
    pub value: Option<Id>,
}

/// The optional floating-point types that a node or its values mention.
#[derive(Clone, Copy, Default)]
pub(super) struct Floats {
    pub half: bool,
    pub double: bool,
}

pub(super) struct Graph {
    globals: FxHashMap<Id, Node>,
    /// Functions and alias scopes, by offset. They are most of a module, and a kernel reaches few.
    deferred: Vec<(usize, OnceLock<Box<Node>>)>,
    /// What holds for every kernel: the memory model, the language, and unknown declarations.
    pub common: Node,
}

impl Module {
    pub(super) fn graph(&self) -> &Graph {
        self.graph.get_or_init(|| {
            let (mut globals, mut values, mut deferred) =
                (FxHashMap::default(), FxHashMap::default(), Vec::new());
            for first in self.declarations() {
                let Some(id) = first
                    .result()
                    .filter(|_| !first.is(Op::String) && !self.is_debug(first))
                else {
                    continue;
                };
                if is_alias_scope(first) {
                    deferred.push(first.offset());
                    continue;
                }
                let mut node = self.summarise(first, &globals);
                if node.edges.is_empty() && !has_identity(first) {
                    node.value = Some(*values.entry(node.hash).or_insert(id));
                }
                globals.insert(id, node);
            }
            let deferred = deferred
                .into_iter()
                .chain(self.functions().map(|function| function.range().start));
            let deferred = deferred.map(|offset| (offset, OnceLock::new())).collect();
            Graph {
                common: self.summarise_common(&globals),
                globals,
                deferred,
            }
        })
    }

    fn summarise(&self, first: Instruction, globals: &FxHashMap<Id, Node>) -> Node {
        match self.function_at(first.offset()) {
            Some(function) => {
                Encoder::new(self, globals, function.range()).node(function.instructions())
            }
            None => Encoder::new(self, globals, first.offset()..first.end())
                .node(self.with_continuations(first)),
        }
    }

    fn summarise_common(&self, globals: &FxHashMap<Id, Node>) -> Node {
        let is_common = |instruction: &Instruction| {
            matches!(instruction.op(), None | Some(Op::MemoryModel | Op::Source))
        };
        Encoder::new(self, globals, 0..0)
            .node(self.preamble().chain(self.loose()).filter(is_common))
    }

    /// The summary of the function or global `id`.
    pub(super) fn node(&self, id: Id) -> Option<&Node> {
        let Graph {
            globals, deferred, ..
        } = self.graph();
        globals.get(&id).or_else(|| {
            let offset = self.offset_of(id)?;
            let position = deferred
                .binary_search_by_key(&offset, |(offset, _)| *offset)
                .ok()?;
            Some(
                &**deferred[position]
                    .1
                    .get_or_init(|| Box::new(self.summarise(self.at(offset), globals))),
            )
        })
    }

    /// The variables whose addresses the global `id` is, or is made from.
    pub(super) fn variables_in(&self, id: Id) -> Vec<Id> {
        let op = |id| {
            self.definition(id)
                .ok()
                .and_then(|definition| definition.op())
        };
        let is_variable = |&id: &Id| matches!(op(id), Some(Op::Variable | Op::UntypedVariableKHR));
        match op(id) {
            _ if is_variable(&id) => vec![id],
            Some(Op::SpecConstantOp | Op::SpecConstantComposite | Op::ConstantComposite) => {
                self.reach(id).ids().filter(is_variable).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The nodes that `root` reaches, itself first, in an order that ids do not affect.
    pub(super) fn reach(&self, root: Id) -> Reach<'_> {
        let mut reach = Reach {
            nodes: Vec::new(),
            positions: FxHashMap::default(),
        };
        for &id in [root].iter().chain(&self.graph().common.edges) {
            reach.add(self, id, None);
        }
        let mut next = 0;
        while let Some(&Reached { node, .. }) = reach.nodes.get(next) {
            node.edges
                .iter()
                .for_each(|&edge| reach.add(self, edge, Some(next)));
            next += 1;
        }
        reach
    }
}

/// What a kernel reaches, breadth first.
pub(super) struct Reach<'a> {
    pub nodes: Vec<Reached<'a>>,
    /// Indexes `nodes` by id.
    pub positions: FxHashMap<Id, usize>,
}

#[derive(Clone, Copy)]
pub(super) struct Reached<'a> {
    pub id: Id,
    pub node: &'a Node,
    /// The position of the first node that uses this one.
    pub user: Option<usize>,
}

impl<'a> Reach<'a> {
    fn add(&mut self, module: &'a Module, id: Id, user: Option<usize>) {
        if let Entry::Vacant(position) = self.positions.entry(id)
            && let Some(node) = module.node(id)
        {
            position.insert(self.nodes.len());
            self.nodes.push(Reached { id, node, user });
        }
    }

    pub fn ids(&self) -> impl Iterator<Item = Id> {
        self.nodes.iter().map(|reached| reached.id)
    }
}

fn has_identity(definition: Instruction) -> bool {
    use Op::*;
    matches!(
        definition.op(),
        Some(Variable | UntypedVariableKHR | SpecConstant | SpecConstantTrue | SpecConstantFalse)
    )
}

fn is_alias_scope(definition: Instruction) -> bool {
    use Op::*;
    matches!(
        definition.op(),
        Some(AliasDomainDeclINTEL | AliasScopeDeclINTEL | AliasScopeListDeclINTEL)
    )
}
