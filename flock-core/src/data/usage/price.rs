//! What tokens cost.

use super::TokenDetails;

/// What a model costs, in any one currency.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Price {
    input: f64,
    output: f64,
    cached: f64,
    cache_write: f64,
}

impl Price {
    /// The price of a million tokens that the model reads, and of a million that it writes, reasoning included.
    pub fn per_million_tokens(input: f64, output: f64) -> Self {
        Self { input, output, cached: input, cache_write: input * 1.25 }
    }

    /// Sets the price of a million tokens from the provider's prompt cache. The default is that of any input, since
    /// the discount differs from model to model.
    #[must_use]
    pub fn cached(self, per_million_tokens: f64) -> Self {
        Self { cached: per_million_tokens, ..self }
    }

    /// Sets the price of a million tokens that are written to that cache. The default is 1.25 times that of any input,
    /// as Anthropic and OpenAI bill it.
    #[must_use]
    pub fn cache_write(self, per_million_tokens: f64) -> Self {
        Self { cache_write: per_million_tokens, ..self }
    }

    pub(super) fn of(self, input: u64, output: u64, TokenDetails { cached, cache_write, .. }: TokenDetails) -> f64 {
        let parts = [
            (self.input, input - cached - cache_write),
            (self.cached, cached),
            (self.cache_write, cache_write),
            (self.output, output),
        ];
        parts.iter().map(|(price, tokens)| price * *tokens as f64).sum::<f64>() / 1e6
    }

    pub(crate) fn is_valid(self) -> bool {
        [self.input, self.output, self.cached, self.cache_write]
            .iter()
            .all(|price| (0.0..f64::INFINITY).contains(price))
    }
}
