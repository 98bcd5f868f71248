//! The steps that move or look at data.

use std::path::{Path, PathBuf};

use bytes::Bytes;

use super::buffers::{encode, listed_array, read_array, require_type};
use super::{Plan, Stored};
use crate::job::Error;
use crate::job::data::{Array, ElementType, Tolerance};
use crate::job::format::{self, Step};
use crate::schedule::{Access, Span};
use crate::text::counted;

pub enum Transfer {
    Copy(Span, Span),
    Fill(Span, Vec<u8>),
    Write(Span, Bytes, Vec<Stored>),
    WriteGlobal(String, usize, Bytes),
    Barrier,
    Expect(Span, Box<Check>),
    Save(Span, PathBuf),
    Print(Span),
}

/// What an `expect` wants.
pub struct Check {
    /// The type to read the buffer as.
    pub element: ElementType,
    /// As many elements, or one for all.
    pub want: Array,
    pub tolerance: Tolerance,
}

impl Transfer {
    /// The buffers that it reads and writes.
    pub fn accesses(&self) -> Vec<Access> {
        match self {
            Self::Copy(from, to) => vec![from.buffer.read(), to.buffer.write()],
            Self::Fill(span, _) | Self::Write(span, ..) => vec![span.buffer.write()],
            Self::Expect(span, _) | Self::Save(span, _) | Self::Print(span) => {
                vec![span.buffer.read()]
            }
            Self::WriteGlobal(..) | Self::Barrier => Vec::new(),
        }
    }
}

impl Plan {
    /// Checks a step that is neither a kernel nor a repeat, and reads its file.
    pub(in crate::job) fn transfer(&self, step: &Step) -> Result<Transfer, Error> {
        let whole = |name| self.buffers.span(name, 0, None);
        match step {
            Step::Copy(copy) => self.copy(copy),
            Step::Fill(fill) => self.fill(fill),
            Step::Write(write) => self.write(write),
            Step::Expect(expect) => self.expect(expect),
            Step::Save(save) => Ok(Transfer::Save(
                whole(&save.buffer)?,
                writable(self.dir.join(&save.file))?,
            )),
            Step::Print(buffer) => Ok(Transfer::Print(whole(buffer)?)),
            Step::Barrier => Ok(Transfer::Barrier),
            Step::Kernel(_) | Step::Repeat(_) => {
                unreachable!("kernels and repeats are planned apart")
            }
        }
    }

    fn copy(&self, copy: &format::Copy) -> Result<Transfer, Error> {
        let from = self
            .buffers
            .span(&copy.from, copy.from_offset, copy.bytes)?;
        let to = self.buffers.span(&copy.to, copy.to_offset, copy.bytes)?;
        if from.len != to.len {
            return Err(format!(
                "`{}` has {} to copy, but `{}` takes {}\nhelp: give `bytes` to copy a part",
                copy.from,
                counted(from.len, "byte"),
                copy.to,
                to.len
            )
            .into());
        }
        if from.overlaps(to) {
            return Err(format!(
                "this copy within `{}` overlaps itself\nhelp: copy through another buffer",
                copy.to
            )
            .into());
        }
        let [source, target] = [from, to].map(|span| self.buffers[span.buffer].element);
        if copy.bytes.is_none() && source != target && ![source, target].contains(&ElementType::U8)
        {
            return Err(format!("a copy does not convert {source} to {target}\nhelp: give `bytes` to copy the bytes as they are").into());
        }
        Ok(Transfer::Copy(from, to))
    }

    fn fill(&self, fill: &format::Fill) -> Result<Transfer, Error> {
        let span = self.buffers.span(&fill.buffer, fill.offset, fill.bytes)?;
        let pattern = match (&fill.value, &fill.pattern) {
            (Some(value), None) => encode(self.buffers[span.buffer].element, value)?,
            (None, Some(pattern)) if !pattern.0.is_empty() => pattern.0.clone(),
            _ => return Err("`fill` takes either a `value` or a `pattern`".into()),
        };
        if !span.len.is_multiple_of(pattern.len()) {
            return Err(format!(
                "{} cannot be filled {} at a time",
                counted(span.len, "byte"),
                pattern.len()
            )
            .into());
        }
        Ok(Transfer::Fill(span, pattern))
    }

