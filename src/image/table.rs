//! Lays text out in columns, within the width that reports keep to.

use std::borrow::Cow;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// The columns of a terminal that a report uses.
pub const WIDTH: usize = 100;
/// What a table leaves of them for its own indentation.
const INDENT: usize = 4;
const GAP: usize = 2;
const MAX_CELL: usize = 64;
const MIN_LAST_CELL: usize = 24;

/// A table with no line end after its last row. Cells must already be escaped.
///
/// A column that is empty in every row is left out, and the last one wraps. A heading that starts
/// with a space aligns its column to the right.
pub fn columns<const N: usize>(headings: [&str; N], rows: Vec<[String; N]>) -> String {
    let shown = (0..N).filter(|&column| rows.iter().any(|row| !row[column].is_empty()));
    let width_of = |column: usize| {
        let cells = rows.iter().map(|row| row[column].width());
        cells
            .fold(headings[column].trim().width(), usize::max)
            .min(MAX_CELL)
    };
    let shown: Vec<(usize, usize)> = shown.map(|column| (column, width_of(column))).collect();
    let header = headings.map(|heading| heading.trim().to_owned());
    let mut lines = Vec::new();
    for row in [&header].into_iter().chain(&rows) {
        let mut line = String::new();
        for (at, &(column, width)) in shown.iter().enumerate() {
            let is_right = headings[column].starts_with(' ');
            if at + 1 == shown.len() && !is_right {
                let start = line.width();
                let room = (WIDTH - INDENT).saturating_sub(start).max(MIN_LAST_CELL);
                line += &wrap(&row[column], room).join(&format!("\n{:start$}", ""));
                break;
            }
            let cell = elide(&row[column], width);
            let padding = " ".repeat(width.saturating_sub(cell.width()));
            line.extend(if is_right {
                [&padding, &*cell]
            } else {
                [&*cell, &padding]
            });
            line += &" ".repeat(GAP);
        }
        lines.push(line.trim_end().to_owned());
    }
    lines.join("\n")
}

/// `text` in lines of at most `width` columns, broken at spaces where it has them.
pub fn wrap(mut text: &str, width: usize) -> Vec<&str> {
    let mut lines = Vec::new();
    loop {
        let fitting = fitting(text, width.max(2));
        if fitting.len() == text.len() {
            lines.push(text);
            return lines;
        }
        let end = fitting
            .rfind(' ')
            .filter(|&space| space > 0)
            .unwrap_or(fitting.len());
        lines.push(&text[..end]);
        text = text[end..].trim_start_matches(' ');
    }
}

/// `text`, with `…` for whatever does not fit in `width` columns.
pub fn elide(text: &str, width: usize) -> Cow<'_, str> {
    if fitting(text, width).len() == text.len() {
        return Cow::Borrowed(text);
    }
    Cow::Owned(format!("{}…", fitting(text, width.saturating_sub(1))))
}

fn fitting(text: &str, width: usize) -> &str {
    let mut used = 0;
    let end = text.find(|next: char| {
        used += next.width().unwrap_or(0);
        used > width
    });
    &text[..end.unwrap_or(text.len())]
}
