//! `inspect`'s report for people.

use std::io::{Result, Write};

use bytesize::ByteSize;
use indexmap::IndexMap;
use offload::image::table::{WIDTH, columns, elide, wrap};
use offload::image::{demangle, variable_name};
use offload::text::{counted, escape};
use serde_json::Value as Json;

use super::detail::{Detail, Requirements};
use super::report::{File, ImageReport, KernelReport, Report};
use super::run_line::shape;

/// Sets that the lines for kernels and constants already show.
const SHOWN_ELSEWHERE: [&str; 4] = [
    "SYCL/kernel param opt",
    "SYCL/kernel names",
    "SYCL/specialization constants",
    "SYCL/specialization constants default values",
];
/// Sets that only list symbols.
const SYMBOL_SETS: [&str; 3] = [
    "SYCL/exported symbols",
    "SYCL/imported symbols",
    "SYCL/assert used",
];
/// How far a kernel's name is indented, to stand under its short name.
const NAME_INDENT: usize = 12;

pub fn write(out: &mut dyn Write, report: &Report) -> Result<()> {
    let files = report.files.iter().filter(|file| !file.targets.is_empty());
    for (at, file) in files.enumerate() {
        if at > 0 {
            writeln!(out)?;
        }
        write_totals(out, file)?;
        let images = file.images.as_deref().unwrap_or_default();
        if images
            .iter()
            .flat_map(|it| &it.kernels)
            .any(|it| it.detail.is_some())
        {
            write_details(out, images)?;
        } else {
            images
                .iter()
                .try_for_each(|image| write_image(out, image))?;
        }
    }
    Ok(())
}

fn write_totals(out: &mut dyn Write, file: &File) -> Result<()> {
    writeln!(out, "{}", escape(&file.path))?;
    for total in &file.targets {
        let mut parts = [
            counted(total.images, "image"),
            counted(total.kernels, "kernel"),
            ByteSize(total.size).to_string(),
        ];
        if total.compressed > 0 {
            parts[0] += &format!(" ({} compressed)", total.compressed);
        }
        write_field(out, total.target, &parts.join(", "))?;
    }
    Ok(())
}

/// `label: value`, wrapped.
fn write_field(out: &mut dyn Write, label: &str, value: &str) -> Result<()> {
    let text = escape(&format!("{label}: {value}")).into_owned();
    writeln!(out, "  {}", wrap(&text, WIDTH - 4).join("\n    "))
}

fn write_indented(out: &mut dyn Write, text: &str) -> Result<()> {
    text.lines().try_for_each(|line| writeln!(out, "  {line}"))
}

