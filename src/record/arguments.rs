//! From the bytes that the driver was given to arguments as a job lists them.

use super::kernel::Kernel;
use super::link::Halt;
use super::memory::{Memory, Use};
use super::mirror::is_zero;
use super::numbers::number;
use super::protocol::{Argument, Handle, Place};
use super::space::{ADDRESS, Target};
use crate::image::{Group, GroupKind, ParameterTable};
use crate::job::{Address, Form, Hex, Value};
use crate::spirv::{Leaf, LeafKind, Param, ParamKind, Scalar, Space};

/// A launch's arguments.
#[derive(Default)]
pub(super) struct Arguments {
    /// In capture order, before elimination.
    pub values: Vec<Value>,
    pub uses: Vec<Use>,
    pub scratch: Option<usize>,
    /// The buffer behind a `kernel_handler`.
    pub handler: Option<Target>,
    /// Whether one points outside every allocation.
    pub has_stray_pointer: bool,
}

pub(super) fn decode(
    kernel: &Kernel,
    given: &[Argument],
    context: Handle,
    memory: &mut Memory,
) -> Result<Arguments, Halt> {
    let mut decoder = Decoder {
        memory,
        context,
        out: Arguments::default(),
        name: None,
        writable: true,
    };
    match kernel.launched.as_ref().zip(kernel.listed.as_ref()) {
        Some((launched, listed)) => {
            decoder.typed(kernel, &by_position(launched, given)?, listed)?
        }
        None => {
            decoder.out.values = given
                .iter()
                .map(|argument| decoder.untyped(argument))
                .collect()
        }
    }
    Ok(decoder.out)
}

/// What each parameter before elimination was given.
fn by_position<'a>(
    table: &ParameterTable,
    given: &'a [Argument],
) -> Result<Vec<Option<&'a Argument>>, Halt> {
    if table
        .parameters
        .iter()
        .flat_map(|parameter| &parameter.live)
        .count()
        != given.len()
    {
        return Err(Halt::Unrecordable(
            "not all of its arguments were set by calls that the layer knows".into(),
        ));
    }
    let mut given = given.iter();
    Ok(table
        .parameters
        .iter()
        .map(|parameter| parameter.live.as_ref().and_then(|_| given.next()))
        .collect())
}

struct Decoder<'a, 'b> {
    memory: &'a mut Memory<'b>,
    context: Handle,
    out: Arguments,
    /// The name of the parameter at hand, and whether the kernel may write through it.
    name: Option<String>,
    writable: bool,
}

impl Decoder<'_, '_> {
    fn typed(
        &mut self,
        kernel: &Kernel,
        given: &[Option<&Argument>],
        table: &ParameterTable,
    ) -> Result<(), Halt> {
        let mut live = 0;
        for Group { positions, kind } in table.groups() {
            let is_stream =
                kind == GroupKind::Stream && has_stream_header(&given[positions.clone()]);
            if is_stream {
                self.out.values.push(Value::word("stream"));
            }
            for position in positions {
                let parameter = &table.parameters[position];
                self.name = parameter.name.clone();
                self.writable = kernel.may(|access| access.read_only.get(live) != Some(&true));
                live += usize::from(parameter.live.is_some());
                let value = match parameter.live.as_ref().zip(given[position]) {
                    _ if is_stream => continue,
                    Some((param, argument)) => self.value(param, argument)?,
                    None => Value::word("_"),
                };
                self.out.values.push(value);
            }
        }
        if let Some(Argument::Local { len }) = table.scratch.and_then(|position| given[position]) {
            self.out.scratch = Some(*len);
        }
        let handler = table
            .handler
            .filter(|handler| handler.is_certain)
            .and_then(|handler| given[handler.position]);
        self.out.handler = handler
            .and_then(place)
            .and_then(|place| self.memory.space.find(place));
        Ok(())
    }

    fn value(&mut self, param: &Param, argument: &Argument) -> Result<Value, Halt> {
        Ok(match (param.kind, argument) {
            (
                ParamKind::Pointer {
                    space: Space::Local,
                    ..
                },
                Argument::Local { len },
            ) => Form::Local { local: *len }.into(),
            (ParamKind::Pointer { pointee, .. }, _) => self.pointer(place(argument), pointee),
            (ParamKind::Scalar(_) | ParamKind::Aggregate, Argument::Value { bytes }) => {
                self.by_value(param, bytes)
            }
            (ParamKind::Scalar(_) | ParamKind::Aggregate, Argument::Pointer { address }) => {
                self.by_value(param, &address.to_le_bytes())
            }
            _ => {
                return Err(Halt::Unrecordable(format!(
                    "a job cannot give an argument of type {}",
                    param.type_name
                )));
            }
        })
    }

