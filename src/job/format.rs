//! A job as its file spells it.

use std::path::PathBuf;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::data::ElementType;
use super::syntax::{Located, OneOrMany};
use super::value::{Address, Hex, Value};

/// Buffers, and steps to run on them. Paths are relative to the job's file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Job {
    /// The files that hold the kernels.
    #[serde(default, skip_serializing_if = "OneOrMany::is_empty")]
    pub image: OneOrMany<PathBuf>,
    /// Specialization constants for every step, by name. A struct is the list of its leaves.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub spec: IndexMap<String, Located<Value>>,
    /// The buffers, by name.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub buffers: IndexMap<String, Located<Buffer>>,
    /// What to do, in order.
    pub steps: Vec<Located<Step>>,
}

/// A buffer and what it starts with: one of `fill`, `file` and `data`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Buffer {
    /// The type of its elements. A `.npy` file has its own.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub element: Option<ElementType>,
    /// Its sides. `file` and `data` have their own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shape: Option<OneOrMany<usize>>,
    /// A number (0 by default), `iota` or `random`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fill: Option<Value>,
    /// Chooses the numbers of `random`; 0 by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
    /// A `.npy` file, or raw bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<PathBuf>,
    /// Its elements.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Vec<Value>>,
    /// Device addresses to write over those contents.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pointers: Vec<Address>,
}

/// One thing to do.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Step {
    /// Copies one buffer to another.
    Copy(Box<Copy>),
    /// Sets a buffer's elements.
    Fill(Box<Fill>),
    /// Writes data from the host into a buffer.
    Write(Box<Write>),
    /// Lets nothing after it start before everything before it has finished.
    Barrier,
    /// Checks a buffer's elements.
    Expect(Box<Expect>),
    /// Writes a buffer to a file.
    Save(Box<Save>),
    /// Prints a buffer.
    Print(String),
    /// Launches a kernel.
    #[serde(untagged)]
    Kernel(Box<Launch>),
    /// Runs some steps several times.
    #[serde(untagged)]
    Repeat(Repeat),
}

/// A kernel's launch. With neither `range` nor `global`, one work-item runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Launch {
    /// Its symbol, name, short name or id, or a pattern with one match.
    pub kernel: String,
    /// The one file to look for it in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<PathBuf>,
    /// Which image of the file to take it from, in place of the first that suits the device.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image_index: Option<usize>,
    /// Work-items, in SYCL's order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub range: Option<OneOrMany<usize>>,
    /// Work-items in a group, in SYCL's order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<OneOrMany<usize>>,
    /// Work-items, in OpenCL's order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub global: Option<OneOrMany<usize>>,
    /// Work-items in a group, in OpenCL's order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub local: Option<OneOrMany<usize>>,
    /// The first work-item's id, in the order of `range` or `global`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<OneOrMany<usize>>,
    /// Its arguments, in capture order and before elimination.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<Value>,
    /// Specialization constants for this step, over the job's.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub spec: IndexMap<String, Value>,
    /// Bytes of work-group scratch memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scratch: Option<usize>,
    /// Build options, after the image's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub options: Option<String>,
}

/// Steps to run several times.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Repeat {
    /// How many times.
    pub repeat: u64,
    /// The steps.
    pub steps: Vec<Located<Step>>,
}

/// A copy. Without `bytes`, what follows the two offsets has to be equally long.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Copy {
    /// The buffer to read.
    pub from: String,
    /// The buffer to write.
    pub to: String,
    /// The first byte to read.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub from_offset: usize,
    /// The first byte to write.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub to_offset: usize,
    /// How many bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<usize>,
}

/// A fill with `value` or `pattern`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fill {
    /// The buffer.
    pub buffer: String,
    /// The first byte.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub offset: usize,
    /// How many bytes; all the rest by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<usize>,
    /// An element of the buffer's type.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<Value>,
    /// Bytes to repeat.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pattern: Option<Hex>,
}

/// A write from the host, of `file` or `data`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Write {
    /// The buffer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub buffer: Option<String>,
    /// In place of a buffer, a `device_global`, by its key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub global: Option<String>,
    /// The first byte.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub offset: usize,
    /// The type of the elements; the buffer's by default.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub element: Option<ElementType>,
    /// A `.npy` file, or raw bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<PathBuf>,
    /// The elements.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Vec<Value>>,
    /// Device addresses to write over them, with `at` counted from `offset`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pointers: Vec<Address>,
}

/// A check against one of `file`, `data` and `value`. It is exact unless it has a tolerance.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Expect {
    /// The buffer.
    pub buffer: String,
    /// Checks only a part: from this byte on, as many elements as are given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<usize>,
    /// The type to read the buffer as; its own by default.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub element: Option<ElementType>,
    /// A `.npy` file, or raw bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<PathBuf>,
    /// The elements.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Vec<Value>>,
    /// What every element is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<Value>,
    /// Allows `|got - want| <= atol + rtol * |want|`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rtol: Option<f64>,
    /// See `rtol`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub atol: Option<f64>,
    /// Allows elements this many representable values apart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ulp: Option<u64>,
}

/// A buffer to write to a file: raw bytes if its name ends in `.bin` or `.raw`, else `.npy`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Save {
    /// The buffer.
    pub buffer: String,
    /// The file.
    pub file: PathBuf,
}

pub(super) fn is_zero(number: &usize) -> bool {
    *number == 0
}
