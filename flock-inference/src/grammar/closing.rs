//! A place in a document, and the search for a short way from there to its end.

use llguidance::Matcher;
use llguidance::toktrie::{SimpleVob, TokEnv, TokTrie};

use super::grammar_failure;
use super::outline::Outline;
use super::samples::Samples;
use crate::LocalError;

/// The search gives up on a closing longer than this.
pub(super) const MAX_BYTES: usize = 16_384;

#[derive(Clone)]
pub(super) struct Position {
    matcher: Matcher,
    vocabulary: TokEnv,
    pub(super) outline: Outline,
}

impl Position {
    pub(super) fn new(matcher: Matcher, vocabulary: TokEnv) -> Self {
        Self { matcher, vocabulary, outline: Outline::default() }
    }

    pub(super) fn vocabulary(&self) -> &TokTrie {
        self.vocabulary.tok_trie()
    }

    pub(super) fn allowed(&mut self) -> Result<SimpleVob, LocalError> {
        self.matcher.compute_mask_or_eos().map_err(grammar_failure)
    }

    /// The bytes that must come next.
    pub(super) fn forced(&mut self) -> Vec<u8> {
        self.matcher.compute_ff_bytes()
    }

    /// Whether the document is whole and nothing can be added.
    pub(super) fn is_end(&self) -> bool {
        self.matcher.is_stopped() && !self.matcher.is_error()
    }

    pub(super) fn advance(&mut self, tokens: &[u32]) -> Result<(), LocalError> {
        self.matcher.consume_tokens(tokens).map_err(grammar_failure)?;
        self.outline.push(&self.vocabulary.tok_trie().decode_raw(tokens));
        Ok(())
    }

    /// The tokens of `bytes`, if the grammar allows them here.
    pub(super) fn admit(&mut self, bytes: &[u8]) -> Option<Vec<u32>> {
        let tokens = self.vocabulary().greedy_tokenize(bytes);
        let spelled = !bytes.is_empty() && self.vocabulary().decode_raw(&tokens) == bytes;
        (spelled && self.matcher.validate_tokens(&tokens).ok()? == tokens.len()).then_some(tokens)
    }

    pub(super) fn is_closed_by(&self, tokens: &[u32]) -> bool {
        let mut matcher = self.matcher.clone();
        matcher.try_consume_tokens(tokens).is_ok_and(|count| count == tokens.len())
            && matcher.is_accepting().unwrap_or(false)
    }

    /// Tokens that finish the document. The search is greedy: short, and nearly always the shortest.
    pub(super) fn closing(&self, samples: &Samples) -> Option<Vec<u32>> {
        let start = self.outline.text().len();
        let mut probe = self.clone();
        while !probe.matcher.is_accepting().ok()? {
            let step = probe.step_out(samples).filter(|_| probe.outline.text().len() - start < MAX_BYTES)?;
            probe.advance(&step).ok()?;
        }
        Some(self.vocabulary().greedy_tokenize(&probe.outline.text()[start..]))
    }

    fn step_out(&mut self, samples: &Samples) -> Option<Vec<u32>> {
        let forced = self.forced();
        // Forced bytes are taken in small steps, so as not to pass the start of a value that a sample would fill.
        if self.outline.string().is_some() && !forced.is_empty() {
            return self.admit(forced.split_inclusive(|&byte| byte == b'"').next()?);
        }
        let (exits, samples): (&[u8], _) =
            if self.outline.string().is_some() { (b"\"", &samples.string_ends) } else { (b"}],", &samples.values) };
        let mut shortcuts = exits.chunks(1).chain(samples.iter().map(Vec::as_slice));
        // Zeros after a decimal point can go on for ever without reaching an exclusive minimum.
        let in_fraction = self.outline.string().is_none() && self.outline.text().ends_with(b".");
        let in_number = in_fraction || self.outline.digits() > 0;
        if let Some(tokens) = shortcuts.find_map(|bytes| self.admit(bytes).filter(|_| !(in_number && bytes == b"0"))) {
            return Some(tokens);
        }
        if let Some(byte) = forced.first() {
            return self.admit(&[*byte]);
        }
        // Next best is one byte that opens an exit, and failing that any byte.
        let bytes = || (b'a'..=b'z').chain(b'1'..=b'9').chain(b' '..=0xF4).filter(|&byte| byte != b'\\').chain([b'\\']);
        let mut before_exit = bytes().flat_map(|byte| exits.iter().map(move |&exit| [byte, exit]));
        if let Some(tokens) = before_exit.find_map(|pair| self.admit(&pair)) {
            return Some(tokens);
        }
        // Zeros lead to most `multipleOf`s, but not past an exclusive minimum, hence another digit now and then.
        let zero = (!self.outline.digits().is_multiple_of(8)).then_some(b'0');
        zero.into_iter().chain(bytes()).find_map(|byte| self.admit(&[byte]))
    }
}
