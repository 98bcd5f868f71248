//! What happened when a job ran.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Error, Fault};
use crate::build::{Origin, Route};

/// What happened when a job ran.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    /// The device, unless the job failed before one was chosen.
    pub device: Option<String>,
    /// Whether everything passed.
    pub ok: bool,
    /// Whose fault the worst failure is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<Fault>,
    /// Every failure, in the order found.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<String>,
    /// The programs that were built or loaded.
    pub programs: Vec<ProgramReport>,
    /// The steps as written; none if the job failed before it ran.
    pub steps: Vec<StepReport>,
    /// From the first submission to the last completion, builds left out; the median of repeats.
    pub run_ms: f64,
}

/// One program of a job.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ProgramReport {
    /// The short names of the kernels that the job took from it.
    pub kernels: Vec<String>,
    /// How its code reached the driver.
    pub route: Route,
    /// Whether a cache had it.
    pub cache: Origin,
    /// How long building or loading it took.
    pub build_ms: f64,
}

/// One step of a job.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct StepReport {
    /// Its key in the job: `kernel`, `copy`, `expect` and so on.
    pub step: String,
    /// Its line in the job's file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    /// The short name of the kernel that it launches.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kernel: Option<String>,
    /// The buffer that it is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub buffer: Option<String>,
    /// How it ended.
    pub status: Status,
    /// Why it failed or was skipped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// With `--repeat`, a kernel's time on the device.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device_ms: Option<DeviceTime>,
    /// The elements that a `print` last showed. NaN and infinities are strings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub values: Option<Vec<serde_json::Value>>,
    /// A repeat's steps.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<StepReport>,
}

/// How a step ended. Later variants are worse.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// It ran.
    #[default]
    Done,
    /// It did not run, because something that it depends on failed.
    Skipped,
    /// It went wrong.
    Failed,
}

/// A kernel's time over all its launches, from profiling events.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct DeviceTime {
    /// The shortest.
    pub min: f64,
    /// The median.
    pub median: f64,
}

/// A build, copy or kernel on a timeline.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Interval {
    /// What it was.
    pub name: String,
    /// The queue or the build that it belongs to.
    pub track: String,
    /// Microseconds since [`Progress::new`](super::Progress::new).
    pub start_us: f64,
    /// How long it took.
    pub duration_us: f64,
}

impl Report {
    /// Adds a failure.
    pub fn fail(&mut self, error: &Error) {
        self.ok = false;
        self.fault = self.fault.max(Some(error.fault));
        self.errors.push(error.to_string());
    }
}

/// Nests steps that are listed in the order written, each with the length of its body.
pub(super) fn nested(
    flat: &mut impl Iterator<Item = (StepReport, usize)>,
    mut count: usize,
) -> Vec<StepReport> {
    let mut steps = Vec::new();
    while count > 0
        && let Some((mut step, body)) = flat.next()
    {
        step.steps = nested(flat, body);
        step.status = step
            .steps
            .iter()
            .map(|inner| inner.status)
            .fold(step.status, Ord::max);
        count -= 1 + body;
        steps.push(step);
    }
    steps
}
