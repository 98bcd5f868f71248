//! Specialization constants with their defaults. Only SPIR-V has their types.

use half::{bf16, f16};
use offload::image::{Properties, SpecConstant};
use offload::spirv::{Module, Scalar};
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value as Json;

/// A specialization constant.
#[derive(Serialize, JsonSchema)]
pub struct Constant<'a> {
    /// The variable's name in the source.
    pub name: &'a str,
    /// What the compiler calls it.
    pub key: &'a str,
    /// Such as `i32`, or `[i32, f32]` for a struct. Null when no SPIR-V in the file has it.
    pub r#type: Option<String>,
    /// A number, or a struct's leaves. Integers are shown as signed, and so are leaves of no known
    /// type; one that is not of an integer's size is in hex.
    pub default: Json,
    /// The default's bytes, in hex.
    pub bytes: String,
}

pub fn of<'a>(properties: &'a Properties, module: Option<&Module>) -> Vec<Constant<'a>> {
    let module = module.filter(|_| !properties.spec_constants.is_empty());
    let types = module
        .iter()
        .flat_map(|it| it.spec_constants())
        .map(|it| (it.id, it.ty))
        .collect();
    properties
        .spec_constants
        .iter()
        .map(|constant| Constant::new(constant, &types))
        .collect()
}

/// Gives a native image's constants the types that they have in a SPIR-V image.
pub fn share_types<'a: 'b, 'b>(constants: impl Iterator<Item = &'b mut Constant<'a>>) {
    let (typed, untyped): (Vec<_>, Vec<_>) = constants.partition(|it| it.r#type.is_some());
    let typed: FxHashMap<&str, _> = typed.into_iter().map(|it| (it.key, it)).collect();
    for constant in untyped {
        if let Some(twin) = typed
            .get(constant.key)
            .filter(|it| constant.bytes.starts_with(&it.bytes))
        {
            constant.r#type.clone_from(&twin.r#type);
            constant.default.clone_from(&twin.default);
        }
    }
}

impl<'a> Constant<'a> {
    fn new(constant: &'a SpecConstant, types: &FxHashMap<u32, Scalar>) -> Self {
        let leaves = constant.leaves.iter().map(|leaf| {
            let ty = types
                .get(&leaf.id)
                .copied()
                .filter(|ty| ty.size() == leaf.size as u64);
            (ty, value(ty, &constant.default[leaf.offset..][..leaf.size]))
        });
        let (types, mut values): (Vec<_>, Vec<_>) = leaves.unzip();
        let types: Option<Vec<String>> =
            types.into_iter().map(|ty| Some(ty?.to_string())).collect();
        let is_scalar = values.len() == 1;
        Self {
            name: &constant.name,
            key: &constant.key,
            r#type: types.map(|it| {
                if is_scalar {
                    it.concat()
                } else {
                    format!("[{}]", it.join(", "))
                }
            }),
            default: if is_scalar {
                values.remove(0)
            } else {
                values.into()
            },
            bytes: hex::encode(&constant.default),
        }
    }
}

fn value(ty: Option<Scalar>, bytes: &[u8]) -> Json {
    if ![1, 2, 4, 8].contains(&bytes.len()) {
        return hex::encode(bytes).into();
    }
    let bits = bytes
        .iter()
        .rev()
        .fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    // Going through text gives the shortest number that means this value: 0.1, not 0.10000000149.
    let float = |text: String| {
        text.parse()
            .ok()
            .and_then(serde_json::Number::from_f64)
            .map_or(text.into(), Json::Number)
    };
    match ty {
        Some(Scalar::Bool) => (bits != 0).into(),
        Some(Scalar::F16) => float(f16::from_bits(bits as u16).to_string()),
        Some(Scalar::BF16) => float(bf16::from_bits(bits as u16).to_string()),
        Some(Scalar::F32) => float(f32::from_bits(bits as u32).to_string()),
        Some(Scalar::F64) => float(f64::from_bits(bits).to_string()),
        _ => {
            let unused = 64 - 8 * bytes.len();
            (bits.cast_signed() << unused >> unused).into()
        }
    }
}
