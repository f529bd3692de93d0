//! Labels and truth values, as people spell them. An error follows the text in a sentence.

use serde_json::Value;

pub(crate) fn boolean(text: &str) -> Result<Value, String> {
    match &*text.to_lowercase() {
        "true" | "yes" | "y" | "1" => Ok(true.into()),
        "false" | "no" | "n" | "0" => Ok(false.into()),
        _ => Err("is not true or false, yes or no, or 1 or 0".to_owned()),
    }
}

/// The value that is spelled so, or else the only one that is spelled alike.
pub(crate) fn choice(text: &str, values: &[Value]) -> Result<Value, String> {
    let spell = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let only_one_by = |simplify: fn(&str) -> String| {
        let simple = simplify(text);
        let mut alike = values.iter().filter(|value| simplify(&spell(value)) == simple);
        alike.next().filter(|_| alike.next().is_none())
    };
    let exact = values.iter().find(|value| spell(value) == text);
    let chosen = exact.or_else(|| only_one_by(str::to_lowercase)).or_else(|| only_one_by(as_one_word));
    chosen.cloned().ok_or_else(|| format!("is not one of {}", Vec::from_iter(values.iter().map(spell)).join(", ")))
}

/// `Needs review`, `needs_review` and `NeedsReview` are one label. `A-` is not `A`, and `1-2` is not `12`.
fn as_one_word(text: &str) -> String {
    let letters = Vec::from_iter(text.to_lowercase().chars());
    let joins_words = |at: usize| match letters.get(at.wrapping_sub(1)..=at + 1) {
        Some(&[before, ' ' | '_' | '-', after]) => before.is_alphabetic() && after.is_alphanumeric(),
        _ => false,
    };
    (0..letters.len()).filter(|&at| !joins_words(at)).map(|at| letters[at]).collect()
}
