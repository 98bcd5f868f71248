//! The recording's code: a file for each image, sliced to the kernels that were launched.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;

use super::Result;
use super::folder::Folder;
use super::kernel::{Kernel, Unit};
use crate::image::{Binary, find_kernel, write_syclbin};

/// Room for a SYCLBIN's headers and properties.
const WRAPPING_BYTES: usize = 8 << 10;
const MAX_STEM_CHARS: usize = 60;

/// A unit, and one of its kernels.
pub(super) type KernelIndex = (usize, usize);

#[derive(Default)]
pub(super) struct Images {
    /// Each unit, with its kernels' short names by symbol.
    units: IndexMap<blake3::Hash, (Arc<Unit>, IndexMap<String, String>)>,
}

pub(super) struct Written {
    pub files: Vec<PathBuf>,
    /// How a step names each kernel, with its file where the name alone is not enough.
    pub names: HashMap<KernelIndex, (String, Option<PathBuf>)>,
}

impl Images {
    pub fn find(&self, kernel: &Kernel) -> Option<KernelIndex> {
        let (unit, _, (_, kernels)) = self.units.get_full(&kernel.unit_key)?;
        Some((unit, kernels.get_index_of(&kernel.created.symbol)?))
    }

    /// The most that adding `kernel` costs.
    pub fn added_bytes(&self, kernel: &Kernel) -> usize {
        self.find(kernel)
            .map_or(kernel.code_bytes + WRAPPING_BYTES, |_| 0)
    }

    pub fn add(&mut self, kernel: &Kernel) -> KernelIndex {
        let entry = self.units.entry(kernel.unit_key);
        let unit = entry.index();
        let (_, kernels) = entry.or_insert_with(|| (Arc::clone(&kernel.unit), IndexMap::new()));
        (
            unit,
            kernels
                .insert_full(kernel.created.symbol.clone(), kernel.created.short.clone())
                .0,
        )
    }

    pub fn write(&self, folder: &mut Folder) -> Result<Written> {
        let (mut files, mut binaries, mut taken) = (Vec::new(), Vec::new(), HashSet::new());
        for (unit, kernels) in self.units.values() {
            let (extension, contents) =
                contents(unit, &Vec::from_iter(kernels.keys().map(String::as_str)))?;
            let file = file_name(&kernels[0], extension, &mut taken);
            folder.write(file.as_ref(), &contents)?;
            let is_source = matches!(**unit, Unit::Source(_));
            binaries.push(if is_source {
                None
            } else {
                Some(Binary::from_bytes(&file, contents)?)
            });
            files.push(PathBuf::from(file));
        }
        let mut names = HashMap::new();
        for (unit, (_, kernels)) in self.units.values().enumerate() {
            for (index, symbol) in kernels.keys().enumerate() {
                // Short names are numbered within a file, so slicing changes them.
                let kernel = binaries[unit]
                    .iter()
                    .flat_map(Binary::kernels)
                    .find(|kernel| kernel.symbol() == symbol);
                let name = kernel.map_or(symbol.as_str(), |kernel| kernel.short());
                let is_enough = files.len() == 1 || names_only(name, symbol, &binaries);
                names.insert(
                    (unit, index),
                    (name.to_owned(), (!is_enough).then(|| files[unit].clone())),
                );
            }
        }
        Ok(Written { files, names })
    }
}

fn contents(unit: &Unit, symbols: &[&str]) -> Result<(&'static str, Vec<u8>)> {
    let (image, code) = match unit {
        Unit::Source(source) => return Ok(("cl", source.to_vec())),
        Unit::Native(image) => (image, image.code()?),
        Unit::Spirv(image, module) => (
            image,
            module
                .slice(symbols)
                .map_err(|error| image.spirv_error(error))?
                .bytes()
                .clone(),
        ),
    };
    Ok(("syclbin", write_syclbin(image, symbols, &code)?))
}

/// Whether `name` means this kernel, in one image, among all the files. OpenCL C may hold any name.
fn names_only(name: &str, symbol: &str, binaries: &[Option<Binary>]) -> bool {
    binaries.iter().all(Option::is_some)
        && find_kernel(binaries.iter().flatten(), name)
            .is_ok_and(|kernel| kernel.symbol() == symbol && kernel.images().len() == 1)
}

/// A new name that recalls `kernel`, whose own may hold any character.
fn file_name(kernel: &str, extension: &str, taken: &mut HashSet<String>) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
    let stem: String = kernel
        .chars()
        .take_while(|c| *c != '#')
        .take(MAX_STEM_CHARS)
        .map(plain)
        .collect();
    let candidates = (1..).map(|number| match number {
        1 => format!("{stem}.{extension}"),
        _ => format!("{stem}-{number}.{extension}"),
    });
    let name = candidates
        .into_iter()
        .find(|name| !taken.contains(name))
        .expect("numbers do not run out");
    taken.insert(name.clone());
    name
}
