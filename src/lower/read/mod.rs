//! Reads one SPIR-V kernel into the IR.

mod arithmetic;
mod atomics;
mod built_ins;
mod calls;
mod composites;
mod extended;
mod globals;
mod groups;
mod imports;
mod memory;
mod types;

use std::rc::Rc;

use rustc_hash::FxHashMap;

use self::types::Leaf;
use super::error::{Error, Result};
use super::ir::{self, Builder, ENTRY, Kernel, Spaces, Storage, Type, Value, Values};
use super::{Target, Variable, limits};
use crate::spirv::{
    self, Decoration, ExecutionMode, FunctionParameterAttribute as Attribute, Id, Instruction,
    Module, Op, StorageClass,
};

/// The kernel whose function is `function`, and the variables that it takes as extra parameters.
pub fn kernel(module: &Module, function: Id, target: &Target) -> Result<(Kernel, Vec<Variable>)> {
    if module.pointer_size() != Type::POINTER.size() {
        return Err(Error::NoEquivalent("32-bit addressing".into()));
    }
    let mode = |mode| module.execution_mode(function, mode);
    let mut kernel = Kernel::default();
    kernel.group_size = mode(ExecutionMode::LocalSize).and_then(|sides| sides.try_into().ok());
    kernel.sub_group_size =
        mode(ExecutionMode::SubgroupSize).and_then(|size| size.first().copied());
    // The entry block collects what module-level values need computed, so the body starts after it.
    let [_, block] = [(); 2].map(|()| kernel.add_block());
    kernel[ENTRY].exit = ir::Exit::Jump(ir::Edge::new(block, &[]));
    let mut reader = Reader {
        module,
        target,
        b: Builder {
            kernel: &mut kernel,
            block,
        },
        locals: FxHashMap::default(),
        globals: FxHashMap::default(),
        leaves: FxHashMap::default(),
        calls: Vec::new(),
        variables: Vec::new(),
        assert_flag: None,
        depth: 0,
        steps: 0,
    };
    refuse_esimd(module, function)?;
    let function = module.function(function)?;
    let arguments = function
        .parameters()
        .map(|parameter| reader.kernel_parameter(parameter));
    let arguments = arguments.collect::<Result<_>>()?;
    reader.inline(function, arguments)?;
    let variables = reader.variables;
    calls::check_dominance(&kernel, function.header())?;
    Ok((kernel, variables))
}

fn refuse_esimd(module: &Module, function: Id) -> Result<()> {
    match module.decoration(function, Decoration::VectorComputeFunctionINTEL) {
        Some(_) => Err(Error::NoEquivalent("ESIMD".into())),
        None => Ok(()),
    }
}

struct Reader<'a> {
    module: &'a Module,
    target: &'a Target,
    b: Builder<'a>,
    /// The leaves of each value of the function being inlined.
    locals: FxHashMap<Id, Values>,
    globals: FxHashMap<Id, Values>,
    leaves: FxHashMap<Id, Rc<[Leaf]>>,
    /// The functions being inlined, outermost first.
    calls: Vec<Id>,
    variables: Vec<Variable>,
    assert_flag: Option<Value>,
    depth: usize,
    steps: usize,
}

/// An operation to read: an instruction, or the one that an `OpSpecConstantOp` holds.
#[derive(Clone, Copy)]
struct Operation<'a> {
    op: Op,
    operands: &'a [u32],
    source: Instruction<'a>,
}

impl Operation<'_> {
    fn operand(&self, index: usize) -> Result<u32> {
        let word = self.operands.get(index).copied();
        word.ok_or_else(|| self.malformed("has too few operands"))
    }

    fn rest(&self, index: usize) -> &[u32] {
        self.operands.get(index..).unwrap_or_default()
    }

    fn result_type(&self) -> Result<Id> {
        self.source
            .result_type()
            .ok_or_else(|| self.malformed("has no result"))
    }

    fn malformed(&self, problem: &str) -> Error {
        self.source.malformed(problem).into()
    }

    fn mismatch(&self) -> Error {
        self.malformed("has operands of the wrong type")
    }
}

/// Names an instruction that OpenCL C cannot express, with the SYCL feature that it comes from.
fn refusal(instruction: Instruction) -> Error {
    const FEATURES: [(&str, &str); 7] = [
        ("Matrix", "a joint matrix"),
        ("ConvertHandle", "a bindless image"),
        ("Image", "an image"),
        ("Sampler", "an image"),
        ("Asm", "inline assembly"),
        ("FunctionPointer", "a function pointer"),
        ("GroupNonUniform", "a non-uniform group"),
    ];
    let name = instruction.name();
    Error::NoEquivalent(
        match FEATURES.iter().find(|(part, _)| name.contains(part)) {
            Some((_, feature)) => format!("{feature} ({name})"),
            None => name,
        },
    )
}

fn one(value: Value) -> Values {
    Values::from_slice(&[value])
}

