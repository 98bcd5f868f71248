//! What a job has to know about a kernel to call it.

use bytes::Bytes;

use crate::build::Choice;
use crate::image::{Format, Handler, Image, ParameterTable};
use crate::job::plan::{Code, Shape};
use crate::job::{Error, Plan};
use crate::opencl::{self, Kernel};
use crate::spirv::{Access, BuiltIn, Leaf, LeafKind, Module, Param, ParamKind, Scalar, Space};

pub struct Interface {
    pub name: String,
    /// Every parameter before elimination; `None` for one that is gone.
    pub parameters: Vec<Option<Param>>,
    pub handler: Option<Handler>,
    pub scratch: Option<usize>,
    /// The parameters, for messages.
    pub table: String,
    /// What the handler points to.
    pub constants: Bytes,
    pub shape: Shape,
    pub access: Access,
    /// The variables that outlive a launch, and whether it may write each.
    pub globals: Vec<(String, bool)>,
    pub prints: bool,
    pub asserts: bool,
}

impl Interface {
    pub fn of_choice(choice: &Choice, constants: &[u8]) -> Result<Self, Error> {
        let spirv = choice
            .module()
            .map(|module| (&**choice.sibling().unwrap_or(choice.image()), module));
        let interface = Self::of_image(
            choice.kernel().short(),
            choice.symbol(),
            choice.image(),
            spirv,
        );
        Ok(Self {
            constants: Bytes::copy_from_slice(constants),
            ..interface.map_err(Error::invalid)?
        })
    }

    /// `spirv` is the kernel's SPIR-V: that of `image`, or for a native image that of another.
    fn of_image(
        name: &str,
        symbol: &str,
        image: &Image,
        spirv: Option<(&Image, &Module)>,
    ) -> Result<Self, crate::image::Error> {
        let in_spirv = spirv
            .map(|(image, module)| ParameterTable::in_module(image, module, symbol))
            .transpose()?;
        let is_native = image.format() != Format::Spirv;
        let mut table = match &in_spirv {
            Some(table) if !is_native => table.clone(),
            _ => ParameterTable::of(image, symbol)?,
        };
        // Only SPIR-V shows which kernels read constants.
        table.handler = in_spirv.map_or(table.handler, |table| table.handler);
        let properties = image.properties()?;
        let mut interface = Self {
            handler: table.handler,
            scratch: table.scratch,
            table: table.to_string(),
            globals: properties
                .device_globals
                .iter()
                .map(|global| (global.key.to_string(), true))
                .collect(),
            ..Self::opaque(
                name,
                table
                    .parameters
                    .into_iter()
                    .map(|parameter| parameter.live)
                    .collect(),
            )
        };
        let required = properties.requirements.work_group_size.as_ref();
        interface.shape.required_group = required.map(|sides| {
            std::array::from_fn(|side| sides.get(side).map_or(1, |side| *side as usize))
        });
        if let Some((image, module)) = spirv {
            interface
                .learn_from(image, module, symbol)
                .map_err(|error| image.spirv_error(error))?;
        }
        if is_native {
            // The native image has a mask of its own, so the SPIR-V's parameters are not its.
            interface.access.read_only.clear();
        }
        Ok(interface)
    }

    fn learn_from(
        &mut self,
        image: &Image,
        module: &Module,
        symbol: &str,
    ) -> crate::spirv::Result<()> {
        let usage = module.usage(symbol)?;
        self.access = module.access(symbol)?;
        (self.prints, self.asserts) = (usage.prints, usage.asserts);
        self.shape = Shape {
            required_group: usage
                .group_size
                .map(|sides| sides.map(|side| side as usize))
                .or(self.shape.required_group),
            depends_on_group_size: usage.depends_on_group_size,
            splittable: !usage.depends_on_group_size
                && usage
                    .built_ins
                    .iter()
                    .all(|built_in| *built_in == BuiltIn::GlobalInvocationId),
        };
        let writes = self.access.writes_globals || self.access.writes_indirectly;
        let mutable = usage.globals.into_iter().filter(|global| global.mutable);
        self.globals = mutable
            .map(|global| {
                (
                    global
                        .host_name
                        .unwrap_or_else(|| format!("{image}: {}", global.id)),
                    writes,
                )
            })
            .collect();
        Ok(())
    }

