//! Follows one process, notice by notice.

mod globals;
mod launch;
mod transfer;

use std::collections::HashMap;
use std::os::unix::net::UnixStream;
use std::rc::Rc;

use super::Result;
use super::kernel::{Created, Kernel, Units};
use super::link::{Halt, Link};
use super::memory::Memory;
use super::origin::Part;
use super::protocol::{Handle, Notice, Request};
use super::recorder::Shared;
use crate::image::glob_matches;
use launch::Sizes;

/// A picked kernel. Working it out waits for its first recorded launch.
enum Followed {
    Created(Box<Created>),
    Launched(Rc<Kernel>),
    LeftOut,
}

struct Process<'a> {
    shared: &'a Shared,
    link: Link<'a>,
    memory: Memory<'a>,
    programs: HashMap<Handle, Vec<Part>>,
    kernels: HashMap<Handle, Followed>,
    units: Units,
}

/// Records until the process ends or the recording does.
pub(super) fn serve(socket: &UnixStream, shared: &Shared) -> Result<()> {
    shared.draft().summary.reached = true;
    let mut process = Process {
        shared,
        link: Link::new(socket),
        memory: Memory::new(shared),
        programs: HashMap::new(),
        kernels: HashMap::new(),
        units: Units::new(),
    };
    let halt = loop {
        if let Err(halt) = process.step() {
            break halt;
        }
    };
    match halt {
        Halt::Failed(error) => return Err(error),
        Halt::Full => shared.draft().summary.full = true,
        Halt::Done | Halt::Unrecordable(_) => {}
    }
    process.memory.release_all()
}

impl Process<'_> {
    fn step(&mut self) -> Result<(), Halt> {
        let follow = match self.link.receive()? {
            Notice::Kernel {
                kernel,
                program,
                name,
            } => self.create_kernel(kernel, program, name),
            Notice::Launch {
                kernel,
                context,
                arguments,
                global,
                local,
                offset,
            } => self.launch(
                kernel,
                context,
                &arguments,
                Sizes {
                    global,
                    local,
                    offset,
                },
            )?,
            Notice::Copy { from, to, len } => follow_on(self.copy(from, to, len))?,
            Notice::Fill { to, pattern, len } => follow_on(self.fill(to, pattern, len))?,
            notice => return self.note(notice),
        };
        if self.shared.draft().is_complete() {
            return Err(Halt::Done);
        }
        Ok(self.link.send(&Request::Resume { follow })?)
    }

    /// Takes in a notice that has no answer.
    fn note(&mut self, notice: Notice) -> Result<(), Halt> {
        match notice {
            Notice::Program {
                program,
                form,
                code,
                address,
                maps,
            } => {
                let part = Part::new(form, code, address, &maps);
                // The program is now busy building, and would have to wait for this later.
                self.shared.origins().find(&part);
                self.programs.insert(program, vec![part]);
            }
            Notice::Constant { program, id, value } => {
                self.parts(program)
                    .for_each(|part| _ = part.constants.insert(id as u32, value.clone()));
            }
            Notice::Built { program, options } => self
                .parts(program)
                .for_each(|part| part.options = options.clone()),
            Notice::Linked { program, inputs } => {
                let parts = inputs
                    .iter()
                    .filter_map(|input| self.programs.get(input))
                    .flatten()
                    .cloned()
                    .collect();
                self.programs.insert(program, parts);
            }
            Notice::Allocated {
                at,
                storage,
                len,
                context,
            } => {
                self.memory.release(at)?;
                self.memory.space.allocate(at, storage, len, context);
            }
            Notice::SubBuffer {
                handle,
                parent,
                origin,
            } => self.memory.space.subdivide(handle, parent, origin),
            Notice::Released { at } => self.memory.release(at)?,
            Notice::Observed { at } => self.observe(at, usize::MAX),
            Notice::Gated => self
                .warn("left out launches that were enqueued while a user event was unset".into()),
            _ => return Err(Halt::Done),
        }
        Ok(())
    }

    fn parts(&mut self, program: Handle) -> impl Iterator<Item = &mut Part> {
        self.programs.get_mut(&program).into_iter().flatten()
    }

    /// Says whether the kernel is picked.
    fn create_kernel(&mut self, handle: Handle, program: Handle, symbol: String) -> bool {
        let mut libraries = self.programs.get(&program).cloned().unwrap_or_default();
        if libraries.is_empty() {
            self.warn(format!(
                "left out `{symbol}`: its program was made by a call that the layer does not know"
            ));
            return false;
        }
        let holder = libraries.iter().enumerate().find_map(|(index, part)| {
            let origin = self.shared.origins().find(part)?;
            origin
                .kernel(&symbol)
                .cloned()
                .map(|kernel| (index, origin, kernel))
        });
        let picked = self.shared.options.picks(|patterns| match &holder {
            Some((_, origin, kernel)) => origin.matches(kernel, patterns),
            None => patterns
                .iter()
                .any(|pattern| glob_matches(pattern, &symbol)),
        });
        let (index, origin, short) = match holder {
            Some((index, origin, kernel)) => (index, Some(origin), kernel.short().to_owned()),
            None => (0, None, symbol.clone()),
        };
        if picked {
            let part = libraries.remove(index);
            self.kernels.insert(
                handle,
                Followed::Created(
                    Created {
                        program,
                        symbol,
                        short,
                        part,
                        origin,
                        libraries,
                    }
                    .into(),
                ),
            );
        } else {
            self.shared.draft().summary.unmatched.insert(short);
        }
        picked
    }

    fn warn(&self, warning: String) {
        self.shared.draft().summary.warnings.insert(warning);
    }
}

/// A copy or fill that is left out loses nothing: the next launch finds its effect by comparing.
fn follow_on(result: Result<(), Halt>) -> Result<bool, Halt> {
    match result {
        Ok(()) | Err(Halt::Unrecordable(_)) => Ok(true),
        Err(halt) => Err(halt),
    }
}
