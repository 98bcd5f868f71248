//! The files that kernels come from, and the choice among a kernel's images.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use super::imports::Imports;
use super::recipe::Recipe;
use super::route::{self, Route, RouteChoice};
use super::toolchain::Toolchain;
use super::unit::{Facts, Unit};
use super::{Constants, Error, Result, Values, constants, lock};
use crate::image::{Binary, Format, Image, Kernel, Mask};
use crate::opencl::DeviceInfo;
use crate::spirv::Module;
use crate::text::nearest;

/// Files whose images may import from one another. Each image is parsed and linked once.
pub struct Catalog {
    binaries: Vec<Binary>,
    imports: Imports,
    /// By the address of the image, which each entry keeps alive.
    units: Mutex<HashMap<usize, (Arc<Image>, LazyUnit)>>,
}

type LazyUnit = Arc<OnceLock<Result<Arc<Unit>>>>;

/// A kernel, and the image and route by which it reaches one device.
#[derive(Clone, Debug)]
pub struct Choice {
    kernel: Kernel,
    pub(super) unit: Arc<Unit>,
    pub(super) facts: Arc<Facts>,
    route: Route,
    sibling: Option<Arc<Unit>>,
}

impl Catalog {
    /// Imports are looked for in `binaries`, then in the shared libraries that those need.
    pub fn new(binaries: Vec<Binary>) -> Self {
        Self {
            binaries,
            imports: Imports::default(),
            units: Mutex::default(),
        }
    }

    /// The files.
    pub fn binaries(&self) -> &[Binary] {
        &self.binaries
    }

    /// Does the work on `kernel` that needs no device, so that it can overlap with loading the
    /// driver. Gives its first SPIR-V image, if it has one, and that image's linked module.
    pub fn prepare(&self, kernel: &Kernel) -> Result<Option<(Arc<Image>, Arc<Module>)>> {
        let Some(image) = first_spirv(kernel) else {
            return Ok(None);
        };
        let unit = self.unit(image)?;
        unit.facts(kernel.symbol())?;
        Ok(unit.module.clone().map(|module| (image.clone(), module)))
    }

    /// Checks that each name is that of a constant in some image.
    pub fn check_constants<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Result<()> {
        let images = self.binaries.iter().flat_map(Binary::images);
        let known = images
            .filter_map(|image| image.properties().ok())
            .flat_map(|properties| &properties.spec_constants);
        let mut names = names.into_iter();
        let Some(unknown) = names.find(|name| {
            !known
                .clone()
                .any(|constant| constants::is_named(constant, name))
        }) else {
            return Ok(());
        };
        let help = match (
            nearest(unknown, known.clone().map(|constant| &*constant.name)),
            known.count(),
        ) {
            (Some(near), _) => format!("did you mean `{near}`?"),
            (None, 0) => "these files have none".into(),
            (None, _) => "`offload inspect` lists the constants".into(),
        };
        Err(Error::Request(format!(
            "no specialization constant is called `{unknown}`\nhelp: {help}"
        )))
    }

    /// The first of the kernel's images that suits `device`, native ones first, or else why the
    /// most promising one does not. `image` allows only the image with that index.
    pub fn choose(
        &self,
        kernel: &Kernel,
        device: &DeviceInfo,
        route: RouteChoice,
        image: Option<usize>,
    ) -> Result<Choice> {
        self.choose_where(kernel, device, route, image, |_| Ok(()))
    }

    /// Like [`choose`](Self::choose), and also finds what only lowering the kernel would.
    pub fn check(
        &self,
        kernel: &Kernel,
        device: &DeviceInfo,
        route: RouteChoice,
    ) -> Result<Choice> {
        self.choose_where(kernel, device, route, None, |choice| {
            if choice.route == Route::Source {
                let recipe = Recipe::new(choice, choice.values(&Constants::new())?, "");
                recipe.prepare(&Toolchain::new(device), &[choice])?;
            }
            Ok(())
        })
    }

