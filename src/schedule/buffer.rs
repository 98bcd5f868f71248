//! Device memory between guard bytes.

use super::Error;
use crate::opencl::{self, Command, Context, Memory, MemoryKind, Place, Queue};

/// The least that each guard holds. It is rounded up to the device's alignment.
const GUARD_LEN: usize = 1024;

#[derive(Debug)]
pub(super) struct Buffer {
    pub memory: Memory,
    /// Bytes before the first of the buffer's own, and after the last.
    pub guard: usize,
    pub len: usize,
    /// Whether a kernel may have written here since the guards were last checked.
    pub unchecked: bool,
    name: String,
    pattern: [u8; 4],
}

impl Buffer {
    /// Allocates `len` bytes. `number` gives each buffer's guards their own pattern.
    pub fn new(
        context: &Context,
        kind: MemoryKind,
        name: &str,
        number: usize,
        len: usize,
        guarded: bool,
    ) -> opencl::Result<Self> {
        let guard = if guarded {
            GUARD_LEN.next_multiple_of(context.info().alignment)
        } else {
            0
        };
        // Patterns differ, so that copying one guard to another shows. As floats they are all small
        // and close in size, so that adding one to another, or any ordinary number, shows too.
        let n = number as u8;
        let pattern = [
            n.wrapping_mul(7) ^ 0x1b,
            n.wrapping_mul(13) ^ 0x53,
            n ^ 0xc3,
            0xa4 + n % 4,
        ];
        let memory = Memory::new(context, kind, len.saturating_add(2 * guard).max(1))?;
        Ok(Self {
            memory,
            guard,
            len,
            unchecked: false,
            name: name.into(),
            pattern,
        })
    }

    pub fn at(&self, offset: usize) -> Place {
        self.memory.at(self.guard + offset)
    }

    pub fn write_guards(&self, queue: &Queue) -> opencl::Result<()> {
        self.guard_starts().try_for_each(|start| {
            queue.push(Command::Write {
                to: self.memory.at(start),
                bytes: &self.guard_bytes(start),
            })
        })
    }

    /// Reads the guards back, behind the commands in `queue`. A damaged guard is mended, so that
    /// each overrun is reported once.
    pub fn check_guards(&mut self, queue: &Queue) -> opencl::Result<Option<Error>> {
        if !std::mem::take(&mut self.unchecked) {
            return Ok(None);
        }
        let mut found = vec![0; self.guard];
        for start in self.guard_starts() {
            queue.push(Command::Read {
                from: self.memory.at(start),
                into: &mut found,
            })?;
            let intact = self.guard_bytes(start);
            let mut changed = (0..self.guard).filter(|&index| found[index] != intact[index]);
            if let Some(nearest) = if start == 0 {
                changed.next_back()
            } else {
                changed.next()
            } {
                self.write_guards(queue)?;
                let offset = (start + nearest) as isize - self.guard as isize;
                return Ok(Some(Error::Overrun {
                    buffer: self.name.clone(),
                    offset,
                    len: self.len,
                }));
            }
        }
        Ok(None)
    }

    fn guard_starts(&self) -> impl Iterator<Item = usize> + use<> {
        (self.guard != 0)
            .then_some([self.guard + self.len, 0])
            .into_iter()
            .flatten()
    }

    fn guard_bytes(&self, start: usize) -> Vec<u8> {
        (start..start + self.guard)
            .map(|at| self.pattern[at % self.pattern.len()])
            .collect()
    }
}
