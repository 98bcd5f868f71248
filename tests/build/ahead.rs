//! `offload build`, and the plan behind it.

use std::collections::HashMap;
use std::process::Stdio;

use bytes::Bytes;
use offload::build::ahead::{Compiler, Destination, Failure, Order, Plan, Report, Shard};
use offload::build::{Constants, RouteChoice, Submission};
use offload::image::select_kernels;
use offload::opencl::DeviceInfo;
use serde_json::Value;

use crate::fixture::Arg::Output;
use crate::fixture::{Fixture, cache, catalog, files};
use crate::support::recording::Recording;
use crate::support::{Outcome, Sandbox};

fn counts<const N: usize>(report: &Value, keys: [&str; N]) -> [u64; N] {
    keys.map(|key| report[key].as_u64().unwrap())
}

#[test]
fn one_kernel_of_twenty_that_fails_is_named_and_the_rest_are_cached() {
    let sandbox = Sandbox::new();
    let outcome = sandbox.run("build images/ahead/twenty.so --json").exits(3);
    let report = outcome
        .complains("Step#13")
        .complains("defined_nowhere")
        .json();
    assert_eq!(counts(&report, ["built", "failed"]), [19, 1]);
    let again = sandbox
        .run("build images/ahead/twenty.so --json")
        .exits(3)
        .json();
    assert_eq!(counts(&again, ["cached", "failed"]), [19, 1]);

    let f = Fixture::cached("ahead/twenty.so", &sandbox.path("cache"));
    assert_eq!(f.result(&f.get("Step<14>"), &[Output]), 14);
    assert_eq!(f.compilations(), 0);
}

#[test]
fn equal_code_is_built_once_and_kernels_that_share_state_together() {
    let sandbox = Sandbox::new();
    let report = sandbox
        .run("build images/ahead/state.so -j 8 --json")
        .exits(0)
        .json();
    assert_eq!(
        counts(&report, ["kernels", "built", "identical"]),
        [5, 4, 1]
    );
    let f = Fixture::cached("ahead/state.so", &sandbox.path("cache"));
    f.get_all(["Bump", "Read", "Copy"]);
    assert_eq!(f.compilations(), 0);
}

#[test]
fn shards_cover_the_kernels_once_whatever_is_cached() {
    let (shards, merged) = (Sandbox::new(), Sandbox::new());
    let build = "build images/ahead/twenty.so --exclude 'Step<13>' --json";
    let built = ["1/3", "2/3", "3/3"].map(|shard| {
        let report = shards
            .run(&format!("{build} --shard {shard}"))
            .exits(0)
            .json();
        counts(&report, ["built", "cached"])
    });
    assert_eq!(built, [[7, 0], [6, 0], [6, 0]]);
    shards
        .run_args(["cache", "export", merged.path("all").to_str().unwrap()])
        .exits(0);
    merged.run("cache import all").exits(0);
    assert_eq!(merged.run(build).exits(0).json()["cached"], 19);
}

#[test]
fn the_drivers_option_variables_are_in_the_key() {
    let sandbox = Sandbox::new();
    let built = |options| {
        let mut command = sandbox.command();
        command.args([
            "build",
            "images/image.bin",
            "--kernel",
            "EvenDead",
            "--json",
        ]);
        command
            .env("CL_CONFIG_USE_VECTORIZER", options)
            .env("POCL_LLVM_VERIFY", options);
        Outcome::of(&mut command).exits(0).json()["built"].clone()
    };
    assert_eq!(["0", "1", "0"].map(built), [1, 1, 0]);
}

#[test]
fn a_killed_worker_is_replaced() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command();
    command.args(["build", "images/image.bin", "-j", "1", "--json"]);
    let supervisor = command.stdout(Stdio::piped()).spawn().unwrap();
    while !sandbox.path("cache").exists() {
        std::thread::yield_now();
    }
    let children = format!("/proc/{0}/task/{0}/children", supervisor.id());
    let worker = std::fs::read_to_string(children)
        .unwrap()
        .trim()
        .parse()
        .unwrap();
    // SAFETY: `kill` has no preconditions, and the process is this test's grandchild.
    assert_eq!(unsafe { libc::kill(worker, libc::SIGKILL) }, 0);
    let report: Value =
        serde_json::from_slice(&supervisor.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(counts(&report, ["built", "failed"]), [18, 0]);
}

