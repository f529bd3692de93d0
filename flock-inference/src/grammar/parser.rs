//! The parser's state in a partly written document, and the search for a short completion of that document.

use llguidance::Matcher;
use llguidance::toktrie::{SimpleVob, TokEnv, TokTrie};

use super::grammar_error;
use super::partial_json::PartialJson;
use super::samples::Samples;
use crate::LocalError;

/// The search gives up on a completion longer than this.
pub(super) const MAX_COMPLETION_BYTES: usize = 16_384;

/// llguidance's matcher, with the text that it has consumed.
#[derive(Clone)]
pub(super) struct ParserState {
    matcher: Matcher,
    vocabulary: TokEnv,
    pub(super) json: PartialJson,
}

impl ParserState {
    pub(super) fn new(matcher: Matcher, vocabulary: TokEnv) -> Self {
        Self { matcher, vocabulary, json: PartialJson::default() }
    }

    pub(super) fn vocabulary(&self) -> &TokTrie {
        self.vocabulary.tok_trie()
    }

    pub(super) fn allowed_tokens(&mut self) -> Result<SimpleVob, LocalError> {
        self.matcher.compute_mask_or_eos().map_err(grammar_error)
    }

    /// The bytes that must come next.
    pub(super) fn forced_bytes(&mut self) -> Vec<u8> {
        self.matcher.compute_ff_bytes()
    }

    /// Whether the document is whole and nothing can be added.
    pub(super) fn is_finished(&self) -> bool {
        self.matcher.is_stopped() && !self.matcher.is_error()
    }

    pub(super) fn advance(&mut self, tokens: &[u32]) -> Result<(), LocalError> {
        self.matcher.consume_tokens(tokens).map_err(grammar_error)?;
        self.json.push(&self.vocabulary.tok_trie().decode_raw(tokens));
        Ok(())
    }

    /// The tokens that spell `bytes`, if the grammar allows them next. The parser does not advance.
    pub(super) fn tokens_if_allowed(&mut self, bytes: &[u8]) -> Option<Vec<u32>> {
        let tokens = self.vocabulary().greedy_tokenize(bytes);
        if bytes.is_empty() || self.vocabulary().decode_raw(&tokens) != bytes {
            return None;
        }
        let accepted = self.matcher.validate_tokens(&tokens).ok()?;
        (accepted == tokens.len()).then_some(tokens)
    }

    /// Whether appending `tokens` gives a whole, valid document.
    pub(super) fn is_completed_by(&self, tokens: &[u32]) -> bool {
        let mut matcher = self.matcher.clone();
        matcher.try_consume_tokens(tokens).is_ok_and(|count| count == tokens.len())
            && matcher.is_accepting().unwrap_or(false)
    }

    /// Tokens that finish the document. The search is greedy: short, and nearly always the shortest.
    pub(super) fn find_completion(&self, samples: &Samples) -> Option<Vec<u32>> {
        let start = self.json.text().len();
        let mut probe = self.clone();
        while !probe.matcher.is_accepting().ok()? {
            let step = probe.next_completion_step(samples)?;
            if probe.json.text().len() - start >= MAX_COMPLETION_BYTES {
                return None;
            }
            probe.advance(&step).ok()?;
        }
        Some(self.vocabulary().greedy_tokenize(&probe.json.text()[start..]))
    }

    /// The next few tokens on a short way to the end of the document.
    fn next_completion_step(&mut self, samples: &Samples) -> Option<Vec<u32>> {
        let forced = self.forced_bytes();
        let in_string = self.json.open_string().is_some();
        // Forced bytes are taken in small steps, so as not to pass the start of a value that a sample would fill.
        if in_string && !forced.is_empty() {
            let through_quote = forced.split_inclusive(|&byte| byte == b'"').next()?;
            return self.tokens_if_allowed(through_quote);
        }

        // The best step is a terminator, which ends the open value, or else a sample.
        let terminators: &[u8] = if in_string { b"\"" } else { b"}]," };
        let samples = if in_string { &samples.string_ends } else { &samples.values };
        let after_decimal_point = !in_string && self.json.text().ends_with(b".");
        let in_number = after_decimal_point || self.json.trailing_digits() > 0;
        for bytes in terminators.chunks(1).chain(samples.iter().map(Vec::as_slice)) {
            let Some(tokens) = self.tokens_if_allowed(bytes) else { continue };
            // Zeros after a decimal point can go on for ever without reaching an exclusive minimum.
            if !(in_number && bytes == b"0") {
                return Some(tokens);
            }
        }
        if let Some(&byte) = forced.first() {
            return self.tokens_if_allowed(&[byte]);
        }

        // Next best is one byte after which a terminator is allowed.
        for byte in filler_bytes() {
            for &terminator in terminators {
                if let Some(tokens) = self.tokens_if_allowed(&[byte, terminator]) {
                    return Some(tokens);
                }
            }
        }

        // Failing that, any byte will do. Zeros lead to most `multipleOf`s, but not past an exclusive minimum, so at
        // every eighth digit another is tried first.
        let prefer_zero = !self.json.trailing_digits().is_multiple_of(8);
        if prefer_zero && let Some(tokens) = self.tokens_if_allowed(b"0") {
            return Some(tokens);
        }
        filler_bytes().find_map(|byte| self.tokens_if_allowed(&[byte]))
    }
}

/// The bytes to try where no sample fits, in order: letters, digits but zero, all others, and last the backslash.
fn filler_bytes() -> impl Iterator<Item = u8> {
    let others = (b' '..=0xF4).filter(|&byte| byte != b'\\');
    (b'a'..=b'z').chain(b'1'..=b'9').chain(others).chain([b'\\'])
}
