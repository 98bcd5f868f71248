//! Reads SPIR-V, and answers what a kernel is, takes and reaches.
//!
//! Compilers emit opcodes and enumerants that no published table lists, so nothing here refuses
//! a module for holding one. Where an unknown word could matter, it is assumed to.

mod error;
mod grammar;
mod instruction;
mod module;
mod operands;
mod types;

pub use ::spirv::{
    BuiltIn, Capability, Decoration, ExecutionMode, FunctionParameterAttribute, LinkageType, Op,
    OpenclStd100Op as OpenClOp, StorageClass,
};

pub use error::{Error, Result};
pub use instruction::{Instruction, Instructions};
pub use module::{Decorated, EntryPoint, ExtSet, Function, Module};
pub use operands::Mention;
pub use types::{Layout, Type};

/// The number that names a type, value, function or block within one module.
pub type Id = u32;
