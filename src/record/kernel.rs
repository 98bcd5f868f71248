//! What the recorder works out about a kernel at its first launch.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;

use super::link::Halt;
use super::numbers::element_of;
use super::origin::{Origin, Part};
use super::protocol::{Form, Handle};
use crate::image::{self, DeviceGlobal, Format, Image, ParameterTable};
use crate::job::ElementType;
use crate::spirv::{self, Access, Module, Usage};

/// A kernel as the program created it.
pub(super) struct Created {
    pub program: Handle,
    pub symbol: String,
    /// Its name for people.
    pub short: String,
    pub part: Part,
    pub origin: Option<Origin>,
    /// What `part` was linked with.
    pub libraries: Vec<Part>,
}

/// Code that becomes one file of the recording.
pub(super) enum Unit {
    /// Linked, and yet to be sliced.
    Spirv(Arc<Image>, Arc<Module>),
    Native(Arc<Image>),
    Source(Bytes),
}

/// The units of one process, by their parts and the constants baked into them.
pub(super) type Units = HashMap<blake3::Hash, Arc<Unit>>;

/// A kernel as the job will launch it.
pub(super) struct Kernel {
    pub created: Created,
    pub unit_key: blake3::Hash,
    pub unit: Arc<Unit>,
    /// The parameters that the program sets. OpenCL C has no table.
    pub launched: Option<ParameterTable>,
    /// Those that the job lists. They differ when SPIR-V stands in for a native image.
    pub listed: Option<ParameterTable>,
    /// Known for SPIR-V only.
    pub analysis: Option<(Access, Usage)>,
    /// The kinds of float that it may compute.
    pub floats: Vec<ElementType>,
    /// The most that its code adds to the recording.
    pub code_bytes: usize,
}

impl From<image::Error> for Halt {
    fn from(error: image::Error) -> Self {
        Self::Unrecordable(error.to_string())
    }
}

impl From<spirv::Error> for Halt {
    fn from(error: spirv::Error) -> Self {
        Self::Unrecordable(error.to_string())
    }
}

impl Kernel {
    pub fn new(created: Created, units: &mut Units) -> Result<Self, Halt> {
        let symbol = created.symbol.clone();
        let launched = match &created.origin {
            Some(origin) if created.part.form == Form::Native => {
                Some(ParameterTable::of(&origin.image, &symbol)?)
            }
            _ => None,
        };
        let stand_in = launched
            .as_ref()
            .and_then(|table| portable_image(&created, table));
        let unit_key = unit_key(&created, stand_in.as_ref().map(|(image, _)| &**image));
        let unit = match units.get(&unit_key) {
            Some(unit) => Arc::clone(unit),
            None => Arc::new(unit(&created, stand_in)?),
        };
        units.insert(unit_key, Arc::clone(&unit));
        let mut kernel = Self {
            code_bytes: created.part.code.len(),
            created,
            unit_key,
            unit: Arc::clone(&unit),
            listed: launched.clone(),
            launched,
            analysis: None,
            floats: vec![ElementType::F16, ElementType::F32, ElementType::F64],
        };
        if let Unit::Spirv(image, module) = &*unit {
            kernel.analyse(image, &module.slice(&[&symbol])?)?;
        }
        Ok(kernel)
    }

    fn analyse(&mut self, image: &Image, slice: &Module) -> Result<(), Halt> {
        let symbol = &self.created.symbol;
        let table = ParameterTable::in_module(image, slice, symbol)?;
        self.launched.get_or_insert_with(|| table.clone());
        self.listed = Some(table);
        self.analysis = Some((slice.access(symbol)?, slice.usage(symbol)?));
        let scalars = slice
            .globals()
            .filter_map(|global| slice.ty(global.result()?).ok()?.scalar());
        self.floats = scalars
            .map(element_of)
            .filter(|element| element.is_float())
            .collect();
        self.code_bytes = slice.bytes().len();
        Ok(())
    }

    /// Whether `test` holds for its access to memory. Without an analysis, anything may.
    pub fn may(&self, test: impl FnOnce(&Access) -> bool) -> bool {
        self.analysis
            .as_ref()
            .is_none_or(|(access, _)| test(access))
    }

    /// The `device_global` variables that it may use.
    pub fn globals(&self) -> Result<Vec<DeviceGlobal>, Halt> {
        let (Unit::Spirv(image, _) | Unit::Native(image)) = &*self.unit else {
            return Ok(Vec::new());
        };
        let is_used = |global: &&DeviceGlobal| match &self.analysis {
            Some((_, usage)) => usage
                .globals
                .iter()
                .any(|used| used.host_name.as_deref() == Some(&global.key)),
            None => memchr::memmem::find(&self.created.part.code, global.key.as_bytes()).is_some(),
        };
        Ok(image
            .properties()?
            .device_globals
            .iter()
            .filter(is_used)
            .cloned()
            .collect())
    }

