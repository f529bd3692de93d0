//! Passes on the answer in a reply that is being written, and nothing else.
//!
//! A model may think aloud, announce a tool call or write one as text, put prose around its JSON, and be asked for its
//! reasoning as a member of that JSON. So only those members of a JSON object go out that hold outputs.

use flock_core::EngineRequest;

use crate::chat::Chat;
use crate::extract::END_OF_REASONING;

/// The longest tag of [`END_OF_REASONING`] fits into this many bytes.
const MAX_TAG_BYTES: usize = 16;

/// Takes back what an earlier reply has sent, and gives the function that takes the pieces of the next.
pub(crate) fn listener(chat: &Chat, request: &EngineRequest) -> impl FnMut(&str) + Send + use<> {
    request.restart_text();
    let mut listening = chat.options.stream.then(|| (AnswerFilter::new(chat.answer_keys.clone()), request.clone()));
    move |piece| {
        let Some((filter, request)) = &mut listening else { return };
        let Passed { starts_again, text } = filter.read(piece);
        if starts_again {
            request.restart_text();
        }
        request.emit_token(&text);
    }
}

#[derive(Default)]
struct Passed {
    /// Whether all that has passed before was not the answer after all.
    starts_again: bool,
    text: String,
}

#[derive(Clone, Copy)]
enum State {
    /// There has been only white space, or the beginning of a tag.
    Start,
    Thinking,
    Prose,
    BeforeKey,
    InKey,
    /// From the end of a member's key to the end of its value.
    InMember {
        is_wanted: bool,
        depth: usize,
        in_string: bool,
    },
}

struct AnswerFilter {
    keys: Vec<String>,
    state: State,
    /// The start of a member, until its key says whether it passes. Outside an object, what may be a tag.
    held: String,
    is_escaped: bool,
    /// Whether a member of this object has passed.
    is_answer: bool,
    passed: Passed,
}

impl AnswerFilter {
    fn new(keys: Vec<String>) -> Self {
        let (held, passed) = Default::default();
        Self { keys, state: State::Start, held, is_escaped: false, is_answer: false, passed }
    }

    fn read(&mut self, piece: &str) -> Passed {
        for character in piece.chars() {
            self.state = match self.state {
                State::Start | State::Thinking | State::Prose => self.read_outside(character),
                State::BeforeKey => self.read_before_key(character),
                State::InKey => self.read_key(character),
                State::InMember { is_wanted, depth, in_string } => {
                    self.read_member(character, is_wanted, depth, in_string)
                }
            };
        }
        std::mem::take(&mut self.passed)
    }

    fn read_outside(&mut self, character: char) -> State {
        if character == '<' {
            self.held.clear();
        }
        if character == '<' || (1..MAX_TAG_BYTES).contains(&self.held.len()) {
            self.held.push(character);
        }
        if END_OF_REASONING.contains(&&*self.held) {
            // Some servers leave the opening tag in the prompt, so only now is it known what the text so far was.
            self.held.clear();
            self.start_again();
            return State::Prose;
        }
        let opening_tags = || END_OF_REASONING.iter().map(|end| end.replace('/', ""));
        match self.state {
            State::Thinking => State::Thinking,
            _ if character == '>' && opening_tags().any(|tag| tag == self.held) => State::Thinking,
            State::Start if character.is_whitespace() || !self.held.is_empty() && is_begun(&self.held) => State::Start,
            _ if character == '{' => {
                self.held.clear();
                self.is_answer = false;
                State::BeforeKey
            }
            _ => State::Prose,
        }
    }

    fn read_before_key(&mut self, character: char) -> State {
        match character {
            '"' => {
                self.held.push(character);
                State::InKey
            }
            _ if character.is_whitespace() => {
                self.held.push(character);
                State::BeforeKey
            }
            _ => self.leave_object(character),
        }
    }

