//! An answer being written under a token limit.
//!
//! The answer always holds a *completion*: tokens that finish the document and fit in what is left of the limit. The
//! model's choice is written only if such a completion exists after it. Otherwise the completion's next token is
//! written. So the document is whole by the limit, whatever the model chooses.

use std::collections::BTreeSet;

use llguidance::toktrie::SimpleVob;

use super::Grammar;
use super::parser::ParserState;
use super::partial_json::OpenContainer;
use super::samples::Samples;
use crate::LocalError;

/// The longest run of digits in a number. An `f64` holds no more, and an `i64` needs no more.
const MAX_DIGITS: usize = 19;
/// The deepest nesting of containers, well inside serde_json's recursion limit.
const MAX_DEPTH: usize = 64;
/// The room that another sentence is assumed to need.
const SENTENCE_BYTES: usize = 48;
/// A string is looping if this many of its last bytes occur earlier in it, even if no sentence ends.
const LOOP_BYTES: usize = 128;
/// An array ends when an item this long repeats. Shorter ones, such as labels and numbers, repeat with good reason.
const LONG_ITEM_BYTES: usize = 20;
/// A container ends after this many equal items in a row, however short they are.
const MAX_RUN_OF_ONE_ITEM: usize = 16;
/// How many of the last tokens the repetition penalty covers.
const RECENT_TOKENS: usize = 64;

pub(crate) struct Answer {
    parser: ParserState,
    samples: Samples,
    completion: Vec<u32>,
    tokens: Vec<u32>,
    limit: usize,
    /// How many of the last tokens lie in the open string.
    string_tokens: usize,
    /// Set when the model chose end-of-sequence, or when its choice did not fit and the document was already whole.
    ended: bool,
}

impl Answer {
    pub(crate) fn new(grammar: Grammar, limit: usize) -> Result<Self, LocalError> {
        let Grammar { start: parser, samples, shortest_document: completion } = grammar;
        if completion.len() > limit {
            return Err(LocalError::LimitTooSmall { needed: completion.len(), limit });
        }
        Ok(Self { parser, samples, completion, tokens: Vec::new(), limit, string_tokens: 0, ended: false })
    }

    pub(crate) fn tokens(&self) -> &[u32] {
        &self.tokens
    }

    /// The text so far, without a character that is still incomplete.
    pub(crate) fn text(&self) -> &str {
        self.parser.json.text().utf8_chunks().next().map_or("", |chunk| chunk.valid())
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.ended || self.parser.is_finished() || self.tokens.len() == self.limit
    }

    /// The mask of tokens that the model may choose from next.
    pub(crate) fn allowed_tokens(&mut self) -> Result<SimpleVob, LocalError> {
        let allowed = self.parser.allowed_tokens()?;
        if self.parser.json.open_string().is_some() {
            return Ok(allowed);
        }
        // A model that wants a line break here would fall back on a token like `",` and open a string with it.
        let mut preferred = allowed.clone();
        for token in allowed.iter() {
            if opens_string_with_punctuation(self.parser.vocabulary().token(token)) {
                preferred.disallow_token(token);
            }
        }
        Ok(if preferred.is_zero() { allowed } else { preferred })
    }

    /// The recent word tokens, for the repetition penalty. Empty unless prose is being written, so that keys, labels
    /// and numbers are chosen on their merits.
    pub(crate) fn recent_words(&self) -> BTreeSet<u32> {
        let is_word = |token: &u32| self.parser.vocabulary().token(*token).iter().any(u8::is_ascii_alphabetic);
        let in_prose = self.parser.json.open_string().is_some_and(|string| string.contains(&b' '));
        if !in_prose {
            return BTreeSet::new();
        }
        self.tokens.iter().rev().take(RECENT_TOKENS).copied().filter(is_word).collect()
    }

    /// Writes what the schema dictates, so that the model need not be asked. The last token is left to the model,
    /// which may prefer a longer one that starts the same way.
    fn write_forced(&mut self) -> Result<(), LocalError> {
        let forced = self.parser.forced_bytes();
        let tokens = self.parser.tokens_if_allowed(&forced).unwrap_or_default();
        if let Some((_, all_but_last)) = tokens.split_last() {
            self.write_if_it_fits(all_but_last)?;
        }
        Ok(())
    }

    /// Writes the model's choice, one of [`Self::allowed_tokens`], or in its place tokens that lead to the end.
    pub(crate) fn write(&mut self, choice: u32) -> Result<(), LocalError> {
        if self.parser.vocabulary().eos_tokens().contains(&choice) {
            self.ended = true;
            return Ok(());
        }
        let tokens = self.early_ending(choice).unwrap_or_else(|| vec![choice]);
        let written = self.write_if_it_fits(&tokens)?;
        if !written {
            if self.completion.is_empty() {
                self.ended = true;
            } else {
                let token = self.completion.remove(0);
                self.parser.advance(&[token])?;
                self.record(&[token]);
            }
        }
        if self.is_finished() { Ok(()) } else { self.write_forced() }
    }

