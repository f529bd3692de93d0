//! The stored form of a queue: its entries, without the index.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::board::lineage::Role;
use crate::board::queue::{Entry, IndexedQueue};
use crate::board::{Company, Seq};
use crate::data::lineage::Lineage;

/// A queue that had an index gets one again, because an index gives lone publishes in the order of their publishing and
/// a scan in that of their arrival. The index that a state without a version holds is ignored.
#[derive(Serialize, Deserialize)]
pub(super) enum StoredQueue<V> {
    Short(Vec<StoredEntry<V>>),
    Long { entries: BTreeMap<Seq, StoredEntry<V>> },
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
pub(super) struct StoredEntry<V> {
    seq: Seq,
    #[serde(rename = "trail")]
    lineage: Option<Arc<Lineage>>,
    #[serde(default)]
    role: StoredRole,
    tenant: Option<Arc<str>>,
    value: V,
}

impl<V: Clone> From<&Entry<V>> for StoredEntry<V> {
    fn from(Entry { seq, lineage, role, tenant, value }: &Entry<V>) -> Self {
        Self { seq: *seq, lineage: lineage.clone(), role: (*role).into(), tenant: tenant.clone(), value: value.clone() }
    }
}

impl<V> From<StoredEntry<V>> for Entry<V> {
    fn from(StoredEntry { seq, lineage, role, tenant, value }: StoredEntry<V>) -> Self {
        Self { seq, lineage, role: role.into(), tenant, value }
    }
}

#[derive(Default, Serialize, Deserialize)]
enum StoredRole {
    #[default]
    Descendant,
    Run,
    Input(Company),
}

impl From<Role> for StoredRole {
    fn from(role: Role) -> Self {
        match role {
            Role::Descendant => Self::Descendant,
            Role::Run => Self::Run,
            Role::Input(company) => Self::Input(company),
        }
    }
}

impl From<StoredRole> for Role {
    fn from(role: StoredRole) -> Self {
        match role {
            StoredRole::Descendant => Self::Descendant,
            StoredRole::Run => Self::Run,
            StoredRole::Input(company) => Self::Input(company),
        }
    }
}
