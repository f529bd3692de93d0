//! Keeps the requests to one model within what its provider takes.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::model::Rates;

const FIRST_LIMIT: f64 = 64.0;
const WINDOW: Duration = Duration::from_secs(60);

/// A provider counts the requests of every agent and flock in this process together, so they share a limiter.
static IN_USE: Mutex<BTreeMap<String, Weak<Limiter>>> = Mutex::new(BTreeMap::new());

/// Finds how many requests may be in flight as TCP does: more while they succeed, and half after an overload.
pub(super) struct Limiter {
    state: Mutex<State>,
    /// Requests wait in order, and only the first listens to `freed`.
    turnstile: tokio::sync::Mutex<()>,
    freed: Notify,
}

struct State {
    in_flight: usize,
    limit: f64,
    /// How often the limit was lowered. Requests that were sent before do not lower it again.
    epoch: u64,
    paused_until: Option<Instant>,
    rates: Rates,
    /// The requests of the last minute, with their tokens.
    sent: VecDeque<(Instant, u64)>,
    sent_tokens: u64,
    /// How many requests have left `sent`.
    aged_out: usize,
}

/// The place of one request in flight.
pub(super) struct Permit<'a> {
    limiter: &'a Limiter,
    epoch: u64,
    number: usize,
    has_company: bool,
}

impl Limiter {
    pub(super) fn new(rates: Rates) -> Self {
        let (sent, paused_until) = Default::default();
        let state = State {
            in_flight: 0,
            limit: FIRST_LIMIT,
            epoch: 0,
            paused_until,
            rates,
            sent,
            sent_tokens: 0,
            aged_out: 0,
        };
        Self { state: Mutex::new(state), turnstile: Default::default(), freed: Notify::new() }
    }

    /// The strictest rates that anyone has asked for hold for all.
    pub(super) fn shared(address: String, rates: Rates) -> Arc<Self> {
        let mut in_use = IN_USE.lock();
        in_use.retain(|_, limiter| limiter.strong_count() > 0);
        let known = in_use.entry(address).or_default();
        let limiter = known.upgrade().unwrap_or_else(|| Arc::new(Self::new(rates)));
        *known = Arc::downgrade(&limiter);
        let lowest = |a: Option<u64>, b| a.into_iter().chain(b).min();
        let mut state = limiter.state();
        state.rates = Rates {
            requests: lowest(state.rates.requests, rates.requests),
            tokens: lowest(state.rates.tokens, rates.tokens),
        };
        drop(state);
        limiter
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub(super) async fn admit(&self, tokens: u64) -> Permit<'_> {
        let _turn = self.turnstile.lock().await;
        loop {
            match self.try_admit(tokens) {
                Ok(permit) => return permit,
                Err(Some(until)) => _ = tokio::time::timeout_at(until, self.freed.notified()).await,
                Err(None) => self.freed.notified().await,
            }
        }
    }

    /// The error says when to try again, unless that is when a request ends.
    fn try_admit(&self, tokens: u64) -> Result<Permit<'_>, Option<Instant>> {
        let (state, now) = (&mut *self.state(), Instant::now());
        while let Some((_, tokens)) = state.sent.pop_front_if(|(at, _)| *at + WINDOW <= now) {
            (state.sent_tokens, state.aged_out) = (state.sent_tokens - tokens, state.aged_out + 1);
        }
        let too_many = state.rates.requests.is_some_and(|limit| state.sent.len() as u64 >= limit)
            || state.rates.tokens.is_some_and(|limit| state.sent_tokens + tokens > limit);
        // A request that is larger than a whole minute's tokens goes alone.
        let window_ends = state.sent.front().filter(|_| too_many).map(|(at, _)| *at + WINDOW);
        let not_before = state.paused_until.filter(|until| *until > now).max(window_ends);
        if not_before.is_some() || state.in_flight >= state.limit as usize {
            return Err(not_before);
        }
        let number = state.aged_out + state.sent.len();
        state.sent.push_back((now, tokens));
        state.sent_tokens += tokens;
        state.in_flight += 1;
        Ok(Permit { limiter: self, epoch: state.epoch, number, has_company: state.in_flight > 1 })
    }
}

impl Permit<'_> {
    /// Puts the provider's count in the place of the estimate.
    pub(super) fn count(&self, tokens: u64) {
        let state = &mut *self.limiter.state();
        if let Some((_, counted)) = self.number.checked_sub(state.aged_out).and_then(|at| state.sent.get_mut(at)) {
            state.sent_tokens = state.sent_tokens + tokens - std::mem::replace(counted, tokens);
        }
    }

    pub(super) fn succeeded(self) {
        let mut state = self.limiter.state();
        // A limit that is not reached has not been tested.
        if 2.0 * state.in_flight as f64 >= state.limit {
            state.limit += if state.epoch == 0 { 1.0 } else { 1.0 / state.limit };
        }
    }

    /// True if other requests of this process were in flight, so that sending fewer may well help.
    pub(super) fn overloaded(self, pause: Option<Duration>) -> bool {
        let mut state = self.limiter.state();
        state.paused_until = state.paused_until.max(pause.map(|pause| Instant::now() + pause));
        if self.epoch == state.epoch {
            state.limit = (state.limit.min(state.in_flight as f64) / 2.0).max(1.0);
            state.epoch += 1;
        }
        self.has_company || state.in_flight > 1
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.limiter.state().in_flight -= 1;
        self.limiter.freed.notify_one();
    }
}
