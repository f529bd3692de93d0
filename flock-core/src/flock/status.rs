//! Where one cascade stands.

use foldhash::HashSet;
use serde::Serialize;

use super::{Flock, RerunOf};
use crate::data::record::RunRecord;
use crate::data::visibility::ReaderIdentity;
use crate::runtime::Unfinished;
use crate::store::Query;
use crate::{CorrelationId, Error, Failure, Result, Usage, Waiting, Withheld};

/// Where a cascade stands. Its state is the first variant that applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CascadeState {
    /// The cascade was cancelled. Or it would be `Completed`, but the cancellation of a
    /// [partner](CascadeStatus::stopped_by) has stopped some of its work; a publish then reopens it.
    Cancelled,
    /// A run is queued or executing. To a [reader](Flock::reader), a waiting cascade looks active too.
    Active,
    /// A run failed, whether or not an agent handled the error.
    Failed,
    /// A gate holds one of its artifacts, a run waits for a person, or it is a rerun with publishes left.
    Waiting,
    /// Nothing is left to do. Publishing into it reopens it.
    Completed,
}

/// A cascade at one moment.
#[derive(Clone, Debug, Serialize)]
pub struct CascadeStatus {
    state: CascadeState,
    active_runs: usize,
    waiting: Vec<Waiting>,
    runs: Vec<RunRecord>,
    failures: Vec<Failure>,
    withheld: Vec<Withheld>,
    stopped_by: Vec<CorrelationId>,
    usage: Usage,
    #[serde(skip_serializing_if = "Option::is_none")]
    rerun_of: Option<RerunOf>,
}

impl CascadeStatus {
    /// Where the cascade stands.
    pub fn state(&self) -> CascadeState {
        self.state
    }

    /// How many of its runs are queued or executing.
    pub fn active_runs(&self) -> usize {
        self.active_runs
    }

    /// Its inputs that wait at a gate, and its runs that wait for people.
    pub fn waiting(&self) -> &[Waiting] {
        &self.waiting
    }

    /// Its runs that have ended, those of inner workflows among them.
    pub fn runs(&self) -> &[RunRecord] {
        &self.runs
    }

    /// What its ended runs have used, and what the journals of the others have on record. A run that serves several
    /// cascades counts for that of its first input.
    pub fn usage(&self) -> Usage {
        self.usage
    }

    /// The failures of its runs, except those that were retried with success.
    pub fn failures(&self) -> &[Failure] {
        &self.failures
    }

    /// Its artifacts that have consumers, none of which may see them.
    pub fn withheld(&self) -> &[Withheld] {
        &self.withheld
    }

    /// The other cascades whose cancellation has stopped work that a gate had paired with this one's, oldest first.
    pub fn stopped_by(&self) -> &[CorrelationId] {
        &self.stopped_by
    }

    /// What it runs again, if [`Flock::rerun`] has begun it.
    pub fn rerun_of(&self) -> Option<&RerunOf> {
        self.rerun_of.as_ref()
    }
}

/// What the records of a cascade say of its state.
struct Recorded {
    is_cancelled: bool,
    is_stopped: bool,
    has_failed: bool,
    has_runs: bool,
    /// Whether the store lists unfinished work of the cascade that this flock's board does not have.
    has_work_elsewhere: bool,
    has_publishes_left: bool,
}

impl<W> Flock<W> {
    /// Where one cascade stands: its state, runs, failures, waiting inputs and usage.
    ///
    /// ```
    /// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doctests/counting.rs"));
    /// # #[tokio::main] async fn main() -> flock::Result<()> {
    /// # let flock = Counting::builder().build().await?;
    /// let text = flock.publish(Text("to be or not".into())).await?;
    /// flock.wait(text.correlation_id()).await?;
    /// assert_eq!(flock.status(text.correlation_id()).await?.state(), CascadeState::Completed);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::UnknownCascade`] if no cascade has this id, and [`Error::Store`] if the store cannot be read.
    pub async fn status(&self, cascade: impl Into<CorrelationId>) -> Result<CascadeStatus> {
        self.status_for(None, cascade.into()).await
    }

