//! A kernel's identity: a digest of what it reaches.

use std::fmt;

use indexmap::IndexSet;

use super::graph::{Node, Reached};
use super::{Id, Module, Op, Result};

/// What a kernel is, whatever it is called and whichever kernels share its module.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    /// Kernels with one digest behave alike, given the same values for `spec_ids` in turn.
    ///
    /// Ids, `SpecId`s, `uid` prefixes, the names of what is defined and debug information are not
    /// in it. An import counts by its name alone.
    pub digest: Digest,
    /// The same without the defaults of specialization constants.
    pub code: Digest,
    /// The bytes of the functions and initialized variables that it reaches.
    pub size: u64,
    /// The `SpecId`s that the kernel reaches, in an order that only the digest decides.
    pub spec_ids: Vec<u32>,
    /// The host names of the variables that it reaches, ordered likewise.
    pub globals: Vec<String>,
}

/// A BLAKE3 hash, shown in hexadecimal.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest(pub [u8; 32]);

impl Module {
    /// The identity of `kernel`. Work on a function is shared by all the kernels that reach it.
    pub fn identity(&self, kernel: &str) -> Result<Identity> {
        Ok(self.identity_of(self.kernel_function(kernel)?.id()))
    }

    /// The identity of a function or variable.
    pub(crate) fn identity_of(&self, root: Id) -> Identity {
        let reach = self.reach(root);
        let mut code: Vec<u32> = Vec::with_capacity(reach.nodes.len() * 12);
        let mut write = |node: &Node, spec_position: usize| {
            code.extend(node.hash);
            let position = |edge| {
                reach
                    .positions
                    .get(edge)
                    .map_or(u32::MAX, |&position| position as u32)
            };
            code.extend(node.edges.iter().map(position));
            code.push(spec_position as u32);
        };
        write(&self.graph().common, 0);
        let (mut spec_ids, mut globals, mut defaults) = (IndexSet::new(), Vec::new(), Vec::new());
        for &Reached { id, node, .. } in &reach.nodes {
            let constant = self
                .spec_id(id)
                .and_then(|spec_id| Some((spec_id, self.node(self.type_of(id).ok()?)?)));
            // Several constants may share a `SpecId`, and which of them do is part of the kernel.
            if let Some((spec_id, ty)) = constant {
                write(ty, 1 + spec_ids.insert_full(spec_id).0);
                defaults.extend(node.hash);
            } else {
                write(node, 0);
                globals.extend(self.host_name(id).map(String::from));
            }
        }
        let code = Digest::of(bytemuck::cast_slice(&code));
        Identity {
            digest: Digest::of(&[&code.0, bytemuck::cast_slice(&defaults)].concat()),
            code,
            size: reach.nodes.iter().fold(0, |size: u64, reached| {
                size.saturating_add(self.size_of(reached))
            }),
            spec_ids: spec_ids.into_iter().collect(),
            globals,
        }
    }

    fn size_of(&self, reached: &Reached) -> u64 {
        let Ok(definition) = self.definition(reached.id) else {
            return 0;
        };
        match (definition.op(), definition.operands()) {
            (Some(Op::Function), _) => reached.node.words as u64 * 4,
            (Some(Op::Variable), &[_, value]) if self.constant(value) != Some(0) => self
                .type_of(value)
                .and_then(|ty| self.layout(ty))
                .map_or(0, |layout| layout.size),
            _ => 0,
        }
    }
}

impl Digest {
    /// The hash of `bytes`.
    pub fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode(self.0))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
