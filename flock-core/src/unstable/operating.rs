//! What a command line does with a builder, other than to build it. It is not public API.

use serde_json::Value as Json;

use crate::agent::Agent;
use crate::data::types::Value;
use crate::flock::builder::{Assembled, MAX_CONCURRENCY, MAX_PENDING};
use crate::flock::{Flock, FlockBuilder, Local};
use crate::runtime::Settings;
use crate::spec::Take;
use crate::{Engine, Error, Graph, Result, Retention};

/// A builder in the hands of an operator.
#[derive(Debug)]
pub struct Operating(pub FlockBuilder);

impl Operating {
    /// Forgets the type of the workflow.
    pub fn new<W>(builder: FlockBuilder<W>) -> Self {
        Self(builder.untyped())
    }

    /// Whether its store outlives the process.
    pub fn is_durable(&self) -> bool {
        self.0.resources.store.durable().is_some()
    }

    /// Whether other processes share its work.
    pub fn is_on_temporal(&self) -> bool {
        self.0.driver.is_distributed()
    }

    /// Sets the engine, if there is none and an agent could not run without. With `for_fns`, also if one may ask.
    pub fn default_engine(self, engine: impl Engine, for_fns: bool) -> Self {
        let lacks = |Agent { name, behavior, declared, .. }: &Agent| {
            let is_assigned = self.0.agent_engines.iter().chain(&self.0.replacements).any(|(agent, _)| agent == name);
            let has_one = is_assigned || behavior.engine.is_some() || behavior.fallback_engine.is_some();
            let asks = behavior.body.is_none() || behavior.hands_off_by_model() || (for_fns && behavior.takes_ctx);
            asks && !has_one && declared.threshold.is_none()
        };
        let is_wanted = self.0.resources.engine.is_none() && self.0.agents.iter().any(lacks);
        if is_wanted { Self(self.0.engine(engine)) } else { self }
    }

    /// Lowers the limits that are still at their defaults, so that a long input is read as it is worked off.
    pub fn for_batch_job(mut self) -> Self {
        let Settings { max_concurrency, max_pending, retention, .. } = &mut self.0.settings;
        for (limit, default, lower) in [(max_concurrency, MAX_CONCURRENCY, 64), (max_pending, MAX_PENDING, 2000)] {
            *limit = if *limit == default { lower } else { *limit };
        }
        retention.get_or_insert(Retention::at_most(50_000).waiting(usize::MAX).reports(100));
        self
    }

    /// All that `build()` checks before it prepares engines. It gives the wiring that has passed.
    pub fn check(self) -> Result<Graph> {
        let Assembled { agents, settings, problems, .. } = self.0.assemble();
        if !problems.is_empty() {
            return Err(Error::Build(problems));
        }
        Ok(Graph::new(&Vec::from_iter(agents.iter().map(|agent| agent.spec())), settings.workflow))
    }

    /// A flock that shows its unfinished work, and neither runs nor writes anything. Another may drive its store.
    pub async fn inspect(mut self) -> Result<Flock> {
        // No other process can have written to a memory store.
        if !self.is_durable() {
            self.0.driver = Box::new(Local);
        }
        let Assembled { agents, resources, settings, driver, .. } = self.0.assemble();
        let flock = Flock::unstarted(agents, resources, Settings { max_concurrency: 0, flock_hook: None, ..settings })?;
        flock.runtime().make_read_only();
        driver.start(Flock::non_owning(flock.runtime().clone())).await?;
        Ok(flock)
    }

    /// A flock without agents that leads the store, to prune or import, and leaves unfinished work as it is.
    pub async fn maintain(self) -> Result<Flock> {
        let flock = Flock::unstarted(Vec::new(), self.0.resources, self.0.settings)?;
        if let Some(store) = flock.runtime().store().durable() {
            store.lead().await?;
        }
        Ok(flock)
    }

    /// The first request of an agent, on these inputs for its first gate, or on invented ones if there are none.
    pub async fn prompt(mut self, name: &str, given: &[Json]) -> Result<String> {
        self.0.assign_engines();
        let at = self.0.agents.iter().position(|agent| *agent.name == *name);
        let agent = self.0.agents.remove(at.ok_or_else(|| Error::UnknownAgent(name.to_owned()))?);
        let slots = agent.declared.gates.iter().take(1).flat_map(|gate| gate.slots);
        let count = |take| if let Take::Count(count) = take { count } else { 1 };
        let types: Vec<_> = slots.flat_map(|slot| std::iter::repeat_n(slot.info, count(slot.take))).collect();
        if !given.is_empty() && given.len() != types.len() {
            let names: Vec<_> = types.iter().map(|info| info.name).collect();
            return Err(Error::InvalidArgument(format!("`{name}` takes {} inputs: {}", types.len(), names.join(", "))));
        }
        let input = |(at, &info): (usize, _)| match given.get(at) {
            Some(json) => Ok(Value { info, payload: info.read_json(json)? }),
            None => crate::testing::invent(info)
                .map_err(|_| Error::InvalidArgument(format!("give a `{}` as input", info.name))),
        };
        self.0.preview(agent, types.iter().enumerate().map(input).collect::<Result<_>>()?).await
    }
}
