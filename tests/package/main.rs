//! What ships beside the program: completion scripts, schemas and manual pages.

#[path = "../support/mod.rs"]
mod support;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use support::{Outcome, Sandbox};

fn shipped(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

#[track_caller]
fn assert_current(path: &Path, generated: &str) {
    assert!(
        fs::read_to_string(path).is_ok_and(|text| text == generated),
        "{} is out of date: run scripts/regenerate",
        path.display()
    );
}

#[test]
fn completion_scripts_are_current() {
    for (shell, file) in [
        ("bash", "offload.bash"),
        ("zsh", "_offload"),
        ("fish", "offload.fish"),
    ] {
        assert_current(
            &shipped("completions").join(file),
            &Sandbox::new()
                .run(&format!("completions {shell}"))
                .exits(0)
                .stdout,
        );
    }
}

#[test]
fn schemas_are_current() {
    for subject in "job inspect run build cache extract check diff size devices".split(' ') {
        assert_current(
            &shipped(&format!("docs/schemas/{subject}.json")),
            &Sandbox::new()
                .run(&format!("schema {subject}"))
                .exits(0)
                .stdout,
        );
    }
}

#[test]
fn manual_pages_are_current() {
    let sandbox = Sandbox::new();
    sandbox.run("manual -o man").exits(0);
    let pages: Vec<_> = fs::read_dir(sandbox.path("man"))
        .unwrap()
        .map(Result::unwrap)
        .collect();
    assert_eq!(
        pages.len(),
        fs::read_dir(shipped("docs/man")).unwrap().count()
    );
    for page in pages {
        assert_current(
            &shipped("docs/man").join(page.file_name()),
            &fs::read_to_string(page.path()).unwrap(),
        );
    }
}

#[test]
fn bash_completes_commands_and_the_kernels_of_the_file() {
    let sandbox = Sandbox::new();
    let script = r#"source "$0"; PATH=$1:$PATH; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _clap_complete_offload offload "${!#}"; echo "${COMPREPLY[*]}""#;
    for (line, offered) in [
        ("offload insp", "inspect\n"),
        ("offload run images/image.bin --kernel Sa", "Saxpy\n"),
        ("offload build images/faults.bin --exclude Sp", "Spin\n"),
    ] {
        let mut bash = Command::new("bash");
        bash.current_dir(sandbox.path(""))
            .args(["-c", script])
            .arg(shipped("completions/offload.bash"));
        bash.arg(Path::new(env!("CARGO_BIN_EXE_offload")).parent().unwrap())
            .args(line.split(' '));
        assert_eq!(Outcome::of(&mut bash).exits(0).stdout, offered);
    }
}

#[test]
fn what_needs_no_device_works_without_opencl() {
    let sandbox = Sandbox::new();
    // The loader finds this first, and it is no library.
    sandbox.write("libOpenCL.so.1", "");
    let without = |line: &str| {
        Outcome::of(
            sandbox
                .command()
                .env("LD_LIBRARY_PATH", sandbox.path(""))
                .args(line.split(' ')),
        )
    };
    for line in [
        "inspect images/image.bin",
        "size images/image.bin",
        "check images/image.bin",
        "diff images/image.bin images/image.bin",
        "extract images/image.bin -o out --as opencl-c",
        "cache stats",
        "run images/jobs/saxpy.yaml --graph",
    ] {
        without(line).exits(0);
    }
    without("run images/jobs/saxpy.yaml")
        .exits(3)
        .complains("no OpenCL device");
}

#[test]
fn a_closed_pipe_is_quiet_and_keeps_the_exit_code() {
    let sandbox = Sandbox::new();
    for (line, code) in [
        ("inspect images/image.bin", 0),
        ("schema job", 0),
        ("run images/jobs/saxpy.yaml images/jobs/saxpy.yaml", 0),
        ("diff images/image.bin images/faults.bin", 1),
    ] {
        let (_, closed) = std::io::pipe().unwrap();
        let outcome = Outcome::of(sandbox.command().args(line.split(' ')).stdout(closed));
        assert_eq!(outcome.exits(code).stderr, "");
    }
}
