//! Finds an input's partners: the oldest that its cascade, branch, key and tenant allow.

use std::collections::VecDeque;
use std::collections::hash_map::Entry as MapEntry;

use smallvec::SmallVec;

use super::holding::{HeldKey, Place};
use super::line::{Entry, Fit, Line};
use super::{Board, Finding, GateId, Input, Inputs, Seq, Timer, Token, Trail};
use crate::agent::spec::{GateSpec, Pairing, Window};
use crate::{CorrelationId, ExpiryReason};

/// The value that a `join` pairs on, as bytes that are equal when the values are.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct JoinKey(pub(crate) Box<[u8]>);

impl From<Vec<u8>> for JoinKey {
    fn from(bytes: Vec<u8>) -> Self {
        Self(bytes.into())
    }
}

/// Which inputs of a gate can meet.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub(super) enum Scope {
    Cascade(CorrelationId),
    Key(JoinKey),
    /// A key, or `scope = global`, in an isolated cascade.
    Within(Box<(CorrelationId, JoinKey)>),
    /// `scope = global`, or the plain publishes at an open gate.
    Shared,
}

/// The inputs that wait in one scope, by slot.
pub(super) type Pool = SmallVec<[Line<HeldKey>; 2]>;

#[derive(Default)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct CountWindow {
    accepted: u64,
    /// Each with the value of `accepted` at which it came.
    waiting: VecDeque<(u64, HeldKey)>,
}

impl<T: Token> Board<T> {
    /// Gives the whole group in declared order, or holds the input.
    pub(super) fn pair(&mut self, input: Input<T>) -> Option<Inputs<T>> {
        let gate = input.verdict.gate;
        let (spec, open) = (self.plan.gates[gate].spec, self.plan.gates[gate].open);
        let isolated = self.isolate(&input);
        let scope = match (input.verdict.finding(), &isolated) {
            (Finding::Keyed(key), None) => Scope::Key(key.clone()),
            (Finding::Keyed(key), Some(id)) => Scope::Within(Box::new((id.clone(), key.clone()))),
            (_, Some(id)) if spec.pairing == Pairing::Global => {
                Scope::Within(Box::new((id.clone(), JoinKey::default())))
            }
            _ if spec.pairing == Pairing::Global || (open && input.plain) => Scope::Shared,
            _ => Scope::Cascade(input.token.trail().cascade.clone()),
        };
        // A plain publish pairs with its own cascade too, so it visits that pool while this input looks for partners.
        let founder = if open && !input.plain { self.founder(&input) } else { None };
        founder.into_iter().for_each(|founder| self.move_to_pool(founder, scope.clone()));

        let search = |scope: &Scope| Search::partners(spec, self.pools.get(&(gate, scope.clone()))?, &input, scope);
        // After an embargo, the rest of a plain publish's cascade may be there before it.
        let own = (open && input.plain).then(|| Scope::Cascade(input.token.trail().cascade.clone()));
        let partners = own.as_ref().and_then(search).or_else(|| search(&scope));
        let outcome = match partners {
            Some(partners) => {
                let mut group = Inputs::new();
                partners.iter().filter_map(|&held| self.release(held)).for_each(|partner| group.push(partner));
                group.push(input);
                group.sort_unstable_by_key(|member| (member.verdict.slot, member.seq));
                Ok(group)
            }
            None => {
                let held = self.hold(input, Place::Pool(scope.clone()));
                self.enter_pool(held, scope);
                Err(held)
            }
        };
        founder.into_iter().for_each(|founder| self.move_to_pool(founder, Scope::Shared));
        if let Pairing::Join(window) = spec.pairing {
            self.advance_window(gate, isolated.as_ref(), window, outcome.as_ref().err().copied());
        }
        outcome.ok()
    }

    /// The plain publish that began this input's cascade, if it waits at the same gate. It is first in the list.
    fn founder(&mut self, input: &Input<T>) -> Option<HeldKey> {
        let keys = &mut self.cascades.get_mut(&input.token.trail().cascade)?.held;
        while keys.pop_front_if(|key| !self.held.contains_key(*key)).is_some() {}
        let mut plain =
            keys.iter().filter_map(|&key| Some((key, self.held.get(key)?))).take_while(|(_, held)| held.input.plain);
        let found = plain
            .find(|(_, held)| held.input.verdict.gate == input.verdict.gate && matches!(held.place, Place::Pool(_)));
        found.map(|(key, _)| key)
    }

