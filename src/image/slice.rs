//! Writes part of an image as a SYCLBIN that keeps what its kernels need.

use super::properties::{ASSERT_USED, IMPLICIT_LOCAL_ARG, KERNEL_PARAM_OPT};
use super::{Cause, Error, Image, Property, PropertySet, Value};
use crate::container::property::KERNEL_NAMES;
use crate::container::syclbin::{self, Module};

/// A SYCLBIN of `spirv`, a slice of `image` to `kernels`, with their masks and the image's
/// constants and requirements.
pub fn write_syclbin(image: &Image, kernels: &[&str], spirv: &[u8]) -> Result<Vec<u8>, Error> {
    let module = Module {
        sets: sets_for(image, kernels)?,
        target: image.target(),
        code: spirv,
    };
    syclbin::write(&[module]).map_err(|name| image.error(Cause::Unspellable(name)))
}

fn sets_for(image: &Image, kernels: &[&str]) -> Result<Vec<PropertySet>, Error> {
    let others = image
        .property_sets()?
        .iter()
        .filter(|set| set.name != *KERNEL_NAMES);
    let mut sets: Vec<PropertySet> = others.cloned().collect();
    for set in &mut sets {
        if [KERNEL_PARAM_OPT, ASSERT_USED, IMPLICIT_LOCAL_ARG].contains(&set.name.as_str()) {
            set.properties
                .retain(|it| kernels.contains(&it.key.as_str()));
        }
    }
    let names = kernels
        .iter()
        .map(|&kernel| Property::new(kernel, Value::Number(1)));
    sets.push(PropertySet {
        name: KERNEL_NAMES.into(),
        properties: names.collect(),
    });
    Ok(sets)
}
