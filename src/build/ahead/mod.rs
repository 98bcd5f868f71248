//! Builds kernels ahead of time, into our cache or into DPC++'s.
//!
//! This module decides what to build and stores the results. The driver is behind a [`Compiler`],
//! which can live in another process, so that its crashes and hangs cost one kernel.

mod dpcpp;
mod own;
mod report;
mod shard;

use std::collections::{HashSet, VecDeque};
use std::sync::{Arc, Mutex};

use bytes::Bytes;

pub use dpcpp::dpcpp_device_names;
pub use report::{Problem, Report};
pub use shard::Shard;

use super::toolchain::Toolchain;
use super::{Catalog, Constants, Error, Route, RouteChoice, Submission, lock};
use crate::cache::sycl::SyclCache;
use crate::cache::{self, Cache};
use crate::image::{Image, Kernel};
use crate::opencl::DeviceInfo;
use report::{Outcome, Tally};

/// Something that builds programs for one device.
pub trait Compiler {
    /// Builds `submission`, creates each of `kernels` to be sure of it, and gives the binary.
    fn build(&mut self, submission: &Submission, kernels: &[String]) -> Result<Bytes, Failure>;
}

/// How a [`Compiler`] failed. It must be usable again afterwards.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// The driver returned an error; this has its log.
    #[error("{0}")]
    Rejected(String),
    /// The driver's process ended; this says how, as in "crashed (Aborted)".
    #[error("the driver {0}")]
    Crashed(String),
    /// The driver was stopped after this many seconds.
    #[error("the driver did not finish in {0} s\nhelp: raise --timeout")]
    TimedOut(String),
}

/// Builds, and tries again once after a crash, since those often come from earlier builds.
fn build_retrying(
    compiler: &mut dyn Compiler,
    submission: &Submission,
    kernels: &[String],
) -> Result<Bytes, Failure> {
    match compiler.build(submission, kernels) {
        Err(Failure::Crashed(_)) => compiler.build(submission, kernels),
        result => result,
    }
}

/// Where built programs go.
#[derive(Clone, Debug)]
pub enum Destination {
    /// Our cache, kernel by kernel, on this route.
    Cache(Cache, RouteChoice),
    /// DPC++'s cache, image by image.
    Dpcpp(SyclCache),
}

/// What is to be built.
pub struct Order<'a> {
    /// The files.
    pub catalog: &'a Catalog,
    /// The kernels to build, in the files' order.
    pub kernels: &'a [Kernel],
    /// The device that the compilers build for.
    pub device: &'a DeviceInfo,
    /// Values for constants.
    pub constants: &'a Constants,
    /// The part of the work to do.
    pub shard: Shard,
    /// How many compilers there will be.
    pub jobs: usize,
    /// Whether to start on other images after a kernel has failed.
    pub keep_going: bool,
    /// Where the programs go.
    pub destination: Destination,
}

/// The programs that are still to be built.
pub struct Plan<'a> {
    order: Order<'a>,
    toolchain: Toolchain,
    /// Only DPC++'s cache depends on this.
    application: dpcpp::Application,
    tally: Mutex<Tally>,
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    tasks: VecDeque<Task>,
    /// The addresses of the images that have had a failure.
    failed_images: HashSet<usize>,
}

/// Pieces of one image that one compiler takes together.
struct Task {
    image: Arc<Image>,
    pieces: Vec<Piece>,
}

/// The least that can be built alone: most often one kernel.
#[derive(Clone)]
struct Piece {
    image: Arc<Image>,
    /// Indices into the order's kernels.
    kernels: Vec<usize>,
    /// Kernels whose code is the same as that of these.
    copies: Vec<usize>,
    /// Bytes of code, as a guess at the time that it takes.
    weight: u64,
    /// In our cache, its kernels' keys and their route.
    keys: Vec<cache::Key>,
    route: Option<Route>,
}

