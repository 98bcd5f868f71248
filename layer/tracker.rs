//! What the layer remembers between launches. Its lock is never held while waiting for the device.

use std::collections::BTreeMap;
use std::mem::take;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::driver::Queue;
use crate::protocol::{Argument, Handle, Notice, Place};

pub struct Tracker {
    /// The arguments of each kernel that the recorder follows.
    pub kernels: BTreeMap<Handle, BTreeMap<u32, Argument>>,
    /// The program's references to each queue.
    queues: BTreeMap<Handle, usize>,
    /// Allocations wait here until something is recorded, so that most cost no message.
    allocated: BTreeMap<Place, Notice>,
    released: Vec<Place>,
    pub unset_user_events: usize,
    /// Whether the last launch was recorded, so that copies and fills should be too.
    pub following: bool,
}

pub fn tracker() -> MutexGuard<'static, Tracker> {
    static TRACKER: Mutex<Tracker> = Mutex::new(Tracker {
        kernels: BTreeMap::new(),
        queues: BTreeMap::new(),
        allocated: BTreeMap::new(),
        released: Vec::new(),
        unset_user_events: 0,
        following: false,
    });
    TRACKER.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Keeps memory from being freed while it is read. It is not the session's lock, because DPC++ frees
/// memory in event callbacks, which a recorded command waits for.
static READING: Mutex<()> = Mutex::new(());

/// Notes that the memory `at` is about to be freed.
pub fn free(at: Place) {
    let _reading = READING.lock();
    tracker().release(at);
}

/// Calls `read`, unless another thread has freed the memory `at` since the recorder was last told.
pub fn read_live<T>(at: Place, read: impl FnOnce() -> Option<T>) -> Option<T> {
    let _reading = READING.lock();
    let is_freed = tracker().released.contains(&at);
    if is_freed { None } else { read() }
}

impl Tracker {
    pub fn allocate(&mut self, at: Place, notice: Notice) {
        self.allocated.insert(at, notice);
    }

    pub fn release(&mut self, at: Place) {
        if self.allocated.remove(&at).is_none() {
            self.released.push(at);
        }
    }

    /// What happened to memory since the recorder was last told.
    pub fn memory_news(&mut self) -> Vec<Notice> {
        take(&mut self.released)
            .into_iter()
            .map(|at| Notice::Released { at })
            .chain(take(&mut self.allocated).into_values())
            .collect()
    }

    pub fn set_argument(
        &mut self,
        kernel: Handle,
        index: u32,
        argument: impl FnOnce() -> Argument,
    ) {
        if let Some(arguments) = self.kernels.get_mut(&kernel) {
            arguments.insert(index, argument());
        }
    }

    pub fn retain_queue(&mut self, queue: Handle) {
        if queue != 0 {
            *self.queues.entry(queue).or_default() += 1;
        }
    }

    pub fn release_queue(&mut self, queue: Handle) {
        self.queues
            .entry(queue)
            .and_modify(|references| *references -= 1);
        self.queues.retain(|_, references| *references > 0);
    }

    pub fn queues(&self) -> Vec<Queue> {
        self.queues.keys().copied().map(Queue::retain).collect()
    }
}
