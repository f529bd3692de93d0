//! The board's deadlines, and what happens when each is due.

use super::batch::BatchKey;
use super::retention::Excess;
use super::waiting_inputs::{GroupKey, HeldKey};
use super::{ArtifactRef, Board, Seq};
use crate::base::clock::Time;
use crate::{CorrelationId, ExpiryReason};

/// When a timer is due, and its order among the timers of that time.
pub(super) type TimerKey = (Time, Seq);

pub(super) enum BoardTimer {
    EmbargoEnd(HeldKey),
    WindowEnd(HeldKey),
    BatchTimeout(BatchKey),
    Deadline(GroupKey),
    Retention(CorrelationId),
}

impl<T: ArtifactRef> Board<T> {
    /// The latest time that the board has been told of.
    pub(crate) fn now(&self) -> Time {
        self.now
    }

    /// For a clock that was set back. Otherwise the board takes an earlier time for a late message, and keeps its own.
    pub(crate) fn set_clock_back(&mut self, now: Time) {
        self.now = self.now.min(now);
    }

    pub(super) fn set_timer(&mut self, at: Time, timer: BoardTimer) -> TimerKey {
        let key = (at, self.next_seq());
        self.timers.insert(key, timer);
        key
    }

    pub(super) fn clear_timer(&mut self, key: Option<TimerKey>) {
        if let Some(key) = key {
            self.timers.remove(&key);
        }
    }

    /// Fires the earliest timer if it is due. Returns whether one fired.
    pub(super) fn fire_next_due(&mut self, now: Time) -> bool {
        let Some(due) = self.timers.first_entry().filter(|timer| timer.key().0 <= now) else { return false };
        let ((at, _), timer) = due.remove_entry();
        self.now = self.now.max(at);
        self.fire_timer(timer);
        true
    }

    fn fire_timer(&mut self, timer: BoardTimer) {
        match timer {
            BoardTimer::EmbargoEnd(held) => {
                if let Some(input) = self.release(held) {
                    self.wake_deferred(input.artifact.lineage(), None);
                    self.deliver(input);
                }
            }
            BoardTimer::WindowEnd(held) => self.expire(held, ExpiryReason::JoinWindow),
            BoardTimer::BatchTimeout(batch) => self.start_batch(&batch),
            BoardTimer::Deadline(group) => self.pass_deadline(group),
            BoardTimer::Retention(cascade) => self.apply_retention(&cascade, Excess::Age),
        }
    }
}
