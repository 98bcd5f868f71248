//! The `offload` command.

mod commands;
mod exit;
mod input;
mod junit;
mod output;
mod settings;
mod worker;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    commands::completions::answer_shell();
    exit::report(commands::Cli::parse().command.run()).into()
}
