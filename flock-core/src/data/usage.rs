//! What model calls used, and what that costs.

use std::fmt;
use std::iter::Sum;
use std::ops::AddAssign;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::CorrelationId;

/// The model calls of a run, a cascade or a flock. Failed attempts and invalid replies count too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    calls: u64,
    /// Calls whose provider gave no token counts. Their estimates are in the sums, so that budgets still hold.
    estimated_calls: u64,
    /// Calls to a model that has no [`Price`]. They add nothing to `cost`.
    unpriced_calls: u64,
    input_tokens: u64,
    output_tokens: u64,
    cost: f64,
}

impl Usage {
    pub(crate) fn of_call(input_tokens: u64, output_tokens: u64, is_estimate: bool, price: Option<Price>) -> Self {
        let cost = price.map(|price| (price.input * input_tokens as f64 + price.output * output_tokens as f64) / 1e6);
        Self {
            calls: 1,
            estimated_calls: is_estimate.into(),
            unpriced_calls: cost.is_none().into(),
            input_tokens,
            output_tokens,
            cost: cost.unwrap_or_default(),
        }
    }

    /// How many requests a model worked on.
    pub fn calls(&self) -> u64 {
        self.calls
    }

    /// The tokens that models read, or `None` if a provider did not say.
    pub fn input_tokens(&self) -> Option<u64> {
        (self.estimated_calls == 0).then_some(self.input_tokens)
    }

    /// The tokens that models wrote, or `None` if a provider did not say.
    pub fn output_tokens(&self) -> Option<u64> {
        (self.estimated_calls == 0).then_some(self.output_tokens)
    }

    /// In the currency of your [`Price`]s, or `None` if a count or a price is missing.
    pub fn cost(&self) -> Option<f64> {
        (self.estimated_calls + self.unpriced_calls == 0).then_some(self.cost)
    }

    /// The total tokens and the cost that count against a budget, estimates included.
    pub(crate) fn charged(&self) -> (u64, f64) {
        (self.input_tokens.saturating_add(self.output_tokens), self.cost)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.calls += other.calls;
        self.estimated_calls += other.estimated_calls;
        self.unpriced_calls += other.unpriced_calls;
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.cost += other.cost;
    }
}

impl Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut total = Self::default();
        for part in parts {
            total += part;
        }
        total
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.calls {
            0 => return f.write_str("no model calls"),
            1 => f.write_str("1 model call")?,
            calls => write!(f, "{calls} model calls")?,
        }
        match self.input_tokens().zip(self.output_tokens()) {
            Some((input, output)) => write!(f, ", {input} tokens in and {output} out")?,
            None => f.write_str(", tokens unknown")?,
        }
        if let Some(cost) = self.cost() {
            write!(f, ", cost {cost:.4}")?;
        }
        Ok(())
    }
}

/// What a model costs, in any one currency.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Price {
    input: f64,
    output: f64,
}

impl Price {
    /// The price of a million tokens that the model reads, and of a million that it writes.
    pub fn per_million_tokens(input: f64, output: f64) -> Self {
        Self { input, output }
    }

    pub(crate) fn is_valid(self) -> bool {
        [self.input, self.output].iter().all(|price| (0.0..f64::INFINITY).contains(price))
    }
}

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
