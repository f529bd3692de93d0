//! Finds an input's partners: the oldest that its cascade, branch, key and tenant allow.

use std::collections::VecDeque;
use std::collections::hash_map::Entry as MapEntry;

use smallvec::SmallVec;

use super::answers::is_answer;
use super::plan::GatePlan;
use super::queue::{Entry, IndexedQueue};
use super::search::{Rounds, Search};
use super::waiting_inputs::{HeldKey, Location};
use super::{ArtifactRef, Board, GateId, GateMatch, Input, Inputs, MatchOutcome, Seq, Timer};
use crate::data::key::JoinKey;
use crate::spec::{Pairing, Window};
use crate::{CorrelationId, ExpiryReason};

/// Which inputs of a gate can meet.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Scope {
    Cascade(CorrelationId),
    Key(JoinKey),
    /// A key, or `scope = global`, in an isolated cascade.
    Within(Box<(CorrelationId, JoinKey)>),
    /// `scope = global`, or the plain publishes at an open gate.
    Shared,
}

impl<T: ArtifactRef> Input<T> {
    /// Where it meets the other inputs of its cascade.
    pub(super) fn cascade_scope(&self) -> Scope {
        Scope::Cascade(self.artifact.lineage().cascade.clone())
    }
}

/// The inputs that wait in one scope, by slot.
pub(super) type Pool = SmallVec<[IndexedQueue<HeldKey>; 2]>;

impl GatePlan {
    pub(super) fn empty_pool(&self) -> Pool {
        self.slots.iter().map(|_| IndexedQueue::default()).collect()
    }
}

#[derive(Default)]
pub(super) struct CountWindow {
    pub(super) accepted: u64,
    /// Each with the value of `accepted` at which it came.
    pub(super) waiting: VecDeque<(u64, HeldKey)>,
}

impl<T: ArtifactRef> Board<T> {
    /// Gives the whole group in declared order, or holds the input.
    pub(super) fn pair(&mut self, input: Input<T>) -> Option<Inputs<T>> {
        let gate = input.gate_match.gate;
        let (spec, open) = (self.plan.gates[gate].spec, self.plan.gates[gate].open);
        let isolated = self.isolate(&input);
        let scope = match (input.gate_match.outcome(), &isolated) {
            (MatchOutcome::Keyed(key), None) => Scope::Key(key.clone()),
            (MatchOutcome::Keyed(key), Some(id)) => Scope::Within(Box::new((id.clone(), key.clone()))),
            (_, Some(id)) if spec.pairing == Pairing::Global => {
                Scope::Within(Box::new((id.clone(), JoinKey::default())))
            }
            _ if spec.pairing == Pairing::Global || (open && input.plain) => Scope::Shared,
            _ => input.cascade_scope(),
        };
        // A plain publish pairs with its own cascade too, so it visits that pool while this input looks for partners.
        let mut founder = None;
        if open && !input.plain {
            self.skip_released(&input.artifact.lineage().cascade);
            founder = self.founder(gate, &input.artifact.lineage().cascade);
        }
        if let Some(founder) = founder {
            self.move_to_pool(founder, scope.clone());
        }

        // After an embargo, the rest of a plain publish's cascade may be there before it.
        let own = (open && input.plain).then(|| input.cascade_scope());
        let search = |scope: &Scope| self.partners(&input, scope, Rounds::Same);
        let partners = own.as_ref().and_then(search).or_else(|| search(&scope));
        let may_hold_back = self.plan.gates[gate].pairs_by_lineage && !open;
        let is_undecided = may_hold_back
            && match &partners {
                Some(partners) => self.has_guess(&input, partners),
                None => is_answer(&input.artifact) || self.partners_across_rounds(&input, &scope).is_some(),
            };
        let outcome = match partners.filter(|_| !is_undecided) {
            Some(partners) => Ok(self.take_group(input, &partners)),
            None => {
                let held = self.hold(input, Location::Pool(scope.clone()));
                self.enter_pool(held, scope);
                if is_undecided {
                    self.note_undecided(held);
                }
                Err(held)
            }
        };
        if let Some(founder) = founder {
            self.move_to_pool(founder, Scope::Shared);
        }
        if let Pairing::Join(window) = spec.pairing {
            self.advance_window(gate, isolated.as_ref(), window, outcome.as_ref().err().copied());
        }
        outcome.ok()
    }

    pub(super) fn partners(&self, input: &Input<T>, scope: &Scope, rounds: Rounds) -> Option<SmallVec<[HeldKey; 4]>> {
        let GateMatch { gate, slot, .. } = input.gate_match;
        let pool = self.pools.get(&(gate, scope.clone()))?;
        let lineage = matches!(scope, Scope::Cascade(_)).then(|| self.plan.entering(gate, slot, &input.artifact));
        let admits = self.honouring_replies(input);
        let lineage = lineage.as_ref().map(|lineage| &***lineage);
        Search::new(self.plan.gates[gate].spec, pool, input, lineage, rounds, &admits).partners()
    }

