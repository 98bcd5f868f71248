//! What a job's buffer holds after the steps so far, and the steps that keep it equal to the program's.
//!
//! However the program changed its memory, the change is found by comparing and becomes a `write`.

use std::collections::{BTreeMap, BTreeSet};

use super::Result;
use super::draft::Draft;
use super::numbers::{Clues, tolerance};
use super::space::{ADDRESS, Target};
use super::spans::{Span, differences, hull, overlap, without};
use crate::job::format::{Buffer, Expect, Step, Write};
use crate::job::{Address, ElementType};

/// An allocation as just read from the program.
pub(super) struct Snapshot {
    pub bytes: Vec<u8>,
    /// The device addresses in it that the next command may follow.
    pub addresses: Vec<(Target, Address)>,
}

pub(super) struct Mirror {
    pub name: String,
    element: ElementType,
    bytes: Vec<u8>,
    /// The words that the job has relocated, and to where.
    links: BTreeMap<usize, Target>,
    /// The words that may hold an address, and so differ from run to run.
    volatile: BTreeSet<usize>,
    /// What kernels have computed, in order.
    results: Vec<(Span, ElementType)>,
    /// What the host has read, or can see without a call.
    visible: Option<Span>,
    /// The results that only later kernels have used, in order. They may vary from run to run.
    scratch: Vec<Span>,
}

impl Mirror {
    /// Adds a buffer to the job.
    pub fn new(
        name: String,
        hint: ElementType,
        host_visible: bool,
        snapshot: Snapshot,
        draft: &mut Draft,
    ) -> Result<Self> {
        let Snapshot { bytes, addresses } = snapshot;
        draft.note_input(bytes.len());
        let element = if bytes.len().is_multiple_of(hint.size()) {
            hint
        } else {
            ElementType::U8
        };
        let mut buffer = Buffer {
            element: Some(element),
            ..Buffer::default()
        };
        if is_zero(&bytes) {
            buffer.shape = Some(vec![bytes.len() / element.size()].into());
        } else {
            buffer.file = Some(draft.folder.store(&name, &bytes)?);
        }
        let mut mirror = Self {
            name,
            element,
            visible: host_visible.then_some(0..bytes.len()),
            bytes,
            links: BTreeMap::new(),
            volatile: BTreeSet::new(),
            results: Vec::new(),
            scratch: Vec::new(),
        };
        buffer.pointers = mirror.link(&mirror.whole(), &addresses);
        draft.add_buffer(&mirror.name, buffer);
        Ok(mirror)
    }

    pub fn whole(&self) -> Span {
        0..self.bytes.len()
    }

    pub fn holds_addresses(&self) -> bool {
        !self.volatile.is_empty()
    }

    pub fn has_results(&self) -> bool {
        !self.results.is_empty()
    }

    pub fn result_types(&self) -> impl Iterator<Item = ElementType> {
        self.results.iter().map(|(_, element)| *element)
    }

    /// The spans that the job must write to equal `snapshot`.
    pub fn stale(&mut self, snapshot: &Snapshot) -> Vec<Span> {
        for (target, Address { at, .. }) in &snapshot.addresses {
            // An address that the job has not relocated is wrong there, whatever its bytes.
            if self.links.get(at) != Some(target) {
                self.volatile.insert(*at);
                self.bytes[*at] = !snapshot.bytes[*at];
            }
        }
        differences(&self.bytes, &snapshot.bytes)
    }

    /// Writes the `stale` spans, having first checked the results that this destroys.
    pub fn update(&mut self, snapshot: &Snapshot, stale: &[Span], draft: &mut Draft) -> Result<()> {
        for span in stale {
            self.check_now(span, draft)?;
            draft.note_input(span.len());
            let bytes = &snapshot.bytes[span.clone()];
            self.overwrite(span.start, bytes, None);
            let write = Write {
                buffer: Some(self.name.clone()),
                offset: span.start,
                file: Some(draft.folder.store(&format!("{}-write", self.name), bytes)?),
                pointers: self.link(span, &snapshot.addresses),
                ..Write::default()
            };
            draft.add_step(Step::Write(write.into()));
        }
        Ok(())
    }

    /// Follows a step that puts `bytes` at `offset`. They have a type if they are a kernel's results.
    pub fn overwrite(&mut self, offset: usize, bytes: &[u8], element: Option<ElementType>) {
        let span = offset..offset + bytes.len();
        self.bytes[span.clone()].copy_from_slice(bytes);
        let covered = |at: &usize| span.start <= *at && at + ADDRESS <= span.end;
        self.volatile.retain(|at| !covered(at));
        self.links
            .retain(|at, _| overlap(&(*at..at + ADDRESS), &span).is_none());
        self.mark(span, element);
    }

    /// The bytes of `span`, and their type if they are results.
    pub fn part(&self, span: Span) -> (Vec<u8>, Option<ElementType>) {
        let result = self
            .results
            .iter()
            .find(|(result, _)| overlap(result, &span).is_some());
        (
            self.bytes[span].to_vec(),
            result.map(|(_, element)| *element),
        )
    }

    /// The span in which a kernel that left `bytes` changed it.
    pub fn changed(&self, bytes: &[u8]) -> Option<Span> {
        hull(&differences(&self.bytes, bytes))
    }

