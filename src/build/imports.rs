//! Links into an image what it imports from other images and from DPC++'s device libraries.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use super::needed::{self, Needed};
use super::unit::{Facts, Unit};
use super::{Error, Result, lock};
use crate::image::{Binary, DEVICE_LIBRARIES, Format, Image, Kernel, demangle};
use crate::spirv::Module;

/// This device library reports through DPC++'s runtime. Drivers and our lowering have their own.
const ASSERT_LIBRARY: &str = "cassert";
const DEVICE_LIBRARY_PREFIX: &str = "__devicelib_";
const ASSERT_PREFIX: &str = "__devicelib_assert_";

/// Marks the `bfloat16` library that only some Intel GPUs can run. Its twin runs anywhere.
const NATIVE_BFLOAT16: u32 = 1;

/// Remembers the search for each symbol and library.
#[derive(Default)]
pub(super) struct Imports {
    exporters: Mutex<HashMap<String, Option<Arc<Image>>>>,
    needed: OnceLock<Vec<Needed>>,
    needed_binaries: OnceLock<Vec<Binary>>,
    device_libraries: [OnceLock<Option<Module>>; DEVICE_LIBRARIES.len()],
}

impl Imports {
    /// Links what can be found. What cannot matters only to kernels that reach it.
    pub fn link(&self, image: &Arc<Image>, binaries: &[Binary]) -> Result<Unit> {
        if image.format() != Format::Spirv {
            return Ok(Unit::new(image.clone(), None, Vec::new()));
        }
        let mut images = vec![image.clone()];
        let mut modules = Vec::new();
        let mut library_mask = 0;
        while let Some(next) = images.get(modules.len()).cloned() {
            modules.push(next.module()?);
            library_mask |= next.properties()?.devicelib_mask;
            for symbol in &next.properties()?.imports {
                if !images.iter().any(|image| exports(image, symbol)) {
                    images.extend(self.exporter(symbol, binaries));
                }
            }
        }
        let module = modules.remove(0);
        let libraries: Vec<_> = modules
            .iter()
            .chain(self.device_libraries(library_mask, binaries))
            .collect();
        let module = match libraries.is_empty() {
            true => module,
            false => module
                .link(&libraries)
                .map_err(|error| image.spirv_error(error))?,
        };
        Ok(Unit::new(image.clone(), Some(module), images.split_off(1)))
    }

    /// Fails if the kernel reaches an import that is not the driver's to supply.
    pub fn check(kernel: &Kernel, unit: &Unit, facts: &Facts) -> Result<()> {
        for symbol in facts.usage.iter().flat_map(|usage| &usage.imports) {
            let imports = |image: &Arc<Image>| {
                image.properties().is_ok_and(|properties| {
                    properties.imports.iter().any(|import| **import == **symbol)
                })
            };
            let help = if symbol.starts_with(ASSERT_PREFIX) {
                continue;
            } else if symbol.starts_with(DEVICE_LIBRARY_PREFIX) {
                "add the folder with DPC++'s libsycl-fallback-*.spv to LD_LIBRARY_PATH, or link \
                 without -fsycl-device-lib-jit-link"
            } else if imports(&unit.image) || unit.linked.iter().any(imports) {
                "name the library that defines it as well"
            } else {
                continue;
            };
            return Err(Error::Unresolved {
                kernel: kernel.to_string(),
                symbol: demangle(symbol),
                help,
            });
        }
        Ok(())
    }

    fn exporter(&self, symbol: &str, binaries: &[Binary]) -> Option<Arc<Image>> {
        let search = || {
            find_exporter(symbol, binaries)
                .or_else(|| find_exporter(symbol, self.needed_binaries(binaries)))
        };
        if let Some(known) = lock(&self.exporters).get(symbol) {
            return known.clone();
        }
        let found = search();
        lock(&self.exporters).insert(symbol.into(), found.clone());
        found
    }

    fn needed(&self, binaries: &[Binary]) -> impl Iterator<Item = &PathBuf> {
        let needed = self
            .needed
            .get_or_init(|| needed::needed_libraries(binaries.iter().map(Binary::path)));
        needed.iter().filter_map(|library| library.path.as_ref())
    }

    fn needed_binaries(&self, binaries: &[Binary]) -> &[Binary] {
        let open = || {
            self.needed(binaries)
                .filter_map(|path| Binary::open(path).ok())
                .collect()
        };
        self.needed_binaries.get_or_init(open)
    }

    /// DPC++ keeps them beside `libsycl`. A copy beside the file or on the library path serves too.
    fn device_libraries(&self, mask: u32, binaries: &[Binary]) -> impl Iterator<Item = &Module> {
        let load = move |name| {
            let files = self
                .needed(binaries)
                .map(PathBuf::as_path)
                .chain(binaries.iter().map(Binary::path));
            let folders = files
                .filter_map(|file| Some(file.parent()?.to_owned()))
                .chain(needed::library_path());
            let mut paths =
                folders.map(|folder| folder.join(format!("libsycl-fallback-{name}.spv")));
            paths.find_map(|path| Binary::open(path).ok()?.images().first()?.module().ok())
        };
        let libraries = DEVICE_LIBRARIES
            .into_iter()
            .zip(&self.device_libraries)
            .enumerate();
        let wanted = libraries
            .filter(move |(bit, (name, _))| mask >> bit & 1 == 1 && *name != ASSERT_LIBRARY);
        wanted.filter_map(move |(_, (name, cell))| cell.get_or_init(|| load(name)).as_ref())
    }
}

fn find_exporter(symbol: &str, binaries: &[Binary]) -> Option<Arc<Image>> {
    let images = binaries.iter().flat_map(Binary::images);
    // Most exports are in images without kernels, and trying those first spares decoding the rest.
    let (libraries, others): (Vec<_>, Vec<_>) =
        images.partition(|image| image.kernels().is_empty());
    let portable = |image: &Image| {
        image
            .properties()
            .is_ok_and(|properties| properties.bfloat16_library != Some(NATIVE_BFLOAT16))
    };
    libraries
        .into_iter()
        .chain(others)
        .find(|image| exports(image, symbol) && image.format() == Format::Spirv && portable(image))
        .cloned()
}

fn exports(image: &Image, symbol: &str) -> bool {
    image
        .properties()
        .is_ok_and(|properties| properties.exports.iter().any(|export| **export == *symbol))
}
