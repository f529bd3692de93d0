//! The workflow of a shard. It calls no user code, so it replays in any worker.
//!
//! Old histories must replay, so the order in which it issues activities and timers never changes.

use std::collections::BTreeMap;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, SystemTime};

use flock_core::unstable::cluster::{
    BlobRef, CascadeView, InlineLimit, InlineOrRef, Packed, RunJob, RunResult, ShardState,
};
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

use crate::activities::{Activities, HANDED_BACK, RunRequest};
use crate::settings::{MAX_LOST_ATTEMPTS, MAX_TIMEOUT, WorkflowSettings};

/// At this many events a workflow continues as new although runs are under way. They start again, and commit once.
const HARD_HISTORY_LIMIT: u32 = 40_000;
const LOCAL_ACTIVITY_TIMEOUT: Duration = Duration::from_secs(60);

/// A workflow's input. Histories hold it, so its field names are stored data.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ShardInput {
    #[serde(rename = "site")]
    pub(crate) shard: String,
    #[serde(rename = "wiring")]
    pub(crate) wiring_digest: String,
    /// After how many further events the workflow continues as new.
    #[serde(rename = "history_events")]
    pub(crate) max_history: u32,
    /// The shard's state at the end of the previous history.
    pub(crate) carried: Option<BlobRef>,
}

#[workflow]
pub(crate) struct ShardWorkflow {
    settings: Arc<WorkflowSettings>,
    shard_state: Option<ShardState>,
    /// The shard may have unread outbox messages.
    is_signalled: bool,
}

impl ShardWorkflow {
    pub(crate) fn new(settings: Arc<WorkflowSettings>) -> Self {
        Self { settings, shard_state: None, is_signalled: true }
    }
}

