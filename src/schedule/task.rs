//! The commands that can be submitted.

use std::fmt;
use std::sync::Arc;

use super::{Access, Resource};
use crate::opencl::{Argument, Kernel, NdRange, Reach};

/// Names a command in errors and timings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label {
    /// The caller's number for it.
    pub id: usize,
    /// What messages call it.
    pub name: Arc<str>,
}

impl Label {
    /// A label.
    pub fn new(id: usize, name: impl Into<Arc<str>>) -> Self {
        Self {
            id,
            name: name.into(),
        }
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// Some bytes of a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// The buffer.
    pub buffer: Resource,
    /// The first byte.
    pub offset: usize,
    /// How many bytes.
    pub len: usize,
}

impl Span {
    /// Whether the two share a byte.
    pub fn overlaps(self, other: Self) -> bool {
        self.buffer == other.buffer
            && self.offset < other.offset + other.len
            && other.offset < self.offset + self.len
    }
}

/// A kernel with all that it needs to run, as often as it is submitted.
#[derive(Clone, Debug)]
pub struct Launch {
    /// The kernel.
    pub kernel: Kernel,
    /// One for each of its live parameters.
    pub arguments: Vec<Argument>,
    /// The buffers that it finds through stored addresses, from [`Scheduler::reach`](super::Scheduler::reach).
    pub reach: Option<Arc<Reach>>,
    /// Its work-items.
    pub range: NdRange,
    /// All that it reads and writes.
    pub accesses: Vec<Access>,
}

/// A command for the device.
#[derive(Clone, Copy, Debug)]
pub enum Task<'a> {
    /// Runs a kernel.
    Launch(&'a Launch),
    /// Copies the first span to the second, which is as long and does not overlap it.
    Copy(Span, Span),
    /// Repeats a pattern over a span.
    Fill(Span, &'a [u8]),
    /// Copies as many bytes as the span has from the host.
    Write(Span, &'a [u8]),
    /// Runs after every earlier command and before every later one.
    Barrier,
}
