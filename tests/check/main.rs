//! `offload check`, `offload diff` and the example CI script.

#[path = "../support/mod.rs"]
mod support;

mod check;
mod ci;
mod diff;
