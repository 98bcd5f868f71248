//! `offload inspect`.

use serde_json::{Value, json};

use crate::support::{Outcome, Sandbox};
use crate::{bytes, exercise, make, position};

fn kernels(report: &Value) -> impl Iterator<Item = &Value> {
    let images = report["files"][0]["images"].as_array().unwrap();
    images
        .iter()
        .flat_map(|image| image["kernels"].as_array().unwrap())
}

/// What `--kernel` reports for the kernel in its first image.
fn detail(sample: &str, kernel: &str) -> Value {
    let report = Sandbox::new()
        .run(&format!("inspect images/{sample} --kernel {kernel} --json"))
        .exits(0)
        .json();
    kernels(&report).next().unwrap().clone()
}

fn column(detail: &Value, key: &str) -> Value {
    detail["parameters"]
        .as_array()
        .unwrap()
        .iter()
        .map(|parameter| parameter[key].clone())
        .collect()
}

#[test]
fn every_build_reports_the_same_masks_and_constants() {
    let optimised = [
        "image.bin",
        "image.syclbin",
        "image-aot.bin",
        "image-compressed.bin",
        "image-2022.2-O2.bin",
        "image-2024.2-O2.bin",
    ];
    let samples = optimised
        .map(|it| (it, json!([0, 2])))
        .into_iter()
        .chain([("image-O0.bin", json!([]))]);
    for (sample, eliminated) in samples {
        let report = Sandbox::new()
            .run(&format!("inspect images/{sample} --json"))
            .exits(0)
            .json();
        let kernel = kernels(&report)
            .find(|kernel| kernel["name"] == "EvenDead")
            .unwrap();
        assert_eq!(
            (&kernel["param_count"], &kernel["eliminated"]),
            (&json!(4), &eliminated),
            "{sample}"
        );
        let images = report["files"][0]["images"].as_array().unwrap();
        let constants = images
            .iter()
            .map(|it| it["spec_constants"].as_array().unwrap())
            .find(|it| !it.is_empty())
            .unwrap();
        let default = |name| {
            &constants
                .iter()
                .find(|constant| constant["name"] == name)
                .unwrap()["default"]
        };
        assert_eq!(
            (default("scale"), default("pair")),
            (&json!(42), &json!([7, 0.5])),
            "{sample}"
        );
    }
}

#[test]
fn yaml_says_what_json_does() {
    let sandbox = Sandbox::new();
    let yaml = sandbox
        .run("inspect images/globals.bin --kernel '*' --yaml")
        .exits(0)
        .stdout;
    let json = sandbox
        .run("inspect images/globals.bin --kernel '*' --json")
        .json();
    assert_eq!(serde_saphyr::from_str::<Value>(&yaml).unwrap(), json);
}

#[test]
fn a_summary_has_totals_only() {
    let report = Sandbox::new()
        .run("inspect images/formats/libhip.so --summary --json")
        .exits(0)
        .json();
    let (file, total) = (&report["files"][0], &report["files"][0]["targets"][0]);
    assert_eq!(
        [&total["images"], &total["compressed"], &total["kernels"]],
        [3, 1, 2]
    );
    assert_eq!(file.get("images"), None);
}

#[test]
fn a_file_without_images_exits_1() {
    Sandbox::new()
        .run_args(["inspect", env!("CARGO_BIN_EXE_offload")])
        .exits(1)
        .complains("no device images");
}

#[test]
fn text_keeps_to_100_columns_but_for_the_run_line() {
    for flags in ["", "--kernel '*'"] {
        let files = "images/reduction.bin images/numeric.bin images/arguments-aot.bin images/image-debug.bin images/formats";
        let text = Sandbox::new()
            .run(&format!("inspect {files} {flags}"))
            .exits(0)
            .stdout;
        let wide = text
            .lines()
            .find(|line| line.chars().count() > 100 && !line.starts_with("  offload run "));
        assert_eq!(wide, None);
    }
}

#[test]
fn parameters_show_accessors_the_handler_and_scratch_memory() {
    let roles = [
        "accessor pointer",
        "accessor range",
        "accessor memory range",
        "accessor offset",
        "kernel_handler, supplied",
    ];
    for sample in [
        "image.bin",
        "image-O0.bin",
        "image-2022.2-O2.bin",
        "image-names.bin",
    ] {
        assert_eq!(
            column(&detail(sample, "Scale"), "role"),
            json!(roles),
            "{sample}"
        );
        assert_eq!(
            column(&detail(sample, "Saxpy"), "role"),
            json!([null, null, null]),
            "{sample}"
        );
    }
    assert_eq!(
        column(&detail("arguments.bin", "Scratch"), "role"),
        json!([null, "scratch memory, supplied"])
    );
}

