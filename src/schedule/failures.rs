//! Remembers failed commands, so that what depends on them is skipped.

use rustc_hash::FxHashMap;

use super::{Access, Label, Resource};

/// For each resource, the failure behind the commands that should have used it and did not.
#[derive(Debug, Default)]
pub(super) struct Failures {
    first: Option<Label>,
    barrier: Option<Label>,
    unread: FxHashMap<Resource, Label>,
    unwritten: FxHashMap<Resource, Label>,
}

impl Failures {
    /// The failed command that one with these accesses depends on. `None` stands for a barrier.
    pub fn blocking(&self, accesses: Option<&[Access]>) -> Option<&Label> {
        let first = self.first.as_ref()?;
        let Some(accesses) = accesses else {
            return Some(first);
        };
        let behind = |access: &Access| {
            let unread = self.unread.get(&access.resource).filter(|_| access.writes);
            self.unwritten.get(&access.resource).or(unread)
        };
        self.barrier
            .as_ref()
            .or_else(|| accesses.iter().find_map(behind))
    }

    /// Notes that a command with these accesses did not run, because `failed` failed.
    pub fn note(&mut self, accesses: Option<&[Access]>, failed: &Label) {
        self.first.get_or_insert_with(|| failed.clone());
        let Some(accesses) = accesses else {
            self.barrier.get_or_insert_with(|| failed.clone());
            return;
        };
        for access in accesses {
            let missed = if access.writes {
                &mut self.unwritten
            } else {
                &mut self.unread
            };
            missed
                .entry(access.resource)
                .or_insert_with(|| failed.clone());
        }
    }
}
