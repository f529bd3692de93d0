//! The default store, which keeps artifacts and records in memory without serialising them.
//!
//! | Module | Job |
//! |---|---|
//! | `log`, `record`, `index`, `notes` | What it holds |
//! | `artifacts`, `records`, `census` | Reads |
//! | `prune`, `retention` | Choose what `removal` takes out. `cursors` remembers where that was |
//!
//! Commits and reads share one lock, and commits take it under the runtime's. So a read works in *steps* of bounded
//! size, and lets commits and other tasks in between.

mod artifacts;
mod census;
mod cursors;
mod index;
mod log;
mod notes;
mod prune;
mod record;
mod records;
mod removal;
mod retention;

use std::collections::BTreeMap;

use parking_lot::{Mutex, MutexGuard};

use self::cursors::DroppedIds;
use self::index::{ByCascade, ById, ByType, Lazy};
use self::log::Log;
use self::notes::Notes;
use self::record::Record;
use self::retention::Trimmer;
use super::run_ends::RunCascades;
use super::tally::Tallies;
use super::{Census, Change, ChangeKind, Receipt};
use crate::board::{ArtifactRef, StandIns};
use crate::{AnyArtifact, CorrelationId};

/// How many entries a read looks at in one step, while it holds the lock.
const STEP: usize = 256;
/// After this many steps, a read lets the other tasks of its thread run.
const STEPS_PER_YIELD: usize = 16;

/// Keeps everything in this process, until the process ends or [`Retention`](crate::Retention) drops it.
pub struct MemoryStore {
    contents: Mutex<Contents>,
    pub(super) tallies: Tallies,
    pub(super) run_cascades: RunCascades,
}

#[derive(Default)]
struct Contents {
    /// The position of the next entry. Artifacts and records are numbered together.
    end: i64,
    artifacts: Log<AnyArtifact>,
    by_id: Lazy<ById>,
    by_type: Lazy<ByType>,
    artifacts_by_cascade: Lazy<ByCascade>,
    records: Log<Record>,
    records_by_cascade: Lazy<ByCascade>,
    notes: BTreeMap<CorrelationId, Notes>,
    /// The stand-in cascades that the stored lineages name.
    stand_ins: StandIns,
    dropped_ids: DroppedIds,
    census: Census,
    /// Set if the flock has a `Retention`.
    trimmer: Option<Box<Trimmer>>,
}

impl MemoryStore {
    /// An empty store.
    pub fn new() -> Self {
        // A tally shares its records with the store, and goes when its cascade does.
        Self { contents: Mutex::default(), tallies: Tallies::new(usize::MAX), run_cascades: RunCascades::default() }
    }

    pub(crate) fn commit(&self, change: &Change) -> Receipt {
        self.contents.lock().commit(change)
    }

    /// Runs one step of a read, and then hands the lock to a commit if one waits.
    fn step<R>(&self, step: impl FnOnce(&mut Contents) -> R) -> R {
        let mut contents = self.contents.lock();
        let result = step(&mut contents);
        MutexGuard::unlock_fair(contents);
        result
    }

    /// Repeats `step` until it gives an answer.
    async fn in_steps<R>(&self, mut step: impl FnMut(&mut Contents) -> Option<R>) -> R {
        loop {
            if let Some(answer) = (0..STEPS_PER_YIELD).find_map(|_| self.step(&mut step)) {
                return answer;
            }
            tokio::task::yield_now().await;
        }
    }
}

impl Contents {
    fn artifact(&self, position: i64) -> Option<&AnyArtifact> {
        self.artifacts.get(position)
    }

    fn next_position(&mut self) -> i64 {
        self.end += 1;
        self.end - 1
    }

    fn commit(&mut self, change: &Change) -> Receipt {
        // The publish has brought these indexes up to date beforehand, in steps.
        if let Some(id) = change.chosen_id() {
            self.by_id.catch_up(&self.artifacts, usize::MAX);
            if let Some(existing) = self.by_id.get(id).and_then(|&position| self.artifact(position)) {
                return Receipt::Duplicate(existing.clone());
            }
        }
        if let Some(cascade) = change.cascade_to_begin() {
            self.artifacts_by_cascade.catch_up(&self.artifacts, usize::MAX);
            if self.first_artifact_of(cascade).is_some_and(|first| change.has_lost_cascade_to(first)) {
                return Receipt::CascadeTaken;
            }
        }
        if change.is_cancelled(|id| self.is_cancelled(id)) {
            return Receipt::Cancelled;
        }
        if let Some(trimmer) = &mut self.trimmer {
            trimmer.observe(change, self.end);
        }
        self.append_artifacts(change);
        self.append_records(change);
        Receipt::Committed
    }

    fn append_artifacts(&mut self, change: &Change) {
        for artifact in change.artifacts() {
            self.stand_ins.add_from_lineage(artifact.lineage());
            let position = self.next_position();
            self.by_id.keep_up(&self.artifacts, position, artifact);
            self.by_type.keep_up(&self.artifacts, position, artifact);
            self.artifacts_by_cascade.keep_up(&self.artifacts, position, artifact);
            self.artifacts.push(position, artifact.clone());
        }
    }

    fn append_records(&mut self, change: &Change) {
        for withheld in &change.withheld {
            self.push_record(Record::Withheld(Box::new(withheld.clone())));
        }
        if let Some(publish) = change.turn_start() {
            let notes = self.notes_mut(publish.correlation_id());
            notes.earlier_turns.extend(notes.last_turn.replace(publish.id().clone()));
        }
        match &change.kind {
            ChangeKind::Import(runs) => {
                for run in runs {
                    self.push_record(Record::of_run(run, None));
                }
            }
            ChangeKind::Finish(_, run) => {
                self.note_state(run);
                self.push_record(Record::of_run(run, change.artifacts().next()));
            }
            ChangeKind::Abort(_, run) => self.push_record(Record::Aborted(run.clone())),
            ChangeKind::Expire(expired) => self.push_record(Record::Expired(expired.clone())),
            ChangeKind::Lose(loss) => self.notes_mut(&loss.cascade).has_loss = true,
            ChangeKind::Cancel(id) | ChangeKind::Abandon(id) => self.note_cancelled(id),
            ChangeKind::CancelEffects(effects) => {
                for stand_in in &effects.cancelled {
                    self.note_cancelled(stand_in);
                }
                let position = self.next_position();
                for cascade in &effects.stopped {
                    self.notes_mut(cascade).stopped_by.push((position, effects.cause.clone()));
                }
            }
            // The others only prepare a durable store for a restart.
            _ => {}
        }
    }

    #[inline]
    fn push_record(&mut self, record: Record) {
        let position = self.next_position();
        self.records_by_cascade.keep_up(&self.records, position, &record);
        self.records.push(position, record);
    }
}

impl Default for MemoryStore {
    fn default() -> Self {
        Self::new()
    }
}

impl std::fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("MemoryStore").field("artifacts", &self.contents.lock().artifacts.len()).finish_non_exhaustive()
    }
}
