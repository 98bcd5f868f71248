//! Prints pure instructions as C expressions.
//!
//! Integers are held unsigned and zero-extended, so arithmetic wraps. Signed operations convert
//! their operands, and every result is brought back to its own width.

use super::function::Writer;
use super::names;
use crate::lower::ir::{FloatOp, Instruction, IntOp, Op, Query, Relation, Type, Value};

/// C text whose type is exactly that of the value that it stands for.
#[derive(Clone)]
pub struct Expression {
    pub text: String,
    /// Whether it needs brackets to be an operand.
    is_compound: bool,
    /// The same integer as a signed one, if that is how it was computed.
    signed: Option<Box<Expression>>,
}

impl Expression {
    /// A name, literal, call or cast.
    pub fn atom(text: String) -> Self {
        Self {
            is_compound: text.starts_with('-'),
            text,
            signed: None,
        }
    }

    fn compound(text: String) -> Self {
        Self {
            text,
            is_compound: true,
            signed: None,
        }
    }

    fn binary(&self, operator: &str, other: &Self) -> Self {
        Self::compound(format!("{} {operator} {}", self.operand(), other.operand()))
    }

    pub fn cast(&self, ty: &str) -> Self {
        Self::atom(format!("({ty}){}", self.operand()))
    }

    /// Remembers a shorter way to write the same integer as a signed one.
    pub fn also_signed(self, signed: Self) -> Self {
        Self {
            signed: Some(Box::new(signed)),
            ..self
        }
    }

    pub fn operand(&self) -> String {
        if self.is_compound {
            format!("({})", self.text)
        } else {
            self.text.clone()
        }
    }

    /// The low bits of this integer, as a value of type `ty`.
    fn truncate(&self, ty: Type) -> Self {
        let narrow = self.cast(names::int(ty.bits(), false));
        match ty.bits() {
            1 => Self::compound(format!("{} & 1", self.operand())).cast("bool"),
            _ if ty.is_regular() => narrow,
            bits => Self::compound(format!("{} & {:#x}", narrow.text, ty.mask()))
                .cast(names::int(bits, false)),
        }
    }

    /// [`Self::truncate`] of a result that has the signed C type of `ty`.
    pub fn unsigned(self, ty: Type) -> Self {
        let truncated = self.truncate(ty);
        if matches!(ty.bits(), 32 | 64) {
            truncated.also_signed(self)
        } else {
            truncated
        }
    }
}

impl Writer<'_, '_> {
    pub(super) fn expression(&mut self, value: Value) -> Expression {
        if let Some(known) = &self.expressions[value.index()] {
            return known.clone();
        }
        let Instruction { op, ty, .. } = self.kernel[value];
        let text = match op {
            Op::Constant(bits) => self.program.constant(ty, bits),
            Op::Undefined => self.program.constant(ty, 0),
            Op::Address(variable) => {
                format!("({}){}", self.program.type_name(ty), self.array(variable))
            }
            Op::Text(table, offset) => {
                let bytes = self
                    .kernel
                    .table(table)
                    .and_then(|table| table.bytes.get(offset as usize..));
                names::literal(bytes.unwrap_or_default())
            }
            Op::Query(query, dimension) => self.query(value, query, dimension),
            _ => self.declare(value),
        };
        self.expressions[value.index()]
            .insert(Expression::atom(text))
            .clone()
    }

    /// Asks a work-item function once, at the kernel's start, and gives the answer's name.
    fn query(&mut self, value: Value, query: Query, dimension: u8) -> String {
        let function = names::query(query);
        let answer = match query {
            Query::Dimensions => format!("get_{function}()"),
            // NVIDIA's own overflows at 2^31.
            Query::GlobalSize if self.program.target.ptx => {
                format!(
                    "(ulong)(uint)get_num_groups({dimension}) * (uint)get_local_size({dimension})"
                )
            }
            _ => format!("get_{function}({dimension})"),
        };
        let is_global_id =
            |other: &&Value| matches!(self.kernel[**other].op, Op::Query(Query::GlobalId, _));
        let answer = match query {
            _ if !self.kernel.small_queries.contains(&value) => answer,
            // With several dimensions, the compiler gains more from seeing through it.
            Query::GlobalId
                if self
                    .kernel
                    .small_queries
                    .iter()
                    .filter(is_global_id)
                    .count()
                    == 1 =>
            {
                self.program.define(include_str!("library/narrow_ptx.cl"));
                format!("narrow({answer})")
            }
            _ => format!("(uint)({answer})"),
        };
        self.queries
            .push(format!("const ulong {function}{dimension} = {answer};"));
        format!("{function}{dimension}")
    }

