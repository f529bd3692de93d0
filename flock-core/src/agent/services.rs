//! The resources that all runs of a flock share, and reach through their `Ctx`.

use std::any::{Any, TypeId};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::HashMap;

use super::budget::{Budgets, Meters};
use super::component::DynAgentComponent;
use super::context::DynContextProvider;
use super::engine::DynEngine;
use super::events::Broadcaster;
use super::journal::JournalStore;
use super::registered::RegisteredAgent;
use super::semantic::Embeddings;
use super::skills::Skills;
use super::tool::DynToolServer;
use super::trace::Tracer;
use crate::base::clock::Clock;
use crate::board::{AgentId, Plan};
use crate::data::types::{Payload, TypeInfo, ValidationError};
use crate::store::AnyStore;
use crate::{Ctx, Event};

/// The store, engines and other resources that the builder was given for its agents.
#[derive(Default)]
pub(crate) struct Resources {
    pub(crate) store: AnyStore,
    pub(crate) engine: Option<Arc<dyn DynEngine>>,
    pub(crate) decision_model: Option<Arc<dyn DynEngine>>,
    pub(crate) escalation_model: Option<Arc<dyn DynEngine>>,
    pub(crate) embeddings: Option<Arc<Embeddings>>,
    pub(crate) states: States,
    /// The context provider for agents that have none of their own.
    pub(crate) context: Option<Arc<dyn DynContextProvider>>,
    pub(crate) servers: BTreeMap<String, Arc<dyn DynToolServer>>,
    pub(crate) skills: Skills,
    pub(crate) agent_components: Vec<Arc<dyn DynAgentComponent>>,
    pub(crate) budgets: Budgets,
    pub(crate) tracer: Option<Arc<Tracer>>,
    /// In the *sandbox* of an evaluation, which has its own board, the flock whose budget it spends.
    pub(crate) sandbox_of: Option<Arc<Services>>,
}

impl Resources {
    /// All that `flock` has, but with an empty store in memory.
    pub(crate) fn for_sandbox(flock: &Arc<Services>) -> Self {
        let shared = &flock.resources;
        Self {
            store: AnyStore::default(),
            engine: shared.engine.clone(),
            decision_model: shared.decision_model.clone(),
            escalation_model: shared.escalation_model.clone(),
            embeddings: shared.embeddings.clone(),
            states: shared.states.clone(),
            context: shared.context.clone(),
            servers: shared.servers.clone(),
            skills: shared.skills.clone(),
            agent_components: shared.agent_components.clone(),
            budgets: shared.budgets.clone(),
            tracer: shared.tracer.clone(),
            sandbox_of: Some(flock.clone()),
        }
    }
}

/// Whether the run is part of an evaluation.
pub fn is_evaluated(ctx: &Ctx) -> bool {
    ctx.services.is_sandbox()
}

/// The values that agents take as `State<T>`, by their type.
pub(crate) type States = HashMap<TypeId, Arc<dyn Any + Send + Sync>>;

/// Calls a function with the flock's broadcaster, under the flock's lock.
pub(crate) type WithEvents = Box<dyn Fn(&mut dyn FnMut(&mut Broadcaster)) + Send + Sync>;

/// The parts of a running flock that its runs share. Nothing here can start a run or change the board.
///
/// Aligned, so that the count of its `Arc`, which every worker changes, has a cache line to itself.
#[repr(align(128))]
pub(crate) struct Services {
    /// Tells this flock from every other that the process has built.
    pub(crate) id: u64,
    pub(crate) resources: Resources,
    pub(crate) meters: Meters,
    pub(crate) clock: Clock,
    pub(crate) plan: Arc<Plan>,
    agents: HashMap<Arc<str>, (AgentId, Arc<RegisteredAgent>)>,
    with_events: WithEvents,
    pub(crate) journals: Box<dyn JournalStore>,
}

impl Services {
    pub(crate) fn new(
        resources: Resources,
        plan: Arc<Plan>,
        agents: &[Arc<RegisteredAgent>],
        with_events: WithEvents,
        journals: Box<dyn JournalStore>,
    ) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        let clock = Clock::start();
        let meters = match &resources.sandbox_of {
            Some(flock) => flock.meters.for_sandbox(),
            None => Meters::new(resources.budgets.flock, clock.now()),
        };
        let agents = agents.iter().enumerate().map(|(id, agent)| (agent.name().clone(), (id, agent.clone()))).collect();
        Self { id, resources, meters, clock, plan, agents, with_events, journals }
    }

    pub(crate) fn store(&self) -> &AnyStore {
        &self.resources.store
    }

    /// Checks the rules of a value that is to be published, and that a durable store could give it back.
    #[inline]
    pub(crate) fn validate(&self, info: &TypeInfo, payload: &Payload) -> Result<(), ValidationError> {
        (info.methods.validate)(payload)?;
        if self.store().durable().is_some() { info.check_reads_back(payload) } else { Ok(()) }
    }

    pub(crate) fn agent_id(&self, name: &str) -> Option<AgentId> {
        self.agents.get(name).map(|(id, _)| *id)
    }

    pub(crate) fn agent(&self, name: &str) -> Option<&Arc<RegisteredAgent>> {
        self.agents.get(name).map(|(_, agent)| agent)
    }

    pub(crate) fn is_sandbox(&self) -> bool {
        self.resources.sandbox_of.is_some()
    }

    /// Whether gates and reads stay within one cascade, as in an application.
    pub(crate) fn is_isolated(&self) -> bool {
        self.plan.limits.is_isolated
    }

    /// The event is made only if somebody listens.
    pub(crate) fn emit(&self, event: impl Fn() -> Event) {
        (self.with_events)(&mut |events| events.emit(&event));
    }

    /// Like [`emit`](Self::emit), but not to followers.
    pub(crate) fn broadcast(&self, event: impl Fn() -> Event) {
        (self.with_events)(&mut |events| events.broadcast(event()));
    }

    pub(crate) fn has_readers_of_text(&self) -> bool {
        let mut has_readers = false;
        (self.with_events)(&mut |events| has_readers = events.has_readers_of_text());
        has_readers
    }
}
