//! Devices, and what each one supports.

use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Backend, Driver, Error, Handle, MemoryKind, Result};

/// The sort of hardware.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum DeviceKind {
    /// The host's processor.
    #[default]
    Cpu,
    /// A graphics processor.
    Gpu,
    /// An accelerator or a simulator.
    Other,
}

/// Whose driver it is, where that changes how we use it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    /// Intel's runtime for CPUs, which also runs on other makers' x86 processors.
    IntelCpu,
    /// Intel's compute runtime for GPUs.
    IntelGpu,
    /// NVIDIA's driver.
    Nvidia,
    /// PoCL.
    Pocl,
    /// The Oclgrind simulator.
    Oclgrind,
    /// Any other.
    Other,
}

/// What a driver reports of a device. A query that it does not know leaves the default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DeviceInfo {
    /// `CL_DEVICE_NAME`
    pub name: String,
    /// `CL_DEVICE_TYPE`
    pub kind: DeviceKind,
    /// `CL_PLATFORM_NAME`
    pub platform: String,
    /// `CL_PLATFORM_VERSION`
    pub platform_version: String,
    /// `CL_DEVICE_VERSION`
    pub version: String,
    /// `CL_DRIVER_VERSION`
    pub driver_version: String,
    /// `CL_DEVICE_OPENCL_C_VERSION`
    pub c_version: String,
    /// The SPIR-V versions that it takes, as `SPIR-V_1.4`.
    pub spirv_versions: Vec<String>,
    /// Its extensions, and its OpenCL C features (`__opencl_c_…`).
    pub extensions: Vec<String>,
    /// The sub-group sizes that a kernel can require.
    pub sub_group_sizes: Vec<usize>,
    /// `CL_DEVICE_MAX_COMPUTE_UNITS`
    pub compute_units: usize,
    /// The most work-items in a group.
    pub max_group_size: usize,
    /// The most work-items along each side of a group, in OpenCL's order.
    pub max_group_sides: [usize; 3],
    /// Bytes of work-group memory.
    pub local_memory: u64,
    /// Bytes of device memory.
    pub global_memory: u64,
    /// Bytes in the largest allocation.
    pub max_allocation: u64,
    /// Bytes of `constant` memory in one buffer.
    pub max_constant_memory: u64,
    /// Bytes in all of a kernel's arguments.
    pub max_parameter_size: usize,
    /// Bytes that allocations and sub-buffers are aligned to.
    pub alignment: usize,
    /// Whether it has coarse-grained shared virtual memory.
    pub svm: bool,
    /// Whether it has images.
    pub images: bool,
    /// Whether it takes `-cl-fp32-correctly-rounded-divide-sqrt`.
    pub correctly_rounded_divide_sqrt: bool,
    /// An NVIDIA GPU's compute capability, major and minor.
    pub compute_capability: Option<(u32, u32)>,
}

impl DeviceInfo {
    /// Whether it lists this extension or OpenCL C feature.
    pub fn has(&self, extension: &str) -> bool {
        self.extensions.iter().any(|listed| listed == extension)
    }

    /// Whose driver this is.
    pub fn vendor(&self) -> Vendor {
        match (self.platform.as_str(), self.kind) {
            (name, DeviceKind::Cpu) if name.starts_with("Intel(R) OpenCL") => Vendor::IntelCpu,
            (name, DeviceKind::Gpu) if name.starts_with("Intel(R) OpenCL") => Vendor::IntelGpu,
            ("NVIDIA CUDA", _) => Vendor::Nvidia,
            ("Portable Computing Language", _) => Vendor::Pocl,
            ("Oclgrind", _) => Vendor::Oclgrind,
            _ => Vendor::Other,
        }
    }

    /// The kind of memory whose addresses can be stored in structs and buffers, if it has one.
    pub fn addressable_memory(&self) -> Option<MemoryKind> {
        if self.has("cl_intel_unified_shared_memory") {
            Some(MemoryKind::Usm)
        } else {
            self.svm.then_some(MemoryKind::Svm)
        }
    }
}

/// One device of one backend.
#[derive(Clone)]
pub struct Device {
    pub(super) backend: Arc<dyn Backend>,
    pub(super) handle: Handle,
    index: usize,
    info: Arc<DeviceInfo>,
}

impl Device {
    /// The devices of `backend`: at least one.
    pub fn all_of(backend: Arc<dyn Backend>) -> Result<Vec<Self>> {
        let found = backend.devices()?;
        if found.is_empty() {
            return Err(Error::NoDriver(
                "no driver is installed, or none found its hardware".into(),
            ));
        }
        let device = |(index, (handle, info))| Self {
            backend: backend.clone(),
            handle,
            index,
            info: Arc::new(info),
        };
        Ok(found.into_iter().enumerate().map(device).collect())
    }

    /// Its place among its backend's devices.
    pub fn index(&self) -> usize {
        self.index
    }

    /// What it supports.
    pub fn info(&self) -> &DeviceInfo {
        &self.info
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.info.name).finish()
    }
}

/// Loads the machine's drivers and lists their devices: at least one.
pub fn devices() -> Result<Vec<Device>> {
    Device::all_of(Driver::load()?)
}
