//! Works out the lineage of a run from those of its inputs.

use std::borrow::Cow;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{ArtifactRef, GateId, Plan};
use crate::data::lineage::{Branches, Extras, HandleLoop, Lineage};
use crate::spec::{AgentSpec, GateSpec, Pairing, SlotSpec};

/// The inputs of a run, each with its slot, in the order of the slots.
pub(super) type PairedInputs<'a, T> = [(usize, &'a T)];

impl Plan {
    /// The lineage of an artifact as an input of this slot: its own branch records the producers that the slot bars.
    pub(super) fn lineage_in_slot<'a>(
        &self,
        gate: GateId,
        slot: usize,
        artifact: &'a impl ArtifactRef,
    ) -> Cow<'a, Arc<Lineage>> {
        let lineage = artifact.lineage();
        let barred = self.gates[gate].slots[slot].barred.as_ref();
        match barred.and_then(|barred| lineage.branches.with_barred(artifact.fingerprint(), barred)) {
            Some(branches) => Cow::Owned(Arc::new(Lineage { branches, ..Lineage::clone(lineage) })),
            None => Cow::Borrowed(lineage),
        }
    }

    /// The lineage of a run at `gate`. Collected inputs add no branches, since the run stands above their fan-out.
    /// Nor do the branches in which the groups of a batch differ, since no gate may pair its output with one group's.
    pub(super) fn run_lineage<T: ArtifactRef>(
        &self,
        gate: GateId,
        paired: &PairedInputs<'_, T>,
        collected: &[&Arc<Lineage>],
        is_batch: bool,
    ) -> Arc<Lineage> {
        let lineages: SmallVec<[_; 4]> =
            paired.iter().map(|&(slot, artifact)| self.lineage_in_slot(gate, slot, artifact)).collect();
        let borrowed: SmallVec<[_; 4]> = lineages.iter().map(|lineage| &**lineage).collect();
        let mut merged = Lineage::merge(self, gate, &borrowed, collected);

        // The branches of other cascades mean nothing in this one.
        let own = paired.iter().zip(&lineages).filter(|(_, lineage)| lineage.cascade == merged.cascade);
        let own: SmallVec<[_; 4]> = own.map(|((slot, _), lineage)| (*slot, &lineage.branches)).collect();
        let branches = self.merge_branches(gate, &own, is_batch);
        if branches != merged.branches {
            Arc::make_mut(&mut merged).branches = branches;
        }
        merged
    }

    fn merge_branches(&self, gate: GateId, inputs: &[(usize, &Branches)], is_batch: bool) -> Branches {
        let planned = &self.gates[gate];
        if is_batch {
            return Branches::common_to(&without_slots(inputs));
        }
        let is_in_loop = self.agents[planned.agent].cycle.is_some();
        // A `join` may pair rivals, which are then merged as a set. In a loop that set would grow with every round.
        if planned.spec.pairing != Pairing::Cascade && !is_in_loop {
            return Branches::of_set(&without_slots(inputs), false);
        }
        let mut by_slot =
            inputs.chunk_by(|a, b| a.0 == b.0).map(|slot| Branches::of_set(&without_slots(slot), is_in_loop));
        let mut branches = by_slot.next().unwrap_or_default();
        for partner in by_slot {
            branches.pair_with(&partner);
        }
        branches
    }

    /// The lineage that each group of a batch of `agent` would have given its outputs in a run of its own.
    pub(crate) fn lineages_of_groups<T: ArtifactRef>(
        &self,
        agent: &str,
        gate: GateId,
        inputs: &[T],
    ) -> Vec<(Vec<T>, Arc<Lineage>)> {
        let planned = &self.gates[gate];
        let with_lineage = |group: Vec<(usize, &T)>| {
            let mut lineage = self.run_lineage(gate, &group, &[], false);
            self.enter_cycle(planned.agent, &group, &mut lineage);
            if let Some(round) = lineage.round_of_run(agent, group.iter().map(|(_, input)| &**input.lineage())) {
                lineage = Arc::new(Arc::unwrap_or_clone(lineage).in_round(round));
            }
            (group.into_iter().map(|(_, input)| input.clone()).collect(), lineage)
        };
        planned.groups_of(inputs).into_iter().map(with_lineage).collect()
    }
}

impl Lineage {
    /// Merges all but the branches, which stay those of the first input. `paired` is in declared order, and not empty.
    fn merge(plan: &Plan, gate: GateId, paired: &[&Arc<Self>], collected: &[&Arc<Self>]) -> Arc<Self> {
        let first = paired[0];
        let adds_nothing = |lineage: &&Arc<Self>| {
            lineage.has_cascades_of(first) && !lineage.extras.after_error && lineage.extras.handle_loop.is_none()
        };
        if paired.iter().all(|lineage| *lineage == first) && collected.iter().all(adds_nothing) {
            return first.clone();
        }
        let mut merged = Self::clone(first);
        merged.merge_cascades(plan, gate, paired, collected);
        let inputs = paired.iter().chain(collected).map(|lineage| &lineage.extras);
        let after_error = inputs.clone().any(|input| input.after_error);
        let handle_loop = HandleLoop::furthest(inputs.filter_map(|input| input.handle_loop.as_ref()));
        merged.extras = Extras { after_error, handle_loop, ..merged.extras.into_inner() }.into();
        Arc::new(merged)
    }
}

/// Whether an agent's outputs inherit the branches of each input in this slot.
pub(super) fn passes_branches_on(agent: &AgentSpec<'_>, gate: &GateSpec, slot: &SlotSpec) -> bool {
    (slot.take.paired_count() > 0 || slot.take.is_choice()) && agent.keeps_lineage(gate)
}

fn without_slots<'a>(inputs: &[(usize, &'a Branches)]) -> SmallVec<[&'a Branches; 4]> {
    inputs.iter().map(|(_, branches)| *branches).collect()
}
