//! Finds the device code in a host file: in image records, and in the sections that compilers name.

use std::ops::Range;
use std::sync::Arc;

use super::format::Kind;
use super::{Format, Label, Walk, bundle, fatbin, offload_binary, records};
use crate::host::{AddressSpace, Host, Region, Result, Section, elf_sections};

/// Sections of wrappers. A linked PE file cuts these names to eight bytes.
const WRAPPER_SECTIONS: [&str; 4] = [
    ".llvm.offloading",
    ".hip_fatbin",
    ".nv_fatbin",
    "__nv_relfatbin",
];
const PE_NAME_LEN: usize = 8;
/// Lists the address and size of each image, for tools.
const IMAGE_INDEX: &[u8] = b".tgtimg";
/// The sections of Intel's OpenMP container that hold its modules.
const OPENMP_MODULE: &[u8] = b"__openmp_offload_spirv_";

const UNRECORDED: &str = "no readable image record describes it";

pub(super) fn read_host(file: Region, walk: &mut Walk) -> Result<()> {
    let Host {
        sections,
        memory,
        is_linked,
        damage,
    } = Host::parse(file)?;
    let memory = Arc::new(memory);
    let mut recorded = records::read_all(&memory, &without_records(&sections), walk)?;
    recorded.sort_unstable();
    for section in &sections {
        walk.past_damage(|walk| match section.name {
            IMAGE_INDEX => read_unrecorded(&memory, section, &recorded, walk),
            _ => read_section(section, is_linked, &recorded, walk),
        })?;
    }
    if sections.is_empty() && recorded.is_empty() {
        search_for_wrappers(file, |_| false, walk)?;
    }
    damage.map_or(Ok(()), Err)
}

/// The large parts of a file that need no search for records, in order.
fn without_records(sections: &[Section]) -> Vec<Range<usize>> {
    let is_device_code = |it: &Section| bundle_id(it).is_some() || holds_wrappers(it);
    let skipped = sections
        .iter()
        .filter(|it| it.is_code || is_device_code(it));
    let mut ranges: Vec<_> = skipped.map(|section| section.data.range()).collect();
    ranges.sort_unstable_by_key(|range| range.start);
    ranges
}

fn bundle_id<'a>(section: &Section<'a>) -> Option<&'a [u8]> {
    section.name.strip_prefix(bundle::MAGIC)
}

fn holds_wrappers(section: &Section) -> bool {
    let is_cut = section.name.len() == PE_NAME_LEN;
    WRAPPER_SECTIONS
        .iter()
        .map(|name| name.as_bytes())
        .any(|name| section.name == name || is_cut && name.starts_with(section.name))
}

/// `recorded` has the addresses of the code that records have already given, in order.
fn read_section(
    section: &Section,
    is_linked: bool,
    recorded: &[u64],
    walk: &mut Walk,
) -> Result<()> {
    let is_loaded = section.address != 0;
    let next = recorded.get(recorded.partition_point(|&code| code < section.address));
    let has_recorded =
        is_loaded && next.is_some_and(|code| code - section.address < section.data.len());
    if holds_wrappers(section) {
        walk.visit(section.data)?;
        if !has_recorded {
            return walk.wrappers(section.data);
        }
        // LLVM puts bare SYCL images and wrapped OpenMP ones in one section.
        let is_recorded = |at| {
            recorded
                .binary_search(&section.address.wrapping_add(at))
                .is_ok()
        };
        return search_for_wrappers(section.data, is_recorded, walk);
    }
    match bundle_id(section) {
        Some(_) if has_recorded => Ok(()),
        Some(id) if !(is_linked && is_loaded) => bundle::read_entry(id, section.data, walk),
        Some(id) if id.starts_with(b"sycl") => {
            Err(section.data.error(0, "the device code", UNRECORDED))
        }
        _ => Ok(()),
    }
}

/// Reads the images that the index lists and no SYCL record does. Those of OpenMP have none.
fn read_unrecorded(
    memory: &AddressSpace,
    index: &Section,
    recorded: &[u64],
    walk: &mut Walk,
) -> Result<()> {
    const WHAT: &str = "the index of images";
    const ENTRY_SIZE: u64 = 16;
    let Some(entries) = memory.at(index.address) else {
        return Ok(());
    };
    for entry in entries
        .slice(0, index.data.len(), WHAT)?
        .elements(ENTRY_SIZE, WHAT)?
    {
        let address = entry.pointer(0, WHAT)?;
        if address == 0 || recorded.binary_search(&address).is_ok() {
            continue;
        }
        let code = entry
            .follow(0, entry.region.u64(8, WHAT)?, WHAT)
            .map(|code| code.region);
        match code {
            Ok(code) if Kind::of(code.bytes()) == Some(Kind::Host) => {
                walk.payload(code, Label::default())?
            }
            // Without its properties a SYCL image would run with the wrong arguments.
            _ => return Err(entry.region.error(0, "an indexed image", UNRECORDED)),
        }
    }
    Ok(())
}

/// Where no section header bounds them, wrappers are found by how they start.
fn search_for_wrappers(file: Region, is_read: impl Fn(u64) -> bool, walk: &mut Walk) -> Result<()> {
    let starts = [
        offload_binary::starts_at,
        bundle::starts_at,
        fatbin::starts_at,
    ];
    let mut at = 0;
    while at < file.len() {
        let rest = file.rest(at, "a container")?;
        let is_wrapper = starts.iter().any(|starts_at| starts_at(rest.bytes()));
        let len = if is_wrapper && !is_read(at) {
            walk.wrapper(rest)?
        } else {
            1
        };
        at = (at + len).next_multiple_of(8);
    }
    Ok(())
}

/// The SPIR-V modules in the ELF container that OpenMP compilers for Intel GPUs put around them.
pub(super) fn openmp_modules(image: Region<'_>) -> Option<Vec<Region<'_>>> {
    let is_elf = matches!(Format::of(image.bytes()), Format::Elf | Format::IntelGpu);
    let sections = is_elf.then(|| elf_sections(image))?.ok()?;
    let modules = sections
        .iter()
        .filter(|section| section.name.starts_with(OPENMP_MODULE));
    Some(Vec::from_iter(modules.map(|section| section.data))).filter(|it| !it.is_empty())
}
