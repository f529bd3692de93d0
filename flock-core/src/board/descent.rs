//! The trail of a run, from those of its inputs.

use std::borrow::Cow;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{GateId, Plan, Token};
use crate::data::lineage::{Marks, Trail};
use crate::spec::{AgentSpec, GateSpec, Pairing, SlotSpec};

/// The inputs of a run, each with its slot, in the order of the slots.
pub(super) type Paired<'a, T> = [(usize, &'a T)];

impl Plan {
    /// The trail of an input once it has come through this slot.
    pub(super) fn entering<'a>(&self, gate: GateId, slot: usize, token: &'a impl Token) -> Cow<'a, Arc<Trail>> {
        let trail = token.trail();
        let barred = self.gates[gate].slots[slot].barred.as_ref();
        match barred.and_then(|barred| trail.marks.through(token.fingerprint(), barred)) {
            Some(marks) => Cow::Owned(Arc::new(Trail { marks, ..Trail::clone(trail) })),
            None => Cow::Borrowed(trail),
        }
    }

    /// What `all` collected adds no marks: the run stands above that fan-out. Nor does what the groups of a batch
    /// differ in, since no gate may pair its output with that of one group.
    pub(super) fn trail_of<T: Token>(
        &self,
        gate: GateId,
        paired: &Paired<'_, T>,
        collected: &[&Arc<Trail>],
        is_batch: bool,
    ) -> Arc<Trail> {
        let trails: SmallVec<[_; 4]> = paired.iter().map(|&(slot, token)| self.entering(gate, slot, token)).collect();
        let mut merged =
            Trail::merge(self, gate, &SmallVec::<[_; 4]>::from_iter(trails.iter().map(|trail| &**trail)), collected);

        // The branches of other cascades mean nothing in this one.
        let own = paired.iter().zip(&trails).filter(|(_, trail)| trail.cascade == merged.cascade);
        let own: SmallVec<[_; 4]> = own.map(|((slot, _), trail)| (*slot, &trail.marks)).collect();
        let marks = self.merge_marks(gate, &own, is_batch);
        if marks != merged.marks {
            Arc::make_mut(&mut merged).marks = marks;
        }
        merged
    }

    fn merge_marks(&self, gate: GateId, members: &[(usize, &Marks)], is_batch: bool) -> Marks {
        let planned = &self.gates[gate];
        if is_batch {
            return Marks::common_to(&without_slots(members));
        }
        let is_in_loop = self.agents[planned.agent].cycle.is_some();
        // A `join` may pair rivals, which then are a set. In a loop that set would grow with every round.
        if planned.spec.pairing != Pairing::Cascade && !is_in_loop {
            return Marks::of_set(&without_slots(members), false);
        }
        let mut by_slot =
            members.chunk_by(|a, b| a.0 == b.0).map(|slot| Marks::of_set(&without_slots(slot), is_in_loop));
        let mut marks = by_slot.next().unwrap_or_default();
        by_slot.for_each(|partner| marks.pair_with(&partner));
        marks
    }

    /// The trail that each group of a batch would have had in a run of its own.
    pub(crate) fn trails_of_groups<T: Token>(&self, gate: GateId, inputs: &[T]) -> Vec<(Vec<T>, Arc<Trail>)> {
        let planned = &self.gates[gate];
        let with_trail = |group: Vec<(usize, &T)>| {
            let mut trail = self.trail_of(gate, &group, &[], false);
            self.begin_lap(planned.agent, &group, &mut trail);
            (group.into_iter().map(|(_, input)| input.clone()).collect(), trail)
        };
        planned.groups_of(inputs).into_iter().map(with_trail).collect()
    }
}

impl Trail {
    /// The trail of a run at `gate`, or of one group of its batch. `paired` is in declared order, and not empty.
    ///
    /// It has the marks of the first input.
    fn merge(plan: &Plan, gate: GateId, paired: &[&Arc<Self>], collected: &[&Arc<Self>]) -> Arc<Self> {
        let first = paired[0];
        let adds_nothing = |trail: &&Arc<Self>| trail.has_cascades_of(first) && !trail.after_error;
        if paired.iter().all(|trail| *trail == first) && collected.iter().all(adds_nothing) {
            return first.clone();
        }
        let mut merged = Self::clone(first);
        merged.merge_cascades(plan, gate, paired, collected);
        merged.after_error = paired.iter().chain(collected).any(|trail| trail.after_error);
        Arc::new(merged)
    }
}

/// Whether an agent's outputs have the marks of each input in this slot.
pub(super) fn passes_marks_on(agent: &AgentSpec<'_>, gate: &GateSpec, slot: &SlotSpec) -> bool {
    slot.take.paired() > 0 && agent.keeps_lineage(gate)
}

fn without_slots<'a>(members: &[(usize, &'a Marks)]) -> SmallVec<[&'a Marks; 4]> {
    members.iter().map(|(_, marks)| *marks).collect()
}
