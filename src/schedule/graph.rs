//! Derives dependencies from what each command reads and writes.

use super::{Leaves, Node};

/// Something that commands read and write: a buffer, a device global, printed output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Resource(pub(crate) usize);

/// One use of a resource by a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// What it uses.
    pub resource: Resource,
    /// Whether it may change it.
    pub writes: bool,
}

impl Resource {
    /// A use that does not change it.
    pub fn read(self) -> Access {
        Access {
            resource: self,
            writes: false,
        }
    }

    /// A use that may change it.
    pub fn write(self) -> Access {
        Access {
            resource: self,
            writes: true,
        }
    }
}

/// The frontier of the dependency graph. Earlier commands are not kept: a leaf stands for them.
#[derive(Debug)]
pub struct Graph {
    capacity: usize,
    records: Vec<Record>,
}

#[derive(Debug)]
struct Record {
    readers: Leaves,
    writers: Leaves,
}

impl Graph {
    /// A graph whose resources each keep `capacity` device commands as leaves.
    pub fn new(capacity: usize) -> Self {
        Self {
            capacity,
            records: Vec::new(),
        }
    }

    /// Adds a resource that nothing has used.
    pub fn add_resource(&mut self) -> Resource {
        self.records.push(Record {
            readers: Leaves::new(self.capacity),
            writers: Leaves::new(self.capacity),
        });
        Resource(self.records.len() - 1)
    }

    /// Adds to `found` the commands that one with these accesses has to follow.
    pub fn dependencies(&self, accesses: &[Access], found: &mut Vec<Node>) {
        for access in accesses {
            let record = &self.records[access.resource.0];
            found.extend(record.writers.all());
            if access.writes {
                found.extend(record.readers.all());
            }
        }
    }

    /// Makes `node` a leaf, and adds to `found` the leaves that it pushes out and so has to follow.
    pub fn add(&mut self, node: Node, accesses: &[Access], found: &mut Vec<Node>) {
        for access in accesses {
            let record = &mut self.records[access.resource.0];
            let leaves = if access.writes {
                record.readers.clear();
                record.writers.clear();
                &mut record.writers
            } else {
                &mut record.readers
            };
            found.extend(leaves.push(node).filter(|oldest| *oldest != node));
        }
    }

    /// Removes a finished command, and says how many times it was a leaf.
    pub fn remove(&mut self, node: Node, accesses: &[Access]) -> usize {
        let mut removed = 0;
        for access in accesses {
            let record = &mut self.records[access.resource.0];
            removed += record.readers.remove(node) + record.writers.remove(node);
        }
        removed
    }

    /// Forgets every command, once all have finished.
    pub(super) fn clear(&mut self) {
        for record in &mut self.records {
            record.readers.clear();
            record.writers.clear();
        }
    }

    /// How many leaves there are in all.
    pub(super) fn len(&self) -> usize {
        self.records
            .iter()
            .map(|record| record.readers.all().chain(record.writers.all()).count())
            .sum()
    }
}