    /// The state is the true one for every reader, but the details have only what `reader` may see.
    pub(crate) async fn status_for(&self, reader: Option<&ReaderIdentity>, id: CorrelationId) -> Result<CascadeStatus> {
        let runtime = self.runtime();
        let unfinished = runtime.driver().unfinished(runtime, &id, reader).await?;
        let busy_elsewhere = self.busy_elsewhere(&id).await?;
        let mut history = runtime.store().history(&id).await?;
        // After the history, so that a run which ends meanwhile does not count twice. Who may see it is not known.
        let has_runs_left = reader.is_none() && (unfinished.active_runs > 0 || unfinished.is_waiting);
        let so_far = if has_runs_left {
            runtime.driver().unfinished_spending(runtime, &id).await?.usage
        } else {
            Usage::default()
        };
        history.stopped_by.retain(|cause| *cause != id);
        let mut failures = history.unresolved_failures();
        failures.retain(|failure| !failure.correlation_id().is_call() || *failure.correlation_id() == id);
        history.withheld.retain(|withheld| withheld.lineage.is_reported_in(&id));
        let mut rerun_of = self.rerun_of(&id).await?;
        let recorded = Recorded {
            has_publishes_left: rerun_of.as_ref().is_some_and(|rerun| rerun.publishes_left > 0),
            is_cancelled: history.cancelled,
            is_stopped: !history.stopped_by.is_empty(),
            has_failed: !failures.is_empty(),
            has_runs: !history.runs.is_empty(),
            has_work_elsewhere: history.bookmark.stand_ins.iter().chain([&id]).any(|it| busy_elsewhere.contains(it)),
        };
        let state = self.state_from(&id, &unfinished, recorded).await?;

        let active_runs = if reader.is_some() { unfinished.runs.len() } else { unfinished.active_runs };
        if let Some(reader) = reader {
            // Who could see the runs that retention has dropped is no longer known.
            if std::mem::take(&mut history.forgotten).failure.is_some() {
                failures.remove(0);
            }
            let hidden_runs = history.runs.extract_if(.., |run| !reader.sees(run.visibility()));
            let hidden_ids: HashSet<_> = hidden_runs.map(|run| run.id()).collect();
            failures.retain(|failure| !hidden_ids.contains(&failure.run_id()));
            history.withheld.retain(|withheld| reader.sees(withheld.visibility()));
        }
        if let Some(rerun) = rerun_of.as_mut().filter(|_| reader.is_some()) {
            rerun.replaced = self.visible_ids(reader, std::mem::take(&mut rerun.replaced)).await?;
            rerun.left_out = self.visible_ids(reader, std::mem::take(&mut rerun.left_out)).await?;
        }
        let own_runs = history.runs.iter().filter(|run| run.lineage.is_within(&id));
        let usage = own_runs.map(RunRecord::usage).chain([history.forgotten.spending.usage, so_far]).sum();
        let stopped_by = self.visible_cascades(reader, history.stopped_by).await?;
        Ok(CascadeStatus {
            state,
            active_runs,
            waiting: unfinished.waiting,
            runs: history.runs,
            failures,
            withheld: history.withheld,
            stopped_by,
            usage,
            rerun_of,
        })
    }

    /// The state alone. Its cost grows only with the batches that the cascade has shared with others.
    pub(crate) async fn state_of(&self, id: &CorrelationId) -> Result<CascadeState> {
        let runtime = self.runtime();
        let unfinished = runtime.driver().unfinished(runtime, id, None).await?;
        let busy_elsewhere = self.busy_elsewhere(id).await?;
        let has_publishes_left = self.rerun_of(id).await?.is_some_and(|rerun| rerun.publishes_left > 0);
        let recorded = runtime.store().tally(id, |tally| Recorded {
            has_publishes_left,
            is_cancelled: tally.is_cancelled,
            is_stopped: tally.is_stopped,
            has_failed: tally.failures().next().is_some(),
            has_runs: tally.has_runs,
            has_work_elsewhere: tally.stand_ins().iter().chain([id]).any(|it| busy_elsewhere.contains(it)),
        });
        self.state_from(id, &unfinished, recorded.await?).await
    }

    async fn state_from(
        &self,
        id: &CorrelationId,
        unfinished: &Unfinished,
        recorded: Recorded,
    ) -> Result<CascadeState> {
        Ok(if recorded.is_cancelled {
            CascadeState::Cancelled
        } else if unfinished.active_runs > 0 || (recorded.has_work_elsewhere && !recorded.has_failed) {
            CascadeState::Active
        } else if recorded.has_failed {
            CascadeState::Failed
        } else if unfinished.is_waiting || recorded.has_publishes_left {
            CascadeState::Waiting
        } else if !recorded.has_runs && self.query(Query::new().correlation_id(id).limit(1)).await?.is_empty() {
            return Err(Error::UnknownCascade(id.clone()));
        } else if recorded.is_stopped {
            CascadeState::Cancelled
        } else {
            CascadeState::Completed
        })
    }

    /// The cascades with unfinished work in the store, if only the store can know of this one's: it is on another
    /// board, or this is a `Flock::reader`.
    async fn busy_elsewhere(&self, cascade: &CorrelationId) -> Result<HashSet<CorrelationId>> {
        let runtime = self.runtime();
        let is_read_only = runtime.locked(|locked| locked.is_read_only());
        let stored_work = match runtime.store().durable() {
            Some(store) if self.is_on_another_board(cascade).await? => store.pending().await?,
            Some(store) if is_read_only && runtime.agents.is_empty() => store.own_pending().await?,
            _ => Vec::new(),
        };
        Ok(stored_work.iter().flat_map(|(_, work)| work.cascades()).cloned().collect())
    }

    /// Whether this board lacks the cascade, and another that shares its tables has it.
    pub(super) async fn is_on_another_board(&self, cascade: &CorrelationId) -> Result<bool> {
        let store = self.runtime().store();
        Ok(store.durable().is_some()
            && store.first_artifact_of(cascade).await?.is_none()
            && !self.query(Query::new().correlation_id(cascade).limit(1)).await?.is_empty())
    }

    /// Removes duplicates, and the cascades in which `reader` may see no artifact.
    async fn visible_cascades(
        &self,
        reader: Option<&ReaderIdentity>,
        mut cascades: Vec<CorrelationId>,
    ) -> Result<Vec<CorrelationId>> {
        let mut seen = HashSet::default();
        cascades.retain(|id| seen.insert(id.clone()));
        let Some(reader) = reader else { return Ok(cascades) };
        let mut visible = Vec::new();
        for id in cascades {
            if !self.query(Query::new().correlation_id(&id).seen_by(reader.clone()).limit(1)).await?.is_empty() {
                visible.push(id);
            }
        }
        Ok(visible)
    }
}
