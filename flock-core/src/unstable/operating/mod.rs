//! What a command line does with a builder, other than to build it. It is not public API.

mod edition;

use std::collections::BTreeSet;
use std::time::SystemTime;

use serde_json::Value as Json;

use super::Access;
use crate::agent::Agent;
use crate::agent::behavior::Behavior;
use crate::data::types::{TypeInfo, Value};
use crate::flock::builder::{DEFAULT_MAX_CONCURRENCY, DEFAULT_MAX_PENDING, LocalSetup, RuntimeParts};
use crate::flock::{Flock, FlockBuilder};
use crate::runtime::{Caller, Settings};
use crate::spec::Take;
pub use crate::store::durable::ledger::{
    CascadePast, Ledger, PastArtifacts, PastProblem, PastPublish, PastRun, UnfinishedWork,
};
use crate::store::{AnyStore, Change, ChangeKind, PendingWork};
use crate::{AnyArtifact, CorrelationId, Engine, Error, Graph, Result, Retention};

/// A builder, with the extra operations that the command line needs.
#[derive(Debug)]
pub struct OperatorBuilder(
    /// The builder, without the type of its workflow.
    pub FlockBuilder,
);

impl OperatorBuilder {
    /// Wraps a builder, and erases the type of its workflow.
    pub fn new<W>(builder: FlockBuilder<W>) -> Self {
        Self(builder.untyped())
    }

    /// Whether the flock's store outlives the process.
    pub fn is_durable(&self) -> bool {
        self.0.resources.store.durable().is_some()
    }

    /// Whether other processes share the flock's work.
    pub fn is_on_temporal(&self) -> bool {
        self.0.driver.is_distributed()
    }

    /// Sets the flock's engine, if it has none and some agent could not run without one. With `include_fns`, a fn that
    /// takes a `Ctx` counts too, since it may call an engine.
    pub fn default_engine(mut self, engine: impl Engine, include_fns: bool) -> Self {
        self.0.add_inner_agents();
        let builder = &self.0;
        let lacks_engine = |agent: &Agent| {
            let Agent { behavior, declared, .. } = agent;
            let is_assigned =
                builder.agent_engines.iter().chain(&builder.replacements).any(|(it, _)| it.selects(agent))
                    || builder.agent_engines.iter().any(|(it, _)| it.selects_caller_of(agent, &builder.agents));
            let has_engine = is_assigned || behavior.engine.is_some() || behavior.fallback_engine.is_some();
            let calls_engine =
                behavior.body.is_none() || behavior.hands_off_by_model() || (include_fns && behavior.takes_ctx);
            let uses_decision_model = declared.threshold.is_some();
            calls_engine && !has_engine && !uses_decision_model
        };
        let is_needed =
            builder.resources.engine.is_none() && builder.agents.iter().flat_map(Agent::with_backup).any(lacks_engine);
        if is_needed { Self(self.0.engine(engine)) } else { self }
    }

    /// Lowers the limits that are still at their defaults, so that a long input is read no faster than it is used.
    pub fn for_batch_job(mut self) -> Self {
        let Settings { max_concurrency, max_pending, retention, .. } = &mut self.0.settings;
        if *max_concurrency == DEFAULT_MAX_CONCURRENCY {
            *max_concurrency = 64;
        }
        if *max_pending == DEFAULT_MAX_PENDING {
            *max_pending = 2000;
        }
        retention.get_or_insert(Retention::at_most(usize::MAX).reports(100));
        self
    }

    /// How many runs may execute at once.
    pub fn concurrency(&self) -> usize {
        self.0.settings.max_concurrency
    }

    /// Whether the fn of an agent may read any artifact of the blackboard.
    pub fn has_fn_with_ctx(&self) -> bool {
        self.0.agents.iter().flat_map(Agent::with_backup).any(|agent| agent.behavior.takes_ctx)
    }

