//! The names that are made from a symbol.

mod stem;

use std::fmt;

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};

pub(super) use stem::{Stem, may_demangle_to};

use crate::limits::{MAX_NAME_BYTES, MAX_NAME_DEPTH, MAX_NAME_GROWTH};

/// DPC++ names a kernel by the symbol of its name type's `typeid` string.
const TYPE_NAME_PREFIX: &str = "typeinfo name for ";

/// A symbol as C++ spells it, without `typeinfo name for`. One that is not mangled stays as it is.
pub fn demangle(symbol: &str) -> String {
    try_demangle(symbol).unwrap_or_else(|| symbol.to_owned())
}

fn try_demangle(symbol: &str) -> Option<String> {
    if !symbol.starts_with("_Z") {
        return None;
    }
    let options = ParseOptions::default().recursion_limit(MAX_NAME_DEPTH);
    let parsed = Symbol::new_with_options(symbol, &options).ok()?;
    let mut name = Bounded {
        text: String::with_capacity(symbol.len() * 4),
        limit: (symbol.len() as u64 * MAX_NAME_GROWTH).min(MAX_NAME_BYTES),
    };
    let options = DemangleOptions::new()
        .no_return_type()
        .recursion_limit(MAX_NAME_DEPTH);
    parsed.structured_demangle(&mut name, &options).ok()?;
    // The demangler leaves the comma before an empty parameter pack.
    let name = name
        .text
        .strip_prefix(TYPE_NAME_PREFIX)
        .unwrap_or(&name.text);
    Some(name.replace(", >", ">").replace(", )", ")"))
}

/// Back references let a short symbol stand for a name of any length.
struct Bounded {
    text: String,
    limit: u64,
}

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if (self.text.len() + text.len()) as u64 > self.limit {
            return Err(fmt::Error);
        }
        self.text.push_str(text);
        Ok(())
    }
}

pub(super) fn id(symbol: &str) -> u32 {
    let [a, b, c, d, ..] = *blake3::hash(symbol.as_bytes()).as_bytes();
    u32::from_be_bytes([a, b, c, d])
}
