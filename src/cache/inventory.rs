//! Everything that looks at the whole cache: statistics, listing, verifying and removing.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rayon::prelude::*;

use super::entry::{self, Key, Kind, Miss, StoredProgram};
use super::ledger::{Counters, Ledger};
use super::report::timestamp;
use super::{Cache, Error, Fault, Listed, Removed, Stats, Verified, files};

/// Which sound entries to remove. Unusable ones always go.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pruning {
    /// Remove the least recently used until no more than this is left.
    pub max_bytes: Option<u64>,
    /// Remove those that have not been used for this long.
    pub older_than: Option<Duration>,
}

impl Pruning {
    /// Whether an entry goes, if it is the oldest of those that still take up `bytes_left`.
    pub(super) fn removes(&self, last_used: SystemTime, bytes_left: u64) -> bool {
        let age = last_used.elapsed().unwrap_or_default();
        self.max_bytes.is_some_and(|max| bytes_left > max)
            || self.older_than.is_some_and(|limit| age >= limit)
    }
}

/// A program's file and the kernels' files that point to it.
pub(super) struct Group {
    pub program: Key,
    pub kernels: Vec<Key>,
    bytes: u64,
    last_used: SystemTime,
}

/// A file that serves no kernel. `Absent` is no fault: any interrupted removal leaves those.
struct Stray {
    path: PathBuf,
    bytes: u64,
    reason: Miss,
}

#[derive(Default)]
pub(super) struct Inventory {
    /// Least recently used first.
    pub groups: Vec<Group>,
    strays: Vec<Stray>,
}

impl Inventory {
    fn bytes(&self) -> u64 {
        let strays = self.strays.iter().map(|stray| stray.bytes);
        strays
            .chain(self.groups.iter().map(|group| group.bytes))
            .sum()
    }

    fn faults(&self) -> Vec<Fault> {
        let faulty = self
            .strays
            .iter()
            .filter(|stray| stray.reason != Miss::Absent);
        faulty
            .map(|stray| Fault::new(&stray.path, stray.reason))
            .collect()
    }
}

impl Cache {
    /// Sizes and counters.
    pub fn stats(&self) -> Result<Stats, Error> {
        let inventory = self.inventory()?;
        let counters = Ledger::counters(&self.dir).map_err(self.cannot_read())?;
        Ok(Stats {
            dir: self.dir.display().to_string(),
            entries: inventory
                .groups
                .iter()
                .map(|group| group.kernels.len())
                .sum(),
            programs: inventory.groups.len(),
            bytes: inventory.bytes(),
            max_bytes: self.max_bytes,
            misses: counters.misses(),
            counters,
        })
    }

    /// The sound programs, most recently used first.
    pub fn list(&self) -> Result<Vec<Listed>, Error> {
        let describe = |group: &Group| {
            let contents = self.peek(group.program).ok()?.contents;
            Some(Listed {
                path: self
                    .path(Kind::Program, group.program)
                    .display()
                    .to_string(),
                kernels: contents
                    .kernels
                    .into_iter()
                    .map(|kernel| kernel.symbol)
                    .collect(),
                device: contents.device,
                route: Some(contents.route),
                build_ms: Some(contents.build_ms),
                bytes: group.bytes,
                last_used: timestamp(group.last_used),
            })
        };
        let groups = self.inventory()?.groups;
        Ok(groups.par_iter().rev().filter_map(describe).collect())
    }

    /// Checks every file against its checksum, and changes nothing.
    pub fn verify(&self) -> Result<Verified, Error> {
        let inventory = self.checked_inventory()?;
        Ok(Verified {
            sound: inventory.groups.len(),
            faults: inventory.faults(),
        })
    }

    /// Removes unusable files and what `pruning` asks for, and holds the cache to its own limit.
    pub fn prune(&self, pruning: Pruning) -> Result<Removed, Error> {
        // Reading every program is slow, so it is done before writers are kept out.
        let damaged = self.checked_inventory()?.strays.into_iter();
        let damaged: HashSet<_> = damaged.map(|stray| stray.path).collect();
        let max_bytes = Some(pruning.max_bytes.unwrap_or(self.max_bytes));
        self.maintain(|mut inventory| {
            self.set_aside(&mut inventory, |program| {
                let suspect = damaged.contains(&self.path(Kind::Program, program));
                suspect.then(|| self.peek(program).err())?
            });
            self.remove(
                inventory,
                Pruning {
                    max_bytes,
                    ..pruning
                },
            )
        })
    }

    /// Removes every entry and resets the counters. Files that we did not write stay.
    pub fn clear(&self) -> Result<Removed, Error> {
        self.maintain(|inventory| {
            self.count(|counters| *counters = Counters::default());
            self.remove(
                inventory,
                Pruning {
                    max_bytes: Some(0),
                    older_than: None,
                },
            )
        })
    }

    /// Brings the entries' size to `room` or less, and gives it. The caller holds the write lock.
    pub(super) fn make_room(&self, room: u64, slack: u64) -> Result<u64, Error> {
        let inventory = self.inventory()?;
        if inventory.bytes() <= room {
            return Ok(inventory.bytes());
        }
        let max_bytes = Some(room.saturating_sub(slack));
        let removed = self.remove(
            inventory,
            Pruning {
                max_bytes,
                older_than: None,
            },
        )?;
        self.count(|counters| counters.evicted += removed.entries as u64);
        Ok(removed.bytes_left)
    }

    /// Reads a program without marking it as used.
    pub(super) fn peek(&self, program: Key) -> Result<StoredProgram, Miss> {
        let (_, bytes) = files::read(&self.path(Kind::Program, program))?;
        StoredProgram::decode(program, bytes)
    }

