//! A job's report as it grows, which another thread can finish if the job never does.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::job::report::nested;
use crate::job::{Error, Interval, Plan, Report, Status, StepReport};
use crate::schedule::Watch;

/// What a job is about to do.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Phase {
    /// Whether it builds its kernels; otherwise it runs its steps.
    pub building: bool,
    /// The device's name.
    pub device: String,
    /// The short names of its kernels.
    pub kernels: Vec<String>,
}

/// Collects what happens to one job.
pub struct Progress {
    pub(super) started: Instant,
    state: Mutex<State>,
    on_phase: Box<dyn Fn(Phase) + Send + Sync>,
}

#[derive(Default)]
pub(super) struct State {
    pub report: Report,
    /// In the order written, each with the length of its body.
    pub steps: Vec<(StepReport, usize)>,
    pub timeline: Vec<Interval>,
    pub watches: Vec<Watch>,
}

impl Default for Progress {
    fn default() -> Self {
        Self::new(|_| {})
    }
}

impl Progress {
    /// `on_phase` hears of each phase as it starts: once for the builds, and once for each repeat.
    pub fn new(on_phase: impl Fn(Phase) + Send + Sync + 'static) -> Self {
        let state = State {
            report: Report {
                ok: true,
                ..Report::default()
            },
            ..State::default()
        };
        Self {
            started: Instant::now(),
            state: Mutex::new(state),
            on_phase: Box::new(on_phase),
        }
    }

    /// Adds a failure that belongs to no step.
    pub fn fail(&self, error: &Error) {
        self.state().report.fail(error);
    }

    /// Blames the kernels that are running for `what` (such as "crashed"), and counts the steps
    /// after them as skipped. Gives `false` if no kernel is running.
    pub fn blame_running(&self, what: &str) -> bool {
        let watches = self.state().watches.clone();
        let running: Vec<_> = watches.iter().flat_map(Watch::running).collect();
        let Some(first) = running.iter().map(|launch| launch.id).min() else {
            return false;
        };
        let others = if running.len() > 1 {
            ", or one that ran beside it,"
        } else {
            ""
        };
        for launch in &running {
            self.fail_step(launch.id, Error::device(format!("{launch}{others} {what}")));
        }
        self.skip_from(first);
        true
    }

    /// Takes the report, and the timeline if one was asked for.
    pub fn finish(&self) -> (Report, Vec<Interval>) {
        let State {
            mut report,
            steps,
            timeline,
            ..
        } = std::mem::take(&mut *self.state());
        report.steps = nested(&mut steps.into_iter(), usize::MAX);
        (report, timeline)
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn enter(&self, plan: &Plan, device: &str, building: bool) {
        let kernels = plan
            .kernels
            .variants
            .iter()
            .map(|variant| variant.name.clone())
            .collect();
        (self.on_phase)(Phase {
            building,
            device: device.into(),
            kernels,
        });
    }

    pub(super) fn is_ok(&self) -> bool {
        self.state().report.ok
    }

    /// A step in a repeat is reported the first time that it fails.
    pub(super) fn fail_step(&self, index: usize, error: Error) {
        let State { report, steps, .. } = &mut *self.state();
        match steps.get_mut(index) {
            Some((step, _)) if step.status == Status::Failed => {}
            Some((step, _)) => {
                (step.status, step.error) = (Status::Failed, Some(error.message.clone()));
                report.fail(&error.at(step.line.unwrap_or(0)));
            }
            None => report.fail(&error),
        }
    }

    pub(super) fn skip_step(&self, index: usize, why: impl ToString) {
        if let Some((step, _)) = self
            .state()
            .steps
            .get_mut(index)
            .filter(|(step, _)| step.status == Status::Done)
        {
            (step.status, step.error) = (Status::Skipped, Some(why.to_string()));
        }
    }

    pub(super) fn skip_from(&self, index: usize) {
        for (step, _) in self.state().steps.iter_mut().skip(index) {
            step.status = step.status.max(Status::Skipped);
        }
    }
}
