//! An answer being written under a token limit.
//!
//! The answer always holds a *closing*: tokens that finish the document and fit in what is left of the limit. The
//! model's choice is taken only if such a closing exists after it, and otherwise the closing's next token is. So
//! the document is whole by the limit, whatever the model chooses.

use std::collections::BTreeSet;

use llguidance::toktrie::SimpleVob;

use super::Grammar;
use super::closing::Position;
use super::samples::Samples;
use crate::LocalError;

/// An `f64` holds no more, and an `i64` needs no more.
const MAX_DIGITS: usize = 19;
/// Well inside what serde_json parses.
const MAX_DEPTH: usize = 64;
/// The room that another sentence is assumed to need.
const SENTENCE_BYTES: usize = 48;
/// A string whose last bytes repeat this far is looping, even if no sentence ends.
const LOOP_BYTES: usize = 128;
/// A list ends when an item this long repeats. Shorter ones, such as labels and numbers, repeat with good reason.
const PHRASE_BYTES: usize = 20;
const MAX_RUN_OF_ONE_ITEM: usize = 16;
const RECENT_TOKENS: usize = 64;

pub(crate) struct Answer {
    position: Position,
    samples: Samples,
    closing: Vec<u32>,
    tokens: Vec<u32>,
    limit: usize,
    /// How many of the last tokens lie in the open string.
    string_tokens: usize,
    ended: bool,
}

impl Answer {
    pub(crate) fn new(grammar: Grammar, limit: usize) -> Result<Self, LocalError> {
        let Grammar { start: position, samples, shortest: closing } = grammar;
        if closing.len() > limit {
            return Err(LocalError::LimitTooSmall { needed: closing.len(), limit });
        }
        Ok(Self { position, samples, closing, tokens: Vec::new(), limit, string_tokens: 0, ended: false })
    }

    pub(crate) fn tokens(&self) -> &[u32] {
        &self.tokens
    }

    /// The text so far, without a character that is still incomplete.
    pub(crate) fn text(&self) -> &str {
        self.position.outline.text().utf8_chunks().next().map_or("", |chunk| chunk.valid())
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.ended || self.position.is_end() || self.tokens.len() == self.limit
    }

    pub(crate) fn allowed(&mut self) -> Result<SimpleVob, LocalError> {
        let mut allowed = self.position.allowed()?;
        if self.position.outline.string().is_none() {
            // A model that wants a line break here would settle for a token like `",` and open a string with it.
            let mut preferred = allowed.clone();
            let opens_with_punctuation = |token: &u32| {
                let bytes = self.position.vocabulary().token(*token).trim_ascii_start();
                matches!(bytes, [b'"', second, ..] if second.is_ascii_punctuation() && *second != b'"')
            };
            allowed.iter().filter(opens_with_punctuation).for_each(|token| preferred.disallow_token(token));
            if !preferred.is_zero() {
                allowed = preferred;
            }
        }
        Ok(allowed)
    }

    /// Recent words that should be made less likely. There are none unless prose is being written, so that keys,
    /// labels and numbers are chosen on their merits.
    pub(crate) fn recent_words(&self) -> BTreeSet<u32> {
        let is_word = |token: &u32| self.position.vocabulary().token(*token).iter().any(u8::is_ascii_alphabetic);
        let in_prose = self.position.outline.string().is_some_and(|string| string.contains(&b' '));
        self.tokens.iter().rev().take(if in_prose { RECENT_TOKENS } else { 0 }).copied().filter(is_word).collect()
    }

    /// Writes what the schema dictates, so that the model need not be asked. The last token is left to the model,
    /// which may prefer a longer one that starts the same way.
    fn write_forced(&mut self) -> Result<(), LocalError> {
        let forced = self.position.forced();
        if let Some((_, tokens)) = self.position.admit(&forced).unwrap_or_default().split_last() {
            self.write_if_it_fits(tokens)?;
        }
        Ok(())
    }

