//! Reports smaller limits than the device has, so that the program's launches fit other devices.

use crate::driver::SUCCESS;
use crate::protocol::{Handle, PORTABLE_VARIABLE};

const GROUP_ITEMS: usize = 256;
const LOCAL_BYTES: usize = 32 << 10;

const DEVICE_MAX_WORK_GROUP_SIZE: u32 = 0x1004;
const DEVICE_MAX_WORK_ITEM_SIZES: u32 = 0x1005;
const DEVICE_LOCAL_MEM_SIZE: u32 = 0x1023;
const KERNEL_WORK_GROUP_SIZE: u32 = 0x11B0;

hooks! {
    original, function;

    #[at(3)]
    fn clGetDeviceInfo(device: Handle, name: u32, len: usize, value: *mut usize, len_out: usize) -> i32 {
        lowered(original(), name, len, value)
    }

    #[at(40)]
    fn clGetKernelWorkGroupInfo(
        kernel: Handle, device: Handle, name: u32, len: usize, value: *mut usize, len_out: usize,
    ) -> i32 {
        lowered(original(), name, len, value)
    }
}

fn lowered(status: i32, name: u32, len: usize, value: *mut usize) -> i32 {
    let limits: &[usize] = match name {
        DEVICE_MAX_WORK_GROUP_SIZE | KERNEL_WORK_GROUP_SIZE => &[GROUP_ITEMS],
        DEVICE_MAX_WORK_ITEM_SIZES => &[GROUP_ITEMS; 3],
        DEVICE_LOCAL_MEM_SIZE => &[LOCAL_BYTES],
        _ => return status,
    };
    if status == SUCCESS && !value.is_null() && std::env::var_os(PORTABLE_VARIABLE).is_some() {
        for (index, limit) in limits.iter().enumerate().take(len / size_of::<usize>()) {
            // SAFETY: the program gave `len` bytes, and the driver has just filled them.
            unsafe {
                let slot = value.add(index);
                slot.write_unaligned(slot.read_unaligned().min(*limit));
            }
        }
    }
    status
}
