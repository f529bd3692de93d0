//! Lists runs with where they stand: those under way from the driver, and the others from the store.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::SystemTime;

use foldhash::HashSet;

use super::Access;
use crate::data::artifact::Origin;
use crate::data::record::RunRecord;
use crate::data::run_state::RunState;
use crate::runtime::RunUnderWay;
use crate::store::{Retries, RunEnd, RunQuery, Standing};
use crate::{Result, RunId};

/// How many records are read at once, if the first ones have not filled a list.
const PAGE_SIZE: usize = 500;

/// A run under way, or one record of a run.
#[derive(Debug)]
pub struct ListedRun {
    /// For a run under way, it has only what names the run. Take the times from this type's own methods.
    pub record: RunRecord,
    /// Where the run stands now, which for a failure may have changed since.
    pub state: RunState,
    /// Whether this is a failure that does not count, since a later try at its run does in its place.
    pub is_superseded: bool,
    has_ended: bool,
}

impl ListedRun {
    /// `None` if it has not started, or if that is not known.
    pub fn started_at(&self) -> Option<SystemTime> {
        self.record.known_start().map(Into::into)
    }

    /// `None` while it is under way.
    pub fn finished_at(&self) -> Option<SystemTime> {
        self.has_ended.then(|| self.record.finished_at())
    }

    fn of_end(end: RunEnd, Standing { state, is_superseded }: Standing) -> Self {
        Self { record: end.run, state, is_superseded, has_ended: true }
    }

    /// A run that has ended just now, so that nothing has become of it yet.
    pub fn just_ended(record: RunRecord) -> Self {
        let state = if record.failure().is_some() { RunState::Failed } else { RunState::Succeeded };
        Self { record, state, is_superseded: false, has_ended: true }
    }
}

/// The part of a list that is asked for.
struct Window {
    to_skip: usize,
    limit: usize,
    runs: Vec<ListedRun>,
}

impl Window {
    /// How many more runs it would take to fill it.
    fn wanted(&self) -> usize {
        (self.limit - self.runs.len()).saturating_add(self.to_skip)
    }

    fn add(&mut self, runs: Vec<ListedRun>) {
        let skipped = self.to_skip.min(runs.len());
        self.to_skip -= skipped;
        self.runs.extend(runs.into_iter().skip(skipped).take(self.limit - self.runs.len()));
    }
}

/// A run that ends between the two reads is in both.
fn drop_those_that_succeeded(runs: &mut Vec<ListedRun>) {
    if runs.iter().any(|run| !run.has_ended) {
        let succeeded = runs.iter().filter(|run| run.state == RunState::Succeeded);
        let succeeded: HashSet<_> = succeeded.map(|run| run.record.origin.clone()).collect();
        runs.retain(|run| run.has_ended || !succeeded.contains(&run.record.origin));
    }
}

impl Access {
    /// The visible runs that match and have one of these states. Those under way come first, and the others newest
    /// first. Without states, it lists every success and failure.
    pub async fn list_runs(&self, mut query: RunQuery, states: &[RunState]) -> Result<Vec<ListedRun>> {
        query.reader.clone_from(&self.reader);
        let mut window = Window { to_skip: query.skip, limit: query.limit.unwrap_or(usize::MAX), runs: Vec::new() };
        if states.iter().any(|state| state.is_under_way()) && !query.failed && query.until.is_none() {
            let mut runs = self.list_under_way(&query).await?;
            runs.retain(|run| states.contains(&run.state));
            window.add(runs);
        }
        if states.is_empty() || states.iter().any(|state| !state.is_under_way()) {
            self.add_ended(&query, states, &mut window).await?;
        }
        drop_those_that_succeeded(&mut window.runs);
        Ok(window.runs)
    }

    /// All that the caller may see of one run, newest first.
    pub async fn run(&self, id: &RunId) -> Result<Vec<ListedRun>> {
        if !id.with_text(RunId::has_form) {
            return Ok(Vec::new());
        }
        let runtime = self.flock.runtime();
        let mut runs = self.list_under_way(&RunQuery::new()).await?;
        runs.retain(|run| run.record.id() == *id);
        runtime.driver().inform_store(runtime).await?;
        let mut ends = runtime.store().ends_of_run(id, runs.first().map(|run| run.record.correlation_id())).await?;
        ends.retain(|end| self.sees(end.run.visibility()));
        runs.extend(self.with_standings(ends, &mut None).await?);
        drop_those_that_succeeded(&mut runs);
        Ok(runs)
    }

