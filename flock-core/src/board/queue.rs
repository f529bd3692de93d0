//! A queue, oldest first, in which the entries that fit a branch and a tenant are found without a scan.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::Seq;
use super::lineage::{Role, Side};
use crate::base::const_text::hash_name;
use crate::data::lineage::Lineage;

/// Up to this length, a scan is cheaper than an index.
const SHORT: usize = 8;
/// How many entries that do not fit are passed before the index is asked.
const PATIENCE: usize = 2;
/// Marks beyond this depth are checked but not indexed, which bounds the recursion.
const INDEXED_MARKS: usize = 16;
/// Tenants are indexed as the items of one more fan-out.
const TENANTS: u64 = 0;

pub(super) struct Entry<V> {
    pub(super) seq: Seq,
    /// `None` where pairing crosses cascades, and branches do not count.
    pub(super) lineage: Option<Arc<Lineage>>,
    pub(super) role: Role,
    pub(super) tenant: Option<Arc<str>>,
    pub(super) value: V,
}

impl<V> Entry<V> {
    pub(super) fn side(&self) -> Option<Side<'_>> {
        Some(Side::new(&self.lineage.as_ref()?.branches, self.role))
    }
}

/// What an entry must be able to stand beside.
#[derive(Clone, Default)]
pub(super) struct Fit<'a> {
    pub(super) sides: SmallVec<[Side<'a>; 2]>,
    pub(super) tenant: Option<&'a str>,
}

impl<'a> Fit<'a> {
    pub(super) fn beside(side: Side<'a>, tenant: Option<&'a str>) -> Self {
        Self { sides: SmallVec::from_slice(&[side]), tenant }
    }

    fn admits<V>(&self, entry: &Entry<V>) -> bool {
        self.admits_input(entry.side(), entry.tenant.as_deref())
    }

    pub(super) fn admits_input(&self, side: Option<Side<'_>>, tenant: Option<&str>) -> bool {
        self.tenant.zip(tenant).is_none_or(|(mine, theirs)| mine == theirs)
            && side.is_none_or(|theirs| self.sides.iter().all(|mine| mine.may_pair(theirs)))
    }

    /// The only items of this fan-out that can fit, or `None` if any can.
    fn items(&self, fan_out: u64) -> Option<SmallVec<[u64; 1]>> {
        if fan_out == TENANTS {
            return self.tenant.map(|tenant| [hash_name(tenant)].into());
        }
        let mut branches = self.sides.iter().flat_map(|side| side.branches());
        branches.find(|(key, _)| *key == fan_out).map(|(_, items)| items.into())
    }
}

pub(super) enum IndexedQueue<V> {
    Short(SmallVec<[Entry<V>; 1]>),
    Long(Box<Indexed<V>>),
}

pub(super) struct Indexed<V> {
    entries: BTreeMap<Seq, Entry<V>>,
    branches: Branch,
    /// The publishes that are on no branch, because they fit what comes of earlier ones. By type, and then by order.
    lone: BTreeMap<u64, BTreeSet<(u64, Seq)>>,
}

impl<V> Default for IndexedQueue<V> {
    fn default() -> Self {
        Self::Short(SmallVec::new())
    }
}

impl<V> IndexedQueue<V> {
    /// A line with an index, however few its entries are.
    pub(super) fn indexed(entries: impl Iterator<Item = Entry<V>>) -> Self {
        let mut long = Indexed { entries: BTreeMap::new(), branches: Branch::default(), lone: BTreeMap::new() };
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

    pub(super) fn insert(&mut self, entry: Entry<V>) {
        match self {
            Self::Short(entries) if entries.len() < SHORT => {
                entries.insert(entries.partition_point(|older| older.seq < entry.seq), entry);
            }
            Self::Short(entries) => *self = Self::indexed(entries.drain(..).chain([entry])),
            Self::Long(long) => long.insert(entry),
        }
    }

    pub(super) fn remove(&mut self, seq: Seq) -> Option<Entry<V>> {
        match self {
            Self::Short(entries) => Some(entries.remove(entries.iter().position(|entry| entry.seq == seq)?)),
            Self::Long(long) => {
                let entry = long.entries.remove(&seq)?;
                match entry.side().and_then(Side::lone_publish) {
                    Some((kind, order)) => _ = long.lone.entry(kind).or_default().remove(&(order, seq)),
                    None => long.branches.remove(&mut path(&entry), seq),
                }
                Some(entry)
            }
        }
    }

    pub(super) fn get_mut(&mut self, seq: Seq) -> Option<&mut V> {
        match self {
            Self::Short(entries) => entries.iter_mut().find(|entry| entry.seq == seq),
            Self::Long(long) => long.entries.get_mut(&seq),
        }
        .map(|entry| &mut entry.value)
    }

    /// The entries that fit and came after `after`, oldest first.
    pub(super) fn fitting<'a>(&'a self, fit: &Fit<'_>, after: Seq) -> impl Iterator<Item = &'a Entry<V>> {
        let (short, mut long) = match self {
            Self::Short(entries) => (&entries[..], None),
            Self::Long(long) => (&[][..], Some(long.fitting(fit, after))),
        };
        let short = short.iter().filter(move |entry| entry.seq > after && fit.admits(entry));
        short.chain(std::iter::from_fn(move || long.as_mut()?.next()))
    }

    /// The entry that fits and is likely to leave last.
    pub(super) fn newest_fitting(&self, fit: &Fit<'_>) -> Option<&Entry<V>> {
        let newest = match self {
            Self::Short(entries) => entries.last(),
            Self::Long(long) => long.entries.values().next_back(),
        };
        newest.filter(|entry| fit.admits(entry)).or_else(|| self.fitting(fit, 0).last())
    }
}

impl<V> Indexed<V> {
    #[cfg(feature = "cluster")]
    pub(super) fn entries(&self) -> impl Iterator<Item = &Entry<V>> {
        self.entries.values()
    }

