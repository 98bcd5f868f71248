//! Gives device globals their memory and their initial values.

use std::collections::{HashMap, HashSet};

use bytes::Bytes;

use super::{Error, Launchable, Result, Route, lock};
use crate::lower;
use crate::opencl::{self, Argument, Command, Context, Memory, MemoryKind, Place, Program, Queue};
use crate::spirv::Id;

const POINTER_BYTES: usize = size_of::<u64>();

/// A `device_global` that a kernel reaches.
#[derive(Clone, Debug)]
pub struct Global {
    /// Its key in the image's properties. Equal names are one global, in whatever program.
    pub name: String,
    /// Whether kernels may write it.
    pub mutable: bool,
    /// Without image scope the variable is a pointer and then an initial value, of this size.
    pub(super) behind_pointer: Option<usize>,
    /// Its variable in the SPIR-V.
    pub(super) variable: Option<Id>,
}

/// The device globals of one job. Image-scope variables live in programs, so jobs that share a
/// program which has any must run one after another.
pub struct Globals {
    context: Context,
    /// The values that variables point to, with their addresses.
    values: HashMap<String, (Memory, u64)>,
    /// The variables of lowered kernels.
    buffers: HashMap<String, (Memory, Argument)>,
    /// What puts every global in its initial state.
    writes: Vec<Write>,
}

struct Write {
    to: Target,
    bytes: Bytes,
    /// The global whose value this is. A variable that only points to the value has none.
    value_of: Option<String>,
}

enum Target {
    Memory(Place),
    Variable(Program, String),
}

impl Target {
    fn write(&self, queue: &Queue, offset: usize, bytes: &[u8]) -> Result<()> {
        let command = match self {
            _ if bytes.is_empty() => return Ok(()),
            Self::Memory(start) => Command::Write {
                to: Place { offset, ..*start },
                bytes,
            },
            Self::Variable(program, name) => Command::WriteGlobal {
                program: program.handle(),
                name,
                offset,
                bytes,
            },
        };
        Ok(queue.push(command)?)
    }
}

impl Globals {
    /// Allocates the globals of `kernels`, and sets them to their initial values.
    pub fn new(queue: &Queue, context: &Context, kernels: &[Launchable]) -> Result<Self> {
        let mut globals = Self {
            context: context.clone(),
            values: HashMap::new(),
            buffers: HashMap::new(),
            writes: Vec::new(),
        };
        let mut done = HashSet::new();
        for kernel in kernels {
            if kernel.choice.route() == Route::Source {
                globals.add_buffers(kernel)?;
                continue;
            }
            let program = &kernel.program().program;
            for (global, name) in kernel.globals().iter().zip(&kernel.entry.globals) {
                if global.mutable && done.insert((program.handle(), name)) {
                    let initial = initial_value(queue, kernel, global)?;
                    let variable = Target::Variable(program.clone(), name.clone());
                    globals.add_variable(variable, Some(global), initial)?;
                }
            }
        }
        globals.reset(queue)?;
        Ok(globals)
    }

    /// Sets every global to its initial value again, and returns when that is done.
    pub fn reset(&self, queue: &Queue) -> Result<()> {
        self.writes
            .iter()
            .try_for_each(|write| write.to.write(queue, 0, &write.bytes))
    }

    /// Writes into the value of the global `name`, and returns when that is done. A global that
    /// none of the kernels reaches is not kept anywhere, so writing it does nothing.
    pub fn write(&self, queue: &Queue, name: &str, offset: usize, bytes: &[u8]) -> Result<()> {
        for value in self
            .writes
            .iter()
            .filter(|write| write.value_of.as_deref() == Some(name))
        {
            let size = value.bytes.len();
            if offset.saturating_add(bytes.len()) > size {
                return Err(Error::Request(format!(
                    "cannot write {} bytes at {offset} in the device global `{name}`, which has {size}",
                    bytes.len()
                )));
            }
            value.to.write(queue, offset, bytes)?;
        }
        Ok(())
    }

    /// Whether a lowered kernel has failed an `assert` since this was last asked. It waits for
    /// `queue`. On other routes the driver reports that itself.
    pub fn take_failed_assert(&self, queue: &Queue) -> Result<bool> {
        let Some((flag, _)) = self.buffers.get(lower::ASSERT_FLAG) else {
            return Ok(false);
        };
        const CLEAR: [u8; 4] = [0; 4];
        let mut state = CLEAR;
        queue.push(Command::Read {
            from: flag.at(0),
            into: &mut state,
        })?;
        if state != CLEAR {
            queue.push(Command::Write {
                to: flag.at(0),
                bytes: &CLEAR,
            })?;
        }
        Ok(state != CLEAR)
    }

