//! A kernel, and the four names that it goes by.

use std::fmt;
use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::naming::{self, Stem};
use super::{Image, Str};
use crate::text::escape;

/// A kernel of one or more images. Cheap to clone.
#[derive(Clone)]
pub struct Kernel(Arc<Inner>);

#[derive(Clone)]
struct Inner {
    symbol: Str,
    short: String,
    is_twin: bool,
    name: OnceLock<String>,
    images: SmallVec<[Arc<Image>; 2]>,
}

impl Kernel {
    /// The kernels of one file, with short names that are unique in it.
    pub(super) fn list(images: &[Arc<Image>]) -> Vec<Self> {
        let count = images.iter().map(|image| image.kernels().len()).sum();
        let mut holders: IndexMap<&Str, SmallVec<[Arc<Image>; 2]>, _> =
            IndexMap::with_capacity_and_hasher(count, FxBuildHasher);
        for image in images {
            for symbol in image.kernels() {
                let holders = holders.entry(symbol).or_default();
                if !holders.last().is_some_and(|last| Arc::ptr_eq(last, image)) {
                    holders.push(Arc::clone(image));
                }
            }
        }
        let symbols: Vec<&str> = holders.keys().map(|symbol| symbol.as_str()).collect();
        let stems: Vec<Stem> = symbols.iter().map(|symbol| Stem::of(symbol)).collect();
        let numbers = numbers(&symbols, &stems);
        let kernels = holders.into_iter().zip(stems).zip(numbers);
        let kernels = kernels.map(|(((symbol, images), stem), number)| Inner {
            symbol: symbol.clone(),
            short: stem.short(number),
            is_twin: stem.is_twin(),
            name: OnceLock::new(),
            images,
        });
        kernels.map(|inner| Self(Arc::new(inner))).collect()
    }

    /// Adds the images of the same kernel in another file.
    pub(super) fn merge(&mut self, other: &Self) {
        let images = &mut Arc::make_mut(&mut self.0).images;
        images.extend(other.images().iter().cloned());
    }

    /// The name in the image: `_ZTSN2ns5SaxpyE`.
    pub fn symbol(&self) -> &str {
        &self.0.symbol
    }

    /// The demangled name: `ns::Saxpy`.
    pub fn name(&self) -> &str {
        self.0.name.get_or_init(|| naming::demangle(self.symbol()))
    }

    /// A name that is unique in its file: `Saxpy`, `Saxpy.rounded` or `rms_norm#2`.
    pub fn short(&self) -> &str {
        &self.0.short
    }

    /// What its short name shares with the other instances of its template, and with its twin.
    pub fn template(&self) -> &str {
        self.short().split(['.', '#']).next().unwrap_or_default()
    }

    /// Eight hex digits that depend on the symbol alone.
    pub fn id(&self) -> String {
        format!("{:08x}", naming::id(self.symbol()))
    }

    /// Whether it is the copy of another kernel that DPC++ launches on a rounded-up range.
    pub fn is_twin(&self) -> bool {
        self.0.is_twin
    }

    /// The images that have it, in file order. Never empty.
    pub fn images(&self) -> &[Arc<Image>] {
        &self.0.images
    }
}

/// For each kernel that shares its stem, its place among those that do, from 1. They are ordered
/// by symbol, so that the order of linking does not matter, and shorter first, as numbers are.
fn numbers(symbols: &[&str], stems: &[Stem]) -> Vec<Option<usize>> {
    let mut groups: FxHashMap<Stem, SmallVec<[usize; 2]>> = FxHashMap::default();
    for (index, stem) in stems.iter().enumerate() {
        groups.entry(*stem).or_default().push(index);
    }
    let mut numbers = vec![None; stems.len()];
    for mut group in groups.into_values().filter(|group| group.len() > 1) {
        group.sort_unstable_by_key(|&index| (symbols[index].len(), symbols[index]));
        for (index, number) in group.into_iter().zip(1..) {
            numbers[index] = Some(number);
        }
    }
    numbers
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", escape(self.short()), self.id())
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({self})")
    }
}
