//! The source is readable, stays the same, and is valid.

use offload::lower::Target;
use offload::opencl::{Code, Context, Program, devices};

use crate::{lower, nvidia, pocl};

/// The source of a kernel, once the driver has built it.
fn built(sample: &str, kernel: &str, target: &Target) -> String {
    let lowered = lower(sample, kernel, target).unwrap();
    let context = Context::new(&devices().unwrap()[0]).unwrap();
    let program = Program::new(&context, Code::Source(&lowered.source)).unwrap();
    program.build(&target.options()).unwrap();
    program.kernel(&lowered.kernels[0].name).unwrap();
    lowered.source
}

// When one of these changes, raise `lower::VERSION`.

#[test]
fn saxpy() {
    insta::assert_snapshot!(built("image.bin", "Saxpy", &Target::default()));
}

#[test]
fn unoptimised_code_loses_its_variables_and_generic_pointers() {
    insta::assert_snapshot!(built("image-O0.bin", "Saxpy", &Target::default()));
}

#[test]
fn barriers_in_a_loop() {
    insta::assert_snapshot!(built("image.bin", "GroupSum", &Target::default()));
}

#[test]
fn tagged_pointers() {
    insta::assert_snapshot!(built(
        "lower/groups.bin",
        "Run<Pointers>",
        &Target::default()
    ));
}

#[test]
fn sub_groups_in_lockstep() {
    insta::assert_snapshot!(built("arguments.bin", "RequiredSubGroup", &pocl()));
}

/// No driver but NVIDIA's takes PTX.
#[test]
fn sub_groups_as_parts_of_a_warp() {
    insta::assert_snapshot!(
        lower("arguments.bin", "RequiredSubGroup", &nvidia())
            .unwrap()
            .source
    );
}

#[test]
fn only_streams_are_prefetched_and_only_loops_over_global_memory_batched() {
    let source = |sample, kernel| lower(sample, kernel, &nvidia()).unwrap().source;
    assert_eq!(
        source("image.bin", "Saxpy")
            .matches("prefetch.global")
            .count(),
        2
    );
    assert!(!source("image.bin", "Transpose").contains("prefetch"));
    let loops = |source: String| source.matches("for (;;)").count();
    assert_eq!(loops(source("lower/groups.bin", "Run<Strides>")), 4);
    assert_eq!(
        loops(
            lower("lower/groups.bin", "Run<Strides>", &pocl())
                .unwrap()
                .source
        ),
        2
    );
}
