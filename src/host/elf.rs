//! Linked 64-bit ELF files, which need neither section headers nor symbols.

use object::elf;

use super::memory::{Rela, Relocations, Segment};
use super::{AddressSpace, Host, Problem, Region, Result, Section};

pub(crate) const ELF_MAGIC: &[u8] = b"\x7fELF";
/// The class and byte order that follow the magic: 64-bit, little-endian.
const ELF64_LITTLE: &[u8] = &[2, 1];

const HEADER: &str = "the ELF header";
const HEADER_SIZE: u64 = 64;
const PROGRAM_HEADER_SIZE: usize = 56;
const SECTION_HEADER_SIZE: usize = 64;
const DYNAMIC_ENTRY_SIZE: usize = 16;
const RELA_SIZE: u64 = size_of::<Rela>() as u64;

/// What the start of a 64-bit little-endian ELF file says that it is.
#[derive(Clone, Copy)]
pub(crate) struct ElfIdentity {
    pub file_type: u16,
    pub machine: u16,
}

impl ElfIdentity {
    pub fn of(bytes: &[u8]) -> Option<Self> {
        let header = bytes.first_chunk::<20>()?;
        let class = header.strip_prefix(ELF_MAGIC)?;
        class.starts_with(ELF64_LITTLE).then(|| Self {
            file_type: u16::from_le_bytes([header[16], header[17]]),
            machine: u16::from_le_bytes([header[18], header[19]]),
        })
    }

    pub(super) fn is_linked(self) -> bool {
        self.file_type == elf::ET_EXEC.0 || self.file_type == elf::ET_DYN.0
    }
}

