//! The compiler from SPIR-V to OpenCL C.

mod assembled;
mod refusals;
mod results;
mod snapshots;
#[path = "../support/mod.rs"]
mod support;

use offload::image::{Binary, find_kernel};
use offload::lower::{Error, Lowered, Target, to_opencl_c};
use offload::opencl::DeviceInfo;
use offload::spirv::Module;

/// One kernel of a sample, with only what it reaches.
fn slice(sample: &str, kernel: &str) -> Module {
    let binary = Binary::open(support::sample(sample)).unwrap();
    let kernel = find_kernel([&binary], kernel).unwrap();
    let image = kernel.images()[0].module().unwrap();
    image.slice(&[kernel.symbol()]).unwrap()
}

fn lower(sample: &str, kernel: &str, target: &Target) -> Result<Lowered, Error> {
    to_opencl_c(&slice(sample, kernel), target)
}

/// A device of the named platform that has `double` and 64-bit atomics.
fn device(platform: &str) -> DeviceInfo {
    let extensions = [
        "cl_khr_fp64",
        "cl_khr_int64_base_atomics",
        "cl_khr_int64_extended_atomics",
    ];
    DeviceInfo {
        platform: platform.into(),
        extensions: extensions.map(String::from).into(),
        max_group_size: 1024,
        ..DeviceInfo::default()
    }
}

fn nvidia() -> Target {
    Target::of(&device("NVIDIA CUDA"))
}

/// PoCL at its least, whose source any driver can run.
fn pocl() -> Target {
    Target::of(&device("Portable Computing Language"))
}
