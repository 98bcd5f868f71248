//! How types, constants and other small things are spelt.

use std::fmt::Write as _;

use super::Program;
use crate::lower::ir::{Access, Query, Spaces, SubGroupQuery, Type};

/// PoCL makes a file name of a kernel's name.
const MAX_KERNEL_NAME: usize = 96;
/// No access gains from knowing more alignment than this.
const MAX_ALIGNMENT: u64 = 16;
const LINE_WIDTH: usize = 100;

/// The symbol itself if OpenCL C allows it and it can clash with nothing, or else one made from it.
pub fn kernel(symbol: &str) -> String {
    let is_reserved = symbol.starts_with("_Z") || symbol.starts_with("__sycl");
    let safe = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
    let plain: String = symbol.chars().map(safe).take(MAX_KERNEL_NAME).collect();
    let prefix = if is_reserved { "" } else { "kernel_" };
    if plain == symbol {
        format!("{prefix}{plain}")
    } else {
        format!(
            "{prefix}{plain}_{}",
            &blake3::hash(symbol.as_bytes()).to_hex()[..8]
        )
    }
}

/// `text` as the rest of a line comment, which a backslash or a trigraph would continue.
pub fn comment(text: &str) -> String {
    let safe = |c: char| {
        if c == ' ' || (c.is_ascii_graphic() && !matches!(c, '\\' | '?')) {
            c
        } else {
            '_'
        }
    };
    text.chars().map(safe).collect()
}

pub fn table(index: usize) -> String {
    format!("table{index}")
}

/// The text up to the first NUL, as a string literal.
pub fn literal(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for &byte in bytes.iter().take_while(|byte| **byte != 0) {
        let _ = match byte {
            b'\n' => write!(text, "\\n"),
            b'"' | b'\\' | b'?' => write!(text, "\\{}", byte as char),
            b' '..=b'~' => write!(text, "{}", byte as char),
            _ => write!(text, "\\{byte:03o}"),
        };
    }
    text + "\""
}

/// `items` with commas between, on as many indented lines as they need.
pub fn wrapped(start: &str, items: impl IntoIterator<Item = String>, indent: &str) -> String {
    let (mut text, mut line) = (start.to_string(), 0);
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 && text.len() - line + item.len() + 3 > LINE_WIDTH {
            text += ",\n";
            line = text.len();
            text += indent;
        } else if index > 0 {
            text += ", ";
        }
        text += &item;
    }
    text
}

pub fn space(spaces: Spaces) -> &'static str {
    if spaces.is_single() {
        ["global", "local", "private", "constant"][spaces.number()]
    } else {
        "generic"
    }
}

/// The narrowest C integer that holds `bits`.
pub fn int(bits: u8, signed: bool) -> &'static str {
    let unsigned = match bits {
        ..=8 => "uchar",
        9..=16 => "ushort",
        17..=32 => "uint",
        _ => "ulong",
    };
    &unsigned[usize::from(signed)..]
}

/// The name of a work-item function, without its `get_`.
pub fn query(query: Query) -> &'static str {
    match query {
        Query::GlobalId => "global_id",
        Query::GlobalSize => "global_size",
        Query::GlobalOffset => "global_offset",
        Query::LocalId => "local_id",
        Query::LocalSize => "local_size",
        Query::GroupId => "group_id",
        Query::GroupCount => "num_groups",
        Query::Dimensions => "work_dim",
    }
}

pub fn sub_group_query(query: SubGroupQuery) -> &'static str {
    match query {
        SubGroupQuery::Id => "get_sub_group_id",
        SubGroupQuery::Count => "get_num_sub_groups",
        SubGroupQuery::Lane => "get_sub_group_local_id",
        SubGroupQuery::Size => "get_sub_group_size",
        SubGroupQuery::MaxSize => "get_max_sub_group_size",
    }
}

impl Program<'_> {
    /// The C type of values of type `ty`.
    pub(super) fn type_name(&mut self, ty: Type) -> String {
        match ty {
            Type::Void => "void".into(),
            Type::BOOL => "bool".into(),
            Type::Int(bits) => int(bits, false).into(),
            Type::F16 if !self.target.half => "ushort".into(),
            Type::F16 => {
                self.extensions.insert("cl_khr_fp16");
                "half".into()
            }
            Type::F32 => "float".into(),
            Type::Float(_) => {
                self.extensions.insert("cl_khr_fp64");
                "double".into()
            }
            Type::Pointer(spaces) => format!("{} uchar *", space(spaces)),
            Type::Vector { lanes, .. } => format!("{}{lanes}", self.type_name(ty.element())),
        }
    }

    /// A pointer through which a `ty` may be accessed whatever else the memory is used as.
    pub(super) fn access_type(&mut self, ty: Type, spaces: Spaces, access: Access) -> String {
        let (plain, align) = (
            self.type_name(ty),
            access.align.min(MAX_ALIGNMENT.max(ty.size())),
        );
        let (name, attribute) = if align == ty.size() {
            (format!("any_{plain}"), String::new())
        } else {
            (
                format!("any_{plain}_a{align}"),
                format!(", aligned({align})"),
            )
        };
        self.define(&format!(
            "typedef {plain} __attribute__((may_alias{attribute})) {name};"
        ));
        format!(
            "{}{} {name} *",
            if access.volatile { "volatile " } else { "" },
            space(spaces)
        )
    }

    pub(super) fn constant(&mut self, ty: Type, bits: u64) -> String {
        let name = self.type_name(ty);
        let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits));
        let number = if bits > 0xffff {
            format!("{bits:#x}")
        } else {
            bits.to_string()
        };
        match ty {
            Type::BOOL => (bits != 0).to_string(),
            Type::F32 if single.is_finite() => format!("{single:?}f"),
            Type::F32 => format!("as_float({number}u)"),
            Type::F64 if double.is_finite() => format!("{double:?}"),
            Type::F64 => format!("as_double({number}ul)"),
            Type::F16 if self.target.half => format!("as_half((ushort){number})"),
            Type::Int(17..=32) => format!("{number}u"),
            Type::Int(33..) => format!("{number}ul"),
            _ => format!("({name}){number}"),
        }
    }
}
