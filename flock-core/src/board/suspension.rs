//! Runs that wait for a person, or for an inner workflow.
//!
//! A *suspended* run has not ended, so the gates downstream go on waiting for it. But it cannot move its cascade, which
//! therefore counts as settled, unless the work of that inner workflow counts towards it.

use super::{ArtifactRef, Board, RunKey};
use crate::CorrelationId;
use crate::base::clock::Time;

impl<T: ArtifactRef> Board<T> {
    pub(crate) fn suspend(&mut self, now: Time, run: RunKey) {
        self.step(now, |board| {
            if board.calls.has_returned_to(run) {
                return;
            }
            for id in board.cascades_of_run(run) {
                board.cascade_mut(&id).extras().suspended.insert(run);
                // This queues the cascade for settling, which the first call did not: the run was still working.
                board.cascade_mut(&id);
            }
        });
    }

    /// A suspended run is to execute again.
    pub(crate) fn wake(&mut self, run: RunKey) {
        for id in self.cascades_of_run(run) {
            if let Some(cascade) = self.cascades.get_mut(&id) {
                cascade.extras().suspended.remove(&run);
            }
        }
    }

    /// Those of the cascade's stand-ins do not count.
    pub(crate) fn has_suspended_runs(&self, id: &CorrelationId) -> bool {
        self.cascades.get(id).and_then(|cascade| cascade.extras.as_ref()).is_some_and(|it| !it.suspended.is_empty())
    }

    fn cascades_of_run(&self, run: RunKey) -> Vec<CorrelationId> {
        self.running.get(run).iter().flat_map(|started| started.lineage.cascades()).cloned().collect()
    }
}
