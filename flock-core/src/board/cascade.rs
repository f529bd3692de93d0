//! Tracks the unfinished work of each cascade, and forgets a cascade once it has none.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::collect::Collector;
use super::join_windows::CountWindow;
use super::retention::Parking;
use super::waiting_inputs::HeldKey;
use super::{AgentId, ArtifactRef, Board, Effect, GateId, RunKey, StandIns};
use crate::CorrelationId;
use crate::data::lineage::Lineage;

/// How many stale keys a cascade's lists may have, beyond one for each live key, before they are swept.
const MAX_STALE_KEYS: usize = 8;

/// The board's record of one unfinished cascade.
pub(super) struct Cascade<T> {
    /// How many runs have started and not ended.
    pub(super) active: usize,
    /// How many inputs are held.
    pub(super) waiting: usize,
    /// How many of the held inputs a timer will move on, without any publish.
    pub(super) timed: usize,
    /// How many of the held inputs count towards `max_waiting` here.
    pub(super) counted: usize,
    /// May have stale keys, of runs that have ended.
    pub(super) runs: SmallVec<[RunKey; 3]>,
    /// Uncorrelated publishes first, then oldest first. May have stale keys, of inputs that have left.
    pub(super) held: VecDeque<HeldKey>,
    pub(super) cancelled: bool,
    /// Whether the cascade is in the board's `to_settle`.
    pub(super) awaits_settling: bool,
    pub(super) extras: Option<Box<Extras<T>>>,
}

/// The state that most cascades never need, boxed to keep them small.
pub(super) struct Extras<T> {
    pub(super) collectors: HashMap<GateId, Collector<T>>,
    /// The sets of inputs, as fingerprints, on which each agent with several gates has run.
    pub(super) fired: HashSet<(AgentId, SmallVec<[u64; 2]>)>,
    /// The breaker's counts, by the artifact that entered the cycle and by agent.
    pub(super) iterations: HashMap<(u64, AgentId), u32>,
    /// The runs that `iterations` has counted.
    pub(super) counted_runs: HashSet<(AgentId, u64)>,
    /// Used in place of the board's own count windows if cascades are isolated.
    pub(super) count_windows: HashMap<GateId, CountWindow>,
    pub(super) parking: Option<Parking>,
    /// Those of the cascade's active runs that wait for a person or for a call.
    pub(super) suspended: HashSet<RunKey>,
}

/// The cascades that may have settled in this step.
#[derive(Default)]
pub(super) struct SettleQueue {
    /// They come first, since a call that returns wakes a run of the cascade around it.
    calls: Vec<CorrelationId>,
    pub(super) others: Vec<CorrelationId>,
}

impl SettleQueue {
    #[inline]
    fn push(&mut self, id: CorrelationId) {
        if id.is_call() { self.calls.push(id) } else { self.others.push(id) }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.calls.is_empty() && self.others.is_empty()
    }

    #[inline]
    pub(super) fn pop(&mut self) -> Option<CorrelationId> {
        self.calls.pop().or_else(|| self.others.pop())
    }
}

impl From<Vec<CorrelationId>> for SettleQueue {
    fn from(others: Vec<CorrelationId>) -> Self {
        Self { calls: Vec::new(), others }
    }
}

impl<T> Default for Cascade<T> {
    fn default() -> Self {
        Self {
            active: 0,
            waiting: 0,
            timed: 0,
            counted: 0,
            runs: SmallVec::new(),
            held: VecDeque::new(),
            cancelled: false,
            awaits_settling: false,
            extras: None,
        }
    }
}

impl<T> Cascade<T> {
    pub(super) fn extras(&mut self) -> &mut Extras<T> {
        self.extras.get_or_insert_with(|| {
            Box::new(Extras {
                collectors: HashMap::default(),
                fired: HashSet::default(),
                iterations: HashMap::default(),
                counted_runs: HashSet::default(),
                count_windows: HashMap::default(),
                parking: None,
                suspended: HashSet::default(),
            })
        })
    }

    /// How many runs are queued or executing.
    fn working(&self) -> usize {
        self.active - self.extras.as_ref().map_or(0, |extras| extras.suspended.len())
    }

    /// Whether a collector has recorded a failure. That must also block a group that a later publish completes.
    pub(super) fn remembers_a_failure(&self) -> bool {
        !self.cancelled
            && self
                .extras
                .iter()
                .flat_map(|extras| extras.collectors.values())
                .any(|collector| !collector.failures.is_empty())
    }

