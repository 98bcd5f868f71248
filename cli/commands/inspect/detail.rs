//! What `--kernel` adds: each parameter, the requirements, and how to run the kernel.

use offload::image::{self, Binary, Format, Image, Kernel, ParameterTable, leaf_text};
use offload::spirv::{Module, Usage};
use schemars::JsonSchema;
use serde::Serialize;

use super::run_line::RunLine;

/// One kernel in full.
#[derive(Serialize, JsonSchema)]
pub struct Detail {
    /// Every parameter before elimination. Null when the code does not give them.
    pub parameters: Option<Vec<Parameter>>,
    /// What a device must offer.
    pub requirements: Requirements,
    /// A command that launches it on made-up data. Null when it cannot be run.
    pub run: Option<String>,
    /// What to know before running it.
    pub notes: Vec<String>,
    #[serde(skip)]
    pub table: Option<ParameterTable>,
}

/// One parameter.
#[derive(Serialize, JsonSchema)]
pub struct Parameter {
    /// Its position before elimination, from 0.
    pub index: usize,
    /// The name of its capture, where the file has it.
    pub name: Option<String>,
    /// Its type for people. An eliminated one has a type only with debug information.
    pub r#type: Option<String>,
    /// Whether the compiler removed it.
    pub eliminated: bool,
    /// What it is probably for, where it is more than a plain capture.
    pub role: Option<String>,
    /// The size of a live one, in bytes.
    pub size: Option<u64>,
    /// The parts of its value, depth first.
    pub leaves: Vec<Leaf>,
}

/// An indivisible part of a parameter.
#[derive(Serialize, JsonSchema)]
pub struct Leaf {
    /// Where it starts in the parameter, in bytes.
    pub offset: u64,
    /// A scalar type, `pointer`, or `u8[N]`.
    pub r#type: String,
}

/// What a kernel requires of a device.
#[derive(Serialize, JsonSchema)]
pub struct Requirements {
    /// The optional features that its image uses.
    pub aspects: Vec<String>,
    /// The one work-group size that it runs with, in SYCL's order.
    pub group: Option<Vec<u64>>,
    /// The one sub-group size that it runs with.
    pub sub_group: Option<u32>,
}

impl Detail {
    pub fn new(
        kernel: &Kernel,
        image: &Image,
        module: Option<&Module>,
        binary: &Binary,
        binaries: &[Binary],
    ) -> Result<Self, image::Error> {
        let symbol = kernel.symbol();
        let usage = module
            .map(|it| it.usage(symbol))
            .transpose()
            .map_err(|it| image.spirv_error(it))?;
        let requirements = Requirements::new(&image.properties()?.requirements, usage.as_ref());
        let table = match module {
            Some(module) => Ok(ParameterTable::in_module(image, module, symbol)?),
            None if image.format() == Format::IntelCpu => Ok(ParameterTable::of(image, symbol)?),
            None => ParameterTable::of(image, symbol),
        };
        let loads_pointers =
            module.is_some_and(|it| it.access(symbol).is_ok_and(|it| it.loads_pointers));
        let run = table.as_ref().ok().map(|table| {
            let line = RunLine {
                kernel,
                image,
                table,
                usage: usage.as_ref(),
                requirements: &requirements,
                loads_pointers,
            };
            line.text(binary, binaries)
        });
        Ok(Self {
            parameters: table.as_ref().ok().map(parameters),
            requirements,
            run,
            notes: match &table {
                Ok(table) => notes(kernel, image, table, loads_pointers),
                Err(error) => {
                    vec![format!("cannot be run: {}", error.cause).replace("\nhelp:", ";")]
                }
            },
            table: table.ok(),
        })
    }
}

impl Requirements {
    /// The SPIR-V has the sizes too, which matters for images without properties.
    fn new(recorded: &image::Requirements, usage: Option<&Usage>) -> Self {
        let in_code = || {
            Some(
                usage?
                    .group_size?
                    .into_iter()
                    .rev()
                    .map(u64::from)
                    .collect(),
            )
        };
        Self {
            aspects: recorded.aspects.iter().map(ToString::to_string).collect(),
            group: recorded.sycl_group_size().or_else(in_code),
            sub_group: recorded.sub_group_size.or_else(|| usage?.sub_group_size),
        }
    }
}

fn parameters(table: &ParameterTable) -> Vec<Parameter> {
    let rows = table.parameters.iter().zip(table.roles()).enumerate();
    let rows = rows.map(|(index, (parameter, role))| {
        let leaves = parameter.live.iter().flat_map(|live| &live.leaves);
        Parameter {
            index,
            name: parameter.name.clone(),
            r#type: parameter.type_text(),
            eliminated: parameter.live.is_none(),
            role,
            size: parameter.live.as_ref().map(|live| live.size),
            leaves: leaves
                .map(|it| Leaf {
                    offset: it.offset,
                    r#type: leaf_text(it.kind),
                })
                .collect(),
        }
    });
    rows.collect()
}

fn notes(
    kernel: &Kernel,
    image: &Image,
    table: &ParameterTable,
    loads_pointers: bool,
) -> Vec<String> {
    let is_reduction = [
        "sycl::_V1::detail::reduction::",
        "sycl::_V1::detail::NDRangeReduction<",
        "__sycl_reduction_",
    ];
    let notes = [
        (
            is_reduction.iter().any(|mark| kernel.name().contains(mark)),
            "this is a kernel of `sycl::reduction`, whose arguments the runtime makes; `offload record` \
             captures them from a real launch",
        ),
        (
            !table.has_names() && !table.listed().is_empty(),
            "the file has no parameter names (`-g` keeps them), and the order is that of first use in the \
             kernel, not that of a host function; `offload record` captures a real launch",
        ),
        (
            loads_pointers,
            "it may follow addresses that it finds in memory, which the line's made-up data lacks",
        ),
        (
            kernel.is_twin(),
            "this is a range-rounding twin: it takes the true range, then the whole kernel object",
        ),
        (
            image.property_sets().is_ok_and(<[_]>::is_empty),
            "the image has no properties, so parameters that the compiler eliminated are not listed",
        ),
    ];
    notes
        .into_iter()
        .filter(|(applies, _)| *applies)
        .map(|(_, note)| note.to_owned())
        .collect()
}
