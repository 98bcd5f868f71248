//! The job while it is being recorded, and its size.

use std::collections::HashMap;
use std::mem::take;

use indexmap::IndexMap;

use super::folder::Folder;
use super::images::{Images, KernelIndex};
use super::kernel::Kernel;
use super::link::Halt;
use super::protocol::Handle;
use super::{Options, Result, Summary};
use crate::job::format::{Buffer, Launch, Repeat, Step};
use crate::job::{Job, Located};
use crate::limits::MAX_JOB_NODES;

const JOB_FILE: &str = "job.yaml";
/// Room for one line of the job without its lists.
pub(super) const LINE_BYTES: usize = 256;
/// A value takes at least two bytes, so this much text stays within what a job may hold.
const MAX_TEXT_BYTES: usize = 2 * MAX_JOB_NODES;

/// A step, and how many times in a row it runs.
struct Entry {
    step: Step,
    /// A launch is named last, when all the files are known.
    kernel: Option<KernelIndex>,
    times: u64,
}

pub(super) struct Draft {
    pub folder: Folder,
    pub summary: Summary,
    /// Bytes that are yet to be written, apart from the job's text.
    pub reserved: usize,
    /// What the job's `device_global` variables hold, by key. One with image scope has its program too.
    pub globals: HashMap<String, (Option<Handle>, Vec<u8>)>,
    options: Options,
    images: Images,
    named: usize,
    buffers: IndexMap<String, Located<Buffer>>,
    entries: Vec<Entry>,
    final_checks: Vec<Step>,
    unfinished: Vec<Entry>,
    text_bytes: usize,
    /// Bytes that may yet go to checks of results that later kernels replace.
    early_check_bytes: usize,
    admitted: u64,
}

impl Draft {
    pub fn new(folder: Folder, options: Options) -> Self {
        Self {
            folder,
            summary: Summary::default(),
            reserved: 0,
            globals: HashMap::new(),
            options,
            images: Images::default(),
            named: 0,
            buffers: IndexMap::new(),
            entries: Vec::new(),
            final_checks: Vec::new(),
            unfinished: Vec::new(),
            text_bytes: 0,
            early_check_bytes: 0,
            admitted: 0,
        }
    }

    /// Whether nothing more is to be recorded.
    pub fn is_complete(&self) -> bool {
        self.summary.full
            || self
                .options
                .count
                .is_some_and(|count| self.admitted >= count)
    }

    /// Counts a launch of a picked kernel, and says whether to record it.
    pub fn admit(&mut self) -> bool {
        if self.summary.skipped < self.options.skip {
            self.summary.skipped += 1;
            return false;
        }
        let admits = !self.is_complete();
        self.admitted += u64::from(admits);
        admits
    }

    /// Fails unless `bytes` more fit.
    pub fn afford(&self, bytes: usize) -> Result<(), Halt> {
        let total = self.folder.bytes() + (self.reserved + self.text_bytes + bytes) as u64;
        if total > self.options.max_bytes || self.text_bytes > MAX_TEXT_BYTES {
            return Err(Halt::Full);
        }
        Ok(())
    }

    /// Counts bytes that the program brought in. Early checks may take half as many, which keeps a
    /// long run over the same buffers small.
    pub fn note_input(&mut self, bytes: usize) {
        self.early_check_bytes += bytes / 2;
    }

    /// Whether there is room for an early check of this size, which it then takes.
    pub fn spend_on_early_check(&mut self, bytes: usize) -> bool {
        let fits = bytes <= self.early_check_bytes && self.afford(bytes + LINE_BYTES).is_ok();
        if fits {
            self.early_check_bytes -= bytes;
        }
        fits
    }

    /// Whether the last step is this very launch.
    pub fn ends_with(&self, kernel: &Kernel, launch: &Launch) -> bool {
        self.entries.last().is_some_and(|last| {
            last.kernel == self.images.find(kernel)
                && matches!(&last.step, Step::Kernel(step) if **step == *launch)
        })
    }

