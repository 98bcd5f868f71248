//! What a job holds, and that it replays.

use std::fs;

use offload::image::{Binary, find_kernel};
use offload::opencl::{Code, Command, MemoryKind, NdRange, Program};

use crate::program::{assert_has, at, program, value};
use crate::support::{Sandbox, sample};

#[test]
fn a_launch_becomes_a_readable_job_that_fails_when_an_input_changes() {
    let recording = program(|host| host.saxpy([0.1]));
    let text = recording.passing("--");
    assert_has(&text, "kernel: Saxpy, range: [1024], args: [b0, 0.1, b1]");
    assert_has(&text, "rtol:");
    assert_eq!(recording.outline(), "Saxpy expect");
    let slice = Binary::open(recording.sandbox.path("out/Saxpy.syclbin")).unwrap();
    assert_eq!(slice.kernels().len(), 1);

    let input = recording.sandbox.path("out/b1.bin");
    let mut bytes = fs::read(&input).unwrap();
    bytes[4 * 500 + 2] ^= 1;
    fs::write(input, bytes).unwrap();
    recording.replay().exits(1);
}

#[test]
fn eliminated_arguments_are_listed_and_integers_are_checked_exactly() {
    let recording = program(|host| {
        let mut out = host.usm([0i32; 2]);
        host.launch(
            &host.kernel("image.bin", "EvenDead"),
            1,
            &[at(&mut out, 4), value(-4)],
        );
    });
    let text = recording.passing("--");
    assert_has(&text, "args: [_, {pointer: b0, offset: 4}, _, -4]");
    assert!(!text.contains("rtol"), "{text}");
}

#[test]
fn a_native_kernel_is_recorded_as_spirv_with_its_imports() {
    let recording = program(|host| {
        let mut data = host.usm([0x4000u16; 16]);
        let kernel = host.kernel("numeric-aot.bin", "Bfloat16");
        let range = NdRange {
            local: Some([16, 1, 1]),
            ..NdRange::linear(16)
        };
        host.launch_over(&kernel, &range, &[at(&mut data, 0), value(0.5f32)]);
    });
    recording.passing("--");
    recording
        .sandbox
        .run("run out/job.yaml --route source")
        .exits(0);
}

#[test]
fn a_constant_that_was_set_is_recorded_by_name() {
    let recording = program(|host| {
        let binary = Binary::open(sample("image.bin")).unwrap();
        let image = find_kernel([&binary], "ReadConstants").unwrap().images()[0].clone();
        let constants = &image.properties().unwrap().spec_constants;
        let weight = constants
            .iter()
            .find(|constant| constant.name == "pair")
            .unwrap()
            .leaves[1]
            .id;
        let set = |program: &Program| program.set_constant(weight, &1.5f32.to_le_bytes()).unwrap();
        let kernel = host.kernel_with("image.bin", "ReadConstants", set);
        let (mut ints, mut weight) = (host.usm([0i32; 2]), host.usm([0f32]));
        host.launch(&kernel, 1, &[at(&mut ints, 0), at(&mut weight, 0)]);
    });
    assert_has(&recording.passing("--"), "spec: {pair: [7, 1.5]}");
}

#[test]
fn addresses_in_arguments_and_in_buffers_are_relocated() {
    let recording = program(|host| {
        let (from, to) = (host.usm(1..=64i32), host.usm([0i32; 128]));
        let span = value([32, from.address(16).unwrap()]);
        host.launch(
            &host.kernel("arguments.bin", "PointerInStruct"),
            32,
            &[span],
        );
        let kernel = host.kernel("arguments.bin", "PointerInBuffer");
        let mut rows = host.usm([from.address(0).unwrap(), to.address(256).unwrap()]);
        host.launch(&kernel, 64, &[at(&mut rows, 0)]);
        host.write(&rows, 8, &[to.address(0).unwrap()]);
        host.launch(&kernel, 64, &[at(&mut rows, 0)]);
    });
    let text = recording.passing("--");
    assert_has(&text, "args: [[32, {pointer: b0, offset: 16}]]");
    assert_has(
        &text,
        "pointers: [{at: 0, buffer: b0}, {at: 8, buffer: b2, offset: 256}]",
    );
    assert_has(&text, "pointers: [{at: 0, buffer: b2}]");
    assert_has(&text, "expect: {buffer: b2");
}

#[test]
fn copies_fills_and_host_writes_are_steps_for_every_kind_of_memory() {
    let recording = program(|host| {
        let kernel = host.kernel("memory.bin", "Increment");
        for kind in [MemoryKind::Usm, MemoryKind::Svm, MemoryKind::Buffer] {
            let (mut a, mut b) = (
                host.memory(kind, 0..1024i32),
                host.memory(kind, [5i32; 1024]),
            );
            host.launch(&kernel, 1024, &[at(&mut a, 0)]);
            host.queue
                .push(Command::Copy {
                    from: a.at(8),
                    to: b.at(2048),
                    len: 1024,
                })
                .unwrap();
            host.queue
                .push(Command::Fill {
                    to: b.at(0),
                    pattern: &[7, 0, 0, 0],
                    len: 64,
                })
                .unwrap();
            host.write(&b, 2048, &[-1i32]);
            // In a buffer, this takes a sub-buffer.
            host.launch(&kernel, 512, &[at(&mut b, 2048)]);
        }
    });
    assert_has(
        &recording.passing("--"),
        "args: [{pointer: b5, offset: 2048}]",
    );
    let outline = recording.outline();
    assert_eq!(
        outline.matches("Increment copy fill expect write").count(),
        3,
        "{outline}"
    );
    assert!(
        outline.ends_with(&format!("Increment{}", " expect".repeat(6))),
        "{outline}"
    );
}

