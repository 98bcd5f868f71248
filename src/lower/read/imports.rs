//! Supplies the functions that compilers expect of the driver.

use super::arithmetic::reverse;
use super::extended::{call, check_width};
use super::{Operation, Reader};
use crate::lower::error::{Error, Result};
use crate::lower::ir::{self, Atomic, Exit, Order, Scope, Spaces, Type, Value, Values};
use crate::lower::{ASSERT_FLAG, Variable};
use crate::spirv::{Id, OpenClOp};

/// LLVM's intrinsics that the SPIR-V translator passes on, with the number of arguments that matter.
const INTRINSICS: [(&str, OpenClOp, usize); 14] = [
    ("llvm.abs.", OpenClOp::s_abs, 1),
    ("llvm.ctlz.", OpenClOp::clz, 1),
    ("llvm.ctpop.", OpenClOp::popcount, 1),
    ("llvm.cttz.", OpenClOp::ctz, 1),
    ("llvm.ldexp.", OpenClOp::ldexp, 2),
    ("llvm.roundeven.", OpenClOp::rint, 1),
    ("llvm.sadd.sat.", OpenClOp::s_add_sat, 2),
    ("llvm.smax.", OpenClOp::s_max, 2),
    ("llvm.smin.", OpenClOp::s_min, 2),
    ("llvm.ssub.sat.", OpenClOp::s_sub_sat, 2),
    ("llvm.uadd.sat.", OpenClOp::u_add_sat, 2),
    ("llvm.umax.", OpenClOp::u_max, 2),
    ("llvm.umin.", OpenClOp::u_min, 2),
    ("llvm.usub.sat.", OpenClOp::u_sub_sat, 2),
];

pub const ASSERT_FAIL: &str = "__devicelib_assert_fail";

/// The report of a failed `assert`, as DPC++ words it.
const ASSERTION: &str =
    "%s:%d: %s: global id: [%lu,%lu,%lu], local id: [%lu,%lu,%lu] Assertion `%s` failed.\n";

/// Why a symbol that the module imports cannot be used.
pub fn undefined(symbol: &str) -> Error {
    let symbol = crate::text::escape(symbol);
    if symbol.starts_with("llvm.genx.") {
        Error::NoEquivalent("ESIMD".into())
    } else if symbol.starts_with("__builtin_IB_") {
        Error::NoEquivalent(format!("a built-in of Intel's GPUs ({symbol})"))
    } else if symbol.starts_with("llvm.") || symbol.contains("__spirv_") {
        Error::NoEquivalent(format!("`{symbol}`"))
    } else {
        Error::Undefined(symbol.into())
    }
}

impl Reader<'_> {
    pub(super) fn import(
        &mut self,
        function: Id,
        operation: Operation,
        args: &[Value],
    ) -> Result<Values> {
        let symbol = self.module.symbol(function).unwrap_or_default();
        if let Some(&(_, op, count)) = INTRINSICS
            .iter()
            .find(|(prefix, ..)| symbol.starts_with(prefix))
        {
            check_width(op, self.result_leaf(operation)?.ty)?;
            return match count {
                1 => self.lanewise(operation, 1, |b, ty, args: [_; 1]| call(b, op, ty, &args)),
                _ => self.lanewise(operation, 1, |b, ty, args: [_; 2]| call(b, op, ty, &args)),
            };
        }
        if symbol.starts_with("llvm.bswap.") {
            return self.lanewise(operation, 1, |b, _, [x]| reverse(b, x, 8));
        }
        match (&*symbol, args) {
            (ASSERT_FAIL, &[expression, file, line, function, ref ids @ ..]) if ids.len() == 6 => {
                let format = self.text(ASSERTION);
                let args = [&[format, file, line, function], ids, &[expression]].concat();
                self.b.emit(ir::Op::Print, Type::I32, &args);
                self.fail();
                Ok(Values::new())
            }
            _ => Err(undefined(&symbol)),
        }
    }

    /// Tells the host that an assertion failed, and ends the work-item.
    fn fail(&mut self) {
        let flag = self.assert_flag.unwrap_or_else(|| {
            self.variables.push(Variable {
                name: ASSERT_FLAG.into(),
                size: Type::I32.size(),
                initial: Vec::new(),
            });
            self.add_parameter(Type::Pointer(Spaces::GLOBAL), false)
        });
        self.assert_flag = Some(flag);
        let failed = self.b.constant(Type::I32, 1);
        self.b.effect(
            ir::Op::Atomic(Atomic::Store, Order::Relaxed, Scope::Device),
            &[flag, failed],
        );
        self.b.end(Exit::Return);
        self.b.block = self.b.kernel.add_block();
    }
}
