//! One line by which to tell a payload from others.

use serde_json::Value;

const MAX_CHARS: usize = 160;

/// The first values in `json`, such as `Tea for two · quantity 7`. `None` if it has none.
pub fn gist(json: &Value) -> Option<String> {
    let mut line = Vec::new();
    add(&mut line, None, json);
    if line.len() > MAX_CHARS {
        line.truncate(MAX_CHARS);
        line.push('…');
    }
    (!line.is_empty()).then(|| line.into_iter().collect())
}

fn add(line: &mut Vec<char>, name: Option<&str>, json: &Value) {
    match json {
        _ if line.len() > MAX_CHARS => {}
        Value::Null => {}
        Value::Array(items) => items.iter().for_each(|item| add(line, name, item)),
        Value::Object(fields) => fields.iter().for_each(|(name, field)| add(line, Some(name), field)),
        Value::String(text) => add_words(line, text),
        // A number alone says little.
        other => add_words(line, &format!("{} {other}", name.unwrap_or_default())),
    }
}

fn add_words(line: &mut Vec<char>, text: &str) {
    let mut separator = if line.is_empty() { "" } else { " · " };
    for word in text.split_whitespace().take(MAX_CHARS) {
        line.extend(separator.chars().chain(word.chars().take(MAX_CHARS + 1)));
        separator = " ";
    }
}
