//! The OpenCL layer that `offload record` loads into a program.
//!
//! It decides nothing: it tells the recorder what the program does, and reads memory when asked.

mod driver;
mod hooks;
mod protocol;
mod session;
mod tracker;
mod wire;

use std::ffi::c_void;
use std::sync::OnceLock;

use driver::SUCCESS;

const INVALID_VALUE: i32 = -30;
const LAYER_API_VERSION: u32 = 0x4240;
const LAYER_API_VERSION_100: u32 = 100;

/// Tells the loader which version of the layer interface this is.
///
/// # Safety
/// `value` is null or has `len` bytes, and `len_out` is null or writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clGetLayerInfo(
    name: u32,
    len: usize,
    value: *mut u32,
    len_out: *mut usize,
) -> i32 {
    if name != LAYER_API_VERSION || (!value.is_null() && len < size_of::<u32>()) {
        return INVALID_VALUE;
    }
    // SAFETY: as the caller promises.
    unsafe {
        if !value.is_null() {
            value.write_unaligned(LAYER_API_VERSION_100);
        }
        if !len_out.is_null() {
            len_out.write(size_of::<u32>());
        }
    }
    SUCCESS
}

/// Takes the dispatch table below this layer, and gives it back with our hooks in it.
///
/// # Safety
/// `below` has `count` entries, and the other two are writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clInitLayer(
    count: u32,
    below: *const usize,
    count_out: *mut u32,
    table_out: *mut *const usize,
) -> i32 {
    static TABLE: OnceLock<Vec<usize>> = OnceLock::new();
    // SAFETY: as the caller promises.
    let below = unsafe { std::slice::from_raw_parts(below, count as usize) };
    // A second loader in the process would need a second set of hooks.
    if !driver::attach(below) {
        return INVALID_VALUE;
    }
    let table = TABLE.get_or_init(|| hooks::install(below));
    // SAFETY: as the caller promises.
    unsafe {
        count_out.write(count);
        table_out.write(table.as_ptr());
    }
    SUCCESS
}

/// [`clInitLayer`] for newer loaders. No property concerns us.
///
/// # Safety
/// As for [`clInitLayer`].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clInitLayerWithProperties(
    count: u32,
    below: *const usize,
    count_out: *mut u32,
    table_out: *mut *const usize,
    _properties: *const c_void,
) -> i32 {
    // SAFETY: the promises are the same.
    unsafe { clInitLayer(count, below, count_out, table_out) }
}
