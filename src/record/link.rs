//! The recorder's end of one process's connection.

use std::io::{self, BufReader, BufWriter};
use std::os::unix::net::UnixStream;

use super::protocol::{Notice, Request};
use super::wire::Wire;
use super::{Error, Result};

/// Why the recording of a command ends early.
#[derive(Debug, thiserror::Error)]
pub(super) enum Halt {
    #[error("the process has ended, or nothing more is wanted of it")]
    Done,
    /// This command is left out, and later ones may be recorded.
    #[error("{0}")]
    Unrecordable(String),
    #[error("the recording is as large as it may be")]
    Full,
    #[error(transparent)]
    Failed(#[from] Error),
}

impl From<io::Error> for Halt {
    fn from(_: io::Error) -> Self {
        Self::Done
    }
}

/// What became of a command.
pub(super) enum Fate {
    Completed,
    /// The driver would not enqueue it.
    Refused,
    /// It failed on the device, or the process ended while it ran.
    Unfinished,
}

pub(super) struct Link<'a> {
    input: BufReader<&'a UnixStream>,
    output: BufWriter<&'a UnixStream>,
}

impl<'a> Link<'a> {
    pub fn new(socket: &'a UnixStream) -> Self {
        Self {
            input: BufReader::new(socket),
            output: BufWriter::new(socket),
        }
    }

    pub fn receive(&mut self) -> io::Result<Notice> {
        Notice::take(&mut self.input)
    }

    pub fn send(&mut self, request: &Request) -> io::Result<()> {
        request.send(&mut self.output)
    }

    /// The answer to a request to read.
    pub fn read(&mut self, request: &Request) -> Result<Vec<u8>, Halt> {
        self.send(request)?;
        match self.receive()? {
            Notice::Contents { bytes } => Ok(bytes),
            _ => Err(Halt::Unrecordable(
                "the driver would not let its memory be read".into(),
            )),
        }
    }

    /// Lets the command run, and waits for it.
    pub fn run(&mut self) -> Fate {
        match self.send(&Request::Run).and_then(|()| self.receive()) {
            Ok(Notice::Completed) => Fate::Completed,
            Ok(Notice::Refused) => Fate::Refused,
            _ => Fate::Unfinished,
        }
    }
}
