//! Completes what is read with the long lists that are stored once: the parents of a run's outputs, and the members of
//! a stand-in.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use parking_lot::{Mutex, MutexGuard};

use super::Durable;
use super::rows::{self, STAND_IN, StoredArtifact};
use crate::data::artifact::Origin;
use crate::data::lineage::{Lineage, Members};
use crate::store::Row;
use crate::{AnyArtifact, ArtifactId, CorrelationId, Result};

/// How many ids the cache may hold before it starts anew.
const MAX_CACHED_IDS: usize = 200_000;

/// Lists never change, and the descendants of a batch are often read one by one, so each is read once.
#[derive(Default)]
pub(super) struct Lists(Mutex<Cache>);

#[derive(Default)]
struct Cache {
    /// By the output that keeps the parents.
    origins: HashMap<ArtifactId, Arc<Origin>>,
    members: HashMap<CorrelationId, Arc<Members>>,
    ids: usize,
}

impl Lists {
    fn cache(&self) -> MutexGuard<'_, Cache> {
        self.0.lock()
    }

    fn with_room_for(&self, ids: usize) -> MutexGuard<'_, Cache> {
        let mut cache = self.cache();
        if ids > 0 && cache.ids > MAX_CACHED_IDS {
            *cache = Cache::default();
        }
        cache.ids += ids;
        cache
    }
}

impl Durable {
    /// Their payloads stay JSON.
    pub(crate) async fn load_artifacts(&self, rows: Vec<Row>) -> Result<Vec<AnyArtifact>> {
        let stored: Vec<_> = rows.into_iter().map(rows::to_artifact).collect();
        self.load_members(stored.iter().map(|it| &*it.header.lineage).collect()).await?;
        let origins = self.origins_of(stored.iter().filter_map(|it| it.sibling.as_ref()).collect()).await?;
        let complete = |StoredArtifact { mut header, value, sibling }| {
            if let Some(origin) = sibling.and_then(|sibling| origins.get(&sibling)) {
                header.origin = Some(origin.clone());
            }
            AnyArtifact::new(header, value)
        };
        Ok(stored.into_iter().map(complete).collect())
    }

    async fn origins_of(&self, outputs: HashSet<&ArtifactId>) -> Result<HashMap<ArtifactId, Arc<Origin>>> {
        let mut origins = HashMap::default();
        let mut missing = Vec::new();
        for id in outputs {
            match self.lists.cache().origins.get(id) {
                Some(origin) => _ = origins.insert(id.clone(), origin.clone()),
                None => missing.push(id),
            }
        }
        for StoredArtifact { header, .. } in self.rows_by_ids(&missing, false).await?.into_iter().map(rows::to_artifact)
        {
            if let Some(origin) = header.origin {
                self.lists.with_room_for(origin.inputs.len()).origins.insert(header.id.clone(), origin.clone());
                origins.insert(header.id, origin);
            }
        }
        Ok(origins)
    }

    /// Tells each stand-in of these lineages what it stands for.
    pub(crate) async fn load_members(&self, lineages: Vec<&Lineage>) -> Result<()> {
        let ties: Vec<_> =
            lineages.into_iter().flat_map(Lineage::stand_ins).filter(|tie| tie.members().is_none()).collect();
        if !ties.is_empty() {
            let members = self.members_of(ties.iter().map(|tie| tie.id().clone()).collect()).await?;
            ties.iter().for_each(|tie| tie.set_members(members[tie.id()].clone()));
        }
        Ok(())
    }

    /// Of these stand-ins, and of some that are behind them. One that has been pruned or damaged has none.
    pub(crate) async fn members_of(
        &self,
        mut wanted: HashSet<CorrelationId>,
    ) -> Result<HashMap<CorrelationId, Arc<Members>>> {
        let mut cached = HashMap::default();
        let mut read = HashMap::<CorrelationId, Arc<Members>>::default();
        while !wanted.is_empty() {
            cached
                .extend(wanted.iter().filter_map(|id| Some((id.clone(), self.lists.cache().members.get(id)?.clone()))));
            wanted.retain(|id| !cached.contains_key(id) && !read.contains_key(id));
            let found = self.records_of(&wanted, &[STAND_IN]).await?;
            read.extend(wanted.drain().map(|id| (id, Arc::default())));
            for row in found {
                let members =
                    rows::header::<Members>(&row).inspect_err(|error| tracing::error!(%error, "members are left out"));
                let members = members.unwrap_or_default();
                wanted.extend(members.stand_ins().map(|tie| tie.id().clone()));
                read.insert(row.cascade.into(), Arc::new(members));
            }
        }
        for tie in read.values().flat_map(|members| members.stand_ins()) {
            tie.set_members(read.get(tie.id()).or(cached.get(tie.id())).cloned().unwrap_or_default());
        }
        let ids = read.values().map(|members| members.cascades().len() + 1).sum();
        self.lists.with_room_for(ids).members.extend(read.clone());
        cached.extend(read);
        Ok(cached)
    }
}