impl Reader<'_> {
    /// Adds a parameter to the kernel, and gives the value that its function sees.
    fn kernel_parameter(&mut self, parameter: Instruction) -> Result<Values> {
        let (id, ty) = (parameter.words()[2], parameter.words()[1]);
        match self.module.ty(ty)? {
            spirv::Type::Pointer { .. } if self.module.has_attribute(id, Attribute::ByVal) => {
                Ok(one(self.by_value_parameter(self.pointee(ty)?)?))
            }
            spirv::Type::Pointer { class, .. } => {
                let local = class == Some(StorageClass::Workgroup);
                let space = if local { Spaces::LOCAL } else { Spaces::GLOBAL };
                let restrict = self.module.has_attribute(id, Attribute::NoAlias);
                Ok(one(self.add_parameter(Type::Pointer(space), restrict)))
            }
            _ => match self.leaves(ty)?[..] {
                [Leaf { ty, .. }] if ty.is_regular() && ty != Type::F16 && ty != Type::POINTER => {
                    Ok(one(self.add_parameter(ty, false)))
                }
                _ => {
                    let address = self.by_value_parameter(ty)?;
                    self.load(
                        address,
                        ty,
                        ir::Access::aligned(self.module.layout(ty)?.align),
                    )
                }
            },
        }
    }

    fn add_parameter(&mut self, ty: Type, restrict: bool) -> Value {
        let value = self
            .b
            .kernel
            .add_value(ir::Op::Parameter { restrict }, ty, &[]);
        self.b.kernel.parameters.push(value);
        value
    }

    fn by_value_parameter(&mut self, ty: Id) -> Result<Value> {
        let address = self.variable(Storage::Argument, Spaces::PRIVATE, ty, None)?;
        self.b.kernel.parameters.push(address);
        Ok(address)
    }

    /// Runs `read`, which recurses, unless the stack could overflow.
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.depth += 1;
        limits::NESTING.check(self.depth)?;
        let result = read(self);
        self.depth -= 1;
        result
    }

    fn step(&mut self, work: usize) -> Result<()> {
        self.steps += work;
        limits::INSTRUCTIONS.check(self.steps.max(self.b.kernel.values.len()))
    }

    /// The leaves of the value `id`.
    fn values(&mut self, id: Id) -> Result<Values> {
        let values = match self.locals.get(&id) {
            Some(values) => values.clone(),
            None => self.global(id)?,
        };
        self.step(values.len() / 4)?;
        Ok(values)
    }

    fn operand(&mut self, operation: Operation, index: usize) -> Result<Values> {
        self.values(operation.operand(index)?)
    }

    fn scalar(&mut self, operation: Operation, index: usize) -> Result<Value> {
        match self.operand(operation, index)?[..] {
            [value] => Ok(value),
            _ => Err(operation.mismatch()),
        }
    }

    fn pointer(&mut self, operation: Operation, index: usize) -> Result<Value> {
        let value = self.scalar(operation, index)?;
        self.b
            .ty(value)
            .spaces()
            .map(|_| value)
            .ok_or_else(|| operation.mismatch())
    }

    /// An operand that must be a constant once specialization constants are folded.
    fn known(&mut self, operation: Operation, index: usize) -> Result<Option<u64>> {
        let value = self.scalar(operation, index)?;
        Ok(self.b.kernel.bits_of(value))
    }

    /// Builds each lane of the result from that lane of each operand. A scalar serves every lane.
    fn lanewise<const N: usize>(
        &mut self,
        operation: Operation,
        first: usize,
        mut lane: impl FnMut(&mut Builder, Type, [Value; N]) -> Value,
    ) -> Result<Values> {
        let leaves = self.leaves(operation.result_type()?)?;
        let mut operands = [(); N].map(|()| Values::new());
        for (index, values) in operands.iter_mut().enumerate() {
            *values = self.operand(operation, first + index)?;
            if values.len() != 1 && values.len() != leaves.len() {
                return Err(operation.mismatch());
            }
        }
        let lanes = leaves.iter().enumerate().map(|(index, leaf)| {
            let args = operands
                .each_ref()
                .map(|values| values[index % values.len()]);
            lane(&mut self.b, leaf.ty, args)
        });
        Ok(lanes.collect())
    }

    /// Reads an operation that is not control flow, and gives the leaves of its result.
    fn operation(&mut self, operation: Operation) -> Result<Values> {
        let families = [
            Self::memory,
            Self::arithmetic,
            Self::conversion,
            Self::composite,
            Self::extended,
            Self::atomic,
            Self::group,
        ];
        for family in families {
            if let Some(values) = family(self, operation)? {
                return Ok(values);
            }
        }
        Err(refusal(operation.source))
    }

    /// Checks that `values` can stand for a value of the type `ty`.
    fn check_type(&mut self, values: &[Value], ty: Id, source: Instruction) -> Result<()> {
        let leaves = self.leaves(ty)?;
        let erase = |ty: Type| ty.spaces().map_or(ty, |_| Type::POINTER);
        let types = values.iter().map(|value| erase(self.b.ty(*value)));
        if types.eq(leaves.iter().map(|leaf| leaf.ty)) {
            Ok(())
        } else {
            Err(source.malformed("has a value of the wrong type").into())
        }
    }
}
