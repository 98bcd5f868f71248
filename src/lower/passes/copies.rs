//! Spells out copies of memory, as OpenCL C has no `memcpy`.

use crate::lower::ir::{Access, Builder, IntOp, Kernel, Op, Storage, Table, Type, Value, rewrite};

/// A copy of more pieces than this is a loop.
const MAX_UNROLLED: u64 = 16;
const WIDEST: Type = Type::Vector {
    float: false,
    bits: 32,
    lanes: 4,
};

pub fn run(kernel: &mut Kernel) {
    rewrite(kernel, |b, value| {
        let (Op::Copy(access), &[to, from, size]) = (b.kernel[value].op, &b.kernel[value].args[..])
        else {
            return None;
        };
        let is_zero = b
            .kernel
            .place_of(from)
            .and_then(|(from, _)| b.kernel.table(from))
            .is_some_and(Table::is_zero);
        let ty = piece(b.kernel, [to, from], size, access, is_zero);
        let copy = |b: &mut Builder, index: Value, access: Access| {
            let (to, from) = (
                b.index(to, index, ty.size()),
                b.index(from, index, ty.size()),
            );
            let piece = if is_zero {
                b.constant(ty, 0)
            } else {
                b.load_at(from, 0, access, ty)
            };
            b.store_at(to, 0, access, piece);
        };
        let pieces = b.int_by(IntOp::UDiv, size, ty.size());
        if let Some(pieces) = b
            .kernel
            .bits_of(pieces)
            .filter(|pieces| *pieces <= MAX_UNROLLED)
        {
            for index in 0..pieces {
                let position = b.constant(Type::I64, index);
                copy(b, position, access.at(index * ty.size()));
            }
        } else {
            let [start, step] = [0, 1].map(|number| b.constant(Type::I64, number));
            b.repeat([start, pieces, step], |b, index| {
                copy(b, index, access.at(ty.size()))
            });
        }
        Some(b.nothing())
    });
}

/// What to move at a time: a private array's own element, or else as much as possible.
fn piece(kernel: &Kernel, ends: [Value; 2], size: Value, access: Access, is_zero: bool) -> Type {
    let common = access.at(kernel.bits_of(size).unwrap_or(1)).align;
    let variables = ends
        .into_iter()
        .filter_map(|end| Some(&kernel[kernel.place_of(end)?.0]));
    let mut units = variables
        .filter(|end| matches!(end.storage, Storage::Private))
        .map(|end| end.unit);
    match units.find(|unit| unit.size() <= common) {
        Some(unit) => unit,
        None if common >= WIDEST.size() && !is_zero => WIDEST,
        None => Type::unit(common, common),
    }
}
