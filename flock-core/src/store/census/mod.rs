//! What all the records of a store add up to, by agent, and what has become of each failure.
//!
//! A store builds its census on first use, and from then on gives it only what is new. `counts` keeps the sums apart by
//! who may see them, and `failures` follows each failed run.

mod counts;
mod failures;

use std::sync::Arc;

use foldhash::HashMap;

pub use self::counts::AgentTotals;
use self::counts::Counts;
use self::failures::Failures;
use super::{AnyStore, RunEnd, RunRecord};
use crate::data::run_state::RunState;
use crate::data::visibility::ReaderIdentity;
use crate::{CorrelationId, Result, RunId, Withheld};

/// How many withheld artifacts an agent's totals list.
const MAX_LISTED_WITHHELD: usize = 20;

/// The runs under way that may have failed before. Only a driver knows of those.
pub(crate) type Retries = HashMap<RunId, RunState>;

#[derive(Default)]
pub(crate) struct Census {
    /// The records before this position are counted.
    pub(crate) end: i64,
    counts: Counts,
    failures: Failures,
    /// Nothing is taken out of it, so what is too old to be listed can be forgotten.
    only_grows: bool,
}

/// What has become of the run of one record.
#[derive(Clone, Copy)]
pub(crate) struct Standing {
    pub(crate) state: RunState,
    /// Whether this is a failure that does not count, since a later try at its run does in its place.
    pub(crate) is_superseded: bool,
}

impl Census {
    pub(super) fn that_only_grows() -> Self {
        Self { only_grows: true, ..Self::default() }
    }

    pub(super) fn add_run(&mut self, end: RunEnd<&RunRecord>, is_cancelled: impl Fn(&CorrelationId) -> bool) {
        let (run, state) = (end.run, end.own_state());
        self.counts.edit(run.visibility(), run.agent(), |sums| {
            sums.totals.usage += run.usage();
            sums.records += 1;
        });
        if state != RunState::Failed {
            self.counts.add(run.visibility(), run.agent(), state, 1);
        }
        self.failures.add(end, is_cancelled, &mut self.counts);
    }

    pub(super) fn remove_run(&mut self, end: RunEnd<&RunRecord>) {
        let run = end.run;
        match end.own_state() {
            RunState::Failed => self.failures.remove(end, &mut self.counts),
            state => self.counts.add(run.visibility(), run.agent(), state, -1),
        }
        self.counts.edit(run.visibility(), run.agent(), |sums| {
            sums.totals.usage.subtract(run.usage());
            sums.records -= 1;
        });
    }

    pub(super) fn add_withheld(&mut self, position: i64, withheld: &Withheld) {
        let shared = Arc::new(withheld.clone());
        for consumer in withheld.consumers() {
            self.counts.edit(withheld.visibility(), consumer, |sums| {
                sums.totals.withheld_total += 1;
                sums.records += 1;
                sums.withheld.insert(position, shared.clone());
                if self.only_grows && sums.withheld.len() > MAX_LISTED_WITHHELD {
                    sums.withheld.pop_first();
                }
            });
        }
    }

    pub(super) fn remove_withheld(&mut self, position: i64, withheld: &Withheld) {
        for consumer in withheld.consumers() {
            self.counts.edit(withheld.visibility(), consumer, |sums| {
                sums.totals.withheld_total -= 1;
                sums.records -= 1;
                sums.withheld.remove(&position);
            });
        }
    }

    /// `is_cancelled` must know of this cancellation already.
    pub(super) fn note_cancelled(&mut self, cascade: &CorrelationId, is_cancelled: impl Fn(&CorrelationId) -> bool) {
        self.failures.note_cancelled(cascade, is_cancelled, &mut self.counts);
    }

    pub(crate) fn has_open_failures(&self) -> bool {
        self.counts.has_open_failures()
    }

    /// By agent, the totals of what `reader` may see.
    pub(crate) fn totals(&self, reader: Option<&ReaderIdentity>, retries: &Retries) -> HashMap<String, AgentTotals> {
        let mut totals = self.counts.seen_by(reader);
        for (agent, visibility) in retries.keys().filter_map(|run| self.failures.open(run)) {
            if reader.is_none_or(|reader| reader.sees(visibility))
                && let Some(totals) = totals.get_mut(agent)
            {
                totals.failed -= 1;
            }
        }
        totals
    }

    pub(crate) fn standing(&self, end: &RunEnd, retries: &Retries) -> Standing {
        let of_failure = end.run.failure().and_then(|_| self.failures.standing(&end.run.id(), end.position, retries));
        of_failure.unwrap_or(end.own_standing())
    }
}

impl AnyStore {
    /// Brings the census up to date, and gives what `read` takes from it.
    pub(crate) async fn census<R>(&self, read: impl FnOnce(&Census) -> R) -> Result<R> {
        match self {
            Self::Memory(memory) => Ok(memory.census(read).await),
            Self::Durable(durable) => durable.census(read).await,
        }
    }
}
