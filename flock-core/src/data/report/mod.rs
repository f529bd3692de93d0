//! What a flock says when it comes to rest: what failed, waits, expired or was withheld.

mod expired;
mod failure;
mod waiting;
mod withheld;

use std::fmt;

pub use self::expired::{Expired, ExpiryReason};
pub(crate) use self::failure::Fault;
pub use self::failure::{Failure, FailureKind, WorkflowError};
pub use self::waiting::Waiting;
pub(crate) use self::waiting::{Counts, Obstacle};
pub use self::withheld::Withheld;
use crate::data::record::RunRecord;
use crate::{Error, Usage};

/// How many items of each kind a report prints.
const PRINTED: usize = 10;

/// Everything that did not simply succeed, and what models were used. It prints one sentence a line.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub(crate) failures: Vec<Failure>,
    pub(crate) waiting: Vec<Waiting>,
    pub(crate) expired: Vec<Expired>,
    pub(crate) withheld: Vec<Withheld>,
    pub(crate) omitted: usize,
    pub(crate) forgotten: usize,
    pub(crate) usage: Usage,
    pub(crate) halted: Option<String>,
    pub(crate) metered: Vec<RunRecord>,
}

impl Report {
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

    /// All that the flock has used since it was built. After [`wait`](crate::Flock::wait), what that cascade has used.
    pub fn usage(&self) -> Usage {
        self.usage
    }

    /// The runs that called a model, each with its cascade and usage: the newest 10,000 since the last report, or
    /// after [`wait`](crate::Flock::wait) those of that cascade.
    pub fn model_runs(&self) -> &[RunRecord] {
        &self.metered
    }

    /// Why the flock has stopped by itself, if it has: its store failed for too long, or another process took over.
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

fn lines<T: fmt::Display>(items: &[T], kind: &str) -> impl Iterator<Item = String> {
    let rest = (items.len() > PRINTED).then(|| format!("and {} more {kind}", items.len() - PRINTED));
    items.iter().take(PRINTED).map(T::to_string).chain(rest)
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<_> =
            (self.halted.iter().map(|why| Error::Halted(why.clone()).to_string()))
                .chain(lines(&self.failures, "failed"))
                .chain(lines(&self.waiting, "waiting"))
                .chain(lines(&self.expired, "expired"))
                .chain(lines(&self.withheld, "withheld"))
                .chain((self.omitted > 0).then(|| {
                    format!("retention dropped {} older failures, expiries and withheld artifacts", self.omitted)
                }))
                .collect();
        if lines.is_empty() {
            f.write_str("nothing failed, waits or expired")
        } else {
            f.write_str(&lines.join("\n"))
        }?;
        if self.usage.calls() > 0 { write!(f, "\n{}", self.usage) } else { Ok(()) }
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
        match self.0.failures() {
            _ if self.0.halted.is_some() => self.0.fmt(f),
            [only] => only.fmt(f),
            all => {
                write!(f, "{} runs failed:", all.len())?;
                lines(all, "failed").try_for_each(|line| write!(f, "\n  {line}"))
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
