//! Every property as people and scripts see it. What is not known is shown as it is stored.

use serde_json::{Value as Json, json};

use super::properties::{
    DEVICE_GLOBALS, DEVICE_REQUIREMENTS, DEVICELIB_MASK, DEVICELIB_METADATA, KERNEL_PARAM_OPT, MISC,
};
use super::spec::{self, PADDING_ID, SPEC_CONSTANTS};
use super::{Aspect, DeviceGlobal, Mask, Property, Value};

const PROGRAM_METADATA: &str = "SYCL/program metadata";
const REGISTERED_KERNELS: &str = "SYCL/registered kernels";
const VIRTUAL_FUNCTIONS: &str = "SYCL/virtual functions";
const HOST_PIPES: &str = "SYCL/host pipes";

/// DPC++'s `libsycl-fallback-*` libraries, by their bit in an image's mask.
pub const DEVICE_LIBRARIES: [&str; 10] = [
    "cassert",
    "cmath",
    "cmath-fp64",
    "complex",
    "complex-fp64",
    "cstring",
    "imf",
    "imf-fp64",
    "imf-bf16",
    "bfloat16",
];

impl Property {
    /// The value by the meaning that it has in the set called `set`. Without one, a number stays a
    /// number and bits become `{ "bits": …, "hex": … }`.
    pub fn decoded(&self, set: &str) -> Json {
        self.meaning(set).unwrap_or_else(|| match &self.value {
            Value::Number(number) => json!(number),
            Value::Bits { len, bytes } => json!({ "bits": len, "hex": hex::encode(bytes) }),
        })
    }

    fn meaning(&self, set: &str) -> Option<Json> {
        let key = match set {
            PROGRAM_METADATA => self.key.rsplit('@').next()?,
            _ => &self.key,
        };
        let text = || self.value.text().map(|text| text.to_string());
        Some(match (set, key) {
            (SPEC_CONSTANTS, _) => {
                Json::from_iter(spec::leaves(self).ok()?.into_iter().map(|leaf| {
                    let id = (leaf.id != PADDING_ID).then_some(leaf.id);
                    json!({ "id": id, "offset": leaf.offset, "size": leaf.size })
                }))
            }
            (KERNEL_PARAM_OPT, _) => {
                let mask = Mask::decode(self).ok()?;
                json!({ "param_count": mask.len(), "eliminated": Json::from_iter(mask.eliminated()) })
            }
            (DEVICE_REQUIREMENTS, "aspects") => self
                .words()
                .ok()?
                .into_iter()
                .map(|it| Aspect(it).to_string())
                .collect(),
            (DEVICE_REQUIREMENTS, "reqd_work_group_size_uint64_t") => {
                self.array(u64::from_le_bytes).ok()?.into()
            }
            (DEVICE_REQUIREMENTS, "reqd_work_group_size" | "fixed_target")
            | (PROGRAM_METADATA, "reqd_work_group_size" | "max_work_group_size") => {
                self.words().ok()?.into()
            }
            (DEVICE_REQUIREMENTS, "joint_matrix" | "joint_matrix_mad") => text()?
                .split_terminator(';')
                .map(|item| Json::from_iter(item.split(',')))
                .collect(),
            (
                DEVICE_REQUIREMENTS | PROGRAM_METADATA,
                "reqd_sub_group_size" | "work_group_num_dim",
            ) => self.number().ok()?.into(),
            (PROGRAM_METADATA, "max_linear_work_group_size") => match self.words().ok()?[..] {
                [size] => size.into(),
                [low, high] => (u64::from(high) << 32 | u64::from(low)).into(),
                _ => return None,
            },
            (DEVICE_REQUIREMENTS, "compile_target")
            | (MISC, "sanUsed")
            | (PROGRAM_METADATA, "global_id_mapping")
            | (REGISTERED_KERNELS, _)
            | (VIRTUAL_FUNCTIONS, "virtual-functions-set") => text()?.into(),
            (VIRTUAL_FUNCTIONS, "uses-virtual-functions-set") => text()?.split(',').collect(),
            (DEVICE_GLOBALS, _) => {
                let global = DeviceGlobal::decode(self).ok()?;
                json!({ "size": global.size, "device_image_scope": global.image_scope })
            }
            (DEVICELIB_MASK, "DeviceLibReqMask") => device_libraries(self.number().ok()?),
            (DEVICELIB_METADATA, "bfloat16") => {
                (*["fallback", "native"].get(self.number().ok()? as usize)?).into()
            }
            (HOST_PIPES, _) => json!({ "size": self.number().ok()? }),
            _ => return None,
        })
    }
}

fn device_libraries(mask: u32) -> Json {
    let bits = (0..u32::BITS as usize).filter(|bit| mask >> bit & 1 == 1);
    bits.map(|bit| {
        DEVICE_LIBRARIES
            .get(bit)
            .map_or_else(|| format!("bit {bit}"), |it| it.to_string())
    })
    .collect()
}