    /// An integer in the signed C type that holds it.
    pub(super) fn signed(&mut self, value: Value) -> Expression {
        let ty = self.kernel[value].ty;
        let name = names::int(ty.bits(), true);
        match (
            self.kernel
                .bits_of(value)
                .filter(|bits| *bits != ty.sign_bit()),
            ty.bits(),
        ) {
            (Some(bits), 32) => return Expression::atom(ty.signed(bits).to_string()),
            (Some(bits), 64) => return Expression::atom(format!("{}l", ty.signed(bits))),
            _ => {}
        }
        let unsigned = self.expression(value);
        match unsigned.signed {
            Some(signed) => *signed,
            None if ty.is_regular() => unsigned.cast(name),
            None => {
                let sign = ty.sign_bit();
                Expression::compound(format!(
                    "({} ^ {sign:#x}ul) - {sign:#x}ul",
                    unsigned.operand()
                ))
                .cast(name)
            }
        }
    }

    pub(super) fn with_sign(&mut self, value: Value, signed: bool) -> Expression {
        if signed && matches!(self.kernel[value].ty, Type::Int(_)) {
            self.signed(value)
        } else {
            self.expression(value)
        }
    }

    /// An argument list. `signed` says by position which integers have a sign.
    pub(super) fn arguments(&mut self, args: &[Value], signed: impl Fn(usize) -> bool) -> String {
        let texts = args
            .iter()
            .enumerate()
            .map(|(position, arg)| self.with_sign(*arg, signed(position)).text);
        texts.collect::<Vec<_>>().join(", ")
    }

    pub(super) fn call(&mut self, function: &str, args: &[Value]) -> Expression {
        Expression::atom(format!("{function}({})", self.arguments(args, |_| false)))
    }

    /// A call whose integer result may have either sign.
    pub(super) fn typed_call(
        &mut self,
        function: &str,
        call: &Instruction,
        signed: impl Fn(usize) -> bool,
    ) -> Expression {
        let result = Expression::atom(format!(
            "{function}({})",
            self.arguments(&call.args, signed)
        ));
        if matches!(call.ty, Type::Int(_)) {
            result.truncate(call.ty)
        } else {
            result
        }
    }

    pub(super) fn compute(&mut self, instruction: &Instruction) -> Expression {
        let Instruction { op, ty, ref args } = *instruction;
        match op {
            Op::Int(op) => self.int(op, ty, args[0], args[1]),
            Op::Signed(op) => self.without_overflow(op, ty, args[0], args[1]),
            Op::Float { op, .. } => self
                .expression(args[0])
                .binary(float_operator(op), &self.expression(args[1])),
            Op::Negate => Expression::compound(format!("-{}", self.expression(args[0]).operand())),
            Op::MultiplyAdd => self.multiply_add(ty, args),
            Op::Compare { relation, signed } => self.with_sign(args[0], signed).binary(
                relation_operator(relation),
                &self.with_sign(args[1], signed),
            ),
            Op::Select => {
                let [condition, yes, no] =
                    [0, 1, 2].map(|position| self.expression(args[position]).operand());
                let chosen = Expression::compound(format!("{condition} ? {yes} : {no}"));
                if ty.bits() < 32 {
                    chosen.cast(&self.program.type_name(ty))
                } else {
                    chosen
                }
            }
            Op::Convert(conversion) => self.convert(conversion, args[0], ty),
            Op::Bitcast | Op::Cast => self.reinterpret(args[0], ty),
            Op::Math(op) => self.math(op, instruction),
            Op::Classify(function) => {
                Expression::compound(format!("{} != 0", self.call(function, args).text))
            }
            Op::Lane(lane) => {
                Expression::atom(format!("({}).s{lane:x}", self.expression(args[0]).text))
            }
            Op::Vector => {
                let constructor = format!("({})", self.program.type_name(ty));
                self.call(&constructor, args)
            }
            Op::Offset(stride) => self.offset(args[0], args[1], stride),
            Op::SubGroup(query) => self.call(names::sub_group_query(query), &[]),
            _ => unreachable!("the passes left {op:?}"),
        }
    }

