//! Device memory.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::atomic::{AtomicU64, Ordering};

use super::context::Owned;
use super::{Context, Error, MemoryKind, Object, Place, Result};

/// One allocation. It must outlive the commands that use it.
#[derive(Debug)]
pub struct Memory {
    /// Sub-buffers by offset. Declared first, so that they are released before their parent.
    parts: BTreeMap<usize, Owned>,
    owned: Owned,
    kind: MemoryKind,
    len: usize,
    serial: u64,
}

/// A position in a [`Memory`] that a kernel can be given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pointer {
    pub(super) place: Place,
    /// Tells apart allocations to which the driver gave the same handle in turn.
    serial: u64,
}

impl Memory {
    /// Allocates `len` > 0 bytes, whose contents are undefined.
    pub fn new(context: &Context, kind: MemoryKind, len: usize) -> Result<Self> {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        let memory = context.backend().allocate(context.handle(), kind, len)?;
        Ok(Self {
            parts: BTreeMap::new(),
            owned: context.own(Object::Memory {
                context: context.handle(),
                kind,
                memory,
            }),
            kind,
            len,
            serial: SERIAL.fetch_add(1, Ordering::Relaxed),
        })
    }

    /// The position `offset` bytes in, for copies and fills.
    pub fn at(&self, offset: usize) -> Place {
        Place {
            kind: self.kind,
            memory: self.owned.handle(),
            offset,
        }
    }

    /// The position `offset` bytes in, for a kernel's parameter.
    pub fn pointer(&mut self, offset: usize) -> Result<Pointer> {
        let mut place = self.at(offset);
        if self.kind == MemoryKind::Buffer && offset != 0 {
            let context = &self.owned.context;
            if !offset.is_multiple_of(context.info().alignment) || offset >= self.len {
                return Err(Error::Unsupported(
                    "shared virtual memory, which a pointer at this offset needs",
                ));
            }
            let part = match self.parts.entry(offset) {
                Entry::Occupied(part) => part.into_mut(),
                Entry::Vacant(slot) => {
                    let memory =
                        context
                            .backend()
                            .sub_buffer(place.memory, offset, self.len - offset)?;
                    slot.insert(context.own(Object::Memory {
                        context: context.handle(),
                        kind: self.kind,
                        memory,
                    }))
                }
            };
            place = Place {
                memory: part.handle(),
                offset: 0,
                ..place
            };
        }
        Ok(Pointer {
            place,
            serial: self.serial,
        })
    }

    /// The device's address of the byte at `offset`, to store in a value or in other memory.
    pub fn address(&self, offset: usize) -> Result<u64> {
        match self.kind {
            MemoryKind::Buffer => Err(Error::Unsupported(
                "shared virtual memory, which an address inside a struct or a buffer needs",
            )),
            _ => Ok((self.owned.handle().0 + offset) as u64),
        }
    }
}
