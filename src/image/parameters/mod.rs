//! A kernel's parameters before elimination, and what a caller must give for them.

mod groups;

use std::fmt;

pub use groups::{Group, GroupKind};

use super::table::columns;
use super::{Cause, Error, Format, Image, Mask, Properties, payload};
use crate::host::Region;
use crate::spirv::{LeafKind, Module, Param, ParamKind, Signature, Space};
use crate::text::escape;

/// What DPC++ calls the parameter behind a `kernel_handler`.
const HANDLER_NAME: &str = "specialization_constants_buffer";
/// Every parameter that a kernel had in the source, eliminated or not.
///
/// Its `Display` form is a table for people.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ParameterTable {
    /// In capture order, with the handler and scratch memory last.
    pub parameters: Vec<Parameter>,
    /// The `kernel_handler` parameter, which the caller does not list.
    pub handler: Option<Handler>,
    /// The position of the scratch-memory parameter, which the caller does not list.
    pub scratch: Option<usize>,
}

/// One parameter before elimination.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Parameter {
    /// The name of its capture, where the file has it.
    pub name: Option<String>,
    /// Its type in the source, where the file has debug information.
    pub declared_type: Option<String>,
    /// What the driver takes for it, unless it is eliminated.
    pub live: Option<Param>,
}

/// Where a kernel's `kernel_handler` is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handler {
    /// Its position before elimination.
    pub position: usize,
    /// False when the parameter could as well be the last capture. A caller may then list it or not.
    pub is_certain: bool,
}

impl ParameterTable {
    /// The table of the kernel `symbol`, from SPIR-V or from a program for Intel's CPU driver.
    pub fn of(image: &Image, symbol: &str) -> Result<Self, Error> {
        if image.format() != Format::IntelCpu {
            return Self::in_module(image, &image.module()?, symbol);
        }
        let signature = payload::native_signature(Region::new(&image.code()?), symbol)
            .map_err(|error| image.error(image.in_code(error)))?;
        Self::new(image, symbol, signature, None)
    }

    /// [`Self::of`], for when the image's SPIR-V, or a slice of it, is already parsed.
    /// Its specialization constants must not be baked in.
    pub fn in_module(image: &Image, module: &Module, symbol: &str) -> Result<Self, Error> {
        let damaged = |error| image.spirv_error(error);
        let constants = &image.properties()?.spec_constants;
        let ids: Vec<u32> = constants
            .iter()
            .flat_map(|it| &it.leaves)
            .map(|leaf| leaf.id)
            .collect();
        let reads_constants = !ids.is_empty()
            && module
                .usage(symbol)
                .map_err(damaged)?
                .spec_constants
                .iter()
                .any(|it| ids.contains(&it.id));
        Self::new(
            image,
            symbol,
            module.signature(symbol).map_err(damaged)?,
            Some(reads_constants),
        )
    }

    fn new(
        image: &Image,
        symbol: &str,
        signature: Signature,
        reads_constants: Option<bool>,
    ) -> Result<Self, Error> {
        let properties = image.properties()?;
        let parameters =
            merge(properties.mask(symbol), signature).map_err(|cause| image.error(cause))?;
        let mut live = (0..parameters.len()).filter(|&it| parameters[it].live.is_some());
        let scratch = properties
            .implicit_local_arg
            .get(symbol)
            .and_then(|&it| live.nth(it as usize));
        let fields = &parameters[..scratch.unwrap_or(parameters.len())];
        Ok(Self {
            handler: handler(fields, properties, reads_constants),
            parameters,
            scratch,
        })
    }

    /// The parameters that a caller lists: all but a certain handler, and scratch memory.
    pub fn listed(&self) -> &[Parameter] {
        let handler = self
            .handler
            .filter(|it| it.is_certain)
            .map(|it| it.position);
        &self.parameters[..handler.or(self.scratch).unwrap_or(self.parameters.len())]
    }

    /// Whether the file names the parameters.
    pub fn has_names(&self) -> bool {
        self.parameters.iter().any(|it| it.name.is_some())
    }
}

