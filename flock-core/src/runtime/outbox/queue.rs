//! Decides which of one receiver's deliveries is sent when. It does no I/O, and reads no clock.
//!
//! Each cascade has one delivery under way at most, and backs off on its own. So one that the receiver keeps failing
//! on holds up only the rest of its cascade.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use foldhash::HashMap;
use tokio::time::Instant;

use crate::CorrelationId;
use crate::base::clock::Time;
use crate::runtime::Backoff;
use crate::store::durable::Delivery;

const MAX_ATTEMPTS_AT_ONCE: usize = 8;
/// Retries leave room for first attempts, even if each takes until its timeout.
const MAX_RETRIES_AT_ONCE: usize = MAX_ATTEMPTS_AT_ONCE / 2;
const BACKOFF: Backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(60) };
/// Nobody waits for a delivery that has failed this often, which takes about 7 seconds.
const MAX_AWAITED_FAILURES: u32 = 4;
/// Nobody waits for a receiver that has taken nothing for this long.
const DOWN_AFTER: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct DeliveryQueue {
    cascades: HashMap<CorrelationId, CascadeQueue>,
    /// The cascades whose first delivery has not been tried.
    untried: VecDeque<CorrelationId>,
    /// The cascades whose backoff has ended.
    to_retry: VecDeque<CorrelationId>,
    /// By their ends, which a jump of the wall clock does not move. The number in a key tells equal times apart.
    backoffs: BTreeMap<(Instant, u64), CorrelationId>,
    embargoes: BTreeMap<(Time, u64), Delivery>,
    timers_set: u64,
    /// How many deliveries there are, embargoed or not.
    len: usize,
    attempts_under_way: usize,
    retries_under_way: usize,
    /// How many of `cascades` have fewer than [`MAX_AWAITED_FAILURES`].
    awaited_cascades: usize,
    /// When the first attempt began that has failed since the last success.
    failing_since: Option<Instant>,
    is_down: bool,
}

#[derive(Default)]
struct CascadeQueue {
    deliveries: VecDeque<Delivery>,
    /// How often the first has failed.
    failures: u32,
}

impl DeliveryQueue {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// The cascades that have deliveries, some more than once.
    pub(super) fn cascades(&self) -> impl Iterator<Item = &CorrelationId> {
        self.cascades.keys().chain(self.embargoes.values().map(Delivery::cascade))
    }

    /// Whether there is a delivery that can be expected to succeed soon.
    pub(super) fn is_awaited(&self) -> bool {
        self.awaited_cascades > 0 && !self.is_down
    }

    pub(super) fn is_failing(&self) -> bool {
        self.failing_since.is_some()
    }

    pub(super) fn next_retry(&self) -> Option<Instant> {
        self.backoffs.first_key_value().map(|((due, _), _)| *due)
    }

    pub(super) fn next_release(&self) -> Option<Time> {
        self.embargoes.first_key_value().map(|((due, _), _)| *due)
    }

    pub(super) fn push(&mut self, delivery: Delivery) {
        self.len += 1;
        if let Some(end) = delivery.embargo {
            self.timers_set += 1;
            self.embargoes.insert((end, self.timers_set), delivery);
            return;
        }
        let queue = self.cascades.entry(delivery.cascade().clone()).or_default();
        if queue.deliveries.is_empty() {
            self.untried.push_back(delivery.cascade().clone());
            self.awaited_cascades += 1;
            // The receiver may be back, or may only have failed on other cascades.
            self.is_down = false;
        }
        queue.deliveries.push_back(delivery);
    }

    pub(super) fn end_backoffs(&mut self, now: Instant) {
        while let Some(backoff) = self.backoffs.first_entry().filter(|backoff| backoff.key().0 <= now) {
            self.to_retry.push_back(backoff.remove());
        }
    }

    /// Takes out the deliveries whose embargo is over.
    pub(super) fn take_released(&mut self, now: Time) -> Vec<Delivery> {
        let mut released = Vec::new();
        while let Some(embargo) = self.embargoes.first_entry().filter(|embargo| embargo.key().0 <= now) {
            released.push(Delivery { embargo: None, ..embargo.remove() });
        }
        self.len -= released.len();
        released
    }

    /// The delivery to attempt now. The caller must report the outcome with `on_success` or `on_failure`.
    pub(super) fn start_next(&mut self) -> Option<Delivery> {
        if self.attempts_under_way == MAX_ATTEMPTS_AT_ONCE {
            return None;
        }
        // One retry goes first, so that a steady stream of new cascades cannot starve the retries.
        let max_retries = if self.untried.is_empty() { MAX_RETRIES_AT_ONCE } else { 1 };
        let retry = self.to_retry.pop_front_if(|_| self.retries_under_way < max_retries);
        self.retries_under_way += usize::from(retry.is_some());
        let cascade = retry.or_else(|| self.untried.pop_front())?;
        self.attempts_under_way += 1;
        self.cascades.get(&cascade)?.deliveries.front().cloned()
    }

    /// The cascade's first delivery is over and done with.
    pub(super) fn on_success(&mut self, cascade: CorrelationId) {
        let Some(queue) = self.cascades.get_mut(&cascade) else { return };
        let failures = std::mem::take(&mut queue.failures);
        queue.deliveries.pop_front();
        self.len -= 1;
        self.attempts_under_way -= 1;
        self.retries_under_way -= usize::from(failures > 0);
        self.awaited_cascades -= usize::from(failures < MAX_AWAITED_FAILURES);
        self.failing_since = None;
        self.is_down = false;
        if queue.deliveries.is_empty() {
            self.cascades.remove(&cascade);
        } else {
            self.untried.push_back(cascade);
            self.awaited_cascades += 1;
        }
    }

    pub(super) fn on_failure(&mut self, cascade: CorrelationId, started_at: Instant, now: Instant) {
        let Some(queue) = self.cascades.get_mut(&cascade) else { return };
        self.attempts_under_way -= 1;
        self.retries_under_way -= usize::from(queue.failures > 0);
        queue.failures = queue.failures.saturating_add(1);
        let failures = queue.failures;
        self.awaited_cascades -= usize::from(failures == MAX_AWAITED_FAILURES);
        let failing_since = *self.failing_since.get_or_insert(started_at);
        // A delivery that has long been failing says nothing about the receiver.
        if failures <= MAX_AWAITED_FAILURES {
            self.is_down = now - failing_since >= DOWN_AFTER;
        }
        self.timers_set += 1;
        self.backoffs.insert((now + BACKOFF.after(failures), self.timers_set), cascade);
    }
}
