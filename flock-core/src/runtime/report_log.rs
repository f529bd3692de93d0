//! Keeps failures, expiries or withheld artifacts until they are reported.

use std::collections::hash_map::Entry as MapEntry;
use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use foldhash::HashMap;

use crate::board::StandIns;
use crate::data::lineage::Lineage;
use crate::{CorrelationId, RunId};

/// Items that were read stay for a while, so that one caller's report cannot hide a failure from another's `wait`.
const KEPT_AFTER_READING: usize = 10_000;

/// A bounded log, read either as "all that is new" or by cascade. Items are numbered in the order of their arrival.
pub(super) struct ReportLog<T> {
    entries: VecDeque<LoggedItem<T>>,
    /// The number of the front entry.
    first_number: usize,
    /// Every entry before this number has been read.
    unread_from: usize,
    /// The numbers of each cascade's entries, oldest first.
    by_cascade: HashMap<CorrelationId, VecDeque<usize>>,
    /// The numbers of the entries that a retry of their run would take back.
    by_run: BTreeSet<(RunId, usize)>,
    /// Leads from a member of a batch to the stand-in cascades under which the batch's entries are indexed.
    stand_ins: StandIns,
    /// Beyond this many entries, the oldest is dropped even if it is unread.
    limit: usize,
    dropped_unread: usize,
}

struct LoggedItem<T> {
    item: T,
    lineage: Arc<Lineage>,
    run: Option<RunId>,
    is_read: bool,
    is_retracted: bool,
}

impl<T: Clone> ReportLog<T> {
    pub(super) fn new(limit: usize) -> Self {
        Self {
            entries: VecDeque::new(),
            first_number: 0,
            unread_from: 0,
            by_cascade: HashMap::default(),
            by_run: BTreeSet::new(),
            stand_ins: StandIns::default(),
            limit,
            dropped_unread: 0,
        }
    }

    pub(super) fn push(&mut self, item: T, lineage: Arc<Lineage>, run: Option<RunId>) {
        let number = self.next_number();
        self.by_run.extend(run.clone().map(|run| (run, number)));
        for cascade in lineage.cascades() {
            self.by_cascade.entry(cascade.clone()).or_default().push_back(number);
        }
        self.stand_ins.add_from_lineage(&lineage);
        self.entries.push_back(LoggedItem { item, lineage, run, is_read: false, is_retracted: false });
        while self.entries.len() > self.limit || (self.entries.len() > KEPT_AFTER_READING && self.entries[0].is_read) {
            self.drop_oldest();
        }
    }

    fn next_number(&self) -> usize {
        self.first_number + self.entries.len()
    }

    fn drop_oldest(&mut self) {
        let Some(oldest) = self.entries.pop_front() else { return };
        if let Some(run) = oldest.run {
            self.by_run.remove(&(run, self.first_number));
        }
        self.first_number += 1;
        self.dropped_unread += usize::from(!oldest.is_read);
        for cascade in oldest.lineage.cascades() {
            if let MapEntry::Occupied(mut numbers) = self.by_cascade.entry(cascade.clone()) {
                numbers.get_mut().pop_front();
                if numbers.get().is_empty() {
                    numbers.remove();
                    self.stand_ins.forget(cascade, |other| self.by_cascade.contains_key(other));
                }
            }
        }
    }

    /// The unread items, and how many more were dropped unread since the last call.
    pub(super) fn take_unread(&mut self) -> (Vec<T>, usize) {
        let start = self.unread_from.saturating_sub(self.first_number);
        self.unread_from = self.next_number();
        let unread = self.entries.range_mut(start..).filter(|entry| !entry.is_read).map(LoggedItem::read).collect();
        (unread, std::mem::take(&mut self.dropped_unread))
    }

    /// All that is kept of one cascade and its stand-ins, read before or not.
    pub(super) fn read_cascade(&mut self, cascade: &CorrelationId) -> Vec<T> {
        self.read_where(cascade, |_| true)
    }

    /// Like [`read_cascade`](Self::read_cascade), but the items that do not pass stay as they are.
    pub(super) fn read_where(&mut self, cascade: &CorrelationId, passes: impl Fn(&T) -> bool) -> Vec<T> {
        let cascades = self.stand_ins.with_stand_ins(cascade);
        let numbers: BTreeSet<_> = cascades.into_iter().filter_map(|id| self.by_cascade.get(id)).flatten().collect();
        let mut items = Vec::new();
        for number in numbers {
            let entry = &mut self.entries[number - self.first_number];
            if !entry.is_retracted && passes(&entry.item) {
                items.push(entry.read());
            }
        }
        items
    }

    /// Hides the items of a run from all later reports.
    pub(super) fn retract(&mut self, run: RunId) {
        for (_, number) in self.by_run.extract_if((run.clone(), 0)..(run, usize::MAX), |_| true) {
            let entry = &mut self.entries[number - self.first_number];
            entry.is_read = true;
            entry.is_retracted = true;
        }
    }
}

impl<T: Clone> LoggedItem<T> {
    fn read(&mut self) -> T {
        self.is_read = true;
        self.item.clone()
    }
}
