//! The kernels and architecture of machine code, from its ELF symbols, sections and notes.

use object::read::elf::{ElfFile64, ElfSymbol64, FileHeader};
use object::{Architecture, LittleEndian, Object, ObjectSection, ObjectSymbol};

use super::{Description, Result, bitcode};
use crate::host::{Region, elf_sections};

type Elf<'a> = ElfFile64<'a, LittleEndian>;

/// In `st_other`, marks a CUDA function that the host can launch.
const STO_CUDA_ENTRY: u8 = 0x10;
/// From this ABI version on, a cubin's architecture is the second byte of its flags.
const CUDA_ABI_V2: u8 = 8;
const AMDGPU_TARGET_PREFIX: &[u8] = b"amdgcn-amd-amdhsa--";

pub(super) fn cubin(code: Region) -> Result<Description> {
    let elf = Elf::parse(code.bytes())?;
    let header = elf.elf_header();
    let [old, new, ..] = header.e_flags(LittleEndian).0.to_le_bytes();
    let sm = if header.e_ident.abi_version >= CUDA_ABI_V2 {
        new
    } else {
        old
    };
    let is_entry = |symbol: &ElfSymbol64<_>| {
        symbol.kind() == object::SymbolKind::Text
            && symbol.elf_symbol().st_other.0 & STO_CUDA_ENTRY != 0
    };
    let found = Description::of(Some("nvptx64"), Some(format!("sm_{sm}").into()));
    with_symbols(found, code, &elf, |symbol, name| {
        is_entry(symbol).then_some(name)
    })
}

pub(super) fn amdgpu(code: Region) -> Result<Description> {
    let elf = Elf::parse(code.bytes())?;
    let notes = elf
        .section_by_name(".note")
        .map(|it| it.data())
        .transpose()?;
    let arch = notes
        .and_then(amdgpu_arch)
        .map(|arch| code.part(arch).to_str());
    // Each kernel has a descriptor.
    with_symbols(
        Description::of(Some("amdgcn"), arch),
        code,
        &elf,
        |_, name| name.strip_suffix(b".kd"),
    )
}

/// The end of the target's string in the MessagePack metadata, whose length is the byte before it.
fn amdgpu_arch(notes: &[u8]) -> Option<&[u8]> {
    const FIXSTR: u8 = 0xa0;
    let start = memchr::memmem::find(notes, AMDGPU_TARGET_PREFIX)?;
    let len = *notes[..start].last()?;
    let len = len.checked_sub(FIXSTR).unwrap_or(len);
    notes.get(start + AMDGPU_TARGET_PREFIX.len()..start + usize::from(len))
}

pub(super) fn intel_cpu(code: Region) -> Result<Description> {
    let ir = intel_cpu_ir(code)?.map(bitcode::describe).transpose()?;
    Ok(Description {
        target: Some("spir64_x86_64".into()),
        arch: None,
        ..ir.unwrap_or_default()
    })
}

/// The bitcode that Intel's CPU driver keeps beside the machine code.
pub(super) fn intel_cpu_ir(code: Region<'_>) -> Result<Option<Region<'_>>> {
    let mut sections = elf_sections(code)?.into_iter();
    Ok(sections.find(|it| it.name == b".ocl.ir").map(|it| it.data))
}

/// OpenMP code for a host processor.
pub(super) fn openmp(code: Region) -> Result<Description> {
    let elf = Elf::parse(code.bytes())?;
    let is_kernel = |symbol: &ElfSymbol64<_>, name: &[u8]| {
        symbol.kind() == object::SymbolKind::Text
            && symbol.is_global()
            && name.starts_with(b"__omp_offloading_")
    };
    let target = match elf.architecture() {
        Architecture::X86_64 => Some("x86_64"),
        Architecture::Aarch64 => Some("aarch64"),
        _ => None,
    };
    with_symbols(Description::of(target, None), code, &elf, |symbol, name| {
        is_kernel(symbol, name).then_some(name)
    })
}

/// Adds the names that `kernel` makes of the symbols, or of the dynamic symbols of a stripped file.
fn with_symbols<'a>(
    mut found: Description,
    code: Region<'a>,
    elf: &Elf<'a>,
    kernel: impl Fn(&ElfSymbol64<'a, '_, LittleEndian>, &'a [u8]) -> Option<&'a [u8]>,
) -> Result<Description> {
    let symbols = if elf.symbol_table().is_some() {
        elf.symbols()
    } else {
        elf.dynamic_symbols()
    };
    for symbol in symbols.filter(|symbol| !symbol.is_undefined()) {
        if let Some(name) = kernel(&symbol, symbol.name_bytes()?) {
            found.add_kernel(code.part(name), code)?;
        }
    }
    Ok(found)
}
