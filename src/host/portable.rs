//! Host files that always have section headers: PE files, and ELF and COFF objects.

use object::{
    File, FileKind, Object, ObjectSection, ObjectSymbol, Relocation, RelocationKind,
    RelocationTarget, SectionKind,
};
use rustc_hash::FxHashMap;

use super::memory::{Relocations, Segment};
use super::{AddressSpace, ELF_MAGIC, Host, Region, Result, Section};

/// Where an object is taken to be loaded. Not 0, which would read as a null pointer.
const OBJECT_BASE: u64 = 0x1000;

pub(crate) fn is_pe(bytes: &[u8]) -> bool {
    bytes.starts_with(b"MZ")
}

pub(crate) fn is_coff(bytes: &[u8]) -> bool {
    // A machine number is a weak magic; an object also has no optional header.
    let has_no_optional_header = bytes.get(16..18) == Some(&[0, 0]);
    match FileKind::parse(bytes) {
        Ok(FileKind::Coff) => has_no_optional_header,
        kind => kind == Ok(FileKind::CoffBig),
    }
}

/// A PE file. Its pointers are complete, so its base relocations do not matter.
pub(super) fn parse_linked(file: Region<'_>) -> Result<Host<'_>> {
    let sections = sections(file, &headers(file)?, |section, _| section.address())?;
    let segments = segments(file, &sections, |section| !section.is_code);
    Ok(Host {
        memory: AddressSpace::new(file, segments)?,
        sections,
        is_linked: true,
        damage: None,
    })
}

/// An object, laid out in memory as it is in the file.
pub(super) fn parse_object(file: Region<'_>) -> Result<Host<'_>> {
    let object = headers(file)?;
    let sections = sections(file, &object, |_, offset| OBJECT_BASE + offset)?;
    let pointers = pointers(file, &object);
    let mut slots: Vec<u64> = pointers.keys().copied().collect();
    slots.sort_unstable();
    let segments = segments(file, &sections, |section| {
        let next = slots.get(slots.partition_point(|&slot| slot < section.address));
        next.is_some_and(|slot| slot - section.address < section.data.len())
    });
    Ok(Host {
        memory: AddressSpace::new(file, segments)?.relocated(Relocations::Listed(pointers)),
        sections,
        is_linked: false,
        damage: None,
    })
}

fn headers(file: Region<'_>) -> Result<File<'_>> {
    File::parse(file.bytes()).map_err(|error| {
        let is_elf = file.bytes().starts_with(ELF_MAGIC);
        let what = if is_elf {
            "the ELF headers"
        } else {
            "the PE or COFF headers"
        };
        file.error(0, what, error.to_string())
    })
}

fn sections<'a>(
    file: Region<'a>,
    object: &File<'a>,
    address: impl Fn(&object::Section, u64) -> u64,
) -> Result<Vec<Section<'a>>> {
    let stored = object
        .sections()
        .filter_map(|it| Some((it.file_range()?, it)));
    let stored = stored.filter(|((_, size), _)| *size > 0);
    let sections = stored.map(|((offset, size), section)| {
        let data = file.slice(offset, size, "a section")?;
        let unnamed = |error: object::Error| data.error(0, "a section", error.to_string());
        Ok(Section {
            name: section.name_bytes().map_err(unnamed)?,
            address: address(&section, offset),
            data,
            is_code: section.kind() == SectionKind::Text,
        })
    });
    sections.collect()
}

fn segments(
    file: Region,
    sections: &[Section],
    holds_pointers: impl Fn(&Section) -> bool,
) -> Vec<Segment> {
    let segment = |section: &Section| Segment {
        address: section.address,
        offset: (section.data.range().start - file.range().start) as u64,
        size: section.data.len(),
        holds_pointers: holds_pointers(section),
    };
    sections.iter().map(segment).collect()
}

/// The value of each pointer from an object's data to something in the same object.
fn pointers(file: Region, object: &File) -> FxHashMap<u64, u64> {
    use SectionKind::{Data, ReadOnlyData, ReadOnlyDataWithRel};
    let is_data =
        |it: &object::Section| matches!(it.kind(), Data | ReadOnlyData | ReadOnlyDataWithRel);
    let relocations = object.sections().filter(is_data).flat_map(|section| {
        let start = section.file_range().map_or(0, |(start, _)| start);
        let relocations = section.relocations();
        relocations.map(move |(at, relocation)| (start.wrapping_add(at), relocation))
    });
    // Sections can share one table of relocations, and real ones never have more than this.
    let relocations = relocations.take(file.bytes().len());
    let pointers = relocations.filter_map(|(slot, relocation)| {
        let target = target_offset(file, object, slot, &relocation)?;
        Some((
            slot.checked_add(OBJECT_BASE)?,
            target.checked_add(OBJECT_BASE)?,
        ))
    });
    pointers.collect()
}

fn target_offset(file: Region, object: &File, slot: u64, relocation: &Relocation) -> Option<u64> {
    let (RelocationKind::Absolute, 64, RelocationTarget::Symbol(symbol)) =
        (relocation.kind(), relocation.size(), relocation.target())
    else {
        return None;
    };
    let symbol = object.symbol_by_index(symbol).ok()?;
    let section = object.section_by_index(symbol.section_index()?).ok()?;
    let in_section = symbol.address().checked_sub(section.address())?;
    let stored = file.u64(slot, "a pointer").ok()?;
    let implicit = if relocation.has_implicit_addend() {
        stored
    } else {
        0
    };
    let target = section.file_range()?.0.checked_add(in_section)?;
    Some(
        target
            .wrapping_add(implicit)
            .wrapping_add_signed(relocation.addend()),
    )
}
