#![no_main]

#[allow(dead_code, reason = "each target uses a part")]
#[path = "../../../tests/formats/exercise.rs"]
mod exercise;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| exercise::spirv(bytes));
