use std::path::Path;
use std::process::Command;

use crate::support::{Outcome, Sandbox};

fn example(sandbox: &Sandbox, arguments: &[&str], growth: &str) -> Outcome {
    let mut command = Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/ci.sh"));
    command
        .args(arguments)
        .current_dir(sandbox.path(""))
        .env("MAX_GROWTH", growth);
    Outcome::of(
        command
            .env("OFFLOAD", env!("CARGO_BIN_EXE_offload"))
            .env("OFFLOAD_CACHE_DIR", sandbox.path("cache")),
    )
}

#[test]
fn the_example_script_passes_a_sound_build_and_writes_its_reports() {
    let sandbox = Sandbox::new();
    let job = "image: images/image.bin\nbuffers: { x: { type: f32, shape: [4], fill: 1 } }\nsteps:\n  \
               - { kernel: Saxpy, range: [4], args: [x, 2.0, x] }\n  - expect: { buffer: x, value: 3 }\n";
    sandbox.write("job.yaml", job);
    example(
        &sandbox,
        &["images/image-lld.bin", "images/image.bin", "job.yaml"],
        "5%",
    )
    .exits(0);
    for report in ["check.xml", "diff.md", "run.xml"] {
        assert!(
            sandbox
                .path("reports")
                .join(report)
                .metadata()
                .unwrap()
                .len()
                > 0,
            "{report}"
        );
    }
}

#[test]
fn the_example_script_fails_on_a_finding_or_on_growth_and_still_reports() {
    let sandbox = Sandbox::new();
    example(
        &sandbox,
        &["images/faulty/new.so", "images/faulty/old.so"],
        "50%",
    )
    .exits(1)
    .prints("denied-aspect");
    assert!(
        std::fs::read_to_string(sandbox.path("reports/diff.md"))
            .unwrap()
            .contains("within the limit")
    );
    example(&sandbox, &["images/image-O0.bin", "images/image.bin"], "5%")
        .exits(1)
        .prints("over the limit");
}
