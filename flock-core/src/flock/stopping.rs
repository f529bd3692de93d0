//! Pauses a flock, and ends it: in order, within a time limit, or because its last handle is dropped.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::Flock;
use crate::runtime::Runtime;
use crate::{Report, Result, RunsFailed};

/// How long `shutdown_within` may go on past its limit, for the last commit and the components' last hooks.
const LAST_STEPS: Duration = Duration::from_millis(500);

impl<W> Flock<W> {
    /// Starts no further run until [`resume`](Self::resume). Runs that have started go on, and publishes are still
    /// stored and their runs queued, up to `max_pending`.
    ///
    /// [`run_until_idle`](Self::run_until_idle) then returns once the started runs have ended. On Temporal this holds
    /// for the runs of this process.
    pub fn pause(&self) {
        self.runtime().pause();
    }

    /// Lets the runs of a [paused](Self::pause) flock start. It has no effect once a shutdown has begun.
    pub fn resume(&self) {
        self.runtime().resume();
    }

    /// Refuses further publishes, [drains](Self::drain), and ends every task, component and MCP server. The
    /// blackboard can still be read. On Temporal it waits only for the runs of this process, and leaves the rest to
    /// other workers.
    ///
    /// A [paused](Self::pause) flock leaves its queued runs in a durable store. Without one it resumes, so as not to
    /// lose them. To bound the wait, use [`shutdown_within`](Self::shutdown_within).
    ///
    /// # Errors
    ///
    /// Those of [`run_until_idle`](Self::run_until_idle). The flock has shut down even so.
    #[doc(alias = "graceful shutdown")]
    pub async fn shutdown(&self) -> Result<Report, RunsFailed> {
        let report = self.finish_work().await;
        self.close(&report).await;
        report.into_result()
    }

    /// Like [`shutdown`](Self::shutdown), but it takes at most half a second longer than `limit`.
    ///
    /// With a durable store it starts nothing new, and drops the runs that have not ended in time. The next flock
    /// takes up all that is left, which [`Report::unfinished_runs`] counts. Without one it drains for as long as it
    /// may.
    ///
    /// # Errors
    ///
    /// Those of [`shutdown`](Self::shutdown). Without a durable store it is also [`RunsFailed`] if the time was up and
    /// runs are lost, which [`Report::halted`] then says.
    pub async fn shutdown_within(&self, limit: Duration) -> Result<Report, RunsFailed> {
        let started_at = Instant::now();
        let time_left = || limit.saturating_add(LAST_STEPS).saturating_sub(started_at.elapsed());
        let runtime = self.runtime();
        let is_durable = runtime.store().durable().is_some();
        if is_durable {
            runtime.pause();
        }
        let report = match timeout(limit, self.finish_work()).await {
            Ok(report) => report,
            Err(_) => {
                let mut report = runtime.interrupt(time_left()).await;
                if !is_durable && report.unfinished_runs > 0 {
                    report.halted.get_or_insert(format!("its {limit:?} to shut down were up, and it has no store"));
                }
                report
            }
        };
        if timeout(time_left(), self.close(&report)).await.is_err() {
            tracing::warn!("the time to shut down was up before the last hooks had ended");
        }
        report.into_result()
    }

    async fn finish_work(&self) -> Report {
        self.runtime().begin_shutdown().await;
        self.wait_until_idle(true).await
    }

    async fn close(&self, report: &Report) {
        if report.undelivered > 0 && self.runtime().store().durable().is_none() {
            tracing::warn!(deliveries = report.undelivered, "webhooks are lost, because the flock has no store");
        }
        let was_open = self.runtime().close();
        if was_open {
            self.runtime().run_shutdown_hooks().await;
        }
        self.flush_spans(true).await;
    }
}

/// Closes the runtime when the last owning handle is dropped. The runtime's own `Drop` cannot, since tasks hold it too.
pub(super) struct CloseOnDrop(pub(super) Arc<Runtime>);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        self.0.warn_of_unsaved_work();
        self.0.close();
        // The process may be about to end, so write out the remaining spans now.
        if let Some(tracer) = &self.0.services.resources.tracer {
            tracer.recorder.flush(true);
        }
    }
}
