//! Why a kernel cannot be built.

use crate::{image, lower, opencl};

/// The result of choosing or building.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a kernel cannot be built. One failure may be that of many kernels, so it can be cloned.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An image cannot be read.
    #[error(transparent)]
    Image(#[from] image::Error),
    /// What was asked for makes no sense for these files.
    #[error("{0}")]
    Request(String),
    /// The kernel imports a symbol that nothing at hand exports.
    #[error("kernel {kernel} imports `{symbol}`, which none of the files exports\nhelp: {help}")]
    Unresolved {
        /// The kernel.
        kernel: String,
        /// The symbol, demangled.
        symbol: String,
        /// The way out.
        help: &'static str,
    },
    /// No device fits the user's choice.
    #[error("{0}")]
    NoSuchDevice(String),
    /// The device cannot run the kernel, on any route that is allowed.
    #[error("kernel {kernel} cannot run on {device}: {reason}")]
    Unsupported {
        /// The kernel.
        kernel: String,
        /// The device's name.
        device: String,
        /// What it lacks, and the way out.
        reason: String,
    },
    /// The kernel could not be turned into OpenCL C.
    #[error("cannot lower {kernels} to OpenCL C\n{cause}")]
    Lower {
        /// The kernels that were lowered together.
        kernels: String,
        /// Why not.
        cause: lower::Error,
    },
    /// The driver failed to build or load a program.
    #[error("cannot build {kernels}: {cause}")]
    Build {
        /// The kernels that were built together.
        kernels: String,
        /// The driver's answer, with its log.
        cause: opencl::Error,
    },
    /// Any other driver call failed.
    #[error(transparent)]
    Driver(#[from] opencl::Error),
}

impl Error {
    /// Whether the files or the request are at fault, rather than the device.
    pub fn is_bad_input(&self) -> bool {
        matches!(
            self,
            Self::Image(_)
                | Self::Request(_)
                | Self::Unresolved { .. }
                | Self::Lower {
                    cause: lower::Error::Spirv(_) | lower::Error::Undefined(_),
                    ..
                }
        )
    }

    /// Whether the device cannot support the kernel, which is nobody's failure.
    pub fn is_unsupported(&self) -> bool {
        matches!(
            self,
            Self::Unsupported { .. }
                | Self::Lower {
                    cause: lower::Error::NoEquivalent(_) | lower::Error::DeviceLacks(_),
                    ..
                }
        )
    }
}
