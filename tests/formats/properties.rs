//! Property sets, by their meaning.

use offload::image::{Aspect, SpecLeaf};
use serde_json::json;

use crate::support::Sandbox;
use crate::{bytes, errors, exercise, make, open};

fn numbers(numbers: &[u32]) -> String {
    make::property_value(&Vec::from_iter(
        numbers.iter().flat_map(|number| number.to_le_bytes()),
    ))
}

#[test]
fn a_constant_has_its_name_leaves_and_default() {
    let binary = open("arguments.bin");
    let properties = binary
        .images()
        .iter()
        .map(|image| image.properties().unwrap());
    let padded = properties
        .flat_map(|it| &it.spec_constants)
        .find(|it| it.name == "padded")
        .unwrap();
    let leaves = padded
        .leaves
        .iter()
        .map(|&SpecLeaf { offset, size, .. }| (offset, size, padded.default[offset]));
    assert_eq!(
        (padded.size, Vec::from_iter(leaves)),
        (24, vec![(0, 1, 1), (8, 8, 2), (16, 2, 3)])
    );
}

#[test]
fn requirements_are_decoded() {
    let required = |sample, kernel| {
        let kernel = offload::image::find_kernel([&open(sample)], kernel).unwrap();
        kernel.images()[0]
            .properties()
            .unwrap()
            .requirements
            .clone()
    };
    assert_eq!(
        required("arguments.bin", "RequiredGroup").sycl_group_size(),
        Some(vec![2, 8])
    );
    assert_eq!(
        required("arguments.bin", "RequiredSubGroup").sub_group_size,
        Some(8)
    );
    assert_eq!(required("numeric.bin", "Double").aspects, [Aspect::FP64]);
    assert_eq!("esimd".parse(), Ok(Aspect::ESIMD));
}

#[test]
fn every_set_is_decoded_and_the_unknown_is_shown_as_it_is() {
    let text = |text: &str| make::property_value(text.as_bytes());
    let cases = [
        (
            "SYCL/device requirements",
            "aspects",
            numbers(&[5, 999]),
            json!(["fp16", "aspect 999"]),
        ),
        (
            "SYCL/device requirements",
            "reqd_work_group_size",
            numbers(&[8, 2]),
            json!([8, 2]),
        ),
        (
            "SYCL/device requirements",
            "fixed_target",
            numbers(&[3]),
            json!([3]),
        ),
        (
            "SYCL/device requirements",
            "joint_matrix",
            text("a,8;b,16"),
            json!([["a", "8"], ["b", "16"]]),
        ),
        (
            "SYCL/device requirements",
            "compile_target",
            text("intel_gpu_pvc"),
            json!("intel_gpu_pvc"),
        ),
        (
            "SYCL/device requirements",
            "new key",
            text("A"),
            json!({"bits": 8, "hex": "41"}),
        ),
        (
            "SYCL/device globals",
            "_Z1g",
            numbers(&[4, 1]),
            json!({"size": 4, "device_image_scope": true}),
        ),
        (
            "SYCL/misc properties",
            "sanUsed",
            text("asan"),
            json!("asan"),
        ),
        (
            "SYCL/devicelib req mask",
            "DeviceLibReqMask",
            "1|10".into(),
            json!(["cmath", "complex"]),
        ),
        (
            "SYCL/devicelib metadata",
            "bfloat16",
            "1|1".into(),
            json!("native"),
        ),
        (
            "SYCL/program metadata",
            "k@max_work_group_size",
            numbers(&[4, 2]),
            json!([4, 2]),
        ),
        (
            "SYCL/program metadata",
            "k@max_linear_work_group_size",
            numbers(&[64, 0]),
            json!(64),
        ),
        (
            "SYCL/program metadata",
            "g@global_id_mapping",
            text("name"),
            json!("name"),
        ),
        (
            "SYCL/registered kernels",
            "f<int>",
            text("_Z1f"),
            json!("_Z1f"),
        ),
        (
            "SYCL/virtual functions",
            "uses-virtual-functions-set",
            text("a,b"),
            json!(["a", "b"]),
        ),
        ("SYCL/host pipes", "pipe", numbers(&[8]), json!({"size": 8})),
        ("SYCL/implicit local arg", "k", "1|2".into(), json!(2)),
        ("Vendor/new set", "a key", "1|7".into(), json!(7)),
    ];
    let lines: String = cases
        .iter()
        .map(|(set, key, value, _)| format!("[{set}]\n{key}={value}\n"))
        .collect();
    let sandbox = Sandbox::new();
    sandbox.write(
        "file",
        exercise::syclbin(
            format!("{lines}[SYCL/empty]\n").as_bytes(),
            &bytes("formats/table/store_0.spv"),
        ),
    );
    let properties =
        &sandbox.run("inspect file --json").exits(0).json()["files"][0]["images"][0]["properties"];
    for (set, key, _, decoded) in cases {
        assert_eq!(properties[set][key], decoded, "{set}: {key}");
    }
    assert_eq!(properties["SYCL/empty"], json!({}));
    sandbox
        .run("inspect file")
        .prints("Vendor/new set: a key = 7")
        .prints("hex: 41}");
}

#[test]
fn a_malformed_property_is_named() {
    let constant = format!(
        "[SYCL/specialization constants]\nc={}\n",
        numbers(&[0, 0, 4])
    );
    let short_defaults = format!(
        "{constant}[SYCL/specialization constants default values]\nall={}",
        make::property_value(b"a")
    );
    let cases = [
        ("k=1|1", "no `[set]` line"),
        ("[s]\nk", "not `key=type|value`"),
        ("[s]\nk=1|-1", "not a 32-bit number"),
        ("[s]\nk=2|gAAAAAAAAAg", "truncated"),
        (
            "[SYCL/kernel param opt]\nk=1|3",
            "`k`: it is a number, not a mask",
        ),
        (
            &short_defaults,
            "its default ends at byte 4 and the defaults have 1",
        ),
    ];
    for (text, message) in cases {
        let errors = errors(exercise::syclbin(text.as_bytes(), b""));
        assert!(errors.contains(message), "{errors}");
    }
}
