//! Turns the arguments that a user lists into one value for each live parameter.

use smallvec::{SmallVec, smallvec};

use super::{Extras, Interface, Stream};
use crate::build::Number;
use crate::job::plan::{Buffers, Call, Stored, byte_len};
use crate::job::{Error, Form, Value};
use crate::schedule::Resource;
use crate::spirv::{Leaf, LeafKind, Param, ParamKind, Scalar, Space};
use crate::text::counted;

const ACCESSOR_PARAMETERS: usize = 4;
const STREAM_PARAMETERS: usize = 3 * ACCESSOR_PARAMETERS + 1;

/// What a live parameter is given, before any buffer has an address.
pub enum Packed {
    Bytes(SmallVec<[u8; 24]>, Vec<Stored>),
    Local(usize),
    Null,
    Pointer(Stored),
}

impl Packed {
    /// The addresses inside a value.
    pub fn addresses(&self) -> &[Stored] {
        if let Self::Bytes(_, addresses) = self {
            addresses
        } else {
            &[]
        }
    }

    /// The buffers that it points into.
    pub fn buffers(&self) -> impl Iterator<Item = Resource> {
        let pointer = if let Self::Pointer(pointer) = self {
            Some(pointer)
        } else {
            None
        };
        self.addresses()
            .iter()
            .chain(pointer)
            .map(|stored| stored.buffer)
    }

    fn start_of(buffer: Resource) -> Self {
        Self::Pointer(Stored {
            at: 0,
            buffer,
            offset: 0,
        })
    }
}

/// One parameter's share of an argument.
enum Part<'a> {
    Value(&'a Value),
    Buffer(Resource),
    Local(usize),
    /// A `sycl::range` or `sycl::id`, and what stands for it if the kernel has one dimension.
    Sides(Vec<usize>, Option<usize>),
    Size(usize),
}

/// The values of the live parameters, in order, and the streams among the arguments.
pub fn pack(
    call: &Call,
    interface: &Interface,
    buffers: &Buffers,
    extras: &mut Extras,
) -> Result<(Vec<Packed>, Vec<Stream>), Error> {
    let with_table = |problem: String| Error::invalid(format!("{problem}\n{}", interface.table));
    let name = &interface.name;
    let fills: usize = call.args.iter().map(width).sum();
    let fields = interface.scratch.unwrap_or(interface.parameters.len());
    // Where the last field may be a handler or a capture, the count decides.
    let handler = interface
        .handler
        .filter(|handler| handler.is_certain || fills + 1 == fields)
        .map(|handler| handler.position);
    let takes = fields - usize::from(handler.is_some());
    if takes != fills {
        let fill = if fills == call.args.len() {
            String::new()
        } else {
            format!(", for {fills}")
        };
        let given = counted(call.args.len(), "argument");
        return Err(with_table(format!(
            "kernel `{name}` takes {}, but got {given}{fill}",
            counted(takes, "parameter")
        )));
    }
    if call.scratch.is_some() != interface.scratch.is_some() {
        return Err(match call.scratch {
            Some(_) => format!("kernel `{name}` uses no scratch memory\nhelp: leave out `scratch`"),
            None => format!("kernel `{name}` uses scratch memory\nhelp: give its size in bytes as `scratch` (--scratch)"),
        }.into());
    }

    let about = |number: usize, error: Error| {
        with_table(format!(
            "argument {} (`{}`) of kernel `{name}`: {error}",
            number + 1,
            call.args[number]
        ))
    };
    let mut streams = Vec::new();
    let mut parts = Vec::with_capacity(fills);
    for (number, value) in call.args.iter().enumerate() {
        let own = if value.is_word("stream") {
            streams.push(Stream::new(
                extras,
                call.geometry.range.global.iter().product(),
                streams.len(),
            ));
            stream_parts(&streams[streams.len() - 1])
        } else {
            parts_of(value, buffers).map_err(|error| about(number, error))?
        };
        parts.extend(own.into_iter().map(|part| (number, part)));
    }

    let mut parts = parts.into_iter();
    let mut packed = Vec::with_capacity(interface.parameters.len());
    for (position, param) in interface.parameters.iter().enumerate() {
        match (param, parts.next()) {
            (None, _) => {}
            (Some(param), Some((number, part))) => {
                packed.push(fit(part, param, buffers).map_err(|error| about(number, error))?)
            }
            (Some(_), None) if Some(position) == handler => {
                packed.push(Packed::start_of(extras.add_constants(&interface.constants)))
            }
            (Some(_), None) => packed.push(local(call.scratch.unwrap_or(0))),
        }
    }
    Ok((packed, streams))
}

/// How many parameters an argument fills.
fn width(value: &Value) -> usize {
    match value {
        Value::Form(form)
            if matches!(**form, Form::Accessor { .. } | Form::LocalAccessor { .. }) =>
        {
            ACCESSOR_PARAMETERS
        }
        _ if value.is_word("stream") => STREAM_PARAMETERS,
        _ => 1,
    }
}

