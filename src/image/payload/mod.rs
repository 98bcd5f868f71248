//! What code says about itself, for when its container does not.

mod bitcode;
mod bitstream;
mod intel_gpu;
mod native;
mod signature;

use bytes::Bytes;

pub(super) use signature::native_signature;

use super::{Format, Str};
use crate::container::{Finding, Walk};
use crate::host::{ElfIdentity, ParseError, Region, check_sharing};
use crate::spirv::{self, Module, Op};

#[derive(Default)]
pub(super) struct Description {
    pub target: Option<Str>,
    pub arch: Option<Str>,
    pub kernels: Vec<Str>,
    name_bytes: u64,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum PayloadError {
    #[error(transparent)]
    Spirv(#[from] spirv::Error),
    #[error(transparent)]
    Parse(#[from] ParseError),
    #[error(transparent)]
    Elf(#[from] object::Error),
}

type Result<T> = std::result::Result<T, PayloadError>;

pub(super) fn describe(code: &Bytes) -> Result<Description> {
    match Format::of(code) {
        Format::Fatbin | Format::Bundle => describe_wrapper(Region::new(code)),
        _ => describe_plain(Region::new(code)),
    }
}

fn describe_plain(code: Region) -> Result<Description> {
    match Format::of(code.bytes()) {
        Format::Spirv => describe_spirv(code),
        Format::Bitcode => Ok(bitcode::describe(code)?),
        Format::Ptx => Ok(describe_ptx(code)),
        Format::Cubin => native::cubin(code),
        Format::Amdgpu => native::amdgpu(code),
        Format::IntelCpu => native::intel_cpu(code),
        Format::IntelGpu => Ok(intel_gpu::describe(code)?),
        Format::Elf if ElfIdentity::of(code.bytes()).is_some() => native::openmp(code),
        Format::Elf | Format::Fatbin | Format::Bundle | Format::Unknown => {
            Ok(Description::default())
        }
    }
}

fn describe_spirv(code: Region) -> Result<Description> {
    let module = Module::parse(code.to_bytes())?;
    // A module has no length, so one that is cut between instructions shows only in what it lacks.
    let calls = module
        .functions()
        .flat_map(|function| function.body())
        .filter(|it| it.is(Op::FunctionCall));
    let callees = calls.filter_map(|call| call.operand(0).ok());
    for function in module
        .entry_points()
        .map(|entry| entry.function)
        .chain(callees)
    {
        module.function(function)?;
    }
    Ok(Description {
        kernels: module
            .entry_points()
            .map(|entry| Str::from(&*entry.name))
            .collect(),
        ..Description::of(Some("spir64"), None)
    })
}

fn describe_ptx(code: Region) -> Description {
    let mut found = Description::of(Some("nvptx64"), None);
    for line in code.lines() {
        let words = line
            .bytes()
            .split(|it| it.is_ascii_whitespace() || b"(,".contains(it));
        let mut words = words.filter(|it| !it.is_empty());
        let directive = words.find(|it| ![&b".visible"[..], b".weak"].contains(it));
        let operand = words.next().map(|it| code.part(it).to_str());
        match directive {
            Some(b".target") => found.arch = operand,
            Some(b".entry") => found.kernels.extend(operand),
            _ => {}
        }
    }
    found
}

/// The architectures and kernels of all the images inside.
fn describe_wrapper(code: Region) -> Result<Description> {
    let mut parts = Vec::new();
    for found in Walk::of_wrapper(code)? {
        match found.finding {
            Finding::Image(packed) => {
                let mut part = describe_plain(Region::new(&packed.code.unpack()?))?;
                part.arch = packed.label.arch.or(part.arch);
                parts.push(part);
            }
            Finding::BadImage(error) | Finding::Damage(error) => return Err(error.into()),
            Finding::Unreadable(_) => {}
        }
    }
    Ok(Description::union(parts))
}

impl Description {
    fn of(target: Option<&str>, arch: Option<Str>) -> Self {
        Self {
            target: target.map(Str::from),
            arch,
            ..Self::default()
        }
    }

    /// Names are offsets into a table, so a small file could name its bytes over and over.
    fn add_kernel(&mut self, name: Region, code: Region) -> crate::host::Result<()> {
        self.name_bytes += name.len();
        check_sharing(self.name_bytes, code.len())
            .map_err(|it| name.error(0, "a kernel's name", it))?;
        self.kernels.push(name.to_str());
        Ok(())
    }

    fn union(parts: Vec<Self>) -> Self {
        let archs: indexmap::IndexSet<&str> =
            parts.iter().filter_map(|it| it.arch.as_deref()).collect();
        let kernels: indexmap::IndexSet<&Str> = parts.iter().flat_map(|it| &it.kernels).collect();
        Self {
            target: parts.iter().find_map(|it| it.target.clone()),
            arch: (!archs.is_empty()).then(|| Vec::from_iter(archs).join(",").into()),
            kernels: kernels.into_iter().cloned().collect(),
            name_bytes: 0,
        }
    }
}
