//! Clang offload bundles, plain and compressed (CCOB).
//!
//! A bundle is its magic, a 64-bit count, and for each entry an offset, a size and a counted id.
//! Nothing gives its length.

use md5::{Digest, Md5};

use super::compression::stream_len;
use super::{Code, Compression, Label, Walk};
use crate::host::{Problem, Region, Result, Str};

/// Also how the name of a fat object's section starts.
pub(super) const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
pub(super) const COMPRESSED_MAGIC: &[u8] = b"CCOB";

const HEADER: &str = "the compressed bundle's header";
/// The header keeps this much of the MD5 of the plain bundle.
const HASH_SIZE: u64 = 8;

/// Whether `bytes` are surely a bundle, and not a string that spells its magic.
pub(super) fn starts_at(bytes: &[u8]) -> bool {
    matches!(
        bytes.strip_prefix(MAGIC),
        Some([1..=u8::MAX, 0, 0, 0, 0, 0, 0, 0, _, _, _, _, 0, 0, 0, 0, ..])
    ) || matches!(
        bytes.strip_prefix(COMPRESSED_MAGIC),
        Some([1..=3, 0, 0 | 1, 0, ..])
    )
}

/// Reads a bundle, and gives its length.
pub(super) fn read(bundle: Region, walk: &mut Walk) -> Result<u64> {
    const WHAT: &str = "a bundle entry";
    let count = bundle.u64(MAGIC.len() as u64, "the bundle's count")?;
    let mut at = MAGIC.len() as u64 + 8;
    let mut end = at;
    for _ in 0..count {
        let entry = bundle.slice(at, 24, WHAT)?;
        let id = bundle.slice(at + 24, entry.u64(16, WHAT)?, "a bundle entry's id")?;
        at += 24 + id.len();
        match entry.extent(0, bundle, "the bundled code") {
            Ok(code) => {
                end = end.max(entry.u64(0, WHAT)? + code.len());
                read_entry(id.bytes(), code, walk)?;
            }
            Err(error) => {
                end = bundle.len();
                walk.image(Err(error))?;
            }
        }
    }
    Ok(end.max(at))
}

/// Reads the code that has an id such as `hipv4-amdgcn-amd-amdhsa--gfx90a`, unless it is the host's.
pub(super) fn read_entry(id: &[u8], code: Region, walk: &mut Walk) -> Result<()> {
    let id = String::from_utf8_lossy(id);
    let mut parts = id.splitn(5, '-');
    if parts.next() == Some("host") {
        return Ok(());
    }
    let label = Label {
        target: parts.next().filter(|it| !it.is_empty()).map(Str::from),
        arch: parts.nth(2).and_then(arch_of).map(Str::from),
        ..Label::default()
    };
    walk.payload(code, label)
}

/// The processor in what follows a triple's system. Older ids leave the environment out.
fn arch_of(rest: &str) -> Option<&str> {
    if rest.starts_with("gfx") || rest.starts_with("sm_") {
        return Some(rest);
    }
    rest.split_once('-')
        .map(|(_, arch)| arch)
        .filter(|arch| !arch.is_empty())
}

/// Reads a compressed bundle, and gives its length.
pub(super) fn read_compressed(file: Region, walk: &mut Walk) -> Result<u64> {
    let compression = match file.u16(6, HEADER)? {
        0 => Compression::Zlib,
        1 => Compression::Zstd,
        other => {
            return Err(file.error(6, HEADER, format!("compression method {other} is unknown")));
        }
    };
    let (total, size, hash_at) = match file.u16(4, HEADER)? {
        1 => (None, file.u32(8, HEADER)?.into(), 12),
        2 => (
            Some(file.u32(8, HEADER)?.into()),
            file.u32(12, HEADER)?.into(),
            16,
        ),
        3 => (Some(file.u64(8, HEADER)?), file.u64(16, HEADER)?, 24),
        other => return Err(file.error(4, HEADER, Problem::Version(other.into()))),
    };
    let hash = file.slice(hash_at, HASH_SIZE, HEADER)?;
    let whole = file.slice(0, total.unwrap_or(file.len()), "the compressed bundle")?;
    let stored = whole.rest(hash_at + HASH_SIZE, "the compressed bundle")?;
    let code = Code::new(stored, Some(compression), size)?;
    walk.in_compressed(&code, |plain, walk| {
        if !Md5::digest(plain.bytes()).starts_with(hash.bytes()) {
            return Err(stored.error(0, "the compressed bundle", "its checksum is wrong"));
        }
        walk.wrappers(plain)
    })?;
    total.map_or_else(
        || Ok(hash_at + HASH_SIZE + stream_len(compression, stored, size)?),
        Ok,
    )
}
