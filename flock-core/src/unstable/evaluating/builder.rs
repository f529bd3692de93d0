//! Makes of a builder the flock that `flock eval` measures.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::future::BoxFuture;

use crate::agent::engine::DynEngine;
use crate::flock::builder::AgentSelector;
use crate::store::MemoryStore;
use crate::unstable::OperatorBuilder;
use crate::{BoxError, Contract, DriverSetup, Engine, EngineReply, EngineRequest, Error, Flock, Result};

impl OperatorBuilder {
    /// Gives the agent of this name an engine in place of its own and of its `model`, if it uses one.
    pub fn with_engine_for(mut self, name: &str, engine: impl Engine) -> Self {
        self.0.add_inner_agents();
        if self.0.agents.iter().any(|agent| *agent.name == *name && agent.behavior.uses_engine()) {
            self.0.agent_engines.push((AgentSelector::named(name.into()), Arc::new(Overriding(engine))));
        }
        self
    }

    /// Gives agents a `second` engine, which they use once the switch is thrown: the one that is named, and those
    /// under it that take the flock's model, or else all such but the `judges`. `None` if there is no such agent.
    pub fn add_second_engine(
        &mut self,
        named: Option<&str>,
        judges: &[String],
        second: impl Engine,
    ) -> Result<Option<EngineSwitch>> {
        let problems = self.0.assign_engines();
        if !problems.is_empty() {
            return Err(Error::Build(problems));
        }
        let second: Arc<dyn DynEngine> = Arc::new(Overriding(second));
        let switch = EngineSwitch::default();
        let resources = &self.0.resources;
        let mut is_used = false;
        for agent in
            self.0.agents.iter_mut().filter(|agent| !judges.iter().any(|judge| is_or_is_under(&agent.name, judge)))
        {
            agent.edit_with_backup(|agent| {
                let behavior = &mut agent.behavior;
                let decides = agent.declared.threshold.is_some();
                let takes_flock_model = behavior.engine.is_none() && agent.declared.model.is_none() && !decides;
                let is_chosen = named == Some(&*agent.name)
                    || (takes_flock_model && named.is_none_or(|name| is_or_is_under(&agent.name, name)));
                let of_caller = behavior.callers_engine.as_ref().map(|(_, engine)| engine);
                let of_flock =
                    if decides { resources.decision_model.as_ref() } else { of_caller.or(resources.engine.as_ref()) };
                let first = behavior.engine.as_ref().or(of_flock).or(behavior.fallback_engine.as_ref());
                if let Some(first) = first.filter(|_| is_chosen && behavior.uses_engine()) {
                    let engines = [first.clone(), second.clone()];
                    behavior.engine = Some(Arc::new(Switched { engines, switch: switch.clone() }));
                    is_used = true;
                }
            });
        }
        Ok(is_used.then_some(switch))
    }

    /// A flock that is only evaluated: it has none of the builder's store, components and schedules. With `only`, just
    /// the agents of those names and those under them need their engines.
    pub async fn build_to_evaluate(mut self, only: Option<Vec<String>>) -> Result<Flock> {
        self.0.components.clear();
        self.0.driver = Box::new(NoDriver { only });
        self.0.store(MemoryStore::new()).build().await
    }
}

/// The names of an agent's inner agents begin with its own.
fn is_or_is_under(agent: &str, caller: &str) -> bool {
    agent.strip_prefix(caller).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

struct NoDriver {
    only: Option<Vec<String>>,
}

impl DriverSetup for NoDriver {
    fn is_distributed(&self) -> bool {
        false
    }

    fn serves(&self, agent: &str) -> bool {
        self.only.as_ref().is_none_or(|names| names.iter().any(|name| is_or_is_under(agent, name)))
    }

    fn start(self: Box<Self>, _flock: Flock) -> BoxFuture<'static, Result<()>> {
        Box::pin(async { Ok(()) })
    }
}

/// An engine that is not told which model the agent names, and so uses its own.
struct Overriding<E>(E);

impl<E: Engine> Engine for Overriding<E> {
    async fn run(&self, request: EngineRequest) -> Result<EngineReply, BoxError> {
        Engine::run(&self.0, request.without_model()).await
    }

    async fn prepare(&self, contracts: &[Contract]) -> Result<(), BoxError> {
        Engine::prepare(&self.0, &Vec::from_iter(contracts.iter().map(Contract::without_model))).await
    }

    fn models(&self, contract: &Contract) -> Vec<String> {
        Engine::models(&self.0, &contract.without_model())
    }
}

/// Chooses between two engines, so that one flock can be evaluated with each. A builder can be built only once.
#[derive(Clone, Debug, Default)]
pub struct EngineSwitch(Arc<AtomicBool>);

impl EngineSwitch {
    /// Has the second engine used from now on.
    pub fn throw(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

struct Switched {
    engines: [Arc<dyn DynEngine>; 2],
    switch: EngineSwitch,
}

impl Engine for Switched {
    async fn run(&self, request: EngineRequest) -> Result<EngineReply, BoxError> {
        self.engines[usize::from(self.switch.0.load(Ordering::Relaxed))].run(request).await
    }

    async fn prepare(&self, contracts: &[Contract]) -> Result<(), BoxError> {
        self.engines[0].prepare(contracts).await?;
        self.engines[1].prepare(contracts).await
    }

    fn models(&self, contract: &Contract) -> Vec<String> {
        self.engines.iter().flat_map(|engine| engine.models(contract)).collect()
    }
}
