//! Reduces a build to what can be compared: facts about each kernel that no rebuild disturbs.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::Entry;
use crate::check::{mask_text, target_of};
use crate::image::{
    self, Binary, Format, Image, Kernel, Properties, Requirements, SpecConstant, demangle,
};
use crate::spirv::{self, Digest, Module};

/// A kernel, or an export.
pub(super) struct Item<'a> {
    pub symbol: &'a str,
    kernel: Option<&'a Kernel>,
    pub facts: Facts,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Facts {
    pub code: Digest,
    /// Known for SPIR-V only.
    pub size: Option<u64>,
    pub parameters: String,
    pub mask: String,
    pub constants: String,
    pub requirements: String,
    pub targets: String,
}

impl Item<'_> {
    pub fn entry(&self) -> Entry {
        Entry {
            symbol: self.symbol.into(),
            short: self
                .kernel
                .map_or_else(|| demangle(self.symbol), |kernel| kernel.short().into()),
            id: self.kernel.map(Kernel::id),
            size: self.facts.size,
        }
    }

    /// What the lambdas of one function have in common: the short name without its number.
    pub fn family(&self) -> Option<&str> {
        self.kernel?.short().split('#').next()
    }
}

/// The kernels and exports of a build, in order of symbol.
pub(super) fn items(binary: &Binary) -> Result<Vec<Item<'_>>, image::Error> {
    let by_image: Vec<_> = binary
        .images()
        .par_iter()
        .map(|image| survey(image))
        .collect();
    let mut by_symbol: BTreeMap<&str, Vec<Facts>> = BTreeMap::new();
    for found in by_image {
        for (symbol, facts) in found? {
            by_symbol.entry(symbol).or_default().push(facts);
        }
    }
    let kernels: FxHashMap<_, _> = binary
        .kernels()
        .iter()
        .map(|kernel| (kernel.symbol(), kernel))
        .collect();
    let item = |(symbol, facts)| Item {
        symbol,
        kernel: kernels.get(symbol).copied(),
        facts: combine(facts),
    };
    Ok(by_symbol.into_iter().map(item).collect())
}

/// The facts of one symbol's images, whatever their order and however often one is repeated.
fn combine(mut all: Vec<Facts>) -> Facts {
    fn distinct(all: &[Facts], of: fn(&Facts) -> &str) -> String {
        Vec::from_iter(all.iter().map(of).collect::<BTreeSet<_>>()).join(" | ")
    }
    let targets = distinct(&all, |facts| &facts.targets);
    // Native code can only be compared an image at a time, so SPIR-V speaks for it where it can.
    if all.iter().any(|facts| facts.size.is_some()) {
        all.retain(|facts| facts.size.is_some());
    }
    let bodies = Vec::from_iter(
        all.iter()
            .map(|facts| facts.code.0)
            .collect::<BTreeSet<_>>(),
    );
    Facts {
        code: if let [only] = bodies[..] {
            Digest(only)
        } else {
            Digest::of(bodies.as_flattened())
        },
        size: all.iter().filter_map(|facts| facts.size).max(),
        parameters: distinct(&all, |facts| &facts.parameters),
        mask: distinct(&all, |facts| &facts.mask),
        constants: distinct(&all, |facts| &facts.constants),
        requirements: distinct(&all, |facts| &facts.requirements),
        targets,
    }
}

fn survey(image: &Image) -> Result<Vec<(&str, Facts)>, image::Error> {
    let (code, properties) = (image.code()?, image.properties()?);
    if image.format() != Format::Spirv {
        return Ok(survey_native(image, properties, &code));
    }
    let found = Module::parse(code).and_then(|module| survey_spirv(image, properties, &module));
    found.map_err(|error| image.spirv_error(error))
}

