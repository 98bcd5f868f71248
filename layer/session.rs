//! The connection to the recorder. Its lock is held while a command is recorded.

use std::cell::LazyCell;
use std::io::{self, BufReader, BufWriter};
use std::os::unix::net::UnixStream;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::{env, process};

use crate::driver::{self, Queue, SUCCESS};
use crate::protocol::{Handle, Notice, Request, SOCKET_VARIABLE};
use crate::tracker::{read_live, tracker};
use crate::wire::Wire;

struct Session {
    input: BufReader<UnixStream>,
    output: BufWriter<UnixStream>,
    /// A forked child inherits the socket, and must not talk over its parent.
    process: u32,
}

/// Where a command is enqueued, and the events that it waits for.
pub struct Order<'a> {
    pub queue: Handle,
    pub after: &'a [Handle],
}

fn lock() -> MutexGuard<'static, Option<Session>> {
    static SESSION: LazyLock<Mutex<Option<Session>>> =
        LazyLock::new(|| Mutex::new(Session::open()));
    SESSION.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Talks to the recorder, if it still listens. After any failure the program runs on unrecorded.
fn talk<T>(conversation: impl FnOnce(&mut Session) -> io::Result<T>) -> Option<T> {
    let mut session = lock();
    let open = session
        .as_mut()
        .filter(|open| open.process == process::id());
    let result = open.and_then(|open| conversation(open).ok());
    if result.is_none() {
        *session = None;
        let mut tracker = tracker();
        tracker.kernels.clear();
        tracker.following = false;
    }
    result
}

/// Waits until no command is being recorded, and keeps it so while `action` runs.
pub fn between_commands<T>(action: impl FnOnce() -> T) -> T {
    let _session = lock();
    action()
}

/// Sends a notice that has no answer.
pub fn tell(notice: impl FnOnce() -> Notice) {
    talk(|session| notice().send(&mut session.output));
}

/// Whether the recorder wants the launches of a new kernel.
pub fn follows(kernel: Handle) -> bool {
    let answer = talk(|session| {
        let (program, name) = (driver::kernel_program(kernel), driver::kernel_name(kernel));
        Notice::Kernel {
            kernel,
            program,
            name,
        }
        .send(&mut session.output)?;
        Request::take(&mut session.input)
    });
    matches!(answer, Some(Request::Resume { follow: true }))
}

/// Offers a command to the recorder, calls `enqueue` exactly once, and gives its status.
pub fn offer(
    order: Order,
    notice: impl FnOnce(&Queue) -> Notice,
    enqueue: impl Fn() -> i32,
) -> i32 {
    let mut status = None;
    talk(|session| {
        let queue = Queue::retain(order.queue);
        let news = tracker().memory_news();
        Notice::put_all(&news, &mut session.output)?;
        notice(&queue).send(&mut session.output)?;
        session.serve(&queue, order.after, || *status.get_or_insert_with(&enqueue))
    });
    status.unwrap_or_else(enqueue)
}

impl Session {
    fn open() -> Option<Self> {
        let socket = UnixStream::connect(env::var_os(SOCKET_VARIABLE)?).ok()?;
        Some(Self {
            input: BufReader::new(socket.try_clone().ok()?),
            output: BufWriter::new(socket),
            process: process::id(),
        })
    }

    fn serve(
        &mut self,
        queue: &Queue,
        after: &[Handle],
        mut enqueue: impl FnMut() -> i32,
    ) -> io::Result<()> {
        // A command that is passed over waits for nothing.
        let idle_queue = LazyCell::new(|| {
            wait_until_idle(after);
            queue
        });
        let contents = |bytes: Option<Vec<u8>>| {
            bytes.map_or(Notice::Refused, |bytes| Notice::Contents { bytes })
        };
        loop {
            let answer = match Request::take(&mut self.input)? {
                Request::Read { at, storage, len } => {
                    let queue = *idle_queue;
                    contents(read_live(at, || queue.read(at, storage, len)))
                }
                Request::ReadGlobal { program, name, len } => {
                    contents(idle_queue.read_global(program, &name, len))
                }
                Request::Run => run(&idle_queue, &mut enqueue),
                Request::Resume { follow } => {
                    tracker().following = follow;
                    return Ok(());
                }
            };
            answer.send(&mut self.output)?;
        }
    }
}

/// Memory is read only when nothing runs, so that each change has one possible cause.
fn wait_until_idle(after: &[Handle]) {
    let queues = tracker().queues();
    for queue in queues {
        queue.finish();
    }
    driver::wait_for(after);
}

fn run(queue: &Queue, enqueue: impl FnOnce() -> i32) -> Notice {
    if enqueue() != SUCCESS {
        Notice::Refused
    } else if queue.finish() {
        Notice::Completed
    } else {
        Notice::Failed
    }
}
