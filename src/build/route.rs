//! Whether a device can run an image, and how the code should reach its driver.

use std::fmt;
use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Result;
use super::unit::{Facts, Unit};
use crate::image::{Aspect, Format, Image, Properties};
use crate::opencl::{DeviceInfo, DeviceKind, Vendor};
use crate::spirv::{Capability, Module};

/// How code reaches a driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Route {
    /// As an image that was compiled ahead of time for the device.
    Native,
    /// As SPIR-V.
    Spirv,
    /// As OpenCL C, lowered from the SPIR-V.
    Source,
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Native => "native",
            Self::Spirv => "spirv",
            Self::Source => "source",
        })
    }
}

/// The routes that the user allows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, clap::ValueEnum)]
pub enum RouteChoice {
    /// A matching native image, else SPIR-V on drivers known to handle it, else OpenCL C
    #[default]
    Auto,
    /// Give the driver SPIR-V
    Spirv,
    /// Give the driver OpenCL C, lowered from the SPIR-V
    Source,
}

/// What the device lacks, and on a second line the way out.
type Refusal = String;

const OTHER_DEVICE: &str =
    "help: choose another device with --device; `offload devices` lists them";

/// The route that [`RouteChoice::Auto`] takes for an ordinary SPIR-V kernel.
///
/// Only Intel's drivers are given SPIR-V. PoCL takes it too, but then hangs, crashes or computes
/// wrong results on some of DPC++'s kernels.
pub fn route_of(device: &DeviceInfo) -> Route {
    let trusted = matches!(device.vendor(), Vendor::IntelCpu | Vendor::IntelGpu);
    match trusted && !device.spirv_versions.is_empty() {
        true => Route::Spirv,
        false => Route::Source,
    }
}

/// Lower ranks are tried first.
pub(super) fn rank(image: &Image, device: &DeviceInfo, choice: RouteChoice) -> u8 {
    match image.format() {
        _ if has_baked_constants(image) => 2,
        Format::Spirv => 1,
        _ if choice == RouteChoice::Auto && is_native(image, device) => 0,
        _ => 2,
    }
}

/// Whether it is the copy of another image in which constants can no longer be set.
pub(super) fn has_baked_constants(image: &Image) -> bool {
    image
        .properties()
        .is_ok_and(|properties| properties.spec_constants_baked)
}

pub(super) fn is_native(image: &Image, device: &DeviceInfo) -> bool {
    matches!(
        (image.format(), device.vendor()),
        (Format::IntelCpu, Vendor::IntelCpu) | (Format::IntelGpu, Vendor::IntelGpu)
    )
}

pub(super) fn check_format(
    image: &Image,
    device: &DeviceInfo,
    choice: RouteChoice,
) -> Result<(), Refusal> {
    match (image.format(), is_native(image, device), choice) {
        (Format::Spirv, ..) | (_, true, RouteChoice::Auto) => Ok(()),
        (_, true, _) => Err(format!(
            "{image} is native code, and this route needs SPIR-V\n\
             help: leave out --route, or add spir64 to -fsycl-targets"
        )),
        _ => image.spirv().map(drop).map_err(|error| error.to_string()),
    }
}

/// Checks what no route can make up for.
pub(super) fn check_requirements(
    properties: &Properties,
    device: &DeviceInfo,
) -> Result<(), Refusal> {
    if properties.sanitizer.is_some() {
        return Err(
            "it was built with a device sanitizer, which needs DPC++'s runtime\n\
                    help: build it without -fsanitize"
                .into(),
        );
    }
    let esimd = properties.esimd.then_some(&Aspect::ESIMD);
    let mut aspects = properties.requirements.aspects.iter().chain(esimd);
    if let Some(aspect) = aspects.find(|aspect| !has_aspect(device, **aspect)) {
        return Err(lacks(*aspect));
    }
    let Some(sides) = &properties.requirements.work_group_size else {
        return Ok(());
    };
    let items = sides
        .iter()
        .fold(1u64, |items, side| items.saturating_mul(*side));
    let too_long = sides
        .iter()
        .zip(device.max_group_sides)
        .any(|(side, max)| *side > max as u64);
    if too_long || items > device.max_group_size as u64 {
        let shape: Vec<_> = sides.iter().rev().map(u64::to_string).collect();
        return Err(format!(
            "it requires work-groups of {}, and the device allows {} work-items, with sides of at \
             most {:?}\n{OTHER_DEVICE}",
            shape.join("x"),
            device.max_group_size,
            device.max_group_sides,
        ));
    }
    Ok(())
}

fn lacks(aspect: Aspect) -> Refusal {
    format!("it requires {aspect}, which the device lacks\n{OTHER_DEVICE}")
}

