//! The gate rules, as a pure state machine: no I/O, no clock, no task, no user code.
//!
//! Gate matches, completions, cancellations and the time go in. [`Effect`]s and the next deadline come out. An accepted
//! input passes through up to three stages: `pairing` finds its partners, `batch` or `gather` may hold the group
//! back, and `runs` starts it. `waiting_inputs` keeps the books on whatever waits in between. `lineage` says which artifacts
//! belong together, and `answers` what a publish belongs to. `stored` has the forms in which Temporal keeps all of
//! this.

mod answers;
mod asking;
mod batch;
mod breaker;
mod cancel;
mod cascade;
mod descent;
mod gather;
mod lineage;
mod members;
mod pairing;
mod plan;
mod queue;
mod recovery;
mod replies;
mod restore;
mod runs;
mod search;
#[cfg(feature = "cluster")]
mod sharded;
mod slots;
mod stalls;
mod stand_ins;
#[cfg(feature = "cluster")]
pub(crate) mod stored;
#[cfg(test)]
mod tests;
mod undecided;
mod waiting_inputs;
pub(crate) mod when;
#[cfg(feature = "cluster")]
mod wiring_text;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use foldhash::HashMap;
use slotmap::SlotMap;
use smallvec::SmallVec;

pub(crate) use self::answers::Ambiguity;
use self::batch::Batch;
use self::cascade::{Cascade, Parked};
pub(crate) use self::lineage::Company;
use self::lineage::{Role, Side};
use self::pairing::{CountWindow, Pool, Scope};
pub(crate) use self::plan::{AgentId, GateId, Limits, Plan};
pub(crate) use self::recovery::InputUse;
pub(crate) use self::restore::RestoredInput;
use self::runs::Running;
pub(crate) use self::runs::{ForcedFailure, RunKey, Start};
#[cfg(feature = "cluster")]
pub(crate) use self::sharded::Destination;
pub(crate) use self::stalls::Stall;
pub(crate) use self::stand_ins::{CancelEffects, StandIns};
use self::undecided::Undecided;
use self::waiting_inputs::{Group, GroupKey, Held, HeldKey, Location};
#[cfg(feature = "cluster")]
pub(crate) use self::{batch::next_to_flush, runs::input_set};
use crate::base::clock::Time;
use crate::data::key::JoinKey;
use crate::data::lineage::Lineage;
use crate::{AnyArtifact, CorrelationId, ExpiryReason};

/// The order in which the board learned of things. It is never reused.
type Seq = u64;

/// All that the board knows of an artifact.
pub(crate) trait ArtifactRef: Clone {
    fn lineage(&self) -> &Arc<Lineage>;

    /// Tells this artifact from others, the same way in every process.
    fn fingerprint(&self) -> u64;
}

impl ArtifactRef for AnyArtifact {
    fn lineage(&self) -> &Arc<Lineage> {
        &self.header().lineage
    }

    fn fingerprint(&self) -> u64 {
        self.id().fingerprint()
    }
}

/// An artifact, with what matching found out about it.
#[derive(Clone)]
pub(crate) struct Arrival<T> {
    pub(crate) artifact: T,
    /// An outside publish that named no cascade.
    pub(crate) plain: bool,
    pub(crate) embargo: Option<Time>,
    pub(crate) matches: SmallVec<[GateMatch; 2]>,
}

/// One gate's interest in an artifact.
#[derive(Clone, Debug)]
pub(crate) struct GateMatch {
    pub(crate) gate: GateId,
    pub(crate) slot: usize,
    pub(crate) company: Company,
    /// Boxed, because gate matches are moved often and most have neither.
    details: Option<Box<(Option<Arc<str>>, MatchOutcome)>>,
}

impl GateMatch {
    pub(crate) fn new(gate: GateId, slot: usize, tenant: Option<Arc<str>>, outcome: MatchOutcome) -> Self {
        let is_plain = tenant.is_none() && matches!(outcome, MatchOutcome::Accepted);
        Self { gate, slot, company: Company::default(), details: (!is_plain).then(|| Box::new((tenant, outcome))) }
    }

    /// Set only for a `per_tenant` agent.
    pub(crate) fn tenant(&self) -> Option<&Arc<str>> {
        self.details.as_ref()?.0.as_ref()
    }

    pub(crate) fn outcome(&self) -> &MatchOutcome {
        self.details.as_ref().map_or(&MatchOutcome::Accepted, |details| &details.1)
    }
}

#[derive(Clone, Debug)]
pub(crate) enum MatchOutcome {
    Accepted,
    Keyed(JoinKey),
    /// A predicate or a join key gave no answer.
    Faulted(Box<str>),
}

