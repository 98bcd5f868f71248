//! Inspect, build and run the device code inside SYCL programs.
//!
//! [`image::Binary`] opens a file and lists its images and kernels, without OpenCL:
//!
//! ```
//! use offload::image::{Binary, find_kernel};
//!
//! let binary = Binary::open("images/image.bin")?;
//! let kernel = find_kernel([&binary], "EvenDead")?;
//! let mask = kernel.images()[0].properties()?.mask(kernel.symbol()).unwrap();
//! assert!(mask.is_eliminated(0) && !mask.is_eliminated(1));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A [`job::Plan`] runs on a [`build::Builder`], which holds a device and its caches:
//!
//! ```
//! use offload::build::{Builder, RouteChoice};
//! use offload::job::{Options, Plan, Progress};
//! use offload::opencl::{self, Context};
//!
//! let context = Context::new(&opencl::devices()?[0])?;
//! let builder = Builder::new(context, RouteChoice::Auto, None);
//! let plan = Plan::open("images/jobs/saxpy.yaml".as_ref())?;
//! let progress = Progress::default();
//! plan.run(&builder, Options::default(), &progress, &mut std::io::stdout());
//! let (report, _timeline) = progress.finish();
//! assert!(report.ok, "{:?}", report.errors);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! For finer control, take kernels from a [`build::Bundle`] and submit them to a
//! [`schedule::Scheduler`]. Everything runs in the calling process, so on a CPU device a kernel
//! that faults ends it.

pub mod build;
pub mod cache;
pub mod check;
pub mod container;
pub mod diff;
pub mod files;
pub mod host;
pub mod image;
pub mod job;
pub mod limits;
pub mod lower;
pub mod opencl;
pub mod record;
pub mod schedule;
pub mod spirv;
pub mod text;
