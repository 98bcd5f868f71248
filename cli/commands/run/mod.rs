//! `offload run`.

mod monitor;
mod report;
mod shorthand;
mod supervise;
mod trace;
mod work;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use offload::job::{self, Job, Plan, Value};
use offload::text::escape;
pub use report::RunReport;

use crate::exit::Exit;
use crate::output::{Format, print_text};
use crate::settings::{Settings, parse_seconds};

pub const IMAGE_VARIABLE: &str = "OFFLOAD_IMAGE";

#[derive(clap::Args)]
#[command(after_help = "Examples:
  offload run app --kernel Saxpy --range 1024 --buffer x=f32:1024:iota --buffer y=f32:1024:1 \\
      --args 'y, 2.0, x' --print y
  offload run tests/jobs --junit report.xml")]
pub struct Args {
    /// Jobs, or folders of them. With --kernel, the files that hold it [default: $OFFLOAD_IMAGE]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Set a specialization constant: `scale=80`, or `pair=[3, 1.5]` for a struct's leaves
    #[arg(long, value_name = "NAME=VALUE", value_parser = shorthand::constant)]
    spec: Vec<(String, Value)>,
    /// Give up when a job's builds, or its steps, take longer
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    timeout: Option<Duration>,
    /// Run N times from the same buffers, and report each kernel's time on the device
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    repeat: Option<u32>,
    /// Also run on another DEVICE, ROUTE or DEVICE:ROUTE, and find where the results part
    #[arg(long, value_name = "DEVICE", conflicts_with = "repeat")]
    against: Option<String>,
    /// Put no guard bytes around buffers, so that a tool such as Oclgrind sees their true ends
    #[arg(long)]
    no_guards: bool,
    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write a timeline of builds, copies and kernels, for Perfetto
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Print the dependency graph as DOT, and run nothing
    #[arg(long, conflicts_with_all = ["json", "yaml", "junit", "trace", "print_job"])]
    graph: bool,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    one: shorthand::OneKernel,
}

/// Where a job comes from.
enum Origin {
    File(PathBuf),
    Flags(Job),
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let origins = args.origins()?;
    if let [Origin::Flags(job)] = &origins[..]
        && args.one.print_job
    {
        print_text(&args.with_flags(job.clone()).to_yaml())?;
        return Ok(Exit::Done);
    }
    if args.graph {
        for origin in &origins {
            let dot = args
                .plan(origin)
                .and_then(|plan| plan.to_dot(&origin.name()));
            let failure =
                |error: job::Error| Exit::from(error.fault).because(anyhow!(origin.locate(&error)));
            print_text(&dot.map_err(failure)?)?;
        }
        return Ok(Exit::Done);
    }
    let jobs = supervise::run(&args, &origins)?;
    report::finish(&args, jobs)
}

impl Args {
    fn origins(&self) -> anyhow::Result<Vec<Origin>> {
        if self.against.is_none() && !self.one.expects() && self.one.tolerance()?.is_some() {
            bail!(
                "a tolerance needs --expect or --against\nhelp: in a job, give it in the `expect` step"
            );
        }
        if let Some(job) = self.one.job(&self.files)? {
            return Ok(vec![Origin::Flags(job)]);
        }
        if self.files.is_empty() {
            bail!("there is nothing to run\nhelp: give a job, or a file and --kernel");
        }
        let mut origins = Vec::new();
        for path in &self.files {
            let found = if path.is_dir() {
                jobs_in(path)?
            } else {
                vec![path.clone()]
            };
            origins.extend(found.into_iter().map(Origin::File));
        }
        Ok(origins)
    }

    /// `job` with what the command line and the environment add to every job.
    fn with_flags(&self, mut job: Job) -> Job {
        job.spec.extend(
            self.spec
                .iter()
                .map(|(name, value)| (name.clone(), value.clone().into())),
        );
        if job.image.is_empty() {
            let image =
                std::env::var_os(IMAGE_VARIABLE).and_then(|image| std::path::absolute(image).ok());
            job.image.0.extend(image);
        }
        job
    }

    fn plan(&self, origin: &Origin) -> Result<Plan, job::Error> {
        let (job, dir) = match origin {
            Origin::Flags(job) => (job.clone(), None),
            Origin::File(path) if path == "-" => (Job::open("/dev/stdin".as_ref())?, None),
            Origin::File(path) => (
                Job::open(path).map_err(|error| explain_binary(path, error))?,
                path.parent(),
            ),
        };
        Plan::new(self.with_flags(job), dir.unwrap_or(Path::new("")))
    }
}

impl Origin {
    fn name(&self) -> String {
        match self {
            Self::File(path) => path.to_string_lossy().into_owned(),
            Self::Flags(job) => shorthand::kernel_of(job).into(),
        }
    }

    /// A message about the job, with its file in front.
    fn locate(&self, message: &impl std::fmt::Display) -> String {
        match self {
            Self::File(path) => format!("{}: {message}", escape(&path.to_string_lossy())),
            Self::Flags(_) => message.to_string(),
        }
    }
}

impl From<job::Fault> for Exit {
    fn from(fault: job::Fault) -> Self {
        match fault {
            job::Fault::Mismatch => Self::No,
            job::Fault::Input => Self::BadInput,
            job::Fault::Device => Self::Device,
        }
    }
}

/// The YAML files in `folder` and below it, by name. Hidden ones are left out.
fn jobs_in(folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let visible = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let mut jobs = Vec::new();
    for entry in walkdir::WalkDir::new(folder)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(visible)
    {
        let path = entry
            .with_context(|| format!("cannot list {}", folder.display()))?
            .into_path();
        let extension = path.extension().unwrap_or_default();
        if ["yaml", "yml"]
            .iter()
            .any(|yaml| extension.eq_ignore_ascii_case(yaml))
            && !path.is_dir()
        {
            jobs.push(path);
        }
    }
    if jobs.is_empty() {
        bail!(
            "there is no .yaml job in {}\nhelp: to run a kernel of a binary there, give --kernel",
            folder.display()
        );
    }
    Ok(jobs)
}

/// A binary that was given without `--kernel` is no YAML, and a syntax error would not say so.
fn explain_binary(path: &Path, error: job::Error) -> job::Error {
    match offload::image::Binary::open(path) {
        Ok(binary) if !binary.images().is_empty() => "this is a binary, not a job\nhelp: choose a kernel with --kernel; `offload inspect` lists them".into(),
        _ => error,
    }
}
