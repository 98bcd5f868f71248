//! Small modules for what no compiler here emits.

use offload::spirv::{Module, Op};

pub const VOID: u32 = 1;
pub const I32: u32 = 2;
pub const I64: u32 = 3;
/// To an `I32` in global memory.
pub const POINTER: u32 = 4;
pub const ONE: u32 = 5;
const KERNEL_TYPE: u32 = 6;
pub const KERNEL: u32 = 7;
/// The kernel's two parameters, both `POINTER`s.
pub const A: u32 = 8;
pub const B: u32 = 9;
const LABEL: u32 = 10;
pub const GLOBAL: u32 = 5;

pub fn op(op: Op, operands: &[u32]) -> Vec<u32> {
    [&[(operands.len() as u32 + 1) << 16 | op as u32], operands].concat()
}

/// An instruction that no extension defines.
pub fn unknown(operands: &[u32]) -> Vec<u32> {
    [&[(operands.len() as u32 + 1) << 16 | 0xFFF0], operands].concat()
}

pub fn string(text: &str) -> Vec<u32> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize(bytes.len() / 4 * 4 + 4, 0);
    bytemuck::pod_collect_to_vec(&bytes)
}

/// The parts of a module with one kernel, `k`. Their own ids go from 20 to 99.
#[derive(Clone, Default)]
pub struct Parts {
    pub decorations: Vec<Vec<u32>>,
    pub globals: Vec<Vec<u32>>,
    pub functions: Vec<Vec<u32>>,
    pub body: Vec<Vec<u32>>,
}

impl Parts {
    pub fn body(body: impl Into<Vec<Vec<u32>>>) -> Self {
        Self {
            body: body.into(),
            ..Self::default()
        }
    }

    pub fn module(&self) -> Module {
        let start = [
            vec![0x0723_0203, 0x0001_0000, 0, 100, 0],
            op(Op::Capability, &[4]),
            op(Op::Capability, &[5]),
            op(Op::Capability, &[6]),
            op(Op::Capability, &[11]),
            op(Op::MemoryModel, &[2, 2]),
            op(Op::EntryPoint, &[6, KERNEL, u32::from(b'k')]),
        ];
        let types = [
            op(Op::TypeVoid, &[VOID]),
            op(Op::TypeInt, &[I32, 32, 0]),
            op(Op::TypeInt, &[I64, 64, 0]),
            op(Op::TypePointer, &[POINTER, GLOBAL, I32]),
            op(Op::Constant, &[I32, ONE, 1]),
            op(Op::TypeFunction, &[KERNEL_TYPE, VOID, POINTER, POINTER]),
        ];
        let header = [
            op(Op::Function, &[VOID, KERNEL, 0, KERNEL_TYPE]),
            op(Op::FunctionParameter, &[POINTER, A]),
            op(Op::FunctionParameter, &[POINTER, B]),
            op(Op::Label, &[LABEL]),
        ];
        let end = [op(Op::Return, &[]), op(Op::FunctionEnd, &[])];
        let all = [
            &start[..],
            &self.decorations,
            &types,
            &self.globals,
            &self.functions,
            &header,
            &self.body,
            &end,
        ];
        Module::from_words(all.concat().concat()).unwrap()
    }
}
