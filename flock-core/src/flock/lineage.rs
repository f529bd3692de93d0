//! Walks from an artifact up to what it was made from.

use super::Flock;
use crate::store::Ancestry;
use crate::{AnyArtifact, ArtifactId, Result};

impl<W> Flock<W> {
    /// An artifact and everything that it descends from, each once, nearest first.
    /// [`parents`](AnyArtifact::parents) gives the edges.
    pub async fn lineage(&self, artifact: impl Into<ArtifactId>) -> Result<Vec<AnyArtifact>> {
        let artifact = self.artifact(artifact.into()).await?;
        let mut ancestry = Ancestry::new(self.runtime().store(), vec![artifact]);
        let mut lineage = Vec::new();
        while !ancestry.generation().is_empty() {
            lineage.extend_from_slice(ancestry.generation());
            ancestry.ascend().await?;
        }
        Ok(lineage)
    }
}
