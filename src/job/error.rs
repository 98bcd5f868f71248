//! Why a job cannot run.

use std::fmt;

/// Whose fault a failure is.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    serde::Serialize,
    serde::Deserialize,
    schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// The answer is no: an `expect` failed, or a file has no device images.
    Mismatch,
    /// The job, or a file that it names.
    Input,
    /// The device or its driver.
    Device,
}

/// Why a job cannot run.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub struct Error {
    /// Whose fault it is.
    pub fault: Fault,
    /// The line of the job that it is about, or 0.
    pub line: usize,
    /// The cause, and on later lines the way out.
    pub message: String,
}

impl Error {
    /// An error about no line in particular.
    pub fn new(fault: Fault, message: impl ToString) -> Self {
        Self {
            fault,
            line: 0,
            message: message.to_string(),
        }
    }

    pub(super) fn invalid(message: impl ToString) -> Self {
        Self::new(Fault::Input, message)
    }

    pub(super) fn device(message: impl ToString) -> Self {
        Self::new(Fault::Device, message)
    }

    /// Says which line it is about, unless a more exact one is known.
    pub(super) fn at(self, line: usize) -> Self {
        Self {
            line: if self.line == 0 { line } else { self.line },
            ..self
        }
    }
}

impl From<String> for Error {
    fn from(message: String) -> Self {
        Self::invalid(message)
    }
}

impl From<&str> for Error {
    fn from(message: &str) -> Self {
        Self::invalid(message)
    }
}

impl From<crate::opencl::Error> for Error {
    fn from(error: crate::opencl::Error) -> Self {
        Self::device(error)
    }
}

impl From<crate::build::Error> for Error {
    fn from(error: crate::build::Error) -> Self {
        Self::new(
            if error.is_bad_input() {
                Fault::Input
            } else {
                Fault::Device
            },
            error,
        )
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => f.write_str(&self.message),
            line => write!(f, "line {line}: {}", self.message),
        }
    }
}
