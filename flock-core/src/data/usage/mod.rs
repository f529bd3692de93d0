//! What model calls used, and what that costs.

mod exceeded;
mod of_artifact;
mod price;

use std::fmt;
use std::iter::Sum;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

pub use self::exceeded::{BudgetExceeded, Limit};
pub use self::of_artifact::ArtifactUsage;
pub use self::price::Price;

/// The model calls of a run, a cascade or a flock. Failed attempts and invalid replies count too.
///
/// The tokens and the cost are those of the calls that a provider counted. [`uncounted_calls`](Self::uncounted_calls)
/// says how many they leave out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredUsage", into = "StoredUsage")]
pub struct Usage {
    calls: u64,
    uncounted_calls: u64,
    /// Calls to a model that has no [`Price`]. They add nothing to a cost.
    unpriced_calls: u64,
    counted: Amount,
    /// `counted` and the estimates of the other calls, so that budgets still hold.
    charged: Amount,
    details: TokenDetails,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Amount {
    input_tokens: u64,
    output_tokens: u64,
    cost: f64,
}

/// Parts of the tokens of a call, for [`ModelCall::itemize`](crate::ModelCall::itemize).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TokenDetails {
    /// The input tokens that came from the provider's prompt cache.
    pub cached: u64,
    /// The input tokens that were written to that cache.
    pub cache_write: u64,
    /// The output tokens that the model spent on reasoning.
    pub reasoning: u64,
}

impl TokenDetails {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// A provider's parts may add up to more than its whole.
    fn within(self, input: u64, output: u64) -> Self {
        let cached = self.cached.min(input);
        Self { cached, cache_write: self.cache_write.min(input - cached), reasoning: self.reasoning.min(output) }
    }
}

impl Usage {
    pub(crate) fn counted(input_tokens: u64, output_tokens: u64, details: TokenDetails, price: Option<Price>) -> Self {
        let details = details.within(input_tokens, output_tokens);
        let cost = price.map_or(0.0, |price| price.of(input_tokens, output_tokens, details));
        let amount = Amount { input_tokens, output_tokens, cost };
        let unpriced_calls = price.is_none().into();
        Self { calls: 1, uncounted_calls: 0, unpriced_calls, counted: amount, charged: amount, details }
    }

    pub(crate) fn estimated(input_tokens: u64, output_tokens: u64, price: Option<Price>) -> Self {
        let call = Self::counted(input_tokens, output_tokens, TokenDetails::default(), price);
        Self { uncounted_calls: 1, counted: Amount::default(), ..call }
    }

    /// How many requests a model worked on.
    pub fn calls(&self) -> u64 {
        self.calls
    }

    /// How many of the [`calls`](Self::calls) have no count, because they were cut short or the provider gave none.
    pub fn uncounted_calls(&self) -> u64 {
        self.uncounted_calls
    }

    /// The tokens that models read, cached or not, or `None` if there were calls and none was counted.
    pub fn input_tokens(&self) -> Option<u64> {
        self.known().map(|known| known.input_tokens)
    }

    /// The tokens that models wrote, their reasoning included, or `None` if there were calls and none was counted.
    pub fn output_tokens(&self) -> Option<u64> {
        self.known().map(|known| known.output_tokens)
    }

    /// The input tokens that came from a provider's prompt cache.
    pub fn cached_tokens(&self) -> u64 {
        self.details.cached
    }

    /// The input tokens that were written to a provider's prompt cache.
    pub fn cache_write_tokens(&self) -> u64 {
        self.details.cache_write
    }

    /// The output tokens that models spent on reasoning, where a provider tells them apart.
    pub fn reasoning_tokens(&self) -> u64 {
        self.details.reasoning
    }

    /// In the currency of your [`Price`]s, or `None` if a model has no price, or there were calls and none was counted.
    pub fn cost(&self) -> Option<f64> {
        self.known().filter(|_| self.unpriced_calls == 0).map(|known| known.cost)
    }

