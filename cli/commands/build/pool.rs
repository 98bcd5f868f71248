//! Compilers that each keep a driver in a process of their own.
//!
//! A worker is this program, started anew with [`WORKER_FLAG`]: the supervisor has threads by the
//! time it must replace one, so it cannot fork. A worker knows nothing of files or caches. On the
//! socket that is its standard input it takes code and gives back binaries.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::fd::{AsFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Child, Command};
use std::time::Duration;

use anyhow::anyhow;
use bytes::Bytes;
use offload::build::ahead::{Compiler, Failure};
use offload::build::{Form, Submission};
use offload::opencl::{self, Context, Device, DeviceInfo};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::exit::Exit;
use crate::worker::{describe_end, end_now};

/// The hidden flag of `offload build` that makes it a worker.
pub const WORKER_FLAG: &str = "serve-as-worker";

/// How long a driver may take to load, whatever a build may.
const START_TIMEOUT: Duration = Duration::from_secs(60);

/// How much of a crashed driver's last output is shown.
const OUTPUT_TAIL_BYTES: u64 = 2000;

/// A worker's first message.
type Greeting = Result<Vec<DeviceInfo>, String>;

/// Sent with the code. The answer is a `Result<(), String>` with the binary.
#[derive(Serialize, Deserialize)]
struct Request {
    device: usize,
    form: Form,
    options: String,
    kernels: Vec<String>,
}

/// A place in the pool. It starts a worker when it has none.
pub struct Slot {
    process: Option<Process>,
    /// The index of the device to build for.
    pub device: usize,
    timeout: Duration,
}

impl Slot {
    /// A slot whose worker has not started.
    pub fn new(device: usize, timeout: Duration) -> Self {
        Self {
            process: None,
            device,
            timeout,
        }
    }

    /// Starts a worker, which loads the drivers while the caller goes on. Workers die with the
    /// thread that started them.
    pub fn start(&mut self) -> io::Result<&mut Process> {
        let process = self.process.take().map_or_else(Process::spawn, Ok)?;
        Ok(self.process.insert(process))
    }

    /// The machine's devices, in the order of their indices.
    pub fn devices(&mut self) -> anyhow::Result<Vec<DeviceInfo>> {
        match self.start().and_then(Process::greeting) {
            Ok(greeting) => greeting
                .clone()
                .map_err(|error| Exit::Device.because(anyhow!(error))),
            Err(error) => Err(Exit::Device.because(self.bury(error, START_TIMEOUT))),
        }
    }

    /// Runs `work` on this slot and on others like it, `count` in all, each on its own thread.
    pub fn in_pool<T: Send>(self, count: usize, work: impl Fn(&mut Self) -> T + Sync) -> Vec<T> {
        let (device, timeout) = (self.device, self.timeout);
        let others = std::iter::repeat_with(|| Self::new(device, timeout));
        std::thread::scope(|scope| {
            let work = &work;
            let slots = [self].into_iter().chain(others).take(count);
            let threads: Vec<_> = slots
                .map(|mut slot| scope.spawn(move || work(&mut slot)))
                .collect();
            threads
                .into_iter()
                .map(|thread| {
                    thread
                        .join()
                        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                })
                .collect()
        })
    }

    /// Ends the worker after talking to it has failed, and says why that was.
    fn bury(&mut self, error: io::Error, timeout: Duration) -> Failure {
        match self.process.take() {
            _ if error.kind() == io::ErrorKind::WouldBlock => {
                Failure::TimedOut(timeout.as_secs_f64().to_string())
            }
            Some(mut process) => Failure::Crashed(
                process
                    .last_words()
                    .unwrap_or_else(|error| format!("was lost: {error}")),
            ),
            None => Failure::Crashed(format!("could not be started: {error}")),
        }
    }
}

impl Compiler for Slot {
    fn build(&mut self, submission: &Submission, kernels: &[String]) -> Result<Bytes, Failure> {
        let request = Request {
            device: self.device,
            form: submission.form,
            options: submission.options.clone(),
            kernels: kernels.into(),
        };
        let timeout = self.timeout;
        let answer = self.start().and_then(|process| {
            process.greeting()?;
            process.output.set_len(0)?;
            process.output.rewind()?;
            process.socket.set_read_timeout(Some(timeout))?;
            send(&process.socket, &request, &submission.code)?;
            receive::<Result<(), String>>(&process.socket)
        });
        match answer {
            Ok((result, binary)) => result.map(|()| binary).map_err(Failure::Rejected),
            Err(error) => Err(self.bury(error, timeout)),
        }
    }
}

/// A running worker. Dropping this ends it.
pub struct Process {
    child: Child,
    socket: UnixStream,
    /// What the driver prints, which would otherwise land in our report.
    output: File,
    greeting: Option<Greeting>,
}

