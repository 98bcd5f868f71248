//! Writes a file whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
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
    let mut options = File::options();
    options
        .write(true)
        .create_new(true)
        .mode(old.map_or(0o666, |old| old.mode()));
    // `tempfile_in` would put the temporary name into its errors.
    let aside = tempfile::Builder::new()
        .prefix(".offload")
        .make_in(path.parent().unwrap_or(&path), |aside| options.open(aside))?;
    fill(aside.as_file())?;
    aside.persist(path)?;
    Ok(())
}
