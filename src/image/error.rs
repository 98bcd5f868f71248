//! Why a file or one of its images cannot be used.

use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

use super::{Format, Str};
use crate::host::ParseError;
use crate::text::escape;

/// What went wrong, and in which file, member and image.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{location}: {cause}")]
pub struct Error {
    /// Where.
    pub location: Location,
    /// What.
    pub cause: Box<Cause>,
}

/// A file, or something in it.
#[derive(Clone, Debug)]
pub struct Location {
    /// The path that was opened.
    pub file: Arc<Path>,
    /// The file inside an archive, a zip or a folder.
    pub member: Option<Arc<str>>,
    /// The image's index.
    pub image: Option<usize>,
}

/// What is wrong with a file or an image.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// The system cannot open or read it.
    #[error("cannot read it: {0}")]
    Io(Arc<io::Error>),
    /// It is damaged, or past a limit.
    #[error(transparent)]
    Parse(#[from] ParseError),
    /// SPIR-V is needed, and the image is something else.
    #[error("it is {format} for {}, not SPIR-V\nhelp: {}", escape(target), way_to_spirv(*format))]
    NotSpirv {
        /// What it is.
        format: Format,
        /// What it was compiled for.
        target: String,
    },
    /// A kernel's mask leaves another number of parameters than its code has.
    #[error("a kernel's mask leaves {mask} parameters, and its code has {code}")]
    MaskMismatch {
        /// How many the mask leaves.
        mask: usize,
        /// How many the code has.
        code: usize,
    },
    /// A SYCLBIN's property text has no way to spell one of its names.
    #[error("a SYCLBIN cannot hold the name `{}`", escape(.0))]
    Unspellable(Str),
}

fn way_to_spirv(format: Format) -> &'static str {
    match format {
        Format::Bitcode => {
            "bitcode is not linked yet; link it with `-fsycl -fsycl-targets=spir64`, or stop at the \
             device link with `-fsycl-link`"
        }
        _ => "compile with `-fsycl -fsycl-targets=spir64`, alone or beside the other targets",
    }
}

impl From<io::Error> for Cause {
    fn from(error: io::Error) -> Self {
        Self::Io(Arc::new(error))
    }
}

impl Location {
    pub(super) fn error(&self, cause: impl Into<Cause>) -> Error {
        Error {
            location: self.clone(),
            cause: Box::new(cause.into()),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&escape(&self.file.to_string_lossy()))?;
        if let Some(member) = &self.member {
            write!(f, " ({})", escape(member))?;
        }
        self.image
            .map_or(Ok(()), |index| write!(f, ", image {index}"))
    }
}
