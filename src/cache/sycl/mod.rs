//! DPC++'s persistent cache, which applications read when run with `SYCL_CACHE_PERSISTENT=1`.
//!
//! ```text
//! ROOT/cache_size.txt                           the total size, if DPC++ is evicting
//! ROOT/DEVICE/IMAGE/CONSTANTS/OPTIONS/N.src     what was built; the folders are its hashes
//!                                     N.bin     the driver's binary
//!                                     N.lock    exists while the entry is written
//!                                     N_access_time.txt
//! ```
//!
//! DPC++ tries N = 0, 1, … up to the first gap. It checks nothing about a binary, and the
//! application ends if the driver rejects one.

mod format;
mod lock;
mod survey;

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

pub use format::Source;
pub use survey::{Entry, Survey, SyclStats};

use super::Error;
use lock::LockFile;

const SIZE_FILE: &str = "cache_size.txt";

/// The root of one of DPC++'s caches.
#[derive(Clone, Debug)]
pub struct SyclCache {
    root: PathBuf,
}

impl SyclCache {
    /// The cache that `SYCL_CACHE_DIR=root` names, which is made at the first write.
    pub fn open(root: &Path) -> Result<Self, Error> {
        let absolute = std::path::absolute(root).map_err(Error::io("find", root))?;
        Ok(Self {
            root: absolute.components().collect(),
        })
    }

    /// Its absolute path.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The binary that an application would be given for `source`.
    pub fn find(&self, source: &Source) -> Option<Vec<u8>> {
        let slot = self
            .slots(source)
            .take_while(Slot::exists)
            .find(|slot| !slot.lock().exists() && slot.holds(source))?;
        slot.binary().ok()
    }

    /// Makes `binary`, which must be known to load, the entry for `source`. A damaged entry for it
    /// is replaced, since DPC++ would look no further.
    pub fn write(&self, source: &Source, binary: &[u8]) -> Result<(), Error> {
        self.write_entry(source, binary)
            .map_err(Error::io("write to the cache in", &self.root))
    }

    fn write_entry(&self, source: &Source, binary: &[u8]) -> io::Result<()> {
        let folder = self.root.join(source.folder());
        fs::create_dir_all(&folder)?;
        // Written aside first, so that the lock, which would outlive a kill, is held only briefly.
        let bin = write_aside(&folder, &format::encode_binary(binary))?;
        let src = write_aside(&folder, &source.encode())?;
        for slot in self.slots(source) {
            let _lock = LockFile::take(slot.lock())?;
            if slot.exists() && !slot.holds(source) {
                continue;
            }
            let replaced = slot.bytes();
            bin.persist(slot.bin())?;
            src.persist(slot.src())?;
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
            fs::write(slot.time(), now.as_nanos().to_string())?;
            return self.change_size(|total| total.saturating_sub(replaced) + slot.bytes());
        }
        unreachable!("some slot is free")
    }

    /// Updates the total where DPC++ keeps one. Where it does not, it adds up the files itself.
    fn change_size(&self, change: impl FnOnce(u64) -> u64) -> io::Result<()> {
        let path = self.root.join(SIZE_FILE);
        if !path.exists() {
            return Ok(());
        }
        let _lock = LockFile::take(self.size_lock())?;
        let total = read_number(&path).unwrap_or_default();
        write_aside(&self.root, change(total).to_string().as_bytes())?.persist(path)?;
        Ok(())
    }

    fn size_lock(&self) -> PathBuf {
        self.root.join(format!("{SIZE_FILE}.lock"))
    }

    /// Beside the root, not in it: DPC++ leaves out the separator.
    fn eviction_lock(&self) -> PathBuf {
        let mut path = self.root.clone().into_os_string();
        path.push("_eviction_in_progress.lock");
        path.into()
    }

    fn slots(&self, source: &Source) -> impl Iterator<Item = Slot> {
        let folder = self.root.join(source.folder());
        (0..).map(move |number| Slot {
            folder: folder.clone(),
            number,
        })
    }
}

/// The files of one numbered entry, any of which may be missing.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Slot {
    folder: PathBuf,
    number: u32,
}

impl Slot {
    const SUFFIXES: [&str; 4] = [".bin", ".src", "_access_time.txt", ".lock"];

    fn file(&self, suffix: &str) -> PathBuf {
        self.folder.join(format!("{}{suffix}", self.number))
    }

    fn bin(&self) -> PathBuf {
        self.file(Self::SUFFIXES[0])
    }

    fn src(&self) -> PathBuf {
        self.file(Self::SUFFIXES[1])
    }

    fn time(&self) -> PathBuf {
        self.file(Self::SUFFIXES[2])
    }

    fn lock(&self) -> PathBuf {
        self.file(Self::SUFFIXES[3])
    }

    fn exists(&self) -> bool {
        self.bin().exists() || self.src().exists()
    }

    fn holds(&self, source: &Source) -> bool {
        self.source().is_ok_and(|found| found == *source)
    }

    fn source(&self) -> io::Result<Source> {
        Source::decode(read_plain(&self.src())?.into()).ok_or_else(malformed)
    }

    fn binary(&self) -> io::Result<Vec<u8>> {
        format::decode_binary(read_plain(&self.bin())?).ok_or_else(malformed)
    }

    /// The size as DPC++ counts it.
    fn bytes(&self) -> u64 {
        let size = |path: PathBuf| path.metadata().map_or(0, |metadata| metadata.len());
        size(self.bin()) + size(self.src())
    }

    fn last_used(&self) -> SystemTime {
        read_number(&self.time())
            .map(|nanoseconds| SystemTime::UNIX_EPOCH + Duration::from_nanos(nanoseconds))
            .or_else(|| self.bin().metadata().ok()?.modified().ok())
            .unwrap_or(SystemTime::UNIX_EPOCH)
    }
}

fn malformed() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "truncated or malformed")
}

/// Reads a file, but not a pipe or a device of that name, which might never end.
fn read_plain(path: &Path) -> io::Result<Vec<u8>> {
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("not a plain file"));
    }
    fs::read(path)
}

fn read_number(path: &Path) -> Option<u64> {
    str::from_utf8(&read_plain(path).ok()?)
        .ok()?
        .trim()
        .parse()
        .ok()
}

fn write_aside(folder: &Path, bytes: &[u8]) -> io::Result<tempfile::NamedTempFile> {
    // As with DPC++'s own files, the umask decides, since another user may run the application.
    let mut file = tempfile::Builder::new()
        .permissions(fs::Permissions::from_mode(0o666))
        .tempfile_in(folder)?;
    file.write_all(bytes)?;
    Ok(file)
}
