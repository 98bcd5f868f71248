//! The bounds-checked reader that every parser goes through.

use std::borrow::Borrow;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Deref, Range};

use bytes::Bytes;

use super::{ParseError, Problem, Result, within};
use crate::limits::MAX_NAME_BYTES;

/// Part of a file. Reads take offsets from its start; errors give them from the file's.
#[derive(Clone, Copy)]
pub(crate) struct Region<'a> {
    file: &'a Bytes,
    bytes: &'a [u8],
}

impl<'a> Region<'a> {
    pub fn new(file: &'a Bytes) -> Self {
        Self { file, bytes: file }
    }

    pub fn bytes(self) -> &'a [u8] {
        self.bytes
    }

    pub fn len(self) -> u64 {
        self.bytes.len() as u64
    }

    pub fn is_empty(self) -> bool {
        self.bytes.is_empty()
    }

    /// Where this is in the file.
    pub fn range(self) -> Range<usize> {
        let start = self.bytes.as_ptr().addr() - self.file.as_ptr().addr();
        start..start + self.bytes.len()
    }

    /// `bytes`, which must be borrowed from this region, as a region.
    pub fn part(self, bytes: &'a [u8]) -> Self {
        Self { bytes, ..self }
    }

    /// An error about `what`, which starts at `at`.
    #[cold]
    pub fn error(self, at: u64, what: &'static str, problem: impl Into<Problem>) -> ParseError {
        ParseError {
            what,
            offset: at.saturating_add(self.range().start as u64),
            problem: problem.into(),
        }
    }

    /// The `len` bytes at `at`. `what` names them in the error.
    #[inline]
    pub fn slice(self, at: u64, len: u64, what: &'static str) -> Result<Self> {
        match at.checked_add(len) {
            Some(end) if end <= self.len() => Ok(self.part(&self.bytes[at as usize..end as usize])),
            _ => {
                let left = self.len().saturating_sub(at);
                Err(self.error(at, what, Problem::Truncated { needed: len, left }))
            }
        }
    }

    /// Everything from `at` on.
    pub fn rest(self, at: u64, what: &'static str) -> Result<Self> {
        self.slice(at, self.len().saturating_sub(at), what)
    }

    /// The `count` records of `N` bytes at `at`.
    pub fn table<const N: usize>(
        self,
        at: u64,
        count: u64,
        what: &'static str,
    ) -> Result<impl ExactSizeIterator<Item = Self> + Clone + use<'a, N>> {
        let table = self.slice(at, count.saturating_mul(N as u64), what)?;
        let (records, _) = table.bytes.as_chunks::<N>();
        Ok(records.iter().map(move |record| self.part(record)))
    }

    #[inline]
    fn array<const N: usize>(self, at: u64, what: &'static str) -> Result<[u8; N]> {
        let bytes = self.slice(at, N as u64, what)?.bytes;
        Ok(std::array::from_fn(|index| bytes[index]))
    }

    #[inline]
    pub fn u16(self, at: u64, what: &'static str) -> Result<u16> {
        self.array(at, what).map(u16::from_le_bytes)
    }

    #[inline]
    pub fn u32(self, at: u64, what: &'static str) -> Result<u32> {
        self.array(at, what).map(u32::from_le_bytes)
    }

    #[inline]
    pub fn u64(self, at: u64, what: &'static str) -> Result<u64> {
        self.array(at, what).map(u64::from_le_bytes)
    }

    /// The bytes of `target` that the 64-bit offset and size at `at` name.
    pub fn extent(self, at: u64, target: Self, what: &'static str) -> Result<Self> {
        target.slice(self.u64(at, what)?, self.u64(at + 8, what)?, what)
    }

    /// The NUL-terminated string at `at`, without its NUL.
    pub fn c_string(self, at: u64, what: &'static str) -> Result<Self> {
        let rest = self.rest(at, what)?.bytes;
        let searched = &rest[..rest.len().min(MAX_NAME_BYTES as usize + 1)];
        let Some(len) = memchr::memchr(0, searched) else {
            let too_long = within(searched.len() as u64, MAX_NAME_BYTES, "bytes in a name").err();
            return Err(self.error(at, what, too_long.unwrap_or("it has no end".into())));
        };
        Ok(self.part(&rest[..len]))
    }

    /// The lines of a text file that are not empty, without a byte-order mark or line ends.
    pub fn lines(self) -> impl Iterator<Item = Self> {
        let text = self
            .bytes
            .strip_prefix(b"\xef\xbb\xbf")
            .unwrap_or(self.bytes);
        text.split(|&byte| byte == b'\n')
            .map(move |line| self.part(line.strip_suffix(b"\r").unwrap_or(line)))
            .filter(|line| !line.is_empty())
    }

    /// What is before and after the first `separator`.
    pub fn split_once(self, separator: u8) -> Option<(Self, Self)> {
        let at = memchr::memchr(separator, self.bytes)?;
        Some((
            self.part(&self.bytes[..at]),
            self.part(&self.bytes[at + 1..]),
        ))
    }

    pub fn to_bytes(self) -> Bytes {
        self.file.slice(self.range())
    }

    pub fn to_span(self) -> Span {
        Span {
            file: self.file.clone(),
            range: self.range(),
        }
    }

    pub fn to_str(self) -> Str {
        Str::lossy(self.to_bytes())
    }
}

/// A [`Region`] that keeps its file alive.
#[derive(Clone)]
pub(crate) struct Span {
    file: Bytes,
    range: Range<usize>,
}

impl Span {
    pub fn region(&self) -> Region<'_> {
        Region::new(&self.file).part(&self.file[self.range.clone()])
    }
}

/// A string from a file, which shares the file's bytes. Bytes that are not UTF-8 read as U+FFFD.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Str(Bytes);

impl Str {
    pub(crate) fn lossy(bytes: Bytes) -> Self {
        if bytes.is_ascii() || str::from_utf8(&bytes).is_ok() {
            return Self(bytes);
        }
        String::from_utf8_lossy(&bytes).into_owned().into()
    }

    /// The text.
    pub fn as_str(&self) -> &str {
        // SAFETY: every constructor takes UTF-8 or checks for it, and the bytes never change.
        unsafe { str::from_utf8_unchecked(&self.0) }
    }
}

impl From<String> for Str {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl From<&str> for Str {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl Deref for Str {
    type Target = str;

    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl AsRef<str> for Str {
    fn as_ref(&self) -> &str {
        self
    }
}

impl Borrow<str> for Str {
    fn borrow(&self) -> &str {
        self
    }
}

impl Hash for Str {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_str().hash(state);
    }
}

impl PartialEq<str> for Str {
    fn eq(&self, other: &str) -> bool {
        self.as_str() == other
    }
}

impl fmt::Display for Str {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

impl fmt::Debug for Str {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}
