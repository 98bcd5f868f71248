//! Fits each kernel step's arguments to its kernel, and works out what the step reads and writes.

mod arguments;
mod extras;
mod interface;
mod stream;

use std::collections::BTreeSet;

pub(super) use arguments::Packed;
pub(super) use extras::Extras;
pub(super) use interface::Interface;
pub(super) use stream::Stream;

use super::Error;
use super::format::Step;
use super::plan::{Action, Buffer, Call, Geometry, Plan, Stored, Transfer};
use crate::schedule::{Access, Resource};

/// What a plan's kernel steps come to with one choice of images.
pub(super) struct Binding {
    /// By step.
    pub calls: Vec<Option<BoundCall>>,
    pub extras: Extras,
    /// The buffers whose addresses may be found in memory.
    pub exposed: BTreeSet<Resource>,
}

pub(super) struct BoundCall {
    pub variant: usize,
    pub geometry: Geometry,
    /// One for each live parameter.
    pub arguments: Vec<Packed>,
    pub accesses: Vec<Access>,
    pub streams: Vec<Stream>,
}

impl Binding {
    /// `interfaces` has one for each of the plan's variants.
    pub fn new(plan: &Plan, interfaces: &[Interface]) -> Result<Self, Error> {
        let mut binding = Self {
            calls: Vec::with_capacity(plan.steps.len()),
            extras: Extras::after(plan.buffers.iter().len()),
            exposed: plan
                .buffers
                .iter()
                .flat_map(|(.., buffer)| &buffer.addresses)
                .map(|stored| stored.buffer)
                .collect(),
        };
        for step in &plan.steps {
            let mut bound = None;
            match &step.action {
                Action::Kernel(call) => {
                    bound = Some(
                        binding
                            .bind(plan, call, &interfaces[call.variant])
                            .map_err(|error| error.at(step.line))?,
                    )
                }
                Action::Transfer(Transfer::Write(.., addresses)) => binding
                    .exposed
                    .extend(addresses.iter().map(|stored| stored.buffer)),
                Action::Late(Step::Write(write)) => {
                    binding.exposed.extend(
                        plan.buffers
                            .stored(&write.pointers, usize::MAX)?
                            .iter()
                            .map(|stored| stored.buffer),
                    );
                }
                _ => {}
            }
            binding.calls.push(bound);
        }
        for call in binding.calls.iter_mut().flatten() {
            let access = &interfaces[call.variant].access;
            if access.loads_pointers {
                call.accesses
                    .extend(binding.exposed.iter().map(|&resource| Access {
                        resource,
                        writes: access.writes_indirectly,
                    }));
            }
            // Each resource once, as a write if any use is.
            call.accesses
                .sort_unstable_by_key(|access| (access.resource, !access.writes));
            call.accesses.dedup_by_key(|access| access.resource);
        }
        Ok(binding)
    }

    fn bind(
        &mut self,
        plan: &Plan,
        call: &Call,
        interface: &Interface,
    ) -> Result<BoundCall, Error> {
        let (arguments, streams) =
            arguments::pack(call, interface, &plan.buffers, &mut self.extras)?;
        let mut shape = interface.shape;
        shape.depends_on_group_size |= arguments
            .iter()
            .any(|argument| matches!(argument, Packed::Local(_)));
        let geometry = call.geometry.for_kernel(&interface.name, shape)?;

        let mut accesses = Vec::new();
        for (index, argument) in arguments.iter().enumerate() {
            let writes = interface.access.read_only.get(index) != Some(&true);
            accesses.extend(
                argument
                    .buffers()
                    .map(|resource| Access { resource, writes }),
            );
            // An address passed as a plain integer is one that the kernel finds by other means.
            if interface.access.stores_pointers
                || (interface.access.loads_pointers && !argument.addresses().is_empty())
            {
                self.exposed.extend(argument.buffers());
            }
        }
        for (key, writes) in &interface.globals {
            accesses.push(Access {
                resource: self.extras.add_global(key),
                writes: *writes,
            });
        }
        if interface.prints || !streams.is_empty() {
            accesses.push(self.extras.add_console().write());
        }
        Ok(BoundCall {
            variant: call.variant,
            geometry,
            arguments,
            accesses,
            streams,
        })
    }

    /// Every buffer and token with its name, in the order of their numbers.
    pub fn resources<'a>(
        &'a self,
        plan: &'a Plan,
    ) -> impl Iterator<Item = (&'a str, Option<&'a Buffer>)> {
        let own = plan
            .buffers
            .iter()
            .map(|(_, name, buffer)| (name, Some(buffer)));
        own.chain(self.extras.iter())
    }

    /// What the step at `index` reads and writes.
    pub fn accesses(&self, plan: &Plan, index: usize) -> Vec<Access> {
        let step = &plan.steps[index];
        match (&self.calls[index], &step.action) {
            (Some(call), _) => call.accesses.clone(),
            (_, Action::Transfer(transfer)) => {
                let token = match transfer {
                    Transfer::Print(_) => self.extras.console(),
                    Transfer::WriteGlobal(key, ..) => self.extras.global(key),
                    _ => None,
                };
                transfer
                    .accesses()
                    .into_iter()
                    .chain(token.map(Resource::write))
                    .collect()
            }
            (_, Action::Late(late)) => {
                let writes = matches!(late, Step::Write(_));
                let buffer = step
                    .subject
                    .iter()
                    .filter_map(|name| plan.buffers.find(name).ok());
                buffer.map(|resource| Access { resource, writes }).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Whether buffers need addresses, on a device that aligns the start of sub-buffers so.
    pub fn needs_addresses(&self, alignment: usize) -> bool {
        let needs = |argument: &Packed| match argument {
            Packed::Pointer(Stored { offset, .. }) => !offset.is_multiple_of(alignment),
            other => !other.addresses().is_empty(),
        };
        !self.exposed.is_empty()
            || self
                .calls
                .iter()
                .flatten()
                .any(|call| call.arguments.iter().any(needs))
    }
}
