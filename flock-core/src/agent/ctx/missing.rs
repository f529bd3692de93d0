//! Tells a run which failures upstream have left its `all(.., partial)` or `maybe(..)` short.

use super::Ctx;
use super::observer::Action;
use crate::board::missing::item_index_beyond;
use crate::data::reads::Read;
use crate::data::record::RunRecord;
use crate::{ArtifactId, Failure, Result};

/// A run upstream that has failed, so that its outputs are not among this run's inputs. See [`Ctx::missing`].
#[derive(Clone, Debug)]
pub struct Missing {
    failure: Failure,
    index: Option<usize>,
}

impl Missing {
    /// The agent that failed.
    pub fn agent(&self) -> &str {
        self.failure.agent()
    }

    /// The inputs on which it failed.
    pub fn inputs(&self) -> &[ArtifactId] {
        self.failure.inputs()
    }

    /// The position, from 0, of the item that it worked on, in the nearest fan-out between it and this run's other
    /// inputs. `None` if there is no such fan-out.
    pub fn index(&self) -> Option<usize> {
        self.index
    }

    /// How it failed.
    pub fn failure(&self) -> &Failure {
        &self.failure
    }
}

impl Ctx {
    /// The runs on this branch that would have led to the gate's `all(.., partial)` or `maybe(..)`, and have failed,
    /// in the order of their branches. A run is left out if this agent may not see all that it read, or if it has been
    /// retried with success since.
    ///
    /// # Errors
    ///
    /// [`Error::Store`](crate::Error::Store) if the store cannot be read.
    pub async fn missing(&self) -> Result<Vec<Missing>> {
        self.tell_observer(Action::Other("called `ctx.missing()`"));
        if self.run.is_invoked() {
            return Ok(Vec::new());
        }
        self.note_read(Read::Anything);
        let (plan, reader) = (&self.services.plan, self.reader());
        let is_missed = |failed: &&RunRecord| {
            let agent = self.services.agent_id(failed.agent());
            reader.sees(failed.visibility())
                && agent.is_some_and(|agent| plan.misses(self.run.gate, &self.run.lineage, agent, failed))
        };
        let read = self.services.store().tally(self.correlation_id(), |tally| {
            Vec::from_iter(tally.failures().filter_map(|failure| tally.failed_run(failure)).filter(is_missed).cloned())
        });
        let mut failed = read.await?;
        plan.sort_by_branch(&mut failed, |run| &run.lineage.branches);
        let describe = |run: RunRecord| {
            self.note_seen(run.visibility());
            let index = item_index_beyond(&run.lineage.branches, &self.run.lineage.branches);
            Some(Missing { failure: run.failure?, index })
        };
        Ok(failed.into_iter().filter_map(describe).collect())
    }
}
