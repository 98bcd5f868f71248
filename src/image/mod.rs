//! Images: the device code of a file, its properties and its kernels.
//!
//! Opening a [`Binary`] maps the file and lists its images. Decompression, properties and
//! demangling wait until they are asked for.

mod aspect;
mod binary;
mod decode;
mod error;
mod footprint;
mod kernel;
mod naming;
mod parameters;
mod payload;
mod properties;
mod requirements;
mod select;
mod slice;
mod spec;
pub mod table;

use std::fmt;
use std::path::Path;
use std::sync::OnceLock;

use bytes::Bytes;

pub use aspect::Aspect;
pub use binary::{Binary, NoImages, require_images};
pub use decode::DEVICE_LIBRARIES;
pub use error::{Cause, Error, Location};
pub use footprint::{Footprint, Share};
pub use kernel::Kernel;
pub use naming::demangle;
pub use parameters::{Group, GroupKind, Handler, Parameter, ParameterTable, leaf_text};
pub(crate) use properties::DEVICE_REQUIREMENTS;
pub use properties::{DeviceGlobal, Mask, Properties};
pub use requirements::Requirements;
pub use select::{SelectError, find_kernel, glob_matches, select_kernels};
pub use slice::write_syclbin;
pub(crate) use spec::SPEC_CONSTANTS;
pub use spec::{SpecConstant, SpecLeaf, variable_name};

pub use crate::container::property::{Property, PropertySet, Value};
pub use crate::container::{Compression, Format};
pub use crate::host::Str;

use crate::container::{Code, Label, Packed};
use crate::spirv::Module;
use payload::Description;

/// The code for one target that a compiler packaged as a unit.
pub struct Image {
    location: Location,
    code: Code,
    label: Label,
    bundle_compression: Option<Compression>,
    format: OnceLock<Format>,
    arch: OnceLock<Option<Str>>,
    sets: OnceLock<Result<Vec<PropertySet>, Error>>,
    properties: OnceLock<Result<Box<Properties>, Error>>,
}

impl Image {
    /// Reads the code only where the container does not say what is in it.
    fn new(location: Location, packed: Packed, bundle: Option<Compression>) -> Result<Self, Error> {
        let mut image = Self {
            location,
            code: packed.code,
            label: packed.label,
            bundle_compression: bundle,
            format: OnceLock::new(),
            arch: OnceLock::new(),
            sets: OnceLock::new(),
            properties: OnceLock::new(),
        };
        if image.label.kernels.is_none() || image.label.target.is_none() {
            let found = image.describe()?;
            let label = &mut image.label;
            label.kernels.get_or_insert(found.kernels);
            label.target = label.target.take().or(found.target);
            image.arch = label.arch.clone().or(found.arch).into();
        }
        Ok(image)
    }

    /// Its place among the images of its [`Binary`], from 0.
    pub fn index(&self) -> usize {
        self.location.image.unwrap_or_default()
    }

    /// The path that its [`Binary`] was opened with.
    pub fn file(&self) -> &Path {
        &self.location.file
    }

    /// The file that holds it, inside an archive, a zip or a folder.
    pub fn member(&self) -> Option<&str> {
        self.location.member.as_deref()
    }

    /// What it was compiled for: `spir64`, `spir64_x86_64`, `nvptx64`, `amdgcn` and so on.
    pub fn target(&self) -> &str {
        self.label.target.as_deref().unwrap_or("unknown")
    }

    /// The processor that it was compiled for, such as `sm_80` or `gfx90a`, where it names one.
    pub fn arch(&self) -> Option<&str> {
        let arch = self.arch.get_or_init(|| {
            let required = || self.properties().ok()?.requirements.compile_target.clone();
            let described =
                || (self.format() != Format::Spirv).then(|| self.describe().ok()?.arch)?;
            let named = self
                .label
                .arch
                .clone()
                .or_else(|| required().filter(|it| **it != *self.target()));
            named.or_else(described)
        });
        arch.as_deref()
    }

