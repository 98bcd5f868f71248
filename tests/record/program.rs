//! Programs to record. Each test runs itself again under `offload record`, and is the program there.

use std::process::Command;
use std::{env, fs, process, thread};

use bytemuck::Pod;
use offload::image::{Binary, Format, find_kernel};
use offload::job::Job;
use offload::job::format::Step;
use offload::opencl::{
    self, Argument, Code, Context, Kernel, Memory, MemoryKind, NdRange, Program, Queue,
};

use crate::support::{Outcome, Sandbox, sample};

const BE_THE_PROGRAM: &str = "OFFLOAD_TEST_PROGRAM";

/// Declares the calling test's program. In the recorded process this runs it, and never returns.
pub fn program(body: impl FnOnce(&Host)) -> Recording {
    if env::var_os(BE_THE_PROGRAM).is_some() {
        body(&Host::new());
        process::exit(0);
    }
    Recording {
        sandbox: Sandbox::new(),
    }
}

/// The recording of the calling test's program, in `out/`.
pub struct Recording {
    pub sandbox: Sandbox,
}

impl Recording {
    /// `offload record` with `flags`. They end in `--` and whatever is to start the program.
    pub fn command(&self, flags: &str) -> Command {
        let mut command = self.sandbox.command();
        command
            .env(BE_THE_PROGRAM, "1")
            .args(["record", "-o", "out"])
            .args(shlex::split(flags).unwrap())
            .arg(env::current_exe().unwrap())
            .args(["--exact", "--nocapture", thread::current().name().unwrap()]);
        command
    }

    pub fn record(&self, flags: &str) -> Outcome {
        _ = fs::remove_dir_all(self.sandbox.path("out"));
        Outcome::of(&mut self.command(flags))
    }

    pub fn replay(&self) -> Outcome {
        self.sandbox.run("run out/job.yaml")
    }

    /// Records with `flags`, and gives the text of a job that passes.
    #[track_caller]
    pub fn passing(&self, flags: &str) -> String {
        self.record(flags).exits(0);
        self.replay().exits(0);
        self.text()
    }

    pub fn text(&self) -> String {
        fs::read_to_string(self.sandbox.path("out/job.yaml")).unwrap()
    }

    /// A word for each step: a kernel's name, or the kind of step.
    pub fn outline(&self) -> String {
        let job = Job::parse(self.text().as_bytes()).unwrap();
        let words: Vec<_> = job.steps.iter().map(|step| word(step)).collect();
        words.join(" ")
    }

    pub fn bytes(&self) -> u64 {
        let files = fs::read_dir(self.sandbox.path("out")).unwrap();
        files
            .map(|file| file.unwrap().metadata().unwrap().len())
            .sum()
    }
}

fn word(step: &Step) -> String {
    match step {
        Step::Kernel(launch) => launch.kernel.clone(),
        Step::Repeat(repeat) => format!("{}*{}", repeat.repeat, word(&repeat.steps[0])),
        other => format!("{other:?}")
            .split('(')
            .next()
            .unwrap()
            .to_lowercase(),
    }
}

/// What a program has to work with.
pub struct Host {
    pub context: Context,
    pub queue: Queue,
}

impl Host {
    fn new() -> Self {
        let context = Context::new(&opencl::devices().unwrap()[0]).unwrap();
        Self {
            queue: Queue::new(&context, false).unwrap(),
            context,
        }
    }

    pub fn kernel(&self, file: &str, name: &str) -> Kernel {
        self.kernel_with(file, name, |_| {})
    }

    /// Builds the kernel's whole image from where it lies in the mapped file, after `adjust`.
    pub fn kernel_with(&self, file: &str, name: &str, adjust: impl FnOnce(&Program)) -> Kernel {
        let binary = Binary::open(sample(file)).unwrap();
        let kernel = find_kernel([&binary], name).unwrap();
        let image = &kernel.images()[0];
        let bytes = image.code().unwrap();
        let code = match image.format() {
            Format::Spirv => Code::Spirv(&bytes),
            _ => Code::Binary(&bytes),
        };
        let program = Program::new(&self.context, code).unwrap();
        adjust(&program);
        program.build("").unwrap();
        program.kernel(kernel.symbol()).unwrap()
    }

    pub fn usm<T: Pod>(&self, data: impl IntoIterator<Item = T>) -> Memory {
        self.memory(MemoryKind::Usm, data)
    }

    pub fn memory<T: Pod>(&self, kind: MemoryKind, data: impl IntoIterator<Item = T>) -> Memory {
        let data = Vec::from_iter(data);
        let memory = Memory::new(&self.context, kind, size_of_val(&data[..])).unwrap();
        self.write(&memory, 0, &data);
        memory
    }

    pub fn write<T: Pod>(&self, memory: &Memory, offset: usize, data: &[T]) {
        let (to, bytes) = (memory.at(offset), bytemuck::cast_slice(data));
        self.queue
            .push(opencl::Command::Write { to, bytes })
            .unwrap();
    }

    pub fn launch(&self, kernel: &Kernel, items: usize, arguments: &[Argument]) {
        self.launch_over(kernel, &NdRange::linear(items), arguments);
    }

    pub fn launch_over(&self, kernel: &Kernel, range: &NdRange, arguments: &[Argument]) {
        self.queue
            .launch(kernel, arguments, None, range, &[], false)
            .unwrap();
        self.queue.finish().unwrap();
    }

    /// Launches `Saxpy` on 1024 elements, once for each factor.
    pub fn saxpy(&self, factors: impl IntoIterator<Item = f32>) {
        let kernel = self.kernel("image.bin", "Saxpy");
        let (mut y, mut x) = (
            self.usm([1f32; 1024]),
            self.usm((0..1024).map(|i| i as f32)),
        );
        for factor in factors {
            self.launch(
                &kernel,
                1024,
                &[at(&mut y, 0), value(factor), at(&mut x, 0)],
            );
        }
    }
}

pub fn at(memory: &mut Memory, offset: usize) -> Argument {
    Argument::Pointer(memory.pointer(offset).unwrap())
}

pub fn value<T: Pod>(value: T) -> Argument {
    Argument::bytes(bytemuck::bytes_of(&value))
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}