/// What the driver of the board must do.
pub(crate) enum Effect<T> {
    Start(Start<T>),
    /// The board has forgotten this run, and must not hear of it again.
    Abort(RunKey),
    Expired {
        gate: GateId,
        artifact: T,
        reason: ExpiryReason,
        /// What an ambiguous publish could have paired with.
        candidates: Vec<T>,
    },
    /// A gate has let go of an input that it has no more use for, as after a cancellation.
    Dropped(GateId, T),
    /// Nothing more happens in this cascade unless something is published. Its stand-ins may go on.
    Settled(CorrelationId),
    StandInSettled(CorrelationId),
    /// It comes before the aborts and drops of its cancellation.
    CancelEffects(Box<CancelEffects>),
}

/// An artifact on its way through one gate.
#[derive(Clone)]
struct Input<T> {
    artifact: T,
    seq: Seq,
    plain: bool,
    gate_match: GateMatch,
}

impl<T: ArtifactRef> Input<T> {
    fn role(&self) -> Role {
        Role::of_input(&self.artifact.lineage().branches, self.artifact.fingerprint(), self.gate_match.company)
    }

    /// `lineage` is its own, once it has come through its slot.
    fn side<'a>(&self, lineage: &'a Lineage) -> Side<'a> {
        Side::new(&lineage.branches, self.role())
    }
}

type Inputs<T> = SmallVec<[Input<T>; 2]>;

type TimerKey = (Time, Seq);

enum Timer {
    EmbargoEnd(HeldKey),
    WindowEnd(HeldKey),
    BatchTimeout(batch::BatchKey),
    Retention(CorrelationId),
}

pub(crate) struct Board<T> {
    plan: Arc<Plan>,
    now: Time,
    last_seq: Seq,
    cascades: HashMap<CorrelationId, Cascade<T>>,
    /// Those of the unfinished work. On Temporal there are none, since only the store has their members.
    stand_ins: StandIns,
    running: SlotMap<RunKey, Running>,
    held: SlotMap<HeldKey, Held<T>>,
    groups: SlotMap<GroupKey, Group>,
    pools: HashMap<(GateId, Scope), Pool>,
    /// How many inputs wait in all the pools of each gate, by slot.
    pooled: Vec<Vec<usize>>,
    count_windows: HashMap<GateId, CountWindow>,
    batches: HashMap<batch::BatchKey, Batch>,
    timers: BTreeMap<TimerKey, Timer>,
    parked: Parked,
    undecided: HashMap<CorrelationId, Vec<Undecided>>,
    /// Those that need no look before a run has ended.
    awaiting_runs: HashMap<RunKey, Vec<(CorrelationId, Undecided)>>,
    to_decide: Vec<CorrelationId>,
    /// Armed `all` gates to look at, once everything that this step starts is known.
    to_recheck: VecDeque<GroupKey>,
    to_settle: Vec<CorrelationId>,
    effects: VecDeque<Effect<T>>,
    /// The cascades that have changed while they had no run, if the driver keeps a copy of them.
    changed: Option<BTreeSet<CorrelationId>>,
}

impl<T: ArtifactRef> Board<T> {
    pub(crate) fn new(plan: Arc<Plan>) -> Self {
        Self {
            pooled: plan.gates.iter().map(|gate| vec![0; gate.spec.slots.len()]).collect(),
            plan,
            now: Time::default(),
            last_seq: 0,
            cascades: HashMap::default(),
            stand_ins: StandIns::default(),
            running: SlotMap::default(),
            held: SlotMap::default(),
            groups: SlotMap::default(),
            pools: HashMap::default(),
            count_windows: HashMap::default(),
            batches: HashMap::default(),
            timers: BTreeMap::new(),
            parked: Parked::default(),
            undecided: HashMap::default(),
            awaiting_runs: HashMap::default(),
            to_decide: Vec::new(),
            to_recheck: VecDeque::new(),
            to_settle: Vec::new(),
            effects: VecDeque::new(),
            changed: None,
        }
    }

    pub(crate) fn publish(&mut self, now: Time, arrival: Arrival<T>) {
        self.step(now, |board| board.arrive(arrival));
    }

    /// Lands the outputs of a run and ends it, as one step.
    #[cfg(any(test, feature = "cluster"))]
    pub(crate) fn finish(
        &mut self,
        now: Time,
        run: RunKey,
        failed: bool,
        outputs: impl IntoIterator<Item = Arrival<T>>,
    ) {
        self.finish_deciding(now, run, failed, outputs, None);
    }

    /// Like [`finish`](Self::finish), with the `subject` of the run's answers at the gates whose `when(..)` now holds.
    pub(crate) fn finish_deciding(
        &mut self,
        now: Time,
        run: RunKey,
        failed: bool,
        outputs: impl IntoIterator<Item = Arrival<T>>,
        subject: Option<Arrival<T>>,
    ) {
        self.step(now, |board| {
            board.land(run, outputs);
            // A run on several cascades outlives the cancellation of its subject's.
            if let Some(subject) = subject {
                board.arrive_unless_cancelled(subject);
            }
            board.end_run(run, failed);
        });
    }

    pub(crate) fn cancel(&mut self, now: Time, cascade: &CorrelationId) {
        self.step(now, |board| board.cancel_cascade(cascade));
    }

