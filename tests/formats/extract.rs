//! `offload extract`.

use offload::image::Binary;

use crate::support::Sandbox;
use crate::{bytes, exercise, open};

fn names(sandbox: &Sandbox, folder: &str) -> Vec<String> {
    let entries = std::fs::read_dir(sandbox.path(folder)).unwrap();
    let mut names =
        Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

/// Extracts one kernel, and gives the path of its file.
fn extract(sandbox: &Sandbox, sample: &str, kernel: &str, form: &str) -> String {
    let report = sandbox
        .run(&format!(
            "extract images/{sample} -o out --kernel {kernel} --as {form} --json"
        ))
        .exits(0)
        .json();
    assert_eq!(report["files"].as_array().unwrap().len(), 1);
    report["files"][0]["path"].as_str().unwrap().to_owned()
}

#[test]
fn raw_images_are_what_the_compiler_was_given() {
    let sandbox = Sandbox::new();
    for sample in ["store.dll", "store-1.ccob", "libopenmp-intel.so"] {
        sandbox
            .run(&format!("extract images/formats/{sample} -o a/b"))
            .exits(0)
            .prints("a/b/image-0.spv");
        assert_eq!(
            std::fs::read(sandbox.path("a/b/image-0.spv")).unwrap(),
            bytes("formats/table/store_0.spv")
        );
    }
    sandbox
        .run("extract images/formats/cuda.o -o cuda --image 2")
        .exits(0);
    assert_eq!(
        std::fs::read(sandbox.path("cuda/image-2.cubin")).unwrap(),
        bytes("formats/fill.cubin")
    );
}

#[test]
fn a_pattern_picks_the_raw_images_that_have_the_kernel() {
    let sandbox = Sandbox::new();
    sandbox
        .run("extract images/image-aot.bin -o out --kernel OddDead")
        .exits(0);
    assert_eq!(names(&sandbox, "out"), ["image-0.bin", "image-2.spv"]);
}

#[test]
fn a_syclbin_slice_keeps_its_mask_constants_and_options_and_runs() {
    let sandbox = Sandbox::new();
    let path = extract(&sandbox, "image-compressed.bin", "Scale", "syclbin");
    let (slice, whole) = (
        Binary::open(sandbox.path(&path)).unwrap(),
        open("image.bin"),
    );
    let (slice, whole) = (&slice.images()[0], &whole.images()[1]);
    assert_eq!(slice.kernels().len(), 1);
    assert!(slice.size() * 5 < whole.size());
    assert_eq!(slice.compile_options(), whole.compile_options());
    let flags = "--kernel Scale --range 4 --buffer y=f32:4:1 --args '{accessor: y}' --print y";
    sandbox
        .run(&format!("run {path} {flags}"))
        .exits(0)
        .prints("42");
    sandbox
        .run(&format!("run {path} {flags} --spec scale=77"))
        .exits(0)
        .prints("77");
}

#[test]
fn a_slice_keeps_its_requirements_and_has_its_imports_linked() {
    let sandbox = Sandbox::new();
    let slice =
        Binary::open(sandbox.path(&extract(&sandbox, "numeric.bin", "Bfloat16", "syclbin")))
            .unwrap();
    let image = &slice.images()[0];
    assert_eq!(
        image.properties().unwrap().requirements.sycl_group_size(),
        Some(vec![16])
    );
    assert_eq!(image.properties().unwrap().imports.len(), 0);
    assert!(
        !image
            .module()
            .unwrap()
            .imports()
            .iter()
            .any(|symbol| symbol.starts_with("__devicelib"))
    );
}

#[test]
fn a_kernel_is_written_as_spirv_or_as_opencl_c() {
    let sandbox = Sandbox::new();
    let spirv =
        Binary::open(sandbox.path(&extract(&sandbox, "image-aot.bin", "Saxpy", "spirv"))).unwrap();
    assert_eq!(
        Vec::from_iter(spirv.kernels().iter().map(|kernel| kernel.name())),
        ["Saxpy"]
    );
    let source =
        std::fs::read_to_string(sandbox.path(&extract(&sandbox, "image.bin", "Saxpy", "opencl-c")))
            .unwrap();
    assert_eq!(source.matches("kernel void").count(), 1, "{source}");
}

#[test]
fn only_spirv_can_be_sliced() {
    Sandbox::new()
        .run("extract images/formats/fat.o -o out --as spirv")
        .exits(2)
        .complains("-fsycl-targets=spir64");
}

#[test]
fn a_name_from_the_file_is_never_a_path() {
    let sandbox = Sandbox::new();
    let mut code = bytes("formats/table/store_1.spv");
    while let Some(at) = memchr::memmem::find(&code, b"_ZTS5Store") {
        code[at..][..10].copy_from_slice(b"../escaped");
    }
    sandbox.write("file", exercise::syclbin(b"", &code));
    sandbox.run("extract file -o out --as syclbin").exits(0);
    assert_eq!(names(&sandbox, ""), ["file", "images", "out"]);
    assert!(names(&sandbox, "out")[0].starts_with("kernel-"));
}
