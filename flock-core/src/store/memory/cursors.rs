//! Remembers where the artifacts were that retention has dropped, so that a reader can still go on after one.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use uuid::Uuid;

use crate::base::clock::Time;
use crate::data::artifact::Metadata;
use crate::{AnyArtifact, ArtifactId, Visibility};

/// How many are remembered, unless the store's own limit is higher.
const MIN_REMEMBERED: usize = 100_000;

#[derive(Default)]
pub(super) struct DroppedIds {
    by_id: BTreeMap<ArtifactId, DroppedId>,
    /// Ids and positions, in the order of their dropping.
    queue: VecDeque<(ArtifactId, i64)>,
    /// The latest time that a generated id has among those that are no longer remembered.
    forgotten_until: Option<Time>,
}

pub(super) struct DroppedId {
    pub(super) position: i64,
    /// Kept only if the artifact was not public.
    metadata: Option<Arc<Metadata>>,
}

impl DroppedId {
    pub(super) fn visibility(&self) -> &Visibility {
        self.metadata.as_ref().map_or(&Visibility::Public, |metadata| &metadata.visibility)
    }
}

impl DroppedIds {
    pub(super) fn add(&mut self, position: i64, artifact: &AnyArtifact, store_limit: usize) {
        let metadata = artifact.header().metadata.clone().filter(|it| it.visibility != Visibility::Public);
        self.by_id.insert(artifact.id().clone(), DroppedId { position, metadata });
        self.queue.push_back((artifact.id().clone(), position));
        if self.queue.len() > store_limit.max(MIN_REMEMBERED)
            && let Some((id, position)) = self.queue.pop_front()
            // The id may have been published and dropped again since.
            && self.by_id.get(&id).is_some_and(|dropped| dropped.position == position)
        {
            self.by_id.remove(&id);
            self.forgotten_until = self.forgotten_until.max(time_of(&id));
        }
    }

    pub(super) fn get(&self, id: &ArtifactId) -> Option<&DroppedId> {
        self.by_id.get(id)
    }

    /// The start of the millisecond in which an id was generated, if it is old enough to have been forgotten here.
    pub(super) fn time_if_forgotten(&self, id: &ArtifactId) -> Option<Time> {
        time_of(id).filter(|time| Some(*time) <= self.forgotten_until)
    }
}

fn time_of(id: &ArtifactId) -> Option<Time> {
    let (seconds, nanos) = id.with_text(Uuid::try_parse).ok()?.get_timestamp()?.to_unix();
    Some(Time::default().after(std::time::Duration::new(seconds, nanos)))
}