    /// Starts the partial batches of one agent that no other partial batch feeds. False if there were none.
    pub(crate) fn flush(&mut self, now: Time) -> bool {
        self.step(now, |board| board.flush_most_upstream(board.batches.keys().cloned().collect()))
    }

    pub(crate) fn tick(&mut self, now: Time) {
        self.step(now, |_| ());
    }

    pub(crate) fn next_deadline(&self) -> Option<Time> {
        self.timers.first_key_value().map(|((at, _), _)| *at)
    }

    pub(crate) fn next_effect(&mut self) -> Option<Effect<T>> {
        self.effects.pop_front()
    }

    /// Fires what is due first, so that a late timer task changes no outcome.
    fn step<R>(&mut self, now: Time, change: impl FnOnce(&mut Self) -> R) -> R {
        while self.fire_next_due(now) {
            self.conclude();
        }
        self.now = self.now.max(now);
        let result = change(self);
        self.conclude();
        result
    }

    fn fire_next_due(&mut self, now: Time) -> bool {
        let Some(due) = self.timers.first_entry().filter(|timer| timer.key().0 <= now) else { return false };
        let ((at, _), timer) = due.remove_entry();
        self.now = self.now.max(at);
        self.fire(timer);
        true
    }

    fn conclude(&mut self) {
        loop {
            if let Some(cascade) = self.to_decide.pop() {
                self.decide_in(cascade);
            } else if let Some(group) = self.to_recheck.pop_front() {
                self.recheck(group);
            } else if let Some(cascade) = self.to_settle.pop() {
                self.settle(cascade);
            } else if !self.expire_one_beyond_retention() {
                return;
            }
        }
    }

    fn fire(&mut self, timer: Timer) {
        match timer {
            Timer::EmbargoEnd(held) => {
                if let Some(input) = self.release(held) {
                    self.wake_undecided(input.artifact.lineage(), None);
                    self.deliver(input);
                }
            }
            Timer::WindowEnd(held) => self.expire(held, ExpiryReason::JoinWindow),
            Timer::BatchTimeout(batch) => self.start_batch(&batch),
            Timer::Retention(cascade) => while self.expire_oldest_of(&cascade) {},
        }
    }

    fn arrive(&mut self, Arrival { artifact, plain, embargo, matches }: Arrival<T>) {
        let seq = self.next_seq();
        for gate_match in matches {
            self.admit(Input { artifact: artifact.clone(), seq, plain, gate_match }, embargo);
        }
    }

    #[inline]
    fn admit(&mut self, input: Input<T>, embargo: Option<Time>) {
        match embargo.filter(|end| *end > self.now) {
            Some(end) => {
                let source = self.add_source(input.upstream(), input.artifact.lineage());
                let held = self.hold(input, Location::Embargo { source, end });
                self.set_held_timer(held, end, Timer::EmbargoEnd(held));
            }
            None => self.deliver(input),
        }
    }

    fn drop_input(&mut self, input: &Input<T>) {
        self.effects.push_back(Effect::Dropped(input.gate_match.gate, input.artifact.clone()));
    }

    fn deliver(&mut self, input: Input<T>) {
        let gate = &self.plan.gates[input.gate_match.gate];
        if let MatchOutcome::Faulted(message) = input.gate_match.outcome() {
            let forced_failure = ForcedFailure::Fault(message.clone());
            self.start_forced_failure(input, forced_failure);
        } else if self.plan.collects(input.gate_match.gate, input.gate_match.slot) {
            self.add_collectable(input);
        } else if gate.group_size == 1 {
            if gate.spec.batch.is_none() && !gate.gathers {
                return self.start_with_collected(&[input], &[]);
            }
            self.grouped(Inputs::from_iter([input]));
        } else if let Some(group) = self.pair(input) {
            self.grouped(group);
        }
    }

    fn grouped(&mut self, group: Inputs<T>) {
        let gate = &self.plan.gates[group[0].gate_match.gate];
        if let Some(batch) = gate.spec.batch {
            self.add_to_batch(group, batch);
        } else if gate.gathers {
            self.arm(group);
        } else {
            self.start(group);
        }
    }

    /// The cascade that bounds what would otherwise reach across them.
    fn isolate(&self, input: &Input<T>) -> Option<CorrelationId> {
        self.plan.limits.is_isolated.then(|| input.artifact.lineage().cascade.clone())
    }

    fn next_seq(&mut self) -> Seq {
        self.last_seq += 1;
        self.last_seq
    }

    fn set_timer(&mut self, at: Time, timer: Timer) -> TimerKey {
        let key = (at, self.next_seq());
        self.timers.insert(key, timer);
        key
    }

    fn clear_timer(&mut self, key: Option<TimerKey>) {
        if let Some(key) = key {
            self.timers.remove(&key);
        }
    }
}

/// The tenant of a group, whose members have that one or none.
fn tenant_of<T>(inputs: &[Input<T>]) -> Option<Arc<str>> {
    inputs.iter().find_map(|input| input.gate_match.tenant().cloned())
}