    /// Has `settle` look at this cascade at the end of the step, if no run of it is working or it is parked.
    fn queue_for_settling(&mut self, id: &CorrelationId, to_settle: &mut SettleQueue) {
        let parked = self.extras.as_ref().is_some_and(|extras| extras.parking.is_some());
        if (self.working() == 0 || parked) && !self.awaits_settling {
            self.awaits_settling = true;
            to_settle.push(id.clone());
        }
    }
}

impl<T: ArtifactRef> Board<T> {
    pub(crate) fn stand_ins(&self) -> &StandIns {
        &self.stand_ins
    }

    /// The records of a cascade and of the stand-in cascades that stand for it.
    fn records_of<'a>(&'a self, id: &'a CorrelationId) -> impl Iterator<Item = (&'a CorrelationId, &'a Cascade<T>)> {
        self.stand_ins.with_stand_ins(id).into_iter().filter_map(|id| Some((id, self.cascades.get(id)?)))
    }

    /// How many runs of a cascade are queued or executing.
    pub(crate) fn active_runs(&self, id: &CorrelationId) -> usize {
        if self.stand_ins.is_member(id) {
            let extras = self.records_of(id).filter_map(|(_, cascade)| cascade.extras.as_ref());
            let suspended: HashSet<_> = extras.flat_map(|extras| &extras.suspended).collect();
            self.runs_of(id).len() - suspended.len()
        } else {
            self.cascades.get(id).map_or(0, Cascade::working)
        }
    }

    /// The first of a cascade and its stand-in cascades that has yet to settle.
    pub(crate) fn unsettled<'a>(&'a self, id: &'a CorrelationId) -> Option<&'a CorrelationId> {
        self.records_of(id).find(|(_, cascade)| cascade.working() + cascade.timed > 0).map(|(id, _)| id)
    }

    /// Like [`unsettled`](Self::unsettled), but a suspended run counts too.
    pub(super) fn with_runs_or_timers<'a>(&'a self, id: &'a CorrelationId) -> Option<&'a CorrelationId> {
        self.records_of(id).find(|(_, cascade)| cascade.active + cascade.timed > 0).map(|(id, _)| id)
    }

    pub(crate) fn is_settled(&self, id: &CorrelationId) -> bool {
        self.unsettled(id).is_none()
    }

    pub(crate) fn is_unfinished(&self, id: &CorrelationId) -> bool {
        self.cascades.contains_key(id) || self.stand_ins.is_member(id) || self.calls.waits_for_decision(id)
    }

    pub(crate) fn is_running(&self, run: RunKey) -> bool {
        self.running.contains_key(run)
    }

    /// The runs of a cascade that have not ended.
    pub(crate) fn runs_of(&self, id: &CorrelationId) -> Vec<RunKey> {
        let mut seen = HashSet::default();
        let runs = self.records_of(id).flat_map(|(_, cascade)| &cascade.runs).copied();
        runs.filter(|run| self.running.contains_key(*run) && seen.insert(*run)).collect()
    }

    /// The keys of a cascade's held inputs. Some may be stale.
    pub(super) fn held_keys_of(&self, id: &CorrelationId) -> Vec<HeldKey> {
        let mut seen = HashSet::default();
        self.records_of(id).flat_map(|(_, cascade)| &cascade.held).copied().filter(|key| seen.insert(*key)).collect()
    }

    /// The record of a cascade, created if need be. The caller is taken to change it.
    pub(super) fn cascade_mut(&mut self, id: &CorrelationId) -> &mut Cascade<T> {
        let cascade = self.cascades.entry(id.clone()).or_default();
        cascade.queue_for_settling(id, &mut self.to_settle);
        cascade
    }

    pub(super) fn record_run_started(&mut self, lineage: &Lineage, run: RunKey) {
        self.stand_ins.add_from_lineage(lineage);
        lineage.for_each_cascade(|id| {
            let cascade = self.cascades.entry(id.clone()).or_default();
            if cascade.runs.len() > 2 * cascade.active + MAX_STALE_KEYS
                || cascade.runs.len() == cascade.runs.inline_size()
            {
                cascade.runs.retain(|run| self.running.contains_key(*run));
            }
            cascade.runs.push(run);
            cascade.active += 1;
            cascade.queue_for_settling(id, &mut self.to_settle);
        });
    }

    pub(super) fn record_input_held(&mut self, lineage: &Lineage, held: HeldKey, timed: bool) {
        self.stand_ins.add_from_lineage(lineage);
        let mut counted = self.counts_as_waiting(&self.held[held]);
        lineage.for_each_cascade(|id| {
            let cascade = self.cascades.entry(id.clone()).or_default();
            // Only in its own cascade, which is the first.
            cascade.counted += usize::from(std::mem::take(&mut counted));
            if cascade.held.len() > 2 * cascade.waiting + MAX_STALE_KEYS {
                cascade.held.retain(|held| self.held.contains_key(*held));
            }
            // An uncorrelated publish is the oldest of its cascade, however late it is held.
            if self.held[held].input.is_uncorrelated {
                cascade.held.push_front(held)
            } else {
                cascade.held.push_back(held)
            }
            cascade.waiting += 1;
            cascade.timed += usize::from(timed);
            cascade.queue_for_settling(id, &mut self.to_settle);
        });
    }

    pub(super) fn record_run_ended(&mut self, lineage: &Lineage, run: RunKey) {
        self.update_cascades(lineage, |cascade| {
            cascade.active -= 1;
            if let Some(extras) = &mut cascade.extras {
                extras.suspended.remove(&run);
            }
        });
    }

    pub(super) fn record_input_released(&mut self, lineage: &Lineage, timed: bool, mut counted: bool) {
        self.update_cascades(lineage, |cascade| {
            cascade.counted -= usize::from(std::mem::take(&mut counted));
            cascade.waiting -= 1;
            cascade.timed -= usize::from(timed);
        });
    }

    fn update_cascades(&mut self, lineage: &Lineage, mut change: impl FnMut(&mut Cascade<T>)) {
        lineage.for_each_cascade(|id| {
            if let Some(cascade) = self.cascades.get_mut(id) {
                change(cascade);
                cascade.queue_for_settling(id, &mut self.to_settle);
            }
        });
    }

    /// Reports a cascade that has settled, and forgets or parks it. This waits for the end of the step, because
    /// until then a cascade without runs may just be between two.
    pub(super) fn settle(&mut self, id: CorrelationId) {
        // Nothing but its own runs could fill the batches of an isolated cascade.
        if self.plan.limits.is_isolated && !id.is_call() && self.active_runs(&id) == 0 {
            while self.active_runs(&id) == 0 && self.flush_most_upstream(self.batches_of(&id)) {}
        }
        if self.plan.has_choice && self.cascades.get(&id).is_some_and(|cascade| cascade.active == 0) {
            self.drop_late_offers(&id);
        }
        if id.is_call() && self.advance_call(&id) {
            return self.to_settle.push(id);
        }
        if let Some(changed) = &mut self.changed {
            changed.insert(id.clone());
        }
        let Some(cascade) = self.cascades.get_mut(&id) else { return };
        cascade.awaits_settling = false;
        let is_settled = cascade.working() + cascade.timed == 0;
        let has_runs = cascade.active > 0;
        let remembers_a_failure = cascade.remembers_a_failure();
        let is_empty = cascade.waiting == 0 && !remembers_a_failure;
        let inputs = if self.replays_format_3 { cascade.waiting } else { cascade.counted };
        if cascade.extras.is_some() {
            self.unpark(&id);
        }
        if !is_settled {
            return;
        }
        let is_stand_in = self.stand_ins.is_stand_in(&id);
        if is_stand_in {
            self.release_spared(&id);
        }
        if has_runs || (!is_empty && id.is_call()) {
            // Runs wait here or for this call, and retention must leave them all that they need.
        } else if is_empty && !self.stand_ins.is_member(&id) {
            // A member stays, so that its cancellation and its loop counts last while its stand-in has work.
            if let Some(extras) = self.cascades.remove(&id).and_then(|cascade| cascade.extras) {
                self.drop_collectors(extras.collectors);
            }
            if self.plan.has_choice {
                self.drop_choices(&id);
            }
            if is_stand_in {
                self.forget_stand_in(&id);
            }
        } else if !is_empty && self.plan.limits.max_waiting.is_some() {
            self.park(&id, inputs.max(usize::from(remembers_a_failure)));
        }
        self.effects.push_back(if is_stand_in { Effect::StandInSettled(id) } else { Effect::Settled(id) });
    }

    fn forget_stand_in(&mut self, id: &CorrelationId) {
        for member in self.stand_ins.forget(id, |id| self.cascades.contains_key(id)) {
            // Queues the member for `settle`, which may now forget it.
            self.cascade_mut(&member);
        }
    }
}
