//! Takes commands in order, and hands each to a queue behind those that it depends on.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::buffer::Buffer;
use super::failures::Failures;
use super::lanes::{Lanes, Work};
use super::{Access, Error, Graph, Label, Leaves, Node, Resource, Runs, Span, Task, Timing, Watch};
use crate::opencl::{self, Command, Context, MemoryKind, Place, Pointer, Reach};

/// The longest pattern that a driver fills with.
const MAX_PATTERN: usize = 128;

/// How a [`Scheduler`] works.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Whether buffers' addresses will be stored in values or in other buffers, or kernels given
    /// pointers into the middle of buffers.
    pub addresses: bool,
    /// Whether guard bytes around each buffer catch writes just outside it.
    pub guards: bool,
    /// Whether independent commands may overlap.
    pub overlap: bool,
    /// Whether each command is timed.
    pub timed: bool,
    /// Where the scheduler shows which kernels are running.
    pub watch: Watch,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            addresses: true,
            guards: true,
            overlap: true,
            timed: false,
            watch: Watch::default(),
        }
    }
}

/// A submitted copy to the host, for [`Scheduler::collect`].
#[derive(Debug)]
#[must_use]
pub struct Readback(u64);

/// A copy to the host that nothing has needed yet.
#[derive(Debug)]
struct PendingRead {
    node: Node,
    label: Label,
    span: Span,
    dependencies: Vec<Node>,
}

/// Owns buffers, and runs commands on them as if in the order submitted.
///
/// A command that the driver refuses is an error from its submit. What goes wrong later is an
/// error from [`wait`](Self::wait).
#[derive(Debug)]
pub struct Scheduler {
    /// Declared first: dropping it waits for the device, and only then may buffers go.
    lanes: Lanes,
    context: Context,
    kind: MemoryKind,
    guards: bool,
    /// By resource. One that only orders commands has none.
    buffers: Vec<Option<Buffer>>,
    graph: Graph,
    last_id: u64,
    barrier: Option<Node>,
    failures: Failures,
    pending: VecDeque<PendingRead>,
    arrived: FxHashMap<u64, Vec<u8>>,
    errors: Vec<Error>,
    /// Kept between submits, so that a launch allocates nothing.
    scratch: Vec<Node>,
}

impl Scheduler {
    /// A scheduler with no buffers.
    pub fn new(context: &Context, settings: Settings) -> opencl::Result<Self> {
        let addressable = context
            .info()
            .addressable_memory()
            .filter(|_| settings.addresses);
        Ok(Self {
            lanes: Lanes::new(context, settings.overlap, settings.timed, settings.watch)?,
            context: context.clone(),
            kind: addressable.unwrap_or(MemoryKind::Buffer),
            guards: settings.guards,
            buffers: Vec::new(),
            graph: Graph::new(Leaves::CAPACITY),
            last_id: 0,
            barrier: None,
            failures: Failures::default(),
            pending: VecDeque::new(),
            arrived: FxHashMap::default(),
            errors: Vec::new(),
            scratch: Vec::new(),
        })
    }

    /// Allocates a buffer of `len` bytes, whose contents are undefined.
    pub fn buffer(&mut self, name: &str, len: usize) -> opencl::Result<Resource> {
        let buffer = Buffer::new(
            &self.context,
            self.kind,
            name,
            self.buffers.len(),
            len,
            self.guards,
        )?;
        buffer.write_guards(self.lanes.queue(0))?;
        self.buffers.push(Some(buffer));
        Ok(self.graph.add_resource())
    }

    /// A resource without memory, to order the commands that share something else.
    pub fn token(&mut self) -> Resource {
        self.buffers.push(None);
        self.graph.add_resource()
    }

    /// The position `offset` bytes into a buffer, for a kernel's parameter.
    ///
    /// # Panics
    /// Here and in the next two methods, if the resource is not one of this scheduler's buffers.
    pub fn pointer(&mut self, buffer: Resource, offset: usize) -> opencl::Result<Pointer> {
        let buffer = self.buffers[buffer.0]
            .as_mut()
            .expect("a buffer, not a token");
        buffer.memory.pointer(buffer.guard + offset)
    }

    /// The device's address of the byte `offset` into a buffer.
    pub fn address(&self, buffer: Resource, offset: usize) -> opencl::Result<u64> {
        let buffer = self.allocated(buffer);
        buffer.memory.address(buffer.guard + offset)
    }

    /// What a launch needs to use `buffers` through their addresses.
    pub fn reach(&self, buffers: impl IntoIterator<Item = Resource>) -> Reach {
        let memory = buffers
            .into_iter()
            .map(|buffer| self.allocated(buffer).at(0).memory)
            .collect();
        Reach {
            kind: self.kind,
            memory,
        }
    }

    fn allocated(&self, buffer: Resource) -> &Buffer {
        self.buffers[buffer.0]
            .as_ref()
            .expect("a buffer, not a token")
    }

