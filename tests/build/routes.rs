//! Which image and route a device gets, and what is refused.

use offload::build::{Result, Route, RouteChoice};
use offload::image::find_kernel;
use offload::opencl::DeviceInfo;

use crate::fixture::{Fixture, catalog};
use crate::support::Sandbox;
use crate::support::recording::Recording;

fn intel() -> DeviceInfo {
    Recording::inert().context().info().clone()
}

fn pocl() -> DeviceInfo {
    DeviceInfo {
        platform: "Portable Computing Language".into(),
        ..intel()
    }
}

fn without(extension: &str) -> DeviceInfo {
    let mut device = intel();
    device.extensions.retain(|listed| listed != extension);
    device
}

fn route(file: &str, kernel: &str, device: &DeviceInfo, choice: RouteChoice) -> Result<Route> {
    let catalog = catalog(file);
    let kernel = find_kernel(catalog.binaries(), kernel).unwrap();
    Ok(catalog.choose(&kernel, device, choice, None)?.route())
}

#[track_caller]
fn assert_refused(route: Result<Route>, cause: &str) {
    let error = route.unwrap_err();
    assert!(
        error.is_unsupported() && error.to_string().contains(cause),
        "{error}"
    );
}

#[test]
fn auto_takes_native_code_then_spirv_on_intels_drivers_then_source() {
    let auto = |file, device| route(file, "Saxpy", &device, RouteChoice::Auto).unwrap();
    assert_eq!(auto("image-aot.bin", intel()), Route::Native);
    assert_eq!(auto("image.bin", intel()), Route::Spirv);
    assert_eq!(auto("image-aot.bin", pocl()), Route::Source);
    assert_eq!(
        route("image-aot.bin", "Saxpy", &pocl(), RouteChoice::Spirv).unwrap(),
        Route::Spirv
    );
}

#[test]
fn auto_lowers_what_the_driver_lacks_and_a_forced_route_refuses_it() {
    let cases = [
        ("arguments.bin", "Half", without("cl_khr_fp16"), "fp16"),
        (
            "arguments.bin",
            "RequiredSubGroup",
            DeviceInfo {
                sub_group_sizes: vec![16],
                ..intel()
            },
            "sub-groups of 8",
        ),
        (
            "output.bin",
            "Assert",
            without("cl_intel_devicelib_assert"),
            "assert",
        ),
        (
            "image.bin",
            "Saxpy",
            DeviceInfo {
                spirv_versions: Vec::new(),
                ..intel()
            },
            "SPIR-V",
        ),
    ];
    for (file, kernel, device, gap) in cases {
        assert_eq!(
            route(file, kernel, &device, RouteChoice::Auto).unwrap(),
            Route::Source
        );
        assert_refused(route(file, kernel, &device, RouteChoice::Spirv), gap);
    }
}

#[test]
fn what_cannot_be_emulated_is_refused_by_name() {
    let auto = |file, kernel, device| route(file, kernel, &device, RouteChoice::Auto);
    assert_refused(
        auto("numeric.bin", "Double", without("cl_khr_fp64")),
        "fp64",
    );
    assert_refused(
        auto(
            "arguments.bin",
            "RequiredGroup",
            DeviceInfo {
                max_group_size: 8,
                ..intel()
            },
        ),
        "2x8",
    );
    assert_refused(
        auto("arguments-aot.bin", "Scalars", pocl()),
        "-fsycl-targets",
    );
}

#[test]
fn a_native_image_that_does_not_load_gives_way_to_spirv() {
    let f = Fixture::new(Recording::inert(), "image-aot.bin", RouteChoice::Auto, None);
    f.driver
        .fail("create_program", 1, offload::opencl::Status::INVALID_BINARY);
    assert_eq!(f.get("Saxpy").program().route, Route::Spirv);
}

#[test]
fn a_native_image_that_was_loaded_to_choose_it_still_counts_as_new() {
    let f = Fixture::new(Recording::inert(), "image-aot.bin", RouteChoice::Auto, None);
    assert_eq!(
        [f.get("Saxpy").reused(), f.get("Saxpy").reused()],
        [false, true]
    );
    assert_eq!(f.driver.count("create_program"), 1);
}

#[test]
fn an_import_that_nothing_exports_is_named() {
    let sandbox = Sandbox::new();
    std::fs::copy(sandbox.path("images/importer.bin"), sandbox.path("alone")).unwrap();
    sandbox
        .run("build alone")
        .exits(2)
        .complains("none of the files exports")
        .complains("triple");
    sandbox.run("build alone images/libexporter.so").exits(0);
}
