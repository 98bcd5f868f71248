//! Runs a plan on a device.

mod against;
mod execution;
mod host;
mod memory;
mod programs;
mod progress;
mod timing;

use std::io::Write;

use std::time::Instant;

pub use progress::{Phase, Progress};

use super::{Error, Plan, Tolerance};
use crate::build::Builder;
use execution::Execution;
use programs::Programs;
use timing::Times;

/// How to run a job.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Run it this many times from the same buffers, one command at a time, and time each kernel.
    pub repeat: Option<u32>,
    /// Whether guard bytes around each buffer catch writes just outside it.
    pub guards: bool,
    /// Whether to keep a timeline.
    pub trace: bool,
    /// Whether the report holds the elements that `print` steps show.
    pub keep_values: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            repeat: None,
            guards: true,
            trace: false,
            keep_values: false,
        }
    }
}

impl Plan {
    /// Builds the job's kernels and runs its steps. `print` steps and streams write to `out`, and
    /// all that happens, failures too, goes to `progress`.
    pub fn run(
        &self,
        builder: &Builder,
        options: Options,
        progress: &Progress,
        out: &mut dyn Write,
    ) {
        if let Err(error) = self.try_run(builder, options, progress, out) {
            progress.fail(&error);
        }
    }

    /// Runs the job on two builders' devices, a step at a time, and fails the first step after
    /// which their buffers differ. A buffer's floats may differ by `tolerance`; without one, by
    /// that of its `expect`.
    pub fn run_against(
        &self,
        builders: [&Builder; 2],
        tolerance: Option<Tolerance>,
        options: Options,
        progress: &Progress,
        out: &mut dyn Write,
    ) {
        if let Err(error) = against::run(self, builders, tolerance, options, progress, out) {
            progress.fail(&error);
        }
    }

    fn try_run(
        &self,
        builder: &Builder,
        options: Options,
        progress: &Progress,
        out: &mut dyn Write,
    ) -> Result<(), Error> {
        let programs = Programs::build(self, builder, options, progress)?;
        let mut execution = Execution::new(self, programs, options, progress)?;
        let mut times = Times::default();
        let rounds = options.repeat.unwrap_or(1);
        for round in 0..rounds {
            execution.begin(round == 0)?;
            let started = Instant::now();
            // Every round gives the same results, so only the first shows and saves them.
            let mut out = (round == 0).then_some(&mut *out);
            let _ = self.walk(0..self.steps.len(), &mut |index| {
                execution.step(index, out.as_deref_mut())
            });
            execution.finish();
            times.add_round(started, &mut execution);
            execution.check();
            if !progress.is_ok() {
                break;
            }
        }
        times.report(progress);
        Ok(())
    }
}
