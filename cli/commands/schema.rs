//! `offload schema`.

use offload::build::ahead;
use offload::cache::{Imported, Removed, Stats, Verified, sycl::SyclStats};
use offload::job::Job;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, schema_for};

use super::{cache, check, devices, diff, extract, inspect, run, size};
use crate::exit::Exit;
use crate::output::{Versioned, print_text};

#[derive(clap::Args)]
pub struct Args {
    /// A job, or a command's JSON and YAML report
    of: Subject,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Subject {
    Job,
    Inspect,
    Run,
    Build,
    Cache,
    Extract,
    Check,
    Diff,
    Size,
    Devices,
}

/// What the subcommands of `offload cache` report.
#[derive(JsonSchema)]
#[schemars(untagged)]
#[expect(dead_code, reason = "only its schema is used")]
enum CacheReport {
    Stats(Stats),
    SyclStats(SyclStats),
    List(cache::Listing),
    Verify(Verified),
    PruneOrClear(Removed),
    Export(cache::Exported),
    Import(Imported),
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let schema = match args.of {
        Subject::Job => schema_for!(Job),
        Subject::Inspect => of_report::<inspect::Report<'_>>("inspect"),
        Subject::Run => of_report::<run::RunReport>("run"),
        Subject::Build => of_report::<ahead::Report>("build"),
        Subject::Cache => of_report::<CacheReport>("cache"),
        Subject::Extract => of_report::<extract::Report>("extract"),
        Subject::Check => of_report::<check::Report>("check"),
        Subject::Diff => of_report::<diff::Report>("diff"),
        Subject::Size => of_report::<size::Report>("size"),
        Subject::Devices => of_report::<devices::Report>("devices"),
    };
    print_text(&format!("{:#}\n", schema.as_value()))?;
    Ok(Exit::Done)
}

fn of_report<T: JsonSchema>(command: &str) -> Schema {
    let mut schema = SchemaSettings::default()
        .for_serialize()
        .into_generator()
        .into_root_schema_for::<Versioned<T>>();
    schema.insert("title".into(), format!("offload {command}").into());
    schema
}
