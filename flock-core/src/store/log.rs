//! An append-only list whose indexes are built lazily by reads, so that a write costs one push.

use std::collections::VecDeque;
use std::hash::Hash;

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::TrimRequest;
use crate::CorrelationId;

pub(super) trait LogEntry {
    /// The entry's own cascade, and then any others that it counts towards.
    fn cascades(&self) -> impl Iterator<Item = &CorrelationId>;
}

/// Maps keys to positions in a list. Removing entries shifts the positions, so the index must then be reset.
pub(super) struct Index<K> {
    /// How many entries, from the front of the list, are in `positions`.
    indexed: usize,
    positions: HashMap<K, SmallVec<[usize; 2]>>,
}

impl<K> Default for Index<K> {
    fn default() -> Self {
        Self { indexed: 0, positions: HashMap::default() }
    }
}

impl<K: Eq + Hash> Index<K> {
    /// Indexes any new entries, and returns the positions of those that have `key` among their `keys`, ascending.
    pub(super) fn find<'a, E, Keys>(
        &mut self,
        entries: &'a VecDeque<E>,
        keys: impl Fn(&'a E) -> Keys,
        key: &K,
    ) -> &[usize]
    where
        Keys: IntoIterator<Item = K>,
    {
        for (position, entry) in (self.indexed..).zip(entries.range(self.indexed..)) {
            for key in keys(entry) {
                self.positions.entry(key).or_default().push(position);
            }
        }
        self.indexed = entries.len();
        self.positions.get(key).map_or(&[], |positions| positions)
    }
}

/// Entries in the order of their commits, which can be looked up by cascade.
pub(super) struct Log<E> {
    pub(super) entries: VecDeque<E>,
    by_cascade: Index<CorrelationId>,
    /// Like `by_cascade`, but without each entry's own cascade.
    by_shared_cascade: Index<CorrelationId>,
    /// How many entries the last trim had to keep beyond its target, because their cascades were unfinished.
    excess: usize,
}

impl<E> Default for Log<E> {
    fn default() -> Self {
        Self { entries: VecDeque::new(), by_cascade: Index::default(), by_shared_cascade: Index::default(), excess: 0 }
    }
}

impl<E: LogEntry> Log<E> {
    /// All entries, and the positions of those that count towards the cascade `id`.
    pub(super) fn positions_of(&mut self, id: &CorrelationId) -> (&VecDeque<E>, &[usize]) {
        (&self.entries, self.by_cascade.find(&self.entries, |entry| entry.cascades().cloned(), id))
    }

    pub(super) fn of_cascade(&mut self, id: &CorrelationId) -> impl DoubleEndedIterator<Item = &E> + use<'_, E> {
        let (entries, positions) = self.positions_of(id);
        positions.iter().map(|&position| &entries[position])
    }

    /// The entries of other cascades that also count towards `id`.
    pub(super) fn shared_with(&mut self, id: &CorrelationId) -> impl DoubleEndedIterator<Item = &E> + use<'_, E> {
        let positions = self.by_shared_cascade.find(&self.entries, |entry| entry.cascades().skip(1).cloned(), id);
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
        self.entries.iter().flat_map(LogEntry::cascades)
    }

    /// Drops the entries whose own cascade is one of `cascades`.
    pub(super) fn remove(&mut self, cascades: &HashSet<CorrelationId>) {
        self.entries.retain(|entry| entry.cascades().next().is_none_or(|id| !cascades.contains(id)));
        self.reset_indexes();
        self.excess = 0;
    }

    /// Drops the oldest entries of finished cascades, and returns how many. It aims an eighth below the limit, so that
    /// the indexes are rebuilt rarely.
    pub(super) fn trim(&mut self, &TrimRequest { limit, thorough, is_unfinished }: &TrimRequest<'_>) -> usize {
        let len_before = self.entries.len();
        // The slack keeps frequent trims from rescanning the same unfinished entries.
        let slack = if thorough { 0 } else { 2 * self.excess };
        if len_before <= limit.saturating_add(slack) {
            return 0;
        }
        let target = limit - limit / 8;
        let mut kept = Vec::new();
        while self.entries.len() + kept.len() > target
            && let Some(oldest) = self.entries.pop_front()
        {
            if oldest.cascades().any(is_unfinished) {
                kept.push(oldest);
            }
        }
        for entry in kept.into_iter().rev() {
            self.entries.push_front(entry);
        }
        self.excess = self.entries.len() - target;
        self.reset_indexes();
        len_before - self.entries.len()
    }

    fn reset_indexes(&mut self) {
        self.by_cascade = Index::default();
        self.by_shared_cascade = Index::default();
    }
}
