//! Inspect, build and run the device code inside SYCL programs.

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
