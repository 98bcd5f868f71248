//! A difference, for a terminal.

use std::io::{self, Write};

use bytesize::ByteSize;
use offload::diff::Pair;
use offload::text::escape;

use super::{Report, name, sides};

pub(super) fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let diff = &report.diff;
    for (label, entries) in [("added", &diff.added), ("removed", &diff.removed)] {
        for entry in entries {
            let size = entry
                .size
                .map(|size| format!(", {}", ByteSize(size)))
                .unwrap_or_default();
            writeln!(out, "{label:8} {}{size}", escape(&name(entry)))?;
        }
    }
    for (label, pairs) in [("renamed", &diff.renamed), ("changed", &diff.changed)] {
        for pair in pairs {
            writeln!(out, "{label:8} {}", escape(&names(pair)))?;
            for change in &pair.changes {
                let values = sides(change)
                    .map(|(old, new)| format!(": {old} -> {new}"))
                    .unwrap_or_default();
                writeln!(out, "{:11}{}{}", "", change.what, escape(&values))?;
            }
        }
    }
    if !report.equal {
        writeln!(out)?;
    }
    writeln!(out, "{}\n{}", report.counts(), report.growth())
}

fn names(pair: &Pair) -> String {
    if pair.old.symbol == pair.new.symbol {
        return name(&pair.new);
    }
    format!("{} -> {}", name(&pair.old), name(&pair.new))
}
