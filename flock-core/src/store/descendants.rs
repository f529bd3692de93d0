//! Finds the descendants of an artifact across cascades, without reading what came before it.

use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};

use super::{AnyStore, Query};
use crate::board::ArtifactRef;
use crate::{AnyArtifact, ArtifactId, CorrelationId, Error, Result};

/// How far another machine's clock may lag. A run there can seem to end before its input was published.
const CLOCK_SKEW: Duration = Duration::from_secs(60);

impl AnyStore {
    /// `root`, and then all its descendants, oldest first.
    pub(crate) async fn descendants(&self, root: &AnyArtifact) -> Result<Vec<AnyArtifact>> {
        self.descendants_through(root, HashSet::default()).await
    }

    /// The same, with all those in the cascades of these `calls`. No run has made a call's input, so no record leads
    /// there.
    pub(crate) async fn descendants_through(
        &self,
        root: &AnyArtifact,
        calls: HashSet<CorrelationId>,
    ) -> Result<Vec<AnyArtifact>> {
        let since = root.header().created_at.before(CLOCK_SKEW);
        let mut search = DescendantSearch::new(root);
        for call in &calls {
            search.add_candidates(self.artifacts_after(root, call).await?);
        }
        let mut scanned_cascades = calls;
        let mut followed_cascades = HashSet::default();
        let mut shared_runs = Vec::new();
        let mut expanded = 0;
        while expanded < search.found.len() {
            let frontier = search.found[expanded..].to_vec();
            expanded = search.found.len();

            // Look for descendants in the frontier's own cascades.
            for cascade in frontier.iter().map(AnyArtifact::correlation_id) {
                if scanned_cascades.insert(cascade.clone()) {
                    search.add_candidates(self.artifacts_after(root, cascade).await?);
                }
            }

            // A run that joins or batches cascades may have put its outputs into another one.
            let cascades = frontier.iter().flat_map(|artifact| artifact.lineage().cascades());
            let cascades: Vec<_> = cascades.filter(|id| followed_cascades.insert((*id).clone())).collect();
            shared_runs.extend(self.runs_shared_with(&cascades, since).await?);
            let consumers = shared_runs.extract_if(.., |run| run.inputs().iter().any(|id| search.has_found(id)));
            let outputs: Vec<_> =
                consumers.flat_map(|run| run.outputs).filter(|id| !search.seen.contains(id)).collect();
            search.add_candidates(self.artifacts(&Query::new().ids(outputs)).await?);
        }
        search.found[1..].sort_by_key(|artifact| artifact.header().created_at);
        Ok(search.found)
    }

    async fn artifacts_after(&self, root: &AnyArtifact, cascade: &CorrelationId) -> Result<Vec<AnyArtifact>> {
        let query = Query::new().correlation_id(cascade);
        match self.artifacts(&query.clone().after(root.id())).await {
            // Retention has dropped the root, and therefore everything before it.
            Err(Error::UnknownArtifact(_)) => self.artifacts(&query).await,
            result => result,
        }
    }
}

/// Picks the descendants of one artifact from candidates that come in any order.
#[derive(Default)]
struct DescendantSearch {
    /// The root and its known descendants, each after one of its parents.
    found: Vec<AnyArtifact>,
    found_ids: HashSet<ArtifactId>,
    /// The ids of the root and of every candidate so far.
    seen: HashSet<ArtifactId>,
    /// Candidates, grouped by the list of parents that they share, so that each list is read once. Accepting a group
    /// empties it.
    sibling_groups: Vec<Vec<AnyArtifact>>,
    /// By parent, the indexes of the groups to accept if that parent turns out to be a descendant.
    groups_by_parent: HashMap<ArtifactId, Vec<usize>>,
}

impl DescendantSearch {
    fn new(root: &AnyArtifact) -> Self {
        let ids = HashSet::from_iter([root.id().clone()]);
        Self { found: vec![root.clone()], found_ids: ids.clone(), seen: ids, ..Self::default() }
    }

    fn has_found(&self, id: &ArtifactId) -> bool {
        self.found_ids.contains(id)
    }

    fn add_candidates(&mut self, mut candidates: Vec<AnyArtifact>) {
        candidates.retain(|candidate| self.seen.insert(candidate.id().clone()));
        let origin = |artifact: &AnyArtifact| artifact.header().origin.as_ref().map(Arc::as_ptr);
        for siblings in candidates.chunk_by(|a, b| origin(a) == origin(b)) {
            let group = self.sibling_groups.len();
            self.sibling_groups.push(siblings.to_vec());
            let parents = siblings[0].parents();
            if parents.iter().any(|parent| self.has_found(parent)) {
                self.accept(group);
                continue;
            }
            for parent in parents {
                self.groups_by_parent.entry(parent.clone()).or_default().push(group);
            }
        }
    }

    /// Moves a group to `found`, and then every group that descends from it.
    fn accept(&mut self, group: usize) {
        let mut stack = vec![group];
        while let Some(group) = stack.pop() {
            for artifact in std::mem::take(&mut self.sibling_groups[group]) {
                stack.extend(self.groups_by_parent.remove(artifact.id()).unwrap_or_default());
                self.found_ids.insert(artifact.id().clone());
                self.found.push(artifact);
            }
        }
    }
}
