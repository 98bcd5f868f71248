//! Keeps the job's buffers in step with one process's memory, before and after each command.

use std::collections::{BTreeMap, HashMap};

use indexmap::IndexMap;

use super::Result;
use super::draft::{Draft, LINE_BYTES};
use super::kernel::Kernel;
use super::link::{Halt, Link};
use super::mirror::{Mirror, Snapshot, is_zero};
use super::numbers::{Clues, element_of};
use super::protocol::{Handle, Place, Storage};
use super::recorder::Shared;
use super::space::{Serial, Space, Target};
use super::spans::Span;
use crate::job::{Address, ElementType};
use crate::spirv::Scalar;

/// A way in which a command reaches an allocation.
#[derive(Clone, Copy)]
pub(super) struct Use {
    pub target: Target,
    pub pointee: Option<Scalar>,
    pub writable: bool,
}

/// The allocations that a command reaches, each with all its uses in one.
pub(super) type Reach = IndexMap<Serial, Use>;

/// How a command follows the addresses that it finds in memory.
#[derive(Clone, Copy)]
pub(super) struct Indirection {
    pub context: Handle,
    pub writes: bool,
}

/// A launch that has run.
pub(super) struct Completed<'a> {
    pub kernel: &'a Kernel,
    pub context: Handle,
    /// Whether it is the same as the step before.
    pub is_repeat: bool,
}

pub(super) struct Memory<'a> {
    shared: &'a Shared,
    pub space: Space,
    names: HashMap<Serial, String>,
    mirrors: BTreeMap<Serial, Mirror>,
    /// The room set aside for the final check of each buffer that is written.
    reserved: HashMap<Serial, usize>,
}

impl<'a> Memory<'a> {
    pub fn new(shared: &'a Shared) -> Self {
        Self {
            shared,
            space: Space::default(),
            names: HashMap::new(),
            mirrors: BTreeMap::new(),
            reserved: HashMap::new(),
        }
    }

    /// The name of `target`'s buffer. A new one is named after `hint`.
    pub fn name(&mut self, target: Target, hint: Option<&str>) -> String {
        let new = || self.shared.draft().name_buffer(hint);
        self.names.entry(target.serial).or_insert_with(new).clone()
    }

    /// Whether the job has the buffer that `target` is in.
    pub fn has(&self, target: Target) -> bool {
        self.mirrors.contains_key(&target.serial)
    }

    /// The buffer that `target` is in, if the job has it.
    pub fn mirror(&mut self, target: Target) -> Option<&mut Mirror> {
        self.mirrors.get_mut(&target.serial)
    }

    /// The addresses in `bytes`, as the job spells them.
    pub fn addresses_in(&mut self, bytes: &[u8], context: Handle) -> Vec<(Target, Address)> {
        let found: Vec<_> = self.space.addresses_in(bytes, context).collect();
        let spell = |(at, target): (usize, Target)| {
            (
                target,
                Address {
                    at,
                    buffer: self.name(target, None),
                    offset: target.offset,
                },
            )
        };
        found.into_iter().map(spell).collect()
    }

    /// Makes the job's buffers equal to what a command is about to find, if the recording has room
    /// for that and for `command_bytes`.
    pub fn prepare(
        &mut self,
        link: &mut Link,
        uses: Vec<Use>,
        indirection: Option<Indirection>,
        command_bytes: usize,
    ) -> Result<Reach, Halt> {
        let (reach, snapshots) = self.read(link, uses, indirection)?;
        let mut bytes = command_bytes;
        let mut plans = Vec::new();
        for ((serial, used), snapshot) in reach.iter().zip(snapshots) {
            let stale = self
                .mirrors
                .get_mut(serial)
                .map(|mirror| mirror.stale(&snapshot));
            let reserve = (used.writable && !self.reserved.contains_key(serial))
                .then_some(snapshot.bytes.len() + LINE_BYTES);
            bytes += update_bytes(&snapshot, stale.as_deref()) + reserve.unwrap_or(0);
            plans.push((
                *used,
                self.name(used.target, None),
                snapshot,
                stale,
                reserve,
            ));
        }
        let mut draft = self.shared.draft();
        draft.afford(bytes)?;
        for (used, name, snapshot, stale, reserve) in plans {
            self.update(used, name, snapshot, &stale.unwrap_or_default(), &mut draft)?;
            if let Some(bytes) = reserve {
                self.reserved.insert(used.target.serial, bytes);
                draft.reserved += bytes;
            }
        }
        Ok(reach)
    }

    fn read(
        &mut self,
        link: &mut Link,
        uses: Vec<Use>,
        indirection: Option<Indirection>,
    ) -> Result<(Reach, Vec<Snapshot>), Halt> {
        let mut reach = Reach::new();
        uses.into_iter().for_each(|used| add_use(&mut reach, used));
        let mut snapshots = Vec::new();
        let mut total = 0;
        while let Some((_, used)) = reach.get_index(snapshots.len()) {
            let base = used.target.base;
            total += self.space.allocation(base).len as u64;
            if total > self.shared.options.max_bytes {
                return Err(Halt::Full);
            }
            let bytes = link.read(&self.space.contents(base))?;
            let mut addresses = Vec::new();
            if let Some(Indirection { context, writes }) = indirection {
                addresses = self.addresses_in(&bytes, context);
                for &(target, _) in &addresses {
                    add_use(
                        &mut reach,
                        Use {
                            target,
                            pointee: None,
                            writable: writes,
                        },
                    );
                }
            }
            snapshots.push(Snapshot { bytes, addresses });
        }
        Ok((reach, snapshots))
    }

