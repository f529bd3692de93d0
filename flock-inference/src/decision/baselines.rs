//! An LRU cache of baselines: the model's scores for a set of questions about a blank subject.

use std::collections::VecDeque;

use super::branching::Prompt;
use super::scorer::score;
use crate::LocalError;
use crate::network::KvCache;
use crate::prefill::Prefill;

/// The limit on the prompts of all baselines together, which is 4 MB. The newest is kept whatever its size.
const MAX_TOKENS: usize = 1 << 20;

/// Recent baselines, the most recently used first.
#[derive(Default)]
pub(crate) struct BaselineCache(VecDeque<Baseline>);

struct Baseline {
    /// As in the prefix cache, and for the same reason: a hit saves time, and so shows.
    scope: String,
    blank_prompts: Vec<Prompt>,
    log_probabilities: Vec<Vec<f64>>,
}

impl BaselineCache {
    /// For each blank prompt, the log probability of each reply.
    pub(super) fn get_or_compute(
        &mut self,
        blank_prompts: Vec<Prompt>,
        prefill: &mut Prefill<'_>,
        kv_cache: &mut KvCache,
    ) -> Result<Vec<Vec<f64>>, LocalError> {
        let Some(scope) = prefill.scope else { return Ok(score(&blank_prompts, prefill, kv_cache)?.log_probabilities) };
        let position = self.0.iter().position(|it| it.scope == scope && it.blank_prompts == blank_prompts);
        let baseline = match position.and_then(|position| self.0.remove(position)) {
            Some(baseline) => baseline,
            None => {
                let log_probabilities = score(&blank_prompts, prefill, kv_cache)?.log_probabilities;
                Baseline { scope: scope.to_owned(), blank_prompts, log_probabilities }
            }
        };
        self.0.push_front(baseline);
        while self.0.len() > 1 && self.tokens() > MAX_TOKENS {
            self.0.pop_back();
        }
        Ok(self.0[0].log_probabilities.clone())
    }

    /// Each baseline counts as at least 1,000, so that their number is bounded too.
    pub(crate) fn tokens(&self) -> usize {
        let length = |baseline: &Baseline| baseline.blank_prompts.iter().map(|it| it.tokens.len()).sum::<usize>();
        self.0.iter().map(|baseline| length(baseline).max(1000)).sum()
    }
}
