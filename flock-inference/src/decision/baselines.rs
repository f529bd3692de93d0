//! An LRU cache of baselines: the model's scores for a set of questions about a blank subject.

use std::collections::VecDeque;

use super::branching::Prompt;
use super::scorer::Scorer;
use crate::LocalError;
use crate::blocking::Cancellation;
use crate::llama::Llama;

/// The limit on all KV caches together: about 0.8 GB for a 1.7B model. The newest baseline is kept whatever its size.
const MAX_CACHED_TOKENS: usize = 2048;

/// Recent baselines, the most recently used first.
#[derive(Default)]
pub(crate) struct BaselineCache(VecDeque<Baseline>);

pub(super) struct Baseline {
    blank_prompts: Vec<Prompt>,
    /// For each blank prompt, the log probability of each reply.
    pub(super) log_probabilities: Vec<Vec<f64>>,
    /// A scorer whose KV cache holds the instructions and the examples, and never a real subject.
    pub(super) scorer: Scorer,
}

impl BaselineCache {
    pub(super) fn get_or_compute(
        &mut self,
        blank_prompts: Vec<Prompt>,
        network: &Llama,
        label: &str,
        cancellation: &Cancellation,
    ) -> Result<&Baseline, LocalError> {
        let cached_index = self.0.iter().position(|baseline| baseline.blank_prompts == blank_prompts);
        let baseline = match cached_index.and_then(|index| self.0.remove(index)) {
            Some(baseline) => baseline,
            None => {
                let mut scorer = Scorer::new(network);
                let scores = scorer.score(&blank_prompts, network, label, cancellation)?;
                Baseline { blank_prompts, log_probabilities: scores.log_probabilities, scorer }
            }
        };
        self.0.push_front(baseline);
        while self.0.len() > 1 && self.cached_tokens() > MAX_CACHED_TOKENS {
            self.0.pop_back();
        }
        Ok(&self.0[0])
    }

    /// The tokens in all KV caches. Each baseline counts as at least one, so that their number is bounded too.
    pub(crate) fn cached_tokens(&self) -> usize {
        self.0.iter().map(|baseline| baseline.scorer.cached_tokens().max(1)).sum()
    }
}
