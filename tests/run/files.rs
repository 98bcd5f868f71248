//! Jobs and `.npy` files as people really save them.

use crate::support::Sandbox;

fn npy(version: u8, header: &str, data: &[u8]) -> Vec<u8> {
    let len = (header.len() as u32).to_le_bytes();
    [
        b"\x93NUMPY",
        &[version, 0][..],
        &len[..if version == 1 { 2 } else { 4 }],
        header.as_bytes(),
        data,
    ]
    .concat()
}

fn printing(file: &[u8]) -> crate::support::Outcome {
    let sandbox = Sandbox::new();
    sandbox.write("a.npy", file);
    sandbox.write(
        "job.yaml",
        "buffers: { a: { file: a.npy } }\nsteps: [print: a]",
    );
    sandbox.run("run job.yaml")
}

#[test]
fn a_job_reads_the_same_in_any_encoding_and_line_ending() {
    let job = "buffers:\n  y: { type: f64, data: [1e-5, 010, 0x10, +2, .5, 1E3] }\n  n: { type: bool, data: [true] }\nsteps:\n  - print: y\n  - print: n\n";
    let windows = format!("\u{feff}{}", job.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [job.as_bytes(), windows.as_bytes(), &utf16] {
        let sandbox = Sandbox::new();
        sandbox.write("job.yaml", bytes);
        sandbox
            .run("run job.yaml")
            .exits(0)
            .prints("y: [1e-5, 10.0, 16.0, 2.0, 0.5, 1000.0]\nn: [true]");
    }
}

#[test]
fn fortran_order_and_big_endian_give_the_same_array() {
    let data: Vec<u8> = [1i16, 4, 2, 5, 3, 6]
        .into_iter()
        .flat_map(i16::to_be_bytes)
        .collect();
    printing(&npy(
        2,
        "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }",
        &data,
    ))
    .exits(0)
    .prints("a: [[1, 2, 3],\n  [4, 5, 6]]");
    let data: Vec<u8> = [1f32, -2.0]
        .into_iter()
        .flat_map(f32::to_be_bytes)
        .collect();
    printing(&npy(
        1,
        "{'descr': '>c8', 'fortran_order': False, 'shape': (), }",
        &data,
    ))
    .exits(0)
    .prints("a: [[1.0, -2.0]]");
}

#[test]
fn a_damaged_npy_file_is_an_error_that_says_why() {
    let header =
        |descr, shape| format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}");
    for (file, cause) in [
        (npy(1, &header("'<f4'", "(2,)"), &[0; 7]), "7 bytes of data"),
        (
            npy(1, &header("'<f4'", "(99999999999, 99999999999)"), &[]),
            "0 bytes of data",
        ),
        (npy(1, &header("'<f4'", "(-1,)"), &[]), "no readable shape"),
        (
            npy(1, &header("'|O'", "(1,)"), &[0; 8]),
            "not a plain number",
        ),
        (
            npy(1, &header("[('a', '<f4')]", "(1,)"), &[0; 4]),
            "not a plain number",
        ),
        (
            npy(1, &header("'<f4'", "(1,)"), &[])[..20].to_vec(),
            "cut short",
        ),
        (b"1,2,3".to_vec(), "not a .npy file"),
    ] {
        printing(&file).exits(2).complains("a.npy").complains(cause);
    }
}

#[test]
fn a_saved_file_is_what_numpy_writes_and_a_later_step_can_read_it() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "job.yaml",
        "buffers: { a: { type: i16, data: [[1], [2]] }, b: { type: i16, shape: 2 } }
steps:
  - save: { buffer: a, file: a.npy }
  - fill: { buffer: a, value: 0 }
  - write: { buffer: b, file: a.npy }
  - expect: { buffer: b, data: [1, 2] }
  - save: { buffer: b, file: b.bin }",
    );
    sandbox.run("run job.yaml").exits(0);
    let header = format!(
        "{:117}\n",
        "{'descr': '<i2', 'fortran_order': False, 'shape': (2,1,), }"
    );
    assert_eq!(
        std::fs::read(sandbox.path("a.npy")).unwrap(),
        npy(1, &header, &[1, 0, 2, 0])
    );
    assert_eq!(std::fs::read(sandbox.path("b.bin")).unwrap(), [1, 0, 2, 0]);
}

#[test]
fn a_failed_write_leaves_the_old_file_and_nothing_else() {
    let sandbox = Sandbox::new();
    let path = sandbox.write("out", "old");
    let failed = offload::files::replace(&path, |out| {
        out.write_all(&[0; 1 << 20])
            .and(Err(std::io::ErrorKind::StorageFull.into()))
    });
    assert!(failed.is_err());
    assert_eq!(std::fs::read(&path).unwrap(), b"old");
    assert_eq!(
        std::fs::read_dir(sandbox.path("")).unwrap().count(),
        ["images", "out"].len()
    );
}

#[test]
fn doubles_from_numpy_can_be_expected_of_floats() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "want.npy",
        npy(
            1,
            "{'descr': '<f8', 'fortran_order': False, 'shape': (1,), }",
            &0.1f64.to_le_bytes(),
        ),
    );
    for (data, code) in [("0.1", 0), ("0.10000001", 1)] {
        sandbox.write("job.yaml", format!("buffers: {{ a: {{ type: f32, data: [{data}] }} }}\nsteps: [expect: {{ buffer: a, file: want.npy }}]"));
        sandbox.run("run job.yaml").exits(code);
    }
}

#[test]
fn hostile_yaml_is_refused() {
    let sandbox = Sandbox::new();
    let laughs: String = (1..12)
        .map(|level| {
            format!(
                "  l{level}: &l{level} [{}]\n",
                format!("*l{}, ", level - 1).repeat(10)
            )
        })
        .collect();
    for job in [
        format!("spec:\n  l0: &l0 1\n{laughs}steps: []"),
        format!("steps: [{{ kernel: k, args: {} }}]", "[".repeat(100_000)),
        String::new(),
        "steps: []\nsteps: []".into(),
    ] {
        sandbox.write("job.yaml", job);
        sandbox.run("run job.yaml").exits(2);
    }
}

#[test]
fn text_that_only_looks_like_a_job_says_what_is_wrong() {
    let sandbox = Sandbox::new();
    for (job, cause) in [
        ("buffers:\u{a0}{}\nsteps: []", "line 1 has U+00A0"),
        ("steps:\n\t- barrier", "tabs"),
        ("steps: [{ repeat: '2', steps: [] }]", "not in quotes"),
        ("steps: [copy: y]", "keys and values go here"),
        ("# to do", "before there are any `steps`"),
    ] {
        sandbox.write("job.yaml", job);
        sandbox.run("run job.yaml").exits(2).complains(cause);
    }
}