    pub(super) fn choose_where(
        &self,
        kernel: &Kernel,
        device: &DeviceInfo,
        route: RouteChoice,
        index: Option<usize>,
        test: impl Fn(&Choice) -> Result<()>,
    ) -> Result<Choice> {
        let mut images: Vec<_> = kernel.images().iter().collect();
        images.retain(|image| index.is_none_or(|index| image.index() == index));
        images.sort_by_key(|image| route::rank(image, device, route));
        let mut first_refusal = None;
        for image in images {
            match self
                .consider(kernel, image, device, route)
                .and_then(|choice| test(&choice).map(|()| choice))
            {
                Ok(choice) => return Ok(choice),
                Err(error) if error.is_bad_input() => return Err(error),
                Err(error) => first_refusal.get_or_insert(error),
            };
        }
        Err(first_refusal.unwrap_or_else(|| {
            let indices: Vec<_> = kernel
                .images()
                .iter()
                .map(|image| image.index().to_string())
                .collect();
            Error::Request(format!(
                "kernel {kernel} is not in image {}\nhelp: it is in {}",
                index.unwrap_or_default(),
                indices.join(", ")
            ))
        }))
    }

    pub(super) fn consider(
        &self,
        kernel: &Kernel,
        image: &Arc<Image>,
        device: &DeviceInfo,
        route: RouteChoice,
    ) -> Result<Choice> {
        let unsupported = |reason| Error::Unsupported {
            kernel: kernel.to_string(),
            device: device.name.clone(),
            reason,
        };
        route::check_format(image, device, route).map_err(unsupported)?;
        route::check_requirements(image.properties()?, device).map_err(unsupported)?;
        let unit = self.unit(image)?;
        let facts = unit.facts(kernel.symbol())?;
        let route =
            route::pick(&unit, kernel.symbol(), &facts, device, route)?.map_err(unsupported)?;
        Imports::check(kernel, &unit, &facts)?;
        let sibling = first_spirv(kernel).filter(|_| route == Route::Native);
        Ok(Choice {
            kernel: kernel.clone(),
            unit,
            facts,
            route,
            sibling: sibling.map(|image| self.unit(image)).transpose()?,
        })
    }

    pub(super) fn unit(&self, image: &Arc<Image>) -> Result<Arc<Unit>> {
        let cell = lock(&self.units)
            .entry(Arc::as_ptr(image).addr())
            .or_insert_with(|| (image.clone(), Arc::default()))
            .1
            .clone();
        cell.get_or_init(|| self.imports.link(image, &self.binaries).map(Arc::new))
            .clone()
    }

    /// The SPIR-V of one of the files' images, with its imports linked.
    pub fn module(&self, image: &Arc<Image>) -> Result<Arc<Module>> {
        match &self.unit(image)?.module {
            Some(module) => Ok(module.clone()),
            None => Ok(image.module()?.into()),
        }
    }

    /// Frees what was kept of an image, as a library's images together may not fit in memory.
    pub fn forget(&self, image: &Arc<Image>) {
        lock(&self.units).remove(&Arc::as_ptr(image).addr());
    }
}

fn first_spirv(kernel: &Kernel) -> Option<&Arc<Image>> {
    kernel
        .images()
        .iter()
        .find(|image| image.format() == Format::Spirv)
}

impl Choice {
    /// The kernel.
    pub fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    /// The kernel's symbol.
    pub fn symbol(&self) -> &str {
        self.kernel.symbol()
    }

    /// The image that is built.
    pub fn image(&self) -> &Arc<Image> {
        &self.unit.image
    }

    /// How the image reaches the driver.
    pub fn route(&self) -> Route {
        self.route
    }

    /// Which of the kernel's parameters that image has eliminated.
    pub fn mask(&self) -> Option<&Mask> {
        self.unit.image.properties().ok()?.mask(self.symbol())
    }

    /// The kernel's SPIR-V with its imports linked: that of the image, or else of its sibling.
    pub fn module(&self) -> Option<&Module> {
        self.typed()?.module.as_deref()
    }

    /// For a native image, a SPIR-V image of the same kernel. Its mask may be another.
    pub fn sibling(&self) -> Option<&Arc<Image>> {
        self.sibling.as_ref().map(|unit| &unit.image)
    }

    /// The image's constants with those of `constants` set that it has.
    pub fn values(&self, constants: &Constants) -> Result<Values> {
        let defaults = Values(self.unit.properties()?.spec_defaults.clone());
        self.change_values(&defaults, constants)
    }

    pub(super) fn change_values(&self, values: &Values, constants: &Constants) -> Result<Values> {
        values.with(&self.unit, self.typed(), constants)
    }

    fn typed(&self) -> Option<&Unit> {
        match self.route {
            Route::Native => self.sibling.as_deref(),
            _ => Some(&self.unit),
        }
    }
}
