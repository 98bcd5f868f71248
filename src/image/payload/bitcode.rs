//! The target and kernels of an LLVM bitcode module.

use super::Description;
use super::bitstream::{Block, Item, Record};
use crate::host::{Region, Result};

const MODULE_BLOCK: u64 = 8;
const STRING_TABLE_BLOCK: u64 = 23;
const TRIPLE_RECORD: u64 = 2;
const FUNCTION_RECORD: u64 = 8;
/// `ptx_kernel`, `spir_kernel` and `amdgpu_kernel`.
const KERNEL_CONVENTIONS: [u64; 3] = [71, 76, 91];

/// A function that the module defines.
pub(super) struct Function<'a> {
    pub name: Region<'a>,
    pub ty: u64,
    /// Which list of attributes it has, from 1.
    pub attributes: u64,
}

impl<'a> Function<'a> {
    /// The kernel that one of the module's records defines, if it defines one.
    pub fn kernel(record: &Record, strings: Region<'a>) -> Result<Option<Self>> {
        match (record.code, &record.operands[..]) {
            (
                FUNCTION_RECORD,
                &[
                    name,
                    name_len,
                    ty,
                    convention,
                    is_declaration,
                    _linkage,
                    attributes,
                    ..,
                ],
            ) if is_declaration == 0 && KERNEL_CONVENTIONS.contains(&convention) => {
                let name = strings.slice(name, name_len, "a function's name")?;
                Ok(Some(Self {
                    name,
                    ty,
                    attributes,
                }))
            }
            _ => Ok(None),
        }
    }
}

pub(super) fn describe(code: Region) -> Result<Description> {
    let (mut module, strings) = module_and_strings(code)?;
    let mut found = Description::default();
    while let Some(item) = module.next()? {
        let Item::Record(record) = item else { continue };
        if record.code == TRIPLE_RECORD {
            let triple = record.operands.iter().map(|&it| char::from(it as u8));
            found.target = Some(
                triple
                    .take_while(|&it| it != '-')
                    .collect::<String>()
                    .into(),
            );
        }
        if let Some(kernel) = Function::kernel(&record, strings)? {
            found.add_kernel(kernel.name, code)?;
        }
    }
    Ok(found)
}

pub(super) fn module_and_strings(code: Region<'_>) -> Result<(Block<'_>, Region<'_>)> {
    let mut file = Block::top(code);
    let mut module = None;
    while let Some(item) = file.next()? {
        match item {
            Item::Block(MODULE_BLOCK, block) => module = Some(block),
            Item::Block(STRING_TABLE_BLOCK, mut block) => {
                if let (Some(module), Some(Item::Record(record))) = (module.take(), block.next()?) {
                    return Ok((
                        module,
                        record.blob.ok_or_else(|| block.error("it has no names"))?,
                    ));
                }
            }
            _ => {}
        }
    }
    Err(file.error("it ends before its module and string table"))
}
