//! Scores the replies to many prompts as one prefix tree, so that shared tokens go through the network once.

use super::branching::{Prompt, branch_points};
use crate::blocking::Cancellation;
use crate::llama::{KvCache, Llama, PREFILL_CHUNK_TOKENS};
use crate::{LocalError, progress};

/// Scores replies, and keeps its KV cache from one call to the next.
#[derive(Clone)]
pub(super) struct Scorer {
    kv_cache: KvCache,
    /// The tokens that `kv_cache` holds.
    cached: Vec<u32>,
}

pub(super) struct Scores {
    /// For each prompt, the log probability of each reply if the model could write no other.
    pub(super) log_probabilities: Vec<Vec<f64>>,
    /// The number of tokens in the tree, including the prefix that was already cached.
    pub(super) input_tokens: usize,
}

impl Scorer {
    pub(super) fn new(network: &Llama) -> Self {
        Self { kv_cache: network.new_kv_cache(), cached: Vec::new() }
    }

    pub(super) fn cached_tokens(&self) -> usize {
        self.cached.len()
    }

    /// Scores every reply of every prompt. After an error the scorer is of no further use.
    pub(super) fn score(
        &mut self,
        prompts: &[Prompt],
        network: &Llama,
        label: &str,
        cancellation: &Cancellation,
    ) -> Result<Scores, LocalError> {
        let points = branch_points(prompts);
        // The tree in depth-first order: each token, its position, and the branch point that follows it, if any.
        let mut tokens = Vec::new();
        let mut positions = Vec::new();
        let mut point_after = Vec::new();
        for point in &points {
            // The last token is evaluated even if it is cached, because the KV cache holds no hidden states.
            let before_last = &point.prefix[..point.prefix.len() - 1];
            let reused = self.cached.iter().zip(before_last).take_while(|(cached, token)| cached == token).count();
            tokens.extend(&point.prefix[reused..]);
            positions.extend(reused..point.prefix.len());
            point_after.resize(tokens.len() - 1, None);
            point_after.push(Some(point));
            self.cached.clone_from(&point.prefix);
        }

        let mut log_probabilities: Vec<_> = prompts.iter().map(|prompt| vec![0.0; prompt.replies.len()]).collect();
        let progress_bar = progress::steps(format!("{label} is reading"), tokens.len());
        let chunks = tokens.chunks(PREFILL_CHUNK_TOKENS).zip(positions.chunks(PREFILL_CHUNK_TOKENS));
        for ((tokens, positions), point_after) in chunks.zip(point_after.chunks(PREFILL_CHUNK_TOKENS)) {
            let states =
                network.hidden_states(tokens, positions, &mut self.kv_cache, cancellation)?.to_vec2::<f32>()?;
            for (state, point) in states.iter().zip(point_after) {
                let Some(point) = point else { continue };
                let logits: Vec<_> = point.branches.keys().map(|&token| network.logit(state, token)).collect();
                let total = log_sum_exp(&logits);
                for (logit, replies) in logits.iter().zip(point.branches.values()) {
                    for &reply in replies {
                        log_probabilities[point.prompt_index][reply] += logit - total;
                    }
                }
            }
            progress_bar.inc(tokens.len() as u64);
        }
        let already_cached = positions.first().copied().unwrap_or_default();
        Ok(Scores { log_probabilities, input_tokens: tokens.len() + already_cached })
    }
}

/// `ln(sum(exp(value)))`, computed without overflow.
pub(super) fn log_sum_exp(values: &[f64]) -> f64 {
    let largest = values.iter().copied().fold(f64::MIN, f64::max);
    largest + values.iter().map(|value| (value - largest).exp()).sum::<f64>().ln()
}
