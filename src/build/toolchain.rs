//! A device's compiler, and all about it that can change a binary.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use crate::cache::Key;
use crate::lower::Target;
use crate::opencl::{DeviceInfo, DeviceKind, Vendor};

/// How the names start of the variables that each driver's compiler reads.
const OPTION_VARIABLES: [(Vendor, &[&str]); 5] = [
    (Vendor::IntelCpu, &["CL_CONFIG_", "OCLBACKEND_", "VOLCANO_"]),
    (
        Vendor::IntelGpu,
        &["IGC_", "NEO", "Override", "Inject", "Force"],
    ),
    (Vendor::Pocl, &["POCL_"]),
    (
        Vendor::Oclgrind,
        &[
            "OCLGRIND_BUILD_OPTIONS",
            "OCLGRIND_INTERACTIVE",
            "OCLGRIND_PCH_DIR",
        ],
    ),
    (Vendor::Other, &["AMD_OCL_", "RUSTICL_", "CLVK_"]),
];

/// Those among them that only say where files and messages go, or how many threads run.
const HARMLESS_VARIABLES: [&str; 8] = [
    "CL_CONFIG_CPU_TBB_NUM_WORKERS",
    "NEO_CACHE_",
    "POCL_CACHE_DIR",
    "POCL_KERNEL_CACHE",
    "POCL_DEBUG",
    "POCL_TRACING",
    "POCL_MAX_PTHREAD_COUNT",
    "POCL_CPU_MAX_CU_COUNT",
];

#[derive(Debug)]
pub(super) struct Toolchain {
    pub device: DeviceInfo,
    pub target: Target,
    /// The device, its driver and the driver's option variables.
    pub fingerprint: Key,
}

impl Toolchain {
    pub fn new(device: &DeviceInfo) -> Self {
        let names = [
            &device.platform,
            &device.platform_version,
            &device.name,
            &device.version,
            &device.driver_version,
        ];
        let mut parts: Vec<Vec<u8>> = names.map(|name| name.clone().into_bytes()).into();
        parts.push(device.extensions.join(" ").into());
        if device.kind == DeviceKind::Cpu {
            parts.push(instruction_sets());
        }
        parts.extend(option_variables(device.vendor(), std::env::vars_os()));
        Self {
            device: device.clone(),
            target: Target::of(device),
            fingerprint: Key::of(parts),
        }
    }
}

fn option_variables(
    vendor: Vendor,
    variables: impl Iterator<Item = (OsString, OsString)>,
) -> Vec<Vec<u8>> {
    let read = OPTION_VARIABLES
        .iter()
        .find(|(of, _)| *of == vendor)
        .map_or(&[][..], |(_, starts)| starts);
    let starts_with = |name: &[u8], starts: &[&str]| {
        starts
            .iter()
            .any(|start| name.starts_with(start.as_bytes()))
    };
    let mut settings: Vec<_> = variables
        .map(|(name, value)| [name.into_vec(), value.into_vec()].join(&b'='))
        .filter(|setting| starts_with(setting, read) && !starts_with(setting, &HARMLESS_VARIABLES))
        .collect();
    settings.sort();
    settings
}

/// Virtual machines give one name to processors of many generations, and share caches in CI.
fn instruction_sets() -> Vec<u8> {
    #[cfg(target_arch = "x86_64")]
    return [
        is_x86_feature_detected!("avx"),
        is_x86_feature_detected!("avx2"),
        is_x86_feature_detected!("avxvnni"),
        is_x86_feature_detected!("avx512f"),
        is_x86_feature_detected!("avx512vnni"),
        is_x86_feature_detected!("avx512vbmi2"),
        is_x86_feature_detected!("avx512bf16"),
        is_x86_feature_detected!("avx512fp16"),
    ]
    .map(u8::from)
    .into();
    #[cfg(not(target_arch = "x86_64"))]
    Vec::new()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_drivers_own_option_variables_count() {
        let variables = [
            ("POCL_EXTRA_BUILD_FLAGS", "-g"),
            ("POCL_CACHE_DIR", "x"),
            ("CL_CONFIG_USE_VECTORIZER", "0"),
        ];
        let variables = variables.map(|(name, value)| (name.into(), value.into()));
        assert_eq!(
            option_variables(Vendor::Pocl, variables.into_iter()),
            [b"POCL_EXTRA_BUILD_FLAGS=-g"]
        );
    }
}
