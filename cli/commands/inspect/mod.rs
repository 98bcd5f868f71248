//! `offload inspect`.

mod constants;
mod detail;
mod report;
mod run_line;
mod text;

use std::path::PathBuf;

pub use self::report::Report;
use crate::exit::Exit;
use crate::input::{self, Patterns};
use crate::output::Format;

#[derive(clap::Args)]
#[command(after_help = "With --kernel, shows each parameter and a `run` line to paste.")]
pub struct Args {
    /// Executables, libraries, objects, archives, SYCLBINs, wheels or folders; `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Only the totals for each target
    #[arg(long)]
    summary: bool,
    #[command(flatten)]
    patterns: Patterns,
    #[command(flatten)]
    format: Format,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let inputs = input::Inputs::open(&args.files);
    let binaries = &inputs.binaries;
    let selected = inputs.select(&args.patterns)?;
    let scope = report::Scope {
        binaries,
        selected: selected.as_ref(),
        summary: args.summary,
        detailed: !args.patterns.kernel.is_empty(),
    };
    let report = Report::new(&scope);
    args.format
        .print(&report, |out| text::write(out, &report))?;
    inputs.finish(report.files.iter().flat_map(|file| &file.damage))
}
