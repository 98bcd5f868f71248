//! Picks kernels by what a user typed.

use std::fmt::Write;

use indexmap::IndexMap;
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::{Binary, Kernel, naming};
use crate::text::{counted, escape};

/// How many kernels an error lists.
const LISTED: usize = 10;
const NEAREST: usize = 5;
/// Demangling fewer names than this takes less time than starting threads.
const PARALLEL_KERNELS: usize = 128;

/// Why no kernel, or no single one, was picked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SelectError {
    /// Nothing matches.
    #[error(
        "no kernel matches `{}`{}\nhelp: `offload inspect` lists the kernels",
        escape(pattern),
        listing("the nearest are", nearest)
    )]
    NoMatch {
        /// What was asked for.
        pattern: String,
        /// The kernels with the most similar short names.
        nearest: Vec<Kernel>,
    },
    /// One kernel is needed, and several match.
    #[error("`{}` is ambiguous: it matches {}{}\nhelp: give one short name or id", escape(pattern), counted(matches.len(), "kernel"), listing("they are", matches))]
    Ambiguous {
        /// What was asked for.
        pattern: String,
        /// What it matches.
        matches: Vec<Kernel>,
    },
    /// Every kernel that matches is also excluded.
    #[error("`--exclude` leaves no kernel")]
    AllExcluded,
}

fn listing(heading: &str, kernels: &[Kernel]) -> String {
    let mut text = String::new();
    if !kernels.is_empty() {
        let _ = write!(text, "; {heading}");
    }
    for kernel in kernels.iter().take(LISTED) {
        let _ = write!(text, "\n  {}  {}", kernel.id(), escape(kernel.short()));
    }
    if kernels.len() > LISTED {
        let _ = write!(text, "\n  and {} more", kernels.len() - LISTED);
    }
    text
}

/// The one kernel that `wanted` names: its symbol, name, short name or id, or a pattern with one
/// match. A kernel wins over its range-rounding twin.
pub fn find_kernel<'a>(
    binaries: impl IntoIterator<Item = &'a Binary>,
    wanted: &str,
) -> Result<Kernel, SelectError> {
    let all = all_kernels(binaries);
    let mut matches = merged(required(&all, wanted)?);
    let originals: Vec<&Kernel> = matches.iter().filter(|it| !it.is_twin()).collect();
    if let [original] = originals[..]
        && matches
            .iter()
            .all(|it| !it.is_twin() || rounded_name(it) == Some(original.name()))
    {
        matches = vec![original.clone()];
    }
    match <[Kernel; 1]>::try_from(matches) {
        Ok([kernel]) => Ok(kernel),
        Err(matches) => Err(SelectError::Ambiguous {
            pattern: wanted.to_owned(),
            matches,
        }),
    }
}

/// The kernels that match any of `patterns`, or all when there is none, less those that match any
/// of `excludes` and their twins. A pattern is one of a kernel's names, or an unanchored glob.
pub fn select_kernels<'a>(
    binaries: impl IntoIterator<Item = &'a Binary>,
    patterns: &[String],
    excludes: &[String],
) -> Result<Vec<Kernel>, SelectError> {
    let all = all_kernels(binaries);
    let mut wanted = FxHashSet::default();
    for pattern in patterns {
        wanted.extend(required(&all, pattern)?.into_iter().map(Kernel::symbol));
    }
    let excluded: FxHashSet<&str> = excludes
        .iter()
        .flat_map(|it| matching(&all, it))
        .map(Kernel::name)
        .collect();
    let is_excluded = |kernel: &Kernel| {
        !excluded.is_empty()
            && [Some(kernel.name()), rounded_name(kernel)]
                .iter()
                .flatten()
                .any(|it| excluded.contains(it))
    };
    let selected = all
        .iter()
        .filter(|it| patterns.is_empty() || wanted.contains(it.symbol()));
    let selected = merged(selected.copied().filter(|kernel| !is_excluded(kernel)));
    if selected.is_empty() && !all.is_empty() {
        return Err(SelectError::AllExcluded);
    }
    Ok(selected)
}

fn all_kernels<'a>(binaries: impl IntoIterator<Item = &'a Binary>) -> Vec<&'a Kernel> {
    binaries.into_iter().flat_map(Binary::kernels).collect()
}

/// One kernel for each symbol, with the images of all the files.
fn merged<'a>(kernels: impl IntoIterator<Item = &'a Kernel>) -> Vec<Kernel> {
    let mut by_symbol: IndexMap<&str, Kernel, FxBuildHasher> = IndexMap::default();
    for kernel in kernels {
        let entry = by_symbol.entry(kernel.symbol());
        entry
            .and_modify(|first| first.merge(kernel))
            .or_insert_with(|| kernel.clone());
    }
    by_symbol.into_values().collect()
}

