//! Walks from artifacts up to their ancestors.

use foldhash::HashSet;

use super::{AnyStore, Query};
use crate::{AnyArtifact, ArtifactId, Result};

/// A breadth-first walk that reads one generation at a time, so that a search reads no further than it must.
pub(crate) struct Ancestry<'a> {
    store: &'a AnyStore,
    generation: Vec<AnyArtifact>,
    seen: HashSet<ArtifactId>,
}

impl<'a> Ancestry<'a> {
    pub(crate) fn new(store: &'a AnyStore, generation: Vec<AnyArtifact>) -> Self {
        Self { store, seen: generation.iter().map(|artifact| artifact.id().clone()).collect(), generation }
    }

    pub(crate) fn generation(&self) -> &[AnyArtifact] {
        &self.generation
    }

    /// Replaces the current generation with its parents, leaving out those visited before.
    pub(crate) async fn ascend(&mut self) -> Result<()> {
        self.ascend_with(&[]).await
    }

    /// The same, with `others` beside the parents.
    pub(crate) async fn ascend_with(&mut self, others: &[ArtifactId]) -> Result<()> {
        let parents = self.generation.iter().flat_map(AnyArtifact::parents).chain(others);
        let query = Query::new().ids(parents.filter(|&id| self.seen.insert(id.clone())));
        self.generation = self.store.artifacts(&query).await?;
        Ok(())
    }
}
