//! A job's buffers, and the data that its files and lists hold.

use std::path::Path;

use bytes::Bytes;
use indexmap::IndexMap;

use crate::job::data::{Array, Element, ElementType, read_npy};
use crate::job::syntax::unknown;
use crate::job::{Address, Error, Located, Value, format};
use crate::limits::MAX_BUFFER_DIMENSIONS;
use crate::schedule::{Resource, Span};
use crate::text::counted;

/// Words that an argument list gives another meaning.
const RESERVED: [&str; 5] = ["_", "stream", "null", "true", "false"];

/// The buffers by name. A buffer's position is its number as a [`Resource`].
pub struct Buffers(IndexMap<String, Buffer>);

pub struct Buffer {
    pub element: ElementType,
    pub shape: Vec<usize>,
    pub len: usize,
    pub contents: Contents,
    pub addresses: Vec<Stored>,
}

/// What a buffer starts with. Generated data is made only once the device has accepted the size.
pub enum Contents {
    Undefined,
    Pattern(Vec<u8>),
    Iota,
    Random(u64),
    Bytes(Bytes),
}

/// An address to store at byte `at` of some value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stored {
    pub at: usize,
    pub buffer: Resource,
    pub offset: usize,
}

impl Buffers {
    pub fn new(
        listed: &IndexMap<String, Located<format::Buffer>>,
        dir: &Path,
    ) -> Result<Self, Error> {
        let about = |name: &str, line, error: Error| {
            Error::invalid(format!("buffer `{name}`: {error}")).at(line)
        };
        let mut buffers = Self(IndexMap::with_capacity(listed.len()));
        for (name, buffer) in listed {
            if RESERVED.contains(&name.as_str()) {
                return Err(about(
                    name,
                    buffer.line,
                    "as an argument, this word means something else\nhelp: rename the buffer"
                        .into(),
                ));
            }
            buffers.0.insert(
                name.clone(),
                Buffer::new(buffer, dir).map_err(|error| about(name, buffer.line, error))?,
            );
        }
        for (index, (name, buffer)) in listed.iter().enumerate() {
            let addresses = buffers.stored(&buffer.pointers, buffers.0[index].len);
            buffers.0[index].addresses =
                addresses.map_err(|error| about(name, buffer.line, error))?;
        }
        Ok(buffers)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (Resource, &str, &Buffer)> {
        self.0
            .iter()
            .enumerate()
            .map(|(index, (name, buffer))| (Resource(index), name.as_str(), buffer))
    }

    pub fn find(&self, name: &str) -> Result<Resource, Error> {
        let index = self.0.get_index_of(name);
        index
            .map(Resource)
            .ok_or_else(|| unknown("buffer", name, self.0.keys().map(String::as_str)).into())
    }

    /// The name and description of one of the job's own buffers.
    pub fn get(&self, buffer: Resource) -> Option<(&str, &Buffer)> {
        self.0
            .get_index(buffer.0)
            .map(|(name, buffer)| (name.as_str(), buffer))
    }

    /// `len` bytes of a buffer from `offset` on, or all the rest.
    pub fn span(&self, name: &str, offset: usize, len: Option<usize>) -> Result<Span, Error> {
        let buffer = self.find(name)?;
        let size = self[buffer].len;
        let len = len.unwrap_or(size.saturating_sub(offset));
        if offset.checked_add(len).is_none_or(|end| end > size) {
            let what = if len == 0 {
                format!("offset {offset} is")
            } else {
                format!("{} at offset {offset} reach", counted(len, "byte"))
            };
            return Err(format!(
                "{what} past the end of `{name}`, which has {}\nhelp: offsets count bytes",
                counted(size, "byte")
            )
            .into());
        }
        Ok(Span {
            buffer,
            offset,
            len,
        })
    }

    /// Checks addresses that are to be stored in a value of `len` bytes.
    pub fn stored(&self, addresses: &[Address], len: usize) -> Result<Vec<Stored>, Error> {
        let check = |&Address {
                         at,
                         ref buffer,
                         offset,
                     }| {
            if at.checked_add(size_of::<u64>()).is_none_or(|end| end > len) {
                return Err(format!(
                    "an address at byte {at} does not fit in {}",
                    counted(len, "byte")
                )
                .into());
            }
            Ok(Stored {
                at,
                buffer: self.span(buffer, offset, Some(0))?.buffer,
                offset,
            })
        };
        addresses.iter().map(check).collect()
    }
}

impl std::ops::Index<Resource> for Buffers {
    type Output = Buffer;

