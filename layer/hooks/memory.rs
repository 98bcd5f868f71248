//! Buffers, USM and SVM, from allocation to release.

use std::env;
use std::sync::LazyLock;

use super::array;
use crate::driver;
use crate::protocol::{Handle, Notice, Place, Storage, UNFILTERED_VARIABLE};
use crate::tracker::{self, tracker};

hooks! {
    original, function;

    #[at(14)]
    fn clCreateBuffer(context: Handle, flags: u64, len: usize, host: usize, status: usize) -> Handle {
        buffer(context, flags, len, host, |flags, host| function(context, flags, len, host, status))
    }

    #[at(146)]
    fn clCreateBufferWithProperties(
        context: Handle, properties: usize, flags: u64, len: usize, host: usize, status: usize,
    ) -> Handle {
        buffer(context, flags, len, host, |flags, host| function(context, properties, flags, len, host, status))
    }

    fn clCreateBufferWithPropertiesINTEL(
        context: Handle, properties: usize, flags: u64, len: usize, host: usize, status: usize,
    ) -> Handle {
        buffer(context, flags, len, host, |flags, host| function(context, properties, flags, len, host, status))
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
        tracker::free(Place::Address { address });
        original()
    }

    fn clMemBlockingFreeINTEL(context: Handle, address: usize) -> i32 {
        tracker::free(Place::Address { address });
        original()
    }

    #[at(127)]
    fn clSVMFree(context: Handle, address: usize) -> () {
        tracker::free(Place::Address { address });
        original()
    }
}

/// Whether to clear `len` new bytes. Uninitialised memory holds what the process last freed, such
/// as its environment, which a recording must not. Large blocks are spared while nothing may be
/// recorded, since clearing them takes time.
fn must_clear(len: usize) -> bool {
    const CHEAP_BYTES: usize = 256 << 10;
    static UNFILTERED: LazyLock<bool> =
        LazyLock::new(|| env::var_os(UNFILTERED_VARIABLE).is_some());
    len <= CHEAP_BYTES || *UNFILTERED || !tracker().kernels.is_empty()
}

/// Creates a buffer through `create`, which takes the flags and the host pointer.
fn buffer(
    context: Handle,
    flags: u64,
    len: usize,
    host: usize,
    create: impl Fn(u64, usize) -> Handle,
) -> Handle {
    const COPY_HOST_POINTER: u64 = 1 << 5;
    let clears = host == 0 && len > 0 && must_clear(len) && driver::is_on_cpu(context);
    let contents = clears.then(|| zeros(len)).flatten();
    let handle = match &contents {
        Some(zeros) => create(flags | COPY_HOST_POINTER, zeros.as_ptr() as usize),
        None => create(flags, host),
    };
    let storage = Storage::Buffer;
    track_buffer(handle, |at| Notice::Allocated {
        at,
        storage,
        len,
        context,
    })
}

/// A size that cannot be had is for the driver to refuse.
fn zeros(len: usize) -> Option<Vec<u8>> {
    let mut zeros = Vec::new();
    zeros.try_reserve_exact(len).ok()?;
    zeros.resize(len, 0);
    Some(zeros)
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
        if must_clear(len) && (storage == Storage::HostUsm || driver::is_on_cpu(context)) {
            // SAFETY: these bytes have just been allocated, in the host's own memory.
            unsafe { std::ptr::write_bytes(address as *mut u8, 0, len) };
        }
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
