//! Keeps the latest previews, so that a list that is read again and again does not load its payloads each time.

use std::num::NonZeroUsize;
use std::time::SystemTime;

use flock_core::store::Query;
use flock_core::unstable::Access;
use flock_core::{AnyArtifact, ArtifactId, Result};
use lru::LruCache;
use parking_lot::Mutex;

use crate::wire::preview::{Content, Detail};

const MAX_KEPT: NonZeroUsize = NonZeroUsize::new(10_000).unwrap();
/// Their size is not known beforehand, and each may have many megabytes.
const LOADED_AT_ONCE: usize = 8;

/// An id alone is free again once its artifact has been pruned.
pub(crate) type CacheKey = (ArtifactId, SystemTime);

pub(crate) fn cache_key(artifact: &AnyArtifact) -> CacheKey {
    (artifact.id().clone(), artifact.created_at())
}

pub(crate) struct Previews(Mutex<LruCache<CacheKey, Content>>);

impl Default for Previews {
    fn default() -> Self {
        Self(Mutex::new(LruCache::sparse(MAX_KEPT)))
    }
}

impl Previews {
    /// One for each of these artifacts, which the caller may see, and which need not have their values.
    pub(crate) async fn of(&self, artifacts: &[AnyArtifact], caller: &Access) -> Result<Vec<Content>> {
        let mut contents = Vec::new();
        for chunk in artifacts.chunks(LOADED_AT_ONCE) {
            let unknown = chunk.iter().filter(|it| self.0.lock().get(&cache_key(it)).is_none()).map(AnyArtifact::id);
            let unknown = Query::new().ids(unknown);
            for artifact in caller.query(unknown).await? {
                let content = Content::of(&artifact, Detail::Preview);
                self.0.lock().put(cache_key(&artifact), content);
            }
            let mut kept = self.0.lock();
            // Retention may have dropped one meanwhile.
            contents.extend(chunk.iter().map(|it| kept.get(&cache_key(it)).cloned().unwrap_or_default()));
        }
        Ok(contents)
    }
}
