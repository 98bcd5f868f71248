//! `offload devices`.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use anyhow::anyhow;
use bytesize::ByteSize;
use offload::build::{Route, route_of};
use offload::opencl::{self, DeviceInfo, DeviceKind};
use offload::text::escape;
use schemars::JsonSchema;
use serde::Serialize;

use crate::exit::Exit;
use crate::output::Format;
use crate::worker::{Received, Worker, describe_end};

/// How long the drivers may take to load.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    format: Format,
}

/// What `offload devices` reports.
#[derive(Serialize, JsonSchema)]
pub struct Report {
    /// Every device of every platform.
    devices: Vec<Listed>,
}

/// One device.
#[derive(Serialize, JsonSchema)]
struct Listed {
    /// What `--device` takes for it.
    index: usize,
    /// The route that SPIR-V takes to it under `--route auto`.
    route: Route,
    #[serde(flatten)]
    info: DeviceInfo,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let listed = |(index, info)| Listed {
        index,
        route: route_of(&info),
        info,
    };
    let report = Report {
        devices: survey()?.into_iter().enumerate().map(listed).collect(),
    };
    args.format.print(&report, |out| {
        report
            .devices
            .iter()
            .try_for_each(|device| describe(out, device))
    })?;
    Ok(Exit::Done)
}

/// The machine's devices, as a worker finds them.
pub fn survey() -> anyhow::Result<Vec<DeviceInfo>> {
    let mut worker = Worker::<Result<Vec<DeviceInfo>, String>>::fork(|sender| {
        let infos = opencl::devices()
            .map(|devices| devices.iter().map(|device| device.info().clone()).collect());
        sender.send(&infos.map_err(|error| error.to_string()));
    })?;
    let found = match worker.receive(Some(Instant::now() + PATIENCE))? {
        Received::Message(found) => found,
        Received::TimedOut => Err("the driver hung while it was loading".into()),
        Received::Ended(status) => Err(format!(
            "the driver {} while it was loading",
            describe_end(status)
        )),
    };
    found.map_err(|error| Exit::Device.because(anyhow!(error)))
}

fn describe(out: &mut dyn Write, Listed { index, route, info }: &Listed) -> io::Result<()> {
    let kind = match info.kind {
        DeviceKind::Cpu => "CPU",
        DeviceKind::Gpu => "GPU",
        DeviceKind::Other => "other",
    };
    let sub_groups = match info.sub_group_sizes[..] {
        [] => "sub-groups".into(),
        [size] => format!("sub-groups of {size}"),
        [least, .., most] => format!("sub-groups of {least} to {most}"),
    };
    let features = [
        ("SPIR-V", !info.spirv_versions.is_empty()),
        ("double", info.has("cl_khr_fp64")),
        ("half", info.has("cl_khr_fp16")),
        ("64-bit atomics", info.has("cl_khr_int64_base_atomics")),
        (
            &sub_groups,
            info.has("cl_khr_subgroups") || info.has("cl_intel_subgroups"),
        ),
        ("addresses in structs", info.addressable_memory().is_some()),
    ];
    let listing = |has| {
        features
            .iter()
            .filter(|feature| feature.1 == has)
            .map(|feature| feature.0)
            .collect::<Vec<_>>()
            .join(", ")
    };
    let (global, local) = (ByteSize(info.global_memory), ByteSize(info.local_memory));
    let rows = [
        (
            "platform",
            format!("{}, driver {}", info.platform, info.driver_version),
        ),
        ("route", route.to_string()),
        (
            "limits",
            format!(
                "{} compute units, {global}, {local} local, {} work-items a group",
                info.compute_units, info.max_group_size
            ),
        ),
        ("reports", listing(true)),
        ("lacks", listing(false)),
    ];
    writeln!(out, "{index}  {} ({kind})", escape(info.name.trim()))?;
    for (heading, text) in rows.iter().filter(|(_, text)| !text.is_empty()) {
        writeln!(out, "   {heading:<9} {}", escape(text))?;
    }
    Ok(())
}
