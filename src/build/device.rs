//! Chooses a device.

use super::{Error, Result};
use crate::opencl::{Device, DeviceKind};

/// The devices that `selector` names: an index, `cpu`, `gpu`, or part of a device's or platform's
/// name in any case. With no selector, all of them. GPUs come first, and there is at least one.
pub fn matching_devices<'a>(
    devices: &'a [Device],
    selector: Option<&str>,
) -> Result<Vec<&'a Device>> {
    let wanted = selector.unwrap_or_default().trim().to_lowercase();
    // A number that is no index may be part of a name, as in `--device 4090`, unless it is short.
    let index = wanted.parse::<u8>().ok().map(usize::from);
    let mut matching: Vec<_> = devices
        .iter()
        .filter(|device| match (&*wanted, index) {
            (_, Some(index)) => device.index() == index,
            ("cpu", _) => device.info().kind == DeviceKind::Cpu,
            ("gpu", _) => device.info().kind == DeviceKind::Gpu,
            ("pocl", _) => device.info().vendor() == crate::opencl::Vendor::Pocl,
            _ => [&device.info().name, &device.info().platform]
                .iter()
                .any(|name| name.to_lowercase().contains(&wanted)),
        })
        .collect();
    matching.sort_by_key(|device| device.info().kind != DeviceKind::Gpu);
    if matching.is_empty() {
        let listed: Vec<_> = devices
            .iter()
            .map(|device| format!("{}: {}", device.index(), device.info().name))
            .collect();
        return Err(Error::NoSuchDevice(format!(
            "no device matches `{}`\nhelp: choose by index, kind or name among\n  {}",
            selector.unwrap_or_default(),
            listed.join("\n  ")
        )));
    }
    Ok(matching)
}

/// The first of the [`matching_devices`] that `can_run` the kernels, else simply the first, where
/// building will say why it cannot. One that has no rival is not asked.
pub fn choose_device<'a>(
    devices: &'a [Device],
    selector: Option<&str>,
    can_run: impl Fn(&Device) -> Result<()>,
) -> Result<&'a Device> {
    let matching = matching_devices(devices, selector)?;
    let able = matching
        .iter()
        .find(|device| matching.len() == 1 || can_run(device).is_ok());
    Ok(able.unwrap_or(&matching[0]))
}
