//! Draws each use of an inner workflow as a subgraph, joined to the agent that uses it.

use super::{Edge, Graph, GraphNode, Scope};
use crate::spec::{AgentSpec, WorkflowSpec};

#[derive(Clone, Debug)]
pub(super) struct Subgraph {
    pub(super) title: String,
    /// The subgraph of the agent that uses the workflow.
    parent: Option<usize>,
}

impl Graph {
    /// Adds the workflows of `agent` and of its fallback. `name`, `node` and `parent` say where `agent` itself is.
    pub(super) fn add_inner_workflows(
        &mut self,
        agent: &AgentSpec<'_>,
        name: &str,
        node: usize,
        parent: Option<usize>,
    ) {
        let of_backup = agent.fallback.map(|backup| (backup, Some(backup.name)));
        for (user, backup) in [(agent, None)].into_iter().chain(of_backup) {
            let user_name = backup.map_or(name.to_owned(), |_| format!("the fallback of {name}"));
            for workflow in user.callees {
                let role = if user.has_workflow_body { "the body of" } else { "called by" };
                self.subgraphs.push(Subgraph { title: format!("{}, {role} {user_name}", workflow.name), parent });
                let prefix = workflow.prefix(name, backup, user.has_workflow_body);
                let mut scope = Scope { subgraph: Some(self.subgraphs.len() - 1), prefix, ..Scope::default() };
                self.add_boundary(workflow, &mut scope);
                self.add_call(user, node, workflow, &mut scope);
                for inner in workflow.members.agents {
                    self.add_agent(inner, &mut scope);
                }
            }
        }
    }

    /// Adds the edges from `node` to the inputs of `workflow`, and back from its outputs. A body has only the types
    /// that it declares. The edges of a fn or a model are dashed, since it may make no call.
    fn add_call(&mut self, user: &AgentSpec<'_>, node: usize, workflow: &WorkflowSpec, scope: &mut Scope) {
        let dashed = !user.has_workflow_body;
        for input in workflow.inputs {
            if dashed || user.gates.iter().any(|gate| gate.takes(input)) {
                let to = self.type_node(input.name, scope);
                self.edges.push(Edge { from: node, to, lines: vec!["gives".to_owned()], dashed });
            }
        }
        for output in workflow.outputs {
            if dashed || user.outputs.iter().any(|published| published.info.is(output)) {
                let from = self.type_node(output.name, scope);
                self.edges.push(Edge { from, to: node, lines: vec!["returns".to_owned()], dashed });
            }
        }
    }

    /// The nodes and the subgraphs, each grouped by the subgraph that they are directly in.
    pub(super) fn frames(&self) -> Frame<'_> {
        let mut frames: Vec<_> = self.subgraphs.iter().enumerate().map(|(id, it)| Frame::new(id, &it.title)).collect();
        let mut outermost = Frame::new(0, self.name);
        for (id, node) in self.nodes.iter().enumerate() {
            node.subgraph.map_or(&mut outermost, |subgraph| &mut frames[subgraph]).nodes.push((id, node));
        }
        // A subgraph comes after its parent, so the last one is always complete.
        while let Some(mut frame) = frames.pop() {
            frame.inner.reverse();
            self.subgraphs[frame.id].parent.map_or(&mut outermost, |parent| &mut frames[parent]).inner.push(frame);
        }
        outermost.inner.reverse();
        outermost
    }
}

/// A subgraph with what is in it, as the formats write it.
pub(super) struct Frame<'a> {
    pub(super) id: usize,
    pub(super) title: &'a str,
    pub(super) nodes: Vec<(usize, &'a GraphNode)>,
    pub(super) inner: Vec<Frame<'a>>,
}

impl<'a> Frame<'a> {
    fn new(id: usize, title: &'a str) -> Self {
        Self { id, title, nodes: Vec::new(), inner: Vec::new() }
    }
}
