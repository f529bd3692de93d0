//! Waiting for work to come to rest, and bringing it to rest.

use std::sync::Arc;

use foldhash::HashSet;
use tokio::sync::oneshot;

use super::state::Phase;
use super::{Caller, Locked, Runtime};
use crate::agent::run::Run;
use crate::board::{AgentId, Stall};
use crate::data::record::RunRecord;
use crate::data::visibility::Reader;
use crate::store::{Change, ChangeKind};
use crate::{CorrelationId, Error, Failure, Report, Result, Waiting};

impl Runtime {
    /// With `flush`, partial batches run too, until none is left.
    pub(crate) async fn idle(self: &Arc<Self>, caller: Caller, flush: bool) -> Report {
        if let Some(driver) = self.driver() {
            return self.idle_elsewhere(driver, caller, flush).await;
        }
        self.until(&self.rested, |locked| {
            locked.tick();
            while flush
                && locked.state.phase != Phase::Closed
                && locked.state.is_idle(caller)
                && locked.state.board.flush(self.clock.now())
            {
                locked.take_effects();
            }
            locked.is_idle_or_ring(caller).then(|| locked.report())
        })
        .await
    }

    /// Waits until only a publish could move the cascade. The report has only what this process has in memory.
    pub(crate) async fn await_settling(self: &Arc<Self>, id: &CorrelationId) -> Report {
        if let Some(driver) = self.driver() {
            return self.settled_elsewhere(driver, id).await;
        }
        loop {
            match self.locked(|locked| locked.report_or_watch(id)) {
                Ok(report) => return report,
                Err(watch) => _ = watch.await,
            }
        }
    }

    pub(crate) async fn settled(self: &Arc<Self>, id: &CorrelationId) -> Report {
        let mut report = self.await_settling(id).await;
        if self.uses_engines || self.store().durable().is_some() {
            match self.store().history(id).await {
                Ok(history) => {
                    // Those of an earlier process.
                    let known: HashSet<_> = report.failures.iter().map(Failure::run_id).collect();
                    report
                        .failures
                        .splice(..0, history.open_failures().into_iter().filter(|it| !known.contains(&it.run_id())));
                    report.metered = history.runs;
                    if self.store().durable().is_some() {
                        report.withheld = history.withheld;
                    }
                }
                Err(error) => tracing::error!(%error, "the report lacks the cascade's history"),
            }
            report.metered.retain(|run| run.correlation_id() == id && run.usage().calls() > 0);
            report.usage = report.metered.iter().map(RunRecord::usage).sum();
        }
        report
    }

    /// False if the cascade has nothing unfinished.
    pub(crate) async fn cancel(self: &Arc<Self>, id: &CorrelationId) -> Result<bool> {
        let check =
            |locked: &mut Locked<'_>| if locked.state.phase == Phase::Closing { Ok(()) } else { locked.check_open() };
        if let Some(driver) = self.driver() {
            self.locked(check)?;
            return driver.cancel(id).await;
        }
        let submitted =
            self.locked(|locked| {
                check(locked)?;
                let unfinished = locked.state.board.is_unfinished(id) || locked.state.stranded.contains_key(id);
                Ok::<_, Error>(unfinished.then(|| {
                    (locked.runs_of(id), locked.submit(Change::bare(ChangeKind::Cancel(id.clone()), Vec::new())))
                }))
            })?;
        let Some((mut runs, pending)) = submitted else { return Ok(false) };
        pending.wait(self).await?;
        self.await_cancel_effects().await;
        self.until(&self.rested, |_| {
            while runs.pop_if(|run| !run.is_aborted() || run.has_ended()).is_some() {}
            runs.is_empty().then_some(true)
        })
        .await;
        Ok(true)
    }

    /// Waits until the store says which partners have lost work to the cancellations so far.
    pub(super) async fn await_cancel_effects(self: &Arc<Self>) {
        let last_in_line = self.locked(|locked| {
            let is_due = locked.state.uncommitted_cancel_effects > 0 && locked.state.phase != Phase::Closed;
            is_due.then(|| locked.submit(Change::bare(ChangeKind::Bookkeeping, Vec::new())))
        });
        if let Some(pending) = last_in_line {
            // If the flock ends first, the next one works it out again.
            _ = pending.wait(self).await;
        }
    }

    pub(crate) fn refuse_publishes(self: &Arc<Self>) {
        self.locked(|locked| {
            if locked.state.phase == Phase::Open {
                locked.state.phase = Phase::Closing;
            }
            locked.state.timers.drain(..).for_each(|timer| timer.abort());
        });
    }

    pub(crate) fn only_read(self: &Arc<Self>) {
        self.locked(|locked| locked.state.phase = Phase::Reading);
    }

    /// Why the flock takes nothing more.
    pub(crate) fn ended(self: &Arc<Self>) -> Error {
        self.locked(|locked| locked.check_open().err().unwrap_or(Error::ShutDown))
    }