fn survey_spirv<'a>(
    image: &'a Image,
    properties: &'a Properties,
    module: &Module,
) -> spirv::Result<Vec<(&'a str, Facts)>> {
    let exports = LazyCell::new(|| FxHashMap::from_iter(module.exported()));
    let types = LazyCell::new(|| {
        FxHashMap::from_iter(
            module
                .spec_constants()
                .into_iter()
                .map(|constant| (constant.id, constant.ty)),
        )
    });
    let blank = blank(image, properties);
    let symbols = image
        .kernels()
        .iter()
        .chain(&properties.exports)
        .map(|symbol| symbol.as_str());
    let found = symbols.map(|symbol| {
        let (identity, parameters) = match module.entry_point(symbol) {
            Ok(_) => (
                module.identity(symbol)?,
                module.signature(symbol)?.to_string(),
            ),
            Err(_) => match exports.get(symbol) {
                Some(&id) => (module.identity_of(id), blank.parameters.clone()),
                None => {
                    return Ok((
                        symbol,
                        Facts {
                            code: Digest::of(symbol.as_bytes()),
                            size: Some(0),
                            ..blank.clone()
                        },
                    ));
                }
            },
        };
        let is_read = |constant: &&SpecConstant| {
            constant
                .leaves
                .iter()
                .any(|leaf| identity.spec_ids.contains(&leaf.id))
        };
        let constants: Vec<_> = properties.spec_constants.iter().filter(is_read).collect();
        let facts = Facts {
            // Where no property names the constants, nothing else would tell of a changed default.
            code: if constants.is_empty() {
                identity.digest
            } else {
                identity.code
            },
            size: Some(identity.size),
            parameters,
            mask: mask_text(properties.mask(symbol)),
            constants: constants_text(constants.into_iter(), |id| types.get(&id).copied()),
            ..blank.clone()
        };
        Ok((symbol, facts))
    });
    found.collect()
}

fn survey_native<'a>(
    image: &'a Image,
    properties: &'a Properties,
    code: &[u8],
) -> Vec<(&'a str, Facts)> {
    let whole = digest_without_unique_prefixes(code);
    let blank = Facts {
        constants: constants_text(properties.spec_constants.iter(), |_| None),
        ..blank(image, properties)
    };
    let facts = |symbol: &'a str| {
        let code = Digest::of(&[&whole.0, symbol.as_bytes()].concat());
        (
            symbol,
            Facts {
                code,
                mask: mask_text(properties.mask(symbol)),
                ..blank.clone()
            },
        )
    };
    image
        .kernels()
        .iter()
        .chain(&properties.exports)
        .map(|symbol| facts(symbol))
        .collect()
}

/// The facts that hold for all of an image.
fn blank(image: &Image, properties: &Properties) -> Facts {
    Facts {
        code: Digest([0; 32]),
        size: None,
        parameters: "unknown".into(),
        mask: mask_text(None),
        constants: list(Vec::new()),
        requirements: requirements_text(&properties.requirements),
        targets: target_of(image),
    }
}

/// Each compilation draws the digits of the `uid` in its internal names anew.
fn digest_without_unique_prefixes(code: &[u8]) -> Digest {
    const DIGITS: usize = 16;
    let mut hasher = blake3::Hasher::new();
    let mut done = 0;
    for start in memchr::memmem::find_iter(code, b"uid").map(|found| found + b"uid".len()) {
        if code
            .get(start..start + DIGITS)
            .is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit))
        {
            hasher.update(&code[done..start]);
            done = start + DIGITS;
        }
    }
    Digest(hasher.update(&code[done..]).finalize().into())
}

fn constants_text<'a>(
    constants: impl Iterator<Item = &'a SpecConstant>,
    type_of: impl Fn(u32) -> Option<spirv::Scalar>,
) -> String {
    let text = |constant: &SpecConstant| {
        let leaves = constant.leaves.iter().map(|leaf| {
            let bytes = &constant.default[leaf.offset..][..leaf.size];
            type_of(leaf.id)
                .and_then(|ty| ty.text(bytes))
                .unwrap_or_else(|| format!("bytes {}", hex::encode(bytes)))
        });
        match &leaves.collect::<Vec<_>>()[..] {
            [only] => format!("{} = {only}", constant.name),
            leaves => format!("{} = [{}]", constant.name, leaves.join(", ")),
        }
    };
    list(constants.map(text).collect())
}

fn requirements_text(requirements: &Requirements) -> String {
    let mut items: Vec<_> = requirements
        .aspects
        .iter()
        .map(ToString::to_string)
        .collect();
    items.extend(
        requirements
            .sycl_group_size()
            .map(|size| format!("groups of {size:?}")),
    );
    items.extend(
        requirements
            .sub_group_size
            .map(|size| format!("sub-groups of {size}")),
    );
    list(items)
}

fn list(mut items: Vec<String>) -> String {
    items.sort_unstable();
    if items.is_empty() {
        "none".into()
    } else {
        items.join(", ")
    }
}
