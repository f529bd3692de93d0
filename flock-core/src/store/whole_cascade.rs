//! Reads all that is stored of one cascade, to run it again.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::durable::rows::{self, STATE, SUCCEEDED, TURN};
use super::{AnyStore, DurableStore, Query, RunRecord};
use crate::{AnyArtifact, ArtifactId, CorrelationId, Result, RunId};

/// One cascade of this board, without its calls of inner workflows. To a rerun, those are part of their callers' runs.
pub(crate) struct WholeCascade {
    /// Oldest first.
    pub(crate) artifacts: Vec<AnyArtifact>,
    /// In the order in which they ended, each with the state that it set.
    pub(crate) runs: Vec<RunRecord>,
    /// The publishes that began a turn.
    pub(crate) turns: HashSet<ArtifactId>,
}

impl AnyStore {
    /// The runs are read first, so each has its outputs among the artifacts.
    pub(crate) async fn whole_cascade(&self, cascade: &CorrelationId) -> Result<WholeCascade> {
        let mut runs = self.history(cascade).await?.runs;
        runs.retain(|run| !run.lineage.is_inner());
        let artifacts = self.artifacts(&Query::new().correlation_id(cascade).on_own_board()).await?;
        let turns = match self {
            Self::Memory(memory) => memory.turns(cascade),
            Self::Durable(durable) => {
                add_state(durable, cascade, &mut runs).await?;
                durable.records_of([cascade], &[TURN]).await?.into_iter().map(|row| row.id.into()).collect()
            }
        };
        Ok(WholeCascade { artifacts, runs, turns })
    }
}

/// A durable store has each value in a row of its own, just ahead of its run's record.
async fn add_state(store: &DurableStore, cascade: &CorrelationId, runs: &mut [RunRecord]) -> Result<()> {
    let mut by_run = HashMap::default();
    let mut entries = Vec::new();
    for row in store.records_of([cascade], &[STATE, SUCCEEDED]).await? {
        if row.kind == STATE {
            entries.push((row.id.clone(), rows::to_state_entry(row)?));
        } else if !entries.is_empty() {
            by_run.insert(RunId::from(row.id), std::mem::take(&mut entries));
        }
    }
    for run in runs.iter_mut().filter(|run| run.failure.is_none()) {
        for (key, entry) in by_run.remove(&run.id()).unwrap_or_default() {
            let metadata = Arc::make_mut(run.metadata.get_or_insert_default());
            metadata.state.insert(key, entry.json);
            metadata.state_visibility = entry.visibility;
        }
    }
    Ok(())
}
