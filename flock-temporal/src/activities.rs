//! The activities. Each hands its work to this process's node, on the program's own runtime.

use std::time::Duration;

use flock_core::unstable::cluster::{
    AttemptOutcome, BlobRef, ClusterNode, CommandPage, InlineOrRef, Packed, RetryState, RunJob, RunResult, ShardUpdate,
};
use serde::{Deserialize, Serialize};
use temporalio_macros::activities;
use temporalio_sdk::ApplicationFailure;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use tokio::task::JoinHandle;

use crate::schedules;

/// For a run's activity that has no heartbeat timeout.
const DEFAULT_HEARTBEAT_INTERVAL: Duration = Duration::from_secs(5);

/// The failure with which a worker returns a run unfinished. Histories hold it, so its text is stored data.
pub(crate) const HANDED_BACK: &str = "the worker has handed the run back";

pub(crate) struct Activities {
    pub(crate) node: ClusterNode,
    pub(crate) queue: String,
}

/// The input of a run's activity. Histories hold it, so its field names are stored data.
#[derive(Serialize, Deserialize)]
pub(crate) struct RunRequest {
    #[serde(rename = "site")]
    pub(crate) shard: String,
    #[serde(rename = "wiring")]
    pub(crate) wiring_digest: String,
    pub(crate) job: InlineOrRef<RunJob>,
    /// Why the earlier attempts never ended. If it is set, the activity only commits the run's failure.
    #[serde(rename = "lost")]
    pub(crate) lost_reason: Option<String>,
}

struct AbortOnDrop<T>(JoinHandle<T>);

impl<T> Drop for AbortOnDrop<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}

fn retryable(message: impl ToString) -> ActivityError {
    ActivityError::application(ApplicationFailure::builder(message.to_string()).build())
}

impl Activities {
    /// Runs `work` on the program's runtime. Flock's own errors quote no payload, so history may hold them.
    async fn on_node<T, F>(&self, work: impl FnOnce(ClusterNode) -> F) -> Result<T, ActivityError>
    where
        F: Future<Output = flock_core::Result<T>> + Send + 'static,
        T: Send + 'static,
    {
        let mut task = AbortOnDrop(self.node.tokio().spawn(work(self.node.clone())));
        let outcome = (&mut task.0).await.map_err(|_| retryable("the worker's flock has ended"))?;
        outcome.map_err(retryable)
    }
}

#[activities]
impl Activities {
    #[activity(name = "flock.collect")]
    pub(crate) async fn read_outbox(
        self: std::sync::Arc<Self>,
        _ctx: ActivityContext,
        request: (String, i64),
    ) -> Result<InlineOrRef<CommandPage>, ActivityError> {
        let (shard, cursor) = request;
        self.on_node(async move |node| node.read_outbox(&shard, cursor).await).await
    }

    #[activity(name = "flock.commit")]
    pub(crate) async fn commit_update(
        self: std::sync::Arc<Self>,
        _ctx: ActivityContext,
        request: (String, InlineOrRef<ShardUpdate>),
    ) -> Result<(), ActivityError> {
        let (shard, update) = request;
        self.on_node(async move |node| node.commit_update(&shard, update).await).await
    }

    /// Only ever a local activity, so that its input stays out of history.
    #[activity(name = "flock.stash")]
    pub(crate) async fn write_blob(
        self: std::sync::Arc<Self>,
        _ctx: ActivityContext,
        request: (String, Packed),
    ) -> Result<BlobRef, ActivityError> {
        let (shard, packed) = request;
        self.on_node(async move |node| node.write_blob(&shard, packed).await).await
    }

    #[activity(name = "flock.chunk")]
    pub(crate) async fn read_chunk(
        self: std::sync::Arc<Self>,
        _ctx: ActivityContext,
        request: (BlobRef, usize),
    ) -> Result<Packed, ActivityError> {
        let (blob, index) = request;
        let chunk = self.on_node(async move |node| node.read_chunk(&blob, index).await).await?;
        chunk.ok_or_else(|| retryable("the store has lost a message of this workflow"))
    }

    #[activity(name = "flock.run")]
    pub(crate) async fn run(
        self: std::sync::Arc<Self>,
        ctx: ActivityContext,
        request: RunRequest,
    ) -> Result<InlineOrRef<RunResult>, ActivityError> {
        let RunRequest { shard, wiring_digest, job, lost_reason } = request;
        if wiring_digest != self.node.wiring_digest() {
            return Err(retryable("this worker has other agents or gates than the workflow"));
        }
        let retry_state: RetryState = ctx.heartbeat_details().deserialize().ok().flatten().unwrap_or_default();
        let heartbeat_interval = ctx.info().heartbeat_timeout.map_or(DEFAULT_HEARTBEAT_INTERVAL, |timeout| timeout / 4);
        let send_heartbeats = async {
            loop {
                tokio::time::sleep(heartbeat_interval).await;
                _ = ctx.record_heartbeat(retry_state).await;
            }
        };
        let number = ctx.info().attempt;
        let attempt = self.on_node(async move |node| node.attempt(&shard, job, number, retry_state, lost_reason).await);
        let outcome = tokio::select! {
            outcome = attempt => outcome?,
            () = ctx.cancelled() => return Err(ActivityError::cancelled()),
            never = send_heartbeats => never,
        };
        match outcome {
            AttemptOutcome::Ended(result) => Ok(result),
            AttemptOutcome::HandedBack => {
                Err(ActivityError::application(ApplicationFailure::non_retryable(HANDED_BACK)))
            }
            AttemptOutcome::Retry(retry_state, delay) => {
                _ = ctx.record_heartbeat(retry_state).await;
                // The agent's own error may quote a payload, so history does not get it.
                let failure = ApplicationFailure::builder("the agent failed, and has retries left");
                Err(ActivityError::application(failure.next_retry_delay(delay.max(Duration::from_millis(1))).build()))
            }
        }
    }

    #[activity(name = "flock.fire")]
    pub(crate) async fn fire_schedule(
        self: std::sync::Arc<Self>,
        ctx: ActivityContext,
        name: String,
    ) -> Result<(), ActivityError> {
        let id = schedules::id(&self.queue, &name);
        let has_firings_left = self.on_node(async move |node| node.fire_schedule(&name).await).await?;
        if !has_firings_left {
            schedules::delete(&ctx.client(), id).await;
        }
        Ok(())
    }
}
