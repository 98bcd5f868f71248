//! Executable programs and their kernels.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use bytes::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::recipe::Entry;
use super::{Choice, Global, Result, Route, lock};
use crate::cache::{Key, StoredKernel};
use crate::image::Mask;
use crate::opencl::{Kernel, Program};

/// Whether the on-disk cache supplied a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    /// It was loaded.
    Hit,
    /// It was built.
    Miss,
}

/// An executable program. It stays valid when the cache that held it is emptied.
#[derive(Debug)]
pub struct Built {
    /// How its code reached the driver.
    pub route: Route,
    /// Whether it was loaded or built.
    pub cache: Origin,
    /// When loading or building began.
    pub started: Instant,
    /// How long that took.
    pub build_ms: f64,
    pub(super) program: Program,
    entries: HashMap<Key, Arc<Entry>>,
    /// `None` where kernels are not to be cached.
    kernels: Option<Mutex<HashMap<Key, Kernel>>>,
    /// Whether a caller has been given it. Choosing an image may load it before that.
    pub(super) delivered: AtomicBool,
    /// What a native image's globals held before any launch.
    pub(super) initial_values: Mutex<HashMap<String, Bytes>>,
}

impl Built {
    /// A program whose kernels are created once. Entries that cannot be read are not held.
    pub(super) fn new(
        program: Program,
        kernels: &[StoredKernel],
        route: Route,
        cache: Origin,
        started: Instant,
    ) -> Self {
        let entry = |kernel: &StoredKernel| {
            Some((
                kernel.key,
                Arc::new(Entry::deserialize(&kernel.launch).ok()?),
            ))
        };
        Self {
            route,
            cache,
            started,
            build_ms: started.elapsed().as_secs_f64() * 1e3,
            program,
            entries: kernels.iter().filter_map(entry).collect(),
            kernels: Some(Mutex::default()),
            delivered: AtomicBool::new(false),
            initial_values: Mutex::default(),
        }
    }

    pub(super) fn without_kernel_cache(self) -> Self {
        Self {
            kernels: None,
            ..self
        }
    }

    pub(super) fn holds(&self, keys: &[Key]) -> bool {
        keys.iter().all(|key| self.entries.contains_key(key))
    }

    /// The kernel with `key`, which it must hold.
    pub(super) fn kernel(&self, key: Key) -> crate::opencl::Result<Kernel> {
        let create = || self.program.kernel(&self.entries[&key].name);
        let Some(kernels) = &self.kernels else {
            return create();
        };
        let mut kernels = lock(kernels);
        if let Some(kernel) = kernels.get(&key) {
            return Ok(kernel.clone());
        }
        let kernel = create()?;
        kernels.insert(key, kernel.clone());
        Ok(kernel)
    }
}

/// A kernel that is ready to launch. It carries its own mask, so that no lookup by a driver's
/// handle, which may be reused, can find another's.
#[derive(Clone, Debug)]
pub struct Launchable {
    kernel: Kernel,
    program: Arc<Built>,
    reused: bool,
    pub(super) choice: Choice,
    pub(super) entry: Arc<Entry>,
}

impl Launchable {
    pub(super) fn new(
        choice: &Choice,
        program: &Arc<Built>,
        key: Key,
        reused: bool,
    ) -> Result<Self> {
        Ok(Self {
            kernel: program.kernel(key)?,
            program: program.clone(),
            reused,
            choice: choice.clone(),
            entry: program.entries[&key].clone(),
        })
    }

    /// The driver's kernel.
    pub fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    /// Which of its parameters were eliminated.
    pub fn mask(&self) -> Option<&Mask> {
        self.choice.mask()
    }

    /// The program that holds it.
    pub fn program(&self) -> &Arc<Built> {
        &self.program
    }

    /// Whether its program was in the in-memory cache already.
    pub fn reused(&self) -> bool {
        self.reused
    }

    /// The device globals that it reaches.
    pub fn globals(&self) -> &[Global] {
        &self.choice.facts.globals
    }
}
