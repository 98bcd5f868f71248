//! Records copies and fills of buffers that the job already has. Others shape a buffer's first contents.

use super::Process;
use crate::job::format::{Copy, Fill, Step};
use crate::job::{Hex, Value};
use crate::record::draft::LINE_BYTES;
use crate::record::link::{Fate, Halt};
use crate::record::memory::Use;
use crate::record::mirror::is_zero;
use crate::record::protocol::{Place, Storage};
use crate::record::space::Target;

impl Process<'_> {
    pub(super) fn copy(&mut self, from: Place, to: Place, len: usize) -> Result<(), Halt> {
        let [source, target] = [from, to].map(|place| self.memory.space.find_span(place, len));
        let is_staging =
            |target: &Target| self.memory.space.allocation(target.base).storage == Storage::HostUsm;
        let target = target.filter(|target| !is_staging(target) || self.memory.has(*target));
        let Some((source, target)) = source.zip(target) else {
            self.observe(from, len);
            return Ok(());
        };
        // Copied addresses would be relocated in the job, and not known to be.
        if self
            .memory
            .mirror(source)
            .is_none_or(|mirror| mirror.holds_addresses())
            || len == 0
        {
            return Ok(());
        }
        self.run_transfer(&[(source, false), (target, true)])?;
        let Some((bytes, element)) = self
            .memory
            .mirror(source)
            .map(|mirror| mirror.part(source.offset..source.offset + len))
        else {
            return Ok(());
        };
        let copy = Copy {
            from: self.memory.name(source, None),
            to: self.memory.name(target, None),
            from_offset: source.offset,
            to_offset: target.offset,
            bytes: Some(len),
        };
        if let Some(mirror) = self.memory.mirror(target) {
            mirror.overwrite(target.offset, &bytes, element);
        }
        self.shared.draft().add_step(Step::Copy(copy.into()));
        Ok(())
    }

    pub(super) fn fill(&mut self, to: Place, pattern: Vec<u8>, len: usize) -> Result<(), Halt> {
        let target = self
            .memory
            .space
            .find_span(to, len)
            .filter(|target| self.memory.has(*target));
        let Some(target) = target.filter(|_| len > 0 && !pattern.is_empty()) else {
            return Ok(());
        };
        self.run_transfer(&[(target, true)])?;
        let Some(mirror) = self.memory.mirror(target) else {
            return Ok(());
        };
        mirror.overwrite(target.offset, &pattern.repeat(len / pattern.len()), None);
        let mut fill = Fill {
            buffer: mirror.name.clone(),
            offset: target.offset,
            ..Fill::default()
        };
        let is_whole = len == mirror.whole().len();
        fill.bytes = (!is_whole).then_some(len);
        if is_whole && is_zero(&pattern) {
            fill.value = Some(Value::Int(0));
        } else {
            fill.pattern = Some(Hex(pattern));
        }
        self.shared.draft().add_step(Step::Fill(fill.into()));
        Ok(())
    }

    /// Follows the host's reading of up to `len` bytes at `place`.
    pub(super) fn observe(&mut self, place: Place, len: usize) {
        if let Some(target) = self.memory.space.find(place)
            && let Some(mirror) = self.memory.mirror(target)
        {
            mirror.observe(target.offset..target.offset.saturating_add(len));
        }
    }

    /// Lets the command run on buffers that are up to date. Each comes with whether it is written.
    fn run_transfer(&mut self, buffers: &[(Target, bool)]) -> Result<(), Halt> {
        let uses = buffers.iter().map(|&(target, writable)| Use {
            target,
            pointee: None,
            writable,
        });
        self.memory
            .prepare(&mut self.link, uses.collect(), None, 2 * LINE_BYTES)?;
        match self.link.run() {
            Fate::Completed => Ok(()),
            Fate::Refused => Err(Halt::Unrecordable("the driver refused it".into())),
            Fate::Unfinished => Err(Halt::Done),
        }
    }
}
