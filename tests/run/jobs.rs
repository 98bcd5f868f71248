//! Jobs, and the whole launch ABI.

use offload::build::{Builder, RouteChoice};
use offload::job::{Job, Options, Plan, Progress, Status};
use offload::opencl;

use crate::support::recording::Recording;
use crate::support::{Outcome, Sandbox, sample};

pub fn run(job: &str, flags: &str) -> Outcome {
    let sandbox = Sandbox::new();
    sandbox.write("job.yaml", job);
    sandbox.run(&format!("run job.yaml {flags}"))
}

#[test]
fn the_example_jobs_pass_on_both_routes() {
    for route in ["spirv", "source"] {
        Sandbox::new()
            .run(&format!("run images/jobs --route {route}"))
            .exits(0)
            .prints(" 0 failed");
    }
}

#[test]
fn native_images_run_with_emulated_constants() {
    let job = std::fs::read_to_string(sample("jobs/arguments.yaml"))
        .unwrap()
        .replace("../arguments.bin", "images/arguments-aot.bin");
    let report = run(&job, "--json").exits(0).json();
    assert_eq!(report["jobs"][0]["programs"][0]["route"], "native");
}

#[test]
fn every_repeat_and_every_job_starts_from_the_initial_values() {
    let sandbox = Sandbox::new();
    sandbox.run("run images/jobs/globals.yaml images/jobs/globals.yaml images/jobs/pipeline.yaml --repeat 3").exits(0);
}

#[test]
fn the_host_can_write_part_of_a_buffer_and_a_global() {
    let job = "image: images/globals.bin
buffers: { out: { type: i32, shape: 4, fill: 9 }, other: { type: u8, shape: 6 } }
steps:
  - write: { global: counter, type: i32, data: [40] }
  - { kernel: AddToCounter, args: [2] }
  - { kernel: ReadCounter, args: [{ pointer: out, offset: 4 }] }
  - write: { buffer: out, offset: 12, data: [-1] }
  - fill: { buffer: other, pattern: '010203' }
  - copy: { from: out, from_offset: 4, to: other, to_offset: 1, bytes: 1 }
  - expect: { buffer: out, offset: 4, data: [42] }
  - print: out
  - print: other";
    run(job, "")
        .exits(0)
        .prints("out: [9, 42, 9, -1]\nother: [1, 42, 3, 1, 2, 3]\n");
}

#[test]
fn printed_output_comes_in_the_order_written() {
    let job = "image: images/output.bin
buffers: { a: { type: i32, data: [2] } }
steps:
  - { kernel: Printf, args: [1] }
  - print: a
  - { kernel: Stream, args: [stream, 3] }
  - { repeat: 2, steps: [{ kernel: Printf, args: [4] }, { kernel: Stream, args: [stream, 5] }] }";
    let text = "printf 1\na: [2]\nstream 3\nprintf 4\nstream 5\nprintf 4\nstream 5\n";
    run(job, "").exits(0).prints(text);
    assert_eq!(
        run(job, "--json").exits(0).json()["jobs"][0]["output"],
        text
    );
}

#[test]
fn opencl_c_runs_and_a_failed_build_shows_the_log() {
    let sandbox = Sandbox::new();
    let source = "\u{feff}kernel void scale(global float *out, float3 by, uchar n, local int *unused) {\r\n out[0] = by.z * n; }";
    sandbox.write("k", source);
    let line =
        "run k --kernel scale --buffer o=f32:1 --args 'o, [1, 2, 3], 200, {local: 4}' --print o";
    sandbox.run(line).exits(0).prints("o: [600.0]");
    sandbox
        .run(&line.replace("scale", "scal"))
        .exits(2)
        .complains("did you mean `scale`?");
    sandbox.write("k", source.replace("by.z", "undeclared"));
    sandbox.run(line).exits(3).complains("undeclared");
}

#[test]
fn a_failed_expect_says_how_and_skips_nothing() {
    let job = "buffers: { y: { type: f32, data: [1, 2, 3, 4, 5, 6, 70, 8] } }
steps:
  - expect: { buffer: y, value: 1 }
  - print: y";
    let outcome = run(job, "").exits(1).prints("y: [1.0, 2.0");
    outcome
        .complains("line 3")
        .complains("7 of 8 elements differ")
        .complains("[1] got 2.0, want 1.0")
        .complains("worst: [6] got 70.0");
}

#[test]
fn expect_compares_as_documented() {
    for (element, got, want, passes) in [
        ("f32", ".nan", "value: nan", true),
        ("f32", ".nan", "value: 1, atol: 1e30", false),
        ("f32", "1", "value: .nan, rtol: 1", false),
        ("f32", ".inf", "value: inf, rtol: 1", true),
        ("f32", "1", "value: .inf, rtol: 1", false),
        ("f32", "-0.0", "value: 0", true),
        ("f32", "0.4", "value: 0.4", true),
        ("f32", "1.0000002", "value: 1, ulp: 2", true),
        ("f32", "1.0000002", "value: 1, ulp: 1", false),
        ("f64", "110", "value: 100, rtol: 0.05, atol: 5", true),
        ("f64", "110", "value: 100, rtol: 0.05, atol: 4.9", false),
        (
            "u64",
            "18446744073709551615",
            "value: 18446744073709551614",
            false,
        ),
        ("c64", "[3, 4]", "data: [0], atol: 5", true),
        ("c64", "[3, 4]", "data: [[3, -4]], atol: 5", false),
    ] {
        let job = format!(
            "buffers: {{ b: {{ type: {element}, data: [{got}] }} }}\nsteps: [expect: {{ buffer: b, {want} }}]"
        );
        let progress = Progress::default();
        let builder = Builder::new(
            opencl::Context::new(&opencl::devices().unwrap()[0]).unwrap(),
            RouteChoice::default(),
            None,
        );
        let plan = Plan::new(Job::parse(job.as_bytes()).unwrap(), "".as_ref()).unwrap();
        plan.run(
            &builder,
            Options::default(),
            &progress,
            &mut std::io::sink(),
        );
        assert_eq!(progress.finish().0.ok, passes, "{got} against {want}");
    }
}

