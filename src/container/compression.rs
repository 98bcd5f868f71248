//! Code as it is stored, and its decompression.

use std::cell::RefCell;
use std::fmt;
use std::io::{self, Read};

use bytes::Bytes;
use schemars::JsonSchema;
use serde::Serialize;
use zstd::zstd_safe::{self, DCtx};

use super::Format;
use super::format::PREFIX_SIZE;
use crate::host::{Region, Result, Span, within};
use crate::limits::MAX_IMAGE_BYTES;

const WHAT: &str = "the compressed code";
const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";

thread_local! {
    /// Making a context costs as much as decompressing a small image.
    static ZSTD: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

/// How an image, or the bundle around it, is compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Compression {
    /// A Zstandard frame.
    Zstd,
    /// A zlib stream.
    Zlib,
    /// An LZ4 block.
    Lz4,
}

impl fmt::Display for Compression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Zstd => "zstd",
            Self::Zlib => "zlib",
            Self::Lz4 => "lz4",
        })
    }
}

/// Bytes that may be compressed.
#[derive(Clone)]
pub(crate) struct Code {
    pub stored: Span,
    pub compression: Option<Compression>,
    /// The size once decompressed.
    pub size: u64,
}

impl Code {
    /// Code that is plain, or one zstd frame that gives its own size.
    pub(super) fn detect(stored: Region) -> Result<Self> {
        if !stored.bytes().starts_with(ZSTD_MAGIC) {
            return Self::new(stored, None, stored.len());
        }
        let size = zstd_safe::get_frame_content_size(stored.bytes())
            .ok()
            .flatten();
        let size = size.ok_or_else(|| stored.error(0, WHAT, "the zstd frame gives no size"))?;
        Self::new(stored, Some(Compression::Zstd), size)
    }

    pub(super) fn new(stored: Region, compression: Option<Compression>, size: u64) -> Result<Self> {
        within(size, MAX_IMAGE_BYTES, "bytes in a decompressed image")
            .map_err(|problem| stored.error(0, "the code", problem))?;
        Ok(Self {
            stored: stored.to_span(),
            compression,
            size,
        })
    }

    /// The decompressed bytes.
    pub fn unpack(&self) -> Result<Bytes> {
        let stored = self.stored.region();
        let Some(compression) = self.compression else {
            return Ok(stored.to_bytes());
        };
        let code = decompress(compression, stored.bytes(), self.size)
            .map_err(|error| stored.error(0, WHAT, format!("{compression}: {error}")))?;
        if code.len() as u64 != self.size {
            let problem = format!("it does not decompress to its size of {}", self.size);
            return Err(stored.error(0, WHAT, problem));
        }
        Ok(code.into())
    }

    /// The format, from no more of the code than it takes to tell.
    pub fn format(&self) -> Format {
        let stored = self.stored.region().bytes();
        match self.compression {
            None => Format::of(stored),
            Some(Compression::Zstd) => {
                zstd_prefix(stored).map_or(Format::Unknown, |it| Format::of(&it))
            }
            Some(_) => self.unpack().map_or(Format::Unknown, |it| Format::of(&it)),
        }
    }
}

fn decompress(compression: Compression, stored: &[u8], size: u64) -> io::Result<Vec<u8>> {
    let mut code = Vec::new();
    code.try_reserve_exact(size as usize + 1)?;
    match compression {
        Compression::Zstd => {
            let failed = |code| io::Error::other(zstd_safe::get_error_name(code));
            let frame = &stored[..zstd_safe::find_frame_compressed_size(stored).map_err(failed)?];
            ZSTD.with_borrow_mut(|zstd| zstd.decompress(&mut code, frame))
                .map_err(failed)?;
        }
        Compression::Zlib => {
            let stream = flate2::bufread::ZlibDecoder::new(stored);
            stream.take(size + 1).read_to_end(&mut code)?;
        }
        Compression::Lz4 => {
            code.resize(size as usize, 0);
            let len =
                lz4_flex::block::decompress_into(stored, &mut code).map_err(io::Error::other)?;
            code.truncate(len);
        }
    }
    Ok(code)
}

fn zstd_prefix(stored: &[u8]) -> io::Result<Vec<u8>> {
    let mut prefix = Vec::new();
    let frame = zstd::Decoder::with_buffer(stored)?.single_frame();
    frame.take(PREFIX_SIZE).read_to_end(&mut prefix)?;
    Ok(prefix)
}

/// The length of the compressed stream at the start of `stored`, which nothing else records.
pub(super) fn stream_len(compression: Compression, stored: Region, size: u64) -> Result<u64> {
    let len = if compression == Compression::Zstd {
        let len = zstd_safe::find_frame_compressed_size(stored.bytes());
        len.map(|len| len as u64)
            .map_err(|code| zstd_safe::get_error_name(code).to_owned())
    } else {
        let mut stream = flate2::bufread::ZlibDecoder::new(stored.bytes());
        let skipped = io::copy(&mut stream.by_ref().take(size + 1), &mut io::sink());
        skipped
            .map(|_| stream.total_in())
            .map_err(|error| error.to_string())
    };
    len.map_err(|problem| stored.error(0, WHAT, problem))
}
