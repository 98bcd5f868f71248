//! Takes private variables out of memory, so that the pointers in them can be followed.
//!
//! A variable whose address goes only to accesses at known offsets is cut at the ends of those
//! accesses, and each piece becomes a slot of `ssa`.

use std::collections::BTreeSet;

use super::simplify;
use super::ssa::{self, Slot};
use crate::lower::ir::{
    Access, Builder, Kernel, Op, Storage, Type, Value, Values, VariableId, rewrite,
};

/// Each round frees the variables whose addresses were held by those of the round before.
const ROUNDS: usize = 48;
const MAX_BYTES: u64 = 1024;

pub fn run(kernel: &mut Kernel) {
    for _ in 0..ROUNDS {
        let mut usage = survey(kernel);
        if read_originals(kernel, &usage) {
            simplify::run(kernel);
            continue;
        }
        if !usage.iter().any(Usage::is_promotable) {
            return;
        }
        if usage
            .iter()
            .any(|usage| usage.is_promotable() && usage.has_wide_access)
        {
            split_wide_accesses(kernel, &usage);
            let was_promotable: Vec<_> = usage.iter().map(Usage::is_promotable).collect();
            usage = survey(kernel);
            usage
                .iter_mut()
                .zip(was_promotable)
                .for_each(|(usage, was)| usage.is_irregular |= !was);
        }
        ssa::promote(kernel, &usage.iter().map(Usage::slots).collect::<Vec<_>>());
        simplify::run(kernel);
    }
}

/// What a kernel does with one variable.
#[derive(Clone, Default)]
struct Usage {
    /// Its address goes somewhere that is not followed.
    escapes: bool,
    /// It is too large, or is accessed at an unknown offset or length.
    is_irregular: bool,
    /// It is copied, or accessed as a vector.
    has_wide_access: bool,
    writers: Vec<Value>,
    cuts: BTreeSet<u64>,
    /// The offset of each scalar access, and the type of what it moves.
    scalars: Vec<(u64, Type)>,
}

impl Usage {
    fn is_promotable(&self) -> bool {
        !self.escapes && !self.is_irregular && !self.cuts.is_empty()
    }

    fn slots(&self) -> Vec<Slot> {
        let mut slots = Vec::new();
        for &(start, ty) in self.scalars.iter().filter(|_| self.is_promotable()) {
            let cuts = self.cuts.range(start..=start + ty.size());
            slots.extend(cuts.clone().zip(cuts.skip(1)).map(|(&offset, end)| Slot {
                offset,
                ty: if end - offset == ty.size() {
                    ty
                } else {
                    Type::bytes(end - offset)
                },
            }));
        }
        let preference = |ty: Type| (ty.spaces().is_none(), !ty.is_float());
        slots.sort_by_key(|slot| (slot.offset, preference(slot.ty)));
        slots.dedup_by_key(|slot| slot.offset);
        slots
    }
}

fn survey(kernel: &Kernel) -> Vec<Usage> {
    let order = kernel.block_order();
    let mut usage = vec![Usage::default(); kernel.variables.len()];
    let mut roots: Vec<Option<VariableId>> = (kernel.values.iter())
        .map(|value| match value.op {
            Op::Address(variable) if matches!(kernel[variable].storage, Storage::Private) => {
                Some(variable)
            }
            _ => None,
        })
        .collect();
    let mut becomes_pointer = vec![false; kernel.values.len()];
    for (_, user) in kernel.instructions(&order) {
        if user.op == Op::Bitcast && user.ty.spaces().is_some() {
            becomes_pointer[user.args[0].index()] = true;
        }
    }
    for (value, user) in kernel.instructions(&order) {
        for (position, &arg) in user.args.iter().enumerate() {
            let Some(variable) = roots[arg.index()] else {
                continue;
            };
            let usage = &mut usage[variable.index()];
            match (user.op, position) {
                (Op::Offset(_), 0) => roots[value.index()] = Some(variable),
                (Op::Load(access) | Op::Store(access), 0) | (Op::Copy(access), 0 | 1)
                    if !access.volatile =>
                {
                    note_access(
                        kernel,
                        usage,
                        value,
                        position,
                        becomes_pointer[value.index()],
                    );
                }
                _ => usage.escapes = true,
            }
        }
    }
    for used in order.iter().flat_map(|block| kernel[*block].exit.uses()) {
        if let Some(variable) = roots[used.index()] {
            usage[variable.index()].escapes = true;
        }
    }
    usage
}

