//! LLVM's bitstream: nested blocks of records, packed by abbreviations that the stream defines.

use crate::host::{ParseError, Region, Result};

const WHAT: &str = "the LLVM bitcode";
const MAGIC_BITS: u64 = 32;
/// Records are read whole, and those of the blocks that matter here are far shorter.
const MAX_OPERANDS: usize = 1 << 24;

const END_BLOCK: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
const UNABBREVIATED: u64 = 3;

/// How an abbreviation stores one operand.
#[derive(Clone, Copy)]
enum Encoding {
    Literal(u64),
    Fixed(u64),
    Variable(u64),
    /// A length, then elements in the encoding that follows.
    Array,
    Char6,
    Blob,
}

pub(super) enum Item<'a> {
    Block(u64, Block<'a>),
    Record(Record<'a>),
}

pub(super) struct Record<'a> {
    pub code: u64,
    pub operands: Vec<u64>,
    pub blob: Option<Region<'a>>,
}

/// The items of one block. An inner block costs nothing unless it is read.
pub(super) struct Block<'a> {
    bytes: Region<'a>,
    bit: u64,
    id_width: u64,
    abbreviations: Vec<Vec<Encoding>>,
    /// Operands that may still be read. Literals take no bits, so the size alone does not bound them.
    allowance: u64,
}

impl<'a> Block<'a> {
    /// The blocks of a whole file.
    pub fn top(file: Region<'a>) -> Self {
        Self {
            bit: MAGIC_BITS,
            ..Self::new(file, 2)
        }
    }

    fn new(bytes: Region<'a>, id_width: u64) -> Self {
        Self {
            bytes,
            bit: 0,
            id_width,
            abbreviations: Vec::new(),
            allowance: bytes.len() * 16,
        }
    }

    pub fn error(&self, problem: &'static str) -> ParseError {
        self.bytes.error(self.bit / 8, WHAT, problem)
    }

    pub fn next(&mut self) -> Result<Option<Item<'a>>> {
        while self.bit < self.bytes.len() * 8 {
            match self.fixed(self.id_width)? {
                END_BLOCK => break,
                ENTER_BLOCK => return self.block().map(Some),
                DEFINE_ABBREVIATION => self.define()?,
                id => return self.record(id).map(|record| Some(Item::Record(record))),
            }
        }
        Ok(None)
    }

    fn fixed(&mut self, width: u64) -> Result<u64> {
        if width > 32 {
            return Err(self.error("a field is wider than 32 bits"));
        }
        let skipped = self.bit % 8;
        let bytes = self
            .bytes
            .slice(self.bit / 8, (skipped + width).div_ceil(8), WHAT)?;
        let bits = bytes
            .bytes()
            .iter()
            .rev()
            .fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        self.bit += width;
        Ok(bits >> skipped & ((1 << width) - 1))
    }

    /// A number in chunks whose top bit says that another follows.
    fn variable(&mut self, width: u64) -> Result<u64> {
        if width < 2 {
            return self.fixed(width);
        }
        let mut value = 0;
        for shift in (0..64).step_by(width as usize - 1) {
            let chunk = self.fixed(width)?;
            let more = 1 << (width - 1);
            value |= (chunk & (more - 1)) << shift;
            if chunk & more == 0 {
                return Ok(value);
            }
        }
        Err(self.error("a number has more than 64 bits"))
    }

    /// The `len` bytes from the next 32-bit boundary.
    fn aligned(&mut self, len: u64) -> Result<Region<'a>> {
        let start = self.bit.next_multiple_of(32) / 8;
        let bytes = self.bytes.slice(start, len, WHAT)?;
        self.bit = (start + len).next_multiple_of(4) * 8;
        Ok(bytes)
    }

    fn block(&mut self) -> Result<Item<'a>> {
        let (id, id_width) = (self.variable(8)?, self.variable(4)?);
        let words = self.aligned(4)?.u32(0, WHAT)?;
        Ok(Item::Block(
            id,
            Self::new(self.aligned(u64::from(words) * 4)?, id_width),
        ))
    }

    fn define(&mut self) -> Result<()> {
        let encodings = (0..self.variable(5)?).map(|_| {
            if self.fixed(1)? == 1 {
                return self.variable(8).map(Encoding::Literal);
            }
            match self.fixed(3)? {
                1 => self.variable(5).map(Encoding::Fixed),
                2 => self.variable(5).map(Encoding::Variable),
                3 => Ok(Encoding::Array),
                4 => Ok(Encoding::Char6),
                5 => Ok(Encoding::Blob),
                _ => Err(self.error("an abbreviation has an unknown encoding")),
            }
        });
        let encodings = encodings.collect::<Result<_>>()?;
        self.abbreviations.push(encodings);
        Ok(())
    }

    fn record(&mut self, id: u64) -> Result<Record<'a>> {
        const PLAIN: [Encoding; 3] = [
            Encoding::Variable(6),
            Encoding::Array,
            Encoding::Variable(6),
        ];
        let encodings = match id - UNABBREVIATED {
            0 => Some(PLAIN.to_vec()),
            defined => self.abbreviations.get(defined as usize - 1).cloned(),
        };
        let mut encodings = encodings
            .ok_or_else(|| self.error("an abbreviation is undefined"))?
            .into_iter();
        let (mut values, mut blob) = (Vec::new(), None);
        while let Some(encoding) = encodings.next() {
            let (count, encoding) = match encoding {
                Encoding::Array => (
                    self.variable(6)?,
                    encodings.next().unwrap_or(Encoding::Array),
                ),
                Encoding::Blob => {
                    let len = self.variable(6)?;
                    blob = Some(self.aligned(len)?);
                    continue;
                }
                scalar => (1, scalar),
            };
            let left = self
                .allowance
                .checked_sub(count.max(1))
                .filter(|_| count as usize <= MAX_OPERANDS);
            self.allowance =
                left.ok_or_else(|| self.error("a record is longer than its block allows"))?;
            for _ in 0..count {
                values.push(self.scalar(encoding)?);
            }
        }
        let (&code, operands) = values
            .split_first()
            .ok_or_else(|| self.error("a record is empty"))?;
        Ok(Record {
            code,
            operands: operands.to_vec(),
            blob,
        })
    }

    fn scalar(&mut self, encoding: Encoding) -> Result<u64> {
        const CHAR6: &[u8; 64] =
            b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
        match encoding {
            Encoding::Literal(value) => Ok(value),
            Encoding::Fixed(width) => self.fixed(width),
            Encoding::Variable(width) => self.variable(width),
            Encoding::Char6 => Ok(CHAR6[self.fixed(6)? as usize].into()),
            Encoding::Array | Encoding::Blob => {
                Err(self.error("an array's elements are not scalars"))
            }
        }
    }
}
