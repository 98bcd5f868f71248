//! Opens the files that a command names, and picks kernels from them.

use std::path::PathBuf;

use anyhow::anyhow;
use offload::image::{self, Binary, Kernel};
use offload::text::escape;

use crate::exit::{Exit, print_error};

/// How many bad images of one file are named. Damage to a long list repeats itself.
const ERRORS_SHOWN: usize = 20;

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
        .map(Binary::open)
        .collect::<Result<Vec<_>, _>>()?;
    if let Some(error) = binaries.iter().flat_map(Binary::errors).next() {
        return Err(error.clone().into());
    }
    require_images(&binaries)?;
    Ok(binaries)
}

/// Opens the files that can be opened, and prints what is wrong with any of them.
/// The code is `BadInput` if anything is, and `Done` otherwise, even with no images.
pub fn open_leniently(paths: &[PathBuf]) -> (Vec<Binary>, Exit) {
    let (mut binaries, mut exit) = (Vec::new(), Exit::Done);
    for path in paths {
        match Binary::open(path) {
            Ok(binary) => {
                exit = exit.max(print_errors(binary.errors()));
                binaries.push(binary);
            }
            Err(error) => exit = print_errors(&[error]),
        }
    }
    (binaries, exit)
}

/// Prints the errors of one file, and gives the code that they end the command with.
pub fn print_errors(errors: &[image::Error]) -> Exit {
    for error in errors.iter().take(ERRORS_SHOWN) {
        print_error(&error.to_string());
    }
    if errors.len() > ERRORS_SHOWN {
        print_error(&format!(
            "and {} more in that file",
            errors.len() - ERRORS_SHOWN
        ));
    }
    if errors.is_empty() {
        Exit::Done
    } else {
        Exit::BadInput
    }
}

/// Fails with `Exit::No` when none of the files has an image.
pub fn require_images(binaries: &[Binary]) -> anyhow::Result<()> {
    if binaries.iter().any(|binary| !binary.images().is_empty()) {
        return Ok(());
    }
    let place = match binaries {
        [only] => escape(&only.path().to_string_lossy()).into_owned(),
        _ => "any of the files".to_owned(),
    };
    Err(Exit::No.because(anyhow!(
        "no device images in {place}\n\
         help: compile and link with `-fsycl`, or give the library that has the kernels"
    )))
}
