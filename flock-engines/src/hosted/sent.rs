//! Tells the span of a call what goes to the provider, in one form for all its formats.

use serde_json::{Value, json};

use super::Hosted;
use super::family::Family;
use super::history::{Call, Step};
use super::plan::Plan;
use super::post::Post;
use super::wire::{Wire, anthropic, effort_word, gemini, ollama};
use crate::chat::{Chat, ToolCall};
use crate::options::{Options, ReasoningEffort};
use crate::trace::messages::{image, message, text, tool_call, turns, written};
use crate::trace::{Asked, CallTrace};

impl Hosted {
    pub(super) fn trace_chat(&self, trace: &CallTrace, chat: &Chat, plan: &Plan) {
        let options = self.options_as_sent(plan);
        trace.ask(chat, &options, || {
            let mut messages = turns(chat);
            for step in self.history(chat, plan.wire) {
                match step {
                    Step::Turn(role, content) => messages.push(message(role.name(), [text(content)])),
                    Step::Calls { reply, calls } => {
                        let (reasoning, content) = plan.wire.sent_back(reply, &calls);
                        messages
                            .push(message("assistant", written(&reasoning, &content).chain(calls.iter().map(call))));
                        messages.push(message("tool", calls.iter().map(result)));
                    }
                }
            }
            let parameters = json!({
                "stream": plan.streams,
                "json_mode": (chat.wants_json && chat.output.is_none()).then_some(true),
                "reasoning_effort": options.effort.map(effort_word),
                "thinking_budget": options.thinking_budget,
                "context_window": plan.window,
                "extra_body": self.extra_body.as_ref().map(without_texts),
            });
            Asked { messages, parameters }
        });
    }

    fn options_as_sent(&self, plan: &Plan) -> Options {
        use ReasoningEffort::{High, Low, Off};
        let mut options = plan.options;
        (options.effort, options.thinking_budget) = match plan.wire {
            Wire::Anthropic => anthropic::reasoning(self.family, &options),
            Wire::Gemini => gemini::reasoning(self.family, &options),
            Wire::Ollama => (ollama::effort(&options), None),
            Wire::Bedrock if matches!(self.family, Family::Claude(_)) => (None, anthropic::budget(&options)),
            // Here genai chooses among Nova's three levels, and leaves out what Nova refuses beside the highest.
            Wire::Bedrock if self.model.contains("amazon.nova") => {
                if options.effort >= Some(High) {
                    (options.max_tokens, options.temperature, options.top_p) = (None, None, None);
                }
                (options.effort.filter(|effort| *effort != Off).map(|effort| effort.clamp(Low, High)), None)
            }
            Wire::ChatCompletions | Wire::Responses | Wire::Bedrock | Wire::Cohere => return options,
        };
        options
    }

    pub(super) fn trace_post(&self, trace: &CallTrace, post: &Post) {
        let body = std::cell::LazyCell::new(|| post.body.parse::<Value>().unwrap_or_default());
        let asked = || {
            let turn = |role: &str, content: &Value| {
                let images = post.images.iter().filter(|_| role == "user").map(image);
                let parts = content.as_array().into_iter().flatten().filter_map(|part| part["text"].as_str());
                message(role, images.chain(parts.chain(content.as_str()).map(text)))
            };
            // OpenAI's protocol has turns, and System One a state.
            let messages = match body["input"].as_array() {
                Some(turns) => {
                    turns.iter().map(|it| turn(it["role"].as_str().unwrap_or("user"), &it["content"])).collect()
                }
                None => vec![turn("user", &body["state"])],
            };
            Asked { messages, parameters: json!({ "extra_body": self.extra_body.as_ref().map(without_texts) }) }
        };
        trace.ask_to_decide(|| body["questions"].clone(), asked);
    }
}

fn call(Call { id, name, arguments, .. }: &Call<'_>) -> Value {
    tool_call(&ToolCall { id: id.clone(), name: name.clone(), arguments: arguments.clone() })
}

fn result(call: &Call<'_>) -> Value {
    json!({ "type": "tool_call_response", "id": call.id, "response": call.result })
}

/// Any text in an `extra_body` may be a secret.
fn without_texts(json: &Value) -> Value {
    match json {
        Value::String(_) => "[redacted]".into(),
        Value::Array(items) => items.iter().map(without_texts).collect(),
        Value::Object(fields) => fields.iter().map(|(name, field)| (name.clone(), without_texts(field))).collect(),
        other => other.clone(),
    }
}
