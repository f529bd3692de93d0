//! Finds what has been made from an artifact, in whichever cascade, without reading what came before it.

use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};

use super::{AnyStore, Query};
use crate::board::ArtifactRef;
use crate::{AnyArtifact, ArtifactId, CorrelationId, Error, Result};

/// A run on another machine may seem to have ended this long before its input was published.
const CLOCK_SKEW: Duration = Duration::from_secs(60);

impl AnyStore {
    /// The artifact and all that descends from it, oldest first.
    pub(crate) async fn descendants(&self, root: &AnyArtifact) -> Result<Vec<AnyArtifact>> {
        let since = root.header().created_at.before(CLOCK_SKEW);
        let mut descent = Descent::of(root);
        let mut scanned = HashSet::default();
        let mut followed = HashSet::default();
        let mut runs_elsewhere = Vec::new();
        let mut done = 0;
        while done < descent.found.len() {
            let new = descent.found[done..].to_vec();
            done = descent.found.len();
            for cascade in new.iter().map(AnyArtifact::correlation_id).filter(|id| scanned.insert((*id).clone())) {
                descent.decided_subject(self.artifacts_after(root, cascade).await?);
            }
            let cascades = new.iter().flat_map(|artifact| artifact.lineage().cascades());
            let cascades: Vec<_> = cascades.filter(|id| followed.insert((*id).clone())).collect();
            runs_elsewhere.extend(self.runs_shared_with(&cascades, since).await?);
            let consumers = runs_elsewhere.extract_if(.., |run| run.inputs().iter().any(|id| descent.has(id)));
            let outputs: Vec<_> =
                consumers.flat_map(|run| run.outputs).filter(|id| !descent.offered.contains(id)).collect();
            descent.decided_subject(self.artifacts(&Query::new().ids(outputs)).await?);
        }
        descent.found[1..].sort_by_key(|artifact| artifact.header().created_at);
        Ok(descent.found)
    }

    async fn artifacts_after(&self, root: &AnyArtifact, cascade: &CorrelationId) -> Result<Vec<AnyArtifact>> {
        let query = Query::new().correlation_id(cascade);
        match self.artifacts(&query.clone().after(root.id())).await {
            // Retention has dropped the root, and so all before it.
            Err(Error::UnknownArtifact(_)) => self.artifacts(&query).await,
            found => found,
        }
    }
}

/// Picks the descendants of one artifact from candidates that come in any order.
#[derive(Default)]
struct Descent {
    /// Each after one of its parents.
    found: Vec<AnyArtifact>,
    found_ids: HashSet<ArtifactId>,
    offered: HashSet<ArtifactId>,
    /// Candidates that share their list of parents, which is therefore read only once.
    siblings: Vec<Vec<AnyArtifact>>,
    siblings_by_parent: HashMap<ArtifactId, Vec<usize>>,
}

impl Descent {
    fn of(root: &AnyArtifact) -> Self {
        let ids = HashSet::from_iter([root.id().clone()]);
        Self { found: vec![root.clone()], found_ids: ids.clone(), offered: ids, ..Self::default() }
    }

    fn has(&self, id: &ArtifactId) -> bool {
        self.found_ids.contains(id)
    }

    fn decided_subject(&mut self, mut candidates: Vec<AnyArtifact>) {
        candidates.retain(|candidate| self.offered.insert(candidate.id().clone()));
        let origin = |artifact: &AnyArtifact| artifact.header().origin.as_ref().map(Arc::as_ptr);
        for siblings in candidates.chunk_by(|a, b| origin(a) == origin(b)) {
            let place = self.siblings.len();
            self.siblings.push(siblings.to_vec());
            if siblings[0].parents().iter().any(|parent| self.has(parent)) {
                self.accept(place);
                continue;
            }
            for parent in siblings[0].parents() {
                self.siblings_by_parent.entry(parent.clone()).or_default().push(place);
            }
        }
    }

    fn accept(&mut self, place: usize) {
        let mut open = vec![place];
        while let Some(place) = open.pop() {
            for artifact in std::mem::take(&mut self.siblings[place]) {
                open.extend(self.siblings_by_parent.remove(artifact.id()).unwrap_or_default());
                self.found_ids.insert(artifact.id().clone());
                self.found.push(artifact);
            }
        }
    }
}
