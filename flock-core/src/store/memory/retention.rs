//! Applies [`Retention`](crate::Retention) to the memory store.
//!
//! A cascade is *held* while unfinished work belongs to it, or to a cascade that shares its entries. It is *idle* once
//! others have finished half the limit's worth of work after it. Over the limit, idle cascades that are not held go
//! whole, the longest idle first. If there are none, a cascade that has just finished loses its oldest turns.
//!
//! What decides a cascade's later results outlasts its entries: its state, what it has spent, its cancellation, its
//! last failure, its losses and its owner. Such a cascade is *remembered*.

use std::collections::VecDeque;

use foldhash::HashMap;
use lru::LruCache;

use super::removal::Removed;
use super::{Contents, MemoryStore};
use crate::board::Loss;
use crate::data::lineage::Lineage;
use crate::data::record::RunRecord;
use crate::store::tally::Tallies;
use crate::store::{Change, ChangeKind, History};
use crate::{AnyArtifact, CorrelationId};

/// Dropping turns leaves a cascade at least this many artifacts, which is more than a model's default context has.
const MIN_KEPT_ARTIFACTS: usize = 32;
/// How many named cascades are remembered, and how many others, unless the store's own limit is higher.
const MIN_REMEMBERED: usize = 10_000;

type IsUnfinished<'a> = &'a dyn Fn(&CorrelationId) -> bool;

pub(super) struct Trimmer {
    limit: usize,
    /// Whether a budget needs what each cascade has spent.
    has_cascade_budget: bool,
    /// Adds up the `work` of each cascade as it finishes.
    clock: usize,
    /// In the order in which they finished.
    finished: LruCache<CorrelationId, Activity>,
    /// Most leave with a change of their own. For the others, these are checked in turn.
    held: LruCache<CorrelationId, Activity>,
    /// How many trims pass before the next such check, so that a costly one is followed by a long pause.
    pause: usize,
    /// Those with a generated id, and those with a chosen one. A flood of the first must not push out a chat.
    remembered: [LruCache<CorrelationId, ()>; 2],
    /// The cascades that have changed since the last trim.
    changed: Vec<CorrelationId>,
}

#[derive(Default)]
struct Activity {
    /// The `clock` when the cascade last finished.
    finished_at: usize,
    /// Its artifacts since then, and its commits that had none.
    work: usize,
    /// How many artifacts the cascade has had.
    artifacts: usize,
    /// Where a turn began that needs nothing before it: its position, and how many artifacts came earlier.
    turns: VecDeque<(i64, usize)>,
}

/// What one trim has dropped.
#[derive(Default)]
pub(crate) struct Dropped {
    pub(crate) artifacts: usize,
    /// The cascades with losses that are no longer remembered.
    pub(crate) cascades_with_losses: Vec<CorrelationId>,
}

impl Trimmer {
    /// Notes a change whose entries begin at `position`.
    pub(super) fn observe(&mut self, change: &Change, position: i64) {
        match &change.kind {
            ChangeKind::Publish(_) | ChangeKind::Import(_) => {
                for publish in change.artifacts() {
                    let was_finished = self.finished.contains(publish.correlation_id());
                    let activity = self.touch(publish.correlation_id());
                    // A reply descends from an earlier turn.
                    if !publish.parents().is_empty() {
                        activity.turns.clear();
                    } else if was_finished {
                        activity.turns.push_back((position, activity.artifacts));
                    }
                }
            }
            ChangeKind::Retry(retry) => self.touch(&retry.start.lineage.cascade).turns.clear(),
            ChangeKind::Finish(_, run) => self.touch_all(&run.lineage).work += usize::from(change.arrivals.is_empty()),
            ChangeKind::Abort(_, run) => self.touch_all(&run.lineage).work += 1,
            ChangeKind::Expire(expired) => self.touch_all(&expired.lineage).work += 1,
            ChangeKind::Cancel(cascade) | ChangeKind::Abandon(cascade) | ChangeKind::Lose(Loss { cascade, .. }) => {
                _ = self.touch(cascade)
            }
            _ => {}
        }
        for artifact in change.artifacts() {
            let activity = self.touch(artifact.correlation_id());
            activity.artifacts += 1;
            activity.work += 1;
        }
    }

    /// Gives the activity of the lineage's own cascade.
    fn touch_all(&mut self, lineage: &Lineage) -> &mut Activity {
        self.changed.extend(lineage.cascades().skip(1).cloned());
        self.touch(&lineage.cascade)
    }

    fn touch(&mut self, cascade: &CorrelationId) -> &mut Activity {
        if self.changed.last() != Some(cascade) {
            self.changed.push(cascade.clone());
        }
        if let Some(activity) = self.finished.peek_mut(cascade) {
            return activity;
        }
        self.held.get_or_insert_mut_ref(cascade, || {
            for remembered in &mut self.remembered {
                remembered.pop(cascade);
            }
            Activity::default()
        })
    }

