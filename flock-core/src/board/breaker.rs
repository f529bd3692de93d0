//! Stops a loop that does not end.
//!
//! For each entry into a cycle and each agent of it, the breaker counts the runs whose work has come round to that agent
//! again. A run that fans out counts once, and the runs that end a branch do not count.

use std::sync::Arc;

use super::descent::Paired;
use super::{AgentId, ArtifactRef, Board, ForcedFailure, Plan};
use crate::data::lineage::{CycleEntry, Lineage};

impl Plan {
    /// Notes a run in its lineage. True if the work has come round to its agent. An input from outside the cycle is a new
    /// entry, so bulk work is no loop.
    pub(super) fn enter_cycle<T: ArtifactRef>(
        &self,
        agent: AgentId,
        paired: &Paired<'_, T>,
        lineage: &mut Arc<Lineage>,
    ) -> bool {
        let Some(cycle) = self.agents[agent].cycle else { return false };
        let name = self.agents[agent].name_hash;
        let inputs = || paired.iter().map(|(_, artifact)| *artifact);
        let from_outside = inputs()
            .find(|input| input.lineage().cycle_entry.as_ref().is_none_or(|cycle_entry| cycle_entry.cycle != cycle));
        let mut cycle_entry = match (from_outside, &lineage.cycle_entry) {
            (None, Some(cycle_entry)) => CycleEntry::clone(cycle_entry),
            (entry, _) => {
                let entry = entry.unwrap_or(paired[0].1).fingerprint();
                CycleEntry { cycle, entry, visited: Vec::new(), runs: Vec::new(), fed_by: None }
            }
        };
        let run = inputs().fold(0, |run: u64, input| run.rotate_left(5) ^ input.fingerprint());
        let earlier = cycle_entry.visited.iter().position(|visited| *visited == name);
        cycle_entry.fed_by = earlier.and_then(|at| cycle_entry.runs.get(at).copied());
        if earlier.is_none() {
            cycle_entry.visited.push(name);
        }
        cycle_entry.runs.resize(cycle_entry.visited.len(), run);
        if let Some(at) = earlier {
            cycle_entry.runs[at] = run;
        }
        Arc::make_mut(lineage).cycle_entry = Some(Arc::new(cycle_entry));
        earlier.is_some()
    }
}

impl<T: ArtifactRef> Board<T> {
    /// Counts a run that has come round to `agent`, and says whether that is once too often.
    pub(super) fn count_iteration(&mut self, agent: AgentId, lineage: &Lineage) -> Option<ForcedFailure> {
        let cycle_entry = lineage.cycle_entry.as_ref()?;
        let limit = self.plan.limits.max_agent_iterations;
        let books = self.cascade_mut(&lineage.cascade).extras();
        let runs = books.iterations.entry((cycle_entry.entry, agent)).or_insert(1);
        if *runs <= limit && cycle_entry.fed_by.is_none_or(|run| books.fed_loops.insert((agent, run))) {
            *runs = runs.saturating_add(1);
        }
        (*runs > limit).then_some(ForcedFailure::Breaker { limit })
    }
}
