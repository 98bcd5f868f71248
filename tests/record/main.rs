//! `offload record`, on programs that drive the real driver as DPC++ does.

mod capture;
mod choice;
mod process;
mod program;
#[path = "../support/mod.rs"]
mod support;
