//! What a run may read from the blackboard. Every way goes through its agent's visibility, and notes what it gave.

use foldhash::HashSet;

use super::Ctx;
use crate::data::record::RunRecord;
use crate::data::visibility::Reader;
use crate::store::{Ancestry, Query};
use crate::{AnyArtifact, Artifact, Context, ContextProvider, CorrelationId, FlockType, Result, Visibility};

impl Ctx {
    /// The artifacts that match and that this agent may see. They are not consumed, and the outputs inherit from them.
    pub async fn query(&self, query: Query) -> Result<Vec<AnyArtifact>> {
        Ok(self.noting(self.visible(query).await?))
    }

    /// The nearest `T` among the inputs and their ancestors that this agent may see. It is not consumed.
    pub async fn ancestor<T: FlockType>(&self) -> Result<Option<Artifact<T>>> {
        let (reader, mut ancestry) = (self.reader(), Ancestry::new(self.services.store(), self.inputs().to_vec()));
        while !ancestry.generation().is_empty() {
            let mut visible = ancestry.generation().iter().filter(|artifact| reader.sees(artifact.visibility()));
            if let Some(found) = visible.find_map(AnyArtifact::downcast::<T>) {
                self.note_seen(found.visibility());
                return Ok(Some(found));
            }
            ancestry.ascend().await?;
        }
        Ok(None)
    }

    /// The runs of this cascade that have ended, oldest first, if this agent may see all that they read.
    pub async fn history(&self) -> Result<Vec<RunRecord>> {
        let (reader, mut runs) = (self.reader(), self.services.store().history(self.correlation_id()).await?.runs);
        runs.retain(|run| reader.sees(run.visibility()));
        runs.iter().for_each(|run| self.note_seen(run.visibility()));
        // Reasoning tells of outputs, which may be less visible than the inputs.
        Ok(runs.into_iter().map(RunRecord::without_reasoning).collect())
    }

    pub(crate) async fn context(&self) -> Result<Vec<AnyArtifact>> {
        let provider = self.run.agent.behavior.context.as_ref().or(self.services.resources.context.as_ref());
        let mut artifacts = match provider {
            Some(provider) => provider.provide(self.clone()).await?,
            None if self.trigger().is_some() => Context::for_schedule().provide(self.clone()).await?,
            None => Context::default().provide(self.clone()).await?,
        };
        let reader = self.reader();
        artifacts.retain(|artifact| reader.sees(artifact.visibility()) && self.reaches(artifact.correlation_id()));
        Ok(self.noting(self.without_inputs(artifacts)))
    }

    /// The store filters so that a limit counts only what is visible, and is not trusted to.
    pub(crate) async fn visible(&self, mut query: Query) -> Result<Vec<AnyArtifact>> {
        if self.services.is_isolated()
            && !self.reaches(query.correlation_id.get_or_insert(self.correlation_id().clone()))
        {
            return Ok(Vec::new());
        }
        let reader = self.reader();
        let mut artifacts = self.services.store().artifacts(&query.seen_by(reader.clone())).await?;
        artifacts.retain(|artifact| reader.sees(artifact.visibility()));
        Ok(artifacts)
    }

    pub(crate) fn reaches(&self, cascade: &CorrelationId) -> bool {
        !self.services.is_isolated() || cascade == self.correlation_id()
    }

    pub(crate) fn without_inputs(&self, mut artifacts: Vec<AnyArtifact>) -> Vec<AnyArtifact> {
        let inputs: HashSet<_> = self.inputs().iter().map(AnyArtifact::id).collect();
        artifacts.retain(|artifact| !inputs.contains(artifact.id()));
        artifacts
    }

    pub(crate) fn reader(&self) -> Reader {
        Reader::new(&self.viewer(), self.services.clock.now())
    }

    pub(crate) fn noting(&self, artifacts: Vec<AnyArtifact>) -> Vec<AnyArtifact> {
        artifacts.iter().for_each(|artifact| self.note_seen(artifact.visibility()));
        artifacts
    }

    /// Whatever the run makes may quote what it read, and so inherits from that.
    pub(crate) fn note_seen(&self, visibility: &Visibility) {
        if *visibility != Visibility::Public {
            let seen = &mut self.run.totals().seen;
            *seen = Visibility::inherited_from([&*seen, visibility], self.services.clock.now());
        }
    }
}

/// Tells the flock that an engine's error quotes its model's reply, which may be less visible than the inputs.
pub fn note_quoted_reply(ctx: &Ctx) {
    ctx.run.totals().quotes_reply = true;
}
