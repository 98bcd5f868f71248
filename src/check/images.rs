//! The rules that hold an image's properties against its code.

use std::cell::LazyCell;

use rustc_hash::{FxHashMap, FxHashSet};

use super::conflicts::{self, Variant};
use super::{Finding, Rule, Scope, aspects, imports};
use crate::container::property::in_set;
use crate::image::{
    self, Cause, Format, Image, Kernel, Properties, Property, SPEC_CONSTANTS, variable_name,
};
use crate::spirv::{self, Module};
use crate::text::counted;

const REBUILD: &str = "rebuild from clean with one compiler release: the image's properties and \
                       its code come from different builds";

/// One image, ready to be checked.
pub(super) struct Subject<'a> {
    pub image: &'a Image,
    pub properties: &'a Properties,
    /// Its code, if that is SPIR-V.
    pub module: Option<Module>,
    /// Its kernels that have code and are not excluded.
    pub kernels: Vec<&'a Kernel>,
}

#[derive(Default)]
pub(super) struct Checked<'a> {
    pub findings: Vec<Finding>,
    /// Its kernels whose names other images have too.
    pub variants: Vec<Variant<'a>>,
}

pub(super) fn check<'a>(image: &'a Image, scope: &Scope<'a>) -> Result<Checked<'a>, image::Error> {
    let mut kernels = scope.kernels_of(image);
    if kernels.is_empty() && !image.kernels().is_empty() {
        return Ok(Checked::default());
    }
    let properties = match image.properties() {
        Ok(properties) => properties,
        Err(error) => {
            let constant = constant_at_fault(image, &error).ok_or(error)?;
            let cause = format!(
                "the constant `{}` does not fit the image's default values",
                variable_name(&constant.key)
            );
            let finding = Finding::new(Rule::BadConstants, cause, REBUILD);
            return Ok(Checked {
                findings: vec![finding.in_image(image).for_kernels(kernels)],
                ..Checked::default()
            });
        }
    };
    // Decompressing also tells the format, and finds damage to any kind of code.
    let code = image.code()?;
    let module = (image.format() == Format::Spirv).then(|| Module::parse(code));
    let module = module
        .transpose()
        .map_err(|error| image.spirv_error(error))?;

    let mut findings = no_code(image, module.as_ref(), &mut kernels);
    let subject = Subject {
        image,
        properties,
        module,
        kernels,
    };
    let mut judge = || -> spirv::Result<_> {
        findings.extend(subject.bad_masks()?);
        findings.extend(subject.bad_constants()?);
        findings.extend(imports::check(&subject, scope.exports)?);
        findings.extend(aspects::check(&subject, &scope.options.deny_aspects)?);
        conflicts::variants(&subject, scope.options.deny_different_bodies)
    };
    let variants = judge().map_err(|error| image.spirv_error(error))?;
    Ok(Checked {
        findings: findings
            .into_iter()
            .map(|finding| finding.in_image(image))
            .collect(),
        variants,
    })
}

/// The specialization constant that the image's properties could not be read for, if it was one.
fn constant_at_fault<'a>(image: &'a Image, error: &image::Error) -> Option<&'a Property> {
    let Cause::Parse(cause) = &*error.cause else {
        return None;
    };
    in_set(image.property_sets().ok()?, SPEC_CONSTANTS)
        .find(|constant| constant.offset == cause.offset)
}

/// Leaves in `kernels` those that have code.
fn no_code(image: &Image, module: Option<&Module>, kernels: &mut Vec<&Kernel>) -> Vec<Finding> {
    let has_code = |kernel: &Kernel| match module {
        Some(module) => {
            let entry = module.entry_point(kernel.symbol());
            entry
                .and_then(|entry| module.function(entry.function))
                .is_ok_and(|function| !function.is_declaration())
        }
        None => image.size() > 0,
    };
    // Older compilers list exported functions as entries, with nothing to tell them from kernels.
    let exports =
        LazyCell::new(|| FxHashSet::from_iter(module.into_iter().flat_map(Module::exports)));
    let missing = kernels
        .extract_if(.., |kernel| !has_code(kernel))
        .filter(|kernel| !exports.contains(kernel.symbol()));
    let finding = Finding::new(
        Rule::NoCode,
        "the image lists the kernel, but has no code for it",
        REBUILD,
    );
    missing
        .map(|kernel| finding.clone().for_kernels([kernel]))
        .collect()
}

impl<'a> Subject<'a> {
    /// The kernels that pass `test`, or all of them if the code is not SPIR-V.
    pub fn kernels_where(
        &self,
        test: impl Fn(&Module, &str) -> spirv::Result<bool>,
    ) -> spirv::Result<Vec<&'a Kernel>> {
        let mut passing = Vec::new();
        for &kernel in &self.kernels {
            if self
                .module
                .as_ref()
                .map_or(Ok(true), |module| test(module, kernel.symbol()))?
            {
                passing.push(kernel);
            }
        }
        Ok(passing)
    }

    fn bad_masks(&self) -> spirv::Result<Vec<Finding>> {
        let mut findings = Vec::new();
        for &kernel in &self.kernels {
            let (Some(module), Some(mask)) = (&self.module, self.properties.mask(kernel.symbol()))
            else {
                continue;
            };
            let taken = module.parameter_count(kernel.symbol())?;
            if taken != mask.live_count() {
                let cause = format!(
                    "its mask leaves {} of {}, but its code takes {taken}",
                    mask.live_count(),
                    counted(mask.len(), "parameter")
                );
                findings.push(Finding::new(Rule::BadMask, cause, REBUILD).for_kernels([kernel]));
            }
        }
        Ok(findings)
    }

    fn bad_constants(&self) -> spirv::Result<Vec<Finding>> {
        let constants = &self.properties.spec_constants;
        let mut findings = Vec::new();
        let (needed, stored) = (
            constants
                .iter()
                .map(|constant| constant.size)
                .sum::<usize>(),
            self.properties.spec_defaults.len(),
        );
        if !constants.is_empty() && needed != stored {
            let cause = format!(
                "the constants take {}, but their defaults take {stored}",
                counted(needed, "byte")
            );
            let users = self.kernels_where(|module, kernel| {
                Ok(!module.identity(kernel)?.spec_ids.is_empty())
            })?;
            findings.push(Finding::new(Rule::BadConstants, cause, REBUILD).for_kernels(users));
        }
        let Some(module) = self.module.as_ref().filter(|_| !constants.is_empty()) else {
            return Ok(findings);
        };
        let types: FxHashMap<_, _> = module
            .spec_constants()
            .into_iter()
            .map(|constant| (constant.id, constant.ty))
            .collect();
        for constant in constants {
            let mut typed = constant
                .leaves
                .iter()
                .filter_map(|leaf| Some((leaf, types.get(&leaf.id)?)));
            if let Some((leaf, ty)) = typed.find(|(leaf, ty)| ty.size() != leaf.size as u64) {
                let cause = format!(
                    "the default of `{}` has {} where the code has an {ty}",
                    constant.name,
                    counted(leaf.size, "byte")
                );
                let users = self.kernels_where(|module, kernel| {
                    Ok(module.identity(kernel)?.spec_ids.contains(&leaf.id))
                })?;
                findings.push(Finding::new(Rule::BadConstants, cause, REBUILD).for_kernels(users));
            }
        }
        Ok(findings)
    }
}
