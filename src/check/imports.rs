//! Finds the imports that no input exports.

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::images::Subject;
use super::{Finding, Rule};
use crate::container::property::{EXPORTED_SYMBOLS, in_set};
use crate::image::{Binary, Image, demangle};
use crate::spirv;

/// The symbols that the inputs export.
pub(super) struct Exports(FxHashSet<String>);

impl Exports {
    pub fn of(binaries: &[Binary]) -> Self {
        let images = binaries.par_iter().flat_map(Binary::images);
        Self(images.flat_map_iter(|image| exported_by(image)).collect())
    }
}

/// Damage is left for the image's own check to report.
fn exported_by(image: &Image) -> Vec<String> {
    match image.property_sets().unwrap_or_default() {
        // A bare module, such as a device library, has only its code to tell.
        [] => image
            .module()
            .map(|module| module.exports())
            .unwrap_or_default(),
        sets => in_set(sets, EXPORTED_SYMBOLS)
            .map(|export| export.key.to_string())
            .collect(),
    }
}

pub(super) fn check(subject: &Subject, exports: &Exports) -> spirv::Result<Vec<Finding>> {
    let imports = subject
        .properties
        .imports
        .iter()
        .map(|symbol| symbol.as_str());
    let missing: Vec<_> = imports
        .filter(|symbol| !exports.0.contains(*symbol))
        .collect();
    let mut users: FxHashMap<String, Vec<_>> = FxHashMap::default();
    if let Some(module) = subject.module.as_ref().filter(|_| !missing.is_empty()) {
        for &kernel in &subject.kernels {
            for symbol in module.kernel_imports(kernel.symbol())? {
                users.entry(symbol).or_default().push(kernel);
            }
        }
    }
    let findings = missing.into_iter().map(|symbol| {
        let cause = format!(
            "`{}` is imported, but none of the files exports it",
            demangle(symbol)
        );
        let fix = "name the library that defines it as well; if that is named, mark the function \
                   `SYCL_EXTERNAL` and link both with `-fsycl-allow-device-image-dependencies`";
        // The runtime links whole images, so an import that no kernel reaches stops them all.
        let kernels = users.get(symbol).unwrap_or(&subject.kernels);
        Finding::new(Rule::UnresolvedImport, cause, fix).for_kernels(kernels.iter().copied())
    });
    Ok(findings.collect())
}
