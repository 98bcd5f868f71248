//! Every kind of input gives its images.

use offload::image::{Binary, Image};

use crate::support::{Outcome, Sandbox, sample};
use crate::{bytes, errors, make, open, read};

/// A line for each image: its target, architecture, format, compression and kernels.
fn outline(binary: &Binary) -> Vec<String> {
    let line = |image: &Image| {
        image.verify().unwrap();
        let kernels = binary
            .kernels()
            .iter()
            .filter(|it| image.kernels().iter().any(|symbol| symbol == it.symbol()));
        let mut words = vec![image.target().to_owned()];
        words.extend(image.arch().map(str::to_owned));
        words.push(format!("{:?}", image.format()));
        words.extend(image.compression().map(|it| it.to_string()));
        words.extend(kernels.map(|kernel| kernel.short().to_owned()));
        words.join(" ")
    };
    binary.images().iter().map(|image| line(image)).collect()
}

const LINKED: &[&str] = &["spir64 Spirv Halve", "spir64 Spirv Store"];
const UNLINKED: &[&str] = &["spir64 Bitcode Store Halve"];
const HIP: &[&str] = &[
    "amdgcn gfx1100 Amdgpu fill",
    "amdgcn gfx90a Amdgpu fill",
    "amdgcn gfx942 Amdgpu zstd fill_again",
];

#[test]
fn real_tools_output_is_listed() {
    let cuda = ["", " lz4", " zstd"]
        .map(|it| ["Cubin", "Ptx"].map(|format| format!("nvptx64 sm_80 {format}{it} fill")));
    assert_eq!(outline(&open("formats/cuda.o")), cuda.as_flattened());
    let expected: &[(&str, &[&str])] = &[
        ("libstore.so", LINKED),
        ("libnew-driver.so", LINKED),
        ("store.dll", LINKED),
        ("device-link.o", LINKED),
        ("device-link.obj", LINKED),
        ("table/store.table", LINKED),
        ("table", LINKED),
        ("fat.o", UNLINKED),
        ("new-driver.o", UNLINKED),
        ("fat-spirv.o", &["spir64 Spirv Store Halve"]),
        ("libupstream.so", &["spirv64 Spirv set"]),
        ("table/store_1.spv", &["spir64 Spirv Store"]),
        ("store.bundle", &["spir64 Spirv Halve"]),
        ("store-1.ccob", &["spir64 Spirv zlib Halve"]),
        ("store-2.ccob", &["spir64 Spirv zstd Halve"]),
        ("store-3.ccob", &["spir64 Spirv zstd Halve"]),
        ("libopenmp-intel.so", &["spir64 Spirv Halve"]),
        ("libhip.so", HIP),
        ("fill.ptx", &["nvptx64 sm_80 Ptx fill"]),
        ("fill.cubin", &["nvptx64 sm_80 Cubin fill"]),
        ("set.zebin", &["spir64_gen dg2 IntelGpu set"]),
        ("set-gpus.ar", &["spir64_gen IntelGpu set"; 2]),
    ];
    for (name, images) in expected {
        assert_eq!(
            outline(&open(&format!("formats/{name}"))),
            *images,
            "{name}"
        );
    }
}

#[test]
fn openmp_code_is_listed_before_and_after_linking() {
    for (name, format) in [
        ("formats/openmp.o", "Bitcode"),
        ("formats/libopenmp.so", "Amdgpu"),
    ] {
        let [image] = &outline(&open(name))[..] else {
            panic!("{name}")
        };
        assert!(
            image.starts_with(&format!("amdgcn gfx90a {format} __omp_offloading_")),
            "{image}"
        );
    }
}

#[test]
fn masks_are_found_through_every_kind_of_pointer() {
    for name in [
        "libstore.so",
        "libnew-driver.so",
        "store.dll",
        "device-link.o",
        "device-link.obj",
        "table",
    ] {
        let binary = open(&format!("formats/{name}"));
        let mask = binary.images()[1]
            .properties()
            .unwrap()
            .mask("_ZTS5Store")
            .unwrap();
        assert_eq!(
            (mask.len(), Vec::from_iter(mask.eliminated())),
            (3, vec![0]),
            "{name}"
        );
    }
}

