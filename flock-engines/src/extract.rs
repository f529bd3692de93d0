//! Finds the JSON in a model's reply. Nothing is repaired: what does not parse is asked for again.

use serde_json::{Deserializer, Value};

pub(crate) const END_OF_REASONING: [&str; 3] = ["</think>", "</thinking>", "</reasoning>"];
const FENCE: &str = "\n```";

/// The reply as JSON, or else the one document in its prose. `is_answer` tells that from other JSON beside it.
pub(crate) fn extract(reply: &str, is_answer: impl Fn(&Value) -> bool) -> Result<Value, String> {
    let Found { mut documents, broken, repeats_a_key, .. } = scan(reply);
    if repeats_a_key {
        return Err("an object in the reply has the same key twice".to_owned());
    }
    if documents.iter().any(&is_answer) {
        documents.retain(is_answer);
    }
    documents.dedup();
    match (documents.pop(), broken) {
        (_, Some(error)) => Err(format!("the reply is not valid JSON: {error}")),
        (None, None) => Err("the reply holds no JSON".to_owned()),
        (Some(only), None) if documents.is_empty() => Ok(only),
        (Some(_), None) => Err("the reply holds several different JSON documents".to_owned()),
    }
}

#[derive(Default)]
pub(crate) struct Found {
    pub(crate) documents: Vec<Value>,
    /// All that is neither reasoning nor in a document, whole or broken.
    pub(crate) prose: String,
    /// Parsing keeps only the last value of such a key.
    repeats_a_key: bool,
    /// Set if the last thing that began as a document does not parse. Its members must not pass for the answer.
    broken: Option<serde_json::Error>,
}

impl Found {
    fn add(&mut self, document: Value, text: &str) {
        self.repeats_a_key |= keys_in(&document) < colons_in(text);
        self.documents.push(document);
        self.broken = None;
    }
}

pub(crate) fn scan(reply: &str) -> Found {
    let (mut found, mut rest) = (Found::default(), reply.trim_start());
    if let Ok(whole) = serde_json::from_str(reply) {
        found.add(whole, reply);
        return found;
    }
    let (mut inside_broken, mut line_is_blank) = (false, true);
    let mut reasoning = END_OF_REASONING.iter().any(|end| rest.starts_with(&end.replace('/', "")));
    while let Some(next) = rest.chars().next() {
        if let Some(end) = END_OF_REASONING.iter().find(|end| rest.starts_with(**end)) {
            // Some servers leave the opening tag in the prompt, so the closing one is enough.
            (found, inside_broken, reasoning, line_is_blank) = (Found::default(), false, false, true);
            rest = &rest[end.len()..];
            continue;
        } else if rest.starts_with(FENCE) {
            inside_broken = false;
        } else if !reasoning && !inside_broken && (next == '{' || next == '[' && (line_is_blank || opens(rest))) {
            let mut stream = Deserializer::from_str(rest).into_iter();
            match stream.next() {
                Some(Ok(document)) => {
                    let (text, after) = rest.split_at(stream.byte_offset());
                    found.add(document, text);
                    (rest, line_is_blank) = (after, false);
                    continue;
                }
                Some(Err(error)) if opens(rest) || line_is_blank && next == '{' => {
                    (found.broken, inside_broken) = (Some(error), true);
                }
                _ => {}
            }
        }
        line_is_blank = next == '\n' || line_is_blank && next.is_whitespace();
        if !inside_broken {
            found.prose.push(next);
        }
        rest = &rest[next.len_utf8()..];
    }
    found
}

/// Whether the bracket at the start of `text` begins JSON, as opposed to `[1]` or `{name}` in prose.
fn opens(text: &str) -> bool {
    text[1..].trim_start().starts_with(['"', '{'])
}

fn keys_in(json: &Value) -> usize {
    match json {
        Value::Array(items) => items.iter().map(keys_in).sum(),
        Value::Object(fields) => fields.len() + fields.values().map(keys_in).sum::<usize>(),
        _ => 0,
    }
}

/// In valid JSON, each colon outside a string follows one key.
fn colons_in(json: &str) -> usize {
    let (mut bytes, mut in_string, mut colons) = (json.bytes(), false, 0);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => in_string = !in_string,
            b':' if !in_string => colons += 1,
            _ => {}
        }
    }
    colons
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn answer(reply: &str) -> Result<Value, String> {
        extract(reply, |json| json.get("a").is_some())
    }

    #[test]
    fn finds_the_answer_in_prose_fences_and_after_reasoning() {
        for reply in [
            r#"Sure {name}, as in [1] and x = []: {"a": 1}. Voilà"#,
            "```json\n{\"a\": 1}\n```",
            "\u{feff}{\"a\": 1}",
            r#"<think>maybe {"a": 2} or {"a": </think>{"a": 1}"#,
            r#"maybe {"a": 2}</think> {"a": 1}"#,
            "Of the form {\"a\": ...}:\n```json\n{\"a\": 1}\n```\nwhere {\"b\": 2} was the input",
        ] {
            assert_eq!(answer(reply), Ok(json!({ "a": 1 })), "{reply}");
        }
        assert_eq!(answer("Here:\n[1, 2]"), Ok(json!([1, 2])));
    }

    #[test]
    fn strings_that_hold_fences_and_tags_stay_exact() {
        let exact = json!({ "a": "<think>x</think>\n```json\n{\"a\": 2}\n```" });
        assert_eq!(answer(&exact.to_string()), Ok(exact.clone()));
        assert_eq!(answer(&format!("```json\n{exact}\n```")), Ok(exact));
    }

    #[test]
    fn never_guesses() {
        for (reply, reason) in [
            (r#"{"a": 1, "children": [{"a": 2}"#, "not valid JSON"),
            (r#"{"a": oops, "child": {"a": 2}}"#, "not valid JSON"),
            (r#"{a: 1, child: {"a": 2}}"#, "not valid JSON"),
            (r#"Draft: {"a": 1}. Final: {"a": 2,}"#, "not valid JSON"),
            (r#"Either {"a": 1} or {"a": 2}"#, "several"),
            (r#"<think>perhaps {"a": 1}"#, "no JSON"),
            (r#"{"a": ["leak"], "b": "\":\\", "a": []}"#, "same key twice"),
            ("", "no JSON"),
            (&"[".repeat(10_000), "no JSON"),
        ] {
            assert!(answer(reply).is_err_and(|error| error.contains(reason)), "{reply}");
        }
    }
}