fn merge(mask: Option<&Mask>, signature: Signature) -> Result<Vec<Parameter>, Cause> {
    let live = signature.params.len();
    if let Some(mask) = mask.filter(|mask| mask.live_count() != live) {
        return Err(Cause::MaskMismatch {
            mask: mask.live_count(),
            code: live,
        });
    }
    let mut params = signature.params.into_iter();
    let parameters = (0..mask.map_or(live, Mask::len)).map(|position| {
        let is_eliminated = mask.is_some_and(|mask| mask.is_eliminated(position));
        let live = if is_eliminated { None } else { params.next() };
        Parameter {
            name: live.as_ref().and_then(|it| it.name.clone()),
            declared_type: None,
            live,
        }
    });
    let mut parameters: Vec<_> = parameters.collect();
    // A module that was parted from its mask has positions that no longer fit.
    if signature
        .declared
        .iter()
        .all(|it| it.position < parameters.len())
    {
        for declared in signature.declared {
            let parameter = &mut parameters[declared.position];
            parameter.name = Some(declared.name);
            parameter.declared_type = Some(declared.type_name);
        }
    }
    Ok(parameters)
}

/// The handler is the last field. A kernel that reads a constant has one, and another may.
/// Whether it reads one is not known of native code.
fn handler(
    fields: &[Parameter],
    properties: &Properties,
    reads_constants: Option<bool>,
) -> Option<Handler> {
    let last = fields.last()?;
    let points_to_bytes = |param: &Param| {
        matches!(
            param.kind,
            ParamKind::Pointer {
                space: Space::Global,
                ..
            }
        ) && ["i8*", "void*"].contains(&param.type_name.as_str())
    };
    let is_certain = match (&last.name, &last.live) {
        (Some(name), _) => name.contains(HANDLER_NAME).then_some(true)?,
        _ if properties.spec_constants.is_empty() => return None,
        // An unused handler is listed like any pointer, lest a forgotten argument pass for one.
        (_, Some(live)) if !points_to_bytes(live) || reads_constants == Some(false) => return None,
        _ => reads_constants == Some(true),
    };
    Some(Handler {
        position: fields.len() - 1,
        is_certain,
    })
}

impl Parameter {
    /// Its type for people. A value with parts shows its leaves, in the order to give them.
    pub fn type_text(&self) -> Option<String> {
        let Some(param) = &self.live else {
            return self.declared_type.clone();
        };
        let name = self.declared_type.as_ref().unwrap_or(&param.type_name);
        let name = name
            .trim_start_matches("sycl::_V1::")
            .trim_start_matches("cl::sycl::");
        Some(match param.kind {
            ParamKind::Pointer {
                space: Space::Local,
                ..
            } => format!("local {name}"),
            ParamKind::Aggregate => format!("{name} [{}]", leaves_text(param)),
            _ => name.to_owned(),
        })
    }
}

fn leaves_text(param: &Param) -> String {
    /// Longer runs of one type are counted, not spelt out.
    const SPELT_OUT: usize = 4;
    let runs = param
        .leaves
        .chunk_by(|a, b| a.kind == b.kind)
        .map(|run| match run.len() {
            len @ ..=SPELT_OUT => vec![leaf_text(run[0].kind); len].join(", "),
            len => format!("{len} × {}", leaf_text(run[0].kind)),
        });
    runs.collect::<Vec<_>>().join(", ")
}

/// The type of a leaf, for people.
pub fn leaf_text(kind: LeafKind) -> String {
    match kind {
        LeafKind::Scalar(scalar) => scalar.to_string(),
        LeafKind::Pointer => "pointer".to_owned(),
        LeafKind::Bytes(len) => format!("u8[{len}]"),
    }
}

impl fmt::Display for ParameterTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.parameters.is_empty() {
            return f.write_str("no parameters");
        }
        let rows =
            self.parameters
                .iter()
                .zip(self.roles())
                .enumerate()
                .map(|(position, (it, role))| {
                    let state = if it.live.is_some() {
                        "live"
                    } else {
                        "eliminated"
                    };
                    let cells = [
                        Some(position.to_string()),
                        Some(state.to_owned()),
                        it.name.clone(),
                        role,
                        it.type_text(),
                    ];
                    cells.map(|cell| escape(&cell.unwrap_or_default()).into_owned())
                });
        f.write_str(&columns(
            ["#", "state", "name", "probably", "type"],
            rows.collect(),
        ))
    }
}
