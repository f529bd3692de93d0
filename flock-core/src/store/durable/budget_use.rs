//! The stored form of what a flock has used of its own budget.

use std::ops::{Add, Sub};

use serde::{Deserialize, Serialize};

use crate::Usage;

/// A total, or the difference of two.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct BudgetUse {
    pub(crate) runs: i64,
    pub(crate) tokens: i64,
    pub(crate) cost: f64,
}

impl BudgetUse {
    /// Its key in the pending work.
    pub(crate) const KEY: &str = "budget";

    pub(crate) fn of(usage: Usage) -> Self {
        let (tokens, cost) = usage.charged();
        Self { runs: 0, tokens: tokens.try_into().unwrap_or(i64::MAX), cost }
    }
}

impl Add for BudgetUse {
    type Output = Self;

    fn add(self, Self { runs, tokens, cost }: Self) -> Self {
        Self { runs: self.runs + runs, tokens: self.tokens.saturating_add(tokens), cost: self.cost + cost }
    }
}

impl Sub for BudgetUse {
    type Output = Self;

    fn sub(self, Self { runs, tokens, cost }: Self) -> Self {
        Self { runs: self.runs - runs, tokens: self.tokens.saturating_sub(tokens), cost: self.cost - cost }
    }
}