#[test]
fn a_build_that_takes_too_long_is_stopped_and_not_cached() {
    let sandbox = Sandbox::new();
    let outcome = sandbox
        .run("build images/image.bin --kernel Saxpy --timeout 0.001")
        .exits(3);
    outcome.complains("Saxpy").complains("--timeout");
    assert!(files(&sandbox.path("cache"), ".program").is_empty());
}

#[test]
fn mistakes_in_the_command_are_found_before_building() {
    let sandbox = Sandbox::new();
    let build = |flags| sandbox.run(&format!("build images/image.bin {flags}"));
    build("--spec scael=1")
        .exits(2)
        .complains("did you mean `scale`");
    build("--spec scale=0.5").exits(2).complains("does not fit");
    build("--shard 0/2").exits(2).complains("from 1 to N");
    build("--no-cache")
        .exits(2)
        .complains("only fills the cache");
    build("--device nothing")
        .exits(3)
        .complains("no device matches `nothing`");
    assert!(!sandbox.path("cache").exists());
}

/// Crashes on any program that holds a kernel, as many times as that kernel has left.
struct Crashing(HashMap<&'static str, usize>);

impl Compiler for Crashing {
    fn build(&mut self, _: &Submission, kernels: &[String]) -> Result<Bytes, Failure> {
        for kernel in kernels {
            if let Some(left @ 1..) = self.0.get_mut(&**kernel) {
                *left -= 1;
                return Err(Failure::Crashed("crashed".into()));
            }
        }
        Ok(Bytes::from_static(b"binary"))
    }
}

fn plan(
    file: &str,
    device: &DeviceInfo,
    keep_going: bool,
    crashes: &[(&'static str, usize)],
) -> Report {
    let (sandbox, catalog) = (Sandbox::new(), catalog(file));
    let kernels = select_kernels(catalog.binaries(), &[], &[]).unwrap();
    let constants = Constants::new();
    let plan = Plan::new(Order {
        catalog: &catalog,
        kernels: &kernels,
        device,
        constants: &constants,
        shard: Shard::default(),
        jobs: 1,
        keep_going,
        destination: Destination::Cache(cache(&sandbox.path("cache")), RouteChoice::Auto),
    });
    let plan = plan.unwrap();
    plan.work(&mut Crashing(crashes.iter().copied().collect()), drop)
        .unwrap();
    plan.report()
}

#[test]
fn a_crash_is_retried_once_and_then_costs_one_kernel() {
    let device = Recording::inert().context().info().clone();
    // `OddDead` is alone in its image, so its first crash is its own.
    assert!(plan("image.bin", &device, true, &[("_ZTS7OddDead", 1)]).ok);
    assert_eq!(
        plan("image.bin", &device, true, &[("_ZTS7OddDead", 2)]).failed,
        1
    );

    let report = plan("image.bin", &device, true, &[("_ZTS5Saxpy", usize::MAX)]);
    assert_eq!((report.built, &*report.failures[0].kernel), (17, "Saxpy"));
}

#[test]
fn without_keep_going_a_failure_stops_other_images() {
    let device = Recording::inert().context().info().clone();
    let report = plan("image.bin", &device, false, &[("_ZTS5Saxpy", usize::MAX)]);
    assert_eq!(
        (report.built, report.failed, report.not_started),
        (16, 1, 1)
    );
}

#[test]
fn kernels_that_the_device_cannot_support_are_skipped_and_counted() {
    let mut device = Recording::inert().context().info().clone();
    device
        .extensions
        .retain(|extension| extension != "cl_khr_fp64");
    let report = plan("numeric.bin", &device, false, &[]);
    assert!(report.ok && report.built > 0);
    assert!(
        report
            .skips
            .iter()
            .any(|skip| skip.kernel == "Double" && skip.error.contains("fp64"))
    );
}
