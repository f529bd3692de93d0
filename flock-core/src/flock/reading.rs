//! Reads the blackboard, whatever its store.

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};

use super::Flock;
use crate::data::record::RunRecord;
use crate::data::visibility::ReaderIdentity;
use crate::store::{Query, RunQuery, Summary};
use crate::{AnyArtifact, Artifact, ArtifactId, CorrelationId, Error, FlockType, Result};

const PAGE_SIZE: usize = 500;

impl<W> Flock<W> {
    /// Every artifact of type `T`, oldest first. It fails if a stored one no longer loads; [`query`](Self::query) and
    /// [`parse`](AnyArtifact::parse) let you skip it.
    pub async fn get_by_type<T: FlockType>(&self) -> Result<Vec<Artifact<T>>> {
        self.query_as(Query::new()).await
    }

    /// Like [`get_by_type`](Self::get_by_type), in one cascade. An unknown cascade has no artifacts.
    pub async fn get_in_cascade<T: FlockType>(&self, cascade: impl Into<CorrelationId>) -> Result<Vec<Artifact<T>>> {
        self.query_as(Query::new().correlation_id(cascade)).await
    }

    async fn query_as<T: FlockType>(&self, query: Query) -> Result<Vec<Artifact<T>>> {
        self.query(query.of::<T>()).await?.into_iter().map(AnyArtifact::into_parsed).collect()
    }

    /// The artifacts that match.
    pub async fn query(&self, query: Query) -> Result<Vec<AnyArtifact>> {
        self.runtime().store().artifacts(&query).await
    }

    /// The artifacts that match, read a page at a time.
    pub fn stream(&self, query: Query) -> BoxStream<'static, Result<AnyArtifact>> {
        let runtime = self.runtime().clone();
        // The state is the query for what has not been read yet, and `None` after the last page.
        let pages = stream::try_unfold(Some(query), move |query| {
            let runtime = runtime.clone();
            async move {
                let Some(query) = query else { return Ok::<_, Error>(None) };
                let remaining = query.limit.unwrap_or(usize::MAX);
                let page = runtime.store().artifacts(&query.clone().limit(remaining.min(PAGE_SIZE))).await?;
                let next_query = match page.last() {
                    Some(last) if page.len() == PAGE_SIZE => Some(query.after(last.id()).limit(remaining - PAGE_SIZE)),
                    _ => None,
                };
                Ok(Some((stream::iter(page.into_iter().map(Ok)), next_query)))
            }
        });
        pages.try_flatten().boxed()
    }

    /// Counts the artifacts that match. It reads each of them.
    pub async fn summary(&self, query: Query) -> Result<Summary> {
        let mut artifacts = self.stream(query);
        let mut summary = Summary::default();
        while let Some(artifact) = artifacts.try_next().await? {
            summary.add(&artifact);
        }
        Ok(summary)
    }

    /// The runs that have ended and that match.
    pub async fn runs(&self, query: RunQuery) -> Result<Vec<RunRecord>> {
        self.runtime().store().runs(&query).await
    }

    /// The runs that have consumed an artifact, successfully or not.
    pub async fn consumptions(&self, artifact: impl Into<ArtifactId>) -> Result<Vec<RunRecord>> {
        let artifact = self.artifact(artifact.into()).await?;
        let mut runs = self.runs(RunQuery::new().correlation_id(artifact.correlation_id())).await?;
        runs.retain(|run| run.inputs().contains(artifact.id()));
        Ok(runs)
    }

    pub(super) async fn artifact(&self, id: ArtifactId) -> Result<AnyArtifact> {
        self.query(Query::new().ids([&id])).await?.pop().ok_or(Error::UnknownArtifact(id))
    }

    /// Keeps the ids of the artifacts that `reader` may see.
    pub(crate) async fn visible_ids(
        &self,
        reader: Option<&ReaderIdentity>,
        ids: Vec<ArtifactId>,
    ) -> Result<Vec<ArtifactId>> {
        let Some(reader) = reader.filter(|_| !ids.is_empty()) else { return Ok(ids) };
        let found = self.query(Query::new().ids(&ids)).await?;
        let visible = found.iter().filter(|artifact| reader.sees(artifact.visibility()));
        Ok(visible.map(|artifact| artifact.id().clone()).collect())
    }
}
