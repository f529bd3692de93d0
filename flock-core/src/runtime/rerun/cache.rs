//! What this process keeps of the reruns that it works on. The store has all that a rerun needs.

use std::sync::Arc;

use foldhash::HashMap;
use lru::LruCache;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::{Original, plan_of};
use crate::agent::services::Services;
use crate::data::rerun::RerunPlan;
use crate::runtime::matching::Matcher;
use crate::store::AnyStore;
use crate::{CorrelationId, Result};

/// Originals stay in memory while they have no more artifacts than this together.
const MAX_CACHED_ARTIFACTS: usize = 100_000;
/// However large they are, this many stay, so that a few large reruns do not push each other out.
const MIN_CACHED_ORIGINALS: usize = 4;

/// A rerun's plan, and its original once that is needed.
pub(crate) struct RerunState {
    pub(crate) plan: Arc<RerunPlan>,
    original: OnceCell<Original>,
    /// Held while a publish is repeated. The store has that before the board does, and whoever read it in between
    /// would take the rerun to be at rest after it.
    pub(crate) publishing: tokio::sync::Mutex<()>,
}

impl RerunState {
    fn new(plan: Arc<RerunPlan>, original: OnceCell<Original>) -> Self {
        Self { plan, original, publishing: tokio::sync::Mutex::default() }
    }

    pub(crate) async fn original(&self, services: &Services, matcher: &Matcher) -> Result<&Original> {
        self.original.get_or_try_init(|| Original::load(self.plan.clone(), services, matcher)).await
    }
}

pub(crate) struct Reruns {
    cache: Mutex<RerunCache>,
    /// Those that a restart has found unfinished, until `build()` goes on with them.
    pub(crate) resumed: Mutex<Vec<CorrelationId>>,
    /// How many tasks are repeating the publishes of each.
    pub(crate) tasks: Mutex<HashMap<CorrelationId, usize>>,
}

/// The reruns that were last used.
struct RerunCache {
    reruns: LruCache<CorrelationId, Arc<RerunState>>,
    artifacts: usize,
}

impl Reruns {
    pub(crate) fn new() -> Self {
        let cache = Mutex::new(RerunCache { reruns: LruCache::unbounded(), artifacts: 0 });
        Self { cache, resumed: Mutex::default(), tasks: Mutex::default() }
    }

    /// `None` if the cascade is no rerun.
    pub(crate) async fn get(&self, cascade: &CorrelationId, store: &AnyStore) -> Result<Option<Arc<RerunState>>> {
        if let Some(known) = self.cache.lock().reruns.get(cascade) {
            return Ok(Some(known.clone()));
        }
        let plan = plan_of(cascade, store).await?;
        Ok(plan.map(|plan| self.add(cascade, RerunState::new(plan, OnceCell::new()))))
    }

    pub(crate) fn begin(&self, cascade: &CorrelationId, original: Original) -> Arc<RerunState> {
        self.add(cascade, RerunState::new(original.plan.clone(), original.into()))
    }

    fn add(&self, cascade: &CorrelationId, state: RerunState) -> Arc<RerunState> {
        let cache = &mut *self.cache.lock();
        let count_and_share = || {
            cache.artifacts += state.plan.artifacts;
            Arc::new(state)
        };
        let state = cache.reruns.get_or_insert_ref(cascade, count_and_share).clone();
        while cache.artifacts > MAX_CACHED_ARTIFACTS
            && cache.reruns.len() > MIN_CACHED_ORIGINALS
            && let Some((_, oldest)) = cache.reruns.pop_lru()
        {
            cache.artifacts -= oldest.plan.artifacts;
        }
        state
    }

    pub(crate) fn forget(&self, cascade: &CorrelationId) {
        let cache = &mut *self.cache.lock();
        cache.artifacts -= cache.reruns.pop(cascade).map_or(0, |state| state.plan.artifacts);
    }
}
