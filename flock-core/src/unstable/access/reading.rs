//! What a caller may read. Whatever is hidden looks as if it did not exist.

use futures_util::stream::BoxStream;

use super::Access;
use crate::data::record::RunRecord;
use crate::flock::tenant_ids::find_artifact;
use crate::flock::{CascadeState, CascadeStatus, Explanation};
use crate::store::{Query, RunQuery};
use crate::{AnyArtifact, ArtifactId, ArtifactUsage, CorrelationId, Error, Expired, Result};

impl Access {
    /// The visible artifacts that match.
    pub async fn query(&self, query: Query) -> Result<Vec<AnyArtifact>> {
        self.flock.query(self.restrict(query)).await
    }

    /// Like [`query`](Self::query), for a caller that reads no value. A durable store does not load those.
    pub async fn headers(&self, query: Query) -> Result<Vec<AnyArtifact>> {
        self.query(query.without_values()).await
    }

    /// Like [`query`](Self::query), a page at a time. It does not check that the query's cursor is visible.
    pub fn stream(&self, query: Query) -> BoxStream<'static, Result<AnyArtifact>> {
        self.flock.stream(self.restrict(query))
    }

    /// Like [`stream`](Self::stream), for a caller that reads no value.
    pub fn stream_headers(&self, query: Query) -> BoxStream<'static, Result<AnyArtifact>> {
        self.stream(query.without_values())
    }

    /// The visible artifact that the caller means by this id. Its own tenant's comes first.
    pub async fn artifact(&self, id: ArtifactId) -> Result<AnyArtifact> {
        self.artifact_among(Query::new(), id).await
    }

    /// Like [`artifact`](Self::artifact), for a caller that reads no value.
    pub async fn header(&self, id: ArtifactId) -> Result<AnyArtifact> {
        self.artifact_among(Query::new().without_values(), id).await
    }

    async fn artifact_among(&self, among: Query, id: ArtifactId) -> Result<AnyArtifact> {
        let found = find_artifact(&id, self.tenant(), self.restrict(among), self.flock.runtime().store()).await?;
        found.ok_or(Error::UnknownArtifact(id))
    }

    /// The id to give [`Query::after`] for the visible artifact that the caller means, which retention may have dropped.
    pub async fn cursor(&self, id: ArtifactId) -> Result<ArtifactId> {
        let store = self.flock.runtime().store();
        for meant in self.tenant().map(|tenant| id.with_tenant_prefix(tenant)).into_iter().chain([id.clone()]) {
            let is_stored = !self.query(Query::new().ids([&meant])).await?.is_empty();
            if is_stored || store.has_dropped(&meant, self.reader.as_ref()) {
                return Ok(meant);
            }
        }
        Err(Error::UnknownArtifact(id))
    }

    /// The cascade that the caller means by this id: that of its tenant, if somebody else had the id first.
    pub async fn cascade_named(&self, name: &str) -> Result<CorrelationId> {
        let name = CorrelationId::from(name);
        let Some(tenant) = self.tenant() else { return Ok(name) };
        let prefixed = name.with_tenant_prefix(tenant);
        let store = self.flock.runtime().store();
        let means_prefixed = name.has_prefix_of(Some(tenant)) || store.first_artifact_of(&prefixed).await?.is_some();
        Ok(if means_prefixed { prefixed } else { name })
    }

    /// Whether the caller may know that this agent runs on these inputs. The caller must see the inputs, and also the
    /// answers that the agent's `when(..)` names, since the run would give those away.
    pub async fn sees_run_on(&self, agent: &str, inputs: &[AnyArtifact]) -> Result<bool> {
        let Some(reader) = &self.reader else { return Ok(true) };
        Ok(reader.sees_all(inputs)
            && reader.sees_all(&self.flock.runtime().matcher.answers_awaited_by(agent, inputs).await?))
    }

    /// A copy of `expired` without the candidates that the caller may not see.
    pub async fn redact_expired(&self, expired: &Expired) -> Result<Expired> {
        let candidates = self.flock.visible_ids(self.reader.as_ref(), expired.candidates.clone()).await?;
        Ok(Expired { candidates, ..expired.clone() })
    }

    /// The runs that match, and that read only what the caller may see.
    pub async fn runs(&self, mut query: RunQuery) -> Result<Vec<RunRecord>> {
        query.reader.clone_from(&self.reader);
        self.flock.runs(query).await
    }

    /// An artifact and its visible ancestors, nearest first.
    pub async fn lineage(&self, id: ArtifactId) -> Result<Vec<AnyArtifact>> {
        let mut lineage = self.flock.lineage(self.artifact(id).await?.id()).await?;
        lineage.retain(|artifact| self.sees(artifact.visibility()));
        Ok(lineage)
    }

    /// What those of the runs that descend from a visible artifact have used which the caller may see.
    pub async fn usage_of(&self, id: ArtifactId) -> Result<ArtifactUsage> {
        self.flock.runtime().store().usage_of(&self.artifact(id).await?, self.reader.as_ref()).await
    }

    /// Why an agent did or did not fire on an artifact.
    pub async fn explain(&self, agent: &str, artifact: AnyArtifact) -> Result<Explanation> {
        self.flock.explain_for(self.reader.as_ref(), agent, artifact).await
    }

    /// Whether the caller may see any artifact of a cascade.
    pub async fn sees_cascade(&self, cascade: &CorrelationId) -> Result<bool> {
        Ok(!self.headers(Query::new().correlation_id(cascade).limit(1)).await?.is_empty())
    }

    /// The status of a cascade of which the caller sees at least one artifact. The state is that of the whole cascade,
    /// and the details have only what the caller may see.
    pub async fn status(&self, cascade: CorrelationId) -> Result<CascadeStatus> {
        if self.is_unrestricted() || self.sees_cascade(&cascade).await? {
            self.flock.status_for(self.reader.as_ref(), cascade).await
        } else {
            Err(Error::UnknownCascade(self.cascade_name(&cascade).into()))
        }
    }

    /// Waits until a cascade has settled. Unlike [`Flock::wait`](crate::Flock::wait), it reads no history.
    pub async fn wait_until_settled(&self, cascade: &CorrelationId) {
        let runtime = self.flock.runtime();
        runtime.driver().wait_until_settled(runtime, cascade).await;
    }

    /// The state of a whole cascade. It checks no visibility, so use it only for a cascade that the caller has
    /// published into. It reads no more history than it must.
    pub async fn state(&self, cascade: CorrelationId) -> Result<CascadeState> {
        self.flock.state_of(&cascade).await
    }

    /// An artifact and its descendants, as far as they match and are visible, oldest first. Questions and their answers
    /// are left out, since they are no results.
    pub async fn descendants(&self, artifact: &AnyArtifact, query: Query) -> Result<Vec<AnyArtifact>> {
        let query = self.restrict(query);
        let found = self.flock.runtime().store().descendants(artifact).await?;
        let limit = query.limit.unwrap_or(usize::MAX);
        let is_wanted = |descendant: &AnyArtifact| query.admits(descendant) && !descendant.is_question_or_answer();
        Ok(found.into_iter().filter(is_wanted).take(limit).collect())
    }

    /// Limits a query to what the caller may see.
    pub(super) fn restrict(&self, mut query: Query) -> Query {
        query.reader.clone_from(&self.reader);
        query
    }
}
