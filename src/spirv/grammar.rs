//! The operands of each opcode, in a table indexed by opcode.

use std::sync::LazyLock;

use rspirv::grammar::{INSTRUCTION_TABLE, LogicalOperand, OperandKind, OperandQuantifier};

use super::{Capability, Op};

/// What the grammar says of one opcode.
pub(super) struct Shape {
    /// `None` for an opcode that Intel's compilers use but Khronos has not published.
    pub op: Option<Op>,
    pub name: &'static str,
    pub has_type: bool,
    pub has_result: bool,
    /// The operands after the result.
    pub operands: &'static [LogicalOperand],
    /// Whether every operand is an id, as for most instructions.
    pub only_ids: bool,
    /// Whether work-items of a group wait for or work with each other.
    pub is_collective: bool,
    /// The instruction is allowed by any one of these.
    pub capabilities: &'static [Capability],
}

struct Table {
    shapes: Vec<Shape>,
    /// Indexes `shapes` by opcode, counting from 1.
    positions: Vec<u16>,
}

/// The shape of `opcode`, if it is known.
#[inline]
pub(super) fn shape(opcode: u16) -> Option<&'static Shape> {
    static TABLE: LazyLock<Table> = LazyLock::new(Table::new);
    let table = &*TABLE;
    let position = *table.positions.get(usize::from(opcode))?;
    table.shapes.get(usize::from(position).wrapping_sub(1))
}

/// Whether an operand of this kind is one word that holds an id.
pub(super) fn is_id(kind: OperandKind) -> bool {
    use OperandKind::{IdMemorySemantics, IdRef, IdScope, PairIdRefIdRef};
    matches!(kind, IdRef | IdScope | IdMemorySemantics | PairIdRefIdRef)
}

impl Table {
    fn new() -> Self {
        let mut table = Self {
            shapes: Vec::with_capacity(1024),
            positions: Vec::new(),
        };
        for entry in INSTRUCTION_TABLE.iter() {
            let shape = Shape::new(entry.opname, entry.operands);
            let shape = Shape {
                op: Some(entry.opcode),
                capabilities: entry.capabilities,
                ..shape
            };
            table.insert(entry.opcode as u16, shape);
        }
        for &(opcode, name, operands) in UNPUBLISHED {
            table.insert(opcode, Shape::new(name, operands));
        }
        table
    }

    fn insert(&mut self, opcode: u16, shape: Shape) {
        let opcode = usize::from(opcode);
        self.positions
            .resize(self.positions.len().max(opcode + 1), 0);
        self.shapes.push(shape);
        self.positions[opcode] = self.shapes.len() as u16;
    }
}

impl Shape {
    fn new(name: &'static str, all: &'static [LogicalOperand]) -> Self {
        let has = |kind| all.iter().take(2).any(|operand| operand.kind == kind);
        let (has_type, has_result) = (has(OperandKind::IdResultType), has(OperandKind::IdResult));
        let operands = &all[usize::from(has_type) + usize::from(has_result)..];
        let only_ids = operands.iter().all(|operand| is_id(operand.kind));
        Self {
            op: None,
            name,
            has_type,
            has_result,
            operands,
            only_ids,
            is_collective: COLLECTIVES.iter().any(|prefix| name.starts_with(prefix)),
            capabilities: &[],
        }
    }
}

/// How the names of barriers and group operations start.
const COLLECTIVES: [&str; 6] = [
    "Group",
    "Subgroup",
    "ControlBarrier",
    "NamedBarrier",
    "MemoryNamedBarrier",
    "Cooperative",
];

const fn one(kind: OperandKind) -> LogicalOperand {
    LogicalOperand {
        kind,
        quantifier: OperandQuantifier::One,
    }
}

const TYPE: LogicalOperand = one(OperandKind::IdResultType);
const RESULT: LogicalOperand = one(OperandKind::IdResult);
const ID: LogicalOperand = one(OperandKind::IdRef);
const LITERAL: LogicalOperand = one(OperandKind::LiteralInteger);
const ACCESS: LogicalOperand = one(OperandKind::MemoryAccess);
const IDS: LogicalOperand = LogicalOperand {
    kind: OperandKind::IdRef,
    quantifier: OperandQuantifier::ZeroOrMore,
};

/// Opcodes of Intel's preview extensions.
const UNPUBLISHED: &[(u16, &str, &[LogicalOperand])] = &[
    (6113, "TypeTokenINTEL", &[RESULT]),
    (6119, "TypeJointMatrixINTEL", &[RESULT, IDS]),
    (6120, "JointMatrixLoadINTEL", &[TYPE, RESULT, IDS]),
    (6121, "JointMatrixStoreINTEL", &[IDS]),
    (6122, "JointMatrixMadINTEL", &[TYPE, RESULT, IDS]),
    (6128, "JointMatrixSUMadINTEL", &[TYPE, RESULT, IDS]),
    (6129, "JointMatrixUSMadINTEL", &[TYPE, RESULT, IDS]),
    (6130, "JointMatrixUUMadINTEL", &[TYPE, RESULT, IDS]),
    (6184, "TypeJointMatrixINTELv2", &[RESULT, IDS]),
    (
        6193,
        "CooperativeMatrixLoadCheckedINTEL",
        &[TYPE, RESULT, ID, ID, ID, ID, ID, ID, ID, ACCESS],
    ),
    (
        6194,
        "CooperativeMatrixStoreCheckedINTEL",
        &[ID, ID, ID, ID, ID, ID, ID, ID, ACCESS],
    ),
    (
        6195,
        "CooperativeMatrixConstructCheckedINTEL",
        &[TYPE, RESULT, IDS],
    ),
    (
        6239,
        "CooperativeMatrixLoadOffsetINTEL",
        &[TYPE, RESULT, ID, ID, ID, ID, ID, ACCESS],
    ),
    (
        6240,
        "CooperativeMatrixStoreOffsetINTEL",
        &[ID, ID, ID, ID, ID, ID, ACCESS],
    ),
    (
        6258,
        "PredicatedLoadINTEL",
        &[TYPE, RESULT, ID, ID, ID, ACCESS],
    ),
    (6259, "PredicatedStoreINTEL", &[ID, ID, ID, ACCESS]),
    (6410, "JointMatrixWorkItemLengthINTEL", &[TYPE, RESULT, IDS]),
    (6415, "ComplexFMulINTEL", &[TYPE, RESULT, IDS]),
    (6416, "ComplexFDivINTEL", &[TYPE, RESULT, IDS]),
    (
        6440,
        "JointMatrixGetElementCoordINTEL",
        &[TYPE, RESULT, IDS],
    ),
    (
        6448,
        "CooperativeMatrixApplyFunctionINTEL",
        &[TYPE, RESULT, IDS],
    ),
    (
        6449,
        "CooperativeMatrixPrefetchINTEL",
        &[ID, ID, ID, LITERAL, ID, ID, ACCESS],
    ),
];