    fn update(
        &mut self,
        used: Use,
        name: String,
        snapshot: Snapshot,
        stale: &[Span],
        draft: &mut Draft,
    ) -> Result<()> {
        if let Some(mirror) = self.mirror(used.target) {
            return mirror.update(&snapshot, stale, draft);
        }
        let host_visible = matches!(
            self.space.allocation(used.target.base).storage,
            Storage::HostUsm | Storage::Svm
        );
        let element = used.pointee.map_or(ElementType::U8, element_of);
        self.mirrors.insert(
            used.target.serial,
            Mirror::new(name, element, host_visible, snapshot, draft)?,
        );
        Ok(())
    }

    /// What the allocations that a kernel could write now hold.
    pub fn read_written(
        &self,
        link: &mut Link,
        reach: &Reach,
    ) -> Result<Vec<(Use, Vec<u8>)>, Halt> {
        let written = reach.values().filter(|used| used.writable);
        written
            .map(|used| Ok((*used, link.read(&self.space.contents(used.target.base))?)))
            .collect()
    }

    /// Takes in what a launch has `written`. Call it before the launch becomes a step.
    pub fn collect(
        &mut self,
        written: Vec<(Use, Vec<u8>)>,
        reach: &Reach,
        launch: Completed,
    ) -> Result<()> {
        let Completed {
            kernel,
            context,
            is_repeat,
        } = launch;
        let mirrors = || reach.keys().map(|serial| &self.mirrors[serial]);
        let floats: Vec<_> = mirrors()
            .flat_map(Mirror::result_types)
            .chain(kernel.floats.iter().copied())
            .collect();
        let may_store_addresses =
            kernel.may(|access| access.stores_pointers) || mirrors().any(Mirror::holds_addresses);
        let changes: Vec<_> = written
            .iter()
            .map(|(used, bytes)| self.mirrors[&used.target.serial].changed(bytes))
            .collect();
        let has_changed = changes.iter().any(Option::is_some);
        for serial in reach.keys().filter(|_| has_changed) {
            self.mirrors.entry(*serial).and_modify(Mirror::consume);
        }
        for ((used, bytes), changed) in written.into_iter().zip(changes) {
            let Some(mirror) = self.mirrors.get_mut(&used.target.serial) else {
                continue;
            };
            if let Some(span) = changed.as_ref().filter(|_| !is_repeat) {
                mirror.check_replaced(span, &mut self.shared.draft())?;
            }
            // A result can equal what was there before, above all when that is zero.
            let may_be_result = !mirror.has_results() && (!has_changed || is_zero(&bytes));
            let result = changed.or(may_be_result.then(|| mirror.whole()));
            let scanned = if may_store_addresses { &bytes[..] } else { &[] };
            let addresses = self
                .space
                .addresses_in(scanned, context)
                .map(|(at, _)| at)
                .collect();
            mirror.compute(
                bytes,
                result,
                addresses,
                &Clues {
                    pointee: used.pointee,
                    floats: &floats,
                },
            );
        }
        Ok(())
    }

    /// Follows the program's release of an allocation.
    pub fn release(&mut self, base: Place) -> Result<()> {
        self.space
            .release(base)
            .map_or(Ok(()), |allocation| self.retire(allocation.serial))
    }

    /// Follows the end of the process.
    pub fn release_all(&mut self) -> Result<()> {
        Vec::from_iter(self.mirrors.keys().copied())
            .into_iter()
            .try_for_each(|serial| self.retire(serial))
    }

    fn retire(&mut self, serial: Serial) -> Result<()> {
        self.names.remove(&serial);
        let Some(mirror) = self.mirrors.remove(&serial) else {
            return Ok(());
        };
        let mut draft = self.shared.draft();
        draft.reserved -= self.reserved.remove(&serial).unwrap_or(0);
        for check in mirror.checks(&mirror.whole(), &mut draft)? {
            draft.add_final_check(check);
        }
        Ok(())
    }
}

fn add_use(reach: &mut Reach, used: Use) {
    let all = reach.entry(used.target.serial).or_insert(used);
    // The pointer that is written through says most about the results.
    if used.writable && !all.writable || all.pointee.is_none() {
        all.pointee = used.pointee.or(all.pointee);
    }
    all.writable |= used.writable;
}

/// The most that a new buffer, or writes to the `stale` spans of an old one, add to the recording.
fn update_bytes(snapshot: &Snapshot, stale: Option<&[Span]>) -> usize {
    let pointers = snapshot.addresses.len() * LINE_BYTES;
    match stale {
        None => snapshot.bytes.len() + LINE_BYTES + pointers,
        Some([]) => 0,
        // Each write may follow a check of what it overwrites.
        Some(spans) => {
            spans
                .iter()
                .map(|span| 2 * (span.len() + LINE_BYTES))
                .sum::<usize>()
                + pointers
        }
    }
}
