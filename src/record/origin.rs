//! Finds the image that a program was made from. The driver gets only its code, but masks and the
//! names of constants are in the file around it.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use indexmap::IndexSet;

use super::Options;
use super::protocol::Form;
use crate::build::Catalog;
use crate::image::{Binary, Image, Kernel, glob_matches, select_kernels};

/// What the driver was given for one program, before any linking.
#[derive(Clone)]
pub(super) struct Part {
    pub form: Form,
    pub code: Bytes,
    pub hash: blake3::Hash,
    /// The process's executable and libraries, the likeliest first.
    files: Arc<[PathBuf]>,
    /// By `SpecId`.
    pub constants: BTreeMap<u32, Vec<u8>>,
    pub options: String,
}

impl Part {
    /// `address` is where `code` lay in the process that `maps` describes.
    pub fn new(form: Form, code: Vec<u8>, address: usize, maps: &[u8]) -> Self {
        let mappings = || maps.split(|byte| *byte == b'\n').filter_map(Mapping::parse);
        let holder = mappings().filter(|mapping| (mapping.start..mapping.end).contains(&address));
        let files: IndexSet<_> = holder
            .chain(mappings().filter(|mapping| mapping.executable))
            .map(|mapping| mapping.file)
            .collect();
        Self {
            form,
            hash: blake3::hash(&code),
            code: code.into(),
            files: files.into_iter().map(Path::to_owned).collect(),
            constants: BTreeMap::new(),
            options: String::new(),
        }
    }
}

/// A line of `/proc/self/maps` that names a file.
struct Mapping<'a> {
    start: usize,
    end: usize,
    executable: bool,
    file: &'a Path,
}

impl<'a> Mapping<'a> {
    fn parse(line: &'a [u8]) -> Option<Self> {
        let (fields, file) = line.split_at(line.iter().position(|byte| *byte == b'/')?);
        let (start, rest) = str::from_utf8(fields).ok()?.split_once('-')?;
        let (end, permissions) = rest.split_once(' ')?;
        Some(Self {
            start: usize::from_str_radix(start, 16).ok()?,
            end: usize::from_str_radix(end, 16).ok()?,
            executable: permissions.as_bytes().get(2) == Some(&b'x'),
            file: OsStr::from_bytes(file).as_ref(),
        })
    }
}

/// An image, and the file that it is in.
#[derive(Clone)]
pub(super) struct Origin {
    /// Holds that one file, and is shared by all its images.
    pub catalog: Arc<Catalog>,
    pub image: Arc<Image>,
}

impl Origin {
    /// The kernel with this symbol, if it is in the image.
    pub fn kernel(&self, symbol: &str) -> Option<&Kernel> {
        self.image
            .kernels()
            .iter()
            .find(|own| own.as_str() == symbol)?;
        self.catalog
            .binaries()
            .iter()
            .flat_map(Binary::kernels)
            .find(|kernel| kernel.symbol() == symbol)
    }

    /// Whether one of `patterns` means `kernel`, or the kernel that it is the twin of.
    pub fn matches(&self, kernel: &Kernel, patterns: &[String]) -> bool {
        let names = [kernel.symbol(), kernel.short(), kernel.name(), &kernel.id()];
        let may_match = |pattern: &String| {
            names
                .iter()
                .any(|name| name == pattern || glob_matches(pattern, name))
        };
        // A twin's names hold those of its kernel, but not its id, symbol or number.
        let is_label = |pattern: &String| {
            u32::from_str_radix(pattern, 16).is_ok()
                || pattern.starts_with("_Z")
                || pattern.contains('#')
        };
        // An exact match elsewhere in the file wins over a glob, but asking costs far more.
        if !patterns
            .iter()
            .any(|pattern| may_match(pattern) || kernel.is_twin() && is_label(pattern))
        {
            return false;
        }
        let others = select_kernels(self.catalog.binaries(), &[], patterns).unwrap_or_default();
        others.iter().all(|other| other.symbol() != kernel.symbol())
    }
}

impl Options {
    /// Whether to record a kernel, given whether it `matches` some patterns.
    pub(super) fn picks(&self, matches: impl Fn(&[String]) -> bool) -> bool {
        (self.kernels.is_empty() || matches(&self.kernels))
            && (self.excludes.is_empty() || !matches(&self.excludes))
    }
}

/// Remembers the files opened and the images found.
#[derive(Default)]
pub(super) struct Origins {
    catalogs: HashMap<PathBuf, Option<Arc<Catalog>>>,
    found: HashMap<blake3::Hash, Option<Origin>>,
}

impl Origins {
    /// The image of `part`. Code that is in none of the process's files is an image by itself.
    pub fn find(&mut self, part: &Part) -> Option<Origin> {
        if part.form == Form::Source {
            return None;
        }
        let catalog_of = |binary| Arc::new(Catalog::new(vec![binary]));
        let search = || {
            let mut catalogs = part.files.iter().filter_map(|file| {
                let open = || Binary::open(file).ok().map(catalog_of);
                self.catalogs
                    .entry(file.clone())
                    .or_insert_with(open)
                    .clone()
            });
            let alone = || {
                let binary = Binary::from_bytes("the program", part.code.clone()).ok()?;
                image_with(&part.code, catalog_of(binary))
            };
            catalogs
                .find_map(|catalog| image_with(&part.code, catalog))
                .or_else(alone)
        };
        self.found.entry(part.hash).or_insert_with(search).clone()
    }
}

fn image_with(code: &Bytes, catalog: Arc<Catalog>) -> Option<Origin> {
    let binary = catalog.binaries().first()?;
    let has_code = |image: &&Arc<Image>| {
        image.size() == code.len() as u64 && image.code().is_ok_and(|own| own == code)
    };
    let image = Arc::clone(binary.images().iter().find(has_code)?);
    // Naming the kernels is part of the work that is done while the program builds.
    binary.kernels();
    Some(Origin { catalog, image })
}
