//! Finds the journals of a cascade's unfinished runs in the pending work.

use foldhash::{HashMap, HashSet};

use super::UnfinishedWork;
use crate::store::durable::PendingWork;
use crate::{CorrelationId, RunId};

#[derive(Default)]
pub(super) struct Journals {
    by_run: HashMap<RunId, Journal>,
    /// The keys of each cascade's other pending work.
    work: HashMap<CorrelationId, Vec<String>>,
    /// By call, the keys of its unsure decisions and its failure. A flock cancels a call that has those and no caller.
    of_calls: HashMap<CorrelationId, Vec<String>>,
    /// The cascades in which a run has stopped for a person or a call. The answer may have come since.
    pub(super) suspended: HashSet<CorrelationId>,
}

#[derive(Default)]
struct Journal {
    /// The outermost one.
    cascade: Option<CorrelationId>,
    calls: Vec<CorrelationId>,
    /// Those of its entries and of its open questions.
    keys: Vec<String>,
}

impl Journals {
    pub(super) fn add(&mut self, key: &str, work: &PendingWork) {
        let (run, progress) = match work {
            PendingWork::Journal(stored) => (&stored.journal, stored.entry.progress()),
            PendingWork::Question(question) if let Some(journal) = &question.journal => (journal, None),
            PendingWork::Question(question) if let Some(call) = question.undecided_call() => {
                return self.of_calls.entry(call.clone()).or_default().push(key.to_owned());
            }
            PendingWork::Failure(call) if call.is_call() => {
                return self.of_calls.entry(call.clone()).or_default().push(key.to_owned());
            }
            _ => return,
        };
        let journal = self.by_run.entry(run.clone()).or_default();
        journal.keys.push(key.to_owned());
        journal.calls.extend(work.call().cloned());
        if let Some(progress) = progress {
            let outermost = progress.enclosing.last().unwrap_or(&progress.cascade);
            journal.cascade = Some(outermost.clone());
            if !progress.awaited.is_empty() {
                self.suspended.insert(outermost.clone());
            }
        }
    }

    /// Call it after the last [`add`](Self::add).
    pub(super) fn add_unfinished(&mut self, unfinished: &[UnfinishedWork]) {
        let with_journal: HashSet<_> = self.by_run.values().filter_map(|journal| journal.cascade.as_ref()).collect();
        for work in unfinished {
            for cascade in work.cascades.iter().filter(|cascade| with_journal.contains(cascade)) {
                self.work.entry(cascade.clone()).or_default().push(work.key.clone());
            }
        }
    }

    /// The keys of the journals in cascades whose work is all `hidden`.
    pub(super) fn keys_of_hidden(&self, hidden: &HashSet<String>) -> Vec<String> {
        let is_hidden = |journal: &&Journal| {
            let work = journal.cascade.as_ref().and_then(|cascade| self.work.get(cascade));
            work.is_some_and(|keys| keys.iter().all(|key| hidden.contains(key)))
        };
        let mut keys = Vec::new();
        for journal in self.by_run.values().filter(is_hidden) {
            keys.extend_from_slice(&journal.keys);
            keys.extend(journal.calls.iter().filter_map(|call| self.of_calls.get(call)).flatten().cloned());
        }
        keys
    }
}
