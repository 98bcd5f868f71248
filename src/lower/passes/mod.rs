//! Rewrites a kernel until it holds only what the target can express.

mod atomics;
mod barriers;
mod contract;
mod copies;
mod gpu;
mod groups;
mod half;
mod literals;
mod promote;
mod simplify;
mod spaces;
mod ssa;
mod tags;

use super::Target;
use super::error::{Error, Result};
use super::ir::{Instruction, Kernel, Op, Type, Value};

pub fn run(kernel: &mut Kernel, target: &Target) -> Result<()> {
    simplify::run(kernel);
    promote::run(kernel);
    literals::run(kernel)?;
    if target.ptx {
        kernel.small_queries = gpu::small_queries(kernel);
    }
    groups::run(kernel, target)?;
    copies::run(kernel);
    spaces::run(kernel);
    simplify::run(kernel);
    // Intel's CPU driver has generic pointers, but its `to_local` accepts every one of them.
    if !target.generic_space || kernel.any(|used| matches!(used.op, Op::IsIn(_))) {
        tags::run(kernel);
    }
    atomics::run(kernel, target);
    half::run(kernel, target);
    contract::run(kernel);
    simplify::run(kernel);
    if target.ptx {
        gpu::run(kernel);
    }
    barriers::run(kernel, target);
    check_device(kernel, target)
}

/// Refuses what is still needed and cannot be emulated.
fn check_device(kernel: &Kernel, target: &Target) -> Result<()> {
    let is_double = |value: &Value| kernel[*value].ty.element() == Type::F64;
    let has_double = || {
        kernel.parameters.iter().any(is_double)
            || kernel.any(|used| used.ty.element() == Type::F64 || used.args.iter().any(is_double))
    };
    if !target.double && has_double() {
        return Err(Error::DeviceLacks("`double` (fp64)"));
    }
    let is_wide_atomic = |used: &Instruction| {
        let ty = used.args.get(1).map_or(used.ty, |value| kernel[*value].ty);
        matches!(used.op, Op::Atomic(..)) && ty.bits() == 64
    };
    if !target.atomics_64 && kernel.any(is_wide_atomic) {
        return Err(Error::DeviceLacks("64-bit atomics (atomic64)"));
    }
    Ok(())
}
