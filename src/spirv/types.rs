//! Types, and their layout by OpenCL's rules.

use std::fmt;

use ::spirv::AddressingModel;
use rustc_hash::FxHashMap;

use super::{Decoration, Error, Id, Instruction, Module, Op, Result, StorageClass};

/// A type, one level deep.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the variants are SPIR-V's own types")]
pub enum Type {
    Void,
    Bool,
    /// Kernels' integers have no sign: each operation gives its own.
    Int {
        bits: u32,
    },
    /// An IEEE 754 number.
    Float {
        bits: u32,
    },
    BFloat16,
    Vector {
        element: Id,
        count: u32,
    },
    /// See [`Module::constant`] for the length.
    Array {
        element: Id,
        length: Id,
    },
    /// See [`Module::members`].
    Struct,
    /// The class is `None` when it is not known, and the pointee when the pointer is untyped.
    Pointer {
        class: Option<StorageClass>,
        pointee: Option<Id>,
    },
    /// An image, sampler, event, matrix, function or other type whose contents are hidden.
    Opaque,
}

/// A number or truth value that the host can supply. Integers have no sign.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the names give kind and width")]
pub enum Scalar {
    Bool,
    I8,
    I16,
    I32,
    I64,
    F16,
    BF16,
    F32,
    F64,
}

impl Scalar {
    /// The size in bytes.
    pub fn size(self) -> u64 {
        match self {
            Self::Bool | Self::I8 => 1,
            Self::I16 | Self::F16 | Self::BF16 => 2,
            Self::I32 | Self::F32 => 4,
            Self::I64 | Self::F64 => 8,
        }
    }

    /// The value in these little-endian bytes, if they have its size. Integers count as signed.
    pub fn text(self, bytes: &[u8]) -> Option<String> {
        Some(match self {
            Self::Bool => (u8::from_le_bytes(bytes.try_into().ok()?) != 0).to_string(),
            Self::I8 => i8::from_le_bytes(bytes.try_into().ok()?).to_string(),
            Self::I16 => i16::from_le_bytes(bytes.try_into().ok()?).to_string(),
            Self::I32 => i32::from_le_bytes(bytes.try_into().ok()?).to_string(),
            Self::I64 => i64::from_le_bytes(bytes.try_into().ok()?).to_string(),
            Self::F16 => format!("{:?}", half::f16::from_le_bytes(bytes.try_into().ok()?)),
            Self::BF16 => format!("{:?}", half::bf16::from_le_bytes(bytes.try_into().ok()?)),
            Self::F32 => format!("{:?}", f32::from_le_bytes(bytes.try_into().ok()?)),
            Self::F64 => format!("{:?}", f64::from_le_bytes(bytes.try_into().ok()?)),
        })
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl Type {
    /// The type as a scalar, if it is one of a usual width.
    pub fn scalar(self) -> Option<Scalar> {
        Some(match self {
            Self::Bool => Scalar::Bool,
            Self::Int { bits: 8 } => Scalar::I8,
            Self::Int { bits: 16 } => Scalar::I16,
            Self::Int { bits: 32 } => Scalar::I32,
            Self::Int { bits: 64 } => Scalar::I64,
            Self::Float { bits: 16 } => Scalar::F16,
            Self::BFloat16 => Scalar::BF16,
            Self::Float { bits: 32 } => Scalar::F32,
            Self::Float { bits: 64 } => Scalar::F64,
            _ => return None,
        })
    }
}

/// The size and alignment of a type, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// A multiple of the alignment.
    pub size: u64,
    /// A power of two.
    pub align: u64,
}

impl Module {
    /// The type that `id` names.
    pub fn ty(&self, id: Id) -> Result<Type> {
        const BFLOAT16: u32 = ::spirv::FPEncoding::BFloat16KHR as u32;
        let definition = self.definition(id)?;
        let pointer = |class, pointee| Type::Pointer {
            class: StorageClass::from_u32(class),
            pointee,
        };
        Ok(match (definition.op(), definition.operands()) {
            (Some(Op::TypeVoid), _) => Type::Void,
            (Some(Op::TypeBool), _) => Type::Bool,
            (Some(Op::TypeInt), &[bits, _]) => Type::Int { bits },
            (Some(Op::TypeFloat), &[bits]) => Type::Float { bits },
            (Some(Op::TypeFloat), &[16, BFLOAT16]) => Type::BFloat16,
            (Some(Op::TypeVector), &[element, count]) => Type::Vector { element, count },
            (Some(Op::TypeArray), &[element, length]) => Type::Array { element, length },
            (Some(Op::TypeStruct), _) => Type::Struct,
            (Some(Op::TypePointer), &[class, pointee]) => pointer(class, Some(pointee)),
            (Some(Op::TypeUntypedPointerKHR), &[class]) => pointer(class, None),
            _ if definition.result_type().is_some() => {
                return Err(definition.malformed("is used as a type"));
            }
            _ => Type::Opaque,
        })
    }

    /// The type of the value `id`, one level deep.
    pub fn value_type(&self, id: Id) -> Result<Type> {
        self.ty(self.type_of(id)?)
    }

