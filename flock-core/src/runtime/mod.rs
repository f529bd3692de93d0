//! Drives the board on tokio: match, commit, apply, schedule, execute, and round again.
//!
//! There is no central task. Whoever has a change, a publisher or a run that ended, takes one lock, moves the board,
//! and queues what that starts. No user code runs under the lock, so an agent that never yields holds up only itself.

mod address;
mod apply;
mod artifacts;
mod attempt;
mod candidate;
mod decisions;
mod driver;
mod finish;
#[cfg(feature = "cluster")]
mod hearsay;
mod hooks;
mod ledger;
mod lock;
mod matching;
mod outputs;
mod pending;
mod rest;
mod resume;
mod scheduler;
mod similarity;
mod state;
pub(crate) mod timer;
mod worker;
mod writer;

use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Duration;

use tokio::sync::Notify;

pub(crate) use self::address::address;
pub(crate) use self::attempt::{Backoff, execute};
#[cfg(feature = "cluster")]
pub(crate) use self::decisions::SubjectLock;
use self::decisions::SubjectLocks;
#[cfg(feature = "cluster")]
pub(crate) use self::driver::ActiveRun;
pub(crate) use self::driver::{Driver, Unfinished};
#[cfg(feature = "cluster")]
pub(crate) use self::finish::drive;
pub(crate) use self::hooks::{FlockHook, HookEvent, log_panic};
pub(crate) use self::matching::{Matcher, Mismatch, Subscription};
pub(crate) use self::similarity::check_similarity;
pub(crate) use self::state::Locked;
use self::state::State;
use crate::agent::events::Observer;
use crate::agent::registered::RegisteredAgent;
use crate::agent::services::{Resources, Services};
use crate::base::clock::Clock;
use crate::board::{Limits, Plan};
use crate::spec::WorkflowSpec;
use crate::store::{AnyStore, Change, Pending, Receipt};
use crate::{Event, Retention};

/// What the builder decides about the runtime.
pub(crate) struct Settings {
    pub(crate) workflow: Option<&'static WorkflowSpec>,
    pub(crate) store_timeout: Duration,
    /// `None` if the flock has no components.
    pub(crate) flock_hook: Option<FlockHook>,
    pub(crate) max_concurrency: usize,
    pub(crate) max_pending: usize,
    pub(crate) max_agent_iterations: u32,
    pub(crate) backoff: Backoff,
    pub(crate) retention: Option<Retention>,
    /// No gate and no reading reaches across cascades.
    pub(crate) is_isolated: bool,
    /// What it was built from, if that was no Rust.
    pub(crate) definition: Option<Arc<serde_json::Value>>,
}

/// Who holds a handle. A component must not wait for the hooks, of which its own is one.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Caller {
    Program,
    Component,
}

pub(crate) struct Runtime {
    pub(crate) settings: Settings,
    pub(crate) services: Arc<Services>,
    pub(crate) agents: Vec<Arc<RegisteredAgent>>,
    uses_engines: bool,
    pub(crate) plan: Arc<Plan>,
    pub(crate) matcher: Matcher,
    /// Some gate has a `semantic_match`.
    pub(crate) has_semantic_match: bool,
    pub(crate) turns: SubjectLocks,
    pub(crate) retrying: tokio::sync::Mutex<()>,
    pub(crate) clock: Clock,
    pub(crate) tokio: tokio::runtime::Handle,
    pub(crate) driver: OnceLock<Arc<dyn Driver>>,
    state: Mutex<State>,
    /// Rung when the flock may have become idle, or an aborted run has ended.
    rested: Notify,
    /// Rung when the queue has room again.
    room: Notify,
}

