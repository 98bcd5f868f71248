//! Fills DPC++'s cache: whole images, under the keys that its runtime will look for.

use std::sync::Arc;

use bytes::Bytes;
use indexmap::IndexMap;

use super::report::Outcome;
use super::{Compiler, Failure, Piece, Plan, Task, build_retrying};
use crate::build::options::DpcppOptions;
use crate::build::recipe::Recipe;
use crate::build::route::{has_baked_constants, is_native, rank};
use crate::build::unit::Unit;
use crate::build::{
    Catalog, Choice, Constants, Form, Result, Route, RouteChoice, Submission, needed_libraries,
};
use crate::cache;
use crate::cache::sycl::{Source, SyclCache};
use crate::image::{Binary, Format, Image};
use crate::opencl::{DeviceInfo, DeviceKind};
use crate::spirv::Module;

/// What an application's files say about the process that will read the cache.
#[derive(Default)]
pub(super) struct Application {
    /// DPC++ 2022 shortens the device's version and 2024 does not. For 2023 both are written.
    short_version: bool,
    only_short_version: bool,
    /// A native image of each file that has any for the device.
    native: Vec<Bytes>,
}

/// Builds as the application's process would. Once Intel's CPU driver has loaded code for an older
/// instruction set it builds for that one, and rejects any binary for a newer one.
struct AfterNative<'a> {
    compiler: &'a mut dyn Compiler,
    native: &'a [Bytes],
}

impl Compiler for AfterNative<'_> {
    fn build(&mut self, submission: &Submission, kernels: &[String]) -> Result<Bytes, Failure> {
        for image in self.native {
            // One that does not load changes nothing, and its own task reports it.
            self.compiler
                .build(&Submission::binary(image.clone(), ""), &[])
                .ok();
        }
        self.compiler.build(submission, kernels)
    }
}

impl Application {
    pub fn of(catalog: &Catalog, device: &DeviceInfo) -> Result<Self> {
        let needed = needed_libraries(catalog.binaries().iter().map(Binary::path));
        let loads = |name: &str| needed.iter().any(|library| library.name == name);
        let only_short_version = loads("libsycl.so.5");
        let native = catalog.binaries().iter().filter_map(|binary| {
            let native = binary
                .images()
                .iter()
                .filter(|image| is_native(image, device));
            native.min_by_key(|image| image.size())
        });
        Ok(Self {
            short_version: only_short_version || loads("libsycl.so.6"),
            only_short_version,
            native: native.map(|image| image.code()).collect::<Result<_, _>>()?,
        })
    }

    /// What makes an application use `cache`, on the backend and the kind of device it is for.
    pub fn environment(&self, cache: &SyclCache, device: &DeviceInfo) -> IndexMap<String, String> {
        let kind = match device.kind {
            DeviceKind::Cpu => "opencl:cpu",
            DeviceKind::Gpu => "opencl:gpu",
            DeviceKind::Other => "opencl:*",
        };
        let selector = if self.only_short_version {
            "SYCL_DEVICE_FILTER"
        } else {
            "ONEAPI_DEVICE_SELECTOR"
        };
        let root = cache.root().to_string_lossy();
        let variables = [
            ("SYCL_CACHE_PERSISTENT", "1"),
            ("SYCL_CACHE_DIR", &root),
            (selector, kind),
        ];
        variables
            .map(|(name, value)| (name.into(), value.into()))
            .into()
    }

    fn names(&self, device: &DeviceInfo) -> impl Iterator<Item = String> {
        let [full, short] = dpcpp_device_names(device);
        (!self.only_short_version)
            .then_some(full)
            .into_iter()
            .chain(self.short_version.then_some(short))
    }
}

/// What DPC++'s cache calls `device`: today, and up to the 2022 releases.
pub fn dpcpp_device_names(device: &DeviceInfo) -> [String; 2] {
    let number = device.version.split(' ').nth(1).unwrap_or_default();
    [&device.version, number].map(|version| {
        [
            &device.platform,
            &device.name,
            version,
            &device.driver_version,
        ]
        .join("/")
    })
}

/// One binary, and every key that it is right for.
struct Variant {
    recipe: Recipe,
    is_default: bool,
    sources: Vec<Source>,
}

