//! The cache as one file: a zstd-compressed tar archive of its programs.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use super::entry::{Key, Kind, Miss, StoredProgram};
use super::{Cache, Error, Fault};

/// No driver's binary comes near this. A member that claims more is not read into memory.
const MAX_MEMBER_BYTES: u64 = 1 << 30;

/// What an import did.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Imported {
    /// Entries that were new.
    pub added: usize,
    /// Entries that the cache had already.
    pub present: usize,
    /// Members of the archive that were left out.
    pub faults: Vec<Fault>,
}

impl Cache {
    /// Writes the sound entries to the archive `path`, which appears whole or not at all.
    /// Gives their number.
    pub fn export(&self, path: &Path) -> Result<usize, Error> {
        let groups = self.inventory()?.groups;
        let mut entries = 0;
        let written = crate::files::replace(path, |file| {
            let mut compressor = zstd::Encoder::new(file, zstd::DEFAULT_COMPRESSION_LEVEL)?;
            compressor.include_checksum(true)?;
            let mut archive = tar::Builder::new(compressor);
            // Oldest first, so that importing keeps the order of eviction.
            for group in &groups {
                if let Ok(program) = self.peek(group.program) {
                    append(&mut archive, &program)?;
                    entries += group.kernels.len();
                }
            }
            archive.into_inner()?.finish().map(drop)
        });
        written.map(|()| entries).map_err(Error::io("write", path))
    }

    /// Adds the sound entries of the archive `path` to those here, and counts them in `imported`.
    /// A member's name only identifies it, and is never used as a path.
    pub fn import(&self, path: &Path, imported: &mut Imported) -> Result<(), Error> {
        let unreadable = || Error::io("read the cache archive", path);
        let stream = File::open(path).and_then(zstd::Decoder::new);
        let mut archive = tar::Archive::new(stream.map_err(unreadable())?);
        // Raw members, as the extensions for long names would be read into memory unbounded.
        for member in archive.entries().map_err(unreadable())?.raw(true) {
            let mut member = member.map_err(unreadable())?;
            let name = String::from_utf8_lossy(&member.path_bytes()).into_owned();
            let program = match Kind::of_file(&name) {
                Some((Kind::Program, id)) => read(&mut member, id).map_err(unreadable())?,
                _ => {
                    let fault = Fault::new(name.as_ref(), "not a cache entry");
                    imported.faults.push(fault);
                    continue;
                }
            };
            match program {
                Ok(program) => self.merge(&program, imported)?,
                Err(miss) => imported.faults.push(Fault::new(name.as_ref(), miss)),
            }
        }
        // Damage past the last member shows only once the stream has been read to its end.
        let rest = io::copy(
            &mut archive.into_inner().take(MAX_MEMBER_BYTES),
            &mut io::sink(),
        );
        rest.map(drop).map_err(unreadable())
    }

    fn merge(&self, program: &StoredProgram, imported: &mut Imported) -> Result<(), Error> {
        let keys: Vec<Key> = program
            .contents
            .kernels
            .iter()
            .map(|kernel| kernel.key)
            .collect();
        let missing = self.missing(&keys).len();
        if missing > 0 {
            self.store(program)?;
        }
        imported.added += missing;
        imported.present += keys.len() - missing;
        Ok(())
    }
}

fn append(archive: &mut tar::Builder<impl io::Write>, program: &StoredProgram) -> io::Result<()> {
    let bytes = program.encode();
    let mut header = tar::Header::new_ustar();
    header.set_size(bytes.len() as u64);
    header.set_mode(0o600);
    archive.append_data(
        &mut header,
        Kind::Program.file_name(program.id()),
        &bytes[..],
    )
}

fn read(member: &mut tar::Entry<impl Read>, id: Key) -> io::Result<Result<StoredProgram, Miss>> {
    if member.size() > MAX_MEMBER_BYTES {
        return Err(io::Error::other("a member is larger than 1 GiB"));
    }
    let mut bytes = Vec::new();
    member.read_to_end(&mut bytes)?;
    Ok(StoredProgram::decode(id, bytes))
}
