//! Compares two builds kernel by kernel, not byte by byte.

mod pairing;
mod survey;

use schemars::JsonSchema;
use serde::Serialize;

use self::survey::{Facts, Item};
use crate::image::{self, Binary};

/// How the device code of one build differs from that of another.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Diff {
    /// The old build.
    pub old: Totals,
    /// The new build.
    pub new: Totals,
    /// Only in the new build.
    pub added: Vec<Entry>,
    /// Only in the old build.
    pub removed: Vec<Entry>,
    /// The same under another symbol.
    pub renamed: Vec<Pair>,
    /// Not the same, whether or not the symbol is.
    pub changed: Vec<Pair>,
    /// How many are the same, symbol and all.
    pub unchanged: usize,
}

/// The size of one build.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Totals {
    /// Its path.
    pub path: String,
    /// How many images it has.
    pub images: usize,
    /// How many kernels it has.
    pub kernels: usize,
    /// The bytes of all its images, decompressed.
    pub size: u64,
}

/// A kernel of one build, or a function or variable that it exports to other images.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Entry {
    /// Its name in the image.
    pub symbol: String,
    /// A kernel's short name, or an export's demangled one.
    pub short: String,
    /// A kernel's id. An export has none.
    pub id: Option<String>,
    /// The bytes of SPIR-V that it reaches, without debug information. Null for native code.
    pub size: Option<u64>,
}

/// One kernel in both builds.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Pair {
    /// In the old build.
    pub old: Entry,
    /// In the new build.
    pub new: Entry,
    /// What differs, apart from the symbol.
    pub changes: Vec<Change>,
}

/// One way in which a kernel differs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Change {
    /// What differs.
    pub what: What,
    /// What it was. Code is given by its digest.
    pub old: String,
    /// What it is.
    pub new: String,
}

/// What can differ in a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum What {
    /// What it computes.
    Code,
    /// The bytes that it reaches.
    Size,
    /// What a launch passes.
    Parameters,
    /// Which parameters were eliminated.
    Mask,
    /// The names and defaults of the specialization constants that it reads.
    Constants,
    /// Its image's aspects and group sizes.
    Requirements,
    /// The targets that it is compiled for.
    Targets,
}

impl std::fmt::Display for What {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl Diff {
    /// Compares two builds.
    pub fn of(old: &Binary, new: &Binary) -> Result<Self, image::Error> {
        let (before, after) = rayon::join(|| survey::items(old), || survey::items(new));
        let (before, after) = (before?, after?);
        let pairs = pairing::pair(&before, &after);
        let entries = |items: Vec<&Item>| items.into_iter().map(Item::entry).collect();
        let mut diff = Self {
            old: Totals::of(old),
            new: Totals::of(new),
            added: entries(pairs.added),
            removed: entries(pairs.removed),
            ..Self::default()
        };
        for (old, new) in pairs.both {
            let list = match old.facts == new.facts {
                true if old.symbol == new.symbol => {
                    diff.unchanged += 1;
                    continue;
                }
                true => &mut diff.renamed,
                false => &mut diff.changed,
            };
            list.push(Pair {
                old: old.entry(),
                new: new.entry(),
                changes: changes(&old.facts, &new.facts),
            });
        }
        Ok(diff)
    }

    /// Whether no kernel was added, removed, renamed or changed.
    pub fn is_empty(&self) -> bool {
        self.added.is_empty()
            && self.removed.is_empty()
            && self.renamed.is_empty()
            && self.changed.is_empty()
    }
}

impl Totals {
    fn of(binary: &Binary) -> Self {
        Self {
            path: binary.path().to_string_lossy().into(),
            images: binary.images().len(),
            kernels: binary.kernels().len(),
            size: binary.images().iter().map(|image| image.size()).sum(),
        }
    }
}

fn changes(old: &Facts, new: &Facts) -> Vec<Change> {
    let texts = |facts: &Facts| {
        [
            (What::Code, facts.code.to_string()),
            (
                What::Size,
                facts.size.map_or("unknown".into(), |size| size.to_string()),
            ),
            (What::Parameters, facts.parameters.clone()),
            (What::Mask, facts.mask.clone()),
            (What::Constants, facts.constants.clone()),
            (What::Requirements, facts.requirements.clone()),
            (What::Targets, facts.targets.clone()),
        ]
    };
    let all = texts(old)
        .into_iter()
        .zip(texts(new))
        .map(|((what, old), (_, new))| Change { what, old, new });
    all.filter(|change| change.old != change.new).collect()
}
