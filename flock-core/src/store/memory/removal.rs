//! Takes the entries of a cascade out of the memory store. The indexes by cascade must be up to date.

use std::borrow::Cow;

use foldhash::HashSet;

use super::Contents;
use super::index::HasLineage;
use crate::data::lineage::Lineage;
use crate::data::record::RunRecord;
use crate::{AnyArtifact, CorrelationId};

/// What was taken out, oldest first.
#[derive(Default)]
pub(super) struct Removed {
    pub(super) artifacts: Vec<(i64, AnyArtifact)>,
    pub(super) runs: Vec<RunRecord>,
}

impl Contents {
    /// Indexes up to `limit` further entries of each log by cascade, and returns whether none is left.
    pub(super) fn index_cascades(&mut self, limit: usize) -> bool {
        self.artifacts_by_cascade.catch_up(&self.artifacts, limit)
            && self.records_by_cascade.catch_up(&self.records, limit)
    }

    /// The lineages of a cascade's own entries before a position.
    pub(super) fn lineages_of(&self, cascade: &CorrelationId, before: i64) -> impl Iterator<Item = &Lineage> {
        let artifacts = self.artifacts_by_cascade.own.within(cascade, 0..before);
        let records = self.records_by_cascade.own.within(cascade, 0..before);
        let of_artifacts = artifacts.filter_map(|position| Some(self.artifacts.get(position)?.lineage()));
        of_artifacts.chain(records.filter_map(|position| Some(self.records.get(position)?.lineage())))
    }

    /// Removes a cascade's own entries before a position, and the stand-in cascades that only they named.
    pub(super) fn remove_entries(&mut self, cascade: &CorrelationId, before: i64) -> Removed {
        let mut removed = Removed::default();
        let mut stand_ins = HashSet::default();
        for position in Vec::from_iter(self.artifacts_by_cascade.own.within(cascade, 0..before)) {
            let Some(stored) = self.artifacts.remove(position) else { continue };
            self.by_id.remove(position, &stored);
            self.by_type.remove(position, &stored);
            self.artifacts_by_cascade.remove(position, &stored);
            stand_ins.extend(stored.lineage().stand_ins().map(|stand_in| stand_in.id().clone()));
            removed.artifacts.push((position, stored));
        }
        for position in Vec::from_iter(self.records_by_cascade.own.within(cascade, 0..before)) {
            let Some(record) = self.records.remove(position) else { continue };
            self.records_by_cascade.remove(position, &record);
            self.remove_from_census(position, &record);
            stand_ins.extend(record.lineage().stand_ins().map(|stand_in| stand_in.id().clone()));
            removed.runs.extend(record.as_run().map(Cow::into_owned));
        }
        for stand_in in &stand_ins {
            self.remove_stand_in_if_unused(stand_in);
        }
        removed
    }

    fn remove_stand_in_if_unused(&mut self, stand_in: &CorrelationId) {
        self.stand_ins.forget(stand_in, |id| {
            let indexes = [&self.artifacts_by_cascade, &self.records_by_cascade];
            let is_used = indexes.iter().any(|index| index.shared.of(id).next().is_some());
            if !is_used {
                self.notes.remove(id);
            }
            is_used
        });
    }
}
