//! `offload manual`.

use std::path::PathBuf;

use anyhow::Context;
use clap::CommandFactory;

use super::Cli;
use crate::exit::Exit;

#[derive(clap::Args)]
pub struct Args {
    /// The folder to write them in, such as ~/.local/share/man/man1
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
}

pub fn run(Args { output }: Args) -> anyhow::Result<Exit> {
    std::fs::create_dir_all(&output)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), &output))
        .with_context(|| format!("cannot write manual pages in {}", output.display()))?;
    Ok(Exit::Done)
}
