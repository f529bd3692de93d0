//! A queue, oldest first, in which the entries that fit a branch and a tenant are found without a scan.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::Seq;
use super::lineage::{Side, SideRole};
use crate::base::const_text::hash_name;
use crate::data::lineage::Lineage;

/// Up to this length, a scan is cheaper than an index.
const MAX_SHORT_LEN: usize = 8;
/// After this many entries that do not fit, a scan gives way to the index.
const MAX_SCAN_MISSES: usize = 2;
/// Branches beyond this depth are checked but not indexed, which bounds the recursion.
const MAX_INDEXED_BRANCHES: usize = 16;
/// The index key for tenants, which are indexed like the items of one more fan-out.
const TENANT_KEY: u64 = 0;

pub(super) struct QueueEntry<V> {
    pub(super) seq: Seq,
    /// `None` where pairing crosses cascades, and branches do not count.
    pub(super) lineage: Option<Arc<Lineage>>,
    pub(super) role: SideRole,
    pub(super) tenant: Option<Arc<str>>,
    pub(super) value: V,
}

impl<V> QueueEntry<V> {
    pub(super) fn side(&self) -> Option<Side<'_>> {
        Some(Side::new(&self.lineage.as_ref()?.branches, self.role))
    }
}

/// A filter on entries: it admits those that may pair with all of `sides`, and have no other tenant.
#[derive(Clone, Default)]
pub(super) struct Fit<'a> {
    pub(super) sides: SmallVec<[Side<'a>; 2]>,
    pub(super) tenant: Option<&'a str>,
}

impl<'a> Fit<'a> {
    /// Admits the entries that may pair with `side`.
    pub(super) fn beside(side: Side<'a>, tenant: Option<&'a str>) -> Self {
        Self { sides: SmallVec::from_slice(&[side]), tenant }
    }

    fn admits<V>(&self, entry: &QueueEntry<V>) -> bool {
        self.admits_input(entry.side(), entry.tenant.as_deref())
    }

    pub(super) fn admits_input(&self, side: Option<Side<'_>>, tenant: Option<&str>) -> bool {
        self.tenant.zip(tenant).is_none_or(|(mine, theirs)| mine == theirs)
            && side.is_none_or(|theirs| self.sides.iter().all(|mine| mine.may_pair(theirs)))
    }

    /// The only items under this index key that can fit, or `None` if any can.
    fn items(&self, index_key: u64) -> Option<SmallVec<[u64; 1]>> {
        if index_key == TENANT_KEY {
            return self.tenant.map(|tenant| [hash_name(tenant)].into());
        }
        let mut keys = self.sides.iter().flat_map(|side| side.index_keys());
        keys.find(|(key, _)| *key == index_key).map(|(_, items)| items.into())
    }
}

pub(super) enum IndexedQueue<V> {
    Short(SmallVec<[QueueEntry<V>; 1]>),
    Long(Box<LongQueue<V>>),
}

pub(super) struct LongQueue<V> {
    entries: BTreeMap<Seq, QueueEntry<V>>,
    index: IndexNode,
    /// The lone publishes, by type and then by publish order. They are not in `index`, because they also fit the
    /// descendants of earlier publishes.
    lone: BTreeMap<u64, BTreeSet<(u64, Seq)>>,
}

impl<V> Default for IndexedQueue<V> {
    fn default() -> Self {
        Self::Short(SmallVec::new())
    }
}

impl<V> IndexedQueue<V> {
    /// A queue with an index, however few its entries are.
    pub(super) fn indexed(entries: impl Iterator<Item = QueueEntry<V>>) -> Self {
        let mut long = LongQueue { entries: BTreeMap::new(), index: IndexNode::default(), lone: BTreeMap::new() };
        for entry in entries {
            long.insert(entry);
        }
        Self::Long(Box::new(long))
    }

