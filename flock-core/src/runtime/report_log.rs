//! Keeps failures, expiries or withheld artifacts until they are reported.

use std::collections::hash_map::Entry as MapEntry;
use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use foldhash::HashMap;

use crate::CorrelationId;
use crate::board::StandIns;
use crate::data::lineage::Lineage;

/// Items that were read stay for a while, so that one caller's report cannot hide a failure from another's `wait`.
const KEPT_AFTER_READING: usize = 10_000;

pub(crate) struct ReportLog<T> {
    entries: VecDeque<Entry<T>>,
    /// The number of the front entry.
    first: usize,
    /// Every entry before this number has been read.
    unread_from: usize,
    by_cascade: HashMap<CorrelationId, VecDeque<usize>>,
    stand_ins: StandIns,
    limit: usize,
    dropped_unread: usize,
}

struct Entry<T> {
    item: T,
    lineage: Arc<Lineage>,
    read: bool,
    retracted: bool,
}

impl<T: Clone> ReportLog<T> {
    pub(crate) fn new(limit: usize) -> Self {
        Self {
            entries: VecDeque::new(),
            first: 0,
            unread_from: 0,
            by_cascade: HashMap::default(),
            stand_ins: StandIns::default(),
            limit,
            dropped_unread: 0,
        }
    }

    pub(crate) fn push(&mut self, item: T, lineage: Arc<Lineage>) {
        let number = self.first + self.entries.len();
        lineage.cascades().for_each(|id| self.by_cascade.entry(id.clone()).or_default().push_back(number));
        self.stand_ins.learn(&lineage);
        self.entries.push_back(Entry { item, lineage, read: false, retracted: false });
        while self.entries.len() > self.limit || (self.entries.len() > KEPT_AFTER_READING && self.entries[0].read) {
            self.drop_oldest();
        }
    }

    fn drop_oldest(&mut self) {
        let Some(oldest) = self.entries.pop_front() else { return };
        self.first += 1;
        self.dropped_unread += usize::from(!oldest.read);
        for id in oldest.lineage.cascades() {
            if let MapEntry::Occupied(mut numbers) = self.by_cascade.entry(id.clone()) {
                numbers.get_mut().pop_front();
                if numbers.get().is_empty() {
                    numbers.remove();
                    self.stand_ins.forget(id, |id| self.by_cascade.contains_key(id));
                }
            }
        }
    }

    /// What has not been read, and how much more was dropped unread.
    pub(crate) fn take_unread(&mut self) -> (Vec<T>, usize) {
        let start = self.unread_from.saturating_sub(self.first);
        self.unread_from = self.first + self.entries.len();
        let unread = self.entries.range_mut(start..).filter(|entry| !entry.read).map(Entry::read).collect();
        (unread, std::mem::take(&mut self.dropped_unread))
    }

    /// All that is kept of one cascade, read before or not.
    pub(crate) fn read_cascade(&mut self, id: &CorrelationId) -> Vec<T> {
        let cascades = self.stand_ins.with_stand_ins(id);
        let numbers: BTreeSet<_> = cascades.into_iter().filter_map(|id| self.by_cascade.get(id)).flatten().collect();
        numbers
            .into_iter()
            .filter_map(|number| {
                Some(&mut self.entries[number - self.first]).filter(|it| !it.retracted).map(Entry::read)
            })
            .collect()
    }

    /// Takes back the items of a cascade that `matches` picks.
    pub(crate) fn retract(&mut self, id: &CorrelationId, matches: impl Fn(&T) -> bool) {
        for number in self.by_cascade.get(id).into_iter().flatten() {
            let entry = &mut self.entries[number - self.first];
            if matches(&entry.item) {
                (entry.read, entry.retracted) = (true, true);
            }
        }
    }
}

impl<T: Clone> Entry<T> {
    fn read(&mut self) -> T {
        self.read = true;
        self.item.clone()
    }
}
