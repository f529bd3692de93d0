//! A picture of how agents and types are wired.

mod dot;
pub mod labels;
mod mermaid;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use crate::spec::{AgentSpec, VisibilitySpec, WorkflowSpec};

/// The agents of a workflow, the types between them, and the conditions on each connection.
///
/// Agents are boxes and types are rounded. An arrow into an agent tells when its gate fires, and is dashed if it takes
/// only some artifacts. An arrow out of it tells how many it publishes and who sees them, and is dashed if there may be
/// none.
#[derive(Clone, Debug)]
pub struct Graph {
    name: &'static str,
    nodes: Vec<Node>,
    edges: Vec<Edge>,
    releases: Vec<String>,
}

#[derive(Clone, Debug)]
struct Node {
    kind: Kind,
    /// The name, and then any notes.
    lines: Vec<String>,
}

#[derive(Clone, Copy, Debug)]
enum Kind {
    Agent,
    Type,
    /// A type in `inputs(..)` or `outputs(..)`.
    Boundary,
}

/// Nodes go by their position, so that no name can clash with a keyword of the format.
#[derive(Clone, Debug)]
struct Edge {
    from: usize,
    to: usize,
    lines: Vec<String>,
    dashed: bool,
}

impl Graph {
    pub(crate) fn new(agents: &[AgentSpec<'_>], workflow: Option<&WorkflowSpec>) -> Self {
        let (name, inputs, outputs) = workflow.map_or(("flock", &[][..], &[][..]), |w| (w.name, w.inputs, w.outputs));
        let mut graph = Self { name, nodes: Vec::new(), edges: Vec::new(), releases: Vec::new() };
        let mut types = HashMap::new();
        let mut type_node = |graph: &mut Self, name: &'static str| {
            *types.entry(name).or_insert_with(|| graph.add(Kind::Type, vec![name.to_owned()]))
        };

        for (role, infos) in [("input", inputs), ("output", outputs)] {
            for info in infos {
                let node = type_node(&mut graph, info.name);
                graph.nodes[node].kind = Kind::Boundary;
                graph.nodes[node].lines.push(role.to_owned());
            }
        }
        for (info, &visibility) in inputs.iter().zip(workflow.map_or(&[][..], |it| it.input_visibilities)) {
            if !matches!(visibility, VisibilitySpec::Public) {
                let node = type_node(&mut graph, info.name);
                graph.nodes[node].lines.push(labels::visibility(visibility));
            }
        }
        for agent in agents {
            let node = graph.add(Kind::Agent, labels::of_agent(agent));
            for (nth, gate) in agent.gates.iter().enumerate() {
                for slot in gate.slots {
                    let from = type_node(&mut graph, slot.info.name);
                    let lines = labels::of_slot((agent.gates.len() > 1).then_some(nth + 1), gate, slot);
                    let conditions = gate.from.len() + gate.tags.len() + gate.watch.len() + gate.when.len();
                    let dashed = slot.filtered || conditions > 0 || gate.semantic.is_some();
                    graph.edges.push(Edge { from, to: node, lines, dashed });
                }
                for when in gate.when {
                    let from = type_node(&mut graph, when.question.name);
                    graph.edges.push(Edge { from, to: node, lines: vec![when.source.to_owned()], dashed: true });
                }
            }
            for output in agent.outputs {
                let to = type_node(&mut graph, output.info.name);
                let dashed = output.filtered || output.amount.bounds().0 == 0;
                graph.edges.push(Edge { from: node, to, lines: labels::of_output(output), dashed });
                if output.visibility.is_release() {
                    let visibility = labels::visibility(output.visibility);
                    graph.releases.push(format!("{} releases {}: {visibility}", agent.name, output.info.name));
                }
            }
        }
        graph
    }

    fn add(&mut self, kind: Kind, lines: Vec<String>) -> usize {
        self.nodes.push(Node { kind, lines });
        self.nodes.len() - 1
    }

    /// A sentence for each output that declares its visibility, and so does not inherit one. These are the only places
    /// where something restricted can become more visible.
    pub fn releases(&self) -> &[String] {
        &self.releases
    }

    /// The source of a Mermaid flowchart, which GitHub draws from a `mermaid` code block.
    pub fn to_mermaid(&self) -> String {
        mermaid::Mermaid(self).to_string()
    }

    /// The source of a Graphviz graph, which `dot -Tsvg` draws.
    pub fn to_dot(&self) -> String {
        dot::Dot(self).to_string()
    }
}
