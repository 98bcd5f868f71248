//! A job's dependency graph, in Graphviz's language.

use std::fmt::Write;

use super::bind::{Binding, Interface};
use super::plan::{Action, Transfer};
use super::{Error, Plan};
use crate::schedule::{Graph, Node, Runs};
use crate::text::escape;

impl Plan {
    /// The steps and what each waits for, as a DOT graph called `name`. A repeat is drawn once.
    /// It needs no device.
    pub fn to_dot(&self, name: &str) -> Result<String, Error> {
        let interfaces = self
            .kernels
            .variants
            .iter()
            .enumerate()
            .map(|(index, variant)| {
                Interface::without_device(self, index).map_err(|error| error.at(variant.line))
            });
        let binding = Binding::new(self, &interfaces.collect::<Result<Vec<_>, _>>()?)?;
        let mut graph = Graph::new(usize::MAX);
        binding
            .resources(self)
            .for_each(|_| _ = graph.add_resource());
        // Every step reads this, and a barrier writes it.
        let order = graph.add_resource();

        let (mut nodes, mut edges, mut repeat_ends) = (String::new(), String::new(), Vec::new());
        for (index, step) in self.steps.iter().enumerate() {
            if let Action::Repeat { times, body } = step.action {
                let _ = writeln!(
                    nodes,
                    "  subgraph cluster_{index} {{\n  label=\"repeat {times}\";"
                );
                repeat_ends.push(index + body);
            } else {
                let line = if step.line == 0 {
                    String::new()
                } else {
                    format!("\\nline {}", step.line)
                };
                let _ = writeln!(
                    nodes,
                    "  s{index} [label=\"{}{line}\"];",
                    quoted(&step.title())
                );
                let mut accesses = binding.accesses(self, index);
                accesses.push(
                    if matches!(step.action, Action::Transfer(Transfer::Barrier)) {
                        order.write()
                    } else {
                        order.read()
                    },
                );
                let mut dependencies = Vec::new();
                graph.dependencies(&accesses, &mut dependencies);
                graph.add(
                    Node {
                        id: index as u64,
                        runs: Runs::Queue(0),
                    },
                    &accesses,
                    &mut dependencies,
                );
                dependencies.sort_unstable_by_key(|node| node.id);
                dependencies.dedup();
                dependencies
                    .iter()
                    .for_each(|node| _ = writeln!(edges, "  s{} -> s{index};", node.id));
            }
            while repeat_ends.pop_if(|end| *end == index).is_some() {
                nodes.push_str("  }\n");
            }
        }
        Ok(format!(
            "digraph \"{}\" {{\n  node [shape=box];\n{nodes}{edges}}}\n",
            quoted(name)
        ))
    }
}

/// `text` for the inside of a quoted string. Graphviz also expands entities there.
fn quoted(text: &str) -> String {
    escape(text)
        .replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('&', "&amp;")
}
