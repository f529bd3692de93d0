//! The resources that all runs of a flock share, and reach through their `Ctx`.

use std::any::{Any, TypeId};
use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::budget::{Budgets, Meters};
use super::component::DynAgentComponent;
use super::context::DynContextProvider;
use super::engine::DynEngine;
use super::journal::JournalStore;
use super::registered::RegisteredAgent;
use super::semantic::Embeddings;
use super::tool::DynToolServer;
use super::trace::Tracer;
use crate::Event;
use crate::base::clock::Clock;
use crate::board::{AgentId, Plan};
use crate::data::types::{Payload, TypeInfo, ValidationError};
use crate::store::AnyStore;

/// The store, engines and other resources that the builder was given for its agents.
#[derive(Default)]
pub(crate) struct Resources {
    pub(crate) store: AnyStore,
    pub(crate) engine: Option<Arc<dyn DynEngine>>,
    pub(crate) decision_model: Option<Arc<dyn DynEngine>>,
    pub(crate) escalation_model: Option<Arc<dyn DynEngine>>,
    pub(crate) embeddings: Option<Embeddings>,
    pub(crate) states: States,
    /// The context provider for agents that have none of their own.
    pub(crate) context: Option<Arc<dyn DynContextProvider>>,
    pub(crate) servers: BTreeMap<String, Box<dyn DynToolServer>>,
    pub(crate) agent_components: Vec<Arc<dyn DynAgentComponent>>,
    pub(crate) budgets: Budgets,
    pub(crate) tracer: Option<Arc<Tracer>>,
}

/// The values that agents take as `State<T>`, by their type.
pub(crate) type States = HashMap<TypeId, Arc<dyn Any + Send + Sync>>;

/// Sends an event to the flock's subscribers. The event is made only if there are any.
pub(crate) type EmitEvent = Box<dyn Fn(&dyn Fn() -> Event) + Send + Sync>;

/// The parts of a running flock that its runs share. Nothing here can start a run or change the board.
///
/// Aligned, so that the count of its `Arc`, which every worker changes, has a cache line to itself.
#[repr(align(128))]
pub(crate) struct Services {
    pub(crate) resources: Resources,
    pub(crate) meters: Meters,
    pub(crate) clock: Clock,
    pub(crate) plan: Arc<Plan>,
    agents: HashMap<Arc<str>, (AgentId, Arc<RegisteredAgent>)>,
    emit: EmitEvent,
    pub(crate) journals: Box<dyn JournalStore>,
}

impl Services {
    pub(crate) fn new(
        resources: Resources,
        plan: Arc<Plan>,
        agents: &[Arc<RegisteredAgent>],
        emit: EmitEvent,
        journals: Box<dyn JournalStore>,
    ) -> Self {
        let clock = Clock::start();
        let meters = Meters::new(resources.budgets.flock, clock.now());
        let agents = agents.iter().enumerate().map(|(id, agent)| (agent.name().clone(), (id, agent.clone()))).collect();
        Self { resources, meters, clock, plan, agents, emit, journals }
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

    /// Whether gates and reads stay within one cascade, as in an application.
    pub(crate) fn is_isolated(&self) -> bool {
        self.plan.limits.is_isolated
    }

    pub(crate) fn emit(&self, event: impl Fn() -> Event) {
        (self.emit)(&event);
    }
}
