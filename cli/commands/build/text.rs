//! The report of `offload build`, for people.

use std::io::{self, Write};

use indexmap::IndexMap;
use offload::build::ahead::Report;
use offload::text::{counted, escape, shell_word};

use crate::exit::print_error;

pub fn print_failures(report: &Report) {
    for failure in &report.failures {
        print_error(&format!(
            "cannot build kernel {} ({}): {}",
            failure.kernel, failure.id, failure.error
        ));
    }
}

pub fn write(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    let others = [
        (report.identical, "identical to those"),
        (report.cached, "cached already"),
        (report.skipped, "skipped"),
        (report.failed, "failed"),
        (report.not_started, "not started"),
    ];
    write!(
        out,
        "{} for {}: {} built",
        counted(report.kernels, "kernel"),
        escape(&report.device),
        report.built
    )?;
    for (count, what) in others.into_iter().filter(|(count, _)| *count > 0) {
        write!(out, ", {count} {what}")?;
    }
    writeln!(out)?;

    let mut skips: IndexMap<_, Vec<_>> = IndexMap::new();
    for skip in &report.skips {
        skips
            .entry(skip.error.lines().next().unwrap_or_default())
            .or_default()
            .push(&skip.kernel);
    }
    for (reason, kernels) in skips {
        let more = if kernels.len() > 1 {
            format!(" and {} more", kernels.len() - 1)
        } else {
            String::new()
        };
        writeln!(
            out,
            "  skipped {}{more}: {}",
            escape(kernels[0]),
            escape(reason)
        )?;
    }
    if report.not_started > 0 {
        writeln!(out, "  --keep-going builds the others as well")?;
    }
    if !report.environment.is_empty() {
        let settings = report
            .environment
            .iter()
            .map(|(name, value)| format!("{name}={}", shell_word(value)));
        writeln!(
            out,
            "\nRun the application with:\n  export {}",
            settings.collect::<Vec<_>>().join(" ")
        )?;
    }
    Ok(())
}
