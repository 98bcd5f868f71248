//! Lists platforms and devices, and asks each device what it supports.

use std::ptr::null_mut;

use bytemuck::Pod;
use cl3::device::*;
use cl3::error_codes::{CL_DEVICE_NOT_FOUND, CL_PLATFORM_NOT_FOUND_KHR};
use cl3::platform::{CL_PLATFORM_NAME, CL_PLATFORM_VERSION};

use super::{Driver, first, text};
use crate::opencl::{DeviceInfo, DeviceKind, Handle, Result, Status};

/// `CL_DEVICE_SUB_GROUP_SIZES_INTEL`
const SUB_GROUP_SIZES: u32 = 0x4108;
/// `CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV`, which the minor follows.
const COMPUTE_CAPABILITY: u32 = 0x4000;
/// A `cl_name_version` is a `u32` version and then 64 bytes of name.
const NAME_VERSION_LEN: usize = 68;

impl Driver {
    pub(super) fn survey(&self) -> Result<Vec<(Handle, DeviceInfo)>> {
        let platforms = list(CL_PLATFORM_NOT_FOUND_KHR, |len, into, count| {
            checked!(self, clGetPlatformIDs(len, into.cast(), count))
        })?;
        let mut found = Vec::new();
        let mut failure = None;
        for platform in platforms {
            let devices = list(CL_DEVICE_NOT_FOUND, |len, into, count| {
                checked!(
                    self,
                    clGetDeviceIDs(platform.raw(), CL_DEVICE_TYPE_ALL, len, into.cast(), count)
                )
            });
            match devices {
                Ok(devices) => found.extend(
                    devices
                        .into_iter()
                        .map(|device| (device, self.describe(platform, device))),
                ),
                // One broken driver must not hide the others' devices.
                Err(error) => failure = Some(error),
            }
        }
        failure.filter(|_| found.is_empty()).map_or(Ok(found), Err)
    }

    pub(super) fn platform_of(&self, device: Handle) -> Result<Handle> {
        queried!(self, clGetDeviceInfo(device.raw(), CL_DEVICE_PLATFORM))
            .map(first)
            .map(Handle)
    }

    /// The answer to a query, or nothing from a driver that does not know it.
    fn ask<T: Pod>(&self, device: Handle, name: u32) -> Vec<T> {
        queried!(self, clGetDeviceInfo(device.raw(), name)).unwrap_or_default()
    }

    fn describe(&self, platform: Handle, device: Handle) -> DeviceInfo {
        let of_platform = |name| {
            queried!(self, clGetPlatformInfo(platform.raw(), name))
                .map(text)
                .unwrap_or_default()
        };
        let string = |name| text(self.ask(device, name));
        let words = |name| {
            string(name)
                .split_whitespace()
                .map(str::to_owned)
                .collect::<Vec<_>>()
        };
        let uint = |name| first::<u32>(self.ask(device, name));
        let ulong = |name| first::<u64>(self.ask(device, name));
        let size = |name| first::<usize>(self.ask(device, name));

        let features: Vec<u8> = self.ask(device, CL_DEVICE_OPENCL_C_FEATURES);
        let features = features
            .chunks_exact(NAME_VERSION_LEN)
            .map(|entry| text(entry[4..].to_vec()));
        let sides: Vec<usize> = self.ask(device, CL_DEVICE_MAX_WORK_ITEM_SIZES);
        let mut info = DeviceInfo {
            name: string(CL_DEVICE_NAME),
            kind: match ulong(CL_DEVICE_TYPE) & !CL_DEVICE_TYPE_DEFAULT {
                CL_DEVICE_TYPE_CPU => DeviceKind::Cpu,
                CL_DEVICE_TYPE_GPU => DeviceKind::Gpu,
                _ => DeviceKind::Other,
            },
            platform: of_platform(CL_PLATFORM_NAME),
            platform_version: of_platform(CL_PLATFORM_VERSION),
            version: string(CL_DEVICE_VERSION),
            driver_version: string(CL_DRIVER_VERSION),
            c_version: string(CL_DEVICE_OPENCL_C_VERSION),
            spirv_versions: words(CL_DEVICE_IL_VERSION),
            extensions: words(CL_DEVICE_EXTENSIONS)
                .into_iter()
                .chain(features)
                .collect(),
            // PoCL lists every number up to its group size.
            sub_group_sizes: self
                .ask(device, SUB_GROUP_SIZES)
                .into_iter()
                .filter(|size: &usize| size.is_power_of_two())
                .collect(),
            compute_units: uint(CL_DEVICE_MAX_COMPUTE_UNITS) as usize,
            max_group_size: size(CL_DEVICE_MAX_WORK_GROUP_SIZE),
            max_group_sides: std::array::from_fn(|side| sides.get(side).copied().unwrap_or(1)),
            local_memory: ulong(CL_DEVICE_LOCAL_MEM_SIZE),
            global_memory: ulong(CL_DEVICE_GLOBAL_MEM_SIZE),
            max_allocation: ulong(CL_DEVICE_MAX_MEM_ALLOC_SIZE),
            max_constant_memory: ulong(CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE),
            max_parameter_size: size(CL_DEVICE_MAX_PARAMETER_SIZE),
            alignment: (uint(CL_DEVICE_MEM_BASE_ADDR_ALIGN) as usize / 8).max(1),
            svm: ulong(CL_DEVICE_SVM_CAPABILITIES) & CL_DEVICE_SVM_COARSE_GRAIN_BUFFER != 0,
            images: uint(CL_DEVICE_IMAGE_SUPPORT) != 0,
            correctly_rounded_divide_sqrt: ulong(CL_DEVICE_SINGLE_FP_CONFIG)
                & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT
                != 0,
            compute_capability: None,
        };
        if info.has("cl_nv_device_attribute_query") {
            info.compute_capability =
                Some((uint(COMPUTE_CAPABILITY), uint(COMPUTE_CAPABILITY + 1)));
        }
        info
    }
}

/// Asks `get` for a count and then for that many handles. The status `none` means an empty list.
fn list(none: i32, get: impl Fn(u32, *mut Handle, *mut u32) -> Result<()>) -> Result<Vec<Handle>> {
    let mut count = 0;
    match get(0, null_mut(), &raw mut count) {
        Err(error) if error.status() == Some(Status(none)) => return Ok(Vec::new()),
        counted => counted?,
    }
    let mut handles = vec![Handle::default(); count as usize];
    if count != 0 {
        get(count, handles.as_mut_ptr(), null_mut())?;
    }
    Ok(handles)
}
