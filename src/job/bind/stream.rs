//! The memory behind a `sycl::stream`.

use super::Extras;
use crate::schedule::{Resource, Span};

/// The most text that one launch can write.
const CAPACITY: usize = 16 << 20;
/// The text follows two counters, of which the first is its length.
const HEADER: usize = 8;
/// Each work-item has room for one statement, after two bytes for its length. They share this much.
const STATEMENTS: usize = 64 << 20;
const STATEMENT: std::ops::RangeInclusive<usize> = 126..=4094;

#[derive(Clone, Copy)]
pub struct Stream {
    /// The counters, then the text.
    pub text: Resource,
    pub statements: Span,
    /// The room of one work-item.
    pub stride: usize,
}

impl Stream {
    /// The stream that comes after `earlier` ones among the arguments of a launch of `items`.
    pub fn new(extras: &mut Extras, items: usize, earlier: usize) -> Self {
        let stride = (STATEMENTS / items.max(1)).clamp(*STATEMENT.start(), *STATEMENT.end()) + 2;
        let len = items.saturating_mul(stride);
        // Launches that print run one after another, so they share their buffers.
        let text = extras.add_scratch(&format!("stream {earlier}"), HEADER + CAPACITY + 1);
        let buffer = extras.add_scratch(&format!("stream {earlier}, for {items} work-items"), len);
        Self {
            text,
            statements: Span {
                buffer,
                offset: 0,
                len,
            },
            stride,
        }
    }

    /// Its three accessors: each a buffer, the range accessed, the buffer's range and the offset.
    pub fn accessors(&self) -> [(Resource, [usize; 3]); 3] {
        let len = self.statements.len;
        [
            (self.text, [CAPACITY, HEADER + CAPACITY + 1, HEADER]),
            (self.text, [2, 2, 0]),
            (self.statements.buffer, [len, len, 0]),
        ]
    }

    pub fn header(&self) -> Span {
        Span {
            buffer: self.text,
            offset: 0,
            len: HEADER,
        }
    }

    /// Where the text is, going by the `header`, and whether some may not have fitted.
    pub fn written(&self, header: &[u8]) -> (Span, bool) {
        let len = header
            .first_chunk()
            .map_or(0, |len| u32::from_le_bytes(*len) as usize);
        (
            Span {
                buffer: self.text,
                offset: HEADER,
                len: len.min(CAPACITY),
            },
            len + self.stride > CAPACITY,
        )
    }
}
