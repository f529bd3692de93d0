//! What the span of a model call says was asked and answered, in the forms of OpenTelemetry's GenAI conventions.

use flock_core::ModelCall;
use flock_core::unstable::trace::span_of;
use serde_json::{Value, json};

use crate::LlmError;
use crate::chat::{Chat, Completion, Role, Round, ToolCall};
use crate::options::Options;

/// A request to a model, which is described only if tracing is on.
pub(crate) enum Asked<'a> {
    /// With the options as they are sent.
    Chat(&'a Chat, &'a Options),
    Decisions(&'a (dyn Fn() -> String + Sync)),
}

impl Asked<'_> {
    pub(crate) fn describe(&self, call: &mut ModelCall) {
        let Some(span) = span_of(call) else { return };
        span.expect_outcome();
        match self {
            Self::Chat(chat, options) => {
                span.set("gen_ai.request.temperature", options.temperature);
                span.set("gen_ai.request.top_p", options.top_p);
                span.set("gen_ai.request.seed", options.seed);
                span.set("gen_ai.request.max_tokens", options.max_tokens);
                span.set("gen_ai.output.type", chat.output.as_ref().map(|_| "json"));
                span.input(|| messages(chat));
            }
            Self::Decisions(body) => {
                span.set_operation("decide");
                span.input(|| json!([{ "role": "user", "parts": [text(&body())] }]));
            }
        }
    }
}

pub(crate) fn conclude<T>(call: &mut ModelCall, outcome: &Result<T, LlmError>, reply: impl FnOnce(&T) -> Value) {
    match (span_of(call), outcome) {
        (Some(span), Ok(answer)) => span.succeed_with(|| reply(answer)),
        (_, Err(error)) => fail(call, error),
        (None, Ok(_)) => {}
    }
}

pub(crate) fn fail(call: &mut ModelCall, error: &LlmError) {
    let Some(span) = span_of(call) else { return };
    match error {
        LlmError::Http { status, .. } => span.fail(&status.to_string(), error),
        LlmError::Timeout { .. } => span.fail("timeout", error),
        LlmError::Connection { .. } => span.fail("connection", error),
        _ => span.fail("error", error),
    }
}

pub(crate) fn completion(Completion { text: reply, calls, .. }: &Completion) -> Value {
    let parts = (!reply.is_empty()).then(|| text(reply)).into_iter().chain(calls.iter().map(tool_call));
    answer(parts.collect(), if calls.is_empty() { "stop" } else { "tool_call" })
}

pub(crate) fn decisions(answers: &str) -> Value {
    answer(vec![text(answers)], "stop")
}

fn answer(parts: Vec<Value>, finish_reason: &str) -> Value {
    json!([{ "role": "assistant", "parts": parts, "finish_reason": finish_reason }])
}

fn messages(chat: &Chat) -> Value {
    let turn = |(role, content): &(Role, String)| json!({ "role": role.name(), "parts": [text(content)] });
    let response =
        |(call, result): &(ToolCall, _)| json!({ "type": "tool_call_response", "id": call.id, "response": result });
    let rounds = chat.rounds.iter().flat_map(|round| match round {
        Round::Calls { results, .. } => {
            let calls: Vec<_> = results.iter().map(|(call, _)| tool_call(call)).collect();
            let responses: Vec<_> = results.iter().map(response).collect();
            [json!({ "role": "assistant", "parts": calls }), json!({ "role": "tool", "parts": responses })]
        }
        Round::Correction(turns) => turns.each_ref().map(turn),
    });
    chat.turns.iter().map(turn).chain(rounds).collect()
}

fn text(content: &str) -> Value {
    json!({ "type": "text", "content": content })
}

fn tool_call(ToolCall { id, name, arguments }: &ToolCall) -> Value {
    json!({ "type": "tool_call", "id": id, "name": name, "arguments": arguments })
}