    fn hold(&mut self, cascade: CorrelationId) {
        if let Some(activity) = self.finished.pop(&cascade) {
            self.held.put(cascade, activity);
        }
    }

    fn finish(&mut self, cascade: &CorrelationId) {
        if let Some(mut activity) = self.held.pop(cascade).or_else(|| self.finished.pop(cascade)) {
            self.clock += std::mem::take(&mut activity.work);
            activity.finished_at = self.clock;
            self.finished.put(cascade.clone(), activity);
        }
    }

    pub(super) fn untrack(&mut self, cascade: &CorrelationId) {
        self.finished.pop(cascade);
        self.held.pop(cascade);
        for remembered in &mut self.remembered {
            remembered.pop(cascade);
        }
    }

    fn pop_idle(&mut self) -> Option<(CorrelationId, Activity)> {
        let (_, oldest) = self.finished.peek_lru()?;
        if self.clock - oldest.finished_at > self.limit / 2 { self.finished.pop_lru() } else { None }
    }
}

impl MemoryStore {
    /// Bounds the artifacts and the records to `limit` each. Call it before the first commit.
    pub(crate) fn set_limit(&mut self, limit: usize, has_cascade_budget: bool) {
        self.contents.get_mut().trimmer = Some(Box::new(Trimmer {
            limit,
            has_cascade_budget,
            clock: 0,
            finished: LruCache::unbounded(),
            held: LruCache::unbounded(),
            pause: 0,
            remembered: [LruCache::unbounded(), LruCache::unbounded()],
            changed: Vec::new(),
        }));
    }

    /// Drops what is over the limit.
    pub(crate) fn trim(&self, is_unfinished: IsUnfinished<'_>) -> Dropped {
        let contents = &mut *self.contents.lock();
        let Some(mut trimmer) = contents.trimmer.take() else { return Dropped::default() };
        // Each commit keeps the indexes up to date from the first trim on.
        contents.index_cascades(usize::MAX);
        let mut trim = Trim {
            contents,
            trimmer: &mut trimmer,
            tallies: &self.tallies,
            is_unfinished,
            dropped: Dropped::default(),
        };
        trim.check_one_held();
        let finished = trim.sort_changed();
        trim.drop_idle_cascades();
        for cascade in &finished {
            trim.drop_old_turns(cascade);
        }
        let dropped = trim.dropped;
        contents.trimmer = Some(trimmer);
        dropped
    }
}

/// One application of the limit.
struct Trim<'a> {
    contents: &'a mut Contents,
    trimmer: &'a mut Trimmer,
    tallies: &'a Tallies,
    is_unfinished: IsUnfinished<'a>,
    dropped: Dropped,
}

