//! SYCLBIN: modules that each have property sets, and code for one or more targets.
//!
//! Version 1 is the image of an OffloadBinary: a header, a table of modules, a table of IR and
//! native code, property text, and the code. Version 2 makes each part an entry of its own.

use rustc_hash::FxHashMap;

use super::offload_binary::{self, Entry};
use super::property::{self, KERNEL_NAMES, Property, PropertySet, Value, in_set};
use super::{Code, Label, Packed, PropertySource, Walk, target_of};
use crate::host::{Problem, Region, Result, Str};

pub(super) const MAGIC: &[u8] = b"IBYS";

const HEADER: &str = "the SYCLBIN header";
const MODULE: &str = "a SYCLBIN module's header";
const PROPERTIES: &str = "the SYCLBIN properties";
const CODE: &str = "the code";
const HEADER_SIZE: u64 = 56;
const ROW_SIZE: u64 = 32;
const IMAGE_KIND: u16 = 6;
const OFFLOAD_KIND: u16 = 8;
const GLOBAL_SET: &str = "SYCLBIN/global metadata";
const IR_SET: &str = "SYCLBIN/ir module metadata";
const NATIVE_SET: &str = "SYCLBIN/native device code image metadata";
/// Keys of our own, since options can change a kernel's results and the format has no place for them.
const COMPILE_OPTIONS: &str = "offload/compile options";
const LINK_OPTIONS: &str = "offload/link options";
const STATE_INPUT: u32 = 0;
const IR_TYPE_SPIRV: u32 = 0;

/// The tables of a version 1 file.
struct Body<'a> {
    ir: Region<'a>,
    native: Region<'a>,
    text: Region<'a>,
    code: Region<'a>,
}

/// Reads a version 1 body, and gives its length.
pub(super) fn read(file: Region, walk: &mut Walk) -> Result<u64> {
    let header = file.slice(0, HEADER_SIZE, HEADER)?;
    let version = header.u32(4, HEADER)?;
    if version != 1 {
        return Err(header.error(4, HEADER, Problem::Version(version.into())));
    }
    let mut at = HEADER_SIZE;
    let mut next = |len: u64, what| {
        let table = file.slice(at.next_multiple_of(8), len, what)?;
        at = at.next_multiple_of(8) + len;
        Ok(table)
    };
    let rows = |at| Ok(u64::from(header.u32(at, HEADER)?) * ROW_SIZE);
    let modules = next(rows(8)?, "the SYCLBIN modules")?;
    let body = Body {
        ir: next(rows(12)?, "the SYCLBIN IR headers")?,
        native: next(rows(16)?, "the SYCLBIN native headers")?,
        text: next(header.u64(24, HEADER)?, PROPERTIES)?,
        code: next(header.u64(32, HEADER)?, "the SYCLBIN code")?,
    };
    walk.past_damage(|_| {
        property::parse_text(header.extent(40, body.text, PROPERTIES)?).map(drop)
    })?;
    for module in modules.table::<{ ROW_SIZE as usize }>(0, modules.len() / ROW_SIZE, MODULE)? {
        walk.past_damage(|walk| body.read_module(module, walk))?;
    }
    Ok(at)
}

impl Body<'_> {
    fn read_module(&self, module: Region, walk: &mut Walk) -> Result<()> {
        for (at, table) in [(16, self.ir), (24, self.native)] {
            let (count, first) = (module.u32(at, MODULE)?, module.u32(at + 4, MODULE)?);
            if count == 0 {
                continue;
            }
            let first = u64::from(first) * ROW_SIZE;
            for row in table.table::<{ ROW_SIZE as usize }>(first, count.into(), MODULE)? {
                let parts = [
                    module.extent(0, self.text, PROPERTIES),
                    row.extent(0, self.text, PROPERTIES),
                    row.extent(16, self.code, CODE),
                ];
                parts
                    .iter()
                    .flatten()
                    .try_for_each(|part| walk.visit(*part))?;
                let [module, own, code] = parts;
                let label = module.and_then(|text| module_label(text, Label::default()));
                walk.image(label.and_then(|label| image(label, own?, code?)))?;
            }
        }
        Ok(())
    }
}

/// `label` with a module's property text, and the kernels that it names.
pub(super) fn module_label(text: Region, label: Label) -> Result<Label> {
    let sets = property::parse_text(text)?;
    let names = || {
        in_set(&sets, KERNEL_NAMES)
            .map(|it| it.key.clone())
            .collect()
    };
    Ok(Label {
        kernels: sets.iter().any(|set| set.name == *KERNEL_NAMES).then(names),
        properties: PropertySource::Text(text.to_span()),
        ..label
    })
}

