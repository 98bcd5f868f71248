//! Prints one kernel: its signature, its declarations and its body.

use std::fmt::Write as _;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::expressions::Expression;
use super::{Program, names, structure};
use crate::lower::ir::{BlockId, Flow, Kernel, Op, Spaces, Type, Value, VariableId};

const INDENT: &str = "    ";

pub struct Writer<'a, 'p> {
    pub program: &'a mut Program<'p>,
    pub kernel: &'a Kernel,
    /// How each value that has been written is referred to.
    pub expressions: Vec<Option<Expression>>,
    /// The values that may be written where they are used, with no variable.
    pub inlinable: Vec<bool>,
    pub arrays: FxHashMap<VariableId, String>,
    /// The declarations of arrays.
    pub storage: Vec<String>,
    /// The definitions of the work-item's ids and sizes.
    pub queries: Vec<String>,
    /// The C variables of each type. All are declared first, so that no jump passes a declaration.
    scalars: IndexMap<Type, Vec<String>>,
    scalar_count: usize,
    /// The places at which a work-item in lockstep can be resumed.
    pub pauses: usize,
    /// By block: the number under which it is resumed, if it is.
    resumes: Vec<Option<usize>>,
    pub depth: usize,
    /// Each line, with the block that it labels.
    lines: Vec<(Option<BlockId>, String)>,
    is_jumped_to: Vec<bool>,
}

pub fn write(program: &mut Program, kernel: &Kernel, name: &str) -> String {
    let flow = Flow::of(kernel);
    let mut writer = Writer {
        program,
        kernel,
        expressions: vec![None; kernel.values.len()],
        inlinable: inlinable(kernel, &flow.order),
        arrays: FxHashMap::default(),
        storage: Vec::new(),
        queries: Vec::new(),
        scalars: IndexMap::new(),
        scalar_count: 0,
        pauses: 0,
        resumes: vec![None; kernel.blocks.len()],
        depth: if kernel.lockstep { 2 } else { 1 },
        lines: Vec::new(),
        is_jumped_to: vec![false; kernel.blocks.len()],
    };
    let signature = writer.signature(name);
    structure::write(&mut writer, &flow);
    format!(
        "{signature} {{\n{}\n{}}}\n",
        writer.declarations(),
        writer.body()
    )
}

/// The pure values with one use, in their own block, that would not become conditional there.
fn inlinable(kernel: &Kernel, order: &[BlockId]) -> Vec<bool> {
    let uses = kernel.use_counts(order);
    let mut homes = vec![None; kernel.values.len()];
    let mut inlinable = vec![false; kernel.values.len()];
    for &block in order {
        let mut allow = |homes: &[_], used: Value| {
            inlinable[used.index()] = uses[used.index()] == 1 && homes[used.index()] == Some(block);
        };
        for (value, user) in kernel.instructions(&[block]) {
            let count = if user.op == Op::Select {
                1
            } else {
                user.args.len()
            };
            user.args[..count]
                .iter()
                .for_each(|used| allow(&homes, *used));
            homes[value.index()] = user.op.is_pure().then_some(block);
        }
        kernel[block]
            .exit
            .selector()
            .into_iter()
            .for_each(|used| allow(&homes, used));
    }
    inlinable
}

impl Writer<'_, '_> {
    pub(super) fn line(&mut self, text: impl AsRef<str>) {
        self.lines
            .push((None, INDENT.repeat(self.depth) + text.as_ref()));
    }

    pub(super) fn dispatch_to(&mut self, block: BlockId) {
        if !self.is_dispatched(block) {
            self.pauses += 1;
            self.resumes[block.index()] = Some(self.pauses);
        }
    }

    pub(super) fn is_dispatched(&self, block: BlockId) -> bool {
        self.resumes[block.index()].is_some()
    }

    /// Marks where `block` starts. The label is printed only if something jumps to it.
    pub(super) fn label(&mut self, block: BlockId, position: usize) {
        if let Some(resume) = self.resumes[block.index()] {
            return self.line(format!("resume{resume}:;"));
        }
        self.lines.push((
            Some(block),
            format!("{}block{position}:;", INDENT.repeat(self.depth - 1)),
        ));
    }

