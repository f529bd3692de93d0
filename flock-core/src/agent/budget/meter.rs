//! Counts the usage under one budget, and reserves room for model calls that are in flight.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;

use super::Budget;
use crate::base::clock::Time;
use crate::store::durable::BudgetUse;
use crate::{BudgetExceeded, CorrelationId, Limit, Usage};

/// The usage of one cascade or of the whole flock, measured against its budget.
pub(crate) struct Meter {
    budget: Budget,
    /// `None` for the flock's meter.
    cascade: Option<CorrelationId>,
    started_at: Time,
    counters: Mutex<Counters>,
    /// A fair lock, so that calls get their reservations in order. Only its holder waits for `released`.
    wait_queue: tokio::sync::Mutex<()>,
    /// Notified when a reservation is dropped.
    released: Notify,
}

struct Counters {
    runs: u64,
    spent: Usage,
    calls_in_flight: usize,
    reserved_tokens: u64,
    reserved_cost: f64,
    /// What also counts against the flock's budget: the use of earlier and other processes, less what was reset.
    offset: BudgetUse,
    /// The total that a shared store last had from this process, or gave it.
    saved: BudgetUse,
}

impl Counters {
    /// What counts against the budget, without the calls in flight.
    fn used(&self) -> BudgetUse {
        BudgetUse { runs: self.runs as i64, ..BudgetUse::of(self.spent) } + self.offset
    }

    /// What would count if the process died now.
    fn used_or_reserved(&self) -> BudgetUse {
        let tokens = self.reserved_tokens.try_into().unwrap_or(i64::MAX);
        self.used() + BudgetUse { runs: 0, tokens, cost: self.reserved_cost }
    }
}

/// What a process has yet to add to the total in a shared store.
#[cfg(feature = "cluster")]
pub(crate) struct UnsavedUse {
    pub(crate) change: BudgetUse,
    /// The total as this process knew it.
    total: BudgetUse,
}

/// Room in a budget for one model call. Dropping it releases `estimate`, and counts `actual` as spent.
pub(super) struct Reservation {
    meter: Arc<Meter>,
    estimate: Usage,
    actual: Usage,
}

impl Meter {
    pub(super) fn new(
        budget: Budget,
        cascade: Option<CorrelationId>,
        started_at: Time,
        runs: u64,
        spent: Usage,
    ) -> Self {
        let counters = Mutex::new(Counters {
            runs,
            spent,
            calls_in_flight: 0,
            reserved_tokens: 0,
            reserved_cost: 0.0,
            offset: BudgetUse::default(),
            saved: BudgetUse::default(),
        });
        Self { budget, cascade, started_at, counters, wait_queue: Default::default(), released: Notify::new() }
    }

    fn counters(&self) -> MutexGuard<'_, Counters> {
        self.counters.lock()
    }

    fn exceeded(&self, limit: Limit) -> BudgetExceeded {
        BudgetExceeded { cascade: self.cascade.clone(), limit }
    }

    pub(crate) fn spent(&self) -> Usage {
        self.counters().spent
    }

    /// What a durable store is to have on record.
    pub(crate) fn total(&self) -> BudgetUse {
        self.counters().used_or_reserved()
    }

    /// Goes on from what a store has on record. Call it before any run.
    pub(crate) fn restore(&self, stored: BudgetUse) {
        let mut counters = self.counters();
        counters.offset = stored;
        counters.saved = stored;
    }

    /// Counts from nothing again. The calls in flight count once they end.
    pub(crate) fn reset(&self) {
        let mut counters = self.counters();
        counters.offset = counters.offset - counters.used();
    }

    #[cfg(feature = "cluster")]
    pub(crate) fn unsaved(&self) -> UnsavedUse {
        let counters = self.counters();
        let total = counters.used_or_reserved();
        UnsavedUse { change: total - counters.saved, total }
    }

    /// A shared store has taken `unsaved`, and now has `stored` from all processes together.
    #[cfg(feature = "cluster")]
    pub(crate) fn mark_saved(&self, unsaved: &UnsavedUse, stored: BudgetUse) {
        let mut counters = self.counters();
        counters.offset = counters.offset + (stored - unsaved.total);
        counters.saved = stored;
    }

    /// The time left under a time limit, and the error to report when it runs out.
    pub(super) fn time_left(&self, now: Time) -> Option<(Duration, BudgetExceeded)> {
        let limit = self.budget.time?;
        let deadline = self.started_at.after(limit);
        Some((deadline.since(now), self.exceeded(Limit::Time(limit))))
    }

    pub(super) fn count_run(&self) -> Result<(), BudgetExceeded> {
        let mut counters = self.counters();
        if let Some(limit) = self.budget.runs
            && counters.used().runs.max(0) as u64 >= limit
        {
            return Err(self.exceeded(Limit::Runs(limit)));
        }
        counters.runs += 1;
        Ok(())
    }

    /// Waits until the budget has room for `estimate`, or fails if the budget is used up.
    pub(super) async fn reserve(self: &Arc<Self>, estimate: Usage) -> Result<Reservation, BudgetExceeded> {
        let _first_in_queue = self.wait_queue.lock().await;
        while !self.try_reserve(estimate)? {
            self.released.notified().await;
        }
        Ok(Reservation { meter: self.clone(), estimate, actual: Usage::default() })
    }

    /// Returns whether `estimate` was reserved. If not, the caller must wait for a call in flight to end.
    fn try_reserve(&self, estimate: Usage) -> Result<bool, BudgetExceeded> {
        let mut counters = self.counters();
        let used = counters.used();
        let (spent_tokens, spent_cost) = (used.tokens.max(0) as u64, used.cost);
        let (tokens, cost) = estimate.charged();
        if let Some(limit) = self.budget.tokens
            && spent_tokens >= limit
        {
            return Err(self.exceeded(Limit::Tokens(limit)));
        }
        if let Some(limit) = self.budget.cost
            && cost > 0.0
            && spent_cost >= limit
        {
            return Err(self.exceeded(Limit::Cost(limit)));
        }

        let reserved_tokens = counters.reserved_tokens.saturating_add(tokens);
        let reserved_cost = counters.reserved_cost + cost;
        let fits = self.budget.tokens.is_none_or(|limit| spent_tokens.saturating_add(reserved_tokens) <= limit)
            && self.budget.cost.is_none_or(|limit| spent_cost + reserved_cost <= limit);
        // With no call in flight, waiting cannot make room, so one call may exceed the limit.
        if !fits && counters.calls_in_flight > 0 {
            return Ok(false);
        }
        counters.calls_in_flight += 1;
        counters.reserved_tokens = reserved_tokens;
        counters.reserved_cost = reserved_cost;
        Ok(true)
    }
}

impl Reservation {
    pub(super) fn end(mut self, actual: Usage) {
        self.actual = actual;
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let mut counters = self.meter.counters();
        let (tokens, cost) = self.estimate.charged();
        counters.spent += self.actual;
        counters.calls_in_flight -= 1;
        counters.reserved_tokens = counters.reserved_tokens.saturating_sub(tokens);
        counters.reserved_cost -= cost;
        self.meter.released.notify_one();
    }
}
