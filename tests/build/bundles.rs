//! Bundles and the in-memory cache, with no driver and with the real one.

use std::sync::Arc;
use std::time::Duration;

use offload::build::{Bundle, Executable, Launchable, Origin, RouteChoice};
use offload::opencl::Status;

use crate::fixture::Arg::{Int, Output};
use crate::fixture::{Arg, Fixture};
use crate::support::recording::Recording;

/// In separate images of `image.bin`, with the masks 0b0101 and 0b1010.
const A: &str = "EvenDead";
const B: &str = "OddDead";
const A_ARGS: [Arg; 4] = [Int(1), Output, Int(3), Int(4)];
const B_ARGS: [Arg; 4] = [Output, Int(2), Int(3), Int(4)];

const EXHAUSTIONS: [Status; 3] = [
    Status::OUT_OF_RESOURCES,
    Status::OUT_OF_HOST_MEMORY,
    Status::OUT_OF_DEVICE_MEMORY,
];

fn eliminated(kernel: &Launchable) -> Vec<usize> {
    (0..4)
        .filter(|&at| kernel.mask().unwrap().is_eliminated(at))
        .collect()
}

fn with_scale(f: &Fixture, scale: &str) -> Bundle<Executable> {
    let mut input = f
        .bundle("ReadConstants")
        .narrow(&[f.kernel("ReadConstants")]);
    assert_eq!(input.constant("scale").unwrap(), 42i32.to_le_bytes());
    input.set_constant("scale", scale.parse().unwrap()).unwrap();
    input.build(&f.builder, "").unwrap()
}

fn linked(f: &Fixture) -> offload::build::Result<Bundle<Executable>> {
    let objects = [A, B].map(|name| {
        f.bundle(name)
            .narrow(&[f.kernel(name)])
            .compile(&f.builder, "")
            .unwrap()
    });
    Bundle::join(&objects).link(&f.builder, "")
}

#[test]
fn only_executable_bundles_are_cached_one_program_an_image() {
    Fixture::on_both_backends("image.bin", |f| {
        f.bundle(B).compile(&f.builder, "").unwrap();
        assert_eq!(f.builder.cached_programs(), 0);

        let saxpy = f.bundle("Saxpy").build(&f.builder, "").unwrap();
        let affine = f.bundle("Affine").build(&f.builder, "").unwrap();
        assert_eq!(f.builder.cached_programs(), 1);
        assert!(saxpy.kernel(&f.kernel("Transpose")).is_ok());

        let other = f.bundle(B).build(&f.builder, "").unwrap();
        let joined = Bundle::join([&saxpy, &affine, &other]);
        assert_eq!(joined.images().count(), 2);
        assert_eq!(f.builder.cached_programs(), 2);
        assert_eq!(f.driver.count("build_program"), 2);
    });
}

#[test]
fn each_value_of_a_constant_has_its_own_program() {
    Fixture::on_both_backends("image.bin", |f| {
        let bundles = ["80", "70", "80"].map(|scale| with_scale(f, scale));
        assert_eq!(f.builder.cached_programs(), 2);
        assert_eq!(bundles[0].constant("scale").unwrap(), 80i32.to_le_bytes());
        assert_eq!(bundles[1].constant("scale").unwrap(), 70i32.to_le_bytes());
    });
}

#[test]
fn each_bundle_computes_with_its_own_constant() {
    let f = Fixture::real("image.bin");
    let bundles = ["80", "70"].map(|scale| with_scale(&f, scale));
    let read = |bundle: Bundle<Executable>| {
        let kernel = bundle.kernel(&f.kernel("ReadConstants")).unwrap();
        f.job(std::slice::from_ref(&kernel))
            .launch(&kernel, &[Output, Arg::OutputAt(8)])[0]
    };
    assert_eq!(bundles.map(read), [80, 70]);
}

