//! What a model is sent.

use serde_json::{Value, json};

use super::CallTrace;
use crate::chat::{Chat, OutputSchema, ToolOffer};
use crate::options::Options;

/// The content of a request.
pub(crate) struct Asked {
    pub(crate) messages: Vec<Value>,
    /// What only this engine sends, by name.
    pub(crate) parameters: Value,
}

impl CallTrace {
    /// `options` are as they are sent. `asked` is called only if payloads are kept.
    pub(crate) fn ask(&self, chat: &Chat, options: &Options, asked: impl FnOnce() -> Asked) {
        let Some(span) = &self.span else { return };
        let Options { temperature, top_p, seed, max_tokens, .. } = *options;
        span.set("gen_ai.request.temperature", temperature);
        span.set("gen_ai.request.top_p", top_p);
        span.set("gen_ai.request.seed", seed);
        span.set("gen_ai.request.max_tokens", max_tokens);
        span.set("gen_ai.output.type", (chat.output.is_some() || chat.wants_json).then_some("json"));
        self.describe(asked, |parameters| {
            let common = json!({ "temperature": temperature, "top_p": top_p, "seed": seed, "max_tokens": max_tokens });
            let tools = chat.tools.iter().map(|ToolOffer { name, description, parameters }| {
                json!({ "type": "function", "name": name, "description": description, "parameters": parameters })
            });
            json!({
                "tools": tools.collect::<Value>(),
                "schema": chat.output.as_ref().map(|OutputSchema { schema, .. }| schema),
                "parameters": joined([common, parameters]),
            })
        });
    }

    /// The same for a decision, which has `questions` in the place of tools and a schema.
    pub(crate) fn ask_to_decide(&self, questions: impl FnOnce() -> Value, asked: impl FnOnce() -> Asked) {
        self.span.iter().for_each(|span| span.set_operation("decide"));
        self.describe(asked, |parameters| json!({ "questions": questions(), "parameters": joined([parameters]) }));
    }

    fn describe(&self, asked: impl FnOnce() -> Asked, request: impl FnOnce(Value) -> Value) {
        if let Some(span) = self.span.as_ref().filter(|_| self.heard.is_some()) {
            let Asked { messages, parameters } = asked();
            span.set_request(messages.into(), request(parameters));
        }
    }
}

/// The fields of all these objects that are not null.
fn joined<const N: usize>(objects: [Value; N]) -> Value {
    let fields = objects.iter().filter_map(Value::as_object).flatten().filter(|(_, value)| !value.is_null());
    fields.map(|(name, value)| (name.clone(), value.clone())).collect()
}
