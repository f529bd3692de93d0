//! The workflow of a shard: a cascade, or a shard of a gate. It calls no user code, so it replays in any worker.

use std::collections::BTreeMap;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, SystemTime};

use flock_core::unstable::cluster::{BlobRef, CascadeView, InlineOrRef, Packed, RunJob, RunResult, ShardState};
use flock_core::{BoxError, CorrelationId};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use temporalio_common::RetryPolicy;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ActivityExecutionError, ActivityOptions, CancellableFuture, ContinueAsNewOptions, LocalActivityOptions,
    SyncWorkflowContext, TimerOptions, TimerResult, WaitConditionOptions, WorkflowCancellationToken, WorkflowContext,
    WorkflowContextView, WorkflowResult,
};

use crate::activities::{Activities, Assignment};
use crate::queues::{LOST_ATTEMPTS, Terms};

/// Here it continues as new although runs are under way. They start again, and still land once.
const LAST_EVENT: u32 = 40_000;
const STORE_TIMEOUT: Duration = Duration::from_secs(60);

/// A workflow's input. Histories hold it, so its field names are stored data.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Opening {
    #[serde(rename = "site")]
    pub(crate) shard: String,
    pub(crate) wiring: String,
    pub(crate) history_events: u32,
    /// The desk of the history before.
    pub(crate) carried: Option<BlobRef>,
}

#[workflow]
pub(crate) struct Site {
    terms: Arc<Terms>,
    shard_state: Option<ShardState>,
    is_signalled: bool,
}

impl Site {
    pub(crate) fn new(terms: Arc<Terms>) -> Self {
        Self { terms, shard_state: None, is_signalled: true }
    }
}

#[workflow_methods(factory_only)]
impl Site {
    #[run(name = "flock.site")]
    pub(crate) async fn run(ctx: &mut WorkflowContext<Self>, opening: Opening) -> WorkflowResult<()> {
        let terms = ctx.state(|shard| shard.terms.clone());
        let mut driver = Driver { ctx, terms, opening, runs: BTreeMap::new(), alarm: None };
        match driver.drive().await {
            Ok(None) => Ok(()),
            Ok(carried) => {
                match ctx.continue_as_new(Opening { carried, ..driver.opening }, ContinueAsNewOptions::default())? {}
            }
            // Failing the workflow would lose its work. A worker that can go on gets the task next.
            Err(error) => {
                ctx.force_task_fail(error);
                std::future::pending().await
            }
        }
    }

    #[signal(name = "nudge")]
    pub(crate) fn signal(&mut self, _ctx: &mut SyncWorkflowContext<Self>) {
        self.is_signalled = true;
    }

    #[query(name = "views")]
    pub(crate) fn views(&self, _ctx: &WorkflowContextView, of: Option<CorrelationId>) -> Vec<CascadeView> {
        self.shard_state.as_ref().map(|shard_state| shard_state.views(of.as_ref())).unwrap_or_default()
    }
}

type Outcome = Result<InlineOrRef<RunResult>, ActivityExecutionError>;
type Pending<'a, T> = Pin<Box<dyn CancellableFuture<Output = T> + 'a>>;

struct Driver<'a> {
    ctx: &'a WorkflowContext<Site>,
    terms: Arc<Terms>,
    opening: Opening,
    /// By number, so that those that end together are taken in the same order on replay.
    runs: BTreeMap<u64, Pending<'a, Outcome>>,
    alarm: Option<(SystemTime, Pending<'a, TimerResult>)>,
}

/// Cancelling the workflow from outside would leave the store with work that nobody owns, so nothing hears of it.
fn detached() -> WorkflowCancellationToken {
    WorkflowCancellationToken::new()
}

fn for_ever() -> RetryPolicy {
    RetryPolicy::builder().initial_interval(Duration::from_millis(200)).maximum_interval(Duration::from_secs(5)).build()
}

/// A worker that dies under one of these holds the shard up for this long.
pub(crate) fn on_store(timeout: Duration) -> ActivityOptions {
    ActivityOptions::with_start_to_close_timeout(timeout)
        .retry_policy(for_ever())
        .cancellation_token(detached())
        .build()
}

