//! Counts the rounds of a loop, for `Ctx::round`. A round ends when its work comes back to an agent that has run in it.
//!
//! A run works its round out from its inputs, and only its outputs record that. The board does not count, so the
//! messages of a Temporal history from before rounds were counted stay as they were.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Lineage;
use crate::base::const_text::hash_name;

/// Its JSON is part of the stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Round {
    /// From 1.
    pub(crate) number: u32,
    /// The name hashes of the agents that have run in it, sorted.
    agents: Vec<u64>,
}

impl Lineage {
    /// The round of a run of `agent` that has this lineage. `None` if the agent is in no loop.
    pub(crate) fn round_of_run<'a>(
        &self,
        agent: &str,
        inputs: impl Iterator<Item = &'a Self> + Clone,
    ) -> Option<Round> {
        let entry = self.extras.cycle_entry.as_ref()?;
        let agent = Some(hash_name(agent)).filter(|agent| entry.visited.contains(agent))?;
        let entries = inputs.filter_map(|input| input.extras.cycle_entry.as_ref()).filter(|it| it.cycle == entry.cycle);
        let rounds = entries.filter_map(|entry| entry.round.as_ref());
        let number = rounds.clone().map(|round| round.number).max().unwrap_or(1);
        let mut agents: Vec<_> = rounds.filter(|it| it.number == number).flat_map(|it| &it.agents).copied().collect();
        if agents.contains(&agent) {
            return Some(Round { number: number.saturating_add(1), agents: vec![agent] });
        }
        agents.push(agent);
        agents.sort_unstable();
        agents.dedup();
        Some(Round { number, agents })
    }

    /// The lineage of the outputs of a run in this round.
    pub(crate) fn in_round(mut self, round: Round) -> Self {
        if let Some(entry) = &mut self.extras.cycle_entry {
            Arc::make_mut(entry).round = Some(round);
        }
        self
    }
}
