//! Gets the bytes of a file or a stream.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::path::Path;

use bytes::Bytes;
use memmap2::Mmap;

use super::within;
use crate::limits::MAX_UNPACKED_BYTES;

/// The bytes of the file at `path`, or of standard input for `-`.
pub(crate) fn load(path: &Path) -> io::Result<Bytes> {
    let file = if path == "-" {
        File::from(io::stdin().as_fd().try_clone_to_owned()?)
    } else {
        File::open(path)?
    };
    if !file.metadata()?.is_file() {
        return read_stream(file);
    }
    // SAFETY: the mapping is only read. As in any tool that maps its input, the file must not be
    // rewritten in place meanwhile; linkers replace their output instead.
    Ok(Bytes::from_owner(unsafe { Mmap::map(&file) }?))
}

fn read_stream(stream: File) -> io::Result<Bytes> {
    let mut bytes = Vec::new();
    stream
        .take(MAX_UNPACKED_BYTES + 1)
        .read_to_end(&mut bytes)?;
    within(bytes.len() as u64, MAX_UNPACKED_BYTES, "bytes in a stream")
        .map_err(io::Error::other)?;
    Ok(bytes.into())
}
