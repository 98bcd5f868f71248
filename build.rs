//! Compiles the OpenCL layer that `offload record` embeds. It has no dependencies, so `rustc` is enough.

use std::env;
use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=layer");
    let variable = |name| env::var_os(name).expect("Cargo sets this for build scripts");
    let mut rustc = Command::new(variable("RUSTC"));
    rustc
        .args(["layer/lib.rs", "--crate-name=offload_layer"])
        .args(["--crate-type=cdylib", "--edition=2024"])
        .args(["-Copt-level=2", "-Clto", "-Cpanic=abort", "-Cstrip=symbols"])
        // The driver calls back into the layer even after a loader has unloaded it.
        .arg("-Clink-arg=-Wl,-z,nodelete")
        .arg("--target")
        .arg(variable("TARGET"))
        .arg("-o")
        .arg(Path::new(&variable("OUT_DIR")).join("layer.so"));
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    let status = rustc.status().expect("cannot run rustc");
    assert!(status.success(), "cannot compile the OpenCL layer");
}