#[test]
fn linking_stripping_and_compressing_leave_the_same_code() {
    let code =
        |binary: &Binary| Vec::from_iter(binary.images().iter().map(|image| image.code().unwrap()));
    let plain = code(&open("image.bin"));
    assert_eq!(plain.len(), 2);
    for name in [
        "image.bin",
        "image-stripped.bin",
        "image-lld.bin",
        "image-compressed.bin",
    ] {
        assert_eq!(code(&open(name)), plain, "{name}");
        assert_eq!(
            code(&read(make::without_section_headers(bytes(name)))),
            plain,
            "{name}"
        );
    }
}

#[test]
fn wrappers_are_found_without_section_headers() {
    for name in [
        "formats/libhip.so",
        "formats/libopenmp.so",
        "formats/libupstream.so",
    ] {
        assert_eq!(
            outline(&read(make::without_section_headers(bytes(name)))),
            outline(&open(name))
        );
    }
}

#[test]
fn bitcode_for_the_host_is_no_image() {
    let (host, device) = (
        bytes("formats/lto.o"),
        open("formats/fat.o").images()[0].code().unwrap(),
    );
    let members = [("a.o", &host[..]), ("b.o", &device[..])];
    assert_eq!(outline(&read(make::archive(&members))), UNLINKED);
}

#[test]
fn exported_functions_are_not_kernels() {
    let library = open("libexporter.so");
    let image = &library.images()[0];
    assert_eq!(image.kernels().len(), 0);
    assert_eq!(
        image.first_entry(),
        Some(&*image.properties().unwrap().exports[0])
    );
}

#[test]
fn compressed_bundles_follow_one_another() {
    let parts = [
        "formats/store-1.ccob",
        "formats/store-3.ccob",
        "formats/store.bundle",
    ]
    .map(bytes);
    assert_eq!(read(parts.join(&[0; 5][..])).images().len(), 3);
}

#[test]
fn an_archive_in_a_wheel_names_its_members() {
    let archive = make::archive(&[("a.o", &bytes("formats/fat.o")), ("notes", b"odd")]);
    let wheel = make::zip(&[
        ("pkg/README", b"MZ is text here"),
        ("pkg/liba.a", &archive),
        ("pkg/b", &bytes("formats/libstore.so")),
    ]);
    let binary = read(wheel);
    let members: Vec<_> = binary
        .images()
        .iter()
        .map(|image| image.member().unwrap())
        .collect();
    assert_eq!(members, ["pkg/liba.a/a.o", "pkg/b", "pkg/b"]);
}

#[test]
fn a_folder_lists_each_file_once_whatever_links_to_it() {
    let sandbox = Sandbox::new();
    sandbox.write("libreal.so.1", bytes("formats/libupstream.so"));
    let outside = sample("formats/store.bundle");
    for (name, target) in [
        ("libreal.so", sandbox.path("libreal.so.1")),
        ("a", outside.clone()),
        ("b", outside),
    ] {
        std::os::unix::fs::symlink(target, sandbox.path(name)).unwrap();
    }
    let binary = Binary::open(sandbox.path("")).unwrap();
    assert_eq!(
        Vec::from_iter(binary.images().iter().map(|it| it.member().unwrap())),
        ["a", "libreal.so.1"]
    );
}

fn table_files() -> Vec<(String, Vec<u8>)> {
    let entries = std::fs::read_dir(sample("formats/table"))
        .unwrap()
        .map(|entry| entry.unwrap());
    entries
        .map(|it| {
            (
                it.file_name().into_string().unwrap(),
                std::fs::read(it.path()).unwrap(),
            )
        })
        .collect()
}

#[test]
fn a_table_finds_its_files_in_a_zip() {
    let files = table_files();
    let members: Vec<_> = files
        .iter()
        .map(|(name, bytes)| (name.as_str(), bytes.as_slice()))
        .collect();
    assert_eq!(outline(&read(make::zip(&members))), LINKED);
}

