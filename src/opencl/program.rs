//! Programs.

use std::sync::Arc;

use super::context::Owned;
use super::{Code, Context, Handle, Kernel, Object, Result};

/// A program in any state. Clones share it, and its kernels keep it alive.
#[derive(Clone, Debug)]
pub struct Program(Arc<Owned>);

impl Program {
    /// Creates a program, not yet built.
    pub fn new(context: &Context, code: Code<'_>) -> Result<Self> {
        let handle = context.backend().create_program(context.handle(), code)?;
        Ok(Self(Arc::new(context.own(Object::Program(handle)))))
    }

    /// Links compiled `objects` into an executable program.
    pub fn link(context: &Context, objects: &[Program], options: &str) -> Result<Self> {
        let objects: Vec<_> = objects.iter().map(Self::handle).collect();
        let handle = context
            .backend()
            .link_programs(context.handle(), &objects, options)?;
        Ok(Self(Arc::new(context.own(Object::Program(handle)))))
    }

    /// Sets a specialization constant of a SPIR-V program, before it is built or compiled.
    pub fn set_constant(&self, id: u32, value: &[u8]) -> Result<()> {
        self.0.backend().set_constant(self.handle(), id, value)
    }

    /// Makes it executable. An error carries the driver's log.
    pub fn build(&self, options: &str) -> Result<()> {
        self.0.backend().build_program(self.handle(), options)
    }

    /// Makes it an object to link. An error carries the driver's log.
    pub fn compile(&self, options: &str) -> Result<()> {
        self.0.backend().compile_program(self.handle(), options)
    }

    /// What [`Code::Binary`] takes to give the same program.
    pub fn binary(&self) -> Result<Vec<u8>> {
        self.0.backend().program_binary(self.handle())
    }

    /// The names of its kernels, once it is executable.
    pub fn kernel_names(&self) -> Result<Vec<String>> {
        self.0.backend().kernel_names(self.handle())
    }

    /// Creates one of its kernels.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let (handle, limits) = self.0.backend().create_kernel(self.handle(), name)?;
        Ok(Kernel::new(
            self.0.context.own(Object::Kernel(handle)),
            self.clone(),
            limits,
        ))
    }

    /// The driver's name for it, which the driver may reuse once it is dropped.
    pub fn handle(&self) -> Handle {
        self.0.handle()
    }
}
