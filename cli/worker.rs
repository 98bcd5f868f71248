//! Runs driver work in a child process.
//!
//! OpenCL cannot cancel a build or a kernel, and on a CPU device a fault kills the process. So the
//! driver is only ever loaded in a worker, which reports to its supervisor in lines of JSON.

use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Write};
use std::marker::PhantomData;
use std::os::fd::AsRawFd;
use std::os::unix::process::ExitStatusExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitStatus;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// The exit code of a Rust program that panicked.
const PANICKED: i32 = 101;

/// A child process that sends messages of type `M`. Dropping this ends it.
pub struct Worker<M> {
    pid: libc::pid_t,
    pipe: BufReader<PipeReader>,
    ended: Option<ExitStatus>,
    message: PhantomData<M>,
}

/// What waiting for a worker gave.
pub enum Received<M> {
    Message(M),
    TimedOut,
    Ended(ExitStatus),
}

/// A worker's end of the pipe. Its threads may share it.
pub struct Sender<M>(Arc<Mutex<PipeWriter>>, PhantomData<fn(M)>);

impl<M: Serialize + DeserializeOwned> Worker<M> {
    /// Runs `body` in a copy of this process, which dies with the calling thread.
    ///
    /// Only the calling thread is copied, so `body` must need no lock that another thread may
    /// hold, and no thread pool that was started before.
    pub fn fork(body: impl FnOnce(Sender<M>)) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        crate::output::stdout().flush()?;
        let supervisor = std::process::id();
        // SAFETY: the caller vouches for what the child uses, and the child never returns.
        let pid = unsafe { libc::fork() };
        if pid == 0 {
            drop(reader);
            // SAFETY: this only sets a property of the process.
            unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
            let orphaned = std::os::unix::process::parent_id() != supervisor;
            let sender = Sender(Arc::new(Mutex::new(writer)), PhantomData);
            let done = orphaned || catch_unwind(AssertUnwindSafe(|| body(sender))).is_ok();
            end_now(if done { 0 } else { PANICKED });
        }
        if pid < 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(Self {
            pid,
            pipe: BufReader::new(reader),
            ended: None,
            message: PhantomData,
        })
    }

    /// Waits for the next message, until `deadline` if there is one.
    pub fn receive(&mut self, deadline: Option<Instant>) -> io::Result<Received<M>> {
        if first_ready([&*self], deadline)?.is_none() {
            return Ok(Received::TimedOut);
        }
        let mut line = Vec::new();
        self.pipe.read_until(b'\n', &mut line)?;
        if line.ends_with(b"\n") {
            return Ok(Received::Message(serde_json::from_slice(&line)?));
        }
        Ok(Received::Ended(self.reap()))
    }
}

impl<M> Worker<M> {
    /// Sends it a signal, unless it has ended.
    pub fn signal(&self, signal: i32) {
        if self.ended.is_none() {
            // SAFETY: the child is not reaped yet, so its id is still its own.
            unsafe { libc::kill(self.pid, signal) };
        }
    }

    fn reap(&mut self) -> ExitStatus {
        *self.ended.get_or_insert_with(|| {
            let mut status = 0;
            // SAFETY: `status` outlives the call.
            unsafe { libc::waitpid(self.pid, &raw mut status, 0) };
            ExitStatus::from_raw(status)
        })
    }
}

impl<M> Drop for Worker<M> {
    fn drop(&mut self) {
        self.signal(libc::SIGKILL);
        self.reap();
    }
}

/// The position of a worker that has a message or has ended, or `None` at `deadline`.
pub fn first_ready<'a, M: 'a>(
    workers: impl IntoIterator<Item = &'a Worker<M>>,
    deadline: Option<Instant>,
) -> io::Result<Option<usize>> {
    let mut pipes = Vec::new();
    for worker in workers {
        if !worker.pipe.buffer().is_empty() {
            return Ok(Some(pipes.len()));
        }
        pipes.push(libc::pollfd {
            fd: worker.pipe.get_ref().as_raw_fd(),
            events: libc::POLLIN,
            revents: 0,
        });
    }
    loop {
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let millis = left.map_or(-1, |left| {
            left.as_micros()
                .div_ceil(1000)
                .try_into()
                .unwrap_or(i32::MAX)
        });
        // SAFETY: `pipes` holds as many entries as the call is told.
        match unsafe { libc::poll(pipes.as_mut_ptr(), pipes.len() as _, millis) } {
            0.. => return Ok(pipes.iter().position(|pipe| pipe.revents != 0)),
            _ if io::Error::last_os_error().kind() == io::ErrorKind::Interrupted => {}
            _ => return Err(io::Error::last_os_error()),
        }
    }
}

impl<M: Serialize> Sender<M> {
    /// Sends a message. With no supervisor left to hear it, the worker ends.
    pub fn send(&self, message: &M) {
        let mut line = serde_json::to_vec(message).expect("messages have string keys");
        line.push(b'\n');
        if self
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .write_all(&line)
            .is_err()
        {
            end_now(1);
        }
    }
}

impl<M> Clone for Sender<M> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

/// Ends a worker without unloading the driver, which takes time and can hang.
pub fn end_now(code: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(code) }
}

/// What became of a worker, as in "the build crashed (Segmentation fault)".
pub fn describe_end(status: ExitStatus) -> String {
    match status.signal() {
        Some(signal) => format!("crashed ({})", signal_name(signal)),
        None => format!("ended early ({status})"),
    }
}

pub fn signal_name(signal: i32) -> String {
    // SAFETY: `strsignal` gives a C string for any number, which is copied before the next call.
    unsafe { std::ffi::CStr::from_ptr(libc::strsignal(signal)) }
        .to_string_lossy()
        .into_owned()
}
