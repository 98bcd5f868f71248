//! Listens for the program's processes, and serves each on a thread.

use std::fs::{self, Permissions};
use std::io;
use std::net::Shutdown;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::thread::{self, JoinHandle};

use tempfile::TempDir;

use super::draft::Draft;
use super::folder::{Folder, PRIVATE_FOLDER};
use super::origin::Origins;
use super::{Error, Options, Result, Summary, environment, process};

const LAYER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/layer.so"));
const LAYER_FILE: &str = "layer.so";
const SOCKET_FILE: &str = "socket";
const PANICKED: &str = "a recording thread panicked";

/// A recording in progress.
pub struct Recorder {
    shared: Arc<Shared>,
    /// Holds the layer and the socket.
    scratch: TempDir,
    listener: JoinHandle<Result<()>>,
}

/// What all processes record into.
pub(super) struct Shared {
    pub options: Options,
    draft: Mutex<Draft>,
    origins: Mutex<Origins>,
    finishing: AtomicBool,
}

impl Shared {
    pub fn draft(&self) -> MutexGuard<'_, Draft> {
        self.draft.lock().expect(PANICKED)
    }

    pub fn origins(&self) -> MutexGuard<'_, Origins> {
        self.origins.lock().expect(PANICKED)
    }
}

impl Recorder {
    /// Starts a recording in `folder`, which must be new or empty.
    pub fn start(folder: &Path, options: Options) -> Result<Self> {
        let (scratch, socket) = set_up().map_err(Error::Layer)?;
        let shared = Arc::new(Shared {
            draft: Draft::new(Folder::claim(folder)?, options.clone()).into(),
            options,
            origins: Mutex::default(),
            finishing: false.into(),
        });
        let listener = thread::spawn({
            let shared = Arc::clone(&shared);
            move || listen(&socket, &shared)
        });
        Ok(Self {
            shared,
            scratch,
            listener,
        })
    }

    /// Makes `command`, and the processes that it starts, report to this recorder.
    pub fn prepare(&self, command: &mut Command) {
        let [layer, socket] = [LAYER_FILE, SOCKET_FILE].map(|name| self.scratch.path().join(name));
        environment::prepare(command, &layer, &socket, &self.shared.options);
    }

    /// Writes the job. Processes that still run go on unrecorded.
    pub fn finish(self) -> Result<Summary> {
        self.shared.finishing.store(true, Ordering::SeqCst);
        UnixStream::connect(self.scratch.path().join(SOCKET_FILE)).map_err(Error::Layer)?;
        self.listener.join().expect(PANICKED)?;
        self.shared.draft().finish()
    }
}

fn set_up() -> io::Result<(TempDir, UnixListener)> {
    let private = Permissions::from_mode(PRIVATE_FOLDER);
    let scratch = tempfile::Builder::new()
        .prefix("offload-")
        .permissions(private)
        .tempdir()?;
    fs::write(scratch.path().join(LAYER_FILE), LAYER)?;
    let socket = UnixListener::bind(scratch.path().join(SOCKET_FILE))?;
    Ok((scratch, socket))
}

fn listen(socket: &UnixListener, shared: &Shared) -> Result<()> {
    thread::scope(|scope| {
        let mut served: Vec<(Weak<UnixStream>, _)> = Vec::new();
        // `finish` connects once more, to wake this loop.
        for stream in socket.incoming().map_while(io::Result::ok).map(Arc::new) {
            if shared.finishing.load(Ordering::SeqCst) {
                break;
            }
            served.push((
                Arc::downgrade(&stream),
                scope.spawn(move || process::serve(&stream, shared)),
            ));
        }
        for stream in served.iter().filter_map(|(stream, _)| stream.upgrade()) {
            // What a process has already sent can still be read. This fails only if it has ended.
            _ = stream.shutdown(Shutdown::Both);
        }
        served
            .into_iter()
            .try_for_each(|(_, thread)| thread.join().expect(PANICKED))
    })
}
