//! Executes one attempt at a run, which is one attempt at its activity.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::messages::{RunJob, RunResult};
use super::node::ClusterNode;
use super::payload::{InlineLimit, InlineOrRef};
use super::run_setup::RunSetup;
use crate::agent::journal::Journal;
use crate::agent::run::{Resumed, Run};
use crate::base::clock::Time;
use crate::runtime::crash_count::{is_deadly, run_counting_crashes};
use crate::runtime::execution::{PauseBy, RunOutcome};
use crate::runtime::{Backoff, HookEvent};
use crate::store::durable::CrashCount;
use crate::store::{Change, ChangeKind, Receipt};
use crate::{Ctx, Error, Result, Usage};

/// How long a paused worker keeps a run that it was given, before another worker gets the chance.
const MAX_WAIT_FOR_RESUME: Duration = Duration::from_secs(30);

/// What one attempt hands to the next, in its heartbeats. Its field names are stored data.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct RetryState {
    failures: u32,
    usage: Usage,
    /// When the first attempt began.
    started_at: Option<Time>,
}

/// How an attempt has ended.
pub enum AttemptOutcome {
    /// The activity is over: the run has succeeded, failed for good, been cancelled, or waits for a person.
    Ended(InlineOrRef<RunResult>),
    /// The agent failed, and has `retries` left. The next attempt is due after this delay.
    Retry(RetryState, Duration),
    /// This worker is paused or shuts down. The run starts afresh, and no attempt counts as lost.
    HandedBack,
}

/// An [`AttemptOutcome`] whose result has yet to be made a payload.
enum ExecutionOutcome {
    Ended(RunResult),
    Retry(RetryState, Duration),
    HandedBack,
}

/// Keeps a run in its node's `local_runs`, where a cancellation can find it, until this is dropped.
struct LocalRunGuard<'a> {
    node: &'a ClusterNode,
    run: Arc<Run>,
}

impl<'a> LocalRunGuard<'a> {
    fn register(node: &'a ClusterNode, run: &Arc<Run>) -> Self {
        node.local_runs.lock().entry(run.lineage.outermost().clone()).or_default().push(run.clone());
        Self { node, run: run.clone() }
    }
}

impl Drop for LocalRunGuard<'_> {
    fn drop(&mut self) {
        self.run.end_journal();
        let cascade = self.run.lineage.outermost();
        let mut local_runs = self.node.local_runs.lock();
        let runs = local_runs.entry(cascade.clone()).or_default();
        runs.retain(|run| !Arc::ptr_eq(run, &self.run));
        if runs.is_empty() {
            local_runs.remove(cascade);
            // The cascade's next run here must read what other processes have spent meanwhile.
            self.node.runtime.services.meters.forget(cascade);
        }
    }
}

/// Paces the retries of one operation on the store.
struct StoreRetries<'a> {
    node: &'a ClusterNode,
    started_at: Instant,
    failures: u32,
}

impl<'a> StoreRetries<'a> {
    fn new(node: &'a ClusterNode) -> Self {
        Self { node, started_at: Instant::now(), failures: 0 }
    }

    /// Sleeps until the next try. Returns `error` once `store_timeout` has passed or the node has disconnected.
    async fn back_off(&mut self, error: Error) -> Result<()> {
        if self.started_at.elapsed() >= self.node.runtime.settings.store_timeout || self.node.run_permits.is_closed() {
            return Err(error);
        }
        tracing::error!(%error, "a run waits for the store");
        self.failures += 1;
        tokio::time::sleep(Backoff::STORE.after(self.failures)).await;
        Ok(())
    }
}

impl ClusterNode {
    /// Executes a job and commits its outputs.
    ///
    /// `number` counts the activity's attempts from 1. A `lost_reason` says why the run's last activity has used up its
    /// attempts. The run then fails without calling the agent, unless it has only been lost beside other runs.
    pub async fn attempt(
        &self,
        shard: &str,
        job: InlineOrRef<RunJob>,
        number: u32,
        retry_state: RetryState,
        mut lost_reason: Option<String>,
    ) -> Result<AttemptOutcome> {
        let Some(job) = self.with_store_retries(|| self.load_payload(job.clone())).await? else {
            return Err(Error::Other("its workflow no longer waits for this run".into()));
        };
        let follows_lost_attempt = number > retry_state.failures + 1;
        let mut crashes = None;
        if follows_lost_attempt || lost_reason.is_some() {
            crashes = self.with_store_retries(|| self.crash_count(&job)).await?;
        }
        match crashes {
            Some(count) if is_deadly(count) => lost_reason = None,
            Some(count) if lost_reason.is_some() => {
                // It still takes some blame, so that no run goes round for ever.
                let count = CrashCount { blame: count.blame + 1, ..count };
                self.with_store_retries(|| self.write_crash_count(shard, &job, count)).await?;
                return Ok(AttemptOutcome::HandedBack);
            }
            None if lost_reason.is_none() && follows_lost_attempt => crashes = Some(CrashCount::default()),
            _ => {}
        }

        let result = match self.with_store_retries(|| self.set_up_run(&job, lost_reason.as_deref())).await? {
            RunSetup::AlreadyEnded(result) => result,
            RunSetup::Ready(run) => match self.execute(shard, &job, run, retry_state, crashes).await? {
                ExecutionOutcome::Ended(result) => result,
                ExecutionOutcome::Retry(retry_state, delay) => return Ok(AttemptOutcome::Retry(retry_state, delay)),
                ExecutionOutcome::HandedBack => return Ok(AttemptOutcome::HandedBack),
            },
        };
        let payload = self.with_store_retries(|| self.to_payload(shard, result.clone(), InlineLimit::PerRun)).await?;
        Ok(AttemptOutcome::Ended(payload))
    }

