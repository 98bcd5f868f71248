//! One kernel from the command line: right results, and refusals before anything runs.

use crate::support::{Outcome, Sandbox};

const SAXPY: &str = "--kernel Saxpy --range 4 --buffer x=f32:4:iota --buffer y=f32:4:1";

fn run(line: &str) -> Outcome {
    Sandbox::new().run(&format!("run {line}"))
}

fn saxpy(rest: &str) -> Outcome {
    run(&format!("images/image.bin {SAXPY} {rest}"))
}

#[test]
fn every_build_of_the_main_sample_gives_right_results() {
    let sandbox = Sandbox::new();
    let builds = "-O0.bin -stripped.bin -lld.bin -compressed.bin -debug.bin -names.bin -aot.bin .syclbin \
        -2022.2-O0.bin -2022.2-O2.bin -2024.2-O0.bin -2024.2-O2.bin";
    for build in builds.split_whitespace() {
        for job in ["pipeline", "groups"] {
            let text =
                std::fs::read_to_string(sandbox.path(&format!("images/jobs/{job}.yaml"))).unwrap();
            // Without optimisation nothing is eliminated, and a value for a dead parameter is dropped.
            let text = text
                .replace("../image.bin", &format!("images/image{build}"))
                .replace("_,", "0,")
                .replace("_]", "0]");
            sandbox.write(&format!("{job}{build}.yaml"), text);
        }
    }
    sandbox
        .run(&format!("run {}", yaml_names(&sandbox)))
        .exits(0)
        .prints("24 passed");
}

