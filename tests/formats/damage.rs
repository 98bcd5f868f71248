//! Truncated and corrupt files.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::support::Sandbox;
use crate::{bytes, errors, exercise, make, open, position, read};

/// One sample for each parser.
fn samples() -> Vec<(&'static str, Vec<u8>)> {
    let real = [
        "libstore.so",
        "libupstream.so",
        "libopenmp-intel.so",
        "libopenmp.so",
        "libhip.so",
        "store.dll",
        "device-link.o",
        "device-link.obj",
        "fat.o",
        "new-driver.o",
        "cuda.o",
        "store.bundle",
        "store-1.ccob",
        "store-2.ccob",
        "store-3.ccob",
        "fill.cubin",
        "set.zebin",
        "table/store_0.spv",
    ];
    let mut samples = Vec::from(real.map(|name| (name, bytes(&format!("formats/{name}")))));
    let (code, properties) = (
        bytes("formats/table/store_1.spv"),
        bytes("formats/table/store_1.prop"),
    );
    let native = open("image-aot.bin").images()[0].code().unwrap().to_vec();
    samples.extend([
        ("syclbin", exercise::syclbin(&properties, &code)),
        (
            "version 2",
            make::offload_binary(&[(&[("triple", b"spir64")], &code)]),
        ),
        ("zip", make::zip(&[("a", &code)])),
        (
            "archive",
            make::archive(&[("a.o", &bytes("formats/fat-spirv.o"))]),
        ),
        ("Intel CPU", native),
    ]);
    samples
}

