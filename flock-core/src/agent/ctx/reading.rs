//! A run's reads from the blackboard.
//!
//! Every read is filtered by what the agent may see, and is recorded so that the run's outputs inherit its visibility.

use foldhash::HashSet;

use super::Ctx;
use super::observer::{Action, Lookup};
use crate::agent::context;
use crate::data::reads::Read;
use crate::data::record::RunRecord;
use crate::data::visibility::ReaderIdentity;
use crate::store::{Ancestry, Query};
use crate::{AnyArtifact, Artifact, Context, ContextProvider, CorrelationId, FlockType, Result, Visibility};

impl Ctx {
    /// The artifacts that match and that this agent may see. They are not consumed, and the outputs inherit from them.
    ///
    /// # Errors
    ///
    /// [`Error::Store`](crate::Error::Store) if the store cannot be read.
    pub async fn query(&self, query: Query) -> Result<Vec<AnyArtifact>> {
        let producers = query.producers.iter().map(|name| self.run.agent.full_name_of(name)).collect();
        let artifacts = self.query_visible(Query { producers, ..query.clone() }).await?;
        self.note_all_seen(&artifacts);
        self.show_observer(Lookup::Query(&query), &artifacts).await?;
        Ok(artifacts)
    }

    /// The nearest `T` among the inputs and their ancestors that this agent may see. It is not consumed.
    ///
    /// # Errors
    ///
    /// [`Error::Store`](crate::Error::Store) if the store cannot be read.
    pub async fn ancestor<T: FlockType>(&self) -> Result<Option<Artifact<T>>> {
        let found = self.nearest_visible(|artifact| artifact.downcast::<T>().is_some()).await?;
        self.note_all_seen(found.as_slice());
        self.show_observer(Lookup::Ancestor(T::NAME), found.as_slice()).await?;
        Ok(found.and_then(|found| found.downcast()))
    }

    /// Searches the inputs and their ancestors that the agent may see, without recording the read.
    pub(crate) async fn nearest_visible(
        &self,
        is_wanted: impl Fn(&AnyArtifact) -> bool,
    ) -> Result<Option<AnyArtifact>> {
        let reader = self.reader();
        let mut ancestry = Ancestry::new(self.services.store(), self.inputs().to_vec());
        // An inner workflow has only what it was called with.
        let is_in_reach = |artifact: &AnyArtifact| !self.run.lineage.is_inner() || self.is_of_own_cascade(artifact);
        while ancestry.generation().iter().any(is_in_reach) {
            let mut visible = ancestry.generation().iter().filter(|artifact| reader.sees(artifact.visibility()));
            if let Some(found) = visible.find(|artifact| is_in_reach(artifact) && is_wanted(artifact)) {
                return Ok(Some(found.clone()));
            }
            ancestry.ascend().await?;
        }
        Ok(None)
    }

    /// The runs of this cascade that have ended, oldest first, if this agent may see all that they read.
    ///
    /// # Errors
    ///
    /// [`Error::Store`](crate::Error::Store) if the store cannot be read.
    pub async fn history(&self) -> Result<Vec<RunRecord>> {
        self.tell_observer(Action::Other("called `ctx.history()`"));
        self.note_read(Read::Anything);
        let reader = self.reader();
        let mut runs = self.services.store().history(self.correlation_id()).await?.runs;
        runs.retain(|run| run.lineage.is_reported_in(self.correlation_id()) && reader.sees(run.visibility()));
        for run in &runs {
            self.note_seen(run.visibility());
        }
        // Reasoning can reveal outputs, which may be less visible than the inputs.
        Ok(runs.into_iter().map(RunRecord::without_reasoning).collect())
    }

    /// What the agent's context provider returns, without the run's inputs and anything that the run may not read.
    pub(crate) async fn context(&self) -> Result<Vec<AnyArtifact>> {
        // An observer is shown what the provider gives, and not how it has found that.
        let ctx = self.unobserved();
        let mut artifacts = match self.context_provider() {
            Some(provider) => provider.provide(ctx).await?,
            None if self.trigger().is_some() => Context::for_schedule().provide(ctx).await?,
            None => Context::default().provide(ctx).await?,
        };
        let reader = self.reader();
        artifacts
            .retain(|artifact| reader.sees(artifact.visibility()) && self.may_read_cascade(artifact.correlation_id()));
        let artifacts = self.without_inputs(artifacts);
        self.note_all_seen(&artifacts);
        self.show_observer(Lookup::Context, &artifacts).await?;
        Ok(artifacts)
    }

    /// `None` if the agent has the default.
    pub(crate) fn context_provider(&self) -> Option<&dyn context::DynContextProvider> {
        self.acting().behavior.context.as_deref().or(self.services.resources.context.as_deref())
    }

    /// Queries the store for what the agent may see. It records where the run has looked, and not what it has seen.
    pub(crate) async fn query_visible(&self, query: Query) -> Result<Vec<AnyArtifact>> {
        if query.correlation_id.as_ref().is_none_or(|cascade| cascade == self.correlation_id()) {
            self.run.totals().reads.add_types(Read::Artifacts, &query.types);
        }
        self.query_unrecorded(query).await
    }

    /// Queries the store for what the agent may see, and records nothing.
    ///
    /// The store filters by visibility so that a limit counts only visible artifacts. It is not trusted to, so the
    /// result is filtered again.
    pub(crate) async fn query_unrecorded(&self, mut query: Query) -> Result<Vec<AnyArtifact>> {
        if self.is_isolated() {
            let cascade = query.correlation_id.get_or_insert(self.correlation_id().clone());
            if !self.may_read_cascade(cascade) {
                return Ok(Vec::new());
            }
        }
        let reader = self.reader();
        let mut artifacts = self.services.store().artifacts(&query.seen_by(reader.clone())).await?;
        artifacts.retain(|artifact| reader.sees(artifact.visibility()));
        Ok(artifacts)
    }

    /// In an isolated flock and in an inner workflow, a run may read only its own cascade.
    fn is_isolated(&self) -> bool {
        self.services.is_isolated() || self.run.lineage.is_inner()
    }

    pub(crate) fn may_read_cascade(&self, cascade: &CorrelationId) -> bool {
        !self.is_isolated() || cascade == self.correlation_id()
    }

    pub(crate) fn is_of_own_cascade(&self, artifact: &AnyArtifact) -> bool {
        artifact.correlation_id() == self.correlation_id()
    }

    pub(crate) fn without_inputs(&self, mut artifacts: Vec<AnyArtifact>) -> Vec<AnyArtifact> {
        let inputs: HashSet<_> = self.inputs().iter().map(AnyArtifact::id).collect();
        artifacts.retain(|artifact| !inputs.contains(artifact.id()));
        artifacts
    }

    pub(crate) fn reader(&self) -> ReaderIdentity {
        ReaderIdentity::new(&self.viewer(), self.services.clock.now())
    }

    /// Records where the run has looked, so that a rerun executes it again if something else may be there.
    pub(crate) fn note_read(&self, read: Read) {
        self.run.totals().reads.add(read);
    }

    pub(crate) fn note_all_seen(&self, artifacts: &[AnyArtifact]) {
        for artifact in artifacts {
            self.note_seen(artifact.visibility());
        }
    }

    /// Records that the run has read something with `visibility`. Its outputs may quote that, so they inherit from it.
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
