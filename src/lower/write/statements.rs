//! Prints instructions as statements.

use super::expressions::Expression;
use super::function::Writer;
use crate::lower::ir::{
    Access, Collective, Combine, Edge, Instruction, Op, Scope, Span, Type, Value, WarpOp,
};
use crate::spirv::OpenClOp;

/// A longer expression gets a variable, which also bounds how deeply they nest.
const MAX_INLINE_LENGTH: usize = 60;

impl Writer<'_, '_> {
    pub(super) fn statement(&mut self, value: Value) {
        let instruction @ Instruction { op, ty, args } = &self.kernel[value];
        let expression = match *op {
            Op::Unroll(_) => return,
            Op::Load(access) => Expression::atom(self.place(args[0], *ty, access)),
            Op::Store(access) => {
                let (place, stored) = (
                    self.place(args[0], self.kernel[args[1]].ty, access),
                    self.expression(args[1]),
                );
                return self.line(format!("{place} = {};", stored.text));
            }
            Op::Atomic(kind, order, scope) => return self.atomic(value, kind, order, scope),
            Op::Fence(order, scope) => return self.fence(order, scope),
            Op::Barrier { scope, global } => return self.barrier(scope, global),
            Op::Warp(op) => return self.warp(value, op),
            Op::Collective(scope, kind) => self.collective(scope, kind, instruction),
            Op::Prefetch => {
                let address = self.expression(args[0]).operand();
                return self.line(format!(
                    "__asm__ volatile(\"prefetch.global.L2 [%0];\" :: \"l\"((ulong){address}));"
                ));
            }
            Op::Assume => self.call("__builtin_assume", args),
            Op::Print => self.call("printf", args),
            Op::SecondResult(op) => return self.second_result(value, op),
            _ => self.compute(instruction),
        };
        // An address is mostly casts, which an access through it drops.
        let room = if matches!(op, Op::Offset(_)) {
            2 * MAX_INLINE_LENGTH
        } else {
            MAX_INLINE_LENGTH
        };
        if *ty == Type::Void {
            self.line(format!("{};", expression.text));
        } else if self.inlinable[value.index()] && expression.text.len() <= room {
            self.expressions[value.index()] = Some(expression);
        } else {
            let name = self.declare(value);
            self.line(format!("{name} = {};", expression.text));
        }
    }

    /// Gives the joins of the edge's block their values, as if all at once.
    pub(super) fn assign_joins(&mut self, edge: &Edge) {
        let joins = &self.kernel[edge.to].joins;
        let moves: Vec<_> = joins
            .iter()
            .zip(&edge.args)
            .filter(|(join, arg)| join != arg)
            .collect();
        let mut assigned = rustc_hash::FxHashSet::default();
        let mut sources = Vec::new();
        for &(join, arg) in &moves {
            let mut source = self.expression(*arg).text;
            if assigned.contains(arg) {
                let saved = self.temporary(self.kernel[*arg].ty);
                self.line(format!("{saved} = {source};"));
                source = saved;
            }
            assigned.insert(join);
            sources.push(source);
        }
        for ((join, _), source) in moves.into_iter().zip(sources) {
            let name = self.expression(*join).text;
            self.line(format!("{name} = {source};"));
        }
    }

    /// The `ty` that `pointer` points to, as an lvalue.
    fn place(&mut self, pointer: Value, ty: Type, access: Access) -> String {
        let address = &self.kernel[pointer];
        let cast = self
            .program
            .access_type(ty, address.ty.spaces().unwrap_or_default(), access);
        if self.inlinable[pointer.index()]
            && address.op == Op::Offset(ty.size())
            && access.align <= ty.size()
        {
            let (base, index) = (
                self.expression(address.args[0]),
                self.signed(address.args[1]),
            );
            format!("(({cast}){})[{}]", base.operand(), index.text)
        } else {
            format!("*({cast}){}", self.expression(pointer).operand())
        }
    }

