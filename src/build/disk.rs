//! Passes programs to and from the on-disk cache, and counts what happens.

use std::collections::{HashMap, HashSet};

use bytes::Bytes;

use super::Route;
use crate::cache::{self, Cache, Contents, Key, Miss, StoredKernel, StoredProgram};

/// Finds programs for one request, reading each file once.
pub(super) struct Search<'a> {
    cache: &'a Cache,
    read: HashMap<Key, Result<StoredProgram, Miss>>,
}

impl<'a> Search<'a> {
    pub fn new(cache: &'a Cache) -> Self {
        Self {
            cache,
            read: HashMap::new(),
        }
    }

    /// A program that holds all of `kernels`. Each may point to a different one, as a kernel's
    /// entry names the last program that it was built into.
    pub fn find(&mut self, kernels: &[Key]) -> Result<&StoredProgram, Miss> {
        let mut reason = Miss::Absent;
        let mut tried = HashSet::new();
        for &kernel in kernels {
            let found = self.cache.locate(kernel).and_then(|id| {
                let program = self.read.entry(id).or_insert_with(|| self.cache.load(id));
                let program = program.as_ref().map_err(|miss| *miss)?;
                (tried.insert(id) && holds(program, kernels))
                    .then_some(id)
                    .ok_or(Miss::Absent)
            });
            match found {
                Ok(id) => return self.read[&id].as_ref().map_err(|miss| *miss),
                Err(Miss::Absent) => {}
                Err(other) => reason = other,
            }
        }
        Err(reason)
    }

    /// Makes a program a miss from now on.
    pub fn reject(&mut self, program: Key) {
        self.read.insert(program, Err(Miss::Rejected));
    }

    /// Forgets all misses but rejections, since another process may have built them by now.
    pub fn refresh(&mut self) {
        self.read
            .retain(|_, program| matches!(program, Err(Miss::Rejected)));
    }
}

fn holds(program: &StoredProgram, kernels: &[Key]) -> bool {
    let held: HashSet<Key> = program
        .contents
        .kernels
        .iter()
        .map(|kernel| kernel.key)
        .collect();
    kernels.iter().all(|kernel| held.contains(kernel))
}

/// Counts kernels that had to be built, given how many there were for each reason.
pub(super) fn count_misses(cache: &Cache, misses: impl Iterator<Item = (usize, Miss)>) {
    cache.count(|counters| {
        misses.for_each(|(kernels, reason)| counters.miss(reason, kernels as u64))
    });
}

/// A program that has just been built.
pub(super) struct Fresh<'a> {
    pub device: &'a str,
    pub route: Route,
    pub build_ms: f64,
    pub kernels: Vec<StoredKernel>,
    pub binary: Bytes,
}

impl Fresh<'_> {
    pub fn store(self, cache: &Cache) -> Result<(), cache::Error> {
        let count = self.kernels.len() as u64;
        let contents = Contents {
            device: self.device.into(),
            route: self.route.to_string(),
            build_ms: self.build_ms,
            kernels: self.kernels,
        };
        let stored = cache.store(&StoredProgram {
            contents,
            binary: self.binary,
        });
        stored.inspect_err(|_| cache.count(|counters| counters.not_stored += count))
    }
}
