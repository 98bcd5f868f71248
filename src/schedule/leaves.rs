//! The latest commands to use a resource, which the next one may have to wait for.

use std::collections::VecDeque;

/// A command in the graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Node {
    /// Rises in the order of submission.
    pub id: u64,
    /// Where it runs.
    pub runs: Runs,
}

/// Where a command runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runs {
    /// On the device, from the queue with this number.
    Queue(usize),
    /// On the host.
    Host,
}

/// The commands that read, or that write, one resource and that no later command has replaced.
///
/// Device commands are bounded, so that a buffer that is only ever read costs constant memory.
/// Host accesses are not: making one a dependency would stall the device for the host.
#[derive(Clone, Debug)]
pub struct Leaves {
    capacity: usize,
    device: VecDeque<Node>,
    host: VecDeque<Node>,
}

impl Leaves {
    /// How many device commands the scheduler keeps.
    pub const CAPACITY: usize = 8;

    /// No leaves, and room for `capacity` device commands.
    pub fn new(capacity: usize) -> Self {
        Self {
            capacity,
            device: VecDeque::new(),
            host: VecDeque::new(),
        }
    }

    /// Adds `node`. If that pushes the oldest out, `node` has to depend on it, to stand for it.
    #[must_use]
    pub fn push(&mut self, node: Node) -> Option<Node> {
        if node.runs == Runs::Host {
            self.host.push_back(node);
            return None;
        }
        self.device.push_back(node);
        (self.device.len() > self.capacity).then(|| self.device.pop_front())?
    }

    /// Removes a command, and says how many times it was a leaf.
    pub fn remove(&mut self, node: Node) -> usize {
        let leaves = if node.runs == Runs::Host {
            &mut self.host
        } else {
            &mut self.device
        };
        let start = leaves.partition_point(|leaf| leaf.id < node.id);
        let end = leaves.partition_point(|leaf| leaf.id <= node.id);
        leaves.drain(start..end).len()
    }

    /// The device commands, oldest first.
    pub fn device(&self) -> impl ExactSizeIterator<Item = Node> {
        self.device.iter().copied()
    }

    /// The host accesses, oldest first.
    pub fn host(&self) -> impl ExactSizeIterator<Item = Node> {
        self.host.iter().copied()
    }

    pub(super) fn all(&self) -> impl Iterator<Item = Node> {
        self.device().chain(self.host())
    }

    pub(super) fn clear(&mut self) {
        self.device.clear();
        self.host.clear();
    }
}