    /// What `kernel`, one of those given to [`new`](Self::new), takes after its own parameters.
    pub fn arguments(&self, kernel: &Launchable) -> Vec<Argument> {
        let variables = kernel.entry.variables.iter();
        variables
            .map(|variable| self.buffers[current(kernel, &variable.name).0].1.clone())
            .collect()
    }

    /// The memory that kernels find through their globals.
    pub fn memory(&self) -> impl Iterator<Item = &Memory> {
        self.values.values().map(|(memory, _)| memory)
    }

    fn add_buffers(&mut self, kernel: &Launchable) -> Result<()> {
        for variable in &kernel.entry.variables {
            let (name, global) = current(kernel, &variable.name);
            if self.buffers.contains_key(name) {
                continue;
            }
            let mut memory = self.allocate(variable.size as usize)?;
            let mut initial = variable.initial.clone();
            initial.resize(variable.size as usize, 0);
            self.add_variable(Target::Memory(memory.at(0)), global, initial.into())?;
            let argument = Argument::Pointer(memory.pointer(0)?);
            self.buffers.insert(name.into(), (memory, argument));
        }
        Ok(())
    }

    /// Adds a variable that the image gives the bytes `initial`.
    fn add_variable(&mut self, to: Target, global: Option<&Global>, initial: Bytes) -> Result<()> {
        let value_of = global.map(|global| global.name.clone());
        let Some(Global {
            name,
            behind_pointer: Some(size),
            ..
        }) = global
        else {
            self.writes.push(Write {
                to,
                bytes: initial,
                value_of,
            });
            return Ok(());
        };
        if !self.values.contains_key(name) {
            let memory = self.allocate(*size)?;
            let address = memory.address(0)?;
            self.writes.push(Write {
                to: Target::Memory(memory.at(0)),
                bytes: pointed_value(&initial, *size),
                value_of,
            });
            self.values.insert(name.clone(), (memory, address));
        }
        let bytes = self.values[name].1.to_le_bytes().to_vec().into();
        self.writes.push(Write {
            to,
            bytes,
            value_of: None,
        });
        Ok(())
    }

    fn allocate(&self, size: usize) -> opencl::Result<Memory> {
        let kind = self
            .context
            .info()
            .addressable_memory()
            .unwrap_or(MemoryKind::Buffer);
        Memory::new(&self.context, kind, size.max(1))
    }
}

/// The name in today's file, and the global if it is one, of what a program calls `name`.
fn current<'a>(kernel: &'a Launchable, name: &'a str) -> (&'a str, Option<&'a Global>) {
    let index = kernel.entry.globals.iter().position(|built| built == name);
    let global = index.and_then(|index| kernel.globals().get(index));
    (global.map_or(name, |global| &global.name), global)
}

/// The value at the end of `{ pointer, value }`. Older releases store none, which means zero.
fn pointed_value(variable: &Bytes, size: usize) -> Bytes {
    match variable
        .len()
        .checked_sub(size.next_multiple_of(POINTER_BYTES))
    {
        Some(start @ POINTER_BYTES..) => variable.slice(start..start + size),
        _ => vec![0; size].into(),
    }
}

/// The bytes that the image gives a global's variable.
fn initial_value(queue: &Queue, kernel: &Launchable, global: &Global) -> Result<Bytes> {
    let unit = &kernel.choice.unit;
    if let Some(variable) = global.variable {
        return Ok(unit.spirv(|module| module.initial_value(variable))?.into());
    }
    // Native code is opaque, so ask the program, before its first launch can change the answer.
    let mut known = lock(&kernel.program().initial_values);
    if let Some(bytes) = known.get(&global.name) {
        return Ok(bytes.clone());
    }
    let listed = unit
        .properties()?
        .device_globals
        .iter()
        .find(|listed| *listed.key == *global.name);
    let size = match global.behind_pointer {
        Some(size) => POINTER_BYTES + size.next_multiple_of(POINTER_BYTES),
        None => listed.map_or(0, |listed| listed.size as usize),
    };
    let mut bytes = vec![0; size];
    let program = kernel.program().program.handle();
    queue.push(Command::ReadGlobal {
        program,
        name: &global.name,
        offset: 0,
        into: &mut bytes,
    })?;
    Ok(known
        .entry(global.name.clone())
        .or_insert(bytes.into())
        .clone())
}
