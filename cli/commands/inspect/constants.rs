//! Specialization constants with their defaults. Only SPIR-V has their types.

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
    let mut types = ty
        .into_iter()
        .chain([Scalar::I8, Scalar::I16, Scalar::I32, Scalar::I64]);
    // Text gives the shortest number for a float: 0.1, not 0.10000000149. JSON has no NaN.
    let text = types.find_map(|ty| ty.text(bytes));
    text.map_or_else(
        || hex::encode(bytes).into(),
        |text| text.parse().unwrap_or(Json::String(text)),
    )
}
