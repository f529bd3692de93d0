//! Walks from an artifact up to what it was made from, and down to what its descendants have used.

use foldhash::{HashMap, HashSet};

use super::Flock;
use crate::store::{Ancestry, AnyStore};
use crate::{AnyArtifact, ArtifactId, ArtifactUsage, CorrelationId, Result, RunId};

impl<W> Flock<W> {
    /// An artifact and everything that it descends from, each once, nearest first.
    /// [`parents`](AnyArtifact::parents) gives the edges.
    ///
    /// What a run has made also descends from the work of the inner workflows that it has called, unless they failed.
    ///
    /// # Errors
    ///
    /// [`Error::UnknownArtifact`](crate::Error::UnknownArtifact) if no artifact has this id, and
    /// [`Error::Store`](crate::Error::Store) if the store cannot be read.
    pub async fn lineage(&self, artifact: impl Into<ArtifactId>) -> Result<Vec<AnyArtifact>> {
        let artifact = self.artifact(artifact.into()).await?;
        let runtime = self.runtime();
        // A reader has no agents, and so cannot know.
        let may_have_calls = runtime.plan.has_inner_workflows() || runtime.agents.is_empty();
        let mut calls = CallOutputs::default();
        let mut ancestry = Ancestry::new(runtime.store(), vec![artifact]);
        let mut lineage = Vec::new();
        while !ancestry.generation().is_empty() {
            lineage.extend_from_slice(ancestry.generation());
            let mut inner = Vec::new();
            for artifact in ancestry.generation().iter().filter(|_| may_have_calls) {
                inner.extend(calls.take_behind(artifact, runtime.store()).await?);
            }
            ancestry.ascend_with(&inner).await?;
        }
        Ok(lineage)
    }

    /// What the runs that descend from an artifact have used, such as those on one contract of many. It counts the runs
    /// that have ended, whether they succeeded or failed, and not the run that made the artifact.
    ///
    /// # Errors
    ///
    /// [`Error::UnknownArtifact`](crate::Error::UnknownArtifact) if no artifact has this id, and
    /// [`Error::Store`](crate::Error::Store) if the store cannot be read.
    pub async fn usage_of(&self, artifact: impl Into<ArtifactId>) -> Result<ArtifactUsage> {
        self.runtime().store().usage_of(&self.artifact(artifact.into()).await?, None).await
    }
}

/// What the inner runs of successful calls have made, by the run that has called them.
#[derive(Default)]
struct CallOutputs {
    by_caller: HashMap<RunId, Vec<ArtifactId>>,
    cascades_read: HashSet<CorrelationId>,
}

impl CallOutputs {
    /// Those of the run that has made `artifact`, unless they have been taken before.
    async fn take_behind(&mut self, artifact: &AnyArtifact, store: &AnyStore) -> Result<Vec<ArtifactId>> {
        let header = artifact.header();
        let is_output = !header.lineage.is_of_input(artifact.id()) && !artifact.is_question_or_answer();
        let Some(origin) = header.origin.as_ref().filter(|_| is_output) else { return Ok(Vec::new()) };
        let cascade = artifact.correlation_id();
        if self.cascades_read.insert(cascade.clone()) {
            let mut runs = store.history(cascade).await?.runs;
            runs.retain(|run| run.lineage.enclosing().first() == Some(cascade));
            let failed: HashSet<_> = runs.iter().filter_map(|run| Some(run.failure()?.correlation_id())).collect();
            for run in runs.iter().filter(|run| !failed.contains(run.correlation_id())) {
                if let Some(caller) = run.called_by() {
                    self.by_caller.entry(caller.clone()).or_default().extend_from_slice(run.outputs());
                }
            }
        }
        if self.by_caller.is_empty() {
            return Ok(Vec::new());
        }
        Ok(self.by_caller.remove(&origin.run_id()).unwrap_or_default())
    }
}
