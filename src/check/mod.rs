//! Finds, without running anything, what would fail when a program launches its kernels.

mod aspects;
mod conflicts;
mod device;
mod finding;
mod images;
mod imports;
mod inputs;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

pub use device::on_device;
pub use finding::{Finding, KernelName, Rule};

use crate::image::{self, Aspect, Binary, Image, Kernel, Mask};

/// What to check beyond the faults that are always looked for.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Patterns that must each match a kernel of some input.
    pub require_kernels: Vec<String>,
    /// Targets or architectures that some input must have an image for.
    pub require_targets: Vec<String>,
    /// Aspects that no kernel may need.
    pub deny_aspects: Vec<Aspect>,
    /// The most decompressed device code that one input may have, in bytes.
    pub max_size: Option<u64>,
    /// Whether one kernel name with different bodies is a finding.
    pub deny_different_bodies: bool,
    /// Patterns for the kernels to leave out.
    pub exclude: Vec<String>,
}

impl Options {
    /// The rules that [`check`] applies with these options.
    pub fn rules(&self) -> Vec<Rule> {
        use Rule::*;
        let requested = [
            (DifferentBodies, self.deny_different_bodies),
            (MissingKernel, !self.require_kernels.is_empty()),
            (MissingTarget, !self.require_targets.is_empty()),
            (TooLarge, self.max_size.is_some()),
            (DeniedAspect, !self.deny_aspects.is_empty()),
        ];
        let requested = requested
            .into_iter()
            .filter(|(_, is_on)| *is_on)
            .map(|(rule, _)| rule);
        [
            NoImages,
            UnresolvedImport,
            NoCode,
            BadMask,
            BadConstants,
            ConflictingKernels,
        ]
        .into_iter()
        .chain(requested)
        .collect()
    }
}

/// What [`check`] found.
#[derive(Debug, Default)]
pub struct Outcome {
    /// The kernels that were not excluded.
    pub kernels: Vec<Kernel>,
    /// By rule, then in the order of the inputs.
    pub findings: Vec<Finding>,
    /// The images that were too damaged to check.
    pub errors: Vec<image::Error>,
}

/// Checks `binaries`, which are taken to be all the parts of one program.
pub fn check(binaries: &[Binary], options: &Options) -> Outcome {
    // The only error that no pattern at all can give is that every kernel is excluded.
    let kernels = image::select_kernels(binaries, &[], &options.exclude).unwrap_or_default();
    let mut outcome = Outcome::default();
    outcome.findings.extend(inputs::check(binaries, options));
    let exports = imports::Exports::of(binaries);
    let wanted: FxHashSet<_> = kernels.iter().map(Kernel::symbol).collect();
    for binary in binaries {
        let included = binary
            .kernels()
            .iter()
            .filter(|kernel| wanted.contains(kernel.symbol()));
        let kernels = included.map(|kernel| (kernel.symbol(), kernel)).collect();
        let scope = Scope {
            options,
            exports: &exports,
            kernels,
        };
        let results: Vec<_> = binary
            .images()
            .par_iter()
            .map(|image| images::check(image, &scope))
            .collect();
        let mut variants = Vec::new();
        for result in results {
            match result {
                Ok(checked) => {
                    outcome.findings.extend(checked.findings);
                    variants.extend(checked.variants);
                }
                Err(error) => outcome.errors.push(error),
            }
        }
        outcome.findings.extend(conflicts::check(variants));
    }
    outcome.findings.sort_by_key(|finding| finding.rule);
    Outcome { kernels, ..outcome }
}

/// What the images of one input are checked against.
struct Scope<'a> {
    options: &'a Options,
    exports: &'a imports::Exports,
    /// The input's kernels that are not excluded, by symbol.
    kernels: FxHashMap<&'a str, &'a Kernel>,
}

impl<'a> Scope<'a> {
    fn kernels_of(&self, image: &Image) -> Vec<&'a Kernel> {
        image
            .kernels()
            .iter()
            .filter_map(|symbol| self.kernels.get(symbol.as_str()).copied())
            .collect()
    }
}

/// The target of an image, with its architecture if it names one.
pub(crate) fn target_of(image: &Image) -> String {
    match image.arch() {
        Some(arch) => format!("{} ({arch})", image.target()),
        None => image.target().to_owned(),
    }
}

/// A mask's bits as C++ writes them, so the first parameter is last.
pub(crate) fn mask_text(mask: Option<&Mask>) -> String {
    let Some(mask) = mask.filter(|mask| mask.eliminated().next().is_some()) else {
        return "none".into();
    };
    let bits = (0..mask.len())
        .rev()
        .map(|index| if mask.is_eliminated(index) { '1' } else { '0' });
    format!("0b{}", String::from_iter(bits))
}