#[test]
fn each_set_of_options_has_its_own_program() {
    let real = ("-cl-mad-enable", "-cl-no-signed-zeros");
    for (driver, (a, b)) in [
        (Recording::inert(), ("-a", "-b")),
        (Recording::real(), real),
    ] {
        let f = Fixture::new(driver, "ahead/state.so", RouteChoice::Auto, None);
        for (kernel, options) in [
            ("Read", a),
            ("Read", b),
            ("Read", b),
            ("Read", ""),
            ("Bump", a),
        ] {
            f.bundle(kernel).build(&f.builder, options).unwrap();
        }
        assert_eq!(f.builder.cached_programs(), 3);
        let builds = f
            .driver
            .calls()
            .into_iter()
            .filter(|call| call.name == "build_program");
        assert_eq!(
            builds.map(|call| call.detail).collect::<Vec<_>>(),
            [a, b, ""]
        );
    }
}

#[test]
fn a_job_builds_only_the_kernels_that_it_names() {
    let f = Fixture::real("image.bin");
    let [saxpy, affine] = f.get_all(["Saxpy", "Affine"]);
    assert!(Arc::ptr_eq(saxpy.program(), affine.program()));
    let mut names = saxpy.kernel().program().kernel_names().unwrap();
    names.sort();
    assert_eq!(names, ["_ZTS5Saxpy", "_ZTS6Affine"]);
}

#[test]
fn any_cached_program_that_holds_a_kernel_serves_it() {
    Fixture::on_both_backends("ahead/state.so", |f| {
        f.bundle("Original").build(&f.builder, "").unwrap();
        assert!(
            f.get_all(["Neighbour", "Read"])
                .iter()
                .all(Launchable::reused)
        );
        assert_eq!(f.driver.count("create_program"), 1);
    });
}

#[test]
fn kernels_that_share_an_image_scope_variable_share_a_program() {
    Fixture::on_both_backends("globals.bin", |f| {
        let alone = f.get("AddToCounter");
        let [add, read] = f.get_all(["AddToCounter", "ReadCounter"]);
        assert!(Arc::ptr_eq(add.program(), read.program()));
        assert!(!Arc::ptr_eq(add.program(), alone.program()));
    });
}

#[test]
fn source_and_linked_programs_and_their_kernels_are_not_cached() {
    Fixture::on_both_backends("image.bin", |f| {
        for _ in 0..2 {
            f.builder
                .source("kernel void empty() {}", "")
                .unwrap()
                .kernel("empty")
                .unwrap();
        }
        assert_eq!(f.driver.count("create_program"), 2);
        let bundle = linked(f).unwrap();
        let kernels = [A, A].map(|name| bundle.kernel(&f.kernel(name)).unwrap());
        assert_ne!(kernels[0].kernel().handle(), kernels[1].kernel().handle());
        assert_eq!(f.builder.cached_programs(), 0);
    });
}

#[test]
fn a_cached_kernel_costs_no_driver_call() {
    Fixture::on_both_backends("image.bin", |f| {
        let first = f.get(A);
        f.driver.forget_calls();
        let second = f.get(A);
        assert_eq!(first.kernel().handle(), second.kernel().handle());
        assert_eq!(
            (first.program().cache, first.reused(), second.reused()),
            (Origin::Miss, false, true)
        );
        assert!(f.driver.calls().is_empty());
    });
}

#[test]
fn threads_that_want_one_program_cause_one_build() {
    Fixture::on_both_backends("image.bin", |f| {
        f.driver.delay("build_program", Duration::from_millis(50));
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| f.get(A));
            }
        });
        assert_eq!(f.driver.count("create_program"), 1);
        assert_eq!(f.driver.count("create_kernel"), 1);
    });
}

