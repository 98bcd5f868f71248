//! The format of the cache's files.
//!
//! ```text
//! magic     8 bytes   "OFFLOAD" and the kind, "K" or "P"
//! version   u32       little-endian, as all numbers
//! key       16 bytes  the one in the file's name
//! body                a kernel: the key of its program
//!                     a program: u32 length, that much JSON (`Contents`), the driver's binary
//! checksum  32 bytes  BLAKE3 of all the above
//! ```

use std::fmt;
use std::io;
use std::path::PathBuf;

use bytes::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MAGIC: &[u8; 7] = b"OFFLOAD";
const VERSION: u32 = 1;
const KEY_BYTES: usize = 16;

/// Names a kernel as built for one device in one way, or a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Key(pub [u8; KEY_BYTES]);

impl Key {
    /// The digest of `parts`. Where one ends and the next begins is part of it.
    pub fn of<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> Self {
        let mut hasher = blake3::Hasher::new();
        for part in parts {
            hasher.update(&(part.as_ref().len() as u64).to_le_bytes());
            hasher.update(part.as_ref());
        }
        let mut key = [0; KEY_BYTES];
        hasher.finalize_xof().fill(&mut key);
        Self(key)
    }
}

impl AsRef<[u8]> for Key {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl From<Key> for String {
    fn from(key: Key) -> Self {
        key.to_string()
    }
}

impl TryFrom<String> for Key {
    type Error = hex::FromHexError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        hex::FromHex::from_hex(text).map(Self)
    }
}

/// Why the cache did not supply a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Miss {
    /// It was never built, or has been evicted.
    #[error("absent")]
    Absent,
    /// A file is unreadable, is not private to the user, or fails its checksum.
    #[error("damaged")]
    Damaged,
    /// Another version of the format.
    #[error("written in another format version")]
    OtherVersion,
    /// The driver would not load the binary.
    #[error("rejected by the driver")]
    Rejected,
}

impl From<io::Error> for Miss {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Self::Absent,
            _ => Self::Damaged,
        }
    }
}

/// What a program holds and how it was built.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Contents {
    /// The name of the device it was built for.
    pub device: String,
    /// How the code reached the driver.
    pub route: String,
    /// How long the build took.
    pub build_ms: f64,
    /// The kernels that were built together.
    pub kernels: Vec<StoredKernel>,
}

/// One kernel of a cached program.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredKernel {
    /// Covers everything that changes its code.
    pub key: Key,
    /// Its symbol when it was built. The same code may have another by now.
    pub symbol: String,
    /// What the builder needs to launch it, which the cache does not read.
    pub launch: serde_json::Value,
}

/// A driver's binary and its description.
#[derive(Clone, Debug, PartialEq)]
pub struct StoredProgram {
    /// The description.
    pub contents: Contents,
    /// What the driver gave as the program's binary.
    pub binary: Bytes,
}

impl StoredProgram {
    /// Follows from the kernels' keys alone, so that a rebuild replaces the file.
    pub fn id(&self) -> Key {
        Key::of(self.contents.kernels.iter().map(|kernel| kernel.key))
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let contents = serde_json::to_vec(&self.contents).expect("every map key is a string");
        let length = (contents.len() as u32).to_le_bytes();
        seal(
            Kind::Program,
            self.id(),
            &[&length, &contents, &self.binary],
        )
    }

    pub(super) fn decode(id: Key, file: Vec<u8>) -> Result<Self, Miss> {
        let file = Bytes::from(file);
        let body = unseal(Kind::Program, id, &file)?;
        let (length, rest) = body.split_first_chunk().ok_or(Miss::Damaged)?;
        let length = u32::from_le_bytes(*length) as usize;
        let (contents, binary) = rest.split_at_checked(length).ok_or(Miss::Damaged)?;
        Ok(Self {
            contents: serde_json::from_slice(contents).map_err(|_| Miss::Damaged)?,
            binary: file.slice_ref(binary),
        })
    }
}

