//! Who repeats the publishes that a rerun has left: a task, and whoever waits for the rerun or for an idle flock.

use std::time::Duration;

use super::publishes::Timers;
use crate::runtime::Caller;
use crate::store::Query;
use crate::{ArtifactId, CorrelationId, Error, Flock, Report, Result};

/// How often a task looks at a rerun that waits for a person.
const WATCH_INTERVAL: Duration = Duration::from_secs(2);

enum TaskEnd {
    Done,
    /// Another task watches the rerun, and this one no longer counts among its tasks.
    Relieved,
}

impl<W> Flock<W> {
    /// Does nothing unless the cascade is a rerun. The task ends with the flock.
    pub(crate) fn repeat_publishes_in_background(&self, cascade: &CorrelationId) {
        if !cascade.is_rerun() {
            return;
        }
        let runtime = self.runtime();
        *runtime.reruns.tasks.lock().entry(cascade.clone()).or_default() += 1;
        let flock = Flock::non_owning(runtime.clone());
        let cascade = cascade.clone();
        runtime.tokio.spawn(async move {
            match flock.repeat_until_relieved(&cascade).await {
                Ok(TaskEnd::Relieved) => return,
                Ok(TaskEnd::Done) | Err(Error::ShutDown) => {}
                // The error may quote a value. `wait` gives it.
                Err(_) => tracing::warn!(correlation_id = %cascade, "a rerun cannot repeat its next publish"),
            }
            let mut tasks = flock.runtime().reruns.tasks.lock();
            if let Some(others @ 1..) = tasks.remove(&cascade).map(|count| count - 1) {
                tasks.insert(cascade, others);
            }
        });
    }

    /// While the rerun waits for a person, one task stays and watches it. That also finds what ends the wait without a
    /// call of `answer` in this process: an expiry, a sign-off, or an answer in another process.
    async fn repeat_until_relieved(&self, cascade: &CorrelationId) -> Result<TaskEnd> {
        let runtime = self.runtime();
        loop {
            let before = self.standing_of(cascade).await?;
            if !self.repeat_publishes(cascade, Caller::Program, Timers::Await).await? {
                return Ok(TaskEnd::Done);
            }
            if let Some(tasks @ 2..) = runtime.reruns.tasks.lock().get_mut(cascade) {
                *tasks -= 1;
                return Ok(TaskEnd::Relieved);
            }
            while self.standing_of(cascade).await? == before {
                let closed = runtime.poll_on_idle(|locked| locked.is_closed().then_some(()));
                if tokio::time::timeout(WATCH_INTERVAL, closed).await.is_ok() {
                    return Ok(TaskEnd::Done);
                }
            }
        }
    }

    /// The newest artifact of a cascade, and how many of its inputs and runs wait. One of them changes if a wait ends.
    async fn standing_of(&self, cascade: &CorrelationId) -> Result<(Option<ArtifactId>, usize)> {
        let runtime = self.runtime();
        let newest = self.query(Query::new().correlation_id(cascade).newest_first().limit(1)).await?.pop();
        let waiting = runtime.driver().unfinished(runtime, cascade, None).await?.waiting;
        Ok((newest.map(|artifact| artifact.id().clone()), waiting.len()))
    }

    pub(in crate::flock) fn go_on_with_resumed_reruns(&self) {
        let resumed = std::mem::take(&mut *self.runtime().reruns.resumed.lock());
        for cascade in &resumed {
            self.repeat_publishes_in_background(cascade);
        }
    }

    /// Awaits `until_idle` for as long as that lets a rerun go on, since the flock looks idle between two of its turns.
    pub(in crate::flock) async fn idle_with_reruns<F: Future<Output = Report>>(
        &self,
        until_idle: impl Fn() -> F,
    ) -> Report {
        let cascades = Vec::from_iter(self.runtime().reruns.tasks.lock().keys().cloned());
        if cascades.is_empty() || self.caller() != Caller::Program {
            return until_idle().await;
        }
        let mut left = Box::pin(self.help_along(&cascades)).await;
        let mut report = until_idle().await;
        // A drain may have run the batch that the next publish was waiting for.
        while left > 0 {
            let left_before = std::mem::replace(&mut left, Box::pin(self.help_along(&cascades)).await);
            if left == left_before {
                break;
            }
            report = report.followed_by(until_idle().await);
        }
        report
    }

    /// Does the work of the tasks beside them, and returns how many publishes are left.
    async fn help_along(&self, cascades: &[CorrelationId]) -> usize {
        let mut left = 0;
        for cascade in cascades {
            // The task gets the same error.
            if let Ok(true) = self.repeat_publishes(cascade, Caller::Program, Timers::Leave).await
                && let Ok(Some(rerun)) = self.rerun_of(cascade).await
            {
                left += rerun.publishes_left.max(1);
            }
        }
        left
    }

    /// What `wait` does for a rerun.
    pub(in crate::flock) async fn wait_for_rerun(&self, cascade: &CorrelationId) -> Report {
        let runtime = self.runtime();
        let caller = self.caller();
        let may_publish = runtime.locked(|locked| locked.check_open_for(caller).is_ok());
        let error = if may_publish { self.repeat_publishes(cascade, caller, Timers::Await).await.err() } else { None };
        let mut report = runtime.wait_for_cascade(cascade).await;
        if let Some(error) = error {
            report.halted.get_or_insert(error.to_string());
        }
        if report.waiting().is_empty() {
            runtime.reruns.forget(cascade);
        }
        report
    }
}
