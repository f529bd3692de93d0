//! Holds a group until it has its offers, none can come, or its deadline has passed.
//!
//! Like an armed group of an `all(..)`, it watches one source that fits its branch, and looks for another when that
//! ends. A source that fails has ended like any other.

use std::sync::Arc;

use crate::base::clock::Time;
use crate::board::collect_sources::{SourceHandle, UpstreamWork};
use crate::board::indexed_queue::QueueEntry;
use crate::board::lineage::SideRole;
use crate::board::pairing::PoolScope;
use crate::board::waiting_inputs::{GroupKey, GroupState, Location};
use crate::board::{ArtifactRef, Board, BoardTimer, GateId, Input, Inputs, Plan, Seq, TimerKey};
use crate::data::lineage::Lineage;
use crate::data::report::WaitReason;
use crate::spec::Take;

/// What the board keeps of a group that waits for offers.
#[derive(Clone)]
pub(in crate::board) struct Choosing {
    pub(in crate::board) seq: Seq,
    pub(in crate::board) scope: PoolScope,
    /// That of the required inputs alone.
    pub(in crate::board) lineage: Arc<Lineage>,
    /// `None` if the gates downstream do not wait for the group, because it lacks what an agent makes.
    pub(in crate::board) source: Option<SourceHandle>,
    pub(in crate::board) deadline: Option<TimerKey>,
}

impl UpstreamWork {
    /// The gate and the slot of each `maybe(..)` that must wait for this work.
    fn feeds_choices(self, plan: &Plan) -> Vec<(GateId, usize)> {
        let planned = &plan.gates[self.gate()];
        let mut feeds = Vec::new();
        for feed in &plan.agents[planned.agent].feeds_choices {
            // A group that waited for itself, or for the failure of one that waits for it, would wait for ever.
            if !matches!(self, Self::Armed(gate) if gate == feed.gate || feed.is_through_failure) {
                feeds.push((feed.gate, feed.slot));
            }
        }
        if let Self::Input(gate, slot) = self
            && planned.pairs_by_lineage
            && planned.spec.slots[slot].take == Take::Maybe
            && !feeds.contains(&(gate, slot))
        {
            feeds.push((gate, slot));
        }
        feeds
    }
}

impl<T: ArtifactRef> Board<T> {
    /// Holds a group of required inputs, and gives it the offers that are there already.
    pub(in crate::board) fn begin_choice(&mut self, inputs: Inputs<T>) {
        let gate = inputs[0].gate_match.gate;
        let planned = &self.plan.gates[gate];
        // Counted from the inputs' own times, so that a restart comes to the same deadline.
        let paired_at = inputs.iter().filter_map(|input| input.artifact.available_at()).max();
        let due = planned.spec.deadline.map(|wait| paired_at.map_or(self.now, |at| at.min(self.now)).after(wait));
        let lacks_an_output = |slot: usize| planned.spec.slots[slot].take == Take::First && planned.shares_offers(slot);
        let is_source = !planned.choice_slots().any(lacks_an_output);

        let scope = self.scope_of(&inputs[0]);
        let lineage = self.merged_lineage(&inputs, &[]);
        let source = is_source.then(|| self.add_source(UpstreamWork::Armed(gate), &lineage));
        let seq = self.next_seq();
        let state = Choosing { seq, scope: scope.clone(), lineage: lineage.clone(), source, deadline: None };
        let key = self.hold_group(inputs, GroupState::Choosing(state));
        let deadline = due.map(|due| self.set_timer(due, BoardTimer::Deadline(key)));
        if let GroupState::Choosing(state) = &mut self.groups[key].state {
            state.deadline = deadline;
        }
        for slot in self.plan.gates[gate].choice_slots() {
            let tenant = self.groups[key].tenant.clone();
            let entry =
                QueueEntry { seq, lineage: scope.indexed(&lineage), role: SideRole::Descendant, tenant, value: key };
            self.choice_mut(gate, &scope).slots[slot].groups.insert(entry);
        }
        self.to_recheck.push_back(key);
        for slot in self.plan.gates[gate].choice_slots() {
            self.look_for_offer(key, slot);
        }
    }

    /// `None` if the group has left.
    pub(super) fn choosing(&self, key: GroupKey) -> Option<&Choosing> {
        match &self.groups.get(key)?.state {
            GroupState::Choosing(state) => Some(state),
            _ => None,
        }
    }

    pub(super) fn inputs_of(&self, key: GroupKey) -> impl Iterator<Item = &Input<T>> {
        self.groups[key].inputs.iter().map(|&held| &self.held[held].input)
    }

    /// The slots for which a group has yet to get an offer.
    pub(super) fn vacant_slots(&self, key: GroupKey) -> impl Iterator<Item = usize> {
        let slots = self.plan.gates[self.groups[key].gate].choice_slots();
        slots.filter(move |&slot| self.inputs_of(key).all(|input| input.gate_match.slot != slot))
    }

