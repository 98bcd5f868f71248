//! The members of static archives and zip files.

use std::io::{Cursor, Read};

use object::read::archive::ArchiveFile;
use zip::ZipArchive;

use super::{ParseError, Region, Result};

pub(crate) const AR_MAGIC: &[u8] = b"!<arch>\n";
pub(crate) const THIN_AR_MAGIC: &[u8] = b"!<thin>\n";
/// A zip file starts with a member, or with its end record when it has none.
pub(crate) const ZIP_MAGICS: [&[u8]; 2] = [b"PK\x03\x04", b"PK\x05\x06"];

/// Calls `visit` with the name and bytes of each member of an `ar` archive.
pub(crate) fn for_each_member<'a>(
    file: Region<'a>,
    mut visit: impl FnMut(&str, Region<'a>) -> Result<()>,
) -> Result<()> {
    const WHAT: &str = "an archive member";
    let archive = ArchiveFile::parse(file.bytes())
        .map_err(|error| file.error(0, "the archive", error.to_string()))?;
    if archive.is_thin() {
        let problem = "a thin archive only names its objects\nhelp: give the objects themselves";
        return Err(file.error(0, "the archive", problem));
    }
    let mut at = AR_MAGIC.len() as u64;
    for member in archive.members() {
        let member = member.map_err(|error| file.error(at, WHAT, error.to_string()))?;
        let (offset, size) = member.file_range();
        visit(
            &String::from_utf8_lossy(member.name()),
            file.slice(offset, size, WHAT)?,
        )?;
        at = offset + size;
    }
    // An archive cut between two members looks whole, except that its index names the lost ones.
    let index = archive
        .symbols()
        .map_err(|error| file.error(0, "the archive's index", error.to_string()))?;
    let last = index
        .into_iter()
        .flatten()
        .flatten()
        .map(|symbol| symbol.offset().0)
        .max();
    last.map_or(Ok(()), |offset| file.slice(offset, 1, WHAT).map(drop))
}

/// A zip file. Clones share its directory and can be read at the same time.
#[derive(Clone)]
pub(crate) struct Zip<'a> {
    file: Region<'a>,
    archive: ZipArchive<Cursor<&'a [u8]>>,
}

/// A file in a [`Zip`].
pub(crate) struct ZipMember {
    index: usize,
    pub name: String,
    pub offset: u64,
    /// Its size once inflated, as the directory gives it.
    pub size: u64,
}

impl<'a> Zip<'a> {
    /// Opens the zip file and lists its members.
    pub fn parse(file: Region<'a>) -> Result<(Self, Vec<ZipMember>)> {
        let damaged = |error: zip::result::ZipError| {
            file.error(file.len(), "the zip directory that ends", error.to_string())
        };
        let archive = ZipArchive::new(Cursor::new(file.bytes())).map_err(damaged)?;
        let members = (0..archive.len()).map(|index| {
            let entry = archive.by_index_data(index).map_err(damaged)?;
            Ok(ZipMember {
                index,
                name: String::from_utf8_lossy(entry.name_raw()).into_owned(),
                offset: entry.header_start(),
                size: entry.size(),
            })
        });
        let members = members.collect::<Result<_>>()?;
        Ok((Self { file, archive }, members))
    }

    /// The first `len` bytes of `member`. Its checksum is tested when that is all of it.
    pub fn inflate(&mut self, member: &ZipMember, len: u64) -> Result<Vec<u8>> {
        let file = self.file;
        let failed =
            |error: String| -> ParseError { file.error(member.offset, "a zip member", error) };
        let reader = self
            .archive
            .by_index(member.index)
            .map_err(|it| failed(it.to_string()))?;
        // Reading past the end is what makes the zip reader test the checksum.
        let wanted = if len < member.size {
            len
        } else {
            member.size + 1
        };
        let mut bytes = Vec::new();
        bytes
            .try_reserve_exact(wanted as usize)
            .map_err(|it| failed(it.to_string()))?;
        reader
            .take(wanted)
            .read_to_end(&mut bytes)
            .map_err(|it| failed(it.to_string()))?;
        if bytes.len() as u64 != len.min(member.size) {
            return Err(failed(format!(
                "it does not inflate to its size of {}",
                member.size
            )));
        }
        Ok(bytes)
    }
}
