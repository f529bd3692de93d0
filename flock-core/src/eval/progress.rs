//! Tells a callback, or else a terminal, how far an evaluation is.

use std::fmt;
use std::io::{IsTerminal, Write, stderr};
use std::pin::pin;
use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::report::Trial;
use super::text::{duration, printable};

/// The line is drawn this often at most, and not at all for an evaluation that takes less.
const REDRAW_AFTER: Duration = Duration::from_millis(200);
const ERASE_LINE: &str = "\r\x1b[K";

/// How far an evaluation is. Each repeat of a case counts. It prints as `12 of 40, 1 failed, 3.0s`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// How many have ended.
    pub done: usize,
    /// How many of those have failed.
    pub failed: usize,
    /// How many there are in all.
    pub total: usize,
    /// The time since the start.
    pub elapsed: Duration,
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}, ", self.done, self.total)?;
        if self.failed > 0 {
            write!(f, "{} failed, ", self.failed)?;
        }
        f.write_str(&duration(self.elapsed))
    }
}

pub(super) type OnProgress<'a> = Box<dyn FnMut(Progress) + Send + 'a>;

/// Dropping it erases its line.
pub(super) struct ProgressReporter<'a> {
    subject: String,
    progress: Progress,
    started_at: Instant,
    callback: Option<OnProgress<'a>>,
    has_line: bool,
    /// The value of `elapsed` when the line was last drawn.
    drawn_at: Option<Duration>,
}

impl<'a> ProgressReporter<'a> {
    pub(super) fn new(subject: &str, total: usize, callback: Option<OnProgress<'a>>) -> Self {
        Self {
            subject: printable(subject),
            progress: Progress { done: 0, failed: 0, total, elapsed: Duration::ZERO },
            started_at: Instant::now(),
            has_line: callback.is_none() && stderr().is_terminal(),
            callback,
            drawn_at: None,
        }
    }

    pub(super) fn count(&mut self, trial: &Trial) {
        self.progress.done += 1;
        self.progress.failed += usize::from(trial.failure.is_some());
        self.progress.elapsed = self.started_at.elapsed();
        if let Some(callback) = &mut self.callback {
            callback(self.progress);
        }
    }

    /// Keeps the line up to date while it waits for `work`.
    pub(super) async fn redraw_until<T>(&mut self, work: impl Future<Output = T>) -> T {
        if !self.has_line {
            return work.await;
        }
        let mut work = pin!(work);
        loop {
            self.progress.elapsed = self.started_at.elapsed();
            if self.progress.elapsed >= self.drawn_at.unwrap_or_default() + REDRAW_AFTER {
                self.drawn_at = Some(self.progress.elapsed);
                _ = write!(stderr(), "{ERASE_LINE}evaluating {}: {}", self.subject, self.progress);
            }
            if let Ok(output) = timeout(REDRAW_AFTER, &mut work).await {
                return output;
            }
        }
    }
}

impl Drop for ProgressReporter<'_> {
    fn drop(&mut self) {
        if self.drawn_at.is_some() {
            _ = write!(stderr(), "{ERASE_LINE}");
        }
    }
}
