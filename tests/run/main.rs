//! Running kernels and jobs: the driver layer, the scheduler, jobs and `offload run`.

#[path = "../support/mod.rs"]
mod support;

mod arguments;
mod failures;
mod files;
mod jobs;
mod reports;
mod scheduler;
