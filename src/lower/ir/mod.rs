//! The form that kernels have between reading and writing.
//!
//! A kernel is one function in SSA form, with every call inlined. Blocks take parameters in place
//! of phis. Values are scalars and memory is untyped, so layout and type punning need no more care
//! once the SPIR-V has been read.

mod builder;
mod control;
mod copier;
mod flow;
mod fold;
mod loops;
mod ops;
mod types;

use std::collections::BTreeSet;
use std::ops::{Index, IndexMut};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub use self::builder::{Builder, rewrite, rewrite_block};
pub use self::copier::Copier;
pub use self::flow::Flow;
pub use self::fold::fold;
pub use self::loops::Loops;
pub use self::ops::*;
pub use self::types::{Spaces, Type, alignment_at};

/// Declares a typed index into one of a kernel's lists.
macro_rules! handle {
    ($name:ident, $list:ident, $item:ty) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(u32);

        impl $name {
            pub fn new(index: usize) -> Self {
                Self(index as u32)
            }

            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl Index<$name> for Kernel {
            type Output = $item;

            fn index(&self, handle: $name) -> &$item {
                &self.$list[handle.index()]
            }
        }

        impl IndexMut<$name> for Kernel {
            fn index_mut(&mut self, handle: $name) -> &mut $item {
                &mut self.$list[handle.index()]
            }
        }
    };
}

handle!(Value, values, Instruction);
handle!(BlockId, blocks, Block);
handle!(VariableId, variables, Variable);

pub type Values = SmallVec<[Value; 4]>;

/// Where a kernel starts. No edge leads to it.
pub const ENTRY: BlockId = BlockId(0);

#[derive(Default)]
pub struct Kernel {
    /// Each is a parameter, or the address of a variable that holds an argument.
    pub parameters: Vec<Value>,
    pub values: Vec<Instruction>,
    pub blocks: Vec<Block>,
    pub variables: Vec<Variable>,
    pub group_size: Option<[u32; 3]>,
    pub sub_group_size: Option<u32>,
    /// Whether the source must schedule its own barriers, as the driver cannot.
    pub lockstep: bool,
    /// Whether every pointer's type has been inferred, so that operands must match exactly.
    pub spaces_are_known: bool,
    /// The queries whose answers fit in 32 bits, where that is worth knowing.
    pub small_queries: BTreeSet<Value>,
    interned: FxHashMap<(Op, Type), Value>,
}

#[derive(Clone, Debug)]
pub struct Instruction {
    pub op: Op,
    pub ty: Type,
    pub args: Values,
}

#[derive(Default)]
pub struct Block {
    pub joins: Vec<Value>,
    pub body: Vec<Value>,
    pub exit: Exit,
}

/// How a block ends.
#[derive(Clone, Default)]
pub enum Exit {
    #[default]
    Return,
    Jump(Edge),
    /// The first edge is taken when the value is true.
    Branch(Value, [Edge; 2]),
    /// An edge for each case, then the default's.
    Switch(Value, Vec<u64>, Vec<Edge>),
}

#[derive(Clone)]
pub struct Edge {
    pub to: BlockId,
    /// One for each join of the block.
    pub args: Vec<Value>,
}

pub struct Variable {
    pub storage: Storage,
    pub size: u64,
    pub align: u64,
    /// What to declare it as an array of.
    pub unit: Type,
}

pub enum Storage {
    Private,
    Local,
    /// A kernel argument that is passed by value, and never written.
    Argument,
    /// Program-scope data that never changes.
    Table(Table),
}

#[derive(Default)]
pub struct Table {
    /// The first bytes. The rest are zero.
    pub bytes: Vec<u8>,
}

impl Kernel {
    pub fn add_value(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.values.push(Instruction {
            op,
            ty,
            args: args.into(),
        });
        Value::new(self.values.len() - 1)
    }

    pub fn add_block(&mut self) -> BlockId {
        self.blocks.push(Block::default());
        BlockId::new(self.blocks.len() - 1)
    }

    pub fn add_join(&mut self, block: BlockId, ty: Type) -> Value {
        let join = self.add_value(Op::Join, ty, &[]);
        self[block].joins.push(join);
        join
    }

    /// Adds a variable that lives in `space`, and gives its address.
    pub fn add_variable(&mut self, variable: Variable, space: Spaces) -> Value {
        self.variables.push(variable);
        let id = VariableId::new(self.variables.len() - 1);
        self.add_value(Op::Address(id), Type::Pointer(space), &[])
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.intern(Op::Constant(bits & ty.mask()), ty)
    }

    pub fn undefined(&mut self, ty: Type) -> Value {
        self.intern(Op::Undefined, ty)
    }

