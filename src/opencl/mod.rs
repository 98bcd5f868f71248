//! The last stage: OpenCL devices, and handles that release themselves.
//!
//! Every driver call passes through [`Backend`]. [`Driver`] is the real one.

mod backend;
mod context;
mod device;
mod driver;
mod error;
mod kernel;
mod memory;
mod program;
mod queue;

pub use backend::{
    Backend, Code, Command, EventState, Handle, KernelLimits, MemoryKind, NdRange, Object,
    Parameter, Place, RawArgument, Reach,
};
pub use context::Context;
pub use device::{Device, DeviceInfo, DeviceKind, Vendor, devices};
pub use driver::Driver;
pub use error::{Error, Result, Status};
pub use kernel::{Argument, Kernel};
pub use memory::{Memory, Pointer};
pub use program::Program;
pub use queue::{Event, Queue};
