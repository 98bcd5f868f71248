//! Infers the address spaces that each pointer can be in.
//!
//! SYCL code keeps pointers in integers and in memory, so every value has a set: for a number it
//! is the spaces of the pointers that went into it. An address that comes from the host is global.

use super::simplify::inflows;
use crate::lower::ir::{Builder, Instruction, Kernel, Op, Spaces, Storage, Type, Value, rewrite};

pub fn run(kernel: &mut Kernel) {
    // Inference must see the arguments that earlier passes replaced.
    rewrite(kernel, |_, _| None);
    let sets = Inference::of(kernel).sets;
    for (value, set) in kernel.values.iter_mut().zip(sets) {
        if value.ty.spaces().is_some() && !value.op.is_placeless() {
            value.ty = Type::Pointer(if set == Spaces::NONE {
                Spaces::GLOBAL
            } else {
                set
            });
        }
    }
    kernel.spaces_are_known = true;
    rewrite(kernel, match_operands);
    for block in kernel.block_order() {
        let mut b = Builder { kernel, block };
        let mut exit = std::mem::take(&mut b.kernel[block].exit);
        for edge in exit.edges_mut() {
            for (position, arg) in edge.args.iter_mut().enumerate() {
                if let Some(spaces) = b.ty(b.kernel[edge.to].joins[position]).spaces() {
                    *arg = cast(&mut b, *arg, spaces);
                }
            }
        }
        b.end(exit);
    }
}

struct Inference {
    sets: Vec<Spaces>,
    /// For each space, what has been stored in it.
    stored: [Spaces; 4],
    changed: bool,
}

impl Inference {
    fn of(kernel: &Kernel) -> Self {
        let given = |value: &Instruction| match value.op {
            Op::Parameter { .. } | Op::Address(_) => value.ty.spaces().unwrap_or_default(),
            _ => Spaces::NONE,
        };
        let mut this = Self {
            sets: kernel.values.iter().map(given).collect(),
            stored: [Spaces::NONE; 4],
            changed: true,
        };
        let order = kernel.block_order();
        let inflows = inflows(kernel, &order);
        while std::mem::take(&mut this.changed) {
            for (value, instruction) in kernel.instructions(&order) {
                let found = this.transfer(kernel, instruction);
                this.changed |= grow(&mut this.sets[value.index()], found);
            }
            for &(join, arg) in &inflows {
                let found = this.sets[arg.index()];
                this.changed |= grow(&mut this.sets[join.index()], found);
            }
        }
        this
    }

    fn union(&self, values: &[Value]) -> Spaces {
        values
            .iter()
            .fold(Spaces::NONE, |all, value| all | self.sets[value.index()])
    }

    fn transfer(&mut self, kernel: &Kernel, instruction: &Instruction) -> Spaces {
        let args = &instruction.args[..];
        match instruction.op {
            Op::Compare { .. } | Op::IsIn(_) => Spaces::NONE,
            Op::Offset(_) if kernel.bits_of(args[0]).is_some() => Spaces::GLOBAL,
            Op::Offset(_) => self.union(&args[..1]),
            Op::Narrow(allowed) if allowed.is_single() => allowed,
            Op::Narrow(allowed) if self.union(args).is_within(allowed) => self.union(args),
            Op::Narrow(allowed) => self.union(args) & allowed | Spaces::GLOBAL,
            Op::Bitcast if instruction.ty.spaces().is_some() => self.union(args) | Spaces::GLOBAL,
            Op::Load(_) if is_in_argument(kernel, args[0]) => Spaces::NONE,
            Op::Load(_) | Op::Store(_) | Op::Atomic(..) => {
                let (written, mut read) = (self.union(&args[1..]), Spaces::NONE);
                for space in self.union(&args[..1]).each() {
                    self.changed |= grow(&mut self.stored[space.number()], written);
                    read = read | self.stored[space.number()];
                }
                read
            }
            _ => self.union(args),
        }
    }
}

fn grow(set: &mut Spaces, more: Spaces) -> bool {
    std::mem::replace(set, *set | more) != *set
}

fn is_in_argument(kernel: &Kernel, pointer: Value) -> bool {
    kernel
        .place_of(pointer)
        .is_some_and(|(variable, _)| matches!(kernel[variable].storage, Storage::Argument))
}

/// The spaces of a pointer. A null or undefined one has none of its own.
fn spaces_of(b: &Builder, value: Value) -> Spaces {
    b.ty(value)
        .spaces()
        .filter(|spaces| *spaces != Spaces::UNKNOWN)
        .unwrap_or_default()
}

/// Casts each pointer operand to the spaces that its instruction works in.
fn match_operands(b: &mut Builder, value: Value) -> Option<Value> {
    let Instruction { op, args, .. } = b.get(value);
    for (position, &arg) in args.iter().enumerate() {
        if b.ty(arg).spaces().is_none() {
            continue;
        }
        let own = spaces_of(b, arg);
        let wanted = match op {
            Op::Narrow(_) => return Some(cast(b, arg, spaces_of(b, value))),
            Op::IsIn(spaces) if own.is_within(spaces) => return Some(b.constant(Type::BOOL, 1)),
            Op::IsIn(spaces) if own & spaces == Spaces::NONE => {
                return Some(b.constant(Type::BOOL, 0));
            }
            Op::Offset(_) | Op::Select => spaces_of(b, value),
            Op::Compare { .. } => spaces_of(b, args[0]) | spaces_of(b, args[1]),
            // A pointer's bits are those of its generic form, which a global one already has.
            Op::Bitcast => own | Spaces::GLOBAL,
            _ => own,
        };
        b.kernel[value].args[position] = cast(
            b,
            arg,
            if wanted == Spaces::NONE {
                Spaces::GLOBAL
            } else {
                wanted
            },
        );
    }
    None
}

fn cast(b: &mut Builder, pointer: Value, spaces: Spaces) -> Value {
    let ty = Type::Pointer(spaces);
    match b.kernel[pointer].op {
        _ if b.ty(pointer) == ty => pointer,
        op @ (Op::Constant(_) | Op::Undefined) => b.kernel.intern(op, ty),
        _ => b.emit(Op::Cast, ty, &[pointer]),
    }
}
