//! Declares the variables whose addresses a kernel uses.

use super::function::Writer;
use super::names;
use crate::lower::ir::{Spaces, Storage, Table, Type, Variable, VariableId};

impl Writer<'_, '_> {
    /// The name of an array that is `variable`, which is declared on first use.
    pub(super) fn array(&mut self, id: VariableId) -> String {
        if let Some(name) = self.arrays.get(&id) {
            return name.clone();
        }
        let variable = &self.kernel[id];
        let name = match &variable.storage {
            Storage::Table(table) => self.table(variable, table),
            storage => {
                let (space, stem) = match storage {
                    Storage::Local => ("local ", "shared"),
                    _ => ("", "stack"),
                };
                let name = format!("{stem}{}", self.storage.len());
                let unit = self.program.type_name(variable.unit);
                self.storage.push(format!(
                    "{space}{unit} {name}{};",
                    dimensions(variable, variable.unit)
                ));
                name
            }
        };
        self.arrays.insert(id, name.clone());
        name
    }

    /// The type of a by-value argument: only its size and alignment matter.
    pub(super) fn argument_type(&mut self, variable: &Variable) -> String {
        let name = format!("bytes{}_a{}", variable.size, variable.align);
        let unit = self.program.type_name(variable.unit);
        let words = dimensions(variable, variable.unit);
        self.program.define(&format!(
            "typedef struct {{ {unit} words{words}; }} {name};"
        ));
        name
    }

    fn table(&mut self, variable: &Variable, table: &Table) -> String {
        let unit = variable.unit;
        let space = self.program.target.table_space();
        let count = (table.bytes.len() as u64).div_ceil(unit.size()).max(1);
        let words: Vec<_> = (0..count)
            .map(|word| format!("{:#x}", table.number(word * unit.size(), unit.size())))
            .collect();
        let qualifiers = if space == Spaces::CONSTANT {
            "constant"
        } else {
            "global const"
        };
        let before = format!("{qualifiers} {}", self.program.type_name(unit));
        let after = format!(
            "{} = {{\n{}\n}};",
            dimensions(variable, unit),
            names::wrapped("    ", words, "    ")
        );
        names::table(self.program.tables.insert_full((before, after)).0)
    }
}

/// What follows an array's name in its declaration.
fn dimensions(variable: &Variable, unit: Type) -> String {
    let length = variable.size.div_ceil(unit.size());
    if variable.align > unit.size() {
        format!("[{length}] __attribute__((aligned({})))", variable.align)
    } else {
        format!("[{length}]")
    }
}
