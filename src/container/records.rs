//! The image records that a SYCL program hands to its runtime: C structures in the host's data.
//!
//! A list header points to records, and a record to its code, entries and property sets. No
//! symbol or section leads to the header, so it is found by its shape.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::property::{self, EXPORTED_SYMBOLS, Property, PropertySet, Value};
use super::{Code, DEVICE_TARGETS, Label, Packed, PropertySource, Walk, target_of};
use crate::host::{AddressSpace, Place, Problem, Region, Result, within};
use crate::limits::MAX_PROPERTIES;

const LIST: &str = "a list of images";
const RECORD: &str = "the image record";
const LIST_HEADER_SIZE: u64 = 32;
/// Fewer records than this are read before threads would have started.
const PARALLEL_RECORDS: usize = 128;
const SET_SIZE: u64 = 24;
const PROPERTY_SIZE: u64 = 32;
/// SYCL's offload kind, in DPC++ and in LLVM.
const SYCL_KINDS: [u8; 2] = [4, 8];
/// The second word of an entry in the newer layout: version 1, kind 8, no flags.
const NEW_ENTRY_MARK: u64 = 0x0008_0001;

/// Where a version of the record keeps its fields.
#[derive(Clone, Copy)]
struct Layout {
    version: u16,
    size: u64,
    /// The code's two pointers. Those of the entries and of the property sets follow.
    code: u64,
}

const LAYOUTS: [Layout; 2] = [
    Layout {
        version: 2,
        size: 96,
        code: 48,
    },
    Layout {
        version: 3,
        size: 80,
        code: 32,
    },
];

/// Reads every list of images outside the file ranges in `skipped`, which are in order.
/// Gives the address of each record's code.
pub(super) fn read_all(
    memory: &Arc<AddressSpace>,
    skipped: &[Range<usize>],
    walk: &mut Walk,
) -> Result<Vec<u64>> {
    let mut code_addresses = Vec::new();
    for header in memory.data().flat_map(|data| list_headers(data, skipped)) {
        walk.past_damage(|walk| read_list(memory, header, &mut code_addresses, walk))?;
    }
    Ok(code_addresses)
}

fn list_headers<'a>(data: Place<'a>, skipped: &[Range<usize>]) -> Vec<Place<'a>> {
    let Range { start, end } = data.region.range();
    let mut headers = Vec::new();
    let mut from = start;
    let inside = skipped[skipped.partition_point(|it| it.start < start)..]
        .iter()
        .take_while(|it| it.start < end);
    for gap in inside.chain([&(end..end)]) {
        let padding = (data.address + (from.min(end) - start) as u64).wrapping_neg() % 8;
        let first = from - start + padding as usize;
        let part = data
            .region
            .bytes()
            .get(first..gap.start.saturating_sub(start));
        let words = part
            .unwrap_or_default()
            .as_chunks::<8>()
            .0
            .iter()
            .zip((first as u64..).step_by(8));
        let candidates = words.filter(|(word, _)| starts_a_list(u64::from_le_bytes(**word)));
        let candidates =
            candidates.filter_map(|(_, at)| data.slice(at, LIST_HEADER_SIZE, LIST).ok());
        headers.extend(candidates.filter(|header| ends_with_nulls(*header)));
        from = from.max(gap.end);
    }
    headers
}

/// Version 1, a count that is not 0, and zeros.
fn starts_a_list(word: u64) -> bool {
    word & !0xffff_0000 == 1 && word != 1
}

fn ends_with_nulls(header: Place) -> bool {
    header.pointer(16, LIST) == Ok(0) && header.pointer(24, LIST) == Ok(0)
}

fn read_list(
    memory: &Arc<AddressSpace>,
    header: Place,
    code_addresses: &mut Vec<u64>,
    walk: &mut Walk,
) -> Result<()> {
    let count = u64::from(header.region.u16(2, LIST)?);
    let address = header.pointer(8, LIST)?;
    let Some(first) = memory
        .at(address)
        .filter(|_| address != 0 && address.is_multiple_of(8))
    else {
        return Ok(());
    };
    // The last record vouches for a list whose first is damaged.
    let version_at = |at| {
        first
            .slice(at, 16, RECORD)
            .ok()
            .and_then(|it| sycl_version(memory, it))
    };
    let fits = |layout: &Layout| {
        [0, (count - 1) * layout.size]
            .into_iter()
            .any(|at| version_at(at) == Some(layout.version))
    };
    let Some(layout) = LAYOUTS.into_iter().find(fits) else {
        return match version_at(0) {
            Some(version) if names_a_target(first) => {
                Err(first
                    .region
                    .error(0, RECORD, Problem::Version(version.into())))
            }
            _ => Ok(()),
        };
    };
    let list = header.follow(8, count * layout.size, LIST)?;
    let records: Vec<_> = list.elements(layout.size, LIST)?.collect();
    let read = |record: &Place| read_record(memory, *record, layout);
    let images: Vec<_> = match records.len() {
        ..PARALLEL_RECORDS => records.iter().map(read).collect(),
        _ => records.par_iter().map(read).collect(),
    };
    for (record, image) in records.iter().zip(images) {
        code_addresses.push(record.pointer(layout.code, RECORD)?);
        walk.image(image)?;
    }
    Ok(())
}

