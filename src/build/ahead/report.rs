//! What became of each kernel.

use std::collections::BTreeMap;
use std::path::Path;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Failure, Piece};
use crate::build::Error;
use crate::image::Kernel;

/// The result of building ahead of time. Each kernel is in exactly one of the counts after
/// `kernels`.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Report {
    /// Whether every kernel that the device supports is in the cache.
    pub ok: bool,
    /// The device's name.
    pub device: String,
    /// The cache's folder.
    pub dir: String,
    /// The kernels of this shard.
    pub kernels: usize,
    /// Compiled now.
    pub built: usize,
    /// Not compiled, as they have the same code as one that was.
    pub identical: usize,
    /// In the cache already.
    pub cached: usize,
    /// Beyond what the device supports.
    pub skipped: usize,
    /// Could not be built.
    pub failed: usize,
    /// Left out after a failure.
    pub not_started: usize,
    /// For DPC++'s cache, the variables that the application must be run with.
    pub environment: IndexMap<String, String>,
    /// Why each skipped kernel was.
    pub skips: Vec<Problem>,
    /// Why each failed kernel did.
    pub failures: Vec<Problem>,
}

/// A kernel that was not built.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Problem {
    /// Its short name.
    pub kernel: String,
    /// Its id.
    pub id: String,
    /// Its demangled name.
    pub name: String,
    /// Its symbol.
    pub symbol: String,
    /// The cause, with the driver's log if there is one.
    pub error: String,
    /// Whether the files are at fault, rather than the device.
    pub bad_input: bool,
}

/// Later variants are worse. A kernel that is in several images reports its worst.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Outcome {
    Skipped(String),
    Cached,
    Identical,
    Built,
    Failed { error: String, bad_input: bool },
}

impl Outcome {
    pub fn of(error: &Error) -> Self {
        let cause = match error {
            Error::Unsupported { reason, .. } => reason.clone(),
            Error::Lower { cause, .. } => cause.to_string(),
            _ => error.to_string(),
        };
        match error.is_unsupported() {
            true => Self::Skipped(cause),
            false => Self::Failed {
                error: cause,
                bad_input: error.is_bad_input(),
            },
        }
    }
}

impl From<Failure> for Outcome {
    fn from(failure: Failure) -> Self {
        Self::Failed {
            error: failure.to_string(),
            bad_input: false,
        }
    }
}

/// By the kernel's index in the order.
#[derive(Default)]
pub(super) struct Tally(BTreeMap<usize, Option<Outcome>>);

impl Tally {
    pub fn expect(&mut self, pieces: &[Piece]) {
        let kernels = pieces
            .iter()
            .flat_map(|piece| piece.kernels.iter().chain(&piece.copies));
        self.0.extend(kernels.map(|&kernel| (kernel, None)));
    }

    pub fn settle(&mut self, piece: &Piece, outcome: Outcome) {
        let of_copy = if outcome == Outcome::Built {
            &Outcome::Identical
        } else {
            &outcome
        };
        let kernels = piece.kernels.iter().map(|kernel| (kernel, &outcome));
        for (&kernel, outcome) in kernels.chain(piece.copies.iter().map(|kernel| (kernel, of_copy)))
        {
            let known = self.0.entry(kernel).or_default();
            *known = known.take().max(Some(outcome.clone()));
        }
    }

    pub fn position(&self) -> (usize, usize) {
        (self.0.values().flatten().count(), self.0.len())
    }

    pub fn report(&self, kernels: &[Kernel], device: &str, dir: &Path) -> Report {
        let mut report = Report {
            device: device.into(),
            dir: dir.display().to_string(),
            kernels: self.0.len(),
            ..Report::default()
        };
        for (&index, outcome) in &self.0 {
            let kernel = &kernels[index];
            let problem = |error: &str, bad_input| Problem {
                kernel: kernel.short().into(),
                id: kernel.id(),
                name: kernel.name().into(),
                symbol: kernel.symbol().into(),
                error: error.into(),
                bad_input,
            };
            match outcome {
                None => report.not_started += 1,
                Some(Outcome::Cached) => report.cached += 1,
                Some(Outcome::Identical) => report.identical += 1,
                Some(Outcome::Built) => report.built += 1,
                Some(Outcome::Skipped(reason)) => report.skips.push(problem(reason, false)),
                Some(Outcome::Failed { error, bad_input }) => {
                    report.failures.push(problem(error, *bad_input))
                }
            }
        }
        report.skipped = report.skips.len();
        report.failed = report.failures.len();
        report.ok = report.failed + report.not_started == 0;
        report
    }
}
