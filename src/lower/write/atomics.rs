//! Prints atomic operations and fences in each of their dialects.

use super::function::Writer;
use super::names;
use super::statements::combination;
use crate::lower::ir::{Atomic, Combine, Order, Scope, Spaces, Type, Value};
use crate::lower::target::Atomics;

const ALL_MEMORY: &str = "CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE";

/// One atomic operation, with its operands printed.
struct Access {
    kind: Atomic,
    order: Order,
    scope: Scope,
    ty: Type,
    spaces: Spaces,
    pointer: String,
    operands: Vec<String>,
    /// The variable that receives the old value.
    result: Option<String>,
}

impl Access {
    fn is_signed(&self) -> bool {
        matches!(self.kind, Atomic::Update(how) if how.is_signed())
    }

    fn assignment(&self) -> String {
        self.result
            .as_ref()
            .map_or(String::new(), |result| format!("{result} = "))
    }

    /// The pointer, as one to `prefix` followed by the integer type.
    fn pointer_to(&self, prefix: &str) -> String {
        let ty = names::int(self.ty.bits(), self.is_signed());
        format!(
            "(volatile {} {prefix}{ty} *){}",
            names::space(self.spaces),
            self.pointer
        )
    }
}

impl Writer<'_, '_> {
    pub(super) fn atomic(&mut self, value: Value, kind: Atomic, order: Order, scope: Scope) {
        let instruction = &self.kernel[value];
        let (pointer, operands) = (instruction.args[0], &instruction.args[1..]);
        let signed = matches!(kind, Atomic::Update(how) if how.is_signed());
        let access = Access {
            kind,
            order: match (kind, order) {
                (Atomic::Load, Order::Release) | (Atomic::Store, Order::Acquire) => Order::Relaxed,
                (Atomic::Load, Order::AcquireRelease) => Order::Acquire,
                (Atomic::Store, Order::AcquireRelease) => Order::Release,
                _ => order,
            },
            scope,
            ty: operands
                .first()
                .map_or(instruction.ty, |operand| self.kernel[*operand].ty),
            spaces: self.kernel[pointer].ty.spaces().unwrap_or_default(),
            pointer: self.expression(pointer).operand(),
            operands: operands
                .iter()
                .map(|operand| self.arguments(&[*operand], |_| signed))
                .collect(),
            result: (kind != Atomic::Store).then(|| self.declare(value)),
        };
        if access.ty.bits() == 64 && self.program.target.atomics != Atomics::Ptx {
            self.program
                .extensions
                .extend(["cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics"]);
        }
        match self.program.target.atomics {
            Atomics::Legacy => self.legacy_atomic(&access),
            Atomics::C11 => self.c11_atomic(&access),
            Atomics::Ptx => self.ptx_atomic(&access),
        }
    }

    pub(super) fn fence(&mut self, order: Order, scope: Scope) {
        self.line(match self.program.target.atomics {
            Atomics::Legacy => format!("mem_fence({ALL_MEMORY});"),
            Atomics::C11 => format!(
                "atomic_work_item_fence({ALL_MEMORY}, {}, {});",
                c11_order(order),
                self.c11_scope(scope)
            ),
            Atomics::Ptx => {
                let order = if order == Order::Sequential {
                    "sc"
                } else {
                    "acq_rel"
                };
                format!(
                    "__asm__ volatile(\"fence.{order}.{};\" ::: \"memory\");",
                    ptx_scope(scope)
                )
            }
        });
    }

    fn legacy_atomic(&mut self, access: &Access) {
        let family = if access.ty.bits() == 64 {
            "atom"
        } else {
            "atomic"
        };
        let (name, operands) = match access.kind {
            Atomic::Load => ("or", self.program.constant(access.ty, 0)),
            Atomic::Store | Atomic::Exchange => ("xchg", access.operands.join(", ")),
            Atomic::CompareExchange => ("cmpxchg", access.operands.join(", ")),
            Atomic::Update(how) => (combination(how), access.operands.join(", ")),
        };
        if !matches!(access.order, Order::Relaxed | Order::Acquire) {
            self.fence(access.order, access.scope);
        }
        self.line(format!(
            "{}{family}_{name}({}, {operands});",
            access.assignment(),
            access.pointer_to("")
        ));
        if !matches!(access.order, Order::Relaxed | Order::Release) {
            self.fence(access.order, access.scope);
        }
    }

