//! The tables of `sycl-post-link`: a `[Code|Properties|Symbols]` line, then a row of paths per image.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bytes::Bytes;

use super::property::{self, EXPORTED_SYMBOLS, in_set};
use super::{Code, Format, Label, Packed, Walk, syclbin};
use crate::host::{ParseError, Region, Result};
use crate::text::escape;

const ROW: &str = "a row of the table";

pub(super) fn is_table(bytes: &[u8]) -> bool {
    let text = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes);
    ["[Code", "[Properties|", "[Symbols|"]
        .iter()
        .any(|it| text.starts_with(it.as_bytes()))
}

/// The files that a table can name.
pub(super) trait Neighbours {
    /// The bytes of the file that a row spells as `path`.
    fn load(&mut self, path: &Path) -> std::result::Result<Bytes, String>;
}

/// A table that came from no folder has none.
impl<T: Neighbours> Neighbours for Option<T> {
    fn load(&mut self, path: &Path) -> std::result::Result<Bytes, String> {
        self.as_mut().ok_or("the table is in no folder")?.load(path)
    }
}

/// Where the file that a row names may be. Rows count from the folder that the tool ran in, which
/// is not recorded, and the files may have been moved since.
pub(super) fn candidates(folder: &Path, path: &Path) -> impl Iterator<Item = PathBuf> {
    let beside = path.file_name().map(|name| folder.join(name));
    let below = path.is_relative().then(|| folder.join(path));
    below.into_iter().chain(beside).chain([path.to_owned()])
}

/// The files on disk around a table.
pub(super) struct Disk<'a> {
    folder: &'a Path,
    /// The files that the table named.
    pub loaded: Vec<PathBuf>,
}

impl<'a> Disk<'a> {
    pub fn beside(table: &'a Path) -> Self {
        Self {
            folder: table.parent().unwrap_or(table),
            loaded: Vec::new(),
        }
    }
}

impl Neighbours for Disk<'_> {
    fn load(&mut self, path: &Path) -> std::result::Result<Bytes, String> {
        let found = candidates(self.folder, path).find(|path| path.is_file());
        let found = found.ok_or("it is not there, nor beside the table")?;
        let found = found.canonicalize().map_err(|error| error.to_string())?;
        let bytes = super::load(&found).map_err(|error| error.to_string());
        self.loaded.push(found);
        bytes
    }
}

pub(super) fn read(table: Region, files: &mut dyn Neighbours, walk: &mut Walk) -> Result<()> {
    let mut lines = table.lines();
    let Some([b'[', names @ .., b']']) = lines.next().map(Region::bytes) else {
        return Err(table.error(
            0,
            "the table's header",
            "it is not `[Code|Properties|Symbols]`",
        ));
    };
    let columns: Vec<&[u8]> = names.split(|&byte| byte == b'|').collect();
    lines.try_for_each(|line| {
        walk.image(
            Row {
                columns: &columns,
                line,
                files,
            }
            .read(),
        )
    })
}

struct Row<'a, 'b> {
    columns: &'a [&'a [u8]],
    line: Region<'a>,
    files: &'b mut dyn Neighbours,
}

impl Row<'_, '_> {
    fn read(mut self) -> Result<Packed> {
        let cells = self.line.bytes().split(|&byte| byte == b'|').count();
        if cells != self.columns.len() {
            let problem = format!("it has {cells} of {} columns", self.columns.len());
            return Err(self.line.error(0, ROW, problem));
        }
        let code = self.file("Code", None, |code| {
            if Format::of(code.bytes()) == Format::Unknown {
                return Err(code.error(0, "the code", "it is not device code"));
            }
            Code::detect(code)
        })?;
        let code = code.ok_or_else(|| self.line.error(0, ROW, "it names no code"))?;
        let properties = self.file("Properties", None, |text| {
            let label = syclbin::module_label(text, Label::default())?;
            Ok((label, property::parse_text(text)?))
        })?;
        let (mut label, sets) = properties.unwrap_or_default();
        let exported: rustc_hash::FxHashSet<_> =
            in_set(&sets, EXPORTED_SYMBOLS).map(|it| &it.key).collect();
        // Any text reads as symbols, so the name's ending keeps a table from showing other files.
        let kernels = self.file("Symbols", Some("sym"), |text| {
            Ok(text
                .lines()
                .map(Region::to_str)
                .filter(|it| !exported.contains(it))
                .collect())
        })?;
        label.kernels = kernels.or(label.kernels);
        Ok(Packed { label, code })
    }

    /// Parses the file in `column`, if the row has one.
    fn file<T>(
        &mut self,
        column: &str,
        extension: Option<&str>,
        parse: impl FnOnce(Region) -> Result<T>,
    ) -> Result<Option<T>> {
        let mut cells = self
            .columns
            .iter()
            .zip(self.line.bytes().split(|&byte| byte == b'|'));
        let Some((_, cell)) =
            cells.find(|(name, cell)| **name == column.as_bytes() && !cell.is_empty())
        else {
            return Ok(None);
        };
        let path = Path::new(OsStr::from_bytes(cell));
        let failed = |problem: String| -> ParseError {
            let problem = format!("`{}`: {problem}", escape(&path.to_string_lossy()));
            self.line.part(cell).error(0, ROW, problem)
        };
        if let Some(wanted) = extension.filter(|&it| path.extension() != Some(it.as_ref())) {
            return Err(failed(format!("its name does not end in `.{wanted}`")));
        }
        let bytes = self.files.load(path).map_err(failed)?;
        parse(Region::new(&bytes))
            .map(Some)
            .map_err(|error| failed(error.to_string()))
    }
}
