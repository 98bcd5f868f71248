//! Looks through DPC++'s cache, and removes what breaks applications.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime};

use schemars::JsonSchema;
use serde::Serialize;
use walkdir::WalkDir;

use super::lock::{self, LockFile};
use super::{SIZE_FILE, Slot, SyclCache, read_number};
use crate::cache::report::timestamp;
use crate::cache::{Error, Fault, Listed, Pruning, Removed, Verified, files};
use crate::image::Binary;

/// An entry's folder is this far below the root.
const HASHED_FOLDERS: usize = 4;

/// The size and health of DPC++'s cache.
#[derive(Debug, Serialize, JsonSchema)]
pub struct SyclStats {
    /// The folder.
    pub dir: String,
    /// Entries whose files are well formed.
    pub entries: usize,
    /// The size of all entries.
    pub bytes: u64,
    /// Entries whose files are not.
    pub damaged: usize,
    /// Locks whose holder is gone.
    pub stale_locks: usize,
}

/// An entry whose files are well formed. Only its driver can tell whether its binary loads.
#[derive(Debug)]
pub struct Entry {
    /// The device as DPC++ names it.
    pub device: String,
    slot: Slot,
    bytes: u64,
    last_used: SystemTime,
}

impl Entry {
    /// Reads the driver's binary.
    pub fn binary(&self) -> Result<Vec<u8>, Error> {
        self.slot
            .binary()
            .map_err(Error::io("read", &self.slot.bin()))
    }

    fn describe(&self) -> Option<Listed> {
        let image = self.slot.source().ok()?.image;
        let kernels = |code| Some(Binary::from_bytes("", code).ok()?.kernels().to_vec());
        Some(Listed {
            path: self.slot.bin().display().to_string(),
            kernels: linked_modules(image)
                .filter_map(kernels)
                .flatten()
                .map(|kernel| kernel.symbol().to_owned())
                .collect(),
            device: self.device.clone(),
            route: None,
            build_ms: None,
            bytes: self.bytes,
            last_used: timestamp(self.last_used),
        })
    }
}

/// All that one of DPC++'s caches holds.
#[derive(Debug)]
pub struct Survey {
    cache: SyclCache,
    /// Least recently used first.
    entries: Vec<Entry>,
    damaged: Vec<(Slot, Fault)>,
    stale_locks: Vec<PathBuf>,
}

impl SyclCache {
    /// Reads every entry. If it meets a fresh lock, it waits a few seconds to see if that goes.
    pub fn survey(&self) -> Result<Survey, Error> {
        let slots = self
            .all_slots()
            .map_err(Error::io("read the cache in", &self.root))?;
        let seen = Instant::now();
        let locks = slots
            .iter()
            .map(Slot::lock)
            .chain([self.size_lock(), self.eviction_lock()]);
        let mut survey = Survey {
            cache: self.clone(),
            stale_locks: locks.filter(|path| lock::is_stale(path, seen)).collect(),
            entries: Vec::new(),
            damaged: Vec::new(),
        };
        for slot in slots.into_iter().filter(Slot::exists) {
            match self.examine(&slot) {
                Ok(device) => survey.entries.push(Entry {
                    device,
                    bytes: slot.bytes(),
                    last_used: slot.last_used(),
                    slot,
                }),
                Err(fault) => survey.damaged.push((slot, fault)),
            }
        }
        survey.entries.sort_by_key(|entry| entry.last_used);
        Ok(survey)
    }

    /// The entry's device, if its files are well formed.
    fn examine(&self, slot: &Slot) -> Result<String, Fault> {
        slot.binary()
            .map_err(|error| Fault::new(&slot.bin(), error))?;
        let source = slot
            .source()
            .map_err(|error| Fault::new(&slot.src(), error))?;
        if self.root.join(source.folder()) != slot.folder {
            return Err(Fault::new(
                &slot.src(),
                "does not match its folder's hashes",
            ));
        }
        Ok(String::from_utf8_lossy(&source.device).into_owned())
    }

    /// The slots that have any file. Names that DPC++ would not give, and links, are passed over.
    fn all_slots(&self) -> io::Result<BTreeSet<Slot>> {
        let is_hash = |name: &std::ffi::OsStr| {
            name.to_str()
                .is_some_and(|name| name.parse::<u64>().is_ok())
        };
        let walk = WalkDir::new(&self.root)
            .max_depth(HASHED_FOLDERS + 1)
            .into_iter();
        let mut slots = BTreeSet::new();
        for file in walk.filter_entry(|file| {
            !(1..=HASHED_FOLDERS).contains(&file.depth()) || is_hash(file.file_name())
        }) {
            let file = file?;
            if file.depth() > HASHED_FOLDERS && file.file_type().is_file() {
                slots.extend(slot_of(file.path()));
            }
        }
        Ok(slots)
    }

