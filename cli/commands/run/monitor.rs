//! Names the kernel that faults or runs too long, from inside the worker.
//!
//! A signal handler may do next to nothing, so it only wakes a thread. That thread asks the driver
//! which kernel is running, sends the job's report and ends the process.

use std::io::{self, Read};
use std::os::fd::IntoRawFd;
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use offload::job::Progress;

use super::work::Finisher;
use crate::worker::{end_now, signal_name};

/// What the supervisor sends when time is up.
pub const TIME_IS_UP: i32 = libc::SIGUSR1;
/// `SIGFPE` is missing because PoCL handles it, to survive a division by zero.
const FAULTS: [i32; 5] = [
    libc::SIGSEGV,
    libc::SIGBUS,
    libc::SIGILL,
    libc::SIGTRAP,
    libc::SIGABRT,
];
/// The faulting thread may hold a lock that the report needs, so it gets only this long.
pub const GRACE_SECONDS: u32 = 2;

/// The pipe that wakes the thread.
static WAKE: AtomicI32 = AtomicI32::new(-1);

pub struct Monitor(Arc<Mutex<Weak<Progress>>>);

impl Monitor {
    pub fn start(finisher: Finisher) -> Self {
        let current = Arc::new(Mutex::new(Weak::<Progress>::new()));
        let (mut signals, wake) = io::pipe().expect("a worker can open a pipe");
        WAKE.store(wake.into_raw_fd(), Ordering::Relaxed);
        let watched = current.clone();
        std::thread::spawn(move || {
            let mut signal = [0];
            if signals.read_exact(&mut signal).is_ok() {
                let progress = watched
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .upgrade();
                stop(signal[0].into(), progress, &finisher);
            }
        });
        Self(current)
    }

    pub fn watch(&self, progress: &Arc<Progress>) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Arc::downgrade(progress);
    }

    pub fn catch_signals() {
        for signal in FAULTS.into_iter().chain([TIME_IS_UP]) {
            // SAFETY: a zeroed `sigaction` is valid, and the handler is async-signal-safe.
            unsafe {
                let mut action: libc::sigaction = std::mem::zeroed();
                action.sa_sigaction = on_signal as extern "C" fn(i32) as usize;
                action.sa_flags = libc::SA_ONSTACK | libc::SA_RESTART;
                libc::sigaction(signal, &action, std::ptr::null_mut());
            }
        }
    }
}

extern "C" fn on_signal(signal: i32) {
    let byte = signal as u8;
    // SAFETY: these three are async-signal-safe, and `byte` outlives the write.
    unsafe {
        libc::alarm(GRACE_SECONDS);
        libc::write(WAKE.load(Ordering::Relaxed), (&raw const byte).cast(), 1);
        // Returning from a fault would repeat it.
        if signal != TIME_IS_UP {
            loop {
                libc::pause();
            }
        }
    }
}

fn stop(signal: i32, progress: Option<Arc<Progress>>, finisher: &Finisher) {
    let what = match signal {
        TIME_IS_UP => "timed out\nhelp: check its arguments, or raise --timeout".into(),
        libc::SIGABRT => "aborted\nhelp: an `assert` in it may have failed".into(),
        _ => format!(
            "crashed ({})\nhelp: check its pointers, and its buffers' sizes against the range",
            signal_name(signal)
        ),
    };
    if let Some(progress) = progress.filter(|progress| progress.blame_running(&what)) {
        finisher.finish(&progress);
        end_now(0);
    }
    // No kernel is to blame, so the supervisor gets the signal and says what was going on.
    // SAFETY: restoring a default action and raising a signal have no preconditions.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}