    /// A kernel from OpenCL C, as the driver describes it.
    pub fn of_source(name: &str, kernel: &Kernel) -> Result<Self, Error> {
        let parameters = kernel.parameters()?;
        let rows = parameters
            .iter()
            .map(|parameter| format!("{} {}", parameter.type_name, parameter.name));
        let mut interface = Self::opaque(
            name,
            parameters.iter().map(source_parameter).map(Some).collect(),
        );
        interface.table = format!("{name}({})", rows.collect::<Vec<_>>().join(", "));
        interface.shape.required_group = kernel.limits().required_group;
        Ok(interface)
    }

    /// The interface of a plan's variant, going by its first SPIR-V image.
    pub fn without_device(plan: &Plan, variant: usize) -> Result<Self, Error> {
        let name = &plan.kernels.variants[variant].name;
        let Code::Image { kernel, .. } = &plan.kernels.variants[variant].code else {
            return Err(
                format!("only a driver can tell what kernel `{name}` of OpenCL C takes").into(),
            );
        };
        let linked = plan.catalog().prepare(kernel)?;
        let spirv = linked.as_ref().map(|(image, module)| (&**image, &**module));
        let image = spirv.map_or(&*kernel.images()[0], |(image, _)| image);
        Self::of_image(name, kernel.symbol(), image, spirv).map_err(Error::invalid)
    }

    /// A kernel whose code cannot be looked into, and so may do anything.
    fn opaque(name: &str, parameters: Vec<Option<Param>>) -> Self {
        Self {
            name: name.into(),
            parameters,
            handler: None,
            scratch: None,
            table: String::new(),
            constants: Bytes::new(),
            shape: Shape::default(),
            access: Access {
                read_only: Vec::new(),
                loads_pointers: true,
                writes_indirectly: true,
                stores_pointers: true,
                writes_globals: true,
            },
            globals: Vec::new(),
            prints: true,
            asserts: false,
        }
    }
}

/// OpenCL C names its numbers and vectors. The layout of any other type stays unknown: size 0.
fn source_parameter(parameter: &opencl::Parameter) -> Param {
    let type_name = parameter.type_name.trim();
    let base = type_name.trim_end_matches(|c: char| c.is_ascii_digit());
    let lanes: u64 = type_name[base.len()..].parse().unwrap_or(1);
    let scalar = match base.trim_start_matches("unsigned ").trim_start_matches('u') {
        "char" => Some(Scalar::I8),
        "short" => Some(Scalar::I16),
        "int" => Some(Scalar::I32),
        "long" => Some(Scalar::I64),
        "half" => Some(Scalar::F16),
        "float" => Some(Scalar::F32),
        "double" => Some(Scalar::F64),
        _ => None,
    };
    let (kind, size, leaves) = match scalar.filter(|_| [1, 2, 3, 4, 8, 16].contains(&lanes)) {
        _ if type_name.ends_with('*') => {
            let space = if parameter.local {
                Space::Local
            } else {
                Space::Global
            };
            (
                ParamKind::Pointer {
                    space,
                    pointee: None,
                },
                size_of::<u64>() as u64,
                vec![Leaf {
                    offset: 0,
                    kind: LeafKind::Pointer,
                }],
            )
        }
        Some(scalar) => {
            let leaves = (0..lanes).map(|lane| Leaf {
                offset: lane * scalar.size(),
                kind: LeafKind::Scalar(scalar),
            });
            let kind = if lanes == 1 {
                ParamKind::Scalar(scalar)
            } else {
                ParamKind::Aggregate
            };
            (
                kind,
                lanes.next_power_of_two() * scalar.size(),
                leaves.collect(),
            )
        }
        None if type_name.starts_with("image") || type_name == "sampler_t" => {
            (ParamKind::Opaque, 0, Vec::new())
        }
        None => (ParamKind::Aggregate, 0, Vec::new()),
    };
    Param {
        name: Some(parameter.name.clone()),
        type_name: type_name.into(),
        size,
        kind,
        leaves,
    }
}