    pub(super) fn goto(&mut self, block: BlockId, position: usize) {
        if let Some(resume) = self.resumes[block.index()] {
            return self.line(format!("resume = {resume}; goto dispatch;"));
        }
        self.is_jumped_to[block.index()] = true;
        self.line(format!("goto block{position};"));
    }

    /// The name of a new C variable.
    pub(super) fn temporary(&mut self, ty: Type) -> String {
        let name = format!("v{}", self.scalar_count);
        self.scalar_count += 1;
        // All generic pointers have one C type.
        let ty = ty
            .spaces()
            .filter(|spaces| !spaces.is_single())
            .map_or(ty, |_| Type::POINTER);
        self.scalars.entry(ty).or_default().push(name.clone());
        name
    }

    /// The name of a new C variable, which stands for `value` from now on.
    pub(super) fn declare(&mut self, value: Value) -> String {
        let name = self.temporary(self.kernel[value].ty);
        self.expressions[value.index()] = Some(Expression::atom(name.clone()));
        self.inlinable[value.index()] = false;
        name
    }

    fn signature(&mut self, name: &str) -> String {
        let mut text = String::new();
        if let Some([x, y, z]) = self.kernel.group_size {
            let _ = writeln!(text, "__attribute__((reqd_work_group_size({x}, {y}, {z})))");
        }
        if let Some(size) = self.kernel.sub_group_size {
            let _ = writeln!(text, "__attribute__((intel_reqd_sub_group_size({size})))");
        }
        let parameters = self.kernel.parameters.iter().enumerate();
        let parameters: Vec<_> = parameters
            .map(|(index, value)| self.parameter(*value, format!("arg{index}")))
            .collect();
        format!(
            "{text}kernel void {name}(\n{})",
            names::wrapped(INDENT, parameters, INDENT)
        )
    }

    fn parameter(&mut self, value: Value, name: String) -> String {
        let (op, ty) = (self.kernel[value].op, self.kernel[value].ty);
        if let Op::Address(variable) = op {
            self.arrays.insert(variable, format!("{name}.words"));
            return format!("{} {name}", self.argument_type(&self.kernel[variable]));
        }
        let restrict = if op == (Op::Parameter { restrict: true }) {
            "restrict "
        } else {
            ""
        };
        let (declaration, expression) = match ty {
            // NVIDIA's driver aligns local memory only as far as the parameter's type asks.
            Type::Pointer(Spaces::LOCAL) => (
                format!("local uint4 *{restrict}{name}"),
                format!("(local uchar *){name}"),
            ),
            Type::Pointer(_) => (
                format!("{}{restrict}{name}", self.program.type_name(ty)),
                name,
            ),
            _ => (format!("{} {name}", self.program.type_name(ty)), name),
        };
        self.expressions[value.index()] = Some(Expression::atom(expression));
        declaration
    }

    fn declarations(&mut self) -> String {
        let mut text = String::new();
        for line in self.storage.iter().chain(&self.queries) {
            let _ = writeln!(text, "{INDENT}{line}");
        }
        for (ty, names) in std::mem::take(&mut self.scalars) {
            let ty = self.program.type_name(ty);
            let (ty, star) = ty
                .strip_suffix(" *")
                .map_or((&*ty, ""), |pointee| (pointee, "*"));
            let names = names.into_iter().map(|name| format!("{star}{name}"));
            let _ = writeln!(
                text,
                "{};",
                names::wrapped(&format!("{INDENT}{ty} "), names, &INDENT.repeat(2))
            );
        }
        text
    }

    fn body(&mut self) -> String {
        let mut text = String::new();
        for (_, line) in self
            .lines
            .iter()
            .filter(|(label, _)| label.is_none_or(|block| self.is_jumped_to[block.index()]))
        {
            let _ = writeln!(text, "{line}");
        }
        if !self.kernel.lockstep {
            return text;
        }
        self.program.define(include_str!("library/lockstep.cl"));
        let cases: String = (1..=self.pauses)
            .map(|pause| format!("        case {pause}: goto resume{pause};\n"))
            .collect();
        format!(
            "    local uint votes;
    uint resume = 0, waits_for = SUB_GROUP, turn = SUB_GROUP;
    do {{
        if (waits_for != turn) goto pause;
        waits_for = FINISHED;
    dispatch:
        switch (resume) {{
{cases}        }}
{text}    pause:
        turn = next_turn(&votes, waits_for);
    }} while (turn != FINISHED);
"
        )
    }
}