    /// The bits of a scalar constant, or of a specialization constant's default.
    pub fn constant(&self, id: Id) -> Option<u64> {
        let definition = self.definition(id).ok()?;
        match (definition.op()?, definition.operands()) {
            (Op::ConstantNull | Op::ConstantFalse | Op::SpecConstantFalse, _) => Some(0),
            (Op::ConstantTrue | Op::SpecConstantTrue, _) => Some(1),
            (Op::Constant | Op::SpecConstant, &[low]) => Some(low.into()),
            (Op::Constant | Op::SpecConstant, &[low, high]) => {
                Some(u64::from(high) << 32 | u64::from(low))
            }
            _ => None,
        }
    }

    /// The size of a pointer, in bytes.
    pub fn pointer_size(&self) -> u64 {
        let model = self
            .preamble()
            .find(|instruction| instruction.is(Op::MemoryModel));
        let addressing = model.and_then(|model| model.operand(0).ok());
        if addressing == Some(AddressingModel::Physical32 as u32) {
            4
        } else {
            8
        }
    }

    /// The size and alignment of the type `id`.
    ///
    /// A type that has them is made of types defined before it, so a walk of it always ends.
    pub fn layout(&self, id: Id) -> Result<Layout> {
        self.layouts().get(&id).copied().ok_or(Error::Unsized(id))
    }

    /// The type and byte offset of each member of the struct type `id`.
    pub fn members(&self, id: Id) -> Result<Vec<(Id, u64)>> {
        self.layout(id)?;
        let mut members = Vec::new();
        self.place_members(id, self.layouts(), |member, offset| {
            members.push((member, offset))
        });
        Ok(members)
    }

    /// The type and byte offset of each member or element of the sized type `id`.
    pub(super) fn parts(&self, id: Id) -> Result<impl Iterator<Item = (Id, u64)>> {
        let (members, element, count) = match self.ty(id)? {
            Type::Struct => (self.members(id)?, id, 0),
            Type::Vector { element, count } => (Vec::new(), element, count.into()),
            Type::Array { element, length } => {
                (Vec::new(), element, self.constant(length).unwrap_or(0))
            }
            _ => (Vec::new(), id, 0),
        };
        let stride = self.layout(element)?.size;
        Ok(members
            .into_iter()
            .chain((0..count).map(move |index| (element, index * stride))))
    }

    fn layouts(&self) -> &FxHashMap<Id, Layout> {
        self.layouts.get_or_init(|| {
            let pointer = Layout::natural(self.pointer_size());
            let mut known = FxHashMap::default();
            for instruction in self
                .globals()
                .filter(|global| global.result_type().is_none())
            {
                let forward = instruction
                    .operand(0)
                    .ok()
                    .filter(|_| instruction.is(Op::TypeForwardPointer));
                let Some(id) = forward.or(instruction.result()) else {
                    continue;
                };
                let layout = match self.ty(id) {
                    Ok(Type::Pointer { .. }) => pointer,
                    _ if is_handle(instruction) => pointer,
                    _ => self.lay_out(id, &known),
                };
                known.extend(layout.map(|layout| (id, layout)));
            }
            known
        })
    }

    fn lay_out(&self, id: Id, known: &FxHashMap<Id, Layout>) -> Option<Layout> {
        match self.ty(id).ok()? {
            Type::Bool => Layout::natural(1),
            Type::Int { bits } | Type::Float { bits } => Layout::natural(bits.div_ceil(8).into()),
            Type::BFloat16 => Layout::natural(2),
            Type::Vector { element, count } => {
                Layout::natural(known.get(&element)?.size.checked_mul(count.into())?)
            }
            Type::Array { element, length } => {
                let element = known.get(&element)?;
                let size = element.size.checked_mul(self.constant(length)?)?;
                Some(Layout {
                    size,
                    align: element.align,
                })
            }
            Type::Struct => self.place_members(id, known, |_, _| {}),
            Type::Void | Type::Pointer { .. } | Type::Opaque => None,
        }
    }

    fn place_members(
        &self,
        id: Id,
        known: &FxHashMap<Id, Layout>,
        mut place: impl FnMut(Id, u64),
    ) -> Option<Layout> {
        let packed = self.decoration(id, Decoration::CPacked).is_some();
        let (mut size, mut align) = (0u64, 1);
        for member in self.constituents(self.definition(id).ok()?) {
            let layout = known.get(&member)?;
            let member_align = if packed { 1 } else { layout.align };
            let offset = size.checked_next_multiple_of(member_align)?;
            place(member, offset);
            size = offset.checked_add(layout.size)?;
            align = align.max(member_align);
        }
        Some(Layout {
            size: size.checked_next_multiple_of(align)?,
            align,
        })
    }
}

/// Whether a type is one that compilers store as a pointer to what it hides.
fn is_handle(ty: Instruction) -> bool {
    use Op::*;
    matches!(
        ty.op(),
        Some(
            TypeEvent
                | TypeDeviceEvent
                | TypeImage
                | TypeSampler
                | TypeSampledImage
                | TypeQueue
                | TypePipe
                | TypeReserveId
        )
    )
}

impl Layout {
    /// A scalar or vector, which is padded to a power of two and aligned to its size.
    fn natural(bytes: u64) -> Option<Self> {
        bytes
            .checked_next_power_of_two()
            .map(|size| Self { size, align: size })
    }
}
