//! `offload extract`.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, anyhow, ensure};
use bytes::Bytes;
use bytesize::ByteSize;
use indexmap::IndexMap;
use offload::build::Catalog;
use offload::image::{self, Binary, Image, Kernel, write_syclbin};
use offload::lower::{self, Target};
use offload::spirv::Module;
use offload::text::{counted, escape};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;

use crate::exit::Exit;
use crate::input::{self, Inputs, Patterns, map_images};
use crate::output::Format;

/// With more files than this, the text report only counts them.
const FILES_LISTED: usize = 20;
const PAGE_SIZE: usize = 4096;

#[derive(clap::Args)]
#[command(
    after_help = "Files are called image-INDEX and kernel-ID, never by a name from the input."
)]
pub struct Args {
    /// Any file that `inspect` reads
    file: PathBuf,
    /// The folder to write into, which is made if it is missing
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// What to write
    #[arg(long = "as", value_enum, default_value_t = Form::Raw)]
    form: Form,
    /// Only from this image. Otherwise a kernel comes from its first SPIR-V image
    #[arg(long, value_name = "N")]
    image: Option<usize>,
    #[command(flatten)]
    patterns: Patterns,
    #[command(flatten)]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Form {
    /// Each image, decompressed; with --kernel, those that have the kernels
    Raw,
    /// Each kernel as SPIR-V, with only what it reaches
    Spirv,
    /// Each kernel as OpenCL C
    OpenclC,
    /// Each kernel as a SYCLBIN, which keeps its mask, constants and requirements
    Syclbin,
}

/// What `extract` wrote.
#[derive(Serialize, JsonSchema)]
pub struct Report {
    /// In the order of the images.
    files: Vec<Written>,
}

/// One file.
#[derive(Serialize, JsonSchema)]
pub struct Written {
    /// Where it is.
    path: String,
    /// Its bytes.
    size: usize,
    /// The index of the image that it came from.
    image: usize,
    /// The short name of its kernel, unless it is a whole image.
    kernel: Option<String>,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let inputs = Inputs::open(std::slice::from_ref(&args.file));
    let Some(binary) = inputs.binaries.first().filter(|it| !it.images().is_empty()) else {
        return inputs.finish([]);
    };
    let selected = inputs.select(&args.patterns)?;
    let is_selected = |symbol: &str| selected.as_ref().is_none_or(|it| it.contains(symbol));
    let images = candidates(binary, args.image)?;
    let results = if args.form == Form::Raw {
        let has_selected =
            |image: &&Image| selected.is_none() || image.kernels().iter().any(|it| is_selected(it));
        let images: Vec<&Image> = images.iter().map(|it| &**it).filter(has_selected).collect();
        prepare(&args.output, images.len())?;
        map_images(&images, |image| write_image(image, &args.output))
    } else {
        let kernels = binary
            .kernels()
            .iter()
            .filter(|it| is_selected(it.symbol()));
        let slices = plan(kernels, args.image);
        prepare(&args.output, slices.len())?;
        let catalog = Catalog::new(vec![binary.clone()]);
        slices
            .par_iter()
            .flat_map_iter(|slices| write_slices(&catalog, slices, &args))
            .collect()
    };
    let (mut files, mut failures) = (Vec::new(), Vec::new());
    for result in results {
        match result {
            Ok(written) => files.push(written),
            Err(error) => failures.push(error),
        }
    }
    let report = Report { files };
    args.format
        .print(&report, |out| write_text(out, &report, &args.output))?;
    input::print_errors(&failures);
    Ok(failures
        .iter()
        .map(Exit::of)
        .fold(inputs.finish([])?, Exit::max))
}

/// The images that `--image` allows.
fn candidates(binary: &Binary, index: Option<usize>) -> anyhow::Result<&[Arc<Image>]> {
    let Some(index) = index else {
        return Ok(binary.images());
    };
    let image = binary.images().iter().find(|image| image.index() == index);
    let missing =
        || anyhow!("there is no readable image {index}\nhelp: `offload inspect` lists the images");
    image.map(std::slice::from_ref).ok_or_else(missing)
}

fn prepare(folder: &Path, count: usize) -> anyhow::Result<()> {
    ensure!(
        count > 0,
        "there is no such kernel to write\nhelp: `offload inspect` lists each image's kernels"
    );
    std::fs::create_dir_all(folder)
        .with_context(|| format!("cannot make the folder {}", folder.display()))
}

fn write_image(image: &Image, folder: &Path) -> anyhow::Result<Written> {
    let code = image.code()?;
    let path = folder.join(format!(
        "image-{}.{}",
        image.index(),
        image.format().extension()
    ));
    write(&path, &code, image, None)
}