    fn c11_atomic(&mut self, access: &Access) {
        let (pointer, order, scope) = (
            access.pointer_to("atomic_"),
            c11_order(access.order),
            self.c11_scope(access.scope),
        );
        let name = match (access.kind, &access.operands[..], &access.result) {
            (Atomic::CompareExchange, [expected, new], Some(found)) => {
                let failure = c11_order(match access.order {
                    Order::Release => Order::Relaxed,
                    Order::AcquireRelease => Order::Acquire,
                    order => order,
                });
                self.line(format!("{found} = {expected};"));
                let arguments = format!("{pointer}, &{found}, {new}, {order}, {failure}, {scope}");
                return self.line(format!(
                    "atomic_compare_exchange_strong_explicit({arguments});"
                ));
            }
            (Atomic::Load, ..) => "load".into(),
            (Atomic::Store, ..) => "store".into(),
            (Atomic::Update(how), ..) => format!("fetch_{}", combination(how)),
            _ => "exchange".into(),
        };
        let operands: String = access
            .operands
            .iter()
            .map(|operand| format!("{operand}, "))
            .collect();
        self.line(format!(
            "{}atomic_{name}_explicit({pointer}, {operands}{order}, {scope});",
            access.assignment()
        ));
    }

    fn c11_scope(&self, scope: Scope) -> &'static str {
        match scope {
            Scope::SubGroup | Scope::WorkGroup => "memory_scope_work_group",
            Scope::System if self.program.target.system_scope => "memory_scope_all_svm_devices",
            Scope::Device | Scope::System => "memory_scope_device",
        }
    }

    fn ptx_atomic(&mut self, access: &Access) {
        if access.order == Order::Sequential {
            self.fence(access.order, access.scope);
        }
        let order = match (access.order, access.kind) {
            (Order::Relaxed, _) => "relaxed",
            (Order::Release, _) | (_, Atomic::Store) => "release",
            (Order::Acquire, _) | (_, Atomic::Load) => "acquire",
            _ => "acq_rel",
        };
        let (class, register) = match (access.kind, access.ty) {
            (_, Type::F32) => ('f', 'f'),
            (_, Type::F64) => ('f', 'd'),
            (kind, ty) => {
                let class = match kind {
                    _ if access.is_signed() => 's',
                    Atomic::Update(Combine::Add | Combine::Min { .. } | Combine::Max { .. }) => 'u',
                    _ => 'b',
                };
                (class, if ty.bits() == 64 { 'l' } else { 'r' })
            }
        };
        let (opcode, name, operands) = match access.kind {
            Atomic::Load => ("ld", String::new(), "%0, [%1]"),
            Atomic::Store => ("st", String::new(), "[%0], %1"),
            Atomic::Exchange => ("atom", ".exch".into(), "%0, [%1], %2"),
            Atomic::CompareExchange => ("atom", ".cas".into(), "%0, [%1], %2, %3"),
            Atomic::Update(how) => ("atom", format!(".{}", combination(how)), "%0, [%1], %2"),
        };
        let (scope, space, bits) = (
            ptx_scope(access.scope),
            ptx_space(access.spaces),
            access.ty.bits(),
        );
        let code = format!("{opcode}.{order}.{scope}{space}{name}.{class}{bits} {operands};");
        let output = access
            .result
            .as_ref()
            .map_or(String::new(), |result| format!("\"={register}\"({result})"));
        let inputs: String = access
            .operands
            .iter()
            .map(|operand| format!(", \"{register}\"({operand})"))
            .collect();
        self.line(format!(
            "__asm__ volatile(\"{code}\" : {output} : \"l\"((ulong){}){inputs} : \"memory\");",
            access.pointer
        ));
    }
}

fn c11_order(order: Order) -> &'static str {
    match order {
        Order::Relaxed => "memory_order_relaxed",
        Order::Acquire => "memory_order_acquire",
        Order::Release => "memory_order_release",
        Order::AcquireRelease => "memory_order_acq_rel",
        Order::Sequential => "memory_order_seq_cst",
    }
}

fn ptx_scope(scope: Scope) -> &'static str {
    match scope {
        Scope::SubGroup | Scope::WorkGroup => "cta",
        Scope::Device => "gpu",
        Scope::System => "sys",
    }
}

fn ptx_space(spaces: Spaces) -> &'static str {
    match spaces {
        Spaces::GLOBAL => ".global",
        Spaces::LOCAL => ".shared",
        _ => "",
    }
}
