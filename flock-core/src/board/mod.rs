//! The gate rules, as a pure state machine: no I/O, no clock, no task, no user code.
//!
//! Gate matches, ends of runs, cancellations and the time go in. [`Effect`]s and the next deadline come out.
//!
//! | Job | Modules |
//! |---|---|
//! | What goes in and comes out | `arrival`, `effect`, `stalls`, `incomplete_groups` |
//! | What is worked out once from the wiring | `plan`, `slot_plan`, `workflows`, `wiring_text` |
//! | Running one step | `step`, `timers`, `delivery` |
//! | Finding an input's partners | `pairing`, `partner_search`, `indexed_queue`, `join_windows` |
//! | Pairing a publish with an agent's output | `ambiguity`, `replies`, `deferred_pairing` |
//! | Holding a group back | `batch`, and for `all(..)`: `collect`, `collect_sources`, `awaited_publishes`, `missing` |
//! | Waiting for a `maybe(..)` or a `first(..)` | `choice` |
//! | Starting and ending runs | `runs`, `suspension`, `calls`, `breaker`, `when` |
//! | Which artifacts belong together | `lineage`, `run_lineage`, `run_cascades` |
//! | Tracking unfinished work | `waiting_inputs`, `cascade`, `cancel`, `stand_ins` |
//! | Bounding what waits | `retention`, `losses` |
//! | Restarts and Temporal | `store_rules`, `restore`, `sharded`, `stored` |
//!
//! - An *input* is an artifact that one gate has accepted. It is *held* while it waits there.
//! - A *group* is the inputs that pair for one firing. A *pool* has the inputs that still lack partners.
//! - A *collector* is the state of an `all(..)` gate in one cascade. A group that waits there is *armed*.
//! - A *step* is one change to the board, with everything that follows from it.
//! - The *driver* calls the board and carries out its effects: the local runtime, or a Temporal workflow.
//! - *Format 1* is the first stored format, whose work continues by the rules that it began with.

mod ambiguity;
mod arrival;
mod awaited_publishes;
mod batch;
mod breaker;
mod calls;
mod cancel;
mod cascade;
mod choice;
mod collect;
mod collect_sources;
mod deferred_pairing;
mod delivery;
mod effect;
mod incomplete_groups;
mod indexed_queue;
mod join_windows;
mod lineage;
mod losses;
pub(crate) mod missing;
mod pairing;
mod partner_search;
mod plan;
mod replies;
mod restore;
mod retention;
mod run_cascades;
mod run_lineage;
mod runs;
#[cfg(feature = "cluster")]
mod sharded;
mod slot_plan;
mod stalls;
mod stand_ins;
mod step;
mod store_rules;
#[cfg(feature = "cluster")]
pub(crate) mod stored;
mod suspension;
#[cfg(test)]
mod tests;
mod timers;
mod waiting_inputs;
pub(crate) mod when;
#[cfg(feature = "cluster")]
mod wiring_text;
mod workflows;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use foldhash::HashMap;
use slotmap::SlotMap;

pub(crate) use self::ambiguity::Ambiguity;
pub(crate) use self::arrival::{Arrival, ArtifactRef, GateMatch, MatchOutcome};
use self::batch::{BatchKey, PartialBatch};
use self::calls::Calls;
use self::cascade::{Cascade, SettleQueue};
use self::choice::{Choice, Firing};
use self::deferred_pairing::DeferredInput;
use self::delivery::{Input, Inputs, tenant_of};
pub(crate) use self::effect::Effect;
pub(crate) use self::incomplete_groups::IncompleteGroup;
use self::join_windows::CountWindow;
pub(crate) use self::lineage::{BranchAssigner, PublishRoutes};
pub(crate) use self::losses::Loss;
use self::pairing::{Pool, PoolScope};
pub(crate) use self::plan::{AgentId, GateId, Limits, Plan};
pub(crate) use self::restore::RestoredInput;
use self::retention::ParkedCascades;
use self::runs::StartedRun;
pub(crate) use self::runs::{ForcedFailure, RunKey, Start};
#[cfg(feature = "cluster")]
pub(crate) use self::sharded::Destination;
pub(crate) use self::stalls::Stall;
pub(crate) use self::stand_ins::{CancelEffects, StandIns};
pub(crate) use self::store_rules::InputUse;
use self::timers::{BoardTimer, TimerKey};
use self::waiting_inputs::{GroupKey, HeldGroup, HeldInput, HeldKey};
pub(crate) use self::workflows::WorkflowAgents;
#[cfg(feature = "cluster")]
pub(crate) use self::{batch::next_to_flush, runs::input_set};
use crate::CorrelationId;
use crate::base::clock::Time;
use crate::data::lineage::Lineage;

