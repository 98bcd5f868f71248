//! SYCL's optional device features.

use std::fmt;
use std::str::FromStr;

use crate::text::{escape, nearest};

/// An optional feature of a device by DPC++'s number, known to us or not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Aspect(pub u32);

impl Aspect {
    /// `half`.
    pub const FP16: Self = Self(5);
    /// `double`.
    pub const FP64: Self = Self(6);
    /// Images and samplers.
    pub const IMAGE: Self = Self(9);
    /// 64-bit atomics.
    pub const ATOMIC64: Self = Self(28);
    /// Explicit SIMD on Intel GPUs.
    pub const ESIMD: Self = Self(53);
    /// Intel's matrix instructions.
    pub const MATRIX: Self = Self(58);
    /// 16-bit atomics.
    pub const ATOMIC16: Self = Self(80);

    /// The name in `sycl::aspect`.
    pub fn name(self) -> Option<&'static str> {
        NAMES
            .iter()
            .find(|(number, _)| *number == self.0)
            .map(|(_, name)| *name)
    }
}

impl fmt::Display for Aspect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => f.write_str(name),
            None => write!(f, "aspect {}", self.0),
        }
    }
}

impl FromStr for Aspect {
    type Err = String;

    /// From a number, or a name with or without its `ext_intel_` or `ext_oneapi_`.
    fn from_str(text: &str) -> Result<Self, String> {
        let is_named = |name: &str| {
            ["", "ext_intel_", "ext_oneapi_"]
                .iter()
                .any(|it| name.strip_prefix(it) == Some(text))
        };
        let named = NAMES
            .iter()
            .find(|(_, name)| is_named(name))
            .map(|(number, _)| *number);
        let number = || text.trim_start_matches("aspect ").parse().ok();
        named.or_else(number).map(Self).ok_or_else(|| {
            let example = nearest(text, NAMES.iter().map(|(_, name)| *name)).unwrap_or("fp64");
            format!("no aspect is called `{}`; try `{example}`", escape(text))
        })
    }
}

const NAMES: &[(u32, &str)] = &[
    (1, "cpu"),
    (2, "gpu"),
    (3, "accelerator"),
    (4, "custom"),
    (5, "fp16"),
    (6, "fp64"),
    (9, "image"),
    (10, "online_compiler"),
    (11, "online_linker"),
    (12, "queue_profiling"),
    (13, "usm_device_allocations"),
    (14, "usm_host_allocations"),
    (15, "usm_shared_allocations"),
    (17, "usm_system_allocations"),
    (18, "ext_intel_pci_address"),
    (19, "ext_intel_gpu_eu_count"),
    (20, "ext_intel_gpu_eu_simd_width"),
    (21, "ext_intel_gpu_slices"),
    (22, "ext_intel_gpu_subslices_per_slice"),
    (23, "ext_intel_gpu_eu_count_per_subslice"),
    (24, "ext_intel_max_mem_bandwidth"),
    (25, "ext_intel_mem_channel"),
    (26, "usm_atomic_host_allocations"),
    (27, "usm_atomic_shared_allocations"),
    (28, "atomic64"),
    (29, "ext_intel_device_info_uuid"),
    (30, "ext_oneapi_srgb"),
    (31, "ext_oneapi_native_assert"),
    (32, "host_debuggable"),
    (33, "ext_intel_gpu_hw_threads_per_eu"),
    (34, "ext_oneapi_cuda_async_barrier"),
    (35, "ext_oneapi_bfloat16_math_functions"),
    (36, "ext_intel_free_memory"),
    (37, "ext_intel_device_id"),
    (38, "ext_intel_memory_clock_rate"),
    (39, "ext_intel_memory_bus_width"),
    (40, "emulated"),
    (41, "ext_intel_legacy_image"),
    (42, "ext_oneapi_bindless_images"),
    (43, "ext_oneapi_bindless_images_shared_usm"),
    (44, "ext_oneapi_bindless_images_1d_usm"),
    (45, "ext_oneapi_bindless_images_2d_usm"),
    (46, "ext_oneapi_external_memory_import"),
    (47, "ext_oneapi_interop_memory_export"),
    (48, "ext_oneapi_external_semaphore_import"),
    (49, "ext_oneapi_interop_semaphore_export"),
    (50, "ext_oneapi_mipmap"),
    (51, "ext_oneapi_mipmap_anisotropy"),
    (52, "ext_oneapi_mipmap_level_reference"),
    (53, "ext_intel_esimd"),
    (54, "ext_oneapi_ballot_group"),
    (55, "ext_oneapi_fixed_size_group"),
    (56, "ext_oneapi_opportunistic_group"),
    (57, "ext_oneapi_tangle_group"),
    (58, "ext_intel_matrix"),
    (59, "ext_oneapi_is_composite"),
    (60, "ext_oneapi_is_component"),
    (61, "ext_oneapi_graph"),
    (62, "ext_intel_fpga_task_sequence"),
    (63, "ext_oneapi_limited_graph"),
    (64, "ext_oneapi_private_alloca"),
    (65, "ext_oneapi_cubemap"),
    (66, "ext_oneapi_cubemap_seamless_filtering"),
    (67, "ext_oneapi_bindless_sampled_image_fetch_1d_usm"),
    (68, "ext_oneapi_bindless_sampled_image_fetch_1d"),
    (69, "ext_oneapi_bindless_sampled_image_fetch_2d_usm"),
    (70, "ext_oneapi_bindless_sampled_image_fetch_2d"),
    (72, "ext_oneapi_bindless_sampled_image_fetch_3d"),
    (73, "ext_oneapi_queue_profiling_tag"),
    (74, "ext_oneapi_virtual_mem"),
    (75, "ext_oneapi_cuda_cluster_group"),
    (76, "ext_oneapi_image_array"),
    (77, "ext_oneapi_unique_addressing_per_dim"),
    (78, "ext_oneapi_bindless_images_sample_1d_usm"),
    (79, "ext_oneapi_bindless_images_sample_2d_usm"),
    (80, "ext_oneapi_atomic16"),
    (81, "ext_oneapi_virtual_functions"),
    (82, "ext_intel_spill_memory_size"),
    (83, "ext_oneapi_bindless_images_gather"),
    (84, "ext_intel_current_clock_throttle_reasons"),
    (85, "ext_intel_fan_speed"),
    (86, "ext_intel_power_limits"),
    (87, "ext_oneapi_async_memory_alloc"),
    (88, "ext_intel_device_info_luid"),
    (89, "ext_intel_device_info_node_mask"),
    (90, "ext_oneapi_exportable_device_mem"),
];
