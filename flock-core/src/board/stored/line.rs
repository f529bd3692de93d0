//! The stored form of a queue: its entries, without the index.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::board::line::{Entry, Line};
use crate::board::lineage::Role;
use crate::board::{Company, Seq};
use crate::data::lineage::Trail;

/// A queue that had an index gets one again, because an index gives lone publishes in the order of their publishing and
/// a scan in that of their arrival. The index that a state without a version holds is ignored.
#[derive(Serialize, Deserialize)]
pub(super) enum StoredLine<V> {
    Short(Vec<StoredEntry<V>>),
    Long { entries: BTreeMap<Seq, StoredEntry<V>> },
}

impl<V: Clone> From<&Line<V>> for StoredLine<V> {
    fn from(line: &Line<V>) -> Self {
        match line {
            Line::Short(entries) => Self::Short(entries.iter().map(Into::into).collect()),
            Line::Long(long) => Self::Long { entries: long.entries().map(|entry| (entry.seq, entry.into())).collect() },
        }
    }
}

impl<V> From<StoredLine<V>> for Line<V> {
    fn from(line: StoredLine<V>) -> Self {
        match line {
            StoredLine::Short(entries) => Self::Short(entries.into_iter().map(Into::into).collect()),
            StoredLine::Long { entries } => Self::indexed(entries.into_values().map(Into::into)),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredEntry<V> {
    seq: Seq,
    trail: Option<Arc<Trail>>,
    #[serde(default)]
    role: StoredRole,
    tenant: Option<Arc<str>>,
    value: V,
}

impl<V: Clone> From<&Entry<V>> for StoredEntry<V> {
    fn from(Entry { seq, trail, role, tenant, value }: &Entry<V>) -> Self {
        Self { seq: *seq, trail: trail.clone(), role: (*role).into(), tenant: tenant.clone(), value: value.clone() }
    }
}

impl<V> From<StoredEntry<V>> for Entry<V> {
    fn from(StoredEntry { seq, trail, role, tenant, value }: StoredEntry<V>) -> Self {
        Self { seq, trail, role: role.into(), tenant, value }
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
