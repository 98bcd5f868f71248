//! Turns images into programs that a device can launch.
//!
//! A [`Catalog`] holds the files and links their imports, and needs no driver. It gives a
//! [`Choice`] of image and [`Route`] for a kernel on a device. A [`Builder`] turns choices into
//! [`Launchable`] kernels through its in-memory cache and the [on-disk one](crate::cache), building
//! only what those kernels reach. [`Bundle`] is the same in SYCL's terms, and [`ahead`] builds
//! ahead of time.

pub mod ahead;
mod builder;
mod bundle;
mod catalog;
mod cohort;
mod constants;
mod device;
mod disk;
mod error;
mod globals;
mod imports;
mod memory;
mod needed;
mod number;
mod options;
mod program;
mod recipe;
mod route;
mod toolchain;
mod unit;

pub use builder::{Builder, Request};
pub use bundle::{Bundle, Executable, Input, Object};
pub use catalog::{Catalog, Choice};
pub use constants::{Constants, Value, Values};
pub use device::choose_device;
pub use error::{Error, Result};
pub use globals::{Global, Globals};
pub use needed::{Needed, needed_libraries};
pub use number::{Number, NumberError};
pub use program::{Built, Launchable, Origin};
pub use recipe::{Form, Submission};
pub use route::{Route, RouteChoice, route_of};

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Every lock in this module guards a map that is whole between any two statements.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
