//! `offload completions`, and the answers that its scripts ask for.
//!
//! A script only hands the words typed so far back to `offload`, with [`VARIABLE`] set.

use std::io::Write;
use std::path::Path;

use clap::CommandFactory;
use clap_complete::env::{Bash, EnvCompleter, Fish, Zsh};
use clap_complete::{ArgValueCandidates, CompleteEnv, CompletionCandidate};
use offload::image::{Binary, Kernel};
use offload::text::escape;

use super::Cli;
use super::run::IMAGE_VARIABLE;
use crate::exit::Exit;

const VARIABLE: &str = "OFFLOAD_COMPLETE";
const NAME: &str = "offload";

#[derive(clap::Args)]
pub struct Args {
    /// The shell. Load the script in its start-up file: `source <(offload completions bash)`
    shell: Shell,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let shell: &dyn EnvCompleter = match args.shell {
        Shell::Bash => &Bash,
        Shell::Zsh => &Zsh,
        Shell::Fish => &Fish,
    };
    let out = &mut crate::output::stdout();
    shell.write_registration(VARIABLE, NAME, NAME, NAME, out)?;
    out.flush()?;
    Ok(Exit::Done)
}

/// If a script is asking, answers it and ends the process.
pub fn answer_shell() {
    let names_kernels = |arg: clap::Arg| match arg.get_long() {
        Some("kernel" | "exclude" | "require-kernel") => arg.add(ArgValueCandidates::new(kernels)),
        _ => arg,
    };
    let command = || Cli::command().mut_subcommands(|command| command.mut_args(names_kernels));
    CompleteEnv::with_factory(command).var(VARIABLE).complete();
}

/// The kernels of the files on the line being completed.
fn kernels() -> Vec<CompletionCandidate> {
    let words = std::env::args_os().skip_while(|word| word != "--").skip(2);
    let home = std::env::home_dir().unwrap_or_default();
    // The shell passes the words as they were typed.
    let typed = words.filter_map(|word| shlex::split(word.to_str()?)?.pop());
    let mut files: Vec<_> = typed
        .map(|word| {
            word.strip_prefix("~/")
                .map_or_else(|| Path::new(&word).into(), |rest| home.join(rest))
        })
        .collect();
    files.retain(|file| file.is_file());
    if files.is_empty() {
        files.extend(std::env::var_os(IMAGE_VARIABLE).map(Into::into));
    }
    let binaries = files.iter().filter_map(|file| Binary::open(file).ok());
    binaries
        .flat_map(|binary| {
            binary
                .kernels()
                .iter()
                .filter(|kernel| !kernel.is_twin())
                .map(candidate)
                .collect::<Vec<_>>()
        })
        .collect()
}

/// Bash puts a candidate on the line as it is, so a name that is more than text to a shell gives
/// way to the kernel's id.
fn candidate(kernel: &Kernel) -> CompletionCandidate {
    let short = kernel.short();
    let plain = !short.starts_with('#')
        && short
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_#:.".contains(c));
    if plain {
        CompletionCandidate::new(short)
    } else {
        CompletionCandidate::new(kernel.id()).help(Some(escape(short).into_owned().into()))
    }
}