    /// Queues a command behind those that it depends on.
    pub fn submit(&mut self, label: &Label, task: Task<'_>) -> Result<(), Error> {
        let listed: SmallVec<[Access; 2]> = match task {
            Task::Copy(from, to) => [from.buffer.read(), to.buffer.write()].into(),
            Task::Fill(span, _) | Task::Write(span, _) => {
                SmallVec::from_slice(&[span.buffer.write()])
            }
            Task::Launch(_) | Task::Barrier => SmallVec::new(),
        };
        let accesses = match task {
            Task::Launch(launch) => Some(&launch.accesses[..]),
            Task::Barrier => None,
            _ => Some(&listed[..]),
        };
        self.admit(label, accesses)?;
        let mut spread = Vec::new();
        let work = self
            .work_for(task, &mut spread)
            .ok_or_else(|| Error::OutOfBounds(label.clone()));
        let submitted = match work {
            Ok(Some(work)) => self.enqueue(label, accesses, work),
            other => other.map(drop),
        };
        submitted.inspect_err(|_| self.failures.note(accesses, label))
    }

    /// Refuses a command that depends on a failed one.
    fn admit(&mut self, label: &Label, accesses: Option<&[Access]>) -> Result<(), Error> {
        let Some(dependency) = self.failures.blocking(accesses).cloned() else {
            return Ok(());
        };
        self.failures.note(accesses, &dependency);
        Err(Error::Skipped {
            command: label.clone(),
            dependency,
        })
    }

    /// The driver's form of `task`: `None` if it is out of bounds, and `Some(None)` if it is empty.
    /// A fill that drivers cannot do becomes a write of `spread`.
    fn work_for<'a>(&self, task: Task<'a>, spread: &'a mut Vec<u8>) -> Option<Option<Work<'a>>> {
        let (len, command) = match task {
            Task::Launch(launch) => {
                let items = &launch.range.global[..launch.range.dimensions];
                return Some((!items.contains(&0)).then_some(Work::Launch(launch)));
            }
            Task::Barrier => (1, Command::Barrier),
            Task::Copy(source, target) => {
                let (from, to) = (self.place(source)?, self.place(target)?);
                let valid = source.len == target.len && !source.overlaps(target);
                valid.then_some((
                    source.len,
                    Command::Copy {
                        from,
                        to,
                        len: source.len,
                    },
                ))?
            }
            Task::Write(span, bytes) => (
                span.len,
                Command::Write {
                    to: self.place(span)?,
                    bytes: bytes.get(..span.len)?,
                },
            ),
            Task::Fill(_, []) => return None,
            Task::Fill(span, pattern) => {
                let (to, unit) = (self.place(span)?, pattern.len());
                if unit.is_power_of_two()
                    && unit <= MAX_PATTERN
                    && (to.offset | span.len).is_multiple_of(unit)
                {
                    (
                        span.len,
                        Command::Fill {
                            to,
                            pattern,
                            len: span.len,
                        },
                    )
                } else {
                    spread.extend(pattern.iter().cycle().take(span.len));
                    (span.len, Command::Write { to, bytes: spread })
                }
            }
        };
        Some((len != 0).then_some(Work::Other(command)))
    }

    fn place(&self, span: Span) -> Option<Place> {
        let buffer = self.buffers.get(span.buffer.0)?.as_ref()?;
        (span.offset.checked_add(span.len)? <= buffer.len).then(|| buffer.at(span.offset))
    }

    fn enqueue(
        &mut self,
        label: &Label,
        accesses: Option<&[Access]>,
        work: Work<'_>,
    ) -> Result<(), Error> {
        let mut dependencies = std::mem::take(&mut self.scratch);
        dependencies.clear();
        match accesses {
            Some(accesses) => self.graph.dependencies(accesses, &mut dependencies),
            None => dependencies.extend(
                self.lanes
                    .tails()
                    .chain(self.pending.back().map(|read| read.node)),
            ),
        }
        if let Some(read) = dependencies
            .iter()
            .filter(|node| node.runs == Runs::Host)
            .map(|node| node.id)
            .max()
        {
            self.read_until(read);
        }
        let lane = self.lanes.choose(&dependencies);
        let node = self.next_node(Runs::Queue(lane));
        dependencies.extend(self.barrier);
        match accesses {
            Some(accesses) => self.graph.add(node, accesses, &mut dependencies),
            None => self.barrier = Some(node),
        }
        if let Work::Launch(launch) = work {
            for access in launch.accesses.iter().filter(|access| access.writes) {
                if let Some(buffer) = &mut self.buffers[access.resource.0] {
                    buffer.unchecked = true;
                }
            }
        }
        let queued = self.lanes.order(lane, &dependencies).and_then(|()| {
            if work.blocks() {
                self.finish_lane(lane);
            }
            self.lanes.enqueue(lane, node.id, label, work)
        });
        self.scratch = dependencies;
        queued.map_err(|cause| Error::Failed {
            command: label.clone(),
            cause,
        })?;
        if let Err(cause) = self.lanes.pace(lane) {
            self.device_failed(lane, cause);
        }
        Ok(())
    }

