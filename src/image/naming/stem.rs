//! The one word that a kernel is known by, read straight from its mangled symbol.
//!
//! Demangling every name of a large library takes a hundred times as long as opening it. This only
//! skips over the grammar, and where it loses its place the stem is merely less apt.

use std::fmt::Write;

use crate::limits::MAX_NAME_DEPTH;

const MAX_STEM_BYTES: usize = 48;
/// What DPC++ puts before the name of a free-function kernel.
const FREE_FUNCTION_PREFIX: &str = "__sycl_kernel_";
const TWIN: &str = ".rounded";

/// DPC++'s templates around a user's kernel: how many arguments come before it, and a suffix.
const WRAPPERS: [(&str, usize, &str); 5] = [
    ("__pf_kernel_wrapper", 0, TWIN),
    ("RoundedRangeKernel", 2, TWIN),
    ("RoundedRangeKernelWithKH", 2, TWIN),
    ("MainKrn", 0, ".main"),
    ("AuxKrn", 0, ".aux"),
];

/// The kernel's class, or the function around its lambda.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::image) struct Stem<'a> {
    word: &'a str,
    suffix: &'static str,
}

impl<'a> Stem<'a> {
    pub fn of(symbol: &'a str) -> Self {
        let mangled = symbol
            .strip_prefix("_ZTS")
            .or_else(|| symbol.strip_prefix("_Z"));
        let mut scanner = Scanner::new(mangled.unwrap_or_default());
        let word = scanner.name().unwrap_or(symbol);
        let word = word.strip_prefix(FREE_FUNCTION_PREFIX).unwrap_or(word);
        // Without `.` and `#`, no word can spell another's suffix or number.
        let word = word
            .split(['.', '#'])
            .next()
            .filter(|it| !it.is_empty())
            .unwrap_or("kernel");
        Self {
            word: &word[..word.floor_char_boundary(MAX_STEM_BYTES)],
            suffix: scanner.suffix,
        }
    }

    pub fn is_twin(self) -> bool {
        self.suffix == TWIN
    }

    pub fn short(self, number: Option<usize>) -> String {
        let mut short = String::with_capacity(self.word.len() + self.suffix.len() + 6);
        short.extend([self.word, self.suffix]);
        if let Some(number) = number {
            let _ = write!(short, "#{number}");
        }
        short
    }
}

struct Scanner<'a> {
    text: &'a str,
    at: usize,
    depth: u32,
    suffix: &'static str,
}

impl<'a> Scanner<'a> {
    fn new(text: &'a str) -> Self {
        Self {
            text,
            at: 0,
            depth: 0,
            suffix: "",
        }
    }

    /// The next byte, or `E` at the end, so that whatever is open closes.
    fn peek(&self) -> u8 {
        self.text.as_bytes().get(self.at).copied().unwrap_or(b'E')
    }

    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        self.at += usize::from(found);
        found
    }

    fn skip_past(&mut self, byte: u8) {
        while self.at < self.text.len() && !self.eat(byte) {
            self.at += 1;
        }
    }

    fn deeper<T: Default>(&mut self, scan: impl FnOnce(&mut Self) -> T) -> T {
        if self.depth == MAX_NAME_DEPTH {
            self.at = self.text.len();
            return T::default();
        }
        self.depth += 1;
        let found = scan(self);
        self.depth -= 1;
        found
    }

    /// A length, and an identifier that long.
    fn identifier(&mut self) -> Option<&'a str> {
        let mut len = 0usize;
        while self.peek().is_ascii_digit() {
            len = len
                .saturating_mul(10)
                .saturating_add(usize::from(self.peek() - b'0'));
            self.at += 1;
        }
        let start = self.at;
        self.at = start.saturating_add(len).min(self.text.len());
        self.text.get(start..self.at)
    }

    /// A lambda has no name to find, which spares skipping the parameters of the function around it.
    fn ends_with_lambda(&self) -> bool {
        let numbered = self.text.trim_end_matches('E').strip_suffix('_');
        numbered.is_some_and(|it| {
            it.trim_end_matches(|it: char| it.is_ascii_digit())
                .ends_with('E')
        })
    }

    /// Scans a name, and gives its last identifier.
    fn name(&mut self) -> Option<&'a str> {
        if self.eat(b'Z') {
            let function = self.deeper(Self::name);
            if self.ends_with_lambda() {
                self.at = self.text.len();
                return function;
            }
            self.skip_list();
            return self.deeper(Self::name).or(function);
        }
        if !self.eat(b'N') {
            self.eat(b'L');
            return self.peek().is_ascii_digit().then(|| self.component())?;
        }
        let mut last = None;
        while !self.eat(b'E') {
            match self.peek() {
                b'0'..=b'9' => last = self.component().or(last),
                b'L' => self.at += 1,
                _ => self.skip(),
            }
        }
        last
    }

    /// An identifier, or the kernel inside it if it is a wrapper.
    fn component(&mut self) -> Option<&'a str> {
        // `$_0` and `_GLOBAL__N_1` are what the compiler calls things that have no name.
        let word = self
            .identifier()
            .filter(|it| !it.starts_with('$') && !it.starts_with("_GLOBAL__N"))?;
        let wrapper = WRAPPERS.iter().find(|(name, ..)| *name == word);
        let Some(&(_, before, suffix)) = wrapper.filter(|_| self.eat(b'I')) else {
            return Some(word);
        };
        (0..before).for_each(|_| self.skip());
        let inner = self.deeper(Self::name);
        self.skip_list();
        self.suffix = suffix;
        inner.or(Some(word))
    }

    /// Skips up to and including the `E` that closes what is open.
    fn skip_list(&mut self) {
        self.deeper(|scanner| {
            while !scanner.eat(b'E') {
                scanner.skip();
            }
        });
    }

    /// Skips one piece of the grammar, with all that it encloses.
    fn skip(&mut self) {
        let first = self.peek();
        if first.is_ascii_digit() {
            self.identifier();
            return;
        }
        self.at += 1;
        match (first, self.peek()) {
            (b'N' | b'I' | b'J' | b'X' | b'F' | b'Z', _) | (b'D', b't' | b'T') => self.skip_list(),
            (b'L', _) => self.skip_literal(),
            (b'U', b'l') => {
                self.skip_list();
                self.skip_past(b'_');
            }
            (b'S' | b'T', b'0'..=b'9' | b'A'..=b'Z')
            | (b'A', _)
            | (b'U', b't')
            | (b'D', b'v' | b'F') => {
                self.skip_past(b'_');
            }
            (b'S' | b'T' | b'D' | b'C', _) | (b'_', b'0'..=b'9') => self.at += 1,
            (b'B', b'0'..=b'9') => _ = self.identifier(),
            _ => {}
        }
    }

    /// What follows an `L`: a symbol, a type and its value, or a name with internal linkage.
    fn skip_literal(&mut self) {
        if self.eat(b'_') {
            self.at += 1;
            return self.skip_list();
        }
        let is_named = self.peek().is_ascii_digit();
        self.deeper(Self::skip);
        let rest = self.text.as_bytes().get(self.at..).unwrap_or_default();
        let digits = rest.iter().take_while(|it| it.is_ascii_digit()).count();
        if !is_named || digits > 0 && rest.get(digits) == Some(&b'E') {
            self.skip_past(b'E');
        }
    }
}

