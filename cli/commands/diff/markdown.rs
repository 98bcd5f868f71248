//! A difference, for a pull request.

use std::cmp::Reverse;
use std::io::{self, Write};

use bytesize::ByteSize;
use offload::diff::{Entry, Pair};
use offload::text::escape;

use super::{Report, name, sides};

/// GitHub refuses a comment of more than 65,536 characters, and there are four tables.
const TABLE_BYTES: usize = 14_000;
const MAX_ROWS: usize = 50;
const MAX_CODE_CHARS: usize = 120;

pub(super) fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let diff = &report.diff;
    writeln!(
        out,
        "### Device code: {} and {}\n",
        code(&diff.old.path),
        code(&diff.new.path)
    )?;
    writeln!(out, "{} {}", report.counts(), report.growth())?;
    for (title, entries) in [("Added", &diff.added), ("Removed", &diff.removed)] {
        let mut entries = Vec::from_iter(entries);
        entries.sort_by_key(|entry| Reverse(entry.size));
        table(
            out,
            title,
            ["Kernel", "Size"],
            entries.into_iter().map(entry_row),
        )?;
    }
    let mut changed = Vec::from_iter(&diff.changed);
    changed.sort_by_key(|pair| {
        Reverse(
            pair.new
                .size
                .unwrap_or(0)
                .abs_diff(pair.old.size.unwrap_or(0)),
        )
    });
    table(
        out,
        "Changed",
        ["Kernel", "Changes"],
        changed.into_iter().map(change_row),
    )?;
    let renamed = diff
        .renamed
        .iter()
        .map(|pair| [code(&name(&pair.old)), code(&name(&pair.new))]);
    table(out, "Renamed", ["Was", "Is"], renamed)
}

fn entry_row(entry: &Entry) -> [String; 2] {
    [
        code(&name(entry)),
        entry
            .size
            .map(|size| ByteSize(size).to_string())
            .unwrap_or_default(),
    ]
}

fn change_row(pair: &Pair) -> [String; 2] {
    let mut kernel = code(&name(&pair.new));
    if pair.old.symbol != pair.new.symbol {
        kernel += &format!(", was {}", code(&name(&pair.old)));
    }
    let changes = pair.changes.iter().map(|change| match sides(change) {
        Some((old, new)) => format!("{}: {} → {}", change.what, code(old), code(new)),
        None => change.what.to_string(),
    });
    [kernel, Vec::from_iter(changes).join("<br>")]
}

fn table(
    out: &mut dyn Write,
    title: &str,
    headings: [&str; 2],
    mut rows: impl ExactSizeIterator<Item = [String; 2]>,
) -> io::Result<()> {
    if rows.len() == 0 {
        return Ok(());
    }
    writeln!(
        out,
        "\n#### {title} ({})\n\n| {} |\n|---|---|",
        rows.len(),
        headings.join(" | ")
    )?;
    let mut written = 0;
    for row in rows.by_ref().take(MAX_ROWS) {
        let row = row.join(" | ");
        writeln!(out, "| {row} |")?;
        written += row.len();
        if written > TABLE_BYTES {
            break;
        }
    }
    match rows.len() {
        0 => Ok(()),
        more => writeln!(out, "\nAnd {more} more."),
    }
}

/// `text` as a code span that nothing in it can end, even inside a table.
fn code(text: &str) -> String {
    let text = escape(text);
    let mut shown: String = text.chars().take(MAX_CODE_CHARS).collect();
    if shown.len() < text.len() {
        shown.push('…');
    }
    // Renderers disagree on whether a backslash before an escaped bar undoes the escape.
    let shown = shown.replace("\\|", "\\ |").replace('|', "\\|");
    match shown.split(|c| c != '`').map(str::len).max().unwrap_or(0) {
        0 => format!("`{shown}`"),
        longest => format!("{0} {shown} {0}", "`".repeat(longest + 1)),
    }
}

#[cfg(test)]
mod tests {
    use super::code;

    #[test]
    fn a_name_cannot_leave_its_code_span_or_its_cell() {
        assert_eq!(code("operator|<T>"), "`operator\\|<T>`");
        assert_eq!(code("a``b\n"), "``` a``b\\n ```");
        assert_eq!(code("a\\|b"), "`a\\ \\|b`");
    }
}
