//! Reads prompts into a KV cache, starting from what the prefix cache holds of them.

use crate::blocking::Cancellation;
use crate::network::{Kernel, KvCache, Network};
use crate::prefix_cache::{PrefixCache, common_prefix_len};
use crate::{LocalError, progress};

/// Prompts are read in chunks of this many tokens, which bounds the working memory.
const CHUNK_TOKENS: usize = 120;

/// The reading that one call does.
pub(crate) struct Prefill<'a> {
    pub(crate) network: &'a Network,
    pub(crate) prefixes: &'a mut PrefixCache,
    /// The part of `prefixes` that the call may use. `None` if it must neither use nor fill them.
    pub(crate) scope: Option<&'a str>,
    /// The agent's name, for the progress bar.
    pub(crate) label: &'a str,
    pub(crate) cancellation: &'a Cancellation,
}

pub(crate) struct Prefilled {
    /// For each prompt, the final hidden state of its last token.
    pub(crate) states: Vec<Vec<f32>>,
    /// The length of the prompts, in which shared tokens count once.
    pub(crate) input_tokens: usize,
    /// How many of those did not have to be read.
    pub(crate) cached_tokens: usize,
}

impl Prefill<'_> {
    /// Reads `prompts` as one prefix tree, so that what neighbours share goes through the network once. None may be
    /// empty. `kv_cache` then holds the last of them; after an error it is of no further use.
    pub(crate) fn read(&mut self, prompts: &[&[u32]], kv_cache: &mut KvCache) -> Result<Prefilled, LocalError> {
        if let (Some(scope), Some(first), []) = (self.scope, prompts.first(), kv_cache.tokens()) {
            self.prefixes.restore(scope, first, kv_cache);
        }

        // The tree in depth-first order: each token, its position, and whether a prompt ends with it.
        let (mut tokens, mut positions, mut ends_prompt) = (Vec::new(), Vec::new(), Vec::new());
        let mut previous = kv_cache.tokens();
        for &prompt in prompts {
            // The last token is read even if it is cached, because the KV cache holds no hidden states.
            let reused = common_prefix_len(previous, &prompt[..prompt.len() - 1]);
            tokens.extend(&prompt[reused..]);
            positions.extend(reused..prompt.len());
            ends_prompt.resize(tokens.len() - 1, false);
            ends_prompt.push(true);
            previous = prompt;
        }

        let mut states = Vec::new();
        let progress_bar = progress::steps(format!("{} is reading", self.label), tokens.len());
        let chunks = tokens.chunks(CHUNK_TOKENS).zip(positions.chunks(CHUNK_TOKENS));
        for ((tokens, positions), ends_prompt) in chunks.zip(ends_prompt.chunks(CHUNK_TOKENS)) {
            // Where the chunks begin depends on the cache. One kernel for all sizes keeps that out of the numbers.
            let read = self.network.hidden_states(tokens, positions, kv_cache, Kernel::Tiles, self.cancellation)?;
            states.extend(read.into_iter().zip(ends_prompt).filter_map(|(state, is_end)| is_end.then_some(state)));
            // After each chunk, so that a call which is cancelled and tried again goes on from here.
            if let Some(scope) = self.scope {
                self.prefixes.store(scope, kv_cache);
            }
            progress_bar.inc(tokens.len() as u64);
        }
        let cached_tokens = positions.first().copied().unwrap_or_default();
        Ok(Prefilled { states, input_tokens: cached_tokens + tokens.len(), cached_tokens })
    }
}
