//! The one trait that every driver call passes through.

use super::{DeviceInfo, Result};

/// A driver's name for one of its objects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(transparent)]
pub struct Handle(pub usize);

/// What a program is created from.
#[derive(Clone, Copy, Debug)]
pub enum Code<'a> {
    /// A SPIR-V module.
    Spirv(&'a [u8]),
    /// OpenCL C.
    Source(&'a str),
    /// The device's own program binary.
    Binary(&'a [u8]),
}

/// How device memory is allocated and named.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemoryKind {
    /// Intel's unified shared memory, on the device.
    Usm,
    /// Coarse-grained shared virtual memory.
    Svm,
    /// A `cl_mem`, whose address the host never learns.
    Buffer,
}

/// A position in device memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// How the memory was allocated.
    pub kind: MemoryKind,
    /// Its `cl_mem`, or its first address.
    pub memory: Handle,
    /// Bytes from its start.
    pub offset: usize,
}

/// A kernel argument as the driver takes it.
#[derive(Clone, Copy, Debug)]
pub enum RawArgument<'a> {
    /// A value.
    Bytes(&'a [u8]),
    /// This many bytes of work-group memory.
    Local(usize),
    /// A null pointer.
    Null,
    /// A pointer. In a [`MemoryKind::Buffer`] the offset is 0.
    Pointer(Place),
}

/// The memory that a kernel finds through addresses stored in values or in other memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reach {
    /// How it was allocated.
    pub kind: MemoryKind,
    /// The first address of each allocation.
    pub memory: Vec<Handle>,
}

/// The work-items of a launch, in OpenCL's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NdRange {
    /// 1 to 3. Later elements of the arrays are ignored.
    pub dimensions: usize,
    /// Work-items in all.
    pub global: [usize; 3],
    /// Work-items in a group, or the driver's choice.
    pub local: Option<[usize; 3]>,
    /// The first work-item's id.
    pub offset: [usize; 3],
}

impl NdRange {
    /// `count` work-items in one dimension, grouped as the driver likes.
    pub fn linear(count: usize) -> Self {
        Self {
            dimensions: 1,
            global: [count, 1, 1],
            local: None,
            offset: [0; 3],
        }
    }
}

/// Work for a queue.
#[derive(Debug)]
#[expect(missing_docs, reason = "the fields' names say what they hold")]
pub enum Command<'a> {
    /// Runs a kernel with the arguments last set.
    Launch { kernel: Handle, range: &'a NdRange },
    /// Copies between places of one kind that do not overlap.
    Copy { from: Place, to: Place, len: usize },
    /// Repeats a pattern of 2ⁿ ≤ 128 bytes, which divides the offset and `len`.
    Fill {
        to: Place,
        pattern: &'a [u8],
        len: usize,
    },
    /// Copies from the host, and returns when that is done.
    Write { to: Place, bytes: &'a [u8] },
    /// Copies to the host, and returns when that is done.
    Read { from: Place, into: &'a mut [u8] },
    /// Writes a program's global by its `HostAccessINTEL` name, and returns when that is done.
    WriteGlobal {
        program: Handle,
        name: &'a str,
        offset: usize,
        bytes: &'a [u8],
    },
    /// Reads a program's global by its `HostAccessINTEL` name, and returns when that is done.
    ReadGlobal {
        program: Handle,
        name: &'a str,
        offset: usize,
        into: &'a mut [u8],
    },
    /// Completes when all that is before it has.
    Barrier,
}

/// How far a command has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventState {
    /// Queued or running.
    Pending,
    /// Finished.
    Complete,
    /// Ended abnormally.
    Failed(super::Status),
}

/// What a device allows one kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KernelLimits {
    /// Parameters that it takes.
    pub parameters: usize,
    /// The most work-items in a group.
    pub max_group_size: usize,
    /// Group sizes run best as a multiple of this.
    pub group_multiple: usize,
    /// The group size that it was compiled for, in OpenCL's order.
    pub required_group: Option<[usize; 3]>,
    /// Bytes of work-group memory that it declares itself.
    pub local_memory: usize,
}

