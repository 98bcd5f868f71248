//! Lowered kernels compute what the host does.

use offload::build::Catalog;
use offload::image::{Binary, find_kernel};
use offload::lower::{Target, to_opencl_c};

use crate::support::{Sandbox, sample};
use crate::{nvidia, pocl};

/// The part of a sample's job before its steps, and the three steps of each kernel.
fn job(name: &str) -> (String, Vec<String>) {
    let text = std::fs::read_to_string(sample(&format!("lower/{name}.yaml"))).unwrap();
    let mut parts = text.split("  - fill:");
    let head = parts.next().unwrap();
    let buffers = head[head.find("buffers:").unwrap()..].into();
    (
        buffers,
        parts.map(|steps| format!("  - fill:{steps}")).collect(),
    )
}

fn passes_on_the_source_route(name: &str, binary: &str) {
    let (sandbox, (buffers, kernels)) = (Sandbox::new(), job(name));
    sandbox.write(
        "job.yaml",
        format!(
            "image: images/lower/{binary}\n{buffers}{}",
            kernels.concat()
        ),
    );
    let report = sandbox
        .run("run job.yaml --route source --json")
        .exits(0)
        .json();
    assert_eq!(report["jobs"][0]["programs"][0]["route"], "source");
}

/// Runs source that was written for another device, so that its stand-ins meet a real driver.
fn passes_as_source_for(target: &Target, name: &str, wanted: &[&str], prelude: &str) {
    let (sandbox, (buffers, kernels)) = (Sandbox::new(), job(name));
    let binary = Binary::open(sample(&format!("lower/{name}.bin"))).unwrap();
    let catalog = Catalog::new(vec![binary.clone()]);
    let mut line = String::from("run");
    for (index, steps) in kernels.iter().enumerate() {
        let symbol = steps
            .split_once("kernel: ")
            .unwrap()
            .1
            .split_once(',')
            .unwrap()
            .0;
        if !wanted.iter().any(|part| symbol.contains(part)) {
            continue;
        }
        let (_, module) = catalog
            .prepare(&find_kernel([&binary], symbol).unwrap())
            .unwrap()
            .unwrap();
        let lowered = to_opencl_c(&module.slice(&[symbol]).unwrap(), target).unwrap();
        sandbox.write(
            &format!("{index}.cl"),
            format!("{prelude}{}", lowered.source),
        );
        sandbox.write(
            &format!("{index}.yaml"),
            format!("image: {index}.cl\n{buffers}{steps}"),
        );
        line += &format!(" {index}.yaml");
    }
    sandbox.run(&line).exits(0);
}

#[test]
fn values_are_right() {
    passes_on_the_source_route("values", "values.bin");
}

#[test]
fn values_are_right_unoptimised() {
    passes_on_the_source_route("values", "values-O0.bin");
}

#[test]
fn the_driver_agrees_with_the_host_on_the_same_values() {
    let line = "run images/lower/values.yaml --route spirv";
    Sandbox::new().run(line).exits(0);
}

#[test]
fn groups_are_right() {
    passes_on_the_source_route("groups", "groups.bin");
}

#[test]
fn groups_are_right_unoptimised() {
    passes_on_the_source_route("groups", "groups-O0.bin");
}

#[test]
fn halves_round_correctly_without_half_and_tables_work_in_constant_memory() {
    passes_as_source_for(
        &Target::default(),
        "values",
        &["Halves", "Tables", "Floats", "half_impl"],
        "",
    );
}

#[test]
fn tagged_pointers_and_legacy_atomics_are_right() {
    passes_as_source_for(&Target::default(), "groups", &["Pointers", "Atomics"], "");
}

#[test]
fn emulated_groups_are_right_when_short_or_diverging() {
    let wanted = [
        "WorkGroupsILj44",
        "SubGroupsILj8",
        "Diverging",
        "AnyWidth",
        "Hierarchical",
    ];
    passes_as_source_for(&pocl(), "groups", &wanted, "");
}

#[test]
fn batched_loops_are_right_at_every_length() {
    // The kernel's only PTX is a move that hides a number from the optimiser.
    passes_as_source_for(&nvidia(), "groups", &["Strides"], "#define __asm__(...)\n");
}

#[test]
fn printf_prints() {
    let line = "run images/output.bin --kernel Printf --args 7 --route source";
    Sandbox::new().run(line).exits(0).prints("printf 7\n");
}