    fn move_to_pool(&mut self, key: HeldKey, scope: Scope) {
        let Some(held) = self.held.get_mut(key) else { return };
        if let Place::Pool(old) = std::mem::replace(&mut held.place, Place::Pool(scope.clone())) {
            let (gate, slot, seq) = (held.input.verdict.gate, held.input.verdict.slot, held.input.seq);
            self.leave_pool(gate, slot, seq, old);
            self.enter_pool(key, scope);
        }
    }

    fn enter_pool(&mut self, key: HeldKey, scope: Scope) {
        let Input { token, seq, verdict, .. } = &self.held[key].input;
        let trail = matches!(scope, Scope::Cascade(_)).then(|| token.trail().clone());
        let slots = self.plan.gates[verdict.gate].spec.slots;
        let pool =
            self.pools.entry((verdict.gate, scope)).or_insert_with(|| slots.iter().map(|_| Line::default()).collect());
        pool[verdict.slot].insert(Entry { seq: *seq, trail, tenant: verdict.tenant().cloned(), value: key });
        self.pooled[verdict.gate][verdict.slot] += 1;
    }

    pub(super) fn leave_pool(&mut self, gate: GateId, slot: usize, seq: Seq, scope: Scope) {
        if let MapEntry::Occupied(mut pool) = self.pools.entry((gate, scope)) {
            pool.get_mut()[slot].remove(seq);
            self.pooled[gate][slot] -= 1;
            if pool.get().iter().all(Line::is_empty) {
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
            Some(cascade) => self.cascade_mut(cascade).rare().count_windows.entry(gate).or_default(),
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

/// A backtracking search for a group that contains the new input.
struct Search<'a> {
    spec: &'a GateSpec,
    pool: &'a Pool,
    /// The new input comes first, and has no key.
    chosen: SmallVec<[Choice<'a>; 4]>,
}

struct Choice<'a> {
    slot: usize,
    trail: Option<&'a Trail>,
    tenant: Option<&'a str>,
    held: Option<(Seq, HeldKey)>,
}

impl<'a> Search<'a> {
    fn partners<T: Token>(
        spec: &'a GateSpec,
        pool: &'a Pool,
        input: &'a Input<T>,
        scope: &Scope,
    ) -> Option<SmallVec<[HeldKey; 4]>> {
        let trail = matches!(scope, Scope::Cascade(_)).then(|| &**input.token.trail());
        let first = Choice {
            slot: input.verdict.slot,
            trail,
            tenant: input.verdict.tenant().map(|tenant| &**tenant),
            held: None,
        };
        let mut search = Self { spec, pool, chosen: SmallVec::from_iter([first]) };
        search.complete().then(|| search.chosen.iter().filter_map(|choice| Some(choice.held?.1)).collect())
    }

    fn complete(&mut self) -> bool {
        let open = (0..self.pool.len()).filter(|&slot| self.lacks(slot) > 0);
        // Taking turns between the slots rules out a wrong branch after one choice, not after a whole count.
        let Some(slot) = open.clone().min_by_key(|&slot| self.of_slot(slot).count()) else { return true };
        let cannot_fill = |slot: usize| {
            let (fit, lacks) = (self.fit(slot), self.lacks(slot));
            self.pool[slot].len() < lacks
                || self.pool[slot].fitting(&fit, self.last_chosen(slot)).nth(lacks - 1).is_none()
        };
        if open.filter(|&other| other != slot || self.lacks(slot) > 1).any(cannot_fill) {
            return false;
        }
        let (pool, fit) = (self.pool, self.fit(slot));
        for entry in pool[slot].fitting(&fit, self.last_chosen(slot)) {
            let held = Some((entry.seq, entry.value));
            self.chosen.push(Choice { slot, trail: entry.trail.as_deref(), tenant: entry.tenant.as_deref(), held });
            if self.complete() {
                return true;
            }
            self.chosen.pop();
        }
        false
    }

    fn of_slot(&self, slot: usize) -> impl Iterator<Item = &Choice<'a>> {
        self.chosen.iter().filter(move |choice| choice.slot == slot)
    }

    fn lacks(&self, slot: usize) -> usize {
        self.spec.slots[slot].take.paired() - self.of_slot(slot).count()
    }

    fn last_chosen(&self, slot: usize) -> Seq {
        self.of_slot(slot).filter_map(|choice| choice.held).last().map_or(0, |(seq, _)| seq)
    }

    /// Branches keep different types apart; tenants keep everything apart.
    fn fit(&self, slot: usize) -> Fit<'a> {
        Fit {
            trails: self.chosen.iter().filter(|choice| choice.slot != slot).filter_map(|choice| choice.trail).collect(),
            tenant: self.chosen.iter().find_map(|choice| choice.tenant),
        }
    }
}
