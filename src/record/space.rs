//! One process's device memory: which allocation a handle or an address means.

use std::collections::{BTreeMap, HashMap};

use super::protocol::{Handle, Place, Request, Storage};

/// The size of a device address.
pub(super) const ADDRESS: usize = size_of::<u64>();

#[derive(Clone, Copy)]
pub(super) struct Allocation {
    pub storage: Storage,
    pub len: usize,
    pub context: Handle,
    pub serial: Serial,
}

/// Tells apart allocations that had the same address in turn.
pub(super) type Serial = u64;

/// A byte of the allocation that starts at `base`.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Target {
    pub base: Place,
    pub serial: Serial,
    pub offset: usize,
}

#[derive(Default)]
pub(super) struct Space {
    allocations: BTreeMap<Place, Allocation>,
    /// Each sub-buffer's parent and origin.
    sub_buffers: HashMap<Handle, (Handle, usize)>,
    allocated: Serial,
}

impl Space {
    pub fn allocate(&mut self, base: Place, storage: Storage, len: usize, context: Handle) {
        self.allocated += 1;
        self.allocations.insert(
            base,
            Allocation {
                storage,
                len,
                context,
                serial: self.allocated,
            },
        );
    }

    pub fn subdivide(&mut self, handle: Handle, parent: Handle, origin: usize) {
        self.sub_buffers.insert(handle, (parent, origin));
    }

    pub fn release(&mut self, base: Place) -> Option<Allocation> {
        if let Place::Buffer { handle, .. } = base {
            self.sub_buffers.remove(&handle);
        }
        self.allocations.remove(&base)
    }

    /// The allocation of a [`Target`] that this space gave.
    pub fn allocation(&self, base: Place) -> Allocation {
        self.allocations[&base]
    }

    /// The request for all of an allocation's bytes.
    pub fn contents(&self, base: Place) -> Request {
        let Allocation { storage, len, .. } = self.allocation(base);
        Request::Read {
            at: base,
            storage,
            len,
        }
    }

    /// Where `place` lies. As in C++, the address just past an allocation belongs to it.
    pub fn find(&self, place: Place) -> Option<Target> {
        let (base, offset) = match place {
            Place::Address { address } => match self.allocations.range(..=place).next_back()? {
                (&base @ Place::Address { address: start }, _) => (base, address - start),
                _ => return None,
            },
            Place::Buffer { handle, offset } => {
                let (handle, origin) = self
                    .sub_buffers
                    .get(&handle)
                    .copied()
                    .unwrap_or((handle, 0));
                (
                    Place::Buffer { handle, offset: 0 },
                    offset.checked_add(origin)?,
                )
            }
        };
        let &Allocation { len, serial, .. } = self.allocations.get(&base)?;
        (offset <= len).then_some(Target {
            base,
            serial,
            offset,
        })
    }

    /// Where `place` lies, if `len` bytes from there are all in one allocation.
    pub fn find_span(&self, place: Place, len: usize) -> Option<Target> {
        self.find(place)
            .filter(|target| len <= self.allocation(target.base).len - target.offset)
    }

    /// What a kernel in `context` reaches at `address`.
    pub fn find_address(&self, address: usize, context: Handle) -> Option<Target> {
        let target = self.find(Place::Address { address })?;
        (self.allocation(target.base).context == context).then_some(target)
    }

    /// The aligned words of `bytes` that are addresses, with where each stands.
    pub fn addresses_in<'a>(
        &'a self,
        bytes: &'a [u8],
        context: Handle,
    ) -> impl Iterator<Item = (usize, Target)> + 'a {
        // Nearly all data lies outside the span of all addresses, and is spared the search.
        let mut extents = self
            .allocations
            .range(
                ..=Place::Address {
                    address: usize::MAX,
                },
            )
            .filter_map(|(base, allocation)| match base {
                Place::Address { address } => Some((*address, address + allocation.len)),
                Place::Buffer { .. } => None,
            });
        let (lowest, first_end) = extents.next().unwrap_or((usize::MAX, 0));
        let span = lowest..=extents.next_back().map_or(first_end, |(_, end)| end);
        let words = bytes
            .as_chunks::<ADDRESS>()
            .0
            .iter()
            .map(|word| usize::from_le_bytes(*word));
        let candidates = words
            .enumerate()
            .filter(move |(_, word)| span.contains(word));
        candidates.filter_map(move |(index, word)| {
            Some((index * ADDRESS, self.find_address(word, context)?))
        })
    }
}
