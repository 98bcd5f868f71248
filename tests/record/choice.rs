//! Which launches are recorded.

use crate::program::{assert_has, at, program, value};

#[test]
fn a_pattern_picks_launches_with_the_memory_that_they_need() {
    let recording = program(|host| {
        let (saxpy, affine) = (
            host.kernel("image.bin", "Saxpy"),
            host.kernel("image.bin", "Affine"),
        );
        let (mut y, mut x) = (host.usm([1f32; 64]), host.usm([0f32; 64]));
        for slope in [1, 2] {
            host.launch(
                &affine,
                64,
                &[at(&mut x, 0), value([slope, 0.5f32.to_bits()])],
            );
            host.launch(&saxpy, 64, &[at(&mut y, 0), value(2f32), at(&mut x, 0)]);
        }
    });
    recording.passing("--kernel Saxpy --");
    assert_eq!(recording.outline(), "Saxpy write Saxpy expect");
    assert_has(
        &recording.passing("--exclude 'S*y' --"),
        "args: [b0, [2, 0.5]]",
    );
    assert_eq!(recording.outline(), "Affine Affine expect");

    recording
        .record("--kernel Nothing --")
        .exits(0)
        .complains("no launch matched")
        .complains("Affine, Saxpy");
    assert!(!recording.sandbox.path("out").exists());
}

#[test]
fn skip_and_count_pick_a_run_of_launches() {
    let recording = program(|host| host.saxpy([1.0, 2.0, 3.0, 4.0]));
    let text = recording.passing("--skip 1 --count 2 --");
    assert_eq!(recording.outline(), "Saxpy Saxpy expect");
    assert_has(&text, "[b0, 2.0, b1]");
    assert_has(&text, "[b0, 3.0, b1]");
    recording
        .record("--skip 9 --")
        .exits(0)
        .complains("passed over every launch, 4 in all");
}

#[test]
fn the_size_limit_stops_a_recording_cleanly() {
    let recording = program(|host| {
        let kernel = host.kernel("memory.bin", "Increment");
        for round in 0..20i32 {
            host.launch(
                &kernel,
                4096,
                &[at(&mut host.usm([2 * round + 1; 4096]), 0)],
            );
        }
        println!("the program went on");
    });
    recording
        .record("--max-size 200kB --")
        .exits(0)
        .prints("went on")
        .complains("stopped early");
    assert!(
        (120_000..=200_000).contains(&recording.bytes()),
        "{}",
        recording.bytes()
    );
    recording.replay().exits(0);
    recording
        .record("--max-size 1kB --")
        .exits(0)
        .complains("the first launch needs more");
}

#[test]
fn portable_lowers_the_limits_that_the_program_sees() {
    let recording = program(|host| {
        println!(
            "limit {}.",
            host.kernel("image.bin", "Saxpy").limits().max_group_size
        )
    });
    recording.record("--portable --").prints("limit 256.");
    assert!(
        !recording
            .record("--")
            .prints("limit ")
            .stdout
            .contains("limit 256.")
    );
}
