//! Kernels and their arguments.

use std::sync::{Arc, Mutex, PoisonError};

use smallvec::SmallVec;

use super::context::Owned;
use super::{Handle, KernelLimits, Parameter, Pointer, Program, RawArgument, Reach, Result};

/// What a kernel's parameter is given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument {
    /// A value, in the device's layout.
    Bytes(SmallVec<[u8; 24]>),
    /// This many bytes of work-group memory.
    Local(usize),
    /// A null pointer.
    Null,
    /// A pointer to device memory.
    Pointer(Pointer),
}

impl Argument {
    /// A value, in the device's layout.
    pub fn bytes(value: &[u8]) -> Self {
        Self::Bytes(value.into())
    }

    fn raw(&self) -> RawArgument<'_> {
        match self {
            Self::Bytes(bytes) => RawArgument::Bytes(bytes),
            Self::Local(len) => RawArgument::Local(*len),
            Self::Null => RawArgument::Null,
            Self::Pointer(pointer) => RawArgument::Pointer(pointer.place),
        }
    }
}

/// A kernel of an executable program. Clones share it, and threads may launch it at once.
#[derive(Clone, Debug)]
pub struct Kernel(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    owned: Owned,
    program: Program,
    limits: KernelLimits,
    /// What the driver holds now. Its lock also makes setting and launching one step.
    bound: Mutex<Bound>,
}

#[derive(Debug, Default)]
struct Bound {
    arguments: Vec<Option<Argument>>,
    reach: Option<Arc<Reach>>,
}

impl Kernel {
    pub(super) fn new(owned: Owned, program: Program, limits: KernelLimits) -> Self {
        Self(Arc::new(Shared {
            owned,
            program,
            limits,
            bound: Mutex::default(),
        }))
    }

    /// The program that it belongs to.
    pub fn program(&self) -> &Program {
        &self.0.program
    }

    /// What the device allows it.
    pub fn limits(&self) -> &KernelLimits {
        &self.0.limits
    }

    /// Its parameters, if it came from OpenCL C that was built with `-cl-kernel-arg-info`.
    pub fn parameters(&self) -> Result<Vec<Parameter>> {
        let describe = |index| {
            self.0
                .owned
                .backend()
                .kernel_parameter(self.handle(), index)
        };
        (0..self.limits().parameters).map(describe).collect()
    }

    /// The driver's name for it, which the driver may reuse once it is dropped.
    pub fn handle(&self) -> Handle {
        self.0.owned.handle()
    }

    /// Calls `launch` while the kernel holds `arguments`, setting only those that changed.
    pub(super) fn with_arguments<T>(
        &self,
        arguments: &[Argument],
        reach: Option<&Arc<Reach>>,
        launch: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let (backend, context) = (self.0.owned.backend(), self.0.owned.context.handle());
        let mut bound = self.0.bound.lock().unwrap_or_else(PoisonError::into_inner);
        bound.arguments.resize(arguments.len(), None);
        for (index, (argument, held)) in arguments.iter().zip(&mut bound.arguments).enumerate() {
            if held.as_ref() != Some(argument) {
                *held = None;
                backend.set_argument(context, self.handle(), index, argument.raw())?;
                *held = Some(argument.clone());
            }
        }
        // Compared by identity, since freed addresses come back for other allocations.
        if reach.map(Arc::as_ptr) != bound.reach.as_ref().map(Arc::as_ptr) {
            match (reach, &bound.reach) {
                (Some(reach), _) => backend.set_reach(self.handle(), reach)?,
                (None, Some(old)) => backend.set_reach(
                    self.handle(),
                    &Reach {
                        kind: old.kind,
                        memory: Vec::new(),
                    },
                )?,
                (None, None) => {}
            }
            bound.reach = reach.cloned();
        }
        launch()
    }
}
