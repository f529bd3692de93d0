//! What a caller may read. Whatever is hidden looks as if it did not exist.

use futures_util::stream::BoxStream;

use super::Access;
use crate::data::record::RunRecord;
use crate::flock::tenant_ids::find_artifact;
use crate::flock::{CascadeState, CascadeStatus, Explanation};
use crate::runtime::RunCounts;
use crate::store::{Extent, Query, RunQuery};
use crate::{AnyArtifact, ArtifactId, CorrelationId, Error, Expired, Result, Waiting};

/// What one agent is doing now.
#[derive(Debug, Default)]
pub struct Activity {
    /// How many of its runs execute.
    pub running: usize,
    /// How many wait for their turn.
    pub queued: usize,
    /// What its gates hold, oldest first.
    pub waiting: Vec<Waiting>,
}

impl Access {
    /// The visible artifacts that match.
    pub async fn query(&self, query: Query) -> Result<Vec<AnyArtifact>> {
        self.flock.query(self.narrow(query)).await
    }

    /// The same, a page at a time. The caller checks that a cursor is visible.
    pub fn stream(&self, query: Query) -> BoxStream<'static, Result<AnyArtifact>> {
        self.flock.stream(self.narrow(query))
    }

    /// One artifact.
    pub async fn artifact(&self, id: ArtifactId) -> Result<AnyArtifact> {
        let found = find_artifact(&id, self.tenant(), self.narrow(Query::new()), self.flock.runtime().store()).await?;
        found.ok_or(Error::UnknownArtifact(id))
    }

    /// The cascade that the caller means by this id: that of its tenant, if somebody else had the id first.
    pub async fn cascade_named(&self, name: &str) -> Result<CorrelationId> {
        let name = CorrelationId::from(name);
        let Some(own) = self.tenant().map(|tenant| name.of_tenant(tenant)) else { return Ok(name) };
        let is_own = name.has_prefix_of(self.tenant()) || self.flock.runtime().store().first_of(&own).await?.is_some();
        Ok(if is_own { own } else { name })
    }

    /// Whether the caller may know that this agent runs on these inputs. It must see them, and the answers that the
    /// agent's `when(..)` names, since the run would give those away.
    pub async fn sees_run_on(&self, agent: &str, inputs: &[AnyArtifact]) -> Result<bool> {
        let Some(reader) = &self.reader else { return Ok(true) };
        Ok(reader.sees_all(inputs)
            && reader.sees_all(&self.flock.runtime().matcher.answers_awaited_by(agent, inputs).await?))
    }

    /// An expiry that names only what the caller may see.
    pub async fn expiry(&self, expired: &Expired) -> Result<Expired> {
        let candidates = self.flock.seen_among(self.reader.as_ref(), expired.candidates.clone()).await?;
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

    /// Why an agent did or did not fire on an artifact.
    pub async fn explain(&self, agent: &str, artifact: AnyArtifact) -> Result<Explanation> {
        self.flock.explain_to(self.reader.as_ref(), agent, artifact).await
    }

    /// Whether the caller may see any artifact of a cascade.
    pub async fn knows(&self, cascade: &CorrelationId) -> Result<bool> {
        Ok(!self.query(Query::new().correlation_id(cascade).limit(1)).await?.is_empty())
    }

    /// The true state of a cascade of which the caller sees a part, with the details of that part.
    pub async fn status(&self, cascade: CorrelationId) -> Result<CascadeStatus> {
        if self.is_unrestricted() || self.knows(&cascade).await? {
            self.flock.status_for(self.reader.as_ref(), cascade, Extent::Whole).await
        } else {
            Err(Error::UnknownCascade(self.name_of(&cascade).into()))
        }
    }

    /// Waits until only a publish could move a cascade. Unlike `wait`, it reads no history.
    pub async fn await_settling(&self, cascade: &CorrelationId) {
        let runtime = self.flock.runtime();
        runtime.driver().wait_until_settled(runtime, cascade).await;
    }

    /// The true state of a cascade that the caller has published into. It reads no more history than it must.
    pub async fn state(&self, cascade: CorrelationId) -> Result<CascadeState> {
        Ok(self.flock.status_for(None, cascade, Extent::State).await?.state())
    }

    /// Those of an artifact and its descendants that match and are visible, oldest first.
    pub async fn descendants(&self, artifact: &AnyArtifact, query: Query) -> Result<Vec<AnyArtifact>> {
        let query = self.narrow(query);
        let found = self.flock.runtime().store().descendants(artifact).await?;
        Ok(found.into_iter().filter(|it| query.admits(it)).take(query.limit.unwrap_or(usize::MAX)).collect())
    }

    /// One for each of [`agents`](Self::agents).
    pub async fn activity(&self) -> Result<Vec<Activity>> {
        let (runtime, reader) = (self.flock.runtime(), self.reader.as_ref());
        let (counts, waiting) = runtime.driver().activity(runtime, reader).await?;
        let of_agent = |RunCounts { queued, running }| Activity { queued, running, waiting: Vec::new() };
        let mut activity: Vec<_> = counts.into_iter().map(of_agent).collect();
        for waiting in waiting {
            if let Some(agent) = runtime.services.agent_id(waiting.agent()) {
                activity[agent].waiting.push(waiting);
            }
        }
        Ok(activity)
    }

    fn narrow(&self, mut query: Query) -> Query {
        query.reader.clone_from(&self.reader);
        query
    }
}
