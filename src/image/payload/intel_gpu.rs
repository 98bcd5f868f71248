//! The kernels and architecture of Intel GPU programs: ELF files of code sections (zebin), the
//! patch tokens that came before, and archives of either.

use super::Description;
use crate::container::PATCH_TOKEN_MAGIC;
use crate::host::{ELF_MAGIC, Region, Result, Str, archive, elf_sections};

const TARGET: Option<&str> = Some("spir64_gen");
const NOTE: &str = "a note";
const NT_PRODUCT_FAMILY: u32 = 1;
const NT_PRODUCT_CONFIG: u32 = 6;
/// The families of the GPUs whose programs may have no note of their version.
const FAMILIES: [(u32, &str); 4] = [(18, "skl"), (1210, "dg1"), (1270, "dg2"), (1271, "pvc")];
/// A kernel that the compiler adds to hold functions that are called indirectly.
const PLACEHOLDER: &[u8] = b"Intel_Symbol_Table_Void_Program";

pub(super) fn describe(code: Region) -> Result<Description> {
    if !code.bytes().starts_with(archive::AR_MAGIC) {
        return program(code);
    }
    let mut parts = vec![Description::of(TARGET, None)];
    archive::for_each_member(code, |name, member| {
        // A program is named by its pointer width and its GPU. Other members pad or hold SPIR-V.
        if let Some(("32" | "64", gpu)) = name.split_once('.') {
            parts.push(Description {
                arch: Some(gpu.into()),
                ..program(member)?
            });
        }
        Ok(())
    })?;
    Ok(Description::union(parts))
}

fn program(code: Region) -> Result<Description> {
    let mut found = Description::of(TARGET, None);
    if !code.bytes().starts_with(ELF_MAGIC) {
        add_patch_token_kernels(code, &mut found)?;
        return Ok(found);
    }
    for section in elf_sections(code)? {
        match section.name.strip_prefix(b".text.") {
            Some(PLACEHOLDER) => {}
            Some(kernel) => found.add_kernel(code.part(kernel), code)?,
            None if section.name == b".note.intelgt.compat" => found.arch = arch(section.data)?,
            None if found.kernels.is_empty()
                && section.data.bytes().starts_with(PATCH_TOKEN_MAGIC) =>
            {
                add_patch_token_kernels(section.data, &mut found)?;
            }
            None => {}
        }
    }
    Ok(found)
}

fn arch(notes: Region) -> Result<Option<Str>> {
    let (mut at, mut family) = (0, None);
    while at + 12 <= notes.len() {
        let padded = |field| Ok(u64::from(notes.u32(at + field, NOTE)?).next_multiple_of(4));
        let value = at + 12 + padded(0)?;
        match notes.u32(at + 8, NOTE)? {
            NT_PRODUCT_FAMILY => family = Some(notes.u32(value, NOTE)?),
            NT_PRODUCT_CONFIG => {
                let version = notes.u32(value, NOTE)?;
                return Ok(Some(
                    format!(
                        "{}.{}.{}",
                        version >> 22,
                        version >> 14 & 0xff,
                        version & 0x3f
                    )
                    .into(),
                ));
            }
            _ => {}
        }
        at = value + padded(4)?;
    }
    Ok(FAMILIES
        .iter()
        .find(|(number, _)| Some(*number) == family)
        .map(|(_, name)| Str::from(*name)))
}

/// After the program's header and tokens, each kernel has a header with the sizes of its name, its
/// tokens and four heaps, which follow.
fn add_patch_token_kernels(program: Region, found: &mut Description) -> Result<()> {
    const WHAT: &str = "the GPU program";
    const HEADER_SIZE: u64 = 28;
    const KERNEL_HEADER_SIZE: u64 = 40;
    let mut at = HEADER_SIZE + u64::from(program.u32(24, WHAT)?);
    for _ in 0..program.u32(16, WHAT)? {
        let sizes = program
            .table::<4>(at + 12, 6, WHAT)?
            .map(|size| size.u32(0, WHAT).map(u64::from));
        let size = sizes.sum::<Result<u64>>()?;
        let name = program
            .slice(at + KERNEL_HEADER_SIZE, size, WHAT)?
            .c_string(0, "a kernel's name")?;
        if name.bytes() != PLACEHOLDER {
            found.add_kernel(name, program)?;
        }
        at += KERNEL_HEADER_SIZE + size;
    }
    Ok(())
}
