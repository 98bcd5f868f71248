//! The flags that launch one kernel, which are shorthand for a job.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use offload::job::format::{Buffer, Expect, Launch, Save, Step};
use offload::job::{Job, OneOrMany, Tolerance, Value};

type Sides = OneOrMany<usize>;

#[derive(clap::Args)]
#[command(next_help_heading = "One kernel")]
pub struct OneKernel {
    /// The kernel: its symbol, name, short name or id, or a pattern with one match
    #[arg(short, long, value_name = "K")]
    kernel: Option<String>,
    /// Take it from the image with this index
    #[arg(long, value_name = "N", requires = "kernel")]
    image: Option<usize>,
    /// Work-items, in SYCL's order: `1024` or `8x32`
    #[arg(long, value_name = "SHAPE", value_parser = shape, requires = "kernel")]
    range: Option<Sides>,
    /// Work-items in a group
    #[arg(long, value_name = "SHAPE", value_parser = shape, requires = "range")]
    group: Option<Sides>,
    /// The first work-item's id
    #[arg(long, value_name = "SHAPE", value_parser = shape, requires = "range")]
    offset: Option<Sides>,
    /// A buffer: NAME=TYPE:SHAPE[:FILL], where FILL is a number, `iota` or `random`; or NAME=FILE.npy
    #[arg(long, value_name = "NAME=...", value_parser = buffer, requires = "kernel")]
    buffer: Vec<(String, Buffer)>,
    /// Every argument in capture order, eliminated ones too, as the inside of a YAML list
    #[arg(
        long,
        value_name = "LIST",
        allow_hyphen_values = true,
        requires = "kernel"
    )]
    args: Option<String>,
    /// Bytes of work-group scratch memory
    #[arg(long, value_name = "BYTES", requires = "kernel")]
    scratch: Option<usize>,
    /// Print a buffer afterwards
    #[arg(long, value_name = "NAME", value_delimiter = ',', requires = "kernel")]
    print: Vec<String>,
    /// Save a buffer afterwards
    #[arg(long, value_name = "NAME=FILE.npy", value_parser = named, requires = "kernel")]
    save: Vec<(String, String)>,
    /// Compare a buffer with a file, a list such as `[1, 2]`, or one number for all
    #[arg(long, value_name = "NAME=FILE.npy", value_parser = named, requires = "kernel")]
    expect: Vec<(String, String)>,
    /// For --expect and --against: allow |got - want| <= atol + rtol * |want|
    #[arg(long)]
    rtol: Option<f64>,
    /// See --rtol
    #[arg(long)]
    atol: Option<f64>,
    /// For --expect and --against: allow elements N representable values apart
    #[arg(long, value_name = "N")]
    ulp: Option<u64>,
    /// Print the job that these flags stand for, and run nothing
    #[arg(long, requires = "kernel")]
    pub print_job: bool,
}

impl OneKernel {
    /// The job, if a kernel was named.
    pub fn job(&self, files: &[PathBuf]) -> anyhow::Result<Option<Job>> {
        let Some(kernel) = self.kernel.clone() else {
            return Ok(None);
        };
        if files.is_empty()
            && std::env::var_os(super::IMAGE_VARIABLE).is_none_or(|image| image.is_empty())
        {
            bail!(
                "there is no file to find the kernel in\nhelp: give one, or set {}",
                super::IMAGE_VARIABLE
            );
        }
        let mut job = Job {
            image: files.to_vec().into(),
            ..Job::default()
        };
        for (name, buffer) in &self.buffer {
            if job
                .buffers
                .insert(name.clone(), buffer.clone().into())
                .is_some()
            {
                bail!("--buffer names `{name}` twice");
            }
        }
        let launch = Launch {
            kernel,
            image_index: self.image,
            range: self.range.clone(),
            group: self.group.clone(),
            offset: self.offset.clone(),
            args: self.arguments()?,
            scratch: self.scratch,
            ..Launch::default()
        };
        let save = |(buffer, file): &(String, String)| {
            Step::Save(Box::new(Save {
                buffer: buffer.clone(),
                file: file.into(),
            }))
        };
        // Expecting comes before saving, so that one file can be checked and then renewed.
        let steps = [Step::Kernel(Box::new(launch))]
            .into_iter()
            .chain(self.print.iter().cloned().map(Step::Print))
            .chain(
                self.expect
                    .iter()
                    .map(|(buffer, wanted)| self.expectation(buffer, wanted)),
            )
            .chain(self.save.iter().map(save));
        job.steps.extend(steps.map(Into::into));
        Ok(Some(job))
    }

