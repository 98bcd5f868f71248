//! Turns the strings given to `printf` into literals, which is all that OpenCL C takes there.

use crate::lower::error::{Error, Result};
use crate::lower::ir::{Kernel, Op, Type, rewrite};

pub fn run(kernel: &mut Kernel) -> Result<()> {
    let mut formats_are_known = true;
    rewrite(kernel, |b, value| {
        let print = Some(b.get(value)).filter(|instruction| instruction.op == Op::Print)?;
        for (position, arg) in print.args.into_iter().enumerate() {
            match b
                .kernel
                .place_of(arg)
                .filter(|(variable, _)| b.kernel.table(*variable).is_some())
            {
                Some((table, offset)) => {
                    b.kernel[value].args[position] =
                        b.kernel.intern(Op::Text(table, offset), Type::Void);
                }
                None => formats_are_known &= position > 0,
            }
        }
        None
    });
    if formats_are_known {
        Ok(())
    } else {
        Err(Error::NoEquivalent(
            "`printf` with a format chosen at run time".into(),
        ))
    }
}
