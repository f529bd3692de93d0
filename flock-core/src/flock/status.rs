//! Where one cascade stands.

use foldhash::HashSet;
use serde::Serialize;

use super::Flock;
use crate::data::record::RunRecord;
use crate::data::visibility::ReaderIdentity;
use crate::store::{HistoryExtent, Query};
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
    /// A gate holds one of its artifacts.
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

    /// Its inputs that wait at a gate.
    pub fn waiting(&self) -> &[Waiting] {
        &self.waiting
    }

    /// Its runs that have ended.
    pub fn runs(&self) -> &[RunRecord] {
        &self.runs
    }

    /// What its ended runs have used. A run that serves several cascades counts for that of its first input.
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
}

impl<W> Flock<W> {
    /// Where one cascade stands. It fails for an id that the blackboard does not know.
    pub async fn status(&self, cascade: impl Into<CorrelationId>) -> Result<CascadeStatus> {
        self.status_for(None, cascade.into(), HistoryExtent::Whole).await
    }

    /// The state is the true one for every reader, but the details have only what `reader` may see.
    pub(crate) async fn status_for(
        &self,
        reader: Option<&ReaderIdentity>,
        id: CorrelationId,
        extent: HistoryExtent,
    ) -> Result<CascadeStatus> {
        let runtime = self.runtime();
        let unfinished = runtime.driver().unfinished(runtime, &id, reader).await?;
        let is_read_only = runtime.locked(|locked| locked.is_read_only());
        // Only the store knows of unfinished work if the cascade is on another board, or this is a `Flock::reader`.
        let stored_work = match runtime.store().durable() {
            Some(store) if self.is_on_another_board(&id).await? => store.pending().await?,
            Some(store) if is_read_only && runtime.agents.is_empty() => store.own_pending().await?,
            _ => Vec::new(),
        };
        let mut history = runtime.store().part_of_history(&id, extent).await?;
        history.stopped_by.retain(|cause| *cause != id);

        let mut cascades_with_work = stored_work.iter().flat_map(|(_, work)| work.cascades());
        let has_stored_work = cascades_with_work.any(|cascade| *cascade == id || history.stand_ins.contains(cascade));
        let mut failures = history.unresolved_failures();
        let state = if history.cancelled {
            CascadeState::Cancelled
        } else if unfinished.active_runs > 0 || (has_stored_work && failures.is_empty()) {
            CascadeState::Active
        } else if !failures.is_empty() {
            CascadeState::Failed
        } else if unfinished.is_waiting {
            CascadeState::Waiting
        } else if history.runs.is_empty() && self.query(Query::new().correlation_id(&id).limit(1)).await?.is_empty() {
            return Err(Error::UnknownCascade(id));
        } else if !history.stopped_by.is_empty() {
            CascadeState::Cancelled
        } else {
            CascadeState::Completed
        };

        let active_runs = if reader.is_some() { unfinished.runs.len() } else { unfinished.active_runs };
        if let Some(reader) = reader {
            let hidden_runs = history.runs.extract_if(.., |run| !reader.sees(run.visibility()));
            let hidden_ids: HashSet<_> = hidden_runs.map(|run| run.id()).collect();
            failures.retain(|failure| !hidden_ids.contains(&failure.run_id()));
            history.withheld.retain(|withheld| reader.sees(withheld.visibility()));
        }
        let usage = history.runs.iter().filter(|run| *run.correlation_id() == id).map(RunRecord::usage).sum();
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
        })
    }

    /// Whether this board lacks the cascade, and another that shares its tables has it.
    pub(super) async fn is_on_another_board(&self, cascade: &CorrelationId) -> Result<bool> {
        let store = self.runtime().store();
        Ok(store.durable().is_some_and(|durable| durable.shared().is_some())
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
