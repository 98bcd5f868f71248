//! Chooses a device.

use super::{Error, Result};
use crate::opencl::{DeviceInfo, DeviceKind, Vendor};

/// The index of the device to use.
///
/// `selector` is an index, `cpu`, `gpu`, or part of a device's or platform's name in any case. Of
/// the devices that it allows, GPUs first, this takes the first that `can_run` the kernels, or else
/// simply the first, where building will say why it cannot. One that has no rival is not asked.
pub fn choose_device(
    devices: &[DeviceInfo],
    selector: Option<&str>,
    can_run: impl Fn(&DeviceInfo) -> bool,
) -> Result<usize> {
    let selector = selector.unwrap_or_default();
    let wanted = selector.trim().to_lowercase();
    let mut allowed: Vec<_> = (0..devices.len())
        .filter(|&index| matches(&wanted, index, &devices[index]))
        .collect();
    allowed.sort_by_key(|&index| devices[index].kind != DeviceKind::Gpu);
    let able = allowed
        .iter()
        .find(|&&index| allowed.len() == 1 || can_run(&devices[index]));
    able.or(allowed.first()).copied().ok_or_else(|| {
        let listed = devices
            .iter()
            .enumerate()
            .map(|(index, device)| format!("\n  {index}: {}", device.name));
        Error::NoSuchDevice(format!(
            "no device matches `{selector}`\nhelp: choose by index, kind or name among{}",
            String::from_iter(listed)
        ))
    })
}

fn matches(wanted: &str, index: usize, device: &DeviceInfo) -> bool {
    // A longer number is part of a name, as in `--device 4090`.
    if let Ok(number) = wanted.parse::<u8>() {
        return usize::from(number) == index;
    }
    match wanted {
        "cpu" => device.kind == DeviceKind::Cpu,
        "gpu" => device.kind == DeviceKind::Gpu,
        // Its platform's name is spelt out.
        "pocl" => device.vendor() == Vendor::Pocl,
        _ => [&device.name, &device.platform]
            .iter()
            .any(|name| name.to_lowercase().contains(wanted)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose(selector: Option<&str>, unable: &str) -> Option<usize> {
        let devices = [
            ("Xeon", DeviceKind::Cpu),
            ("Arc A770", DeviceKind::Gpu),
            ("RTX 4090", DeviceKind::Gpu),
        ];
        let devices = devices.map(|(name, kind)| DeviceInfo {
            name: name.into(),
            kind,
            ..DeviceInfo::default()
        });
        choose_device(&devices, selector, |device| !unable.contains(&device.name)).ok()
    }

    #[test]
    fn the_default_is_the_first_able_gpu_then_any_able_device() {
        assert_eq!(choose(None, ""), Some(1));
        assert_eq!(choose(None, "Arc A770"), Some(2));
        assert_eq!(choose(None, "Arc A770, RTX 4090"), Some(0));
    }

    #[test]
    fn a_selector_is_an_index_a_kind_or_part_of_a_name() {
        let chosen = ["0", "CPU", "gpu", "rtx", "4090", "7", "fpga"]
            .map(|selector| choose(Some(selector), ""));
        assert_eq!(
            chosen,
            [Some(0), Some(0), Some(1), Some(2), Some(2), None, None]
        );
    }
}
