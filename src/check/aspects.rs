//! Finds the kernels that need a denied aspect, and for a float type, why.

use super::images::Subject;
use super::{Finding, Rule};
use crate::image::{Aspect, DEVICE_REQUIREMENTS, Image, Kernel, demangle};
use crate::spirv::{self, Frame, Scalar};

pub(super) fn check(subject: &Subject, denied: &[Aspect]) -> spirv::Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for &aspect in denied {
        let is_listed = subject.properties.requirements.aspects.contains(&aspect);
        let mut bystanders = Vec::new();
        // Older compilers and bare modules list no requirements, so there the code decides.
        if is_listed || !lists_requirements(subject.image) {
            for &kernel in &subject.kernels {
                match float_use(subject, kernel, aspect)? {
                    Some(finding) => findings.push(finding),
                    None => bystanders.push(kernel),
                }
            }
        }
        if is_listed && (!bystanders.is_empty() || subject.kernels.is_empty()) {
            let fix = if bystanders.len() < subject.kernels.len() {
                "another kernel of the image needs it; link with \
                 `-fsycl-device-code-split=per_kernel` to part them"
            } else {
                "remove the feature, or the `sycl::device_has` that asks for it; or `--exclude` \
                 kernels that are only launched after `device::has`"
            };
            findings.push(
                Finding::new(
                    Rule::DeniedAspect,
                    format!("its image requires {aspect}"),
                    fix,
                )
                .for_kernels(bystanders),
            );
        }
    }
    Ok(findings)
}

fn lists_requirements(image: &Image) -> bool {
    let sets = image.property_sets().unwrap_or_default();
    sets.iter()
        .any(|set| set.name.as_str() == DEVICE_REQUIREMENTS)
}

fn float_use(subject: &Subject, kernel: &Kernel, aspect: Aspect) -> spirv::Result<Option<Finding>> {
    let (float, name, fix) = match aspect {
        Aspect::FP64 => (
            Scalar::F64,
            "double",
            "use `float`: look for a literal without its `f`, or a `double` overload",
        ),
        Aspect::FP16 => (Scalar::F16, "half", "use `float`"),
        _ => return Ok(None),
    };
    let Some(module) = &subject.module else {
        return Ok(None);
    };
    let frames = module.calls_to_float(kernel.symbol(), float)?;
    let Some(last) = frames.last() else {
        return Ok(None);
    };
    let hint = if last.place.is_none() {
        "; compile with `-g` to see the line and the inlined calls"
    } else {
        ""
    };
    let mut finding = Finding::new(
        Rule::DeniedAspect,
        format!("it uses `{name}`, which needs {aspect}"),
        format!("{fix}{hint}"),
    );
    finding.call_chain = frames
        .iter()
        .enumerate()
        .map(|(depth, frame)| frame_text(frame, (depth == 0).then_some(kernel)))
        .collect();
    Ok(Some(finding.for_kernels([kernel])))
}

fn frame_text(frame: &Frame, kernel: Option<&Kernel>) -> String {
    let name = match (kernel, &frame.function) {
        (Some(kernel), _) => kernel.short().to_owned(),
        (None, Some(symbol)) => demangle(symbol),
        (None, None) => "(unnamed)".to_owned(),
    };
    match &frame.place {
        Some(place) => format!("{name} at {place}"),
        None => name,
    }
}