    pub(crate) fn halt(self: &Arc<Self>, why: String) {
        self.locked(|locked| locked.state.halted = Some(why));
        self.close();
    }

    /// Ends every task. False if that has been done before.
    pub(crate) fn close(self: &Arc<Self>) -> bool {
        let was_open = self.locked(|locked| {
            let was_open = std::mem::replace(&mut locked.state.phase, Phase::Closed) != Phase::Closed;
            locked.state.scheduler.keys().into_iter().for_each(|key| locked.abort(key));
            locked.state.alarm.take().into_iter().for_each(|(_, task)| task.abort());
            locked.state.timers.drain(..).for_each(|timer| timer.abort());
            locked.state.writer.stop();
            locked.state.watchers.clear();
            locked.state.hooks.stop();
            locked.state.events.close();
            was_open
        });
        self.store().durable().into_iter().for_each(|store| store.resign());
        self.driver().into_iter().for_each(|driver| driver.close());
        was_open
    }
}

impl Locked<'_> {
    /// The runs of a cascade that are queued, executing or committing.
    pub(crate) fn runs_of(&self, id: &CorrelationId) -> Vec<Arc<Run>> {
        self.state.board.runs_of(id).into_iter().filter_map(|key| self.run(key)).cloned().collect()
    }

    /// The agent of each run whose inputs `reader` may see, and whether the run has started.
    pub(crate) fn unfinished_runs(&self, reader: Option<&Reader>) -> impl Iterator<Item = (AgentId, bool)> {
        let seen = self.state.scheduler.runs().filter(move |(run, _)| reader.is_none_or(|it| it.sees_all(&run.inputs)));
        seen.map(|(run, is_started)| (run.agent_id, is_started))
    }

    /// Who may see a stranded input is not known, so only the flock's holder does.
    pub(crate) fn waiting(&self, of: Option<&CorrelationId>, reader: Option<&Reader>) -> Vec<Waiting> {
        let (now, name_of) = (self.runtime.clock.now(), |agent: usize| self.runtime.agents[agent].name().clone());
        let (stalls, describe) = (self.state.board.stalls(of), |stall| Stall::by_id(stall).into_waiting(name_of, now));
        if let Some(reader) = reader {
            return stalls.filter_map(|stall| stall.seen_by(reader)).map(describe).collect();
        }
        let stranded = match of {
            Some(id) => self.state.stranded.range(id..=id),
            None => self.state.stranded.range::<CorrelationId, _>(..),
        };
        stranded.flat_map(|(_, inputs)| inputs).map(|it| it.waiting.clone()).chain(stalls.map(describe)).collect()
    }

    pub(crate) fn is_reading(&self) -> bool {
        self.state.phase == Phase::Reading
    }

    /// If it is not, the bell rings when it may be.
    pub(super) fn is_idle_or_ring(&mut self, caller: Caller) -> bool {
        let is_idle = self.state.is_idle(caller);
        // A component is the first to be satisfied, and the bell wakes both.
        if !is_idle && self.state.awaits_rest != Some(Caller::Component) {
            self.state.awaits_rest = Some(caller);
            self.runtime.driver().into_iter().for_each(|driver| driver.poke());
        }
        is_idle
    }

    pub(super) fn report(&mut self) -> Report {
        self.trim_store(true);
        let (failures, omitted_failures) = self.state.failures.take_unread();
        let (expired, omitted_expiries) = self.state.expiries.take_unread();
        let (withheld, omitted_withheld) = self.state.withheld.take_unread();
        let omitted = omitted_failures + omitted_expiries + omitted_withheld;
        let forgotten = std::mem::take(&mut self.state.forgotten);
        let (usage, metered) = (self.runtime.services.meters.flock.spent(), self.state.metered.drain(..).collect());
        Report {
            failures,
            waiting: self.waiting(None, None),
            expired,
            withheld,
            omitted,
            forgotten,
            usage,
            metered,
            halted: self.state.halted.clone(),
        }
    }

    fn report_or_watch(&mut self, id: &CorrelationId) -> Result<Report, oneshot::Receiver<()>> {
        self.tick();
        match self.state.board.unsettled(id).filter(|_| self.state.phase != Phase::Closed).cloned() {
            Some(unsettled) => Err(self.watch(&unsettled)),
            None => Ok(self.report_on(id)),
        }
    }

    pub(super) fn report_on(&mut self, id: &CorrelationId) -> Report {
        let (failures, expired) = (self.state.failures.read_cascade(id), self.state.expiries.read_cascade(id));
        let (waiting, halted) = (self.waiting(Some(id), None), self.state.halted.clone());
        let withheld = self.state.withheld.read_cascade(id);
        Report { failures, waiting, expired, withheld, halted, ..Report::default() }
    }

    pub(super) fn watch(&mut self, id: &CorrelationId) -> oneshot::Receiver<()> {
        let (wake, watch) = oneshot::channel();
        let watchers = self.state.watchers.entry(id.clone()).or_default();
        watchers.retain(|watcher| !watcher.is_closed());
        watchers.push(wake);
        watch
    }
}