    fn untyped(&mut self, argument: &Argument) -> Value {
        let place = place(argument);
        match argument {
            Argument::Local { len } => Form::Local { local: *len }.into(),
            Argument::Value { bytes }
                if place
                    .and_then(|place| self.memory.space.find(place))
                    .is_none() =>
            {
                self.raw(bytes)
            }
            _ => self.pointer(place, None),
        }
    }

    fn pointer(&mut self, place: Option<Place>, pointee: Option<Scalar>) -> Value {
        let Some(target) = place.and_then(|place| self.memory.space.find(place)) else {
            self.out.has_stray_pointer |= place.is_some();
            return Value::Null;
        };
        match (self.using(target, pointee), target.offset) {
            (buffer, 0) => Value::Word(buffer),
            (pointer, offset) => Form::Pointer { pointer, offset }.into(),
        }
    }

    fn by_value(&mut self, param: &Param, bytes: &[u8]) -> Value {
        let leaves: Option<Vec<_>> = param
            .leaves
            .iter()
            .map(|leaf| self.leaf(leaf, bytes))
            .collect();
        match leaves {
            Some(mut leaves) if param.kind != ParamKind::Aggregate => leaves.remove(0),
            Some(leaves) => Value::List(leaves),
            None => self.raw(bytes),
        }
    }

    /// A leaf of the value `whole`, unless only bytes can spell it.
    fn leaf(&mut self, leaf: &Leaf, whole: &[u8]) -> Option<Value> {
        let part = |len: u64| whole.get(leaf.offset as usize..)?.get(..len as usize);
        match leaf.kind {
            LeafKind::Bytes(len) => match part(len)? {
                bytes if is_zero(bytes) => Some(Value::word("_")),
                // Addresses are looked for at the whole value's alignment.
                bytes if bytes.len() < ADDRESS || leaf.offset.is_multiple_of(ADDRESS as u64) => {
                    Some(self.raw(bytes))
                }
                _ => None,
            },
            LeafKind::Scalar(scalar) => {
                let bytes = part(scalar.size())?;
                let is_address = self
                    .memory
                    .space
                    .addresses_in(bytes, self.context)
                    .next()
                    .is_some();
                number(scalar, bytes).filter(|_| !is_address)
            }
            LeafKind::Pointer => match usize::from_le_bytes(part(ADDRESS as u64)?.try_into().ok()?)
            {
                0 => Some(Value::Null),
                // A stray pointer keeps its bytes, since the kernel may only compare it.
                address => Some(self.pointer(Some(Place::Address { address }), None))
                    .filter(|value| *value != Value::Null),
            },
        }
    }

    fn raw(&mut self, bytes: &[u8]) -> Value {
        let mut bytes = bytes.to_vec();
        let addresses: Vec<_> = self
            .memory
            .space
            .addresses_in(&bytes, self.context)
            .collect();
        let relocate = |(at, target): (usize, Target)| {
            bytes[at..at + ADDRESS].fill(0);
            Address {
                at,
                buffer: self.using(target, None),
                offset: target.offset,
            }
        };
        let pointers = addresses.into_iter().map(relocate).collect();
        Form::Bytes {
            bytes: Hex(bytes),
            pointers,
        }
        .into()
    }

    /// Notes that the launch reaches `target`, and gives its buffer's name.
    fn using(&mut self, target: Target, pointee: Option<Scalar>) -> String {
        self.out.uses.push(Use {
            target,
            pointee,
            writable: self.writable,
        });
        self.memory.name(target, self.name.as_deref())
    }
}

/// Whether parameters that look like a stream's were set like them: its text starts at byte 8.
fn has_stream_header(given: &[Option<&Argument>]) -> bool {
    matches!(given[3], Some(Argument::Value { bytes }) if *bytes == 8u64.to_le_bytes())
}

/// What an argument means as a pointer, unless that is null.
fn place(argument: &Argument) -> Option<Place> {
    match argument {
        Argument::Pointer { address: 0 } | Argument::Local { .. } => None,
        Argument::Pointer { address } => Some(Place::Address { address: *address }),
        Argument::Value { bytes } => {
            let handle = Handle::from_le_bytes(bytes[..].try_into().ok()?);
            (handle != 0).then_some(Place::Buffer { handle, offset: 0 })
        }
    }
}