    pub(super) fn len(&self) -> usize {
        match self {
            Self::Short(entries) => entries.len(),
            Self::Long(long) => long.entries.len(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(super) fn insert(&mut self, entry: QueueEntry<V>) {
        match self {
            Self::Short(entries) if entries.len() < MAX_SHORT_LEN => {
                entries.insert(entries.partition_point(|older| older.seq < entry.seq), entry);
            }
            Self::Short(entries) => *self = Self::indexed(entries.drain(..).chain([entry])),
            Self::Long(long) => long.insert(entry),
        }
    }

    pub(super) fn remove(&mut self, seq: Seq) -> Option<QueueEntry<V>> {
        match self {
            Self::Short(entries) => Some(entries.remove(entries.iter().position(|entry| entry.seq == seq)?)),
            Self::Long(long) => {
                let entry = long.entries.remove(&seq)?;
                match entry.side().and_then(Side::lone_publish) {
                    Some((kind, order)) => {
                        long.lone.entry(kind).or_default().remove(&(order, seq));
                    }
                    None => long.index.remove(&mut index_path(&entry), seq),
                }
                Some(entry)
            }
        }
    }

    pub(super) fn get_mut(&mut self, seq: Seq) -> Option<&mut V> {
        let entry = match self {
            Self::Short(entries) => entries.iter_mut().find(|entry| entry.seq == seq),
            Self::Long(long) => long.entries.get_mut(&seq),
        };
        Some(&mut entry?.value)
    }

    /// The entries that fit and came after `after`, oldest first.
    pub(super) fn fitting<'a>(&'a self, fit: &Fit<'_>, after: Seq) -> impl Iterator<Item = &'a QueueEntry<V>> {
        let (short, mut long) = match self {
            Self::Short(entries) => (&entries[..], None),
            Self::Long(long) => (&[][..], Some(long.fitting(fit, after))),
        };
        let short = short.iter().filter(move |entry| entry.seq > after && fit.admits(entry));
        short.chain(std::iter::from_fn(move || long.as_mut()?.next()))
    }

    /// The newest entry that fits, which is likely to leave last.
    pub(super) fn newest_fitting(&self, fit: &Fit<'_>) -> Option<&QueueEntry<V>> {
        let newest = match self {
            Self::Short(entries) => entries.last(),
            Self::Long(long) => long.entries.values().next_back(),
        };
        newest.filter(|entry| fit.admits(entry)).or_else(|| self.fitting(fit, 0).last())
    }
}

impl<V> LongQueue<V> {
    #[cfg(feature = "cluster")]
    pub(super) fn entries(&self) -> impl Iterator<Item = &QueueEntry<V>> {
        self.entries.values()
    }

    fn insert(&mut self, entry: QueueEntry<V>) {
        if let Some((kind, order)) = entry.side().and_then(Side::lone_publish) {
            self.lone.entry(kind).or_default().insert((order, entry.seq));
        } else {
            let mut node = &mut self.index;
            for (index_key, item) in index_path(&entry) {
                node = node.children.entry(index_key).or_default().entry(item).or_default();
            }
            node.here.insert(entry.seq);
        }
        self.entries.insert(entry.seq, entry);
    }

    /// Begins with a scan, which finds the oldest at once where most entries fit, and turns to the index where few do.
    fn fitting<'a>(&'a self, fit: &Fit<'_>, after: Seq) -> impl Iterator<Item = &'a QueueEntry<V>> {
        let mut scan = self.entries.range(after + 1..);
        let mut misses = 0;
        let mut scanned = after;
        // From the index, newest first, so that `pop` gives the oldest.
        let mut candidates = Vec::new();
        // A queue has one type, so there is no need to merge the sets of several.
        let lone = self.lone.iter().flat_map(|(&kind, lone)| {
            let first = fit.sides.iter().map(|side| side.min_publish_order(kind)).max().unwrap_or_default();
            lone.range((first, 0)..).map(|(_, seq)| *seq)
        });
        let mut lone = lone.peekable();
        std::iter::from_fn(move || {
            while misses < MAX_SCAN_MISSES {
                let (&seq, entry) = scan.next()?;
                if fit.admits(entry) {
                    return Some(entry);
                }
                misses += 1;
                if misses == MAX_SCAN_MISSES {
                    scanned = seq;
                    self.index.candidates(fit, seq, &mut candidates);
                    candidates.sort_unstable_by(|a, b| b.cmp(a));
                }
            }
            let next =
                || lone.next_if(|seq| candidates.last().is_none_or(|next| seq < next)).or_else(|| candidates.pop());
            std::iter::from_fn(next)
                .filter(|&seq| seq > scanned)
                .map(|seq| &self.entries[&seq])
                .find(|entry| fit.admits(entry))
        })
    }
}

/// The keys and items under which an entry is indexed. A branch of several items is left out, which only makes the
/// entry a candidate more often.
fn index_path<V>(entry: &QueueEntry<V>) -> impl Iterator<Item = (u64, u64)> {
    let keys = entry.side().into_iter().flat_map(Side::index_keys).take(MAX_INDEXED_BRANCHES);
    let items = keys.filter_map(|(index_key, items)| if let [item] = items { Some((index_key, *item)) } else { None });
    entry.tenant.iter().map(|tenant| (TENANT_KEY, hash_name(tenant))).chain(items)
}

/// A node of the index, which is a trie over the entries' [`index_path`]s.
#[derive(Default)]
struct IndexNode {
    /// The entries whose path ends at this node.
    here: BTreeSet<Seq>,
    /// By index key, then by item.
    children: HashMap<u64, HashMap<u64, IndexNode>>,
}

impl IndexNode {
    fn remove(&mut self, index_path: &mut dyn Iterator<Item = (u64, u64)>, seq: Seq) {
        let Some((index_key, item)) = index_path.next() else {
            self.here.remove(&seq);
            return;
        };
        let Some(items) = self.children.get_mut(&index_key) else { return };
        if let Some(child) = items.get_mut(&item) {
            child.remove(index_path, seq);
            if child.here.is_empty() && child.children.is_empty() {
                items.remove(&item);
            }
        }
        if items.is_empty() {
            self.children.remove(&index_key);
        }
    }

    /// Adds the entries after `after` that the index cannot rule out, in no order.
    fn candidates(&self, fit: &Fit<'_>, after: Seq, found: &mut Vec<Seq>) {
        found.extend(self.here.range(after + 1..));
        for (&index_key, by_item) in &self.children {
            if let Some(items) = fit.items(index_key) {
                for child in items.iter().filter_map(|item| by_item.get(item)) {
                    child.candidates(fit, after, found);
                }
            } else {
                for child in by_item.values() {
                    child.candidates(fit, after, found);
                }
            }
        }
    }
}
