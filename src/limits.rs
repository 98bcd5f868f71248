//! The limits past which input is refused.

const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

/// Bytes of one image or compressed bundle, once decompressed.
pub const MAX_IMAGE_BYTES: u64 = 512 * MIB;
/// Bytes of all the images of one input together, once decompressed.
pub const MAX_CODE_BYTES: u64 = 16 * GIB;
/// Bytes of one input that must be held in memory: a stream, zip members and compressed bundles.
pub const MAX_UNPACKED_BYTES: u64 = 4 * GIB;
/// Containers inside one another. An object in an archive in a wheel is three deep.
pub const MAX_CONTAINER_DEPTH: u64 = 8;
/// Images in one input, bad ones included.
pub const MAX_IMAGES: u64 = 250_000;
/// Kernels in one input, counted once for each image that has them.
pub const MAX_KERNELS: u64 = 2_000_000;
/// Properties of one image.
pub const MAX_PROPERTIES: u64 = 1_000_000;
/// Key-value pairs of one entry of an OffloadBinary.
pub const MAX_ENTRY_STRINGS: u64 = 256;
/// Bytes of one name or option string. A name that demangles to more stays mangled.
pub const MAX_NAME_BYTES: u64 = MIB;
/// Bytes of all the names, options and property text of one input.
pub const MAX_TEXT_BYTES: u64 = GIB;
/// How many times longer than its symbol a name may be. A longer one stays mangled.
pub const MAX_NAME_GROWTH: u64 = 128;
/// Levels of nesting in a mangled name. A deeper one stays mangled.
pub const MAX_NAME_DEPTH: u32 = 256;
/// How many times its own size a file's pointers and offsets may refer to, by sharing bytes.
pub const MAX_SHARING: u64 = 16;

/// Bytes of a job file.
pub const MAX_JOB_BYTES: usize = 1 << 30;
/// YAML values in a job, with aliases expanded.
pub const MAX_JOB_NODES: usize = 50_000_000;
/// Levels of nesting in a job.
pub const MAX_JOB_DEPTH: usize = 64;
/// Dimensions of a buffer.
pub const MAX_BUFFER_DIMENSIONS: usize = 32;
/// Bytes of a bare OpenCL C file.
pub const MAX_SOURCE_BYTES: u64 = 64 * MIB;
