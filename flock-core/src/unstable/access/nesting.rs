//! Which agents and artifacts are those of inner workflows, and who has called them.

use foldhash::HashMap;

use super::Access;
use crate::agent::registered::RegisteredAgent;
use crate::data::lineage::{Lineage, WorkflowId};
use crate::data::record::RunRecord;
use crate::spec::AgentSpec;
use crate::store::Query;
use crate::{AnyArtifact, CorrelationId, Result, RunId};

/// An agent, with the workflows that it uses.
#[derive(Debug)]
pub struct AgentTree<'a> {
    /// The agent.
    pub agent: AgentSpec<'a>,
    /// Those of its fallback too.
    pub workflows: Vec<WorkflowTree<'a>>,
}

/// One use of an inner workflow.
#[derive(Debug)]
pub struct WorkflowTree<'a> {
    /// The workflow's own name.
    pub name: &'static str,
    /// Its copies of that workflow's agents.
    pub agents: Vec<AgentTree<'a>>,
}

/// The call that an inner artifact or run is part of.
#[derive(Debug)]
pub struct CallSite<'a> {
    /// The agent that has called. `None` if the flock no longer has the workflow.
    pub caller: Option<&'a str>,
    /// Its run.
    pub run_id: &'a RunId,
    /// The cascade that a publish has begun.
    pub outermost: &'a CorrelationId,
}

type AgentsByWorkflow<'a> = HashMap<WorkflowId, Vec<&'a RegisteredAgent>>;

fn trees_of<'a>(workflow: WorkflowId, agents: &AgentsByWorkflow<'a>) -> Vec<AgentTree<'a>> {
    let tree = |agent: &&'a RegisteredAgent| {
        let used = agent.with_backup().flat_map(|agent| &agent.behavior.inner_workflows);
        let workflows = used.map(|inner| WorkflowTree { name: inner.spec.name, agents: trees_of(inner.id, agents) });
        AgentTree { agent: agent.spec(), workflows: workflows.collect() }
    };
    agents.get(&workflow).into_iter().flatten().map(tree).collect()
}

impl Access {
    /// The flock's own agents, without those of inner workflows.
    pub fn outer_agents(&self) -> impl Iterator<Item = AgentSpec<'_>> {
        self.flock.runtime().outer_agents().iter().map(|agent| agent.spec())
    }

    /// The flock's own agents, each with the inner ones under it.
    pub fn agent_trees(&self) -> Vec<AgentTree<'_>> {
        let mut agents = AgentsByWorkflow::default();
        for agent in &self.flock.runtime().agents {
            agents.entry(agent.workflow()).or_default().push(agent);
        }
        trees_of(WorkflowId::OUTERMOST, &agents)
    }

    /// The agents of the workflow that the artifact is in. No other can get it.
    pub fn agents_around(&self, artifact: &AnyArtifact) -> impl Iterator<Item = AgentSpec<'_>> {
        let workflow = artifact.header().lineage.workflow();
        self.flock.runtime().agents.iter().filter(move |agent| agent.workflow() == workflow).map(|agent| agent.spec())
    }

    /// The agent that calls the workflow of this one. `None` unless that is an inner agent.
    pub fn caller_of(&self, agent: &str) -> Option<&str> {
        Some(self.flock.runtime().caller_of(agent)?.name())
    }

    /// `None` unless the artifact is of an inner workflow.
    pub fn call_of_artifact<'a>(&'a self, artifact: &'a AnyArtifact) -> Option<CallSite<'a>> {
        let lineage = &artifact.header().lineage;
        let caller = || match artifact.produced_by() {
            caller if Self::is_input_of_call(artifact) => Some(caller),
            _ if artifact.is_answer() => self.caller_of(self.agents_around(artifact).next()?.name),
            producer => self.caller_of(producer),
        };
        call_site(lineage, caller)
    }

    /// `None` unless the run is of an inner workflow.
    pub fn call_of_run<'a>(&'a self, run: &'a RunRecord) -> Option<CallSite<'a>> {
        call_site(&run.lineage, || self.caller_of(run.agent()))
    }

    /// Whether its producer has called an inner workflow with it. It is then no output of that agent.
    pub fn is_input_of_call(artifact: &AnyArtifact) -> bool {
        artifact.header().lineage.is_of_input(artifact.id())
    }

    /// Whether the artifact is of this cascade, or of one of its calls at any depth.
    pub fn is_within(artifact: &AnyArtifact, cascade: &CorrelationId) -> bool {
        artifact.header().lineage.is_within(cascade)
    }

    /// Whether only an inner workflow has a use for the artifact. What waits for a person is of concern outside too.
    pub fn stays_inside(artifact: &AnyArtifact) -> bool {
        artifact.stays_inside()
    }

    /// The cascade itself, or for a call the one that a publish has begun.
    pub async fn outermost_of(&self, cascade: &CorrelationId) -> Result<CorrelationId> {
        if cascade.is_call()
            && let Some(artifact) = self.query(Query::new().correlation_id(cascade).limit(1)).await?.pop()
        {
            return Ok(artifact.outermost_correlation_id().clone());
        }
        Ok(cascade.clone())
    }
}

fn call_site<'a>(lineage: &'a Lineage, caller: impl FnOnce() -> Option<&'a str>) -> Option<CallSite<'a>> {
    let call = lineage.extras.call.as_ref()?;
    Some(CallSite { caller: caller(), run_id: &call.caller, outermost: lineage.outermost() })
}