impl<'a> Plan<'a> {
    /// Finds what the device supports, which code is the same, and what is built already.
    /// Only a mistake in the order is an error; the report has those of single kernels.
    pub fn new(order: Order<'a>) -> Result<Self, Error> {
        order
            .catalog
            .check_constants(order.constants.keys().map(String::as_str))?;
        let mut plan = Self {
            toolchain: Toolchain::new(order.device),
            application: dpcpp::Application::default(),
            tally: Mutex::default(),
            queue: Mutex::default(),
            order,
        };
        let mut tasks = match &plan.order.destination {
            Destination::Cache(cache, route) => plan.own_tasks(cache, *route)?,
            Destination::Dpcpp(_) => {
                plan.application = dpcpp::Application::of(plan.order.catalog, plan.order.device)?;
                plan.dpcpp_tasks()?
            }
        };
        // The longest first, so that no compiler is left with one at the end.
        tasks.sort_by_key(|task| std::cmp::Reverse(task.weight()));
        lock(&plan.queue).tasks = tasks.into();
        Ok(plan)
    }

    /// How many tasks there are, which is the most compilers that can be kept busy.
    pub fn tasks(&self) -> usize {
        lock(&self.queue).tasks.len()
    }

    /// The work that is left, in the units of [`work`](Self::work)'s `progress`.
    pub fn weight(&self) -> u64 {
        lock(&self.queue).tasks.iter().map(Task::weight).sum()
    }

    /// How many kernels have been dealt with, and how many there are.
    pub fn position(&self) -> (usize, usize) {
        lock(&self.tally).position()
    }

    /// Takes tasks until none is left. Call it from one thread for each compiler. It stops them all
    /// if a program cannot be stored.
    pub fn work(
        &self,
        compiler: &mut dyn Compiler,
        progress: impl Fn(u64),
    ) -> Result<(), cache::Error> {
        while let Some(task) = self.next_task() {
            let done = match &self.order.destination {
                Destination::Cache(cache, route) => {
                    self.build_own(cache, *route, &task.pieces, compiler)
                }
                Destination::Dpcpp(cache) => self.build_dpcpp(cache, &task.pieces[0], compiler),
            };
            self.order.catalog.forget(&task.image);
            done.inspect_err(|_| lock(&self.queue).tasks.clear())?;
            progress(task.weight());
        }
        Ok(())
    }

    /// What became of each kernel.
    pub fn report(&self) -> Report {
        let Order {
            kernels,
            device,
            destination,
            ..
        } = &self.order;
        let report = |dir| lock(&self.tally).report(kernels, &device.name, dir);
        match destination {
            Destination::Cache(cache, _) => report(cache.dir()),
            Destination::Dpcpp(cache) => Report {
                environment: self.application.environment(cache, device),
                ..report(cache.root())
            },
        }
    }

    fn next_task(&self) -> Option<Task> {
        let Queue {
            tasks,
            failed_images,
        } = &mut *lock(&self.queue);
        if !self.order.keep_going && !failed_images.is_empty() {
            tasks.retain(|task| failed_images.contains(&Arc::as_ptr(&task.image).addr()));
        }
        tasks.pop_front()
    }

    /// Notes what became of a piece's kernels and their copies.
    fn settle(&self, piece: &Piece, outcome: Outcome) {
        if matches!(outcome, Outcome::Failed { .. }) {
            lock(&self.queue)
                .failed_images
                .insert(Arc::as_ptr(&piece.image).addr());
        }
        lock(&self.tally).settle(piece, outcome);
    }

    /// Keeps this shard's part of `pieces`, and of the kernels that cannot be built.
    fn take_shard(
        &self,
        pieces: Vec<Piece>,
        mut refused: Vec<(Piece, Error)>,
    ) -> Result<Vec<Piece>, Error> {
        if let Some(at) = refused
            .iter()
            .position(|(_, error)| matches!(error, Error::Request(_)))
        {
            return Err(refused.swap_remove(at).1);
        }
        let pieces = self.order.shard.take(pieces, |piece| piece.weight);
        lock(&self.tally).expect(&pieces);
        for (piece, error) in self.order.shard.take(refused, |_| 0) {
            self.settle(&piece, Outcome::of(&error));
        }
        Ok(pieces)
    }
}

impl Task {
    fn weight(&self) -> u64 {
        self.pieces.iter().map(|piece| piece.weight).sum()
    }
}

impl Piece {
    fn new(image: &Arc<Image>, kernels: Vec<usize>, weight: u64) -> Self {
        Self {
            image: image.clone(),
            kernels,
            copies: Vec::new(),
            weight,
            keys: Vec::new(),
            route: None,
        }
    }
}
