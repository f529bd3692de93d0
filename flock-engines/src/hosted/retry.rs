//! Which failed requests are sent again, and when.

use std::time::Duration;

use super::limiter::Permit;
use crate::LlmError;

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A provider that asks for a longer pause is taken to be down.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(120);
/// How many overloads in a crowd a request may meet before they count as its own failures.
const MAX_EXCUSED: u32 = 20;

/// The retries of one request.
pub(super) struct Retries {
    limit: u32,
    used: u32,
    excused: u32,
}

impl Retries {
    pub(super) fn new(limit: u32) -> Self {
        Self { limit, used: 0, excused: 0 }
    }

    /// Tells the limiter, and gives the pause before the next try, or `None` to give up.
    pub(super) fn after(&mut self, error: &LlmError, permit: Permit<'_>) -> Option<Duration> {
        let (status, asked) = match error {
            LlmError::Connection { .. } | LlmError::Timeout { .. } => (0, None),
            LlmError::Http { is_out_of_quota: true, .. } => return None,
            LlmError::Http { retry_after: Some(asked), .. } if *asked > LONGEST_RETRY_AFTER => return None,
            LlmError::Http { status: status @ (408 | 429 | 500 | 502..), retry_after, .. } => (*status, *retry_after),
            _ => return None,
        };
        let in_a_crowd = matches!(status, 429 | 503 | 529) && permit.overloaded(asked);
        if in_a_crowd && self.limit > 0 && self.excused < MAX_EXCUSED {
            self.excused += 1;
        } else if self.used < self.limit {
            self.used += 1;
        } else {
            return None;
        }
        let doubled = FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(self.used.saturating_sub(1))).min(LONGEST_PAUSE);
        // So that requests that failed together do not return together.
        Some(asked.unwrap_or(doubled).mul_f64(1.0 + fastrand::f64() / 4.0))
    }
}

#[cfg(test)]
mod tests {
    use std::cell::{Cell, RefCell};

    use futures_util::future::join_all;
    use tokio::time::{Instant, sleep};

    use super::super::limiter::Limiter;
    use super::*;
    use crate::model::Rates;

    fn http(status: u16, retry_after: Option<u64>) -> LlmError {
        let retry_after = retry_after.map(Duration::from_secs);
        let (model, body) = Default::default();
        LlmError::Http { model, status, body, retry_after, is_out_of_quota: false, key_source: "" }
    }

    async fn call(limiter: &Limiter, tokens: u64, send: impl AsyncFn() -> Result<(), LlmError>) -> bool {
        let mut retries = Retries::new(3);
        loop {
            let permit = limiter.admit(tokens).await;
            let Err(error) = send().await else {
                permit.succeeded();
                return true;
            };
            let Some(pause) = retries.after(&error, permit) else { return false };
            sleep(pause).await;
        }
    }

    /// The whole seconds at which each request was sent.
    async fn times(limiter: Limiter, sizes: &[u64], answer: impl Fn() -> Result<(), LlmError>) -> Vec<u64> {
        let (start, times) = (Instant::now(), RefCell::new(Vec::new()));
        let send = async || {
            times.borrow_mut().push(start.elapsed().as_secs());
            answer()
        };
        join_all(sizes.iter().map(|tokens| call(&limiter, *tokens, &send))).await;
        times.take()
    }

    #[tokio::test(start_paused = true)]
    async fn eighty_requests_get_through_a_server_that_takes_four() {
        for retry_after in [None, Some(2)] {
            let (limiter, busy, refused) = (Limiter::new(Rates::default()), Cell::new(0), Cell::new(0));
            let send = async || {
                sleep(Duration::from_millis(20)).await;
                if busy.get() == 4 {
                    refused.set(refused.get() + 1);
                    return Err(http(429, retry_after));
                }
                busy.set(busy.get() + 1);
                sleep(Duration::from_secs(30)).await;
                busy.set(busy.get() - 1);
                Ok(())
            };
            let start = Instant::now();
            assert!(join_all((0..80).map(|_| call(&limiter, 1, &send))).await.into_iter().all(|done| done));
            assert!(refused.get() < 200 && start.elapsed().as_secs() < 2 * 600, "{refused:?} in {:?}", start.elapsed());
        }
    }

    #[tokio::test(start_paused = true)]
    async fn only_what_may_pass_is_retried_and_as_late_as_the_server_asks() {
        let sent = |status, after| times(Limiter::new(Rates::default()), &[1], move || Err(http(status, after)));
        for (status, retry_after) in [(400, None), (401, Some(1)), (404, None), (501, None), (429, Some(3600))] {
            assert_eq!(sent(status, retry_after).await, [0]);
        }
        assert_eq!(sent(500, None).await.len(), 4);
        assert!(sent(429, Some(8)).await.windows(2).all(|pair| (8..=10).contains(&(pair[1] - pair[0]))));
    }

    #[tokio::test(start_paused = true)]
    async fn rates_hold_in_every_minute() {
        let requests = Limiter::new(Rates { requests: Some(2), tokens: None });
        assert_eq!(times(requests, &[1; 5], || Ok(())).await, [0, 0, 60, 60, 120]);
        let tokens = Limiter::new(Rates { requests: None, tokens: Some(100) });
        assert_eq!(times(tokens, &[60, 40, 1, 500, 1], || Ok(())).await, [0, 0, 60, 120, 180]);
    }
}
