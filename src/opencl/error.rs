//! What a driver call can fail with.

use std::fmt;

use cl3::error_codes as codes;

/// The result of a driver call.
pub type Result<T> = std::result::Result<T, Error>;

/// An OpenCL status code, known to us or not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status(pub i32);

impl Status {
    /// `CL_MEM_OBJECT_ALLOCATION_FAILURE`
    pub const OUT_OF_DEVICE_MEMORY: Self = Self(codes::CL_MEM_OBJECT_ALLOCATION_FAILURE);
    /// `CL_OUT_OF_RESOURCES`
    pub const OUT_OF_RESOURCES: Self = Self(codes::CL_OUT_OF_RESOURCES);
    /// `CL_OUT_OF_HOST_MEMORY`
    pub const OUT_OF_HOST_MEMORY: Self = Self(codes::CL_OUT_OF_HOST_MEMORY);
    /// `CL_BUILD_PROGRAM_FAILURE`
    pub const BUILD_FAILURE: Self = Self(codes::CL_BUILD_PROGRAM_FAILURE);
    /// `CL_INVALID_BINARY`
    pub const INVALID_BINARY: Self = Self(codes::CL_INVALID_BINARY);
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", codes::error_text(self.0), self.0)
    }
}

/// A failure of the driver, or of finding one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// There is no loader, platform or device.
    #[error(
        "no OpenCL device: {0}\nhelp: install your device's OpenCL driver, or one for the CPU \
         (Debian: `apt install pocl-opencl-icd`)"
    )]
    NoDriver(String),
    /// A call returned an error.
    #[error("{call} failed with {status}")]
    Call {
        /// The OpenCL function.
        call: &'static str,
        /// What it returned.
        status: Status,
    },
    /// Compiling, linking or building failed.
    #[error("{call} failed with {status}\n{log}")]
    Build {
        /// The OpenCL function.
        call: &'static str,
        /// What it returned.
        status: Status,
        /// The driver's build log.
        log: String,
    },
    /// The driver has no way to do this.
    #[error("the driver lacks {0}")]
    Unsupported(&'static str),
    /// A name or an option cannot be passed as a C string.
    #[error("a kernel name or build option holds a NUL character")]
    Nul,
}

impl Error {
    /// The driver's status code, if it gave one.
    pub fn status(&self) -> Option<Status> {
        match self {
            Self::Call { status, .. } | Self::Build { status, .. } => Some(*status),
            _ => None,
        }
    }

    /// Whether the driver ran out of resources, host memory or device memory.
    pub fn is_exhaustion(&self) -> bool {
        matches!(
            self.status(),
            Some(
                Status::OUT_OF_RESOURCES
                    | Status::OUT_OF_HOST_MEMORY
                    | Status::OUT_OF_DEVICE_MEMORY
            )
        )
    }
}