/// A quick test that is seldom false when `symbol` demangles to a name with these `numbers`, and
/// seldom true for another instance of the same template.
pub(in crate::image) fn may_demangle_to(symbol: &str, name: &str, numbers: &[&str]) -> bool {
    let mut numbers = numbers.iter();
    let mut scanner = Scanner::new(symbol);
    let mut words = Vec::new();
    while scanner.at < symbol.len() {
        let rest = &symbol.as_bytes()[scanner.at..];
        match rest {
            [b'L', b'i' | b'j' | b'l' | b'm', digits @ ..] => {
                let digits = &digits[..digits.iter().take_while(|it| it.is_ascii_digit()).count()];
                if !digits.is_empty() && !numbers.any(|number| number.as_bytes() == digits) {
                    return false;
                }
                scanner.at += 2 + digits.len();
            }
            [b'S' | b'T' | b'A', b'0'..=b'9', ..] => scanner.skip_past(b'_'),
            [b'0'..=b'9', ..] if is_value(rest) => scanner.at += 1,
            [b'0'..=b'9', ..] => words.extend(scanner.identifier()),
            _ => scanner.at += 1,
        }
    }
    words
        .iter()
        .all(|word| name.contains(word) || word.starts_with("_GLOBAL__N"))
}

/// Whether digits are a literal's value or a lambda's number, and not an identifier's length.
fn is_value(digits: &[u8]) -> bool {
    let after = digits.iter().position(|it| !it.is_ascii_digit());
    after.is_none_or(|after| {
        matches!(
            digits[after..],
            [b'E', ..] | [b'_'] | [b'_', b'c' | b'E' | b'L' | b'S', ..]
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stem_is_the_class_or_the_function_around_the_lambda() {
        let cases = [
            ("_ZTS5Saxpy", "Saxpy"),
            ("_ZTSN2ns4GemmIfLi4EEE", "Gemm"),
            ("_ZTSZ4mainEUlvE_", "main"),
            (
                "_ZTSZZ4mainENKUlRN4sycl3_V17handlerEE0_clES2_E5Scale",
                "Scale",
            ),
            ("_ZTSZZ4mainENK3$_0clERN4sycl3_V17handlerEEUlvE_", "main"),
            ("_ZTSZL4normIL4Mode2ELb0EEvPfE5Inner", "Inner"),
            ("_ZTSZ6launchIXadL_ZL4bodyILi3EEvPKcEEEvvEUlvE_", "launch"),
            (
                "_ZTSN4sycl3_V16detail19__pf_kernel_wrapperI5SaxpyEE",
                "Saxpy.rounded",
            ),
            (
                "_ZTSN4sycl3_V16detail18RoundedRangeKernelINS0_4itemILi1ELb1EEELi1EZL3triPfEUlT_E_EE",
                "tri.rounded",
            ),
            ("_Z18__sycl_kernel_iotaPf", "iota"),
            ("plain_c_name", "plain_c_name"),
            ("a#1", "a"),
        ];
        for (symbol, short) in cases {
            assert_eq!(Stem::of(symbol).short(None), short, "{symbol}");
        }
    }
}