/// Runs `test` on damaged copies of `original`, the same ones each time.
fn with_damage(original: &[u8], cases: u32, test: fn(&[u8])) {
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    // Most of a small file is padding, so the damage goes to bytes that hold something.
    let targets: Vec<usize> = (0..original.len())
        .filter(|&at| original[at] != 0)
        .collect();
    let value = prop_oneof![
        any::<u8>().prop_map(|byte| vec![byte]),
        Just(vec![0xff; 8]),
        Just(vec![0; 4])
    ];
    let edits = prop::collection::vec((any::<Index>(), value), 1..4);
    let outcome = TestRunner::new(config).run(&edits, |edits| {
        let mut damaged = original.to_vec();
        for (at, value) in edits {
            damaged[*at.get(&targets)..]
                .iter_mut()
                .zip(value)
                .for_each(|(byte, new)| *byte = new);
        }
        test(&damaged);
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn no_damage_to_a_container_panics_or_loses_its_offset() {
    let more = [
        "formats/set-gpus.ar",
        "formats/fill.ptx",
        "formats/table/store.table",
    ]
    .map(|it| (it, bytes(it)));
    for (_, original) in samples().into_iter().chain(more) {
        with_damage(&original, 150, exercise::container);
    }
}

#[test]
fn no_damage_to_properties_panics() {
    let file = bytes("image.syclbin");
    let text = &file[position(&file, b"[SYCL/")..position(&file, b"\x03\x02\x23\x07")];
    with_damage(
        text.split(|&byte| byte == 0).next().unwrap(),
        200,
        exercise::property,
    );
}

#[test]
fn no_damage_to_spirv_panics() {
    with_damage(
        &open("globals.bin").images()[1].code().unwrap(),
        300,
        exercise::spirv,
    );
}

#[test]
fn no_damage_to_a_symbol_panics() {
    let symbol = "_ZTSN4sycl3_V16detail18RoundedRangeKernelINS0_4itemILi1ELb1EEELi1EZL3triIXadL_Z1fvEEEvPfEUlT_E_EE";
    with_damage(symbol.as_bytes(), 1000, |symbol| {
        exercise::container(&make::kernels(&[&String::from_utf8_lossy(symbol)]))
    });
}

#[test]
fn a_truncated_file_is_an_error_with_an_offset() {
    for (name, whole) in samples() {
        // The start of an archive or a SPIR-V module is a whole, empty one.
        let is_whole = |len| name == "archive" && len == 8 || name.ends_with(".spv") && len < 150;
        for len in (0..whole.len())
            .step_by(whole.len().div_ceil(200))
            .filter(|&len| !is_whole(len))
        {
            assert!(
                errors(&whole[..len]).contains(" at offset 0x"),
                "{name} was accepted at {len} bytes"
            );
        }
    }
}

#[test]
fn a_truncated_file_exits_2_and_says_what_was_being_read() {
    let sandbox = Sandbox::new();
    sandbox.write("cut", &bytes("image.syclbin")[..5000]);
    sandbox
        .run("inspect cut")
        .exits(2)
        .complains("cut: cannot read the OffloadBinary at offset 0x0: truncated");
    sandbox.write("text", "hello");
    sandbox
        .run("inspect text")
        .exits(2)
        .complains("no kind of file that holds device code");
    sandbox
        .run("inspect /dev/zero")
        .exits(2)
        .complains("no kind of file");
    sandbox
        .run("inspect missing images/image.bin")
        .exits(2)
        .complains("missing: ")
        .prints("Saxpy");
}

/// `libstore.so`, and where its list header and the first of its two records are.
fn library() -> (Vec<u8>, usize, usize) {
    let file = bytes("formats/libstore.so");
    let record = position(&file, &make::words(&[0x4_0002]));
    let header = record + position(&file[record..], &make::words(&[0x2_0001]));
    (file, header, record)
}

#[test]
fn one_bad_image_does_not_hide_the_others() {
    let (whole, _, record) = library();
    let code = position(&whole, b"\x03\x02\x23\x07");
    for (at, message) in [
        (record, "version 255"),
        (record + 55, "ends before"),
        (code, "magic"),
        (code + 23, "SPIR-V"),
    ] {
        let mut file = whole.clone();
        file[at] = 0xff;
        let sandbox = Sandbox::new();
        sandbox.write("bad", file);
        let outcome = sandbox
            .run("inspect bad --json")
            .exits(2)
            .complains("bad, image 0: ")
            .complains(message);
        assert_eq!(outcome.json()["files"][0]["images"][0]["index"], 1);
        sandbox.run("size bad").exits(2).prints("Store");
    }
}

#[test]
fn a_lost_list_header_is_damage_and_not_an_absence_of_images() {
    let (mut file, header, _) = library();
    file[header] = 9;
    assert!(errors(file).contains("no readable image record describes it"));
}

#[test]
fn records_of_version_1_are_unsupported() {
    let (mut file, _, record) = library();
    (file[record], file[record + 96]) = (1, 1);
    assert!(errors(file).contains("version 1 is unsupported"));
}

#[test]
fn a_null_entry_name_is_ordinary() {
    let mut file = bytes("formats/store.dll");
    let record = position(&file, &make::words(&[0x4_0002]));
    let pointer = |at: usize| usize::from_le_bytes(file[record + at..][..8].try_into().unwrap());
    let entry = pointer(64) - pointer(8) + position(&file, b"spir64\0");
    assert_ne!(file[entry + 8..][..8], [0; 8]);
    file[entry + 8..][..8].fill(0);
    assert_eq!(
        Vec::from_iter(read(file).kernels().iter().map(|it| it.name())),
        ["Halve", "Store"]
    );
}

#[test]
fn damaged_compressed_code_is_named() {
    let mut file = bytes("image-compressed.bin");
    let frame = position(&file, b"\x28\xb5\x2f\xfd");
    file[frame + 10..][..64].fill(0xff);
    assert!(errors(file).contains(&format!(
        "image 1: cannot read the compressed code at offset {frame:#x}"
    )));
    let mut bundle = bytes("formats/store-3.ccob");
    bundle[24] ^= 1;
    assert!(errors(bundle).contains("checksum"));
}
