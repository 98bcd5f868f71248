//! Running kernels and jobs: the driver layer, the scheduler, jobs and `offload run`.

#[path = "../support/mod.rs"]
mod support;

mod scheduler;
