//! `offload cache`.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytesize::ByteSize;
use offload::build::Submission;
use offload::build::ahead::{Compiler, dpcpp_device_names};
use offload::cache::sycl::{Survey, SyclCache, SyclStats};
use offload::cache::{Fault, Imported, Listed, Pruning, Removed, Stats, Verified};
use offload::image::{demangle, table::elide};
use offload::text::{counted, escape};
use schemars::JsonSchema;
use serde::Serialize;

use super::build::pool::Slot;
use crate::exit::{Exit, print_error, print_warning};
use crate::output::Format;
use crate::settings::{CacheDir, parse_size};

/// Loading a binary compiles nothing, so a driver that takes this long has hung.
const LOAD_TIMEOUT: Duration = Duration::from_mins(2);

/// A listing cuts kernels' names to this many columns.
const NAME_WIDTH: usize = 96;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    cache_dir: CacheDir,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the size, hits, misses by reason and the time saved
    Stats(Which),
    /// List the cached programs and their kernels, most recently used first
    List(Which),
    /// Check every entry, and exit with 1 if any is damaged
    Verify(Which),
    /// Remove damaged entries, and old ones if asked
    Prune {
        /// Remove the least recently used entries until this much is left, such as 500MB
        #[arg(long, value_name = "SIZE", value_parser = parse_size)]
        max_size: Option<u64>,
        /// Remove entries that have not been used for this long, such as 30d or 12h
        #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
        older_than: Option<Duration>,
        #[command(flatten)]
        which: Which,
    },
    /// Remove every entry and reset the counters
    Clear(Format),
    /// Write every entry to one archive
    Export {
        /// The archive, a zstd-compressed tar file
        archive: PathBuf,
        #[command(flatten)]
        format: Format,
    },
    /// Check the entries of archives and add them to those here
    Import {
        /// Archives from `offload cache export`. Their code will be run: take only ones you trust
        #[arg(required = true, value_name = "ARCHIVE")]
        archives: Vec<PathBuf>,
        #[command(flatten)]
        format: Format,
    },
}