    /// Adds an offer to a group, which moves on if it now lacks none.
    pub(super) fn add_to_group(&mut self, key: GroupKey, offer: Input<T>) {
        let Some(Choosing { seq, scope, .. }) = self.choosing(key).cloned() else { return };
        let gate = offer.gate_match.gate;
        self.choice_mut(gate, &scope).slots[offer.gate_match.slot].groups.remove(seq);
        self.forget_if_vacant(gate, &scope);
        let group = &mut self.groups[key];
        group.tenant = group.tenant.take().or_else(|| offer.gate_match.tenant().cloned());
        let held = self.hold(offer, Location::Choosing(key));
        self.groups[key].inputs.push(held);
        if self.vacant_slots(key).next().is_none() { self.end_choice(key) } else { self.to_recheck.push_back(key) }
    }

    /// Moves a group on if none of the offers that it lacks can come.
    pub(in crate::board) fn recheck_choice(&mut self, key: GroupKey) {
        self.groups[key].watched_gate = None;
        let vacant: Vec<_> = self.vacant_slots(key).collect();
        if !vacant.into_iter().any(|slot| self.watch_for_offer(key, slot)) {
            self.end_choice(key);
        }
    }

    /// Returns whether an offer may still come, and then sees to it that the group hears when that changes.
    fn watch_for_offer(&mut self, key: GroupKey, slot: usize) -> bool {
        let gate = self.groups[key].gate;
        let planned = &self.plan.gates[gate];
        let waits_until_deadline = planned.spec.deadline.is_some() && planned.slots[slot].is_unannounced;
        if waits_until_deadline || planned.spec.slots[slot].take == Take::First {
            return true;
        }
        let Some(Choosing { scope, lineage, .. }) = self.choosing(key).cloned() else { return true };
        let tenant = self.groups[key].tenant.clone();
        let fit = scope.fit(&lineage, SideRole::Descendant, tenant.as_deref());
        let sources = &mut self.choice_mut(gate, &scope).slots[slot].sources;
        let awaited = sources.newest_fitting(&fit).map(|source| source.seq);
        if let Some(watchers) = awaited.and_then(|seq| sources.get_mut(seq)) {
            watchers.push(key);
            return true;
        }
        self.watch_gate_awaiting_publish(key, Some(slot), &lineage, &fit)
    }

    pub(in crate::board) fn pass_deadline(&mut self, key: GroupKey) {
        if self.choosing(key).is_some() {
            for slot in Vec::from_iter(self.vacant_slots(key)) {
                self.settle_answers(key, slot);
            }
            self.end_choice(key);
        }
    }

    /// Passes a group on with the offers that it has: to its `all(..)`, or to a run.
    fn end_choice(&mut self, key: GroupKey) {
        if self.choosing(key).is_none() {
            return;
        }
        let mut inputs = self.release_group(key);
        inputs.sort_unstable_by_key(|input| (input.gate_match.slot, input.seq));
        self.record_choice(&inputs);
        if self.plan.gates[inputs[0].gate_match.gate].has_collector { self.arm(inputs) } else { self.start(inputs) }
    }

    /// Removes all that refers to a group that leaves.
    pub(in crate::board) fn leave_choice(&mut self, gate: GateId, state: Choosing) {
        let Choosing { seq, scope, lineage, source, deadline } = state;
        self.clear_timer(deadline);
        for slot in &mut self.choice_mut(gate, &scope).slots {
            slot.groups.remove(seq);
        }
        self.forget_if_vacant(gate, &scope);
        if let Some(source) = source {
            self.remove_source(source, &lineage, false);
        }
    }

    /// Makes each `maybe(..)` downstream of some work wait for it.
    #[inline(never)]
    pub(in crate::board) fn add_choice_source(&mut self, seq: Seq, work: UpstreamWork, lineage: &Arc<Lineage>) {
        let scope = PoolScope::Cascade(lineage.cascade.clone());
        for (gate, slot) in work.feeds_choices(&self.plan) {
            let lineage = (!self.plan.gates[gate].awaits_every_branch).then(|| lineage.clone());
            let source = QueueEntry { seq, lineage, role: work.role(), tenant: None, value: Vec::new() };
            self.choice_mut(gate, &scope).slots[slot].sources.insert(source);
        }
    }

    /// Queues the groups that watched this work for a check.
    #[inline(never)]
    pub(in crate::board) fn end_choice_source(&mut self, seq: Seq, work: UpstreamWork, lineage: &Lineage) {
        let scope = PoolScope::Cascade(lineage.cascade.clone());
        for (gate, slot) in work.feeds_choices(&self.plan) {
            let source = self.choice_mut(gate, &scope).slots[slot].sources.remove(seq);
            self.to_recheck.extend(source.into_iter().flat_map(|source| source.value));
        }
    }

    /// What a report says of a group that waits for offers.
    pub(in crate::board) fn wait_for_offers(&self, key: GroupKey) -> WaitReason {
        let group = &self.groups[key];
        let slots = self.plan.gates[group.gate].spec.slots;
        let types = self.vacant_slots(key).map(|slot| (slots[slot].info.name, 1)).collect();
        if slots.iter().any(|slot| slot.take == Take::First) {
            return WaitReason::Lacks { types, in_another_cascade: false };
        }
        let deadline: Option<Time> = self.choosing(key).and_then(|state| Some(state.deadline?.0));
        let asking = group.watched_gate.map(|gate| self.plan.gates[gate].agent);
        WaitReason::Optional { types, deadline, asking }
    }
}
