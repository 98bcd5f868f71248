//! Finds where a kernel uses `double` or `half`, and the calls that lead there.

use super::debug::{self, Record};
use super::graph::Reached;
use super::{ExtSet, Function, Id, Instruction, Module, Op, Result, Scalar, Type};

/// How many scopes and inlined calls are followed outwards.
const MAX_NESTING: usize = 256;

/// One function in a chain of calls.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    /// Its symbol, or the plain name of one that was inlined.
    pub function: Option<String>,
    /// In the last frame, `file:line` of the use, if there is debug information.
    pub place: Option<String>,
}

impl Module {
    /// The calls from `kernel` to the nearest function that computes with `float`, which is `F16`
    /// or `F64`, or failing that mentions it. The kernel is the first frame; there are none if it
    /// has no use of the type. Only debug information shows the functions inlined into the last.
    pub fn calls_to_float(&self, kernel: &str, float: Scalar) -> Result<Vec<Frame>> {
        let entry = self.kernel_function(kernel)?;
        let reach = self.reach(self.wrapped(entry).unwrap_or(entry).id());
        let mentions = |reached: &&Reached| match float {
            Scalar::F16 => reached.node.floats.half,
            _ => reached.node.floats.double,
        };
        let first_use = |id| self.first_use(self.function(id).ok()?, float);
        let mut mentioning = reach.nodes.iter().filter(mentions);
        let found = mentioning
            .clone()
            .find_map(|reached| Some((reached, first_use(reached.id)?)))
            .or_else(|| Some((mentioning.next()?, Position::default())));
        let Some((last, position)) = found else {
            return Ok(Vec::new());
        };

        let callers =
            std::iter::successors(Some(last), |reached| Some(&reach.nodes[reached.user?]));
        let callers = callers.filter(|reached| self.function(reached.id).is_ok());
        let mut names = self.inlined_functions(position.scope);
        names.extend(callers.map(|reached| self.symbol(reached.id).map(String::from)));
        let mut frames: Vec<_> = names
            .into_iter()
            .rev()
            .map(|function| Frame {
                function,
                place: None,
            })
            .collect();
        if let Some(last) = frames.last_mut() {
            last.place = position.line.and_then(|line| self.place(line));
        }
        Ok(frames)
    }

    fn first_use<'a>(&'a self, function: Function<'a>, float: Scalar) -> Option<Position<'a>> {
        let mut position = Position::default();
        for instruction in function.body() {
            let record = self.debug_record(instruction);
            match (instruction.op(), record.map(|record| record.number)) {
                (Some(Op::Line), _) | (_, Some(debug::LINE)) => position.line = Some(instruction),
                (Some(Op::NoLine), _) | (_, Some(debug::NO_LINE)) => position.line = None,
                (_, Some(debug::SCOPE)) => position.scope = record,
                (_, Some(debug::NO_SCOPE)) => position.scope = None,
                _ if self.computes_with(instruction, float) => return Some(position),
                _ => {}
            }
        }
        None
    }

    fn computes_with(&self, instruction: Instruction, float: Scalar) -> bool {
        use Op::*;
        let scalar = |ty| match self.ty(ty).ok()? {
            Type::Vector { element, .. } => self.ty(element).ok()?.scalar(),
            other => other.scalar(),
        };
        matches!(
            instruction.op(),
            Some(
                FAdd | FSub
                    | FMul
                    | FDiv
                    | FRem
                    | FMod
                    | FConvert
                    | ConvertSToF
                    | ConvertUToF
                    | ExtInst
            )
        ) && instruction.result_type().and_then(scalar) == Some(float)
    }

    /// The functions that a `DebugScope` was inlined through, innermost first.
    fn inlined_functions(&self, scope: Option<Record>) -> Vec<Option<String>> {
        let mut names = Vec::new();
        let mut next = scope.map(|scope| scope.arguments);
        while let Some(&[scope, inlined_at, ..]) = next.filter(|_| names.len() < MAX_NESTING) {
            names.push(self.enclosing_function(scope));
            // A `DebugInlinedAt` is a line, sometimes a column, and then the same two arguments.
            next = self.debug_definition(inlined_at).and_then(|call| {
                let has_column = call.set == ExtSet::ShaderDebug
                    && call
                        .arguments
                        .get(1)
                        .is_some_and(|&id| self.constant(id).is_some());
                call.arguments.get(1 + usize::from(has_column)..)
            });
        }
        names
    }

    fn enclosing_function(&self, mut scope: Id) -> Option<String> {
        for _ in 0..MAX_NESTING {
            let record = self.debug_definition(self.without_template(scope))?;
            scope = match (record.number, record.arguments) {
                (debug::FUNCTION, &[name, ..]) => return self.debug_string(name),
                (debug::LEXICAL_BLOCK, &[_, _, _, parent, ..])
                | (debug::DISCRIMINATOR, &[_, _, parent, ..]) => parent,
                _ => return None,
            };
        }
        None
    }

    fn place(&self, line: Instruction) -> Option<String> {
        let (file, number) = match self.debug_record(line) {
            // DPC++ names the file directly, where the specification has a `DebugSource`.
            Some(Record {
                arguments: &[source, number, ..],
                ..
            }) => {
                let file = self
                    .debug_definition(source)
                    .and_then(|source| source.arguments.first());
                (file.copied().unwrap_or(source), self.constant(number)?)
            }
            _ => (line.operand(0).ok()?, line.operand(1).ok()?.into()),
        };
        Some(format!("{}:{number}", self.debug_string(file)?))
    }
}

/// What debug information says of the instruction at hand.
#[derive(Default)]
struct Position<'a> {
    scope: Option<Record<'a>>,
    line: Option<Instruction<'a>>,
}