#[test]
fn scratch_data_is_checked_only_through_what_was_made_of_it() {
    let recording = program(|host| {
        let kernel = host.kernel("image.bin", "Saxpy");
        let [mut x, mut scratch, mut y] = [1f32, 2.0, 3.0].map(|start| host.usm([start; 64]));
        host.launch(
            &kernel,
            64,
            &[at(&mut scratch, 0), value(2f32), at(&mut x, 0)],
        );
        host.launch(
            &kernel,
            64,
            &[at(&mut y, 0), value(2f32), at(&mut scratch, 0)],
        );
    });
    assert_has(&recording.passing("--"), "expect: {buffer: b2");
    assert_eq!(recording.outline(), "Saxpy Saxpy expect");
}

#[test]
fn scratch_data_is_not_checked_when_a_result_lies_beside_it() {
    let recording = program(|host| {
        let kernel = host.kernel("image.bin", "Saxpy");
        let [mut x, mut both] = [1f32, 2.0].map(|start| host.usm([start; 1024]));
        host.launch(
            &kernel,
            1000,
            &[at(&mut both, 0), value(2f32), at(&mut x, 0)],
        );
        let (result, scratch) = (at(&mut both, 4000), at(&mut both, 0));
        host.launch(&kernel, 2, &[result, value(2f32), scratch]);
        let (from, into) = (both.at(4000), &mut [0; 8]);
        host.queue.push(Command::Read { from, into }).unwrap();
    });
    assert_has(&recording.passing("--"), "offset: 4000");
    assert_eq!(recording.outline(), "Saxpy Saxpy expect");
}

#[test]
fn a_thousand_launches_store_their_buffers_once() {
    let recording = program(|host| host.saxpy((0..1000).map(|launch| (launch / 500) as f32 + 1.0)));
    recording.passing("--");
    assert_eq!(recording.outline(), "500*Saxpy 500*Saxpy expect");
    let code = fs::metadata(recording.sandbox.path("out/Saxpy.syclbin"))
        .unwrap()
        .len();
    assert_eq!(
        recording.bytes() - code - recording.text().len() as u64,
        3 * 4096
    );
}

#[test]
fn equal_contents_are_stored_once() {
    let recording = program(|host| {
        let (mut y, mut x) = (host.usm([1f32; 64]), host.usm([1f32; 64]));
        host.launch(
            &host.kernel("image.bin", "Saxpy"),
            64,
            &[at(&mut y, 0), value(2f32), at(&mut x, 0)],
        );
    });
    assert_eq!(recording.passing("--").matches("b0.bin").count(), 2);
}

#[test]
fn equal_names_from_different_images_are_told_apart() {
    let recording = program(|host| {
        for file in ["image.bin", "image-2024.2-O2.bin"] {
            let (mut y, mut x) = (host.usm([1f32; 64]), host.usm([2f32; 64]));
            host.launch(
                &host.kernel(file, "Saxpy"),
                64,
                &[at(&mut y, 0), value(2f32), at(&mut x, 0)],
            );
        }
    });
    assert_has(
        &recording.passing("--"),
        "kernel: Saxpy, image: Saxpy-2.syclbin",
    );
}

#[test]
fn opencl_c_is_recorded_with_its_options() {
    let recording = program(|host| {
        let source =
            "kernel void set(global int *out, int value) { out[get_global_id(0)] = value + MORE; }";
        let program = Program::new(&host.context, Code::Source(source)).unwrap();
        program.build("-D MORE=3").unwrap();
        let mut out = host.memory(MemoryKind::Buffer, [0i32; 8]);
        host.launch(
            &program.kernel("set").unwrap(),
            8,
            &[at(&mut out, 0), value(4)],
        );
    });
    assert_has(&recording.passing("--"), "-D MORE=3");
    assert_eq!(recording.outline(), "set expect");
}

#[test]
fn code_that_is_in_no_file_is_recorded_with_its_constants_baked_in() {
    let sandbox = Sandbox::new();
    let launch = "run images/image.bin --no-cache --route spirv --kernel Scale --range 8 --buffer y=f32:8:iota --args '{accessor: y}' --spec scale=3";
    sandbox
        .run(&format!(
            "record -o out -- {} {launch}",
            env!("CARGO_BIN_EXE_offload")
        ))
        .exits(0);
    assert_has(
        &fs::read_to_string(sandbox.path("out/job.yaml")).unwrap(),
        "expect:",
    );
    sandbox.run("run out/job.yaml").exits(0);
}

#[test]
fn a_result_that_the_host_read_is_checked_before_a_kernel_replaces_it() {
    let recording = program(|host| {
        let kernel = host.kernel("image.bin", "EvenDead");
        let mut out = host.usm([0i32; 16]);
        for result in [1, 2] {
            host.launch(&kernel, 1, &[at(&mut out, 0), value(result)]);
            host.queue
                .push(Command::Read {
                    from: out.at(0),
                    into: &mut [0; 4],
                })
                .unwrap();
        }
    });
    recording.passing("--");
    assert_eq!(recording.outline(), "EvenDead expect EvenDead expect");
}