    fn index(&self, buffer: Resource) -> &Buffer {
        &self.0[buffer.0]
    }
}

impl Buffer {
    fn new(listed: &format::Buffer, dir: &Path) -> Result<Self, Error> {
        let random = listed
            .fill
            .as_ref()
            .is_some_and(|fill| fill.is_word("random"));
        if listed.seed.is_some() && !random {
            return Err("`seed` goes with `fill: random`".into());
        }
        let needs_type = || listed.element.ok_or("it needs a `type`, such as f32");
        let array = match (&listed.fill, &listed.file, &listed.data) {
            (_, None, None) => {
                let shape = listed
                    .shape
                    .as_ref()
                    .ok_or("it needs a `shape`, a `file` or `data`")?;
                let contents = match &listed.fill {
                    None => Contents::Pattern(vec![0]),
                    Some(_) if random => Contents::Random(listed.seed.unwrap_or(0)),
                    Some(fill) if fill.is_word("iota") => Contents::Iota,
                    Some(fill) => {
                        let help = |error| {
                            format!("{error}\nhelp: `fill` takes a number, `iota` or `random`")
                        };
                        Contents::Pattern(encode(needs_type()?, fill).map_err(help)?)
                    }
                };
                return Self::shaped(needs_type()?, shape.to_vec(), contents);
            }
            (None, Some(file), None) => read_array(&dir.join(file), listed.element)?,
            (None, None, Some(data)) => listed_array(needs_type()?, data)?,
            _ => return Err("give only one of `fill`, `file` and `data`".into()),
        };
        require_type(&array, listed.element)?;
        let count = array.count();
        let shape = listed
            .shape
            .as_ref()
            .map_or(array.shape, |shape| shape.to_vec());
        let buffer = Self::shaped(array.element, shape, Contents::Bytes(array.bytes))?;
        if buffer.count() != count {
            return Err(format!(
                "its shape {:?} has {} elements, but its data has {count}",
                buffer.shape,
                buffer.count()
            )
            .into());
        }
        Ok(buffer)
    }

    /// A buffer that starts with no addresses in it.
    pub fn shaped(
        element: ElementType,
        shape: Vec<usize>,
        contents: Contents,
    ) -> Result<Self, Error> {
        if shape.len() > MAX_BUFFER_DIMENSIONS {
            return Err(format!("it has more than {MAX_BUFFER_DIMENSIONS} dimensions").into());
        }
        Ok(Self {
            len: byte_len(element, &shape)?,
            element,
            shape,
            contents,
            addresses: Vec::new(),
        })
    }

    pub fn count(&self) -> usize {
        self.len / self.element.size()
    }
}

/// The size of an array of that shape.
pub fn byte_len(element: ElementType, shape: &[usize]) -> Result<usize, Error> {
    let len = shape
        .iter()
        .try_fold(element.size(), |len, side| len.checked_mul(*side));
    len.ok_or_else(|| {
        format!("{shape:?} elements of {element} are more bytes than any device has").into()
    })
}

/// Refuses a `.npy` file whose type is not the one that the job states.
pub fn require_type(array: &Array, stated: Option<ElementType>) -> Result<(), Error> {
    match stated.filter(|stated| *stated != array.element) {
        Some(stated) => Err(format!(
            "its file holds {}, not {stated}\nhelp: save the file as {stated}, or change the type",
            array.element
        )
        .into()),
        None => Ok(()),
    }
}

/// Reads a `.npy` file, or raw elements of type `raw`.
pub fn read_array(path: &Path, raw: Option<ElementType>) -> Result<Array, Error> {
    let cannot = |why: &dyn std::fmt::Display| {
        Error::invalid(format!("cannot read {}: {why}", path.display()))
    };
    let bytes = Bytes::from(std::fs::read(path).map_err(|error| cannot(&error))?);
    let named_npy = path
        .extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("npy"));
    // A program's own bytes may be a `.npy` file that it loaded.
    let plain_bytes = raw == Some(ElementType::U8)
        && path.extension().is_some_and(|extension| extension == "bin");
    match (read_npy(&bytes).filter(|_| !plain_bytes), raw) {
        (Some(array), _) => array.map_err(|why| cannot(&why)),
        (None, _) if named_npy => Err(cannot(
            &"it is not a .npy file\nhelp: write it with `numpy.save`, or name raw bytes .bin",
        )),
        (None, None) => Err(cannot(
            &"it is not a .npy file\nhelp: give raw bytes a `type`",
        )),
        (None, Some(element)) if bytes.len().is_multiple_of(element.size()) => {
            Ok(Array::flat(element, bytes))
        }
        (None, Some(element)) => Err(cannot(&format!(
            "its {} are not whole elements of {element}",
            counted(bytes.len(), "byte")
        ))),
    }
}

/// The array that nested lists spell. Complex elements are in one list, as `[real, imaginary]`.
pub fn listed_array(element: ElementType, data: &[Value]) -> Result<Array, Error> {
    let mut shape = vec![data.len()];
    let mut level: Vec<&Value> = data.iter().collect();
    while let Some(Value::List(first)) = level.first().filter(|_| !element.is_complex()) {
        shape.push(first.len());
        let rows = level.iter().map(|row| match row {
            Value::List(row) if row.len() == first.len() => Ok(row),
            _ => Err("the rows of `data` differ in length"),
        });
        level = rows
            .collect::<Result<Vec<_>, _>>()?
            .into_iter()
            .flatten()
            .collect();
    }
    let mut bytes = Vec::with_capacity(level.len() * element.size());
    for value in level {
        element.push(element_of(value)?, &mut bytes)?;
    }
    Ok(Array {
        element,
        shape,
        bytes: bytes.into(),
    })
}

/// The bytes of one element.
pub fn encode(element: ElementType, value: &Value) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    element.push(element_of(value)?, &mut bytes)?;
    Ok(bytes)
}

fn element_of(value: &Value) -> Result<Element, String> {
    let element = match value {
        Value::List(parts) if parts.len() == 2 => parts[0]
            .number()
            .zip(parts[1].number())
            .map(|(real, imaginary)| Element(real, imaginary)),
        real => real.number().map(Element::from),
    };
    element.ok_or_else(|| format!("`{value}` is not a number"))
}
