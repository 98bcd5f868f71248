//! Flattens SPIR-V's types into scalars at offsets.

use std::ops::Range;
use std::rc::Rc;

use super::{Reader, refusal};
use crate::lower::error::{Error, Result};
use crate::lower::ir::{Spaces, Storage, Type, Value, Variable};
use crate::lower::limits;
use crate::spirv::{self, Decoration, Id, Op, StorageClass};

/// One scalar of a type.
#[derive(Clone, Copy)]
pub struct Leaf {
    pub offset: u64,
    pub ty: Type,
    /// Where a pointer of this type can point.
    pub spaces: Spaces,
}

/// SPIR-V's global and constant data may be placed in any space, so their classes prove nothing.
fn spaces_of(class: Option<StorageClass>) -> Spaces {
    match class {
        Some(StorageClass::Workgroup) => Spaces::LOCAL,
        Some(StorageClass::Function) => Spaces::PRIVATE,
        _ => Spaces::UNKNOWN,
    }
}

impl Reader<'_> {
    pub(super) fn leaves(&mut self, ty: Id) -> Result<Rc<[Leaf]>> {
        if let Some(leaves) = self.leaves.get(&ty) {
            return Ok(leaves.clone());
        }
        let leaves: Rc<[Leaf]> = self.nested(|reader| reader.flatten(ty))?.into();
        self.step(leaves.len())?;
        self.leaves.insert(ty, leaves.clone());
        Ok(leaves)
    }

    fn flatten(&mut self, id: Id) -> Result<Vec<Leaf>> {
        let (ty, spaces) = match self.module.ty(id)? {
            spirv::Type::Void => return Ok(Vec::new()),
            spirv::Type::Bool => (Type::BOOL, Spaces::NONE),
            spirv::Type::Int {
                bits: bits @ 1..=64,
            } => (Type::Int(bits as u8), Spaces::NONE),
            spirv::Type::Float {
                bits: bits @ (16 | 32 | 64),
            } => (Type::Float(bits as u8), Spaces::NONE),
            spirv::Type::Int { bits } | spirv::Type::Float { bits } => {
                return Err(Error::NoEquivalent(format!("a {bits}-bit number")));
            }
            spirv::Type::BFloat16 => {
                return Err(Error::NoEquivalent("native bfloat16 arithmetic".into()));
            }
            spirv::Type::Pointer { class, .. } => (Type::POINTER, spaces_of(class)),
            spirv::Type::Opaque => match self.module.definition(id)? {
                event if event.is(Op::TypeEvent) => (Type::I64, Spaces::NONE),
                other => return Err(refusal(other)),
            },
            spirv::Type::Vector { .. } | spirv::Type::Array { .. } | spirv::Type::Struct => {
                return self.flatten_members(id);
            }
        };
        Ok(vec![Leaf {
            offset: 0,
            ty,
            spaces,
        }])
    }

    fn flatten_members(&mut self, id: Id) -> Result<Vec<Leaf>> {
        self.layout(id)?;
        let members = match self.elements(id)? {
            Some((element, count)) => {
                limits::LEAVES.check(count)?;
                let stride = self.layout(element)?.size;
                (0..count).map(|index| (element, index * stride)).collect()
            }
            None => self.module.members(id)?,
        };
        let mut leaves = Vec::new();
        for (member, start) in members {
            let inner = self.leaves(member)?;
            leaves.extend(inner.iter().map(|leaf| Leaf {
                offset: start + leaf.offset,
                ..*leaf
            }));
            limits::LEAVES.check(leaves.len())?;
        }
        Ok(leaves)
    }

    /// The element type and length of an array or vector type.
    pub(super) fn elements(&self, ty: Id) -> Result<Option<(Id, u64)>> {
        Ok(match self.module.ty(ty)? {
            spirv::Type::Vector { element, count } => Some((element, count.into())),
            spirv::Type::Array { element, length } => Some((
                element,
                self.module
                    .constant(length)
                    .ok_or(spirv::Error::Unsized(ty))?,
            )),
            _ => None,
        })
    }

    /// The layout of `ty`, or the refusal of whatever in it has none.
    pub(super) fn layout(&self, ty: Id) -> Result<spirv::Layout> {
        self.module.layout(ty).map_err(|error| {
            let opaque = |id| self.module.ty(id) == Ok(spirv::Type::Opaque);
            let mut types = self.module.globals().filter(|global| {
                global.name().starts_with("OpType")
                    && !global.is(Op::TypeFunction)
                    && !global.is(Op::TypeEvent)
            });
            types
                .find(|ty| ty.result().is_some_and(opaque))
                .map_or(error.into(), refusal)
        })
    }

    pub(super) fn pointee(&self, pointer: Id) -> Result<Id> {
        match self.module.ty(pointer)? {
            spirv::Type::Pointer {
                pointee: Some(pointee),
                ..
            } => Ok(pointee),
            _ => Err(refusal(self.module.definition(pointer)?)),
        }
    }

    /// The leaves of the member of `ty` that `path` names, or `None` if there is no such member.
    pub(super) fn member_leaves(
        &mut self,
        mut ty: Id,
        path: &[u32],
    ) -> Result<Option<Range<usize>>> {
        let mut start = 0;
        for &index in path {
            let index = index as usize;
            if let Some((element, count)) = self.elements(ty)? {
                if index as u64 >= count {
                    return Ok(None);
                }
                start += index * self.leaves(element)?.len();
                ty = element;
            } else {
                let members = self.module.members(ty)?;
                let Some(&(member, _)) = members.get(index) else {
                    return Ok(None);
                };
                for (earlier, _) in &members[..index] {
                    start += self.leaves(*earlier)?.len();
                }
                ty = member;
            }
        }
        Ok(Some(start..start + self.leaves(ty)?.len()))
    }

    /// The address of a new variable of type `ty`, aligned as the decorations of `id` ask.
    pub(super) fn variable(
        &mut self,
        storage: Storage,
        space: Spaces,
        ty: Id,
        id: Option<Id>,
    ) -> Result<Value> {
        let layout = self.layout(ty)?;
        limits::VARIABLE_BYTES.check(layout.size)?;
        let asked = id.and_then(|id| {
            self.module
                .decoration(id, Decoration::Alignment)?
                .first()
                .copied()
        });
        let align = layout.align.max(
            asked
                .filter(|align| align.is_power_of_two())
                .unwrap_or(1)
                .into(),
        );
        let size = layout.size.max(1);
        // The driver places arguments, so even a packed one can be read in words.
        let align = match storage {
            Storage::Argument => align.max(Type::unit(size, 8).size()),
            _ => align,
        };
        let unit = match storage {
            Storage::Private | Storage::Local => {
                self.first_scalar(ty).filter(|unit| size % unit.size() == 0)
            }
            Storage::Argument | Storage::Table(_) => None,
        };
        let unit = unit.unwrap_or(Type::unit(size, align));
        Ok(self.b.kernel.add_variable(
            Variable {
                storage,
                size,
                align,
                unit,
            },
            space,
        ))
    }

    /// Drivers split and vectorise an array best when it is declared with the type it is used as.
    fn first_scalar(&self, mut ty: Id) -> Option<Type> {
        loop {
            ty = match self.module.ty(ty).ok()? {
                spirv::Type::Int {
                    bits: bits @ (8 | 16 | 32 | 64),
                } => return Some(Type::Int(bits as u8)),
                spirv::Type::Float { bits: 32 } => return Some(Type::F32),
                spirv::Type::Vector { element, .. } | spirv::Type::Array { element, .. } => element,
                spirv::Type::Struct => self.module.members(ty).ok()?.first()?.0,
                _ => return None,
            }
        }
    }
}
