//! Allocates a job's buffers, and gives them their contents and each other's addresses.

use std::borrow::Cow;

use bytes::Bytes;

use crate::job::Error;
use crate::job::data::Array;
use crate::job::plan::{Buffer, Contents, Stored};
use crate::opencl::{self, DeviceInfo};
use crate::schedule::{Label, Resource, Scheduler, Span, Task};
use crate::text::counted;

/// What puts one buffer in its first state.
pub struct Initial {
    label: Label,
    span: Span,
    /// The data, or a pattern to fill with.
    bytes: Bytes,
    repeats: bool,
    addresses: Vec<Stored>,
}

/// Creates the resources in order, so that each has the number that the plan gave it.
pub fn allocate(
    scheduler: &mut Scheduler,
    resources: &[(&str, Option<&Buffer>)],
    device: &DeviceInfo,
) -> Result<Vec<Initial>, Error> {
    let total = resources
        .iter()
        .flat_map(|(_, buffer)| buffer)
        .fold(0, |total: usize, buffer| total.saturating_add(buffer.len));
    let mut initials = Vec::new();
    for (name, buffer) in resources {
        let Some(buffer) = buffer else {
            scheduler.token();
            continue;
        };
        let refuse = |why: &dyn std::fmt::Display| {
            Error::device(format!(
                "cannot allocate {} for buffer `{name}`: {why}",
                counted(buffer.len, "byte")
            ))
        };
        if buffer.len as u64 > device.max_allocation {
            return Err(refuse(&format!(
                "{} allows {} in one buffer",
                device.name, device.max_allocation
            )));
        }
        if total as u64 > device.global_memory {
            return Err(refuse(&format!(
                "the job needs {total} in all, and {} has {}",
                device.name, device.global_memory
            )));
        }
        let resource = scheduler
            .buffer(name, buffer.len)
            .map_err(|error| refuse(&error))?;
        initials.extend(Initial::of(name, resource, buffer));
    }
    Ok(initials)
}

impl Initial {
    fn of(name: &str, resource: Resource, buffer: &Buffer) -> Option<Self> {
        let bytes = match &buffer.contents {
            Contents::Undefined => return None,
            Contents::Pattern(pattern) => pattern.clone().into(),
            Contents::Iota => Array::iota(buffer.element, buffer.count()).bytes,
            Contents::Random(seed) => Array::random(buffer.element, buffer.count(), *seed).bytes,
            Contents::Bytes(bytes) => bytes.clone(),
        };
        Some(Self {
            label: Label::new(usize::MAX, format!("initialising `{name}`")),
            span: Span {
                buffer: resource,
                offset: 0,
                len: buffer.len,
            },
            bytes,
            repeats: matches!(buffer.contents, Contents::Pattern(_)),
            addresses: buffer.addresses.clone(),
        })
    }

    pub fn buffer(&self) -> Resource {
        self.span.buffer
    }

    pub fn submit(&self, scheduler: &mut Scheduler) -> Result<(), Error> {
        if self.repeats && self.addresses.is_empty() {
            return scheduler
                .submit(&self.label, Task::Fill(self.span, &self.bytes))
                .map_err(Error::device);
        }
        let bytes = if self.repeats {
            self.bytes.repeat(self.span.len / self.bytes.len()).into()
        } else {
            self.bytes.clone()
        };
        let bytes = with_addresses(&bytes, &self.addresses, scheduler)?;
        scheduler
            .submit(&self.label, Task::Write(self.span, &bytes))
            .map_err(Error::device)
    }
}

/// `bytes` with the device's addresses stored in them.
pub fn with_addresses<'a>(
    bytes: &'a [u8],
    addresses: &[Stored],
    scheduler: &Scheduler,
) -> opencl::Result<Cow<'a, [u8]>> {
    let mut bytes = Cow::Borrowed(bytes);
    for stored in addresses {
        let address = scheduler
            .address(stored.buffer, stored.offset)?
            .to_le_bytes();
        bytes.to_mut()[stored.at..][..address.len()].copy_from_slice(&address);
    }
    Ok(bytes)
}