    /// Those that execute, then those that wait, then the queue, and each of these newest first.
    pub(super) async fn list_under_way(&self, query: &RunQuery) -> Result<Vec<ListedRun>> {
        let runtime = self.flock.runtime();
        let agents = Vec::from_iter(query.agents.iter().filter_map(|name| runtime.services.agent_id(name)));
        if agents.is_empty() && !query.agents.is_empty() {
            return Ok(Vec::new());
        }
        let mut runs = self.runs_under_way(&agents, query.correlation_id.as_ref()).await?;
        runs.sort_by_cached_key(|run| {
            let newest_input = run.inputs.iter().map(|input| (input.header().created_at, input.id().clone())).max();
            (run.state, Reverse(newest_input), run.agent)
        });
        let now = runtime.clock.now();
        let describe = |RunUnderWay { agent, inputs, lineage, state, started_at }| {
            let inputs = inputs.iter().map(|input| input.id().clone()).collect();
            let origin = Arc::new(Origin { agent: runtime.agents[agent].name().clone(), inputs });
            let record = RunRecord::unfinished(origin, lineage, started_at, now);
            ListedRun { record, state, is_superseded: false, has_ended: false }
        };
        Ok(runs.into_iter().map(describe).collect())
    }

    async fn add_ended(&self, query: &RunQuery, states: &[RunState], window: &mut Window) -> Result<()> {
        let runtime = self.flock.runtime();
        runtime.driver().inform_store(runtime).await?;
        let is_named = !query.agents.is_empty() || query.correlation_id.is_some();
        let has_state = |run: &ListedRun| states.is_empty() || (states.contains(&run.state) && !run.is_superseded);
        let stays_inside = |run: &ListedRun| {
            !is_named && !states.is_empty() && run.state == RunState::Failed && run.record.lineage.is_inner()
        };
        let states_to_read = if states.is_empty() { &[RunState::Succeeded, RunState::Failed] } else { states };

        // To know how many there are spares a search through all the mended failures for one more that is open.
        let mut retries = None;
        let (mut before, mut left) = (i64::MAX, usize::MAX);
        if !states.is_empty() && query.correlation_id.is_none() {
            (before, left) = self.count_ended(query, states, retries.insert(self.retries().await?)).await?;
        }
        let mut count = window.wanted().min(left).min(PAGE_SIZE);
        while window.wanted() > 0 && left > 0 {
            let ends = runtime.store().run_ends(query, states_to_read, before, count).await?;
            let is_last_page = ends.len() < count || query.correlation_id.is_some();
            before = ends.last().map_or(0, |end| end.position);
            let mut runs = self.with_standings(ends, &mut retries).await?;
            runs.retain(has_state);
            left = if is_last_page { 0 } else { left.saturating_sub(runs.len()) };
            runs.retain(|run| !stays_inside(run));
            window.add(runs);
            count = PAGE_SIZE;
        }
        Ok(())
    }

    /// A position, and how many visible records before it have one of these states and one of the query's agents.
    async fn count_ended(&self, query: &RunQuery, states: &[RunState], retries: &Retries) -> Result<(i64, usize)> {
        let store = self.flock.runtime().store();
        let (end, totals) = store.census(|census| (census.end, census.totals(self.reader.as_ref(), retries))).await?;
        let totals = totals.iter().filter(|(agent, _)| query.agents.is_empty() || query.agents.contains(agent));
        let count: u64 = totals.flat_map(|(_, totals)| states.iter().map(|state| totals.of(*state))).sum();
        Ok((end, count.try_into().unwrap_or(usize::MAX)))
    }

    /// Only a failure needs the census and the `retries`, which are then read unless they are given.
    async fn with_standings(&self, ends: Vec<RunEnd>, retries: &mut Option<Retries>) -> Result<Vec<ListedRun>> {
        let standings = if ends.iter().all(|end| end.run.failure().is_none()) {
            Vec::from_iter(ends.iter().map(RunEnd::own_standing))
        } else {
            let retries = match retries {
                Some(retries) => retries,
                None => retries.insert(self.retries().await?),
            };
            let store = self.flock.runtime().store();
            store.census(|census| ends.iter().map(|end| census.standing(end, retries)).collect()).await?
        };
        Ok(ends.into_iter().zip(standings).map(|(end, standing)| ListedRun::of_end(end, standing)).collect())
    }
}