    fn read_key(&mut self, character: char) -> State {
        self.held.push(character);
        if !self.ends_string(character) {
            return State::InKey;
        }
        let start = std::mem::take(&mut self.held);
        let is_wanted = serde_json::from_str(&start).is_ok_and(|key: String| self.keys.contains(&key));
        if is_wanted {
            let is_first = !std::mem::replace(&mut self.is_answer, true);
            if is_first {
                self.start_again();
            }
            self.passed.text.extend([if is_first { "{" } else { "," }, &start]);
        }
        State::InMember { is_wanted, depth: 0, in_string: false }
    }

    fn read_member(&mut self, character: char, is_wanted: bool, mut depth: usize, mut in_string: bool) -> State {
        match character {
            _ if in_string => in_string = !self.ends_string(character),
            '"' => in_string = true,
            '{' | '[' => depth += 1,
            '}' | ']' if depth > 0 => depth -= 1,
            ',' if depth == 0 => return State::BeforeKey,
            // A draft may break off at the end of the reasoning, or of a code fence.
            '}' | ']' | '<' | '`' => return self.leave_object(character),
            _ => {}
        }
        if is_wanted {
            self.passed.text.push(character);
        }
        State::InMember { is_wanted, depth, in_string }
    }

    fn leave_object(&mut self, character: char) -> State {
        if self.is_answer && character == '}' {
            self.passed.text.push(character);
        }
        self.held.clear();
        self.state = State::Prose;
        self.read_outside(character)
    }

    fn ends_string(&mut self, character: char) -> bool {
        let is_escaped = std::mem::take(&mut self.is_escaped);
        self.is_escaped = !is_escaped && character == '\\';
        !is_escaped && character == '"'
    }

    fn start_again(&mut self) {
        self.passed = Passed { starts_again: true, text: String::new() };
    }
}

/// Whether a tag that opens reasoning begins like this.
fn is_begun(tag: &str) -> bool {
    END_OF_REASONING.iter().any(|end| end.replace('/', "").starts_with(tag))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is left in the end, and all that has ever passed, if the reply comes in pieces of this many characters.
    fn filtered(reply: &str, size: usize) -> (String, String) {
        let (mut filter, mut left, mut all) =
            (AnswerFilter::new(vec!["a".into(), "b".into()]), String::new(), String::new());
        for piece in Vec::from_iter(reply.chars()).chunks(size) {
            let Passed { starts_again, text } = filter.read(&String::from_iter(piece));
            left = if starts_again { text.clone() } else { left + &text };
            all += &text;
        }
        (left, all)
    }

    #[test]
    fn only_the_members_that_hold_outputs_ever_pass() {
        let exact = r#"{ "a": ["<think>}\"\\", {"why": 1}], "b": "`,"}"#;
        for (reply, answer) in [
            (exact, exact),
            (r#"{"why": "x\", \"a\": {", "a": 1}"#, r#"{ "a": 1}"#),
            (r#"{"a": 1,"why": {"b": [2]},"\u0062": 2,"why": 3}"#, r#"{"a": 1,"\u0062": 2}"#),
            ("Sure, {name} <b>é:\n```json\n{\"a\": 1}\n```\nDone.", r#"{"a": 1}"#),
            (r#" <think>maybe {"a": 2} or {"a": </think>{"a": 1}"#, r#"{"a": 1}"#),
            (r#"Okay.<think>maybe {"a": 2}</think>{"a": 1}"#, r#"{"a": 1}"#),
            (r#"Let me look. {"name": "stock", "arguments": {"a": 1}}"#, ""),
        ] {
            for size in 1..=reply.len() {
                assert_eq!(filtered(reply, size), (answer.to_owned(), answer.to_owned()), "{reply}");
            }
        }
    }

    #[test]
    fn a_draft_that_could_not_be_told_from_the_answer_is_taken_back() {
        for (reply, answer) in [
            (r#"maybe {"a": 2} or {"a": </think> {"a": 1}"#, r#"{"a": 1}"#),
            ("Of the form {\"a\": ...}:\n```json\n{\"a\": 1}\n```", r#"{"a": 1}"#),
            (r#"maybe {"a": 2}</think> I cannot"#, ""),
        ] {
            for size in 1..=reply.len() {
                assert_eq!(filtered(reply, size).0, answer, "{reply}");
            }
        }
    }
}
