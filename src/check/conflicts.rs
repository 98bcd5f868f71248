//! Finds one kernel name that stands for different kernels in one file.

use indexmap::IndexMap;

use super::images::Subject;
use super::{Finding, Rule, mask_text, target_of};
use crate::image::{Image, Kernel};
use crate::spirv::{self, Digest};

const FIX: &str = "give each kernel a name of its own, or compile every use of it from one source \
                   with the same flags: a launch may get either";

/// One image's kernel of a name that several images have.
pub(super) struct Variant<'a> {
    kernel: &'a Kernel,
    image: &'a Image,
    /// The runtime tells an image with its constants built in from the one that it was copied from.
    is_baked: bool,
    mask: String,
    /// Known for SPIR-V only, as is the body.
    parameters: Option<String>,
    body: Option<Digest>,
}

pub(super) fn variants<'a>(
    subject: &Subject<'a>,
    with_bodies: bool,
) -> spirv::Result<Vec<Variant<'a>>> {
    let repeated = subject
        .kernels
        .iter()
        .filter(|kernel| kernel.images().len() > 1);
    let variants = repeated.map(|&kernel| {
        let (module, symbol) = (subject.module.as_ref(), kernel.symbol());
        let identity = module
            .filter(|_| with_bodies)
            .map(|module| module.identity(symbol))
            .transpose()?;
        Ok(Variant {
            kernel,
            image: subject.image,
            is_baked: subject.properties.spec_constants_baked,
            mask: mask_text(subject.properties.mask(symbol)),
            parameters: module
                .map(|module| module.signature(symbol))
                .transpose()?
                .map(|signature| signature.to_string()),
            body: identity.map(|identity| identity.digest),
        })
    });
    variants.collect()
}

pub(super) fn check(variants: Vec<Variant>) -> Vec<Finding> {
    let mut rivals: IndexMap<_, Vec<_>> = IndexMap::new();
    for variant in variants {
        let key = (
            variant.kernel.symbol(),
            variant.image.member(),
            target_of(variant.image),
            variant.is_baked,
        );
        rivals.entry(key).or_default().push(variant);
    }
    rivals
        .values()
        .filter_map(|rivals| conflict(rivals))
        .collect()
}

fn conflict(rivals: &[Variant]) -> Option<Finding> {
    let (first, others) = rivals.split_first()?;
    let differing = |what: &str, of: for<'a> fn(&'a Variant) -> Option<&'a String>| {
        let ours = of(first)?;
        others.iter().find_map(|other| {
            let theirs = of(other).filter(|theirs| *theirs != ours)?;
            Some((
                Rule::ConflictingKernels,
                format!(
                    "it has {what} {ours} here, but {theirs} in image {}",
                    other.image.index()
                ),
            ))
        })
    };
    let different_body = || {
        let other = others
            .iter()
            .find(|other| other.body.zip(first.body).is_some_and(|(a, b)| a != b))?;
        Some((
            Rule::DifferentBodies,
            format!(
                "its code is not the same as in image {}",
                other.image.index()
            ),
        ))
    };
    let (rule, cause) = differing("the parameters", |variant| variant.parameters.as_ref())
        .or_else(|| differing("the mask", |variant| Some(&variant.mask)))
        .or_else(different_body)?;
    Some(
        Finding::new(rule, cause, FIX)
            .in_image(first.image)
            .for_kernels([first.kernel]),
    )
}
