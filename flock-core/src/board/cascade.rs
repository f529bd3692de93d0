//! What is unfinished in each cascade: its status, and when it is forgotten.

use std::collections::{BTreeMap, VecDeque};

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::gather::Gather;
use super::pairing::CountWindow;
use super::waiting_inputs::HeldKey;
use super::{AgentId, ArtifactRef, Board, Effect, GateId, RunKey, Seq, StandIns, Timer, TimerKey};
use crate::data::lineage::Lineage;
use crate::{CorrelationId, ExpiryReason};

/// How many keys of finished work a cascade's lists may carry before they are swept.
const SLACK: usize = 8;

pub(super) struct Cascade<T> {
    pub(super) active: usize,
    pub(super) waiting: usize,
    /// The part of `waiting` that time alone will move on.
    pub(super) timed: usize,
    /// These two lists may name work that has ended; a stale key finds nothing.
    pub(super) runs: SmallVec<[RunKey; 2]>,
    pub(super) held: VecDeque<HeldKey>,
    pub(super) cancelled: bool,
    pub(super) awaits_settling: bool,
    pub(super) extras: Option<Box<Extras<T>>>,
}

/// What most cascades never need.
pub(super) struct Extras<T> {
    pub(super) gathers: HashMap<GateId, Gather<T>>,
    pub(super) fired: HashSet<(AgentId, SmallVec<[u64; 2]>)>,
    /// By entry into a cycle.
    pub(super) iterations: HashMap<(u64, AgentId), u32>,
    /// The runs that `iterations` has counted.
    pub(super) fed_loops: HashSet<(AgentId, u64)>,
    /// If it is isolated.
    pub(super) count_windows: HashMap<GateId, CountWindow>,
    pub(super) parking: Option<Parking>,
}

/// The cascades that only a publish can move, oldest first. Only these are subject to retention.
#[derive(Default)]
pub(super) struct Parked {
    pub(super) cascades: BTreeMap<Seq, CorrelationId>,
    pub(super) weight: usize,
}

pub(super) struct Parking {
    pub(super) seq: Seq,
    pub(super) weight: usize,
    pub(super) timer: Option<TimerKey>,
}

impl<T> Default for Cascade<T> {
    fn default() -> Self {
        let (runs, held) = Default::default();
        Self { active: 0, waiting: 0, timed: 0, runs, held, cancelled: false, awaits_settling: false, extras: None }
    }
}

impl<T> Cascade<T> {
    pub(super) fn extras(&mut self) -> &mut Extras<T> {
        self.extras.get_or_insert_with(|| {
            let (gathers, fired, iterations, fed_loops, count_windows) = Default::default();
            Box::new(Extras { gathers, fired, iterations, fed_loops, count_windows, parking: None })
        })
    }

    /// A failure must go on blocking an `all` gate whose other input is published later.
    fn remembers_a_failure(&self) -> bool {
        !self.cancelled
            && self.extras.iter().flat_map(|extras| extras.gathers.values()).any(|gather| !gather.failures.is_empty())
    }

    fn note_change(&mut self, id: &CorrelationId, to_settle: &mut Vec<CorrelationId>) {
        let parked = self.extras.as_ref().is_some_and(|extras| extras.parking.is_some());
        if (self.active == 0 || parked) && !self.awaits_settling {
            self.awaits_settling = true;
            to_settle.push(id.clone());
        }
    }
}

impl<T: ArtifactRef> Board<T> {
    pub(crate) fn stand_ins(&self) -> &StandIns {
        &self.stand_ins
    }

