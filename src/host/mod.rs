//! Host files: what executables, libraries, objects and archives hold, read without loading them.

pub(crate) mod archive;
mod elf;
mod error;
pub(crate) mod file;
mod memory;
mod portable;
mod region;

pub(crate) use elf::{ELF_MAGIC, ElfIdentity, elf_sections};
pub use error::{ParseError, Problem};
pub(crate) use error::{Result, within};
pub(crate) use memory::{AddressSpace, Place, check_sharing};
pub(crate) use portable::{is_coff, is_pe};
pub use region::Str;
pub(crate) use region::{Region, Span};

/// An executable, shared library or object.
pub(crate) struct Host<'a> {
    /// Empty when the file has no section headers.
    pub sections: Vec<Section<'a>>,
    pub memory: AddressSpace,
    /// Whether a linker made it, so that it holds finished images and not the parts of one.
    pub is_linked: bool,
    /// Damage that left the rest readable.
    pub damage: Option<ParseError>,
}

/// A section that has bytes in the file.
pub(crate) struct Section<'a> {
    pub name: &'a [u8],
    pub address: u64,
    pub data: Region<'a>,
    pub is_code: bool,
}

impl<'a> Host<'a> {
    pub fn parse(file: Region<'a>) -> Result<Self> {
        if ElfIdentity::of(file.bytes()).is_some_and(ElfIdentity::is_linked) {
            elf::parse_linked(file)
        } else if is_pe(file.bytes()) {
            portable::parse_linked(file)
        } else {
            portable::parse_object(file)
        }
    }
}