/// A parameter of a kernel from OpenCL C that was built with `-cl-kernel-arg-info`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// Its name.
    pub name: String,
    /// Its type as the source spells it, without qualifiers: `uint`, `float4*`.
    pub type_name: String,
    /// Whether it points to work-group memory.
    pub local: bool,
}

/// A driver object to release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(
    missing_docs,
    reason = "each variant is the OpenCL object of that name"
)]
pub enum Object {
    Context(Handle),
    Queue(Handle),
    Program(Handle),
    Kernel(Handle),
    Event(Handle),
    Memory {
        context: Handle,
        kind: MemoryKind,
        memory: Handle,
    },
}

/// The driver calls that `offload` makes. A context has one device.
///
/// Handles go back only to the backend that made them, and only until they are released. The
/// owning types of this module ([`Context`](super::Context) and the rest) see to both.
pub trait Backend: Send + Sync {
    /// Every device of every platform.
    fn devices(&self) -> Result<Vec<(Handle, DeviceInfo)>>;
    /// Opens a device.
    fn create_context(&self, device: Handle) -> Result<Handle>;
    /// Creates a program, not yet built.
    fn create_program(&self, context: Handle, code: Code<'_>) -> Result<Handle>;
    /// Sets a specialization constant of a SPIR-V program.
    fn set_constant(&self, program: Handle, id: u32, value: &[u8]) -> Result<()>;
    /// Makes a program executable.
    fn build_program(&self, program: Handle, options: &str) -> Result<()>;
    /// Makes a program an object that can be linked.
    fn compile_program(&self, program: Handle, options: &str) -> Result<()>;
    /// Links objects into a new executable program.
    fn link_programs(&self, context: Handle, objects: &[Handle], options: &str) -> Result<Handle>;
    /// What [`Code::Binary`] takes to give the same program.
    fn program_binary(&self, program: Handle) -> Result<Vec<u8>>;
    /// The kernels of an executable program.
    fn kernel_names(&self, program: Handle) -> Result<Vec<String>>;
    /// Creates a kernel of an executable program.
    fn create_kernel(&self, program: Handle, name: &str) -> Result<(Handle, KernelLimits)>;
    /// Describes one parameter of a kernel from OpenCL C.
    fn kernel_parameter(&self, kernel: Handle, index: usize) -> Result<Parameter>;
    /// Sets one argument for later launches.
    fn set_argument(
        &self,
        context: Handle,
        kernel: Handle,
        index: usize,
        value: RawArgument<'_>,
    ) -> Result<()>;
    /// Names the memory that later launches use beyond their arguments.
    fn set_reach(&self, kernel: Handle, reach: &Reach) -> Result<()>;
    /// Allocates `len` > 0 bytes, aligned as the device asks.
    fn allocate(&self, context: Handle, kind: MemoryKind, len: usize) -> Result<Handle>;
    /// A `cl_mem` for part of another, from an offset aligned as the device asks.
    fn sub_buffer(&self, buffer: Handle, offset: usize, len: usize) -> Result<Handle>;
    /// Creates an in-order queue, whose events have times if it is `timed`.
    fn create_queue(&self, context: Handle, timed: bool) -> Result<Handle>;
    /// Queues `command` behind the events in `after`. On an error, `event` may hold anything.
    fn enqueue(
        &self,
        context: Handle,
        queue: Handle,
        command: Command<'_>,
        after: &[Handle],
        event: Option<&mut Handle>,
    ) -> Result<()>;
    /// Starts what is queued.
    fn flush(&self, queue: Handle) -> Result<()>;
    /// Waits for all that is queued.
    fn finish(&self, queue: Handle) -> Result<()>;
    /// Waits for one command.
    fn wait(&self, event: Handle) -> Result<()>;
    /// How far a command has come.
    fn event_state(&self, event: Handle) -> Result<EventState>;
    /// When a finished command of a timed queue started and ended, in device nanoseconds.
    fn event_times(&self, event: Handle) -> Result<(u64, u64)>;
    /// Gives an object back.
    fn release(&self, object: Object) -> Result<()>;
}
