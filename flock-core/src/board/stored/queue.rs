//! The stored form of a queue: its entries, without the index.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::board::indexed_queue::{IndexedQueue, QueueEntry};
use crate::board::lineage::SideRole;
use crate::board::{PublishRoutes, Seq};
use crate::data::lineage::Lineage;

/// A queue that had an index gets one again, because an index gives lone publishes in the order of their publishing and
/// a scan in that of their arrival. The index that a state without a version holds is ignored.
#[derive(Serialize, Deserialize)]
pub(super) enum StoredQueue<V> {
    Short(Vec<StoredQueueEntry<V>>),
    Long { entries: BTreeMap<Seq, StoredQueueEntry<V>> },
}

impl<V: Clone> From<&IndexedQueue<V>> for StoredQueue<V> {
    fn from(queue: &IndexedQueue<V>) -> Self {
        match queue {
            IndexedQueue::Short(entries) => Self::Short(entries.iter().map(Into::into).collect()),
            IndexedQueue::Long(long) => {
                Self::Long { entries: long.entries().map(|entry| (entry.seq, entry.into())).collect() }
            }
        }
    }
}

impl<V> From<StoredQueue<V>> for IndexedQueue<V> {
    fn from(queue: StoredQueue<V>) -> Self {
        match queue {
            StoredQueue::Short(entries) => Self::Short(entries.into_iter().map(Into::into).collect()),
            StoredQueue::Long { entries } => Self::indexed(entries.into_values().map(Into::into)),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredQueueEntry<V> {
    seq: Seq,
    #[serde(rename = "trail")]
    lineage: Option<Arc<Lineage>>,
    #[serde(default)]
    role: StoredRole,
    tenant: Option<Arc<str>>,
    value: V,
}

impl<V: Clone> From<&QueueEntry<V>> for StoredQueueEntry<V> {
    fn from(QueueEntry { seq, lineage, role, tenant, value }: &QueueEntry<V>) -> Self {
        Self { seq: *seq, lineage: lineage.clone(), role: (*role).into(), tenant: tenant.clone(), value: value.clone() }
    }
}

impl<V> From<StoredQueueEntry<V>> for QueueEntry<V> {
    fn from(StoredQueueEntry { seq, lineage, role, tenant, value }: StoredQueueEntry<V>) -> Self {
        Self { seq, lineage, role: role.into(), tenant, value }
    }
}

#[derive(Default, Serialize, Deserialize)]
enum StoredRole {
    #[default]
    Descendant,
    Run,
    Input(PublishRoutes),
}

impl From<SideRole> for StoredRole {
    fn from(role: SideRole) -> Self {
        match role {
            SideRole::Descendant => Self::Descendant,
            SideRole::Run => Self::Run,
            SideRole::Input(publish_routes) => Self::Input(publish_routes),
        }
    }
}

impl From<StoredRole> for SideRole {
    fn from(role: StoredRole) -> Self {
        match role {
            StoredRole::Descendant => Self::Descendant,
            StoredRole::Run => Self::Run,
            StoredRole::Input(publish_routes) => Self::Input(publish_routes),
        }
    }
}
