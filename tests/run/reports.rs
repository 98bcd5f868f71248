//! Graphs, timelines, JUnit XML, device times and comparisons between routes.

use crate::jobs::run;
use crate::support::Sandbox;

const DIAMOND: &str = r#"image: images/image.bin
buffers: { x: { type: f32, shape: 4 }, y: { type: f32, shape: 4 }, "z\"<&": { type: f32, shape: 4 } }
steps:
  - fill: { buffer: x, value: 1 }
  - { kernel: Saxpy, range: 4, args: [y, 2, x] }
  - { kernel: Saxpy, range: 4, args: ["z\"<&", 2, x] }
  - copy: { from: y, to: "z\"<&" }
  - expect: { buffer: "z\"<&", value: 2 }"#;

#[test]
fn the_graph_lets_readers_of_one_buffer_overlap() {
    let dot = run(DIAMOND, "--graph")
        .exits(0)
        .prints(r#"`z\"<&amp;`"#)
        .stdout;
    let edges: Vec<_> = dot
        .lines()
        .filter(|line| line.contains("->"))
        .map(str::trim)
        .collect();
    assert_eq!(
        edges,
        [
            "s0 -> s1;",
            "s0 -> s2;",
            "s1 -> s3;",
            "s2 -> s3;",
            "s3 -> s4;"
        ]
    );
}

#[test]
fn the_graph_follows_addresses_through_buffers() {
    Sandbox::new()
        .run("run images/jobs/addresses.yaml --graph")
        .exits(0)
        .prints("s0 -> s1;")
        .prints("s1 -> s2;");
}

#[test]
fn a_trace_has_the_builds_copies_and_kernels_in_order() {
    let sandbox = Sandbox::new();
    sandbox.write("job.yaml", DIAMOND);
    sandbox.run("run job.yaml --trace trace.json").exits(0);
    let trace: serde_json::Value =
        serde_json::from_slice(&std::fs::read(sandbox.path("trace.json")).unwrap()).unwrap();
    let start = |name: &str| {
        let mut events = trace["traceEvents"].as_array().unwrap().iter();
        events.find(|event| event["name"] == name).expect(name)["ts"]
            .as_f64()
            .unwrap()
    };
    assert!(
        ["build Saxpy", "kernel `Saxpy`", "copy to `z\"<&`"]
            .map(start)
            .is_sorted()
    );
}

#[test]
fn junit_tells_a_wrong_result_from_a_bad_job() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("jobs")).unwrap();
    let job = DIAMOND.replace("images/", "../images/");
    sandbox.write("jobs/good.yaml", &job);
    sandbox.write("jobs/wrong <1>.yml", job.replace("value: 2", "value: 3"));
    sandbox.write("jobs/bad.yaml", "steps: 3");
    sandbox
        .run("run jobs --junit report.xml")
        .exits(2)
        .prints("3 jobs: 1 passed, 2 failed");
    let xml = std::fs::read_to_string(sandbox.path("report.xml")).unwrap();
    assert_eq!(
        ["<testcase", "<failure", "<error", "wrong &lt;1&gt;"]
            .map(|text| xml.matches(text).count()),
        [3, 1, 1, 1]
    );
}

#[test]
fn repeats_give_each_kernel_a_device_time() {
    let report = run(DIAMOND, "--repeat 5 --json").exits(0).json();
    let steps = &report["jobs"][0]["steps"];
    let [min, median] = ["min", "median"].map(|key| steps[1]["device_ms"][key].as_f64().unwrap());
    assert!(0.0 < min && min <= median && steps[0]["device_ms"].is_null());
}

#[test]
fn routes_that_agree_pass_against_each_other() {
    Sandbox::new()
        .run("run images/jobs/addresses.yaml images/jobs/pipeline.yaml --against source")
        .exits(0);
    Sandbox::new()
        .run("run images/jobs/globals.yaml --against auto")
        .exits(0);
}

#[test]
fn against_names_the_first_step_and_element_that_part() {
    let sandbox = Sandbox::new();
    // Each side has its own copy of a buffer, so a hash of its address differs between them.
    sandbox.write("k.cl", "kernel void same(global ulong *a) { a[0] = 1; } kernel void differs(global ulong *a) { a[2] = ~(ulong)a; }");
    sandbox.write("job.yaml", "image: k.cl\nbuffers: { a: { type: u64, shape: 4 } }\nsteps:\n  - { kernel: same, args: [a] }\n  - { kernel: differs, args: [a] }");
    sandbox
        .run("run job.yaml --against cpu")
        .exits(1)
        .complains("line 5: the results part at kernel `differs`, in element 2 of `a`");
}

#[test]
fn devices_lists_the_route() {
    let sandbox = Sandbox::new();
    sandbox.run("devices").exits(0).prints("(CPU)");
    assert_eq!(
        sandbox.run("devices --json").exits(0).json()["devices"][0]["route"],
        "spirv"
    );
}
