//! Writes part of an image as a SYCLBIN that keeps what its kernels need.

use super::properties::{
    ASSERT_USED, DEVICELIB_MASK, IMPLICIT_LOCAL_ARG, IMPORTED_SYMBOLS, KERNEL_PARAM_OPT,
};
use super::{Cause, Error, Format, Image, Property, PropertySet, Value};
use crate::container::property::{EXPORTED_SYMBOLS, KERNEL_NAMES};
use crate::container::syclbin;
use crate::spirv::Module;

/// A SYCLBIN of `code`, a slice of `image` to `kernels`, with their masks and the image's
/// constants, requirements and options.
pub fn write_syclbin(image: &Image, kernels: &[&str], code: &[u8]) -> Result<Vec<u8>, Error> {
    let by_kernel = [KERNEL_PARAM_OPT, ASSERT_USED, IMPLICIT_LOCAL_ARG];
    let others = image
        .property_sets()?
        .iter()
        .filter(|set| set.name != *KERNEL_NAMES);
    let sets = others.map(|set| {
        let is_by_kernel = by_kernel.contains(&set.name.as_str());
        let kept = set
            .properties
            .iter()
            .filter(|it| !is_by_kernel || kernels.contains(&it.key.as_str()));
        PropertySet {
            name: set.name.clone(),
            properties: kept.cloned().collect(),
        }
    });
    let mut sets: Vec<PropertySet> = sets.collect();
    if Format::of(code) == Format::Spirv {
        let module = Module::parse(code.to_vec()).map_err(|error| image.spirv_error(error))?;
        let (imports, exports) = (module.imports(), module.exports());
        retain(&mut sets, IMPORTED_SYMBOLS, |key| {
            imports.iter().any(|it| it == key)
        });
        retain(&mut sets, EXPORTED_SYMBOLS, |key| {
            exports.iter().any(|it| it == key)
        });
        retain(&mut sets, DEVICELIB_MASK, |_| {
            imports.iter().any(|it| it.starts_with("__devicelib_"))
        });
    }
    let names = kernels
        .iter()
        .map(|&kernel| Property::new(kernel, Value::Number(1)));
    sets.push(PropertySet {
        name: KERNEL_NAMES.into(),
        properties: names.collect(),
    });
    syclbin::write(&sets, &image.label, code).map_err(|name| image.error(Cause::Unspellable(name)))
}

fn retain(sets: &mut [PropertySet], name: &str, keep: impl Fn(&str) -> bool) {
    for set in sets.iter_mut().filter(|set| set.name == *name) {
        set.properties.retain(|property| keep(&property.key));
    }
}
