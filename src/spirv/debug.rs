//! What debug information says of a kernel's parameters.

use rustc_hash::FxHashMap;

use super::{ExtSet, Id, Instruction, Module, Op};

// The instruction numbers that the OpenCL and the non-semantic sets share.
pub(super) const NONE: u32 = 0;
const TYPE_BASIC: u32 = 2;
const TYPE_POINTER: u32 = 3;
const TYPE_QUALIFIER: u32 = 4;
const TYPE_ARRAY: u32 = 5;
const TYPE_VECTOR: u32 = 6;
const TYPEDEF: u32 = 7;
const TYPE_ENUM: u32 = 9;
const TYPE_COMPOSITE: u32 = 10;
const TYPE_TEMPLATE: u32 = 14;
pub(super) const TEMPLATE_PARAMETER: u32 = 15;
pub(super) const GLOBAL_VARIABLE: u32 = 18;
pub(super) const FUNCTION: u32 = 20;
pub(super) const LEXICAL_BLOCK: u32 = 21;
pub(super) const DISCRIMINATOR: u32 = 22;
pub(super) const SCOPE: u32 = 23;
pub(super) const NO_SCOPE: u32 = 24;
pub(super) const LOCAL_VARIABLE: u32 = 26;
pub(super) const IMPORTED_ENTITY: u32 = 34;
const FUNCTION_DEFINITION: u32 = 101;
pub(super) const SOURCE_CONTINUED: u32 = 102;
pub(super) const LINE: u32 = 103;
pub(super) const NO_LINE: u32 = 104;
pub(super) const BUILD_IDENTIFIER: u32 = 105;
pub(super) const STORAGE_PATH: u32 = 106;
pub(super) const ENTRY_POINT: u32 = 107;

// Positions among an instruction's arguments.
pub(super) const TEMPLATE_VALUE: usize = 2;
pub(super) const GLOBAL_STORAGE: usize = 7;
/// Only the OpenCL set has it.
pub(super) const FUNCTION_CODE: usize = 9;
pub(super) const VARIABLE_SCOPE: usize = 5;
/// Only parameters have it. It counts from 1.
pub(super) const VARIABLE_POSITION: usize = 7;

/// How many pointers, qualifiers and templates a type's name is followed through.
const MAX_TYPE_DEPTH: usize = 16;

/// A parameter as the source declared it, whether or not the compiler then eliminated it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Declared {
    /// Its position before elimination, counting from 0.
    pub position: usize,
    /// The name of the capture.
    pub name: String,
    /// Its C++ type.
    pub type_name: String,
}

/// A module's `DebugLocalVariable`s that describe parameters.
#[derive(Default)]
pub(super) struct DebugParameters {
    /// By the id of their `DebugFunction`.
    variables: FxHashMap<Id, Vec<Id>>,
    /// The `DebugFunction` of a function, where the former names the latter.
    scopes: FxHashMap<Id, Id>,
}

/// A debug instruction.
#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    pub set: ExtSet,
    pub number: u32,
    pub arguments: &'a [u32],
}

impl Module {
    pub(super) fn debug_record<'a>(&self, instruction: Instruction<'a>) -> Option<Record<'a>> {
        let (set, number) = self.extended(instruction)?;
        let record = Record {
            set,
            number,
            arguments: &instruction.operands()[2..],
        };
        matches!(set, ExtSet::OpenClDebug | ExtSet::ShaderDebug).then_some(record)
    }

    /// The parameters that the debug information gives the function `id`, in order.
    pub(super) fn declared_parameters(&self, id: Id) -> Vec<Declared> {
        if !self.has_debug_info() {
            return Vec::new();
        }
        let known = self
            .debug_parameters
            .get_or_init(|| self.find_debug_parameters());
        let scope = known
            .scopes
            .get(&id)
            .copied()
            .or_else(|| self.defining_scope(id));
        let variables = scope
            .and_then(|scope| known.variables.get(&scope))
            .into_iter()
            .flatten();
        let mut declared: Vec<_> = variables
            .filter_map(|&variable| self.declared(variable))
            .collect();
        declared.sort_by_key(|parameter| parameter.position);
        declared.dedup_by_key(|parameter| parameter.position);
        declared
    }

    fn find_debug_parameters(&self) -> DebugParameters {
        let mut found = DebugParameters::default();
        for instruction in self.globals() {
            let (Some(record), Some(id)) = (self.debug_record(instruction), instruction.result())
            else {
                continue;
            };
            match (record.number, record.arguments) {
                (LOCAL_VARIABLE, arguments) if arguments.len() > VARIABLE_POSITION => {
                    let scope = self.without_template(arguments[VARIABLE_SCOPE]);
                    found.variables.entry(scope).or_default().push(id);
                }
                (FUNCTION, arguments) if record.set == ExtSet::OpenClDebug => {
                    found
                        .scopes
                        .extend(arguments.get(FUNCTION_CODE).map(|&function| (function, id)));
                }
                _ => {}
            }
        }
        found
    }

    /// The `DebugFunction` that the body of the function `id` claims as its own.
    fn defining_scope(&self, id: Id) -> Option<Id> {
        self.function(id)
            .ok()?
            .instructions()
            .find_map(|instruction| match self.debug_record(instruction)? {
                Record {
                    number: FUNCTION_DEFINITION,
                    arguments: &[scope, ..],
                    ..
                } => Some(self.without_template(scope)),
                _ => None,
            })
    }

    pub(super) fn without_template(&self, id: Id) -> Id {
        match self.debug_definition(id) {
            Some(Record {
                number: TYPE_TEMPLATE,
                arguments: &[target, ..],
                ..
            }) => target,
            _ => id,
        }
    }

    pub(super) fn debug_definition(&self, id: Id) -> Option<Record<'_>> {
        self.debug_record(self.definition(id).ok()?)
    }

    fn declared(&self, variable: Id) -> Option<Declared> {
        // The position is a literal in both sets as DPC++ writes them.
        let arguments = self.debug_definition(variable)?.arguments;
        Some(Declared {
            position: (arguments[VARIABLE_POSITION] as usize).checked_sub(1)?,
            name: capture_name(&self.debug_string(arguments[0])?),
            type_name: self
                .debug_type_name(arguments[1], MAX_TYPE_DEPTH)
                .unwrap_or_default(),
        })
    }

    pub(super) fn debug_string(&self, id: Id) -> Option<String> {
        let string = self
            .definition(id)
            .ok()
            .filter(|string| string.is(Op::String))?;
        Some(string.string(0).0.into_owned())
    }

    fn debug_type_name(&self, id: Id, depth: usize) -> Option<String> {
        let depth = depth.checked_sub(1)?;
        let record = self.debug_definition(id)?;
        let first = *record.arguments.first()?;
        let inner = || self.debug_type_name(first, depth);
        match record.number {
            TYPE_BASIC | TYPEDEF | TYPE_ENUM | TYPE_COMPOSITE => self.debug_string(first),
            TYPE_POINTER => Some(format!("{}*", inner().as_deref().unwrap_or("void"))),
            TYPE_ARRAY | TYPE_VECTOR => Some(format!("{}[]", inner()?)),
            TYPE_QUALIFIER | TYPE_TEMPLATE => inner(),
            _ => None,
        }
    }
}

/// The capture that DPC++ named the parameter `name` after.
pub(super) fn capture_name(name: &str) -> String {
    name.strip_prefix("_arg_").unwrap_or(name).to_owned()
}
