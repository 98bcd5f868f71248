//! `offload build`.

pub mod pool;
mod text;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail};
use indicatif::{ProgressBar, ProgressStyle};
use offload::build::ahead::{Destination, Order, Plan, Report, Shard};
use offload::build::{self, Catalog, RouteChoice, needed_libraries};
use offload::cache::sycl::SyclCache;
use offload::image::{Binary, Kernel};
use offload::opencl::DeviceInfo;

use crate::exit::{Exit, print_warning};
use crate::input::{self, Patterns};
use crate::output::Format;
use crate::settings::{Settings, Spec, failure, parse_seconds};
use pool::Slot;

// Real kernels have taken two minutes, and real images more than eight.
const KERNEL_TIMEOUT: Duration = Duration::from_mins(10);
const IMAGE_TIMEOUT: Duration = Duration::from_mins(60);

const REDRAW_INTERVAL: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub struct Args {
    /// Programs, libraries or other files with device images
    #[arg(value_name = "FILE", required_unless_present = "worker")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    patterns: Patterns,
    /// Worker processes [default: one for each processor]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Give up on one build after this long [default: 600, or 3600 with --sycl-cache]
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    timeout: Option<Duration>,
    /// After a failure, go on to other images too, not only to the rest of that one
    #[arg(long)]
    keep_going: bool,
    /// Build only the Ith of N equal parts, counting from 1
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    #[command(flatten)]
    spec: Spec,
    /// Write DPC++'s own cache instead, for the files and the libraries that they need
    #[arg(long, value_name = "DIR")]
    sycl_cache: Option<PathBuf>,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    format: Format,
    #[arg(long = pool::WORKER_FLAG, hide = true)]
    worker: bool,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    if args.worker {
        pool::serve();
    }
    let destination = args.destination()?;
    let timeout = args.timeout.unwrap_or(match destination {
        Destination::Cache(..) => KERNEL_TIMEOUT,
        Destination::Dpcpp(_) => IMAGE_TIMEOUT,
    });
    // The driver loads while the files are read.
    let mut first = Slot::new(0, timeout);
    first.start().context("cannot start a worker")?;

    let catalog = Catalog::new(match destination {
        Destination::Cache(..) => input::open(&args.files)?,
        Destination::Dpcpp(_) => open_with_libraries(&args.files)?,
    });
    let kernels = args.patterns.select(catalog.binaries())?;
    let devices = first.devices()?;
    first.device = choose_device(&devices, &args.settings, &catalog, &kernels)?;
    let jobs = args
        .jobs
        .map_or_else(std::thread::available_parallelism, Ok)?
        .get();
    let constants = args.spec.constants();
    let plan = Plan::new(Order {
        catalog: &catalog,
        kernels: &kernels,
        device: &devices[first.device],
        constants: &constants,
        shard: args.shard.unwrap_or_default(),
        jobs,
        keep_going: args.keep_going,
        destination,
    });
    let report = execute(&plan.map_err(failure)?, first, jobs)?;

    text::print_failures(&report);
    args.format
        .print(&report, |out| text::write(out, &report))?;
    Ok(match &report.failures[..] {
        [] => Exit::Done,
        failures if failures.iter().all(|failure| failure.bad_input) => Exit::BadInput,
        _ => Exit::Device,
    })
}

impl Args {
    fn destination(&self) -> anyhow::Result<Destination> {
        let settings = &self.settings;
        Ok(match &self.sycl_cache {
            Some(_) if settings.route != RouteChoice::Auto => {
                bail!("DPC++ chooses its own route\nhelp: leave out --route with --sycl-cache")
            }
            Some(root) => Destination::Dpcpp(SyclCache::open(root)?),
            None if settings.no_cache => {
                bail!("`build` only fills the cache\nhelp: leave out --no-cache")
            }
            None => Destination::Cache(settings.cache_dir.open()?, settings.route),
        })
    }
}

/// The files, and those of their libraries that have images. A program may have none itself.
fn open_with_libraries(files: &[PathBuf]) -> anyhow::Result<Vec<Binary>> {
    let given: Vec<_> = files
        .iter()
        .filter_map(|file| file.canonicalize().ok())
        .collect();
    let is_given = |path: &Path| path.canonicalize().is_ok_and(|path| given.contains(&path));
    let mut paths = files.to_vec();
    for library in needed_libraries(files.iter().map(PathBuf::as_path)) {
        let name = library.name.to_string_lossy();
        match library.path {
            Some(path) if is_given(&path) => {}
            Some(path) => paths.push(path),
            // DPC++'s runtime has no kernels that a program would build.
            None if name.starts_with("libsycl.so") => {}
            None => print_warning(&format!(
                "cannot find {name}, so any kernels in it are not built\nhelp: add its folder to LD_LIBRARY_PATH"
            )),
        }
    }
    let binaries = input::open(&paths)?;
    let mut images = binaries.iter().flat_map(Binary::images);
    if images.any(|image| {
        image
            .properties()
            .is_ok_and(|properties| properties.bfloat16_library.is_some())
    }) {
        print_warning(
            "with its cache on, DPC++ 2025.3 crashes on any kernel that imports the bfloat16 library",
        );
    }
    Ok(binaries)
}

/// The first device that supports any of the kernels. The others are skipped there.
fn choose_device(
    devices: &[DeviceInfo],
    settings: &Settings,
    catalog: &Catalog,
    kernels: &[Kernel],
) -> anyhow::Result<usize> {
    let can_run = |device: &DeviceInfo| {
        kernels
            .iter()
            .any(|kernel| catalog.check(kernel, device, settings.route).is_ok())
    };
    build::choose_device(devices, settings.device.as_deref(), can_run).map_err(failure)
}

fn execute(plan: &Plan, first: Slot, jobs: usize) -> anyhow::Result<Report> {
    let style =
        ProgressStyle::with_template("{wide_bar} {msg} kernels, {elapsed} gone, about {eta} left")?;
    let bar = ProgressBar::new(plan.weight()).with_style(style);
    let advance = |weight| {
        let (done, all) = plan.position();
        bar.set_message(format!("{done}/{all}"));
        bar.inc(weight);
    };
    advance(0);
    bar.enable_steady_tick(REDRAW_INTERVAL);
    let results = first.in_pool(jobs.min(plan.tasks()), |slot| plan.work(slot, advance));
    bar.finish_and_clear();
    results.into_iter().collect::<Result<(), _>>()?;
    Ok(plan.report())
}
