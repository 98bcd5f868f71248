//! What a kernel takes.

use std::fmt;

use super::debug::capture_name;
use super::{
    Declared, Error, Function, FunctionParameterAttribute, Id, Instruction, Module, Op, Result,
    Scalar, StorageClass, Type,
};

/// How many parts, nested ones included, a kernel's parameters may have. Devices take a few KiB.
pub(super) const MAX_PARTS: u64 = 1 << 16;

/// How many levels of arrays and pointers a type's name spells out.
const MAX_NAME_DEPTH: usize = 8;

/// A kernel's parameters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    /// Those that the compiler did not eliminate, as the driver numbers them.
    pub params: Vec<Param>,
    /// Those in the source, eliminated ones too. Empty without debug information.
    pub declared: Vec<Declared>,
}

/// A parameter that the driver takes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Param {
    /// The name of the capture, where the compiler kept it.
    pub name: Option<String>,
    /// Its type for people, such as `f32*`. Pointee types and struct names are only hints.
    pub type_name: String,
    /// The size of its value in bytes.
    pub size: u64,
    /// How it is passed.
    pub kind: ParamKind,
    /// The parts of its value, depth first. A scalar or pointer is its own only leaf.
    pub leaves: Vec<Leaf>,
}

/// How a parameter is passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParamKind {
    /// A number, by value.
    Scalar(Scalar),
    /// An address, or the size of work-group memory.
    Pointer {
        /// What it points into.
        space: Space,
        /// The scalar it points to, as far as the compiler could tell.
        pointee: Option<Scalar>,
    },
    /// A struct, array or vector, by value.
    Aggregate,
    /// An image, sampler or other handle.
    Opaque,
}

/// An OpenCL address space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names are OpenCL's")]
pub enum Space {
    Global,
    Constant,
    Local,
    Generic,
    Private,
}

/// An indivisible part of a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Leaf {
    /// Where it starts in the parameter, in bytes.
    pub offset: u64,
    /// What it holds.
    pub kind: LeafKind,
}

/// What a leaf holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LeafKind {
    /// A number.
    Scalar(Scalar),
    /// A device address.
    Pointer,
    /// An array of this many bytes, which is often padding.
    Bytes(u64),
}

impl Module {
    /// How many parameters the driver takes for `kernel`.
    pub fn parameter_count(&self, kernel: &str) -> Result<usize> {
        Ok(self.kernel_function(kernel)?.parameters().count())
    }

    /// The parameters of `kernel`.
    pub fn signature(&self, kernel: &str) -> Result<Signature> {
        let entry = self.kernel_function(kernel)?;
        let body = self.wrapped(entry).unwrap_or(entry);
        let mut budget = MAX_PARTS;
        let params = entry
            .parameters()
            .zip(body.parameters())
            .map(|(outer, inner)| {
                let name = [inner, outer]
                    .iter()
                    .find_map(|parameter| self.name(parameter.result()?));
                let name = name
                    .filter(|name| !name.is_empty())
                    .map(|name| capture_name(&name));
                Ok(Param {
                    name,
                    ..self.param(outer, &mut budget)?
                })
            });
        let params = params.collect::<Result<_>>()?;
        Ok(Signature {
            params,
            declared: self.declared_parameters(body.id()),
        })
    }

