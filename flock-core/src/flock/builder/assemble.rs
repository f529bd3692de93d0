//! Turns a builder into a flock: assembles the parts of a runtime, checks them, and starts it.

use std::collections::HashSet;
use std::sync::Arc;

use super::inner_agents::edit_agents_under;
use super::{DriverSetup, FlockBuilder, checks};
use crate::agent::Agent;
use crate::agent::registered::RegisteredAgent;
use crate::agent::services::Resources;
use crate::agent::trace::Tracer;
use crate::data::text_limit::check_text;
use crate::flock::component;
use crate::runtime::outbox::with_distinct_names;
use crate::runtime::{Runtime, Settings};
use crate::spec::wiring;
use crate::{Error, Flock, Result};

const NEEDS_POSTGRES: &str = "on Temporal, all processes share one store, which must be PostgreSQL: give the builder \
                              `.store(Postgres::connect(url).await?)`";
const NEEDS_TOKIO: &str = "a flock runs on tokio: call `build()` inside a runtime, such as `#[tokio::main]`";

/// What a runtime is made from.
pub(crate) struct RuntimeParts {
    pub(crate) agents: Vec<Arc<RegisteredAgent>>,
    pub(crate) resources: Resources,
    pub(crate) settings: Settings,
    pub(crate) driver: Box<dyn DriverSetup>,
    /// The problems that can be found without starting anything.
    pub(crate) problems: Vec<String>,
}

impl<W> FlockBuilder<W> {
    /// Checks the wiring, states and engines, and starts the flock. With a durable store it resumes the unfinished
    /// work.
    ///
    /// # Errors
    ///
    /// - [`Error::Build`] lists every problem that the checks find: a mistake in the wiring; an engine, a state, a
    ///   skill or an MCP server that an agent needs and the builder lacks; an engine or a component that cannot start,
    ///   as without its key; a limit of 0; no tokio runtime.
    /// - [`Error::Store`] if a durable store fails, or refuses because another process drives it.
    pub async fn build(mut self) -> Result<Flock<W>> {
        let tracing = self.tracing.take();
        let RuntimeParts { agents, mut resources, settings, driver, mut problems } = self.assemble();
        let served = served_agents(&agents, &*driver);
        match Tracer::start(tracing.as_deref()) {
            Ok(tracer) => resources.tracer = tracer,
            Err(error) => problems.push(error.to_string()),
        }
        let Ok(tokio) = tokio::runtime::Handle::try_current() else {
            problems.push(NEEDS_TOKIO.to_owned());
            return Err(Error::Build(problems));
        };

        let serves_all = served.len() == agents.len();
        problems.extend(checks::prepare_engines(&served, &resources, serves_all).await);
        if problems.is_empty() {
            problems = checks::initialize_components(&served).await;
        }
        if !problems.is_empty() {
            let mut seen = HashSet::new();
            problems.retain(|problem| seen.insert(problem.clone()));
            return Err(Error::Build(problems));
        }

        let flock = Flock::new(Runtime::new(agents, resources, settings, tokio));
        driver.start(Flock::non_owning(flock.runtime().clone())).await?;
        flock.go_on_with_resumed_reruns();
        Ok(flock)
    }

    /// Registers the agents, and runs the checks that start nothing.
    pub(crate) fn assemble(mut self) -> RuntimeParts {
        self.settings.outsider_setup = Some(Arc::new(self.outsider_setup()));
        let specs: Vec<_> = self.outer_agents().map(Agent::spec).collect();
        let mut problems = wiring::problems(&specs, self.settings.workflow);
        problems.extend(self.assign_engines());
        problems.extend(self.assign_lessons());

        let Self { agents, components, resources, mut settings, driver, .. } = self;
        settings.subscriptions = with_distinct_names(components.iter().filter_map(|it| it.subscription()));
        settings.flock_hook = component::hook_for(components);
        let agents: Vec<_> =
            agents.into_iter().map(|agent| Arc::new(RegisteredAgent::new(agent, &resources))).collect();

        problems.extend(checks::zero_limits(&settings));
        problems.extend(settings.subscriptions.iter().filter_map(|it| check_text("a webhook's name", &it.name).err()));
        problems.extend(checks::resource_problems(&agents, &served_agents(&agents, &*driver), &resources));
        if driver.is_distributed() && resources.store.durable().is_none_or(|store| store.shared().is_none()) {
            problems.push(NEEDS_POSTGRES.to_owned());
        }
        RuntimeParts { agents, resources, settings, driver, problems }
    }

    /// The agents of the flock's own workflow.
    pub(crate) fn outer_agents(&self) -> impl Iterator<Item = &Agent> {
        self.agents.iter().filter(|agent| agent.behavior.within.is_none())
    }

    /// Adds the inner agents, applies `engine_for` and `replace` to the agents that they name, and returns the problems.
    pub(crate) fn assign_engines(&mut self) -> Vec<String> {
        let mut problems = self.add_inner_agents();
        for (selector, engine) in self.agent_engines.drain(..) {
            let name = &selector.name;
            let mut uses_engine = true;
            let is_known = selector.edit(&mut self.agents, |behavior| {
                uses_engine &= behavior.uses_engine();
                behavior.engine = Some(engine.clone());
            });
            edit_agents_under(&mut self.agents, &selector, |inner, depth| {
                uses_engine |= inner.behavior.uses_engine();
                // That of the nearest caller counts.
                if inner.behavior.callers_engine.as_ref().is_none_or(|(known, _)| *known <= depth) {
                    inner.behavior.callers_engine = Some((depth, engine.clone()));
                }
            });
            if !is_known {
                problems
                    .push(format!("`engine_for` names `{name}`, which is not in this flock: add it with `.agent(..)`"));
            } else if !uses_engine {
                problems
                    .push(format!("`engine_for` names `{name}`, a fn that takes no `Ctx` and so never asks an engine"));
            }
        }
        for (selector, engine) in self.replacements.drain(..) {
            let name = &selector.name;
            if !selector.edit(&mut self.agents, |behavior| behavior.replace_with(engine.clone())) {
                problems.push(format!("`replace` names `{name}`, which is not in this flock"));
            }
        }
        problems
    }
}

impl Flock {
    /// A flock made without any checks, whose driver has not been started.
    pub(crate) fn unstarted(
        agents: Vec<Arc<RegisteredAgent>>,
        resources: Resources,
        settings: Settings,
    ) -> Result<Self> {
        let tokio = tokio::runtime::Handle::try_current().map_err(|_| Error::Build(vec![NEEDS_TOKIO.to_owned()]))?;
        Ok(Self::new(Runtime::new(agents, resources, settings, tokio)))
    }
}

/// The agents that this process runs. Only they need their engines and states here.
fn served_agents(agents: &[Arc<RegisteredAgent>], driver: &dyn DriverSetup) -> Vec<Arc<RegisteredAgent>> {
    agents.iter().filter(|agent| driver.serves(agent.name())).cloned().collect()
}
