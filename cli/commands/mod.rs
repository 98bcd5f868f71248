//! The subcommands, a module each.

pub mod build;
pub mod cache;
pub mod check;
pub mod completions;
pub mod devices;
pub mod diff;
pub mod extract;
pub mod inspect;
pub mod manual;
pub mod record;
pub mod run;
pub mod schema;
pub mod size;

use crate::exit::Exit;

/// Inspect, build and run the device code inside SYCL programs
#[derive(clap::Parser)]
#[command(name = "offload", version, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// List images, kernels, eliminated-argument masks and specialization constants
    Inspect(Box<inspect::Args>),
    /// Launch one kernel, or run jobs
    Run(Box<run::Args>),
    /// Build kernels into the cache without running them
    Build(Box<build::Args>),
    /// Look into and maintain the on-disk cache
    Cache(Box<cache::Args>),
    /// Write images, or single kernels with only what they need
    Extract(Box<extract::Args>),
    /// Find what would fail at run time
    Check(Box<check::Args>),
    /// Compare two builds, kernel by kernel
    Diff(Box<diff::Args>),
    /// Show where the device code's bytes go
    Size(Box<size::Args>),
    /// Run a SYCL program and write its launches as a job
    Record(Box<record::Args>),
    /// List OpenCL devices, what they support and the route each would take
    Devices(Box<devices::Args>),
    /// Print a shell completion script
    Completions(Box<completions::Args>),
    /// Print the JSON Schema of jobs, or of a command's report
    Schema(Box<schema::Args>),
    /// Write the manual pages
    Manual(Box<manual::Args>),
}

impl Command {
    pub fn run(self) -> anyhow::Result<Exit> {
        match self {
            Self::Inspect(args) => inspect::run(*args),
            Self::Run(args) => run::run(*args),
            Self::Build(args) => build::run(*args),
            Self::Cache(args) => cache::run(*args),
            Self::Extract(args) => extract::run(*args),
            Self::Check(args) => check::run(*args),
            Self::Diff(args) => diff::run(*args),
            Self::Size(args) => size::run(*args),
            Self::Record(args) => record::run(*args),
            Self::Devices(args) => devices::run(*args),
            Self::Completions(args) => completions::run(*args),
            Self::Schema(args) => schema::run(*args),
            Self::Manual(args) => manual::run(*args),
        }
    }
}
