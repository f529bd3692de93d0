//! Tool calls that reach us as the text of a reply, because the server did not recognise them.

use serde_json::Value;

use super::Toolbox;
use crate::extract::scan;

/// What the chat templates of open models put before a call.
const MARKERS: [&str; 8] =
    ["<tool_call", "<|tool", "<｜tool", "<function", "<invoke", "[TOOL_CALLS]", "to=functions.", "```tool_code"];
const NAME_KEYS: [&str; 5] = ["name", "tool", "tool_name", "function", "action"];
const CALL_KEYS: [&str; 4] = ["function", "function_call", "tool_call", "tool_calls"];

/// An output may well name a tool, so what `is_answer` is no call.
pub(crate) fn holds_a_call(reply: &str, toolbox: &Toolbox<'_>, is_answer: impl Fn(&Value) -> bool) -> bool {
    let found = scan(reply);
    // As in `[stock(product="tea")]`.
    let is_python = |line: &str| {
        let call = line.trim_matches([' ', '[', ']']).strip_suffix(')').and_then(|call| call.split_once('('));
        call.is_some_and(|(name, _)| toolbox.has(name))
    };
    MARKERS.iter().any(|marker| found.prose.contains(marker))
        || found.prose.lines().any(is_python)
        || found.documents.iter().any(|json| is_call(json, toolbox) && !is_answer(json))
}

fn is_call(json: &Value, toolbox: &Toolbox<'_>) -> bool {
    match json {
        Value::Array(items) => items.iter().any(|item| is_call(item, toolbox)),
        Value::Object(fields) => fields.iter().any(|(key, value)| match value {
            Value::String(name) => NAME_KEYS.contains(&key.as_str()) && toolbox.has(name),
            _ => CALL_KEYS.contains(&key.as_str()) && is_call(value, toolbox),
        }),
        _ => false,
    }
}
