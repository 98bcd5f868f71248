//! The variables that bring a program's launches to the layer.

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use super::Options;
use super::protocol::{PORTABLE_VARIABLE, SOCKET_VARIABLE, UNFILTERED_VARIABLE};

const LAYERS: &str = "OPENCL_LAYERS";
const SELECTOR: &str = "ONEAPI_DEVICE_SELECTOR";
/// The selector's forerunner. DPC++ refuses to run with both.
const FILTER: &str = "SYCL_DEVICE_FILTER";

pub(super) fn prepare(command: &mut Command, layer: &Path, socket: &Path, options: &Options) {
    let mut layers = OsString::from(layer);
    if let Some(others) = env::var_os(LAYERS).filter(|others| !others.is_empty()) {
        layers.extend([":".into(), others]);
    }
    let selector = if env::var_os(FILTER).is_some() {
        FILTER
    } else {
        SELECTOR
    };
    command
        .env(LAYERS, layers)
        .env(SOCKET_VARIABLE, socket)
        .env(selector, on_opencl(&env::var(selector).unwrap_or_default()))
        // A program from DPC++'s cache has neither its SPIR-V nor its constants' values.
        .env("SYCL_CACHE_PERSISTENT", "0");
    if options.kernels.is_empty() {
        command.env(UNFILTERED_VARIABLE, "1");
    }
    if options.portable {
        command.env(PORTABLE_VARIABLE, "1");
    }
}

/// The choice of devices that `selector` makes, on the OpenCL backend.
fn on_opencl(selector: &str) -> String {
    let terms = selector.split(';').filter(|term| !term.is_empty());
    let (discarded, chosen): (Vec<_>, Vec<_>) = terms.partition(|term| term.starts_with('!'));
    let mut terms: Vec<String> = chosen.into_iter().map(term_on_opencl).collect();
    if terms.is_empty() {
        terms.push("opencl:*".into());
    }
    let narrows = |term: &&str| term.starts_with("!opencl:") && *term != "!opencl:*";
    terms.extend(discarded.into_iter().filter(narrows).map(String::from));
    terms.join(";")
}

/// Backends number their devices differently, and all but OpenCL have only GPUs to number.
fn term_on_opencl(term: &str) -> String {
    match term.split_once(':').unwrap_or((term, "*")) {
        ("opencl" | "*", devices) | (_, devices @ "cpu") => format!("opencl:{devices}"),
        ("cpu", _) => "opencl:cpu".into(),
        _ => "opencl:gpu".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_selector_keeps_its_kind_of_device() {
        assert_eq!(on_opencl(""), "opencl:*");
        assert_eq!(on_opencl("opencl:1"), "opencl:1");
        assert_eq!(on_opencl("*:cpu"), "opencl:cpu");
        assert_eq!(on_opencl("level_zero:0"), "opencl:gpu");
        assert_eq!(on_opencl("!opencl:*"), "opencl:*");
        assert_eq!(on_opencl("*:*;!opencl:cpu"), "opencl:*;!opencl:cpu");
    }
}