#[derive(clap::Args)]
struct Which {
    /// Act on DPC++'s own cache in this folder instead
    #[arg(long, value_name = "DIR")]
    sycl_cache: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

/// The report of `cache list`.
#[derive(Serialize, JsonSchema)]
pub struct Listing {
    /// The cached programs, most recently used first.
    entries: Vec<Listed>,
}

/// The report of `cache export`.
#[derive(Serialize, JsonSchema)]
pub struct Exported {
    /// How many entries the archive holds.
    entries: usize,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let ours = || args.cache_dir.open();
    match args.action {
        Action::Stats(Which {
            sycl_cache: None,
            format,
        }) => {
            let stats = ours()?.stats()?;
            format.print(&stats, |out| write_stats(out, &stats))?;
        }
        Action::Stats(Which {
            sycl_cache: Some(root),
            format,
        }) => {
            let stats = survey(&root)?.stats();
            format.print(&stats, |out| write_sycl_stats(out, &stats))?;
        }
        Action::List(Which { sycl_cache, format }) => {
            let entries = match sycl_cache {
                Some(root) => survey(&root)?.list(),
                None => ours()?.list()?,
            };
            let listing = Listing { entries };
            format.print(&listing, |out| {
                listing
                    .entries
                    .iter()
                    .try_for_each(|entry| write_entry(out, entry))
            })?;
        }
        Action::Verify(Which { sycl_cache, format }) => {
            let verified = match sycl_cache {
                Some(root) => loaded_survey(&root)?.verify(),
                None => ours()?.verify()?,
            };
            format.print(&verified, |out| write_verified(out, &verified))?;
            return Ok(if verified.faults.is_empty() {
                Exit::Done
            } else {
                Exit::No
            });
        }
        Action::Prune {
            max_size,
            older_than,
            which,
        } => {
            let pruning = Pruning {
                max_bytes: max_size,
                older_than,
            };
            let removed = match which.sycl_cache {
                Some(root) => loaded_survey(&root)?.prune(pruning)?,
                None => ours()?.prune(pruning)?,
            };
            which
                .format
                .print(&removed, |out| write_removed(out, &removed))?;
        }
        Action::Clear(format) => {
            let removed = ours()?.clear()?;
            format.print(&removed, |out| write_removed(out, &removed))?;
        }
        Action::Export { archive, format } => {
            let entries = ours()?.export(&archive)?;
            format.print(&Exported { entries }, |out| {
                writeln!(out, "exported {}", count_entries(entries))
            })?;
        }
        Action::Import { archives, format } => return import(&ours()?, &archives, format),
    }
    Ok(Exit::Done)
}

/// One bad archive does not keep the others out.
fn import(
    cache: &offload::cache::Cache,
    archives: &[PathBuf],
    format: Format,
) -> anyhow::Result<Exit> {
    let mut imported = Imported::default();
    let mut errors = Vec::new();
    for archive in archives {
        errors.extend(
            cache
                .import(archive, &mut imported)
                .err()
                .map(|error| error.to_string()),
        );
    }
    errors.extend(
        imported
            .faults
            .iter()
            .map(|fault| format!("left out {}: {}", fault.path, fault.problem)),
    );
    errors.iter().for_each(|error| print_error(error));
    format.print(&imported, |out| {
        writeln!(
            out,
            "imported {}; {} were here already",
            count_entries(imported.added),
            imported.present
        )
    })?;
    Ok(if errors.is_empty() {
        Exit::Done
    } else {
        Exit::BadInput
    })
}

fn survey(root: &Path) -> anyhow::Result<Survey> {
    Ok(SyclCache::open(root)?.survey()?)
}

/// DPC++'s entries have no checksum, so each is also loaded, if its device is on this machine.
fn loaded_survey(root: &Path) -> anyhow::Result<Survey> {
    let mut survey = survey(root)?;
    if survey.entries().is_empty() {
        return Ok(survey);
    }
    let mut slot = Slot::new(0, LOAD_TIMEOUT);
    let names: Vec<_> = slot
        .devices()
        .unwrap_or_default()
        .iter()
        .map(dpcpp_device_names)
        .collect();
    let mut problems = BTreeMap::new();
    let mut elsewhere = 0;
    for (index, entry) in survey.entries().iter().enumerate() {
        let Some(device) = names.iter().position(|names| names.contains(&entry.device)) else {
            elsewhere += 1;
            continue;
        };
        slot.device = device;
        let loading = Submission::binary(entry.binary()?.into(), "");
        // What a driver accepts can depend on what it has loaded, so only a fresh one's word counts.
        let loaded = slot.build(&loading, &[]).or_else(|_| {
            slot = Slot::new(device, LOAD_TIMEOUT);
            slot.build(&loading, &[])
        });
        if let Err(failure) = loaded {
            problems.insert(index, format!("does not load: {failure}"));
        }
    }
    if elsewhere > 0 {
        print_warning(&format!(
            "only the form of {} was checked: no driver here has the device and version",
            count_entries(elsewhere)
        ));
    }
    survey.reject(|index| problems.remove(&index));
    Ok(survey)
}

fn write_stats(out: &mut dyn Write, stats: &Stats) -> io::Result<()> {
    let counters = &stats.counters;
    writeln!(out, "folder      {}", escape(&stats.dir))?;
    writeln!(
        out,
        "entries     {} in {}",
        stats.entries,
        counted(stats.programs, "program")
    )?;
    writeln!(
        out,
        "size        {} of {}",
        ByteSize(stats.bytes),
        ByteSize(stats.max_bytes)
    )?;
    writeln!(out, "hits        {}", counters.hits)?;
    writeln!(
        out,
        "misses      {} ({} absent, {} damaged, {} of another version, {} rejected by the driver)",
        stats.misses, counters.absent, counters.damaged, counters.other_version, counters.rejected
    )?;
    writeln!(out, "not stored  {}", counters.not_stored)?;
    writeln!(out, "evicted     {}", counters.evicted)?;
    writeln!(out, "time saved  {:.1} s", counters.saved_ms as f64 / 1e3)
}

fn write_sycl_stats(out: &mut dyn Write, stats: &SyclStats) -> io::Result<()> {
    writeln!(out, "folder       {}", escape(&stats.dir))?;
    writeln!(out, "entries      {}", stats.entries)?;
    writeln!(out, "size         {}", ByteSize(stats.bytes))?;
    writeln!(out, "damaged      {}", stats.damaged)?;
    writeln!(out, "stale locks  {}", stats.stale_locks)
}

fn write_entry(out: &mut dyn Write, entry: &Listed) -> io::Result<()> {
    write!(out, "{}  {}", entry.last_used, ByteSize(entry.bytes))?;
    if let Some((route, build_ms)) = entry.route.as_ref().zip(entry.build_ms) {
        write!(out, "  {}  {build_ms:.0} ms", escape(route))?;
    }
    writeln!(out, "  {}", escape(&entry.device))?;
    for symbol in &entry.kernels {
        writeln!(out, "  {}", elide(&escape(&demangle(symbol)), NAME_WIDTH))?;
    }
    Ok(())
}

fn write_verified(out: &mut dyn Write, verified: &Verified) -> io::Result<()> {
    write_faults(out, &verified.faults)?;
    writeln!(
        out,
        "{}, {}",
        counted(verified.sound, "sound program"),
        counted(verified.faults.len(), "fault")
    )?;
    if !verified.faults.is_empty() {
        writeln!(out, "`offload cache prune` removes what is faulty")?;
    }
    Ok(())
}

fn write_removed(out: &mut dyn Write, removed: &Removed) -> io::Result<()> {
    write_faults(out, &removed.faults)?;
    writeln!(
        out,
        "removed {} and {}, freeing {}; {} left",
        count_entries(removed.entries),
        counted(removed.faults.len(), "faulty file"),
        ByteSize(removed.bytes),
        ByteSize(removed.bytes_left)
    )
}

fn write_faults(out: &mut dyn Write, faults: &[Fault]) -> io::Result<()> {
    for fault in faults {
        let problem = fault.problem.lines().next().unwrap_or_default();
        writeln!(out, "{}: {}", escape(&fault.path), escape(problem))?;
    }
    Ok(())
}

fn count_entries(count: usize) -> String {
    format!("{count} {}", if count == 1 { "entry" } else { "entries" })
}
