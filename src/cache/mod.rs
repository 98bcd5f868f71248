//! The on-disk cache of built programs.
//!
//! ```text
//! DIR/offload.ledger        counters, the total size, and every lock
//! DIR/ab/ab….program        a driver's binary, and the kernels in it
//! DIR/cd/cd….kernel         named by a kernel's key; says which program holds that kernel
//! ```
//!
//! Readers take no lock: files appear by renaming, carry a checksum, and may vanish at any time.
//! A hit reads two files and lists no folder.

mod archive;
mod entry;
mod files;
mod inventory;
mod ledger;
mod report;
pub mod sycl;

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;

pub use archive::Imported;
pub use entry::{Contents, Key, Miss, StoredKernel, StoredProgram};
pub use inventory::Pruning;
pub use ledger::{Counters, Lock};
pub use report::{Fault, Listed, Removed, Stats, Verified};

use crate::text::shell_word;
use entry::Kind;
use ledger::Ledger;

/// The size limit where the user sets none.
pub const DEFAULT_MAX_BYTES: u64 = 5 << 30;

/// Eviction frees this share of the limit beyond what is needed, so that it runs rarely.
const EVICTION_SLACK_DIVISOR: u64 = 10;

/// Why the cache could not be used or changed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Someone else could have planted code in the folder.
    #[error(
        "the cache folder {} is not used, as other users can write to it\n\
         help: choose a folder of your own with --cache-dir, or run `chmod go-w {}`",
        .0.display(), shell_word(&.0.to_string_lossy())
    )]
    NotPrivate(PathBuf),
    /// One program is larger than the whole cache may be.
    #[error(
        "a program of {bytes} bytes does not fit the cache's limit of {max_bytes}\n\
         help: raise OFFLOAD_CACHE_MAX_SIZE"
    )]
    TooLarge {
        /// The size of its files.
        bytes: u64,
        /// The limit.
        max_bytes: u64,
    },
    /// A file or folder could not be read or written.
    #[error("cannot {action} {}: {cause}", path.display())]
    Io {
        /// What was tried.
        action: &'static str,
        /// On which file.
        path: PathBuf,
        /// The system's reason.
        cause: io::Error,
    },
}

impl Error {
    fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io {
            action,
            path: path.to_owned(),
            cause,
        }
    }
}

/// A cache folder. Any number of threads and processes may use one at once.
#[derive(Clone, Debug)]
pub struct Cache {
    dir: PathBuf,
    max_bytes: u64,
}

impl Cache {
    /// `offload` in the user's cache folder, if the user has a home.
    pub fn default_dir() -> Option<PathBuf> {
        let folders = etcetera::choose_base_strategy().ok()?;
        Some(folders.cache_dir().join("offload"))
    }

    /// The cache in `dir`, which is made at the first write.
    pub fn open(dir: impl Into<PathBuf>, max_bytes: u64) -> Result<Self, Error> {
        let dir = dir.into();
        match dir.metadata() {
            Ok(found) if found.is_dir() && !files::is_private(&found) => {
                Err(Error::NotPrivate(dir))
            }
            _ => Ok(Self { dir, max_bytes }),
        }
    }

    /// The folder.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Which program holds `kernel`.
    pub fn locate(&self, kernel: Key) -> Result<Key, Miss> {
        let (_, bytes) = files::read(&self.path(Kind::Kernel, kernel))?;
        entry::decode_pointer(kernel, &bytes)
    }

    /// Reads a program, and marks it as just used.
    pub fn load(&self, program: Key) -> Result<StoredProgram, Miss> {
        let (file, bytes) = files::read(&self.path(Kind::Program, program))?;
        let stored = StoredProgram::decode(program, bytes)?;
        // A read-only cache still serves; it has nothing to evict either.
        files::touch(&file).ok();
        Ok(stored)
    }

    /// Those of `kernels` that have no sound entry. The others are marked as just used.
    pub fn missing(&self, kernels: &[Key]) -> HashSet<Key> {
        let mut sound = HashMap::new();
        let mut is_sound = |id| *sound.entry(id).or_insert_with(|| self.load(id).is_ok());
        let mut missing: HashSet<Key> = kernels.iter().copied().collect();
        missing.retain(|&kernel| !self.locate(kernel).is_ok_and(&mut is_sound));
        missing
    }

    /// Waits until nobody else is building any of `kernels`, and keeps others waiting until the
    /// lock is dropped or this process ends. Look again afterwards: they may be there by then.
    pub fn claim(&self, kernels: &[Key]) -> Result<Lock, Error> {
        let ledger = self.ledger()?;
        ledger.lock_kernels(kernels).map_err(self.cannot_write())
    }

    /// Adds a program, first evicting the least recently used ones if it would pass the limit.
    pub fn store(&self, program: &StoredProgram) -> Result<(), Error> {
        let id = program.id();
        let mut entries = vec![(self.path(Kind::Program, id), program.encode())];
        entries.extend(program.contents.kernels.iter().map(|kernel| {
            let pointer = entry::encode_pointer(kernel.key, id);
            (self.path(Kind::Kernel, kernel.key), pointer)
        }));
        let bytes = entries.iter().map(|(_, bytes)| bytes.len() as u64).sum();

        let _writing = self.lock_for_writing()?;
        self.reserve(bytes)?;
        entries
            .iter()
            .try_for_each(|(path, bytes)| files::replace(&self.dir, path, bytes))
            .map_err(self.cannot_write())
    }

    /// Adds to the counters. They are dropped where they cannot be written.
    pub fn count(&self, change: impl FnOnce(&mut Counters)) {
        if let Ok(ledger) = self.ledger() {
            ledger.update(|record| change(&mut record.counters)).ok();
        }
    }

    /// Books `bytes` before they are written, so that a killed writer can only overstate the size.
    fn reserve(&self, bytes: u64) -> Result<(), Error> {
        let max_bytes = self.max_bytes;
        let Some(room) = max_bytes.checked_sub(bytes + ledger::RECORD_BYTES as u64) else {
            return Err(Error::TooLarge { bytes, max_bytes });
        };
        let ledger = self.ledger()?;
        let used = match ledger.read().map_err(self.cannot_write())?.bytes {
            Some(used) if used <= room => used,
            _ => self.make_room(room, max_bytes / EVICTION_SLACK_DIVISOR)?,
        };
        let booked = ledger.update(|record| record.bytes = Some(used + bytes));
        booked.map_err(self.cannot_write())
    }

    fn lock_for_writing(&self) -> Result<Lock, Error> {
        self.ledger()?.lock_entries().map_err(self.cannot_write())
    }

    fn ledger(&self) -> Result<Ledger, Error> {
        Ledger::create(&self.dir).map_err(self.cannot_write())
    }

    fn cannot_write(&self) -> impl FnOnce(io::Error) -> Error {
        Error::io("write to the cache in", &self.dir)
    }

    fn path(&self, kind: Kind, key: Key) -> PathBuf {
        self.dir.join(kind.relative_path(key))
    }
}
