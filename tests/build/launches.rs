//! What building must supply for a kernel to compute the right thing: constants, globals, imports.

use offload::build::{Route, RouteChoice};

use crate::fixture::Arg::{Int, Output, OutputAt};
use crate::fixture::Fixture;
use crate::support::recording::Recording;

fn on_both_routes(file: &str) -> [Fixture; 2] {
    [RouteChoice::Spirv, RouteChoice::Source]
        .map(|route| Fixture::new(Recording::real(), file, route, None))
}

#[test]
fn scalar_and_composite_constants_reach_the_kernel() {
    for file in ["image.bin", "image-2022.2-O2.bin", "image.syclbin"] {
        for f in on_both_routes(file) {
            let kernel = f
                .try_get("ReadConstants", "scale=-80;pair=[3, 1.5]")
                .unwrap();
            let words = f
                .job(std::slice::from_ref(&kernel))
                .launch(&kernel, &[Output, OutputAt(8)]);
            assert_eq!(words[..3], [-80, 3, 1.5f32.to_bits() as i32], "{file}");
        }
    }
}

#[test]
fn a_padded_constant_is_set_leaf_by_leaf() {
    for f in on_both_routes("arguments.bin") {
        let kernel = f
            .try_get("Constants", "padded=[4, 5, 6];flag=false;ratio=2")
            .unwrap();
        let words = f
            .job(std::slice::from_ref(&kernel))
            .launch(&kernel, &[Output]);
        assert_eq!(
            bytemuck::cast_slice::<_, f32>(&words[..6]),
            [97.0, 4.0, 5.0, 6.0, 0.0, 2.0]
        );
    }
}

#[test]
fn a_value_that_does_not_suit_its_constant_is_refused() {
    let f = Fixture::real("image.bin");
    for (spec, cause) in [
        ("scale=1.5", "does not fit"),
        ("pair=3", "takes 2 numbers"),
        ("scale={bytes: 01}", "4 bytes"),
    ] {
        let error = f.request("Scale", spec).unwrap_err();
        assert!(
            error.is_bad_input() && error.to_string().contains(cause),
            "{error}"
        );
    }
    let unknown = f.catalog.check_constants(["scale", "scael"]).unwrap_err();
    assert!(
        unknown.to_string().contains("did you mean `scale`"),
        "{unknown}"
    );
}

#[test]
fn a_native_image_takes_its_constants_types_from_its_spirv() {
    let f = Fixture::real("image-aot.bin");
    let request = f.request("ReadConstants", "scale=80;pair=[3, 2]").unwrap();
    assert_eq!(request.choice.route(), Route::Native);
    let mut words = bytemuck::pod_collect_to_vec::<_, u32>(request.values.bytes());
    words.sort();
    assert_eq!(words, [3, 80, 2f32.to_bits()]);
}

#[test]
fn without_spirv_a_constant_must_be_written_as_its_default_is() {
    let f = Fixture::real("arguments-aot.bin");
    let values = f
        .request("Constants", "ratio=1.5;padded=[4, 5, 6]")
        .unwrap()
        .values;
    let has = |bytes: &[u8]| memchr::memmem::find(values.bytes(), bytes).is_some();
    assert!(has(&1.5f32.to_le_bytes()) && has(bytemuck::cast_slice(&[4i64, 5, 6])));
    let defaults = f.request("Constants", "").unwrap().values;
    let small = f
        .request("Constants", "flag=false;letter=98")
        .unwrap()
        .values;
    let changed = std::iter::zip(defaults.bytes(), small.bytes()).filter(|(old, new)| old != new);
    assert_eq!(changed.map(|(_, new)| u32::from(*new)).sum::<u32>(), 98);
    let error = f.request("Constants", "ratio=2").unwrap_err().to_string();
    assert!(error.contains("write a float with a point"), "{error}");
}

#[test]
fn each_job_and_each_repeat_starts_from_the_initial_values() {
    let [spirv, source] = on_both_routes("ahead/state.so");
    for f in [spirv, source, Fixture::real("ahead/state-aot.so")] {
        for _ in 0..2 {
            let kernels = f.get_all(["Bump", "Read"]);
            let mut job = f.job(&kernels);
            for _ in 0..2 {
                job.launch(&kernels[0], &[]);
                job.launch(&kernels[0], &[]);
                assert_eq!(job.launch(&kernels[1], &[Output])[..3], [9, 1, 23]);
                job.globals.reset(&job.queue).unwrap();
            }
        }
    }
}

#[test]
fn programs_share_one_allocation_of_a_global_without_image_scope() {
    for f in on_both_routes("globals.bin") {
        let kernels = f.get_all(["AddToTotals", "ReadTotals"]);
        let mut job = f.job(&kernels);
        assert_eq!(
            (f.builder.cached_programs(), job.globals.memory().count()),
            (2, 1)
        );
        let name = &kernels[0].globals()[0].name;
        job.globals
            .write(&job.queue, name, 4, &100i32.to_le_bytes())
            .unwrap();
        job.launch(&kernels[0], &[Int(5)]);
        assert_eq!(job.launch(&kernels[1], &[Output])[..4], [0, 100, 0, 0]);
        assert!(job.globals.write(&job.queue, name, 13, &[0; 4]).is_err());
    }
}

#[test]
fn equal_kernels_with_globals_of_one_name_keep_their_own() {
    for f in on_both_routes("ahead/namesakes.so") {
        let kernels = f.get_all(["First", "Second"]);
        let mut job = f.job(&kernels);
        assert_eq!(
            [0, 0, 1].map(|kernel| job.launch(&kernels[kernel], &[Output])[0]),
            [1, 2, 1]
        );
    }
}

#[test]
fn a_lowered_kernels_failed_assert_is_seen_once() {
    let f = Fixture::new(Recording::real(), "output.bin", RouteChoice::Source, None);
    let kernel = f.get("Assert");
    let mut job = f.job(std::slice::from_ref(&kernel));
    let failed = [1, 1, 9].map(|limit| {
        job.launch(&kernel, &[Output, Int(limit)]);
        job.globals.take_failed_assert(&job.queue).unwrap()
    });
    assert_eq!(failed, [false, true, false]);
}

#[test]
fn an_import_is_found_in_a_library_that_the_file_needs() {
    for f in on_both_routes("importer.bin") {
        let kernel = f.get("Triple");
        let mut job = f.job(std::slice::from_ref(&kernel));
        job.set_output(&[7]);
        assert_eq!(job.launch(&kernel, &[Output])[0], 21);
    }
}

#[test]
fn the_embedded_bfloat16_library_is_linked() {
    for f in on_both_routes("numeric.bin") {
        let kernel = f.get("Bfloat16");
        let mut job = f.job(std::slice::from_ref(&kernel));
        // The pairs (1, 2) and (3, 6).
        job.set_output(&[0x4000_3f80]);
        assert_eq!(
            job.launch(&kernel, &[Output, Int(3f32.to_bits() as i32)])[0],
            0x40c0_4040
        );
    }
}

#[test]
fn a_kernel_that_fails_spares_the_others_of_its_job() {
    let f = Fixture::real("ahead/twenty.so");
    let requests = ["Step<12>", "Step<13>"].map(|name| f.request(name, "").unwrap());
    let results = f.builder.kernels(&requests);
    assert_eq!(f.result(results[0].as_ref().unwrap(), &[Output]), 12);
    let error = results[1].as_ref().unwrap_err().to_string();
    assert!(
        error.contains("Step#13") && error.contains("defined_nowhere"),
        "{error}"
    );
}
