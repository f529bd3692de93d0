//! The sums of a census, by agent and by who may see them.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::MAX_LISTED_WITHHELD;
use crate::data::run_state::RunState;
use crate::data::visibility::ReaderIdentity;
use crate::{Usage, Visibility, Withheld};

/// What the store has on record of one agent.
#[derive(Clone, Debug, Default)]
pub struct AgentTotals {
    /// How many runs are [`RunState::Succeeded`].
    pub succeeded: u64,
    /// How many runs are [`RunState::Failed`].
    pub failed: u64,
    /// How many failures are [`RunState::Mended`].
    pub mended: u64,
    /// How many runs are [`RunState::Cancelled`].
    pub cancelled: u64,
    /// That of all its records.
    pub usage: Usage,
    /// How many artifacts that it consumes are withheld.
    pub withheld_total: u64,
    /// The newest 20 of them, newest first.
    pub withheld: Vec<Arc<Withheld>>,
}

impl AgentTotals {
    /// How many records have this state.
    pub(crate) fn of(&self, state: RunState) -> u64 {
        match state {
            RunState::Succeeded => self.succeeded,
            RunState::Failed => self.failed,
            RunState::Mended => self.mended,
            RunState::Cancelled => self.cancelled,
            RunState::Running | RunState::Waiting | RunState::Queued => 0,
        }
    }
}

#[derive(Default)]
pub(super) struct Sums {
    /// Its list of what is withheld stays empty.
    pub(super) totals: AgentTotals,
    /// By position.
    pub(super) withheld: BTreeMap<i64, Arc<Withheld>>,
    /// How many records are in these sums, which go with the last of them.
    pub(super) records: u64,
}

type ByAgent = HashMap<String, Sums>;

#[derive(Default)]
pub(super) struct Counts {
    /// For those who see everything.
    all: ByAgent,
    /// First by the tenant that a visibility names, so that a reader passes over no other tenant's.
    by_owner: HashMap<Option<String>, HashMap<Visibility, ByAgent>>,
}

impl Sums {
    fn add(&mut self, other: &Self) {
        let (totals, more) = (&mut self.totals, &other.totals);
        totals.succeeded += more.succeeded;
        totals.failed += more.failed;
        totals.mended += more.mended;
        totals.cancelled += more.cancelled;
        totals.usage += more.usage;
        totals.withheld_total += more.withheld_total;
        let newest = other.withheld.iter().rev().take(MAX_LISTED_WITHHELD);
        self.withheld.extend(newest.map(|(position, withheld)| (*position, withheld.clone())));
    }

    fn into_totals(self) -> AgentTotals {
        AgentTotals { withheld: self.withheld.into_values().rev().take(MAX_LISTED_WITHHELD).collect(), ..self.totals }
    }
}

impl Counts {
    /// Applies `edit` to each of the sums that a record of this visibility and agent is in.
    pub(super) fn edit(&mut self, visibility: &Visibility, agent: &str, edit: impl Fn(&mut Sums)) {
        let owner = visibility.owner().map(str::to_owned);
        let of_owner = self.by_owner.entry(owner.clone()).or_default();
        let of_visibility = of_owner.entry(visibility.clone()).or_default();
        for by_agent in [&mut self.all, &mut *of_visibility] {
            let sums = by_agent.entry(agent.to_owned()).or_default();
            edit(sums);
            if sums.records == 0 {
                by_agent.remove(agent);
            }
        }
        if of_visibility.is_empty() {
            of_owner.remove(visibility);
        }
        if of_owner.is_empty() {
            self.by_owner.remove(&owner);
        }
    }

    /// Changes how many records have a state.
    pub(super) fn add(&mut self, visibility: &Visibility, agent: &str, state: RunState, more: i64) {
        self.edit(visibility, agent, |Sums { totals, .. }| {
            let count = match state {
                RunState::Succeeded => &mut totals.succeeded,
                RunState::Failed => &mut totals.failed,
                RunState::Mended => &mut totals.mended,
                RunState::Cancelled => &mut totals.cancelled,
                RunState::Running | RunState::Waiting | RunState::Queued => return,
            };
            *count = count.saturating_add_signed(more);
        });
    }

    pub(super) fn has_open_failures(&self) -> bool {
        self.all.values().any(|sums| sums.totals.failed > 0)
    }

    pub(super) fn seen_by(&self, reader: Option<&ReaderIdentity>) -> HashMap<String, AgentTotals> {
        let seen = match reader {
            None => vec![&self.all],
            Some(reader) => {
                let owners = std::iter::once(None).chain(reader.tenant.clone().map(Some));
                let candidates = owners.filter_map(|owner| self.by_owner.get(&owner)).flatten();
                candidates.filter(|(visibility, _)| reader.sees(visibility)).map(|(_, by_agent)| by_agent).collect()
            }
        };
        let mut merged = HashMap::<&str, Sums>::default();
        for (agent, sums) in seen.into_iter().flatten() {
            merged.entry(agent).or_default().add(sums);
        }
        merged.into_iter().map(|(agent, sums)| (agent.to_owned(), sums.into_totals())).collect()
    }
}