fn note_access(
    kernel: &Kernel,
    usage: &mut Usage,
    value: Value,
    position: usize,
    becomes_pointer: bool,
) {
    let user = &kernel[value];
    let ty = match user.op {
        Op::Load(_) if becomes_pointer => Some(Type::POINTER),
        Op::Load(_) => Some(user.ty),
        Op::Store(_) => match &kernel[user.args[1]] {
            stored if stored.op == Op::Bitcast && kernel[stored.args[0]].ty.spaces().is_some() => {
                Some(Type::POINTER)
            }
            stored => Some(stored.ty),
        },
        _ => None,
    };
    if position == 0 && !matches!(user.op, Op::Load(_)) {
        usage.writers.push(value);
    }
    let size = ty.map(Type::size).or_else(|| kernel.bits_of(user.args[2]));
    let range =
        kernel
            .place_of(user.args[position])
            .zip(size)
            .and_then(|((variable, start), size)| {
                let whole = Some(kernel[variable].size).filter(|size| *size <= MAX_BYTES)?;
                Some([start, start.checked_add(size).filter(|end| *end <= whole)?])
            });
    let Some([start, end]) = range else {
        usage.is_irregular = true;
        return;
    };
    usage.cuts.extend([start, end]);
    match ty {
        Some(ty) if ty.lanes() == 1 => usage.scalars.push((start, ty)),
        _ => usage.has_wide_access = true,
    }
}

/// Replaces each variable that only ever holds a copy of unchanging data by that data.
fn read_originals(kernel: &mut Kernel, usage: &[Usage]) -> bool {
    let mut changed = false;
    for usage in usage.iter().filter(|usage| !usage.escapes) {
        let [writer] = usage.writers[..] else {
            continue;
        };
        let [to, from, size] = kernel[writer].args[..] else {
            continue;
        };
        let (Op::Address(copy), Op::Address(original)) = (kernel[to].op, kernel[from].op) else {
            continue;
        };
        let (copy, original) = (&kernel[copy], &kernel[original]);
        if matches!(original.storage, Storage::Argument | Storage::Table(_))
            && kernel.bits_of(size) == Some(copy.size)
            && (original.size >= copy.size && original.align >= copy.align)
        {
            kernel.replace(to, from);
            kernel[writer].op = Op::Undefined;
            changed = true;
        }
    }
    changed
}

/// Turns the copies and vector accesses of promotable variables into scalar accesses.
fn split_wide_accesses(kernel: &mut Kernel, usage: &[Usage]) {
    rewrite(kernel, |b, value| {
        let user = b.get(value);
        let promotable = |pointer: &Value| {
            let (variable, start) = b.kernel.place_of(*pointer)?;
            Some((&usage[variable.index()], start)).filter(|(usage, _)| usage.is_promotable())
        };
        let sides: Vec<_> = user.args.iter().take(2).filter_map(promotable).collect();
        match (user.op, &user.args[..]) {
            _ if sides.is_empty() => None,
            (Op::Copy(access), &[to, from, size]) => {
                copy_in_pieces(b, [to, from], b.kernel.bits_of(size)?, access, &sides);
                Some(b.nothing())
            }
            (Op::Load(access), &[from]) if user.ty.lanes() > 1 => {
                let ty = user.ty.element();
                let load = |lane| b.load_at(from, u64::from(lane) * ty.size(), access, ty);
                let lanes: Values = (0..user.ty.lanes()).map(load).collect();
                Some(b.emit(Op::Vector, user.ty, &lanes))
            }
            (Op::Store(access), &[to, vector]) if b.ty(vector).lanes() > 1 => {
                for (index, lane) in (0..).zip(b.lanes(vector)) {
                    b.store_at(to, index * b.ty(lane).size(), access, lane);
                }
                Some(b.nothing())
            }
            _ => None,
        }
    });
}

/// `sides` are the promotable ends of the copy, each with the offset that it starts at.
fn copy_in_pieces(
    b: &mut Builder,
    [to, from]: [Value; 2],
    size: u64,
    access: Access,
    sides: &[(&Usage, u64)],
) {
    let mut done = 0;
    while done < size {
        let next_cut = |(usage, start): &(&Usage, u64)| {
            Some(usage.cuts.range(start + done + 1..).next()? - start)
        };
        let room = sides.iter().filter_map(next_cut).fold(size, u64::min) - done;
        let ty = Type::unit(sides[0].1 + done, 1 << room.ilog2());
        let piece = b.load_at(from, done, access, ty);
        b.store_at(to, done, access, piece);
        done += ty.size();
    }
}
