//! Reads built-in variables.

use super::Reader;
use crate::lower::error::{Error, Result};
use crate::lower::ir::{Access, IntOp, Query, Spaces, Storage, SubGroupQuery, Type, Value};
use crate::spirv::{BuiltIn, Id};

impl Reader<'_> {
    /// The address of a variable that holds `built_in`.
    ///
    /// Unoptimised code passes such addresses around, so this is a real variable until it is promoted.
    pub(super) fn built_in(&mut self, built_in: BuiltIn, id: Id, ty: Id) -> Result<Value> {
        let address = self.variable(Storage::Private, Spaces::PRIVATE, ty, Some(id))?;
        let access = Access::aligned(self.layout(ty)?.align);
        for (lane, leaf) in (0..4).zip(self.leaves(ty)?.iter()) {
            let value = self.built_in_lane(built_in, lane)?;
            let value = self.b.convert(value, leaf.ty.as_int());
            self.store_scalar(address, leaf.offset, access, value);
        }
        Ok(address)
    }

    fn built_in_lane(&mut self, built_in: BuiltIn, lane: u8) -> Result<Value> {
        use BuiltIn::*;
        let b = &mut self.b;
        Ok(match built_in {
            GlobalInvocationId => b.query(Query::GlobalId, lane),
            GlobalSize => b.query(Query::GlobalSize, lane),
            GlobalOffset => b.query(Query::GlobalOffset, lane),
            LocalInvocationId => b.query(Query::LocalId, lane),
            WorkgroupSize | EnqueuedWorkgroupSize => b.query(Query::LocalSize, lane),
            WorkgroupId => b.query(Query::GroupId, lane),
            NumWorkgroups => b.query(Query::GroupCount, lane),
            WorkDim => b.query(Query::Dimensions, 0),
            LocalInvocationIndex => b.local_index(),
            GlobalLinearId => {
                let ids = [0, 1, 2].map(|dimension| {
                    let id = b.query(Query::GlobalId, dimension);
                    let offset = b.query(Query::GlobalOffset, dimension);
                    b.int(IntOp::Sub, id, offset)
                });
                b.linearise(&ids, Query::GlobalSize, Type::I64)
            }
            SubgroupId => b.sub_group(SubGroupQuery::Id),
            NumSubgroups | NumEnqueuedSubgroups => b.sub_group(SubGroupQuery::Count),
            SubgroupLocalInvocationId => b.sub_group(SubGroupQuery::Lane),
            SubgroupSize => b.sub_group(SubGroupQuery::Size),
            SubgroupMaxSize => b.sub_group(SubGroupQuery::MaxSize),
            SubgroupEqMask | SubgroupGeMask | SubgroupGtMask | SubgroupLeMask | SubgroupLtMask => {
                let mask = self.lane_mask(built_in);
                self.mask_words(mask)[usize::from(lane)]
            }
            _ => return Err(Error::NoEquivalent(format!("the built-in {built_in:?}"))),
        })
    }

    /// The lanes that exist and stand in some relation to this one.
    pub(super) fn lane_mask(&mut self, which: BuiltIn) -> Value {
        let b = &mut self.b;
        let [lane, size] = [SubGroupQuery::Lane, SubGroupQuery::Size].map(|query| {
            let answer = b.sub_group(query);
            b.convert(answer, Type::I64)
        });
        let [one, width, ones] = [1, 64, u64::MAX].map(|bits| b.constant(Type::I64, bits));
        let own = b.int(IntOp::Shl, one, lane);
        let below = b.int(IntOp::Sub, own, one);
        let through = b.int(IntOp::Or, own, below);
        let absent = b.int(IntOp::Sub, width, size);
        let all = b.int(IntOp::UShr, ones, absent);
        match which {
            BuiltIn::SubgroupEqMask => own,
            BuiltIn::SubgroupLtMask => below,
            BuiltIn::SubgroupLeMask => through,
            BuiltIn::SubgroupGeMask => b.int(IntOp::Xor, all, below),
            BuiltIn::SubgroupGtMask => b.int(IntOp::Xor, all, through),
            _ => all,
        }
    }

    /// A 64-bit mask of lanes as the four words that SPIR-V holds it in.
    pub(super) fn mask_words(&mut self, mask: Value) -> [Value; 4] {
        let zero = self.b.constant(Type::I32, 0);
        [
            self.b.field(mask, 0, Type::I32),
            self.b.field(mask, 32, Type::I32),
            zero,
            zero,
        ]
    }
}
