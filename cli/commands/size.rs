//! `offload size`.

use std::io::{self, Write};
use std::path::PathBuf;

use bytesize::ByteSize;
use indexmap::IndexMap;
use offload::image::table::columns;
use offload::image::{Footprint, Image, Kernel};
use offload::text::{counted, escape};
use rustc_hash::{FxHashMap, FxHashSet};
use schemars::JsonSchema;
use serde::Serialize;

use crate::exit::Exit;
use crate::input::{Inputs, Patterns, Selection, map_images};
use crate::output::Format;

/// The row for images that only export functions.
const NO_KERNEL: &str = "(no kernel)";

#[derive(clap::Args)]
#[command(
    after_help = "An image's bytes are shared out among its kernels by the code that each \
reaches, so the rows add up to the total. Bytes are duplicate when an earlier kernel or image has \
the same code, under any name."
)]
pub struct Args {
    /// Any file that `inspect` reads
    file: PathBuf,
    /// What a row is
    #[arg(long, value_enum, default_value_t = By::Template)]
    by: By,
    /// How many rows to show as text; 0 shows all
    #[arg(long, value_name = "N", default_value_t = 25)]
    top: usize,
    #[command(flatten)]
    patterns: Patterns,
    #[command(flatten)]
    format: Format,
}

/// What a row is.
#[derive(Clone, Copy, clap::ValueEnum, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum By {
    /// The instances of one class or function template, with their range-rounding twins
    Template,
    /// One kernel, in all the images that have it
    Kernel,
    /// One image
    Image,
}

/// Where a file's device code goes.
#[derive(Serialize, JsonSchema)]
pub struct Report {
    /// The file, as it was given.
    path: String,
    /// What a row is.
    by: By,
    /// Bytes of device code, decompressed: the sum of the rows.
    size: u64,
    /// Bytes that repeat code which the file already has.
    duplicate_size: u64,
    /// Largest first.
    rows: Vec<Row>,
}

/// A template, kernel or image.
#[derive(Default, Serialize, JsonSchema)]
pub struct Row {
    /// A template's word, a kernel's short name, or an image's index and target.
    name: String,
    /// A kernel's id.
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<String>,
    /// An image's index.
    #[serde(skip_serializing_if = "Option::is_none")]
    index: Option<usize>,
    /// Its bytes, decompressed.
    size: u64,
    /// Those of them that repeat code which the file already has.
    duplicate_size: u64,
    /// How many kernels it covers.
    kernels: usize,
    /// How many images it is in.
    images: usize,
}

/// The bytes of one kernel in one image, or of an image with none.
struct Piece<'a> {
    image: &'a Image,
    kernel: Option<&'a Kernel>,
    size: u64,
    is_duplicate: bool,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let inputs = Inputs::open(std::slice::from_ref(&args.file));
    let selected = inputs.select(&args.patterns)?;
    let Some(binary) = inputs.binaries.first().filter(|it| !it.images().is_empty()) else {
        return inputs.finish([]);
    };
    let images: Vec<&Image> = binary.images().iter().map(|image| &**image).collect();
    let (mut footprints, mut damage) = (Vec::new(), Vec::new());
    for (image, footprint) in images.iter().zip(map_images(&images, Footprint::of)) {
        match footprint {
            Ok(footprint) => footprints.push((*image, footprint)),
            Err(error) => damage.push(error),
        }
    }
    let rows = rows(
        &pieces(binary.kernels(), &footprints, selected.as_ref()),
        args.by,
    );
    let report = Report {
        path: args.file.to_string_lossy().into_owned(),
        by: args.by,
        size: rows.iter().map(|row| row.size).sum(),
        duplicate_size: rows.iter().map(|row| row.duplicate_size).sum(),
        rows,
    };
    args.format
        .print(&report, |out| write_text(out, &report, args.top))?;
    inputs.finish(&damage)
}

