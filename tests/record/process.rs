//! The program's processes, output and end, and the folder that is written.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::thread;

use offload::opencl::{Memory, MemoryKind};

use crate::program::{assert_has, at, program, value};
use crate::support::{Outcome, Sandbox};

#[test]
fn output_and_exit_status_are_the_programs_own() {
    let sandbox = Sandbox::new();
    let outcome = sandbox
        .run("record -o out -- sh -c 'echo $ONEAPI_DEVICE_SELECTOR; exit 7'")
        .exits(7);
    assert_eq!(outcome.stdout, "opencl:*\n");
    outcome.complains("launched no kernel through OpenCL");
    sandbox
        .run("record -o out -- ./missing")
        .exits(2)
        .complains("cannot run `./missing`");
    assert!(!sandbox.path("out").exists());
}

#[test]
fn a_kernel_that_crashes_is_the_last_step() {
    let recording = program(|host| {
        let mut data = host.usm([0i32; 16]);
        host.launch(
            &host.kernel("faults.bin", "Harmless"),
            16,
            &[at(&mut data, 0)],
        );
        host.launch(
            &host.kernel("faults.bin", "Fault"),
            1,
            &[at(&mut data, 0), value(8u64)],
        );
    });
    let output = recording.command("--").output().unwrap();
    assert_eq!(output.status.signal(), Some(libc::SIGSEGV));
    assert_has(
        &String::from_utf8_lossy(&output.stderr),
        "`Fault` never finished",
    );
    assert_eq!(recording.outline(), "Harmless expect Fault");
    recording.replay().exits(3);
}

#[test]
fn a_signal_reaches_the_program_and_the_job_is_still_written() {
    let recording = program(|host| {
        host.saxpy([2.0]);
        println!("waiting");
        loop {
            thread::park();
        }
    });
    let mut recorder = recording
        .command("--")
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(recorder.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().ends_with("waiting")));
    // SAFETY: the process is our child, and has not been waited for.
    unsafe { libc::kill(recorder.id() as i32, libc::SIGTERM) };
    assert_eq!(recorder.wait().unwrap().signal(), Some(libc::SIGTERM));
    assert_eq!(recording.outline(), "Saxpy expect");
}

#[test]
fn child_processes_and_threads_go_into_one_job() {
    let recording = program(|host| {
        thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| host.saxpy([1.0, 2.0, 3.0]));
            }
        });
    });
    recording.passing(r#"-- sh -c '"$0" "$@" & "$0" "$@"; wait'"#);
    let outline = recording.outline();
    assert_eq!(
        (
            outline.matches("Saxpy").count(),
            outline.matches("expect").count()
        ),
        (12, 4)
    );
}

#[test]
fn a_recording_is_private_and_holds_no_environment() {
    let recording = program(|host| host.saxpy([2.0]));
    Outcome::of(recording.command("--").env("PASSWORD", "hunter2")).exits(0);
    let folder = recording.sandbox.path("out");
    assert_eq!(
        fs::metadata(&folder).unwrap().permissions().mode() & 0o777,
        0o700
    );
    for file in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        let text = String::from_utf8_lossy(&fs::read(file.path()).unwrap()).into_owned();
        assert!(!text.contains("hunter2") && !text.contains(env!("CARGO_MANIFEST_DIR")));
    }
}

#[test]
fn a_folder_with_files_is_refused_before_the_program_runs() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("out")).unwrap();
    let notes = sandbox.write("out/job.yaml", "mine");
    sandbox
        .run("record -o out -- touch ran")
        .exits(2)
        .complains("out is not empty");
    assert_eq!(fs::read_to_string(notes).unwrap(), "mine");
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn what_the_program_freed_is_not_recorded_as_uninitialised_memory() {
    let recording = program(|host| {
        let kernel = host.kernel("image.bin", "EvenDead");
        for kind in [MemoryKind::Usm, MemoryKind::Svm, MemoryKind::Buffer] {
            drop(host.memory(kind, b"hunter2!".repeat(512)));
            let mut out = Memory::new(&host.context, kind, 4096).unwrap();
            host.launch(&kernel, 1, &[at(&mut out, 0), value(1)]);
        }
    });
    assert_eq!(recording.passing("--").matches("shape: [1024]").count(), 3);
}
