//! From the options that an image carries to those that a driver is given.

use super::{Result, Route};
use crate::image::{Image, Properties};
use crate::opencl::{DeviceInfo, Vendor};

const CORRECTLY_ROUNDED: &str = "-cl-fp32-correctly-rounded-divide-sqrt";
const UNOPTIMISED: &str = "-cl-opt-disable";
const REGISTER_MODE: &str = "-ftarget-register-alloc-mode=";
const COMPILE_FAST: &str = "-ftarget-compile-fast";

/// How the options start that only Intel's GPU compiler knows. Other drivers reject them.
const INTEL_GPU_ONLY: [&str; 7] = [
    "-ze-",
    "-vc-",
    "-cl-intel-",
    "-igc_opts",
    "-doubleGRF",
    "-disable-finalizer-msg",
    "-ftarget-",
];

/// The options with which DPC++ would build an image. Its cache keys hold every space of them.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct DpcppOptions {
    pub compile: String,
    pub link: String,
}

impl DpcppOptions {
    pub fn of(image: &Image, device: &DeviceInfo) -> Result<Self> {
        let compile = compile_options(image.compile_options(), image.properties()?, device);
        Ok(Self {
            compile: from_environment("COMPILE", compile),
            link: from_environment("LINK", image.link_options().into()),
        })
    }

    /// Those that mean something to `device` on `route`, for one call that compiles and links.
    pub fn for_driver(&self, device: &DeviceInfo, route: Route) -> String {
        let keeps = |option: &&str| match *option {
            CORRECTLY_ROUNDED => device.correctly_rounded_divide_sqrt,
            // Generated source has no lines worth debugging, and it relies on the optimiser.
            "-g" | UNOPTIMISED => route != Route::Source,
            _ => {
                device.vendor() == Vendor::IntelGpu
                    || !INTEL_GPU_ONLY.iter().any(|start| option.starts_with(start))
            }
        };
        let both = format!("{} {}", self.compile, self.link);
        split(&both)
            .into_iter()
            .filter(keeps)
            .collect::<Vec<_>>()
            .join(" ")
    }
}

fn compile_options(carried: &str, properties: &Properties, device: &DeviceInfo) -> String {
    let on_intel_gpu = device.vendor() == Vendor::IntelGpu;
    let mut options = carried.to_owned();
    if properties.esimd {
        append(&mut options, "-vc-codegen -disable-finalizer-msg");
    }
    append(&mut options, register_option(properties));
    if properties.opt_level == Some(0) {
        append(&mut options, UNOPTIMISED);
    }
    let rewrite = |option| match option {
        COMPILE_FAST if on_intel_gpu => "-igc_opts 'PartitionUnit=1,SubroutineThreshold=50000'",
        COMPILE_FAST => "",
        "-foffload-fp32-prec-sqrt" | "-foffload-fp32-prec-div" => CORRECTLY_ROUNDED,
        _ => match option.strip_prefix(REGISTER_MODE) {
            Some(mode) if on_intel_gpu && is_ponte_vecchio(device) => {
                mode.strip_prefix("pvc:").unwrap_or_default()
            }
            Some(_) => "",
            None => option,
        },
    };
    options
        .split(' ')
        .map(rewrite)
        .collect::<Vec<_>>()
        .join(" ")
}

fn register_option(properties: &Properties) -> &'static str {
    const AUTOMATIC: u32 = 0;
    const LARGE_MODE: u32 = 2;
    const LARGE_SIZE: u32 = 256;
    match (properties.register_alloc_mode, properties.grf_size) {
        (Some(LARGE_MODE), _) | (_, Some(LARGE_SIZE)) if properties.esimd => "-doubleGRF",
        (Some(LARGE_MODE), _) | (_, Some(LARGE_SIZE)) => "-ze-opt-large-register-file",
        (Some(AUTOMATIC), _) | (_, Some(AUTOMATIC)) => "-ze-intel-enable-auto-large-GRF-mode",
        _ => "",
    }
}

fn is_ponte_vecchio(device: &DeviceInfo) -> bool {
    device.name.contains("Data Center GPU Max")
}

/// Applies the variables by which DPC++'s users replace or add to the options of one `step`.
fn from_environment(step: &str, options: String) -> String {
    let mut options = std::env::var(format!("SYCL_PROGRAM_{step}_OPTIONS")).unwrap_or(options);
    if let Ok(more) = std::env::var(format!("SYCL_PROGRAM_APPEND_{step}_OPTIONS")) {
        append(&mut options, &more);
    }
    options
}

pub(super) fn append(options: &mut String, more: &str) {
    if !options.is_empty() && !more.is_empty() {
        options.push(' ');
    }
    options.push_str(more);
}

/// Splits before each `-` that starts a word outside quotes, so an option keeps its value.
fn split(options: &str) -> Vec<&str> {
    let mut starts = vec![0];
    let mut quote = None;
    for (at, c) in options.char_indices() {
        match (quote, c) {
            (None, '\'' | '"') => quote = Some(c),
            (None, '-') if options[..at].ends_with(char::is_whitespace) => starts.push(at),
            (Some(open), _) if open == c => quote = None,
            _ => {}
        }
    }
    starts.push(options.len());
    let pieces = starts
        .windows(2)
        .map(|piece| options[piece[0]..piece[1]].trim());
    pieces.filter(|piece| !piece.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::opencl::DeviceKind;

    const CARRIED: &str =
        "-g -ftarget-register-alloc-mode=pvc:-ze-intel-enable-auto-large-GRF-mode";

    fn intel(kind: DeviceKind, name: &str) -> DeviceInfo {
        DeviceInfo {
            platform: "Intel(R) OpenCL".into(),
            kind,
            name: name.into(),
            ..DeviceInfo::default()
        }
    }

    #[test]
    fn a_deleted_option_leaves_its_spaces() {
        let unoptimised = Properties {
            opt_level: Some(0),
            ..Properties::default()
        };
        let cpu = intel(DeviceKind::Cpu, "");
        assert_eq!(
            compile_options(CARRIED, &Properties::default(), &cpu),
            "-g "
        );
        assert_eq!(
            compile_options(CARRIED, &unoptimised, &cpu),
            "-g  -cl-opt-disable"
        );
    }

    #[test]
    fn ponte_vecchio_gets_its_register_mode() {
        let gpu = intel(DeviceKind::Gpu, "Intel(R) Data Center GPU Max 1550");
        let options = compile_options(CARRIED, &Properties::default(), &gpu);
        assert_eq!(options, "-g -ze-intel-enable-auto-large-GRF-mode");
    }

    #[test]
    fn gpu_options_reach_intel_gpus_alone() {
        let options = DpcppOptions {
            compile: "-ze-intel-greater-than-4GB-buffer-required -igc_opts 'a=1 -b' -g".into(),
            link: "-cl-fast-relaxed-math".into(),
        };
        let given = |kind, route| options.for_driver(&intel(kind, ""), route);
        assert_eq!(
            given(DeviceKind::Cpu, Route::Spirv),
            "-g -cl-fast-relaxed-math"
        );
        assert_eq!(
            given(DeviceKind::Cpu, Route::Source),
            "-cl-fast-relaxed-math"
        );
        assert_eq!(
            given(DeviceKind::Gpu, Route::Spirv),
            format!("{} {}", options.compile, options.link)
        );
    }
}
