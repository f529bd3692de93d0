//! Waits until a call can go no further, and makes its outputs or an error of what it has led to.

use std::time::Duration;

use foldhash::HashSet;

use super::OpenCall;
use crate::data::artifact::Header;
use crate::data::report::WaitReason;
use crate::flock::following::gates_that_take;
use crate::runtime::{QuestionFilter, Runtime};
use crate::spec::{GateSpec, Pairing, Window};
use crate::{AnyArtifact, ArtifactId, Error, Report, Result, Waiting};

/// How long others have to fill a batch that has no timeout, before a call that waits for it starts it.
const BATCH_LINGER: Duration = Duration::from_millis(100);
/// How soon a call notices the few things that wake nobody, such as a partner's cancellation in another process.
const RECHECK_EVERY: Duration = Duration::from_secs(30);

/// Where a call stands once its cascade has settled.
enum Standing {
    /// The cascade has work again.
    Working,
    /// A person may still answer, or a join's partner may still come in its window.
    Waiting,
    /// An input is in a batch that no timeout will start.
    InBatch,
    /// Nothing more will happen, and the gates are left with these inputs.
    Ended(Vec<Waiting>),
}

pub(super) struct Cancellations {
    is_cancelled: bool,
    /// How many partners have stopped work of the cascade by their own cancellation.
    pub(super) stops: usize,
}

impl OpenCall {
    /// Waits for the end, and gives the outputs: by type, and each type in the order of its branches.
    pub(crate) async fn outputs(&mut self) -> Result<Vec<AnyArtifact>> {
        let ended = self.until_end().await;
        // A durable store has the work for the next flock.
        if matches!(ended, Err(Error::ShutDown | Error::Halted(_))) {
            self.guard.disarm();
        }
        let waiting = ended?;
        let Cancellations { is_cancelled, stops } = self.cancellations().await?;
        // Nobody has the id with which to take up what is left.
        if self.owns_cascade && !waiting.is_empty() && !self.shares_any(&waiting) {
            self.cancel_leftovers().await;
        }
        self.guard.disarm();
        if is_cancelled || stops > self.earlier_stops {
            return Err(Error::Cancelled(self.cascade.clone()));
        }

        let mut trail = self.guard.follower.with_own_trail(std::mem::take);
        if trail.has_gone_wrong() || !waiting.is_empty() {
            return Err(self.error_of(Report { waiting, ..trail.into_report() }));
        }
        self.runtime().plan.sort_outputs(&mut trail.outputs, &trail.descendants);
        Ok(trail.outputs)
    }

    /// Gives the inputs that the gates are left with.
    async fn until_end(&self) -> Result<Vec<Waiting>> {
        let runtime = self.runtime();
        let follower = &self.guard.follower;
        let progress = || follower.with_own_trail(|trail| trail.progress);
        let until_settled = || runtime.driver().until_settled(runtime, &self.cascade);
        loop {
            until_settled().await?;
            follower.forget_wake();
            let progress_before = progress();
            let standing = self.standing().await?;
            // An answer may have come between the reads. On Temporal, the trail has caught up only after this.
            until_settled().await?;
            let pause = match standing {
                _ if progress() != progress_before => continue,
                Standing::Working => continue,
                Standing::Ended(waiting) => return Ok(waiting),
                Standing::Waiting => RECHECK_EVERY,
                Standing::InBatch => BATCH_LINGER,
            };
            if runtime.locked(|locked| locked.is_closed()) {
                return Err(runtime.closed_error());
            }
            let has_timed_out = tokio::time::timeout(pause, follower.woken()).await.is_err();
            if has_timed_out && matches!(standing, Standing::InBatch) {
                runtime.driver().flush_batches_of(runtime, &self.cascade).await?;
            }
        }
    }

    async fn standing(&self) -> Result<Standing> {
        let runtime = self.runtime();
        let filter =
            QuestionFilter { cascade: Some(self.cascade.clone()), with_unsure: true, ..QuestionFilter::default() };
        let questions = runtime.driver().open_questions(runtime, &filter).await?;
        let unfinished = runtime.driver().unfinished(runtime, &self.cascade, None).await?;
        if unfinished.active_runs > 0 {
            return Ok(Standing::Working);
        }

        let follower = &self.guard.follower;
        let is_own = |artifacts: &[ArtifactId]| self.owns_cascade || follower.knows_any(artifacts);
        let mut waiting = unfinished.waiting;
        waiting.retain(|waiting| is_own(waiting.artifacts()));
        let asks_person =
            waiting.iter().any(Waiting::is_for_person) || questions.iter().any(|found| is_own(&found.question.inputs));
        Ok(if asks_person {
            Standing::Waiting
        } else if waiting.is_empty() || follower.with_own_trail(|trail| trail.has_gone_wrong()) {
            Standing::Ended(waiting)
        } else if waiting.iter().any(|waiting| matches!(waiting.reason, WaitReason::Batch { .. })) {
            Standing::InBatch
        } else if waiting.iter().any(|waiting| is_in_join_window(runtime, waiting)) {
            Standing::Waiting
        } else {
            Standing::Ended(waiting)
        })
    }

    pub(super) async fn cancellations(&self) -> Result<Cancellations> {
        let store = self.runtime().store();
        let (is_cancelled, is_stopped) = store.tally(&self.cascade, |it| (it.is_cancelled, it.is_stopped)).await?;
        let stopped_by = if is_stopped { store.history(&self.cascade).await?.stopped_by } else { Vec::new() };
        Ok(Cancellations { is_cancelled, stops: HashSet::from_iter(stopped_by).len() })
    }

    /// Whether one of these inputs is another cascade's too, as what a join has made is. It is not this call's to drop.
    fn shares_any(&self, waiting: &[Waiting]) -> bool {
        let left: HashSet<_> = waiting.iter().flat_map(Waiting::artifacts).collect();
        let is_shared = |header: &Header| header.lineage.may_span_cascades() && left.contains(&header.id);
        self.guard.follower.with_own_trail(|trail| trail.descendants.iter().any(is_shared))
    }

    async fn cancel_leftovers(&self) {
        match self.runtime().cancel(&self.cascade).await {
            Ok(_) | Err(Error::ShutDown) => {}
            Err(error) => tracing::warn!(%error, "what a failed call has left at its gates could not be cancelled"),
        }
    }

    /// Names the first cause, from which the others mostly follow. Later reports leave out what the caller gets here.
    fn error_of(&self, mut report: Report) -> Error {
        // Only the error of a failed run has the whole report.
        if report.failures.is_empty() && !report.withheld.is_empty() {
            report.expired.clear();
        }
        self.runtime().locked(|locked| locked.mark_as_read(&self.cascade, &report));
        match report.into_result() {
            Err(failed) => failed.into(),
            Ok(Report { withheld, .. }) if !withheld.is_empty() => Error::Withheld(withheld),
            Ok(Report { expired, .. }) if !expired.is_empty() => Error::Expired(expired),
            Ok(Report { waiting, .. }) => Error::Stuck(waiting),
        }
    }
}

/// Whether the inputs wait at a join that says for how long. They then pair or expire.
fn is_in_join_window(runtime: &Runtime, waiting: &Waiting) -> bool {
    let has_window = |gate: &GateSpec| matches!(gate.pairing, Pairing::Join(Window::Time(_)));
    !runtime.services.is_isolated() && !waiting.is_stranded() && gates_that_take(runtime, waiting).any(has_window)
}
