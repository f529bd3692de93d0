//! Keeps the inputs that wait. Each is held in exactly one location, and leaves by `release`, `expire` or `evict`.

use std::sync::Arc;

use smallvec::SmallVec;

use super::batch::BatchKey;
use super::choice::{Choosing, Racer};
use super::collect_sources::SourceHandle;
use super::pairing::PoolScope;
use super::{AgentId, ArtifactRef, Board, BoardTimer, Effect, GateId, Input, Inputs, Seq, TimerKey, tenant_of};
use crate::ExpiryReason;
use crate::base::clock::Time;
use crate::data::lineage::Lineage;

slotmap::new_key_type! {
    pub(super) struct HeldKey;
    pub(super) struct GroupKey;
}

#[derive(Clone)]
pub(super) struct HeldInput<T> {
    pub(super) input: Input<T>,
    pub(super) location: Location,
    pub(super) timer: Option<TimerKey>,
    /// The armed groups downstream that wait until a publish completes this input's group.
    pub(super) watchers: Vec<GroupKey>,
}

/// Where a held input waits.
#[derive(Clone)]
pub(super) enum Location {
    /// The input may not enter its gate before `end`.
    Embargo { source: SourceHandle, end: Time },
    /// The input lacks partners.
    Pool(PoolScope),
    /// The input has its partners, and they wait together.
    Group(GroupKey),
    /// The input has its partners, and they wait for a `maybe(..)` or a `first(..)`.
    Choosing(GroupKey),
    /// A `maybe(..)` or a `first(..)` has accepted the input, and no group has taken it yet.
    Offered(PoolScope),
    /// An `all(..)` has accepted the input, and no firing has collected it yet.
    Collectable,
    /// An uncorrelated publish that waits on another board, recorded here for this board's `all(..)` gates.
    #[cfg_attr(not(feature = "cluster"), expect(dead_code))]
    Elsewhere,
}

/// Paired inputs that wait in a batch, for offers, or at an armed `all` gate.
#[derive(Clone)]
pub(super) struct HeldGroup {
    pub(super) inputs: SmallVec<[HeldKey; 2]>,
    pub(super) gate: GateId,
    pub(super) tenant: Option<Arc<str>>,
    pub(super) state: GroupState,
    /// The upstream gate whose outside publish this armed group waits for.
    pub(super) watched_gate: Option<GateId>,
}

#[derive(Clone)]
pub(super) enum GroupState {
    /// In this batch, under this sequence number.
    Batched(BatchKey, Seq),
    /// Waiting for a `maybe(..)` or a `first(..)`.
    Choosing(Choosing),
    /// Waiting until its `all(..)` is complete.
    Armed { lineage: Arc<Lineage>, source: SourceHandle },
    /// The group will not fire unless the failed upstream run of `agent` is retried.
    Blocked { agent: AgentId, lineage: Arc<Lineage>, source: SourceHandle },
}

impl<T: ArtifactRef> Board<T> {
    pub(super) fn hold(&mut self, input: Input<T>, location: Location) -> HeldKey {
        let timed = self.is_timed(&input, &location);
        let lineage = input.artifact.lineage().clone();
        let key = self.held.insert(HeldInput { input, location, timer: None, watchers: Vec::new() });
        self.record_input_held(&lineage, key, timed);
        if self.plan.has_race {
            self.add_racer(self.held[key].input.gate_match.gate, &lineage, Racer::Input(key));
        }
        key
    }

    pub(super) fn set_held_timer(&mut self, held: HeldKey, at: Time, timer: BoardTimer) {
        self.held[held].timer = Some(self.set_timer(at, timer));
    }

    pub(super) fn hold_group(&mut self, inputs: Inputs<T>, state: GroupState) -> GroupKey {
        let gate = inputs[0].gate_match.gate;
        let tenant = tenant_of(&inputs);
        let location = if let GroupState::Choosing(_) = state { Location::Choosing } else { Location::Group };
        let group = HeldGroup { inputs: SmallVec::new(), gate, tenant, state, watched_gate: None };
        let group = self.groups.insert(group);
        self.groups[group].inputs = inputs.into_iter().map(|input| self.hold(input, location(group))).collect();
        group
    }

