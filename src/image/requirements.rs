//! What an image requires of a device.

use super::{Aspect, Property, Str};
use crate::host::Result;

/// What every kernel of an image requires of a device.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Requirements {
    /// The optional features that it uses.
    pub aspects: Vec<Aspect>,
    /// The one work-group size that it can run with, in OpenCL's order. It may be padded with ones.
    pub work_group_size: Option<Vec<u64>>,
    /// How many of those dimensions the source gave.
    pub work_group_dims: Option<u32>,
    /// The one sub-group size that it can run with.
    pub sub_group_size: Option<u32>,
    /// What a native image was compiled for.
    pub compile_target: Option<Str>,
}

impl Requirements {
    pub(super) fn decode<'a>(properties: impl Iterator<Item = &'a Property>) -> Result<Self> {
        let mut required = Self::default();
        for property in properties {
            match property.key.as_str() {
                "aspects" => required.aspects = property.words()?.into_iter().map(Aspect).collect(),
                "reqd_work_group_size_uint64_t" => {
                    required.work_group_size = Some(property.array(u64::from_le_bytes)?);
                }
                "reqd_work_group_size" if required.work_group_size.is_none() => {
                    required.work_group_size =
                        Some(property.words()?.into_iter().map(u64::from).collect());
                }
                "work_group_num_dim" => required.work_group_dims = Some(property.number()?),
                "reqd_sub_group_size" => required.sub_group_size = Some(property.number()?),
                "compile_target" => required.compile_target = property.value.text(),
                _ => {}
            }
        }
        Ok(required)
    }

    /// The required work-group size as the source wrote it, in SYCL's order.
    pub fn sycl_group_size(&self) -> Option<Vec<u64>> {
        let size = self.work_group_size.as_ref()?;
        let dims = self
            .work_group_dims
            .map_or(size.len(), |dims| dims as usize);
        Some(size.iter().take(dims).rev().copied().collect())
    }
}
