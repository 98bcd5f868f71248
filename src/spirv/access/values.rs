//! Regions of memory, and what can be told of a value without following it.

use crate::spirv::{Id, Instruction, Module, Op, StorageClass, Type};

/// A set of regions of memory.
pub(super) type Regions = u128;

/// Whatever an address of unknown origin leads to.
pub(super) const ELSEWHERE: Regions = 1;
/// Variables in private and local memory.
pub(super) const SCRATCH: Regions = 1 << 1;
/// Variables in global memory.
pub(super) const GLOBALS: Regions = 1 << 2;

impl Module {
    pub(super) fn regions_of_global(&self, id: Id) -> Regions {
        use StorageClass::{Function, Input, Workgroup};
        let regions =
            self.variables_in(id)
                .into_iter()
                .map(|variable| match self.value_type(variable) {
                    Ok(Type::Pointer {
                        class: Some(Input), ..
                    }) => 0,
                    Ok(Type::Pointer {
                        class: Some(Workgroup | Function),
                        ..
                    }) => SCRATCH,
                    _ => GLOBALS,
                });
        regions.fold(0, |all, one| all | one)
    }

    /// Whether a cast turns a number that is not null into a pointer.
    pub(super) fn makes_address(&self, cast: Instruction, from: Id) -> bool {
        cast.result().is_some_and(|id| self.holds_pointer(id))
            && !self.holds_pointer(from)
            && (self.constant(from) != Some(0) || self.spec_id(from).is_some())
    }

    pub(super) fn holds_pointer(&self, value: Id) -> bool {
        match self.value_type(value) {
            Ok(Type::Vector { element, .. }) => {
                matches!(self.ty(element), Ok(Type::Pointer { .. }))
            }
            ty => matches!(ty, Ok(Type::Pointer { .. })),
        }
    }
}

/// The position of each region.
pub(super) fn bits(mut regions: Regions) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (regions != 0).then(|| regions.trailing_zeros())?;
        regions &= regions - 1;
        Some(bit as usize)
    })
}

/// Whether the instruction may take a pointer without touching what it points to.
pub(super) fn only_moves(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        Phi | Select
            | CopyObject
            | Bitcast
            | ConvertPtrToU
            | ConvertUToPtr
            | PtrCastToGeneric
            | GenericCastToPtr
            | GenericCastToPtrExplicit
            | PtrCastToCrossWorkgroupALTERA
            | CrossWorkgroupCastToPtrALTERA
            | AccessChain
            | InBoundsAccessChain
            | PtrAccessChain
            | InBoundsPtrAccessChain
            | PtrEqual
            | PtrNotEqual
            | PtrDiff
            | CompositeConstruct
            | CompositeInsert
            | CompositeExtract
            | VectorShuffle
            | VectorInsertDynamic
            | VectorExtractDynamic
            | SubgroupBlockPrefetchINTEL
    )
}
