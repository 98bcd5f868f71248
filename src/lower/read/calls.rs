//! Reads control flow, and inlines calls.
//!
//! Inlining everything lets each pointer have one address space, and OpenCL C wants local
//! variables declared in the kernel anyway. Blocks are read as they are reached, so code that a
//! specialization constant turns off is never looked at.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::imports::ASSERT_FAIL;
use super::{Operation, Reader, one, refusal, refuse_esimd};
use crate::lower::error::{Error, Result};
use crate::lower::ir::{
    self, Access, BlockId, Edge, Exit, Flow, Kernel, Spaces, Storage, Type, Values,
};
use crate::spirv::{self, Function, FunctionParameterAttribute as Attribute, Id, Instruction, Op};

/// The state of one inlined call.
#[derive(Default)]
struct Frame<'a, 'b> {
    /// The instructions of each block, by label.
    bodies: FxHashMap<Id, &'b [Instruction<'a>]>,
    reached: FxHashMap<Id, BlockId>,
    unread: Vec<Id>,
    returns: Vec<(BlockId, Values)>,
}

impl<'a> Reader<'a> {
    /// Reads `function` into the current block, and gives the value that it returns.
    pub(super) fn inline(
        &mut self,
        function: Function<'a>,
        arguments: Vec<Values>,
    ) -> Result<Values> {
        if self.calls.contains(&function.id()) {
            return Err(Error::NoEquivalent("recursion".into()));
        }
        let body: Vec<_> = function
            .body()
            .filter(|line| !self.module.is_debug(*line))
            .collect();
        self.step(body.len())?;
        let first = body
            .first()
            .filter(|first| first.is(Op::Label))
            .and_then(Instruction::result);
        let first = first.ok_or_else(|| function.header().malformed("has no body"))?;
        let mut frame = Frame::default();
        for block in body.chunk_by(|_, next| !next.is(Op::Label)) {
            frame.bodies.insert(block[0].words()[1], &block[1..]);
        }

        let callers_locals = std::mem::take(&mut self.locals);
        self.calls.push(function.id());
        self.bind_parameters(function, arguments)?;
        // No edge may lead to a function's first block, so the caller's block can go on into it.
        let first_body = frame.bodies.remove(&first).unwrap_or_default();
        self.block(&mut frame, first, first_body)?;
        while let Some(label) = frame.unread.pop() {
            self.b.block = frame.reached[&label];
            let body = frame.bodies[&label];
            self.block(&mut frame, label, body)?;
        }
        self.calls.pop();
        self.locals = callers_locals;
        self.join_returns(function.header(), frame.returns)
    }

    fn bind_parameters(&mut self, function: Function, arguments: Vec<Values>) -> Result<()> {
        if function.parameters().count() != arguments.len() {
            return Err(function
                .header()
                .malformed("is called with the wrong number of arguments")
                .into());
        }
        for (parameter, mut argument) in function.parameters().zip(arguments) {
            let (ty, id) = (parameter.words()[1], parameter.words()[2]);
            self.check_type(&argument, ty, parameter)?;
            if self.module.has_attribute(id, Attribute::ByVal) {
                let pointee = self.pointee(ty)?;
                let copy = self.variable(Storage::Private, Spaces::PRIVATE, pointee, Some(id))?;
                self.copy_whole(copy, argument[0], pointee)?;
                argument = one(copy);
            }
            self.locals.insert(id, argument);
        }
        Ok(())
    }

    pub(super) fn copy_whole(&mut self, to: ir::Value, from: ir::Value, ty: Id) -> Result<()> {
        let layout = self.layout(ty)?;
        let size = self.b.constant(Type::I64, layout.size);
        self.b.effect(
            ir::Op::Copy(Access::aligned(layout.align)),
            &[to, from, size],
        );
        Ok(())
    }

    fn join_returns(
        &mut self,
        header: Instruction,
        mut returns: Vec<(BlockId, Values)>,
    ) -> Result<Values> {
        let ty = header.words()[1];
        for (_, values) in &returns {
            self.check_type(values, ty, header)?;
        }
        if returns.len() == 1 {
            let values;
            (self.b.block, values) = returns.remove(0);
            return Ok(values);
        }
        let after = self.b.kernel.add_block();
        for (block, values) in returns {
            self.b.kernel[block].exit = Exit::Jump(Edge::new(after, &values));
        }
        self.b.block = after;
        self.joins(after, ty)
    }

    fn joins(&mut self, block: BlockId, ty: Id) -> Result<Values> {
        Ok(self
            .leaves(ty)?
            .iter()
            .map(|leaf| self.b.kernel.add_join(block, leaf.ty))
            .collect())
    }

