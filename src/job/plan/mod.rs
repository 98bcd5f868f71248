//! Checks a job and reads its files, without a device.

mod buffers;
mod geometry;
mod kernels;
mod transfers;

use std::collections::HashSet;
use std::ops::{ControlFlow, Range};
use std::path::{Path, PathBuf};

pub(super) use buffers::{Buffer, Buffers, Contents, Stored, byte_len};
pub(super) use geometry::{Geometry, Shape};
pub(super) use kernels::{Call, Code, Kernels, Source, Variant};
pub(super) use transfers::Transfer;

use super::format::Step;
use super::report::StepReport;
use super::{Error, Job, Located};
use crate::build::Catalog;
use crate::image::Kernel;

/// A job that is ready for a device.
pub struct Plan {
    pub(super) dir: PathBuf,
    pub(super) kernels: Kernels,
    pub(super) buffers: Buffers,
    /// In the order written. A repeat is followed by its body.
    pub(super) steps: Vec<Planned>,
}

pub(super) struct Planned {
    pub line: usize,
    /// The step's key in the job, and the kernel or buffer that it is about.
    pub kind: &'static str,
    pub subject: Option<String>,
    pub action: Action,
}

pub(super) enum Action {
    Kernel(Box<Call>),
    Transfer(Transfer),
    /// A step that reads a file which an earlier one saves, and so cannot be planned before that.
    Late(Step),
    Repeat {
        times: u64,
        body: usize,
    },
}

impl Plan {
    /// Checks `job`, whose paths are relative to `dir`.
    pub fn new(job: Job, dir: &Path) -> Result<Self, Error> {
        let mut plan = Self {
            dir: dir.into(),
            buffers: Buffers::new(&job.buffers, dir)?,
            kernels: Kernels::open(&job, dir)?,
            steps: Vec::with_capacity(job.steps.len()),
        };
        plan.add_steps(job.steps, &mut HashSet::new())?;
        Ok(plan)
    }

    /// Reads and checks the job in a file.
    pub fn open(path: &Path) -> Result<Self, Error> {
        Self::new(Job::open(path)?, path.parent().unwrap_or(Path::new("")))
    }

    /// Does the work on its kernels that needs no device, so that it can overlap with loading the
    /// driver. Any error comes again when the job runs.
    pub fn prepare(&self) {
        self.kernels()
            .for_each(|kernel| _ = self.catalog().prepare(kernel));
    }

    /// The files that its kernels come from.
    pub fn catalog(&self) -> &Catalog {
        &self.kernels.catalog
    }

    /// The kernels that it takes from images, each once.
    pub fn kernels(&self) -> impl Iterator<Item = &Kernel> {
        self.kernels
            .variants
            .iter()
            .filter_map(|variant| match &variant.code {
                Code::Image { kernel, .. } => Some(kernel),
                Code::Source(_) => None,
            })
    }

    fn add_steps(
        &mut self,
        steps: Vec<Located<Step>>,
        saved: &mut HashSet<PathBuf>,
    ) -> Result<(), Error> {
        steps.into_iter().try_for_each(|Located { value, line }| {
            self.add_step(value, line, saved)
                .map_err(|error| error.at(line))
        })
    }

    fn add_step(
        &mut self,
        step: Step,
        line: usize,
        saved: &mut HashSet<PathBuf>,
    ) -> Result<(), Error> {
        let (kind, subject) = step.heading();
        let mut subject = subject.map(str::to_owned);
        let action = match step {
            Step::Kernel(launch) => {
                let call = self.kernels.call(*launch, line)?;
                subject = Some(self.kernels.variants[call.variant].name.clone());
                Action::Kernel(Box::new(call))
            }
            Step::Repeat(repeat) => {
                let (head, times) = (self.steps.len(), repeat.repeat);
                self.steps.push(Planned {
                    line,
                    kind,
                    subject,
                    action: Action::Repeat { times, body: 0 },
                });
                self.add_steps(repeat.steps, saved)?;
                // However often nothing is repeated, it takes no time.
                let idle = !self.runs_anything(head + 1..self.steps.len());
                self.steps[head].action = Action::Repeat {
                    times: if idle { 0 } else { times },
                    body: self.steps.len() - head - 1,
                };
                return Ok(());
            }
            step if step
                .input_file()
                .is_some_and(|file| saved.contains(&self.dir.join(file))) =>
            {
                subject
                    .as_deref()
                    .map(|buffer| self.buffers.find(buffer))
                    .transpose()?;
                Action::Late(step)
            }
            step => Action::Transfer(self.transfer(&step)?),
        };
        if let Action::Transfer(Transfer::Save(_, path)) = &action {
            saved.insert(path.clone());
        }
        self.steps.push(Planned {
            line,
            kind,
            subject,
            action,
        });
        Ok(())
    }

    /// Visits the steps of `range` in the order that they run, repeats unrolled.
    pub(super) fn walk(
        &self,
        range: Range<usize>,
        visit: &mut impl FnMut(usize) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let mut index = range.start;
        while index < range.end {
            let Action::Repeat { times, body } = self.steps[index].action else {
                visit(index)?;
                index += 1;
                continue;
            };
            let body = index + 1..index + 1 + body;
            index = body.end;
            (0..times).try_for_each(|_| self.walk(body.clone(), visit))?;
        }
        ControlFlow::Continue(())
    }

    fn runs_anything(&self, range: Range<usize>) -> bool {
        self.walk(range, &mut |_| ControlFlow::Break(())).is_break()
    }

    /// A report for each step, in which nothing has gone wrong, and the length of its body.
    pub(super) fn step_reports(&self) -> Vec<(StepReport, usize)> {
        self.steps.iter().map(Planned::report).collect()
    }
}

impl Planned {
    /// What messages call it.
    pub fn title(&self) -> String {
        match &self.subject {
            Some(subject) if self.kind == "copy" => format!("copy to `{subject}`"),
            Some(subject) => format!("{} `{subject}`", self.kind),
            None => self.kind.into(),
        }
    }

    fn report(&self) -> (StepReport, usize) {
        let (kernel, buffer) = match self.action {
            Action::Kernel(_) => (self.subject.clone(), None),
            _ => (None, self.subject.clone()),
        };
        let body = if let Action::Repeat { body, .. } = self.action {
            body
        } else {
            0
        };
        let line = (self.line != 0).then_some(self.line);
        (
            StepReport {
                step: self.kind.into(),
                line,
                kernel,
                buffer,
                ..StepReport::default()
            },
            body,
        )
    }
}

impl Step {
    /// The step's key, and the buffer that it is about.
    fn heading(&self) -> (&'static str, Option<&str>) {
        match self {
            Self::Kernel(_) => ("kernel", None),
            Self::Repeat(_) => ("repeat", None),
            Self::Barrier => ("barrier", None),
            Self::Copy(copy) => ("copy", Some(&copy.to)),
            Self::Fill(fill) => ("fill", Some(&fill.buffer)),
            Self::Write(write) => ("write", write.buffer.as_deref()),
            Self::Expect(expect) => ("expect", Some(&expect.buffer)),
            Self::Save(save) => ("save", Some(&save.buffer)),
            Self::Print(buffer) => ("print", Some(buffer)),
        }
    }

    fn input_file(&self) -> Option<&Path> {
        match self {
            Self::Write(write) => write.file.as_deref(),
            Self::Expect(expect) => expect.file.as_deref(),
            _ => None,
        }
    }
}