    /// Checks the results in `span` that the host may have seen, before a kernel replaces them.
    pub fn check_replaced(&self, span: &Span, draft: &mut Draft) -> Result<()> {
        let has_results = self
            .results
            .iter()
            .any(|(result, _)| overlap(result, span).is_some());
        let is_visible = self
            .visible
            .iter()
            .any(|visible| overlap(visible, span).is_some());
        if is_visible && has_results && draft.spend_on_early_check(span.len()) {
            self.check_now(span, draft)?;
        }
        Ok(())
    }

    fn check_now(&self, span: &Span, draft: &mut Draft) -> Result<()> {
        for check in self.checks(span, draft)? {
            draft.add_step(check);
        }
        Ok(())
    }

    /// Follows a kernel that left `bytes`, with a `result` and addresses at the given places.
    pub fn compute(
        &mut self,
        bytes: Vec<u8>,
        result: Option<Span>,
        addresses: Vec<usize>,
        clues: &Clues,
    ) {
        let old = std::mem::replace(&mut self.bytes, bytes);
        self.links
            .retain(|&at, _| old[at..at + ADDRESS] == self.bytes[at..at + ADDRESS]);
        // A stale address that has been wholly overwritten is a result like any other.
        let half = ADDRESS / 2;
        self.volatile.retain(|&at| {
            [at, at + half]
                .iter()
                .any(|&at| old[at..at + half] == self.bytes[at..at + half])
        });
        self.volatile.extend(addresses);
        if let Some(span) = result {
            let element = clues.element(&self.bytes[span.clone()]);
            self.mark(span, Some(element));
        }
    }

    /// Notes that a kernel made new results with this buffer's.
    pub fn consume(&mut self) {
        self.scratch = without(&self.whole(), self.visible.clone());
    }

    /// Notes that the host read `span`, so that results there matter from now on.
    pub fn observe(&mut self, span: Span) {
        let old = self.visible.take().unwrap_or(span.clone());
        self.visible = Some(old.start.min(span.start)..old.end.max(span.end));
        self.keep(&span);
    }

    /// Makes `span` no longer scratch.
    fn keep(&mut self, span: &Span) {
        let rest = self
            .scratch
            .iter()
            .flat_map(|scratch| without(scratch, [span.clone()]));
        self.scratch = rest.collect();
    }

    /// The `expect` steps for the results within `span`.
    pub fn checks(&self, span: &Span, draft: &mut Draft) -> Result<Vec<Step>> {
        let mut checks = Vec::new();
        for (result, element) in &self.results {
            let extent = match &self.results[..] {
                [_] if *span == self.whole() => Some(span.clone()),
                _ => overlap(result, span),
            };
            let Some(extent) = extent else { continue };
            let kept = without(&extent, self.scratch.iter().cloned());
            if kept.is_empty() {
                continue;
            }
            let tolerance = tolerance(*element, &self.bytes[result.clone()]);
            let addresses = || self.volatile.iter().map(|&at| at..at + ADDRESS);
            for part in kept.iter().flat_map(|kept| without(kept, addresses())) {
                checks.extend(self.check(part, *element, tolerance, draft)?);
            }
        }
        Ok(checks)
    }

    fn check(
        &self,
        span: Span,
        element: ElementType,
        tolerance: Option<(f64, f64)>,
        draft: &mut Draft,
    ) -> Result<Option<Step>> {
        let is_ragged =
            !element.is_float() && !(span.start | span.end).is_multiple_of(element.size());
        let element = if is_ragged { ElementType::U8 } else { element };
        let size = element.size();
        let span = span.start.next_multiple_of(size)..span.end / size * size;
        if span.is_empty() {
            return Ok(None);
        }
        let expect = Expect {
            buffer: self.name.clone(),
            offset: (span != self.whole()).then_some(span.start),
            element: (element != self.element).then_some(element),
            file: Some(
                draft
                    .folder
                    .store(&format!("{}-want", self.name), &self.bytes[span])?,
            ),
            rtol: tolerance.map(|(rtol, _)| rtol),
            atol: tolerance.map(|(_, atol)| atol),
            ..Expect::default()
        };
        Ok(Some(Step::Expect(expect.into())))
    }

    /// Relocates the addresses within `span`, and gives them counted from its start.
    fn link(&mut self, span: &Span, addresses: &[(Target, Address)]) -> Vec<Address> {
        let within = addresses
            .iter()
            .filter(|(_, address)| span.contains(&address.at));
        let link = |(target, address): &(Target, Address)| {
            self.links.insert(address.at, *target);
            self.volatile.insert(address.at);
            Address {
                at: address.at - span.start,
                ..address.clone()
            }
        };
        within.map(link).collect()
    }

    /// Makes `span` a result of this type, or no result.
    fn mark(&mut self, span: Span, element: Option<ElementType>) {
        let rest = |(old, element): (Span, _)| {
            without(&old, [span.clone()])
                .into_iter()
                .map(move |part| (part, element))
        };
        self.results = self.results.drain(..).flat_map(rest).collect();
        let Some(element) = element else { return };
        self.keep(&span);
        self.results.push((span, element));
        self.results.sort_by_key(|(span, _)| span.start);
        self.results
            .dedup_by(|(later, later_type), (earlier, earlier_type)| {
                // Integers of any width are compared exactly.
                let merges = later_type == earlier_type
                    || !(later_type.is_float() || earlier_type.is_float());
                if merges {
                    earlier.end = later.end;
                }
                merges
            });
    }
}

pub(super) fn is_zero(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| *byte == 0)
}