#[test]
fn names_come_from_debug_information_or_are_said_to_be_missing() {
    assert_eq!(
        column(&detail("image-debug.bin", "EvenDead"), "name"),
        json!(["dead0", "out", "dead2", "value"])
    );
    assert_eq!(
        column(&detail("image-names.bin", "EvenDead"), "name"),
        json!([null, "out", null, "value"])
    );
    let sandbox = Sandbox::new();
    sandbox
        .run("inspect images/image.bin --kernel Saxpy")
        .prints("no parameter names")
        .prints("offload record");
    sandbox
        .run("inspect images/reduction.bin --kernel Sum")
        .prints("`sycl::reduction`");
    sandbox
        .run("inspect images/arguments.bin --kernel PointerInBuffer")
        .prints("may follow addresses");
}

#[test]
fn native_cpu_code_has_the_parameters_of_its_spirv() {
    for kernel in [
        "Scalars",
        "Vector",
        "Array",
        "NestedStruct",
        "PointerInStruct",
        "Window",
        "Half",
    ] {
        let [native, spirv] =
            ["arguments-aot.bin", "arguments.bin"].map(|sample| detail(sample, kernel));
        assert_eq!(
            column(&native, "leaves"),
            column(&spirv, "leaves"),
            "{kernel}"
        );
        assert_eq!(column(&native, "size"), column(&spirv, "size"), "{kernel}");
    }
}

#[test]
fn code_that_cannot_run_says_which_flag_would_help() {
    for (sample, kernel) in [("formats/fat.o", "Store"), ("formats/libhip.so", "fill")] {
        let detail = detail(sample, kernel);
        assert_eq!(detail["run"], Value::Null);
        assert!(
            detail["notes"][0]
                .as_str()
                .unwrap()
                .contains("-fsycl-targets=spir64")
        );
    }
}

/// Runs a suggested line in a shell, as a user who pastes it does.
fn paste(sandbox: &Sandbox, line: &str) -> Outcome {
    let mut shell = std::process::Command::new("sh");
    shell
        .current_dir(sandbox.path(""))
        .env("OFFLOAD_CACHE_DIR", sandbox.path("cache"));
    let script = format!("offload() {{ \"$0\" \"$@\"; }}; {line}");
    Outcome::of(shell.args(["-c", &script, env!("CARGO_BIN_EXE_offload")]))
}

#[test]
fn the_run_line_works_when_pasted() {
    let cases = [
        (
            "image.bin",
            "Saxpy Transpose GroupSum OddDead Affine unnamed#1 Scale.rounded",
        ),
        ("image-O0.bin", "Scale"),
        (
            "arguments.bin",
            "Scalars PointerInStruct GroupMemory Scratch RequiredGroup",
        ),
        ("output.bin", "Stream"),
        ("globals.bin", "AddToTotals"),
        ("formats/store.dll", "Store"),
        ("formats/store-1.ccob", "Halve"),
        ("formats/libupstream.so", "set"),
    ];
    let sandbox = Sandbox::new();
    for (sample, kernels) in cases {
        for kernel in kernels.split(' ') {
            paste(
                &sandbox,
                detail(sample, &format!("'{kernel}'"))["run"]
                    .as_str()
                    .unwrap(),
            )
            .exits(0);
        }
    }
}

#[test]
fn names_from_a_file_stay_text() {
    let sandbox = Sandbox::new();
    let mut code = bytes("formats/table/store_1.spv");
    while let Some(at) = memchr::memmem::find(&code, b"_ZTS5Store") {
        code[at..][..10].copy_from_slice(b"$(>hit)'\"x");
    }
    sandbox.write("-a b", &code);
    let report = sandbox
        .run("inspect --json --kernel hit -- '-a b'")
        .exits(0)
        .json();
    paste(
        &sandbox,
        kernels(&report).next().unwrap()["run"].as_str().unwrap(),
    )
    .exits(0);
    assert!(!sandbox.path("hit").exists());

    let at = position(&code, b"$(>hit)");
    code[at..][..4].copy_from_slice(b"\x1b[2J");
    sandbox.write(
        "zip",
        make::zip(&[(
            "\x1b[1m",
            &exercise::syclbin(b"[\x1b[3m]\n\x07=1|1\n", &code),
        )]),
    );
    for command in [
        "inspect zip",
        "inspect zip -k '*'",
        "inspect zip -k none",
        "size zip",
        "extract zip -o out --as spirv",
    ] {
        let Outcome { stdout, stderr, .. } = sandbox.run(command);
        assert!(
            !(stdout.clone() + &stderr).contains(['\x1b', '\x07']),
            "{command}"
        );
        assert!((stdout + &stderr).contains("\\u{1b}[2J"), "{command}");
    }
}
