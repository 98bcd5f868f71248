//! DPC++'s locks: empty files, which stay for good when their holder dies.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use crate::cache::files;

/// A lock is held only while one entry's files are written, never during a build.
const LONGEST_HOLD: Duration = Duration::from_secs(3);
const RETRY_INTERVAL: Duration = Duration::from_millis(2);

/// A lock that we hold until it is dropped.
pub(super) struct LockFile(PathBuf);

impl LockFile {
    /// Waits for the lock, and takes it over if it is stale.
    pub fn take(path: PathBuf) -> io::Result<Self> {
        loop {
            match File::create_new(&path) {
                Ok(_) => return Ok(Self(path)),
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
                Err(_) if is_stale(&path, Instant::now()) => files::remove(&path)?,
                Err(_) => {}
            }
        }
    }
}

impl Drop for LockFile {
    fn drop(&mut self) {
        // One that cannot be removed is stale, and `verify` reports it.
        files::remove(&self.0).ok();
    }
}

/// Whether the lock outlives any holder, waiting to see if it is too young to tell.
/// It is known to have existed at `seen`, whatever clock stamped it.
pub(super) fn is_stale(path: &Path, seen: Instant) -> bool {
    let stamp = || {
        path.symlink_metadata()
            .and_then(|found| found.modified())
            .ok()
    };
    let Some(made) = stamp() else {
        return false;
    };
    let age = || SystemTime::now().duration_since(made).unwrap_or_default();
    while age().max(seen.elapsed()) < LONGEST_HOLD {
        std::thread::sleep(RETRY_INTERVAL);
        if stamp() != Some(made) {
            return false;
        }
    }
    true
}
