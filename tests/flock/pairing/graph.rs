//! The whole graph of parents, read through the public API.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use flock::store::RunRecord;
use flock::{AnyArtifact, ExpiryReason, Flock, Reason, Waiting};

use super::wiring::{Agent, Amount, EXTERNAL, Gate, Wiring};
use super::world::name_of;

/// An artifact, or a run that has outputs of several types, or what the k-th of those have in common.
#[derive(Default)]
pub(super) struct Node {
    pub(super) artifact: Option<AnyArtifact>,
    pub(super) name: String,
    pub(super) kind: String,
    pub(super) producer: String,
    pub(super) cascade: String,
    pub(super) grade: u64,
    /// Each with the agent and the gate that it came through, unless this is a reply.
    pub(super) parents: Vec<(usize, Option<(Agent, Gate)>)>,
    /// With itself, and without what an `all(..)` or a batch of several collected.
    pub(super) ancestors: BTreeSet<usize>,
    /// A count gate or a batch lies on its way.
    pub(super) has_set: bool,
}

pub(super) struct Firing {
    pub(super) agent: Agent,
    pub(super) gate: Gate,
    pub(super) inputs: Vec<usize>,
    pub(super) has_failed: bool,
}

/// A node comes after its parents.
pub(super) struct Graph {
    pub(super) wiring: Arc<Wiring>,
    /// By type, the loop that it goes round.
    pub(super) loops: HashMap<&'static str, &'static str>,
    pub(super) nodes: Vec<Node>,
    pub(super) firings: Vec<Firing>,
    /// Each with its agent.
    pub(super) waiting: Vec<(String, usize)>,
    pub(super) dropped: Vec<(String, usize)>,
}

impl Graph {
    pub(super) fn new(wiring: Arc<Wiring>, artifacts: &[AnyArtifact], runs: &[RunRecord], waiting: &[Waiting]) -> Self {
        let (nodes, firings, dropped) = Default::default();
        let mut graph = Self { loops: wiring.loops_by_type(), wiring, nodes, firings, waiting: Vec::new(), dropped };
        let mut by_id = HashMap::new();
        for artifact in artifacts.iter().filter(|it| it.type_name() != "WorkflowError") {
            let parents: Vec<_> = artifact.parents().iter().map(|id| by_id[id]).collect();
            by_id.insert(artifact.id().clone(), graph.add_artifact(artifact, &parents));
        }
        for run in runs {
            let inputs: Vec<_> = run.inputs().iter().map(|id| by_id[id]).collect();
            let (agent, gate) = graph.gate_of(run.agent(), &inputs);
            graph.firings.push(Firing { agent, gate, inputs, has_failed: run.failure().is_some() });
        }
        for it in waiting {
            graph.waiting.extend(it.artifacts().iter().map(|id| (it.agent().to_owned(), by_id[id])));
        }
        graph
    }

    pub(super) async fn find_dropped(&mut self, flock: &Flock) {
        let is_publish = |node: &(usize, &Node)| node.1.producer == EXTERNAL;
        for agent in self.wiring.0.iter().filter(|agent| agent.gates.iter().any(|gate| gate.paired.len() > 1)) {
            let agent = agent.name;
            for (at, node) in self.nodes.iter().enumerate().filter(is_publish) {
                let explanation = flock.explain(agent, node.artifact.as_ref().unwrap().id()).await.unwrap();
                let is_dropped =
                    |it: &Reason| matches!(it, Reason::Expired(it) if it.reason() == ExpiryReason::Ambiguous);
                self.dropped.extend(explanation.reasons().iter().any(is_dropped).then(|| (agent.to_owned(), at)));
            }
        }
    }

    pub(super) fn named(&self, name: &str) -> &Node {
        self.nodes.iter().find(|node| node.name == name).unwrap()
    }

    /// The names of all artifacts. A name follows from the names of the inputs and their order.
    pub(super) fn outputs(&self) -> BTreeSet<&str> {
        self.nodes.iter().filter(|node| node.artifact.is_some()).map(|node| &*node.name).collect()
    }

    fn gate_of(&self, agent: &str, inputs: &[usize]) -> (Agent, Gate) {
        let agent = self.wiring.agent(agent);
        let kinds: Vec<_> = inputs.iter().map(|&input| &*self.nodes[input].kind).collect();
        (agent.clone(), agent.gate_for(&kinds).clone())
    }

    fn add_artifact(&mut self, artifact: &AnyArtifact, inputs: &[usize]) -> usize {
        let json = artifact.to_json().unwrap();
        let (producer, cascade) = (artifact.produced_by(), artifact.correlation_id().to_string());
        let mut parents: Vec<_> = inputs.iter().map(|&input| (input, None)).collect();
        let mut has_set = false;
        if producer != EXTERNAL {
            let (agent, gate) = self.gate_of(producer, inputs);
            let is_digest = gate.batch.is_some() && !agent.answers_each();
            has_set = is_digest || gate.has_count();
            let is_shared = is_digest && inputs.len() > gate.paired.len();
            parents.retain(|(input, _)| !is_shared && gate.collected != Some(&self.nodes[*input].kind));
            parents.iter_mut().for_each(|parent| parent.1 = Some((agent.clone(), gate.clone())));
            if agent.outputs.len() > 1 {
                parents = self.add_between(format!("run of {producer}"), format!("{inputs:?}"), parents);
            }
            if agent.outputs.iter().filter(|output| output.1 == Amount::FanOut).count() > 1 {
                parents =
                    self.add_between(format!("item of {producer}"), format!("{inputs:?} {}", json["item"]), parents);
            }
        }
        let (name, kind, producer) = (name_of(artifact), artifact.type_name().to_owned(), producer.to_owned());
        let (artifact, grade) = (Some(artifact.clone()), json["grade"].as_u64().unwrap());
        self.add(Node { artifact, name, kind, producer, cascade, grade, parents, has_set, ..Node::default() })
    }

    fn add_between(
        &mut self,
        kind: String,
        name: String,
        parents: Vec<(usize, Option<(Agent, Gate)>)>,
    ) -> Vec<(usize, Option<(Agent, Gate)>)> {
        let known = self.nodes.iter().position(|node| node.kind == kind && node.name == name);
        vec![(known.unwrap_or_else(|| self.add(Node { kind, name, parents, ..Node::default() })), None)]
    }

    fn add(&mut self, mut node: Node) -> usize {
        node.ancestors.insert(self.nodes.len());
        for (parent, _) in &node.parents {
            node.ancestors.extend(&self.nodes[*parent].ancestors);
            node.has_set |= self.nodes[*parent].has_set;
        }
        self.nodes.push(node);
        self.nodes.len() - 1
    }
}
