//! Where the runtime gives way if the board is elsewhere, as on Temporal. Its own board then stays empty.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::hooks::HookEvent;
use super::state::Phase;
use super::{Caller, Locked, Runtime};
use crate::board::AgentId;
use crate::data::visibility::Reader;
use crate::store::{Change, Receipt};
use crate::{ArtifactId, CorrelationId, Report, Result, RunId, Waiting};

pub(crate) trait Driver: Send + Sync {
    /// Publishes and retries.
    fn commit<'a>(&'a self, changes: &'a [Change]) -> BoxFuture<'a, Result<Vec<Receipt>>>;
    /// False if the cascade has nothing unfinished.
    fn cancel<'a>(&'a self, cascade: &'a CorrelationId) -> BoxFuture<'a, Result<bool>>;
    /// False if there was no partial batch.
    fn flush(&self) -> BoxFuture<'_, Result<bool>>;
    fn unfinished<'a>(
        &'a self,
        of: Option<&'a CorrelationId>,
        reader: Option<&'a Reader>,
    ) -> BoxFuture<'a, Result<Unfinished>>;
    /// Somebody has begun to wait, so it should look at the store now.
    fn poke(&self);
    /// Takes no more work, and waits for the runs of this process.
    fn retire(&self) -> BoxFuture<'_, ()>;
    fn close(&self);
}

/// What has not ended, as far as a reader may see it.
#[derive(Default)]
pub(crate) struct Unfinished {
    /// Of all runs, seen or not. Work that has yet to reach its gates counts as one.
    pub(crate) active_runs: usize,
    /// Whether any input waits, seen or not.
    pub(crate) is_waiting: bool,
    pub(crate) runs: Vec<ActiveRun>,
    pub(crate) waiting: Vec<Waiting>,
}

pub(crate) struct ActiveRun {
    pub(crate) agent: AgentId,
    pub(crate) inputs: Vec<ArtifactId>,
    pub(crate) is_started: bool,
}

impl Runtime {
    pub(crate) fn driver(&self) -> Option<&dyn Driver> {
        self.driver.get().map(|driver| &**driver)
    }

    pub(crate) fn id_of(&self, run: &ActiveRun) -> RunId {
        RunId::derive(self.agents[run.agent].name(), &run.inputs)
    }

    /// Read it before the store: whatever has left the board by then is there.
    pub(crate) async fn unfinished(
        self: &Arc<Self>,
        id: &CorrelationId,
        reader: Option<&Reader>,
    ) -> Result<Unfinished> {
        if let Some(driver) = self.driver() {
            return driver.unfinished(Some(id), reader).await;
        }
        let unfinished = self.locked(|locked| {
            let seen = locked.runs_of(id).into_iter().filter(|run| reader.is_none_or(|it| it.sees_all(&run.inputs)));
            let runs =
                seen.map(|it| ActiveRun { agent: it.agent_id, inputs: it.origin().inputs.to_vec(), is_started: true });
            let waiting = locked.waiting(Some(id), reader);
            Unfinished {
                active_runs: locked.state.board.active_runs(id),
                is_waiting: !waiting.is_empty() || !locked.waiting(Some(id), None).is_empty(),
                runs: runs.collect(),
                waiting,
            }
        });
        self.await_cancel_effects().await;
        Ok(unfinished)
    }

    pub(super) async fn idle_elsewhere(self: &Arc<Self>, driver: &dyn Driver, caller: Caller, flush: bool) -> Report {
        let is_open = || self.locked(|locked| matches!(locked.state.phase, Phase::Open | Phase::Reading));
        let rest = async {
            loop {
                self.locked(|locked| locked.doubt_rest());
                self.until(&self.rested, |locked| locked.is_idle_or_ring(caller).then_some(())).await;
                if !(flush && is_open() && driver.flush().await?) {
                    return driver.unfinished(None, None).await;
                }
            }
        };
        let unfinished = rest.await;
        self.locked(|locked| locked.report()).with(unfinished)
    }

    pub(super) async fn settled_elsewhere(self: &Arc<Self>, driver: &dyn Driver, id: &CorrelationId) -> Report {
        if let Some(watch) = self.locked(|locked| (locked.state.phase != Phase::Closed).then(|| locked.watch(id))) {
            driver.poke();
            _ = watch.await;
        }
        let unfinished = driver.unfinished(Some(id), None).await;
        self.locked(|locked| locked.report_on(id)).with(unfinished)
    }

    /// The work of other processes goes on.
    pub(crate) async fn retire(self: &Arc<Self>) {
        if let Some(driver) = self.driver() {
            driver.retire().await;
            self.locked(|locked| locked.state.doubts = None);
        }
    }
}

impl Report {
    fn with(mut self, unfinished: Result<Unfinished>) -> Self {
        match unfinished {
            Ok(unfinished) => self.waiting = unfinished.waiting,
            Err(error) => _ = self.halted.get_or_insert(error.to_string()),
        }
        self
    }
}

impl Locked<'_> {
    /// The flock is not idle until its driver has looked again.
    fn doubt_rest(&mut self) {
        if let Some(doubts) = &mut self.state.doubts {
            *doubts += 1;
        }
    }

    /// Components hear of a change in the process that committed it. Events come from the store.
    pub(crate) fn note_committed(&mut self, change: &Change) {
        self.doubt_rest();
        change.artifacts().for_each(|it| self.tell_flock_components(|| HookEvent::Published(it.clone())));
    }
}