impl Process {
    fn spawn() -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        socket.set_read_timeout(Some(START_TIMEOUT))?;
        socket.set_write_timeout(Some(START_TIMEOUT))?;
        let output = file_in_memory()?;
        let child = Command::new(std::env::current_exe()?)
            .args(["build", &format!("--{WORKER_FLAG}")])
            .stdin(OwnedFd::from(theirs))
            .stdout(output.try_clone()?)
            .stderr(output.try_clone()?)
            .spawn()?;
        Ok(Self {
            child,
            socket,
            output,
            greeting: None,
        })
    }

    fn greeting(&mut self) -> io::Result<&Greeting> {
        let greeting = match self.greeting.take() {
            Some(greeting) => greeting,
            None => receive(&self.socket)?.0,
        };
        Ok(self.greeting.insert(greeting))
    }

    /// How it ended, and the end of what it printed.
    fn last_words(&mut self) -> io::Result<String> {
        self.child.kill()?;
        let status = self.child.wait()?;
        let start = self
            .output
            .metadata()?
            .len()
            .saturating_sub(OUTPUT_TAIL_BYTES);
        let mut tail = Vec::new();
        self.output.seek(SeekFrom::Start(start))?;
        self.output.read_to_end(&mut tail)?;
        Ok(format!(
            "{}\n{}",
            describe_end(status),
            String::from_utf8_lossy(&tail)
        )
        .trim_end()
        .into())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

/// Unlike a pipe it never fills up, and unlike a temporary file it needs no room on a disk.
fn file_in_memory() -> io::Result<File> {
    // SAFETY: the name ends in a NUL.
    match unsafe { libc::memfd_create(c"output".as_ptr(), libc::MFD_CLOEXEC) } {
        // SAFETY: the descriptor is new, so nothing else owns it.
        descriptor @ 0.. => Ok(unsafe { File::from_raw_fd(descriptor) }),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Serves a supervisor until it goes away.
pub fn serve() -> ! {
    // SAFETY: this only sets a property of the process.
    unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
    let socket = io::stdin()
        .as_fd()
        .try_clone_to_owned()
        .map(UnixStream::from);
    let Err(error) = socket.and_then(|socket| answer_requests(&socket));
    end_now((error.kind() != io::ErrorKind::UnexpectedEof).into())
}

fn answer_requests(socket: &UnixStream) -> io::Result<std::convert::Infallible> {
    let devices = opencl::devices();
    let greeting: Greeting = match &devices {
        Ok(devices) => Ok(devices.iter().map(|device| device.info().clone()).collect()),
        Err(error) => Err(error.to_string()),
    };
    send(socket, &greeting, &[])?;
    let mut context = None;
    loop {
        let (request, code) = receive::<Request>(socket)?;
        let devices = devices.as_deref().map_err(Clone::clone);
        match devices.and_then(|devices| build(devices, &mut context, request, code)) {
            Ok(binary) => send(socket, &Ok::<(), String>(()), &binary)?,
            Err(error) => send(socket, &Err::<(), _>(error.to_string()), &[])?,
        }
    }
}

fn build(
    devices: &[Device],
    open: &mut Option<Context>,
    request: Request,
    code: Bytes,
) -> opencl::Result<Vec<u8>> {
    let context = match open
        .take()
        .filter(|context| context.device().index() == request.device)
    {
        Some(context) => open.insert(context),
        None => {
            let device = devices
                .get(request.device)
                .ok_or(opencl::Error::NoDriver("it has gone".into()))?;
            open.insert(Context::new(device)?)
        }
    };
    let program = Submission {
        form: request.form,
        code,
        options: request.options,
    }
    .build(context)?;
    request
        .kernels
        .iter()
        .try_for_each(|name| program.kernel(name).map(drop))?;
    program.binary()
}

/// A message is two fields, each after its length: JSON, then bytes.
fn send(mut socket: &UnixStream, head: &impl Serialize, body: &[u8]) -> io::Result<()> {
    for field in [&serde_json::to_vec(head)?, body] {
        socket.write_all(&field.len().to_ne_bytes())?;
        socket.write_all(field)?;
    }
    Ok(())
}

fn receive<T: DeserializeOwned>(mut socket: &UnixStream) -> io::Result<(T, Bytes)> {
    let mut field = || {
        let mut length = [0; size_of::<usize>()];
        socket.read_exact(&mut length)?;
        let mut bytes = vec![0; usize::from_ne_bytes(length)];
        socket.read_exact(&mut bytes).map(|()| bytes)
    };
    Ok((serde_json::from_slice(&field()?)?, field()?.into()))
}