    /// Retries until `store_timeout`, so that a short outage costs no attempt, and no further call to a model.
    async fn with_store_retries<T, F: Future<Output = Result<T>>>(&self, operation: impl Fn() -> F) -> Result<T> {
        let mut retries = StoreRetries::new(self);
        loop {
            match operation().await {
                Ok(value) => return Ok(value),
                Err(error) => retries.back_off(error).await?,
            }
        }
    }

    /// Whether a run may start, now or after a short pause of the flock.
    async fn wait_for_resume(&self) -> bool {
        let may_start = self.runtime.poll_on_idle(|locked| {
            if locked.is_paused() { locked.check_open().is_err().then_some(false) } else { Some(true) }
        });
        tokio::time::timeout(MAX_WAIT_FOR_RESUME, may_start).await.unwrap_or(false)
    }

    async fn commit_suspension(&self, run: &Run, change: Change) -> Result<ExecutionOutcome> {
        // Otherwise the run has ended or asked elsewhere, which a fresh start finds out.
        let Ok(Receipt::Committed) = self.runtime.services.journals.commit(change).await else {
            return Ok(ExecutionOutcome::HandedBack);
        };
        self.runtime.locked(|locked| locked.report_suspended(run));
        Ok(ExecutionOutcome::Ended(RunResult { is_suspended: true, ..self.empty_result() }))
    }

    /// `crashes` is the run's count if this attempt follows a lost one.
    async fn execute(
        &self,
        shard: &str,
        job: &RunJob,
        run: Arc<Run>,
        retry_state: RetryState,
        crashes: Option<CrashCount>,
    ) -> Result<ExecutionOutcome> {
        let _guard = LocalRunGuard::register(self, &run);
        let turn = self.take_turn(crashes).await;
        let Ok(permit) = self.run_permits.acquire().await else { return Ok(ExecutionOutcome::HandedBack) };
        if !self.wait_for_resume().await {
            return Ok(ExecutionOutcome::HandedBack);
        }
        let mut ctx = Ctx { attempt: retry_state.failures + 1, ..Ctx::new(self.runtime.services.clone(), run.clone()) };
        self.runtime.locked(|locked| locked.state.events.followers.note_attempt(&run));
        if retry_state.failures == 0 {
            self.runtime.locked(|locked| {
                locked.queue_hook(|| HookEvent::Scheduled(run.clone()));
                locked.state.events.emit_run_started(&run);
            });
        } else if run.journal().and_then(Journal::spending).is_none() {
            run.totals().usage = retry_state.usage;
        }

        let mut now = self.runtime.clock.now();
        let started_at = run.journal().and_then(Journal::started_at).or(retry_state.started_at).unwrap_or(now);
        let executor = self.runtime.executor(PauseBy::Driver);
        let outcome = match crashes {
            None => executor.run(&mut ctx, &mut now).await,
            Some(crashes) => {
                // If the store stays down, the run's own commit says so.
                let write =
                    |count| self.with_store_retries(move || self.write_crash_count(shard, job, count)).map(drop);
                let resumed = Resumed { crashes, is_alone: turn.is_some() };
                let outcome = Box::pin(run_counting_crashes(executor, &mut ctx, &mut now, resumed, write)).await;
                if !matches!(outcome, RunOutcome::Finished(_)) {
                    write(crashes).await;
                }
                outcome
            }
        };
        let mut change = match outcome {
            RunOutcome::Finished(change) => change,
            RunOutcome::NextAttemptAfter(delay) => {
                let usage = run.totals().usage;
                let retry_state = RetryState { failures: ctx.attempt, usage, started_at: Some(started_at) };
                return Ok(ExecutionOutcome::Retry(retry_state, delay));
            }
            RunOutcome::Suspended(change) => {
                drop(permit);
                return self.commit_suspension(&run, *change).await;
            }
            RunOutcome::Aborted if self.run_permits.is_closed() || self.runtime.locked(|locked| locked.is_closed()) => {
                return Ok(ExecutionOutcome::HandedBack);
            }
            RunOutcome::Aborted => {
                // Its journal also aborts a run that another execution has ended.
                if let Some(result) = self.with_store_retries(|| self.committed_result(job)).await? {
                    return Ok(ExecutionOutcome::Ended(result));
                }
                let result = self.with_store_retries(|| self.result_of_aborted_run(&job.lineage)).await?;
                return Ok(ExecutionOutcome::Ended(result));
            }
        };
        drop(permit);

        if let ChangeKind::Finish(_, record) = &mut change.kind {
            record.started_at = started_at;
        }
        // The closure of `with_store_retries` could not lend `change` mutably to its future.
        let mut retries = StoreRetries::new(self);
        loop {
            match self.commit_run(job, &run, &mut change).await {
                Ok(result) => return Ok(ExecutionOutcome::Ended(result)),
                Err(error) => retries.back_off(error).await?,
            }
        }
    }
}