    fn next_node(&mut self, runs: Runs) -> Node {
        self.last_id += 1;
        Node {
            id: self.last_id,
            runs,
        }
    }

    /// Submits a copy of `span`, as it is at this point, to the host.
    pub fn read(&mut self, label: &Label, span: Span) -> Result<Readback, Error> {
        let accesses = [span.buffer.read()];
        self.admit(label, Some(&accesses))?;
        self.place(span)
            .ok_or_else(|| Error::OutOfBounds(label.clone()))?;
        let mut dependencies = Vec::from_iter(self.barrier);
        self.graph.dependencies(&accesses, &mut dependencies);
        let node = self.next_node(Runs::Host);
        self.graph.add(node, &accesses, &mut dependencies);
        self.pending.push_back(PendingRead {
            node,
            label: label.clone(),
            span,
            dependencies,
        });
        Ok(Readback(node.id))
    }

    /// Waits for a copy to the host. If it failed, the error is among those of [`wait`](Self::wait).
    pub fn collect(&mut self, readback: Readback) -> Option<Vec<u8>> {
        self.read_until(readback.0);
        self.arrived.remove(&readback.0)
    }

    /// Carries out the pending copies to the host, up to the one numbered `id`.
    fn read_until(&mut self, id: u64) {
        while let Some(read) = self.pending.pop_front_if(|read| read.node.id <= id) {
            self.graph.remove(read.node, &[read.span.buffer.read()]);
            let lane = self.lanes.choose(&read.dependencies);
            match self.copy_back(lane, &read) {
                Ok(bytes) => self
                    .arrived
                    .extend(bytes.map(|bytes| (read.node.id, bytes))),
                Err(cause) => self.errors.push(Error::Failed {
                    command: read.label,
                    cause,
                }),
            }
        }
    }

    /// The bytes, unless what should have written them failed.
    fn copy_back(&mut self, lane: usize, read: &PendingRead) -> opencl::Result<Option<Vec<u8>>> {
        self.lanes.order(lane, &read.dependencies)?;
        if !self.finish_lane(lane) {
            return Ok(None);
        }
        let mut bytes = vec![0; read.span.len];
        if !bytes.is_empty() {
            let from = self.allocated(read.span.buffer).at(read.span.offset);
            self.lanes.enqueue(
                lane,
                read.node.id,
                &read.label,
                Work::Other(Command::Read {
                    from,
                    into: &mut bytes,
                }),
            )?;
        }
        self.check_guards(lane, read.span.buffer)?;
        Ok(Some(bytes))
    }

    fn check_guards(&mut self, lane: usize, buffer: Resource) -> opencl::Result<()> {
        if let Some(buffer) = &mut self.buffers[buffer.0] {
            self.errors
                .extend(buffer.check_guards(self.lanes.queue(lane))?);
        }
        Ok(())
    }

    /// Waits for `lane`, which is where a kernel's fault surfaces, and says whether all went well.
    fn finish_lane(&mut self, lane: usize) -> bool {
        self.lanes
            .finish(lane)
            .map_err(|cause| self.device_failed(lane, cause))
            .is_ok()
    }

    /// Reports, once, that the device stopped in `lane`. No later command runs.
    fn device_failed(&mut self, lane: usize, cause: opencl::Error) {
        if self.failures.blocking(Some(&[])).is_none() {
            let command = self
                .lanes
                .suspect(lane)
                .unwrap_or_else(|| Label::new(usize::MAX, "the device"));
            self.failures.note(None, &command);
            self.errors.push(Error::Failed { command, cause });
        }
    }

    /// Waits for every command, without checking guards or reporting.
    pub fn finish(&mut self) {
        self.read_until(self.last_id);
        for lane in 0..self.lanes.len() {
            self.finish_lane(lane);
        }
        self.graph.clear();
        self.barrier = None;
    }

    /// Waits for every command, checks the guards, and gives what went wrong since the last wait.
    #[must_use]
    pub fn wait(&mut self) -> Vec<Error> {
        self.finish();
        if let Err(cause) =
            (0..self.buffers.len()).try_for_each(|buffer| self.check_guards(0, Resource(buffer)))
        {
            self.device_failed(0, cause);
        }
        self.take_errors()
    }

    /// What has gone wrong since the last wait, as far as is known without waiting.
    pub fn take_errors(&mut self) -> Vec<Error> {
        std::mem::take(&mut self.errors)
    }

    /// Lets commands run again that would be skipped for earlier failures.
    pub fn forget_failures(&mut self) {
        self.failures = Failures::default();
    }

    /// The times of the commands that have finished since the last call, if they are timed.
    pub fn take_timings(&mut self) -> Vec<Timing> {
        self.lanes.take_timings()
    }

    /// How many leaves the graph holds: none after a wait.
    pub fn leaves(&self) -> usize {
        self.graph.len()
    }
}
