//! Turns the launches of a running program into a job.
//!
//! An OpenCL layer (`layer/`) in each of the program's processes reports to a [`Recorder`] over a
//! socket. Around each launch that it picks, the recorder reads the memory that the kernel can reach.
//!
//! ```no_run
//! use offload::record::{Options, Recorder};
//!
//! let recorder = Recorder::start("recording".as_ref(), Options::default())?;
//! let mut command = std::process::Command::new("./app");
//! recorder.prepare(&mut command);
//! command.status()?;
//! println!("{} launches", recorder.finish()?.launches);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod arguments;
mod constants;
mod draft;
mod environment;
mod folder;
mod images;
mod kernel;
mod link;
mod memory;
mod mirror;
mod numbers;
mod origin;
mod process;
#[path = "../../layer/protocol.rs"]
mod protocol;
mod recorder;
mod space;
mod spans;
#[path = "../../layer/wire.rs"]
mod wire;

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;

pub use recorder::Recorder;

use crate::text::escape;

/// Which launches to record.
#[derive(Clone, Debug)]
pub struct Options {
    /// Only kernels that match one of these patterns, unless there is none.
    pub kernels: Vec<String>,
    /// No kernel that matches one of these.
    pub excludes: Vec<String>,
    /// How many launches of those kernels to pass over first.
    pub skip: u64,
    /// How many to record after that.
    pub count: Option<u64>,
    /// The recording ends before a launch that could take it past this many bytes.
    pub max_bytes: u64,
    /// Makes devices report limits that common GPUs meet, so that the job fits those too.
    pub portable: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            kernels: Vec::new(),
            excludes: Vec::new(),
            skip: 0,
            count: None,
            max_bytes: 1 << 30,
            portable: false,
        }
    }
}

/// What was recorded, and what was not.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Summary {
    /// The job, unless no launch was recorded.
    pub job: Option<PathBuf>,
    /// The size of the recording.
    pub bytes: u64,
    /// The launches in the job.
    pub launches: usize,
    /// The launches passed over for [`Options::skip`].
    pub skipped: u64,
    /// Whether [`Options::max_bytes`] ended the recording.
    pub full: bool,
    /// The kernels that started and never finished. They are the job's last steps.
    pub unfinished: Vec<String>,
    /// Whether any process used OpenCL through the layer.
    pub reached: bool,
    /// The short names of the kernels that the patterns left out.
    pub unmatched: BTreeSet<String>,
    /// Launches that were left out, or that may not replay, and why.
    pub warnings: BTreeSet<String>,
}

/// Why there is no recording.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The folder has files in it.
    #[error("{} is not empty\nhelp: record into a new folder, or remove this one", escape(&.0.to_string_lossy()))]
    NotEmpty(PathBuf),
    /// A file or the folder cannot be written.
    #[error("cannot write {}", escape(&path.to_string_lossy()))]
    Write {
        /// Which.
        path: PathBuf,
        /// Why.
        source: io::Error,
    },
    /// The layer or its socket cannot be put in the temporary folder.
    #[error(
        "cannot set up the OpenCL layer: {0}\nhelp: set TMPDIR to a writable folder with a short path"
    )]
    Layer(io::Error),
    /// An image cannot be sliced or written.
    #[error(transparent)]
    Image(#[from] crate::image::Error),
}

type Result<T, E = Error> = std::result::Result<T, E>;