pub(super) fn encode_pointer(kernel: Key, program: Key) -> Vec<u8> {
    seal(Kind::Kernel, kernel, &[&program.0])
}

pub(super) fn decode_pointer(kernel: Key, file: &[u8]) -> Result<Key, Miss> {
    let body = unseal(Kind::Kernel, kernel, file)?;
    body.try_into().map(Key).map_err(|_| Miss::Damaged)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(super) enum Kind {
    Kernel = b'K',
    Program = b'P',
}

impl Kind {
    pub(super) fn file_name(self, key: Key) -> String {
        match self {
            Self::Kernel => format!("{key}.kernel"),
            Self::Program => format!("{key}.program"),
        }
    }

    pub(super) fn relative_path(self, key: Key) -> PathBuf {
        [folder_name(key.0[0]), self.file_name(key)]
            .iter()
            .collect()
    }

    /// The entry that a file called `name` would be, if we could have written that name.
    pub(super) fn of_file(name: &str) -> Option<(Self, Key)> {
        let key = Key::try_from(name.split_once('.')?.0.to_owned()).ok()?;
        [Self::Kernel, Self::Program]
            .into_iter()
            .find(|kind| kind.file_name(key) == name)
            .map(|kind| (kind, key))
    }
}

/// The folder of the entries whose keys start with `first_byte`.
pub(super) fn folder_name(first_byte: u8) -> String {
    format!("{first_byte:02x}")
}

fn seal(kind: Kind, key: Key, body: &[&[u8]]) -> Vec<u8> {
    let head: &[&[u8]] = &[MAGIC, &[kind as u8], &VERSION.to_le_bytes(), &key.0];
    with_checksum([head, body].concat().concat())
}

fn unseal(kind: Kind, key: Key, file: &[u8]) -> Result<&[u8], Miss> {
    let (version, rest) = without_checksum(file)
        .and_then(|rest| rest.strip_prefix(MAGIC)?.strip_prefix(&[kind as u8]))
        .and_then(<[u8]>::split_first_chunk)
        .ok_or(Miss::Damaged)?;
    if u32::from_le_bytes(*version) != VERSION {
        return Err(Miss::OtherVersion);
    }
    rest.strip_prefix(&key.0).ok_or(Miss::Damaged)
}

pub(super) fn with_checksum(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.extend(blake3::hash(&bytes).as_bytes());
    bytes
}

pub(super) fn without_checksum(file: &[u8]) -> Option<&[u8]> {
    let (bytes, checksum) = file.split_last_chunk::<{ blake3::OUT_LEN }>()?;
    (blake3::hash(bytes) == *checksum).then_some(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    const KERNEL: Key = Key([1; KEY_BYTES]);
    const PROGRAM: Key = Key([2; KEY_BYTES]);

    #[test]
    fn every_truncation_and_flipped_bit_is_damage() {
        let file = encode_pointer(KERNEL, PROGRAM);
        assert_eq!(decode_pointer(KERNEL, &file), Ok(PROGRAM));
        for bit in 0..file.len() * 8 {
            let mut flipped = file.clone();
            flipped[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(decode_pointer(KERNEL, &flipped), Err(Miss::Damaged));
            assert_eq!(decode_pointer(KERNEL, &file[..bit / 8]), Err(Miss::Damaged));
        }
    }

    #[test]
    fn a_sound_file_under_another_name_is_damage() {
        let file = encode_pointer(KERNEL, PROGRAM);
        assert_eq!(decode_pointer(PROGRAM, &file), Err(Miss::Damaged));
    }

    #[test]
    fn another_version_is_told_from_damage() {
        let file = encode_pointer(KERNEL, PROGRAM);
        let mut newer = without_checksum(&file).unwrap().to_vec();
        newer[MAGIC.len() + 1] += 1;
        let newer = with_checksum(newer);
        assert_eq!(decode_pointer(KERNEL, &newer), Err(Miss::OtherVersion));
    }

    #[test]
    fn the_boundaries_of_a_keys_parts_matter() {
        assert_ne!(Key::of(["ab", "c"]), Key::of(["a", "bc"]));
    }
}
