//! What an operator does to a blackboard: retry, prune, and reset its budget.

use std::time::SystemTime;

use foldhash::{HashMap, HashSet};
use futures_util::future::try_join_all;

use super::Flock;
use super::inbox::PAGE_SIZE;
use crate::base::clock::Time;
use crate::data::lineage::Lineage;
use crate::runtime::QuestionFilter;
use crate::store::durable::journal::JournalEntry;
use crate::store::{Change, ChangeKind, Query, Receipt, RetryDetails};
use crate::{ArtifactId, Error, Failure, FailureKind, Result};

impl<W> Flock<W> {
    /// Starts a failed run again, on the same inputs and with the same id, and does not wait for it. If it succeeds,
    /// its cascade no longer counts as failed, and the `all(..)` gates that it blocked fire.
    ///
    /// The failure comes from a report, a [`status`](Self::status) or [`runs`](Self::runs). The run may have
    /// failed before a restart.
    ///
    /// ```
    /// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doctests/flock.rs"));
    /// use flock::prelude::*;
    /// use std::sync::atomic::{AtomicBool, Ordering};
    ///
    /// #[flock_type]
    /// struct Order(u32);
    ///
    /// #[agent(consumes(Order))]
    /// async fn ship(_order: &Order, is_down: State<AtomicBool>) -> Result<(), &'static str> {
    ///     if is_down.swap(false, Ordering::Relaxed) { Err("the carrier is down") } else { Ok(()) }
    /// }
    ///
    /// # #[tokio::main] async fn main() -> flock::Result<()> {
    /// let flock = Flock::builder().agent(ship).state(AtomicBool::new(true)).build().await?;
    /// let order = flock.publish(Order(7)).await?;
    /// let failed = flock.wait(order.correlation_id()).await.expect_err("the first run fails");
    ///
    /// flock.retry(&failed.report().failures()[0]).await?;
    /// assert!(flock.wait(order.correlation_id()).await.is_ok());
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::NotRetryable`], with the reason, if the run is under way, has succeeded since or is part of an inner
    ///   workflow, if it was a predicate of its gate that failed, or if the gate no longer takes its inputs.
    /// - [`Error::UnknownArtifact`] or [`Error::Unreadable`] if an input is no longer stored, or no longer loads.
    /// - [`Error::Cancelled`] if its cascade was cancelled.
    /// - [`Error::Store`] if the store fails.
    /// - [`Error::ShutDown`], [`Error::Halted`] or [`Error::ReadOnly`] if the flock takes no more work.
    #[doc(alias("dead letter", "redrive"))]
    pub async fn retry(&self, failure: &Failure) -> Result<()> {
        let runtime = self.runtime();
        let run_id = failure.run_id();
        let cascade = failure.correlation_id();
        let refused =
            |reason: &str| Error::NotRetryable { agent: failure.agent().to_owned(), reason: reason.to_owned() };

        if cascade.is_call() {
            return Err(refused("it is part of an inner workflow, so retry the run that has called that"));
        }
        // Room comes before the lock: a component that waits for the lock may be what keeps the queue full.
        runtime.with_room(self.caller(), |_| ()).await?;
        let guard = runtime.retry_lock.clone().lock_owned().await;
        if runtime.locked(|locked| runtime.driver().blocks_retry(locked, cascade, &run_id)) {
            return Err(refused("it is running"));
        }
        if self.is_on_another_board(cascade).await? {
            return Err(refused("it belongs to another board"));
        }
        let failed_run = runtime.store().tally(cascade, |tally| tally.failed_run(failure).cloned()).await?;
        let run = &failed_run.ok_or_else(|| refused("it has succeeded since, or is not on record"))?;
        if failure.kind() == FailureKind::Predicate {
            return Err(refused("its gate failed, so publish its input again"));
        }
        let gate = runtime.matcher.gate_of(run).ok_or_else(|| refused("this flock does not have its gate"))?;

        // A query gives artifacts in the store's order, and the run needs them in the order of its record.
        let stored = self.query(Query::new().ids(run.inputs())).await?;
        let by_id: HashMap<_, _> = stored.iter().map(|input| (input.id(), input)).collect();
        let input = |id| by_id.get(id).copied().cloned().ok_or_else(|| Error::UnknownArtifact(ArtifactId::clone(id)));
        let inputs = run.inputs().iter().map(input).collect::<Result<_>>()?;
        let start = match runtime.matcher.rebuild_start(gate, inputs, run.lineage.clone()) {
            Ok(start) => start,
            Err(Error::Incompatible(reason)) => return Err(refused(&reason)),
            Err(error) => return Err(error),
        };

        let cascades = HashSet::from_iter(Lineage::real_cascades([&*run.lineage]));
        let mut cancelled_cascades = Vec::from_iter(runtime.store().cancelled_among(cascades).await?);
        cancelled_cascades.sort_unstable();
        let retry = RetryDetails { start, cancelled_cascades, _guard: guard };
        let change = Change::without_artifacts(ChangeKind::Retry(Box::new(retry)), Vec::new());
        let pending = runtime.locked(|locked| locked.check_open_for(self.caller()).map(|()| locked.submit(change)))?;
        match pending.wait(runtime).await? {
            Receipt::Cancelled => Err(Error::Cancelled(cascade.clone())),
            _ => Ok(()),
        }
    }

    /// Sets the runs, tokens and cost that count against the flock's [`budget`](crate::FlockBuilder::budget) back to
    /// zero, as at the start of a month. On a durable store a restart does not do that.
    ///
    /// # Errors
    ///
    /// [`Error::ShutDown`], [`Error::Halted`] or [`Error::ReadOnly`] if the flock takes no more work.
    pub async fn reset_budget(&self) -> Result<()> {
        let runtime = self.runtime();
        runtime.locked(|locked| locked.check_open())?;
        // The first commit learns what other processes have used.
        runtime.services.commit_flock_budget().await;
        runtime.services.meters.flock.reset();
        runtime.services.commit_flock_budget().await;
        runtime.locked(|locked| locked.check_open())
    }

    /// Removes this board's cascades in which nothing has happened since `before`, and returns their number. It keeps
    /// every cascade that unfinished work belongs to or descends from. The unsure decisions from before that time leave
    /// the inbox.
    ///
    /// # Errors
    ///
    /// - [`Error::Store`] if the store fails.
    /// - [`Error::ShutDown`], [`Error::Halted`] or [`Error::ReadOnly`] if the flock takes no more work.
    pub async fn prune(&self, before: SystemTime) -> Result<usize> {
        let runtime = self.runtime();
        runtime.locked(|locked| locked.check_open())?;
        self.withdraw_unsure_decisions(before.into()).await?;
        runtime.driver().prune(runtime, before.into()).await
    }

    async fn withdraw_unsure_decisions(&self, before: Time) -> Result<()> {
        let runtime = self.runtime();
        let mut filter = QuestionFilter { with_unsure: true, limit: Some(PAGE_SIZE), ..QuestionFilter::default() };
        loop {
            let mut page = runtime.driver().open_questions(runtime, &filter).await?;
            page.retain(|found| found.question.asked_at < before);
            let Some(last) = page.last() else { return Ok(()) };
            filter.after = Some(last.question.position);
            let unsure = page.into_iter().map(|found| found.question).filter(|question| !question.is_awaited());
            let withdrawals = unsure.map(|question| Change::closing(question, JournalEntry::Outdated, None));
            try_join_all(Vec::from_iter(withdrawals.map(|change| runtime.services.journals.commit(change)))).await?;
            tokio::task::coop::consume_budget().await;
        }
    }
}
