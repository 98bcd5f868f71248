//! A kernel's identity: a digest of what it reaches.

use std::fmt;

use indexmap::IndexSet;

use super::graph::Node;
use super::{Module, Result};

/// What a kernel is, whatever it is called and whichever kernels share its module.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    /// Kernels with one digest behave alike, given the same values for `spec_ids` in turn.
    ///
    /// Ids, `SpecId`s, `uid` prefixes, the names of what is defined and debug information are not
    /// in it. An import counts by its name alone.
    pub digest: Digest,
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
        let reach = self.reach(self.kernel_function(kernel)?.id());
        let mut form: Vec<u32> = Vec::with_capacity(reach.nodes.len() * 12);
        let mut write = |node: &Node, spec_position: usize| {
            form.extend(node.hash);
            let position = |edge| {
                reach
                    .positions
                    .get(edge)
                    .map_or(u32::MAX, |&position| position as u32)
            };
            form.extend(node.edges.iter().map(position));
            form.push(spec_position as u32);
        };
        write(&self.graph().common, 0);
        let mut spec_ids = IndexSet::new();
        let mut globals = Vec::new();
        for reached in &reach.nodes {
            // Several constants may share a `SpecId`, and which of them do is part of the kernel.
            let spec_position = self
                .spec_id(reached.id)
                .map_or(0, |id| 1 + spec_ids.insert_full(id).0);
            write(reached.node, spec_position);
            globals.extend(self.host_name(reached.id).map(String::from));
        }
        let digest = Digest(blake3::hash(bytemuck::cast_slice(&form)).into());
        Ok(Identity {
            digest,
            spec_ids: spec_ids.into_iter().collect(),
            globals,
        })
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
