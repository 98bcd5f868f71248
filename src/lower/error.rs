//! Why a kernel cannot be lowered.

use crate::spirv;

/// Why a kernel has no OpenCL C form on a device.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The kernel uses something that OpenCL C cannot express.
    #[error("{0} has no OpenCL C equivalent\nhelp: choose a device that accepts SPIR-V")]
    NoEquivalent(String),
    /// The kernel needs something that the device lacks and that cannot be emulated.
    #[error("the device has no {0}\nhelp: choose another with --device")]
    DeviceLacks(&'static str),
    /// The kernel uses a function or variable that nothing defines.
    #[error("no image defines `{0}`\nhelp: name the file that exports it as well")]
    Undefined(String),
    /// The kernel passes one of the compiler's limits.
    #[error(
        "too large to lower: more than {limit} {what}\nhelp: choose a device that accepts SPIR-V"
    )]
    TooLarge {
        /// What was counted.
        what: &'static str,
        /// How many are allowed.
        limit: usize,
    },
    /// The module is damaged.
    #[error(transparent)]
    Spirv(#[from] spirv::Error),
}

pub(super) type Result<T, E = Error> = std::result::Result<T, E>;
