//! Buffers, USM and SVM, from allocation to release.

use super::array;
use crate::protocol::{Handle, Notice, Place, Storage};
use crate::tracker::tracker;
use crate::{driver, session};

hooks! {
    original;

    #[at(14)]
    fn clCreateBuffer(context: Handle, flags: u64, len: usize, host: usize, status: usize) -> Handle {
        buffer(original(), context, len)
    }

    #[at(146)]
    fn clCreateBufferWithProperties(
        context: Handle, properties: usize, flags: u64, len: usize, host: usize, status: usize,
    ) -> Handle {
        buffer(original(), context, len)
    }

    fn clCreateBufferWithPropertiesINTEL(
        context: Handle, properties: usize, flags: u64, len: usize, host: usize, status: usize,
    ) -> Handle {
        buffer(original(), context, len)
    }

    #[at(82)]
    fn clCreateSubBuffer(parent: Handle, flags: u64, kind: u32, region: *const usize, status: usize) -> Handle {
        let handle = original();
        track_buffer(handle, |_| Notice::SubBuffer { handle, parent, origin: array(region, 1)[0] })
    }

    fn clDeviceMemAllocINTEL(
        context: Handle, device: Handle, properties: usize, len: usize, alignment: u32, status: usize,
    ) -> usize {
        allocated(original(), Storage::DeviceUsm, context, len)
    }

    fn clSharedMemAllocINTEL(
        context: Handle, device: Handle, properties: usize, len: usize, alignment: u32, status: usize,
    ) -> usize {
        allocated(original(), Storage::HostUsm, context, len)
    }

    fn clHostMemAllocINTEL(context: Handle, properties: usize, len: usize, alignment: u32, status: usize) -> usize {
        allocated(original(), Storage::HostUsm, context, len)
    }

    #[at(126)]
    fn clSVMAlloc(context: Handle, flags: u64, len: usize, alignment: u32) -> usize {
        allocated(original(), Storage::Svm, context, len)
    }

    fn clMemFreeINTEL(context: Handle, address: usize) -> i32 {
        freeing(address);
        original()
    }

    fn clMemBlockingFreeINTEL(context: Handle, address: usize) -> i32 {
        freeing(address);
        original()
    }

    #[at(127)]
    fn clSVMFree(context: Handle, address: usize) -> () {
        freeing(address);
        original()
    }
}

fn buffer(handle: Handle, context: Handle, len: usize) -> Handle {
    let storage = Storage::Buffer;
    track_buffer(handle, |at| Notice::Allocated {
        at,
        storage,
        len,
        context,
    })
}

fn track_buffer(handle: Handle, notice: impl FnOnce(Place) -> Notice) -> Handle {
    extern "C" fn destroyed(handle: Handle, _: usize) {
        tracker().release(Place::Buffer { handle, offset: 0 });
    }
    if handle != 0 {
        let at = Place::Buffer { handle, offset: 0 };
        tracker().allocate(at, notice(at));
        driver::on_destruction(handle, destroyed);
    }
    handle
}

fn allocated(address: usize, storage: Storage, context: Handle, len: usize) -> usize {
    if address != 0 {
        let at = Place::Address { address };
        tracker().allocate(
            at,
            Notice::Allocated {
                at,
                storage,
                len,
                context,
            },
        );
    }
    address
}

/// The recorder may be reading this memory for another thread's launch, through a stale address.
fn freeing(address: usize) {
    session::between_commands(|| tracker().release(Place::Address { address }));
}
