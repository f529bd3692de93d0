//! Reads the strings of a JSON document while it is written, wherever its pieces are cut.
//!
//! It does not validate. What is not JSON gives some text or none, and the reply is then refused by those who do.

/// As deep as serde_json reads.
const MAX_DEPTH: usize = 128;

/// One step on the way from the document's root to a value.
pub(super) enum Step {
    Index(usize),
    Key {
        key: String,
        /// The object's first member, if that is a string or a number and has ended. It may say what the rest is for.
        first: Option<(String, String)>,
        is_first: bool,
    },
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    /// Before the document, with only white space so far.
    #[default]
    Start,
    /// Before the document, in prose or a code fence.
    Prose,
    BeforeKey,
    InKey,
    /// Anywhere else outside a string.
    Between,
    InString,
    /// After the document, or after something that no document has.
    Ended,
}

#[derive(Default)]
pub(super) struct StringReader {
    state: State,
    path: Vec<Step>,
    /// The escape sequence that has begun, as it is written. That of a surrogate pair has both halves.
    escape: String,
    /// The key, or the value of a first member, so far.
    word: String,
}

impl StringReader {
    /// Reads the next piece, and calls `on_text` with the path and the unescaped text of each string that has grown.
    pub(super) fn read(&mut self, piece: &str, mut on_text: impl FnMut(&[Step], &str)) {
        let mut text = String::new();
        for character in piece.chars() {
            match self.state {
                State::Ended => return,
                State::InKey | State::InString => self.read_in_string(character, &mut text),
                _ => self.read_outside_strings(character),
            }
            if self.state != State::InString && !text.is_empty() {
                on_text(&self.path, &std::mem::take(&mut text));
            }
        }
        if !text.is_empty() {
            on_text(&self.path, &text);
        }
    }

    fn read_in_string(&mut self, character: char, text: &mut String) {
        let unescaped = match character {
            _ if character == '\\' || !self.escape.is_empty() => self.read_escape(character),
            '"' => return self.end_string(),
            _ => Some(character),
        };
        if self.state == State::InString {
            text.extend(unescaped);
        }
        if self.state == State::InKey || self.is_in_first_member() {
            self.word.extend(unescaped);
        }
    }

    /// Gives the character once its escape sequence is whole.
    fn read_escape(&mut self, character: char) -> Option<char> {
        self.escape.push(character);
        let length = match self.escape.as_bytes() {
            [_, b'u', b'd' | b'D', b'8' | b'9' | b'a' | b'b' | b'A' | b'B', ..] => r"\ud83d\ude00".len(),
            [_, b'u', ..] => r"\u00e9".len(),
            _ => r"\n".len(),
        };
        if self.escape.len() < length {
            return None;
        }
        let unescaped = serde_json::from_str(&format!("\"{}\"", std::mem::take(&mut self.escape))).ok();
        if unescaped.is_none() {
            self.state = State::Ended;
        }
        unescaped
    }

    fn end_string(&mut self) {
        if let (State::InKey, Some(Step::Key { key, .. })) = (self.state, self.path.last_mut()) {
            *key = std::mem::take(&mut self.word);
        }
        self.state = if self.path.is_empty() { State::Ended } else { State::Between };
    }

    fn read_outside_strings(&mut self, character: char) {
        self.state = match (self.state, character) {
            (state, _) if character.is_whitespace() => state,
            (_, '{' | '[') if self.path.len() == MAX_DEPTH => State::Ended,
            (_, '{') => {
                self.path.push(Step::Key { key: String::new(), first: None, is_first: true });
                State::BeforeKey
            }
            (_, '[') => {
                self.path.push(Step::Index(0));
                State::Between
            }
            (State::Start | State::Between, '"') => State::InString,
            (State::Start | State::Prose, _) => State::Prose,
            (_, '"') => State::InKey,
            (_, ',') => self.next_member(),
            (_, '}' | ']') => {
                self.path.pop();
                self.word.clear();
                if self.path.is_empty() { State::Ended } else { State::Between }
            }
            (state, _) => {
                if character != ':' && self.is_in_first_member() {
                    self.word.push(character);
                }
                state
            }
        };
    }

    fn next_member(&mut self) -> State {
        match self.path.last_mut() {
            Some(Step::Index(index)) => {
                *index += 1;
                State::Between
            }
            Some(Step::Key { key, first, is_first }) => {
                if std::mem::take(is_first) {
                    *first = Some((std::mem::take(key), std::mem::take(&mut self.word)));
                }
                State::BeforeKey
            }
            None => State::Ended,
        }
    }

    fn is_in_first_member(&self) -> bool {
        matches!(self.path.last(), Some(Step::Key { is_first: true, .. }))
    }
}
