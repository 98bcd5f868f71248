//! Opens the files that a command names, and picks kernels from them.

use std::fmt::Display;
use std::path::PathBuf;

use offload::image::{self, Binary, Image, Kernel};

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use crate::exit::{Exit, print_error};

/// How many bad images are named. Damage to a long list repeats itself.
const ERRORS_SHOWN: usize = 20;
const PARALLEL_BYTES: u64 = 1 << 20;

/// The flags that pick kernels.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct Patterns {
    /// Only these kernels: a symbol, name, short name or id, or a glob over names
    #[arg(short, long, value_name = "PATTERN")]
    pub kernel: Vec<String>,
    /// Leave out these kernels
    #[arg(long, value_name = "PATTERN")]
    pub exclude: Vec<String>,
}

impl Patterns {
    /// Whether neither flag was given.
    pub fn is_empty(&self) -> bool {
        self.kernel.is_empty() && self.exclude.is_empty()
    }

    /// The kernels that the flags pick: all of them when neither was given.
    pub fn select(&self, binaries: &[Binary]) -> anyhow::Result<Vec<Kernel>> {
        Ok(image::select_kernels(
            binaries,
            &self.kernel,
            &self.exclude,
        )?)
    }
}

/// Opens every file. Any damage is an error, and so is finding no image in any of them.
pub fn open(paths: &[PathBuf]) -> anyhow::Result<Vec<Binary>> {
    let binaries = paths
        .iter()
        .map(|path| Binary::open(path)?.intact())
        .collect::<Result<Vec<_>, _>>()?;
    require_images(&binaries)?;
    Ok(binaries)
}

/// Files for a command that reports on what it can read, and then names what it cannot.
pub struct Inputs {
    pub binaries: Vec<Binary>,
    unopened: Vec<image::Error>,
}

/// The symbols of the kernels that some patterns pick.
pub struct Selection(FxHashSet<String>);

impl Selection {
    pub fn contains(&self, symbol: &str) -> bool {
        self.0.contains(symbol)
    }
}

impl Inputs {
    pub fn open(paths: &[PathBuf]) -> Self {
        let (mut binaries, mut unopened) = (Vec::new(), Vec::new());
        for path in paths {
            match Binary::open(path) {
                Ok(binary) => binaries.push(binary),
                Err(error) => unopened.push(error),
            }
        }
        Self { binaries, unopened }
    }

    /// What `patterns` pick, or `None` when there are no patterns or no images.
    pub fn select(&self, patterns: &Patterns) -> anyhow::Result<Option<Selection>> {
        if patterns.is_empty() || require_images(&self.binaries).is_err() {
            return Ok(None);
        }
        // The kernel may be missing because its image is bad.
        let kernels = patterns
            .select(&self.binaries)
            .inspect_err(|_| _ = self.print_errors([]))?;
        Ok(Some(Selection(
            kernels.iter().map(|it| it.symbol().to_owned()).collect(),
        )))
    }

    /// Prints what is wrong with the files, `damage` included, and gives the command's outcome.
    pub fn finish<'a>(
        &'a self,
        damage: impl IntoIterator<Item = &'a image::Error>,
    ) -> anyhow::Result<Exit> {
        match self.print_errors(damage) {
            Exit::Done => require_images(&self.binaries).map(|()| Exit::Done),
            exit => Ok(exit),
        }
    }

    fn print_errors<'a>(&'a self, damage: impl IntoIterator<Item = &'a image::Error>) -> Exit {
        let known = self
            .unopened
            .iter()
            .chain(self.binaries.iter().flat_map(Binary::errors));
        print_errors(&known.chain(damage).collect::<Vec<_>>())
    }
}

/// `work` on each image, in order. Uses every core when there is enough code to pay for them.
pub fn map_images<'a, T: Send>(
    images: &[&'a Image],
    work: impl Fn(&'a Image) -> T + Sync,
) -> Vec<T> {
    if images.iter().map(|image| image.size()).sum::<u64>() < PARALLEL_BYTES {
        return images.iter().map(|image| work(image)).collect();
    }
    images
        .par_iter()
        .with_max_len(1)
        .map(|image| work(image))
        .collect()
}

/// Prints errors, and gives the code that they end the command with.
pub fn print_errors(errors: &[impl Display]) -> Exit {
    for error in errors.iter().take(ERRORS_SHOWN) {
        print_error(&format!("{error:#}"));
    }
    if errors.len() > ERRORS_SHOWN {
        print_error(&format!("and {} more", errors.len() - ERRORS_SHOWN));
    }
    if errors.is_empty() {
        Exit::Done
    } else {
        Exit::BadInput
    }
}

/// Fails with `Exit::No` when none of the files has an image.
pub fn require_images(binaries: &[Binary]) -> anyhow::Result<()> {
    image::require_images(binaries).map_err(|error| Exit::No.because(error))
}
