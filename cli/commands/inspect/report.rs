//! What `inspect` reports.

use indexmap::IndexMap;
use offload::image::{self, Binary, Compression, Format, Image, Kernel};
use offload::spirv::{self, Module};
use rustc_hash::{FxHashMap, FxHashSet};
use schemars::JsonSchema;
use serde::Serialize;

use super::constants::{self, Constant};
use super::detail::Detail;
use crate::input::{Selection, map_images};

/// What was asked for.
pub struct Scope<'a> {
    pub binaries: &'a [Binary],
    pub selected: Option<&'a Selection>,
    pub summary: bool,
    pub detailed: bool,
}

/// The device code of some files.
#[derive(Serialize, JsonSchema)]
pub struct Report<'a> {
    /// One for each argument that could be opened. A folder, zip or archive is one.
    pub files: Vec<File<'a>>,
}

/// The device code of one file.
#[derive(Serialize, JsonSchema)]
pub struct File<'a> {
    /// As it was given.
    pub path: String,
    /// The totals for each target.
    pub targets: Vec<Target<'a>>,
    /// In file order, without the bad ones. Absent with `--summary`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub images: Option<Vec<ImageReport<'a>>>,
    /// The bad images, and other damage.
    pub errors: Vec<String>,
    /// Those errors that only came to light when an image was read.
    #[serde(skip)]
    pub damage: Vec<image::Error>,
}

/// The totals for one target in one file.
#[derive(Default, Serialize, JsonSchema)]
pub struct Target<'a> {
    /// Such as `spir64`.
    pub target: &'a str,
    /// How many images it has.
    pub images: usize,
    /// How many of them are compressed.
    pub compressed: usize,
    /// How many kernels. One symbol in several images is one kernel.
    pub kernels: usize,
    /// Bytes of code, decompressed.
    pub size: u64,
}

/// One image.
#[derive(Serialize, JsonSchema)]
pub struct ImageReport<'a> {
    /// Its place in the file, from 0.
    pub index: usize,
    /// The file that holds it, in an archive, zip or folder.
    pub member: Option<&'a str>,
    /// What it was compiled for.
    pub target: &'a str,
    /// The processor that it was compiled for, where it names one.
    pub arch: Option<&'a str>,
    /// What the code is.
    pub format: Format,
    /// How it is compressed in the file.
    pub compression: Option<Compression>,
    /// Bytes of code, decompressed.
    pub size: u64,
    /// The options recorded for compiling it at run time.
    pub compile_options: &'a str,
    /// The options recorded for linking it at run time.
    pub link_options: &'a str,
    /// Its kernels.
    pub kernels: Vec<KernelReport<'a>>,
    /// Its specialization constants.
    pub spec_constants: Vec<Constant<'a>>,
    /// Every property, by set and key. Bits with no known meaning are `{bits, hex}`.
    pub properties: IndexMap<&'a str, IndexMap<&'a str, serde_json::Value>>,
}

/// One kernel of an image.
#[derive(Serialize, JsonSchema)]
pub struct KernelReport<'a> {
    /// Its name in the image.
    pub symbol: &'a str,
    /// Its demangled name.
    pub name: &'a str,
    /// A name that is unique in its file.
    pub short: &'a str,
    /// Eight hex digits from its symbol.
    pub id: String,
    /// How many parameters it has before elimination, unless neither a mask nor SPIR-V says.
    pub param_count: Option<usize>,
    /// The positions of the eliminated parameters, from 0.
    pub eliminated: Vec<usize>,
    /// Present with `--kernel`.
    #[serde(flatten)]
    pub detail: Option<Detail>,
}

impl<'a> Report<'a> {
    pub fn new(scope: &Scope<'a>) -> Self {
        let files = scope.binaries.iter().map(|binary| File::new(binary, scope));
        Self {
            files: files.collect(),
        }
    }
}

