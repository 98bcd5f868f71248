//! The target and kernels of an LLVM bitcode module.

use super::Description;
use super::bitstream::{Block, Item};
use crate::host::{Region, Result, within};
use crate::limits::MAX_KERNELS;

const MODULE_BLOCK: u64 = 8;
const STRING_TABLE_BLOCK: u64 = 23;
const TRIPLE_RECORD: u64 = 2;
const FUNCTION_RECORD: u64 = 8;
/// `ptx_kernel`, `spir_kernel` and `amdgpu_kernel`.
const KERNEL_CONVENTIONS: [u64; 3] = [71, 76, 91];

pub(super) fn describe(code: Region) -> Result<Description> {
    let (mut module, strings) = module_and_strings(code)?;
    let mut found = Description::default();
    while let Some(item) = module.next()? {
        let Item::Record(record) = item else { continue };
        match (record.code, &record.operands[..]) {
            (TRIPLE_RECORD, triple) => {
                let target = triple
                    .iter()
                    .map(|&it| char::from(it as u8))
                    .take_while(|&it| it != '-');
                found.target = Some(target.collect::<String>().into());
            }
            (FUNCTION_RECORD, &[name, name_len, _type, convention, is_declaration, ..])
                if is_declaration == 0 && KERNEL_CONVENTIONS.contains(&convention) =>
            {
                let name = strings.slice(name, name_len, "a function's name")?;
                within(found.kernels.len() as u64 + 1, MAX_KERNELS, "kernels")
                    .map_err(|problem| name.error(0, "a function's name", problem))?;
                found.kernels.push(name.to_str());
            }
            _ => {}
        }
    }
    Ok(found)
}

fn module_and_strings(code: Region<'_>) -> Result<(Block<'_>, Region<'_>)> {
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
