//! Walks from an artifact up to what it was made from.

use foldhash::HashSet;

use super::Flock;
use crate::runtime::Runtime;
use crate::store::Query;
use crate::visibility::Reader;
use crate::{AnyArtifact, ArtifactId, Error, Result};

impl<W> Flock<W> {
    /// An artifact and everything that it descends from, each once, nearest first.
    /// [`parents`](AnyArtifact::parents) gives the edges.
    pub async fn lineage(&self, artifact: impl Into<ArtifactId>) -> Result<Vec<AnyArtifact>> {
        let mut ancestry = Ancestry::new(self.runtime(), vec![self.artifact(artifact.into()).await?]);
        let mut lineage = Vec::new();
        while !ancestry.generation().is_empty() {
            lineage.extend_from_slice(ancestry.generation());
            ancestry.ascend().await?;
        }
        Ok(lineage)
    }

    pub(super) async fn artifact(&self, id: ArtifactId) -> Result<AnyArtifact> {
        self.query(Query::new().ids([&id])).await?.pop().ok_or(Error::UnknownArtifact(id))
    }

    pub(super) async fn seen_among(&self, reader: Option<&Reader>, ids: Vec<ArtifactId>) -> Result<Vec<ArtifactId>> {
        let Some(reader) = reader.filter(|_| !ids.is_empty()) else { return Ok(ids) };
        let found = self.query(Query::new().ids(&ids)).await?;
        Ok(found.iter().filter(|it| reader.sees(it.visibility())).map(|it| it.id().clone()).collect())
    }
}

/// One generation at a time, so that a search reads no further than it must.
pub(crate) struct Ancestry<'a> {
    runtime: &'a Runtime,
    generation: Vec<AnyArtifact>,
    seen: HashSet<ArtifactId>,
}

impl<'a> Ancestry<'a> {
    pub(crate) fn new(runtime: &'a Runtime, generation: Vec<AnyArtifact>) -> Self {
        Self { runtime, seen: generation.iter().map(|artifact| artifact.id().clone()).collect(), generation }
    }

    pub(crate) fn generation(&self) -> &[AnyArtifact] {
        &self.generation
    }

    pub(crate) async fn ascend(&mut self) -> Result<()> {
        let parents = self.generation.iter().flat_map(AnyArtifact::parents);
        let query = Query::new().ids(parents.filter(|&id| self.seen.insert(id.clone())));
        self.generation = self.runtime.settings.store.artifacts(&query).await?;
        Ok(())
    }
}