impl<'a> Scope<'a> {
    fn kernels(&self, image: &'a Image) -> impl Iterator<Item = &'a str> {
        let symbols = image.kernels().iter().map(|symbol| symbol.as_str());
        symbols.filter(|symbol| {
            self.selected
                .is_none_or(|selected| selected.contains(symbol))
        })
    }
}

impl<'a> File<'a> {
    fn new(binary: &'a Binary, scope: &Scope<'a>) -> Self {
        let images = binary.images().iter().map(|image| &**image);
        let images: Vec<&Image> = images
            .filter(|it| !scope.detailed || scope.kernels(it).next().is_some())
            .collect();
        let (mut reports, mut damage) = (Vec::new(), Vec::new());
        if !scope.summary {
            let kernels = binary
                .kernels()
                .iter()
                .map(|it| (it.symbol(), it))
                .collect();
            for report in map_images(&images, |image| {
                ImageReport::new(image, binary, &kernels, scope)
            }) {
                match report {
                    Ok(report) => reports.push(report),
                    Err(error) => damage.push(error),
                }
            }
            constants::share_types(reports.iter_mut().flat_map(|it| &mut it.spec_constants));
        }
        Self {
            path: binary.path().to_string_lossy().into_owned(),
            targets: totals(&images, scope),
            images: (!scope.summary).then_some(reports),
            errors: binary
                .errors()
                .iter()
                .chain(&damage)
                .map(ToString::to_string)
                .collect(),
            damage,
        }
    }
}

fn totals<'a>(images: &[&'a Image], scope: &Scope<'a>) -> Vec<Target<'a>> {
    let mut targets: IndexMap<&str, (Target, FxHashSet<&str>), rustc_hash::FxBuildHasher> =
        IndexMap::default();
    for &image in images {
        let (total, symbols) = targets.entry(image.target()).or_default();
        total.images += 1;
        total.compressed += usize::from(image.compression().is_some());
        total.size += image.size();
        symbols.extend(scope.kernels(image));
    }
    let totals = targets
        .into_iter()
        .map(|(target, (total, symbols))| Target {
            target,
            kernels: symbols.len(),
            ..total
        });
    totals.collect()
}

impl<'a> ImageReport<'a> {
    fn new(
        image: &'a Image,
        binary: &Binary,
        kernels: &FxHashMap<&str, &'a Kernel>,
        scope: &Scope<'a>,
    ) -> Result<Self, image::Error> {
        let module = image.verify()?;
        let reports = scope.kernels(image).map(|symbol| {
            let mut report = KernelReport::new(kernels[symbol], image, module.as_ref())?;
            if scope.detailed {
                let detail = Detail::new(
                    kernels[symbol],
                    image,
                    module.as_ref(),
                    binary,
                    scope.binaries,
                )?;
                report.param_count = detail
                    .parameters
                    .as_ref()
                    .map(Vec::len)
                    .or(report.param_count);
                report.detail = Some(detail);
            }
            Ok(report)
        });
        let mut properties: IndexMap<_, IndexMap<_, _>> = IndexMap::new();
        for set in image.property_sets()? {
            let decoded = set
                .properties
                .iter()
                .map(|it| (it.key.as_str(), it.decoded(&set.name)));
            properties
                .entry(set.name.as_str())
                .or_default()
                .extend(decoded);
        }
        Ok(Self {
            index: image.index(),
            member: image.member(),
            target: image.target(),
            arch: image.arch(),
            format: image.format(),
            compression: image.compression(),
            size: image.size(),
            compile_options: image.compile_options(),
            link_options: image.link_options(),
            kernels: reports.collect::<Result<_, image::Error>>()?,
            spec_constants: constants::of(image.properties()?, module.as_ref()),
            properties,
        })
    }
}

impl<'a> KernelReport<'a> {
    fn new(
        kernel: &'a Kernel,
        image: &Image,
        module: Option<&Module>,
    ) -> Result<Self, image::Error> {
        let mask = image.properties()?.mask(kernel.symbol());
        let param_count = match (
            mask,
            module
                .filter(|_| mask.is_none())
                .map(|it| it.parameter_count(kernel.symbol())),
        ) {
            (Some(mask), _) => Some(mask.len()),
            (None, None | Some(Err(spirv::Error::NoEntryPoint(_)))) => None,
            (None, Some(count)) => Some(count.map_err(|error| image.spirv_error(error))?),
        };
        Ok(Self {
            symbol: kernel.symbol(),
            name: kernel.name(),
            short: kernel.short(),
            id: kernel.id(),
            param_count,
            eliminated: mask.iter().flat_map(|mask| mask.eliminated()).collect(),
            detail: None,
        })
    }
}