type Parts<'a> = SmallVec<[Part<'a>; ACCESSOR_PARAMETERS]>;

fn parts_of<'a>(value: &'a Value, buffers: &Buffers) -> Result<Parts<'a>, Error> {
    let Value::Form(form) = value else {
        return Ok(smallvec![Part::Value(value)]);
    };
    let (pointer, shape, range, offset) = match &**form {
        Form::Accessor {
            accessor,
            range,
            offset,
        } => {
            let buffer = buffers.find(accessor)?;
            (
                Part::Buffer(buffer),
                &buffers[buffer].shape[..],
                range.as_deref(),
                offset.as_deref(),
            )
        }
        Form::LocalAccessor {
            local_accessor: held,
        } => (
            Part::Local(byte_len(held.element, &held.shape)?),
            &held.shape[..],
            None,
            None,
        ),
        Form::Local { local } => return Ok(smallvec![Part::Local(*local)]),
        Form::Pointer { .. } | Form::Bytes { .. } => return Ok(smallvec![Part::Value(value)]),
    };
    // A whole buffer of any shape also serves an accessor of one dimension.
    let whole = range.is_none() && offset.is_none();
    let count = whole.then(|| shape.iter().product());
    let offset = offset.map_or_else(|| vec![0; shape.len()], <[_]>::to_vec);
    let rest = shape
        .iter()
        .zip(&offset)
        .map(|(side, offset)| side.saturating_sub(*offset));
    let range = range.map_or_else(|| rest.collect(), <[_]>::to_vec);
    let fits = |side: usize| range[side].saturating_add(offset[side]) <= shape[side];
    if range.len() != shape.len() || offset.len() != shape.len() || !(0..shape.len()).all(fits) {
        return Err(format!(
            "the range {range:?} at {offset:?} is not inside the buffer's shape {shape:?}"
        )
        .into());
    }
    Ok(smallvec![
        pointer,
        Part::Sides(range, count),
        Part::Sides(shape.to_vec(), count),
        Part::Sides(offset, whole.then_some(0))
    ])
}

fn stream_parts<'a>(stream: &Stream) -> Parts<'a> {
    let accessor = |(buffer, sides): (_, [usize; 3])| {
        [Part::Buffer(buffer)]
            .into_iter()
            .chain(sides.map(|side| Part::Sides(vec![side], None)))
    };
    stream
        .accessors()
        .into_iter()
        .flat_map(accessor)
        .chain([Part::Size(stream.stride)])
        .collect()
}

/// Drivers refuse an empty allocation, and SYCL allows one.
fn local(len: usize) -> Packed {
    Packed::Local(len.max(1))
}

fn fit(part: Part<'_>, param: &Param, buffers: &Buffers) -> Result<Packed, Error> {
    let is_local = matches!(
        param.kind,
        ParamKind::Pointer {
            space: Space::Local,
            ..
        }
    );
    let is_global = matches!(param.kind, ParamKind::Pointer { .. }) && !is_local;
    let wrong = |what: &str| {
        Error::invalid(format!(
            "{what}, but the parameter is `{}`{}",
            param.type_name,
            hint(param)
        ))
    };
    match part {
        Part::Local(len) if is_local => Ok(local(len)),
        Part::Local(_) => Err(wrong("it is work-group memory")),
        Part::Buffer(buffer) if is_global => Ok(Packed::start_of(buffer)),
        Part::Buffer(_) => Err(wrong("it starts with a global pointer")),
        Part::Sides(sides, flat) => {
            let is_sides = param.kind == ParamKind::Aggregate
                && param
                    .leaves
                    .iter()
                    .all(|leaf| leaf.kind == LeafKind::Scalar(Scalar::I64));
            let sides = match (param.size as usize / size_of::<u64>(), flat) {
                _ if !is_sides => return Err(wrong("it goes on with ranges")),
                (dimensions, _) if dimensions == sides.len() => sides,
                (1, Some(flat)) => vec![flat],
                (dimensions, _) => {
                    return Err(format!(
                        "its shape has {}, and the accessor {dimensions}",
                        counted(sides.len(), "dimension")
                    )
                    .into());
                }
            };
            Ok(Packed::Bytes(
                sides
                    .iter()
                    .flat_map(|side| (*side as u64).to_le_bytes())
                    .collect(),
                Vec::new(),
            ))
        }
        Part::Size(size) => fit(Part::Value(&Value::Int(size as i128)), param, buffers),
        Part::Value(value) if value.is_word("_") && !is_padding(param) => {
            Err(wrong("`_` is for eliminated parameters"))
        }
        Part::Value(_) if is_local || param.kind == ParamKind::Opaque => {
            Err(wrong("it is a value"))
        }
        Part::Value(value) => match by_value(value, param, buffers)? {
            (bytes, addresses) if !is_global => Ok(Packed::Bytes(bytes, addresses)),
            (_, addresses) if addresses.len() == 1 => Ok(Packed::Pointer(addresses[0])),
            (bytes, _) if bytes.iter().all(|byte| *byte == 0) => Ok(Packed::Null),
            _ => Err(wrong("it is an address in no buffer")),
        },
    }
}

