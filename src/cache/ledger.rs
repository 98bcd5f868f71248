//! The one file that is changed in place: counters and the total size, and the cache's locks.
//!
//! Locks are on single bytes of this file and belong to an open file, so the system drops them
//! when their holder dies and there is no lock file to go stale.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::entry::{Key, Miss, with_checksum, without_checksum};
use super::files;

const FILE_NAME: &str = "offload.ledger";

/// The record is JSON padded to this size with its checksum, so one write replaces it whole.
pub(super) const RECORD_BYTES: usize = 384;

const RECORD_LOCK: i64 = 0;
const ENTRIES_LOCK: i64 = 1;
const FIRST_KERNEL_LOCK: i64 = 2;

// A suspended process keeps its locks. These bound how long it can hold up the others.
const RECORD_PATIENCE: Duration = Duration::from_millis(500);
const ENTRIES_PATIENCE: Duration = Duration::from_secs(20);
const KERNEL_PATIENCE: Duration = Duration::from_mins(10);

/// A waiter sleeps for this share of the time that it has waited, within the bounds below.
const BACK_OFF_DIVISOR: u32 = 32;
const SHORTEST_SLEEP: Duration = Duration::from_micros(100);
const LONGEST_SLEEP: Duration = Duration::from_millis(50);

/// What has happened since the cache was last cleared. All but the time count kernels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Counters {
    /// Loaded instead of built.
    pub hits: u64,
    /// Built because they were never built before, or had been evicted.
    pub absent: u64,
    /// Built because their entry was damaged.
    pub damaged: u64,
    /// Built because their entry had another format version.
    pub other_version: u64,
    /// Built because the driver would not load their entry.
    pub rejected: u64,
    /// Built, but could not be stored.
    pub not_stored: u64,
    /// Removed to stay under the size limit.
    pub evicted: u64,
    /// The build time that hits have saved, in milliseconds.
    pub saved_ms: u64,
}

impl Counters {
    /// Counts kernels that had to be built.
    pub fn miss(&mut self, reason: Miss, kernels: u64) {
        *match reason {
            Miss::Absent => &mut self.absent,
            Miss::Damaged => &mut self.damaged,
            Miss::OtherVersion => &mut self.other_version,
            Miss::Rejected => &mut self.rejected,
        } += kernels;
    }

    /// Misses for any reason.
    pub fn misses(&self) -> u64 {
        self.absent + self.damaged + self.other_version + self.rejected
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Record {
    /// At least the size of all entries. Unknown in a new or damaged ledger.
    pub bytes: Option<u64>,
    pub counters: Counters,
}

/// Keeps others out until it is dropped or its process ends.
#[derive(Debug)]
pub struct Lock {
    _file: File,
}

pub(super) struct Ledger(File);

impl Ledger {
    /// Opens the ledger for writing, making it and its folder if need be.
    pub fn create(dir: &Path) -> io::Result<Self> {
        files::create_dir(dir)?;
        let mut options = files::options();
        let options = options.read(true).write(true).create(true);
        options.open(dir.join(FILE_NAME)).map(Self)
    }

    pub fn exists(dir: &Path) -> bool {
        dir.join(FILE_NAME).exists()
    }

    /// The counters in `dir`, without writing anything there.
    pub fn counters(dir: &Path) -> io::Result<Counters> {
        match files::if_present(files::options().read(true).open(dir.join(FILE_NAME)))? {
            Some(file) => Ok(Self(file).read()?.counters),
            None => Ok(Counters::default()),
        }
    }

    pub fn read(&self) -> io::Result<Record> {
        self.with_record_locked(libc::F_RDLCK, || Ok(self.parse()))
    }

    pub fn update(&self, change: impl FnOnce(&mut Record)) -> io::Result<()> {
        self.with_record_locked(libc::F_WRLCK, || {
            let mut record = self.parse();
            change(&mut record);
            let mut text = serde_json::to_vec(&record)?;
            text.resize(RECORD_BYTES - blake3::OUT_LEN, b' ');
            self.0.write_all_at(&with_checksum(text), 0)
        })
    }

    /// The lock under which entries are added and removed.
    pub fn lock_entries(self) -> io::Result<Lock> {
        self.lock_within(ENTRIES_PATIENCE, libc::F_WRLCK, ENTRIES_LOCK)?;
        Ok(Lock { _file: self.0 })
    }

    /// Waits for others' builds. Everyone locks in one order, so none deadlock.
    pub fn lock_kernels(self, kernels: &[Key]) -> io::Result<Lock> {
        let byte = |key: &Key| FIRST_KERNEL_LOCK + (u128::from_le_bytes(key.0) >> 66) as i64;
        let mut bytes: Vec<i64> = kernels.iter().map(byte).collect();
        bytes.sort_unstable();
        let start = Instant::now();
        for byte in bytes {
            match self.lock_within(
                KERNEL_PATIENCE.saturating_sub(start.elapsed()),
                libc::F_WRLCK,
                byte,
            ) {
                // Building twice only costs time.
                Err(error) if error.kind() == io::ErrorKind::TimedOut => {}
                other => other?,
            }
        }
        Ok(Lock { _file: self.0 })
    }

    fn parse(&self) -> Record {
        let mut bytes = [0; RECORD_BYTES];
        self.0
            .read_exact_at(&mut bytes, 0)
            .ok()
            .and_then(|()| serde_json::from_slice(without_checksum(&bytes)?).ok())
            .unwrap_or_default()
    }

    fn with_record_locked<T>(
        &self,
        kind: i32,
        work: impl FnOnce() -> io::Result<T>,
    ) -> io::Result<T> {
        self.lock_within(RECORD_PATIENCE, kind, RECORD_LOCK)?;
        let result = work();
        self.set_lock(libc::F_UNLCK, RECORD_LOCK)?;
        result
    }

    fn lock_within(&self, patience: Duration, kind: i32, byte: i64) -> io::Result<()> {
        let start = Instant::now();
        loop {
            match self.set_lock(kind, byte) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    if start.elapsed() > patience {
                        return Err(io::Error::new(
                            io::ErrorKind::TimedOut,
                            "another process keeps it locked",
                        ));
                    }
                    std::thread::sleep(
                        (start.elapsed() / BACK_OFF_DIVISOR).clamp(SHORTEST_SLEEP, LONGEST_SLEEP),
                    );
                }
                other => return other,
            }
        }
    }

    fn set_lock(&self, kind: i32, byte: i64) -> io::Result<()> {
        let range = libc::flock {
            l_type: kind as _,
            l_whence: libc::SEEK_SET as _,
            l_start: byte,
            l_len: 1,
            l_pid: 0,
        };
        // SAFETY: the descriptor is open, and the command only reads the `flock` that it is given.
        match unsafe { libc::fcntl(self.0.as_raw_fd(), libc::F_OFD_SETLK, &range) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}