    /// A name that is new, and safe both in a job and for a file.
    pub fn name_buffer(&mut self, hint: Option<&str>) -> String {
        const MAX_HINT: usize = 32;
        let is_plain = |hint: &&str| {
            let is_word = hint.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            is_word && hint.len() <= MAX_HINT && hint.starts_with(|c: char| c.is_ascii_alphabetic())
        };
        let number = self.named;
        self.named += 1;
        hint.filter(is_plain)
            .map_or_else(|| format!("b{number}"), |hint| format!("{hint}_{number}"))
    }

    pub fn add_buffer(&mut self, name: &str, buffer: Buffer) {
        self.text_bytes += LINE_BYTES * (1 + buffer.pointers.len());
        self.buffers.insert(name.into(), buffer.into());
    }

    pub fn add_step(&mut self, step: Step) {
        self.add_entry(Entry {
            step,
            kernel: None,
            times: 1,
        });
    }

    pub fn add_final_check(&mut self, check: Step) {
        self.text_bytes += text_bytes(&check);
        self.final_checks.push(check);
    }

    /// The most that a launch adds to the recording.
    pub fn launch_bytes(&self, kernel: &Kernel, launch: &Launch) -> usize {
        self.images.added_bytes(kernel) + LINE_BYTES + text_bytes(launch)
    }

    /// A launch that never finished goes after the final checks, which do not allow for it.
    pub fn add_launch(&mut self, kernel: &Kernel, launch: Launch, finished: bool) {
        self.reserved += self.images.added_bytes(kernel);
        self.summary.launches += 1;
        let entry = Entry {
            step: Step::Kernel(launch.into()),
            kernel: Some(self.images.add(kernel)),
            times: 1,
        };
        if finished {
            self.add_entry(entry);
        } else {
            self.summary.unfinished.push(kernel.created.short.clone());
            self.unfinished.push(entry);
        }
    }

    fn add_entry(&mut self, entry: Entry) {
        match self.entries.last_mut() {
            Some(last) if (last.kernel, &last.step) == (entry.kernel, &entry.step) => {
                last.times += 1
            }
            _ => {
                self.text_bytes += text_bytes(&entry.step);
                self.entries.push(entry);
            }
        }
    }

    /// Writes the images and the job.
    pub fn finish(&mut self) -> Result<Summary> {
        if self.summary.launches == 0 {
            self.folder.abandon();
            return Ok(take(&mut self.summary));
        }
        let written = self.images.write(&mut self.folder)?;
        let spell = |Entry {
                         mut step,
                         kernel,
                         times,
                     }| {
            if let (Step::Kernel(launch), Some(kernel)) = (&mut step, kernel) {
                (launch.kernel, launch.image) = written.names[&kernel].clone();
            }
            match times {
                1 => step,
                repeat => Step::Repeat(Repeat {
                    repeat,
                    steps: vec![step.into()],
                }),
            }
        };
        let steps = self
            .entries
            .drain(..)
            .map(spell)
            .chain(self.final_checks.drain(..))
            .chain(self.unfinished.drain(..).map(spell));
        let job = Job {
            steps: steps.map(Located::from).collect(),
            image: written.files.into(),
            buffers: take(&mut self.buffers),
            ..Job::default()
        };
        self.folder
            .write(JOB_FILE.as_ref(), job.to_yaml().as_bytes())?;
        Ok(Summary {
            job: Some(self.folder.path().join(JOB_FILE)),
            bytes: self.folder.bytes(),
            ..take(&mut self.summary)
        })
    }
}

/// At least the length of a step's line: YAML adds a space after each comma, and a launch gets its names.
fn text_bytes(step: &impl serde::Serialize) -> usize {
    let json = serde_json::to_string(step).expect("a job's keys are strings");
    json.len() + json.matches(',').count() + LINE_BYTES / 2
}
