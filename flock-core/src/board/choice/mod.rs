//! `maybe(T)` and `first(T)`: slots that take one artifact, once the gate's required inputs have paired.
//!
//! - An *offer* is an artifact for such a slot. A group that has yet to get its offers is *choosing*.
//! - An agent's output is *shared*: it serves every group that it fits, so no group's inputs depend on which run ended
//!   first. An offer from outside, or at a `join`, serves one firing.
//!
//! | File | Job |
//! |---|---|
//! | `plan` | Works out which work may bring an offer, and which agents only serve a `first(..)` |
//! | `groups` | Holds a group until it has its offers, none can come, or its deadline has passed |
//! | `offers` | Gives an offer to the groups that it fits |
//! | `answers` | Does that for a publish, which must not guess among several groups |
//! | `late` | Lets go of the offers that no group will take |
//! | `races` | Stops the work that has lost at a `first(..)` |
//!
//! What the board's common path calls here is never inlined, so that a flock without these slots pays only for a test.

mod answers;
mod groups;
mod late;
mod offers;
mod plan;
mod races;

use std::collections::BTreeMap;
use std::sync::Arc;

use smallvec::SmallVec;

pub(super) use self::groups::Choosing;
pub(super) use self::late::Firing;
pub(super) use self::plan::FedChoice;
pub(super) use self::races::Racer;
use super::indexed_queue::{Fit, IndexedQueue};
use super::lineage::{Side, SideRole};
use super::pairing::PoolScope;
use super::waiting_inputs::{GroupKey, HeldKey};
use super::{ArtifactRef, Board, Effect, GateId, Input, MatchOutcome, Seq};
use crate::CorrelationId;
use crate::data::lineage::Lineage;

/// The state of one gate with a `maybe` or a `first`, in one cascade or under one key of its `join`.
pub(super) struct Choice<T> {
    /// By slot. Those of the other slots stay empty.
    pub(super) slots: Vec<ChoiceSlot<T>>,
    /// The groups that have fired, by which late offers and lost races are known.
    pub(super) firings: IndexedQueue<Firing>,
    /// The work that could only feed the gate's `first(..)`. May have stale keys.
    pub(super) racers: IndexedQueue<Racer>,
    /// The offers to let go of once no further group can come. May have stale keys.
    pub(super) late: BTreeMap<Seq, HeldKey>,
}

pub(super) struct ChoiceSlot<T> {
    /// A shared offer stays after a group has taken it, but is no longer held, and then has the null key.
    pub(super) offers: IndexedQueue<(T, HeldKey)>,
    /// The groups that lack an offer for this slot.
    pub(super) groups: IndexedQueue<GroupKey>,
    /// The unfinished work that may bring an offer to a `maybe`, each with the groups that watch it.
    pub(super) sources: IndexedQueue<Vec<GroupKey>>,
}

impl<T> Choice<T> {
    fn new(slots: usize) -> Self {
        let slot = |_| ChoiceSlot {
            offers: IndexedQueue::default(),
            groups: IndexedQueue::default(),
            sources: IndexedQueue::default(),
        };
        Self {
            slots: (0..slots).map(slot).collect(),
            firings: IndexedQueue::default(),
            racers: IndexedQueue::default(),
            late: BTreeMap::new(),
        }
    }
}

impl PoolScope {
    /// The lineage by which something is indexed in this scope. Branches do not count at a `join`.
    fn indexed(&self, lineage: &Arc<Lineage>) -> Option<Arc<Lineage>> {
        matches!(self, Self::Cascade(_)).then(|| lineage.clone())
    }

    /// Admits what may pair with something of this lineage and tenant.
    fn fit<'a>(&self, lineage: &'a Lineage, role: SideRole, tenant: Option<&'a str>) -> Fit<'a> {
        let side = matches!(self, Self::Cascade(_)).then(|| Side::new(&lineage.branches, role));
        Fit { sides: SmallVec::from_iter(side), tenant }
    }
}

impl<T: ArtifactRef> Board<T> {
    fn scope_of(&self, input: &Input<T>) -> PoolScope {
        match (input.gate_match.outcome(), self.isolating_cascade(input)) {
            (MatchOutcome::Keyed(key), None) => PoolScope::Key(key.clone()),
            (MatchOutcome::Keyed(key), Some(id)) => PoolScope::Within(Box::new((id, key.clone()))),
            _ => input.cascade_scope(),
        }
    }

    fn choice(&self, gate: GateId, scope: &PoolScope) -> Option<&Choice<T>> {
        self.choices.get(scope)?.get(&gate)
    }

    /// Creates the state if need be. That of a cascade ends with the cascade.
    fn choice_mut(&mut self, gate: GateId, scope: &PoolScope) -> &mut Choice<T> {
        if let PoolScope::Cascade(id) = scope {
            self.cascade_mut(id);
        }
        let slots = self.plan.gates[gate].spec.slots.len();
        self.choices.entry(scope.clone()).or_default().entry(gate).or_insert_with(|| Choice::new(slots))
    }

    /// Forgets the state under a key of a `join` once nothing waits there.
    fn forget_if_vacant(&mut self, gate: GateId, scope: &PoolScope) {
        let Some(gates) = self.choices.get_mut(scope).filter(|_| !matches!(scope, PoolScope::Cascade(_))) else {
            return;
        };
        let is_vacant = |slot: &ChoiceSlot<T>| slot.offers.is_empty() && slot.groups.is_empty();
        if gates.get(&gate).is_some_and(|choice| choice.slots.iter().all(is_vacant)) {
            gates.remove(&gate);
        }
        if gates.is_empty() {
            self.choices.remove(scope);
        }
    }

    /// Drops the shared offers of a cascade that has finished.
    #[inline(never)]
    pub(super) fn drop_choices(&mut self, cascade: &CorrelationId) {
        for (gate, choice) in self.choices.remove(&PoolScope::Cascade(cascade.clone())).unwrap_or_default() {
            for slot in &choice.slots {
                for offer in slot.offers.fitting(&Fit::default(), 0) {
                    self.effects.push_back(Effect::Dropped(gate, offer.value.0.clone()));
                }
            }
        }
    }
}
