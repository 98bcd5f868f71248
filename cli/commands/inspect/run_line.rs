//! Makes up a `run` command for a kernel: small ranges, large buffers, and ones for scalars.

use std::path::Path;

use offload::image::{Binary, Group, GroupKind, Image, Kernel, Parameter, ParameterTable};
use offload::spirv::{LeafKind, ParamKind, Scalar, Space, Usage};
use offload::text::{escape, shell_word};

use super::detail::Requirements;

/// A range of 64 work-items, by its dimensions. An accessor has this shape too.
const SHAPES: [&[u64]; 3] = [&[64], &[8, 8], &[4, 4, 4]];
/// Elements behind a pointer for each work-item, so that a kernel may take several.
const ELEMENTS_PER_ITEM: u64 = 16;
/// What is assumed of an element whose type is not known.
const LARGEST_ELEMENT: u64 = 16;
const LOCAL_BYTES: u64 = 4096;

pub struct RunLine<'a> {
    pub kernel: &'a Kernel,
    pub image: &'a Image,
    pub table: &'a ParameterTable,
    /// Absent for native code.
    pub usage: Option<&'a Usage>,
    pub requirements: &'a Requirements,
    /// Whether it may follow addresses that it finds in memory.
    pub loads_pointers: bool,
}

impl RunLine<'_> {
    pub fn text(&self, binary: &Binary, binaries: &[Binary]) -> String {
        let groups = self.table.groups();
        let range = self.range(&groups);
        let mut arguments = Arguments {
            buffers: Vec::new(),
            // Counts of zero are the best hope of keeping it from null addresses.
            integer: if self.loads_pointers { "0" } else { "1" },
            items: range
                .iter()
                .flatten()
                .fold(1, |items, &it| it.saturating_mul(items)),
        };
        let values = groups.iter().map(|group| {
            arguments.value(group.kind, &self.table.parameters[group.positions.start])
        });
        let values = values.collect::<Vec<_>>().join(", ");

        let mut words = vec!["offload".to_owned(), "run".to_owned()];
        let files = self.files(binary, binaries);
        words.extend(files.iter().map(|file| path_word(file)));
        words.extend(["--kernel".to_owned(), self.kernel_word(files.len())]);
        if let Some(range) = &range {
            words.extend(["--range".to_owned(), shape(range)]);
            if self.usage.is_none_or(|it| it.depends_on_group_size)
                || self.requirements.group.is_some()
            {
                words.extend(["--group".to_owned(), shape(range)]);
            }
        }
        if self.table.scratch.is_some() {
            words.extend(["--scratch".to_owned(), LOCAL_BYTES.to_string()]);
        }
        words.extend(
            arguments
                .buffers
                .into_iter()
                .flat_map(|buffer| ["--buffer".to_owned(), buffer]),
        );
        if !values.is_empty() {
            words.extend(["--args".to_owned(), shell_word(&values)]);
        }
        words.join(" ")
    }

    /// The other files matter only when one of them may supply an import.
    fn files<'a>(&self, binary: &'a Binary, binaries: &'a [Binary]) -> Vec<&'a Path> {
        let imports = self
            .image
            .properties()
            .is_ok_and(|it| !it.imports.is_empty());
        let others = binaries
            .iter()
            .filter(|it| imports && it.path() != binary.path());
        [binary]
            .into_iter()
            .chain(others)
            .map(Binary::path)
            .collect()
    }

    fn kernel_word(&self, files: usize) -> String {
        let short = self.kernel.short();
        let is_plain = escape(short) == short && !short.starts_with('-');
        if files == 1 && is_plain {
            shell_word(short)
        } else {
            self.kernel.id()
        }
    }

    /// None for a kernel that never asks which work-item it is.
    fn range(&self, groups: &[Group]) -> Option<Vec<u64>> {
        if let Some(group) = &self.requirements.group {
            return Some(group.clone());
        }
        if self
            .usage
            .is_some_and(|it| it.built_ins.is_empty() && !it.depends_on_group_size)
        {
            return None;
        }
        // A device global may be a small array, and unlike a buffer it cannot be made larger.
        if self
            .usage
            .is_some_and(|it| it.globals.iter().any(|global| global.host_name.is_some()))
        {
            return Some(vec![1]);
        }
        let dimensions = groups.iter().map(|group| match group.kind {
            GroupKind::Accessor { dimensions } | GroupKind::LocalAccessor { dimensions } => {
                dimensions
            }
            _ => 1,
        });
        Some(SHAPES[dimensions.max().unwrap_or(1) - 1].to_vec())
    }
}

