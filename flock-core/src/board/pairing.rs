//! Finds an input's partners: the oldest that its cascade, branch, key and tenant allow.

use std::collections::hash_map::Entry as MapEntry;

use smallvec::SmallVec;

use super::ambiguity::is_checked_publish;
use super::indexed_queue::{IndexedQueue, QueueEntry};
use super::partner_search::{PartnerSearch, Rounds};
use super::plan::GatePlan;
use super::waiting_inputs::{HeldKey, Location};
use super::{ArtifactRef, Board, GateId, GateMatch, Input, Inputs, MatchOutcome, Seq};
use crate::CorrelationId;
use crate::data::key::JoinKey;
use crate::spec::Pairing;

/// Identifies one of a gate's pools. Only inputs of one pool can pair.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum PoolScope {
    Cascade(CorrelationId),
    /// The key of a `join`.
    Key(JoinKey),
    /// The key of a `join`, or the empty key for `scope = global`, within an isolated cascade.
    Within(Box<(CorrelationId, JoinKey)>),
    /// The one pool for `scope = global`, or for the uncorrelated publishes at a gate that pairs those.
    Shared,
}

impl<T: ArtifactRef> Input<T> {
    /// The pool of this input's own cascade.
    pub(super) fn cascade_scope(&self) -> PoolScope {
        PoolScope::Cascade(self.artifact.lineage().cascade.clone())
    }
}

/// The inputs that wait in one scope, by slot.
pub(super) type Pool = SmallVec<[IndexedQueue<HeldKey>; 2]>;

impl GatePlan {
    pub(super) fn empty_pool(&self) -> Pool {
        self.slots.iter().map(|_| IndexedQueue::default()).collect()
    }
}

impl<T: ArtifactRef> Board<T> {
    /// Returns the group that `input` completes, in declared order. If there is none, holds the input.
    pub(super) fn pair(&mut self, input: Input<T>) -> Option<Inputs<T>> {
        let gate = input.gate_match.gate;
        let GatePlan { spec, pairs_uncorrelated, pairs_by_lineage, .. } = self.plan.gates[gate];
        let isolated = self.isolating_cascade(&input);
        let scope = match (input.gate_match.outcome(), &isolated) {
            (MatchOutcome::Keyed(key), None) => PoolScope::Key(key.clone()),
            (MatchOutcome::Keyed(key), Some(id)) => PoolScope::Within(Box::new((id.clone(), key.clone()))),
            (_, Some(id)) if spec.pairing == Pairing::Global => {
                PoolScope::Within(Box::new((id.clone(), JoinKey::default())))
            }
            _ if spec.pairing == Pairing::Global || (pairs_uncorrelated && input.is_uncorrelated) => PoolScope::Shared,
            _ => input.cascade_scope(),
        };
        // An uncorrelated publish also pairs within its own cascade, so it moves to that pool during this search.
        let mut root = None;
        if pairs_uncorrelated && !input.is_uncorrelated {
            self.prune_released(&input.artifact.lineage().cascade);
            root = self.uncorrelated_root(gate, &input.artifact.lineage().cascade);
        }
        if let Some(root) = root {
            self.move_to_pool(root, scope.clone());
        }

        // After an embargo, other inputs of an uncorrelated publish's cascade may have arrived before it.
        let own_scope = (pairs_uncorrelated && input.is_uncorrelated).then(|| input.cascade_scope());
        let search = |scope: &PoolScope| self.partners(&input, scope, Rounds::Same);
        let partners = own_scope.as_ref().and_then(search).or_else(|| search(&scope));
        let may_defer = pairs_by_lineage && !pairs_uncorrelated;
        let must_defer = may_defer
            && match &partners {
                Some(partners) => self.has_guess(&input, partners),
                None => is_checked_publish(&input.artifact) || self.partners_across_rounds(&input, &scope).is_some(),
            };
        let (group, held) = match partners {
            Some(partners) if !must_defer => (Some(self.take_group(input, &partners)), None),
            _ => {
                let held = self.hold(input, Location::Pool(scope.clone()));
                self.enter_pool(held, scope);
                if must_defer {
                    self.defer(held);
                }
                (None, Some(held))
            }
        };
        if let Some(root) = root {
            self.move_to_pool(root, PoolScope::Shared);
        }
        if let Pairing::Join(window) = spec.pairing {
            self.advance_window(gate, isolated.as_ref(), window, held);
        }
        group
    }

