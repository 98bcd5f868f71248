//! What cannot be lowered is refused by name, and nothing panics.

use offload::lower::{Error, Target, to_opencl_c};
use offload::opencl::DeviceInfo;
use offload::spirv::Module;

use crate::support::Sandbox;
use crate::{lower, nvidia, pocl, slice};

#[test]
fn features_without_an_equivalent_are_named() {
    Sandbox::new()
        .run("extract images/lower/refused.so -o out --as opencl-c")
        .exits(3)
        .complains("ESIMD has no OpenCL C equivalent")
        .complains("a joint matrix (OpTypeCooperativeMatrixKHR) has no")
        .complains("a bindless image (OpConvertHandleToImageINTEL) has no");
}

#[test]
fn a_device_without_double_refuses_only_the_kernels_that_use_it() {
    let least = Target::of(&DeviceInfo::default());
    assert_eq!(
        lower("numeric.bin", "Double", &least),
        Err(Error::DeviceLacks("`double` (fp64)"))
    );
    assert!(lower("image.bin", "Saxpy", &least).is_ok());
}

#[test]
fn an_import_that_was_not_linked_is_named() {
    let error = lower("importer.bin", "Triple", &Target::default()).unwrap_err();
    assert!(
        matches!(&error, Error::Undefined(symbol) if symbol.contains("triple")),
        "{error}"
    );
}

#[test]
fn damaged_modules_are_lowered_or_refused() {
    const ROUNDS: usize = 150;
    let kernels = [
        ("lower/values.bin", "Run<Flow>"),
        ("lower/values.bin", "Run<Layout>"),
        ("lower/values.bin", "Run<Floats>"),
        ("lower/groups.bin", "Run<Atomics>"),
        ("lower/groups.bin", "RunAt<Diverging, 8>"),
        ("image-O0.bin", "GroupSum"),
    ];
    let (targets, mut random) = (
        [Target::default(), pocl(), nvidia()],
        fastrand::Rng::with_seed(1),
    );
    let (mut lowered, mut refused) = (0, 0);
    for (sample, kernel) in kernels {
        let whole = slice(sample, kernel);
        for round in 0..ROUNDS {
            let mut words = whole.words().to_vec();
            let (at, from) = (random.usize(5..words.len()), random.usize(5..words.len()));
            words[at] = [
                words[from],
                words[at] ^ 1 << random.u32(..8),
                words[at].wrapping_add(1),
            ][round % 3];
            if let Ok(damaged) = Module::from_words(words) {
                match to_opencl_c(&damaged, &targets[random.usize(..targets.len())]) {
                    Ok(_) => lowered += 1,
                    Err(_) => refused += 1,
                }
            }
        }
    }
    assert!(
        lowered > 50 && refused > 50,
        "{lowered} lowered, {refused} refused"
    );
}
