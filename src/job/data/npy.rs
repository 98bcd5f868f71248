//! NumPy's `.npy` files: a magic, a version, a Python dictionary that describes the array, the data.

use std::io::{self, Write};
use std::path::Path;

use bytes::Bytes;

use super::{Array, ElementType};

const MAGIC: &[u8] = b"\x93NUMPY";
/// The data starts at a multiple of this.
const ALIGNMENT: usize = 64;

/// NumPy has no `bf16`. The packages that add one save it as two opaque bytes.
const TYPES: [(&str, ElementType); 15] = {
    use ElementType::*;
    [
        ("i1", I8),
        ("i2", I16),
        ("i4", I32),
        ("i8", I64),
        ("u1", U8),
        ("u2", U16),
        ("u4", U32),
        ("u8", U64),
        ("f2", F16),
        ("V2", Bf16),
        ("f4", F32),
        ("f8", F64),
        ("b1", Bool),
        ("c8", C64),
        ("c16", C128),
    ]
};

/// Reads a `.npy` file of either byte order and either layout. `None` if `file` is not one.
pub fn read_npy(file: &Bytes) -> Option<Result<Array, String>> {
    file.starts_with(MAGIC).then(|| {
        let (header, start) = header_of(file).ok_or("its .npy header is cut short or damaged")?;
        let (element, big_endian) = element_type(header)?;
        let shape = shape(header).ok_or("its .npy header has no readable shape")?;
        let len = shape
            .iter()
            .try_fold(element.size(), |len, side| len.checked_mul(*side));
        let mut bytes = file.slice(start..);
        if len != Some(bytes.len()) {
            return Err(format!(
                "it holds {} bytes of data, which is not {shape:?} elements of {element}",
                bytes.len()
            ));
        }
        if big_endian {
            bytes = bytes
                .chunks_exact(element.part().size())
                .flat_map(|part| part.iter().rev().copied())
                .collect();
        }
        if field(header, "fortran_order").is_some_and(|value| value.starts_with("True")) {
            bytes = from_fortran_order(&bytes, &shape, element.size());
        }
        Ok(Array {
            element,
            shape,
            bytes,
        })
    })
}

/// The dictionary's text, and where the data starts.
fn header_of(file: &[u8]) -> Option<(&str, usize)> {
    let (start, len) = match *file.get(MAGIC.len()..)? {
        [1, _, low, high, ..] => (10, u16::from_le_bytes([low, high]).into()),
        [2 | 3, _, a, b, c, d, ..] => (12, u32::from_le_bytes([a, b, c, d]) as usize),
        _ => return None,
    };
    Some((
        str::from_utf8(file.get(start..start + len)?).ok()?,
        start + len,
    ))
}

/// The header from where the value of `key` starts.
fn field<'a>(header: &'a str, key: &str) -> Option<&'a str> {
    Some(header.split_once(key)?.1.split_once(':')?.1.trim_start())
}

fn element_type(header: &str) -> Result<(ElementType, bool), String> {
    let quoted = field(header, "descr").and_then(|value| value.strip_prefix(['\'', '"']));
    let descr = quoted
        .and_then(|value| value.split(['\'', '"']).next())
        .unwrap_or("structured");
    let known = TYPES
        .iter()
        .find(|(name, _)| *name == descr.trim_start_matches(['<', '>', '|', '=']));
    known.map(|(_, element)| (*element, descr.starts_with('>'))).ok_or_else(|| {
        format!("its type, {descr}, is not a plain number\nhelp: convert it with `astype`, or save `view(numpy.uint8)`")
    })
}

fn shape(header: &str) -> Option<Vec<usize>> {
    let (sides, _) = field(header, "shape")?.strip_prefix('(')?.split_once(')')?;
    // Python 2 wrote `3L`.
    let sides = sides
        .split(',')
        .map(|side| side.trim().trim_end_matches('L'));
    sides
        .filter(|side| !side.is_empty())
        .map(|side| side.parse().ok())
        .collect()
}

fn from_fortran_order(bytes: &[u8], shape: &[usize], size: usize) -> Bytes {
    let mut ordered = Vec::with_capacity(bytes.len());
    for mut index in 0..bytes.len() / size {
        let mut source = 0;
        for side in shape.iter().rev() {
            source = source * side + index % side;
            index /= side;
        }
        ordered.extend_from_slice(&bytes[source * size..][..size]);
    }
    ordered.into()
}

/// Writes `array` to `path`, whole or not at all: as raw bytes if it ends in `.bin` or `.raw`,
/// else as `.npy`.
pub fn save(array: &Array, path: &Path) -> io::Result<()> {
    let raw = path
        .extension()
        .is_some_and(|extension| extension == "bin" || extension == "raw");
    let write = |out: &mut dyn Write| {
        out.write_all(&if raw { Vec::new() } else { header_for(array) })?;
        out.write_all(&array.bytes)
    };
    crate::files::replace(path, write)
}

fn header_for(array: &Array) -> Vec<u8> {
    let (name, _) = TYPES
        .iter()
        .find(|(_, element)| *element == array.element)
        .expect("every type is listed");
    let order = if array.element.size() == 1 { '|' } else { '<' };
    let shape: String = array.shape.iter().map(|side| format!("{side},")).collect();
    let text =
        format!("{{'descr': '{order}{name}', 'fortran_order': False, 'shape': ({shape}), }}");
    let before = MAGIC.len() + 4;
    let len = (before + text.len() + 1).next_multiple_of(ALIGNMENT) - before;
    [
        MAGIC,
        &[1, 0],
        &(len as u16).to_le_bytes(),
        format!("{text:0$}\n", len - 1).as_bytes(),
    ]
    .concat()
}
