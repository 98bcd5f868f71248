//! A kernel's parameters before elimination, and what a caller must give for them.

use std::fmt;
use std::ops::Range;

use super::table::columns;
use super::{Cause, Error, Format, Image, Mask, Properties, payload};
use crate::host::Region;
use crate::spirv::{LeafKind, Module, Param, ParamKind, Scalar, Signature, Space};
use crate::text::escape;

/// What DPC++ calls the parameter behind a `kernel_handler`.
const HANDLER_NAME: &str = "specialization_constants_buffer";
/// A pointer, the range that may be accessed, the range of the memory, and an offset.
const ACCESSOR_PARTS: [&str; 4] = ["pointer", "range", "memory range", "offset"];
/// Three accessors and a size.
const STREAM_PARAMETERS: usize = 13;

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

/// The parameters that one argument probably fills.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    /// Their positions before elimination.
    pub positions: Range<usize>,
    /// What they look like together.
    pub kind: GroupKind,
}

/// What a [`Group`] looks like. Without debug information this is a guess from the types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GroupKind {
    /// One parameter.
    Single,
    /// An accessor's four.
    Accessor {
        /// How many dimensions it has.
        dimensions: usize,
    },
    /// A local accessor's four.
    LocalAccessor {
        /// How many dimensions it has.
        dimensions: usize,
    },
    /// A `sycl::stream`'s thirteen.
    Stream,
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

    /// [`Self::listed`], with the parts of each probable accessor and stream together.
    pub fn groups(&self) -> Vec<Group> {
        let listed = self.listed();
        let mut groups = Vec::new();
        let mut start = 0;
        while start < listed.len() {
            let rest = &listed[start..];
            let (kind, len) = match accessor(rest) {
                Some(_) if is_stream(rest) => (GroupKind::Stream, STREAM_PARAMETERS),
                Some(kind) => (kind, ACCESSOR_PARTS.len()),
                None => (GroupKind::Single, 1),
            };
            groups.push(Group {
                positions: start..start + len,
                kind,
            });
            start += len;
        }
        groups
    }

    /// What each parameter is for, where it is more than a plain capture.
    pub fn roles(&self) -> Vec<Option<String>> {
        let mut roles = vec![None; self.parameters.len()];
        for Group { positions, kind } in self.groups() {
            for (part, role) in roles[positions].iter_mut().enumerate() {
                *role = match kind {
                    GroupKind::Single => None,
                    GroupKind::Accessor { .. } => {
                        Some(format!("accessor {}", ACCESSOR_PARTS[part]))
                    }
                    GroupKind::LocalAccessor { .. } => {
                        Some(format!("local accessor {}", ACCESSOR_PARTS[part]))
                    }
                    GroupKind::Stream => Some("stream".to_owned()),
                };
            }
        }
        match self.handler {
            Some(Handler {
                position,
                is_certain: true,
            }) => roles[position] = Some("kernel_handler, supplied".into()),
            Some(Handler { position, .. }) if self.parameters[position].live.is_some() => {
                roles[position].get_or_insert("may be a kernel_handler".into());
            }
            _ => {}
        }
        if let Some(position) = self.scratch {
            roles[position] = Some("scratch memory, supplied".into());
        }
        roles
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

/// The kind of accessor that `parameters` start with, if they look like one.
fn accessor(parameters: &[Parameter]) -> Option<GroupKind> {
    let [pointer, ranges @ ..] = parameters.first_chunk::<4>()?;
    let ParamKind::Pointer { space, .. } = pointer.live.as_ref()?.kind else {
        return None;
    };
    let mut sizes = ranges
        .iter()
        .filter_map(|it| it.live.as_ref())
        .map(range_dimensions);
    // A global accessor nearly always keeps its offset, so a lone pointer is a plain one.
    let dimensions = sizes
        .next()
        .unwrap_or((space == Space::Local).then_some(1))?;
    let is_one_capture = |part: &Parameter| match (&pointer.name, &part.name) {
        (Some(first), Some(name)) => without_number(name) == without_number(first),
        _ => true,
    };
    if !sizes.all(|it| it == Some(dimensions)) || !ranges.iter().all(is_one_capture) {
        return None;
    }
    Some(match space {
        Space::Local => GroupKind::LocalAccessor { dimensions },
        _ => GroupKind::Accessor { dimensions },
    })
}

fn without_number(name: &str) -> &str {
    name.trim_end_matches(|it: char| it.is_ascii_digit())
}

/// The dimensions of a `range` or `id`. Types of one shape are merged, so the two are alike.
fn range_dimensions(param: &Param) -> Option<usize> {
    let is_named = ["::range", "::id", "struct"]
        .iter()
        .any(|it| param.type_name.ends_with(it));
    let are_sizes = param
        .leaves
        .iter()
        .all(|leaf| leaf.kind == LeafKind::Scalar(Scalar::I64));
    let dimensions = param.leaves.len();
    (is_named && are_sizes && (1..=3).contains(&dimensions)).then_some(dimensions)
}

/// Text, its 32-bit offsets and each work-item's text, then a size.
fn is_stream(parameters: &[Parameter]) -> bool {
    let Some(parameters) = parameters.first_chunk::<STREAM_PARAMETERS>() else {
        return false;
    };
    let kind_at = |position: usize| parameters[position].live.as_ref().map(|it| it.kind);
    let is_text = |position| {
        matches!(
            kind_at(position),
            Some(ParamKind::Pointer {
                pointee: None | Some(Scalar::I8),
                ..
            })
        )
    };
    let is_flat =
        |position| accessor(&parameters[position..]) == Some(GroupKind::Accessor { dimensions: 1 });
    [0, 4, 8].into_iter().all(is_flat)
        && is_text(0)
        && is_text(8)
        && matches!(kind_at(12), None | Some(ParamKind::Scalar(Scalar::I64)))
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
