//! A sample, a builder and a recording backend, ready to launch from.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use offload::build::*;
use offload::cache::{Cache, DEFAULT_MAX_BYTES};
use offload::image::{Binary, Kernel, find_kernel};
use offload::opencl::{Argument, Command, Memory, NdRange, Queue, Reach};

use crate::support::recording::Recording;
use crate::support::sample;

/// The most `i32`s that a test's kernel writes.
const OUTPUT_LEN: usize = 16;

pub struct Fixture {
    pub driver: Arc<Recording>,
    pub builder: Builder,
    pub catalog: Catalog,
}

/// An argument for [`Job::launch`].
#[derive(Clone, Copy)]
pub enum Arg {
    Output,
    /// A pointer this many bytes into the output.
    OutputAt(usize),
    Int(i32),
}

impl Fixture {
    pub fn new(
        driver: Arc<Recording>,
        file: &str,
        route: RouteChoice,
        cache: Option<Cache>,
    ) -> Self {
        Self {
            builder: Builder::new(driver.context(), route, cache),
            catalog: catalog(file),
            driver,
        }
    }

    pub fn real(file: &str) -> Self {
        Self::new(Recording::real(), file, RouteChoice::Auto, None)
    }

    /// On the real driver, with its on-disk cache in `dir`.
    pub fn cached(file: &str, dir: &Path) -> Self {
        Self::new(Recording::real(), file, RouteChoice::Auto, Some(cache(dir)))
    }

    /// Runs `test` with no driver and then with the real one, and checks the handles after each.
    pub fn on_both_backends(file: &str, test: impl Fn(&Self)) {
        for driver in [Recording::inert(), Recording::real()] {
            test(&Self::new(driver.clone(), file, RouteChoice::Auto, None));
            driver.assert_clean();
        }
    }

    pub fn kernel(&self, name: &str) -> Kernel {
        find_kernel(self.catalog.binaries(), name).unwrap()
    }

    /// The whole image that holds `name`.
    pub fn bundle(&self, name: &str) -> Bundle<Input> {
        Bundle::new(&self.builder, &self.catalog, &[self.kernel(name)]).unwrap()
    }

    /// `spec` is `NAME=VALUE` pairs with `;` between them.
    pub fn request(&self, name: &str, spec: &str) -> Result<Request> {
        let pairs = spec.split(';').filter_map(|pair| pair.split_once('='));
        let constants = pairs
            .map(|(name, value)| (name.into(), value.parse().unwrap()))
            .collect();
        let choice = self
            .builder
            .choose(&self.catalog, &self.kernel(name), None)?;
        Ok(Request {
            values: choice.values(&constants)?,
            choice,
            options: String::new(),
        })
    }

    pub fn try_get(&self, name: &str, spec: &str) -> Result<Launchable> {
        self.builder.kernels(&[self.request(name, spec)?]).remove(0)
    }

    pub fn get(&self, name: &str) -> Launchable {
        self.try_get(name, "").unwrap()
    }

    pub fn get_all<const N: usize>(&self, names: [&str; N]) -> [Launchable; N] {
        let requests = names.map(|name| self.request(name, "").unwrap());
        let kernels: Result<Vec<_>> = self.builder.kernels(&requests).into_iter().collect();
        kernels.unwrap().try_into().unwrap()
    }

    /// How many programs the driver has been asked to compile, rather than to load.
    pub fn compilations(&self) -> usize {
        let calls = self.driver.calls().into_iter();
        calls
            .filter(|call| call.name == "create_program" && call.detail != "binary")
            .count()
    }

    pub fn job(&self, kernels: &[Launchable]) -> Job {
        let context = self.builder.context();
        let queue = Queue::new(context, false).unwrap();
        let kind = context.info().addressable_memory().unwrap();
        let output = Memory::new(context, kind, OUTPUT_LEN * size_of::<i32>()).unwrap();
        let globals = Globals::new(&queue, context, kernels).unwrap();
        let memory = globals.memory().map(|memory| memory.at(0).memory).collect();
        let job = Job {
            queue,
            output,
            globals,
            reach: Arc::new(Reach { kind, memory }),
        };
        job.set_output(&[0; OUTPUT_LEN]);
        job
    }

    /// Launches one work-item of `kernel` in a job of its own, and gives the first word written.
    pub fn result(&self, kernel: &Launchable, args: &[Arg]) -> i32 {
        self.job(std::slice::from_ref(kernel)).launch(kernel, args)[0]
    }
}

pub struct Job {
    pub queue: Queue,
    pub globals: Globals,
    output: Memory,
    reach: Arc<Reach>,
}

impl Job {
    pub fn set_output(&self, words: &[i32]) {
        let bytes = bytemuck::cast_slice(words);
        self.queue
            .push(Command::Write {
                to: self.output.at(0),
                bytes,
            })
            .unwrap();
    }

    /// Launches one work-group with `args`, given before elimination, and reads the output.
    pub fn launch(&mut self, kernel: &Launchable, args: &[Arg]) -> [i32; OUTPUT_LEN] {
        let mut output = |offset| Argument::Pointer(self.output.pointer(offset).unwrap());
        let live =
            (0..args.len()).filter(|&at| kernel.mask().is_none_or(|mask| !mask.is_eliminated(at)));
        let mut arguments: Vec<_> = live
            .map(|at| match args[at] {
                Arg::Output => output(0),
                Arg::OutputAt(offset) => output(offset),
                Arg::Int(value) => Argument::bytes(&value.to_le_bytes()),
            })
            .collect();
        arguments.extend(self.globals.arguments(kernel));
        let local = kernel.kernel().limits().required_group;
        let range = NdRange {
            local,
            ..NdRange::linear(local.map_or(1, |group| group[0]))
        };
        self.queue
            .launch(
                kernel.kernel(),
                &arguments,
                Some(&self.reach),
                &range,
                &[],
                false,
            )
            .unwrap();
        let mut words = [0; OUTPUT_LEN];
        let into = bytemuck::cast_slice_mut(&mut words);
        self.queue
            .push(Command::Read {
                from: self.output.at(0),
                into,
            })
            .unwrap();
        words
    }
}

pub fn catalog(file: &str) -> Catalog {
    Catalog::new(vec![Binary::open(sample(file)).unwrap()])
}

pub fn cache(dir: &Path) -> Cache {
    Cache::open(dir, DEFAULT_MAX_BYTES).unwrap()
}

/// The files under `dir` whose names end in `suffix`, sorted.
pub fn files(dir: &Path, suffix: &str) -> Vec<PathBuf> {
    let found = walkdir::WalkDir::new(dir)
        .sort_by_file_name()
        .into_iter()
        .map(Result::unwrap);
    let files = found
        .filter(|file| file.file_type().is_file())
        .map(walkdir::DirEntry::into_path);
    files
        .filter(|path| path.to_string_lossy().ends_with(suffix))
        .collect()
}

pub fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = std::fs::read(path).unwrap();
    change(&mut bytes);
    std::fs::write(path, bytes).unwrap();
}