    fn barrier(&mut self, scope: Scope, global: bool) {
        let is_sub_group = scope == Scope::SubGroup;
        if self.kernel.lockstep {
            self.pauses += 1;
            let (pause, waits_for) = (
                self.pauses,
                if is_sub_group {
                    "SUB_GROUP"
                } else {
                    "WORK_GROUP"
                },
            );
            return self.line(format!(
                "resume = {pause}; waits_for = {waits_for}; goto pause; resume{pause}:;"
            ));
        }
        let function = if is_sub_group {
            "sub_group_barrier"
        } else {
            "barrier"
        };
        self.line(format!(
            "{function}(CLK_LOCAL_MEM_FENCE{});",
            if global {
                " | CLK_GLOBAL_MEM_FENCE"
            } else {
                ""
            }
        ));
    }

    /// A collective that the driver has.
    fn collective(
        &mut self,
        scope: Scope,
        kind: Collective,
        instruction: &Instruction,
    ) -> Expression {
        let group = if scope == Scope::SubGroup {
            "sub_group"
        } else {
            "work_group"
        };
        let args = &instruction.args;
        match kind {
            Collective::Fold(span, how) => {
                let span = match span {
                    Span::All => "reduce",
                    Span::Inclusive => "scan_inclusive",
                    Span::Exclusive => "scan_exclusive",
                };
                let function = format!("{group}_{span}_{}", combination(how));
                self.typed_call(&function, instruction, |_| how.is_signed())
            }
            Collective::Broadcast if scope == Scope::SubGroup => {
                self.call("sub_group_broadcast", args)
            }
            Collective::Broadcast => {
                let (value, index) = (
                    self.expression(args[0]).text,
                    self.expression(args[1]).operand(),
                );
                let (x, y) = ("get_local_size(0)", "get_local_size(1)");
                Expression::atom(format!(
                    "work_group_broadcast({value}, {index} % {x}, {index} / {x} % {y}, {index} / {x} / {y})"
                ))
            }
            Collective::Rotate { below } => {
                let function = if below {
                    "intel_sub_group_shuffle_up"
                } else {
                    "intel_sub_group_shuffle_down"
                };
                self.call(function, &[args[0], args[0], args[1]])
            }
            Collective::ShuffleXor => self.call("intel_sub_group_shuffle_xor", args),
            Collective::Shuffle | Collective::Ballot => self.call("intel_sub_group_shuffle", args),
        }
    }

    fn warp(&mut self, value: Value, op: WarpOp) {
        let args = &self.kernel[value].args;
        let cast = if op == WarpOp::Ballot { "(uint)" } else { "" };
        let inputs: Vec<_> = args
            .iter()
            .map(|arg| format!("\"r\"({cast}{})", self.expression(*arg).operand()))
            .collect();
        let inputs = inputs.join(", ");
        let code = match op {
            WarpOp::Sync => {
                return self.line(format!(
                    "__asm__ volatile(\"bar.warp.sync %0;\" :: {inputs} : \"memory\");"
                ));
            }
            WarpOp::Shuffle(mode) => format!("shfl.sync.{mode}.b32 %0, %1, %2, %3, %4;"),
            WarpOp::Ballot => {
                "{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.ballot.b32 %0, p, %2; }".into()
            }
        };
        let result = self.declare(value);
        self.line(format!(
            "__asm__ volatile(\"{code}\" : \"=r\"({result}) : {inputs});"
        ));
    }

    fn second_result(&mut self, value: Value, op: OpenClOp) {
        let Instruction { ty, args, .. } = &self.kernel[value];
        let result = self.declare(value);
        let call = self.call_into(op, args, &result, *ty);
        self.line(format!("{};", call.text));
    }
}

/// The word for `how` in the names of OpenCL's functions and PTX's instructions.
pub fn combination(how: Combine) -> &'static str {
    match how {
        Combine::Add => "add",
        Combine::Mul => "mul",
        Combine::Min { .. } => "min",
        Combine::Max { .. } => "max",
        Combine::And => "and",
        Combine::Or => "or",
        Combine::Xor => "xor",
    }
}
