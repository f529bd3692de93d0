//! Stops a loop that does not end.
//!
//! For each entry into a cycle and each agent of it, the breaker counts the runs whose work has come round to that agent
//! again. A run that fans out counts once, and the runs that end a branch do not count.

use std::sync::Arc;

use super::descent::Paired;
use super::{AgentId, Board, Doom, Plan, Token};
use crate::data::lineage::{Lap, Trail};

impl Plan {
    /// Notes a run in its trail. True if the work has come round to its agent. An input from outside the cycle is a new
    /// entry, so bulk work is no loop.
    pub(super) fn begin_lap<T: Token>(&self, agent: AgentId, paired: &Paired<'_, T>, trail: &mut Arc<Trail>) -> bool {
        let Some(cycle) = self.agents[agent].cycle else { return false };
        let name = self.agents[agent].name_hash;
        let inputs = || paired.iter().map(|(_, token)| *token);
        let from_outside = inputs().find(|input| input.trail().lap.as_ref().is_none_or(|lap| lap.cycle != cycle));
        let mut lap = match (from_outside, &trail.lap) {
            (None, Some(lap)) => Lap::clone(lap),
            (entry, _) => {
                let entry = entry.unwrap_or(paired[0].1).fingerprint();
                Lap { cycle, entry, visited: Vec::new(), runs: Vec::new(), fed_by: None }
            }
        };
        let run = inputs().fold(0, |run: u64, input| run.rotate_left(5) ^ input.fingerprint());
        let earlier = lap.visited.iter().position(|visited| *visited == name);
        lap.fed_by = earlier.and_then(|at| lap.runs.get(at).copied());
        if earlier.is_none() {
            lap.visited.push(name);
        }
        lap.runs.resize(lap.visited.len(), run);
        if let Some(at) = earlier {
            lap.runs[at] = run;
        }
        Arc::make_mut(trail).lap = Some(Arc::new(lap));
        earlier.is_some()
    }
}

impl<T: Token> Board<T> {
    /// Counts a run that has come round to `agent`, and says whether that is once too often.
    pub(crate) fn count_lap(&mut self, agent: AgentId, trail: &Trail) -> Option<Doom> {
        let lap = trail.lap.as_ref()?;
        let limit = self.plan.limits.max_agent_iterations;
        let books = self.cascade_mut(&trail.cascade).rare();
        let runs = books.iterations.entry((lap.entry, agent)).or_insert(1);
        if *runs <= limit && lap.fed_by.is_none_or(|run| books.fed_loops.insert((agent, run))) {
            *runs = runs.saturating_add(1);
        }
        (*runs > limit).then_some(Doom::Breaker { limit })
    }
}