    /// The books of a cascade, and those of its stand-ins.
    fn books_of<'a>(&'a self, id: &'a CorrelationId) -> impl Iterator<Item = (&'a CorrelationId, &'a Cascade<T>)> {
        self.stand_ins.with_stand_ins(id).into_iter().filter_map(|id| Some((id, self.cascades.get(id)?)))
    }

    pub(crate) fn active_runs(&self, id: &CorrelationId) -> usize {
        if self.stand_ins.is_member(id) {
            self.runs_of(id).len()
        } else {
            self.cascades.get(id).map_or(0, |cascade| cascade.active)
        }
    }

    /// The cascade itself or one of its stand-ins, if that has yet to settle.
    pub(crate) fn unsettled<'a>(&'a self, id: &'a CorrelationId) -> Option<&'a CorrelationId> {
        self.books_of(id).find(|(_, cascade)| cascade.active + cascade.timed > 0).map(|(id, _)| id)
    }

    pub(crate) fn is_settled(&self, id: &CorrelationId) -> bool {
        self.unsettled(id).is_none()
    }

    pub(crate) fn is_unfinished(&self, id: &CorrelationId) -> bool {
        self.cascades.contains_key(id) || self.stand_ins.is_member(id)
    }

    /// The runs of a cascade that have not ended.
    pub(crate) fn runs_of(&self, id: &CorrelationId) -> Vec<RunKey> {
        let mut seen = HashSet::default();
        let runs = self.books_of(id).flat_map(|(_, cascade)| &cascade.runs).copied();
        runs.filter(|run| self.running.contains_key(*run) && seen.insert(*run)).collect()
    }

    /// The inputs of a cascade, among which some may have left.
    pub(super) fn held_of(&self, id: &CorrelationId) -> Vec<HeldKey> {
        let mut seen = HashSet::default();
        self.books_of(id).flat_map(|(_, cascade)| &cascade.held).copied().filter(|key| seen.insert(*key)).collect()
    }

    pub(super) fn cascade_mut(&mut self, id: &CorrelationId) -> &mut Cascade<T> {
        let cascade = self.cascades.entry(id.clone()).or_default();
        cascade.note_change(id, &mut self.to_settle);
        cascade
    }

    pub(super) fn note_started(&mut self, lineage: &Lineage, run: RunKey) {
        self.stand_ins.learn(lineage);
        for id in lineage.cascades() {
            let cascade = self.cascades.entry(id.clone()).or_default();
            if cascade.runs.len() > 2 * cascade.active + SLACK || cascade.runs.len() == cascade.runs.inline_size() {
                cascade.runs.retain(|run| self.running.contains_key(*run));
            }
            cascade.runs.push(run);
            cascade.active += 1;
            cascade.note_change(id, &mut self.to_settle);
        }
    }

    pub(super) fn note_held(&mut self, lineage: &Lineage, held: HeldKey, timed: bool) {
        self.stand_ins.learn(lineage);
        for id in lineage.cascades() {
            let cascade = self.cascades.entry(id.clone()).or_default();
            if cascade.held.len() > 2 * cascade.waiting + SLACK {
                cascade.held.retain(|held| self.held.contains_key(*held));
            }
            // A plain publish is the oldest of its cascade, however late it is held.
            if self.held[held].input.plain {
                cascade.held.push_front(held)
            } else {
                cascade.held.push_back(held)
            }
            cascade.waiting += 1;
            cascade.timed += usize::from(timed);
            cascade.note_change(id, &mut self.to_settle);
        }
    }

    pub(super) fn note_ended(&mut self, lineage: &Lineage) {
        self.update(lineage, |cascade| cascade.active -= 1);
    }

    pub(super) fn note_released(&mut self, lineage: &Lineage, timed: bool) {
        self.update(lineage, |cascade| {
            cascade.waiting -= 1;
            cascade.timed -= usize::from(timed);
        });
    }

    fn update(&mut self, lineage: &Lineage, change: impl Fn(&mut Cascade<T>)) {
        for id in lineage.cascades() {
            if let Some(cascade) = self.cascades.get_mut(id) {
                change(cascade);
                cascade.note_change(id, &mut self.to_settle);
            }
        }
    }

    /// Runs at the end of a step, when a moment without runs is no longer just the gap between two.
    pub(super) fn settle(&mut self, id: CorrelationId) {
        // Nothing but its own runs could fill the batches of an isolated cascade.
        if self.plan.limits.is_isolated && self.active_runs(&id) == 0 {
            while self.active_runs(&id) == 0 && self.flush_most_upstream(self.batches_of(&id)) {}
        }
        if let Some(changed) = &mut self.changed {
            changed.insert(id.clone());
        }
        let Some(cascade) = self.cascades.get_mut(&id) else { return };
        cascade.awaits_settling = false;
        let (settled, weight) =
            (cascade.active + cascade.timed == 0, cascade.waiting.max(cascade.remembers_a_failure().into()));
        if let Some(parking) = cascade.extras.as_mut().and_then(|extras| extras.parking.take()) {
            self.parked.cascades.remove(&parking.seq);
            self.parked.weight -= parking.weight;
            self.clear_timer(parking.timer);
        }
        if !settled {
            return;
        }
        let is_stand_in = self.stand_ins.is_stand_in(&id);
        // A member stays, so that its cancellation and its laps are remembered while its stand-in has work.
        if weight == 0 && !self.stand_ins.is_member(&id) {
            if let Some(extras) = self.cascades.remove(&id).and_then(|cascade| cascade.extras) {
                self.drop_gathers(extras.gathers);
            }
            if is_stand_in {
                self.forget_stand_in(&id);
            }
        } else if weight > 0 && self.plan.limits.max_waiting.is_some() {
            self.park(&id, weight);
        }
        self.effects.push_back(if is_stand_in { Effect::StandInSettled(id) } else { Effect::Settled(id) });
    }

    fn forget_stand_in(&mut self, id: &CorrelationId) {
        for member in self.stand_ins.forget(id, |id| self.cascades.contains_key(id)) {
            self.cascade_mut(&member);
        }
    }

    fn park(&mut self, id: &CorrelationId, weight: usize) {
        let seq = self.next_seq();
        let timer =
            self.plan.limits.max_wait.map(|age| self.set_timer(self.now.after(age), Timer::Retention(id.clone())));
        self.parked.cascades.insert(seq, id.clone());
        self.parked.weight += weight;
        self.cascades.entry(id.clone()).or_default().extras().parking = Some(Parking { seq, weight, timer });
    }

    /// False if no more is waiting than retention allows.
    pub(super) fn expire_one_beyond_retention(&mut self) -> bool {
        let excess = self.plan.limits.max_waiting.is_some_and(|limit| self.parked.weight > limit);
        let Some(oldest) = self.parked.cascades.values().next().filter(|_| excess).cloned() else { return false };
        self.expire_oldest_of(&oldest);
        true
    }

    /// False if the cascade holds no input. It then forgets its failures, which lets it leave the board.
    pub(super) fn expire_oldest_of(&mut self, id: &CorrelationId) -> bool {
        let cascade = self.cascade_mut(id);
        let Some(oldest) = cascade.held.pop_front() else {
            if cascade.active == 0 {
                let gathers = std::mem::take(&mut cascade.extras().gathers);
                self.drop_gathers(gathers);
            }
            return false;
        };
        self.expire(oldest, ExpiryReason::Retention);
        true
    }
}
