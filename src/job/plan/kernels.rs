//! Opens a job's files, and finds the kernels that its steps name.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::Geometry;
use crate::build::{self, Catalog, Constants};
use crate::image::{self, Binary, Kernel, SelectError, variable_name};
use crate::job::format::{Launch, Step};
use crate::job::syntax::unknown;
use crate::job::{Error, Fault, Form, Job, Located, Value};
use crate::limits::MAX_SOURCE_BYTES;
use crate::text::counted;

pub struct Kernels {
    pub catalog: Catalog,
    /// Each thing to build, once.
    pub variants: Vec<Variant>,
    dir: PathBuf,
    sources: Vec<Arc<Source>>,
    constants: Constants,
    /// Spares the steps of a long job from searching the files again.
    known: FxHashMap<Spelling, usize>,
}

/// A step's kernel, file, image, constants and options, as written.
type Spelling = (
    String,
    Option<PathBuf>,
    Option<usize>,
    Vec<(String, String)>,
    Option<String>,
);

/// A kernel with the constants and options to build it with.
pub struct Variant {
    pub name: String,
    pub code: Code,
    pub options: String,
    /// The line of the first step that uses it.
    pub line: usize,
}

pub enum Code {
    Image {
        kernel: Kernel,
        index: Option<usize>,
        constants: Constants,
    },
    Source(Arc<Source>),
}

/// A file of OpenCL C.
pub struct Source {
    pub path: PathBuf,
    pub text: String,
}

/// One kernel step.
pub struct Call {
    pub variant: usize,
    pub geometry: Geometry,
    pub args: Vec<Value>,
    pub scratch: Option<usize>,
}

impl Kernels {
    pub fn open(job: &Job, dir: &Path) -> Result<Self, Error> {
        let mut paths: IndexMap<PathBuf, usize> = job
            .image
            .iter()
            .map(|path| (resolve(dir, path), 0))
            .collect();
        add_step_images(&job.steps, dir, &mut paths);
        let (mut binaries, mut sources) = (Vec::new(), Vec::new());
        for (path, line) in paths {
            let opened = Binary::open(&path);
            let has_images = opened
                .as_ref()
                .is_ok_and(|binary| !binary.images().is_empty());
            match (!has_images).then(|| Source::read(&path)).flatten() {
                Some(source) => sources.push(Arc::new(source)),
                None => binaries.push(
                    opened
                        .and_then(Binary::intact)
                        .map_err(|error| Error::invalid(error).at(line))?,
                ),
            }
        }
        if sources.is_empty() && !binaries.is_empty() {
            image::require_images(&binaries).map_err(|error| Error::new(Fault::Mismatch, error))?;
        }
        let catalog = Catalog::new(binaries);
        let mut constants = Constants::new();
        for (name, value) in &job.spec {
            set_constant(&mut constants, &catalog, name, value)
                .map_err(|error| error.at(value.line))?;
        }
        Ok(Self {
            catalog,
            variants: Vec::new(),
            dir: dir.into(),
            sources,
            constants,
            known: FxHashMap::default(),
        })
    }

    pub fn call(&mut self, launch: Launch, line: usize) -> Result<Call, Error> {
        let spec = launch
            .spec
            .iter()
            .map(|(name, value)| (name.clone(), value.to_string()))
            .collect();
        let spelling = (
            launch.kernel.clone(),
            launch.image.clone(),
            launch.image_index,
            spec,
            launch.options.clone(),
        );
        let variant = match self.known.get(&spelling) {
            Some(variant) => *variant,
            None => {
                self.variants.push(self.variant(&launch, line)?);
                *self
                    .known
                    .entry(spelling)
                    .or_insert(self.variants.len() - 1)
            }
        };
        Ok(Call {
            variant,
            geometry: Geometry::new(&launch)?,
            args: launch.args,
            scratch: launch.scratch,
        })
    }

