//! Guesses which parameters are the parts of one accessor or stream.

use std::ops::Range;

use super::{Handler, Parameter, ParameterTable};
use crate::spirv::{LeafKind, Param, ParamKind, Scalar, Space};

/// A pointer, the range that may be accessed, the range of the memory, and an offset.
const ACCESSOR_PARTS: [&str; 4] = ["pointer", "range", "memory range", "offset"];
/// Three accessors and a size.
const STREAM_PARAMETERS: usize = 13;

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
