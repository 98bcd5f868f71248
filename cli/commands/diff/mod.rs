//! `offload diff`.

mod markdown;
mod text;

use std::fmt;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use bytesize::ByteSize;
use offload::diff::{Change, Diff, Entry, What};
use schemars::JsonSchema;
use serde::Serialize;

use crate::exit::Exit;
use crate::output::Format;
use crate::{input, settings};

#[derive(clap::Args)]
pub struct Args {
    /// The earlier build
    old: PathBuf,
    /// The later build
    new: PathBuf,
    /// Exit 1 only when device code grows by more than this, such as `5%` or `200KiB`
    #[arg(long, value_name = "LIMIT", value_parser = parse_growth)]
    max_growth: Option<Growth>,
    /// Report as Markdown, for a pull request
    #[arg(long, conflicts_with_all = ["json", "yaml"])]
    markdown: bool,
    #[command(flatten)]
    format: Format,
}

#[derive(Clone, Copy)]
enum Growth {
    Percent(f64),
    Bytes(u64),
}

/// How two builds differ.
#[derive(Serialize, JsonSchema)]
pub struct Report {
    /// Whether the builds are equal or, with `--max-growth`, within the limit.
    ok: bool,
    /// Whether no kernel was added, removed, renamed or changed.
    equal: bool,
    /// How much the device code grew, in percent. Null if the old build has none.
    growth_percent: Option<f64>,
    /// The limit given to `--max-growth`.
    max_growth: Option<String>,
    #[serde(flatten)]
    diff: Diff,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let binaries = input::open(&[args.old, args.new])?;
    let diff = Diff::of(&binaries[0], &binaries[1])?;
    let (old, new) = (diff.old.size, diff.new.size);
    let report = Report {
        ok: args
            .max_growth
            .map_or(diff.is_empty(), |limit| limit.allows(old, new)),
        equal: diff.is_empty(),
        growth_percent: (old > 0).then(|| (new as f64 - old as f64) * 100.0 / old as f64),
        max_growth: args.max_growth.map(|limit| limit.to_string()),
        diff,
    };
    let write = if args.markdown {
        markdown::write
    } else {
        text::write
    };
    args.format.print(&report, |out| write(&report, out))?;
    Ok(if report.ok { Exit::Done } else { Exit::No })
}

fn parse_growth(text: &str) -> anyhow::Result<Growth> {
    const EXAMPLE: &str = "give a percentage such as 5%, or a size such as 200KiB";
    let Some(percent) = text.trim().strip_suffix('%') else {
        // Any other bare number could be meant as either.
        ensure!(
            text.trim()
                .parse::<f64>()
                .ok()
                .is_none_or(|number| number == 0.0),
            EXAMPLE
        );
        return settings::parse_size(text)
            .ok()
            .map(Growth::Bytes)
            .context(EXAMPLE);
    };
    let percent = percent
        .trim()
        .parse()
        .ok()
        .filter(|percent| (0.0..f64::INFINITY).contains(percent));
    percent.map(Growth::Percent).context(EXAMPLE)
}

impl Growth {
    fn allows(self, old: u64, new: u64) -> bool {
        let grown = new.saturating_sub(old);
        match self {
            Self::Percent(percent) => grown as f64 * 100.0 <= percent * old as f64,
            Self::Bytes(bytes) => grown <= bytes,
        }
    }
}

impl fmt::Display for Growth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Percent(percent) => write!(f, "{percent}%"),
            Self::Bytes(bytes) => ByteSize(bytes).fmt(f),
        }
    }
}

impl Report {
    fn counts(&self) -> String {
        let Diff {
            added,
            removed,
            renamed,
            changed,
            unchanged,
            ..
        } = &self.diff;
        if self.equal {
            return format!("No kernel differs; {unchanged} unchanged.");
        }
        let [added, removed, renamed, changed] =
            [added.len(), removed.len(), renamed.len(), changed.len()];
        format!(
            "{added} added, {removed} removed, {renamed} renamed, {changed} changed, \
             {unchanged} unchanged."
        )
    }

    fn growth(&self) -> String {
        let mut text = format!(
            "Device code: {} -> {}",
            ByteSize(self.diff.old.size),
            ByteSize(self.diff.new.size)
        );
        text.extend(
            self.growth_percent
                .map(|percent| format!(" ({percent:+.2}%)")),
        );
        let verdict = if self.ok { "within" } else { "over" };
        text.extend(
            self.max_growth
                .as_ref()
                .map(|limit| format!(", {verdict} the limit of {limit}")),
        );
        text + "."
    }
}

fn name(entry: &Entry) -> String {
    format!(
        "{} ({})",
        entry.short,
        entry.id.as_deref().unwrap_or("export")
    )
}

/// A change's two sides, where showing them helps.
fn sides(change: &Change) -> Option<(&str, &str)> {
    (change.what != What::Code).then_some((&change.old, &change.new))
}
