//! Lists the runs that have not ended. The shards tell of those that are queued or executing, and the store of those
//! that wait.

use foldhash::{HashMap, HashSet};

use super::entries::{from_json, is_unstorable, kind, of_kinds, to_strings};
use super::node::ClusterNode;
use crate::base::clock::Time;
use crate::board::AgentId;
use crate::data::run_state::RunState;
use crate::data::visibility::ReaderIdentity;
use crate::runtime::{ActiveRun, QuestionFilter, RunCounts, RunUnderWay, UnderWayFilter};
use crate::store::durable::journal::StoredEntry;
use crate::store::shared::EntryFilter;
use crate::store::{Query, Retries};
use crate::{AnyArtifact, ArtifactId, CorrelationId, Result, RunId, Waiting};

/// A run that is known by the ids of its inputs.
struct FoundRun {
    agent: AgentId,
    inputs: Vec<ArtifactId>,
    state: RunState,
    started_at: Option<Time>,
}

impl ClusterNode {
    pub(super) async fn activity(&self, reader: Option<&ReaderIdentity>) -> Result<(Vec<RunCounts>, Vec<Waiting>)> {
        let unfinished = self.unfinished(None, reader).await?;
        let mut counts = vec![RunCounts::default(); self.runtime.agents.len()];
        for run in self.with_suspended(unfinished.runs, None, reader).await? {
            counts[run.agent].add(run.state);
        }
        Ok((counts, unfinished.waiting))
    }

    pub(super) async fn retries(&self) -> Result<Retries> {
        let runs = self.with_suspended(self.unfinished(None, None).await?.runs, None, None).await?;
        let id_of = |run: &FoundRun| RunId::derive(self.runtime.agents[run.agent].name(), &run.inputs);
        Ok(runs.iter().map(|run| (id_of(run), run.state)).collect())
    }

    pub(super) async fn runs_under_way(&self, filter: UnderWayFilter<'_>) -> Result<Vec<RunUnderWay>> {
        let UnderWayFilter { cascade, reader, .. } = filter;
        let mut runs = self.with_suspended(self.unfinished(cascade, reader).await?.runs, cascade, reader).await?;
        runs.retain(|run| filter.allows_agent(run.agent));
        let inputs = self.headers(Query::new().ids(runs.iter().flat_map(|run| &run.inputs))).await?;
        let by_id: HashMap<_, _> = inputs.iter().map(|input| (input.id(), input)).collect();
        let describe = |FoundRun { agent, inputs, state, started_at }| {
            let inputs: Vec<_> = inputs.iter().filter_map(|id| by_id.get(id).copied().cloned()).collect();
            // A run has the cascade and the call of its first input.
            let lineage = inputs.first()?.header().lineage.clone();
            Some(RunUnderWay { agent, inputs, lineage, state, started_at })
        };
        Ok(runs.into_iter().filter_map(describe).collect())
    }

    async fn headers(&self, query: Query) -> Result<Vec<AnyArtifact>> {
        self.runtime.store().artifacts(&query.on_own_board().without_values()).await
    }

    /// Adds the runs that wait to the `active` ones. A journal does not name its run, but each question does, and so
    /// does the input of a call. Those also inherit the visibility of all that the run has read.
    async fn with_suspended(
        &self,
        active: Vec<ActiveRun>,
        cascade: Option<&CorrelationId>,
        reader: Option<&ReaderIdentity>,
    ) -> Result<Vec<FoundRun>> {
        if cascade.is_some_and(is_unstorable) {
            return Ok(Vec::new());
        }
        let mut starts = HashMap::default();
        let mut calls = Vec::new();
        let search = EntryFilter { cascades: to_strings(cascade), with_data: true, ..of_kinds(&[kind::PROGRESS]) };
        for entry in self.find(search).await? {
            let StoredEntry { journal, entry, .. } = from_json(&entry.data)?;
            let Some(progress) = entry.progress() else { continue };
            let mut awaited = progress.awaited.iter().map(|id| id.with_text(|id| CorrelationId::from(id)));
            calls.extend(awaited.find(CorrelationId::is_call).map(|call| (call, progress.started_at)));
            starts.insert(journal, progress.started_at);
        }

        let mut runs = Vec::from_iter(active.into_iter().map(|ActiveRun { agent, inputs, is_started }| FoundRun {
            agent,
            inputs,
            state: RunState::of_active(is_started),
            started_at: None,
        }));
        let mut add = |agent: &str, inputs: &[ArtifactId], started_at| {
            let waiting = |agent| FoundRun { agent, inputs: inputs.to_vec(), state: RunState::Waiting, started_at };
            runs.extend(self.runtime.services.agent_id(agent).map(waiting));
        };
        let questions =
            self.open_questions(&QuestionFilter { cascade: cascade.cloned(), ..Default::default() }).await?;
        for question in questions.iter().map(|found| &found.question).filter(|question| question.is_seen_by(reader)) {
            if let Some(journal) = &question.journal {
                add(&question.agent, &question.inputs, starts.get(journal).copied());
            }
        }
        for (call, started_at) in calls {
            let input = self.headers(Query::new().correlation_id(call).limit(1)).await?.pop();
            if let Some(input) = input.filter(|input| reader.is_none_or(|reader| reader.sees(input.visibility()))) {
                add(input.produced_by(), input.parents(), Some(started_at));
            }
        }
        // A run may wait for several things, or have been woken by one of them.
        let mut seen = HashSet::default();
        runs.retain(|run| seen.insert((run.agent, run.inputs.clone())));
        Ok(runs)
    }
}
