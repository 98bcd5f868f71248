//! Reads SPIR-V, and answers what a kernel is, takes and reaches.
//!
//! Compilers emit opcodes and enumerants that no published table lists, so nothing here refuses
//! a module for holding one. Where an unknown word could matter, it is assumed to.

mod access;
mod call_chain;
mod debug;
mod error;
mod grammar;
mod graph;
mod group_size;
mod identity;
mod initializer;
mod instruction;
mod link;
mod module;
mod operands;
mod signature;
mod slice;
mod specialize;
mod types;
mod usage;
mod writer;

pub use ::spirv::{
    BuiltIn, Capability, Decoration, ExecutionMode, FunctionParameterAttribute, LinkageType, Op,
    OpenclStd100Op as OpenClOp, StorageClass,
};

pub use access::Access;
pub use call_chain::Frame;
pub use debug::Declared;
pub use error::{Error, Result};
pub use identity::{Digest, Identity};
pub use instruction::{Instruction, Instructions};
pub use module::{Decorated, EntryPoint, ExtSet, Function, Module};
pub use operands::Mention;
pub use signature::{Leaf, LeafKind, Param, ParamKind, Signature, Space};
pub use specialize::SpecConstant;
pub use types::{Layout, Scalar, Type};
pub use usage::{Global, Usage};
pub(crate) use writer::emit;

/// The number that names a type, value, function or block within one module.
pub type Id = u32;