    /// A flock with the same wiring and types, which has no code and no store, and cannot run.
    pub fn outline(&self) -> Result<Flock> {
        let without_code = |agent: &Agent| {
            let Behavior { callees, inner_workflows, within, .. } = &agent.behavior;
            let (callees, inner_workflows, within) = (callees.clone(), inner_workflows.clone(), within.clone());
            let behavior = Behavior { callees, inner_workflows, within, ..Behavior::default() };
            Agent { name: agent.name.clone(), behavior, ..*agent }
        };
        let builder: FlockBuilder =
            FlockBuilder::new(self.0.agents.iter().map(without_code).collect(), self.0.settings.workflow);
        let RuntimeParts { agents, resources, settings, .. } = builder.assemble();
        let flock = Flock::unstarted(agents, resources, settings)?;
        flock.runtime().make_read_only();
        Ok(flock)
    }

    /// Has a durable store keep a ledger from now on. Call it once the flock has its engines.
    pub fn keep_ledger(&mut self) -> Result<Option<Ledger>> {
        self.0.add_inner_agents();
        let outline = self.outline()?;
        self.0.assign_lessons();
        let edition = edition::of(&self.0);
        let (store, ledger) = match std::mem::take(&mut self.0.resources.store) {
            AnyStore::Durable(store) if !self.is_on_temporal() => {
                let specs: Vec<_> = self.0.agents.iter().map(Agent::spec).collect();
                let (store, ledger) = Ledger::add_to(*store, edition, &outline.runtime().plan, &specs);
                (AnyStore::Durable(Box::new(store)), Some(ledger))
            }
            store => (store, None),
        };
        self.0.resources.store = store;
        Ok(ledger)
    }

    /// A flock that leads the store and has its unfinished work, to cancel some of it. It needs no engine.
    pub async fn resume_without_running(self) -> Result<Flock> {
        let mut parts = self.0.assemble();
        parts.settings.subscriptions.clear();
        Self::resume_idle(parts).await
    }

    /// The same, to answer a question. It keeps the webhooks, so that the answer is committed with its deliveries.
    pub async fn resume_to_answer(self) -> Result<Flock> {
        Self::resume_idle(self.0.assemble()).await
    }

    async fn resume_idle(RuntimeParts { agents, resources, settings, driver, .. }: RuntimeParts) -> Result<Flock> {
        let settings = Settings { max_concurrency: 0, flock_hook: None, ..settings };
        let flock = Flock::unstarted(agents, resources, settings)?;
        driver.start(Flock::non_owning(flock.runtime().clone())).await?;
        // This stops the schedules.
        flock.runtime().begin_shutdown().await;
        Ok(flock)
    }

    /// Runs the checks that `build()` does before it prepares engines, and returns the wiring if they pass.
    pub fn check(self) -> Result<Graph> {
        let RuntimeParts { agents, settings, problems, .. } = self.0.assemble();
        if !problems.is_empty() {
            return Err(Error::Build(problems));
        }
        let specs: Vec<_> = agents.iter().filter(|agent| !agent.is_inner()).map(|agent| agent.spec()).collect();
        let approvals = agents.iter().map(|agent| (agent.name.clone(), agent.approvals()));
        Ok(Graph::new(&specs, settings.workflow).with_approvals(approvals))
    }

    /// A read-only flock that shows its unfinished work and runs nothing. Another process may be driving its store.
    pub async fn inspect(mut self) -> Result<Flock> {
        // No other process can have written to a memory store.
        if !self.is_durable() {
            self.0.driver = Box::new(LocalSetup);
        }
        let RuntimeParts { agents, resources, settings, driver, .. } = self.0.assemble();
        let flock = Flock::unstarted(agents, resources, Settings { max_concurrency: 0, flock_hook: None, ..settings })?;
        flock.runtime().make_read_only();
        driver.start(Flock::non_owning(flock.runtime().clone())).await?;
        Ok(flock)
    }

    /// A flock without agents that becomes the store's leader, to prune or import. It leaves unfinished work as it is.
    pub async fn maintain(self) -> Result<Flock> {
        let flock = Flock::unstarted(Vec::new(), self.0.resources, self.0.settings)?;
        if let Some(store) = flock.runtime().store().durable() {
            store.lead().await?;
        }
        Ok(flock)
    }