struct Arguments {
    /// The values of the `--buffer` flags.
    buffers: Vec<String>,
    /// How many work-items run.
    items: u64,
    integer: &'static str,
}

impl Arguments {
    fn value(&mut self, group: GroupKind, first: &Parameter) -> String {
        let Some(param) = &first.live else {
            return "_".to_owned();
        };
        // At `-O0` every pointer is to bytes.
        let (space, pointee) = match param.kind {
            ParamKind::Pointer { space, pointee } => {
                (space, pointee.filter(|&it| it != Scalar::I8))
            }
            _ => (Space::Private, None),
        };
        let element = pointee.map_or("c128".to_owned(), |it| it.to_string());
        match (group, param.kind) {
            (GroupKind::Stream, _) => "stream".to_owned(),
            (GroupKind::Accessor { dimensions }, _) => {
                format!(
                    "{{accessor: {}}}",
                    self.buffer(&element, &self.accessor_shape(dimensions))
                )
            }
            (GroupKind::LocalAccessor { dimensions }, _) => {
                format!(
                    "{{local_accessor: {{type: {element}, shape: {:?}}}}}",
                    self.accessor_shape(dimensions)
                )
            }
            (_, ParamKind::Pointer { .. }) if space == Space::Local => {
                format!("{{local: {LOCAL_BYTES}}}")
            }
            (_, ParamKind::Pointer { .. }) => self.pointer(pointee),
            (_, ParamKind::Scalar(scalar)) => self.number(scalar).to_owned(),
            (_, ParamKind::Opaque) => "null".to_owned(),
            (_, ParamKind::Aggregate) => {
                let leaves = param.leaves.iter().map(|leaf| match leaf.kind {
                    LeafKind::Scalar(scalar) => self.number(scalar).to_owned(),
                    LeafKind::Pointer => self.pointer(None),
                    LeafKind::Bytes(_) => "_".to_owned(),
                });
                format!("[{}]", leaves.collect::<Vec<_>>().join(", "))
            }
        }
    }

    fn number(&self, scalar: Scalar) -> &'static str {
        match scalar {
            Scalar::Bool => "true",
            Scalar::F16 | Scalar::BF16 | Scalar::F32 | Scalar::F64 => "1.0",
            Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64 => self.integer,
        }
    }

    fn accessor_shape(&self, dimensions: usize) -> Vec<u64> {
        match SHAPES[dimensions - 1] {
            [items] => vec![self.items.max(*items)],
            shape => shape.to_vec(),
        }
    }

    fn pointer(&mut self, pointee: Option<Scalar>) -> String {
        let elements = self
            .items
            .max(SHAPES[0][0])
            .saturating_mul(ELEMENTS_PER_ITEM);
        match pointee {
            Some(scalar) => self.buffer(&scalar.to_string(), &[elements]),
            None => self.buffer("u8", &[elements.saturating_mul(LARGEST_ELEMENT)]),
        }
    }

    /// Adds a buffer of zeros, and gives its name.
    fn buffer(&mut self, element: &str, sizes: &[u64]) -> String {
        let name = format!("b{}", self.buffers.len());
        self.buffers
            .push(format!("{name}={element}:{}", shape(sizes)));
        name
    }
}

pub fn shape(sizes: &[u64]) -> String {
    sizes
        .iter()
        .map(u64::to_string)
        .collect::<Vec<_>>()
        .join("x")
}

fn path_word(path: &Path) -> String {
    let path = path.to_string_lossy();
    let looks_like_a_flag = path.starts_with('-') && path != "-";
    shell_word(&format!(
        "{}{path}",
        if looks_like_a_flag { "./" } else { "" }
    ))
}
