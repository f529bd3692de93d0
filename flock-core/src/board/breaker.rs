//! Stops a loop that does not end.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{AgentId, Board, Doom, Input, Token, Trail};
use crate::CorrelationId;

/// One artifact's entry into a cycle, and the agents of the cycle that have run since.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Lap {
    pub(super) cycle: u64,
    pub(super) entry: u64,
    pub(super) visited: Vec<u64>,
}

impl<T: Token> Board<T> {
    pub(super) fn count_reentry(&mut self, cascade: &CorrelationId, entry: u64, agent: AgentId) -> u32 {
        let runs = self.cascade_mut(cascade).rare().iterations.entry((entry, agent)).or_insert(1);
        *runs = runs.saturating_add(1);
        *runs
    }

    /// Counts only runs that come round to an agent again, so a wide fan-out inside a cycle is no loop. An input
    /// from outside the cycle is a new entry, so neither is bulk work.
    pub(super) fn count_lap(
        &mut self,
        agent: AgentId,
        paired: &[Input<T>],
        trail: &mut Arc<Trail>,
    ) -> (bool, Option<Doom>) {
        let Some(cycle) = self.plan.agents[agent].cycle else { return (false, None) };
        let name = self.plan.agents[agent].name_hash;
        let from_outside = |input: &&Input<T>| input.token.trail().lap.as_ref().is_none_or(|lap| lap.cycle != cycle);
        let mut lap = match (paired.iter().find(from_outside), &trail.lap) {
            (None, Some(lap)) => Lap::clone(lap),
            (entry, _) => Lap { cycle, entry: entry.unwrap_or(&paired[0]).token.fingerprint(), visited: Vec::new() },
        };
        if !lap.visited.contains(&name) {
            lap.visited.push(name);
            Arc::make_mut(trail).lap = Some(Arc::new(lap));
            return (false, None);
        }
        let limit = self.plan.limits.max_agent_iterations;
        (true, (self.count_reentry(&trail.cascade, lap.entry, agent) > limit).then_some(Doom::Breaker { limit }))
    }
}
