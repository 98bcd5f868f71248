//! A few in-order queues, and the events that order one behind another.

use std::collections::VecDeque;
use std::sync::Arc;

use super::{Label, Launch, Node, Runs, Watch};
use crate::opencl::{Command, Context, Event, Handle, Queue, Result};

const MAX_LANES: usize = 4;
/// A queue is started after this many commands, and the host stays at most
/// [`WINDOWS_AHEAD`] such windows ahead of the device, which bounds the driver's memory.
const WINDOW: usize = 1024;
const WINDOWS_AHEAD: usize = 4;
/// This many launches are told apart even from launches of the same kernel, at an event each.
const CLOSELY_WATCHED: usize = 256;

/// When a command ran, on the device's clock.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Timing {
    /// The command.
    pub command: Label,
    /// Whether it ran a kernel.
    pub is_launch: bool,
    /// Its queue's number.
    pub queue: usize,
    /// Nanoseconds.
    pub start: u64,
    /// Nanoseconds.
    pub end: u64,
}

/// What a lane is given to do.
pub(super) enum Work<'a> {
    Launch(&'a Launch),
    Other(Command<'a>),
}

impl Work<'_> {
    /// Whether the host waits for it. Its lane is [finished](Lanes::finish) first, so that a
    /// kernel's fault is not taken for its own.
    pub fn blocks(&self) -> bool {
        matches!(
            self,
            Self::Other(Command::Read { .. } | Command::Write { .. })
        )
    }
}

#[derive(Debug)]
pub(super) struct Lanes {
    context: Context,
    lanes: Vec<Lane>,
    limit: usize,
    timed: bool,
    timings: Vec<Timing>,
    watch: Watch,
    close_watches_left: usize,
    /// Whose turn it is to take an independent command.
    turn: usize,
}

#[derive(Debug)]
struct Lane {
    queue: Queue,
    /// The last command queued, and the last known to have finished. Ids start at 1.
    last: u64,
    finished: u64,
    /// For each other lane, the last of its commands that this one already runs behind.
    behind: [u64; MAX_LANES],
    /// The kernel and label of the last launch, and whether its run still lacks an end.
    kernel: Option<(Handle, usize)>,
    open_run: bool,
    in_window: usize,
    windows: VecDeque<(u64, Event)>,
    untimed: Vec<(u64, Timing, Arc<Event>)>,
}

impl Lanes {
    pub fn new(context: &Context, overlap: bool, timed: bool, watch: Watch) -> Result<Self> {
        let mut lanes = Self {
            context: context.clone(),
            lanes: Vec::new(),
            limit: if overlap { MAX_LANES } else { 1 },
            timed,
            timings: Vec::new(),
            watch,
            close_watches_left: CLOSELY_WATCHED,
            turn: 0,
        };
        lanes.open()?;
        Ok(lanes)
    }

    fn open(&mut self) -> Result<()> {
        self.lanes.push(Lane {
            queue: Queue::new(&self.context, self.timed)?,
            last: 0,
            finished: 0,
            behind: [0; MAX_LANES],
            kernel: None,
            open_run: false,
            in_window: 0,
            windows: VecDeque::new(),
            untimed: Vec::new(),
        });
        Ok(())
    }

    pub fn queue(&self, lane: usize) -> &Queue {
        &self.lanes[lane].queue
    }

    pub fn len(&self) -> usize {
        self.lanes.len()
    }

    /// The last command of each lane.
    pub fn tails(&self) -> impl Iterator<Item = Node> {
        self.lanes.iter().enumerate().map(|(index, lane)| Node {
            id: lane.last,
            runs: Runs::Queue(index),
        })
    }

    /// The lane of the latest unfinished dependency; else an idle one, a new one, or the next in turn.
    pub fn choose(&mut self, dependencies: &[Node]) -> usize {
        let unfinished = dependencies
            .iter()
            .filter_map(|node| Some((node.id, self.busy_lane(*node)?)));
        if let Some((_, lane)) = unfinished.max() {
            return lane;
        }
        if let Some(idle) = self
            .lanes
            .iter()
            .position(|lane| lane.last <= lane.finished)
        {
            return idle;
        }
        // Without another queue, commands only overlap less.
        if self.lanes.len() < self.limit && self.open().is_ok() {
            return self.lanes.len() - 1;
        }
        self.turn = (self.turn + 1) % self.lanes.len();
        self.turn
    }

    /// The lane in which `node` may still be running.
    fn busy_lane(&self, node: Node) -> Option<usize> {
        match node.runs {
            Runs::Queue(lane) if node.id > self.lanes[lane].finished => Some(lane),
            _ => None,
        }
    }

    /// Makes all that `lane` is given from now on run behind `dependencies`.
    pub fn order(&mut self, lane: usize, dependencies: &[Node]) -> Result<()> {
        for &node in dependencies {
            let Some(other) = self.busy_lane(node).filter(|&other| other != lane) else {
                continue;
            };
            if self.lanes[lane].behind[other] < node.id {
                let mark = self.lanes[other].queue.mark()?;
                self.lanes[lane]
                    .queue
                    .enqueue(Command::Barrier, &[mark], false)?;
                self.lanes[lane].behind[other] = self.lanes[other].last.max(node.id);
            }
        }
        Ok(())
    }

