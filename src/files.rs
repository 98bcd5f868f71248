//! Writes a file whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// Has `write` fill a new file beside `path`, then renames it over `path`.
///
/// A link is followed and an old file's permissions are kept. A device or a pipe is written in place.
pub fn replace(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let fill = |file: &File| {
        let mut out = BufWriter::new(file);
        write(&mut out)?;
        out.flush()
    };
    let old = fs::metadata(path).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return fill(&File::create(path)?);
    }
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let aside = tempfile::Builder::new()
        .prefix(".offload")
        .permissions(old.map_or(Permissions::from_mode(0o666), |old| old.permissions()))
        .tempfile_in(path.parent().unwrap_or(&path))?;
    fill(aside.as_file())?;
    aside.persist(path)?;
    Ok(())
}
