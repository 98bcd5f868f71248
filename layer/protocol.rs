//! What the layer and the recorder say to each other. Both compile this file.
//!
//! Each process has one connection. The layer sends a [`Notice`]. After `Kernel`, `Launch`, `Copy`
//! and `Fill` it serves [`Request`]s until one lets the program go on. Everything that the
//! recording needs has left the process before a kernel starts, so a crash loses nothing. The
//! recorder closes the connection when it wants no more.

use super::wire::{Wire, messages};

/// The variable that holds the path of the recorder's socket.
pub const SOCKET_VARIABLE: &str = "OFFLOAD_RECORD_SOCKET";
/// The variable that, when set, makes devices look as small as common GPUs.
pub const PORTABLE_VARIABLE: &str = "OFFLOAD_RECORD_PORTABLE";
/// The variable that, when set, says that launches are sure to be recorded.
pub const UNFILTERED_VARIABLE: &str = "OFFLOAD_RECORD_UNFILTERED";

/// An OpenCL object, or an address, in the recorded process.
pub type Handle = usize;

messages! {
    /// What a program was created from.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub enum Form {
        Spirv,
        Native,
        Source,
    }

    /// How memory was allocated.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub enum Storage {
        Buffer,
        DeviceUsm,
        /// Host or shared: the host reads it without a call.
        HostUsm,
        Svm,
    }

    /// A position in memory.
    #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
    pub enum Place {
        Address { address: usize },
        Buffer { handle: Handle, offset: usize },
    }

    /// What a kernel's parameter was set to.
    #[derive(Clone)]
    pub enum Argument {
        /// A value, or the handle of a buffer.
        Value { bytes: Vec<u8> },
        Pointer { address: usize },
        Local { len: usize },
    }

    /// From the layer.
    pub enum Notice {
        /// `address` is where the code lay, and `maps` is `/proc/self/maps`.
        Program { program: Handle, form: Form, code: Vec<u8>, address: usize, maps: Vec<u8> },
        Constant { program: Handle, id: usize, value: Vec<u8> },
        Built { program: Handle, options: String },
        Linked { program: Handle, inputs: Vec<Handle> },
        Kernel { kernel: Handle, program: Handle, name: String },
        Allocated { at: Place, storage: Storage, len: usize, context: Handle },
        SubBuffer { handle: Handle, parent: Handle, origin: usize },
        Released { at: Place },
        /// Sizes are in OpenCL's order, and empty where the program gave none.
        Launch {
            kernel: Handle,
            context: Handle,
            arguments: Vec<Argument>,
            global: Vec<usize>,
            local: Vec<usize>,
            offset: Vec<usize>,
        },
        /// A launch was let through, since it may wait for a user event that is yet to be set.
        Gated,
        Copy { from: Place, to: Place, len: usize },
        Fill { to: Place, pattern: Vec<u8>, len: usize },
        /// The host read or mapped this buffer.
        Observed { at: Place },
        /// Answers a read.
        Contents { bytes: Vec<u8> },
        /// Answers `Run`: the command is complete.
        Completed,
        /// Answers `Run` or a read that the driver would not enqueue.
        Refused,
        /// Answers `Run`: the command started and the driver reported a failure.
        Failed,
    }

    /// From the recorder.
    pub enum Request {
        Read { at: Place, storage: Storage, len: usize },
        ReadGlobal { program: Handle, name: String, len: usize },
        /// Enqueue the command and wait for it.
        Run,
        /// Go on. `follow` asks for this kernel's launches, or for the copies and fills that come next.
        Resume { follow: bool },
    }
}