    fn int(&mut self, op: IntOp, ty: Type, x: Value, y: Value) -> Expression {
        if let (IntOp::Xor, Type::BOOL, Some(1)) = (op, ty, self.kernel.bits_of(y)) {
            return Expression::atom(format!("!{}", self.expression(x).operand()));
        }
        if matches!(op, IntOp::SDiv | IntOp::SRem | IntOp::SShr) {
            return self
                .signed(x)
                .binary(int_operator(op), &self.with_sign(y, op != IntOp::SShr))
                .unsigned(ty);
        }
        let (left, right) = (self.expression(x), self.expression(y));
        match (ty.bits(), op) {
            (32 | 64, _) | (1, IntOp::And | IntOp::Or | IntOp::Xor) => {
                left.binary(int_operator(op), &right)
            }
            // C would promote these to `int`, which can overflow.
            (..32, _) => left
                .cast("uint")
                .binary(int_operator(op), &right)
                .truncate(ty),
            _ => left.binary(int_operator(op), &right).truncate(ty),
        }
    }

    /// Signed arithmetic passes on the promise of no overflow, which loop optimisers need.
    fn without_overflow(&mut self, op: IntOp, ty: Type, x: Value, y: Value) -> Expression {
        let (operator, right) = match (op, self.kernel.bits_of(y)) {
            _ if !matches!(ty.bits(), 32 | 64) => return self.int(op, ty, x, y),
            (IntOp::Shl, Some(shift @ ..31)) => {
                ("*", Expression::atom((1u32 << shift).to_string()))
            }
            (IntOp::Shl, _) => return self.int(op, ty, x, y),
            _ => (int_operator(op), self.signed(y)),
        };
        self.signed(x).binary(operator, &right).unsigned(ty)
    }

    fn offset(&mut self, pointer: Value, index: Value, stride: u64) -> Expression {
        let ty = self.kernel[pointer].ty;
        let (base, index) = (self.expression(pointer), self.signed(index));
        match stride {
            1 => base.binary("+", &index),
            2 | 4 | 8 => {
                let typed = format!(
                    "{} {} *",
                    names::space(ty.spaces().unwrap_or_default()),
                    names::int(stride as u8 * 8, false)
                );
                base.cast(&typed)
                    .binary("+", &index)
                    .cast(&self.program.type_name(ty))
            }
            _ => base.binary(
                "+",
                &index.binary("*", &Expression::atom(stride.to_string())),
            ),
        }
    }
}

fn int_operator(op: IntOp) -> &'static str {
    match op {
        IntOp::Add => "+",
        IntOp::Sub => "-",
        IntOp::Mul => "*",
        IntOp::UDiv | IntOp::SDiv => "/",
        IntOp::URem | IntOp::SRem => "%",
        IntOp::Shl => "<<",
        IntOp::UShr | IntOp::SShr => ">>",
        IntOp::And => "&",
        IntOp::Or => "|",
        IntOp::Xor => "^",
    }
}

fn float_operator(op: FloatOp) -> &'static str {
    match op {
        FloatOp::Add => "+",
        FloatOp::Sub => "-",
        FloatOp::Mul => "*",
        FloatOp::Div => "/",
    }
}

fn relation_operator(relation: Relation) -> &'static str {
    match relation {
        Relation::Eq => "==",
        Relation::Ne => "!=",
        Relation::Lt => "<",
        Relation::Le => "<=",
        Relation::Gt => ">",
        Relation::Ge => ">=",
    }
}