    /// Writes `tokens` if the document can still be completed within the limits. Returns whether they were written.
    fn write_if_it_fits(&mut self, tokens: &[u32]) -> Result<bool, LocalError> {
        let Some(tokens_left) = self.limit.checked_sub(self.tokens.len() + tokens.len()) else { return Ok(false) };
        if tokens.is_empty() {
            return Ok(false);
        }
        let mut next = self.parser.clone();
        next.advance(tokens)?;
        if next.json.trailing_digits() > MAX_DIGITS || next.json.depth() > MAX_DEPTH {
            return Ok(false);
        }
        // Within a string the completion rarely changes, which saves the search.
        if self.completion.len() > tokens_left || !next.is_completed_by(&self.completion) {
            let vocabulary = next.vocabulary();
            let planned = vocabulary.decode_raw(&self.completion);
            // If `tokens` spell the start of the planned completion, the rest of the plan may still serve.
            let rest_of_plan = planned
                .strip_prefix(&*vocabulary.decode_raw(tokens))
                .map(|rest| vocabulary.greedy_tokenize(rest))
                .filter(|rest| next.is_completed_by(rest));
            let Some(completion) = rest_of_plan.or_else(|| next.find_completion(&self.samples)) else {
                return Ok(false);
            };
            if completion.len() > tokens_left {
                return Ok(false);
            }
            self.completion = completion;
        }
        self.parser = next;
        self.record(tokens);
        Ok(true)
    }

    /// Appends tokens that the parser has already consumed.
    fn record(&mut self, tokens: &[u32]) {
        let written_bytes = self.parser.vocabulary().decode_raw(tokens).len();
        let same_string = self.parser.json.open_string().is_some_and(|string| string.len() > written_bytes);
        self.string_tokens = if same_string { self.string_tokens + tokens.len() } else { 0 };
        self.tokens.extend(tokens);
    }

    /// How many tokens of the limit are neither written nor reserved for the completion.
    fn spare_tokens(&self) -> usize {
        self.limit - self.tokens.len() - self.completion.len()
    }

    /// The tokens to write in place of `choice`, if it would continue a string or a container that should end here.
    fn early_ending(&mut self, choice: u32) -> Option<Vec<u32>> {
        let bytes = self.parser.vocabulary().token(choice).to_vec();
        if let Some(comma) = bytes.iter().position(|&byte| byte == b',') {
            let mut json = self.parser.json.clone();
            json.push(&bytes[..comma]);
            if let Some(container) = json.open_container() {
                if !self.should_end_container(&container) {
                    return None;
                }
                let bracket = if container.is_array { b']' } else { b'}' };
                return self.parser.tokens_if_allowed(&[&bytes[..comma], &[bracket]].concat());
            }
        }
        let ends_at_sentence = bytes.starts_with(b" ") && self.should_end_string();
        if ends_at_sentence || self.is_string_looping() { self.parser.tokens_if_allowed(b"\"") } else { None }
    }

    /// A container ends once its items repeat. An array also ends when tokens run short.
    fn should_end_container(&self, container: &OpenContainer<'_>) -> bool {
        let Some((last, earlier)) = container.items.split_last() else { return false };
        let repeats = earlier.contains(last) && (last.len() >= LONG_ITEM_BYTES || !container.is_array);
        let run_length = container.items.iter().rev().take_while(|item| *item == last).count();
        // A token holds about four bytes. Another item like the last would leave little for the fields that follow.
        let is_short_of_tokens = container.is_array && self.spare_tokens() < last.len() / 2;
        repeats || run_length >= MAX_RUN_OF_ONE_ITEM || is_short_of_tokens
    }

    /// A string ends with its sentence once it repeats itself, has taken half of the tokens that were left for it,
    /// or nears its `maxLength`.
    fn should_end_string(&mut self) -> bool {
        let Some(string @ [.., b'.' | b'!' | b'?']) = self.parser.json.open_string() else { return false };
        ends_in_repeat(string, SENTENCE_BYTES)
            || self.string_tokens >= self.spare_tokens()
            || (string.len() >= SENTENCE_BYTES && self.parser.tokens_if_allowed(&[b'a'; SENTENCE_BYTES]).is_none())
    }

    fn is_string_looping(&self) -> bool {
        self.parser.json.open_string().is_some_and(|string| ends_in_repeat(string, LOOP_BYTES))
    }
}

/// Whether `token` is a quote followed by punctuation other than a second quote, leading whitespace aside.
fn opens_string_with_punctuation(token: &[u8]) -> bool {
    matches!(token.trim_ascii_start(), [b'"', second, ..] if second.is_ascii_punctuation() && *second != b'"')
}

/// Whether the last `length` bytes of `text` also occur earlier in it.
fn ends_in_repeat(text: &[u8], length: usize) -> bool {
    let mut windows = text.windows(length);
    windows.next_back().is_some_and(|last| windows.any(|earlier| earlier == last))
}
