//! Prints conversions and the calls of built-in functions.

use super::expressions::Expression;
use super::function::Writer;
use super::names;
use crate::lower::ir::{Conversion, Instruction, Rounding, Type, Value};
use crate::spirv::OpenClOp;

impl Writer<'_, '_> {
    pub(super) fn multiply_add(&mut self, ty: Type, args: &[Value]) -> Expression {
        if self.program.target.ptx {
            return self.call("fma", args);
        }
        // `fma` may be a slow library call and `mad` may be inaccurate, so let the compiler choose.
        let ty = self.program.type_name(ty);
        self.program.define(&format!(
            "static {ty} multiply_add_{ty}({ty} a, {ty} b, {ty} c) {{\n    #pragma OPENCL FP_CONTRACT ON\n    return a * b + c;\n}}\n"
        ));
        self.call(&format!("multiply_add_{ty}"), args)
    }

    pub(super) fn convert(&mut self, conversion: Conversion, value: Value, to: Type) -> Expression {
        let (from, source) = (
            self.kernel[value].ty,
            self.with_sign(value, conversion.from_signed),
        );
        if !self.program.target.half && (from == Type::F16 || to == Type::F16) {
            return self.convert_half(&source, to, conversion.rounding);
        }
        let name = match to {
            Type::Int(bits) => names::int(bits, conversion.to_signed).into(),
            _ => self.program.type_name(to),
        };
        let saturation = if conversion.saturate && !to.is_float() {
            "_sat"
        } else {
            ""
        };
        let rounding = match conversion
            .rounding
            .filter(|_| from.is_float() || to.is_float())
        {
            None => "",
            Some(Rounding::Nearest) => "_rte",
            Some(Rounding::Zero) => "_rtz",
            Some(Rounding::Up) => "_rtp",
            Some(Rounding::Down) => "_rtn",
        };
        let converted = if saturation.is_empty() && rounding.is_empty() {
            source.cast(&name)
        } else {
            let source = if from == Type::BOOL {
                source.cast("int")
            } else {
                source.clone()
            };
            Expression::atom(format!(
                "convert_{name}{saturation}{rounding}({})",
                source.text
            ))
        };
        match to {
            Type::Int(_) if conversion.to_signed || !to.is_regular() => converted.unsigned(to),
            Type::I64 if matches!(from, Type::Int(_)) && !conversion.saturate => {
                converted.also_signed(source.cast("long"))
            }
            _ => converted,
        }
    }

    fn convert_half(
        &mut self,
        source: &Expression,
        to: Type,
        rounding: Option<Rounding>,
    ) -> Expression {
        let has_ptx = self.program.target.ptx;
        self.program.define(if has_ptx {
            include_str!("library/half_ptx.cl")
        } else {
            include_str!("library/half.cl")
        });
        Expression::atom(match to {
            Type::F16 => format!(
                "to_half({}, {})",
                source.text,
                rounding.unwrap_or(Rounding::Nearest) as u8
            ),
            _ => format!("from_half({})", source.text),
        })
    }

    pub(super) fn reinterpret(&mut self, value: Value, to: Type) -> Expression {
        let (from, source) = (self.kernel[value].ty, self.expression(value));
        let name = self.program.type_name(to);
        match (from.spaces(), to.spaces()) {
            _ if name == self.program.type_name(from) => source,
            (None, None) => Expression::atom(format!("as_{name}({})", source.text)),
            // C has no cast between named spaces. Only a null pointer survives one.
            (Some(from), Some(to)) if from.is_single() && to.is_single() => {
                source.cast("ulong").cast(&name)
            }
            _ => source.cast(&name),
        }
    }

    pub(super) fn math(&mut self, op: OpenClOp, call: &Instruction) -> Expression {
        use OpenClOp::*;
        let spelt = format!("{op:?}");
        let is_signed = spelt.starts_with("s_");
        let function = match op {
            fclamp => "clamp",
            fmax_common => "max",
            fmin_common => "min",
            _ if is_signed || spelt.starts_with("u_") => &spelt[2..],
            _ => &spelt,
        };
        let second_result = match op {
            fract | modf => call.ty,
            frexp | remquo => Type::I32,
            _ => {
                let exponent = matches!(op, ldexp | pown | rootn);
                return self.typed_call(function, call, |position| {
                    is_signed || (exponent && position == 1)
                });
            }
        };
        let unused = self.temporary(second_result);
        self.call_into(op, &call.args, &unused, second_result)
    }

    /// Calls a function that stores a second result, of type `ty`, in `variable`.
    pub(super) fn call_into(
        &mut self,
        op: OpenClOp,
        args: &[Value],
        variable: &str,
        ty: Type,
    ) -> Expression {
        let cast = if ty.is_float() { "" } else { "(private int *)" };
        Expression::atom(format!(
            "{op:?}({}, {cast}&{variable})",
            self.arguments(args, |_| false)
        ))
    }
}
