//! Exit codes, and how an error reaches the user.

use std::fmt;
use std::process::ExitCode;

use anstyle::AnsiColor;
use offload::text::escape_lines;

/// How a command ended. Later variants are worse, so `max` combines outcomes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Done = 0,
    /// A check or `expect` failed, files differ, or there are no device images.
    No = 1,
    /// Bad usage or bad input, and any error that does not say otherwise.
    BadInput = 2,
    /// No driver, an unmet requirement, a build error, a crash or a time-out.
    Device = 3,
}

impl Exit {
    /// Wraps `error` so that it ends the command with this code.
    pub fn because(self, error: impl Into<anyhow::Error>) -> anyhow::Error {
        anyhow::Error::new(Failure(self, error.into()))
    }

    /// The code that `error` ends a command with.
    pub fn of(error: &anyhow::Error) -> Self {
        error
            .downcast_ref::<Failure>()
            .map_or(Self::BadInput, |failure| failure.0)
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

#[derive(Debug)]
struct Failure(Exit, anyhow::Error);

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", self.1)
    }
}

impl std::error::Error for Failure {}

/// Prints the error, if there is one, and gives the code to end with.
pub fn report(result: anyhow::Result<Exit>) -> Exit {
    result.unwrap_or_else(|error| {
        print_error(&format!("{error:#}"));
        Exit::of(&error)
    })
}

/// Prints `error: message` on standard error, with later lines indented.
pub fn print_error(message: &str) {
    print_labelled("error", AnsiColor::Red, message);
}

/// Prints `warning: message` on standard error.
pub fn print_warning(message: &str) {
    print_labelled("warning", AnsiColor::Yellow, message);
}

fn print_labelled(label: &str, colour: AnsiColor, message: &str) {
    let style = colour.on_default().bold();
    let message = escape_lines(message.trim_end()).replace('\n', "\n  ");
    anstream::eprintln!("{style}{label}:{style:#} {message}");
}