#[workflow_methods(factory_only)]
impl ShardWorkflow {
    #[run(name = "flock.site")]
    pub(crate) async fn run(ctx: &mut WorkflowContext<Self>, input: ShardInput) -> WorkflowResult<()> {
        let settings = ctx.state(|workflow| workflow.settings.clone());
        let mut shard_loop = ShardLoop { ctx, settings, input, activities: BTreeMap::new(), timer: None };
        match shard_loop.run().await {
            Ok(LoopExit::Complete) => Ok(()),
            Ok(LoopExit::ContinueAsNew(state)) => {
                let input = ShardInput { carried: Some(state), ..shard_loop.input };
                match ctx.continue_as_new(input, ContinueAsNewOptions::default())? {}
            }
            // Failing the workflow would lose its work. Temporal retries a failed task, perhaps on another worker.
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
    pub(crate) fn views(&self, _ctx: &WorkflowContextView, cascade: Option<CorrelationId>) -> Vec<CascadeView> {
        self.shard_state.as_ref().map(|shard_state| shard_state.views(cascade.as_ref())).unwrap_or_default()
    }
}

type RunActivityResult = Result<InlineOrRef<RunResult>, ActivityExecutionError>;
type BoxCancellable<'a, T> = Pin<Box<dyn CancellableFuture<Output = T> + 'a>>;

/// The main loop of a shard's workflow, with the activities and the timer that it waits for.
struct ShardLoop<'a> {
    ctx: &'a WorkflowContext<ShardWorkflow>,
    settings: Arc<WorkflowSettings>,
    input: ShardInput,
    /// Ordered by run number, so that runs that end together are handled in the same order on replay.
    activities: BTreeMap<u64, BoxCancellable<'a, RunActivityResult>>,
    /// The pending timer, with the deadline for which it is set.
    timer: Option<(SystemTime, BoxCancellable<'a, TimerResult>)>,
}

enum LoopExit {
    /// Nothing of the shard is left.
    Complete,
    /// The history is full, and the next goes on from this state.
    ContinueAsNew(BlobRef),
}

/// A token that ignores the workflow's cancellation, which would leave the store with work that nobody owns.
fn detached_token() -> WorkflowCancellationToken {
    WorkflowCancellationToken::new()
}

fn unlimited_retries() -> RetryPolicy {
    RetryPolicy::builder().initial_interval(Duration::from_millis(200)).maximum_interval(Duration::from_secs(5)).build()
}

/// The options of an activity on the store. If its worker dies, the workflow is held up for `timeout`.
pub(crate) fn store_activity_options(timeout: Duration) -> ActivityOptions {
    ActivityOptions::with_start_to_close_timeout(timeout)
        .retry_policy(unlimited_retries())
        .cancellation_token(detached_token())
        .build()
}

fn local_activity_options() -> LocalActivityOptions {
    LocalActivityOptions::builder()
        .retry_policy(unlimited_retries())
        .cancellation_token(detached_token())
        .start_to_close_timeout(LOCAL_ACTIVITY_TIMEOUT)
        .build()
}

impl ShardLoop<'_> {
    /// Calls `step` on the shard's state, which is created on first use.
    fn with_state<R>(&self, step: impl FnOnce(&mut ShardState) -> R) -> R {
        let new_state = || ShardState::new(&self.settings.layout, &self.input.shard);
        self.ctx.state_mut(|workflow| step(workflow.shard_state.get_or_insert_with(new_state)))
    }

    fn shard_name(&self) -> String {
        self.input.shard.clone()
    }

    fn store_options(&self) -> ActivityOptions {
        store_activity_options(self.settings.heartbeat_timeout * 2)
    }

    async fn run(&mut self) -> Result<LoopExit, BoxError> {
        if self.input.wiring_digest != self.settings.layout.wiring_digest() {
            return Err("this worker has other agents, gates or limits than the flock that began the workflow".into());
        }
        if let Some(blob) = self.input.carried.take() {
            let state = ShardState::unpack(&self.settings.layout, &self.read_blob(blob).await?)?;
            self.ctx.state_mut(|workflow| workflow.shard_state = Some(state));
        }
        let history_limit = self.ctx.history_length() + self.input.max_history;
        loop {
            self.read_outbox_and_tick().await?;
            let must_continue_as_new = self.ctx.history_length() >= history_limit;
            for number in self.with_state(ShardState::take_aborted) {
                if let Some(activity) = self.activities.remove(&number) {
                    activity.cancel();
                }
            }
            while !must_continue_as_new && let Some((number, job)) = self.with_state(ShardState::launch_next) {
                self.launch(number, job, None).await?;
            }
            if let Some(update) = self.with_state(ShardState::take_update) {
                let request = (self.shard_name(), self.to_payload(update, InlineLimit::PerTask).await?);
                self.ctx.execute_activity(Activities::commit_update, request, self.store_options()).await?;
            }

            let is_signalled = self.ctx.state(|workflow| workflow.is_signalled);
            if !is_signalled && self.with_state(|state| state.is_empty()) {
                return Ok(LoopExit::Complete);
            }
            if must_continue_as_new && (self.activities.is_empty() || self.ctx.history_length() >= HARD_HISTORY_LIMIT) {
                let packed = self.with_state(|state| state.pack())?;
                return self.write_blob(packed).await.map(LoopExit::ContinueAsNew);
            }

            self.set_timer();
            for (number, result) in self.wait_for_event().await {
                self.on_activity_ended(number, result).await?;
            }
        }
    }

    /// Applies the next page of outbox messages, if there may be one, and fires the due timers once no page is left.
    ///
    /// Messages come before timers, so that an input that was in time for a join is not late because its signal was.
    async fn read_outbox_and_tick(&mut self) -> Result<(), BoxError> {
        let now = self.ctx.workflow_time().unwrap_or(SystemTime::UNIX_EPOCH);
        let is_due = self.with_state(|state| state.deadline()).is_some_and(|deadline| deadline <= now);
        let was_signalled = self.ctx.state_mut(|workflow| std::mem::take(&mut workflow.is_signalled));
        if was_signalled || is_due {
            let request = (self.shard_name(), self.with_state(|state| state.cursor()));
            let page =
                self.ctx.execute_local_activity(Activities::read_outbox, request, local_activity_options()).await?;
            let page = self.load_payload(page).await?;
            let has_more = page.has_more;
            self.with_state(|state| state.apply_page(page));
            if has_more {
                self.ctx.state_mut(|workflow| workflow.is_signalled = true);
                return Ok(());
            }
        }
        self.with_state(|state| state.tick(now));
        Ok(())
    }

    /// Starts the activity of a run.
    ///
    /// With a `lost_reason` the activity only commits a failure, so it stays on the main queue and retries for ever.
    async fn launch(&mut self, number: u64, job: RunJob, lost_reason: Option<String>) -> Result<(), BoxError> {
        let agent = &self.settings.agents[self.settings.layout.agent_of(&job)];
        let mut options = store_activity_options(agent.activity_timeout);
        options.heartbeat_timeout = Some(self.settings.heartbeat_timeout);
        options.summary = Some(agent.name.clone());
        if lost_reason.is_none() {
            let policy = RetryPolicy::builder().maximum_attempts(agent.max_attempts).backoff_coefficient(1.0).build();
            options.task_queue = Some(agent.task_queue.clone());
            options.retry_policy = Some(policy);
        }
        let job = self.to_payload(job, InlineLimit::PerRun).await?;
        let wiring_digest = self.input.wiring_digest.clone();
        let request = RunRequest { shard: self.shard_name(), wiring_digest, job, lost_reason };
        self.activities.insert(number, Box::pin(self.ctx.execute_activity(Activities::run, request, options)));
        Ok(())
    }

    async fn on_activity_ended(&mut self, number: u64, result: RunActivityResult) -> Result<(), BoxError> {
        // A run that has been aborted meanwhile has no job.
        let Some(job) = self.with_state(|state| state.job(number)) else { return Ok(()) };
        match result {
            Ok(payload) => {
                let result = self.load_payload(payload).await?;
                self.with_state(|state| state.finish_run(number, result));
            }
            Err(error) => {
                let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
                let cause = causes.last().unwrap_or(&error).to_string();
                let lost_reason = (!cause.contains(HANDED_BACK)).then(|| {
                    format!(
                        "more than {MAX_LOST_ATTEMPTS} of its attempts did not end, as when a worker dies; the last: \
                         {cause}"
                    )
                });
                self.launch(number, job, lost_reason).await?;
            }
        }
        Ok(())
    }

    /// Makes sure that a timer fires by the shard's next deadline.
    fn set_timer(&mut self) {
        let Some(deadline) = self.with_state(|state| state.deadline()) else { return };
        // An earlier timer stays, since it only costs one more pass of the loop.
        if self.timer.as_ref().is_some_and(|(set_for, _)| *set_for <= deadline) {
            return;
        }
        let delay = self.ctx.workflow_time().and_then(|now| deadline.duration_since(now).ok()).unwrap_or_default();
        let options = TimerOptions::builder(delay.clamp(Duration::from_millis(1), MAX_TIMEOUT));
        let timer = Box::pin(self.ctx.timer(options.cancellation_token(detached_token()).build()));
        if let Some((_, replaced)) = self.timer.replace((deadline, timer)) {
            replaced.cancel();
        }
    }

    /// Waits for a signal, the timer or the end of a run's activity, and returns the activities that have ended.
    async fn wait_for_event(&mut self) -> Vec<(u64, RunActivityResult)> {
        let options = WaitConditionOptions::builder().cancellation_token(detached_token()).build();
        let mut signalled = pin!(self.ctx.wait_condition_with_options(|workflow| workflow.is_signalled, options));
        std::future::poll_fn(|context| {
            let mut ended = Vec::new();
            self.activities.retain(|number, activity| match activity.as_mut().poll(context) {
                Poll::Ready(result) => {
                    ended.push((*number, result));
                    false
                }
                Poll::Pending => true,
            });
            let has_timer_fired = self.timer.take_if(|(_, timer)| timer.as_mut().poll(context).is_ready()).is_some();
            let has_event = has_timer_fired || !ended.is_empty() || signalled.as_mut().poll(context).is_ready();
            if has_event { Poll::Ready(ended) } else { Poll::Pending }
        })
        .await
    }

    async fn to_payload<T: Serialize>(&self, message: T, limit: InlineLimit) -> Result<InlineOrRef<T>, BoxError> {
        if limit.admits(&message) {
            return Ok(InlineOrRef::Inline(message));
        }
        self.write_blob(Packed::new(&message)?).await.map(InlineOrRef::Blob)
    }

    async fn load_payload<T: DeserializeOwned>(&self, payload: InlineOrRef<T>) -> Result<T, BoxError> {
        match payload {
            InlineOrRef::Inline(message) => Ok(message),
            InlineOrRef::Blob(blob) => self.read_blob(blob).await?.unpack(),
        }
    }

    async fn write_blob(&self, packed: Packed) -> Result<BlobRef, BoxError> {
        let request = (self.shard_name(), packed);
        Ok(self.ctx.execute_local_activity(Activities::write_blob, request, local_activity_options()).await?)
    }

    /// Reads each chunk in an activity, and so in a workflow task, of its own, because a task has a size limit too.
    async fn read_blob(&self, blob: BlobRef) -> Result<Packed, BoxError> {
        let mut packed = Packed::default();
        for index in 0..blob.chunks {
            let request = (blob.clone(), index);
            packed.push(&self.ctx.execute_activity(Activities::read_chunk, request, self.store_options()).await?);
        }
        Ok(packed)
    }
}
