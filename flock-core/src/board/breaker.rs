//! The circuit breaker, which stops a loop that does not end.
//!
//! A *re-entry* is a run whose work has already passed through the same agent. For each entry into a cycle and each
//! agent of the cycle, the breaker counts the runs that have led to a re-entry. So a run that fans out counts once, and
//! a run that ends a branch does not count.

use std::sync::Arc;

use super::run_lineage::PairedInputs;
use super::{AgentId, ArtifactRef, Board, ForcedFailure, Plan};
use crate::data::lineage::{CycleEntry, Lineage};

impl Plan {
    /// Records a run of `agent` in the run's lineage, and returns whether it is a re-entry. An input from outside the
    /// cycle is a new entry, so bulk work does not count as a loop.
    pub(super) fn enter_cycle<T: ArtifactRef>(
        &self,
        agent: AgentId,
        paired: &PairedInputs<'_, T>,
        lineage: &mut Arc<Lineage>,
    ) -> bool {
        let Some(cycle) = self.agents[agent].cycle else { return false };
        let name_hash = self.agents[agent].name_hash;
        let inputs = || paired.iter().map(|(_, artifact)| *artifact);
        let is_from_outside =
            |input: &&T| input.lineage().extras.cycle_entry.as_ref().is_none_or(|entry| entry.cycle != cycle);
        let mut cycle_entry = match (inputs().find(is_from_outside), &lineage.extras.cycle_entry) {
            (None, Some(cycle_entry)) => CycleEntry::clone(cycle_entry),
            (outside_input, _) => {
                let entry = outside_input.unwrap_or(paired[0].1).fingerprint();
                CycleEntry { cycle, entry, visited: Vec::new(), runs: Vec::new(), fed_by: None, round: None }
            }
        };
        let run_hash = inputs().fold(0, |hash: u64, input| hash.rotate_left(5) ^ input.fingerprint());
        let earlier_visit = cycle_entry.visited.iter().position(|visited| *visited == name_hash);
        cycle_entry.fed_by = earlier_visit.and_then(|index| cycle_entry.runs.get(index).copied());
        if earlier_visit.is_none() {
            cycle_entry.visited.push(name_hash);
        }
        cycle_entry.runs.resize(cycle_entry.visited.len(), run_hash);
        if let Some(index) = earlier_visit {
            cycle_entry.runs[index] = run_hash;
        }
        Arc::make_mut(lineage).extras.cycle_entry = Some(Arc::new(cycle_entry));
        earlier_visit.is_some()
    }
}

impl<T: ArtifactRef> Board<T> {
    /// Counts a re-entry into `agent`. Returns the failure for the run if that exceeds the limit.
    pub(super) fn count_iteration(&mut self, agent: AgentId, lineage: &Lineage) -> Option<ForcedFailure> {
        let cycle_entry = lineage.extras.cycle_entry.as_ref()?;
        let limit = self.plan.limits.max_agent_iterations;
        let extras = self.cascade_mut(&lineage.cascade).extras();
        let runs = extras.iterations.entry((cycle_entry.entry, agent)).or_insert(1);
        if *runs <= limit && cycle_entry.fed_by.is_none_or(|run| extras.counted_runs.insert((agent, run))) {
            *runs = runs.saturating_add(1);
        }
        (*runs > limit).then_some(ForcedFailure::Breaker { limit })
    }
}
