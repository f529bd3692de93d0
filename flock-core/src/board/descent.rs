//! The lineage of a run, from those of its inputs.

use std::borrow::Cow;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{ArtifactRef, GateId, Plan};
use crate::data::lineage::{Branches, Lineage};
use crate::spec::{AgentSpec, GateSpec, Pairing, SlotSpec};

/// The inputs of a run, each with its slot, in the order of the slots.
pub(super) type Paired<'a, T> = [(usize, &'a T)];

impl Plan {
    /// The lineage of an input once it has come through this slot.
    pub(super) fn entering<'a>(
        &self,
        gate: GateId,
        slot: usize,
        artifact: &'a impl ArtifactRef,
    ) -> Cow<'a, Arc<Lineage>> {
        let lineage = artifact.lineage();
        let barred = self.gates[gate].slots[slot].barred.as_ref();
        match barred.and_then(|barred| lineage.branches.through(artifact.fingerprint(), barred)) {
            Some(branches) => Cow::Owned(Arc::new(Lineage { branches, ..Lineage::clone(lineage) })),
            None => Cow::Borrowed(lineage),
        }
    }

    /// What `all` collected adds no marks: the run stands above that fan-out. Nor does what the groups of a batch
    /// differ in, since no gate may pair its output with that of one group.
    pub(super) fn lineage_of<T: ArtifactRef>(
        &self,
        gate: GateId,
        paired: &Paired<'_, T>,
        collected: &[&Arc<Lineage>],
        is_batch: bool,
    ) -> Arc<Lineage> {
        let lineages: SmallVec<[_; 4]> =
            paired.iter().map(|&(slot, artifact)| self.entering(gate, slot, artifact)).collect();
        let mut merged = Lineage::merge(
            self,
            gate,
            &SmallVec::<[_; 4]>::from_iter(lineages.iter().map(|lineage| &**lineage)),
            collected,
        );

        // The branches of other cascades mean nothing in this one.
        let own = paired.iter().zip(&lineages).filter(|(_, lineage)| lineage.cascade == merged.cascade);
        let own: SmallVec<[_; 4]> = own.map(|((slot, _), lineage)| (*slot, &lineage.branches)).collect();
        let branches = self.merge_branches(gate, &own, is_batch);
        if branches != merged.branches {
            Arc::make_mut(&mut merged).branches = branches;
        }
        merged
    }

    fn merge_branches(&self, gate: GateId, members: &[(usize, &Branches)], is_batch: bool) -> Branches {
        let planned = &self.gates[gate];
        if is_batch {
            return Branches::common_to(&without_slots(members));
        }
        let is_in_loop = self.agents[planned.agent].cycle.is_some();
        // A `join` may pair rivals, which then are a set. In a loop that set would grow with every round.
        if planned.spec.pairing != Pairing::Cascade && !is_in_loop {
            return Branches::of_set(&without_slots(members), false);
        }
        let mut by_slot =
            members.chunk_by(|a, b| a.0 == b.0).map(|slot| Branches::of_set(&without_slots(slot), is_in_loop));
        let mut branches = by_slot.next().unwrap_or_default();
        by_slot.for_each(|partner| branches.pair_with(&partner));
        branches
    }

    /// The lineage that each group of a batch would have had in a run of its own.
    pub(crate) fn lineages_of_groups<T: ArtifactRef>(&self, gate: GateId, inputs: &[T]) -> Vec<(Vec<T>, Arc<Lineage>)> {
        let planned = &self.gates[gate];
        let with_lineage = |group: Vec<(usize, &T)>| {
            let mut lineage = self.lineage_of(gate, &group, &[], false);
            self.enter_cycle(planned.agent, &group, &mut lineage);
            (group.into_iter().map(|(_, input)| input.clone()).collect(), lineage)
        };
        planned.groups_of(inputs).into_iter().map(with_lineage).collect()
    }
}

impl Lineage {
    /// The lineage of a run at `gate`, or of one group of its batch. `paired` is in declared order, and not empty.
    ///
    /// It has the marks of the first input.
    fn merge(plan: &Plan, gate: GateId, paired: &[&Arc<Self>], collected: &[&Arc<Self>]) -> Arc<Self> {
        let first = paired[0];
        let adds_nothing = |lineage: &&Arc<Self>| lineage.has_cascades_of(first) && !lineage.after_error;
        if paired.iter().all(|lineage| *lineage == first) && collected.iter().all(adds_nothing) {
            return first.clone();
        }
        let mut merged = Self::clone(first);
        merged.merge_cascades(plan, gate, paired, collected);
        merged.after_error = paired.iter().chain(collected).any(|lineage| lineage.after_error);
        Arc::new(merged)
    }
}

/// Whether an agent's outputs have the marks of each input in this slot.
pub(super) fn passes_branches_on(agent: &AgentSpec<'_>, gate: &GateSpec, slot: &SlotSpec) -> bool {
    slot.take.paired() > 0 && agent.keeps_lineage(gate)
}

fn without_slots<'a>(members: &[(usize, &'a Branches)]) -> SmallVec<[&'a Branches; 4]> {
    members.iter().map(|(_, branches)| *branches).collect()
}