    /// Takes an input out to use it. `None` if it has already left.
    pub(super) fn release(&mut self, key: HeldKey) -> Option<Input<T>> {
        let held = self.held.remove(key)?;
        let counted = self.counts_as_waiting(&held);
        let HeldInput { input, location, timer, watchers } = held;
        for group in watchers {
            self.recheck_watcher(group);
        }
        self.clear_timer(timer);
        self.record_input_released(input.artifact.lineage(), self.is_timed(&input, &location), counted);
        match location {
            Location::Embargo { source, .. } => self.remove_source(source, input.artifact.lineage(), false),
            Location::Pool(scope) => self.leave_pool(input.gate_match.gate, input.gate_match.slot, input.seq, scope),
            Location::Offered(scope) => {
                self.withdraw_offer(input.gate_match.gate, input.gate_match.slot, input.seq, &scope)
            }
            Location::Group(_) | Location::Choosing(_) | Location::Collectable | Location::Elsewhere => {}
        }
        Some(input)
    }

    pub(super) fn release_group(&mut self, key: GroupKey) -> Inputs<T> {
        let Some(group) = self.groups.remove(key) else { return Inputs::new() };
        match group.state {
            GroupState::Batched(batch, seq) => self.leave_batch(&batch, seq),
            GroupState::Choosing(state) => self.leave_choice(group.gate, state),
            GroupState::Armed { lineage, source } => self.remove_source(source, &lineage, false),
            GroupState::Blocked { .. } => {}
        }
        group.inputs.into_iter().filter_map(|key| self.release(key)).collect()
    }

    /// Takes an input out for good. Its partners, if it had any, are added to `partners` for `deliver_again`.
    pub(super) fn evict(&mut self, key: HeldKey, partners: &mut Inputs<T>) -> Option<Input<T>> {
        let location = &self.held.get(key)?.location;
        let group = if let Location::Group(group) | Location::Choosing(group) = location { Some(*group) } else { None };
        let is_collectable = matches!(location, Location::Collectable);
        let input = self.release(key)?;
        self.wake_deferred(input.artifact.lineage(), None);
        if is_collectable {
            self.remove_collectable(&input);
        }
        if let Some(group) = group {
            partners.extend(self.release_group(group));
        }
        Some(input)
    }

    /// Lets inputs that lost a partner look for new ones, oldest first, unless they are cancelled too.
    pub(super) fn deliver_again(&mut self, mut partners: Inputs<T>) {
        partners.sort_unstable_by_key(|partner| (partner.seq, partner.gate_match.gate));
        for partner in partners {
            if self.is_cancelled(partner.artifact.lineage()) {
                self.drop_input(&partner)
            } else {
                self.deliver(partner)
            }
        }
    }

    /// Evicts an input and reports it as expired. An input that waits on another board is reported there.
    pub(super) fn expire(&mut self, key: HeldKey, reason: ExpiryReason) {
        let mut partners = Inputs::new();
        let is_here = self.held.get(key).is_some_and(|held| !matches!(held.location, Location::Elsewhere));
        if let Some(Input { artifact, gate_match, .. }) = self.evict(key, &mut partners).filter(|_| is_here) {
            self.deliver_again(partners);
            self.effects.push_back(Effect::Expired { gate: gate_match.gate, artifact, reason, candidates: Vec::new() });
        }
    }

    /// Whether a timer will move this input on, so that its cascade has not settled.
    fn is_timed(&self, input: &Input<T>, location: &Location) -> bool {
        match location {
            Location::Embargo { .. } => true,
            Location::Group(_) => {
                self.plan.gates[input.gate_match.gate].spec.batch.is_some_and(|batch| batch.timeout.is_some())
            }
            Location::Choosing(_) => self.plan.gates[input.gate_match.gate].spec.deadline.is_some(),
            Location::Pool(_) | Location::Offered(_) | Location::Collectable | Location::Elsewhere => false,
        }
    }
}
