//! Why some bytes of a file cannot be read.

use std::borrow::Cow;

pub(crate) type Result<T> = std::result::Result<T, ParseError>;

/// What was being read, where, and what is wrong with it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot read {what} at offset {offset:#x}: {problem}")]
pub struct ParseError {
    /// The structure that was being read.
    pub what: &'static str,
    /// Counts from the start of the file, or of the decompressed data that holds the structure.
    pub offset: u64,
    /// What is wrong there.
    pub problem: Problem,
}

/// What is wrong with a structure in a file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Problem {
    /// It reaches past the end of what holds it.
    #[error("truncated: it needs {needed} bytes and {left} are left")]
    Truncated {
        /// Its size.
        needed: u64,
        /// The bytes from its offset on.
        left: u64,
    },
    /// It is a pointer to an address that the file does not fill.
    #[error("address {0:#x} is outside the file")]
    Unmapped(u64),
    /// Its layout is one that this tool does not know.
    #[error("version {0} is unsupported")]
    Version(u64),
    /// It passes one of [`crate::limits`].
    #[error("past the limit of {limit} {unit}")]
    Limit {
        /// What is counted.
        unit: &'static str,
        /// The most that is accepted.
        limit: u64,
    },
    /// It breaks a rule of its format.
    #[error("{0}")]
    Invalid(Cow<'static, str>),
}

impl From<&'static str> for Problem {
    fn from(reason: &'static str) -> Self {
        Self::Invalid(reason.into())
    }
}

impl From<String> for Problem {
    fn from(reason: String) -> Self {
        Self::Invalid(reason.into())
    }
}

/// Refuses an `amount` of `unit` that is more than `limit`.
pub(crate) fn within(
    amount: u64,
    limit: u64,
    unit: &'static str,
) -> std::result::Result<(), Problem> {
    if amount > limit {
        return Err(Problem::Limit { unit, limit });
    }
    Ok(())
}
