//! The forms that an argument, an element or a constant takes in a job.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::data::ElementType;
use super::format::is_zero;
use super::syntax::OneOrMany;
use crate::build::Number;

/// An argument, an element or a constant.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Value {
    /// A null pointer.
    Null,
    /// 0 or 1.
    Bool(bool),
    /// An integer that fits in 64 bits, signed or unsigned.
    Int(i128),
    /// Any other number.
    Float(f64),
    /// A buffer's name, `_`, `stream`, `iota`, `random`, `nan` or `inf`.
    Word(String),
    /// A struct's, array's or vector's leaves, or a complex number's two parts.
    List(Vec<Value>),
    /// An argument that takes more than a word.
    Form(Box<Form>),
}

/// An argument given as a map.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
pub enum Form {
    /// A pointer into a buffer.
    Pointer {
        /// The buffer.
        pointer: String,
        /// Bytes from its start.
        #[serde(default, skip_serializing_if = "is_zero")]
        offset: usize,
    },
    /// A value, byte by byte.
    Bytes {
        /// Its bytes.
        bytes: Hex,
        /// Device addresses to write over them.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pointers: Vec<Address>,
    },
    /// An accessor's four parameters.
    Accessor {
        /// The buffer.
        accessor: String,
        /// The part of it that is accessed; all that follows `offset` by default.
        #[serde(skip_serializing_if = "Option::is_none")]
        range: Option<OneOrMany<usize>>,
        /// Where that part starts, in elements.
        #[serde(skip_serializing_if = "Option::is_none")]
        offset: Option<OneOrMany<usize>>,
    },
    /// A local accessor's four parameters.
    LocalAccessor {
        /// What it holds.
        local_accessor: LocalAccessor,
    },
    /// A pointer to work-group memory.
    Local {
        /// How many bytes.
        local: usize,
    },
}

/// What a local accessor holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LocalAccessor {
    /// The type of its elements.
    #[serde(rename = "type")]
    pub element: ElementType,
    /// Its sides.
    pub shape: OneOrMany<usize>,
}

/// A device address, stored in a value or in a buffer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Address {
    /// The byte at which it is stored.
    pub at: usize,
    /// The buffer that it points into.
    pub buffer: String,
    /// Bytes from that buffer's start.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub offset: usize,
}

/// Bytes, written as two hex digits each.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hex(pub Vec<u8>);

impl Value {
    /// A [`Value::Word`].
    pub fn word(word: impl Into<String>) -> Self {
        Self::Word(word.into())
    }

    pub(crate) fn is_word(&self, word: &str) -> bool {
        matches!(self, Self::Word(own) if own == word)
    }

    pub(crate) fn form(&self) -> Option<&Form> {
        if let Self::Form(form) = self {
            Some(form)
        } else {
            None
        }
    }

    /// The number that it stands for.
    pub(crate) fn number(&self) -> Option<Number> {
        match self {
            Self::Bool(bool) => Some(Number::Bool(*bool)),
            Self::Int(int) => Some(Number::Integer(*int)),
            Self::Float(float) => Some(Number::Float(*float)),
            // `nan` and `-inf`, as NumPy and C print them, are words to YAML.
            Self::Word(word) => word.parse().ok(),
            _ => None,
        }
    }

    /// Its leaves, depth first: itself, unless it is a list.
    pub(crate) fn leaves(&self) -> Vec<&Self> {
        match self {
            Self::List(items) => items.iter().flat_map(Self::leaves).collect(),
            leaf => vec![leaf],
        }
    }
}

impl From<Form> for Value {
    fn from(form: Form) -> Self {
        Self::Form(Box::new(form))
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Word(word) => f.write_str(word),
            Self::Float(float) => Number::Float(*float).fmt(f),
            other => f.write_str(&serde_json::to_string(other).map_err(|_| fmt::Error)?),
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ValueVisitor)
    }
}

struct ValueVisitor;

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number, a name, a list or a map")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, bool: bool) -> Result<Value, E> {
        Ok(Value::Bool(bool))
    }

    fn visit_i64<E>(self, int: i64) -> Result<Value, E> {
        Ok(Value::Int(int.into()))
    }

    fn visit_u64<E>(self, int: u64) -> Result<Value, E> {
        Ok(Value::Int(int.into()))
    }

    fn visit_i128<E>(self, int: i128) -> Result<Value, E> {
        Ok(Value::Int(int))
    }

    fn visit_u128<E>(self, int: u128) -> Result<Value, E> {
        Ok(Value::Float(int as f64))
    }

    fn visit_f64<E>(self, float: f64) -> Result<Value, E> {
        Ok(Value::Float(float))
    }

    fn visit_str<E>(self, word: &str) -> Result<Value, E> {
        Ok(Value::word(word))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Value, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items)).map(Value::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Value, A::Error> {
        let keys = FormKeys::deserialize(MapAccessDeserializer::new(map))?;
        keys.into_form().map(Value::from).ok_or_else(|| {
            de::Error::custom(
                "these keys make no argument\nhelp: give `pointer` (with an `offset` in bytes), `bytes` (with `pointers`), \
                 `accessor` (with `range` and `offset`), `local_accessor` or `local`",
            )
        })
    }
}

/// The keys of all forms. Reading them as one struct lets an error name the key at fault.
#[derive(Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct FormKeys {
    pointer: Option<String>,
    bytes: Option<Hex>,
    accessor: Option<String>,
    local_accessor: Option<LocalAccessor>,
    local: Option<usize>,
    offset: Option<OneOrMany<usize>>,
    range: Option<OneOrMany<usize>>,
    pointers: Vec<Address>,
}

impl FormKeys {
    fn into_form(mut self) -> Option<Form> {
        let form = if let Some(pointer) = self.pointer.take() {
            let [offset] = self
                .offset
                .take()
                .map_or(Some([0]), |offset| offset.0.try_into().ok())?;
            Form::Pointer { pointer, offset }
        } else if let Some(bytes) = self.bytes.take() {
            Form::Bytes {
                bytes,
                pointers: std::mem::take(&mut self.pointers),
            }
        } else if let Some(accessor) = self.accessor.take() {
            Form::Accessor {
                accessor,
                range: self.range.take(),
                offset: self.offset.take(),
            }
        } else if let Some(local_accessor) = self.local_accessor.take() {
            Form::LocalAccessor { local_accessor }
        } else {
            Form::Local {
                local: self.local.take()?,
            }
        };
        (self == Self::default()).then_some(form)
    }
}

impl Serialize for Hex {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&hex::encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Hex {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let digits: String = String::deserialize(deserializer)?
            .split_whitespace()
            .collect();
        let not_hex = |error| {
            de::Error::custom(format!(
                "{error}\nhelp: write two hex digits for each byte, without `0x`"
            ))
        };
        hex::decode(digits).map(Self).map_err(not_hex)
    }
}

impl JsonSchema for Hex {
    fn schema_name() -> Cow<'static, str> {
        "Hex".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "pattern": r"^\s*([0-9a-fA-F]{2}\s*)*$" })
    }
}