    /// The oldest inputs of one pool that complete a group with `input`.
    pub(super) fn partners(
        &self,
        input: &Input<T>,
        scope: &PoolScope,
        rounds: Rounds,
    ) -> Option<SmallVec<[HeldKey; 4]>> {
        let GateMatch { gate, slot, .. } = input.gate_match;
        let pool = self.pools.get(&(gate, scope.clone()))?;
        let lineage =
            matches!(scope, PoolScope::Cascade(_)).then(|| self.plan.lineage_in_slot(gate, slot, &input.artifact));
        let admits = self.reply_check(input);
        let lineage = lineage.as_ref().map(|lineage| &***lineage);
        PartnerSearch::new(self.plan.gates[gate].spec, pool, input, lineage, rounds, &admits).partners()
    }

    /// Like [`partners`](Self::partners), but lets an input that begins a round of a loop pair with the round before.
    pub(super) fn partners_across_rounds(&self, input: &Input<T>, scope: &PoolScope) -> Option<SmallVec<[HeldKey; 4]>> {
        if !input.artifact.lineage().branches.have_entered_a_loop() {
            return None;
        }
        self.partners(input, scope, Rounds::Adjacent)
    }

    /// Releases `partners`, and returns them with `input` in declared order.
    pub(super) fn take_group(&mut self, input: Input<T>, partners: &[HeldKey]) -> Inputs<T> {
        let mut group = Inputs::new();
        for &held in partners {
            if let Some(partner) = self.release(held) {
                group.push(partner);
            }
        }
        group.push(input);
        group.sort_unstable_by_key(|input| (input.gate_match.slot, input.seq));
        group
    }

    /// The uncorrelated publish that began a cascade, if it lacks partners at this gate.
    pub(super) fn uncorrelated_root(&self, gate: GateId, cascade: &CorrelationId) -> Option<HeldKey> {
        let held = self.cascades.get(cascade)?.held.iter().filter_map(|&key| Some((key, self.held.get(key)?)));
        // Uncorrelated publishes come first in a cascade's list.
        let mut roots = held.take_while(|(_, held)| held.input.is_uncorrelated);
        let lacks_partners = |location: &Location| matches!(location, Location::Pool(_) | Location::Elsewhere);
        let found = roots.find(|(_, held)| held.input.gate_match.gate == gate && lacks_partners(&held.location));
        found.map(|(key, _)| key)
    }

    /// Drops the stale keys at the front of a cascade's list, so that `uncorrelated_root` need not pass them again.
    pub(super) fn prune_released(&mut self, cascade: &CorrelationId) {
        if let Some(cascade) = self.cascades.get_mut(cascade) {
            while cascade.held.pop_front_if(|key| !self.held.contains_key(*key)).is_some() {}
        }
    }

    fn move_to_pool(&mut self, key: HeldKey, scope: PoolScope) {
        let Some(held) = self.held.get_mut(key).filter(|held| matches!(held.location, Location::Pool(_))) else {
            return;
        };
        if let Location::Pool(old) = std::mem::replace(&mut held.location, Location::Pool(scope.clone())) {
            let GateMatch { gate, slot, .. } = held.input.gate_match;
            let seq = held.input.seq;
            self.leave_pool(gate, slot, seq, old);
            self.enter_pool(key, scope);
        }
    }

    fn enter_pool(&mut self, key: HeldKey, scope: PoolScope) {
        let input @ Input { artifact, seq, gate_match, .. } = &self.held[key].input;
        let lineage = matches!(scope, PoolScope::Cascade(_))
            .then(|| self.plan.lineage_in_slot(gate_match.gate, gate_match.slot, artifact).into_owned());
        let entry =
            QueueEntry { seq: *seq, lineage, role: input.role(), tenant: gate_match.tenant().cloned(), value: key };
        let pool =
            self.pools.entry((gate_match.gate, scope)).or_insert_with(|| self.plan.gates[gate_match.gate].empty_pool());
        pool[gate_match.slot].insert(entry);
        self.pooled[gate_match.gate][gate_match.slot] += 1;
    }

    pub(super) fn leave_pool(&mut self, gate: GateId, slot: usize, seq: Seq, scope: PoolScope) {
        if let MapEntry::Occupied(mut pool) = self.pools.entry((gate, scope)) {
            pool.get_mut()[slot].remove(seq);
            self.pooled[gate][slot] -= 1;
            if pool.get().iter().all(IndexedQueue::is_empty) {
                pool.remove();
            }
        }
    }
}
