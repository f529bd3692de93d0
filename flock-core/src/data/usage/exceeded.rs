//! The error of a budget that is used up.

use std::fmt;
use std::time::Duration;

use crate::CorrelationId;

/// One limit of a [`Budget`](crate::Budget).
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Limit {
    /// [`Budget::runs`](crate::Budget::runs)
    Runs(u64),
    /// [`Budget::tokens`](crate::Budget::tokens)
    Tokens(u64),
    /// [`Budget::cost`](crate::Budget::cost)
    Cost(f64),
    /// [`Budget::time`](crate::Budget::time)
    Time(Duration),
}

/// A [`Budget`](crate::Budget) is used up. [`Failure::error`](crate::Failure::error) downcasts to this.
#[derive(Clone, Debug, PartialEq)]
pub struct BudgetExceeded {
    pub(crate) cascade: Option<CorrelationId>,
    pub(crate) limit: Limit,
}

impl BudgetExceeded {
    /// The cascade whose budget it is, or `None` for the flock's.
    pub fn correlation_id(&self) -> Option<&CorrelationId> {
        self.cascade.as_ref()
    }

    /// The limit that was reached.
    pub fn limit(&self) -> Limit {
        self.limit
    }
}

impl fmt::Display for BudgetExceeded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the {}'s budget of ", if self.cascade.is_some() { "cascade" } else { "flock" })?;
        match self.limit {
            Limit::Runs(runs) => write!(f, "{runs} runs"),
            Limit::Tokens(tokens) => write!(f, "{tokens} tokens"),
            Limit::Cost(cost) => write!(f, "{cost} in cost"),
            Limit::Time(time) => write!(f, "{time:?}"),
        }?;
        f.write_str(" is used up")
    }
}

impl std::error::Error for BudgetExceeded {}