    pub(super) fn kernel_function(&self, kernel: &str) -> Result<Function<'_>> {
        self.function(self.entry_point(kernel)?.function)
    }

    /// Newer compilers make each entry point a wrapper that only calls the real kernel.
    pub(super) fn wrapped(&self, entry: Function) -> Option<Function<'_>> {
        let mut code = entry
            .body()
            .skip(1)
            .filter(|instruction| !self.is_debug(*instruction));
        let (call, end) = (code.next()?, code.next()?);
        let (callee, arguments) = call.operands().split_first()?;
        let forwards = call.is(Op::FunctionCall)
            && end.is(Op::Return)
            && entry
                .parameters()
                .filter_map(|parameter| parameter.result())
                .eq(arguments.iter().copied());
        let callee = self.function(*callee).ok()?;
        (forwards && callee.parameters().count() == arguments.len()).then_some(callee)
    }

    /// The type of what the host passes for `parameter`: the pointee, if that is copied.
    pub(super) fn passed_type(&self, parameter: Instruction) -> Result<Id> {
        let (ty, id) = (parameter.words()[1], parameter.words()[2]);
        Ok(match self.ty(ty)? {
            Type::Pointer {
                pointee: Some(pointee),
                ..
            } if self.has_attribute(id, FunctionParameterAttribute::ByVal) => pointee,
            _ => ty,
        })
    }

    fn param(&self, parameter: Instruction, budget: &mut u64) -> Result<Param> {
        let id = self.passed_type(parameter)?;
        let kind = match self.ty(id)? {
            Type::Pointer { class, pointee } => ParamKind::Pointer {
                space: Space::of(class),
                pointee: pointee.and_then(|pointee| self.ty(pointee).ok()?.scalar()),
            },
            Type::Opaque | Type::Void => ParamKind::Opaque,
            other => other
                .scalar()
                .map_or(ParamKind::Aggregate, ParamKind::Scalar),
        };
        let (size, leaves) = match kind {
            ParamKind::Opaque => (self.pointer_size(), Vec::new()),
            _ => (self.layout(id)?.size, self.leaves(id, budget)?),
        };
        Ok(Param {
            name: None,
            type_name: self.type_name(id, MAX_NAME_DEPTH),
            size,
            kind,
            leaves,
        })
    }

    /// Whether the sized type `id` holds a pointer. One too large to tell is taken to.
    pub(super) fn has_pointer_leaf(&self, id: Id, budget: &mut u64) -> bool {
        let leaves = self.leaves(id, budget);
        !leaves.is_ok_and(|leaves| leaves.iter().all(|leaf| leaf.kind != LeafKind::Pointer))
    }

    fn leaves(&self, root: Id, budget: &mut u64) -> Result<Vec<Leaf>> {
        let mut leaves = Vec::new();
        let mut pending = vec![(root, 0)];
        while let Some((id, offset)) = pending.pop() {
            let size = self.layout(id)?.size;
            let kind = match self.ty(id)? {
                _ if size == 0 => continue,
                Type::Array { element, .. } if self.ty(element)?.scalar() == Some(Scalar::I8) => {
                    LeafKind::Bytes(size)
                }
                Type::Struct | Type::Array { .. } | Type::Vector { .. } => {
                    let first = pending.len();
                    for (part, at) in self.parts(id)? {
                        *budget = budget
                            .checked_sub(1)
                            .ok_or(Error::ParameterTooLarge(root))?;
                        pending.push((part, offset + at));
                    }
                    pending[first..].reverse();
                    continue;
                }
                Type::Pointer { .. } => LeafKind::Pointer,
                other => other
                    .scalar()
                    .map_or(LeafKind::Bytes(size), LeafKind::Scalar),
            };
            leaves.push(Leaf { offset, kind });
        }
        Ok(leaves)
    }

    fn type_name(&self, id: Id, depth: usize) -> String {
        let (Ok(ty), Some(depth)) = (self.ty(id), depth.checked_sub(1)) else {
            return "?".into();
        };
        let inner = |id| self.type_name(id, depth);
        match ty {
            Type::Pointer {
                pointee: Some(pointee),
                ..
            } => format!("{}*", inner(pointee)),
            Type::Pointer { pointee: None, .. } => "void*".into(),
            Type::Vector { element, count } => format!("{}x{count}", inner(element)),
            Type::Array { element, length } => {
                format!("{}[{}]", inner(element), self.constant(length).unwrap_or(0))
            }
            Type::Struct => self
                .name(id)
                .map_or("struct".into(), |name| source_name(&name).into()),
            Type::Int { bits } => format!("i{bits}"),
            Type::Void | Type::Opaque => {
                let name = self
                    .definition(id)
                    .map(|definition| definition.name())
                    .unwrap_or_default();
                name.trim_start_matches("OpType").to_lowercase()
            }
            other => other
                .scalar()
                .map_or("float".into(), |scalar| scalar.to_string()),
        }
    }
}

impl fmt::Display for Signature {
    /// What a launch must pass, without names and pointee types, which are only hints.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let params: Vec<_> = self.params.iter().map(Param::shape).collect();
        write!(f, "({})", params.join(", "))
    }
}

impl Param {
    fn shape(&self) -> String {
        let run = |run: &[Leaf]| {
            let leaf = match run[0].kind {
                LeafKind::Scalar(scalar) => scalar.to_string(),
                LeafKind::Pointer => "pointer".into(),
                LeafKind::Bytes(count) => format!("i8[{count}]"),
            };
            if run.len() == 1 {
                leaf
            } else {
                format!("{} x {leaf}", run.len())
            }
        };
        match self.kind {
            ParamKind::Scalar(scalar) => scalar.to_string(),
            ParamKind::Pointer {
                space: Space::Local,
                ..
            } => "local pointer".into(),
            ParamKind::Pointer { .. } => "pointer".into(),
            ParamKind::Opaque => self.type_name.clone(),
            ParamKind::Aggregate => {
                let runs: Vec<_> = self
                    .leaves
                    .chunk_by(|a, b| a.kind == b.kind)
                    .map(run)
                    .collect();
                format!("[{}]", runs.join(", "))
            }
        }
    }
}

/// A struct's name without LLVM's `class.` before it and the `.12` that makes it unique.
fn source_name(name: &str) -> &str {
    let prefixes = ["class.", "struct.", "union."];
    let name = prefixes
        .iter()
        .find_map(|prefix| name.strip_prefix(prefix))
        .unwrap_or(name);
    name.split('.').next().unwrap_or(name)
}

impl Space {
    fn of(class: Option<StorageClass>) -> Self {
        match class {
            Some(StorageClass::UniformConstant) => Self::Constant,
            Some(StorageClass::Workgroup) => Self::Local,
            Some(StorageClass::Generic) => Self::Generic,
            Some(StorageClass::Function | StorageClass::Private) => Self::Private,
            // Intel's device-only and host-only classes are parts of global memory.
            _ => Self::Global,
        }
    }
}
