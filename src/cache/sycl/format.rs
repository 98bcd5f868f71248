//! The files of DPC++'s cache, and the hash that names its folders.

use std::path::PathBuf;

use bytes::Bytes;

const LENGTH_BYTES: usize = size_of::<u64>();

/// What DPC++ looks a program up by. Every byte has to be the same as its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    /// The platform, device, device version and driver version, with `/` between them.
    pub device: Bytes,
    /// The compile options, then the link options.
    pub options: Bytes,
    /// The values of all the image's constants, or nothing for a kernel that cannot read any.
    pub constants: Bytes,
    /// The decompressed image, or the images that are linked, back to back.
    pub image: Bytes,
}

impl Source {
    /// Its folder, from the cache's root.
    pub(super) fn folder(&self) -> PathBuf {
        [&self.device, &self.image, &self.constants, &self.options]
            .map(|field| hash(field).to_string())
            .iter()
            .collect()
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        [&self.device, &self.options, &self.constants, &self.image]
            .map(|field| with_length(field))
            .concat()
    }

    pub(super) fn decode(file: Bytes) -> Option<Self> {
        let mut rest = &file[..];
        let mut field = || take_field(&mut rest).map(|field| file.slice_ref(field));
        Some(Self {
            device: field()?,
            options: field()?,
            constants: field()?,
            image: field()?,
        })
    }
}

/// A `.bin` file counts its binaries, of which there is always one.
const ONE_BINARY: [u8; LENGTH_BYTES] = 1u64.to_le_bytes();

pub(super) fn encode_binary(binary: &[u8]) -> Vec<u8> {
    [&ONE_BINARY, &with_length(binary)[..]].concat()
}

pub(super) fn decode_binary(file: Vec<u8>) -> Option<Vec<u8>> {
    let mut rest = file.strip_prefix(&ONE_BINARY)?;
    let binary = take_field(&mut rest)?;
    (rest.is_empty() && !binary.is_empty()).then(|| binary.to_vec())
}

fn with_length(field: &[u8]) -> Vec<u8> {
    [&(field.len() as u64).to_le_bytes(), field].concat()
}

fn take_field<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (length, after) = rest.split_first_chunk()?;
    let length = usize::try_from(u64::from_le_bytes(*length)).ok()?;
    let field;
    (field, *rest) = after.split_at_checked(length)?;
    Some(field)
}

/// libstdc++'s `std::hash<std::string>`, which is MurmurHash64A.
fn hash(bytes: &[u8]) -> u64 {
    const SEED: u64 = 0xC70F_6907;
    const MULTIPLIER: u64 = 0xC6A4_A793_5BD1_E995;
    let scale = |x: u64| x.wrapping_mul(MULTIPLIER);
    let mix = |x: u64| x ^ (x >> 47);

    let (words, tail) = bytes.as_chunks::<8>();
    let mut hash = SEED ^ scale(bytes.len() as u64);
    for word in words {
        hash = scale(hash ^ scale(mix(scale(u64::from_le_bytes(*word)))));
    }
    if !tail.is_empty() {
        let mut word = [0; 8];
        word[..tail.len()].copy_from_slice(tail);
        hash = scale(hash ^ u64::from_le_bytes(word));
    }
    mix(scale(mix(hash)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_is_that_of_libstdcxx() {
        assert_eq!(hash(b""), 6142509188972423790);
        assert_eq!(hash(b"a"), 4993892634952068459);
        assert_eq!(hash(b"-cl-opt-disable"), 17570519472666161294);
    }

    #[test]
    fn a_truncated_binary_is_refused_at_every_length() {
        let file = encode_binary(b"code");
        assert_eq!(decode_binary(file.clone()).unwrap(), b"code");
        assert!((0..file.len()).all(|len| decode_binary(file[..len].to_vec()).is_none()));
    }
}
