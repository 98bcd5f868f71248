//! Keeps the job's `device_global` variables in step with the program's.

use super::Process;
use crate::image::DeviceGlobal;
use crate::job::format::{Step, Write};
use crate::job::{Address, ElementType};
use crate::record::draft::LINE_BYTES;
use crate::record::kernel::Kernel;
use crate::record::link::Halt;
use crate::record::memory::Use;
use crate::record::protocol::{Handle, Place, Request};
use crate::record::space::{ADDRESS, Target};

/// A variable as just read.
pub(super) struct Variable {
    key: String,
    /// The program that it lives in, if it has image scope, and its bytes.
    state: (Option<Handle>, Vec<u8>),
    addresses: Vec<(Target, Address)>,
}

impl Variable {
    pub fn uses(&self) -> impl Iterator<Item = Use> {
        self.addresses.iter().map(|&(target, _)| Use {
            target,
            pointee: None,
            writable: true,
        })
    }

    /// The most that writing it adds to the recording.
    pub fn step_bytes(&self) -> usize {
        self.state.1.len() + LINE_BYTES * (1 + self.addresses.len())
    }
}

impl Process<'_> {
    pub(super) fn read_globals(
        &mut self,
        kernel: &Kernel,
        context: Handle,
    ) -> Result<Vec<Variable>, Halt> {
        let program = kernel.created.program;
        let read = |global: DeviceGlobal| {
            let bytes = self.read_global(&global, program)?;
            Ok(Variable {
                key: global.key.to_string(),
                addresses: self.memory.addresses_in(&bytes, context),
                state: (global.image_scope.then_some(program), bytes),
            })
        };
        kernel.globals()?.into_iter().map(read).collect()
    }

    fn read_global(&mut self, global: &DeviceGlobal, program: Handle) -> Result<Vec<u8>, Halt> {
        let (name, size) = (global.key.to_string(), global.size as usize);
        let len = if global.image_scope { size } else { ADDRESS };
        let bytes = self
            .link
            .read(&Request::ReadGlobal { program, name, len })?;
        if global.image_scope {
            return Ok(bytes);
        }
        // Without image scope, the variable holds only the address of its value.
        let at = Place::Address {
            address: usize::from_le_bytes(bytes.try_into().unwrap_or_default()),
        };
        let unset =
            || Halt::Unrecordable(format!("the device global `{}` has no memory", global.key));
        let target = self.memory.space.find_span(at, size).ok_or_else(unset)?;
        let storage = self.memory.space.allocation(target.base).storage;
        self.link.read(&Request::Read {
            at,
            storage,
            len: size,
        })
    }

    /// Adds a `write` for each variable that the job would not have as the program has it.
    pub(super) fn write_globals(&mut self, variables: Vec<Variable>) -> Result<(), Halt> {
        let mut draft = self.shared.draft();
        for Variable {
            key,
            state,
            addresses,
        } in variables
        {
            if draft.globals.get(&key) == Some(&state) && addresses.is_empty() {
                continue;
            }
            let write = Write {
                global: Some(key.clone()),
                element: Some(ElementType::U8),
                file: Some(draft.folder.store("global", &state.1)?),
                pointers: addresses.into_iter().map(|(_, address)| address).collect(),
                ..Write::default()
            };
            draft.add_step(Step::Write(write.into()));
            draft.globals.insert(key, state);
        }
        Ok(())
    }

    /// Takes in what `kernel` left in its variables.
    pub(super) fn collect_globals(&mut self, kernel: &Kernel, context: Handle) -> Result<(), Halt> {
        let variables = self.read_globals(kernel, context)?;
        self.shared.draft().globals.extend(
            variables
                .into_iter()
                .map(|variable| (variable.key, variable.state)),
        );
        Ok(())
    }
}
