//! Keeps the census of the memory store. A record is counted when somebody asks, so commits pay nothing for that.

use super::{Contents, MemoryStore, Record, STEP};
use crate::CorrelationId;
use crate::store::Census;

impl MemoryStore {
    pub(in crate::store) async fn census<R>(&self, read: impl FnOnce(&Census) -> R) -> R {
        // A fixed goal, so that a busy flock cannot keep this from ending.
        let end = self.step(|contents| contents.end);
        self.in_steps(|contents| contents.count_records_before(end).then_some(())).await;
        self.step(|contents| read(&contents.census))
    }
}

impl Contents {
    /// Counts one step's worth of records, and returns whether none is left.
    fn count_records_before(&mut self, end: i64) -> bool {
        let Self { records, notes, census, .. } = self;
        let is_cancelled = |id: &CorrelationId| notes.get(id).is_some_and(|notes| notes.cancelled);
        let mut uncounted = records.range(census.end..end);
        for (position, record) in uncounted.by_ref().take(STEP) {
            if let Record::Withheld(withheld) = record {
                census.add_withheld(position, withheld);
            } else {
                record.read_end(position, |run| census.add_run(run, is_cancelled));
            }
            census.end = position + 1;
        }
        uncounted.next().is_none()
    }

    pub(super) fn remove_from_census(&mut self, position: i64, record: &Record) {
        if position >= self.census.end {
            return;
        }
        if let Record::Withheld(withheld) = record {
            self.census.remove_withheld(position, withheld);
        } else {
            record.read_end(position, |run| self.census.remove_run(run));
        }
    }

    pub(super) fn note_cancelled(&mut self, cascade: &CorrelationId) {
        self.notes_mut(cascade).cancelled = true;
        self.census.note_cancelled(cascade, |id| self.notes.get(id).is_some_and(|notes| notes.cancelled));
    }
}
