//! Kernels that fault, hang or write outside their buffers.

use crate::jobs::run;
use crate::support::Sandbox;

fn around(step: &str) -> String {
    format!(
        "image: images/faults.bin
buffers: {{ data: {{ type: i32, shape: 4 }} }}
steps:
  - {{ kernel: Harmless, args: [data] }}
  - print: data
  - {{ repeat: 300, steps: [{{ kernel: Harmless, args: [data] }}] }}
  - {step}
  - {{ kernel: Harmless, args: [data] }}"
    )
}

#[test]
fn a_fault_names_its_kernel_and_keeps_what_came_before() {
    let outcome = run(&around("{ kernel: Fault, args: [data, 16] }"), "--json")
        .exits(3)
        .complains("line 7: kernel `Fault` crashed");
    let job = &outcome.json()["jobs"][0];
    assert_eq!(job["output"], "data: [0, 0, 0, 0]\n");
    assert_eq!(
        [2, 3, 4].map(|step| job["steps"][step]["status"].clone()),
        ["done", "failed", "skipped"]
    );
}

#[test]
fn a_hang_ends_at_the_timeout_with_its_kernel() {
    let sandbox = Sandbox::new();
    sandbox.write("job.yaml", around("{ kernel: Spin, args: [data] }"));
    sandbox.run("build images/faults.bin").exits(0);
    sandbox
        .run("run job.yaml --timeout 2")
        .exits(3)
        .complains("kernel `Spin` timed out");
}

#[test]
fn the_jobs_after_a_crash_still_run() {
    let sandbox = Sandbox::new();
    sandbox.write("crash.yaml", around("{ kernel: Fault, args: [data, 16] }"));
    sandbox
        .run("run crash.yaml images/jobs/saxpy.yaml")
        .exits(3)
        .prints("FAILED  crash.yaml")
        .prints("2 jobs: 1 passed, 1 failed");
}

#[test]
fn a_write_just_outside_a_buffer_names_it() {
    for (shift, place) in [(1, "at byte 16"), (-1, "at byte -1")] {
        let job = around(&format!(
            "{{ kernel: Overrun, range: 4, args: [data, {shift}] }}"
        ));
        run(&job, "")
            .exits(3)
            .complains("outside buffer `data`")
            .complains(place);
    }
}

#[test]
fn an_overrun_that_only_combines_two_guards_is_caught() {
    let line = "run images/image.bin --kernel Saxpy --range 5 --buffer x=f32:4 --buffer y=f32:4 --args y,1,x";
    Sandbox::new()
        .run(line)
        .exits(3)
        .complains("outside buffer `y`");
}

#[test]
fn a_failed_assert_is_a_device_failure_on_both_routes() {
    for route in ["spirv", "source"] {
        let line = |limit| {
            format!(
                "run images/output.bin --kernel Assert --range 2 --buffer d=i32:2 --args d,{limit} --route {route}"
            )
        };
        let sandbox = Sandbox::new();
        sandbox.run(&line(1)).exits(0);
        let outcome = sandbox.run(&line(0)).exits(3).complains("kernel `Assert`");
        assert!((outcome.stdout + &outcome.stderr).contains("data[i] < limit"));
    }
}
