//! The descent through containers, and the limits on it.

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;

use super::format::Kind;
use super::table::{Disk, Neighbours};
use super::{
    Code, Compression, Label, Member, Packed, PropertySource, bundle, collection, fatbin,
    offload_binary, sections, syclbin, table,
};
use crate::host::{ParseError, Problem, Region, Result, check_sharing, within};
use crate::limits::{
    MAX_CODE_BYTES, MAX_CONTAINER_DEPTH, MAX_IMAGES, MAX_KERNELS, MAX_TEXT_BYTES,
    MAX_UNPACKED_BYTES,
};

/// Something met on the way, and where.
pub(crate) struct Found {
    pub member: Member,
    /// The compression of the bundle around it, which is already undone.
    pub compression: Option<Compression>,
    pub finding: Finding,
}

pub(crate) enum Finding {
    Image(Box<Packed>),
    /// An image that keeps its place in the numbering.
    BadImage(ParseError),
    /// Damage that may hide any number of images.
    Damage(ParseError),
    /// A file of a folder that cannot be opened.
    Unreadable(std::io::Error),
}

/// The state of one input's descent. Damage is noted and passed by; a limit ends the descent.
#[derive(Default)]
pub(crate) struct Walk {
    found: Vec<Found>,
    member: Member,
    compression: Option<Compression>,
    depth: u64,
    kernels: u64,
    code_bytes: u64,
    text_bytes: u64,
    unpacked_bytes: u64,
    /// Bytes of the files and decompressed bundles so far, and bytes of them that offsets led to.
    source_bytes: u64,
    visited_bytes: u64,
    refused: bool,
}

impl Walk {
    /// Everything in a file, in file order. `path` is where to look for the files that it names.
    pub fn of_file(bytes: &Bytes, path: Option<&Path>) -> Result<Vec<Found>> {
        let file = Region::new(bytes);
        let kind = Kind::of(bytes).ok_or_else(|| unrecognised(file))?;
        Self::collect(|walk| walk.file(kind, file, &mut path.map(Disk::beside)))
    }

    /// Everything in the files below a folder, in order of name.
    pub fn of_folder(path: &Path) -> Result<Vec<Found>> {
        Self::collect(|walk| collection::read_folder(path, walk))
    }

    /// The images in a wrapper that is itself one image.
    pub fn of_wrapper(code: Region) -> Result<Vec<Found>> {
        Self::collect(|walk| {
            walk.source_bytes = code.len();
            walk.wrappers(code)
        })
    }

    fn collect(read: impl FnOnce(&mut Self) -> Result<()>) -> Result<Vec<Found>> {
        let mut walk = Self::default();
        walk.past_damage(read)?;
        Ok(walk.found)
    }

    pub(super) fn file(
        &mut self,
        kind: Kind,
        file: Region,
        beside: &mut dyn Neighbours,
    ) -> Result<()> {
        self.source_bytes += file.len();
        match kind {
            Kind::Host => self.deeper(file, |walk| sections::read_host(file, walk)),
            Kind::Archive => self.deeper(file, |walk| collection::read_archive(file, walk)),
            Kind::Zip => self.deeper(file, |walk| collection::read_zip(file, walk)),
            Kind::Table => table::read(file, beside, self),
            _ => self.payload(file, Label::default()),
        }
    }

    /// Reads what a container labels as an image, which may be another container.
    pub(super) fn payload(&mut self, payload: Region, label: Label) -> Result<()> {
        self.visit(payload)?;
        if Kind::of(payload.bytes()).is_some_and(Kind::is_wrapper) {
            return self.past_damage(|walk| walk.wrappers(payload));
        }
        for code in sections::openmp_modules(payload).unwrap_or(vec![payload]) {
            let label = label.clone();
            self.visit(code)?;
            self.image(Code::detect(code).map(|code| Packed { label, code }))?;
        }
        Ok(())
    }

    /// Reads wrappers that follow one another, with any number of zeros after each.
    pub(super) fn wrappers(&mut self, mut rest: Region) -> Result<()> {
        while let Some(start) = rest.bytes().iter().position(|&byte| byte != 0) {
            rest = rest.rest(start as u64, "a container")?;
            let len = self.wrapper(rest)?;
            rest = rest.rest(len, "a container")?;
        }
        Ok(())
    }

    /// Reads the wrapper at the start of `bytes`, and gives its length.
    pub(super) fn wrapper(&mut self, bytes: Region) -> Result<u64> {
        let read = match Kind::of(bytes.bytes()) {
            Some(Kind::OffloadBinary) => offload_binary::read,
            Some(Kind::Syclbin) => syclbin::read,
            Some(Kind::Bundle) => bundle::read,
            Some(Kind::CompressedBundle) => bundle::read_compressed,
            Some(Kind::Fatbin) => fatbin::read,
            _ => return Err(bytes.error(0, "a container", "it starts with no known magic number")),
        };
        self.deeper(bytes, |walk| read(bytes, walk))
    }

