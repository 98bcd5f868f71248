//! `offload record`.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{self, Command, ExitStatus};
use std::sync::atomic::{AtomicI32, Ordering};

use anyhow::Context;
use bytesize::ByteSize;
use offload::record::{Options, Recorder, Summary};
use offload::text::{counted, escape, shell_word};

use crate::exit::{Exit, print_warning};
use crate::input::Patterns;
use crate::settings::parse_size;

/// How many of the kernels that no pattern matched are named.
const NAMES_SHOWN: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    /// A new or empty folder for job.yaml and its files
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    #[command(flatten)]
    patterns: Patterns,
    /// Pass over the first N launches of those kernels
    #[arg(long, value_name = "N", default_value_t = 0)]
    skip: u64,
    /// Stop recording after N launches
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    count: Option<u64>,
    /// Stop recording before the folder grows past this size
    #[arg(long, value_name = "SIZE", default_value = "1GiB", value_parser = parse_size)]
    max_size: u64,
    /// Tell the program that devices take only 256 work-items a group and 32 KiB of local memory,
    /// so that the job fits a GPU too
    #[arg(long)]
    portable: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let options = Options {
        kernels: args.patterns.kernel,
        excludes: args.patterns.exclude,
        skip: args.skip,
        count: args.count,
        max_bytes: args.max_size,
        portable: args.portable,
    };
    let recorder = Recorder::start(&args.output, options)?;
    let mut command = Command::new(&args.command[0]);
    recorder.prepare(command.args(&args.command[1..]));
    let status = wait_for(&mut command);
    let summary = recorder.finish()?;
    let status = status.with_context(|| format!("cannot run `{}`", args.command[0].display()))?;
    report(&summary, ByteSize(args.max_size), status);
    end_as(status)
}

/// Runs the program, and outlives the signals that end it so as to write the job.
fn wait_for(command: &mut Command) -> std::io::Result<ExitStatus> {
    static CHILD: AtomicI32 = AtomicI32::new(0);
    extern "C" fn pass_on(signal: i32, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
        let child = CHILD.load(Ordering::Relaxed);
        // SAFETY: the kernel gives a valid `info`, and `kill` may be called from a handler.
        unsafe {
            // The terminal has already sent its signals to the program too.
            if child != 0 && (*info).si_code != libc::SI_KERNEL {
                libc::kill(child, signal);
            }
        }
    }
    let mut child = command.spawn()?;
    CHILD.store(child.id() as i32, Ordering::Relaxed);
    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
        // SAFETY: zeros are a valid `sigaction`, and the handler has the form that its flag names.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = pass_on as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
            libc::sigaction(signal, &raw const action, std::ptr::null_mut());
        }
    }
    let status = child.wait();
    CHILD.store(0, Ordering::Relaxed);
    status
}

/// Ends this process the way that the program ended.
fn end_as(status: ExitStatus) -> ! {
    if let Some(signal) = status.signal() {
        // SAFETY: these calls take only numbers. The first keeps our core dump from replacing the program's.
        unsafe {
            libc::prctl(libc::PR_SET_DUMPABLE, 0);
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
    process::exit(status.code().unwrap_or(libc::EXIT_FAILURE))
}

/// Standard output is the program's, so all of this goes to standard error.
fn report(summary: &Summary, max_size: ByteSize, status: ExitStatus) {
    summary
        .warnings
        .iter()
        .for_each(|warning| print_warning(warning));
    let Some(job) = &summary.job else {
        return print_warning(&format!(
            "nothing was recorded: {}",
            why_empty(summary, max_size, status)
        ));
    };
    if summary.full {
        print_warning(&format!(
            "the recording stopped early, to stay under {max_size}\n{SIZE_HELP}"
        ));
    }
    for kernel in &summary.unfinished {
        print_warning(&format!(
            "`{}` never finished; it is the job's last step",
            escape(kernel)
        ));
    }
    let launches = if summary.launches == 1 {
        "launch"
    } else {
        "launches"
    };
    let (size, job) = (ByteSize(summary.bytes), shell_word(&job.to_string_lossy()));
    eprintln!(
        "recorded {} {launches} in {size}; replay with: offload run {job}",
        summary.launches
    );
}

const SIZE_HELP: &str =
    "help: raise --max-size, or pick launches with --kernel, --skip and --count";

fn why_empty(summary: &Summary, max_size: ByteSize, status: ExitStatus) -> String {
    if summary.full {
        format!("the first launch needs more than {max_size}\n{SIZE_HELP}")
    } else if summary.skipped > 0 {
        format!(
            "--skip passed over every launch, {} in all",
            summary.skipped
        )
    } else if !summary.warnings.is_empty() {
        "every launch was left out".into()
    } else if !summary.unmatched.is_empty() {
        let names: Vec<_> = summary
            .unmatched
            .iter()
            .take(NAMES_SHOWN)
            .map(|name| escape(name))
            .collect();
        let more = if summary.unmatched.len() > NAMES_SHOWN {
            ", ..."
        } else {
            ""
        };
        let kernels = counted(summary.unmatched.len(), "other kernel");
        format!(
            "no launch matched the patterns\nhelp: the program made {kernels}: {}{more}",
            names.join(", ")
        )
    } else if summary.reached && !status.success() {
        format!("the program ended before its first launch ({status})")
    } else if summary.reached {
        "the program used OpenCL but launched no kernel\nhelp: on a CPU, libraries such as oneMKL compute on the host".into()
    } else {
        "the program launched no kernel through OpenCL\n\
         help: it may have no SYCL kernels, have found no OpenCL device (see `offload devices`), choose another \
         backend itself, clear its environment, or use an OpenCL loader without layers"
            .into()
    }
}
