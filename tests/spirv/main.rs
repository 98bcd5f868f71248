//! Reading, slicing, digesting, analysing and linking SPIR-V.

#[path = "../support/mod.rs"]
mod support;

mod analyses;
mod assembly;
mod identity;
mod linking;
mod reading;
mod slicing;

use offload::image::{Binary, find_kernel};
use offload::opencl::{self, Code, Context, Program};
use offload::spirv::Module;

/// One source as each compiler release and optimisation level builds it.
const RELEASES: [&str; 6] = [
    "image.bin",
    "image-O0.bin",
    "image-2024.2-O2.bin",
    "image-2024.2-O0.bin",
    "image-2022.2-O2.bin",
    "image-2022.2-O0.bin",
];

/// One source with each release's debug information.
const DEBUG: [&str; 3] = [
    "faulty/stray-debug.so",
    "faulty/stray-debug-2024.2.so",
    "faulty/stray-debug-2022.2.so",
];

fn modules(sample: &str) -> Vec<Module> {
    let binary = Binary::open(support::sample(sample)).unwrap();
    binary
        .images()
        .iter()
        .map(|image| image.module().unwrap())
        .collect()
}

/// The module that holds a sample's kernel, and the kernel's symbol.
fn kernel(sample: &str, name: &str) -> (Module, String) {
    let binary = Binary::open(support::sample(sample)).unwrap();
    let kernel = find_kernel([&binary], name).unwrap();
    (kernel.images()[0].module().unwrap(), kernel.symbol().into())
}

/// The kernels that the real driver finds in `module` once it has built it.
fn built_kernels(module: &Module) -> Vec<String> {
    let context = Context::new(&opencl::devices().unwrap()[0]).unwrap();
    let program = Program::new(&context, Code::Spirv(module.bytes())).unwrap();
    program.build("").unwrap();
    program.kernel_names().unwrap()
}

/// Panics if the module uses an id that it does not define.
#[track_caller]
fn assert_closed(module: &Module) {
    for instruction in module.instructions() {
        module.mentions(instruction, |mention| {
            assert!(
                !mention.certain || module.definition(mention.id).is_ok(),
                "{instruction:?} uses {mention:?}"
            );
        });
    }
}