/// The name of the kernel that a twin rounds the range of: its last template argument.
fn rounded_name(twin: &Kernel) -> Option<&str> {
    let (wrapper, arguments) = twin.is_twin().then(|| twin.name().split_once('<'))??;
    let arguments = arguments.strip_suffix('>')?.trim_end();
    if wrapper.ends_with("__pf_kernel_wrapper") {
        return Some(arguments);
    }
    let (_item, rest) = arguments.split_once(">, ")?;
    Some(rest.split_once(", ")?.1)
}

fn required<'a>(all: &[&'a Kernel], pattern: &str) -> Result<Vec<&'a Kernel>, SelectError> {
    let matches = matching(all, pattern);
    if matches.is_empty() {
        return Err(SelectError::NoMatch {
            pattern: pattern.to_owned(),
            nearest: nearest(all, pattern),
        });
    }
    Ok(matches)
}

/// The kernels that `pattern` names exactly, or else those that it matches as a glob. The cheap
/// tests come first, so that an exact name seldom has another kernel's demangled.
fn matching<'a>(all: &[&'a Kernel], pattern: &str) -> Vec<&'a Kernel> {
    let id = (pattern.len() == 8)
        .then(|| u32::from_str_radix(pattern, 16).ok())
        .flatten();
    let numbers: Vec<&str> = pattern
        .split(|it: char| !it.is_ascii_digit())
        .filter(|it| !it.is_empty())
        .collect();
    let may_be_named = |symbol| naming::may_demangle_to(symbol, pattern, &numbers);
    let glob = Glob::new(pattern);
    let by = |test: &dyn Fn(&'a Kernel) -> bool| -> Option<Vec<&'a Kernel>> {
        let found: Vec<_> = all.iter().copied().filter(|kernel| test(kernel)).collect();
        (!found.is_empty()).then_some(found)
    };
    let exact = by(&|it| it.symbol() == pattern)
        .or_else(|| {
            // A short name belongs to one file, and the kernel may have another in the next.
            let named = by(&|it| it.short() == pattern)?;
            by(&|it| named.iter().any(|named| named.symbol() == it.symbol()))
        })
        .or_else(|| id.and_then(|id| by(&|it| naming::id(it.symbol()) == id)))
        .or_else(|| by(&|it| may_be_named(it.symbol()) && it.name() == pattern));
    let found = exact.or_else(|| {
        demangle_all(all);
        by(&|it| it.name() == pattern)
            .or_else(|| by(&|it| glob.matches(it.name()) || glob.matches(it.short())))
            .or_else(|| by(&|it| glob.matches(it.symbol())))
    });
    found.unwrap_or_default()
}

fn demangle_all(kernels: &[&Kernel]) {
    if kernels.len() >= PARALLEL_KERNELS {
        kernels.par_iter().for_each(|kernel| _ = kernel.name());
    }
}

fn nearest(all: &[&Kernel], pattern: &str) -> Vec<Kernel> {
    const COMPARED_CHARS: usize = 100;
    let pattern = pattern
        .chars()
        .take(COMPARED_CHARS)
        .collect::<String>()
        .to_lowercase();
    let similarity =
        |kernel: &Kernel| strsim::jaro_winkler(&pattern, &kernel.short().to_lowercase());
    let mut ranked: Vec<_> = merged(all.iter().copied())
        .into_iter()
        .map(|it| (similarity(&it), it))
        .collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    ranked
        .into_iter()
        .take(NEAREST)
        .map(|(_, kernel)| kernel)
        .collect()
}

/// Whether `text` has a match of the glob `pattern`, by the rules of [`select_kernels`].
pub fn glob_matches(pattern: &str, text: &str) -> bool {
    Glob::new(pattern).matches(text)
}

/// An unanchored glob: `*` is any text, `?` any character, and `\` makes the next one plain.
struct Glob {
    /// The runs between stars. `None` is any character.
    runs: Vec<Vec<Option<char>>>,
}

impl Glob {
    fn new(pattern: &str) -> Self {
        let (mut runs, mut run) = (Vec::new(), Vec::new());
        let mut chars = pattern.chars();
        while let Some(next) = chars.next() {
            match next {
                '*' => runs.push(std::mem::take(&mut run)),
                '?' => run.push(None),
                '\\' => run.push(Some(chars.next().unwrap_or('\\'))),
                plain => run.push(Some(plain)),
            }
        }
        runs.push(run);
        runs.retain(|run| !run.is_empty());
        Self { runs }
    }

    fn matches(&self, text: &str) -> bool {
        self.runs
            .iter()
            .try_fold(text, |text, run| after_run(text, run))
            .is_some()
    }
}

/// What follows the first place where `run` is in `text`.
fn after_run<'a>(text: &'a str, run: &[Option<char>]) -> Option<&'a str> {
    text.char_indices().find_map(|(start, _)| {
        let mut rest = text[start..].chars();
        let fits = |wanted: &Option<char>| {
            rest.next()
                .is_some_and(|it| wanted.is_none_or(|wanted| wanted == it))
        };
        run.iter().all(fits).then_some(rest.as_str())
    })
}
