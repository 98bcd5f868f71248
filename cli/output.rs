//! Writes a command's report as text, JSON or YAML.

use std::io::{self, BufWriter, Write};

use anyhow::Context;
use schemars::JsonSchema;
use serde::Serialize;

/// Rises when a key of any report changes meaning.
const SCHEMA: u32 = 1;

/// The flags of every command that reports.
#[derive(clap::Args, Clone, Copy, Debug, Default)]
pub struct Format {
    /// Report as JSON
    #[arg(long, conflicts_with = "yaml")]
    json: bool,
    /// Report as YAML
    #[arg(long)]
    yaml: bool,
}

/// A report as scripts see it.
#[derive(Serialize, JsonSchema)]
pub struct Versioned<T> {
    /// Rises when a key changes meaning. Objects may gain keys without it.
    schema: u32,
    #[serde(flatten)]
    report: T,
}

impl Format {
    /// Whether the report is for people.
    pub fn is_text(self) -> bool {
        !self.json && !self.yaml
    }

    /// Prints `report` on standard output, through `text` unless JSON or YAML was asked for.
    pub fn print<T: Serialize>(
        self,
        report: &T,
        text: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
        let report = Versioned {
            schema: SCHEMA,
            report,
        };
        if self.json {
            serde_json::to_writer_pretty(&mut out, &report)?;
            writeln!(out)?;
        } else if self.yaml {
            serde_saphyr::to_io_writer(&mut out, &report)?;
        } else {
            text(&mut out)?;
        }
        out.flush().context("cannot write the report")
    }
}

/// Makes a write to a closed pipe end the process at once with no message, as other tools do.
pub fn end_quietly_on_closed_pipe() {
    // SAFETY: restoring a signal's default action has no preconditions.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
}
