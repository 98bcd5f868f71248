//! Prints kernels as OpenCL C.

mod atomics;
mod built_ins;
mod expressions;
mod function;
mod names;
mod statements;
mod structure;
mod variables;

use std::fmt::Write as _;

use indexmap::IndexSet;

use super::Target;
use super::ir::Kernel;

/// A source file in the making.
pub struct Program<'a> {
    target: &'a Target,
    extensions: IndexSet<&'static str>,
    /// Types and functions, each after those that it uses.
    definitions: IndexSet<String>,
    /// The declarations of constant data, split where the name goes.
    tables: IndexSet<(String, String)>,
    names: IndexSet<String>,
    kernels: String,
}

impl<'a> Program<'a> {
    pub fn new(target: &'a Target) -> Self {
        Self {
            target,
            extensions: IndexSet::new(),
            definitions: IndexSet::new(),
            tables: IndexSet::new(),
            names: IndexSet::new(),
            kernels: String::new(),
        }
    }

    /// Adds a kernel, and gives its name in the source.
    pub fn add(&mut self, kernel: &Kernel, symbol: &str) -> String {
        let mut name = names::kernel(symbol);
        while !self.names.insert(name.clone()) {
            name += "_";
        }
        let text = function::write(self, kernel, &name);
        self.kernels += &format!(
            "\n// {}\n{text}",
            names::comment(&crate::image::demangle(symbol))
        );
        name
    }

    pub fn finish(self) -> String {
        let mut source = format!(
            "// Lowered from SPIR-V by offload. Build with {}\n\n",
            self.target.options()
        );
        source += "#pragma OPENCL FP_CONTRACT OFF\n";
        for extension in &self.extensions {
            let _ = writeln!(source, "#pragma OPENCL EXTENSION {extension} : enable");
        }
        let (short, long): (Vec<_>, Vec<_>) = self
            .definitions
            .iter()
            .partition(|text| !text.contains('\n'));
        if !short.is_empty() {
            source.push('\n');
        }
        for line in short {
            let _ = writeln!(source, "{line}");
        }
        for text in long {
            let _ = write!(source, "\n{text}");
        }
        for (index, (before, after)) in self.tables.iter().enumerate() {
            let _ = writeln!(source, "\n{before} {}{after}", names::table(index));
        }
        source + &self.kernels
    }

    fn define(&mut self, text: &str) {
        if !self.definitions.contains(text) {
            self.definitions.insert(text.into());
        }
    }
}
