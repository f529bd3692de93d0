//! Composes a flock, and checks what the compiler could not.

use std::any::TypeId;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use super::{Flock, Owner};
use crate::agent::Agent;
use crate::engine::DynEngine;
use crate::error::with_causes;
use crate::runtime::{Backoff, Member, Runtime, Settings, States};
use crate::store::{MemoryStore, Store};
use crate::workflow::WorkflowSpec;
use crate::{Contract, Engine, Error, IntoAgent, Result, Retention, Untyped, Workflow, wiring};

/// Builds a [`Flock`]. Get one from a workflow's `builder()`, or from [`Flock::builder`].
#[must_use]
pub struct FlockBuilder<W = Untyped> {
    agents: Vec<Agent>,
    agent_engines: Vec<(Arc<str>, Arc<dyn DynEngine>)>,
    settings: Settings,
    workflow: PhantomData<fn() -> W>,
}

impl Flock {
    /// Composes agents at run time. The flock takes any input.
    pub fn builder() -> FlockBuilder {
        FlockBuilder::new(Vec::new(), None)
    }
}

/// The builder of a workflow.
pub fn workflow_builder<W: Workflow>() -> FlockBuilder<W> {
    FlockBuilder::new(W::agents(), Some(W::SPEC))
}

impl<W> FlockBuilder<W> {
    fn new(agents: Vec<Agent>, workflow: Option<&'static WorkflowSpec>) -> Self {
        let settings = Settings {
            workflow,
            store: Box::new(MemoryStore::new()),
            engine: None,
            states: States::default(),
            max_concurrency: 10_000,
            max_pending: 100_000,
            max_agent_iterations: 1_000,
            backoff: Backoff { first: Duration::from_millis(100), longest: Duration::from_secs(30) },
            retention: None,
        };
        Self { agents, agent_engines: Vec::new(), settings, workflow: PhantomData }
    }

    /// Adds an agent.
    pub fn agent<Kind>(mut self, agent: impl IntoAgent<Kind>) -> Self {
        self.agents.push(Agent::new(agent));
        self
    }

    /// Sets the engine of every agent that has none of its own.
    pub fn engine(mut self, engine: impl Engine) -> Self {
        self.settings.engine = Some(Arc::new(engine));
        self
    }

    /// Sets the engine of one agent, in place of the flock's and of its own `engine = ..`.
    pub fn engine_for<Kind>(mut self, agent: impl IntoAgent<Kind>, engine: impl Engine) -> Self {
        self.agent_engines.push((agent.into_name(), Arc::new(engine)));
        self
    }

    /// Provides the value that agents take as `State<T>`. There is one for each type.
    pub fn state<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.settings.states.insert(TypeId::of::<T>(), Arc::new(value));
        self
    }

    /// Sets the store, which is a [`MemoryStore`] by default.
    pub fn store(mut self, store: impl Store) -> Self {
        self.settings.store = Box::new(store);
        self
    }

    /// Sets how many runs may execute at once, 10,000 by default.
    pub fn max_concurrency(mut self, runs: usize) -> Self {
        self.settings.max_concurrency = runs;
        self
    }

    /// Sets how many runs may be queued before an outside publish waits, 100,000 by default. The outputs of agents
    /// never wait.
    pub fn max_pending(mut self, runs: usize) -> Self {
        self.settings.max_pending = runs;
        self
    }

    /// Sets how often an agent may run after one artifact's entry into a cycle, 1,000 by default.
    pub fn max_agent_iterations(mut self, runs: u32) -> Self {
        self.settings.max_agent_iterations = runs;
        self
    }

    /// Sets the pause before an agent's `retries`. It doubles from `first` up to `longest`, less up to a quarter at
    /// random; by default from 100 ms to 30 s.
    pub fn retry_backoff(mut self, first: Duration, longest: Duration) -> Self {
        self.settings.backoff = Backoff { first, longest };
        self
    }

    /// Bounds what the flock keeps in memory.
    pub fn retention(mut self, retention: Retention) -> Self {
        self.settings.retention = Some(retention);
        self
    }

    /// Checks the wiring, states and engines, and starts the flock. The error lists every problem.
    pub async fn build(mut self) -> Result<Flock<W>> {
        let mut problems =
            wiring::problems(&self.agents.iter().map(Agent::spec).collect::<Vec<_>>(), self.settings.workflow);
        problems.extend(self.assign_engines());
        problems.extend(zero_limits(&self.settings));
        let Self { agents, settings, .. } = self;
        let members: Vec<_> =
            agents.into_iter().map(|agent| Arc::new(Member::new(agent, settings.engine.as_ref()))).collect();
        problems.extend(members.iter().flat_map(|member| member.unmet_needs(&settings.states)));

        let Ok(tokio) = tokio::runtime::Handle::try_current() else {
            problems
                .push("a flock runs on tokio: call `build()` inside a runtime, such as `#[tokio::main]`".to_owned());
            return Err(Error::Build(problems));
        };
        for (engine, contracts) in contracts_by_engine(&members, settings.engine.as_ref()) {
            problems.extend(engine.prepare(&contracts).await.err().map(|error| with_causes(&*error)));
        }
        if !problems.is_empty() {
            problems.dedup();
            return Err(Error::Build(problems));
        }
        Ok(Flock { owner: Arc::new(Owner(Runtime::new(members, settings, tokio))), workflow: PhantomData })
    }

    fn assign_engines(&mut self) -> Vec<String> {
        let assign = |(name, engine): (Arc<str>, _)| match self.agents.iter_mut().find(|agent| agent.name == name) {
            Some(agent) if agent.uses_engine() => {
                agent.behavior.engine = Some(engine);
                None
            }
            Some(_) => {
                Some(format!("`engine_for` names `{name}`, a fn that takes no `Ctx` and so never asks an engine"))
            }
            None => Some(format!("`engine_for` names `{name}`, which is not in this flock: add it with `.agent(..)`")),
        };
        self.agent_engines.drain(..).filter_map(assign).collect()
    }
}

fn zero_limits(settings: &Settings) -> impl Iterator<Item = String> {
    let limits = [
        ("max_concurrency", settings.max_concurrency == 0),
        ("max_pending", settings.max_pending == 0),
        ("max_agent_iterations", settings.max_agent_iterations == 0),
    ];
    limits
        .into_iter()
        .filter(|(_, is_zero)| *is_zero)
        .map(|(name, _)| format!("`{name}` is 0, so nothing could run: give it at least 1"))
}

/// The flock's own engine is among them even if no agent uses it, since `invoke` may.
fn contracts_by_engine(
    members: &[Arc<Member>],
    shared: Option<&Arc<dyn DynEngine>>,
) -> Vec<(Arc<dyn DynEngine>, Vec<Contract>)> {
    let mut engines: Vec<_> = shared.map(|engine| (engine.clone(), Vec::new())).into_iter().collect();
    for member in members.iter().filter(|member| member.agent.uses_engine()) {
        match (&member.engine, shared) {
            (Some(engine), Some(shared)) if Arc::ptr_eq(engine, shared) => engines[0].1.push(member.contract.clone()),
            (Some(engine), _) => engines.push((engine.clone(), vec![member.contract.clone()])),
            (None, _) => {}
        }
    }
    engines
}

impl<W> fmt::Debug for FlockBuilder<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let agents: Vec<_> = self.agents.iter().map(|agent| &agent.name).collect();
        f.debug_struct("FlockBuilder").field("agents", &agents).finish_non_exhaustive()
    }
}