/// A sequence number: the order in which the board learned of things. It starts at 1 and is never reused.
type Seq = u64;

/// The state of all gates and unfinished cascades. `T` is the driver's handle to an artifact.
pub(crate) struct Board<T> {
    plan: Arc<Plan>,
    now: Time,
    last_seq: Seq,
    cascades: HashMap<CorrelationId, Cascade<T>>,
    /// The stand-in cascades of unfinished work. Empty on Temporal, where only the store has their members.
    stand_ins: StandIns,
    running: SlotMap<RunKey, StartedRun>,
    calls: Calls,
    held: SlotMap<HeldKey, HeldInput<T>>,
    groups: SlotMap<GroupKey, HeldGroup>,
    pools: HashMap<(GateId, PoolScope), Pool>,
    /// How many inputs wait in all the pools of each gate, by slot.
    pooled: Vec<Vec<usize>>,
    /// What the gates with a `maybe(..)` or a `first(..)` keep, in each scope in the order of the gates.
    choices: HashMap<PoolScope, BTreeMap<GateId, Choice<T>>>,
    count_windows: HashMap<GateId, CountWindow>,
    batches: HashMap<BatchKey, PartialBatch>,
    timers: BTreeMap<TimerKey, BoardTimer>,
    parked: ParkedCascades,
    losses: BTreeSet<Loss>,
    /// Whether retention and retries follow the rules of format 3, which a history of that time needs to replay.
    replays_format_3: bool,
    /// Deferred inputs that any change in their cascade may resolve.
    deferred: HashMap<CorrelationId, Vec<DeferredInput>>,
    /// Deferred inputs that cannot be resolved before a given run has ended.
    deferred_by_run: HashMap<RunKey, Vec<(CorrelationId, DeferredInput)>>,
    /// The groups that have won a race in this step, each with its gate and lineage.
    to_stop: Vec<(GateId, Arc<Lineage>, Firing)>,
    /// Cascades whose deferred inputs are to be tried again at the end of this step.
    to_resolve: Vec<CorrelationId>,
    /// Armed groups to check at the end of this step, when all the runs that it starts are known.
    to_recheck: VecDeque<GroupKey>,
    /// Cascades that may have settled in this step.
    to_settle: SettleQueue,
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
            calls: Calls::default(),
            held: SlotMap::default(),
            groups: SlotMap::default(),
            pools: HashMap::default(),
            choices: HashMap::default(),
            count_windows: HashMap::default(),
            batches: HashMap::default(),
            timers: BTreeMap::new(),
            parked: ParkedCascades::default(),
            losses: BTreeSet::new(),
            replays_format_3: false,
            deferred: HashMap::default(),
            deferred_by_run: HashMap::default(),
            to_stop: Vec::new(),
            to_resolve: Vec::new(),
            to_recheck: VecDeque::new(),
            to_settle: SettleQueue::default(),
            effects: VecDeque::new(),
            changed: None,
        }
    }

    pub(crate) fn publish(&mut self, now: Time, arrival: &Arrival<T>) {
        self.step(now, |board| board.arrive(arrival));
    }

    /// Delivers the committed outputs of a run and ends the run, as one step.
    ///
    /// If the run decided something, its `subject` also goes to the gates whose `when(..)` now holds.
    pub(crate) fn finish(
        &mut self,
        now: Time,
        run: RunKey,
        failed: bool,
        outputs: &[Arrival<T>],
        subject: Option<&Arrival<T>>,
    ) {
        self.step(now, |board| {
            board.deliver_outputs(run, outputs);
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

    /// Starts the partial batches that no other partial batch feeds. Returns whether there were any.
    pub(crate) fn flush(&mut self, now: Time) -> bool {
        self.step(now, |board| board.flush_most_upstream(board.batches.keys().cloned().collect()))
    }

    /// Fires the timers that are due.
    pub(crate) fn tick(&mut self, now: Time) {
        self.step(now, |_| ());
    }

    /// When the driver must next call [`tick`](Self::tick).
    pub(crate) fn next_deadline(&self) -> Option<Time> {
        self.timers.first_key_value().map(|((at, _), _)| *at)
    }

    pub(crate) fn has_effects(&self) -> bool {
        !self.effects.is_empty()
    }

    #[inline]
    pub(crate) fn next_effect(&mut self) -> Option<Effect<T>> {
        self.effects.pop_front()
    }
}