    /// Removes an entry, and moves its folder's last one into the gap, where a lookup would stop.
    fn remove(&self, slot: &Slot) -> io::Result<()> {
        let _lock = LockFile::take(slot.lock())?;
        let last = (slot.number..=u32::MAX)
            .map(|number| Slot {
                number,
                folder: slot.folder.clone(),
            })
            .take_while(Slot::exists)
            .last();
        for file in [Slot::src, Slot::bin, Slot::time] {
            files::remove(&file(slot))?;
        }
        if let Some(last) = last.filter(|last| last != slot) {
            let _lock = LockFile::take(last.lock())?;
            for file in [Slot::bin, Slot::src, Slot::time] {
                files::if_present(fs::rename(file(&last), file(slot)))?;
            }
        }
        Ok(())
    }
}

impl Survey {
    /// The entries that are sound as far as is known, least recently used first.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// Counts as damaged each entry for which `problem`, given its index, names one.
    pub fn reject(&mut self, mut problem: impl FnMut(usize) -> Option<String>) {
        for (index, entry) in std::mem::take(&mut self.entries).into_iter().enumerate() {
            match problem(index) {
                Some(problem) => {
                    let fault = Fault::new(&entry.slot.bin(), problem);
                    self.damaged.push((entry.slot, fault));
                }
                None => self.entries.push(entry),
            }
        }
    }

    /// Sizes and counts.
    pub fn stats(&self) -> SyclStats {
        let damaged_bytes: u64 = self.damaged.iter().map(|(slot, _)| slot.bytes()).sum();
        SyclStats {
            dir: self.cache.root.display().to_string(),
            entries: self.entries.len(),
            bytes: self.sound_bytes() + damaged_bytes,
            damaged: self.damaged.len(),
            stale_locks: self.stale_locks.len(),
        }
    }

    /// The sound entries with their kernels, most recently used first.
    pub fn list(&self) -> Vec<Listed> {
        self.entries
            .iter()
            .rev()
            .filter_map(Entry::describe)
            .collect()
    }

    /// The damaged entries and stale locks.
    pub fn verify(&self) -> Verified {
        let locks = self
            .stale_locks
            .iter()
            .map(|path| Fault::new(path, "a stale lock"));
        let damaged = self.damaged.iter().map(|(_, fault)| fault.clone());
        Verified {
            sound: self.entries.len(),
            faults: damaged.chain(locks).collect(),
        }
    }

    /// Removes the damaged entries, the stale locks, and what `pruning` asks for.
    pub fn prune(self, pruning: Pruning) -> Result<Removed, Error> {
        let mut removed = Removed {
            faults: self.verify().faults,
            bytes_left: self.sound_bytes(),
            ..Removed::default()
        };
        let mut doomed: BTreeSet<&Slot> = self.damaged.iter().map(|(slot, _)| slot).collect();
        for entry in &self.entries {
            if pruning.removes(entry.last_used, removed.bytes_left) {
                doomed.insert(&entry.slot);
                removed.entries += 1;
                removed.bytes_left -= entry.bytes;
            }
        }
        removed.bytes = self.stats().bytes - removed.bytes_left;
        let remove_all = || {
            self.stale_locks
                .iter()
                .try_for_each(|path| files::remove(path))?;
            // Highest first, so that the entry moved into a gap is one that stays.
            doomed
                .iter()
                .rev()
                .try_for_each(|slot| self.cache.remove(slot))?;
            if read_number(&self.cache.root.join(SIZE_FILE)) != Some(removed.bytes_left) {
                self.cache.change_size(|_| removed.bytes_left)?;
            }
            Ok(())
        };
        remove_all().map_err(Error::io("prune the cache in", &self.cache.root))?;
        Ok(removed)
    }

    fn sound_bytes(&self) -> u64 {
        self.entries.iter().map(|entry| entry.bytes).sum()
    }
}

fn slot_of(path: &Path) -> Option<Slot> {
    let name = path.file_name()?.to_str()?;
    let number = Slot::SUFFIXES
        .iter()
        .find_map(|suffix| name.strip_suffix(suffix))?;
    Some(Slot {
        folder: path.parent()?.to_owned(),
        number: number.parse().ok()?,
    })
}

/// Splits SPIR-V modules that lie back to back. Any other image comes out whole.
fn linked_modules(mut rest: bytes::Bytes) -> impl Iterator<Item = bytes::Bytes> {
    const MAGIC: [u8; 4] = spirv::MAGIC_NUMBER.to_le_bytes();
    const HEADER_WORDS: usize = 5;
    std::iter::from_fn(move || {
        let (words, _) = rest.as_chunks::<4>();
        let mut end = if words.first() == Some(&MAGIC) {
            HEADER_WORDS
        } else {
            words.len() + 1
        };
        while let Some(word) = words.get(end).filter(|word| **word != MAGIC) {
            end += usize::from(u16::from_le_bytes([word[2], word[3]])).max(1);
        }
        (!rest.is_empty()).then(|| rest.split_to((end * 4).min(rest.len())))
    })
}