/// An image of a module, with the target that its own property text gives.
fn image(label: Label, text: Region, code: Region) -> Result<Packed> {
    let sets = property::parse_text(text)?;
    let own = || in_set(&sets, IR_SET).chain(in_set(&sets, NATIVE_SET));
    let get = |key: &str| own().find(|it| it.key == *key).map(|it| &it.value);
    let target = get("target")
        .and_then(Value::bytes)
        .and_then(|it| target_of(Region::new(it)));
    let arch = get("arch")
        .and_then(Value::text)
        .filter(|arch| !arch.is_empty());
    Ok(Packed {
        code: Code::detect(code)?,
        label: Label {
            target: target.or(label.target),
            arch: arch.or(label.arch),
            compile_options: get(COMPILE_OPTIONS)
                .and_then(Value::text)
                .unwrap_or(label.compile_options),
            link_options: get(LINK_OPTIONS)
                .and_then(Value::text)
                .unwrap_or(label.link_options),
            ..label
        },
    })
}

/// The entries of a version 2 file.
#[derive(Default)]
pub(super) struct Parts<'a> {
    modules: FxHashMap<&'a [u8], Region<'a>>,
    code: Vec<Entry<'a>>,
}

impl<'a> Parts<'a> {
    pub fn add(&mut self, entry: Entry<'a>) {
        match entry.get("role").map(Region::bytes) {
            Some(b"am_metadata") => _ = self.modules.insert(module_index(&entry), entry.image),
            Some(b"ir" | b"native") => self.code.push(entry),
            _ => {}
        }
    }

    pub fn read(&self, walk: &mut Walk) -> Result<()> {
        for entry in &self.code {
            let module = self.modules.get(module_index(entry)).copied();
            module
                .into_iter()
                .chain([entry.image])
                .try_for_each(|part| walk.visit(part))?;
            walk.image(Self::read_code(module, entry))?;
        }
        Ok(())
    }

    fn read_code(module: Option<Region>, entry: &Entry) -> Result<Packed> {
        let orphan = || {
            entry
                .image
                .error(0, "the code", "its SYCLBIN module is missing")
        };
        let module = module.ok_or_else(orphan)?;
        let text = entry
            .image
            .slice(8, entry.image.u64(0, PROPERTIES)?, PROPERTIES)?;
        let code = entry.image.rest(8 + text.len(), "the code")?;
        image(module_label(module, entry.label()?)?, text, code)
    }
}

fn module_index<'a>(entry: &Entry<'a>) -> &'a [u8] {
    entry.get("am_index").map_or(b"0", Region::bytes)
}

/// A version 1 file of one module, or the name that property text has no way to spell.
pub(crate) fn write(
    sets: &[PropertySet],
    label: &Label,
    code: &[u8],
) -> std::result::Result<Vec<u8>, Str> {
    let set = |name: &str, properties| {
        [PropertySet {
            name: name.into(),
            properties,
        }]
    };
    let global = set(
        GLOBAL_SET,
        vec![Property::new("state", Value::Number(STATE_INPUT))],
    );
    let own = set(IR_SET, ir_properties(label));
    let mut text = Vec::new();
    let mut append = |sets| {
        let start = text.len() as u64;
        text.extend(property::write_text(sets)?.bytes());
        Ok::<_, Str>([start, text.len() as u64 - start])
    };
    let (global, module, own) = (append(&global)?, append(sets)?, append(&own)?);
    let (one_module_and_one_ir, no_native, first_ir) = (1 | 1 << 32, 0, 1);
    let tables = [
        [one_module_and_one_ir, no_native],
        [text.len() as u64, code.len() as u64],
        global,
        module,
        [first_ir, no_native],
        own,
        [0, code.len() as u64],
    ];
    let mut body = [MAGIC, &1u32.to_le_bytes()].concat();
    body.extend(
        tables
            .as_flattened()
            .iter()
            .flat_map(|word| word.to_le_bytes()),
    );
    body.extend(text);
    body.resize(body.len().next_multiple_of(8), 0);
    body.extend(code);
    Ok(offload_binary::write(IMAGE_KIND, OFFLOAD_KIND, &body))
}

fn ir_properties(label: &Label) -> Vec<Property> {
    let triple = format!(
        "{}-unknown-unknown",
        label.target.as_deref().unwrap_or("spir64")
    );
    let texts = [
        ("target", triple.as_str()),
        (COMPILE_OPTIONS, &label.compile_options),
        (LINK_OPTIONS, &label.link_options),
    ];
    let texts = texts.into_iter().filter(|(_, text)| !text.is_empty());
    let texts = texts.map(|(key, text)| Property::new(key, Value::from_bytes(text.to_owned())));
    [Property::new("type", Value::Number(IR_TYPE_SPIRV))]
        .into_iter()
        .chain(texts)
        .collect()
}