    /// What the code is, going by its first bytes.
    pub fn format(&self) -> Format {
        *self.format.get_or_init(|| self.code.format())
    }

    /// How it, or the bundle around it, is compressed in the file.
    pub fn compression(&self) -> Option<Compression> {
        self.code.compression.or(self.bundle_compression)
    }

    /// The size of the code once decompressed.
    pub fn size(&self) -> u64 {
        self.code.size
    }

    /// The size of the code before its own decompression.
    pub fn stored_size(&self) -> u64 {
        self.code.stored.region().len()
    }

    /// The code. Compressed code is decompressed on each call, and not kept.
    pub fn code(&self) -> Result<Bytes, Error> {
        let code = self.code.unpack().map_err(|error| self.error(error))?;
        self.format.get_or_init(|| Format::of(&code));
        Ok(code)
    }

    /// The code if it is SPIR-V, or else an error that says how to compile for SPIR-V.
    pub fn spirv(&self) -> Result<Bytes, Error> {
        let code = self.code()?;
        match self.format() {
            Format::Spirv => Ok(code),
            format => Err(self.error(Cause::NotSpirv {
                format,
                target: self.target().to_owned(),
            })),
        }
    }

    /// [`Self::spirv`], parsed.
    pub fn module(&self) -> Result<Module, Error> {
        Module::parse(self.spirv()?).map_err(|error| self.spirv_error(error))
    }

    /// Reads all of the image that opening it did not, and gives its module if it is SPIR-V.
    pub fn verify(&self) -> Result<Option<Module>, Error> {
        self.properties()?;
        let code = self.code()?;
        match self.format() {
            Format::Spirv => Module::parse(code)
                .map(Some)
                .map_err(|error| self.spirv_error(error)),
            Format::Unknown
                if matches!(self.target(), "spir64" | "spirv64") && !code.is_empty() =>
            {
                Err(self.error(self.in_code("it starts with no known magic number")))
            }
            _ => self.describe().map(|_| None),
        }
    }

    /// The options that DPC++ starts from when it compiles the image. Drivers reject some.
    pub fn compile_options(&self) -> &str {
        &self.label.compile_options
    }

    /// The options that DPC++ starts from when it links the image.
    pub fn link_options(&self) -> &str {
        &self.label.link_options
    }

    /// The symbols of its kernels.
    pub fn kernels(&self) -> &[Str] {
        self.label.kernels.as_deref().unwrap_or_default()
    }

    /// The name of its first entry, kernel or exported function. DPC++ orders linked images by it.
    pub fn first_entry(&self) -> Option<&str> {
        self.label
            .first_entry
            .as_ref()
            .or(self.kernels().first())
            .map(Str::as_str)
    }

    /// Its property sets as they are stored, unknown ones included.
    pub fn property_sets(&self) -> Result<&[PropertySet], Error> {
        let read = || {
            self.label
                .properties
                .read()
                .map_err(|error| self.error(error))
        };
        self.sets.get_or_init(read).as_deref().map_err(Error::clone)
    }

    /// The properties that building and launching need.
    pub fn properties(&self) -> Result<&Properties, Error> {
        let decode = || {
            let decoded = Properties::decode(self.property_sets()?);
            decoded.map(Box::new).map_err(|error| self.error(error))
        };
        self.properties
            .get_or_init(decode)
            .as_deref()
            .map_err(Error::clone)
    }

    /// `error`, as something that is wrong with this image's SPIR-V.
    pub fn spirv_error(&self, error: crate::spirv::Error) -> Error {
        self.error(self.in_code(error))
    }

    fn describe(&self) -> Result<Description, Error> {
        payload::describe(&self.code()?).map_err(|error| self.error(self.in_code(error)))
    }

    fn in_code(&self, problem: impl ToString) -> Cause {
        let code = self.code.stored.region();
        code.error(0, "the code", problem.to_string()).into()
    }

    fn error(&self, cause: impl Into<Cause>) -> Error {
        self.location.error(cause)
    }
}

impl fmt::Display for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.location.fmt(f)
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Image({self})")
    }
}
