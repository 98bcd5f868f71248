use serde_json::{Value, json};

use crate::support::{Sandbox, sample};

/// The findings of a check that must have some.
fn findings(arguments: &str) -> Vec<Value> {
    let report = Sandbox::new()
        .run(&format!("check --json {arguments}"))
        .exits(1)
        .json();
    assert_eq!(report["ok"], false);
    report["findings"].as_array().unwrap().clone()
}

#[track_caller]
fn passes(arguments: &str) {
    Sandbox::new()
        .run(&format!("check {arguments}"))
        .exits(0)
        .prints("no findings");
}

#[test]
fn nothing_is_found_in_sound_programs() {
    let samples = std::fs::read_dir(sample(""))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let samples = samples.filter(|name| {
        [".bin", ".syclbin", ".so"]
            .iter()
            .any(|suffix| name.ends_with(suffix))
    });
    passes(&format!(
        "--deny-different-bodies {}",
        Vec::from_iter(samples.map(|name| format!("images/{name}"))).join(" ")
    ));
}

#[test]
fn each_fault_is_one_finding_with_its_kernel_cause_and_fix() {
    let faults = [
        (
            "faulty/no-images.bin",
            "no-images",
            None,
            "no device images",
        ),
        (
            "importer.bin",
            "unresolved-import",
            Some("Triple"),
            "triple(int)",
        ),
        ("faulty/no-code.so", "no-code", Some("Missing"), "no code"),
        (
            "faulty/bad-mask.so",
            "bad-mask",
            Some("Scale"),
            "leaves 2 of 3 parameters, but its code takes 1",
        ),
        (
            "faulty/short-defaults.so",
            "bad-constants",
            Some("Scale"),
            "`factor`",
        ),
        (
            "faulty/two-signatures.so",
            "conflicting-kernels",
            Some("Fill"),
            "(pointer, f32)",
        ),
        (
            "faulty/two-masks.so",
            "conflicting-kernels",
            Some("Fill"),
            "0b001",
        ),
    ];
    for (file, rule, kernel, cause) in faults {
        let [finding] = &findings(&format!("images/{file}"))[..] else {
            panic!("{file}")
        };
        assert_eq!(finding["rule"], rule);
        assert!(
            finding["cause"].as_str().unwrap().contains(cause),
            "{finding}"
        );
        assert!(!finding["fix"].as_str().unwrap().is_empty());
        let kernels = finding["kernels"].as_array().unwrap();
        assert!(
            kernel.is_none_or(|kernel| kernels.iter().any(|found| found["short"] == kernel)),
            "{finding}"
        );
    }
}

#[test]
fn images_imports_and_requirements_are_judged_over_all_the_files() {
    passes("images/faulty/no-images.bin images/importer.bin images/libexporter.so");
    passes(
        "images/image-aot.bin images/globals.bin --require-kernel Saxpy --require-kernel 'Read*ter' --require-target spir64_x86_64,spir64-unknown-unknown",
    );
    let found = findings("images/image.bin --require-kernel Saxpi --require-target spir64_gen");
    assert_eq!(
        [&found[0]["rule"], &found[1]["rule"]],
        ["missing-kernel", "missing-target"]
    );
    assert!(
        found[0]["cause"]
            .as_str()
            .unwrap()
            .contains("nearest: Saxpy")
    );
}

#[test]
fn one_name_conflicts_only_within_a_file() {
    passes("images/image.bin images/image-O0.bin --deny-different-bodies");
    passes("images/faulty/two-bodies.so");
    assert_eq!(
        findings("images/faulty/two-bodies.so --deny-different-bodies")[0]["rule"],
        "different-bodies"
    );
}

#[test]
fn the_size_limit_is_on_each_file_s_decompressed_code() {
    let report = Sandbox::new()
        .run("inspect --json images/image-compressed.bin")
        .exits(0)
        .json();
    let size: u64 = report["files"][0]["images"]
        .as_array()
        .unwrap()
        .iter()
        .map(|image| image["size"].as_u64().unwrap())
        .sum();
    passes(&format!(
        "images/image-compressed.bin images/image.bin --max-size {size}"
    ));
    assert_eq!(
        findings(&format!(
            "images/image-compressed.bin --max-size {}",
            size - 1
        ))[0]["rule"],
        "too-large"
    );
}

#[test]
fn a_stray_double_comes_with_its_call_chain() {
    passes("images/faulty/stray-double.so --deny-aspect fp16");
    let [finding] = &findings("images/faulty/stray-double.so --deny-aspect fp64")[..] else {
        panic!()
    };
    assert_eq!(
        finding["call_chain"],
        json!(["Smooth", "blend(float, float)", "damp(float)"])
    );
    for sample in ["stray-debug", "stray-debug-2024.2", "stray-debug-2022.2"] {
        let found = findings(&format!("images/faulty/{sample}.so --deny-aspect fp64"));
        let [.., caller, last] = &found[0]["call_chain"].as_array().unwrap()[..] else {
            panic!("{sample}")
        };
        assert_eq!(caller, "blend(float, float)", "{sample}");
        let last = last.as_str().unwrap();
        assert!(
            last.starts_with("damp") && last.ends_with("stray.cpp:11"),
            "{sample}: {last}"
        );
    }
}

#[test]
fn a_kernel_that_only_shares_an_image_with_a_double_is_told_apart() {
    let found = findings("images/faulty/stray-debug.so --deny-aspect fp64");
    assert_eq!(found[1]["kernels"][0]["short"], "Halve");
    assert!(found[1]["fix"].as_str().unwrap().contains("per_kernel"));
}

#[test]
fn excluded_kernels_are_not_reported() {
    passes("images/faulty/stray-double.so --deny-aspect fp64 --exclude Smooth");
    passes("images/faulty/two-masks.so --exclude 'Fi*'");
    passes("images/faulty/no-code.so --exclude Missing");
    passes("images/importer.bin --exclude Triple");
}

#[test]
fn a_device_is_asked_only_on_request() {
    passes("images/image.bin --device cpu");
    let found = findings("images/arguments-aot.bin --device cpu --route spirv");
    assert_eq!(found[0]["rule"], "unsupported");
    let sandbox = Sandbox::new();
    assert_ne!(
        sandbox
            .run("check images/image.bin --device no-such-device")
            .complains("no-such-device")
            .code,
        Some(0)
    );
    crate::support::Outcome::of(
        sandbox
            .command()
            .args(["check", "images/image.bin"])
            .env("OFFLOAD_DEVICE", "no-such-device"),
    )
    .exits(0);
}

#[test]
fn an_unreadable_file_is_bad_input_and_the_rest_are_still_checked() {
    let outcome = Sandbox::new()
        .run("check missing images/faulty/bad-mask.so")
        .exits(2);
    outcome.complains("missing").prints("bad-mask");
}

#[test]
fn junit_has_a_case_for_each_finding_and_escapes_names() {
    let sandbox = Sandbox::new();
    let name = "a<&\"\u{1b}.so";
    sandbox.write(name, std::fs::read(sample("faulty/bad-mask.so")).unwrap());
    let outcome = sandbox
        .run_args(["check", name, "--junit", "out.xml"])
        .exits(1);
    assert!(!outcome.stdout.contains('\u{1b}'));
    let xml = std::fs::read_to_string(sandbox.path("out.xml")).unwrap();
    assert!(
        xml.contains(r#"<testsuites tests="7" failures="1" errors="0""#),
        "{xml}"
    );
    assert!(
        xml.contains(r#"<testcase name="a&lt;&amp;&quot;\u{1b}.so, image 0, kernel Scale"#),
        "{xml}"
    );
}