    /// Queues the command numbered `id`.
    pub fn enqueue(&mut self, lane: usize, id: u64, label: &Label, work: Work<'_>) -> Result<()> {
        let blocks = work.blocks();
        let is_launch = matches!(work, Work::Launch(_));
        let event = match work {
            Work::Launch(launch) => self.launch(lane, label, launch)?,
            Work::Other(command) => self.lanes[lane]
                .queue
                .enqueue(command, &[], self.timed)?
                .map(Arc::new),
        };
        let state = &mut self.lanes[lane];
        state.last = state.last.max(id);
        state.in_window += 1;
        if self.timed {
            let timing = Timing {
                command: label.clone(),
                is_launch,
                queue: lane,
                start: 0,
                end: 0,
            };
            state.untimed.extend(event.map(|event| (id, timing, event)));
        }
        if blocks { self.note_idle(lane) } else { Ok(()) }
    }

    fn launch(
        &mut self,
        lane: usize,
        label: &Label,
        launch: &Launch,
    ) -> Result<Option<Arc<Event>>> {
        let state = &mut self.lanes[lane];
        let kernel = launch.kernel.handle();
        let closely = self.close_watches_left > 0;
        let changes = state
            .kernel
            .is_none_or(|(last, id)| last != kernel || (closely && id != label.id));
        if changes && state.open_run {
            self.watch.end_run(lane, Arc::new(state.queue.mark()?));
            state.open_run = false;
        }
        let begins = !state.open_run;
        if begins {
            // Before the launch, which may fault at once.
            self.watch.begin_run(lane, label);
        }
        // Kernels that take turns would each need a barrier to end their run. An event is cheaper.
        let watched = changes || self.timed;
        let Launch {
            arguments,
            reach,
            range,
            ..
        } = launch;
        let launched = state.queue.launch(
            &launch.kernel,
            arguments,
            reach.as_ref(),
            range,
            &[],
            watched,
        );
        if begins && launched.is_err() {
            self.watch.cancel_run(lane);
        }
        let event = launched?.map(Arc::new);
        state.kernel = Some((kernel, label.id));
        state.open_run = event.is_none();
        if let Some(event) = &event {
            self.close_watches_left = self.close_watches_left.saturating_sub(1);
            self.watch.end_run(lane, event.clone());
        }
        Ok(event)
    }

    /// Keeps the device busy, and the host from running too far ahead of it.
    pub fn pace(&mut self, lane: usize) -> Result<()> {
        let state = &mut self.lanes[lane];
        if state.in_window < WINDOW {
            return Ok(());
        }
        state.in_window = 0;
        state.windows.push_back((state.last, state.queue.mark()?));
        if state.windows.len() > WINDOWS_AHEAD
            && let Some((id, end)) = state.windows.pop_front()
        {
            end.wait()?;
            state.finished = state.finished.max(id);
            self.watch.prune(lane, false);
            self.collect_timings(lane)?;
        }
        Ok(())
    }

    /// Waits for all that `lane` holds, and lets the other lanes run meanwhile.
    pub fn finish(&mut self, lane: usize) -> Result<()> {
        for busy in self.lanes.iter().filter(|lane| lane.last > lane.finished) {
            busy.queue.flush()?;
        }
        self.lanes[lane].queue.finish()?;
        self.note_idle(lane)
    }

    fn note_idle(&mut self, lane: usize) -> Result<()> {
        // A queue can drain although a command in it ended abnormally.
        self.watch.failure(lane)?;
        let state = &mut self.lanes[lane];
        (
            state.finished,
            state.in_window,
            state.open_run,
            state.kernel,
        ) = (state.last, 0, false, None);
        state.windows.clear();
        self.watch.prune(lane, true);
        self.collect_timings(lane)
    }

    fn collect_timings(&mut self, lane: usize) -> Result<()> {
        let state = &mut self.lanes[lane];
        let done = state
            .untimed
            .iter()
            .take_while(|(id, ..)| *id <= state.finished)
            .count();
        for (_, timing, event) in state.untimed.drain(..done) {
            let (start, end) = event.times()?;
            self.timings.push(Timing {
                start,
                end,
                ..timing
            });
        }
        Ok(())
    }

    pub fn take_timings(&mut self) -> Vec<Timing> {
        std::mem::take(&mut self.timings)
    }

    /// The launch that the driver's failure in `lane` most likely belongs to.
    pub fn suspect(&self, lane: usize) -> Option<Label> {
        self.watch
            .running_in(lane)
            .or_else(|| self.watch.running().pop())
    }
}

impl Drop for Lanes {
    fn drop(&mut self) {
        for (index, lane) in self.lanes.iter().enumerate() {
            // Buffers are freed next, and no command may still be using them.
            let _ = lane.queue.finish();
            self.watch.prune(index, true);
        }
    }
}
