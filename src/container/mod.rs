//! Containers: finds the images in whatever holds them, going by content and never by name.

mod bundle;
mod collection;
mod compression;
mod fatbin;
mod format;
mod offload_binary;
pub(crate) mod property;
mod records;
mod sections;
pub(crate) mod syclbin;
mod table;
mod walk;

use std::io;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;

pub(crate) use compression::Code;
pub use compression::Compression;
pub use format::Format;
pub(crate) use format::PATCH_TOKEN_MAGIC;
pub(crate) use walk::{Finding, Found, Walk};

use crate::host::{Region, Result, Span, Str, file};
use property::PropertySet;

/// How the names of the targets that are not host processors start.
pub(crate) const DEVICE_TARGETS: [&str; 4] = ["spir", "nvptx", "amdgcn", "native_cpu"];

/// An image as its container holds it.
pub(crate) struct Packed {
    pub label: Label,
    pub code: Code,
}

/// What a container says about an image. What it leaves out may be in the code.
#[derive(Clone, Default)]
pub(crate) struct Label {
    /// The first part of the target triple.
    pub target: Option<Str>,
    pub arch: Option<Str>,
    pub compile_options: Str,
    pub link_options: Str,
    pub kernels: Option<Vec<Str>>,
    /// The first of its entries, which may be an exported function.
    pub first_entry: Option<Str>,
    pub properties: PropertySource,
}

/// Where an image's property sets are, to be read when they are wanted.
#[derive(Clone, Default)]
pub(crate) enum PropertySource {
    #[default]
    None,
    Text(Span),
    Linked(records::LinkedSets),
}

impl PropertySource {
    pub fn read(&self) -> Result<Vec<PropertySet>> {
        match self {
            Self::None => Ok(Vec::new()),
            Self::Text(text) => property::parse_text(text.region()),
            Self::Linked(sets) => sets.read(),
        }
    }
}

/// The bytes of the file at `path`, or of standard input for `-`.
pub(crate) fn load(path: &Path) -> io::Result<Bytes> {
    file::load(path, |start| format::Kind::of(start).is_some())
}

/// The target that a triple such as `spir64-unknown-unknown` names.
pub(crate) fn target_of(triple: Region) -> Option<Str> {
    let target = triple.split_once(b'-').map_or(triple, |(target, _)| target);
    non_empty(target)
}

fn non_empty(text: Region) -> Option<Str> {
    (!text.is_empty()).then(|| text.to_str())
}

/// The path of an archive member or of a file in a folder, from the input down.
pub(crate) type Member = Option<Arc<str>>;