fn on_store_locally() -> LocalActivityOptions {
    let options = LocalActivityOptions::builder().retry_policy(for_ever()).cancellation_token(detached());
    options.start_to_close_timeout(STORE_TIMEOUT).build()
}

impl<'a> Driver<'a> {
    fn shard_state<R>(&self, step: impl FnOnce(&mut ShardState) -> R) -> R {
        let open = || ShardState::new(&self.terms.layout, &self.opening.shard);
        self.ctx.state_mut(|shard| step(shard.shard_state.get_or_insert_with(open)))
    }

    fn shard(&self) -> String {
        self.opening.shard.clone()
    }

    /// Gives what the next history goes on from, if there must be one.
    async fn drive(&mut self) -> Result<Option<BlobRef>, BoxError> {
        if self.opening.wiring != self.terms.layout.wiring() {
            return Err("this worker has other agents, gates or limits than the flock that began the workflow".into());
        }
        if let Some(blob) = self.opening.carried.take() {
            let shard_state = ShardState::unpack(&self.terms.layout, &self.fetch(blob).await?)?;
            self.ctx.state_mut(|shard| shard.shard_state = Some(shard_state));
        }
        let limit = self.ctx.history_length() + self.opening.history_events;
        loop {
            self.collect().await?;
            let must_continue_as_new = self.ctx.history_length() >= limit;
            for number in self.shard_state(ShardState::take_aborted) {
                self.runs.remove(&number).into_iter().for_each(|run| run.cancel());
            }
            while !must_continue_as_new && let Some((number, job)) = self.shard_state(ShardState::launch) {
                self.launch(number, job, None).await?;
            }
            if let Some(commit) = self.shard_state(ShardState::commit) {
                let request = (self.shard(), self.wrap(commit, false).await?);
                self.ctx
                    .execute_activity(Activities::commit, request, on_store(self.terms.heartbeat_timeout * 2))
                    .await?;
            }
            if self.ctx.state(|shard| !shard.is_signalled) && self.shard_state(|shard_state| shard_state.is_empty()) {
                return Ok(None);
            }
            if must_continue_as_new && (self.runs.is_empty() || self.ctx.history_length() >= LAST_EVENT) {
                return self.blob(self.shard_state(|shard_state| shard_state.pack())?).await.map(Some);
            }
            self.set_alarm();
            for (number, outcome) in self.next_news().await {
                self.end(number, outcome).await?;
            }
        }
    }

    /// Outbox messages come before timers, so that a join's half that was in time is not late because its signal was.
    async fn collect(&mut self) -> Result<(), BoxError> {
        let now = self.ctx.workflow_time().unwrap_or(SystemTime::UNIX_EPOCH);
        let is_due = self.shard_state(|shard_state| shard_state.deadline()).is_some_and(|deadline| deadline <= now);
        if self.ctx.state_mut(|shard| std::mem::take(&mut shard.is_signalled)) || is_due {
            let request = (self.shard(), self.shard_state(|shard_state| shard_state.cursor()));
            let page = self.ctx.execute_local_activity(Activities::collect, request, on_store_locally()).await?;
            let page = self.open(page).await?;
            if self.shard_state(|shard_state| shard_state.take_in(page)) {
                self.ctx.state_mut(|shard| shard.is_signalled = true);
                return Ok(());
            }
        }
        self.shard_state(|shard_state| shard_state.tick(now));
        Ok(())
    }

    async fn launch(&mut self, number: u64, job: RunJob, lost: Option<String>) -> Result<(), BoxError> {
        let (terms, ctx) = (self.terms.clone(), self.ctx);
        let agent = &terms.agents[terms.layout.agent_of(&job)];
        let mut options = on_store(agent.timeout);
        (options.heartbeat_timeout, options.summary) = (Some(terms.heartbeat_timeout), Some(agent.name.clone()));
        if lost.is_none() {
            let policy = RetryPolicy::builder().maximum_attempts(agent.attempts).backoff_coefficient(1.0).build();
            (options.task_queue, options.retry_policy) = (Some(agent.task_queue.clone()), Some(policy));
        }
        let (job, wiring) = (self.wrap(job, true).await?, self.opening.wiring.clone());
        let assignment = Assignment { shard: self.shard(), wiring, job, lost };
        self.runs.insert(number, Box::pin(ctx.execute_activity(Activities::run, assignment, options)));
        Ok(())
    }

