//! Finds the kernels that a device cannot run.

use indexmap::IndexMap;
use rayon::prelude::*;

use super::{Finding, Rule};
use crate::build::{Catalog, Error, RouteChoice};
use crate::image::Kernel;
use crate::opencl::DeviceInfo;

/// The `kernels` that cannot run on `device`, in one finding for each file and reason.
///
/// Nothing is built, so a fault of the driver's compiler is not found. Nor is damage or a missing
/// import, which are for [`super::check`].
pub fn on_device(
    catalog: &Catalog,
    kernels: &[Kernel],
    device: &DeviceInfo,
    route: RouteChoice,
) -> Vec<Finding> {
    let reason = |kernel| match catalog.check(kernel, device, route).err()? {
        Error::Unsupported { reason, .. } => Some(reason),
        Error::Lower { cause, .. } => Some(cause.to_string()),
        _ => None,
    };
    let reasons: Vec<_> = kernels.par_iter().map(reason).collect();
    let mut groups: IndexMap<_, Vec<_>> = IndexMap::new();
    for (kernel, reason) in kernels.iter().zip(reasons) {
        if let Some(reason) = reason {
            let image = &kernel.images()[0];
            groups
                .entry((image.file(), image.member(), reason))
                .or_default()
                .push(kernel);
        }
    }
    let findings = groups.into_iter().map(|((file, member, reason), kernels)| {
        let (cause, fix) = reason
            .split_once("\nhelp: ")
            .unwrap_or((&reason, "choose another device"));
        let finding = Finding::new(
            Rule::Unsupported,
            format!("cannot run on {}: {cause}", device.name),
            fix,
        );
        Finding {
            member: member.map(String::from),
            ..finding.in_file(file).for_kernels(kernels)
        }
    });
    findings.collect()
}
