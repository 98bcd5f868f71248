//! Orders commands by what they read and write.
//!
//! Independent commands go to different in-order queues and may overlap. A command goes to the
//! queue of its latest dependency, so a plain chain needs no events at all. The result is always
//! that of running the commands in the order submitted.

mod buffer;
mod error;
mod failures;
mod graph;
mod lanes;
mod leaves;
mod scheduler;
mod task;
mod watch;

pub use error::Error;
pub use graph::{Access, Graph, Resource};
pub use lanes::Timing;
pub use leaves::{Leaves, Node, Runs};
pub use scheduler::{Readback, Scheduler, Settings};
pub use task::{Label, Launch, Span, Task};
pub use watch::Watch;
