//! What a device has, and so what the generated source must supply itself.

use super::ir::Spaces;
use crate::opencl::{DeviceInfo, Vendor};

/// The OpenCL C that one device takes. Equal targets give equal source.
///
/// The default is portable: OpenCL C 1.2 with `double` and 64-bit atomics.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// The argument of `-cl-std`.
    pub(super) standard: &'static str,
    pub(super) double: bool,
    /// Without it, `half` is computed in `float` and rounded after each operation.
    pub(super) half: bool,
    /// Without it, a pointer whose address space cannot be proved carries a tag.
    pub(super) generic_space: bool,
    pub(super) atomics: Atomics,
    pub(super) atomics_64: bool,
    /// Without it, the device is the widest scope that anything can observe.
    pub(super) system_scope: bool,
    pub(super) sub_groups: SubGroups,
    /// Without them, work-group collectives go through local memory.
    pub(super) group_collectives: bool,
    /// Without them, a kernel that has one runs in lockstep.
    pub(super) conditional_barriers: bool,
    /// Whether the driver may merge the barrier before a loop with the one that ends it.
    pub(super) merges_barriers: bool,
    /// Whether the driver may do a load again after a barrier, unless it is volatile.
    pub(super) repeats_loads: bool,
    /// Whether it is an NVIDIA GPU, which takes inline PTX.
    pub(super) ptx: bool,
    /// Whether the driver takes clang's built-ins and pragmas as hints.
    pub(super) clang_hints: bool,
    pub(super) max_group_size: u64,
}

/// How atomic operations and fences are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Atomics {
    /// The relaxed functions of OpenCL 1.2, between fences.
    Legacy,
    /// `atomic_*_explicit`.
    C11,
    /// Inline PTX.
    Ptx,
}

/// Where sub-groups come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum SubGroups {
    /// They are emulated.
    Absent,
    /// `cl_intel_subgroups`, at any of these sizes.
    Intel(Vec<u64>),
    /// A warp or an aligned part of one, through inline PTX.
    Warps,
}

impl Default for Target {
    fn default() -> Self {
        Self {
            standard: "CL1.2",
            double: true,
            half: false,
            generic_space: false,
            atomics: Atomics::Legacy,
            atomics_64: true,
            system_scope: false,
            sub_groups: SubGroups::Absent,
            group_collectives: false,
            conditional_barriers: true,
            merges_barriers: false,
            repeats_loads: false,
            ptx: false,
            clang_hints: false,
            max_group_size: 1024,
        }
    }
}

impl Target {
    /// What `device` reports, corrected for what its driver is known to do.
    pub fn of(device: &DeviceInfo) -> Self {
        let reported = Self::reported(device);
        let has_ptx_atomics = device
            .compute_capability
            .is_none_or(|(major, _)| major >= 7);
        match device.vendor() {
            // The driver reports none of this, and compiles all of it.
            Vendor::Nvidia => Self {
                standard: "CL2.0",
                generic_space: has_ptx_atomics,
                atomics: if has_ptx_atomics {
                    Atomics::Ptx
                } else {
                    Atomics::Legacy
                },
                ptx: true,
                sub_groups: SubGroups::Warps,
                group_collectives: false,
                clang_hints: true,
                ..reported
            },
            // PoCL builds its collectives on work-group barriers, so they go wrong when sub-groups
            // diverge, and its sub-groups are as wide as the work-group. It copies the rest of a
            // kernel for each conditional barrier, which can take minutes.
            Vendor::Pocl => Self {
                conditional_barriers: false,
                // That can give the loop a second entry, on which PoCL 3.1 overflows its stack.
                merges_barriers: true,
                // Since version 7 it recomputes values rather than keep them, loaded ones too.
                repeats_loads: major_version(&device.driver_version).is_none_or(|major| major >= 7),
                sub_groups: SubGroups::Absent,
                group_collectives: false,
                clang_hints: true,
                ..reported
            },
            Vendor::IntelCpu | Vendor::IntelGpu => Self {
                clang_hints: true,
                ..reported
            },
            Vendor::Oclgrind | Vendor::Other => reported,
        }
    }

    fn reported(device: &DeviceInfo) -> Self {
        let version_2 = device.c_version.starts_with("OpenCL C 2.");
        let version_3 = device.version.starts_with("OpenCL 3.");
        let has = |feature| version_2 || device.has(feature);
        let c11_atomics =
            has("__opencl_c_atomic_order_seq_cst") && has("__opencl_c_atomic_scope_device");
        let intel_sub_groups = (version_2 || version_3)
            && device.has("cl_intel_subgroups")
            && device.has("cl_intel_required_subgroup_size");
        let sizes = device.sub_group_sizes.iter().map(|size| *size as u64);
        Self {
            standard: match (version_2, version_3) {
                (true, _) => "CL2.0",
                (_, true) => "CL3.0",
                _ => "CL1.2",
            },
            double: device.has("cl_khr_fp64"),
            half: device.has("cl_khr_fp16"),
            // A generic pointer reaches neither `constant` tables nor the legacy atomics.
            generic_space: c11_atomics
                && has("__opencl_c_generic_address_space")
                && has("__opencl_c_program_scope_global_variables"),
            atomics: if c11_atomics {
                Atomics::C11
            } else {
                Atomics::Legacy
            },
            atomics_64: device.has("cl_khr_int64_base_atomics")
                && device.has("cl_khr_int64_extended_atomics"),
            system_scope: has("__opencl_c_atomic_scope_all_devices"),
            sub_groups: if intel_sub_groups {
                SubGroups::Intel(sizes.collect())
            } else {
                SubGroups::Absent
            },
            group_collectives: has("__opencl_c_work_group_collective_functions"),
            conditional_barriers: true,
            merges_barriers: false,
            repeats_loads: false,
            ptx: false,
            clang_hints: false,
            max_group_size: device.max_group_size as u64,
        }
    }

    /// Where constant data goes. A generic pointer cannot point into `constant` memory.
    pub(super) fn table_space(&self) -> Spaces {
        if self.generic_space {
            Spaces::GLOBAL
        } else {
            Spaces::CONSTANT
        }
    }

    /// The build options that source for this target needs.
    pub fn options(&self) -> String {
        format!("-cl-std={} -w", self.standard)
    }
}

fn major_version(version: &str) -> Option<u32> {
    version.split('.').next()?.parse().ok()
}
