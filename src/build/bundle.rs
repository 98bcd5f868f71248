//! Kernel bundles, as in SYCL: sets of images in the input, object or executable state.

use std::sync::Arc;
use std::time::Instant;

use super::recipe::{Recipe, describe};
use super::{
    Builder, Built, Catalog, Choice, Constants, Error, Launchable, Origin, Result, Route, Value,
    constants,
};
use crate::cache::{Key, StoredKernel};
use crate::image::{Binary, Image, Kernel};
use crate::opencl::Program;

/// The state of code that can still be given constants.
#[derive(Clone, Debug)]
pub struct Input;

/// The state of code that is compiled, and can be linked.
#[derive(Clone, Debug)]
pub struct Object {
    program: Program,
    kernels: Arc<[StoredKernel]>,
}

/// The state of code that can be launched.
#[derive(Clone, Debug)]
pub struct Executable(Arc<Built>);

/// Kernels of one or more images, all in one state.
#[derive(Clone, Debug)]
pub struct Bundle<State> {
    parts: Vec<Part<State>>,
}

/// The kernels that a bundle has of one image.
#[derive(Clone, Debug)]
struct Part<State> {
    recipe: Recipe,
    kernels: Vec<Choice>,
    /// In the order of `kernels`. They are fixed once the input state is left.
    keys: Vec<Key>,
    state: State,
}

impl<State: Clone> Bundle<State> {
    /// Its kernels.
    pub fn kernels(&self) -> impl Iterator<Item = &Kernel> {
        self.parts
            .iter()
            .flat_map(|part| &part.kernels)
            .map(Choice::kernel)
    }

    /// Its images.
    pub fn images(&self) -> impl Iterator<Item = &Arc<Image>> {
        self.parts.iter().map(|part| &part.recipe.unit.image)
    }

    /// The bytes of a constant's value, in the first image that has it.
    pub fn constant(&self, name: &str) -> Option<&[u8]> {
        self.parts.iter().find_map(|part| {
            let constant = constants::find(part.recipe.unit.properties().ok()?, name).ok()??;
            part.recipe.values.bytes().get(constants::extent(constant))
        })
    }

    /// All the images of `bundles`, each once. It builds and caches nothing.
    pub fn join<'a>(bundles: impl IntoIterator<Item = &'a Self>) -> Self
    where
        State: 'a,
    {
        let mut parts: Vec<Part<State>> = Vec::new();
        for part in bundles.into_iter().flat_map(|bundle| &bundle.parts) {
            let covers = |held: &Part<State>| {
                held.recipe == part.recipe
                    && part
                        .kernels
                        .iter()
                        .all(|kernel| held.position(kernel.kernel()).is_some())
            };
            if !parts.iter().any(covers) {
                parts.push(part.clone());
            }
        }
        Self { parts }
    }
}

impl<State> Part<State> {
    fn position(&self, kernel: &Kernel) -> Option<usize> {
        self.kernels
            .iter()
            .position(|choice| choice.symbol() == kernel.symbol())
    }

    fn with<Next>(&self, recipe: Recipe, keys: Vec<Key>, state: Next) -> Part<Next> {
        Part {
            recipe,
            kernels: self.kernels.clone(),
            keys,
            state,
        }
    }
}

impl Bundle<Input> {
    /// The images that hold `kernels` for the builder's device, with every kernel in them that
    /// the device can run.
    pub fn new(builder: &Builder, catalog: &Catalog, kernels: &[Kernel]) -> Result<Self> {
        let (device, route) = (&builder.toolchain.device, builder.route());
        let mut parts: Vec<Part<Input>> = Vec::new();
        for kernel in kernels {
            let choice = catalog.choose(kernel, device, route, None)?;
            let recipe = Recipe::new(&choice, choice.values(&Constants::new())?, "");
            if parts.iter().any(|part| part.recipe == recipe) {
                continue;
            }
            let in_image = |other: &&Kernel| {
                other
                    .images()
                    .iter()
                    .any(|image| Arc::ptr_eq(image, choice.image()))
            };
            let neighbours = catalog
                .binaries()
                .iter()
                .flat_map(Binary::kernels)
                .filter(in_image);
            let runnable = neighbours
                .filter_map(|other| catalog.consider(other, choice.image(), device, route).ok());
            let kernels = runnable
                .filter(|other| other.route() == choice.route())
                .collect();
            parts.push(Part {
                recipe,
                kernels,
                keys: Vec::new(),
                state: Input,
            });
        }
        Ok(Self { parts })
    }

