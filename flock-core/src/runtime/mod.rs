//! Layer 7: moves work along on tokio. It matches an artifact, commits it, and executes the runs that follow.
//!
//! | Part | Job |
//! |---|---|
//! | `agents` | Finds an agent's copies, its caller, and the agents under it |
//! | `matching` | Asks the gates' predicates about an artifact |
//! | `submit`, `writer` | Commit a change to the store |
//! | `driver` | The seam behind which a board turns commits into runs: `local` in this process, or `cluster` on Temporal |
//! | `execution` | Executes one run, and makes the change that ends it |
//! | `journal_store`, `questions` | Commit a run's journal, and read the inbox, through the driver |
//! | `rerun` | Knows which runs a rerun may take over from the cascade that it runs again |
//! | `crash_count` | Fails a run that keeps killing its process |
//! | `reports`, `hooks` | Tell the program what has happened |
//! | `outbox` | Delivers artifacts to webhooks |
//! | `health` | Tries whether the store works |
//! | `lifecycle` | Waiting, cancelling, pausing and shutting down |
//!
//! There is no central task. Whoever has a change, a publisher or a run that has ended, takes the one lock of `state`.
//! No agent, predicate or hook runs under that lock, so an agent that never yields holds up only itself.

mod agents;
pub(crate) mod crash_count;
mod driver;
pub(crate) mod execution;
mod health;
mod hooks;
mod journal_store;
mod lifecycle;
pub(crate) mod local;
pub(crate) mod matching;
pub(crate) mod outbox;
mod questions;
mod report_log;
mod reports;
pub(crate) mod rerun;
mod room_waiters;
pub(crate) mod schedule;
mod settings;
mod spin_lock;
mod state;
mod submit;
mod writer;

use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;
use tokio::sync::Notify;

pub(crate) use self::driver::{ActiveRun, Driver, RunCounts, RunUnderWay, UnderWayFilter, Unfinished};
use self::execution::{Executor, PauseBy};
pub(crate) use self::hooks::{FlockHook, HookEvent, log_panic};
#[cfg(feature = "cluster")]
pub(crate) use self::lifecycle::{Watchers, watch};
use self::local::LocalDriver;
use self::matching::Matcher;
pub(crate) use self::questions::{FoundQuestion, QuestionFilter, waiting_for};
use self::rerun::Reruns;
use self::room_waiters::RoomWaiters;
pub(crate) use self::settings::{Backoff, Settings};
use self::state::RuntimeState;
pub(crate) use self::state::{Caller, Locked};
pub(crate) use self::submit::PendingReceipt;
use crate::agent::events::{Broadcaster, Observer};
use crate::agent::registered::RegisteredAgent;
use crate::agent::services::{Resources, Services};
use crate::base::clock::Clock;
use crate::board::{Plan, WorkflowAgents};
use crate::spec::WorkflowSpec;
use crate::store::AnyStore;

/// A running flock. Its tasks hold this, and users hold a `Flock`.
pub(crate) struct Runtime {
    pub(crate) settings: Settings,
    pub(crate) services: Arc<Services>,
    /// By `AgentId`.
    pub(crate) agents: Vec<Arc<RegisteredAgent>>,
    pub(crate) plan: Arc<Plan>,
    pub(crate) matcher: Matcher,
    pub(crate) reruns: Reruns,
    pub(crate) clock: Clock,
    pub(crate) tokio: tokio::runtime::Handle,
    /// Held from a retry's checks until its change is applied, so that two calls cannot both start one run again.
    pub(crate) retry_lock: Arc<tokio::sync::Mutex<()>>,
    /// Held while a health check tries the store.
    health_lock: tokio::sync::Mutex<()>,
    /// Whether some run can call a model.
    uses_engines: bool,
    /// Unset for the [`LocalDriver`].
    driver: OnceLock<Box<dyn Driver>>,
    state: Mutex<RuntimeState>,
    /// Notified when the flock may have become idle, an aborted run has ended, or a pause is over.
    idle_notify: Notify,
    room_waiters: RoomWaiters,
}

