//! A host file's data as it would lie in memory, so that its pointers can be followed.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::FxHashMap;

use super::{Problem, Region, Result, Span, within};
use crate::limits::MAX_SHARING;

/// Bytes of the file that are loaded at `address`.
pub(super) struct Segment {
    pub address: u64,
    pub offset: u64,
    pub size: u64,
    /// Whether a pointer stored here can be right once the file is loaded.
    pub holds_pointers: bool,
}

/// An ELF relocation with an addend: its slot's address, its type and its value.
pub(super) type Rela = [[u8; 8]; 3];

/// The values that a loader or linker would write into pointer slots.
pub(super) enum Relocations {
    /// Relative relocations in the file, in order of address. A slot that is not zero already
    /// holds its relocation's value: GNU ld writes both, and lld only the relocation.
    Sorted(Span),
    /// Values by the address of their slot.
    Listed(FxHashMap<u64, u64>),
}

pub(crate) struct AddressSpace {
    file: Span,
    /// In order of address, and each inside the file.
    segments: Vec<Segment>,
    relocations: Relocations,
    /// Bytes reached through pointers so far. Pointers can share bytes, so the file's size alone
    /// does not bound the work.
    reached: AtomicU64,
}

impl AddressSpace {
    pub(super) fn new(file: Region, mut segments: Vec<Segment>) -> Result<Self> {
        segments.retain(|segment| segment.size > 0);
        for segment in &segments {
            file.slice(segment.offset, segment.size, "a loaded segment")?;
            if segment.address.checked_add(segment.size).is_none() {
                let problem = Problem::Unmapped(segment.address);
                return Err(file.error(segment.offset, "a loaded segment", problem));
            }
        }
        let total = segments.iter().map(|segment| segment.size).sum();
        check_sharing(total, file.len())
            .map_err(|problem| file.error(0, "the segments", problem))?;
        segments.sort_by_key(|segment| segment.address);
        Ok(Self {
            file: file.to_span(),
            segments,
            relocations: Relocations::Listed(FxHashMap::default()),
            reached: AtomicU64::new(0),
        })
    }

    pub(super) fn relocated(self, relocations: Relocations) -> Self {
        Self {
            relocations,
            ..self
        }
    }

    /// Everything from `address` to the end of its segment.
    pub fn at(&self, address: u64) -> Option<Place<'_>> {
        let after = self.segments.partition_point(|it| it.address <= address);
        let segment = &self.segments[after.checked_sub(1)?];
        let at = address - segment.address;
        (at < segment.size).then(|| self.place(segment, at..segment.size))
    }

    /// The segments that can hold pointers.
    pub fn data(&self) -> impl Iterator<Item = Place<'_>> {
        let segments = self.segments.iter().filter(|it| it.holds_pointers);
        segments.map(|segment| self.place(segment, 0..segment.size))
    }

    fn place(&self, segment: &Segment, part: Range<u64>) -> Place<'_> {
        let file = self.file.region();
        let range = (segment.offset + part.start) as usize..(segment.offset + part.end) as usize;
        Place {
            space: self,
            address: segment.address + part.start,
            region: file.part(&file.bytes()[range]),
        }
    }

    fn relocate(&self, address: u64, stored: u64) -> u64 {
        match &self.relocations {
            Relocations::Sorted(_) if stored != 0 => stored,
            Relocations::Sorted(table) => {
                let table: &[Rela] = bytemuck::cast_slice(table.region().bytes());
                let found = table.binary_search_by_key(&address, |it| u64::from_le_bytes(it[0]));
                found.map_or(0, |index| u64::from_le_bytes(table[index][2]))
            }
            Relocations::Listed(values) => values.get(&address).copied().unwrap_or(stored),
        }
    }
}

/// Refuses to have `reached` many more bytes than a file of `size` has.
pub(crate) fn check_sharing(reached: u64, size: u64) -> std::result::Result<(), Problem> {
    within(
        reached.div_ceil(size.max(1)),
        MAX_SHARING,
        "references to each byte of the file",
    )
}

/// A region together with its address.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    space: &'a AddressSpace,
    pub address: u64,
    pub region: Region<'a>,
}

impl<'a> Place<'a> {
    pub fn slice(self, at: u64, len: u64, what: &'static str) -> Result<Self> {
        Ok(Self {
            region: self.region.slice(at, len, what)?,
            address: self.address + at,
            ..self
        })
    }

    /// The value of the pointer at `at`.
    pub fn pointer(self, at: u64, what: &'static str) -> Result<u64> {
        let stored = self.region.u64(at, what)?;
        Ok(self.space.relocate(self.address + at, stored))
    }

    /// The `len` bytes that the pointer at `at` points to.
    pub fn follow(self, at: u64, len: u64, what: &'static str) -> Result<Self> {
        let target = self.target(self.pointer(at, what)?, at, what)?;
        let target = target.slice(0, len, what)?;
        self.count(len, at, what)?;
        Ok(target)
    }

    /// The string that the pointer at `at` points to, unless the pointer is null.
    pub fn string(self, at: u64, what: &'static str) -> Result<Option<Region<'a>>> {
        let address = self.pointer(at, what)?;
        if address == 0 {
            return Ok(None);
        }
        let string = self.target(address, at, what)?.region.c_string(0, what)?;
        self.count(string.len(), at, what)?;
        Ok(Some(string))
    }

    /// The bytes between the two pointers at `at`.
    pub fn between(self, at: u64, what: &'static str) -> Result<Self> {
        let (begin, end) = (self.pointer(at, what)?, self.pointer(at + 8, what)?);
        match end.checked_sub(begin) {
            None => Err(self.region.error(at, what, "it ends before it begins")),
            Some(0) => self.slice(at, 0, what),
            Some(len) => self.follow(at, len, what),
        }
    }

    /// This array's elements of `size` bytes.
    pub fn elements(self, size: u64, what: &'static str) -> Result<impl Iterator<Item = Self>> {
        let len = self.region.len();
        if !len.is_multiple_of(size) {
            let problem = format!("{len} bytes are not a whole number of {size}-byte records");
            return Err(self.region.error(0, what, problem));
        }
        let elements = self.region.bytes().chunks_exact(size as usize).zip(0..);
        Ok(elements.map(move |(bytes, index)| Self {
            address: self.address + index * size,
            region: self.region.part(bytes),
            ..self
        }))
    }

    fn target(self, address: u64, at: u64, what: &'static str) -> Result<Self> {
        let target = self.space.at(address).filter(|_| address != 0);
        target.ok_or_else(|| self.region.error(at, what, Problem::Unmapped(address)))
    }

    fn count(self, len: u64, at: u64, what: &'static str) -> Result<()> {
        let reached = self.space.reached.fetch_add(len, Ordering::Relaxed) + len;
        check_sharing(reached, self.space.file.region().len())
            .map_err(|problem| self.region.error(at, what, problem))
    }
}
