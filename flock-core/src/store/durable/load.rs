//! Loads the long lists that are stored once for many rows: the parents of a run's outputs, and the members of a
//! stand-in cascade.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use parking_lot::{Mutex, MutexGuard};

use super::DurableStore;
use super::rows::{self, STAND_IN, StoredArtifact};
use crate::data::artifact::Origin;
use crate::data::lineage::{Lineage, Members};
use crate::store::{Filter, Row};
use crate::{AnyArtifact, ArtifactId, CorrelationId, Result};

/// How many ids the cache may hold before it is cleared.
const MAX_CACHED_IDS: usize = 200_000;

/// Caches the lists, because they never change and a batch's descendants are often read one by one.
#[derive(Default)]
pub(super) struct ListCache(Mutex<CachedLists>);

#[derive(Default)]
struct CachedLists {
    /// Keyed by the output whose row has the parents.
    origins: HashMap<ArtifactId, Arc<Origin>>,
    /// Keyed by the stand-in cascade.
    members: HashMap<CorrelationId, Arc<Members>>,
    /// How many ids the lists hold in total.
    id_count: usize,
}

impl ListCache {
    fn lock(&self) -> MutexGuard<'_, CachedLists> {
        self.0.lock()
    }

    /// Locks the cache and counts `new_ids` towards its size. A full cache is cleared first.
    fn lock_to_insert(&self, new_ids: usize) -> MutexGuard<'_, CachedLists> {
        let mut cache = self.lock();
        if new_ids > 0 && cache.id_count > MAX_CACHED_IDS {
            *cache = CachedLists::default();
        }
        cache.id_count += new_ids;
        cache
    }
}

impl DurableStore {
    /// Turns rows into artifacts with their parents and members. The payloads stay JSON.
    pub(crate) async fn load_artifacts(&self, rows: Vec<Row>) -> Result<Vec<AnyArtifact>> {
        let stored: Vec<_> = rows.into_iter().map(rows::to_artifact).collect();
        self.load_members(stored.iter().map(|artifact| &*artifact.header.lineage).collect()).await?;
        let origins = self.origins_of(stored.iter().filter_map(|artifact| artifact.sibling.as_ref()).collect()).await?;
        let complete = |StoredArtifact { mut header, value, sibling }| {
            if let Some(origin) = sibling.and_then(|sibling| origins.get(&sibling)) {
                header.origin = Some(origin.clone());
            }
            AnyArtifact::new(header, value)
        };
        Ok(stored.into_iter().map(complete).collect())
    }

    /// The origin, with its list of parents, of each of these outputs.
    async fn origins_of(&self, outputs: HashSet<&ArtifactId>) -> Result<HashMap<ArtifactId, Arc<Origin>>> {
        let mut origins = HashMap::default();
        let mut missing = Vec::new();
        for id in outputs {
            match self.list_cache.lock().origins.get(id) {
                Some(origin) => _ = origins.insert(id.clone(), origin.clone()),
                None => missing.push(id),
            }
        }
        let found = self.rows_by_ids(&missing, Filter { needs_payload: false, ..Filter::default() }).await?;
        for StoredArtifact { header, .. } in found.into_iter().map(rows::to_artifact) {
            if let Some(origin) = header.origin {
                self.list_cache.lock_to_insert(origin.inputs.len()).origins.insert(header.id.clone(), origin.clone());
                origins.insert(header.id, origin);
            }
        }
        Ok(origins)
    }

    /// Fills in the members of each stand-in cascade that these lineages name.
    pub(crate) async fn load_members(&self, lineages: Vec<&Lineage>) -> Result<()> {
        let unloaded: Vec<_> =
            lineages.into_iter().flat_map(Lineage::stand_ins).filter(|stand_in| stand_in.members().is_none()).collect();
        if !unloaded.is_empty() {
            let members = self.members_of(unloaded.iter().map(|stand_in| stand_in.id().clone()).collect()).await?;
            for stand_in in &unloaded {
                stand_in.set_members(members[stand_in.id()].clone());
            }
        }
        Ok(())
    }

    /// The members of each stand-in cascade in `wanted`. The result may also have stand-ins that are nested in those. A
    /// stand-in whose record is pruned or damaged has no members.
    pub(crate) async fn members_of(
        &self,
        mut wanted: HashSet<CorrelationId>,
    ) -> Result<HashMap<CorrelationId, Arc<Members>>> {
        let mut cached = HashMap::default();
        let mut read = HashMap::<CorrelationId, Arc<Members>>::default();
        while !wanted.is_empty() {
            for id in &wanted {
                if let Some(members) = self.list_cache.lock().members.get(id) {
                    cached.insert(id.clone(), members.clone());
                }
            }
            wanted.retain(|id| !cached.contains_key(id) && !read.contains_key(id));
            let found = self.records_of(&wanted, &[STAND_IN]).await?;
            // A stand-in without a record keeps this empty list.
            read.extend(wanted.drain().map(|id| (id, Arc::default())));
            for row in found {
                let members =
                    rows::header::<Members>(&row).inspect_err(|error| tracing::error!(%error, "members are left out"));
                let members = members.unwrap_or_default();
                wanted.extend(members.stand_ins().map(|stand_in| stand_in.id().clone()));
                read.insert(row.cascade.into(), Arc::new(members));
            }
        }
        // Link the nested stand-ins to their own members.
        for stand_in in read.values().flat_map(|members| members.stand_ins()) {
            stand_in.set_members(read.get(stand_in.id()).or(cached.get(stand_in.id())).cloned().unwrap_or_default());
        }
        let new_ids = read.values().map(|members| members.cascades().len() + 1).sum();
        self.list_cache.lock_to_insert(new_ids).members.extend(read.clone());
        cached.extend(read);
        Ok(cached)
    }
}
