//! Gets the bytes of a file or a stream.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::path::Path;

use bytes::Bytes;
use memmap2::Mmap;

use super::within;
use crate::limits::MAX_UNPACKED_BYTES;

/// Reading this much is quicker than mapping it, and a process may have only so many mappings.
const SMALL_FILE_BYTES: u64 = 64 << 10;

/// The bytes of the file at `path`, or of standard input for `-`.
///
/// A stream may never end, so only its start is read unless `is_wanted` accepts that.
pub(crate) fn load(path: &Path, is_wanted: fn(&[u8]) -> bool) -> io::Result<Bytes> {
    let mut file = if path == "-" {
        File::from(io::stdin().as_fd().try_clone_to_owned()?)
    } else {
        File::open(path)?
    };
    let metadata = file.metadata()?;
    if metadata.is_file() && metadata.len() >= SMALL_FILE_BYTES {
        // SAFETY: the mapping is only read. As in any tool that maps its input, the file must not
        // be rewritten in place meanwhile; linkers replace their output instead.
        return Ok(Bytes::from_owner(unsafe { Mmap::map(&file) }?));
    }
    let mut bytes = Vec::with_capacity(metadata.len().min(SMALL_FILE_BYTES) as usize + 1);
    file.by_ref()
        .take(SMALL_FILE_BYTES)
        .read_to_end(&mut bytes)?;
    if bytes.len() as u64 == SMALL_FILE_BYTES && is_wanted(&bytes) {
        file.take(MAX_UNPACKED_BYTES).read_to_end(&mut bytes)?;
        within(bytes.len() as u64, MAX_UNPACKED_BYTES, "bytes in a stream")
            .map_err(io::Error::other)?;
    }
    Ok(bytes.into())
}
