//! The folder that a recording is written to. It holds the program's data, so it is private.

use std::collections::HashMap;
use std::fs::{self, DirBuilder, OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::{Error, Result};

pub(super) const PRIVATE_FOLDER: u32 = 0o700;
const PRIVATE_FILE: u32 = 0o600;

pub(super) struct Folder {
    path: PathBuf,
    created: bool,
    /// Each data file, by its contents.
    stored: HashMap<blake3::Hash, PathBuf>,
    /// How many data files have been named after each stem.
    stems: HashMap<String, usize>,
    bytes: u64,
}

impl Folder {
    /// Creates the folder, or takes one that is empty.
    pub fn claim(path: &Path) -> Result<Self> {
        let failed = |source| Error::Write {
            path: path.into(),
            source,
        };
        let created = !path.exists();
        DirBuilder::new()
            .recursive(true)
            .mode(PRIVATE_FOLDER)
            .create(path)
            .map_err(failed)?;
        if path.read_dir().map_err(failed)?.next().is_some() {
            return Err(Error::NotEmpty(path.into()));
        }
        fs::set_permissions(path, Permissions::from_mode(PRIVATE_FOLDER)).map_err(failed)?;
        Ok(Self {
            path: path.into(),
            created,
            stored: HashMap::new(),
            stems: HashMap::new(),
            bytes: 0,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The size of everything written.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The name of a file with these contents: an earlier one, or a new one that starts with `stem`.
    pub fn store(&mut self, stem: &str, contents: &[u8]) -> Result<PathBuf> {
        let hash = blake3::hash(contents);
        if let Some(name) = self.stored.get(&hash) {
            return Ok(name.clone());
        }
        let uses = self.stems.entry(stem.into()).or_default();
        *uses += 1;
        let name = PathBuf::from(match uses {
            1 => format!("{stem}.bin"),
            _ => format!("{stem}-{uses}.bin"),
        });
        self.write(&name, contents)?;
        self.stored.insert(hash, name.clone());
        Ok(name)
    }

    pub fn write(&mut self, name: &Path, contents: &[u8]) -> Result<()> {
        let path = self.path.join(name);
        let write = || -> io::Result<()> {
            let mut options = OpenOptions::new();
            options
                .write(true)
                .create_new(true)
                .mode(PRIVATE_FILE)
                .open(&path)?
                .write_all(contents)
        };
        write().map_err(|source| Error::Write {
            path: path.clone(),
            source,
        })?;
        self.bytes += contents.len() as u64;
        Ok(())
    }

    /// Removes what was written for a recording that came to nothing.
    pub fn abandon(&mut self) {
        // Whatever cannot be removed stays private, and is not worth a second error.
        for (_, name) in self.stored.drain() {
            _ = fs::remove_file(self.path.join(name));
        }
        if self.created {
            _ = fs::remove_dir(&self.path);
        }
    }
}
