//! Tells components what has happened: in order, outside the lock, and without losing anything.

use std::collections::VecDeque;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use tokio::task::AbortHandle;

use super::state::Phase;
use super::{Locked, Run, Runtime};
use crate::report::panic_message;
use crate::store::RunRecord;
use crate::{AnyArtifact, Ctx, Flock};

pub(crate) enum Notice {
    Published(AnyArtifact),
    Scheduled(Arc<Run>),
    Finished(RunRecord),
    /// For the components of the run's agent.
    Landed(Arc<Run>, RunRecord, Vec<AnyArtifact>),
    Idle,
}

#[derive(Default)]
pub(super) struct Hooks {
    queue: VecDeque<Notice>,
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
    pub(super) fn tell_flock_components(&mut self, notice: impl FnOnce() -> Notice) {
        if !self.runtime.settings.components.is_empty() {
            self.state.hooks.owes_idle = true;
            self.tell(notice());
        }
    }

    pub(super) fn tell(&mut self, notice: Notice) {
        let Self { runtime, state } = self;
        state.hooks.queue.push_back(notice);
        state.hooks.task.get_or_insert_with(|| runtime.tokio.spawn(deliver(Arc::clone(runtime))).abort_handle());
    }

    pub(super) fn tell_if_idle(&mut self) {
        if self.state.phase == Phase::Closed {
            return self.state.hooks.stop();
        }
        if self.state.hooks.owes_idle && self.state.hooks.task.is_none() && self.state.runs_are_done() {
            self.state.hooks.owes_idle = false;
            self.tell(Notice::Idle);
        }
    }

    fn next_notice(&mut self) -> Option<Notice> {
        let notice = self.state.hooks.queue.pop_front();
        if notice.is_none() {
            self.state.hooks.task = None;
        }
        notice
    }
}

async fn deliver(runtime: Arc<Runtime>) {
    let flock = Flock::for_components(runtime.clone());
    while let Some(notice) = runtime.locked(|locked| locked.next_notice()) {
        tell_all(&runtime, &flock, &notice).await;
        tokio::task::coop::consume_budget().await;
    }
}

async fn tell_all(runtime: &Arc<Runtime>, flock: &Flock, notice: &Notice) {
    let ctx_of = |run: &Arc<Run>| Ctx::new(runtime.clone(), run.clone());
    if let Notice::Landed(run, record, outputs) = notice {
        let ctx = Ctx { attempt: record.attempts, ..ctx_of(run) };
        for component in &run.member.components {
            match record.failure() {
                Some(failure) => guarded(async { component.on_error(&ctx, failure).await }).await,
                None => guarded(async { component.post_publish(&ctx, outputs).await }).await,
            }
        }
        return;
    }
    for component in &runtime.settings.components {
        guarded(async {
            match notice {
                Notice::Published(artifact) => component.artifact_published(flock, artifact).await,
                Notice::Scheduled(run) => component.run_scheduled(flock, &ctx_of(run)).await,
                Notice::Finished(record) => component.run_finished(flock, record).await,
                Notice::Idle => component.idle(flock).await,
                Notice::Landed(..) => {}
            }
        })
        .await;
    }
}

impl Runtime {
    /// The last hooks, and the end of the tool servers.
    pub(crate) async fn say_farewell(self: &Arc<Self>) {
        for member in &self.members {
            for component in &member.components {
                guarded(async { component.terminate(member.name()).await }).await;
            }
        }
        let flock = Flock::for_components(self.clone());
        for component in &self.settings.components {
            guarded(async { component.shutdown(&flock).await }).await;
        }
        futures_util::future::join_all(self.settings.servers.values().map(|server| guarded(server.close()))).await;
    }
}

async fn guarded(hook: impl Future<Output = ()>) {
    if let Err(panic) = AssertUnwindSafe(hook).catch_unwind().await {
        tracing::error!(panic = panic_message(&*panic), "a component panicked");
    }
}
