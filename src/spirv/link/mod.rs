//! Makes one module of a module and the parts of others that it imports.

mod merge;

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Id, LinkageType, Module, Op, Result};

impl Module {
    /// The symbols of the functions and variables that other modules can import.
    pub fn exports(&self) -> Vec<String> {
        self.exported().map(|(symbol, _)| symbol).collect()
    }

    /// The symbols of the functions and variables that another module or the driver must supply.
    pub fn imports(&self) -> Vec<String> {
        self.linkable().filter_map(|id| self.import(id)).collect()
    }

    /// This module with what it imports from `libraries`, and what that imports in turn.
    ///
    /// The first module to export a symbol supplies it, and a symbol that none exports stays an
    /// import. A library may import from this module, so link before slicing. `SpecId`s mean
    /// nothing outside their own module: a library's constants get their defaults, unless it has
    /// been specialized.
    pub fn link(&self, libraries: &[&Module]) -> Result<Module> {
        let mut providers = FxHashMap::default();
        for (position, library) in libraries.iter().enumerate().rev() {
            providers.extend(
                library
                    .exported()
                    .map(|(symbol, id)| (symbol, (position, id))),
            );
        }
        let mut settled: FxHashSet<String> = self.exports().into_iter().collect();
        let mut roots = vec![BTreeSet::new(); libraries.len()];
        let mut wanted = self.imports();
        while let Some(symbol) = wanted.pop() {
            if let Some(&(position, id)) = providers.get(&symbol)
                && settled.insert(symbol)
            {
                let library = libraries[position];
                roots[position].insert(id);
                wanted.extend(library.reach(id).ids().filter_map(|id| library.import(id)));
            }
        }
        let needed = libraries
            .iter()
            .zip(roots)
            .filter(|(_, roots)| !roots.is_empty());
        let parts = needed.map(|(library, roots)| library.slice_symbols(roots)?.specialize(&[]));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        if parts.is_empty() {
            return Module::parse(self.bytes().clone());
        }
        merge::merge(self, &parts)
    }

    pub(crate) fn exported(&self) -> impl Iterator<Item = (String, Id)> {
        self.linkable().filter_map(|id| {
            let (symbol, linkage) = self.linkage(id)?;
            (linkage != LinkageType::Import).then(|| (symbol.into_owned(), id))
        })
    }

    /// Every global variable and function.
    fn linkable(&self) -> impl Iterator<Item = Id> {
        let variables = self.globals().filter(|global| global.is(Op::Variable));
        variables
            .filter_map(|variable| variable.result())
            .chain(self.functions().map(|function| function.id()))
    }
}
