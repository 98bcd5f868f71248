//! One way of building one image: its kernels' cache keys, and the code that the driver is given.

use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::options::{DpcppOptions, append};
use super::toolchain::Toolchain;
use super::unit::Unit;
use super::{Choice, Error, Result, Route, Values};
use crate::cache::{Key, StoredKernel};
use crate::lower;
use crate::opencl::{self, Code, Context, Program};
use crate::spirv::{self, Module};

/// Rises when the same kernel would be given to a driver differently, or its entry read otherwise.
const KEY_VERSION: u32 = 1;

/// How many kernels a message names before it counts the rest.
const NAMED_KERNELS: usize = 3;

/// The key of the in-memory cache. Comparing and hashing it reads no code.
#[derive(Clone, Debug)]
pub(super) struct Recipe {
    pub unit: Arc<Unit>,
    pub route: Route,
    pub values: Values,
    /// The caller's, which follow the image's own.
    pub options: Arc<str>,
}

/// What is kept about a kernel beside its program's binary.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Entry {
    /// What the program calls it.
    pub name: String,
    /// What the program calls its device globals. Their names differ between compilations.
    pub globals: Vec<String>,
    /// The buffers that a lowered kernel takes after its own parameters.
    pub variables: Vec<lower::Variable>,
}

/// What kind of code a driver is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Form {
    /// A SPIR-V module.
    Spirv,
    /// OpenCL C.
    Source,
    /// The device's own program binary.
    Binary,
}

/// All that a driver needs to build one program.
#[derive(Clone, Debug)]
pub struct Submission {
    /// What `code` is.
    pub form: Form,
    /// The code.
    pub code: Bytes,
    /// The build options.
    pub options: String,
}

impl Submission {
    /// The loading of a binary that was built with `options`.
    pub fn binary(code: Bytes, options: &str) -> Self {
        Self {
            form: Form::Binary,
            code,
            options: options.into(),
        }
    }

    /// Creates the program and builds it.
    pub fn build(&self, context: &Context) -> opencl::Result<Program> {
        let program = self.create(context)?;
        program.build(&self.options)?;
        Ok(program)
    }

    pub(super) fn create(&self, context: &Context) -> opencl::Result<Program> {
        match self.form {
            Form::Spirv => Program::new(context, Code::Spirv(&self.code)),
            Form::Source => {
                Program::new(context, Code::Source(&String::from_utf8_lossy(&self.code)))
            }
            Form::Binary => Program::new(context, Code::Binary(&self.code)),
        }
    }
}

/// A submission, and the kernels that its program will hold.
pub(super) struct Prepared {
    pub submission: Submission,
    pub kernels: Vec<StoredKernel>,
    /// What the program calls them.
    pub names: Vec<String>,
}

impl Recipe {
    pub fn new(choice: &Choice, values: Values, options: &str) -> Self {
        Self {
            unit: choice.unit.clone(),
            route: choice.route(),
            values,
            options: options.into(),
        }
    }

    pub fn driver_options(&self, toolchain: &Toolchain) -> Result<String> {
        let device = &toolchain.device;
        let mut options =
            DpcppOptions::of(&self.unit.image, device)?.for_driver(device, self.route);
        if self.route == Route::Source {
            append(&mut options, &toolchain.target.options());
        }
        append(&mut options, &self.options);
        Ok(options)
    }

