//! Trying again after a failure that may pass.

use std::thread;
use std::time::{Duration, Instant};

use super::policy::NetworkPolicy;
use crate::blocking::Cancellation;
use crate::{LocalError, progress};

const MAX_RETRIES: u32 = 5;
const MAX_DOUBLINGS: u32 = 3;
/// How often a waiting thread looks whether it was cancelled.
pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Why a step of a download failed.
pub(super) enum Failure {
    /// Another attempt may succeed.
    Transient { reason: String, requested_pause: Option<Duration> },
    /// Another attempt would get the same answer.
    Permanent(String),
    /// A cancellation, or trouble with the disk.
    Local(LocalError),
}

impl Failure {
    pub(super) fn transient(reason: String) -> Self {
        Self::Transient { reason, requested_pause: None }
    }
}

impl From<LocalError> for Failure {
    fn from(error: LocalError) -> Self {
        Self::Local(error)
    }
}

/// Counts the failures in a row of one step.
pub(super) struct Retries<'a> {
    policy: &'a NetworkPolicy,
    cancellation: &'a Cancellation,
    used: u32,
}

impl<'a> Retries<'a> {
    pub(super) fn new(policy: &'a NetworkPolicy, cancellation: &'a Cancellation) -> Self {
        Self { policy, cancellation, used: 0 }
    }

    pub(super) fn reset(&mut self) {
        self.used = 0;
    }

    /// Waits until the next attempt is due, or gives `failure` back if there is to be none.
    pub(super) fn pause_after(&mut self, failure: Failure) -> Result<(), Failure> {
        let Failure::Transient { reason, requested_pause } = failure else { return Err(failure) };
        if self.used == MAX_RETRIES {
            return Err(Failure::Permanent(format!("{reason} (tried {} times)", MAX_RETRIES + 1)));
        }
        let backoff = self.policy.first_pause * (1 << self.used.min(MAX_DOUBLINGS));
        let pause = backoff.max(requested_pause.unwrap_or_default().min(self.policy.longest_requested_pause));
        self.used += 1;
        let bar = progress::steps("waiting to ask the hub again".to_owned(), pause.as_secs() as usize);
        let start = Instant::now();
        while let Some(left) = pause.checked_sub(start.elapsed()) {
            self.cancellation.check()?;
            bar.set_position(start.elapsed().as_secs());
            thread::sleep(left.min(POLL_INTERVAL));
        }
        Ok(self.cancellation.check()?)
    }
}
