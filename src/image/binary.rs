//! One input, and the images found in it.

use std::fmt;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use rayon::prelude::*;

use super::{Cause, Error, Format, Image, Kernel, Location, Str, payload};
use crate::container::{self, DEVICE_TARGETS, Finding, Found, Walk};
use crate::host::ParseError;
use crate::text::escape;

/// Reading less code than this takes less time than starting threads.
const PARALLEL_BYTES: u64 = 1 << 20;

/// A file or folder with device code in it.
#[derive(Clone)]
pub struct Binary {
    path: Arc<Path>,
    images: Vec<Arc<Image>>,
    errors: Vec<Error>,
    kernels: OnceLock<Vec<Kernel>>,
}

impl Binary {
    /// Opens a file of any supported kind, a folder, or standard input for `-`.
    ///
    /// Damage inside a file of a known kind is no error here: see [`Self::errors`].
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let is_stdin = path == "-";
        let walk = || -> Result<_, Cause> {
            if !is_stdin && path.is_dir() {
                return Ok(Walk::of_folder(path)?);
            }
            Ok(Walk::of_file(&container::load(path)?, Some(path))?)
        };
        Self::new(path, walk())
    }

    /// Reads a file that is in memory. `name` stands for its path in messages.
    pub fn from_bytes(name: &str, bytes: impl Into<Bytes>) -> Result<Self, Error> {
        Self::new(
            name.as_ref(),
            Walk::of_file(&bytes.into(), None).map_err(ParseError::into),
        )
    }

    fn new(path: &Path, found: Result<Vec<Found>, Cause>) -> Result<Self, Error> {
        let whole = Location {
            file: path.into(),
            member: None,
            image: None,
        };
        let mut found = found.map_err(|cause| whole.error(cause))?;
        found.retain(|found| !is_host_bitcode(found));
        let is_large = found.iter().map(bytes_to_read).sum::<u64>() > PARALLEL_BYTES;
        let mut indices = 0..;
        let located = found.into_iter().map(|found| {
            let is_image = matches!(found.finding, Finding::Image(_) | Finding::BadImage(_));
            let location = Location {
                file: Arc::clone(&whole.file),
                member: found.member.clone(),
                image: if is_image { indices.next() } else { None },
            };
            (location, found)
        });
        let results: Vec<_> = if is_large {
            Vec::from_iter(located)
                .into_par_iter()
                .map(finish)
                .collect()
        } else {
            located.map(finish).collect()
        };
        let (mut images, mut errors) = (Vec::new(), Vec::new());
        for result in results {
            match result {
                Ok(image) => images.push(image),
                Err(error) => errors.push(error),
            }
        }
        Ok(Self {
            path: whole.file,
            images,
            errors,
            kernels: OnceLock::new(),
        })
    }

    /// Itself, unless it has [`Self::errors`].
    pub fn intact(self) -> Result<Self, Error> {
        self.errors.first().cloned().map_or(Ok(self), Err)
    }

    /// The path that it was opened with.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The images that could be read, in file order. A bad image leaves a gap in their indices.
    pub fn images(&self) -> &[Arc<Image>] {
        &self.images
    }

    /// The bad images, and other damage.
    pub fn errors(&self) -> &[Error] {
        &self.errors
    }

    /// The kernels in file order. One symbol in several images is one kernel.
    pub fn kernels(&self) -> &[Kernel] {
        self.kernels.get_or_init(|| Kernel::list(&self.images))
    }
}

/// None of some files has an image.
#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "no device images in {0}\nhelp: compile and link with `-fsycl`, or give the library that has the kernels"
)]
pub struct NoImages(String);

/// Checks that at least one of the files has an image.
pub fn require_images(binaries: &[Binary]) -> Result<(), NoImages> {
    match binaries {
        _ if binaries.iter().any(|binary| !binary.images.is_empty()) => Ok(()),
        [only] => Err(NoImages(escape(&only.path.to_string_lossy()).into_owned())),
        _ => Err(NoImages("any of the files".to_owned())),
    }
}

/// An object from `-flto` is bare bitcode too, but for the host.
fn is_host_bitcode(found: &Found) -> bool {
    let Finding::Image(packed) = &found.finding else {
        return false;
    };
    let is_for_host = |target: Str| !DEVICE_TARGETS.iter().any(|it| target.starts_with(it));
    let target = || payload::describe(&packed.code.unpack().ok()?).ok()?.target;
    packed.label.target.is_none()
        && packed.code.format() == Format::Bitcode
        && target().is_some_and(is_for_host)
}

/// The size of an image whose kernels are named only in its code.
fn bytes_to_read(found: &Found) -> u64 {
    match &found.finding {
        Finding::Image(packed) if packed.label.kernels.is_none() => packed.code.size,
        _ => 0,
    }
}

fn finish((location, found): (Location, Found)) -> Result<Arc<Image>, Error> {
    match found.finding {
        Finding::Image(packed) => Image::new(location, *packed, found.compression).map(Arc::new),
        Finding::BadImage(error) | Finding::Damage(error) => Err(location.error(error)),
        Finding::Unreadable(error) => Err(location.error(error)),
    }
}

impl fmt::Debug for Binary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Binary({})", self.path.display())
    }
}
