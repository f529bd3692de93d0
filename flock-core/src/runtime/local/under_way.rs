//! Lists and counts the runs that have not ended.

use std::sync::Arc;

use super::LocalState;
use crate::agent::journal::Journal;
use crate::agent::run::Run;
use crate::board::RunKey;
use crate::data::run_state::RunState;
use crate::data::visibility::ReaderIdentity;
use crate::runtime::{Locked, RunCounts, RunUnderWay, Runtime, UnderWayFilter};

fn sees(reader: Option<&ReaderIdentity>, run: &Run, state: RunState) -> bool {
    // Whether a run waits may depend on anything that it has read.
    reader.is_none_or(|reader| {
        reader.sees_all(&run.inputs) && (state != RunState::Waiting || reader.sees(&run.visibility(reader.now)))
    })
}

impl LocalState {
    /// That of a run which has not ended.
    pub(super) fn state_of(&self, key: RunKey) -> RunState {
        if self.suspended.contains_key(&key) {
            RunState::Waiting
        } else {
            RunState::of_active(self.scheduler.is_started(key))
        }
    }

    fn all_runs(&self) -> impl Iterator<Item = (&Arc<Run>, RunState)> {
        let scheduled = self.scheduler.runs().map(|(run, is_started)| (run, RunState::of_active(is_started)));
        let claiming = self.claiming.values().map(|run| (run, RunState::Queued));
        scheduled.chain(claiming).chain(self.suspended.values().map(|run| (run, RunState::Waiting)))
    }
}

impl Locked<'_> {
    /// By `AgentId`, the runs that `reader` may see.
    pub(super) fn run_counts(&self, reader: Option<&ReaderIdentity>) -> Vec<RunCounts> {
        let mut counts = vec![RunCounts::default(); self.runtime.agents.len()];
        for (run, state) in self.state.local.all_runs().filter(|(run, state)| sees(reader, run, *state)) {
            counts[run.agent_id].add(state);
        }
        counts
    }
}

pub(super) fn list(runtime: &Arc<Runtime>, filter: UnderWayFilter<'_>) -> Vec<RunUnderWay> {
    let runs: Vec<_> = runtime.locked(|locked| {
        let local = &locked.state.local;
        let take = |(run, state): (&Arc<Run>, _)| filter.allows_agent(run.agent_id).then(|| (run.clone(), state));
        match filter.cascade {
            Some(cascade) => local.runs_of(cascade).filter_map(|run| take((run, local.state_of(run.key)))).collect(),
            None => local.all_runs().filter_map(take).collect(),
        }
    });
    let describe = |(run, state): (Arc<Run>, _)| RunUnderWay {
        agent: run.agent_id,
        inputs: run.inputs.to_vec(),
        lineage: run.lineage.clone(),
        state,
        started_at: run.journal().and_then(Journal::started_at),
    };
    runs.into_iter().filter(|(run, state)| sees(filter.reader, run, *state)).map(describe).collect()
}