impl Runtime {
    pub(crate) fn new(
        agents: Vec<Arc<RegisteredAgent>>,
        mut resources: Resources,
        settings: Settings,
        tokio: tokio::runtime::Handle,
    ) -> Arc<Self> {
        let limits = Limits {
            max_agent_iterations: settings.max_agent_iterations,
            max_waiting: settings.retention.map(|retention| retention.waiting),
            max_wait: settings.retention.and_then(|retention| retention.waiting_for),
            is_isolated: settings.is_isolated,
        };
        let specs: Vec<_> = agents.iter().map(|agent| agent.spec()).collect();
        let inputs = settings.workflow.map_or(&[][..], |workflow| workflow.inputs);
        let plan = Arc::new(Plan::new(&specs, inputs, limits));
        if let AnyStore::Durable(durable) = &mut resources.store {
            durable.learn(&plan, &specs);
        }
        Arc::new_cyclic(|runtime: &Weak<Self>| {
            let runtime = runtime.clone();
            let emit = move |event: &dyn Fn() -> Event| {
                if let Some(runtime) = runtime.upgrade() {
                    runtime.locked(|locked| locked.state.events.emit(event));
                }
            };
            let services = Arc::new(Services::new(resources, plan.clone(), &agents, Box::new(emit)));
            Self {
                uses_engines: agents.iter().any(|agent| agent.engine.is_some() && agent.behavior.uses_engine()),
                matcher: Matcher::new(&agents, plan.clone()),
                has_semantic_match: plan.gates.iter().any(|gate| gate.spec.semantic.is_some()),
                turns: SubjectLocks::new(&agents),
                state: Mutex::new(State::new(plan.clone(), &agents, &settings)),
                plan,
                retrying: Default::default(),
                driver: OnceLock::new(),
                clock: services.clock,
                services,
                rested: Notify::new(),
                room: Notify::new(),
                agents,
                settings,
                tokio,
            }
        })
    }

    /// Takes up what the store has left unfinished, and starts the schedules.
    pub(crate) async fn start(self: &Arc<Self>) -> crate::Result<()> {
        let mut schedules = self.resume().await?;
        for (id, agent) in self.agents.iter().enumerate() {
            if agent.declared.schedule.is_some() {
                let stored = schedules.remove(&Pending::schedule_key(agent.name()));
                let timer = self.tokio.spawn(timer::keep_time(self.clone(), id, stored));
                self.locked(|locked| locked.state.timers.push(timer.abort_handle()));
            }
        }
        Ok(())
    }

    pub(crate) fn agent(&self, name: &str) -> Option<&Arc<RegisteredAgent>> {
        self.services.agent(name)
    }

    pub(crate) fn store(&self) -> &AnyStore {
        self.services.store()
    }

    /// Tells `observer` of every commit from now on, for as long as it lives.
    pub(crate) fn observe(self: &Arc<Self>, observer: Weak<dyn Observer>) {
        self.locked(|locked| locked.state.events.observers.push(observer));
    }

    /// Runs `step` under the lock, and then sees to it that the runs that it made possible get a worker.
    pub(crate) fn locked<R>(self: &Arc<Self>, step: impl FnOnce(&mut Locked<'_>) -> R) -> R {
        let (result, needs_spare) = {
            let mut state = lock::patiently(&self.state);
            let mut locked = Locked { runtime: self, state: &mut state };
            (step(&mut locked), locked.dispatch())
        };
        if needs_spare {
            worker::spawn_spare(self);
        }
        result
    }

    /// Takes `step` until it gives an answer, and again each time that `bell` rings.
    async fn until<R>(self: &Arc<Self>, bell: &Notify, mut step: impl FnMut(&mut Locked<'_>) -> Option<R>) -> R {
        if let Some(answer) = self.locked(&mut step) {
            return answer;
        }
        loop {
            // Created first, so that a ring between the step and the wait is not missed.
            let rung = bell.notified();
            if let Some(answer) = self.locked(&mut step) {
                return answer;
            }
            rung.await;
        }
    }

    /// Takes `step` once the queue has room for outside publishes.
    pub(crate) fn with_room<R>(
        self: &Arc<Self>,
        caller: Caller,
        mut step: impl FnMut(&mut Locked<'_>) -> Option<R>,
    ) -> impl Future<Output = crate::Result<R>> {
        self.until(&self.room, move |locked| match locked.has_room(caller) {
            Ok(true) => step(locked).map(Ok),
            Ok(false) => None,
            Err(error) => Some(Err(error)),
        })
    }

    /// Submits a change from outside, which `change` holds meanwhile so that the future stays small.
    pub(crate) async fn submit(
        self: &Arc<Self>,
        caller: Caller,
        change: &mut Option<Change>,
    ) -> crate::Result<Receipt> {
        if self.has_semantic_match {
            Box::pin(self.score_similarity(change.iter_mut().collect())).await;
        }
        let pending = self.with_room(caller, |locked| change.take().map(|change| locked.submit(change))).await?;
        pending.wait(self).await
    }

    async fn ring_alarm(self: Arc<Self>, delay: Duration) {
        tokio::time::sleep(delay).await;
        self.locked(|locked| locked.alarm_rang());
    }
}
