//! An append-only list whose indexes are built only when someone asks, so that writing costs one push.

use std::collections::VecDeque;
use std::hash::Hash;

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::Trim;
use crate::CorrelationId;

pub(super) trait Entry {
    fn cascades(&self) -> impl Iterator<Item = &CorrelationId>;
}

pub(super) struct Index<K> {
    /// How many entries it has seen.
    seen: usize,
    positions: HashMap<K, SmallVec<[usize; 2]>>,
}

impl<K> Default for Index<K> {
    fn default() -> Self {
        Self { seen: 0, positions: HashMap::default() }
    }
}

impl<K: Eq + Hash> Index<K> {
    /// The positions of the entries that have `key` among their `keys`.
    pub(super) fn find<'a, E, Keys>(
        &mut self,
        entries: &'a VecDeque<E>,
        keys: impl Fn(&'a E) -> Keys,
        key: &K,
    ) -> &[usize]
    where
        Keys: IntoIterator<Item = K>,
    {
        for (position, entry) in (self.seen..).zip(entries.range(self.seen..)) {
            keys(entry).into_iter().for_each(|key| self.positions.entry(key).or_default().push(position));
        }
        self.seen = entries.len();
        self.positions.get(key).map_or(&[], |positions| positions)
    }
}

pub(super) struct Log<E> {
    pub(super) entries: VecDeque<E>,
    by_cascade: Index<CorrelationId>,
    /// By every cascade of an entry but its own.
    by_further_cascade: Index<CorrelationId>,
    /// How many entries the last trim had to leave beyond its target.
    overhang: usize,
}

impl<E> Default for Log<E> {
    fn default() -> Self {
        Self {
            entries: VecDeque::new(),
            by_cascade: Index::default(),
            by_further_cascade: Index::default(),
            overhang: 0,
        }
    }
}

impl<E: Entry> Log<E> {
    pub(super) fn positions_of(&mut self, id: &CorrelationId) -> (&VecDeque<E>, &[usize]) {
        (&self.entries, self.by_cascade.find(&self.entries, |entry| entry.cascades().cloned(), id))
    }

    pub(super) fn of_cascade(&mut self, id: &CorrelationId) -> impl DoubleEndedIterator<Item = &E> + use<'_, E> {
        let (entries, positions) = self.positions_of(id);
        positions.iter().map(|&position| &entries[position])
    }

    /// The entries of other cascades that count towards this one too.
    pub(super) fn shared_with(&mut self, id: &CorrelationId) -> impl DoubleEndedIterator<Item = &E> + use<'_, E> {
        let positions = self.by_further_cascade.find(&self.entries, |entry| entry.cascades().skip(1).cloned(), id);
        positions.iter().map(|&position| &self.entries[position])
    }

    /// The entries of any of these cascades, each once and in order.
    pub(super) fn of_cascades(&mut self, ids: &[&CorrelationId]) -> impl Iterator<Item = &E> + use<'_, E> {
        let mut positions = Vec::new();
        for id in ids {
            positions.extend(self.positions_of(id).1);
        }
        positions.sort_unstable();
        positions.dedup();
        let entries = &self.entries;
        positions.into_iter().map(move |position: usize| &entries[position])
    }

    pub(super) fn cascades(&self) -> impl Iterator<Item = &CorrelationId> {
        self.entries.iter().flat_map(Entry::cascades)
    }

    /// Drops the entries that belong to these cascades in the first place.
    pub(super) fn remove(&mut self, cascades: &HashSet<CorrelationId>) {
        self.entries.retain(|entry| entry.cascades().next().is_none_or(|id| !cascades.contains(id)));
        (self.by_cascade, self.by_further_cascade, self.overhang) = Default::default();
    }

    /// Drops the oldest entries of finished cascades. It goes an eighth below the limit, so that the indexes are
    /// rebuilt rarely.
    pub(super) fn trim(&mut self, &Trim { limit, thorough, is_unfinished }: &Trim<'_>) -> usize {
        let before = self.entries.len();
        if before <= limit.saturating_add(if thorough { 0 } else { 2 * self.overhang }) {
            return 0;
        }
        let (target, mut spared) = (limit - limit / 8, Vec::new());
        while self.entries.len() + spared.len() > target
            && let Some(oldest) = self.entries.pop_front()
        {
            if oldest.cascades().any(is_unfinished) {
                spared.push(oldest);
            }
        }
        spared.into_iter().rev().for_each(|entry| self.entries.push_front(entry));
        self.overhang = self.entries.len() - target;
        (self.by_cascade, self.by_further_cascade) = Default::default();
        before - self.entries.len()
    }
}
