//! The rules that need only the list of images.

use std::collections::BTreeSet;

use bytesize::ByteSize;

use super::{Finding, Options, Rule};
use crate::image::{self, Binary, Image, SelectError};

pub(super) fn check(binaries: &[Binary], options: &Options) -> Vec<Finding> {
    let mut findings = Vec::from_iter(no_images(binaries));
    findings.extend(
        options
            .require_kernels
            .iter()
            .filter_map(|pattern| missing_kernel(binaries, pattern)),
    );
    findings.extend(
        options
            .require_targets
            .iter()
            .filter_map(|target| missing_target(binaries, target)),
    );
    findings.extend(
        binaries
            .iter()
            .filter_map(|binary| too_large(binary, options.max_size?)),
    );
    findings
}

fn no_images(binaries: &[Binary]) -> Option<Finding> {
    // A damaged file may have had images, and is reported for what it is.
    if binaries.is_empty()
        || binaries
            .iter()
            .any(|binary| !binary.images().is_empty() || !binary.errors().is_empty())
    {
        return None;
    }
    let finding = Finding::new(
        Rule::NoImages,
        "there are no device images, so no kernel can be launched",
        "link with the SYCL compiler and `-fsycl`, as well as compiling with it",
    );
    Some(match binaries {
        [only] => finding.in_file(only.path()),
        _ => finding,
    })
}

fn missing_kernel(binaries: &[Binary], pattern: &String) -> Option<Finding> {
    const SUGGESTED: usize = 3;
    let mut cause = format!("no kernel matches `{pattern}`");
    if let SelectError::NoMatch { nearest, .. } =
        image::select_kernels(binaries, std::slice::from_ref(pattern), &[]).err()?
        && !nearest.is_empty()
    {
        let names: Vec<_> = nearest
            .iter()
            .take(SUGGESTED)
            .map(|kernel| kernel.short())
            .collect();
        cause += &format!("; nearest: {}", names.join(", "));
    }
    let fix = "instantiate the kernel, and link its object with `-fsycl`; a static library's \
               member is left out unless something uses it";
    Some(Finding::new(Rule::MissingKernel, cause, fix))
}

fn missing_target(binaries: &[Binary], wanted: &str) -> Option<Finding> {
    let images = || binaries.iter().flat_map(Binary::images);
    if images().any(|image| is_for(image, wanted)) {
        return None;
    }
    let present: BTreeSet<_> = images().map(|image| super::target_of(image)).collect();
    let mut cause = format!("no image is for `{wanted}`");
    if !present.is_empty() {
        cause += &format!("; there are only {}", Vec::from_iter(present).join(", "));
    }
    Some(Finding::new(
        Rule::MissingTarget,
        cause,
        "add it to `-fsycl-targets` when compiling and when linking",
    ))
}

/// `wanted` may be spelt as in `-fsycl-targets`: a whole triple, or an architecture with its vendor.
fn is_for(image: &Image, wanted: &str) -> bool {
    fn plain(arch: &str) -> &str {
        let vendors = ["intel_gpu_", "nvidia_gpu_", "amd_gpu_"];
        vendors
            .iter()
            .find_map(|vendor| arch.strip_prefix(vendor))
            .unwrap_or(arch)
    }
    let is_arch = |arch: &str| {
        arch.split([',', ':'])
            .any(|arch| plain(arch) == plain(wanted))
            || arch == wanted
    };
    wanted.split('-').next() == Some(image.target()) || image.arch().is_some_and(is_arch)
}

fn too_large(binary: &Binary, limit: u64) -> Option<Finding> {
    let size: u64 = binary.images().iter().map(|image| image.size()).sum();
    let cause = format!(
        "it has {} of device code, {} over the limit of {}",
        ByteSize(size),
        ByteSize(size.checked_sub(limit).filter(|excess| *excess > 0)?),
        ByteSize(limit)
    );
    let fix = "`offload size` shows which templates take the most; instantiate fewer, or drop a \
               target or `-g`";
    Some(Finding::new(Rule::TooLarge, cause, fix).in_file(binary.path()))
}
