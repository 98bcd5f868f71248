//! Tells how the jobs ended: as text, JSON, YAML or JUnit XML.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use offload::build::Origin as Cached;
use offload::job::{Fault, Interval, Report, StepReport};
use offload::text::{counted, escape};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Args, Origin, trace};
use crate::exit::{Exit, print_error};
use crate::junit::{self, Case, Outcome, Suite};
use crate::output::stdout;

/// What `offload run` reports.
#[derive(Serialize, JsonSchema)]
pub struct RunReport {
    /// Whether every job passed.
    ok: bool,
    /// The jobs, in the order that they ran.
    jobs: Vec<JobReport>,
}

/// One job.
#[derive(Serialize, JsonSchema)]
pub struct JobReport {
    /// Its file, or the kernel that the command line names.
    pub job: String,
    #[serde(flatten)]
    pub report: Report,
    /// What its kernels and `print` steps wrote.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub output: String,
    #[serde(skip)]
    pub timeline: Vec<Interval>,
    #[serde(skip)]
    pub started: Instant,
    #[serde(skip)]
    pub took: Duration,
}

/// Says how one of `count` jobs ended.
pub fn announce(args: &Args, origin: &Origin, job: &JobReport, count: usize) -> io::Result<()> {
    let report = &job.report;
    report
        .errors
        .iter()
        .for_each(|error| print_error(&origin.locate(error)));
    if !args.format.is_text() || (count == 1 && !report.ok) {
        return Ok(());
    }
    let out = &mut stdout();
    write_outcome(out, job)?;
    out.flush()
}

fn write_outcome(out: &mut dyn Write, job: &JobReport) -> io::Result<()> {
    let report = &job.report;
    let name = escape(&job.job);
    if !report.ok {
        return writeln!(out, "FAILED  {name}");
    }
    let built: Vec<_> = report
        .programs
        .iter()
        .filter(|program| program.cache == Cached::Miss)
        .collect();
    let programs = match (built.len(), report.programs.len()) {
        (_, 0) => String::new(),
        (0, _) => ", from the cache".into(),
        (count, _) => format!(
            ", after building {} in {:.0} ms",
            counted(count, "program"),
            built.iter().map(|program| program.build_ms).sum::<f64>()
        ),
    };
    let device = escape(report.device.as_deref().unwrap_or_default().trim());
    writeln!(
        out,
        "ok      {name}: {:.2} ms on {device}{programs}",
        report.run_ms
    )?;
    write_device_times(out, &report.steps)
}

fn write_device_times(out: &mut dyn Write, steps: &[StepReport]) -> io::Result<()> {
    for step in steps {
        if let Some((kernel, time)) = step.kernel.as_ref().zip(step.device_ms) {
            writeln!(
                out,
                "        {}: min {:.4} ms, median {:.4} ms on the device",
                escape(kernel),
                time.min,
                time.median
            )?;
        }
        write_device_times(out, &step.steps)?;
    }
    Ok(())
}

/// Writes the reports that cover all jobs.
pub fn finish(args: &Args, jobs: Vec<JobReport>) -> anyhow::Result<Exit> {
    let worst = jobs.iter().filter_map(|job| job.report.fault).max();
    let report = RunReport {
        ok: worst.is_none(),
        jobs,
    };
    let jobs = &report.jobs;
    args.format.print(&report, |out| {
        match (jobs.len(), jobs.iter().filter(|job| job.report.ok).count()) {
            (1, _) => Ok(()),
            (count, passed) => writeln!(
                out,
                "{count} jobs: {passed} passed, {} failed",
                count - passed
            ),
        }
    })?;
    if let Some(path) = &args.junit {
        junit::write(
            path,
            &[Suite {
                name: "offload run".into(),
                cases: jobs.iter().map(case).collect(),
            }],
        )?;
    }
    if let Some(path) = &args.trace {
        trace::write(path, jobs)?;
    }
    Ok(worst.map_or(Exit::Done, Exit::from))
}

fn case(job: &JobReport) -> Case {
    let errors = job.report.errors.join("\n");
    let outcome = match job.report.fault {
        None => Outcome::Passed,
        Some(Fault::Mismatch) => Outcome::Failed(errors),
        Some(Fault::Input | Fault::Device) => Outcome::Error(errors),
    };
    Case {
        name: job.job.clone(),
        time: job.took,
        outcome,
    }
}