/// The kernels to take from one image, each with its file's name less the ending.
struct Slices<'a> {
    image: &'a Arc<Image>,
    kernels: Vec<(&'a Kernel, String)>,
}

fn plan<'a>(kernels: impl Iterator<Item = &'a Kernel>, index: Option<usize>) -> Vec<Slices<'a>> {
    let mut by_image: IndexMap<usize, Slices> = IndexMap::new();
    let mut uses_of_id: FxHashMap<String, usize> = FxHashMap::default();
    for kernel in kernels {
        let allowed = || {
            kernel
                .images()
                .iter()
                .filter(|it| index.is_none_or(|index| it.index() == index))
        };
        let Some(image) = allowed()
            .find(|it| it.format() == image::Format::Spirv)
            .or(allowed().next())
        else {
            continue;
        };
        // Among thousands of kernels, two ids are now and then equal.
        let uses = *uses_of_id
            .entry(kernel.id())
            .and_modify(|uses| *uses += 1)
            .or_insert(1);
        let name = format!(
            "kernel-{}{}",
            kernel.id(),
            if uses > 1 {
                format!("-{uses}")
            } else {
                String::new()
            }
        );
        let slices = by_image.entry(image.index()).or_insert(Slices {
            image,
            kernels: Vec::new(),
        });
        slices.kernels.push((kernel, name));
    }
    by_image.into_values().collect()
}

fn write_slices(
    catalog: &Catalog,
    Slices { image, kernels }: &Slices,
    args: &Args,
) -> Vec<anyhow::Result<Written>> {
    let module = match catalog.module(image) {
        Ok(module) => module,
        Err(error) => return vec![Err(error.into())],
    };
    catalog.forget(image);
    let written = kernels.par_iter().map(|(kernel, name)| {
        let (contents, extension) = slice(image, &module, kernel, args.form)
            .with_context(|| format!("cannot extract kernel {kernel}"))?;
        write(
            &args.output.join(name).with_extension(extension),
            &contents,
            image,
            Some(kernel),
        )
    });
    written.collect()
}

/// A file of one kernel, and the ending of its name.
fn slice(
    image: &Image,
    module: &Module,
    kernel: &Kernel,
    form: Form,
) -> anyhow::Result<(Bytes, &'static str)> {
    let symbols = [kernel.symbol()];
    let sliced = module
        .slice(&symbols)
        .map_err(|error| image.spirv_error(error))?;
    Ok(match form {
        Form::Raw | Form::Spirv => (sliced.bytes().clone(), "spv"),
        Form::Syclbin => (
            write_syclbin(image, &symbols, sliced.bytes())?.into(),
            "syclbin",
        ),
        Form::OpenclC => {
            let lowered = lower::to_opencl_c(&sliced, &Target::default());
            (
                lowered
                    .map_err(|error| Exit::Device.because(error))?
                    .source
                    .into(),
                "cl",
            )
        }
    })
}

fn write(
    path: &Path,
    contents: &[u8],
    image: &Image,
    kernel: Option<&Kernel>,
) -> anyhow::Result<Written> {
    write_file(path, contents).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(Written {
        path: path.to_string_lossy().into_owned(),
        size: contents.len(),
        image: image.index(),
        kernel: kernel.map(|kernel| kernel.short().to_owned()),
    })
}

fn write_file(path: &Path, contents: &[u8]) -> io::Result<()> {
    // Linux writes a third faster from pages that are mapped already.
    contents
        .iter()
        .step_by(PAGE_SIZE)
        .for_each(|&byte| _ = std::hint::black_box(byte));
    // Only a file that is there already, which may be the input, is worth the cost of a rename.
    match File::create_new(path) {
        Ok(mut file) => file
            .write_all(contents)
            .inspect_err(|_| _ = std::fs::remove_file(path)),
        Err(_) => offload::files::replace(path, |out| out.write_all(contents)),
    }
}

fn write_text(out: &mut dyn Write, report: &Report, folder: &Path) -> io::Result<()> {
    if report.files.len() > FILES_LISTED {
        let size = ByteSize(report.files.iter().map(|file| file.size as u64).sum());
        let (files, folder) = (
            counted(report.files.len(), "file"),
            folder.to_string_lossy(),
        );
        return writeln!(
            out,
            "wrote {files}, {size}, to {}; `--json` lists them",
            escape(&folder)
        );
    }
    report.files.iter().try_for_each(|file| {
        let kernel = file
            .kernel
            .as_ref()
            .map(|short| format!("  {short}"))
            .unwrap_or_default();
        writeln!(
            out,
            "{}",
            escape(&format!(
                "{}  {}{kernel}",
                file.path,
                ByteSize(file.size as u64)
            ))
        )
    })
}
