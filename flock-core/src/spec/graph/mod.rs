//! A diagram of how agents and types are wired.
//!
//! This file builds the nodes and edges, and `inner` those of inner workflows. `labels` words their text, and `mermaid`
//! and `dot` write the two formats.

mod dot;
mod inner;
pub mod labels;
mod mermaid;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;

use self::inner::Subgraph;
use crate::spec::{AgentSpec, ApprovalSpec, VisibilitySpec, WorkflowSpec};

/// The agents of a workflow, the types between them, and the conditions on each connection.
///
/// Agents are boxes and types are rounded. An arrow into an agent tells when its gate fires, and is dashed if it takes
/// only some artifacts. An arrow out of it tells how many it publishes and who sees them, and is dashed if there may be
/// none. A hexagon is a person whom an agent asks, or who approves the calls of a tool. Each use of an inner
/// workflow is a frame around its agents and types.
#[derive(Clone, Debug)]
pub struct Graph {
    name: &'static str,
    nodes: Vec<GraphNode>,
    edges: Vec<Edge>,
    subgraphs: Vec<Subgraph>,
    releases: Vec<String>,
    approvals: Vec<String>,
}

#[derive(Clone, Debug)]
struct GraphNode {
    kind: NodeKind,
    /// `None` in the outermost workflow.
    subgraph: Option<usize>,
    /// The name, and then any notes.
    lines: Vec<String>,
}

#[derive(Clone, Copy, Debug)]
enum NodeKind {
    Agent,
    Type,
    /// A type in `inputs(..)` or `outputs(..)`.
    Boundary,
    /// Whoever answers one question of an `asks(..)`, or approves one tool's calls.
    Person,
}

/// An arrow between two nodes. Nodes are identified by index, so that no name can clash with a keyword of the format.
#[derive(Clone, Debug)]
struct Edge {
    from: usize,
    to: usize,
    lines: Vec<String>,
    dashed: bool,
}

/// The outermost workflow, or one use of an inner one, while it is drawn.
#[derive(Default)]
struct Scope {
    subgraph: Option<usize>,
    /// What the names of its agents begin with.
    prefix: String,
    /// The index of each type's node, by type name.
    types: HashMap<&'static str, usize>,
}

impl Graph {
    pub(crate) fn new(agents: &[AgentSpec<'_>], workflow: Option<&WorkflowSpec>) -> Self {
        let mut graph = Self {
            name: workflow.map_or("flock", |workflow| workflow.name),
            nodes: Vec::new(),
            edges: Vec::new(),
            subgraphs: Vec::new(),
            releases: Vec::new(),
            approvals: Vec::new(),
        };
        let mut scope = Scope::default();
        if let Some(workflow) = workflow {
            graph.add_boundary(workflow, &mut scope);
        }
        for agent in agents {
            graph.add_agent(agent, &mut scope);
        }
        graph
    }

    /// Adds the tools that need approval, which a spec does not show. It takes them by the agent's name in the flock.
    pub(crate) fn with_approvals(mut self, by_agent: impl IntoIterator<Item = (Arc<str>, Vec<ApprovalSpec>)>) -> Self {
        let mut by_agent: HashMap<_, _> = by_agent.into_iter().collect();
        for agent in 0..self.nodes.len() {
            let GraphNode { kind: NodeKind::Agent, lines, .. } = &self.nodes[agent] else { continue };
            let approvals = by_agent.remove(lines[0].as_str()).unwrap_or_default();
            for approval in approvals {
                let person = self.add_node(NodeKind::Person, vec!["a person".to_owned()], self.nodes[agent].subgraph);
                let lines = vec![format!("approves {approval}")];
                self.edges.push(Edge { from: person, to: agent, lines, dashed: true });
                self.approvals.push(format!("{} needs approval for {approval}", self.nodes[agent].lines[0]));
            }
        }
        self
    }

    /// Adds the workflow's input and output types.
    fn add_boundary(&mut self, workflow: &WorkflowSpec, scope: &mut Scope) {
        for (role, infos) in [("input", workflow.inputs), ("output", workflow.outputs)] {
            for info in infos {
                let node = self.type_node(info.name, scope);
                self.nodes[node].kind = NodeKind::Boundary;
                self.nodes[node].lines.push(role.to_owned());
            }
        }
        for (info, &visibility) in workflow.inputs.iter().zip(workflow.input_visibilities) {
            if !matches!(visibility, VisibilitySpec::Public) {
                let node = self.type_node(info.name, scope);
                self.nodes[node].lines.push(labels::visibility(visibility));
            }
        }
    }

    /// Adds an agent, with an edge for each of its slots, `when(..)` conditions, outputs and questions.
    fn add_agent(&mut self, agent: &AgentSpec<'_>, scope: &mut Scope) {
        let name = format!("{}{}", scope.prefix, agent.name);
        let lines = labels::of_agent(&AgentSpec { name: &name, ..*agent });
        let node = self.add_node(NodeKind::Agent, lines, scope.subgraph);
        for (nth, gate) in agent.gates.iter().enumerate() {
            let gate_number = (agent.gates.len() > 1).then_some(nth + 1);
            let conditions = gate.from.len() + gate.tags.len() + gate.watch.len() + gate.when.len();
            for slot in gate.slots {
                let from = self.type_node(slot.info.name, scope);
                let lines = labels::of_slot(gate_number, gate, slot);
                let dashed = slot.filtered || conditions > 0 || gate.semantic.is_some();
                self.edges.push(Edge { from, to: node, lines, dashed });
            }
            for when in gate.when {
                let from = self.type_node(when.question.name, scope);
                self.edges.push(Edge { from, to: node, lines: vec![when.source.to_owned()], dashed: true });
            }
        }
        for output in agent.outputs {
            let to = self.type_node(output.info.name, scope);
            let (fewest, _) = output.amount.bounds();
            let dashed = output.filtered || fewest == 0;
            self.edges.push(Edge { from: node, to, lines: labels::of_output(output), dashed });
            if output.visibility.is_release() {
                let visibility = labels::visibility(output.visibility);
                self.releases.push(format!("{name} releases {}: {visibility}", output.info.name));
            }
        }
        // A question has a node of its own, since the consumers of its two types get neither.
        for ask in agent.questions() {
            let person = self.add_node(NodeKind::Person, labels::of_answerer(ask), scope.subgraph);
            let (question, answer) = (format!("asks {}", ask.question.name), ask.answer.name.to_owned());
            self.edges.push(Edge { from: node, to: person, lines: vec![question], dashed: true });
            self.edges.push(Edge { from: person, to: node, lines: vec![answer], dashed: true });
        }
        self.add_inner_workflows(agent, &name, node, scope.subgraph);
    }

    /// The index of a type's node, which is added on first use.
    fn type_node(&mut self, name: &'static str, scope: &mut Scope) -> usize {
        *scope.types.entry(name).or_insert_with(|| self.add_node(NodeKind::Type, vec![name.to_owned()], scope.subgraph))
    }

    fn add_node(&mut self, kind: NodeKind, lines: Vec<String>, subgraph: Option<usize>) -> usize {
        self.nodes.push(GraphNode { kind, subgraph, lines });
        self.nodes.len() - 1
    }

    /// A sentence for each output that declares its visibility, and so does not inherit one. These are the only places
    /// where something restricted can become more visible. Those of inner workflows are among them.
    pub fn releases(&self) -> &[String] {
        &self.releases
    }

    /// A sentence for each tool of an agent whose calls wait for a person.
    pub fn approvals(&self) -> &[String] {
        &self.approvals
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
