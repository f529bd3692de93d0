//! The activities. Each hands its work to the flock, on the program's own runtime.

use std::time::Duration;

use flock_core::unstable::cluster::{
    Attempt, BlobRef, CommandPage, InlineOrRef, Node, Packed, RetryState, RunJob, RunResult, ShardUpdate,
};
use serde::{Deserialize, Serialize};
use temporalio_macros::activities;
use temporalio_sdk::ApplicationFailure;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use tokio::task::JoinHandle;

use crate::schedules;

pub(crate) struct Activities {
    pub(crate) node: Node,
    pub(crate) queue: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Assignment {
    #[serde(rename = "site")]
    pub(crate) shard: String,
    pub(crate) wiring: String,
    pub(crate) job: InlineOrRef<RunJob>,
    /// Why no attempt has ended. The run then only fails.
    pub(crate) lost: Option<String>,
}

/// Ends its task when it is dropped.
struct Task<T>(JoinHandle<T>);

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}

fn retryable(message: impl ToString) -> ActivityError {
    ActivityError::application(ApplicationFailure::builder(message.to_string()).build())
}

impl Activities {
    /// Flock's own errors name no payload, so history may have them.
    async fn at_home<T, F>(&self, work: impl FnOnce(Node) -> F) -> Result<T, ActivityError>
    where
        F: Future<Output = flock_core::Result<T>> + Send + 'static,
        T: Send + 'static,
    {
        let mut task = Task(self.node.tokio().spawn(work(self.node.clone())));
        (&mut task.0).await.map_err(|_| retryable("the worker's flock has ended"))?.map_err(retryable)
    }
}

#[activities]
impl Activities {
    #[activity(name = "flock.collect")]
    pub(crate) async fn collect(
        self: std::sync::Arc<Self>,
        _ctx: ActivityContext,
        request: (String, i64),
    ) -> Result<InlineOrRef<CommandPage>, ActivityError> {
        self.at_home(async move |node| node.collect(&request.0, request.1).await).await
    }

    #[activity(name = "flock.commit")]
    pub(crate) async fn commit(
        self: std::sync::Arc<Self>,
        _ctx: ActivityContext,
        request: (String, InlineOrRef<ShardUpdate>),
    ) -> Result<(), ActivityError> {
        self.at_home(async move |node| node.commit(&request.0, request.1).await).await
    }

    /// Only ever local, so that its input stays out of history.
    #[activity(name = "flock.stash")]
    pub(crate) async fn blob(
        self: std::sync::Arc<Self>,
        _ctx: ActivityContext,
        request: (String, Packed),
    ) -> Result<BlobRef, ActivityError> {
        self.at_home(async move |node| node.blob(&request.0, request.1).await).await
    }

    #[activity(name = "flock.chunk")]
    pub(crate) async fn chunk(
        self: std::sync::Arc<Self>,
        _ctx: ActivityContext,
        request: (BlobRef, usize),
    ) -> Result<Packed, ActivityError> {
        let chunk = self.at_home(async move |node| node.chunk(&request.0, request.1).await).await?;
        chunk.ok_or_else(|| retryable("the store has lost a message of this workflow"))
    }

    #[activity(name = "flock.run")]
    pub(crate) async fn run(
        self: std::sync::Arc<Self>,
        ctx: ActivityContext,
        assignment: Assignment,
    ) -> Result<InlineOrRef<RunResult>, ActivityError> {
        let Assignment { shard, wiring, job, lost } = assignment;
        if wiring != self.node.wiring() {
            return Err(retryable("this worker has other agents or gates than the workflow"));
        }
        let tries: RetryState = ctx.heartbeat_details().deserialize().ok().flatten().unwrap_or_default();
        let beat = async {
            loop {
                tokio::time::sleep(ctx.info().heartbeat_timeout.map_or(Duration::from_secs(5), |it| it / 4)).await;
                _ = ctx.record_heartbeat(tries).await;
            }
        };
        let attempt = tokio::select! {
            attempt = self.at_home(async move |node| node.attempt(&shard, job, tries, lost).await) => attempt?,
            () = ctx.cancelled() => return Err(ActivityError::cancelled()),
            never = beat => never,
        };
        match attempt {
            Attempt::RunResult(landed) => Ok(landed),
            Attempt::Failed(tries, pause) => {
                _ = ctx.record_heartbeat(tries).await;
                // The agent's own words may quote what it read.
                let failure = ApplicationFailure::builder("the agent failed, and has retries left");
                Err(ActivityError::application(failure.next_retry_delay(pause.max(Duration::from_millis(1))).build()))
            }
        }
    }

    #[activity(name = "flock.fire")]
    pub(crate) async fn fire(
        self: std::sync::Arc<Self>,
        ctx: ActivityContext,
        name: String,
    ) -> Result<(), ActivityError> {
        let id = schedules::id(&self.queue, &name);
        if !self.at_home(async move |node| node.fire(&name).await).await? {
            schedules::delete(&ctx.client(), id).await;
        }
        Ok(())
    }
}
