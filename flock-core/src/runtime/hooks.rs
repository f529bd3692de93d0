//! Calls the hooks of components: in order, outside the lock, and without losing anything.

use std::collections::VecDeque;
use std::sync::Arc;

use futures_util::future::{BoxFuture, join_all};
use tokio::task::AbortHandle;

use super::{Locked, Runtime};
use crate::agent::run::Run;
use crate::base::causes::panic_message;
use crate::base::unwind::catch_panics;
use crate::data::record::RunRecord;
use crate::{AnyArtifact, Ctx};

/// What the flock's components hear of.
pub(crate) enum HookEvent {
    Published(AnyArtifact),
    Scheduled(Arc<Run>),
    Finished(RunRecord),
    Idle,
    Shutdown,
}

/// Passes an event to the flock's components. They take a `Flock`, so the layer that has that type builds this.
pub(crate) type FlockHook = Box<dyn for<'a> Fn(&'a Arc<Runtime>, &'a HookEvent) -> BoxFuture<'a, ()> + Send + Sync>;

enum HookCall {
    Flock(HookEvent),
    /// The components of a run's agent hear how it has ended.
    Agent {
        run: Arc<Run>,
        record: RunRecord,
        outputs: Vec<AnyArtifact>,
    },
}

#[derive(Default)]
pub(super) struct HookQueue {
    calls: VecDeque<HookCall>,
    /// The task that makes the calls. It runs only while there are any.
    task: Option<AbortHandle>,
    /// The flock's components have heard of something since their last `idle`.
    owes_idle: bool,
}

impl HookQueue {
    pub(super) fn backlog(&self) -> usize {
        self.calls.len()
    }

    pub(super) fn is_done(&self) -> bool {
        self.task.is_none() && !self.owes_idle
    }

    pub(super) fn stop(&mut self) {
        if let Some(task) = std::mem::take(self).task {
            task.abort();
        }
    }

    fn push(&mut self, runtime: &Arc<Runtime>, call: HookCall) {
        self.calls.push_back(call);
        self.task.get_or_insert_with(|| runtime.tokio.spawn(call_hooks(runtime.clone())).abort_handle());
    }

    /// With `None`, the task must end.
    fn pop(&mut self) -> Option<HookCall> {
        let call = self.calls.pop_front();
        if call.is_none() {
            self.task = None;
        }
        call
    }
}

/// Components hear of a change in the process that has committed it.
impl Locked<'_> {
    /// Queues an event for the flock's components. It is made only if there are any.
    pub(crate) fn queue_hook(&mut self, event: impl FnOnce() -> HookEvent) {
        if self.runtime.settings.flock_hook.is_some() {
            self.state.hooks.owes_idle = true;
            self.state.hooks.push(self.runtime, HookCall::Flock(event()));
        }
    }

    /// Queues the call that tells the components of a run's agent how it has ended.
    pub(crate) fn queue_agent_hooks(&mut self, run: Arc<Run>, record: &RunRecord, outputs: Vec<AnyArtifact>) {
        // The components have heard of the original.
        if record.reused_from().is_none() {
            self.state.hooks.push(self.runtime, HookCall::Agent { run, record: record.clone(), outputs });
        }
    }

    /// Tells the flock's components and the next report of a run that has ended in this process.
    pub(crate) fn record_own_run(&mut self, record: &RunRecord) {
        self.state.reports.add_model_run(record);
        self.queue_hook(|| HookEvent::Finished(record.clone()));
    }

    /// Queues `idle` once all runs and all other hooks are done.
    pub(super) fn queue_idle_hook(&mut self) {
        if self.is_closed() {
            self.state.hooks.stop();
        } else if self.state.hooks.owes_idle && self.state.hooks.task.is_none() && self.runs_are_done() {
            self.state.hooks.owes_idle = false;
            self.state.hooks.push(self.runtime, HookCall::Flock(HookEvent::Idle));
        }
    }
}

async fn call_hooks(runtime: Arc<Runtime>) {
    while let Some(call) = runtime.locked(|locked| locked.state.hooks.pop()) {
        match call {
            HookCall::Flock(event) => runtime.tell_flock_hook(&event).await,
            HookCall::Agent { run, record, outputs } => tell_agent_components(&runtime, run, &record, &outputs).await,
        }
        tokio::task::coop::consume_budget().await;
    }
}

async fn tell_agent_components(runtime: &Runtime, run: Arc<Run>, record: &RunRecord, outputs: &[AnyArtifact]) {
    let ctx = Ctx { attempt: record.attempts, ..Ctx::new(runtime.services.clone(), run) };
    for component in ctx.run.components() {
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
            for (name, component) in Vec::from_iter(agent.all_components()) {
                log_panic(async { component.terminate(name).await }).await;
            }
        }
        self.tell_flock_hook(&HookEvent::Shutdown).await;
        join_all(self.services.resources.servers.values().map(|server| log_panic(server.close()))).await;
    }
}

/// Awaits a user's hook, whose panic ends only that call.
pub(crate) async fn log_panic(hook: impl Future<Output = ()>) {
    if let Err(panic) = catch_panics(hook).await {
        tracing::error!(panic = panic_message(&*panic), "a component panicked");
    }
}
