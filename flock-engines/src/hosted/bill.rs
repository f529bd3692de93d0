//! The tokens that a provider has counted for a request.

use flock_core::{Charge, TokenDetails};
use serde_json::Value;

use crate::chat::Chat;

/// Each by the names that OpenAI's two APIs, genai, Gemini, Ollama and DeepSeek have for it.
const INPUT: [&str; 4] = ["/prompt_tokens", "/input_tokens", "/promptTokenCount", "/prompt_eval_count"];
const OUTPUT: [&str; 4] = ["/completion_tokens", "/output_tokens", "/candidatesTokenCount", "/eval_count"];
const TOTAL: [&str; 2] = ["/total_tokens", "/totalTokenCount"];
const CACHED: [&str; 5] = [
    "/prompt_tokens_details/cached_tokens",
    "/input_tokens_details/cached_tokens",
    "/prompt_cache_hit_tokens",
    "/prompt_eval_cached_count",
    "/cached_tokens",
];
const CACHE_WRITE: [&str; 3] = [
    "/prompt_tokens_details/cache_write_tokens",
    "/input_tokens_details/cache_write_tokens",
    "/prompt_tokens_details/cache_creation_tokens",
];
const REASONING: [&str; 2] = ["/completion_tokens_details/reasoning_tokens", "/output_tokens_details/reasoning_tokens"];

/// No server has a window below this, so a smaller count is a placeholder and not a cut.
const SMALLEST_WINDOW: u64 = 256;
/// The most letters that a token is taken to have, which is well above what any tokenizer averages.
const LETTERS_A_TOKEN: u64 = 16;

#[derive(Clone, Copy)]
pub(super) struct Bill {
    pub(super) charge: Charge,
    pub(super) details: TokenDetails,
}

impl From<Charge> for Bill {
    fn from(charge: Charge) -> Self {
        Self { charge, details: TokenDetails::default() }
    }
}

impl Default for Bill {
    fn default() -> Self {
        Charge::Unknown.into()
    }
}

impl Bill {
    pub(super) fn read(usage: &Value) -> Self {
        // A greater count is false, and would overflow the sums.
        let count = |places: &[&str]| {
            places.iter().find_map(|at| usage.pointer(at)?.as_u64()).filter(|tokens| *tokens <= u32::MAX.into())
        };
        // Some servers write 0 when they have not counted, and no prompt is that short.
        let Some(input @ 1..) = count(&INPUT) else { return Self::default() };
        // A few servers leave the cached tokens out of the input.
        let cached = count(&CACHED).unwrap_or(0);
        let input = if cached > input { input + cached } else { input };
        let (written, reasoning) = (count(&OUTPUT), count(&REASONING));
        // Gemini and xAI count the reasoning only in the total.
        let Some(output) = written.max(count(&TOTAL).map(|total| total.saturating_sub(input))).or(reasoning) else {
            return Self::default();
        };
        let mut details = TokenDetails::default();
        details.cached = cached;
        details.cache_write = count(&CACHE_WRITE).unwrap_or(0);
        details.reasoning = reasoning.unwrap_or(0).max(output - written.unwrap_or(output));
        Self { charge: Charge::Tokens { input, output }, details }
    }

    /// Those read, and those written.
    pub(super) fn tokens(&self) -> Option<(u64, u64)> {
        if let Charge::Tokens { input, output } = self.charge { Some((input, output)) } else { None }
    }

    pub(super) fn is_counted(&self) -> bool {
        self.tokens().is_some()
    }

    /// The tokens that were counted and the fewest that were sent, if the first are too few for the whole prompt.
    pub(super) fn shortfall(&self, chat: &Chat) -> Option<(u64, u64)> {
        let (counted, _) = self.tokens().filter(|(input, _)| *input >= SMALLEST_WINDOW)?;
        let texts = chat.turns.iter().map(|(_, text)| text.as_str()).chain(chat.texts_of_rounds());
        let sent: u64 = texts.map(fewest_tokens).sum();
        (counted < sent / 4 * 3).then_some((counted, sent))
    }
}

/// A word has at least one token, whatever the tokenizer. Chinese and Japanese have no spaces between theirs.
fn fewest_tokens(text: &str) -> u64 {
    let letters = |word: &str| word.chars().map(|c| if c >= '\u{2e80}' { 5 } else { 1 }).sum::<u64>();
    text.split(|c: char| !c.is_alphanumeric()).map(|word| letters(word).div_ceil(LETTERS_A_TOKEN)).sum()
}