    /// Keeps only `kernels`, so that nothing else is built.
    pub fn narrow(mut self, kernels: &[Kernel]) -> Self {
        for part in &mut self.parts {
            part.kernels.retain(|choice| {
                kernels
                    .iter()
                    .any(|kernel| kernel.symbol() == choice.symbol())
            });
        }
        self.parts.retain(|part| !part.kernels.is_empty());
        self
    }

    /// Sets a constant in every image that has it, which at least one must.
    pub fn set_constant(&mut self, name: &str, value: Value) -> Result<()> {
        let constants = Constants::from([(name.to_owned(), value)]);
        for part in &mut self.parts {
            part.recipe.values = part.kernels[0].change_values(&part.recipe.values, &constants)?;
        }
        let unknown = || {
            Error::Request(format!(
                "no image of the bundle has a constant called `{name}`"
            ))
        };
        self.constant(name).map(drop).ok_or_else(unknown)
    }

    /// One program for each image, through the caches. `options` follow the image's own.
    pub fn build(&self, builder: &Builder, options: &str) -> Result<Bundle<Executable>> {
        self.advance(options, |recipe, kernels| {
            let served = builder.obtain(recipe, vec![kernels.into()])?.remove(0);
            let state = Executable(served.deliver().clone());
            Ok((served.keys, state))
        })
    }

    /// One object for each image. Nothing is cached.
    pub fn compile(&self, builder: &Builder, options: &str) -> Result<Bundle<Object>> {
        self.advance(options, |recipe, kernels| {
            if recipe.route == Route::Native {
                return Err(Error::Request(format!(
                    "{} is native code, which is linked already\nhelp: build the bundle instead",
                    recipe.unit.image
                )));
            }
            let prepared = recipe.prepare(&builder.toolchain, kernels)?;
            let compile = || {
                let program = prepared.submission.create(builder.context())?;
                program
                    .compile(&prepared.submission.options)
                    .map(|()| program)
            };
            let program = builder.retrying(compile).map_err(|cause| Error::Build {
                kernels: describe(kernels),
                cause,
            })?;
            let keys = recipe.keys(
                &builder.toolchain,
                kernels.iter().map(|kernel| kernel.symbol()),
            )?;
            Ok((
                keys,
                Object {
                    program,
                    kernels: prepared.kernels.into(),
                },
            ))
        })
    }

    fn advance<Next>(
        &self,
        options: &str,
        step: impl Fn(&Recipe, &[&Choice]) -> Result<(Vec<Key>, Next)>,
    ) -> Result<Bundle<Next>> {
        let parts = self.parts.iter().map(|part| {
            let recipe = Recipe {
                options: options.into(),
                ..part.recipe.clone()
            };
            let (keys, state) = step(&recipe, &Vec::from_iter(&part.kernels))?;
            Ok(part.with(recipe, keys, state))
        });
        Ok(Bundle {
            parts: parts.collect::<Result<_>>()?,
        })
    }
}

impl Bundle<Object> {
    /// Links its objects into one program. Neither that nor its kernels are cached.
    pub fn link(&self, builder: &Builder, options: &str) -> Result<Bundle<Executable>> {
        let Some(first) = self.parts.first() else {
            return Ok(Bundle { parts: Vec::new() });
        };
        let started = Instant::now();
        let objects: Vec<_> = self
            .parts
            .iter()
            .map(|part| part.state.program.clone())
            .collect();
        let program = builder
            .retrying(|| Program::link(builder.context(), &objects, options))
            .map_err(|cause| {
                let kernels: Vec<_> = self.parts.iter().flat_map(|part| &part.kernels).collect();
                Error::Build {
                    kernels: describe(&kernels),
                    cause,
                }
            })?;
        let kernels: Vec<_> = self
            .parts
            .iter()
            .flat_map(|part| part.state.kernels.iter().cloned())
            .collect();
        let program = Built::new(program, &kernels, first.recipe.route, Origin::Miss, started);
        let state = Executable(Arc::new(program.without_kernel_cache()));
        let parts = self
            .parts
            .iter()
            .map(|part| part.with(part.recipe.clone(), part.keys.clone(), state.clone()));
        Ok(Bundle {
            parts: parts.collect(),
        })
    }
}

impl Bundle<Executable> {
    /// One of its kernels, ready to launch.
    pub fn kernel(&self, kernel: &Kernel) -> Result<Launchable> {
        let (part, index) = (self.parts.iter())
            .find_map(|part| Some((part, part.position(kernel)?)))
            .ok_or_else(|| Error::Request(format!("the bundle does not hold kernel {kernel}")))?;
        Launchable::new(&part.kernels[index], &part.state.0, part.keys[index], false)
    }
}