/// The version of what starts like a SYCL record: a version, a kind, a format, zeros, a pointer.
fn sycl_version(memory: &AddressSpace, record: Place) -> Option<u16> {
    let &[low, high, kind, _, 0, 0, 0, 0] = record.region.bytes().first_chunk()? else {
        return None;
    };
    let target = record
        .pointer(8, RECORD)
        .ok()
        .filter(|&address| address != 0)?;
    memory.at(target)?;
    SYCL_KINDS
        .contains(&kind)
        .then_some(u16::from_le_bytes([low, high]))
}

fn names_a_target(record: Place) -> bool {
    let target = record.string(8, RECORD).ok().flatten().map(Region::bytes);
    let known = |target: &[u8]| {
        DEVICE_TARGETS
            .iter()
            .any(|it| target.starts_with(it.as_bytes()))
    };
    target.is_some_and(known)
}

fn read_record(memory: &Arc<AddressSpace>, record: Place, layout: Layout) -> Result<Packed> {
    let version = record.region.u16(0, RECORD)?;
    if version != layout.version {
        return Err(record
            .region
            .error(0, RECORD, Problem::Version(version.into())));
    }
    let text = |at, what| {
        Ok(record
            .string(at, what)?
            .map(Region::to_str)
            .unwrap_or_default())
    };
    let sets = LinkedSets {
        memory: Arc::clone(memory),
        slot: record.address + layout.code + 32,
    };
    let exported = exported_symbols(record.between(layout.code + 32, "the property sets")?)?;
    let mut kernels = entry_names(record.between(layout.code + 16, "the entries")?)?;
    let first_entry = kernels.first().map(|name| name.to_str());
    kernels.retain(|name| !exported.contains(name.bytes()));
    Ok(Packed {
        code: Code::detect(record.between(layout.code, "the code")?.region)?,
        label: Label {
            target: record.string(8, "the target")?.and_then(target_of),
            arch: None,
            compile_options: text(16, "the compile options")?,
            link_options: text(24, "the link options")?,
            // With no named entry, the runtime takes the image to offer all that its code has.
            kernels: first_entry
                .is_some()
                .then(|| kernels.into_iter().map(Region::to_str).collect()),
            first_entry,
            properties: PropertySource::Linked(sets),
        },
    })
}

/// The names of kernels and of exported functions.
fn entry_names(entries: Place<'_>) -> Result<Vec<Region<'_>>> {
    const WHAT: &str = "the entries";
    let is_new = !entries.region.is_empty() && entries.region.u64(8, WHAT)? == NEW_ENTRY_MARK;
    let (size, name) = if is_new { (56, 24) } else { (32, 8) };
    let mut names = Vec::new();
    for entry in entries.elements(size, WHAT)? {
        names.extend(
            entry
                .string(name, "an entry's name")?
                .filter(|it| !it.is_empty()),
        );
    }
    Ok(names)
}

fn exported_symbols(sets: Place<'_>) -> Result<FxHashSet<&[u8]>> {
    let mut symbols = FxHashSet::default();
    for set in sets.elements(SET_SIZE, "the property sets")? {
        if name_of(set, "a property set's name")?.bytes() == EXPORTED_SYMBOLS.as_bytes() {
            for property in properties_of(set)? {
                symbols.insert(name_of(property, "a property's name")?.bytes());
            }
        }
    }
    Ok(symbols)
}

fn name_of<'a>(named: Place<'a>, what: &'static str) -> Result<Region<'a>> {
    named
        .string(0, what)?
        .ok_or_else(|| named.region.error(0, what, Problem::Unmapped(0)))
}

fn properties_of(set: Place<'_>) -> Result<impl Iterator<Item = Place<'_>>> {
    set.between(8, "a property set")?
        .elements(PROPERTY_SIZE, "a property set")
}

/// The property sets of one record.
#[derive(Clone)]
pub(crate) struct LinkedSets {
    memory: Arc<AddressSpace>,
    /// The address of the record's two pointers to them.
    slot: u64,
}

impl LinkedSets {
    pub(super) fn read(&self) -> Result<Vec<PropertySet>> {
        const WHAT: &str = "the property sets";
        let slot = self
            .memory
            .at(self.slot)
            .expect("the record was read from this address");
        let mut count = 0;
        let mut read_counted = |place: Place| {
            count += 1;
            within(count, MAX_PROPERTIES, "properties")
                .map_err(|it| place.region.error(0, WHAT, it))?;
            read_property(place)
        };
        let sets = slot.between(0, WHAT)?.elements(SET_SIZE, WHAT)?.map(|set| {
            Ok(PropertySet {
                name: name_of(set, "a property set's name")?.to_str(),
                properties: properties_of(set)?
                    .map(&mut read_counted)
                    .collect::<Result<_>>()?,
            })
        });
        sets.collect()
    }
}

fn read_property(property: Place) -> Result<Property> {
    const WHAT: &str = "a property's value";
    let size = property.region.u64(24, WHAT)?;
    let value = match property.region.u32(16, WHAT)? {
        property::NUMBER => Value::Number(size as u32),
        property::BYTES => {
            let stored = property.follow(8, size, WHAT)?.region;
            Value::from_counted(stored.to_bytes())
                .map_err(|problem| stored.error(0, WHAT, problem))?
        }
        property::C_STRING => Value::from_bytes(
            property
                .string(8, WHAT)?
                .map(Region::to_bytes)
                .unwrap_or_default(),
        ),
        other => {
            return Err(property
                .region
                .error(16, WHAT, format!("type {other} is unknown")));
        }
    };
    Ok(Property {
        key: name_of(property, "a property's name")?.to_str(),
        value,
        offset: property.region.range().start as u64,
    })
}
