//! Finds runs however they have ended, newest first: by a query, by their id, or by how that ends.

use std::num::NonZeroUsize;
use std::ops::ControlFlow;

use lru::LruCache;
use parking_lot::Mutex;

use super::backend::has_ending;
use super::durable::rows::{ABORTED, FAILED, SUCCEEDED};
use super::durable::{time_range, to_strings};
use super::{AnyStore, Filter, RunQuery, RunRecord, Standing};
use crate::data::run_state::RunState;
use crate::{CorrelationId, Result, RunId};

const MAX_KEPT_CASCADES: NonZeroUsize = NonZeroUsize::new(1000).unwrap();

/// One record of a run: a success, a failure, or that it was stopped.
#[derive(Clone, Copy)]
pub(crate) struct RunEnd<R = RunRecord> {
    pub(crate) position: i64,
    pub(crate) run: R,
    pub(super) is_aborted: bool,
}

impl RunEnd {
    pub(super) fn as_ref(&self) -> RunEnd<&RunRecord> {
        RunEnd { position: self.position, run: &self.run, is_aborted: self.is_aborted }
    }

    /// By this record alone. Only a census knows what has become of a failure.
    pub(crate) fn own_standing(&self) -> Standing {
        Standing { state: self.as_ref().own_state(), is_superseded: false }
    }
}

impl RunEnd<&RunRecord> {
    pub(super) fn own_state(self) -> RunState {
        match self.run.failure {
            Some(_) => RunState::Failed,
            None if self.is_aborted => RunState::Cancelled,
            None => RunState::Succeeded,
        }
    }

    fn cloned(self) -> RunEnd {
        RunEnd { position: self.position, run: self.run.clone(), is_aborted: self.is_aborted }
    }

    fn kind(self) -> &'static str {
        match self.own_state() {
            RunState::Succeeded => SUCCEEDED,
            RunState::Failed => FAILED,
            _ => ABORTED,
        }
    }
}

/// The kinds of record that may have one of these states.
fn kinds_for(states: &[RunState]) -> Vec<&'static str> {
    let kinds = states.iter().flat_map(|state| match state {
        RunState::Succeeded => &[SUCCEEDED][..],
        RunState::Failed | RunState::Mended => &[FAILED],
        RunState::Cancelled => &[FAILED, ABORTED],
        RunState::Running | RunState::Waiting | RunState::Queued => &[],
    });
    let mut kinds = Vec::from_iter(kinds.copied());
    kinds.sort_unstable();
    kinds.dedup();
    kinds
}

/// The cascades of the runs that were last looked up. Records are indexed by cascade, so this spares a scan each time
/// that a page asks for the run which it shows.
pub(super) struct RunCascades(Mutex<LruCache<RunId, CorrelationId>>);

impl Default for RunCascades {
    fn default() -> Self {
        Self(Mutex::new(LruCache::sparse(MAX_KEPT_CASCADES)))
    }
}

impl AnyStore {
    /// The next `count` records before a position that match, and that may have one of these states. Those of a cascade
    /// come all at once. It does not apply the query's order, skip and limit.
    pub(crate) async fn run_ends(
        &self,
        query: &RunQuery,
        states: &[RunState],
        before: i64,
        count: usize,
    ) -> Result<Vec<RunEnd>> {
        let mut kinds = kinds_for(states);
        kinds.retain(|kind| !query.failed || *kind == FAILED);
        if kinds.is_empty() {
            return Ok(Vec::new());
        }
        let is_wanted =
            |end: RunEnd<&RunRecord>| end.position < before && kinds.contains(&end.kind()) && query.admits(end.run);
        if let Some(cascade) = &query.correlation_id {
            let mut ends = self.run_ends_in(cascade).await?;
            ends.retain(|end| is_wanted(end.as_ref()));
            return Ok(ends);
        }
        let filter = Filter {
            kinds: to_strings(&kinds),
            agents: query.agents.clone(),
            times: time_range(query.since, query.until),
            positions: 0..before,
            limit: count,
            ..Filter::default()
        };
        let mut ends = Vec::new();
        let collect = |end: RunEnd<&RunRecord>| {
            ends.extend(is_wanted(end).then(|| end.cloned()));
            if ends.len() < count { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        match self {
            Self::Memory(memory) => memory.visit_runs(before, collect).await,
            Self::Durable(durable) => durable.visit_runs(filter, collect).await?,
        }
        Ok(ends)
    }

    async fn run_ends_in(&self, cascade: &CorrelationId) -> Result<Vec<RunEnd>> {
        let history = self.history(cascade).await?;
        let ended = history.run_positions.into_iter().zip(history.runs).map(|found| (found, false));
        let all = ended.chain(history.aborted.into_iter().map(|found| (found, true)));
        let mut ends = Vec::from_iter(all.map(|((position, run), is_aborted)| RunEnd { position, run, is_aborted }));
        ends.sort_unstable_by_key(|end| -end.position);
        Ok(ends)
    }

    /// Shows `visit` each record of a run whose id has one of these endings, until it breaks. It scans the store.
    pub(crate) async fn search_runs(
        &self,
        endings: &[String],
        mut visit: impl FnMut(&RunRecord) -> ControlFlow<()>,
    ) -> Result<()> {
        let check = |RunEnd { run, .. }: RunEnd<&RunRecord>| {
            if run.id().with_text(|id| has_ending(id, endings)) { visit(run) } else { ControlFlow::Continue(()) }
        };
        match self {
            Self::Memory(memory) => memory.visit_runs(i64::MAX, check).await,
            Self::Durable(durable) => {
                let filter = Filter { id_endings: endings.to_vec(), limit: 1, ..of_any_end() };
                durable.visit_runs(filter, check).await?;
            }
        }
        Ok(())
    }

    /// Every record of one run. Without its `cascade`, that is searched for unless it is still known.
    pub(crate) async fn ends_of_run(&self, id: &RunId, cascade: Option<&CorrelationId>) -> Result<Vec<RunEnd>> {
        let RunCascades(cascades) = match self {
            Self::Memory(memory) => &memory.run_cascades,
            Self::Durable(durable) => &durable.run_cascades,
        };
        let known = cascade.cloned().or_else(|| cascades.lock().get(id).cloned());
        if let Some(known) = known {
            let ends = self.ends_of_run_in(id, &known).await?;
            // After a prune, the same inputs may have been published into another cascade.
            if cascade.is_some() || !ends.is_empty() {
                return Ok(ends);
            }
        }
        let mut found = None;
        let take_first = |run: &RunRecord| {
            found = Some(run.correlation_id().clone());
            ControlFlow::Break(())
        };
        self.search_runs(&to_strings([id]), take_first).await?;
        let Some(found) = found else { return Ok(Vec::new()) };
        cascades.lock().put(id.clone(), found.clone());
        self.ends_of_run_in(id, &found).await
    }

    async fn ends_of_run_in(&self, id: &RunId, cascade: &CorrelationId) -> Result<Vec<RunEnd>> {
        let Self::Durable(durable) = self else {
            return Ok(self.run_ends_in(cascade).await?.into_iter().filter(|end| end.run.id() == *id).collect());
        };
        let mut ends = Vec::new();
        let collect = |end: RunEnd<&RunRecord>| {
            ends.push(end.cloned());
            ControlFlow::Continue(())
        };
        durable
            .visit_runs(Filter { ids: to_strings([id]), cascades: to_strings([cascade]), ..of_any_end() }, collect)
            .await?;
        Ok(ends)
    }
}

fn of_any_end() -> Filter {
    Filter { kinds: to_strings([SUCCEEDED, FAILED, ABORTED]), ..Filter::default() }
}
