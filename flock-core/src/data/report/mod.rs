//! The [`Report`] that a flock gives when it is idle or a cascade has settled.
//!
//! Each kind of item has a file: runs that ended in a `failure`, inputs that are `waiting` at a gate or have `expired`
//! there, and artifacts that were `withheld` from all their consumers. A failure that a `fallback` has handled is only
//! on the record of its run.

mod expired;
mod failure;
mod fallback;
mod waiting;
mod withheld;

use std::fmt;

pub use self::expired::{Expired, ExpiryReason};
pub(crate) use self::failure::Fault;
pub use self::failure::{Failure, FailureKind, WorkflowError};
pub use self::fallback::Fallback;
pub use self::waiting::Waiting;
pub(crate) use self::waiting::{TypeCounts, WaitReason};
pub use self::withheld::Withheld;
use crate::data::record::RunRecord;
use crate::data::shared_list::SharedList;
use crate::{Error, Usage};

/// How many items of each kind a report prints.
const MAX_PRINTED_ITEMS: usize = 10;

/// Everything that did not simply succeed, and what models were used. It prints one sentence a line.
///
/// ```
/// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doctests/counting.rs"));
/// # #[tokio::main] async fn main() -> flock::Result<()> {
/// # let flock = Counting::builder().build().await?;
/// flock.publish(Text("to be or not".into())).await?;
/// let report = flock.run_until_idle().await?;
/// assert_eq!(report.to_string(), "nothing failed, waits or expired");
///
/// flock.publish(Text("".into())).await?;
/// let failed = flock.run_until_idle().await.expect_err("a run has failed");
/// let failure = &failed.report().failures()[0];
/// assert_eq!((failure.agent(), failure.message()), ("counter", "there are no words"));
/// # Ok(()) }
/// ```
///
/// Here `flock` is the one on the page of [`Flock`](crate::Flock).
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub(crate) failures: Vec<Failure>,
    pub(crate) waiting: Vec<Waiting>,
    pub(crate) expired: Vec<Expired>,
    pub(crate) withheld: Vec<Withheld>,
    pub(crate) unfinished_runs: usize,
    pub(crate) undelivered: usize,
    pub(crate) omitted: usize,
    pub(crate) forgotten: usize,
    pub(crate) usage: Usage,
    pub(crate) halted: Option<String>,
    /// The runs that called a model.
    pub(crate) model_runs: SharedList<RunRecord>,
}

impl Report {
    /// One report in place of two that were taken one after the other.
    pub(crate) fn followed_by(self, later: Self) -> Self {
        Self {
            failures: [self.failures, later.failures].concat(),
            expired: [self.expired, later.expired].concat(),
            withheld: [self.withheld, later.withheld].concat(),
            omitted: self.omitted + later.omitted,
            forgotten: self.forgotten + later.forgotten,
            model_runs: self.model_runs.iter().chain(later.model_runs.iter()).cloned().collect(),
            ..later
        }
    }

    /// The runs that failed since the last report.
    pub fn failures(&self) -> &[Failure] {
        &self.failures
    }

    /// The inputs that wait at a gate now.
    pub fn waiting(&self) -> &[Waiting] {
        &self.waiting
    }

    /// The inputs that expired since the last report.
    pub fn expired(&self) -> &[Expired] {
        &self.expired
    }

    /// The artifacts since the last report that have consumers, none of which may see them.
    pub fn withheld(&self) -> &[Withheld] {
        &self.withheld
    }

    /// How many runs are left over, because the flock is [paused](crate::Flock::pause) or its
    /// [time to shut down](crate::Flock::shutdown_within) was up. It is 0 after `wait`, and on Temporal.
    pub fn unfinished_runs(&self) -> usize {
        self.unfinished_runs
    }

    /// How many deliveries to webhooks are left over, because they are embargoed or their receiver fails. It is 0 after
    /// `wait`.
    pub fn undelivered(&self) -> usize {
        self.undelivered
    }

    /// All that the flock has used since it was built. After [`wait`](crate::Flock::wait), what that cascade has used.
    pub fn usage(&self) -> Usage {
        self.usage
    }

    /// The runs that called a model, each with its cascade and usage: the newest 10,000 since the last report, or
    /// after [`wait`](crate::Flock::wait) those of that cascade.
    pub fn model_runs(&self) -> &[RunRecord] {
        &self.model_runs
    }

    /// Why the flock has stopped by itself, if it has: its store failed for too long, or another process took over.
    /// It is also set if a shutdown has lost runs, or has cut short the cascade of a [`wait`](crate::Flock::wait).
    pub fn halted(&self) -> Option<&str> {
        self.halted.as_deref()
    }

    /// How many older failures, expiries and withheld artifacts are left out, because [`Retention`](crate::Retention)
    /// dropped them unread.
    pub fn omitted(&self) -> usize {
        self.omitted
    }

    /// How many artifacts [`Retention`](crate::Retention) removed from the store since the last report.
    pub fn forgotten(&self) -> usize {
        self.forgotten
    }

    pub(crate) fn into_result(self) -> Result<Self, RunsFailed> {
        if self.failures.is_empty() && self.halted.is_none() { Ok(self) } else { Err(RunsFailed(Box::new(self))) }
    }
}

/// One line for each of the first items, and then a line that counts the rest.
pub(super) fn item_lines<T: fmt::Display>(items: &[T], kind: &str) -> impl Iterator<Item = String> {
    let unprinted = items.len().saturating_sub(MAX_PRINTED_ITEMS);
    let last_line = (unprinted > 0).then(|| format!("and {unprinted} more {kind}"));
    items.iter().take(MAX_PRINTED_ITEMS).map(T::to_string).chain(last_line)
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = Vec::new();
        if let Some(reason) = &self.halted {
            lines.push(Error::Halted(reason.clone()).to_string());
        }
        lines.extend(item_lines(&self.failures, "failed"));
        lines.extend(item_lines(&self.waiting, "waiting"));
        lines.extend(item_lines(&self.expired, "expired"));
        lines.extend(item_lines(&self.withheld, "withheld"));
        match self.unfinished_runs {
            0 => {}
            1 => lines.push("1 run is unfinished".to_owned()),
            count => lines.push(format!("{count} runs are unfinished")),
        }
        match self.undelivered {
            0 => {}
            1 => lines.push("1 webhook is undelivered".to_owned()),
            count => lines.push(format!("{count} webhooks are undelivered")),
        }
        if self.omitted > 0 {
            lines.push(format!("retention dropped {} older failures, expiries and withheld artifacts", self.omitted));
        }
        if lines.is_empty() {
            f.write_str("nothing failed, waits or expired")?;
        } else {
            f.write_str(&lines.join("\n"))?;
        }
        if self.usage.calls() > 0 {
            write!(f, "\n{}", self.usage)?;
        }
        Ok(())
    }
}

/// At least one run failed, while the rest of the work went on; or the flock has [halted](Report::halted).
#[derive(Clone)]
pub struct RunsFailed(Box<Report>);

impl RunsFailed {
    /// The whole report.
    pub fn report(&self) -> &Report {
        &self.0
    }
}

impl fmt::Display for RunsFailed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.halted.is_some() {
            return self.0.fmt(f);
        }
        match self.0.failures() {
            [only] => only.fmt(f),
            all => {
                write!(f, "{} runs failed:", all.len())?;
                for line in item_lines(all, "failed") {
                    write!(f, "\n  {line}")?;
                }
                Ok(())
            }
        }
    }
}

impl fmt::Debug for RunsFailed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for RunsFailed {
    /// The first failure of the report.
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.0.failures().first()?)
    }
}
