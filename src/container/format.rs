//! Tells what some bytes are from how they start. The fields around them are often wrong.

use std::fmt;

use object::elf::{EM_AMDGPU, EM_CUDA};
use schemars::JsonSchema;
use serde::Serialize;

use super::{bundle, fatbin, offload_binary, syclbin, table};
use crate::host::archive::{AR_MAGIC, THIN_AR_MAGIC, ZIP_MAGICS};
use crate::host::{ELF_MAGIC, ElfIdentity, is_coff, is_pe};

/// Enough bytes to tell any format by: PTX has comments before its first directive.
pub(super) const PREFIX_SIZE: u64 = 1024;

const SPIRV_MAGICS: [&[u8]; 2] = [b"\x03\x02\x23\x07", b"\x07\x23\x02\x03"];
const BITCODE_MAGIC: &[u8] = b"BC\xc0\xde";
/// Intel GPU programs from before they were ELF files.
pub(crate) const PATCH_TOKEN_MAGIC: &[u8] = b"CTNI";
const ET_OPENCL_EXECUTABLE: u16 = 0xff04;
/// The file types that Intel's GPU compiler has used.
const ET_INTEL_GPU_PROGRAMS: [u16; 4] = [ET_OPENCL_EXECUTABLE, 0xff11, 0xff12, 0xff13];
const EM_INTELGT: u16 = 205;

/// What kind of code an image holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Format {
    /// SPIR-V.
    Spirv,
    /// LLVM bitcode.
    Bitcode,
    /// NVIDIA's assembly text.
    Ptx,
    /// NVIDIA's machine code.
    Cubin,
    /// An AMD GPU code object.
    Amdgpu,
    /// A program binary of Intel's CPU driver.
    IntelCpu,
    /// A program binary of Intel's GPU driver, or an archive of them.
    IntelGpu,
    /// Any other ELF file, such as OpenMP code for the host's processor.
    Elf,
    /// An NVIDIA fat binary that a SYCL program registers as one image.
    Fatbin,
    /// A clang offload bundle that a SYCL program registers as one image.
    Bundle,
    /// None of the above.
    Unknown,
}

impl Format {
    /// The format of the code that starts with `bytes`.
    pub fn of(bytes: &[u8]) -> Self {
        let starts = |magic: &[u8]| bytes.starts_with(magic);
        if SPIRV_MAGICS.into_iter().any(starts) {
            Self::Spirv
        } else if starts(BITCODE_MAGIC) {
            Self::Bitcode
        } else if starts(ELF_MAGIC) {
            ElfIdentity::of(bytes).map_or(Self::Elf, |elf| Self::of_elf(elf, bytes))
        } else if starts(PATCH_TOKEN_MAGIC) || starts(AR_MAGIC) {
            Self::IntelGpu
        } else if starts(fatbin::MAGIC) {
            Self::Fatbin
        } else if starts(bundle::MAGIC) || starts(bundle::COMPRESSED_MAGIC) {
            Self::Bundle
        } else if is_ptx(bytes) {
            Self::Ptx
        } else {
            Self::Unknown
        }
    }

    fn of_elf(elf: ElfIdentity, bytes: &[u8]) -> Self {
        match elf.machine {
            EM_INTELGT => Self::IntelGpu,
            machine if machine == EM_CUDA.0 => Self::Cubin,
            machine if machine == EM_AMDGPU.0 => Self::Amdgpu,
            _ if elf.file_type == ET_OPENCL_EXECUTABLE && !has_vendor_section(bytes) => {
                Self::IntelCpu
            }
            _ if ET_INTEL_GPU_PROGRAMS.contains(&elf.file_type) => Self::IntelGpu,
            _ => Self::Elf,
        }
    }

    /// The ending of a file name for such code, without the dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Spirv => "spv",
            Self::Bitcode => "bc",
            Self::Ptx => "ptx",
            Self::Cubin => "cubin",
            Self::Amdgpu => "hsaco",
            Self::Elf => "elf",
            Self::Fatbin => "fatbin",
            Self::Bundle => "bundle",
            Self::IntelCpu | Self::IntelGpu | Self::Unknown => "bin",
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Spirv => "SPIR-V",
            Self::Bitcode => "LLVM bitcode",
            Self::Ptx => "PTX",
            Self::Cubin => "cubin",
            Self::Amdgpu => "AMDGPU code",
            Self::IntelCpu => "Intel CPU code",
            Self::IntelGpu => "Intel GPU code",
            Self::Elf => "ELF code",
            Self::Fatbin => "NVIDIA fatbin",
            Self::Bundle => "offload bundle",
            Self::Unknown => "unknown code",
        })
    }
}

/// Both of Intel's drivers put the section headers right after the ELF header. The GPU's gives the
/// first section a type of its own, and the CPU's gives it none.
fn has_vendor_section(program: &[u8]) -> bool {
    const FIRST_SECTION_TYPE: std::ops::Range<usize> = 132..136;
    matches!(program.get(FIRST_SECTION_TYPE), Some([.., 0xff]))
}

fn is_ptx(bytes: &[u8]) -> bool {
    let prefix = &bytes[..bytes.len().min(PREFIX_SIZE as usize)];
    let mut lines = prefix.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    let first = lines.find(|line| !line.is_empty() && !line.starts_with(b"//"));
    first.is_some_and(|line| line.starts_with(b".version"))
}

/// The kinds of file that can hold device code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Host,
    Archive,
    Zip,
    Table,
    OffloadBinary,
    Syclbin,
    Bundle,
    CompressedBundle,
    Fatbin,
    /// One image with nothing around it.
    Bare,
}

impl Kind {
    pub fn of(bytes: &[u8]) -> Option<Self> {
        let magics = [
            (AR_MAGIC, Self::Archive),
            (THIN_AR_MAGIC, Self::Archive),
            (ZIP_MAGICS[0], Self::Zip),
            (ZIP_MAGICS[1], Self::Zip),
            (offload_binary::MAGIC, Self::OffloadBinary),
            (syclbin::MAGIC, Self::Syclbin),
            (bundle::MAGIC, Self::Bundle),
            (bundle::COMPRESSED_MAGIC, Self::CompressedBundle),
            (fatbin::MAGIC, Self::Fatbin),
        ];
        if let Some((_, kind)) = magics.iter().find(|(magic, _)| bytes.starts_with(magic)) {
            return Some(*kind);
        }
        match Format::of(bytes) {
            Format::Elf => Some(Self::Host),
            Format::Unknown if is_pe(bytes) || is_coff(bytes) => Some(Self::Host),
            Format::Unknown => table::is_table(bytes).then_some(Self::Table),
            _ => Some(Self::Bare),
        }
    }

    /// Whether it only wraps images, and so can be found inside a section or another container.
    pub fn is_wrapper(self) -> bool {
        use Kind::{Bundle, CompressedBundle, Fatbin, OffloadBinary, Syclbin};
        matches!(
            self,
            OffloadBinary | Syclbin | Bundle | CompressedBundle | Fatbin
        )
    }
}