    /// Runs a removal with writers kept out. A folder that was never a cache is left untouched.
    fn maintain(
        &self,
        removal: impl FnOnce(Inventory) -> Result<Removed, Error>,
    ) -> Result<Removed, Error> {
        if !Ledger::exists(&self.dir) && self.own_files().map_err(self.cannot_read())?.is_empty() {
            return Ok(Removed::default());
        }
        let _writing = self.lock_for_writing()?;
        let removed = removal(self.inventory()?)?;
        files::remove(&self.dir.join(files::INCOMING)).map_err(self.cannot_write())?;
        // On a full disk the old total stays, which overstates the size and so is safe.
        self.ledger()?
            .update(|record| record.bytes = Some(removed.bytes_left))
            .ok();
        Ok(removed)
    }

    fn remove(&self, inventory: Inventory, pruning: Pruning) -> Result<Removed, Error> {
        let delete = |path: &Path| files::remove(path).map_err(Error::io("remove", path));
        let before = inventory.bytes();
        let mut removed = Removed {
            faults: inventory.faults(),
            bytes_left: before,
            ..Removed::default()
        };
        for stray in &inventory.strays {
            delete(&stray.path)?;
            removed.bytes_left -= stray.bytes;
        }
        for group in &inventory.groups {
            if !pruning.removes(group.last_used, removed.bytes_left) {
                break;
            }
            for &kernel in &group.kernels {
                delete(&self.path(Kind::Kernel, kernel))?;
            }
            delete(&self.path(Kind::Program, group.program))?;
            removed.entries += group.kernels.len();
            removed.bytes_left -= group.bytes;
        }
        removed.bytes = before - removed.bytes_left;
        Ok(removed)
    }

    fn checked_inventory(&self) -> Result<Inventory, Error> {
        let mut inventory = self.inventory()?;
        self.set_aside(&mut inventory, |program| self.peek(program).err());
        Ok(inventory)
    }

    /// Turns the groups whose program has a `problem` into strays.
    fn set_aside(&self, inventory: &mut Inventory, problem: impl Fn(Key) -> Option<Miss> + Sync) {
        let groups = inventory.groups.par_iter();
        let problems: Vec<_> = groups.map(|group| problem(group.program)).collect();
        let mut problems = problems.into_iter();
        inventory.groups.retain(|group| {
            let Some(reason) = problems.next().flatten() else {
                return true;
            };
            let path = self.path(Kind::Program, group.program);
            inventory.strays.push(Stray {
                path,
                bytes: group.bytes,
                reason,
            });
            inventory
                .strays
                .extend(group.kernels.iter().map(|&kernel| Stray {
                    path: self.path(Kind::Kernel, kernel),
                    bytes: 0,
                    reason: Miss::Absent,
                }));
            false
        });
    }

    /// Groups the files by program, reading the kernels' files but not the programs'.
    pub(super) fn inventory(&self) -> Result<Inventory, Error> {
        let found = self.own_files().map_err(self.cannot_read())?;
        let of_kind = |kind| found.iter().filter(move |file| file.kind == kind);
        let mut groups: HashMap<Key, Group> = of_kind(Kind::Program)
            .map(|file| {
                (
                    file.key,
                    Group {
                        program: file.key,
                        kernels: Vec::new(),
                        bytes: file.bytes,
                        last_used: file.modified,
                    },
                )
            })
            .collect();
        let mut strays = Vec::new();
        for file in of_kind(Kind::Kernel) {
            let program = self.locate(file.key);
            match program.and_then(|program| groups.get_mut(&program).ok_or(Miss::Absent)) {
                Ok(group) => {
                    group.kernels.push(file.key);
                    group.bytes += file.bytes;
                }
                Err(reason) => {
                    let path = self.path(Kind::Kernel, file.key);
                    strays.push(Stray {
                        path,
                        bytes: file.bytes,
                        reason,
                    });
                }
            }
        }
        let (unreached, mut groups): (Vec<_>, Vec<_>) = groups
            .into_values()
            .partition(|group| group.kernels.is_empty());
        strays.extend(unreached.into_iter().map(|group| Stray {
            path: self.path(Kind::Program, group.program),
            bytes: group.bytes,
            reason: Miss::Absent,
        }));
        groups.sort_by_key(|group| (group.last_used, group.program));
        Ok(Inventory { groups, strays })
    }

    /// The plain files whose names and places are ones that we give. No link is followed.
    fn own_files(&self) -> io::Result<Vec<OwnFile>> {
        let mut found = Vec::new();
        for first_byte in 0..=u8::MAX {
            let folder = self.dir.join(entry::folder_name(first_byte));
            let metadata = files::if_present(folder.symlink_metadata())?;
            if !metadata.is_some_and(|metadata| metadata.is_dir()) {
                continue;
            }
            for file in fs::read_dir(folder)? {
                let file = file?;
                if let Some((kind, key)) = file.file_name().to_str().and_then(Kind::of_file)
                    && key.0[0] == first_byte
                    && let Some(metadata) = files::if_present(file.metadata())?
                    && metadata.is_file()
                {
                    let (bytes, modified) = (metadata.len(), metadata.modified()?);
                    found.push(OwnFile {
                        kind,
                        key,
                        bytes,
                        modified,
                    });
                }
            }
        }
        Ok(found)
    }

    fn cannot_read(&self) -> impl FnOnce(io::Error) -> Error {
        Error::io("read the cache in", &self.dir)
    }
}

struct OwnFile {
    kind: Kind,
    key: Key,
    bytes: u64,
    modified: SystemTime,
}
