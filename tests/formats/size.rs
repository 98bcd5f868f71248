//! `offload size`.

use serde_json::Value;

use crate::support::Sandbox;
use crate::{bytes, make, open};

fn row<'a>(report: &'a Value, name: &str) -> &'a Value {
    report["rows"]
        .as_array()
        .unwrap()
        .iter()
        .find(|row| row["name"] == name)
        .unwrap()
}

#[test]
fn the_rows_add_up_to_the_images() {
    for sample in ["image-compressed.bin", "image-aot.bin", "numeric.bin"] {
        let total: u64 = open(sample).images().iter().map(|image| image.size()).sum();
        for by in ["template", "kernel", "image"] {
            let report = Sandbox::new()
                .run(&format!("size images/{sample} --by {by} --json"))
                .exits(0)
                .json();
            let sizes = Vec::from_iter(
                report["rows"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|row| row["size"].as_u64().unwrap()),
            );
            assert_eq!(
                (sizes.iter().sum(), report["size"].as_u64()),
                (total, Some(total)),
                "{sample} by {by}"
            );
            assert!(sizes.is_sorted_by(|a, b| a >= b));
        }
    }
}

#[test]
fn a_template_covers_its_instances_and_their_twins() {
    let report = Sandbox::new().run("size images/image.bin --json").json();
    assert_eq!(row(&report, "unnamed")["kernels"], 4);
    assert!(row(&report, "GroupSum")["size"].as_u64() > row(&report, "EvenDead")["size"].as_u64());
}

#[test]
fn a_second_copy_is_duplicate_under_any_name() {
    let sandbox = Sandbox::new();
    let code = bytes("formats/table/store_1.spv");
    let mut renamed = code.clone();
    while let Some(at) = memchr::memmem::find(&renamed, b"Store") {
        renamed[at..][..5].copy_from_slice(b"Other");
    }
    sandbox.write(
        "file",
        make::zip(&[("a", &code), ("b", &code), ("c", &renamed)]),
    );
    let report = sandbox.run("size file --by kernel --json").exits(0).json();
    assert_eq!(report["duplicate_size"], 2 * code.len());
    assert_eq!(
        [
            &row(&report, "Store")["images"],
            &row(&report, "Store")["duplicate_size"]
        ],
        [2, code.len()]
    );
}
