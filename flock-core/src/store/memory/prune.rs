//! Removes old cascades from the memory store, in steps.

use std::ops::Bound;

use super::{Contents, MemoryStore, STEP};
use crate::CorrelationId;
use crate::base::clock::Time;

/// The progress of removing the finished cascades in which nothing has happened since `before`.
pub(crate) struct Pruning {
    before: Time,
    /// The positions of the artifacts that are still to be looked at.
    positions: std::ops::Range<i64>,
    /// After the artifacts come the notes, for the cascades of which retention has left nothing else.
    notes_from: Bound<CorrelationId>,
    removed: usize,
}

impl MemoryStore {
    pub(crate) fn begin_pruning(&self, before: Time) -> Pruning {
        Pruning { before, positions: 0..self.contents.lock().end, notes_from: Bound::Unbounded, removed: 0 }
    }

    /// Does a bounded part of the work, though a cascade always goes in one piece. After the last step it returns how
    /// many cascades were removed.
    pub(crate) fn prune_step(
        &self,
        pruning: &mut Pruning,
        is_unfinished: impl Fn(&CorrelationId) -> bool,
    ) -> Option<usize> {
        self.step(|contents| {
            if !contents.index_cascades(STEP) {
                return None;
            }
            let mut work = 0;
            while work < STEP {
                work += 1;
                let Some(next) = contents.next_to_prune(pruning) else { return Some(pruning.removed) };
                let Some(cascade) = next.filter(|cascade| !is_unfinished(cascade)) else { continue };
                if contents.has_stored_caller(&cascade) {
                    continue;
                }
                if contents.times_of(&cascade).inspect(|_| work += 1).all(|time| time < pruning.before) {
                    let removed = contents.remove_entries(&cascade, i64::MAX);
                    contents.stand_ins.remove_member(&cascade);
                    contents.notes.remove(&cascade);
                    if let Some(trimmer) = &mut contents.trimmer {
                        trimmer.untrack(&cascade);
                    }
                    self.tallies.remove(&cascade);
                    pruning.removed += usize::from(!removed.artifacts.is_empty() && !cascade.is_call());
                }
            }
            None
        })
    }
}

impl Contents {
    /// A call goes only after the cascade around it, which is older and so is looked at first.
    fn has_stored_caller(&self, cascade: &CorrelationId) -> bool {
        let first = self.first_artifact_of(cascade).filter(|first| first.is_inner());
        first.is_some_and(|first| self.artifacts_by_cascade.own.of(first.outermost_correlation_id()).next().is_some())
    }

    /// Passes one artifact or note, and gives its cascade unless that comes up elsewhere. `None` at the end.
    fn next_to_prune(&self, pruning: &mut Pruning) -> Option<Option<CorrelationId>> {
        let first_position = |cascade| self.artifacts_by_cascade.own.of(cascade).next();
        if let Some((position, artifact)) = self.artifacts.range(pruning.positions.clone()).next() {
            pruning.positions.start = position + 1;
            let cascade = artifact.correlation_id();
            return Some((first_position(cascade) == Some(position)).then(|| cascade.clone()));
        }
        let (cascade, notes) = self.notes.range((pruning.notes_from.clone(), Bound::Unbounded)).next()?;
        pruning.notes_from = Bound::Excluded(cascade.clone());
        Some((notes.trimmed.is_some() && first_position(cascade).is_none()).then(|| cascade.clone()))
    }

    /// When something was published in a cascade, or a run of it ended. The newest of each kind come first.
    fn times_of<'a>(&'a self, cascade: &'a CorrelationId) -> impl Iterator<Item = Time> {
        let end_of_run = |position| Some(self.records.get(position)?.as_run()?.finished_at);
        let artifacts = self.artifacts_by_cascade.own.of(cascade).rev();
        let published = artifacts.filter_map(|position| Some(self.artifact(position)?.header().created_at));
        let own_runs = self.records_by_cascade.own.of(cascade).rev().filter_map(end_of_run);
        // Each member of a batch would otherwise go through all the runs that follow from it.
        let last_shared_run = move |id| self.records_by_cascade.shared.of(id).rev().find_map(end_of_run);
        let shared_runs = self.stand_ins.with_stand_ins(cascade).into_iter().filter_map(last_shared_run);
        published.chain(own_runs).chain(shared_runs).chain(self.trimmed(cascade).map(|trimmed| trimmed.last_published))
    }
}
