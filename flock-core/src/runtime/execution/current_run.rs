//! Knows which run a task is executing, so that a publish through a `Flock` handle is not taken for an outside one.

use std::sync::Arc;

use crate::agent::ctx::observer::tell_observer_of_handle;
use crate::agent::run::Run;
use crate::base::const_text::hash_name;
use crate::board::ForcedFailure;
use crate::data::lineage::HandleLoop;
use crate::runtime::Runtime;
use crate::{Error, Result};

tokio::task_local! {
    static CURRENT_RUN: Arc<Run>;
}

pub(super) fn with_current_run<F: Future>(run: Arc<Run>, work: F) -> impl Future<Output = F::Output> {
    CURRENT_RUN.scope(run, work)
}

impl Runtime {
    /// Whether this task is executing a run of this flock.
    pub(crate) fn is_inside_run(&self) -> bool {
        CURRENT_RUN.try_with(|run| self.owns(run)).unwrap_or(false)
    }

    /// Lets a recording know if its engine or a tool uses a handle of this flock, which a replay cannot follow.
    pub(crate) fn note_use_of_handle(&self) {
        if self.is_inside_run() {
            tell_observer_of_handle();
        }
    }

    /// What the breaker adds to the lineage of a publish that this task makes. `None` outside of a run.
    pub(crate) fn count_publish_of_run(&self) -> Result<Option<Arc<HandleLoop>>> {
        let Ok(Some(run)) = CURRENT_RUN.try_with(|run| self.owns(run).then(|| run.clone())) else { return Ok(None) };
        let (handle_loop, rounds) = run.extras().handle_loop.get_or_init(|| {
            let earlier = run.lineage.extras.handle_loop.clone().unwrap_or_default();
            let (handle_loop, rounds) = earlier.visited_by(hash_name(run.agent.name()));
            (Arc::new(handle_loop), rounds)
        });
        let limit = self.settings.max_agent_iterations;
        if *rounds > limit {
            return Err(Error::Refused(ForcedFailure::Breaker { limit }.fault().message));
        }
        Ok(Some(handle_loop.clone()))
    }

    fn owns(&self, run: &Run) -> bool {
        self.agents.get(run.agent_id).is_some_and(|agent| Arc::ptr_eq(agent, &run.agent))
    }
}

/// The failure of a run whose publishes the breaker has refused, whatever the agent has made of those errors.
pub(super) fn breaker_failure(run: &Run, limit: u32) -> Option<ForcedFailure> {
    (run.handle_loop_rounds() > limit).then_some(ForcedFailure::Breaker { limit })
}
