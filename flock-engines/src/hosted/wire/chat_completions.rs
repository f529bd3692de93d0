//! OpenAI's Chat Completions, which most providers copy. genai drops the fields of a reply that it does not know, such
//! as Gemini's thought signature, gives up on broken arguments, and loses a stream's usage.

use genai::adapter::AdapterKind;
use serde_json::{Map, Value, json};

use super::{Wire, append, effort_word, items, mark_end, non_empty, push, text, tool_call, turn, without_blanks};
use crate::chat::{Attached, Chat, OutputSchema, Role};
use crate::hosted::Hosted;
use crate::hosted::bill::Bill;
use crate::hosted::failure::error_in;
use crate::hosted::family::Family;
use crate::hosted::history::{Call, Step};
use crate::hosted::plan::Plan;
use crate::hosted::reply::Reply;

pub(in crate::hosted) fn fields(model: &Hosted, chat: &Chat, steps: &[Step<'_>], plan: &Plan) -> Value {
    let mut fields = json!({ "model": model.model, "messages": messages(chat, steps) });
    if let Some(limit) = plan.options.max_tokens.filter(|_| uses_max_completion_tokens(model, plan)) {
        fields["max_completion_tokens"] = limit.into();
    }
    // genai has these two as well, but would not merge a user's extra body into them.
    if let Some(OutputSchema { name, schema }) = &chat.output {
        let format = json!({ "name": name, "strict": true, "schema": schema });
        fields["response_format"] = json!({ "type": "json_schema", "json_schema": format });
    } else if chat.wants_json {
        fields["response_format"] = json!({ "type": "json_object" });
    }
    if plan.streams {
        fields["stream_options"] = json!({ "include_usage": true });
    }
    if model.provider.adapter == AdapterKind::Fireworks && !model.model.contains('/') {
        fields["model"] = format!("accounts/fireworks/models/{}", model.model).into();
    }
    if model.provider.adapter == AdapterKind::OpenRouter {
        if let Some(effort) = plan.options.effort {
            fields["reasoning"]["effort"] = effort_word(effort).into();
        }
        if let Some(tokens) = plan.options.thinking_budget {
            fields["reasoning"]["max_tokens"] = tokens.into();
        }
        if plan.marks_cache && matches!(model.family, Family::Claude(_)) {
            mark_for_claude(&mut fields["messages"], chat);
        }
    }
    if let Some(options) = model.cache_options(chat, plan) {
        fields["prompt_cache_options"] = options;
        if plan.marks_cache {
            mark_stable_part(&mut fields["messages"], chat, "prompt_cache_breakpoint", json!({ "mode": "explicit" }));
        }
    }
    fields
}

/// OpenAI's reasoning models refuse the old name, `max_tokens`.
pub(in crate::hosted) fn uses_max_completion_tokens(model: &Hosted, plan: &Plan) -> bool {
    let is_new = model.provider.is_azure() || matches!(model.family, Family::Gpt { version: (5.., _), .. });
    plan.wire == Wire::ChatCompletions && (is_new || plan.adjustments.needs_max_completion_tokens)
}

/// Splits the system's message again, since only its first turn is the same in every run.
fn mark_stable_part(messages: &mut Value, chat: &Chat, name: &str, value: Value) {
    let system = chat.turns.iter().filter(|(role, _)| *role == Role::System);
    messages[0]["content"] = system.map(|(_, text)| json!({ "type": "text", "text": text })).collect();
    if let Some(position) = chat.last_stable_example() {
        mark_end(&mut messages[position], "text", name, value.clone());
    }
    messages[0]["content"][0][name] = value;
}

/// With tools a further request may follow, so the end of the conversation is marked too.
fn mark_for_claude(messages: &mut Value, chat: &Chat) {
    let mark = json!({ "type": "ephemeral" });
    mark_stable_part(messages, chat, "cache_control", mark.clone());
    if let Some(last) = messages.as_array_mut().and_then(|all| all.last_mut()).filter(|_| !chat.tools.is_empty()) {
        mark_end(last, "text", "cache_control", mark);
    }
}

fn messages(chat: &Chat, steps: &[Step<'_>]) -> Vec<Value> {
    let (system, rest): (Vec<_>, Vec<_>) = chat.turns_with_files().partition(|(role, ..)| *role == Role::System);
    // Many chat templates take only one.
    let system = system.iter().map(|(_, text, _)| *text).collect::<Vec<_>>().join("\n\n");
    let mut messages = vec![turn(Role::System, &system)];
    messages.extend(rest.iter().map(|(role, text, files)| with_files(turn(*role, text), files)));
    for step in steps {
        match step {
            Step::Turn(role, text) => messages.push(turn(*role, text)),
            Step::Calls { reply, calls } => {
                messages.push(assistant(reply, calls));
                let result =
                    |call: &Call<'_>| json!({ "role": "tool", "tool_call_id": call.id, "content": call.result });
                messages.extend(calls.iter().map(result));
            }
        }
    }
    messages
}

fn with_files(mut message: Value, Attached { images, documents }: &Attached<'_>) -> Value {
    let images = images.iter().map(|image| json!({ "type": "image_url", "image_url": { "url": image } }));
    let documents = documents.iter().map(|(document, n)| {
        json!({ "type": "file", "file": { "filename": format!("document-{n}.pdf"), "file_data": document } })
    });
    let mut parts: Vec<_> = images.chain(documents).collect();
    if !parts.is_empty() {
        parts.push(json!({ "type": "text", "text": message["content"] }));
        message["content"] = parts.into();
    }
    message
}

/// The model's own message, with every field that we do not know.
fn assistant(reply: &Value, calls: &[Call<'_>]) -> Value {
    let mut message = without_blanks(reply);
    let call = |(position, clean): (usize, &Call<'_>)| {
        let mut call = without_blanks(&reply["tool_calls"][position]);
        if let Some(fields) = call.as_object_mut() {
            fields.shift_remove("index");
        }
        (call["id"], call["type"]) = (json!(clean.id), json!("function"));
        call["function"] = json!({ "name": clean.name, "arguments": clean.spelled_as(&call["function"]["arguments"]) });
        call
    };
    message["role"] = "assistant".into();
    message["tool_calls"] = calls.iter().enumerate().map(call).collect();
    if !message["content"].is_array() && text(&message["content"]).trim().is_empty() {
        message["content"] = Value::Null;
    }
    message
}

pub(super) fn sent_back(reply: &Value) -> (String, String) {
    let (content, thinking) = split(&reply["content"]);
    let reasoning = [&reply["reasoning_content"], &reply["reasoning"]].map(text).into_iter().find_map(non_empty);
    (reasoning.unwrap_or(thinking), content)
}

pub(super) fn read(body: &Value) -> Reply {
    let (choice, message) = (&body["choices"][0], &body["choices"][0]["message"]);
    let call = |call: &Value| tool_call(&call["id"], &call["function"]["name"], &call["function"]["arguments"]);
    let (content, thinking) = split(&message["content"]);
    let reasoning = [&message["reasoning_content"], &message["reasoning"], &choice["thinking"]].map(text);
    // OpenRouter has no word of its own for a call that Gemini fumbled.
    let native_reason = non_empty(text(&choice["native_finish_reason"])).filter(|it| it.starts_with("MALFORMED"));
    Reply {
        text: content,
        reasoning: reasoning.into_iter().find_map(non_empty).unwrap_or(thinking),
        commentary: String::new(),
        calls: items(&message["tool_calls"]).iter().map(call).collect(),
        verbatim: message.clone(),
        stop_reason: native_reason.or_else(|| non_empty(text(&choice["finish_reason"]))),
        refusal: non_empty(text(&message["refusal"])),
        fumble: None,
        bill: Bill::read(&body["usage"]),
    }
}

/// The text and the thinking in a message's content, which Mistral sends as a list of parts.
fn split(content: &Value) -> (String, String) {
    let parts = items(content);
    let texts = parts.iter().map(|part| text(&part["text"]));
    let thoughts = parts.iter().flat_map(|part| items(&part["thinking"])).map(|part| text(&part["text"]));
    (texts.chain([text(content)]).collect(), thoughts.collect())
}

pub(super) fn add_frame(body: &mut Value, frame: Map<String, Value>) -> Option<String> {
    let frame = Value::Object(frame);
    for usage in [&frame["usage"], &frame["x_groq"]["usage"]] {
        if Bill::read(usage).is_counted() {
            body["usage"] = usage.clone();
        }
    }
    if let Some(error) = error_in(&frame) {
        body["error"] = error.clone();
    }
    let new = frame["choices"].get(0)?;
    if body["choices"].is_null() {
        body["choices"] = json!([{ "message": {} }]);
    }
    let choice = &mut body["choices"][0];
    for name in ["finish_reason", "native_finish_reason"] {
        if let Some(reason) = non_empty(text(&new[name])) {
            choice[name] = reason.into();
        }
    }
    let (content, thinking) = split(&new["delta"]["content"]);
    // Beside the message, since Mistral would not take it back in this form.
    append(&mut choice["thinking"], &thinking);
    let message = &mut choice["message"];
    for (name, value) in new["delta"].as_object()? {
        match (name.as_str(), value) {
            // These describe one piece, and Groq refuses a message that has them.
            (_, Value::Null) | ("channel" | "index" | "token_id", _) => {}
            ("content", _) => append(&mut message[name], &content),
            ("refusal" | "reasoning" | "reasoning_content", _) => append(&mut message[name], text(value)),
            ("tool_calls", _) => items(value).iter().for_each(|piece| add_to_calls(&mut message[name], piece)),
            ("reasoning_details", _) => items(value).iter().for_each(|piece| add_to_details(&mut message[name], piece)),
            _ => message[name] = value.clone(),
        }
    }
    Some(content)
}

/// Some servers give every call the index 0, or none. A piece with a name then begins a call if the last one is whole.
fn add_to_calls(calls: &mut Value, piece: &Value) {
    let (name, more) = (text(&piece["function"]["name"]), &piece["function"]["arguments"]);
    let more = if more.is_object() { more.to_string() } else { text(more).to_owned() };
    let begins_another = |open: &Value| {
        let has_other_id = !text(&piece["id"]).is_empty() && !text(&open["id"]).is_empty() && piece["id"] != open["id"];
        let is_whole = || serde_json::from_str::<Value>(text(&open["function"]["arguments"])).is_ok();
        !name.is_empty() && (has_other_id || more.starts_with('{') && is_whole())
    };
    let open = items(calls).iter().rposition(|call| piece["index"].is_null() || call["index"] == piece["index"]);
    let position = open.filter(|open| !begins_another(&calls[open])).unwrap_or_else(|| {
        push(calls, json!({ "function": {} }));
        items(calls).len() - 1
    });
    let call = &mut calls[position];
    for (field, value) in piece.as_object().into_iter().flatten() {
        if field != "function" && (call[field].is_null() || call[field] == "") {
            call[field] = value.clone();
        }
    }
    if !name.is_empty() {
        call["function"]["name"] = name.into();
    }
    append(&mut call["function"]["arguments"], &more);
}

/// OpenRouter wants a model's signed reasoning back in whole blocks, and streams each in pieces.
fn add_to_details(details: &mut Value, piece: &Value) {
    let goes_on = |last: &&mut Value| {
        last.is_object() && piece["data"].is_null() && last["type"] == piece["type"] && last["index"] == piece["index"]
    };
    let Some(last) = details.as_array_mut().and_then(|details| details.last_mut()).filter(goes_on) else {
        return push(details, piece.clone());
    };
    for (name, value) in piece.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        match name.as_str() {
            "text" | "summary" => append(&mut last[name], text(value)),
            _ => last[name] = value.clone(),
        }
    }
}
