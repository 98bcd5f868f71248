//! One thing that would fail, with its cause and its fix.

use std::fmt;
use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use crate::image::{Image, Kernel};

/// A kind of finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Rule {
    /// No input has a device image.
    NoImages,
    /// An image imports a symbol that no input exports.
    UnresolvedImport,
    /// An image lists a kernel that its code lacks.
    NoCode,
    /// A mask leaves more or fewer parameters than the kernel takes.
    BadMask,
    /// Specialization constants do not fit their defaults or their code.
    BadConstants,
    /// One name stands for kernels with different parameters or masks.
    ConflictingKernels,
    /// One name stands for kernels with different code.
    DifferentBodies,
    /// A required kernel is in no input.
    MissingKernel,
    /// A required target is in no input.
    MissingTarget,
    /// An input has more device code than allowed.
    TooLarge,
    /// A kernel needs an aspect that was denied.
    DeniedAspect,
    /// A kernel cannot run on the chosen device.
    Unsupported,
}

/// One thing that would fail at run time, or that breaks a requested limit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Finding {
    /// Its kind.
    pub rule: Rule,
    /// The input, unless it concerns them all together.
    pub file: Option<String>,
    /// The file inside an archive, a zip or a folder.
    pub member: Option<String>,
    /// The index of the image, where it concerns one.
    pub image: Option<usize>,
    /// The kernels that would fail.
    pub kernels: Vec<KernelName>,
    /// What is wrong.
    pub cause: String,
    /// The functions from the kernel down to the one that uses a denied type.
    pub call_chain: Vec<String>,
    /// The usual fix.
    pub fix: String,
}

/// The names of a kernel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct KernelName {
    /// Its name in the image.
    pub symbol: String,
    /// A name that is unique in its file.
    pub short: String,
    /// Eight hex digits from its symbol.
    pub id: String,
}

impl From<&Kernel> for KernelName {
    fn from(kernel: &Kernel) -> Self {
        Self {
            symbol: kernel.symbol().into(),
            short: kernel.short().into(),
            id: kernel.id(),
        }
    }
}

impl Finding {
    pub(super) fn new(rule: Rule, cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            rule,
            file: None,
            member: None,
            image: None,
            kernels: Vec::new(),
            cause: cause.into(),
            call_chain: Vec::new(),
            fix: fix.into(),
        }
    }

    pub(super) fn in_file(self, path: &Path) -> Self {
        Self {
            file: Some(path.to_string_lossy().into()),
            ..self
        }
    }

    pub(super) fn in_image(self, image: &Image) -> Self {
        Self {
            member: image.member().map(String::from),
            image: Some(image.index()),
            ..self.in_file(image.file())
        }
    }

    pub(super) fn for_kernels<'a>(self, kernels: impl IntoIterator<Item = &'a Kernel>) -> Self {
        Self {
            kernels: kernels.into_iter().map(KernelName::from).collect(),
            ..self
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for KernelName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.short, self.id)
    }
}
