//! The names of a kernel, and picking kernels by them.

use offload::image::{Binary, SelectError, find_kernel, select_kernels};

use crate::support::Sandbox;
use crate::{make, open, read};

fn select(binary: &Binary, patterns: &[&str], excludes: &[&str]) -> Vec<String> {
    let owned = |texts: &[&str]| Vec::from_iter(texts.iter().map(|text| text.to_string()));
    let kernels = select_kernels([binary], &owned(patterns), &owned(excludes)).unwrap();
    let mut shorts = Vec::from_iter(kernels.iter().map(|kernel| kernel.short().to_owned()));
    shorts.sort();
    shorts
}

#[test]
fn each_of_the_four_names_finds_its_kernel() {
    for sample in [
        "image.bin",
        "image-2022.2-O2.bin",
        "arguments.bin",
        "reduction.bin",
    ] {
        let binary = open(sample);
        for kernel in binary.kernels() {
            for name in [kernel.symbol(), kernel.name(), kernel.short(), &kernel.id()] {
                assert_eq!(
                    find_kernel([&binary], name).unwrap().symbol(),
                    kernel.symbol(),
                    "{name}"
                );
            }
        }
    }
}

#[test]
fn names_are_stable() {
    let binary = read(make::kernels(&[
        "_ZTS5Saxpy",
        "_ZTSZ3runIiEvvEUlvE0_",
        "_ZTSZ3runIiEvvEUlvE_",
    ]));
    let names = Vec::from_iter(binary.kernels().iter().map(|it| (it.name(), it.short())));
    assert_eq!(
        names,
        [
            ("Saxpy", "Saxpy"),
            ("run<int>()::{lambda()#2}", "run#2"),
            ("run<int>()::{lambda()#1}", "run#1")
        ]
    );
    assert_eq!(binary.kernels()[0].id(), "68d298e7");
}

#[test]
fn a_kernel_wins_over_its_twin() {
    for sample in ["image.bin", "image-2022.2-O2.bin"] {
        let binary = open(sample);
        assert_eq!(find_kernel([&binary], "axp").unwrap().short(), "Saxpy");
        assert!(!find_kernel([&binary], "unnamed*#2}").unwrap().is_twin());
    }
}

#[test]
fn an_exact_name_wins_over_a_longer_one() {
    let binary = read(make::kernels(&[
        "_ZTSN2ns3SumE",
        "_ZTS3Sum",
        "_ZTS7SumRows",
    ]));
    assert_eq!(find_kernel([&binary], "Sum").unwrap().symbol(), "_ZTS3Sum");
    let Err(SelectError::Ambiguous { matches, .. }) = find_kernel([&binary], "Su") else {
        panic!()
    };
    assert_eq!(matches.len(), 3);
}

#[test]
fn a_pattern_is_an_unanchored_glob() {
    let binary = read(make::kernels(&[
        "_ZTS4FillIPfE",
        "_ZTS4FillIfE",
        "_ZTS4Copy",
    ]));
    assert_eq!(select(&binary, &["F*float"], &[]), ["Fill#1", "Fill#2"]);
    assert_eq!(
        select(&binary, &[r"float\*", "C?p"], &[]),
        ["Copy", "Fill#2"]
    );
    assert_eq!(select(&binary, &[], &["Fill", "matches nothing"]), ["Copy"]);
}

#[test]
fn excluding_a_kernel_excludes_its_twin() {
    let binary = open("image.bin");
    assert_eq!(
        select(&binary, &["Sa*", "Sc*"], &["Saxpy", "Sample"]),
        ["Scale", "Scale.rounded"]
    );
    assert_eq!(
        select(&binary, &["unnamed"], &["unnamed#1"]),
        ["unnamed#2", "unnamed.rounded#2"]
    );
}

#[test]
fn one_symbol_in_several_images_and_files_is_one_kernel() {
    let binaries = [open("image-aot.bin"), open("image.syclbin")];
    let kernel = find_kernel(&binaries, "Saxpy").unwrap();
    assert_eq!(
        Vec::from_iter(kernel.images().iter().map(|it| it.target())),
        ["spir64_x86_64", "spir64", "spir64"]
    );
}

#[test]
fn no_match_exits_2_and_lists_the_nearest() {
    let sandbox = Sandbox::new();
    sandbox
        .run("inspect images/image.bin --kernel Sapxy")
        .exits(2)
        .complains("nearest are\n    68d298e7  Saxpy\n");
    sandbox
        .run("inspect images/image.bin --exclude '*'")
        .exits(2)
        .complains("leaves no kernel");
}
