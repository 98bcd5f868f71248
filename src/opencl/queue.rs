//! In-order queues and their events.

use std::sync::Arc;

use smallvec::SmallVec;

use super::context::Owned;
use super::{
    Argument, Command, Context, EventState, Handle, Kernel, NdRange, Object, Reach, Result,
};

/// An in-order queue.
#[derive(Debug)]
pub struct Queue(Owned);

/// The completion of one command.
#[derive(Debug)]
pub struct Event(Owned);

impl Queue {
    /// Creates a queue, whose events have times if it is `timed`.
    pub fn new(context: &Context, timed: bool) -> Result<Self> {
        let handle = context.backend().create_queue(context.handle(), timed)?;
        Ok(Self(context.own(Object::Queue(handle))))
    }

    /// Queues `command`.
    pub fn push(&self, command: Command<'_>) -> Result<()> {
        self.enqueue(command, &[], false).map(drop)
    }

    /// Queues `command` behind the events in `after`, and gives its event if it is `watched`.
    pub fn enqueue(
        &self,
        command: Command<'_>,
        after: &[Event],
        watched: bool,
    ) -> Result<Option<Event>> {
        let context = &self.0.context;
        let after: SmallVec<[Handle; 4]> = after.iter().map(|event| event.0.handle()).collect();
        let mut event = watched.then(Handle::default);
        // Returning here on an error leaves alone whatever the driver wrote in `event`.
        context.backend().enqueue(
            context.handle(),
            self.0.handle(),
            command,
            &after,
            event.as_mut(),
        )?;
        Ok(event.map(|event| Event(context.own(Object::Event(event)))))
    }

    /// Queues a kernel with its `arguments`, as [`enqueue`](Self::enqueue) does other commands.
    pub fn launch(
        &self,
        kernel: &Kernel,
        arguments: &[Argument],
        reach: Option<&Arc<Reach>>,
        range: &NdRange,
        after: &[Event],
        watched: bool,
    ) -> Result<Option<Event>> {
        let command = Command::Launch {
            kernel: kernel.handle(),
            range,
        };
        kernel.with_arguments(arguments, reach, || self.enqueue(command, after, watched))
    }

    /// An event for all that is queued so far, which other queues can wait for.
    pub fn mark(&self) -> Result<Event> {
        let event = self.enqueue(Command::Barrier, &[], true)?;
        self.flush()?;
        Ok(event.expect("a watched command has an event"))
    }

    /// Starts what is queued.
    pub fn flush(&self) -> Result<()> {
        self.0.backend().flush(self.0.handle())
    }

    /// Waits for all that is queued.
    pub fn finish(&self) -> Result<()> {
        self.0.backend().finish(self.0.handle())
    }
}

impl Event {
    /// Waits for the command.
    pub fn wait(&self) -> Result<()> {
        self.0.backend().wait(self.0.handle())
    }

    /// How far the command has come.
    pub fn state(&self) -> Result<EventState> {
        self.0.backend().event_state(self.0.handle())
    }

    /// When the finished command started and ended, in device nanoseconds. Needs a timed queue.
    pub fn times(&self) -> Result<(u64, u64)> {
        self.0.backend().event_times(self.0.handle())
    }
}
