//! The flags that choose a device, a route, a cache and constants.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow};
use bytesize::ByteSize;
use offload::build::{self, Catalog, Constants, RouteChoice, Value};
use offload::cache::{self, Cache};
use offload::image::Kernel;
use offload::opencl::Device;

use crate::exit::{Exit, print_warning};

const MAX_SIZE_VARIABLE: &str = "OFFLOAD_CACHE_MAX_SIZE";

/// The flags of every command that builds.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct Settings {
    /// An index, `cpu`, `gpu` or part of a name [default: the first GPU that can run the kernels,
    /// else the first such device]
    #[arg(long, env = "OFFLOAD_DEVICE")]
    pub device: Option<String>,
    /// How code reaches the driver
    #[arg(long, value_enum, default_value_t)]
    pub route: RouteChoice,
    #[command(flatten)]
    pub cache_dir: CacheDir,
    /// Neither read nor write the on-disk cache
    #[arg(long)]
    pub no_cache: bool,
}

impl Settings {
    /// The on-disk cache. A folder that cannot be used costs a warning and the caching.
    pub fn cache(&self) -> anyhow::Result<Option<Cache>> {
        if self.no_cache {
            return Ok(None);
        }
        let opened = self.cache_dir.open_with_limit(max_cache_bytes()?);
        Ok(opened
            .inspect_err(|error| print_warning(&error.to_string()))
            .ok())
    }

    /// The device for `kernels`.
    pub fn device(
        &self,
        devices: &[Device],
        catalog: &Catalog,
        kernels: &[Kernel],
    ) -> anyhow::Result<Device> {
        let infos: Vec<_> = devices.iter().map(|device| device.info().clone()).collect();
        let can_run = |device: &_| {
            kernels
                .iter()
                .all(|kernel| catalog.check(kernel, device, self.route).is_ok())
        };
        let index =
            build::choose_device(&infos, self.device.as_deref(), can_run).map_err(failure)?;
        Ok(devices[index].clone())
    }
}

/// Where the on-disk cache is.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct CacheDir {
    /// The cache folder [default: $OFFLOAD_CACHE_DIR, else `offload` in the user's cache folder]
    #[arg(long, value_name = "DIR", global = true)]
    cache_dir: Option<PathBuf>,
}

impl CacheDir {
    /// The cache, for commands that have no use without it.
    pub fn open(&self) -> anyhow::Result<Cache> {
        self.open_with_limit(max_cache_bytes()?)
    }

    fn open_with_limit(&self, max_bytes: u64) -> anyhow::Result<Cache> {
        let dir = (self.cache_dir.clone())
            .or_else(|| variable("OFFLOAD_CACHE_DIR").map(PathBuf::from))
            .or_else(Cache::default_dir)
            .context("there is no home folder to keep the cache in\nhelp: give --cache-dir")?;
        Ok(Cache::open(dir, max_bytes)?)
    }
}

/// An empty variable counts as unset, as CI systems often leave them so.
fn variable(name: &str) -> Option<std::ffi::OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

fn max_cache_bytes() -> anyhow::Result<u64> {
    variable(MAX_SIZE_VARIABLE).map_or(Ok(cache::DEFAULT_MAX_BYTES), |size| {
        parse_size(&size.to_string_lossy()).context(MAX_SIZE_VARIABLE)
    })
}

/// Reads a size in bytes, with or without a unit.
pub fn parse_size(text: &str) -> anyhow::Result<u64> {
    let size = text.trim().parse::<ByteSize>();
    size.map(|size| size.as_u64())
        .map_err(|_| anyhow!("`{text}` is not a size such as 500MB or 5GiB"))
}

/// Reads a time limit.
pub fn parse_seconds(text: &str) -> anyhow::Result<Duration> {
    let time = Duration::try_from_secs_f64(text.parse()?).ok();
    time.filter(|time| !time.is_zero())
        .context("it must be more than 0, and under 1e19")
}

/// Values for specialization constants.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct Spec {
    /// Set a specialization constant: `scale=80`, or `pair=[3, 1.5]` for a struct's leaves
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_constant)]
    spec: Vec<(String, Value)>,
}

impl Spec {
    /// The constants. The last value given for a name counts.
    pub fn constants(&self) -> Constants {
        self.spec.iter().cloned().collect()
    }
}

fn parse_constant(text: &str) -> anyhow::Result<(String, Value)> {
    let (name, value) = text.split_once('=').context("write it as NAME=VALUE")?;
    Ok((name.trim().into(), value.parse()?))
}

/// Gives a failure to choose or build its exit code.
pub fn failure(error: build::Error) -> anyhow::Error {
    match error.is_bad_input() {
        true => Exit::BadInput.because(error),
        false => Exit::Device.because(error),
    }
}