fn yaml_names(sandbox: &Sandbox) -> String {
    let names = std::fs::read_dir(sandbox.path(""))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names
        .filter(|name| name.ends_with(".yaml"))
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn a_kernel_runs_and_the_second_run_loads_it_from_the_cache() {
    let sandbox = Sandbox::new();
    for cache in ["miss", "hit"] {
        let outcome = sandbox
            .run(&format!(
                "run images/image.bin {SAXPY} --args 'y, 2.0, x' --print y --json"
            ))
            .exits(0);
        let job = &outcome.json()["jobs"][0];
        assert_eq!(job["programs"][0]["cache"], cache);
        assert_eq!(
            job["steps"][1]["values"],
            serde_json::json!([1.0, 3.0, 5.0, 7.0])
        );
    }
}

#[test]
fn the_file_defaults_to_the_variable() {
    let sandbox = Sandbox::new();
    let args = shlex::split(&format!("run {SAXPY} --args y,2,x --print y")).unwrap();
    Outcome::of(sandbox.command().args(&args))
        .exits(2)
        .complains("OFFLOAD_IMAGE");
    Outcome::of(
        sandbox
            .command()
            .args(&args)
            .env("OFFLOAD_IMAGE", "images/image.bin"),
    )
    .exits(0)
    .prints("y: [1.0, 3.0, 5.0, 7.0]");
}

#[test]
fn the_printed_job_does_what_the_flags_do() {
    let sandbox = Sandbox::new();
    let flags = "run images/image.bin --kernel Scale --range 4 --buffer n=f32:2x2:iota --args '{accessor: n}' --spec scale=80 --print n";
    sandbox.write(
        "job.yaml",
        sandbox.run(&format!("{flags} --print-job")).exits(0).stdout,
    );
    for line in [flags, "run job.yaml"] {
        sandbox
            .run(line)
            .exits(0)
            .prints("n: [[0.0, 80.0],\n  [160.0, 240.0]]\n");
    }
}

#[test]
fn wrong_arguments_are_refused_with_the_parameter_table() {
    for (args, cause) in [
        ("y, 2.0", "takes 3 parameters, but got 2 arguments"),
        ("y, 2.0, x, x", "takes 3 parameters, but got 4"),
        ("2.0, y, x", "a pointer goes here"),
        ("y, x, x", "a number of type f32 goes here"),
        ("y, _, x", "`_` is for eliminated parameters"),
        ("y, 1e99, x", "does not fit"),
        ("y, [1, 2], x", "takes 1 value, not 2"),
        ("y, 2.0, { local: 4 }", "work-group memory"),
        ("y, 2.0, { pointer: x, offset: 17 }", "past the end of `x`"),
        ("y, { bytes: '00' }, x", "it has 1 byte"),
        ("y, 2.0, xx", "did you mean `x`?"),
    ] {
        saxpy(&format!("--args \"{args}\""))
            .exits(2)
            .complains(cause)
            .complains("f32*");
    }
}

#[test]
fn an_integer_may_be_signed_or_unsigned_but_has_to_fit() {
    let line = |value| {
        format!(
            "images/image.bin --kernel EvenDead --buffer out=i32:1 --args '_, out, _, {value}' --print out"
        )
    };
    run(&line("4294967295")).exits(0).prints("out: [-1]");
    for value in ["4294967296", "-2147483649", "1.5"] {
        run(&line(value)).exits(2).complains("does not fit");
    }
}

#[test]
fn bad_names_and_ranges_say_how_to_mend_them() {
    let group_sum = "images/image.bin --kernel GroupSum --range 8 --buffer d=i32:8 \
        --args '{local_accessor: {type: i32, shape: 4}}, d, d'";
    for (line, cause) in [
        ("images/image.bin --kernel Saxpi".to_owned(), "Saxpy"),
        ("images/image.bin --kernel Dead".into(), "ambiguous"),
        ("images/image.bin".into(), "--kernel"),
        (format!("images/image.bin {SAXPY} --args y,2,x --spec scal=1"), "scale"),
        (format!("images/image.bin {SAXPY} --args y,2,x --group 3"), "group size 3 does not divide the range 4"),
        (format!("images/image.bin {SAXPY} --args y,2,x --group 0"), "does not divide"),
        (format!("images/image.bin {SAXPY} --args y,2,x --group 2x2"), "dimensions"),
        (format!("images/image.bin {SAXPY} --args y,2,x --save y=absent/y.npy"), "no folder absent"),
        (group_sum.into(), "can depend on the group size"),
        ("images/arguments.bin --kernel RequiredGroup --buffer d=i32:64 --args d --range 8x8 --group 8x2".into(), "requires groups of 2x8"),
        ("images/arguments.bin --kernel Scratch --buffer d=i32:4 --args d --range 4 --group 4".into(), "--scratch"),
    ] {
        run(&line).exits(2).complains(cause);
    }
}

#[test]
fn what_the_device_cannot_give_is_its_failure() {
    let group_sum = "images/image.bin --kernel GroupSum --buffer d=i32:8";
    run(&format!("{group_sum} --range 1048576 --group 1048576 --args '{{local_accessor: {{type: i32, shape: 4}}}}, d, d'")).exits(3).complains("too large");
    run(&format!("{group_sum} --range 4 --group 4 --args '{{local_accessor: {{type: i32, shape: 100000000}}}}, d, d'")).exits(3).complains("local memory");
    saxpy("--args y,2,x --buffer huge=f32:1000000x1000000:iota")
        .exits(3)
        .complains("cannot allocate");
}

#[test]
fn an_empty_range_or_buffer_does_nothing() {
    run("images/image.bin --kernel Saxpy --range 0 --buffer x=f32:0 --buffer y=f32:2:1 --args y,2,x --print x,y").exits(0).prints("x: []\ny: [1.0, 1.0]");
}

#[test]
fn a_file_without_images_is_a_no() {
    run(&format!("/bin/sh {SAXPY} --args y,2,x"))
        .exits(1)
        .complains("no device images");
}

#[test]
fn no_driver_is_a_device_failure_with_a_way_out() {
    let sandbox = Sandbox::new();
    for args in [&["devices"][..], &["run", "images/jobs/saxpy.yaml"]] {
        let mut command = sandbox.command();
        command
            .args(args)
            .env_remove("OCL_ICD_FILENAMES")
            .env("OCL_ICD_VENDORS", sandbox.path("none"));
        Outcome::of(&mut command)
            .exits(3)
            .complains("no OpenCL device")
            .complains("help: install");
    }
}
