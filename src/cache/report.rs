//! What looking into a cache, ours or DPC++'s, reports.

use std::path::Path;
use std::time::SystemTime;

use schemars::JsonSchema;
use serde::Serialize;

use super::Counters;

/// The size and use of a cache.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Stats {
    /// The folder.
    pub dir: String,
    /// Cached kernels. One kernel has an entry for each way in which it was built.
    pub entries: usize,
    /// Program binaries, which kernels that were built together share.
    pub programs: usize,
    /// The size of all entries.
    pub bytes: u64,
    /// The limit on `bytes`.
    pub max_bytes: u64,
    /// Kernels that had to be built, for any reason.
    pub misses: u64,
    /// Hits, and misses by reason.
    #[serde(flatten)]
    pub counters: Counters,
}

/// One cached program.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Listed {
    /// Its file.
    pub path: String,
    /// The symbols of the kernels in it.
    pub kernels: Vec<String>,
    /// The device it was built for.
    pub device: String,
    /// How its code reached the driver, where that is known.
    pub route: Option<String>,
    /// How long it took to build, where that is known.
    pub build_ms: Option<f64>,
    /// The size of its files.
    pub bytes: u64,
    /// When it was last built or loaded, in RFC 3339 form.
    pub last_used: String,
}

/// What a check of every entry found.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Verified {
    /// Programs with nothing wrong.
    pub sound: usize,
    /// Files that cannot be used.
    pub faults: Vec<Fault>,
}

/// A file that cannot be used.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Fault {
    /// The file.
    pub path: String,
    /// What is wrong with it.
    pub problem: String,
}

impl Fault {
    pub(super) fn new(path: &Path, problem: impl ToString) -> Self {
        Self {
            path: path.display().to_string(),
            problem: problem.to_string(),
        }
    }
}

/// What was removed.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Removed {
    /// Sound entries.
    pub entries: usize,
    /// Unusable files.
    pub faults: Vec<Fault>,
    /// The space freed.
    pub bytes: u64,
    /// The size of what remains.
    pub bytes_left: u64,
}

/// `time` in RFC 3339 form. A file can claim any time, so one that is yet to come reads as now.
pub(super) fn timestamp(time: SystemTime) -> String {
    let time = time.min(SystemTime::now()).max(SystemTime::UNIX_EPOCH);
    humantime::format_rfc3339_seconds(time).to_string()
}