impl Trim<'_> {
    fn is_over_limit(&self) -> bool {
        self.contents.artifacts.len().max(self.contents.records.len()) > self.trimmer.limit
    }

    /// Whether a cascade's entries before a position are held, and how much it took to find out.
    fn is_held(&self, cascade: &CorrelationId, before: i64) -> (bool, usize) {
        if (self.is_unfinished)(cascade) {
            return (true, 1);
        }
        let mut work = 1;
        let lineages = self.contents.lineages_of(cascade, before).inspect(|_| work += 1);
        let sharing = Lineage::real_cascades(lineages.filter(|lineage| lineage.may_span_cascades()));
        (sharing.iter().any(|other| (self.is_unfinished)(other)), work + sharing.len())
    }

    /// A cascade may cease to be held without a change of its own, as when a partner is cancelled.
    fn check_one_held(&mut self) {
        if self.trimmer.pause > 0 {
            self.trimmer.pause -= 1;
        } else if let Some(cascade) = self.trimmer.held.peek_lru().map(|(cascade, _)| cascade.clone()) {
            let (is_held, work) = self.is_held(&cascade, i64::MAX);
            self.trimmer.pause = work / 2;
            self.trimmer.held.promote(&cascade);
            if !is_held {
                self.trimmer.changed.push(cascade);
            }
        }
    }

    /// Files each changed cascade as held or as finished, and returns the finished ones.
    fn sort_changed(&mut self) -> Vec<CorrelationId> {
        let mut finished = Vec::new();
        for cascade in std::mem::take(&mut self.trimmer.changed) {
            if (self.is_unfinished)(&cascade) {
                self.trimmer.hold(cascade);
                continue;
            }
            // The members of a stand-in cascade may finish with it.
            let members = self.contents.stand_ins.real_cascades_behind(&cascade);
            finished.extend(members.into_iter().filter(|member| !(self.is_unfinished)(member)).cloned());
            finished.push(cascade);
        }
        for cascade in &finished {
            self.trimmer.finish(cascade);
        }
        finished
    }

    fn drop_idle_cascades(&mut self) {
        while self.is_over_limit()
            && let Some((cascade, activity)) = self.trimmer.pop_idle()
        {
            if self.is_held(&cascade, i64::MAX).0 {
                self.trimmer.held.put(cascade, activity);
            } else {
                self.drop_whole(&cascade);
            }
        }
    }

    fn drop_whole(&mut self, cascade: &CorrelationId) {
        let removed = self.drop_entries(cascade, self.contents.end);
        self.contents.stand_ins.remove_member(cascade);
        self.tallies.remove(cascade);
        let notes = self.contents.notes.get(cascade);
        let is_named = notes.is_some_and(|notes| notes.last_turn.is_some());
        let must_remember = notes
            .is_some_and(|it| it.cancelled || it.has_loss || !it.state.is_empty() || it.trimmed.is_some())
            || removed.runs.iter().any(|run| self.trimmer.has_cascade_budget || run.failure.is_some());
        if !must_remember || cascade.is_call() {
            self.contents.notes.remove(cascade);
            return;
        }
        self.remember(cascade, self.contents.end, removed);
        let remembered = &mut self.trimmer.remembered[usize::from(is_named)];
        remembered.put(cascade.clone(), ());
        if remembered.len() > self.trimmer.limit.max(MIN_REMEMBERED)
            && let Some((oldest, ())) = remembered.pop_lru()
            && self.contents.notes.remove(&oldest).is_some_and(|notes| notes.has_loss)
        {
            self.dropped.cascades_with_losses.push(oldest);
        }
    }

    fn drop_old_turns(&mut self, cascade: &CorrelationId) {
        let Some(activity) = self.trimmer.finished.peek_mut(cascade) else { return };
        let artifacts = activity.artifacts;
        let mut turns = std::mem::take(&mut activity.turns);
        while self.is_over_limit()
            && let Some((start, _)) = turns.pop_front_if(|(start, earlier)| {
                artifacts - *earlier >= MIN_KEPT_ARTIFACTS && !self.is_held(cascade, *start).0
            })
        {
            let removed = self.drop_entries(cascade, start);
            self.remember(cascade, start, removed);
        }
        if let Some(activity) = self.trimmer.finished.peek_mut(cascade) {
            activity.turns = turns;
        }
    }

    fn drop_entries(&mut self, cascade: &CorrelationId, before: i64) -> Removed {
        let removed = self.contents.remove_entries(cascade, before);
        self.dropped.artifacts += removed.artifacts.len();
        for (position, artifact) in &removed.artifacts {
            self.contents.dropped_ids.add(*position, artifact, self.trimmer.limit);
        }
        self.leave_failures_to_partners(cascade, &removed.runs);
        self.leave_spending_to_callers(&removed.runs);
        removed
    }

    /// What a call has spent counts towards its outermost cascade's budget for as long as that is known.
    fn leave_spending_to_callers(&mut self, runs: &[RunRecord]) {
        for run in runs.iter().filter(|run| run.lineage.is_inner()) {
            let outermost = run.lineage.outermost();
            let is_stored = self.trimmer.finished.contains(outermost) || self.trimmer.held.contains(outermost);
            if is_stored || self.contents.notes.contains_key(outermost) {
                self.contents.notes_mut(outermost).trimmed.get_or_insert_default().forgotten.spending.add(run);
            }
        }
    }

    /// A run on several cascades is stored under the first. Its failure must outlast that one for the others too.
    fn leave_failures_to_partners(&mut self, cascade: &CorrelationId, runs: &[RunRecord]) {
        if !runs.iter().any(|run| run.failure.is_some() && run.lineage.may_span_cascades()) {
            return;
        }
        let outer_runs = runs.iter().filter(|run| !run.lineage.is_inner());
        let lineages: HashMap<_, _> = outer_runs.map(|run| (run.id(), &*run.lineage)).collect();
        for failure in History::of_runs(runs.to_vec()).unresolved_failures() {
            for partner in Lineage::real_cascades(lineages.get(&failure.run_id()).copied()) {
                let is_stored = self.trimmer.finished.contains(partner) || self.trimmer.held.contains(partner);
                if partner != cascade && is_stored {
                    let trimmed = self.contents.notes_mut(partner).trimmed.get_or_insert_default();
                    trimmed.forgotten.failure = Some(failure.clone());
                }
            }
        }
    }

    /// Adds what was dropped before a position to the cascade's notes.
    fn remember(&mut self, cascade: &CorrelationId, before: i64, Removed { artifacts, runs }: Removed) {
        let notes = self.contents.notes_mut(cascade);
        notes.earlier_turns = Vec::new();
        let trimmed = notes.trimmed.get_or_insert_default();
        trimmed.before = before;
        for (_, artifact) in &artifacts {
            trimmed.first_artifact.get_or_insert_with(|| AnyArtifact::new(artifact.header().clone(), ()));
            trimmed.last_published = trimmed.last_published.max(artifact.header().created_at);
        }
        for run in &runs {
            trimmed.forgotten.spending.add(run);
        }
        if let Some(failure) = History::of_runs(runs).unresolved_failures().pop() {
            trimmed.forgotten.failure = Some(failure);
        }
    }
}
