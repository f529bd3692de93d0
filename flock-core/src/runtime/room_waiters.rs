//! The publishers that wait for room in the queue, and are woken one at a time.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use tokio::sync::Notify;

/// A waiter joins before a locked step and is woken in one, so the runtime's lock orders the accesses to `count`.
#[derive(Default)]
pub(super) struct RoomWaiters {
    count: AtomicUsize,
    notify: Notify,
}

/// Counts as a waiter until it is dropped.
pub(super) struct RoomWaiter<'a>(&'a RoomWaiters);

impl RoomWaiters {
    pub(super) fn join(&self) -> RoomWaiter<'_> {
        self.count.fetch_add(1, Relaxed);
        RoomWaiter(self)
    }

    /// Wakes the one that has waited longest, or else the next to wait. False if there is no waiter.
    pub(super) fn wake_one(&self) -> bool {
        let has_waiter = self.count.load(Relaxed) > 0;
        if has_waiter {
            self.notify.notify_one();
        }
        has_waiter
    }
}

impl RoomWaiter<'_> {
    pub(super) async fn woken(&self) {
        self.0.notify.notified().await;
    }
}

impl Drop for RoomWaiter<'_> {
    fn drop(&mut self) {
        self.0.count.fetch_sub(1, Relaxed);
    }
}
