//! Walks from an artifact up to what it was made from.

use super::Flock;
use crate::data::visibility::Reader;
use crate::store::{Ancestry, Query};
use crate::{AnyArtifact, ArtifactId, Error, Result};

impl<W> Flock<W> {
    /// An artifact and everything that it descends from, each once, nearest first.
    /// [`parents`](AnyArtifact::parents) gives the edges.
    pub async fn lineage(&self, artifact: impl Into<ArtifactId>) -> Result<Vec<AnyArtifact>> {
        let mut ancestry = Ancestry::new(self.runtime().store(), vec![self.artifact(artifact.into()).await?]);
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

    pub(crate) async fn seen_among(&self, reader: Option<&Reader>, ids: Vec<ArtifactId>) -> Result<Vec<ArtifactId>> {
        let Some(reader) = reader.filter(|_| !ids.is_empty()) else { return Ok(ids) };
        let found = self.query(Query::new().ids(&ids)).await?;
        Ok(found.iter().filter(|it| reader.sees(it.visibility())).map(|it| it.id().clone()).collect())
    }
}
