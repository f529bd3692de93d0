//! Tells components what has happened: in order, outside the lock, and without losing anything.

use std::collections::VecDeque;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};
use tokio::task::AbortHandle;

use super::state::Phase;
use super::{Locked, Runtime};
use crate::agent::run::Run;
use crate::base::causes::panic_message;
use crate::data::record::RunRecord;
use crate::{AnyArtifact, Ctx};

pub(crate) enum HookEvent {
    Published(AnyArtifact),
    Scheduled(Arc<Run>),
    Finished(RunRecord),
    /// For the components of the run's agent.
    Landed(Arc<Run>, RunRecord, Vec<AnyArtifact>),
    Idle,
    Shutdown,
}

/// Passes a notice to the flock's components. They take a `Flock`, so the layer that has that type builds this.
pub(crate) type FlockHook = Box<dyn for<'a> Fn(&'a Arc<Runtime>, &'a HookEvent) -> BoxFuture<'a, ()> + Send + Sync>;

#[derive(Default)]
pub(super) struct Hooks {
    queue: VecDeque<HookEvent>,
    /// It runs only while there is something to tell.
    task: Option<AbortHandle>,
    owes_idle: bool,
}

impl Hooks {
    pub(super) fn backlog(&self) -> usize {
        self.queue.len()
    }

    pub(super) fn are_done(&self) -> bool {
        self.task.is_none() && !self.owes_idle
    }

    pub(super) fn stop(&mut self) {
        if let Some(task) = std::mem::take(self).task {
            task.abort();
        }
    }
}

impl Locked<'_> {
    pub(super) fn tell_flock_components(&mut self, event: impl FnOnce() -> HookEvent) {
        if self.runtime.settings.flock_hook.is_some() {
            self.state.hooks.owes_idle = true;
            self.tell(event());
        }
    }

    pub(super) fn tell(&mut self, event: HookEvent) {
        let Self { runtime, state } = self;
        state.hooks.queue.push_back(event);
        state.hooks.task.get_or_insert_with(|| runtime.tokio.spawn(deliver(Arc::clone(runtime))).abort_handle());
    }

    pub(super) fn tell_if_idle(&mut self) {
        if self.state.phase == Phase::Closed {
            return self.state.hooks.stop();
        }
        if self.state.hooks.owes_idle && self.state.hooks.task.is_none() && self.state.runs_are_done() {
            self.state.hooks.owes_idle = false;
            self.tell(HookEvent::Idle);
        }
    }

    fn next_event(&mut self) -> Option<HookEvent> {
        let event = self.state.hooks.queue.pop_front();
        if event.is_none() {
            self.state.hooks.task = None;
        }
        event
    }
}

async fn deliver(runtime: Arc<Runtime>) {
    while let Some(event) = runtime.locked(|locked| locked.next_event()) {
        match event {
            HookEvent::Landed(run, record, outputs) => tell_agent_components(&runtime, run, &record, &outputs).await,
            event => runtime.tell_flock_hook(&event).await,
        }
        tokio::task::coop::consume_budget().await;
    }
}

async fn tell_agent_components(runtime: &Runtime, run: Arc<Run>, record: &RunRecord, outputs: &[AnyArtifact]) {
    let ctx = Ctx { attempt: record.attempts, ..Ctx::new(runtime.services.clone(), run) };
    for component in &ctx.run.agent.components {
        match record.failure() {
            Some(failure) => log_panic(async { component.on_error(&ctx, failure).await }).await,
            None => log_panic(async { component.post_publish(&ctx, outputs).await }).await,
        }
    }
}

impl Runtime {
    async fn tell_flock_hook(self: &Arc<Self>, event: &HookEvent) {
        if let Some(hook) = &self.settings.flock_hook {
            hook(self, event).await;
        }
    }

    /// Calls the components' last hooks, and closes the tool servers.
    pub(crate) async fn run_shutdown_hooks(self: &Arc<Self>) {
        for agent in &self.agents {
            for component in &agent.components {
                log_panic(async { component.terminate(agent.name()).await }).await;
            }
        }
        self.tell_flock_hook(&HookEvent::Shutdown).await;
        join_all(self.services.resources.servers.values().map(|server| log_panic(server.close()))).await;
    }
}

/// Awaits a user's hook, whose panic ends only that call.
pub(crate) async fn log_panic(hook: impl Future<Output = ()>) {
    if let Err(panic) = AssertUnwindSafe(hook).catch_unwind().await {
        tracing::error!(panic = panic_message(&*panic), "a component panicked");
    }
}
