//! Scores the replies to many prompts, from the logits at the points where they diverge.

use super::branching::{Prompt, branch_points};
use crate::LocalError;
use crate::network::KvCache;
use crate::prefill::Prefill;

pub(super) struct Scores {
    /// For each prompt, the log probability of each reply if the model could write no other.
    pub(super) log_probabilities: Vec<Vec<f64>>,
    pub(super) input_tokens: usize,
    pub(super) cached_tokens: usize,
}

pub(super) fn score(
    prompts: &[Prompt],
    prefill: &mut Prefill<'_>,
    kv_cache: &mut KvCache,
) -> Result<Scores, LocalError> {
    let points = branch_points(prompts);
    let prefixes: Vec<_> = points.iter().map(|point| &point.prefix[..]).collect();
    let prefilled = prefill.read(&prefixes, kv_cache)?;

    let mut log_probabilities: Vec<_> = prompts.iter().map(|prompt| vec![0.0; prompt.replies.len()]).collect();
    for (point, state) in points.iter().zip(&prefilled.states) {
        let logits: Vec<_> = point.branches.keys().map(|&token| prefill.network.logit(state, token)).collect();
        let total = log_sum_exp(&logits);
        for (logit, replies) in logits.iter().zip(point.branches.values()) {
            for &reply in replies {
                log_probabilities[point.prompt_index][reply] += logit - total;
            }
        }
    }
    Ok(Scores { log_probabilities, input_tokens: prefilled.input_tokens, cached_tokens: prefilled.cached_tokens })
}

/// `ln(sum(exp(value)))`, computed without overflow.
pub(super) fn log_sum_exp(values: &[f64]) -> f64 {
    let largest = values.iter().copied().fold(f64::MIN, f64::max);
    largest + values.iter().map(|value| (value - largest).exp()).sum::<f64>().ln()
}
