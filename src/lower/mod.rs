//! Compiles SPIR-V kernels to OpenCL C, for drivers that take no SPIR-V.
//!
//! `read` turns each kernel into the small language of `ir`, the `passes` replace whatever the
//! [`Target`] lacks, and `write` prints what is left.

mod error;
mod ir;
mod limits;
mod passes;
mod read;
mod target;
mod write;

use serde::{Deserialize, Serialize};

pub use self::error::Error;
pub use self::target::Target;
use crate::spirv::Module;

/// Rises whenever the same module and target would give other source.
pub const VERSION: u32 = 4;

/// The name of the 32-bit [`Variable`] that a failed `assert` sets to 1.
pub const ASSERT_FLAG: &str = "failed assertion";

/// A program in OpenCL C.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lowered {
    /// The whole source, to be built with [`Target::options`].
    pub source: String,
    /// How to launch each kernel, in the order of the module's entry points.
    pub kernels: Vec<Entry>,
}

/// How to launch one lowered kernel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// The kernel's name in the SPIR-V.
    pub symbol: String,
    /// Its name in the source.
    pub name: String,
    /// The kernel takes the SPIR-V's parameters, then one buffer for each of these.
    pub variables: Vec<Variable>,
}

/// A mutable program-scope variable, which the caller keeps in a buffer.
///
/// Kernels that list the same name must be given the same buffer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variable {
    /// A `device_global`'s key, or else the variable's symbol.
    pub name: String,
    /// The buffer's size in bytes.
    pub size: u64,
    /// The buffer's first bytes before the first launch. The rest are zero.
    pub initial: Vec<u8>,
}

/// Compiles every kernel of `module`, whose imports must already be linked.
///
/// Specialization constants that are left take their defaults.
pub fn to_opencl_c(module: &Module, target: &Target) -> Result<Lowered, Error> {
    let mut program = write::Program::new(target);
    let mut kernels = Vec::new();
    for entry in module.entry_points() {
        let (mut kernel, variables) = read::kernel(module, entry.function, target)?;
        passes::run(&mut kernel, target)?;
        let name = program.add(&kernel, &entry.name);
        kernels.push(Entry {
            symbol: entry.name.into(),
            name,
            variables,
        });
    }
    Ok(Lowered {
        source: program.finish(),
        kernels,
    })
}
