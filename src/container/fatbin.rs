//! NVIDIA fat binaries: a 16-byte header, then entries that each have a header and a payload.

use super::{Code, Compression, Label, Packed, Walk};
use crate::host::{Problem, Region, Result};

pub(super) const MAGIC: &[u8] = b"\x50\xed\x55\xba";

const HEADER: &str = "the fat binary's header";
const ENTRY: &str = "a fat binary's entry";
const HEADER_SIZE: u64 = 16;
const MIN_ENTRY_HEADER_SIZE: u64 = 48;
const KIND_PTX: u16 = 1;
const FLAG_LZ4: u64 = 0x2000;
const FLAG_ZSTD: u64 = 0x8000;

/// Whether `bytes` start with the magic, version 1 and the header's size.
pub(super) fn starts_at(bytes: &[u8]) -> bool {
    matches!(bytes.strip_prefix(MAGIC), Some([1, 0, 16, 0, ..]))
}

/// Reads a fat binary, and gives its length.
pub(super) fn read(file: Region, walk: &mut Walk) -> Result<u64> {
    let version = file.u16(4, HEADER)?;
    if version != 1 {
        return Err(file.error(4, HEADER, Problem::Version(version.into())));
    }
    let start = u64::from(file.u16(6, HEADER)?).max(HEADER_SIZE);
    let body = file.slice(start, file.u64(8, HEADER)?, "the fat binary")?;
    let mut at = 0;
    while at < body.len() {
        let header = body.slice(at, body.u32(at + 4, ENTRY)?.into(), ENTRY)?;
        header.slice(0, MIN_ENTRY_HEADER_SIZE, ENTRY)?;
        let payload = body.slice(at + header.len(), header.u64(8, ENTRY)?, "the code")?;
        walk.image(read_entry(header, payload))?;
        at += header.len() + payload.len();
    }
    Ok(start + body.len())
}

fn read_entry(header: Region, payload: Region) -> Result<Packed> {
    let flags = header.u64(40, ENTRY)?;
    let methods = [(FLAG_LZ4, Compression::Lz4), (FLAG_ZSTD, Compression::Zstd)];
    let code = if let Some((_, method)) = methods.into_iter().find(|(flag, _)| flags & flag != 0) {
        let stored = payload.slice(0, header.u32(16, ENTRY)?.into(), "the compressed code")?;
        Code::new(stored, Some(method), header.u64(56, ENTRY)?)?
    } else if header.u16(0, ENTRY)? == KIND_PTX {
        let text = payload
            .split_once(0)
            .map_or(payload, |(text, _padding)| text);
        Code::new(text, None, text.len())?
    } else {
        Code::new(payload, None, payload.len())?
    };
    let label = Label {
        target: Some("nvptx64".into()),
        arch: Some(format!("sm_{}", header.u32(28, ENTRY)?).into()),
        ..Label::default()
    };
    Ok(Packed { label, code })
}
