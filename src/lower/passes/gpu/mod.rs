//! What makes a kernel faster on NVIDIA's GPUs without changing any result.
//!
//! None of it depends on how the kernel is launched, so one build serves every launch.

mod batch;
mod narrow;
mod prefetch;

pub use self::narrow::small_queries;
use super::simplify;
use crate::lower::ir::Kernel;

pub fn run(kernel: &mut Kernel) {
    narrow::run(kernel);
    simplify::run(kernel);
    batch::run(kernel);
    prefetch::run(kernel);
    simplify::run(kernel);
}