    async fn end(&mut self, number: u64, outcome: Outcome) -> Result<(), BoxError> {
        match (outcome, self.shard_state(|shard_state| shard_state.job(number))) {
            (_, None) => {}
            (Ok(landed), _) => {
                let landed = self.open(landed).await?;
                self.shard_state(|shard_state| shard_state.finish(number, landed));
            }
            (Err(error), Some(job)) => {
                let cause = std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source()).last();
                let why = format!(
                    "more than {LOST_ATTEMPTS} of its attempts did not end, as when a worker dies; the last: {}",
                    cause.unwrap_or(&error)
                );
                self.launch(number, job, Some(why)).await?;
            }
        }
        Ok(())
    }

    fn set_alarm(&mut self) {
        let (deadline, ctx) = (self.shard_state(|shard_state| shard_state.deadline()), self.ctx);
        // One that is set too early only costs a look.
        let Some(deadline) = deadline.filter(|due| self.alarm.as_ref().is_none_or(|(set_for, _)| due < set_for)) else {
            return;
        };
        let delay = ctx.workflow_time().and_then(|now| deadline.duration_since(now).ok()).unwrap_or_default();
        let options = TimerOptions::builder(delay.clamp(Duration::from_millis(1), crate::queues::LONGEST_RUN));
        let timer = Box::pin(ctx.timer(options.cancellation_token(detached()).build()));
        self.alarm.replace((deadline, timer)).into_iter().for_each(|(_, replaced)| replaced.cancel());
    }

    /// Waits for a signal, the alarm or the end of a run, and gives the runs that have ended.
    async fn next_news(&mut self) -> Vec<(u64, Outcome)> {
        let options = WaitConditionOptions::builder().cancellation_token(detached()).build();
        let mut signalled = pin!(self.ctx.wait_condition_with_options(|shard| shard.is_signalled, options));
        std::future::poll_fn(|context| {
            let mut ended = Vec::new();
            self.runs.retain(|number, run| match run.as_mut().poll(context) {
                Poll::Ready(outcome) => {
                    ended.push((*number, outcome));
                    false
                }
                Poll::Pending => true,
            });
            let has_rung = self.alarm.take_if(|(_, timer)| timer.as_mut().poll(context).is_ready()).is_some();
            let has_news = has_rung || !ended.is_empty() || signalled.as_mut().poll(context).is_ready();
            if has_news { Poll::Ready(ended) } else { Poll::Pending }
        })
        .await
    }

    async fn wrap<T: Serialize>(&self, message: T, is_one_of_many: bool) -> Result<InlineOrRef<T>, BoxError> {
        match InlineOrRef::inline(message, is_one_of_many) {
            Ok(payload) => Ok(payload),
            Err(message) => self.blob(Packed::new(&message)?).await.map(InlineOrRef::Blob),
        }
    }

    async fn blob(&self, packed: Packed) -> Result<BlobRef, BoxError> {
        Ok(self.ctx.execute_local_activity(Activities::blob, (self.shard(), packed), on_store_locally()).await?)
    }

    async fn open<T: DeserializeOwned>(&self, payload: InlineOrRef<T>) -> Result<T, BoxError> {
        match payload {
            InlineOrRef::Inline(message) => Ok(message),
            InlineOrRef::Blob(blob) => self.fetch(blob).await?.open(),
        }
    }

    /// Each piece takes a workflow task of its own, since those have a limit too.
    async fn fetch(&self, blob: BlobRef) -> Result<Packed, BoxError> {
        let mut packed = Packed::default();
        for nth in 0..blob.chunks {
            let options = on_store(self.terms.heartbeat_timeout * 2);
            packed.push(&self.ctx.execute_activity(Activities::chunk, (blob.clone(), nth), options).await?);
        }
        Ok(packed)
    }
}
