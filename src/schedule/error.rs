//! Why a command did not run, or went wrong.

use super::Label;
use crate::opencl;

/// Why a command did not run, or went wrong.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The driver refused the command, or failed while it ran.
    #[error("{command} failed: {cause}")]
    Failed {
        /// The command.
        command: Label,
        /// What the driver said.
        cause: opencl::Error,
    },
    /// The command was not enqueued.
    #[error("{command} was skipped, because it depends on {dependency}, which failed")]
    Skipped {
        /// The command.
        command: Label,
        /// The command that failed.
        dependency: Label,
    },
    /// The command names bytes that its buffer does not have, or copies bytes onto themselves.
    #[error("{0} reaches outside its buffer, or overlaps itself")]
    OutOfBounds(Label),
    /// A kernel changed a buffer's guard bytes.
    #[error(
        "a kernel wrote outside buffer `{buffer}`, at byte {offset} of its {len}\n\
         help: check the buffer's size against the range and the arguments"
    )]
    Overrun {
        /// The buffer's name.
        buffer: String,
        /// The nearest changed byte, counted from the buffer's start.
        offset: isize,
        /// The buffer's size in bytes.
        len: usize,
    },
}

impl Error {
    /// The command that it is about.
    pub fn command(&self) -> Option<&Label> {
        match self {
            Self::Failed { command, .. }
            | Self::Skipped { command, .. }
            | Self::OutOfBounds(command) => Some(command),
            Self::Overrun { .. } => None,
        }
    }
}