impl Plan<'_> {
    pub(super) fn dpcpp_tasks(&self) -> Result<Vec<Task>> {
        let mut images: IndexMap<_, Piece> = IndexMap::new();
        for (index, kernel) in self.order.kernels.iter().enumerate() {
            for image in self.loaded_images(kernel.images()) {
                let piece = images.entry(Arc::as_ptr(image));
                piece
                    .or_insert_with(|| Piece::new(image, Vec::new(), image.size()))
                    .kernels
                    .push(index);
            }
        }
        let (mut pieces, mut refused) = (Vec::new(), Vec::new());
        for piece in images.into_values() {
            let checked = self
                .consider(&piece)
                .and_then(|choice| choice.values(self.order.constants));
            self.order.catalog.forget(&piece.image);
            match checked {
                Ok(_) => pieces.push(piece),
                Err(error) => refused.push((piece, error)),
            }
        }
        let pieces = self.take_shard(pieces, refused)?.into_iter();
        Ok(pieces
            .map(|piece| Task {
                image: piece.image.clone(),
                pieces: vec![piece],
            })
            .collect())
    }

    /// Those of a kernel's images that DPC++ may load. It prefers native code, unless a constant
    /// has been set.
    fn loaded_images<'i>(&self, images: &'i [Arc<Image>]) -> impl Iterator<Item = &'i Arc<Image>> {
        let rank = |image: &Arc<Image>| rank(image, self.order.device, RouteChoice::Auto);
        let best = images.iter().map(rank).min();
        let has_constants = |image: &Image| {
            image
                .properties()
                .is_ok_and(|properties| !properties.spec_constants.is_empty())
        };
        images.iter().filter(move |image| {
            Some(rank(image)) == best
                || has_baked_constants(image) && is_native(image, self.order.device)
                || image.format() == Format::Spirv && has_constants(image)
        })
    }

    fn consider(&self, piece: &Piece) -> Result<Choice> {
        let route = match piece.image.format() {
            Format::Spirv => RouteChoice::Spirv,
            _ => RouteChoice::Auto,
        };
        let kernel = &self.order.kernels[piece.kernels[0]];
        self.order
            .catalog
            .consider(kernel, &piece.image, self.order.device, route)
    }

    pub(super) fn build_dpcpp(
        &self,
        cache: &SyclCache,
        piece: &Piece,
        compiler: &mut dyn Compiler,
    ) -> Result<(), cache::Error> {
        let variants = match self.variants(piece) {
            Ok(variants) => variants,
            Err(error) => {
                self.settle(piece, Outcome::of(&error));
                Vec::new()
            }
        };
        for variant in variants {
            match self.binary(cache, &variant, compiler) {
                Ok((binary, outcome)) => {
                    for source in &variant.sources {
                        if cache.find(source).is_none_or(|stored| stored != binary) {
                            cache.write(source, &binary)?;
                        }
                    }
                    self.settle(piece, outcome);
                }
                Err(outcome) => self.settle(piece, outcome),
            }
        }
        Ok(())
    }

    /// A kernel that takes no `kernel_handler` is looked up without the constants, and one that
    /// does with all of them, even if none was set.
    fn variants(&self, piece: &Piece) -> Result<Vec<Variant>> {
        let choice = self.consider(piece)?;
        let options = DpcppOptions::of(&piece.image, self.order.device)?;
        let options = Bytes::from(options.compile + &options.link);
        let image = linked_code(&choice.unit)?;
        let (defaults, given) = (
            choice.values(&Constants::new())?,
            choice.values(self.order.constants)?,
        );
        let sources = |constants: &[&[u8]]| {
            let devices = self.application.names(self.order.device);
            let source = |device: &str, constants: &[u8]| Source {
                device: device.to_owned().into(),
                options: options.clone(),
                constants: Bytes::copy_from_slice(constants),
                image: image.clone(),
            };
            devices
                .flat_map(|device| {
                    constants
                        .iter()
                        .map(move |constants| source(&device, constants))
                })
                .collect()
        };
        let mut variants = vec![Variant {
            sources: sources(&[&[], defaults.bytes()]),
            is_default: true,
            recipe: Recipe::new(&choice, defaults.clone(), ""),
        }];
        if given != defaults {
            let sources = sources(&[given.bytes()]);
            variants.push(Variant {
                sources,
                is_default: false,
                recipe: Recipe::new(&choice, given, ""),
            });
        }
        Ok(variants)
    }

    /// A binary that has just been seen to load: the cache's own if it has one, or else a new one.
    fn binary(
        &self,
        cache: &SyclCache,
        variant: &Variant,
        compiler: &mut dyn Compiler,
    ) -> Result<(Bytes, Outcome), Outcome> {
        let whole = self
            .whole_image(variant)
            .map_err(|error| Outcome::of(&error))?;
        let image = &variant.recipe.unit.image;
        let kernels: Vec<String> = image
            .kernels()
            .iter()
            .map(|symbol| symbol.to_string())
            .collect();
        let mut compiler = AfterNative {
            compiler,
            native: &self.application.native,
        };
        let load = |compiler: &mut AfterNative, binary: Bytes| {
            let loading = Submission::binary(binary.clone(), &whole.options);
            build_retrying(compiler, &loading, &kernels).map(|_| binary)
        };
        if let Some(stored) = variant.sources.iter().find_map(|source| cache.find(source))
            && let Ok(binary) = load(&mut compiler, stored.into())
        {
            return Ok((binary, Outcome::Cached));
        }
        let binary = build_retrying(&mut compiler, &whole, &kernels)?;
        Ok((load(&mut compiler, binary)?, Outcome::Built))
    }

    fn whole_image(
        &self,
        Variant {
            recipe, is_default, ..
        }: &Variant,
    ) -> Result<Submission> {
        let (form, code) = match recipe.route {
            Route::Native => (Form::Binary, recipe.unit.image.code()?),
            _ if *is_default => (
                Form::Spirv,
                recipe.unit.spirv(|module| Ok(module.bytes().clone()))?,
            ),
            _ => (
                Form::Spirv,
                recipe
                    .specialized(|module| Module::parse(module.bytes().clone()))?
                    .bytes()
                    .clone(),
            ),
        };
        Ok(Submission {
            form,
            code,
            options: recipe.driver_options(&self.toolchain)?,
        })
    }
}

/// The images that DPC++ would link, in the order of their first entries' names.
fn linked_code(unit: &Unit) -> Result<Bytes> {
    let mut images: Vec<_> = [&unit.image].into_iter().chain(&unit.linked).collect();
    images.sort_by_key(|image| image.first_entry());
    let code: Result<Vec<_>, _> = images.iter().map(|image| image.code()).collect();
    Ok(code?.concat().into())
}