    pub(super) fn image(&mut self, image: Result<Packed>) -> Result<()> {
        let image = match image {
            Ok(image) => image,
            Err(error) => return self.note_error(error, Finding::BadImage),
        };
        let kernels = image.label.kernels.as_deref().unwrap_or_default();
        self.kernels += kernels.len() as u64;
        self.code_bytes += image.code.size;
        self.text_bytes += text_bytes(&image.label);
        let checked = within(self.found.len() as u64 + 1, MAX_IMAGES, "images")
            .and(within(self.kernels, MAX_KERNELS, "kernels"))
            .and(within(
                self.code_bytes,
                MAX_CODE_BYTES,
                "bytes of decompressed code",
            ))
            .and(within(
                self.text_bytes,
                MAX_TEXT_BYTES,
                "bytes of names and properties",
            ));
        self.enforce(checked, image.code.stored.region(), "an image")?;
        self.note(Finding::Image(Box::new(image)));
        Ok(())
    }

    /// Runs `read`, and notes its error so that the caller can go on.
    pub(super) fn past_damage(&mut self, read: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        read(self).or_else(|error| self.note_error(error, Finding::Damage))
    }

    /// Runs `read` on the member called `name` of what is being read.
    pub(super) fn in_member(
        &mut self,
        name: &str,
        read: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let outer = self.member.take();
        let path = outer
            .as_ref()
            .map(|outer| Arc::from(format!("{outer}/{name}")));
        self.member = path.or_else(|| Some(name.into()));
        let result = self.past_damage(read);
        self.member = outer;
        result
    }

    /// Decompresses a bundle and runs `read` on it.
    pub(super) fn in_compressed(
        &mut self,
        code: &Code,
        read: impl FnOnce(Region, &mut Self) -> Result<()>,
    ) -> Result<()> {
        self.hold(code.size, code.stored.region())?;
        self.source_bytes += code.size;
        let outer = std::mem::replace(&mut self.compression, code.compression);
        let result = self.past_damage(|walk| read(Region::new(&code.unpack()?), walk));
        self.compression = outer;
        result
    }

    /// Accounts for `size` bytes that are about to be decompressed from `source` and kept.
    pub(super) fn hold(&mut self, size: u64, source: Region) -> Result<()> {
        self.unpacked_bytes = self.unpacked_bytes.saturating_add(size);
        let checked = within(
            self.unpacked_bytes,
            MAX_UNPACKED_BYTES,
            "decompressed bytes",
        );
        self.enforce(checked, source, "compressed data")
    }

    /// Accounts for reading `part`. Offsets can lead to the same bytes over and over.
    pub(super) fn visit(&mut self, part: Region) -> Result<()> {
        self.visited_bytes += part.len();
        self.enforce(
            check_sharing(self.visited_bytes, self.source_bytes),
            part,
            "a container's contents",
        )
    }

    pub(super) fn note(&mut self, finding: Finding) {
        self.found.push(Found {
            member: self.member.clone(),
            compression: self.compression,
            finding,
        });
    }

    fn note_error(&mut self, error: ParseError, finding: fn(ParseError) -> Finding) -> Result<()> {
        if self.refused {
            return Err(error);
        }
        if let Err(problem) = within(self.found.len() as u64 + 1, MAX_IMAGES, "images") {
            self.refused = true;
            return Err(ParseError { problem, ..error });
        }
        self.note(finding(error));
        Ok(())
    }

    fn deeper<T>(
        &mut self,
        container: Region,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let checked = within(self.depth + 1, MAX_CONTAINER_DEPTH, "nested containers");
        self.enforce(checked, container, "a container")?;
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    fn enforce(
        &mut self,
        checked: std::result::Result<(), Problem>,
        at: Region,
        what: &'static str,
    ) -> Result<()> {
        self.refused |= checked.is_err();
        checked.map_err(|problem| at.error(0, what, problem))
    }
}

fn text_bytes(label: &Label) -> u64 {
    let names = label
        .kernels
        .iter()
        .flatten()
        .chain(&label.target)
        .chain(&label.arch);
    let strings = names.chain([&label.compile_options, &label.link_options]);
    let properties = match &label.properties {
        PropertySource::Text(text) => text.region().len(),
        _ => 0,
    };
    strings.map(|text| text.len() as u64).sum::<u64>() + properties
}

fn unrecognised(file: Region) -> ParseError {
    let problem = if file.is_empty() {
        "the file is empty"
    } else {
        "this is no kind of file that holds device code\n\
         help: give an executable, library, object, archive, SYCLBIN, offload bundle, SPIR-V module, \
         sycl-post-link table, zip or folder"
    };
    file.error(0, "the magic number", problem)
}