    pub(super) fn partners_across_rounds(&self, input: &Input<T>, scope: &Scope) -> Option<SmallVec<[HeldKey; 4]>> {
        input
            .artifact
            .lineage()
            .branches
            .have_entered_a_loop()
            .then(|| self.partners(input, scope, Rounds::Adjacent))?
    }

    pub(super) fn take_group(&mut self, input: Input<T>, partners: &[HeldKey]) -> Inputs<T> {
        let mut group = Inputs::new();
        partners.iter().filter_map(|&held| self.release(held)).for_each(|partner| group.push(partner));
        group.push(input);
        group.sort_unstable_by_key(|member| (member.gate_match.slot, member.seq));
        group
    }

    /// The plain publish that began a cascade, if it waits at this gate. It is first in the list.
    pub(super) fn founder(&self, gate: GateId, cascade: &CorrelationId) -> Option<HeldKey> {
        let held = self.cascades.get(cascade)?.held.iter().filter_map(|&key| Some((key, self.held.get(key)?)));
        let mut plain = held.take_while(|(_, held)| held.input.plain);
        let lacks_partners = |place: &Location| matches!(place, Location::Pool(_) | Location::Elsewhere);
        let found = plain.find(|(_, held)| held.input.gate_match.gate == gate && lacks_partners(&held.place));
        found.map(|(key, _)| key)
    }

    /// Spares the next look for a founder the inputs that have gone.
    pub(super) fn skip_released(&mut self, cascade: &CorrelationId) {
        if let Some(cascade) = self.cascades.get_mut(cascade) {
            while cascade.held.pop_front_if(|key| !self.held.contains_key(*key)).is_some() {}
        }
    }

    fn move_to_pool(&mut self, key: HeldKey, scope: Scope) {
        let Some(held) = self.held.get_mut(key).filter(|held| matches!(held.place, Location::Pool(_))) else { return };
        if let Location::Pool(old) = std::mem::replace(&mut held.place, Location::Pool(scope.clone())) {
            let (gate, slot, seq) = (held.input.gate_match.gate, held.input.gate_match.slot, held.input.seq);
            self.leave_pool(gate, slot, seq, old);
            self.enter_pool(key, scope);
        }
    }

    fn enter_pool(&mut self, key: HeldKey, scope: Scope) {
        let input @ Input { artifact, seq, gate_match, .. } = &self.held[key].input;
        let lineage = matches!(scope, Scope::Cascade(_))
            .then(|| self.plan.entering(gate_match.gate, gate_match.slot, artifact).into_owned());
        let entry = Entry { seq: *seq, lineage, role: input.role(), tenant: gate_match.tenant().cloned(), value: key };
        let pool =
            self.pools.entry((gate_match.gate, scope)).or_insert_with(|| self.plan.gates[gate_match.gate].empty_pool());
        pool[gate_match.slot].insert(entry);
        self.pooled[gate_match.gate][gate_match.slot] += 1;
    }

    pub(super) fn leave_pool(&mut self, gate: GateId, slot: usize, seq: Seq, scope: Scope) {
        if let MapEntry::Occupied(mut pool) = self.pools.entry((gate, scope)) {
            pool.get_mut()[slot].remove(seq);
            self.pooled[gate][slot] -= 1;
            if pool.get().iter().all(IndexedQueue::is_empty) {
                pool.remove();
            }
        }
    }

    /// Counts an accepted input towards a join's window, and opens the window of the one that was `held`.
    fn advance_window(
        &mut self,
        gate: GateId,
        isolated: Option<&CorrelationId>,
        window: Window,
        held: Option<HeldKey>,
    ) {
        match (window, held) {
            (Window::Time(within), Some(held)) => {
                self.set_held_timer(held, self.now.after(within), Timer::WindowEnd(held))
            }
            (Window::Count(within), _) => {
                let window = self.count_window(gate, isolated);
                window.accepted += 1;
                window.waiting.extend(held.map(|held| (window.accepted, held)));
                self.expire_beyond(gate, isolated, within);
            }
            _ => {}
        }
    }

    fn count_window(&mut self, gate: GateId, isolated: Option<&CorrelationId>) -> &mut CountWindow {
        match isolated {
            Some(cascade) => self.cascade_mut(cascade).extras().count_windows.entry(gate).or_default(),
            None => self.count_windows.entry(gate).or_default(),
        }
    }

    fn expire_beyond(&mut self, gate: GateId, isolated: Option<&CorrelationId>, within: u64) {
        while let CountWindow { accepted, waiting } = self.count_window(gate, isolated)
            && let Some((_, stale)) = waiting.pop_front_if(|(came, _)| *accepted - *came >= within)
        {
            self.expire(stale, ExpiryReason::JoinWindow);
        }
    }

    /// Moves a count window on over the inputs that a restore does not see, because their runs have ended.
    pub(crate) fn restore_count(&mut self, gate: GateId, accepted: u64) {
        if let Pairing::Join(Window::Count(within)) = self.plan.gates[gate].spec.pairing {
            let window = self.count_windows.entry(gate).or_default();
            window.accepted = window.accepted.max(accepted);
            self.expire_beyond(gate, None, within);
        }
    }
}
