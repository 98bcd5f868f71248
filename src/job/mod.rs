//! Jobs: buffers, and steps to run on them.
//!
//! A [`Job`] is what the file says. A [`Plan`] is a job with its files read and all checked that
//! needs no device. Running it binds each kernel step to an image and its arguments, builds the
//! kernels, and submits the steps to the scheduler.

mod bind;
mod data;
mod dot;
mod error;
pub mod format;
mod plan;
mod report;
mod run;
mod syntax;
mod value;

pub use data::{ElementType, Tolerance};
pub use error::{Error, Fault};
pub use format::Job;
pub use plan::Plan;
pub use report::{DeviceTime, Interval, ProgramReport, Report, Status, StepReport};
pub use run::{Options, Phase, Progress};
pub use syntax::{Located, OneOrMany};
pub use value::{Address, Form, Hex, LocalAccessor, Value};
