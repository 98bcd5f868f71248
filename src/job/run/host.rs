//! The steps that move data or look at it.

use std::io::{self, Write};

use super::execution::{Execution, Halt};
use super::memory::with_addresses;
use crate::build::Number;
use crate::job::bind::Stream;
use crate::job::data::{Array, Element, compare, save};
use crate::job::plan::Transfer;
use crate::job::{Error, Fault};
use crate::schedule::{Span, Task};
use crate::text::{escape, escape_lines};

impl Execution<'_> {
    pub fn transfer(
        &mut self,
        index: usize,
        transfer: &Transfer,
        out: Option<&mut (dyn Write + '_)>,
    ) -> Result<(), Halt> {
        let label = &self.labels[index];
        match (transfer, out) {
            (Transfer::Copy(from, to), _) => {
                self.scheduler.submit(label, Task::Copy(*from, *to))?
            }
            (Transfer::Fill(span, pattern), _) => {
                self.scheduler.submit(label, Task::Fill(*span, pattern))?
            }
            (Transfer::Barrier, _) => self.scheduler.submit(label, Task::Barrier)?,
            (Transfer::Write(span, bytes, addresses), _) => {
                let bytes = with_addresses(bytes, addresses, &self.scheduler)?;
                self.scheduler.submit(label, Task::Write(*span, &bytes))?;
            }
            (Transfer::WriteGlobal(key, offset, bytes), _) => {
                self.scheduler.finish();
                self.globals.0.write(&self.globals.1, key, *offset, bytes)?;
            }
            (Transfer::Expect(span, check), _) => {
                let got = Array::flat(check.element, self.read(index, *span)?);
                let differs = |how| {
                    Error::new(
                        Fault::Mismatch,
                        format!("{} failed: {how}", self.labels[index]),
                    )
                };
                compare(&got, &check.want, check.tolerance).map_err(differs)?;
            }
            (Transfer::Save(span, path), Some(_)) => {
                save(&self.read_whole(index, *span)?, path)
                    .map_err(|error| format!("cannot save {}: {error}", path.display()))?;
            }
            (Transfer::Print(span), Some(out)) => self.print(index, *span, out)?,
            (Transfer::Save(..) | Transfer::Print(_), None) => {}
        }
        Ok(())
    }

    /// The bytes of `span` at this point of the job.
    pub fn read(&mut self, index: usize, span: Span) -> Result<Vec<u8>, Halt> {
        self.check_asserts()?;
        let readback = self.scheduler.read(&self.labels[index], span)?;
        let bytes = self.scheduler.collect(readback);
        self.scheduler
            .take_errors()
            .into_iter()
            .for_each(|error| self.note(error));
        bytes.ok_or(Halt::Reported)
    }

    fn read_whole(&mut self, index: usize, span: Span) -> Result<Array, Halt> {
        let buffer = &self.plan.buffers[span.buffer];
        Ok(Array {
            element: buffer.element,
            shape: buffer.shape.clone(),
            bytes: self.read(index, span)?.into(),
        })
    }

    fn print(&mut self, index: usize, span: Span, out: &mut dyn Write) -> Result<(), Halt> {
        if self.programs.binding.extras.console().is_some() {
            self.finish();
        }
        let array = self.read_whole(index, span)?;
        if self.options.keep_values {
            let values = array
                .elements()
                .map(|element| json(element, &array))
                .collect();
            if let Some((step, _)) = self.progress.state().steps.get_mut(index) {
                step.values = Some(values);
            }
        }
        let name = escape(
            self.plan.steps[index]
                .subject
                .as_deref()
                .unwrap_or_default(),
        );
        written(
            write!(out, "{name}: ")
                .and_then(|()| array.write_text(out))
                .and_then(|()| writeln!(out)),
            out,
        )
    }

    pub fn print_stream(
        &mut self,
        index: usize,
        stream: &Stream,
        out: &mut dyn Write,
    ) -> Result<(), Halt> {
        self.finish();
        let (span, overflowed) = stream.written(&self.read(index, stream.header())?);
        let text = self.read(index, span)?;
        written(
            out.write_all(escape_lines(&String::from_utf8_lossy(&text)).as_bytes()),
            out,
        )?;
        if overflowed {
            return Err(Error::device(format!(
                "{} filled its stream, so text may be missing",
                self.labels[index]
            ))
            .into());
        }
        Ok(())
    }
}

/// Sends on what was written, before any kernel can print or crash.
fn written(result: io::Result<()>, out: &mut dyn Write) -> Result<(), Halt> {
    Ok(result
        .and_then(|()| out.flush())
        .map_err(|error| format!("cannot print: {error}"))?)
}

fn json(element: Element, array: &Array) -> serde_json::Value {
    let part = |number: Number| {
        let text = array.element.part().show(number.into());
        // JSON has no NaN or infinity.
        text.parse().unwrap_or(serde_json::Value::String(text))
    };
    if array.element.is_complex() {
        vec![part(element.0), part(element.1)].into()
    } else {
        part(element.0)
    }
}