fn describe(image: &ImageReport) -> String {
    let parts = [
        Some(image.target.to_owned()),
        image.arch.map(str::to_owned),
        Some(image.format.to_string()),
        Some(ByteSize(image.size).to_string()),
        image.compression.map(|it| format!("{it}-compressed")),
        image.member.map(|it| format!("in {it}")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn write_image(out: &mut dyn Write, image: &ImageReport) -> Result<()> {
    let heading = format!("image {}: {}", image.index, describe(image));
    writeln!(
        out,
        "\n{}",
        wrap(&escape(&heading), WIDTH - 4).join("\n    ")
    )?;
    for (label, options) in [
        ("compile options", image.compile_options),
        ("link options", image.link_options),
    ] {
        if !options.trim().is_empty() {
            write_field(out, label, options.trim())?;
        }
    }
    for (set, properties) in image
        .properties
        .iter()
        .filter(|(set, _)| !SHOWN_ELSEWHERE.contains(set))
    {
        let items: Vec<String> = properties
            .iter()
            .filter_map(|(key, value)| property_text(set, key, value))
            .collect();
        let is_known = set.starts_with("SYCL/");
        if !items.is_empty() || !is_known {
            write_field(out, set.trim_start_matches("SYCL/"), &items.join(", "))?;
        }
    }
    write_constants(out, image)?;
    if image.kernels.is_empty() {
        return writeln!(out, "  no kernels");
    }
    write_kernels(out, &image.kernels)
}

fn property_text(set: &str, key: &str, value: &Json) -> Option<String> {
    if value.as_array().is_some_and(Vec::is_empty) {
        return None;
    }
    Some(match set {
        _ if SYMBOL_SETS.contains(&set) => demangle(key),
        "SYCL/device globals" => format!("{} = {}", variable_name(key), plain(value)),
        _ => format!("{key} = {}", plain(value)),
    })
}

/// JSON without its quotes.
fn plain(value: &Json) -> String {
    match value {
        Json::String(text) => text.clone(),
        Json::Array(items) => format!(
            "[{}]",
            items.iter().map(plain).collect::<Vec<_>>().join(", ")
        ),
        Json::Object(fields) => {
            let fields: Vec<_> = fields
                .iter()
                .map(|(key, value)| format!("{key}: {}", plain(value)))
                .collect();
            format!("{{{}}}", fields.join(", "))
        }
        other => other.to_string(),
    }
}

fn write_constants(out: &mut dyn Write, image: &ImageReport) -> Result<()> {
    image.spec_constants.iter().try_for_each(|constant| {
        let value = match &constant.r#type {
            Some(ty) => format!("{} ({ty})", plain(&constant.default)),
            None => format!("bytes {} (no SPIR-V gives the type)", constant.bytes),
        };
        write_field(out, "constant", &format!("{} = {value}", constant.name))
    })
}

fn write_kernels(out: &mut dyn Write, kernels: &[KernelReport]) -> Result<()> {
    let rows = kernels.iter().map(|kernel| {
        let count = kernel
            .param_count
            .map(|count| count.to_string())
            .unwrap_or_default();
        [
            kernel.id.clone(),
            escape(kernel.short).into_owned(),
            count,
            runs(&kernel.eliminated),
        ]
    });
    let table = columns(
        ["id", "kernel", " parameters", "eliminated"],
        rows.collect(),
    );
    // A row that wraps goes on in lines that start with a space.
    let mut lines = table.lines().peekable();
    write_indented(out, lines.next().unwrap_or_default())?;
    for kernel in kernels {
        write_indented(out, lines.next().unwrap_or_default())?;
        while let Some(line) = lines.next_if(|line| line.starts_with(' ')) {
            write_indented(out, line)?;
        }
        if kernel.name != kernel.short {
            let name = elide(kernel.name, WIDTH);
            writeln!(
                out,
                "{:NAME_INDENT$}{}",
                "",
                elide(&escape(&name), WIDTH - NAME_INDENT)
            )?;
        }
    }
    Ok(())
}

/// Numbers in order, such as `0, 2-5`.
fn runs(numbers: &[usize]) -> String {
    let runs = numbers.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, _, .., last] => format!("{first}-{last}"),
        _ => run
            .iter()
            .map(usize::to_string)
            .collect::<Vec<_>>()
            .join(", "),
    });
    runs.collect::<Vec<_>>().join(", ")
}

/// Each kernel once, as it is in the first of its images that says the most.
fn write_details(out: &mut dyn Write, images: &[ImageReport]) -> Result<()> {
    let mut by_symbol: IndexMap<&str, Vec<(&ImageReport, &KernelReport, &Detail)>> =
        IndexMap::new();
    for image in images {
        for kernel in &image.kernels {
            by_symbol
                .entry(kernel.symbol)
                .or_default()
                .extend(kernel.detail.as_ref().map(|it| (image, kernel, it)));
        }
    }
    for mut places in by_symbol.into_values() {
        places.sort_by_key(|(image, _, detail)| {
            (
                image.format != offload::image::Format::Spirv,
                detail.run.is_none(),
            )
        });
        let (image, kernel, detail) = places[0];
        writeln!(out, "\nkernel {} ({})", escape(kernel.short), kernel.id)?;
        write_field(out, "name", kernel.name)?;
        write_field(out, "symbol", kernel.symbol)?;
        write_field(out, &format!("image {}", image.index), &describe(image))?;
        let mut others: Vec<usize> = places[1..].iter().map(|(image, ..)| image.index).collect();
        others.sort_unstable();
        if !others.is_empty() {
            write_field(out, "also in images", &runs(&others))?;
        }
        write_field(out, "requires", &requirements_text(&detail.requirements))?;
        if detail
            .table
            .as_ref()
            .is_none_or(|table| table.handler.is_some())
        {
            write_constants(out, image)?;
        }
        write_launch(out, detail)?;
    }
    Ok(())
}

fn write_launch(out: &mut dyn Write, detail: &Detail) -> Result<()> {
    if let Some(table) = &detail.table {
        writeln!(out)?;
        write_indented(out, &table.to_string())?;
    }
    if !detail.notes.is_empty() {
        writeln!(out)?;
    }
    detail
        .notes
        .iter()
        .try_for_each(|note| write_field(out, "note", note))?;
    // Left on one line however long, so that it can be copied whole.
    detail
        .run
        .iter()
        .try_for_each(|run| writeln!(out, "\n  {run}"))
}

fn requirements_text(requirements: &Requirements) -> String {
    let mut parts = requirements.aspects.clone();
    parts.extend(
        requirements
            .group
            .as_deref()
            .map(|size| format!("work-groups of {}", shape(size))),
    );
    parts.extend(
        requirements
            .sub_group
            .map(|size| format!("sub-groups of {size}")),
    );
    if parts.is_empty() {
        "nothing".to_owned()
    } else {
        parts.join(", ")
    }
}
