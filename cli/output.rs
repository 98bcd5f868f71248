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
        let mut out = stdout();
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

/// Prints text that has no other form.
pub fn print_text(text: &str) -> anyhow::Result<()> {
    let mut out = stdout();
    out.write_all(text.as_bytes())
        .and_then(|()| out.flush())
        .context("cannot print")
}

/// Standard output, buffered. What a closed pipe refuses is dropped, so that `| head` neither
/// causes a message nor changes the exit code.
pub fn stdout() -> impl Write {
    BufWriter::with_capacity(1 << 16, Quiet(io::stdout()))
}

struct Quiet(io::Stdout);

impl Write for Quiet {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        unless_closed(self.0.write(bytes), bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        unless_closed(self.0.flush(), ())
    }
}

fn unless_closed<T>(result: io::Result<T>, instead: T) -> io::Result<T> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(instead),
        other => other,
    }
}