    /// The one value that is this placeless operation.
    pub fn intern(&mut self, op: Op, ty: Type) -> Value {
        if let Some(value) = self.interned.get(&(op, ty)) {
            return *value;
        }
        let value = self.add_value(op, ty, &[]);
        self.interned.insert((op, ty), value);
        value
    }

    pub fn bits_of(&self, value: Value) -> Option<u64> {
        match self[value].op {
            Op::Constant(bits) => Some(bits),
            _ => None,
        }
    }

    /// The variable and offset that `pointer` is known to name.
    pub fn place_of(&self, pointer: Value) -> Option<(VariableId, u64)> {
        let (base, offset) = match (self[pointer].op, &self[pointer].args[..]) {
            (Op::Offset(1), &[base, offset]) => (base, self.bits_of(offset)?),
            _ => (pointer, 0),
        };
        match self[base].op {
            Op::Address(variable) => Some((variable, offset)),
            _ => None,
        }
    }

    pub fn table(&self, variable: VariableId) -> Option<&Table> {
        match &self[variable].storage {
            Storage::Table(table) => Some(table),
            _ => None,
        }
    }

    /// Makes `old` stand for `new`. The next rewrite updates its uses.
    pub fn replace(&mut self, old: Value, new: Value) {
        self[old].op = Op::Replaced;
        self[old].args = Values::from_slice(&[new]);
    }

    pub fn resolve(&self, mut value: Value) -> Value {
        while self[value].op == Op::Replaced {
            value = self[value].args[0];
        }
        value
    }

    /// The instructions of the blocks, in their order.
    pub fn instructions<'a>(
        &'a self,
        blocks: &'a [BlockId],
    ) -> impl Iterator<Item = (Value, &'a Instruction)> {
        let values = blocks.iter().flat_map(|block| &self[*block].body);
        values.map(|value| (*value, &self[*value]))
    }

    /// How often each value is used in the blocks.
    pub fn use_counts(&self, blocks: &[BlockId]) -> Vec<u32> {
        let mut counts = vec![0; self.values.len()];
        let args = self
            .instructions(blocks)
            .flat_map(|(_, user)| user.args.iter().copied());
        for used in args.chain(blocks.iter().flat_map(|block| self[*block].exit.uses())) {
            counts[used.index()] += 1;
        }
        counts
    }

    pub fn has_barrier(&self, block: BlockId) -> bool {
        self.instructions(&[block])
            .any(|(_, instruction)| matches!(instruction.op, Op::Barrier { .. }))
    }

    /// Whether an instruction that can run passes `test`.
    pub fn any(&self, test: impl Fn(&Instruction) -> bool) -> bool {
        self.instructions(&self.block_order())
            .any(|(_, instruction)| test(instruction))
    }
}

impl Edge {
    pub fn new(to: BlockId, args: &[Value]) -> Self {
        Self {
            to,
            args: args.to_vec(),
        }
    }
}

impl Exit {
    pub fn edges(&self) -> &[Edge] {
        match self {
            Self::Return => &[],
            Self::Jump(edge) => std::slice::from_ref(edge),
            Self::Branch(_, edges) => edges,
            Self::Switch(_, _, edges) => edges,
        }
    }

    pub fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Self::Return => &mut [],
            Self::Jump(edge) => std::slice::from_mut(edge),
            Self::Branch(_, edges) => edges,
            Self::Switch(_, _, edges) => edges,
        }
    }

    pub fn selector(&self) -> Option<Value> {
        match self {
            Self::Branch(value, _) | Self::Switch(value, ..) => Some(*value),
            Self::Return | Self::Jump(_) => None,
        }
    }

    pub fn uses(&self) -> impl Iterator<Item = Value> {
        let args = self.edges().iter().flat_map(|edge| &edge.args);
        self.selector().into_iter().chain(args.copied())
    }

    /// The jump that this is, if its selector is a constant, or else itself.
    pub fn folded(self, kernel: &Kernel) -> Self {
        let taken = match (
            &self,
            self.selector().and_then(|value| kernel.bits_of(value)),
        ) {
            (Self::Branch(..), Some(bits)) => usize::from(bits == 0),
            (Self::Switch(_, cases, _), Some(bits)) => cases
                .iter()
                .position(|case| *case == bits)
                .unwrap_or(cases.len()),
            _ => return self,
        };
        Self::Jump(self.edges()[taken].clone())
    }
}

impl Table {
    /// The little-endian number in `size` bytes at `offset`.
    pub fn number(&self, offset: u64, size: u64) -> u64 {
        let bytes = self.bytes.get(offset as usize..).unwrap_or_default();
        let bytes = bytes.iter().take(size as usize).rev();
        bytes.fold(0, |number, byte| number << 8 | u64::from(*byte))
    }

    pub fn is_zero(&self) -> bool {
        self.bytes.is_empty()
    }
}
