//! The layer's own calls to the driver, which go past its hooks.

use std::ffi::{CStr, CString};
use std::mem::transmute;
use std::sync::OnceLock;

use crate::protocol::{Handle, Place, Storage};

pub const SUCCESS: i32 = 0;
const BLOCKING: u32 = 1;
const DEVICE_TYPE_CPU: u64 = 1 << 1;
const DEVICE_TYPE: u32 = 0x1000;
const CONTEXT_DEVICES: u32 = 0x1081;
const DEVICE_PLATFORM: u32 = 0x1031;
const QUEUE_CONTEXT: u32 = 0x1090;
const QUEUE_DEVICE: u32 = 0x1091;
const KERNEL_FUNCTION_NAME: u32 = 0x1190;
const KERNEL_PROGRAM: u32 = 0x1194;

// Positions in `cl_icd_dispatch`.
const GET_DEVICE_INFO: usize = 3;
const GET_CONTEXT_INFO: usize = 8;
const RETAIN_QUEUE: usize = 10;
const RELEASE_QUEUE: usize = 11;
const GET_QUEUE_INFO: usize = 12;
const GET_KERNEL_INFO: usize = 39;
const WAIT_FOR_EVENTS: usize = 41;
const FINISH: usize = 47;
const READ_BUFFER: usize = 48;
const SET_DESTRUCTOR: usize = 83;
const GET_EXTENSION: usize = 107;
const SVM_COPY: usize = 129;

static BELOW: OnceLock<Vec<usize>> = OnceLock::new();

/// Keeps the dispatch table below the layer. Says whether it is the only one, and long enough.
pub fn attach(below: &[usize]) -> bool {
    below.len() > SVM_COPY && BELOW.get_or_init(|| below.to_vec()) == below
}

fn entry(index: usize) -> usize {
    BELOW.get().expect("hooks run only once attached")[index]
}

/// Calls the C function at an address, with each argument's type written out.
macro_rules! call {
    ($address:expr, ($($argument:expr => $type:ty),*) -> $result:ty) => {{
        let address = $address;
        // SAFETY: each use gives a function of OpenCL its specified signature, with handles that
        // the program holds and memory of the length that it names.
        let function = unsafe { transmute::<usize, extern "C" fn($($type),*) -> $result>(address) };
        function($($argument),*)
    }};
}

/// Fills `value` through the `clGet*Info` at `index`, and gives the length that it needs.
fn info(index: usize, object: Handle, name: u32, value: Option<&mut [u8]>) -> usize {
    let (len, value) = value.map_or((0, std::ptr::null_mut()), |value| {
        (value.len(), value.as_mut_ptr())
    });
    let mut needed = 0;
    call!(entry(index), (object => Handle, name => u32, len => usize, value => *mut u8, &mut needed => &mut usize) -> i32);
    needed
}

fn related(index: usize, object: Handle, name: u32) -> Handle {
    let mut handle = [0; size_of::<Handle>()];
    info(index, object, name, Some(&mut handle));
    Handle::from_ne_bytes(handle)
}

pub fn kernel_program(kernel: Handle) -> Handle {
    related(GET_KERNEL_INFO, kernel, KERNEL_PROGRAM)
}

fn all_info(index: usize, object: Handle, name: u32) -> Vec<u8> {
    let mut value = vec![0; info(index, object, name, None)];
    info(index, object, name, Some(&mut value));
    value
}

pub fn kernel_name(kernel: Handle) -> String {
    let name = all_info(GET_KERNEL_INFO, kernel, KERNEL_FUNCTION_NAME);
    String::from_utf8_lossy(&name)
        .trim_end_matches('\0')
        .to_owned()
}

/// Whether the context's devices are CPUs, whose memory is the host's heap.
pub fn is_on_cpu(context: Handle) -> bool {
    let devices = all_info(GET_CONTEXT_INFO, context, CONTEXT_DEVICES);
    let is_cpu = |device: &[u8; _]| {
        related(GET_DEVICE_INFO, Handle::from_ne_bytes(*device), DEVICE_TYPE) as u64
            & DEVICE_TYPE_CPU
            != 0
    };
    !devices.is_empty() && devices.as_chunks().0.iter().all(is_cpu)
}

/// Has `callback` called just before `buffer` is destroyed.
pub fn on_destruction(buffer: Handle, callback: extern "C" fn(Handle, usize)) {
    call!(entry(SET_DESTRUCTOR), (buffer => Handle, callback as usize => usize, 0 => usize) -> i32);
}

pub fn wait_for(events: &[Handle]) {
    if !events.is_empty() {
        call!(entry(WAIT_FOR_EVENTS), (events.len() as u32 => u32, events.as_ptr() => *const Handle) -> i32);
    }
}

/// A reference to a command queue.
pub struct Queue(Handle);

impl Queue {
    pub fn retain(handle: Handle) -> Self {
        call!(entry(RETAIN_QUEUE), (handle => Handle) -> i32);
        Self(handle)
    }

    pub fn context(&self) -> Handle {
        related(GET_QUEUE_INFO, self.0, QUEUE_CONTEXT)
    }

    /// Waits for every command, and says whether that went well.
    pub fn finish(&self) -> bool {
        call!(entry(FINISH), (self.0 => Handle) -> i32) == SUCCESS
    }

    pub fn read(&self, at: Place, storage: Storage, len: usize) -> Option<Vec<u8>> {
        read_with(len, |to| match at {
            Place::Buffer { handle, offset } => Some(call!(entry(READ_BUFFER), (
                self.0 => Handle, handle => Handle, BLOCKING => u32, offset => usize, len => usize,
                to => *mut u8, 0 => u32, 0 => usize, 0 => usize
            ) -> i32)),
            Place::Address { address } => {
                let copy = match storage {
                    Storage::Svm => entry(SVM_COPY),
                    _ => self.extension(c"clEnqueueMemcpyINTEL")?,
                };
                Some(call!(copy, (
                    self.0 => Handle, BLOCKING => u32, to => *mut u8, address => usize, len => usize,
                    0 => u32, 0 => usize, 0 => usize
                ) -> i32))
            }
        })
    }

    pub fn read_global(&self, program: Handle, name: &str, len: usize) -> Option<Vec<u8>> {
        let read = self.extension(c"clEnqueueReadGlobalVariableINTEL")?;
        let name = CString::new(name).ok()?;
        read_with(len, |to| {
            Some(call!(read, (
                self.0 => Handle, program => Handle, name.as_ptr() as usize => usize, BLOCKING => u32,
                len => usize, 0 => usize, to => *mut u8, 0 => u32, 0 => usize, 0 => usize
            ) -> i32))
        })
    }

    fn extension(&self, name: &CStr) -> Option<usize> {
        let device = related(GET_QUEUE_INFO, self.0, QUEUE_DEVICE);
        let platform = related(GET_DEVICE_INFO, device, DEVICE_PLATFORM);
        let address = call!(entry(GET_EXTENSION), (platform => Handle, name.as_ptr() as usize => usize) -> usize);
        (address != 0).then_some(address)
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        call!(entry(RELEASE_QUEUE), (self.0 => Handle) -> i32);
    }
}

fn read_with(len: usize, read: impl FnOnce(*mut u8) -> Option<i32>) -> Option<Vec<u8>> {
    let mut bytes = vec![0; len];
    (read(bytes.as_mut_ptr())? == SUCCESS).then_some(bytes)
}
