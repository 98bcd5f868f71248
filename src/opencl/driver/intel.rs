//! Intel's extension functions, which each platform gives out by name.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null;

use super::commands::{BLOCKING, Order};
use super::{Driver, check};
use crate::opencl::{Error, Handle, Result};

/// `CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL`
pub(super) const INDIRECT_DEVICE_ACCESS: u32 = 0x4201;

type Raw = *mut c_void;

/// Declares the table: a field, the function's name and its C signature for each.
macro_rules! functions {
    ($($field:ident = $name:literal fn($($parameter:ty),*) -> $result:ty;)*) => {
        #[derive(Clone, Copy)]
        pub(super) struct Functions {
            $($field: Function<extern "C" fn($($parameter),*) -> $result>,)*
        }

        impl Functions {
            pub fn find(driver: &Driver, platform: Handle) -> Self {
                Self {$($field: {
                    let name = concat!($name, "\0").as_ptr().cast();
                    let address = driver.api.clGetExtensionFunctionAddressForPlatform(platform.raw(), name);
                    // SAFETY: the extension gives this name this signature, and null becomes `None`.
                    let found = address.and_then(|address| unsafe {
                        std::mem::transmute::<Raw, Option<extern "C" fn($($parameter),*) -> $result>>(address)
                    });
                    Function { name: $name, found }
                },)*}
            }
        }
    };
}

functions! {
    allocate = "clDeviceMemAllocINTEL" fn(Raw, Raw, *const u64, usize, u32, *mut i32) -> Raw;
    free = "clMemBlockingFreeINTEL" fn(Raw, Raw) -> i32;
    set_pointer = "clSetKernelArgMemPointerINTEL" fn(Raw, u32, Raw) -> i32;
    copy = "clEnqueueMemcpyINTEL" fn(Raw, u32, Raw, Raw, usize, u32, *const Raw, *mut Raw) -> i32;
    fill = "clEnqueueMemFillINTEL" fn(Raw, Raw, *const u8, usize, usize, u32, *const Raw, *mut Raw) -> i32;
    write_global = "clEnqueueWriteGlobalVariableINTEL"
        fn(Raw, Raw, *const c_char, u32, usize, usize, *const u8, u32, *const Raw, *mut Raw) -> i32;
    read_global = "clEnqueueReadGlobalVariableINTEL"
        fn(Raw, Raw, *const c_char, u32, usize, usize, *mut u8, u32, *const Raw, *mut Raw) -> i32;
}

#[derive(Clone, Copy)]
struct Function<F> {
    name: &'static str,
    found: Option<F>,
}

impl<F> Function<F> {
    /// Calls it through `call`, which gives the status.
    fn checked(self, call: impl FnOnce(F) -> i32) -> Result<()> {
        check(
            self.name,
            call(self.found.ok_or(Error::Unsupported(self.name))?),
        )
    }
}

impl Functions {
    pub fn allocate(&self, context: Handle, device: Handle, len: usize) -> Result<Handle> {
        let mut memory = Handle::default();
        self.allocate.checked(|allocate| {
            let mut status = 0;
            memory.0 =
                allocate(context.raw(), device.raw(), null(), len, 0, &raw mut status) as usize;
            status
        })?;
        Ok(memory)
    }

    pub fn free(&self, context: Handle, memory: Handle) -> Result<()> {
        self.free.checked(|free| free(context.raw(), memory.raw()))
    }

    pub fn set_pointer(&self, kernel: Raw, index: u32, address: Raw) -> Result<()> {
        self.set_pointer.checked(|set| set(kernel, index, address))
    }

    pub fn copy(&self, order: Order, blocking: u32, from: Raw, to: Raw, len: usize) -> Result<()> {
        let Order {
            queue,
            count,
            after,
            event,
        } = order;
        self.copy
            .checked(|copy| copy(queue, blocking, to, from, len, count, after, event))
    }

    pub fn fill(&self, order: Order, to: Raw, pattern: &[u8], len: usize) -> Result<()> {
        let Order {
            queue,
            count,
            after,
            event,
        } = order;
        self.fill.checked(|fill| {
            fill(
                queue,
                to,
                pattern.as_ptr(),
                pattern.len(),
                len,
                count,
                after,
                event,
            )
        })
    }

    pub fn write_global(
        &self,
        order: Order,
        program: Handle,
        name: &CStr,
        offset: usize,
        bytes: &[u8],
    ) -> Result<()> {
        let Order {
            queue,
            count,
            after,
            event,
        } = order;
        self.write_global.checked(|write| {
            write(
                queue,
                program.raw(),
                name.as_ptr(),
                BLOCKING,
                bytes.len(),
                offset,
                bytes.as_ptr(),
                count,
                after,
                event,
            )
        })
    }

    pub fn read_global(
        &self,
        order: Order,
        program: Handle,
        name: &CStr,
        offset: usize,
        into: &mut [u8],
    ) -> Result<()> {
        let Order {
            queue,
            count,
            after,
            event,
        } = order;
        self.read_global.checked(|read| {
            read(
                queue,
                program.raw(),
                name.as_ptr(),
                BLOCKING,
                into.len(),
                offset,
                into.as_mut_ptr(),
                count,
                after,
                event,
            )
        })
    }
}
