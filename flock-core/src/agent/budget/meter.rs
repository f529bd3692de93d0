//! The books of one budget.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;

use super::Budget;
use crate::base::clock::Time;
use crate::{BudgetExceeded, CorrelationId, Limit, Usage};

pub(crate) struct Meter {
    budget: Budget,
    cascade: Option<CorrelationId>,
    began: Time,
    books: Mutex<Books>,
    /// Calls that must wait do so in order, and only the first listens to `settled`.
    turnstile: tokio::sync::Mutex<()>,
    settled: Notify,
}

struct Books {
    runs: u64,
    spent: Usage,
    calls_in_flight: usize,
    reserved_tokens: u64,
    reserved_cost: f64,
}

/// A call's estimate, set aside until this is dropped.
pub(super) struct Reservation {
    meter: Arc<Meter>,
    estimate: Usage,
    pub(super) actual: Usage,
}

impl Meter {
    pub(super) fn new(budget: Budget, cascade: Option<CorrelationId>, began: Time, runs: u64, spent: Usage) -> Self {
        let books = Mutex::new(Books { runs, spent, calls_in_flight: 0, reserved_tokens: 0, reserved_cost: 0.0 });
        Self { budget, cascade, began, books, turnstile: Default::default(), settled: Notify::new() }
    }

    fn books(&self) -> MutexGuard<'_, Books> {
        self.books.lock()
    }

    fn exceeded(&self, limit: Limit) -> BudgetExceeded {
        BudgetExceeded { cascade: self.cascade.clone(), limit }
    }

    pub(crate) fn spent(&self) -> Usage {
        self.books().spent
    }

    pub(super) fn time_left(&self, now: Time) -> Option<(Duration, BudgetExceeded)> {
        self.budget.time.map(|time| (self.began.after(time).since(now), self.exceeded(Limit::Time(time))))
    }

    pub(super) fn count_run(&self) -> Result<(), BudgetExceeded> {
        let mut books = self.books();
        books.runs += 1;
        self.budget.runs.filter(|limit| books.runs > *limit).map_or(Ok(()), |it| Err(self.exceeded(Limit::Runs(it))))
    }

    pub(super) async fn reserve(self: &Arc<Self>, estimate: Usage) -> Result<Reservation, BudgetExceeded> {
        let _turn = self.turnstile.lock().await;
        while !self.try_reserve(estimate)? {
            self.settled.notified().await;
        }
        Ok(Reservation { meter: self.clone(), estimate, actual: Usage::default() })
    }

    fn try_reserve(&self, estimate: Usage) -> Result<bool, BudgetExceeded> {
        let mut books = self.books();
        let ((spent_tokens, spent_cost), (tokens, cost)) = (books.spent.charged(), estimate.charged());
        let used_up = (self.budget.tokens.filter(|limit| spent_tokens >= *limit).map(Limit::Tokens)).or(self
            .budget
            .cost
            .filter(|limit| cost > 0.0 && spent_cost >= *limit)
            .map(Limit::Cost));
        if let Some(limit) = used_up {
            return Err(self.exceeded(limit));
        }
        let (tokens, cost) = (books.reserved_tokens.saturating_add(tokens), books.reserved_cost + cost);
        let fits = self.budget.tokens.is_none_or(|limit| spent_tokens.saturating_add(tokens) <= limit)
            && self.budget.cost.is_none_or(|limit| spent_cost + cost <= limit);
        let may_go = fits || books.calls_in_flight == 0;
        if may_go {
            books.calls_in_flight += 1;
            (books.reserved_tokens, books.reserved_cost) = (tokens, cost);
        }
        Ok(may_go)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let (mut books, (tokens, cost)) = (self.meter.books(), self.estimate.charged());
        books.spent += self.actual;
        books.calls_in_flight -= 1;
        books.reserved_tokens = books.reserved_tokens.saturating_sub(tokens);
        books.reserved_cost -= cost;
        self.meter.settled.notify_one();
    }
}
