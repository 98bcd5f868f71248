//! Names and decorations.

use std::borrow::Cow;

use super::Module;
use crate::spirv::instruction::split_string;
use crate::spirv::{
    BuiltIn, Decoration, FunctionParameterAttribute, Id, Instruction, LinkageType, Op,
};

/// One decoration of an id.
#[derive(Clone, Copy, Debug)]
pub struct Decorated<'a> {
    /// The decoration as the module spells it; see [`Decoration`].
    pub kind: u32,
    /// The words after it.
    pub operands: &'a [u32],
}

impl Module {
    /// The names, decorations, execution modes and forward declarations whose target is `id`.
    #[inline]
    pub(in crate::spirv) fn annotations(&self, id: Id) -> impl Iterator<Item = Instruction<'_>> {
        let mut next = self
            .index
            .first_annotation
            .get(id as usize)
            .copied()
            .unwrap_or(0);
        std::iter::from_fn(move || {
            let annotation = &self.index.annotations[next.checked_sub(1)? as usize];
            next = annotation.next;
            Some(self.at(annotation.offset as usize))
        })
    }

    /// The decorations of `id` itself, not of its members.
    pub fn decorations(&self, id: Id) -> impl Iterator<Item = Decorated<'_>> {
        let groups = self
            .annotations(id)
            .filter(|annotation| annotation.is(Op::GroupDecorate));
        let shared = groups.flat_map(|group| self.annotations(group.operands()[0]));
        self.annotations(id)
            .chain(shared)
            .filter(|annotation| {
                matches!(
                    annotation.op(),
                    Some(Op::Decorate | Op::DecorateId | Op::DecorateString)
                )
            })
            .map(|annotation| Decorated {
                kind: annotation.operands()[1],
                operands: &annotation.operands()[2..],
            })
    }

    /// The operands of `id`'s first decoration of this kind.
    pub fn decoration(&self, id: Id, kind: Decoration) -> Option<&[u32]> {
        self.decorations(id)
            .find(|found| found.kind == kind as u32)
            .map(|found| found.operands)
    }

    /// The `OpName` of `id`.
    pub fn name(&self, id: Id) -> Option<Cow<'_, str>> {
        self.annotations(id)
            .find(|annotation| annotation.is(Op::Name))
            .map(|name| name.string(1).0)
    }

    /// The symbol under which a function or variable is exported or imported.
    pub fn linkage(&self, id: Id) -> Option<(Cow<'_, str>, LinkageType)> {
        let (symbol, rest) = split_string(self.decoration(id, Decoration::LinkageAttributes)?);
        Some((symbol, LinkageType::from_u32(*rest.first()?)?))
    }

    /// The built-in that the variable `id` holds.
    pub fn built_in(&self, id: Id) -> Option<BuiltIn> {
        BuiltIn::from_u32(*self.decoration(id, Decoration::BuiltIn)?.first()?)
    }

    /// Whether the parameter `id` has this attribute.
    pub fn has_attribute(&self, id: Id, attribute: FunctionParameterAttribute) -> bool {
        self.decorations(id).any(|found| {
            found.kind == Decoration::FuncParamAttr as u32 && found.operands == [attribute as u32]
        })
    }

    /// The name by which the host reads and writes the variable `id`: a `device_global`'s key.
    pub fn host_name(&self, id: Id) -> Option<Cow<'_, str>> {
        let access = self
            .decorations(id)
            .find(|found| is_host_access(found.kind))?;
        Some(split_string(access.operands.get(1..)?).0)
    }
}

/// DPC++ still writes the number that `HostAccessINTEL` had before it was published.
pub(in crate::spirv) fn is_host_access(decoration: u32) -> bool {
    const PREVIEW_HOST_ACCESS: u32 = 6147;
    decoration == PREVIEW_HOST_ACCESS || decoration == Decoration::HostAccessINTEL as u32
}
