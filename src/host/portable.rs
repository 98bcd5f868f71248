//! Host files that always have section headers: PE files, and ELF and COFF objects.

use object::{
    File, FileKind, Object, ObjectSection, ObjectSymbol, Relocation, RelocationKind,
    RelocationTarget, SectionKind,
};
use rustc_hash::FxHashMap;

use super::memory::{Relocations, Segment};
use super::{AddressSpace, ELF_MAGIC, Host, Region, Result, Section};

/// Where an object's section is taken to be loaded. Spreading the file's offsets out aligns every
/// section, which COFF does not do, and keeps them apart.
fn object_address(file_offset: u64) -> u64 {
    file_offset.wrapping_mul(16)
}

pub(crate) fn is_pe(bytes: &[u8]) -> bool {
    const SIGNATURE_OFFSET: usize = 0x3c;
    let offset = bytes.get(SIGNATURE_OFFSET..).and_then(<[u8]>::first_chunk);
    let signature = offset.and_then(|offset| bytes.get(u32::from_le_bytes(*offset) as usize..));
    bytes.starts_with(b"MZ") && signature.is_some_and(|it| it.starts_with(b"PE\0\0"))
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
    let headers = headers(file)?;
    let sections = sections(file, &headers, |section, _| section.address())?;
    let end = match &headers {
        File::Pe64(pe) => pe.section_table().max_section_file_offset(),
        _ => 0,
    };
    let segments = segments(file, &sections, |section| !section.is_code);
    Ok(Host {
        memory: AddressSpace::new(file, segments)?,
        sections,
        is_linked: true,
        damage: file.slice(0, end, "the PE file").err(),
    })
}

/// An object, with its relocations applied as a linker would.
pub(super) fn parse_object(file: Region<'_>) -> Result<Host<'_>> {
    let object = headers(file)?;
    let sections = sections(file, &object, |_, offset| object_address(offset))?;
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
        section
            .relocations()
            .map(move |(at, relocation)| (start, at, relocation))
    });
    // Sections can share one table of relocations, and real ones never have more than this.
    let relocations = relocations.take(file.bytes().len());
    let pointers = relocations.filter_map(|(start, at, relocation)| {
        let stored = file.u64(start.checked_add(at)?, "a pointer").ok()?;
        Some((
            object_address(start).wrapping_add(at),
            target(object, &relocation, stored)?,
        ))
    });
    pointers.collect()
}

fn target(object: &File, relocation: &Relocation, stored: u64) -> Option<u64> {
    let (RelocationKind::Absolute, 64, RelocationTarget::Symbol(symbol)) =
        (relocation.kind(), relocation.size(), relocation.target())
    else {
        return None;
    };
    let symbol = object.symbol_by_index(symbol).ok()?;
    let section = object.section_by_index(symbol.section_index()?).ok()?;
    let in_section = symbol.address().checked_sub(section.address())?;
    let implicit = if relocation.has_implicit_addend() {
        stored
    } else {
        0
    };
    let target = object_address(section.file_range()?.0).wrapping_add(in_section);
    Some(
        target
            .wrapping_add(implicit)
            .wrapping_add_signed(relocation.addend()),
    )
}
