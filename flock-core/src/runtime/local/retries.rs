//! Finds a run that has started again by its id, so that a retry need not search all the runs of its cascade.

use foldhash::HashMap;

use super::LocalState;
use crate::board::{RunKey, Start};
use crate::store::Retries;
use crate::{AnyArtifact, RunId};

/// The runs that a retry or a restart has started. No other run can be under way while a failure of it is on record.
#[derive(Default)]
pub(super) struct RestartedRuns {
    /// May have runs that have ended.
    keys: HashMap<RunId, RunKey>,
    /// The length at which those are swept out.
    sweep_at: usize,
}

impl LocalState {
    /// Call it before the run is queued.
    #[inline]
    pub(super) fn note_if_restarted(&mut self, agent: &str, start: &Start<AnyArtifact>) {
        if !start.is_claimed {
            return;
        }
        let Self { restarted, board, .. } = self;
        if restarted.keys.len() >= restarted.sweep_at {
            restarted.keys.retain(|_, key| board.is_running(*key));
            restarted.sweep_at = 2 * restarted.keys.len() + 1;
            restarted.keys.shrink_to(restarted.sweep_at);
        }
        let inputs: Vec<_> = start.inputs.iter().map(|input| input.id().clone()).collect();
        restarted.keys.insert(RunId::derive(agent, &inputs), start.key);
    }

    pub(super) fn retries(&self) -> Retries {
        let under_way = self.restarted.keys.iter().filter(|(_, key)| self.board.is_running(**key));
        under_way.map(|(id, key)| (id.clone(), self.state_of(*key))).collect()
    }

    pub(super) fn is_running_again(&self, run: &RunId) -> bool {
        self.restarted.keys.get(run).is_some_and(|key| self.board.is_running(*key))
    }
}
