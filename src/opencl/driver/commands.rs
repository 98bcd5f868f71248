//! The driver calls that queue work, one for each command and kind of memory.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use super::{Driver, c_string};
use crate::opencl::{Command, Handle, MemoryKind, Place, Result};

pub(super) const BLOCKING: u32 = 1;

/// The arguments that all `clEnqueue…` functions share.
#[derive(Clone, Copy)]
pub(super) struct Order {
    pub queue: *mut c_void,
    pub count: u32,
    pub after: *const *mut c_void,
    pub event: *mut *mut c_void,
}

impl Order {
    pub fn new(queue: Handle, after: &[Handle], event: Option<&mut Handle>) -> Self {
        Self {
            queue: queue.raw(),
            count: after.len() as u32,
            // An empty list has to be null.
            after: if after.is_empty() {
                null()
            } else {
                after.as_ptr().cast()
            },
            event: event.map_or(null_mut(), |event| std::ptr::from_mut(event).cast()),
        }
    }
}

impl Driver {
    pub(super) fn submit(&self, context: Handle, order: Order, command: Command<'_>) -> Result<()> {
        let Order {
            queue,
            count,
            after,
            event,
        } = order;
        match command {
            Command::Launch { kernel, range } => {
                let offset = if range.offset == [0; 3] {
                    null()
                } else {
                    range.offset.as_ptr()
                };
                let local = range.local.as_ref().map_or(null(), |local| local.as_ptr());
                let (dimensions, global) = (range.dimensions as u32, range.global.as_ptr());
                checked!(
                    self,
                    clEnqueueNDRangeKernel(
                        queue,
                        kernel.raw(),
                        dimensions,
                        offset,
                        global,
                        local,
                        count,
                        after,
                        event
                    )
                )
            }
            Command::Copy { from, to, len } => match to.kind {
                MemoryKind::Buffer => {
                    let (source, target) = (from.memory.raw(), to.memory.raw());
                    checked!(
                        self,
                        clEnqueueCopyBuffer(
                            queue,
                            source,
                            target,
                            from.offset,
                            to.offset,
                            len,
                            count,
                            after,
                            event
                        )
                    )
                }
                kind => self.copy(context, order, kind, 0, [from.address(), to.address()], len),
            },
            Command::Fill { to, pattern, len } => self.fill(context, order, to, pattern, len),
            Command::Write { to, bytes } => {
                let (from, len) = (bytes.as_ptr().cast_mut().cast(), bytes.len());
                match to.kind {
                    MemoryKind::Buffer => {
                        checked!(
                            self,
                            clEnqueueWriteBuffer(
                                queue,
                                to.memory.raw(),
                                BLOCKING,
                                to.offset,
                                len,
                                from,
                                count,
                                after,
                                event
                            )
                        )?;
                        // A blocking write only promises to have taken the bytes. Intel's CPU driver stores them later.
                        checked!(self, clFinish(queue))
                    }
                    kind => self.copy(context, order, kind, BLOCKING, [from, to.address()], len),
                }
            }
            Command::Read { from, into } => {
                let (to, len) = (into.as_mut_ptr().cast(), into.len());
                match from.kind {
                    MemoryKind::Buffer => {
                        checked!(
                            self,
                            clEnqueueReadBuffer(
                                queue,
                                from.memory.raw(),
                                BLOCKING,
                                from.offset,
                                len,
                                to,
                                count,
                                after,
                                event
                            )
                        )
                    }
                    kind => self.copy(context, order, kind, BLOCKING, [from.address(), to], len),
                }
            }
            Command::WriteGlobal {
                program,
                name,
                offset,
                bytes,
            } => self.opened(context).intel.write_global(
                order,
                program,
                &c_string(name)?,
                offset,
                bytes,
            ),
            Command::ReadGlobal {
                program,
                name,
                offset,
                into,
            } => self.opened(context).intel.read_global(
                order,
                program,
                &c_string(name)?,
                offset,
                into,
            ),
            Command::Barrier => checked!(
                self,
                clEnqueueBarrierWithWaitList(queue, count, after, event)
            ),
        }
    }

    fn copy(
        &self,
        context: Handle,
        order: Order,
        kind: MemoryKind,
        blocking: u32,
        [from, to]: [*mut c_void; 2],
        len: usize,
    ) -> Result<()> {
        let Order {
            queue,
            count,
            after,
            event,
        } = order;
        match kind {
            MemoryKind::Usm => self
                .opened(context)
                .intel
                .copy(order, blocking, from, to, len),
            _ => checked!(
                self,
                clEnqueueSVMMemcpy(queue, blocking, to, from, len, count, after, event)
            ),
        }
    }

    fn fill(
        &self,
        context: Handle,
        order: Order,
        to: Place,
        pattern: &[u8],
        len: usize,
    ) -> Result<()> {
        let Order {
            queue,
            count,
            after,
            event,
        } = order;
        let (unit, unit_len) = (pattern.as_ptr().cast(), pattern.len());
        match to.kind {
            MemoryKind::Buffer => {
                checked!(
                    self,
                    clEnqueueFillBuffer(
                        queue,
                        to.memory.raw(),
                        unit,
                        unit_len,
                        to.offset,
                        len,
                        count,
                        after,
                        event
                    )
                )
            }
            MemoryKind::Svm => checked!(
                self,
                clEnqueueSVMMemFill(
                    queue,
                    to.address(),
                    unit,
                    unit_len,
                    len,
                    count,
                    after,
                    event
                )
            ),
            MemoryKind::Usm => self
                .opened(context)
                .intel
                .fill(order, to.address(), pattern, len),
        }
    }
}
