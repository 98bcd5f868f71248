//! Builds branches and loops.

use super::{Builder, Edge, Exit, IntOp, Relation, Type, Value};

impl Builder<'_> {
    /// Builds `arm` for a true and for a false condition, and gives the value of the one that runs.
    pub fn either(
        &mut self,
        condition: Value,
        mut arm: impl FnMut(&mut Self, bool) -> Value,
    ) -> Value {
        if let Some(bits) = self.kernel.bits_of(condition) {
            return arm(self, bits != 0);
        }
        let [yes, no, after] = [(); 3].map(|()| self.kernel.add_block());
        self.end(Exit::Branch(
            condition,
            [Edge::new(yes, &[]), Edge::new(no, &[])],
        ));
        let mut ty = Type::Void;
        for block in [yes, no] {
            self.block = block;
            let value = arm(self, block == yes);
            ty = self.ty(value);
            self.jump(
                after,
                if ty == Type::Void {
                    &[]
                } else {
                    std::slice::from_ref(&value)
                },
            );
        }
        self.block = after;
        if ty == Type::Void {
            self.nothing()
        } else {
            self.kernel.add_join(after, ty)
        }
    }

    pub fn when(&mut self, condition: Value, mut then: impl FnMut(&mut Self)) {
        self.either(condition, |builder, holds| {
            if holds {
                then(builder);
            }
            builder.nothing()
        });
    }

    /// Runs `body` on a counter from `start` up to `end`, passing its result from turn to turn.
    pub fn count(
        &mut self,
        [start, end, step]: [Value; 3],
        first: Value,
        body: impl FnOnce(&mut Self, Value, Value) -> Value,
    ) -> Value {
        let [head, turn, after] = [(); 3].map(|()| self.kernel.add_block());
        let [counter, state] =
            [start, first].map(|value| self.kernel.add_join(head, self.ty(value)));
        self.jump(head, &[start, first]);
        self.block = head;
        let more = self.compare(Relation::Lt, counter, end);
        self.end(Exit::Branch(
            more,
            [Edge::new(turn, &[]), Edge::new(after, &[])],
        ));
        self.block = turn;
        let result = body(self, counter, state);
        let next = self.int(IntOp::Add, counter, step);
        self.jump(head, &[next, result]);
        self.block = after;
        state
    }

    /// [`Self::count`] for a body that has only effects.
    pub fn repeat(&mut self, range: [Value; 3], body: impl FnOnce(&mut Self, Value)) {
        self.count(range, range[0], |builder, counter, unused| {
            body(builder, counter);
            unused
        });
    }
}