#[test]
fn a_table_may_be_moved_reordered_and_saved_on_windows() {
    let sandbox = Sandbox::new();
    for (name, contents) in table_files() {
        match String::from_utf8(contents.clone())
            .ok()
            .filter(|_| !name.ends_with(".spv"))
        {
            Some(text) => sandbox.write(&name, format!("\u{feff}{}", text.replace('\n', "\r\n"))),
            None => sandbox.write(&name, contents),
        };
    }
    assert_eq!(
        outline(&Binary::open(sandbox.path("store.table")).unwrap()),
        LINKED
    );
    let reordered = sandbox.write("t", "[Symbols|Code]\nstore_1.sym|/gone/store_1.spv\n");
    assert_eq!(
        outline(&Binary::open(reordered).unwrap()),
        ["spir64 Spirv Store"]
    );
}

#[test]
fn a_table_shows_no_file_that_is_not_its_own_kind() {
    let sandbox = Sandbox::new();
    sandbox.write("secret", "hunter2\n");
    let code = "images/formats/table/store_0.spv";
    sandbox.write(
        "t",
        format!("[Code|Properties|Symbols]\nsecret||\n{code}|secret|\n{code}||secret\nmissing||\n"),
    );
    let outcome = sandbox
        .run("inspect t")
        .exits(2)
        .complains("image 3: ")
        .complains("`missing`");
    assert!(!format!("{outcome:?}").contains("hunter2"));
}

#[test]
fn an_offload_binary_of_version_2_has_many_entries_and_symbols() {
    let (code, ptx) = (
        bytes("formats/table/store_1.spv"),
        bytes("formats/fill.ptx"),
    );
    let symbols = [&[1, 0, 0, 0, 12, 0, 0, 0, 10, 0, 0, 0][..], b"_ZTS5Store"].concat();
    let file = make::offload_binary(&[
        (
            &[
                ("triple", b"spirv64-unknown-unknown"),
                ("symbols", &symbols),
            ],
            &code,
        ),
        (
            &[("triple", b"nvptx64-nvidia-cuda"), ("arch", b"sm_90")],
            &ptx,
        ),
    ]);
    assert_eq!(
        outline(&read(file)),
        ["spirv64 Spirv Store", "nvptx64 sm_90 Ptx fill"]
    );
}

#[test]
fn a_syclbin_of_version_2_joins_code_to_its_module() {
    let code = [make::words(&[0]), bytes("formats/table/store_1.spv")].concat();
    let ir: make::Strings = &[
        ("role", b"ir"),
        ("am_index", b"1"),
        ("triple", b"spir64-unknown-unknown"),
    ];
    let binary = read(make::offload_binary(&[
        (
            &[("role", b"global_metadata")],
            b"[SYCLBIN/global metadata]\nstate=1|2\n",
        ),
        (&[("role", b"am_metadata"), ("am_index", b"0")], b""),
        (
            &[("role", b"am_metadata"), ("am_index", b"1")],
            &bytes("formats/table/store_1.prop"),
        ),
        (ir, &code),
    ]));
    assert_eq!(outline(&binary), ["spir64 Spirv Store"]);
    assert!(
        binary.images()[0]
            .properties()
            .unwrap()
            .mask("_ZTS5Store")
            .is_some()
    );
    assert!(errors(make::offload_binary(&[(ir, &code)])).contains("its SYCLBIN module is missing"));
}

#[test]
fn standard_input_may_be_a_pipe() {
    let (reader, mut writer) = std::io::pipe().unwrap();
    let feed =
        std::thread::spawn(move || std::io::Write::write_all(&mut writer, &bytes("image.bin")));
    Outcome::of(
        Sandbox::new()
            .command()
            .args(["inspect", "-"])
            .stdin(reader),
    )
    .exits(0)
    .prints("Saxpy");
    feed.join().unwrap().unwrap();
}