#[test]
fn running_out_empties_the_cache_and_tries_once_more() {
    for (call, status) in ["create_program", "build_program"]
        .into_iter()
        .flat_map(|call| EXHAUSTIONS.map(|status| (call, status)))
    {
        Fixture::on_both_backends("image.bin", |f| {
            let creates_and_entries = |kernels: &[&str], failures| {
                f.driver.forget_calls();
                f.driver.fail(call, failures, status);
                kernels.iter().for_each(|name| drop(f.get(name)));
                (
                    f.driver.count("create_program"),
                    f.builder.cached_programs(),
                )
            };
            assert_eq!(creates_and_entries(&[A], 0), (1, 1));
            assert_eq!(creates_and_entries(&[B], 1), (2, 1));
            assert_eq!(creates_and_entries(&[B], 0), (0, 1));
            assert_eq!(creates_and_entries(&[A], 1), (2, 1));
            assert_eq!(creates_and_entries(&[A, B], 0), (1, 2));
        });
    }
}

#[test]
fn a_link_that_runs_out_is_retried_with_the_cache_empty() {
    for status in EXHAUSTIONS {
        Fixture::on_both_backends("image.bin", |f| {
            f.get_all([A, B]);
            assert_eq!(f.builder.cached_programs(), 2);
            f.driver.fail("link_programs", 1, status);
            linked(f).unwrap();
            assert_eq!(
                (f.driver.count("link_programs"), f.builder.cached_programs()),
                (2, 0)
            );
        });
    }
}

#[test]
fn a_second_failure_is_reported_and_other_failures_are_not_retried() {
    Fixture::on_both_backends("image.bin", |f| {
        f.driver.fail("build_program", 2, Status::OUT_OF_RESOURCES);
        let error = f.try_get(A, "").unwrap_err().to_string();
        assert!(
            error.contains(A) && error.contains("CL_OUT_OF_RESOURCES"),
            "{error}"
        );
        f.get(B);
        f.driver.forget_calls();
        f.driver.fail("build_program", 1, Status::BUILD_FAILURE);
        assert!(f.try_get(A, "").is_err());
        assert_eq!(
            (f.driver.count("build_program"), f.builder.cached_programs()),
            (1, 1)
        );
        assert!(f.try_get(A, "").is_ok());
    });
}

#[test]
fn a_program_in_use_outlives_the_emptying_of_the_cache() {
    let f = Fixture::real("image.bin");
    let a = f.get(A);
    f.driver
        .fail("create_program", 1, Status::OUT_OF_HOST_MEMORY);
    f.get(B);
    assert_eq!(
        (f.builder.cached_programs(), f.driver.live("program")),
        (1, 2)
    );
    assert_eq!(f.result(&a, &A_ARGS), 4);
}

#[test]
fn masks_survive_compiling_and_linking() {
    Fixture::on_both_backends("image.bin", |f| {
        let bundle = linked(f).unwrap();
        let masks = [A, B].map(|name| eliminated(&bundle.kernel(&f.kernel(name)).unwrap()));
        assert_eq!(masks, [[0, 2], [1, 3]]);
    });
    let f = Fixture::real("image.bin");
    let bundle = linked(&f).unwrap();
    assert_eq!(f.result(&bundle.kernel(&f.kernel(A)).unwrap(), &A_ARGS), 4);
    assert_eq!(f.result(&bundle.kernel(&f.kernel(B)).unwrap(), &B_ARGS), -3);
}

#[test]
fn a_reused_handle_gets_the_new_programs_mask() {
    let f = Fixture::new(Recording::inert(), "image.bin", RouteChoice::Auto, None);
    let link = |name| {
        let object = f.bundle(name).compile(&f.builder, "").unwrap();
        let kernel = object
            .link(&f.builder, "")
            .unwrap()
            .kernel(&f.kernel(name))
            .unwrap();
        (kernel.kernel().program().handle(), eliminated(&kernel))
    };
    let (first, second) = (link(A), link(B));
    assert_eq!(first.0, second.0);
    assert_eq!([first.1, second.1], [[0, 2], [1, 3]]);
}