    /// Writes the model's choice, one of [`Self::allowed`], or something that leads to the end in its place.
    pub(crate) fn write(&mut self, choice: u32) -> Result<(), LocalError> {
        if self.position.vocabulary().eos_tokens().contains(&choice) {
            self.ended = true;
            return Ok(());
        }
        let tokens = self.wrap_up(choice).unwrap_or_else(|| vec![choice]);
        if !self.write_if_it_fits(&tokens)? {
            if self.closing.is_empty() {
                self.ended = true;
            } else {
                let token = self.closing.remove(0);
                self.position.advance(&[token])?;
                self.record(&[token]);
            }
        }
        if self.is_finished() { Ok(()) } else { self.write_forced() }
    }

    fn write_if_it_fits(&mut self, tokens: &[u32]) -> Result<bool, LocalError> {
        let Some(room) = self.limit.checked_sub(self.tokens.len() + tokens.len()) else { return Ok(false) };
        if tokens.is_empty() {
            return Ok(false);
        }
        let mut next = self.position.clone();
        next.advance(tokens)?;
        if next.outline.digits() > MAX_DIGITS || next.outline.depth() > MAX_DEPTH {
            return Ok(false);
        }
        // Within a string the closing rarely changes, which saves the search.
        if self.closing.len() > room || !next.is_closed_by(&self.closing) {
            let vocabulary = next.vocabulary();
            let planned = vocabulary.decode_raw(&self.closing);
            let rest =
                planned.strip_prefix(&*vocabulary.decode_raw(tokens)).map(|rest| vocabulary.greedy_tokenize(rest));
            let closing = rest.filter(|rest| next.is_closed_by(rest)).or_else(|| next.closing(&self.samples));
            let Some(closing) = closing.filter(|closing| closing.len() <= room) else {
                return Ok(false);
            };
            self.closing = closing;
        }
        self.position = next;
        self.record(tokens);
        Ok(true)
    }

    fn record(&mut self, tokens: &[u32]) {
        let written = self.position.vocabulary().decode_raw(tokens).len();
        let same_string = self.position.outline.string().is_some_and(|string| string.len() > written);
        self.string_tokens = if same_string { self.string_tokens + tokens.len() } else { 0 };
        self.tokens.extend(tokens);
    }

    /// The tokens that the model may still choose freely.
    fn spare(&self) -> usize {
        self.limit - self.tokens.len() - self.closing.len()
    }

    /// What to write in place of `choice`, if it would carry on a string or a list that had better end here.
    fn wrap_up(&mut self, choice: u32) -> Option<Vec<u32>> {
        let bytes = self.position.vocabulary().token(choice).to_vec();
        if let Some(comma) = bytes.iter().position(|&byte| byte == b',') {
            let mut outline = self.position.outline.clone();
            outline.push(&bytes[..comma]);
            if let Some((items, bracket)) = outline.items() {
                let ends = self.should_end_items(&items, bracket == b']');
                return ends.then(|| self.position.admit(&[&bytes[..comma], &[bracket]].concat()))?;
            }
        }
        (bytes.starts_with(b" ") && self.should_end_string() || self.is_looping())
            .then(|| self.position.admit(b"\""))?
    }

    fn should_end_items(&self, items: &[&[u8]], is_list: bool) -> bool {
        let Some((last, earlier)) = items.split_last() else { return false };
        let repeats = earlier.contains(last) && (last.len() >= PHRASE_BYTES || !is_list);
        let run = items.iter().rev().take_while(|item| *item == last).count();
        // A token holds about four bytes. Another item like the last would leave little for the fields that follow.
        repeats || run >= MAX_RUN_OF_ONE_ITEM || is_list && self.spare() < last.len() / 2
    }

    /// A string ends with its sentence once it repeats itself, has taken half of the tokens that were left for it,
    /// or nears its `maxLength`.
    fn should_end_string(&mut self) -> bool {
        let Some(string @ [.., b'.' | b'!' | b'?']) = self.position.outline.string() else { return false };
        ends_in_repeat(string, SENTENCE_BYTES)
            || self.string_tokens >= self.spare()
            || string.len() >= SENTENCE_BYTES && self.position.admit(&[b'a'; SENTENCE_BYTES]).is_none()
    }

    fn is_looping(&self) -> bool {
        self.position.outline.string().is_some_and(|string| ends_in_repeat(string, LOOP_BYTES))
    }
}

fn ends_in_repeat(text: &[u8], length: usize) -> bool {
    let mut windows = text.windows(length);
    windows.next_back().is_some_and(|last| windows.any(|earlier| earlier == last))
}
