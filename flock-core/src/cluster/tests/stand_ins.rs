//! A search for a cascade's entries, while other processes move its work between its stand-ins.

use std::cell::{Cell, RefCell};
use std::future::ready;

use futures_util::FutureExt;

use crate::CorrelationId;
use crate::cluster::stand_ins::CascadeEntries;
use crate::store::shared::SharedEntry;

/// Where the work of `order` is after each commit. Two batches make a call each, and the second call has a batch too.
const WAY: [&str; 7] = ["order", "first", "order", "second", "inner", "second", "order"];
/// A member, its stand-in, and the commit that records the pair.
const MEMBERSHIPS: [(&str, &str, usize); 3] = [("order", "first", 1), ("order", "second", 3), ("second", "inner", 4)];

/// A store that another process writes to between reads.
struct BusyStore {
    commits: Cell<usize>,
    /// What happens in which order, from the lowest bit: 1 is a commit and 0 is a read.
    schedule: Cell<u32>,
    /// The cascades of each read of entries.
    reads: RefCell<Vec<Vec<String>>>,
}

impl BusyStore {
    fn new(commits: usize, schedule: u32) -> Self {
        Self { commits: commits.into(), schedule: schedule.into(), reads: RefCell::default() }
    }

    fn commits_before_next_read(&self) -> usize {
        let count = self.schedule.get().trailing_ones();
        self.schedule.update(|schedule| schedule >> (count + 1));
        self.commits.update(|commits| (commits + count as usize).min(WAY.len() - 1));
        self.commits.get()
    }

    fn search(&self, cascades: &[&str]) -> CascadeEntries {
        let search = CascadeEntries::read(
            cascades.iter().map(|&cascade| cascade.into()).collect(),
            |cascades| {
                let place = WAY[self.commits_before_next_read()].to_owned();
                let entry = SharedEntry { key: place.clone(), cascades: vec![place.clone()], ..SharedEntry::default() };
                let found = Vec::from_iter(cascades.contains(&place).then_some(entry));
                self.reads.borrow_mut().push(cascades);
                ready(Ok(found))
            },
            |members| {
                let commits = self.commits_before_next_read();
                let recorded = MEMBERSHIPS.into_iter().filter(|&(.., commit)| commit <= commits);
                let pairs = recorded.map(|(member, stand_in, _)| (CorrelationId::from(member), stand_in.into()));
                ready(Ok(pairs.filter(|(member, _)| members.contains(member)).collect()))
            },
        );
        search.now_or_never().unwrap().unwrap()
    }
}

#[test]
fn work_is_found_however_commits_fall_between_the_reads() {
    for schedule in 0..1 << 13 {
        let found = BusyStore::new(0, schedule).search(&["order", "settled"]);
        let unfinished = found.cascades();
        assert!(unfinished.contains(&CorrelationId::from("order")), "{schedule:b}");
        assert!(!unfinished.contains(&CorrelationId::from("settled")), "{schedule:b}");
        for place in WAY {
            assert!(found.entries.iter().filter(|entry| entry.key == place).count() <= 1, "{schedule:b}");
        }
    }
}

#[test]
fn only_a_cascade_with_stand_ins_is_read_twice() {
    let store = BusyStore::new(4, 0);
    store.search(&["order", "settled"]);
    let mut reads = store.reads.into_inner();
    reads.iter_mut().for_each(|cascades| cascades.sort());
    assert_eq!(reads, [vec!["order", "settled"], vec!["first", "inner", "order", "second"]]);
}