fn is_padding(param: &Param) -> bool {
    matches!(
        param.leaves[..],
        [Leaf {
            kind: LeafKind::Bytes(_),
            ..
        }]
    )
}

fn hint(param: &Param) -> &'static str {
    match param.kind {
        ParamKind::Pointer {
            space: Space::Local,
            ..
        } => "\nhelp: give `{ local_accessor: { type: T, shape: [N] } }` or `{ local: BYTES }`",
        ParamKind::Pointer { .. } => "\nhelp: give a buffer's name, `{ accessor: NAME }` or `null`",
        ParamKind::Scalar(_) => "\nhelp: give a number",
        ParamKind::Aggregate => "\nhelp: list its leaves, or give `{ bytes: HEX }`",
        ParamKind::Opaque => "\nhelp: kernels that take images, samplers or pipes cannot be run",
    }
}

type Laid = (SmallVec<[u8; 24]>, Vec<Stored>);

/// The parameter's bytes, and the addresses to store in them.
fn by_value(value: &Value, param: &Param, buffers: &Buffers) -> Result<Laid, Error> {
    let size = param.size as usize;
    if let Some(Form::Bytes { bytes, pointers }) = value.form() {
        // OpenCL C does not tell the size of a struct, so there the driver checks.
        if bytes.0.len() != size && size != 0 {
            return Err(format!(
                "it has {}, but `{}` has {size}",
                counted(bytes.0.len(), "byte"),
                param.type_name
            )
            .into());
        }
        return Ok((bytes.0[..].into(), buffers.stored(pointers, bytes.0.len())?));
    }
    if size == 0 {
        return Err(format!(
            "the layout of `{}` is not known\nhelp: give it as `{{ bytes: HEX }}`",
            param.type_name
        )
        .into());
    }
    let given = value.leaves();
    let miscounted = || {
        let takes = counted(param.leaves.len(), "value");
        Error::invalid(format!(
            "`{}` takes {takes}, not {}{}",
            param.type_name,
            given.len(),
            hint(param)
        ))
    };
    let mut rest = given.iter().copied();
    let (mut bytes, mut addresses): Laid = (smallvec![0; size], Vec::new());
    let mut put = |at: usize, leaf: &[u8]| {
        bytes
            .get_mut(at..at + leaf.len())
            .map(|place| place.copy_from_slice(leaf))
            .ok_or("a leaf lies outside its parameter")
    };
    for leaf in &param.leaves {
        let (at, value) = (leaf.offset as usize, rest.next().ok_or_else(miscounted)?);
        match (leaf.kind, value.form()) {
            // A compiler writes one byte of padding as a plain byte.
            (LeafKind::Bytes(_) | LeafKind::Scalar(Scalar::I8), _) if value.is_word("_") => {}
            (LeafKind::Scalar(scalar), _) => put(at, &encode(value, scalar)?)?,
            (LeafKind::Pointer, _) => addresses.extend(address(value, at, buffers)?),
            (LeafKind::Bytes(len), Some(Form::Bytes { bytes, pointers }))
                if bytes.0.len() as u64 == len =>
            {
                put(at, &bytes.0)?;
                addresses.extend(
                    buffers
                        .stored(pointers, bytes.0.len())?
                        .iter()
                        .map(|stored| Stored {
                            at: at + stored.at,
                            ..*stored
                        }),
                );
            }
            (LeafKind::Bytes(len), _) => {
                let short = || {
                    format!(
                        "an array of {len} bytes takes as many numbers, `{{ bytes: HEX }}` of that length, or `_`"
                    )
                };
                for index in 0..len as usize {
                    let byte = if index == 0 {
                        value
                    } else {
                        rest.next().ok_or_else(short)?
                    };
                    put(
                        at + index,
                        &encode(byte, Scalar::I8)
                            .map_err(|error| format!("{error}\nhelp: {}", short()))?,
                    )?;
                }
            }
        }
    }
    rest.next()
        .map_or(Ok((bytes, addresses)), |_| Err(miscounted()))
}

fn encode(value: &Value, scalar: Scalar) -> Result<Vec<u8>, Error> {
    let number: Number = value
        .number()
        .ok_or_else(|| format!("a number of type {scalar} goes here, not `{value}`"))?;
    number.encode(scalar).map_err(Error::invalid)
}

/// Where a pointer points, unless it is null.
fn address(value: &Value, at: usize, buffers: &Buffers) -> Result<Option<Stored>, Error> {
    let (name, offset) = match (value, value.form()) {
        (Value::Null, _) => return Ok(None),
        (Value::Word(name), _) => (name, 0),
        (_, Some(Form::Pointer { pointer, offset })) => (pointer, *offset),
        _ => {
            return Err(format!(
                "a pointer goes here, not `{value}`\nhelp: give a buffer's name or `null`"
            )
            .into());
        }
    };
    Ok(Some(Stored {
        at,
        buffer: buffers.span(name, offset, Some(0))?.buffer,
        offset,
    }))
}