pub(super) fn parse_linked(file: Region<'_>) -> Result<Host<'_>> {
    let header = file.slice(0, HEADER_SIZE, HEADER)?;
    let memory = address_space(file, header)?;
    let (sections, damage) = match elf_sections(file) {
        Ok(sections) => (sections, None),
        Err(error) => (Vec::new(), Some(error)),
    };
    Ok(Host {
        sections,
        memory,
        is_linked: true,
        damage,
    })
}

fn address_space(file: Region, header: Region) -> Result<AddressSpace> {
    const WHAT: &str = "the program headers";
    let (at, count) = (header.u64(32, HEADER)?, header.u16(56, HEADER)?);
    let headers = file.table::<PROGRAM_HEADER_SIZE>(at, count.into(), WHAT)?;
    let of_type = |wanted: elf::ProgramType| {
        let headers = headers.clone();
        headers.filter(move |header| header.u32(0, WHAT) == Ok(wanted.0))
    };
    let dynamic = match of_type(elf::PT_DYNAMIC).next() {
        Some(header) => Dynamic::parse(file, header.u64(8, WHAT)?, header.u64(32, WHAT)?)?,
        None => Dynamic::default(),
    };
    // A file that loads at any address has pointers only where the loader may write them.
    let pointers_anywhere = header.u16(16, HEADER)? == elf::ET_EXEC.0 || dynamic.relocates_text;
    let segments = of_type(elf::PT_LOAD).map(|header| {
        Ok(Segment {
            offset: header.u64(8, WHAT)?,
            address: header.u64(16, WHAT)?,
            size: header.u64(32, WHAT)?,
            holds_pointers: pointers_anywhere || header.u32(4, WHAT)? & elf::PF_W.0 != 0,
        })
    });
    let memory = AddressSpace::new(file, segments.collect::<Result<_>>()?)?;
    if dynamic.rela_size == 0 {
        return Ok(memory);
    }
    let relocations = dynamic.relocations(file, &memory, header.u16(18, HEADER)?)?;
    Ok(memory.relocated(relocations))
}

/// What the dynamic table says about relocations.
#[derive(Default)]
struct Dynamic {
    offset: u64,
    rela_address: u64,
    rela_size: u64,
    relocates_text: bool,
}

impl Dynamic {
    fn parse(file: Region, offset: u64, size: u64) -> Result<Self> {
        const WHAT: &str = "the dynamic table";
        let mut dynamic = Self {
            offset,
            ..Self::default()
        };
        if size == 0 {
            return Ok(dynamic);
        }
        for entry in
            file.table::<DYNAMIC_ENTRY_SIZE>(offset, size / DYNAMIC_ENTRY_SIZE as u64, WHAT)?
        {
            let value = entry.u64(8, WHAT)?;
            match elf::DynamicTag(entry.u64(0, WHAT)?.cast_signed()) {
                elf::DT_NULL => break,
                elf::DT_RELA => dynamic.rela_address = value,
                elf::DT_RELASZ => dynamic.rela_size = value,
                elf::DT_TEXTREL => dynamic.relocates_text = true,
                elf::DT_FLAGS => dynamic.relocates_text |= value & elf::DF_TEXTREL.0 != 0,
                _ => {}
            }
        }
        Ok(dynamic)
    }

    fn relocations(
        &self,
        file: Region,
        memory: &AddressSpace,
        machine: u16,
    ) -> Result<Relocations> {
        const WHAT: &str = "the dynamic relocations";
        let unmapped = || file.error(self.offset, WHAT, Problem::Unmapped(self.rela_address));
        let table = memory.at(self.rela_address).ok_or_else(unmapped)?.region;
        let table = table.slice(0, self.rela_size / RELA_SIZE * RELA_SIZE, WHAT)?;
        let all: &[Rela] = bytemuck::cast_slice(table.bytes());
        let relative = u64::from(relative_type(machine).0).to_le_bytes();
        let is_relative = |rela: &&Rela| rela[1] == relative;
        let address = |rela: &Rela| u64::from_le_bytes(rela[0]);

        // Linkers put the relative ones first and sort them, unless told `-z nocombreloc`.
        let (first, rest) = all.split_at(all.iter().take_while(is_relative).count());
        if first.is_sorted_by_key(address) && !rest.iter().any(|rela| is_relative(&rela)) {
            let sorted = table.part(bytemuck::cast_slice(first));
            return Ok(Relocations::Sorted(sorted.to_span()));
        }
        let values = all.iter().filter(is_relative);
        let values = values.map(|rela| (address(rela), u64::from_le_bytes(rela[2])));
        Ok(Relocations::Listed(values.collect()))
    }
}

fn relative_type(machine: u16) -> elf::RelocationType {
    match elf::Machine(machine) {
        elf::EM_AARCH64 => elf::R_AARCH64_RELATIVE,
        elf::EM_PPC64 => elf::R_PPC64_RELATIVE,
        elf::EM_RISCV => elf::R_RISCV_RELATIVE,
        _ => elf::R_X86_64_RELATIVE,
    }
}

/// The sections of a 64-bit little-endian file, however odd the rest of its header is.
pub(crate) fn elf_sections(file: Region<'_>) -> Result<Vec<Section<'_>>> {
    const WHAT: &str = "the section headers";
    let header = file.slice(0, HEADER_SIZE, HEADER)?;
    let at = header.u64(40, HEADER)?;
    if at == 0 {
        return Ok(Vec::new());
    }
    // Numbers too large for the ELF header are in the first section header.
    let first = file.slice(at, SECTION_HEADER_SIZE as u64, WHAT);
    let count = match header.u16(60, HEADER)? {
        0 => first.clone()?.u64(32, WHAT)?,
        count => count.into(),
    };
    let names = match header.u16(62, HEADER)? {
        index if index == elf::SHN_XINDEX.0 => first?.u32(40, WHAT)?,
        index => index.into(),
    };
    let headers = file.table::<SECTION_HEADER_SIZE>(at, count, WHAT)?;
    if names == 0 {
        return Ok(Vec::new());
    }
    let missing = || file.error(at, WHAT, "the section of names is not among them");
    let names = headers.clone().nth(names as usize).ok_or_else(missing)?;
    let names = names.extent(24, file, "the section names")?;
    // Intel's CPU driver gives its sections the null type, so only the first is surely empty.
    let is_stored = |header: &Region| header.u32(4, WHAT) != Ok(elf::SHT_NOBITS.0);
    let sections = headers.skip(1).filter(is_stored).map(|header| {
        Ok(Section {
            name: names
                .c_string(header.u32(0, WHAT)?.into(), "a section's name")?
                .bytes(),
            is_code: header.u64(8, WHAT)? & elf::SHF_EXECINSTR.0 != 0,
            address: header.u64(16, WHAT)?,
            data: header.extent(24, file, "a section")?,
        })
    });
    sections.collect()
}