    fn known(&self) -> Option<Amount> {
        (self.uncounted_calls == 0 || self.uncounted_calls < self.calls).then_some(self.counted)
    }

    /// The total tokens and the cost that count against a budget, estimates included.
    pub(crate) fn charged(&self) -> (u64, f64) {
        (self.charged.input_tokens.saturating_add(self.charged.output_tokens), self.charged.cost)
    }

    /// Takes a part out of a sum again.
    pub(crate) fn subtract(&mut self, part: Self) {
        self.calls = self.calls.saturating_sub(part.calls);
        self.uncounted_calls = self.uncounted_calls.saturating_sub(part.uncounted_calls);
        self.unpriced_calls = self.unpriced_calls.saturating_sub(part.unpriced_calls);
        self.counted.subtract(part.counted);
        self.charged.subtract(part.charged);
        self.details.cached = self.details.cached.saturating_sub(part.details.cached);
        self.details.cache_write = self.details.cache_write.saturating_sub(part.details.cache_write);
        self.details.reasoning = self.details.reasoning.saturating_sub(part.details.reasoning);
        // Rounding may leave a trace of a cost.
        if self.calls == 0 {
            *self = Self::default();
        }
    }
}

impl Amount {
    fn subtract(&mut self, part: Self) {
        self.input_tokens = self.input_tokens.saturating_sub(part.input_tokens);
        self.output_tokens = self.output_tokens.saturating_sub(part.output_tokens);
        self.cost = (self.cost - part.cost).max(0.0);
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.calls += other.calls;
        self.uncounted_calls += other.uncounted_calls;
        self.unpriced_calls += other.unpriced_calls;
        self.counted += other.counted;
        self.charged += other.charged;
        self.details.cached = self.details.cached.saturating_add(other.details.cached);
        self.details.cache_write = self.details.cache_write.saturating_add(other.details.cache_write);
        self.details.reasoning = self.details.reasoning.saturating_add(other.details.reasoning);
    }
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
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
        let Some(Amount { input_tokens, output_tokens, .. }) = self.known() else {
            return f.write_str(", tokens unknown");
        };
        let part = |count: u64, what: &str| if count == 0 { String::new() } else { format!(" ({count} {what})") };
        write!(f, "{}", part(self.uncounted_calls, "not counted"))?;
        write!(f, ", {input_tokens} tokens in{}", part(self.details.cached, "cached"))?;
        write!(f, " and {output_tokens} out{}", part(self.details.reasoning, "of reasoning"))?;
        self.cost().iter().try_for_each(|cost| write!(f, ", cost {cost:.4}"))
    }
}

/// A [`Usage`] in a run's record and in a heartbeat on Temporal. Its field names are stored data.
#[derive(Serialize, Deserialize)]
struct StoredUsage {
    calls: u64,
    estimated_calls: u64,
    unpriced_calls: u64,
    #[serde(flatten)]
    charged: Amount,
    /// Written only beside estimates.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    counted: Option<Amount>,
    #[serde(default, skip_serializing_if = "TokenDetails::is_empty")]
    details: TokenDetails,
}

impl From<Usage> for StoredUsage {
    fn from(Usage { calls, uncounted_calls, unpriced_calls, counted, charged, details }: Usage) -> Self {
        let counted = (uncounted_calls > 0).then_some(counted);
        Self { calls, estimated_calls: uncounted_calls, unpriced_calls, charged, counted, details }
    }
}

impl From<StoredUsage> for Usage {
    fn from(StoredUsage { calls, estimated_calls, unpriced_calls, charged, counted, details }: StoredUsage) -> Self {
        let (uncounted_calls, counted) = match counted {
            Some(counted) => (estimated_calls, counted),
            None if estimated_calls == 0 => (0, charged),
            // Counts and estimates were stored as one sum, so none of it is known to be a count.
            None => (calls, Amount::default()),
        };
        Self { calls, uncounted_calls, unpriced_calls, counted, charged, details }
    }
}
