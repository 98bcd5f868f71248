use serde_json::{Value, json};

use crate::support::Sandbox;

const RELEASES: &str = "images/faulty/old.so images/faulty/new.so";

fn shorts(entries: &Value) -> Vec<&str> {
    entries
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| entry["short"].as_str().unwrap())
        .collect()
}

#[test]
fn two_builds_of_one_source_are_equal() {
    let sandbox = Sandbox::new();
    sandbox
        .run("diff images/faulty/old.so images/faulty/old-again.so")
        .exits(0)
        .prints("No kernel differs; 11 unchanged");
    for other in ["lld", "stripped", "compressed", "debug", "names"] {
        sandbox
            .run(&format!("diff images/image.bin images/image-{other}.bin"))
            .exits(0);
    }
}

#[test]
fn renumbered_lambdas_are_paired_by_their_bodies() {
    let report = Sandbox::new()
        .run(&format!("diff --json {RELEASES}"))
        .exits(1)
        .json();
    assert_eq!(
        (shorts(&report["added"]).len(), shorts(&report["removed"])),
        (1, vec!["Removed"])
    );
    let renamed = report["renamed"].as_array().unwrap();
    assert_eq!(renamed.len(), 3);
    assert!(
        renamed
            .iter()
            .any(|pair| pair["old"]["short"] == "Before" && pair["new"]["short"] == "After")
    );
    assert_eq!(report["unchanged"], 2);
}

#[test]
fn each_kind_of_change_is_named() {
    let report = Sandbox::new()
        .run(&format!("diff --json {RELEASES}"))
        .exits(1)
        .json();
    let changes = |name: &str| {
        let pair = report["changed"]
            .as_array()
            .unwrap()
            .iter()
            .find(|pair| pair["new"]["short"] == name)
            .unwrap();
        pair["changes"].as_array().unwrap().clone()
    };
    let kinds = |name| {
        changes(name)
            .iter()
            .map(|change| change["what"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(kinds("Body"), ["code", "size"]);
    assert_eq!(kinds("Parameters"), ["code", "size", "parameters"]);
    assert_eq!(
        changes("Mask"),
        [json!({"what": "mask", "old": "none", "new": "0b001"})]
    );
    assert_eq!(
        changes("Gain"),
        [json!({"what": "constants", "old": "gain = 4", "new": "gain = 5"})]
    );
    assert!(
        changes("Requirements")
            .contains(&json!({"what": "requirements", "old": "none", "new": "fp64"}))
    );
}

#[test]
fn targets_and_exports_are_compared_too() {
    let sandbox = Sandbox::new();
    sandbox
        .run("diff images/image.bin images/image-aot.bin")
        .exits(1)
        .prints("targets: spir64 -> spir64 | spir64_x86_64");
    sandbox
        .run("diff images/faulty/no-images.bin images/libexporter.so")
        .exits(1)
        .prints("added    triple(int) (export)");
}

#[test]
fn with_a_limit_only_growth_fails() {
    let sandbox = Sandbox::new();
    for (limit, code) in [
        ("5%", 1),
        ("7.5%", 0),
        ("100B", 1),
        ("1KiB", 0),
        ("0", 1),
        ("5", 2),
        ("-1%", 2),
        ("NaN%", 2),
    ] {
        sandbox
            .run(&format!("diff {RELEASES} --max-growth={limit}"))
            .exits(code);
    }
    sandbox
        .run("diff images/faulty/new.so images/faulty/old.so --max-growth 0%")
        .exits(0);
}

#[test]
fn markdown_has_a_table_for_each_kind() {
    let outcome = Sandbox::new()
        .run(&format!("diff --markdown {RELEASES}"))
        .exits(1);
    outcome
        .prints("#### Changed (5)\n\n| Kernel | Changes |")
        .prints("| constants: `gain = 4` → `gain = 5` |")
        .prints("#### Renamed (3)");
}