    fn insert(&mut self, entry: Entry<V>) {
        if let Some((kind, order)) = entry.side().and_then(Side::lone_publish) {
            self.lone.entry(kind).or_default().insert((order, entry.seq));
        } else {
            let branch = path(&entry).fold(&mut self.branches, |branch, (fan_out, item)| {
                branch.below.entry(fan_out).or_default().entry(item).or_default()
            });
            branch.here.insert(entry.seq);
        }
        self.entries.insert(entry.seq, entry);
    }

    /// Where most entries fit, a scan finds the oldest at once; where few do, the index does.
    fn fitting<'a>(&'a self, fit: &Fit<'_>, after: Seq) -> impl Iterator<Item = &'a Entry<V>> {
        let mut scan = self.entries.range(after + 1..);
        let (mut misses, mut candidates, mut scanned) = (0, Vec::new(), after);
        // A line has one type.
        let lone = self.lone.iter().flat_map(|(&kind, lone)| {
            let first = fit.sides.iter().map(|side| side.first_order_of(kind)).max().unwrap_or_default();
            lone.range((first, 0)..).map(|(_, seq)| *seq)
        });
        let mut lone = lone.peekable();
        std::iter::from_fn(move || {
            while misses < PATIENCE {
                let (&seq, entry) = scan.next()?;
                if fit.admits(entry) {
                    return Some(entry);
                }
                misses += 1;
                if misses == PATIENCE {
                    scanned = seq;
                    self.branches.candidates(fit, seq, &mut candidates);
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

/// Where an entry is filed. A mark of several items is left out, which only makes it a candidate more often.
fn path<V>(entry: &Entry<V>) -> impl Iterator<Item = (u64, u64)> {
    let branches = entry.side().into_iter().flat_map(Side::branches).take(INDEXED_MARKS);
    let items = branches.filter_map(|(fan_out, items)| if let [item] = items { Some((fan_out, *item)) } else { None });
    entry.tenant.iter().map(|tenant| (TENANTS, hash_name(tenant))).chain(items)
}

#[derive(Default)]
struct Branch {
    here: BTreeSet<Seq>,
    /// By fan-out, then by item.
    below: HashMap<u64, HashMap<u64, Branch>>,
}

impl Branch {
    fn remove(&mut self, path: &mut dyn Iterator<Item = (u64, u64)>, seq: Seq) {
        let Some((fan_out, item)) = path.next() else {
            self.here.remove(&seq);
            return;
        };
        let Some(items) = self.below.get_mut(&fan_out) else { return };
        if let Some(branch) = items.get_mut(&item) {
            branch.remove(path, seq);
            if branch.here.is_empty() && branch.below.is_empty() {
                items.remove(&item);
            }
        }
        if items.is_empty() {
            self.below.remove(&fan_out);
        }
    }

    fn candidates(&self, fit: &Fit<'_>, after: Seq, found: &mut Vec<Seq>) {
        found.extend(self.here.range(after + 1..));
        for (&fan_out, branches) in &self.below {
            let descend = |branch: &Self| branch.candidates(fit, after, found);
            match fit.items(fan_out) {
                Some(items) => items.iter().filter_map(|item| branches.get(item)).for_each(descend),
                None => branches.values().for_each(descend),
            }
        }
    }
}
