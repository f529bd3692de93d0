//! The order of work within one step of the board.

use super::{ArtifactRef, Board, Seq};
use crate::base::clock::Time;

impl<T: ArtifactRef> Board<T> {
    /// Applies one change and all that follows from it. Due timers fire first, so a late tick changes no outcome.
    #[inline]
    pub(super) fn step<R>(&mut self, now: Time, change: impl FnOnce(&mut Self) -> R) -> R {
        while !self.timers.is_empty() && self.fire_next_due(now) {
            self.finish_step();
        }
        self.now = self.now.max(now);
        let result = change(self);
        self.finish_step();
        result
    }

    /// Does the work that was put off until the end of the step. Each kind may queue more of the others.
    #[inline]
    pub(super) fn finish_step(&mut self) {
        // Most steps queue nothing. This must name each queue that `do_queued_work` empties.
        let has_nothing_queued = self.to_stop.is_empty()
            && self.calls.to_abandon.is_empty()
            && self.to_resolve.is_empty()
            && self.to_recheck.is_empty()
            && self.to_settle.is_empty();
        if !has_nothing_queued || self.plan.limits.max_waiting.is_some() {
            self.do_queued_work();
        }
    }

    fn do_queued_work(&mut self) {
        loop {
            if let Some((gate, group, firing)) = self.to_stop.pop() {
                self.stop_losers(gate, &group, &firing);
            } else if let Some(call) = self.calls.to_abandon.pop() {
                self.abandon(call);
            } else if let Some(cascade) = self.to_resolve.pop() {
                self.resolve_deferred(cascade);
            } else if let Some(group) = self.to_recheck.pop_front() {
                self.recheck(group);
            } else if let Some(cascade) = self.to_settle.pop() {
                self.settle(cascade);
            } else if !self.expire_beyond_retention() {
                return;
            }
        }
    }

    pub(super) fn next_seq(&mut self) -> Seq {
        self.last_seq += 1;
        self.last_seq
    }
}
