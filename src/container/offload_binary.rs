//! LLVM's OffloadBinary: a header, then entries that each have key-value strings and an image.
//!
//! Version 1 has one entry. Version 2 has any number, and its values are counted and may be binary.

use super::{Label, Walk, non_empty, syclbin, target_of};
use crate::host::{Problem, Region, Result, Str, within};
use crate::limits::{MAX_ENTRY_STRINGS, MAX_KERNELS, MAX_NAME_BYTES};

pub(super) const MAGIC: &[u8] = b"\x10\xff\x10\xad";

const HEADER: &str = "the OffloadBinary header";
const ENTRY: &str = "an OffloadBinary entry";
const STRING: &str = "an OffloadBinary string";
const HEADER_SIZE: u64 = 32;
const ENTRY_SIZE: usize = 40;
/// In version 2, marks an entry that only carries strings.
const FLAG_NO_IMAGE: u32 = 1;

/// Whether `bytes` start with the magic, a known version and a believable size.
pub(super) fn starts_at(bytes: &[u8]) -> bool {
    matches!(
        bytes.strip_prefix(MAGIC),
        Some([1 | 2, 0, 0, 0, _, _, _, _, 0, 0, 0, 0, 32, 0, ..])
    )
}

/// One image and its strings.
pub(super) struct Entry<'a> {
    strings: Vec<(&'a [u8], Region<'a>)>,
    pub image: Region<'a>,
    has_image: bool,
}

impl<'a> Entry<'a> {
    fn parse(binary: Region<'a>, version: u32, entry: Region<'a>, walk: &mut Walk) -> Result<Self> {
        let (table, count) = (entry.u64(8, ENTRY)?, entry.u64(16, ENTRY)?);
        within(count, MAX_ENTRY_STRINGS, "strings").map_err(|it| entry.error(16, ENTRY, it))?;
        let size = if version == 1 { 16 } else { 24 };
        let table = binary.slice(table, count * size, STRING)?;
        let strings = (0..count).map(|index| {
            let at = index * size;
            let key = binary.c_string(table.u64(at, STRING)?, STRING)?;
            let value = match version {
                1 => binary.c_string(table.u64(at + 8, STRING)?, STRING)?,
                _ => table.extent(at + 8, binary, STRING)?,
            };
            walk.visit(key)?;
            walk.visit(value)?;
            Ok((key.bytes(), value))
        });
        Ok(Self {
            strings: strings.collect::<Result<_>>()?,
            image: entry.extent(24, binary, "the code")?,
            has_image: version == 1 || entry.u32(4, ENTRY)? & FLAG_NO_IMAGE == 0,
        })
    }

    pub fn get(&self, key: &str) -> Option<Region<'a>> {
        let found = self
            .strings
            .iter()
            .find(|(name, _)| *name == key.as_bytes());
        found.map(|(_, value)| *value)
    }

    pub fn label(&self) -> Result<Label> {
        let text = |key| self.get(key).map(Region::to_str).unwrap_or_default();
        Ok(Label {
            target: self.get("triple").and_then(target_of),
            arch: self
                .get("arch")
                .and_then(non_empty)
                .filter(|arch| arch != "generic"),
            compile_options: text("compile-opts"),
            link_options: text("link-opts"),
            kernels: self.get("symbols").map(symbols).transpose()?,
            ..Label::default()
        })
    }
}

/// Reads an OffloadBinary, and gives its length.
pub(super) fn read(file: Region, walk: &mut Walk) -> Result<u64> {
    let header = file.slice(0, HEADER_SIZE, HEADER)?;
    let version = header.u32(4, HEADER)?;
    let count = match version {
        1 => 1,
        2 => header.u64(24, HEADER)?,
        _ => return Err(header.error(4, HEADER, Problem::Version(version.into()))),
    };
    let binary = file.slice(0, header.u64(8, HEADER)?, "the OffloadBinary")?;
    binary.slice(0, HEADER_SIZE, HEADER)?;
    let mut parts = syclbin::Parts::default();
    for entry in binary.table::<ENTRY_SIZE>(header.u64(16, HEADER)?, count, ENTRY)? {
        match Entry::parse(binary, version, entry, walk).and_then(|it| Ok((it.label()?, it))) {
            Ok((_, entry)) if entry.get("role").is_some() => parts.add(entry),
            Ok((label, entry)) if entry.has_image => walk.payload(entry.image, label)?,
            Ok(_) => {}
            Err(error) => walk.image(Err(error))?,
        }
    }
    parts.read(walk)?;
    Ok(binary.len())
}

/// A count, an offset and a length for each name, and the names.
fn symbols(table: Region) -> Result<Vec<Str>> {
    const WHAT: &str = "the table of symbols";
    let count = table.u32(0, WHAT)?.into();
    within(count, MAX_KERNELS, "kernels").map_err(|it| table.error(0, WHAT, it))?;
    let mut total = 0;
    let names = table.table::<8>(4, count, WHAT)?.map(|row| {
        let name = table.slice(row.u32(0, WHAT)?.into(), row.u32(4, WHAT)?.into(), WHAT)?;
        within(name.len(), MAX_NAME_BYTES, "bytes in a name")
            .map_err(|it| row.error(0, WHAT, it))?;
        total += name.len();
        if total > table.len() {
            return Err(row.error(0, WHAT, "its names overlap"));
        }
        Ok(name.to_str())
    });
    names.collect()
}

/// A version 1 binary that has `image` and no strings.
pub(super) fn write(image_kind: u16, offload_kind: u16, image: &[u8]) -> Vec<u8> {
    let start = HEADER_SIZE + ENTRY_SIZE as u64;
    let size = (start + image.len() as u64).next_multiple_of(8);
    let kinds = u64::from(image_kind) | u64::from(offload_kind) << 16;
    let header = [size, HEADER_SIZE, ENTRY_SIZE as u64];
    let entry = [kinds, start, 0, start, image.len() as u64];

    let mut binary = [MAGIC, &1u32.to_le_bytes()].concat();
    binary.extend(header.iter().chain(&entry).flat_map(|it| it.to_le_bytes()));
    binary.extend(image);
    binary.resize(size as usize, 0);
    binary
}
