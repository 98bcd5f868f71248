//! What can be wrong with a module, or with what is asked of it.

use super::Id;

/// The result of reading or rewriting SPIR-V.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why SPIR-V could not be read or rewritten.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The bytes do not start with a SPIR-V header, or are not whole words.
    #[error("not a SPIR-V module: {0}")]
    NotSpirv(&'static str),
    /// An instruction breaks the rules of the format.
    #[error("malformed SPIR-V at word {offset}: {problem}")]
    Malformed {
        /// Where the instruction starts.
        offset: usize,
        /// What is wrong with it.
        problem: String,
    },
    /// An id is used but never defined.
    #[error("malformed SPIR-V: %{0} is not defined")]
    Undefined(Id),
    /// A size is needed of a type that has none.
    #[error("SPIR-V type %{0} has no known size")]
    Unsized(Id),
    /// The module has no kernel of this name.
    #[error("the SPIR-V has no entry point `{0}`")]
    NoEntryPoint(String),
    /// A parameter has more parts than any device takes.
    #[error("a parameter of SPIR-V type %{0} is too large to pass by value")]
    ParameterTooLarge(Id),
    /// A value does not have its specialization constant's size.
    #[error("specialization constant {id} has {expected} bytes, but its value has {given}")]
    ConstantSize {
        /// The constant's `SpecId`.
        id: u32,
        /// Its size.
        expected: u64,
        /// The value's size.
        given: usize,
    },
    /// What a variable starts with cannot be given as bytes.
    #[error("cannot read the initial value of SPIR-V variable %{0}: {1}")]
    Initializer(Id, &'static str),
    /// Modules cannot be made into one.
    #[error("cannot link the SPIR-V: {0}")]
    Link(String),
}