#[test]
fn random_data_never_changes_between_releases() {
    let job = "buffers:
  bits: { type: u64, shape: 2, fill: random }
  floats: { type: f32, shape: 2, fill: random }
  seeded: { type: u8, shape: 2, fill: random, seed: 1234567 }
steps: [print: bits, print: floats, print: seeded]";
    run(job, "").exits(0).prints("bits: [16294208416658607535, 7960286522194355700]\nfloats: [0.8833108, 0.43152797]\nseeded: [133, 165]");
}

#[test]
fn a_step_behind_a_failed_one_is_skipped_and_independent_ones_run() {
    let job = "image: image.bin
buffers: { x: { type: f32, shape: 4, fill: 1 }, y: { type: f32, shape: 4 }, z: { type: f32, shape: 4 } }
steps:
  - { kernel: Saxpy, range: 4, args: [y, 2, x] }
  - { kernel: Saxpy, range: 4, args: [z, 3, x] }
  - expect: { buffer: y, value: 2 }
  - expect: { buffer: z, value: 3 }";
    let backend = Recording::real();
    backend.fail("launch", 1, opencl::Status::OUT_OF_RESOURCES);
    let progress = Progress::default();
    let plan = Plan::new(Job::parse(job.as_bytes()).unwrap(), &sample("")).unwrap();
    plan.run(
        &Builder::new(backend.context(), RouteChoice::default(), None),
        Options::default(),
        &progress,
        &mut std::io::sink(),
    );
    let steps = progress.finish().0.steps;
    assert_eq!(
        Vec::from_iter(steps.iter().map(|step| step.status)),
        [Status::Failed, Status::Done, Status::Skipped, Status::Done]
    );
    assert!(
        steps[2]
            .error
            .as_ref()
            .unwrap()
            .contains("depends on kernel `Saxpy`")
    );
    backend.assert_clean();
}

#[test]
fn a_bad_job_is_refused_whole_with_its_line() {
    for (step, cause) in [
        ("{ kernel: Saxpy, rang: [4] }", "did you mean `range`?"),
        (
            "{ kernel: Saxpy, range: [4], args: [y, 2] }",
            "takes 3 parameters",
        ),
        (
            "{ kernel: Saxpy, range: [4], local: [4] }",
            "not some of each",
        ),
        ("{ kernel: Saxpy, range: [-4] }", "not negative"),
        ("{ kernel: Saxpy, print: y }", "do not make one step"),
        (
            "{ kernel: Saxpy, args: [{ pointer: y, range: 3 }] }",
            "make no argument",
        ),
        ("barier", "a step"),
        ("print: yy", "did you mean `y`?"),
        ("fill: { buffer: y, value: abc }", "not a number"),
        ("copy: { from: y, to: n }", "give `bytes`"),
        ("copy: { from: y, to: y }", "overlaps itself"),
        (
            "expect: { buffer: y, data: [1, 2] }",
            "has 4 elements, but 2 are expected",
        ),
        ("expect: { buffer: y, value: 1, rtol: -1 }", "not negative"),
        (
            "expect: { buffer: y, file: absent.npy }",
            "cannot read absent.npy",
        ),
        (
            "write: { buffer: n, data: [128] }",
            "128 does not fit in i8",
        ),
    ] {
        let job = format!(
            "image: images/image.bin\nbuffers: {{ y: {{ type: f32, shape: [4] }}, n: {{ type: i8, shape: [4] }} }}\nsteps:\n  - print: y\n  - {step}\n"
        );
        let outcome = run(&job, "")
            .exits(2)
            .complains("job.yaml: line 5: ")
            .complains(cause);
        assert_eq!(outcome.stdout, "", "{step}");
    }
}

#[test]
fn a_job_survives_being_written_and_read() {
    for entry in std::fs::read_dir(sample("jobs")).unwrap() {
        let job = Job::open(&entry.unwrap().path()).unwrap();
        assert_eq!(Job::parse(job.to_yaml().as_bytes()).unwrap(), job);
    }
    let awkward = r##"{ image: "a: b\n#", buffers: { "1e3": { type: u8, file: "~" } }, steps: [barrier,
        { kernel: "12345678", args: [.inf, 1.0e-300, 18446744073709551615, "a, b", null, { bytes: "0010" }] },
        { repeat: 2, steps: [barrier, print: "true", { repeat: 3, steps: [] }] }] }"##;
    let job = Job::parse(awkward.as_bytes()).unwrap();
    assert_eq!(
        Job::parse(job.to_yaml().as_bytes()).unwrap(),
        job,
        "{}",
        job.to_yaml()
    );
}

#[test]
fn repeating_nothing_takes_no_time() {
    run(
        "steps: [{ repeat: 18446744073709551615, steps: [{ repeat: 0, steps: [barrier] }] }]",
        "",
    )
    .exits(0);
}
