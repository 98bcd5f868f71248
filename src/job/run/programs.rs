//! Chooses each kernel's image, checks the steps against it, and builds.

use std::sync::Arc;
use std::time::Instant;

use indexmap::IndexMap;

use super::{Options, Progress};
use crate::build::{Builder, Launchable, Origin, Request, Route};
use crate::job::bind::{Binding, Interface};
use crate::job::plan::{Code, Source, Variant};
use crate::job::syntax::unknown;
use crate::job::{Error, Interval, Plan, ProgramReport};
use crate::opencl::{Context, Kernel, Program};

/// A plan's kernels on one device. The lists have an item for each variant.
pub struct Programs {
    pub context: Context,
    pub binding: Binding,
    pub interfaces: Vec<Interface>,
    pub kernels: Vec<Kernel>,
    /// `None` for OpenCL C.
    pub launchables: Vec<Option<Launchable>>,
}

/// A program with the time at which its build began.
struct Listed(ProgramReport, Instant);

impl Programs {
    pub fn build(
        plan: &Plan,
        builder: &Builder,
        options: Options,
        progress: &Progress,
    ) -> Result<Self, Error> {
        let device = &builder.context().info().name;
        progress
            .state()
            .report
            .device
            .get_or_insert_with(|| device.clone());
        progress.enter(plan, device, true);

        let variants = &plan.kernels.variants;
        let mut sources = IndexMap::new();
        let (mut interfaces, mut requests, mut source_kernels) =
            (Vec::new(), Vec::new(), Vec::new());
        for variant in variants {
            let mut describe = || match &variant.code {
                Code::Image {
                    kernel,
                    index,
                    constants,
                } => {
                    let choice = builder.choose(plan.catalog(), kernel, *index)?;
                    let values = choice.values(constants)?;
                    let interface = Interface::of_choice(&choice, values.bytes())?;
                    requests.push(Request {
                        choice,
                        values,
                        options: variant.options.clone(),
                    });
                    Ok(interface)
                }
                // Only a built program can tell the parameters of OpenCL C.
                Code::Source(source) => {
                    source_kernels.push(source_kernel(builder, source, variant, &mut sources)?);
                    Interface::of_source(&variant.name, &source_kernels[source_kernels.len() - 1])
                }
            };
            interfaces.push(describe().map_err(|error: Error| error.at(variant.line))?);
        }
        let binding = Binding::new(plan, &interfaces)?;

        let (mut built, mut source_kernels) = (
            builder.kernels(&requests).into_iter(),
            source_kernels.into_iter(),
        );
        let (mut kernels, mut launchables) = (Vec::new(), Vec::new());
        for variant in variants {
            let launchable = matches!(variant.code, Code::Image { .. })
                .then(|| built.next())
                .flatten()
                .transpose();
            let launchable = launchable.map_err(|error| Error::from(error).at(variant.line))?;
            kernels.extend(
                launchable
                    .as_ref()
                    .map(|built| built.kernel().clone())
                    .or_else(|| source_kernels.next()),
            );
            launchables.push(launchable);
        }
        let listed = sources
            .into_values()
            .map(|(_, listed)| listed)
            .chain(listed(variants, &launchables));
        report(listed, options, progress);
        Ok(Self {
            context: builder.context().clone(),
            binding,
            interfaces,
            kernels,
            launchables,
        })
    }
}

fn source_kernel<'a>(
    builder: &Builder,
    source: &'a Source,
    variant: &'a Variant,
    built: &mut IndexMap<(&'a std::path::Path, &'a str), (Program, Listed)>,
) -> Result<Kernel, Error> {
    let key = (source.path.as_path(), variant.options.as_str());
    if !built.contains_key(&key) {
        let started = Instant::now();
        let program = builder.source(
            &source.text,
            &format!("-cl-kernel-arg-info {}", variant.options),
        )?;
        let build_ms = started.elapsed().as_secs_f64() * 1e3;
        let report = ProgramReport {
            kernels: Vec::new(),
            route: Route::Source,
            cache: Origin::Miss,
            build_ms,
        };
        built.insert(key, (program, Listed(report, started)));
    }
    let (program, Listed(report, _)) = &mut built[&key];
    let names = program.kernel_names()?;
    if !names.contains(&variant.name) {
        return Err(unknown("kernel", &variant.name, names.iter().map(String::as_str)).into());
    }
    report.kernels.push(variant.name.clone());
    Ok(program.kernel(&variant.name)?)
}

fn listed(
    variants: &[Variant],
    launchables: &[Option<Launchable>],
) -> impl Iterator<Item = Listed> + use<> {
    let mut programs = IndexMap::new();
    for (variant, launchable) in variants.iter().zip(launchables) {
        let Some(launchable) = launchable else {
            continue;
        };
        let built = launchable.program();
        let Listed(report, _) = programs.entry(Arc::as_ptr(built)).or_insert_with(|| {
            let (cache, build_ms, started) = if launchable.reused() {
                (Origin::Hit, 0.0, Instant::now())
            } else {
                (built.cache, built.build_ms, built.started)
            };
            Listed(
                ProgramReport {
                    kernels: Vec::new(),
                    route: built.route,
                    cache,
                    build_ms,
                },
                started,
            )
        });
        if !report.kernels.contains(&variant.name) {
            report.kernels.push(variant.name.clone());
        }
    }
    programs.into_values()
}

fn report(programs: impl Iterator<Item = Listed>, options: Options, progress: &Progress) {
    let mut state = progress.state();
    for Listed(program, started) in programs {
        if options.trace {
            let verb = if program.cache == Origin::Hit {
                "load"
            } else {
                "build"
            };
            let interval = Interval {
                name: format!("{verb} {}", program.kernels.join(", ")),
                track: format!("program {}", state.report.programs.len()),
                start_us: (started - progress.started).as_secs_f64() * 1e6,
                duration_us: program.build_ms * 1e3,
            };
            state.timeline.push(interval);
        }
        state.report.programs.push(program);
    }
}
