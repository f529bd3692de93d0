//! Reads many prompts as one tree, so that what they share is read once.

use super::forks::{self, Prompt, log_sum_exp};
use crate::blocking::Cancellation;
use crate::llama::{KvCache, Llama, PREFILL_CHUNK_TOKENS};
use crate::{LocalError, progress};

#[derive(Clone)]
pub(super) struct Reader {
    kv_cache: KvCache,
    /// The tokens that `memory` holds.
    path: Vec<u32>,
}

pub(super) struct Weighed {
    /// For each prompt, the log probability of each reply if the model could write no other.
    pub(super) weights: Vec<Vec<f64>>,
    /// The size of the tree, with what was remembered.
    pub(super) tokens: usize,
}

impl Reader {
    pub(super) fn new(network: &Llama) -> Self {
        Self { kv_cache: network.new_kv_cache(), path: Vec::new() }
    }

    pub(super) fn remembered(&self) -> usize {
        self.path.len()
    }

    /// After an error the reader is of no further use.
    pub(super) fn weigh(
        &mut self,
        prompts: &[Prompt],
        network: &Llama,
        label: &str,
        cancellation: &Cancellation,
    ) -> Result<Weighed, LocalError> {
        let forks = forks::of(prompts);
        let (mut tokens, mut positions, mut fork_after) = (Vec::new(), Vec::new(), Vec::new());
        for fork in &forks {
            // The last token is read even if it is remembered, because its state is not.
            let before_last = &fork.path[..fork.path.len() - 1];
            let shared = self.path.iter().zip(before_last).take_while(|(known, token)| known == token).count();
            tokens.extend(&fork.path[shared..]);
            positions.extend(shared..fork.path.len());
            fork_after.resize(tokens.len() - 1, None);
            fork_after.push(Some(fork));
            self.path.clone_from(&fork.path);
        }

        let mut weights: Vec<_> = prompts.iter().map(|prompt| vec![0.0; prompt.replies.len()]).collect();
        let reading = progress::steps(format!("{label} is reading"), tokens.len());
        let pieces = tokens.chunks(PREFILL_CHUNK_TOKENS).zip(positions.chunks(PREFILL_CHUNK_TOKENS));
        for ((tokens, positions), fork_after) in pieces.zip(fork_after.chunks(PREFILL_CHUNK_TOKENS)) {
            let states =
                network.hidden_states(tokens, positions, &mut self.kv_cache, cancellation)?.to_vec2::<f32>()?;
            for (state, fork) in states.iter().zip(fork_after) {
                let Some(fork) = fork else { continue };
                let logits: Vec<_> = fork.branches.keys().map(|&token| network.logit(state, token)).collect();
                let total = log_sum_exp(&logits);
                for (logit, replies) in logits.iter().zip(fork.branches.values()) {
                    replies.iter().for_each(|&reply| weights[fork.prompt][reply] += logit - total);
                }
            }
            reading.inc(tokens.len() as u64);
        }
        Ok(Weighed { weights, tokens: tokens.len() + positions.first().copied().unwrap_or_default() })
    }
}