impl Runtime {
    pub(crate) fn new(
        agents: Vec<Arc<RegisteredAgent>>,
        mut resources: Resources,
        settings: Settings,
        tokio: tokio::runtime::Handle,
    ) -> Arc<Self> {
        let specs: Vec<_> = agents.iter().map(|agent| agent.spec()).collect();
        let plan = Arc::new(Plan::new(&specs, &workflows_of(&agents, settings.workflow), settings.board_limits()));
        if let AnyStore::Durable(durable) = &mut resources.store {
            durable.set_plan(&plan, &specs);
        }
        resources.store.set_retention(settings.retention, resources.budgets.limits_cascades());
        Arc::new_cyclic(|runtime: &Weak<Self>| {
            let journals = Box::new(runtime.clone());
            let runtime = runtime.clone();
            let with_events = move |step: &mut dyn FnMut(&mut Broadcaster)| {
                if let Some(runtime) = runtime.upgrade() {
                    runtime.locked(|locked| step(&mut locked.state.events));
                }
            };
            let services = Arc::new(Services::new(resources, plan.clone(), &agents, Box::new(with_events), journals));
            Self {
                matcher: Matcher::new(&agents, services.clone()),
                reruns: Reruns::new(),
                clock: services.clock,
                retry_lock: Arc::default(),
                health_lock: Default::default(),
                uses_engines: agents.iter().any(|agent| agent.engine.is_some() && agent.behavior.uses_engine()),
                driver: OnceLock::new(),
                state: Mutex::new(RuntimeState::new(plan.clone(), &agents, &settings)),
                idle_notify: Notify::new(),
                room_waiters: RoomWaiters::default(),
                settings,
                services,
                agents,
                plan,
                tokio,
            }
        })
    }

    pub(crate) fn driver(&self) -> &dyn Driver {
        self.driver.get().map_or(&LocalDriver, Box::as_ref)
    }

    /// Replaces the [`LocalDriver`] of a runtime that has not started.
    #[cfg(feature = "cluster")]
    pub(crate) fn set_driver(&self, driver: impl Driver + 'static) {
        _ = self.driver.set(Box::new(driver));
    }

    pub(crate) fn agent(&self, name: &str) -> Option<&Arc<RegisteredAgent>> {
        self.services.agent(name)
    }

    /// The agents of the flock's own workflow, which come before those of inner ones.
    pub(crate) fn outer_agents(&self) -> &[Arc<RegisteredAgent>] {
        &self.agents[..self.agents.partition_point(|agent| !agent.is_inner())]
    }

    pub(crate) fn store(&self) -> &AnyStore {
        self.services.store()
    }

    pub(crate) fn executor(&self, pause_by: PauseBy) -> Executor<'_> {
        Executor { matcher: &self.matcher, reruns: &self.reruns, backoff: self.settings.backoff, pause_by }
    }

    /// Tells `observer` of every commit from now on, for as long as it lives.
    pub(crate) fn observe(self: &Arc<Self>, observer: Weak<dyn Observer>) {
        self.locked(|locked| locked.state.events.observers.push(observer));
    }
}

/// Divides a flock's agents by their workflows. `outermost` is that of the first ones.
fn workflows_of<'a>(
    agents: &'a [Arc<RegisteredAgent>],
    outermost: Option<&'a WorkflowSpec>,
) -> Vec<WorkflowAgents<'a>> {
    let mut workflows = Vec::<WorkflowAgents<'a>>::new();
    for together in agents.chunk_by(|one, next| one.workflow() == next.workflow()) {
        let start = workflows.last().map_or(0, |last| last.agents.end);
        let inner = together[0].enclosing_workflow();
        workflows.push(WorkflowAgents {
            id: together[0].workflow(),
            prefix: inner.map_or("", |inner| &inner.prefix),
            agents: start..start + together.len(),
            spec: inner.map(|inner| inner.spec).or(outermost),
        });
    }
    workflows
}