    fn write(&self, write: &format::Write) -> Result<Transfer, Error> {
        let own = write
            .buffer
            .as_deref()
            .map(|name| self.buffers.find(name))
            .transpose()?;
        let own = own.map(|buffer| self.buffers[buffer].element);
        let element = write.element.or(own);
        let array = match (&write.file, &write.data) {
            (Some(file), None) => {
                // Raw bytes need not be whole elements, unless the step names their type.
                let array = read_array(
                    &self.dir.join(file),
                    write.element.or(Some(ElementType::U8)),
                )?;
                require_type(&array, element.filter(|_| array.element != ElementType::U8))?;
                array
            }
            (None, Some(data)) => {
                listed_array(element.ok_or("`data` for a global needs a `type`")?, data)?
            }
            _ => return Err("`write` takes either a `file` or `data`".into()),
        };
        let len = array.bytes.len();
        match (&write.buffer, &write.global) {
            (Some(name), None) => {
                let span = self.buffers.span(name, write.offset, Some(len))?;
                Ok(Transfer::Write(
                    span,
                    array.bytes,
                    self.buffers.stored(&write.pointers, len)?,
                ))
            }
            (None, Some(name)) if write.pointers.is_empty() => Ok(Transfer::WriteGlobal(
                self.kernels.global(name, write.offset, len)?,
                write.offset,
                array.bytes,
            )),
            _ => Err("`write` takes either a `buffer`, or a `global` without `pointers`".into()),
        }
    }

    fn expect(&self, expect: &format::Expect) -> Result<Transfer, Error> {
        let name = &expect.buffer;
        let element = expect
            .element
            .unwrap_or(self.buffers[self.buffers.find(name)?].element);
        let want = match (&expect.file, &expect.data, &expect.value) {
            (Some(file), None, None) => read_array(&self.dir.join(file), Some(element))?,
            (None, Some(data), None) => listed_array(element, data)?,
            (None, None, Some(value)) => Array::flat(element, encode(element, value)?),
            _ => return Err("`expect` takes one of `file`, `data` and `value`".into()),
        };
        let wanted_len = expect
            .value
            .is_none()
            .then(|| want.count() * element.size());
        let span = self.buffers.span(
            name,
            expect.offset.unwrap_or(0),
            expect.offset.and(wanted_len),
        )?;
        if !span.len.is_multiple_of(element.size()) {
            return Err(format!(
                "the {} of `{name}` are not whole elements of {element}",
                counted(span.len, "byte")
            )
            .into());
        }
        if wanted_len.is_some_and(|len| len != span.len) {
            let has = counted(span.len / element.size(), "element");
            return Err(format!(
                "`{name}` has {has}, but {} are expected\nhelp: give `offset` to check a part",
                want.count()
            )
            .into());
        }
        let tolerance = Tolerance::new(expect.rtol, expect.atol, expect.ulp)?;
        Ok(Transfer::Expect(
            span,
            Box::new(Check {
                element,
                want,
                tolerance,
            }),
        ))
    }
}

/// Finds now, and not after a long run, that a file has no folder to go in.
fn writable(path: PathBuf) -> Result<PathBuf, Error> {
    let folder = path.parent().filter(|folder| *folder != Path::new(""));
    if let Some(folder) = folder.filter(|folder| !folder.is_dir()) {
        return Err(format!(
            "cannot save {}: there is no folder {}",
            path.display(),
            folder.display()
        )
        .into());
    }
    if path.is_dir() {
        return Err(format!("cannot save {}: it is a folder", path.display()).into());
    }
    Ok(path)
}