    /// The first request that an agent's engine would send. `given` are the inputs for the agent's first gate. If it is
    /// empty, they are invented.
    pub async fn prompt(mut self, name: &str, given: &[Json]) -> Result<String> {
        self.0.assign_engines();
        let position = self.0.agents.iter().position(|agent| *agent.name == *name);
        let agent = self.0.agents.remove(position.ok_or_else(|| Error::UnknownAgent(name.to_owned()))?);

        let mut types = Vec::new();
        if let Some(gate) = agent.declared.gates.first() {
            for slot in gate.slots {
                let count = if let Take::Count(count) = slot.take { count } else { 1 };
                types.extend(std::iter::repeat_n(slot.info, count));
            }
        }
        if !given.is_empty() && given.len() != types.len() {
            let names: Vec<_> = types.iter().map(|info| info.name).collect();
            return Err(Error::InvalidArgument(format!("`{name}` takes {} inputs: {}", types.len(), names.join(", "))));
        }

        let mut inputs = Vec::new();
        for (index, info) in types.into_iter().enumerate() {
            inputs.push(match given.get(index) {
                Some(json) => Value { info, payload: info.read_json(json)? },
                None => crate::testing::invent(info)
                    .map_err(|_| Error::InvalidArgument(format!("give a `{}` as input", info.name)))?,
            });
        }
        self.0.preview(agent, inputs).await
    }
}

/// Like [`Flock::prune`], but also while the flock shuts down.
pub async fn forget(flock: &Flock, before: SystemTime) -> Result<usize> {
    let runtime = flock.runtime();
    runtime.driver().prune(runtime, before.into()).await
}

/// `json` without the fields that a declared type drops, and with those that it fills in. A Rust type's stays as it is,
/// since its defaults and the order of its sets may differ each time.
pub fn conform(info: &'static TypeInfo, json: Json) -> Result<Json> {
    match info.shape {
        Some(shape) => Ok(shape.conform(info.name, json)?),
        None => Ok(info.read_json(&json).map(|_| json)?),
    }
}

/// Cancels a cascade, and waits until its work has left the store. False if it had nothing unfinished.
pub async fn cancel_for_good(flock: &Flock, cascade: &CorrelationId) -> Result<bool> {
    let runtime = flock.runtime();
    let was_unfinished = runtime.cancel(cascade).await?;
    // The writer keeps the order, so an empty change is committed after the removal of the work.
    let barrier = Change::without_artifacts(ChangeKind::Bookkeeping, Vec::new());
    runtime.locked(|locked| locked.submit(barrier)).wait(runtime).await?;
    Ok(was_unfinished)
}

/// Like [`Flock::reset_budget`], for a flock that was [resumed](OperatorBuilder::resume_without_running). False if the
/// store keeps no budget for it.
pub async fn reset_stored_budget(flock: &Flock) -> Result<bool> {
    let runtime = flock.runtime();
    runtime.services.meters.flock.reset();
    runtime.services.commit_flock_budget().await;
    runtime.locked(|locked| locked.check_open_for(Caller::Component))?;
    Ok(runtime.services.stores_flock_budget())
}

/// The queued runs of an [inspected](OperatorBuilder::inspect) flock, each as its outermost cascade and its agent.
pub async fn unfinished_runs(flock: &Flock) -> Result<Vec<(CorrelationId, String)>> {
    let runtime = flock.runtime();
    let Some(store) = runtime.store().durable() else { return Ok(Vec::new()) };
    let pending = store.own_pending().await?;
    let inputs = pending.iter().filter(|(_, work)| matches!(work, PendingWork::Input { .. } | PendingWork::Run { .. }));
    let mut runs = Vec::new();
    for cascade in BTreeSet::from_iter(
        inputs.filter_map(|(_, work)| work.cascades().into_iter().find(|cascade| !cascade.is_call())),
    ) {
        let unfinished = runtime.driver().unfinished(runtime, cascade, None).await?;
        runs.extend(unfinished.runs.iter().map(|run| (cascade.clone(), runtime.agents[run.agent].name().to_string())));
    }
    Ok(runs)
}

/// The length of an artifact's value as JSON.
pub fn payload_size(artifact: &AnyArtifact) -> usize {
    Access::payload_text(artifact).map_or(0, |json| json.len())
}
