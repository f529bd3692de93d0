//! Where one cascade stands.

use foldhash::HashSet;
use serde::Serialize;

use super::Flock;
use crate::data::record::RunRecord;
use crate::data::visibility::Reader;
use crate::store::{Extent, Query};
use crate::{CorrelationId, Error, Failure, Result, Usage, Waiting, Withheld};

/// Where a cascade stands. The first that applies is its state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CascadeState {
    /// It was cancelled. Or it would be `Completed`, but the cancellation of a
    /// [partner](CascadeStatus::stopped_by) has stopped some of its work; a publish then reopens it.
    Cancelled,
    /// A run is queued or executing. To a [reader](Flock::reader), a cascade that waits looks so too.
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
    /// Where it stands.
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

    /// What those runs have used. A run that serves several cascades counts for that of its first input.
    pub fn usage(&self) -> Usage {
        self.usage
    }

    /// The failures among those runs that no retry has mended.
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
        self.status_for(None, cascade.into(), Extent::Whole).await
    }

    pub(crate) async fn status_for(
        &self,
        reader: Option<&Reader>,
        id: CorrelationId,
        extent: Extent,
    ) -> Result<CascadeStatus> {
        let runtime = self.runtime();
        let (unfinished, is_reading) =
            (runtime.driver().unfinished(runtime, &id, reader).await?, runtime.locked(|it| it.is_read_only()));
        let pending = match runtime.store().durable() {
            Some(store) if self.is_on_another_board(&id).await? => store.pending().await?,
            Some(store) if is_reading && runtime.agents.is_empty() => store.own_pending().await?,
            _ => Vec::new(),
        };
        let mut history = runtime.store().part_of_history(&id, extent).await?;
        history.stopped_by.retain(|cause| *cause != id);
        let mut with_work = pending.iter().flat_map(|(_, work)| work.cascades());
        let is_pending = with_work.any(|cascade| *cascade == id || history.stand_ins.contains(cascade));
        let mut failures = history.open_failures();
        let state = if history.cancelled {
            CascadeState::Cancelled
        } else if unfinished.active_runs > 0 || (is_pending && failures.is_empty()) {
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
            let hidden = history.runs.extract_if(.., |run| !reader.sees(run.visibility()));
            let hidden: HashSet<_> = hidden.map(|run| run.id()).collect();
            failures.retain(|failure| !hidden.contains(&failure.run_id()));
            history.withheld.retain(|withheld| reader.sees(withheld.visibility()));
        }
        let usage = history.runs.iter().filter(|run| *run.correlation_id() == id).map(RunRecord::usage).sum();
        let stopped_by = self.known_to(reader, history.stopped_by).await?;
        let (waiting, withheld) = (unfinished.waiting, history.withheld);
        Ok(CascadeStatus { state, active_runs, waiting, runs: history.runs, failures, withheld, stopped_by, usage })
    }

    /// Whether this board lacks the cascade, and another that shares its tables has it.
    pub(super) async fn is_on_another_board(&self, cascade: &CorrelationId) -> Result<bool> {
        let store = &self.runtime().store();
        Ok(store.durable().is_some_and(|durable| durable.shared().is_some())
            && store.first_of(cascade).await?.is_none()
            && !self.query(Query::new().correlation_id(cascade).limit(1)).await?.is_empty())
    }

    /// Each once. A reader learns only of a cascade of which it may see something.
    async fn known_to(&self, reader: Option<&Reader>, mut cascades: Vec<CorrelationId>) -> Result<Vec<CorrelationId>> {
        let mut seen = HashSet::default();
        cascades.retain(|id| seen.insert(id.clone()));
        let Some(reader) = reader else { return Ok(cascades) };
        let mut known = Vec::new();
        for id in cascades {
            if !self.query(Query::new().correlation_id(&id).seen_by(reader.clone()).limit(1)).await?.is_empty() {
                known.push(id);
            }
        }
        Ok(known)
    }
}