    fn variant(&self, launch: &Launch, line: usize) -> Result<Variant, Error> {
        let only = launch.image.as_ref().map(|path| resolve(&self.dir, path));
        let allowed = |path: &Path| only.as_ref().is_none_or(|only| only == path);
        let binaries: Vec<_> = self
            .catalog
            .binaries()
            .iter()
            .filter(|binary| allowed(binary.path()))
            .collect();
        let sources: Vec<_> = self
            .sources
            .iter()
            .filter(|source| allowed(&source.path))
            .collect();
        let mut constants = self.constants.clone();
        for (name, value) in &launch.spec {
            set_constant(&mut constants, &self.catalog, name, value)?;
        }
        let wanted = &launch.kernel;
        let mentioning = sources
            .iter()
            .find(|source| source.words().any(|word| word == wanted));
        let (name, code) = match (
            image::find_kernel(binaries.iter().copied(), wanted),
            mentioning,
            sources.first(),
        ) {
            (Ok(kernel), None, _) => (
                kernel.short().into(),
                Code::Image {
                    kernel,
                    index: launch.image_index,
                    constants,
                },
            ),
            (_, Some(source), _) => (wanted.clone(), Code::Source(Arc::clone(source))),
            // A macro may make the name, so only the built program can say.
            (Err(SelectError::NoMatch { .. }), _, Some(source)) if binaries.is_empty() => {
                (wanted.clone(), Code::Source(Arc::clone(source)))
            }
            _ if binaries.is_empty() => {
                return Err(format!(
                    "there is no file to find `{wanted}` in\nhelp: name one as `image`"
                )
                .into());
            }
            (Err(error), ..) => return Err(Error::invalid(error)),
        };
        Ok(Variant {
            name,
            code,
            options: launch.options.clone().unwrap_or_default(),
            line,
        })
    }

    /// The key of the device global that `name` means, which has `len` bytes at `offset`.
    pub fn global(&self, name: &str, offset: usize, len: usize) -> Result<String, Error> {
        let images = self.catalog.binaries().iter().flat_map(Binary::images);
        let listed = images
            .filter_map(|image| image.properties().ok())
            .flat_map(|properties| &properties.device_globals);
        let globals: IndexMap<&str, _> = listed
            .map(|global| (&*global.key, (variable_name(&global.key), global.size)))
            .collect();
        let mut found = globals
            .iter()
            .filter(|(key, (variable, _))| **key == name || variable == name);
        match (found.next(), found.next()) {
            (None, _) => Err(unknown(
                "device global",
                name,
                globals.values().map(|(variable, _)| variable.as_str()),
            )
            .into()),
            (Some((first, _)), Some((second, _))) => Err(format!(
                "`{name}` names several globals\nhelp: give a key, such as `{first}` or `{second}`"
            )
            .into()),
            (Some((key, (_, size))), None) if offset.saturating_add(len) <= *size as usize => {
                Ok((*key).into())
            }
            (Some((_, (_, size))), None) => Err(format!(
                "the write reaches past the {} of `{name}`",
                counted(*size as usize, "byte")
            )
            .into()),
        }
    }
}

impl Source {
    /// The file, if it is text that could define a kernel.
    fn read(path: &Path) -> Option<Self> {
        path.metadata()
            .ok()
            .filter(|file| file.is_file() && file.len() <= MAX_SOURCE_BYTES)?;
        let text = String::from_utf8_lossy(&std::fs::read(path).ok()?)
            .trim_start_matches('\u{feff}')
            .to_owned();
        let source = Self {
            path: path.into(),
            text,
        };
        let has = |wanted| {
            source
                .words()
                .any(|word| word.trim_start_matches("__") == wanted)
        };
        (!source.text.contains('\0') && has("kernel") && has("void")).then_some(source)
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        self.text.split(|c: char| !c.is_alphanumeric() && c != '_')
    }
}

/// `-` is standard input, wherever the job is.
fn resolve(dir: &Path, path: &Path) -> PathBuf {
    if path == "-" {
        path.into()
    } else {
        dir.join(path)
    }
}

fn add_step_images(steps: &[Located<Step>], dir: &Path, paths: &mut IndexMap<PathBuf, usize>) {
    for step in steps {
        match &step.value {
            Step::Kernel(launch) => paths.extend(
                launch
                    .image
                    .iter()
                    .map(|path| (resolve(dir, path), step.line)),
            ),
            Step::Repeat(repeat) => add_step_images(&repeat.steps, dir, paths),
            _ => {}
        }
    }
}

fn set_constant(
    constants: &mut Constants,
    catalog: &Catalog,
    name: &str,
    value: &Value,
) -> Result<(), Error> {
    catalog.check_constants([name])?;
    let converted = match value {
        Value::Form(form) => match &**form {
            Form::Bytes { bytes, pointers } if pointers.is_empty() => {
                Some(build::Value::Bytes(bytes.0.clone()))
            }
            _ => None,
        },
        _ => value
            .leaves()
            .into_iter()
            .map(Value::number)
            .collect::<Option<_>>()
            .map(build::Value::Leaves),
    };
    let help = "help: give a number, a list of a struct's leaves, or `{ bytes: HEX }`";
    constants.insert(
        name.into(),
        converted.ok_or_else(|| format!("the constant `{name}` cannot be `{value}`\n{help}"))?,
    );
    Ok(())
}
