//! The supervisor's side: it hands jobs to a worker, and replaces one that crashes or hangs.

use std::fs::File;
use std::io::{self, PipeWriter, Read, Seek, Write};
use std::os::fd::AsRawFd;

use std::process::ExitStatus;
use std::time::{Duration, Instant};

use anyhow::Context;
use offload::cache::Cache;
use offload::job::{self, Fault, Interval, Phase, Report};

use super::monitor::{GRACE_SECONDS, TIME_IS_UP};
use super::report::{self, JobReport};
use super::work::{self, Message};
use super::{Args, Origin};
use crate::worker::{Received, Worker, describe_end};

/// A short `--timeout` is meant for kernels, not for loading the driver and reading the files.
const START_UP: Duration = Duration::from_secs(60);
/// How many kernels a message names when it cannot tell which is at fault.
const NAMED: usize = 5;

enum Ending {
    Finished(Report, Vec<Interval>),
    /// The worker is gone, from this phase or from before the first. `None` is a time-out.
    Lost(Option<Phase>, Option<ExitStatus>),
}

/// A worker, and the pipe on which it waits between jobs, so that their output stays apart.
struct Hired {
    worker: Worker<Message>,
    proceed: PipeWriter,
    _go: io::PipeReader,
}

/// Runs every job, and says how each ended as soon as it has.
pub fn run(args: &Args, origins: &[Origin]) -> anyhow::Result<Vec<JobReport>> {
    let cache = args.settings.cache()?;
    // What kernels print must not get into JSON or YAML, so it goes through a file into the report.
    let mut capture = (!args.format.is_text())
        .then(tempfile::tempfile)
        .transpose()
        .context("cannot create a temporary file")?;
    let can_retry = !args.files.iter().any(|file| file == "-");
    let (mut idle, mut retried, mut jobs) = (None::<Hired>, None, Vec::new());
    while let Some(origin) = origins.get(jobs.len()) {
        let started = Instant::now();
        let mut hired = match idle.take() {
            Some(mut hired) => hired.proceed.write_all(&[0]).map(|()| hired)?,
            None => hire(
                args,
                &origins[jobs.len()..],
                cache.clone(),
                capture.as_ref(),
            )
            .context("cannot start a worker")?,
        };
        let (report, timeline) = match await_job(&mut hired.worker, args.timeout)? {
            Ending::Finished(report, timeline) => {
                // A fault may have damaged the driver's memory, or lost the context for good.
                idle = Some(hired).filter(|_| report.fault != Some(Fault::Device));
                (report, timeline)
            }
            // Some builds crash one process and succeed in another.
            Ending::Lost(Some(Phase { building: true, .. }), Some(_))
                if can_retry && retried.replace(jobs.len()) != Some(jobs.len()) =>
            {
                continue;
            }
            Ending::Lost(phase, status) => (lost(phase, status), Vec::new()),
        };
        let output = capture
            .as_mut()
            .map(take_text)
            .transpose()?
            .unwrap_or_default();
        let job = JobReport {
            job: origin.name(),
            report,
            output,
            timeline,
            started,
            took: started.elapsed(),
        };
        report::announce(args, origin, &job, origins.len())?;
        jobs.push(job);
    }
    Ok(jobs)
}

fn hire(
    args: &Args,
    origins: &[Origin],
    cache: Option<Cache>,
    capture: Option<&File>,
) -> io::Result<Hired> {
    let (go, proceed) = io::pipe()?;
    // The supervisor keeps a reader too, so that a dead worker shows as such and not as a failed write.
    let kept = go.try_clone()?;
    let worker = Worker::fork(|sender| {
        if let Some(file) = capture {
            // SAFETY: both descriptors are open, and nothing has been written to the second yet.
            unsafe { libc::dup2(file.as_raw_fd(), libc::STDOUT_FILENO) };
        }
        work::run(args, origins, cache, &sender, go);
    })?;
    Ok(Hired {
        worker,
        proceed,
        _go: kept,
    })
}

fn await_job(worker: &mut Worker<Message>, timeout: Option<Duration>) -> io::Result<Ending> {
    let after = |time: Option<Duration>| Instant::now().checked_add(time?);
    let mut deadline = after(timeout.map(|timeout| timeout.max(START_UP)));
    let (mut phase, mut timed_out) = (None, false);
    loop {
        match worker.receive(deadline)? {
            Received::Message(Message::Finished(report, timeline)) if !timed_out || !report.ok => {
                return Ok(Ending::Finished(report, timeline));
            }
            Received::Message(Message::Phase(next)) if !timed_out => {
                (phase, deadline) = (Some(next), after(timeout))
            }
            Received::TimedOut if !timed_out => {
                worker.signal(TIME_IS_UP);
                (timed_out, deadline) =
                    (true, after(Some(Duration::from_secs(GRACE_SECONDS.into()))));
            }
            Received::Ended(status) if !timed_out => return Ok(Ending::Lost(phase, Some(status))),
            _ => return Ok(Ending::Lost(phase, None)),
        }
    }
}

/// The report of a job whose worker could not send one.
fn lost(phase: Option<Phase>, status: Option<ExitStatus>) -> Report {
    let how = status.map_or("timed out".into(), describe_end);
    let doing = match &phase {
        None => "loading the driver and reading the job".into(),
        Some(Phase {
            building, kernels, ..
        }) => {
            let named: Vec<_> = kernels
                .iter()
                .take(NAMED)
                .map(|kernel| format!("`{kernel}`"))
                .collect();
            let more = if kernels.len() > NAMED {
                " and others"
            } else {
                ""
            };
            format!(
                "{} {}{more}",
                if *building { "building" } else { "running" },
                named.join(", ")
            )
        }
    };
    let mut report = Report {
        device: phase.map(|phase| phase.device),
        ..Report::default()
    };
    report.fail(&job::Error::new(Fault::Device, format!("{doing} {how}")));
    report
}

fn take_text(file: &mut File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    file.set_len(0)?;
    file.rewind()?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