/// Aspects that OpenCL has no query for are left to the driver's or our own compiler.
fn has_aspect(device: &DeviceInfo, aspect: Aspect) -> bool {
    match aspect.name().unwrap_or_default() {
        "cpu" => device.kind == DeviceKind::Cpu,
        "gpu" => device.kind == DeviceKind::Gpu,
        "accelerator" | "custom" => device.kind == DeviceKind::Other,
        "fp64" => device.has("cl_khr_fp64"),
        "image" | "ext_intel_legacy_image" => device.images,
        "atomic64" => {
            device.has("cl_khr_int64_base_atomics") && device.has("cl_khr_int64_extended_atomics")
        }
        "ext_intel_esimd" => device.vendor() == Vendor::IntelGpu,
        "ext_intel_matrix" => {
            device.vendor() == Vendor::IntelCpu && host_has_amx()
                || device.has("cl_intel_subgroup_matrix_multiply_accumulate")
        }
        name => !name.starts_with("ext_oneapi_bindless") && !name.starts_with("ext_oneapi_cuda"),
    }
}

/// Whether this processor has the tile instructions that Intel's CPU driver needs for matrices.
fn host_has_amx() -> bool {
    static HAS_AMX: LazyLock<bool> = LazyLock::new(|| {
        std::fs::read_to_string("/proc/cpuinfo").is_ok_and(|cpus| cpus.contains(" amx_tile"))
    });
    *HAS_AMX
}

/// The route for one kernel of an image that has passed the checks above.
pub(super) fn pick(
    unit: &Unit,
    symbol: &str,
    facts: &Facts,
    device: &DeviceInfo,
    choice: RouteChoice,
) -> Result<Result<Route, Refusal>> {
    // Images from before DPC++ 2023 state no requirements.
    if facts.usage.as_ref().is_some_and(|usage| usage.fp64) && !has_aspect(device, Aspect::FP64) {
        return Ok(Err(lacks(Aspect::FP64)));
    }
    let Some(module) = &unit.module else {
        return Ok(Ok(Route::Native));
    };
    // Some images with matrices do not list the aspect. Slicing shows which kernels use them.
    if has_matrices(module)
        && !has_aspect(device, Aspect::MATRIX)
        && has_matrices(&unit.spirv(|module| module.slice(&[symbol]))?)
    {
        return Ok(Err(lacks(Aspect::MATRIX)));
    }
    let (major, minor) = module.version();
    let version = format!("SPIR-V_{major}.{minor}");
    // Drivers take later versions than they list, so the list binds only our own choice.
    let is_listed = device
        .spirv_versions
        .iter()
        .any(|listed| *listed >= version);
    let gap = spirv_gap(unit.properties()?, facts, device);
    Ok(match (choice, gap) {
        (RouteChoice::Auto, None) if is_listed => Ok(route_of(device)),
        (RouteChoice::Auto | RouteChoice::Source, _) => Ok(Route::Source),
        (RouteChoice::Spirv, None) => Ok(Route::Spirv),
        (RouteChoice::Spirv, Some(gap)) => Err(format!(
            "its driver has no {gap}\nhelp: leave out --route, so that the kernel is lowered to OpenCL C"
        )),
    })
}

fn has_matrices(module: &Module) -> bool {
    const JOINT_MATRIX_INTEL: u32 = 6118;
    let matrices = [Capability::CooperativeMatrixKHR as u32, JOINT_MATRIX_INTEL];
    module
        .capabilities()
        .any(|capability| matrices.contains(&capability))
}

/// What the driver would need to take this kernel as SPIR-V, which lowering can do without.
fn spirv_gap(properties: &Properties, facts: &Facts, device: &DeviceInfo) -> Option<String> {
    let usage = facts.usage.as_ref()?;

    let fp16 = usage.fp16 || properties.requirements.aspects.contains(&Aspect::FP16);
    let sub_group = usage
        .sub_group_size
        .filter(|size| !device.sub_group_sizes.contains(&(*size as usize)));
    let is_intel = matches!(device.vendor(), Vendor::IntelCpu | Vendor::IntelGpu);
    if device.spirv_versions.is_empty() {
        Some("support for SPIR-V".into())
    } else if fp16 && !device.has("cl_khr_fp16") {
        Some("fp16".into())
    } else if let Some(size) = sub_group {
        Some(format!("sub-groups of {size}"))
    } else if usage.asserts && !device.has("cl_intel_devicelib_assert") {
        Some("device assert".into())
    } else if facts.globals.iter().any(|global| global.mutable) && !is_intel {
        Some("way to write a device global".into())
    } else {
        None
    }
}