    pub fn expects(&self) -> bool {
        !self.expect.is_empty()
    }

    /// The tolerance, if one was given.
    pub fn tolerance(&self) -> anyhow::Result<Option<Tolerance>> {
        let given = self.rtol.or(self.atol).is_some() || self.ulp.is_some();
        Ok(given
            .then(|| Tolerance::new(self.rtol, self.atol, self.ulp))
            .transpose()?)
    }

    fn arguments(&self) -> anyhow::Result<Vec<Value>> {
        match Value::parse(&format!("[{}]", self.args.as_deref().unwrap_or_default())) {
            Ok(Value::List(arguments)) => Ok(arguments),
            Ok(_) => bail!("--args is not a list"),
            Err(error) => bail!("cannot read --args: {}", error.message),
        }
    }

    fn expectation(&self, buffer: &str, wanted: &str) -> Step {
        let mut expect = Expect {
            buffer: buffer.into(),
            rtol: self.rtol,
            atol: self.atol,
            ulp: self.ulp,
            ..Expect::default()
        };
        match Value::parse(wanted)
            .ok()
            .filter(|_| !Path::new(wanted).exists())
        {
            Some(Value::List(data)) => expect.data = Some(data),
            Some(number @ (Value::Int(_) | Value::Float(_) | Value::Bool(_))) => {
                expect.value = Some(number)
            }
            _ => expect.file = Some(wanted.into()),
        }
        Step::Expect(Box::new(expect))
    }
}

/// The kernel of a job that the flags made.
pub fn kernel_of(job: &Job) -> &str {
    match job.steps.first().map(|step| &step.value) {
        Some(Step::Kernel(launch)) => &launch.kernel,
        _ => "",
    }
}

pub fn constant(text: &str) -> anyhow::Result<(String, Value)> {
    let (name, value) = named(text)?;
    Ok((
        name,
        Value::parse(&value).map_err(|error| anyhow::Error::msg(error.message))?,
    ))
}

fn named(text: &str) -> anyhow::Result<(String, String)> {
    let (name, value) = text.split_once('=').context("it needs a name, then `=`")?;
    Ok((name.trim().into(), value.into()))
}

fn shape(text: &str) -> anyhow::Result<Sides> {
    let sides: Result<Vec<_>, _> = text
        .split(['x', 'X', ','])
        .map(|side| side.trim().parse())
        .collect();
    Ok(sides
        .ok()
        .with_context(|| format!("`{text}` is not a shape such as 1024 or 8x32"))?
        .into())
}

fn buffer(text: &str) -> anyhow::Result<(String, Buffer)> {
    let (name, rest) = named(text)?;
    let is_file = rest.ends_with(".npy") || Path::new(&rest).exists();
    let mut parts = rest.splitn(3, ':');
    let buffer = match (parts.next(), parts.next()) {
        (Some(element), Some(sides)) if !is_file => Buffer {
            element: Some(element.trim().parse()?),
            shape: Some(shape(sides)?),
            fill: parts.next().map(Value::parse).transpose()?,
            ..Buffer::default()
        },
        _ => Buffer {
            file: Some(rest.into()),
            ..Buffer::default()
        },
    };
    Ok((name, buffer))
}
