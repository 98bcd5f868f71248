//! Reads, writes and removes files that only their owner may change.

use std::fs::{self, DirBuilder, File, Metadata, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::SystemTime;

/// Where a file is written before it is renamed. Writers take turns, so one name is enough, and
/// killed writers cannot litter the folder.
pub(super) const INCOMING: &str = "offload.incoming";

const WRITABLE_BY_OTHERS: u32 = 0o022;
const ROOT: u32 = 0;

/// Whether only this user, or root, can change the file or folder.
pub(super) fn is_private(metadata: &Metadata) -> bool {
    // SAFETY: `geteuid` has no preconditions.
    let user = unsafe { libc::geteuid() };
    [user, ROOT].contains(&metadata.uid()) && metadata.mode() & WRITABLE_BY_OTHERS == 0
}

pub(super) fn create_dir(dir: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir)
}

/// Options that make a private file, follow no link and never wait on a pipe.
pub(super) fn options() -> OpenOptions {
    let mut options = File::options();
    options
        .mode(0o600)
        .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
    options
}

/// Reads a private file. Checking the open file holds even if a folder above it is swapped.
pub(super) fn read(path: &Path) -> io::Result<(File, Vec<u8>)> {
    let mut file = options().read(true).open(path)?;
    let metadata = file.metadata()?;
    if !metadata.is_file() || !is_private(&metadata) {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok((file, bytes))
}

/// Stamps `file` with the exact time. The system's own stamps are too coarse to order uses by.
pub(super) fn touch(file: &File) -> io::Result<()> {
    file.set_modified(SystemTime::now())
}

/// Writes `bytes` aside in `root`, then renames them to `path`. Nothing is synced: after a power
/// cut the checksum turns a torn file into a rebuild.
pub(super) fn replace(root: &Path, path: &Path, bytes: &[u8]) -> io::Result<()> {
    let aside = root.join(INCOMING);
    remove(&aside)?;
    create_dir(path.parent().unwrap_or(root))?;
    let mut file = options().write(true).create_new(true).open(&aside)?;
    let written = file
        .write_all(bytes)
        .and_then(|()| touch(&file))
        .and_then(|()| fs::rename(&aside, path));
    if written.is_err() {
        remove(&aside)?;
    }
    written
}

/// Removes a file that may already be gone.
pub(super) fn remove(path: &Path) -> io::Result<()> {
    if_present(fs::remove_file(path)).map(drop)
}

/// Turns "no such file" into `None`.
pub(super) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