fn pieces<'a>(
    kernels: &'a [Kernel],
    footprints: &[(&'a Image, Footprint)],
    selected: Option<&Selection>,
) -> Vec<Piece<'a>> {
    let kernels: FxHashMap<&str, &Kernel> = kernels.iter().map(|it| (it.symbol(), it)).collect();
    let (mut seen, mut pieces) = (FxHashSet::default(), Vec::new());
    for (image, footprint) in footprints {
        let is_duplicate = !seen.insert(footprint.digest);
        if image.kernels().is_empty() {
            pieces.push(Piece {
                image,
                kernel: None,
                size: image.size(),
                is_duplicate,
            });
        }
        pieces.extend(
            image
                .kernels()
                .iter()
                .zip(&footprint.shares)
                .map(|(symbol, share)| Piece {
                    image,
                    kernel: Some(kernels[symbol.as_str()]),
                    size: share.size,
                    is_duplicate: share.digest.is_some_and(|it| !seen.insert(it)) || is_duplicate,
                }),
        );
    }
    pieces.retain(|it| {
        selected.is_none_or(|selected| it.kernel.is_some_and(|it| selected.contains(it.symbol())))
    });
    pieces
}

fn rows(pieces: &[Piece], by: By) -> Vec<Row> {
    let mut groups: IndexMap<String, Vec<&Piece>> = IndexMap::new();
    for piece in pieces {
        let name = match by {
            By::Template => piece.kernel.map_or(NO_KERNEL, Kernel::template).to_owned(),
            By::Kernel => piece.kernel.map_or(NO_KERNEL, Kernel::short).to_owned(),
            By::Image => format!("image {}, {}", piece.image.index(), piece.image.target()),
        };
        groups.entry(name).or_default().push(piece);
    }
    let rows = groups.into_iter().map(|(name, pieces)| Row {
        name,
        id: pieces[0]
            .kernel
            .filter(|_| matches!(by, By::Kernel))
            .map(Kernel::id),
        index: matches!(by, By::Image).then(|| pieces[0].image.index()),
        size: pieces.iter().map(|it| it.size).sum(),
        duplicate_size: pieces
            .iter()
            .filter(|it| it.is_duplicate)
            .map(|it| it.size)
            .sum(),
        kernels: FxHashSet::from_iter(pieces.iter().filter_map(|it| Some(it.kernel?.symbol())))
            .len(),
        images: pieces
            .chunk_by(|a, b| a.image.index() == b.image.index())
            .count(),
    });
    let mut rows: Vec<Row> = rows.collect();
    rows.sort_by_key(|row| std::cmp::Reverse(row.size));
    rows
}

fn write_text(out: &mut dyn Write, report: &Report, top: usize) -> io::Result<()> {
    let (size, duplicate) = (ByteSize(report.size), ByteSize(report.duplicate_size));
    writeln!(
        out,
        "{}\n  {size} of device code, of which {duplicate} is duplicate\n",
        escape(&report.path)
    )?;
    let top = if top == 0 { usize::MAX } else { top };
    let (shown, rest) = report.rows.split_at(top.min(report.rows.len()));
    let rest = (!rest.is_empty()).then(|| Row {
        name: format!("({}; `--top 0` shows all)", counted(rest.len(), "more row")),
        size: rest.iter().map(|row| row.size).sum(),
        duplicate_size: rest.iter().map(|row| row.duplicate_size).sum(),
        ..Row::default()
    });
    let count = |count: usize, is_shown: bool| {
        if is_shown && count > 0 {
            count.to_string()
        } else {
            String::new()
        }
    };
    let cells = shown.iter().chain(&rest).map(|row| {
        [
            ByteSize(row.size).to_string(),
            format!(
                "{:.1}%",
                100.0 * row.size as f64 / report.size.max(1) as f64
            ),
            if row.duplicate_size > 0 {
                ByteSize(row.duplicate_size).to_string()
            } else {
                String::new()
            },
            count(row.kernels, !matches!(report.by, By::Kernel)),
            count(row.images, !matches!(report.by, By::Image)),
            row.id.clone().unwrap_or_default(),
            escape(&row.name).into_owned(),
        ]
    });
    let table = columns(
        [
            " size",
            " share",
            " duplicate",
            " kernels",
            " images",
            "id",
            "name",
        ],
        cells.collect(),
    );
    table.lines().try_for_each(|line| writeln!(out, "  {line}"))
}
