//! Cleans a model's own tool calls before they go back. Providers send what they will not take: an id that is empty or
//! used twice, a name with a special token in it, arguments that are no JSON.

use std::collections::HashSet;

use genai::adapter::AdapterKind;
use serde_json::Value;

use super::Hosted;
use super::wire::Wire;
use crate::chat::{Chat, Role, Round, ToolCall};
use crate::schema::legal_name;

/// What genai starts an id with that it has made up for Gemini, and will not send.
const UNSENT_ID: &str = "call#";

/// What follows the turns of a chat.
pub(super) enum Step<'a> {
    /// `reply` is in the form of the API that sent it. Its calls are these, in the same order.
    Calls {
        reply: &'a Value,
        calls: Vec<Call<'a>>,
    },
    Turn(Role, &'a str),
}

/// A call that any provider takes, with its result.
pub(super) struct Call<'a> {
    pub(super) id: String,
    pub(super) name: String,
    /// Always an object.
    pub(super) arguments: Value,
    pub(super) result: &'a str,
}

impl Call<'_> {
    /// The arguments as text. What the model has `written` stays if it means the same, so that a server's cache holds.
    pub(super) fn spelled_as(&self, written: &Value) -> String {
        let is_same = |text: &&str| text.parse::<Value>().is_ok_and(|json| json == self.arguments);
        written.as_str().filter(is_same).map_or_else(|| self.arguments.to_string(), str::to_owned)
    }
}

impl Hosted {
    /// Earlier rounds come out the same each time, so that they stay in a provider's cache.
    pub(super) fn history<'a>(&self, chat: &'a Chat, wire: Wire) -> Vec<Step<'a>> {
        let mut ids = HashSet::new();
        let mut clean = |(ToolCall { id, name, arguments }, result): &'a (ToolCall, String)| {
            let mut id = id.clone();
            if !(wire == Wire::Gemini && id.starts_with(UNSENT_ID)) {
                let mut number = ids.len();
                while !(self.takes_id(&id, wire) && ids.insert(id.clone())) {
                    number += 1;
                    // Nine letters and digits are the one form that Mistral takes.
                    id = format!("c{number:08}");
                }
            }
            Call {
                id,
                name: legal_name(name, |_| false),
                arguments: Some(arguments)
                    .filter(|it| it.is_object())
                    .cloned()
                    .unwrap_or_else(|| Value::Object(Default::default())),
                result: if result.trim().is_empty() { "(empty)" } else { result },
            }
        };
        let mut steps = Vec::new();
        for round in &chat.rounds {
            match round {
                Round::Calls { reply, results } => {
                    steps.push(Step::Calls { reply, calls: results.iter().map(&mut clean).collect() });
                }
                Round::Correction(turns) => steps.extend(turns.iter().map(|(role, text)| Step::Turn(*role, text))),
            }
        }
        steps
    }

    fn takes_id(&self, id: &str, wire: Wire) -> bool {
        if self.provider.adapter == AdapterKind::Mistral {
            return id.len() == 9 && id.chars().all(|c| c.is_ascii_alphanumeric());
        }
        let is_chat = wire == Wire::ChatCompletions;
        let longest = if is_chat && self.provider.has_responses() { 40 } else { 64 };
        // Kimi writes `functions.stock:0`, and calls tools badly once it has seen another form.
        let is_legal = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c) || is_chat && ".:".contains(c);
        (1..=longest).contains(&id.len()) && id.chars().all(is_legal)
    }
}
