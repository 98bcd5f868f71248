//! Repeats instructions and blocks with other operands.

use rustc_hash::FxHashMap;

use super::{BlockId, Builder, Exit, Kernel, Op, Value, Values};

/// What stands for each original value in one copy. The others stand for themselves.
#[derive(Default)]
pub struct Copier(FxHashMap<Value, Value>);

impl Copier {
    pub fn get(&self, original: Value) -> Value {
        self.0.get(&original).copied().unwrap_or(original)
    }

    pub fn set(&mut self, original: Value, copy: Value) {
        self.0.insert(original, copy);
    }

    /// Appends `op` of the copies of `original`'s arguments.
    pub fn copy_as(&mut self, b: &mut Builder, original: Value, op: Op) {
        let args: Values = b.kernel[original]
            .args
            .iter()
            .map(|arg| self.get(*arg))
            .collect();
        let copy = b.emit(op, b.ty(original), &args);
        self.set(original, copy);
    }

    pub fn copy(&mut self, b: &mut Builder, original: Value) {
        self.copy_as(b, original, b.kernel[original].op);
    }
}

impl Kernel {
    /// Copies every block that can run, and gives the copies in the same order.
    pub fn copy_blocks(&mut self) -> Vec<BlockId> {
        let (order, mut copier) = (self.block_order(), Copier::default());
        let copies: FxHashMap<_, _> = order
            .iter()
            .map(|block| (*block, self.add_block()))
            .collect();
        for original in &order {
            let b = &mut Builder {
                kernel: self,
                block: copies[original],
            };
            for join in b.kernel[*original].joins.clone() {
                copier.set(join, b.kernel.add_join(b.block, b.ty(join)));
            }
            for value in b.kernel[*original].body.clone() {
                copier.copy(b, value);
            }
            let mut exit = b.kernel[*original].exit.clone();
            exit.map_uses(|used| copier.get(used));
            exit.edges_mut()
                .iter_mut()
                .for_each(|edge| edge.to = copies[&edge.to]);
            b.end(exit);
        }
        order.iter().map(|block| copies[block]).collect()
    }
}

impl Exit {
    pub fn map_uses(&mut self, map: impl Fn(Value) -> Value) {
        if let Self::Branch(selector, _) | Self::Switch(selector, ..) = self {
            *selector = map(*selector);
        }
        for arg in self.edges_mut().iter_mut().flat_map(|edge| &mut edge.args) {
            *arg = map(*arg);
        }
    }
}