    /// The key on disk of each of `symbols`: all that changes its code, and nothing about its
    /// neighbours, its name or the constants that it does not read.
    pub fn keys<'a>(
        &self,
        toolchain: &Toolchain,
        symbols: impl IntoIterator<Item = &'a str>,
    ) -> Result<Vec<Key>> {
        let lowering = (self.route == Route::Source).then_some((lower::VERSION, &toolchain.target));
        let how = format!(
            "{KEY_VERSION} {} {lowering:?} {}",
            self.route,
            self.driver_options(toolchain)?
        );
        let properties = self.unit.properties()?;
        let key = |symbol: &str| {
            let facts = self.unit.facts(symbol)?;
            let name = if self.route == Route::Native {
                symbol
            } else {
                ""
            };
            let fixed = [
                toolchain.fingerprint.as_ref(),
                how.as_bytes(),
                facts.digest.as_ref(),
                name.as_bytes(),
            ];
            let values = facts
                .spec_ids
                .iter()
                .map(|id| self.values.leaf(properties, *id).unwrap_or_default());
            Ok(Key::of(fixed.into_iter().chain(values)))
        };
        symbols.into_iter().map(key).collect()
    }

    /// The code for `kernels` and nothing else. Of kernels with equal code it holds one.
    pub fn prepare(&self, toolchain: &Toolchain, kernels: &[&Choice]) -> Result<Prepared> {
        let mut symbols: Vec<&str> = kernels.iter().map(|kernel| kernel.symbol()).collect();
        if self.route == Route::Native {
            symbols.extend(self.unit.image.kernels().iter().map(|symbol| &**symbol));
        }
        let mut distinct: Vec<_> = self
            .keys(toolchain, symbols.iter().copied())?
            .into_iter()
            .zip(symbols)
            .collect();
        distinct.sort_by_key(|(key, _)| *key);
        distinct.dedup_by_key(|(key, _)| *key);
        let symbols: Vec<&str> = distinct.iter().map(|(_, symbol)| *symbol).collect();

        let slice = || self.specialized(|module| module.slice(&symbols));
        let mut lowered = HashMap::new();
        let (form, code) = match self.route {
            Route::Native => (Form::Binary, self.unit.image.code()?),
            Route::Spirv => (Form::Spirv, slice()?.bytes().clone()),
            Route::Source => {
                let program =
                    lower::to_opencl_c(&slice()?, &toolchain.target).map_err(|cause| {
                        Error::Lower {
                            kernels: describe(kernels),
                            cause,
                        }
                    })?;
                lowered.extend(
                    program
                        .kernels
                        .into_iter()
                        .map(|entry| (entry.symbol.clone(), entry)),
                );
                (Form::Source, program.source.into())
            }
        };
        let mut names = Vec::new();
        let stored = distinct.into_iter().map(|(key, symbol)| {
            let (name, variables) = lowered
                .remove(symbol)
                .map_or((symbol.into(), Vec::new()), |entry| {
                    (entry.name, entry.variables)
                });
            let globals = self
                .unit
                .facts(symbol)?
                .globals
                .iter()
                .map(|global| global.name.clone())
                .collect();
            names.push(name.clone());
            let launch = serde_json::to_value(Entry {
                name,
                globals,
                variables,
            })
            .expect("every map key is a string");
            Ok(StoredKernel {
                key,
                symbol: symbol.into(),
                launch,
            })
        });
        Ok(Prepared {
            kernels: stored.collect::<Result<_>>()?,
            names,
            submission: Submission {
                form,
                code,
                options: self.driver_options(toolchain)?,
            },
        })
    }

    /// The part of the SPIR-V that `select` gives, with the constants' values in place of their
    /// ids, which every driver takes.
    pub fn specialized(
        &self,
        select: impl FnOnce(&Module) -> spirv::Result<Module>,
    ) -> Result<Module> {
        let properties = self.unit.properties()?;
        self.unit.spirv(|whole| {
            let module = select(whole)?;
            let constants = module.spec_constants();
            let value = |id| Some((id, self.values.leaf(properties, id)?));
            let values: Vec<_> = constants
                .iter()
                .filter_map(|constant| value(constant.id))
                .collect();
            if constants.is_empty() {
                Ok(module)
            } else {
                module.specialize(&values)
            }
        })
    }

    fn identity(&self) -> (*const Unit, Route, Option<&Values>, &str) {
        // Native code reads its constants from a buffer, so one program serves all values.
        let values = (self.route != Route::Native).then_some(&self.values);
        (Arc::as_ptr(&self.unit), self.route, values, &self.options)
    }
}

impl PartialEq for Recipe {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Recipe {}

impl Hash for Recipe {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

/// Names kernels in a message: `kernel A`, or `kernels A, B, C and 2 more`.
pub(super) fn describe(kernels: &[&Choice]) -> String {
    let named: Vec<_> = kernels
        .iter()
        .take(NAMED_KERNELS)
        .map(|choice| choice.kernel().to_string())
        .collect();
    match (kernels.len(), named.join(", ")) {
        (1, one) => format!("kernel {one}"),
        (..=NAMED_KERNELS, all) => format!("kernels {all}"),
        (count, some) => format!("kernels {some} and {} more", count - NAMED_KERNELS),
    }
}