    fn block(&mut self, frame: &mut Frame, label: Id, body: &[Instruction<'a>]) -> Result<()> {
        for &source in body {
            let op = source.op().ok_or_else(|| refusal(source))?;
            let operation = Operation {
                op,
                operands: source.operands(),
                source,
            };
            let values = match op {
                Op::Branch | Op::BranchConditional | Op::Switch => {
                    return self.branch(frame, label, operation);
                }
                Op::Unreachable => return Ok(()),
                Op::Return | Op::ReturnValue => {
                    let values = if op == Op::Return {
                        Values::new()
                    } else {
                        self.operand(operation, 0)?
                    };
                    frame.returns.push((self.b.block, values));
                    return Ok(());
                }
                Op::LoopMerge => self.loop_hint(operation.rest(2)),
                Op::LoopControlINTEL => self.loop_hint(operation.operands),
                Op::Phi | Op::SelectionMerge | Op::LifetimeStart | Op::LifetimeStop | Op::Nop => {
                    continue;
                }
                Op::FunctionCall => self.call(operation)?,
                _ => self.operation(operation)?,
            };
            if let (Some(id), Some(ty)) = (source.result(), source.result_type()) {
                self.check_type(&values, ty, source)?;
                self.locals.insert(id, values);
            }
        }
        Err(self
            .module
            .definition(label)?
            .malformed("starts a block that does not end")
            .into())
    }

    fn call(&mut self, operation: Operation) -> Result<Values> {
        let callee = self.module.function(operation.operand(0)?)?;
        refuse_esimd(self.module, callee.id())?;
        let arguments = operation
            .rest(1)
            .iter()
            .map(|id| self.values(*id))
            .collect::<Result<Vec<_>>>()?;
        // DPC++ may link a stand-in, which reports only to its own runtime.
        if callee.is_declaration()
            || self
                .module
                .symbol(callee.id())
                .is_some_and(|name| name == ASSERT_FAIL)
        {
            self.import(callee.id(), operation, &arguments.concat())
        } else {
            self.nested(|reader| reader.inline(callee, arguments))
        }
    }

    fn loop_hint(&mut self, control: &[u32]) -> Values {
        use ::spirv::LoopControl;
        let flags = LoopControl::from_bits_retain(control.first().copied().unwrap_or_default());
        let count = match control {
            _ if flags.contains(LoopControl::DONT_UNROLL) => Some(1),
            &[_, count] if flags.contains(LoopControl::PARTIAL_COUNT) => Some(count.max(1)),
            _ if flags.contains(LoopControl::UNROLL) => None,
            _ => return Values::new(),
        };
        self.b.effect(ir::Op::Unroll(count), &[]);
        Values::new()
    }

    fn branch(&mut self, frame: &mut Frame, from: Id, operation: Operation) -> Result<()> {
        let (selector, cases, mut labels) = match operation.op {
            Op::Branch => (None, Vec::new(), vec![operation.operand(0)?]),
            Op::BranchConditional => (
                Some(self.scalar(operation, 0)?),
                vec![1],
                vec![operation.operand(1)?, operation.operand(2)?],
            ),
            _ => {
                let selector = self.scalar(operation, 0)?;
                let (cases, labels) = self.cases(operation, self.b.ty(selector))?;
                (Some(selector), cases, labels)
            }
        };
        if let Some(bits) = selector.and_then(|selector| self.b.kernel.bits_of(selector)) {
            labels = vec![
                labels[cases
                    .iter()
                    .position(|case| *case == bits)
                    .unwrap_or(cases.len())],
            ];
        }
        let edges = labels.iter().map(|to| self.edge(frame, from, *to));
        let mut edges = edges.collect::<Result<Vec<_>>>()?;
        self.b.end(match selector {
            Some(selector) if edges.len() > 1 && operation.op == Op::Switch => {
                Exit::Switch(selector, cases, edges)
            }
            Some(selector) if edges.len() > 1 => {
                Exit::Branch(selector, [edges.remove(0), edges.remove(0)])
            }
            _ => Exit::Jump(edges.remove(0)),
        });
        Ok(())
    }

    /// A switch's values, and their labels followed by the default's.
    fn cases(&self, switch: Operation, ty: Type) -> Result<(Vec<u64>, Vec<Id>)> {
        let words = usize::from(ty.bits().div_ceil(32));
        let case = |case: &[u32]| {
            let value = case[..words]
                .iter()
                .rev()
                .fold(0, |value, word| value << 32 | u64::from(*word));
            (value & ty.mask(), case[words])
        };
        let (cases, mut labels): (_, Vec<_>) =
            switch.rest(2).chunks_exact(words + 1).map(case).unzip();
        labels.push(switch.operand(1)?);
        Ok((cases, labels))
    }

    fn edge(&mut self, frame: &mut Frame, from: Id, to: Id) -> Result<Edge> {
        let body = *frame.bodies.get(&to).ok_or(spirv::Error::Undefined(to))?;
        // DPC++ sometimes puts a loop's hint before its phis.
        let start = body
            .iter()
            .take_while(|line| line.is(Op::Phi) || line.is(Op::LoopControlINTEL));
        let phis = start.filter(|line| line.is(Op::Phi));
        if let Entry::Vacant(entry) = frame.reached.entry(to) {
            let block = self.b.kernel.add_block();
            entry.insert(block);
            frame.unread.push(to);
            for phi in phis.clone() {
                let joins = self.joins(block, phi.words()[1])?;
                self.locals.insert(phi.words()[2], joins);
            }
        }
        let mut args = Vec::new();
        for &phi in phis {
            self.step(1 + phi.operands().len() / 64)?;
            let pair = phi.operands().chunks_exact(2).find(|pair| pair[1] == from);
            let values =
                self.values(pair.ok_or_else(|| phi.malformed("lacks a predecessor"))?[0])?;
            self.check_type(&values, phi.words()[1], phi)?;
            args.extend(values);
        }
        Ok(Edge {
            to: frame.reached[&to],
            args,
        })
    }
}

/// Refuses a use that its definition does not dominate, which the passes could not survive.
pub fn check_dominance(kernel: &Kernel, function: Instruction) -> Result<()> {
    let flow = Flow::of(kernel);
    let mut homes = vec![None; kernel.values.len()];
    for &block in &flow.order {
        for value in kernel[block].joins.iter().chain(&kernel[block].body) {
            homes[value.index()] = Some(block);
        }
        let args = kernel[block]
            .body
            .iter()
            .flat_map(|user| kernel[*user].args.iter().copied());
        let is_ready = |used: ir::Value| {
            kernel[used].op.is_placeless()
                || homes[used.index()].is_some_and(|home| flow.dominates(home, block))
        };
        if !args.chain(kernel[block].exit.uses()).all(is_ready) {
            return Err(function
                .malformed("uses a value where it is not defined")
                .into());
        }
    }
    Ok(())
}