    /// The build options that can change its results, and that its image does not bring along.
    pub fn options(&self) -> Option<String> {
        const IMPLIED: [&str; 4] = [
            "-cl-intel-",
            "-cl-opt-disable",
            "-cl-kernel-arg-info",
            "-cl-fp32-correctly-",
        ];
        let kept = |option: &&str| match &*self.unit {
            Unit::Source(_) => true,
            Unit::Spirv(image, _) | Unit::Native(image) => {
                let is_implied = IMPLIED.iter().any(|start| option.starts_with(start))
                    || image.compile_options().contains(option);
                option.starts_with("-cl-") && !is_implied
            }
        };
        let options: Vec<_> = self
            .created
            .part
            .options
            .split_whitespace()
            .filter(kept)
            .collect();
        (!options.is_empty()).then(|| options.join(" "))
    }
}

/// A SPIR-V image, and its module with the imports linked.
type Linked = (Arc<Image>, Arc<Module>);

/// SPIR-V for a native kernel, which replays on any device, if it needs no other argument and its
/// imports can be found.
fn portable_image(created: &Created, native: &ParameterTable) -> Option<Linked> {
    let origin = created.origin.as_ref()?;
    let takes_the_same = |image: &&Arc<Image>| {
        let Ok(table) = ParameterTable::of(image, &created.symbol) else {
            return false;
        };
        let mut pairs = table.listed().iter().zip(&native.parameters);
        table.parameters.len() == native.parameters.len()
            && pairs.all(|(own, given)| own.live.is_none() || given.live.is_some())
    };
    let link = |image: &Arc<Image>| {
        let module = origin.catalog.module(image).ok()?;
        let listed = &image.properties().ok()?.imports;
        let left = module.usage(&created.symbol).ok()?.imports;
        let is_whole = !listed
            .iter()
            .any(|import| left.iter().any(|left| **left == **import));
        is_whole.then(|| (Arc::clone(image), module))
    };
    let images = origin.kernel(&created.symbol)?.images().iter();
    images
        .filter(|image| image.format() == Format::Spirv)
        .filter(takes_the_same)
        .find_map(link)
}

/// A job sets constants by name, so those of a bare module have to be baked in.
fn bakes_constants(created: &Created) -> bool {
    let properties = created
        .origin
        .as_ref()
        .and_then(|origin| origin.image.properties().ok());
    properties.is_some_and(|properties| properties.spec_constants.is_empty())
}

fn unit_key(created: &Created, stand_in: Option<&Image>) -> blake3::Hash {
    let baked = bakes_constants(created).then_some(&created.part.constants);
    let libraries: Vec<_> = created
        .libraries
        .iter()
        .map(|part| (part.hash, &part.constants))
        .collect();
    let description = (
        created.part.hash,
        stand_in.map(Image::index),
        baked,
        libraries,
    );
    blake3::hash(format!("{description:?}").as_bytes())
}

fn unit(created: &Created, stand_in: Option<Linked>) -> Result<Unit, Halt> {
    if let Some((image, module)) = stand_in {
        return Ok(Unit::Spirv(image, module));
    }
    let image = created
        .origin
        .as_ref()
        .map(|origin| Arc::clone(&origin.image));
    let links_spirv = created
        .libraries
        .iter()
        .all(|part| part.form == Form::Spirv);
    match (created.part.form, image, &created.libraries[..]) {
        (Form::Source, _, []) => Ok(Unit::Source(created.part.code.clone())),
        (Form::Native, Some(image), []) => Ok(Unit::Native(image)),
        (Form::Spirv, Some(image), libraries) if links_spirv => {
            let module = if bakes_constants(created) {
                baked(&created.part)?
            } else {
                image.module()?
            };
            let libraries = libraries.iter().map(baked).collect::<Result<Vec<_>, _>>()?;
            Ok(Unit::Spirv(
                image,
                module.link(&Vec::from_iter(&libraries))?.into(),
            ))
        }
        (_, _, []) => Err(Halt::Unrecordable(
            "its program is in a format that only its driver reads".into(),
        )),
        _ => Err(Halt::Unrecordable(
            "its program is linked from parts that are not all SPIR-V".into(),
        )),
    }
}

fn baked(part: &Part) -> spirv::Result<Module> {
    let module = Module::parse(part.code.clone())?;
    let values: Vec<_> = part
        .constants
        .iter()
        .map(|(id, value)| (*id, &value[..]))
        .collect();
    if values.is_empty() {
        Ok(module)
    } else {
        module.specialize(&values)
    }
}
