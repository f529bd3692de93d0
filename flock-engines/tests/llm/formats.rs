//! One reply in the format that a request asks for, whole or as a stream.

use axum::Json;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::mock::Request;

/// A model of each format that has tools and a stream of text.
pub(crate) const MODELS: [&str; 5] =
    ["openai/gpt-4.1", "openai/gpt-5.6", "anthropic/claude-sonnet-4-6", "gemini/gemini-3-flash", "ollama/qwen3"];
/// What a provider wants back with a call.
pub(crate) const SIGNATURE: &str = "c2lnbmVk";

/// Every reply counts 100 tokens in, 60 of them cached, and 20 out.
#[derive(Clone, Default)]
pub(crate) struct Said {
    pub(crate) text: String,
    /// The id, the name and the arguments.
    pub(crate) calls: Vec<(String, String, Value)>,
    /// Only Chat Completions, Responses and Ollama send it.
    pub(crate) reasoning: Option<&'static str>,
}

impl Said {
    pub(crate) fn text(text: &str) -> Self {
        Self { text: text.to_owned(), ..Self::default() }
    }

    pub(crate) fn call(mut self, id: &str, name: &str, arguments: Value) -> Self {
        self.calls.push((id.to_owned(), name.to_owned(), arguments));
        self
    }
}

pub(crate) fn respond(request: &Request, said: &Said) -> Response {
    let endpoint = request.uri.split('?').next().unwrap().rsplit(['/', ':']).next().unwrap();
    let (mut whole, frames) = match endpoint {
        "messages" | "rawPredict" | "streamRawPredict" => anthropic(said),
        "generateContent" | "streamGenerateContent" => gemini(said),
        "responses" => responses(said),
        "converse" => (bedrock(said), Vec::new()),
        "converse-stream" => return bedrock_stream(said).into_response(),
        "chat" if request.uri.ends_with("/api/chat") => ollama(said),
        "chat" => (json!({ "chat_history": [{ "message": said.text }], "finish_reason": "COMPLETE" }), Vec::new()),
        _ => chat_completions(said),
    };
    if request.body["stream"] != true && !endpoint.starts_with("stream") {
        whole["a_field_from_the_future"] = json!({ "is": "ignored" });
        return Json(whole).into_response();
    }
    let frame = |json: &Value| match json["type"].as_str() {
        _ if endpoint == "chat" => format!("{json}\n"),
        Some(event) => format!("event: {event}\ndata: {json}\n\n"),
        None => format!("data: {json}\n\n"),
    };
    ([("content-type", "text/event-stream")], frames.iter().map(frame).collect::<String>()).into_response()
}

fn halves(text: &str) -> impl Iterator<Item = &str> {
    <[&str; 2]>::from(text.split_at(text.floor_char_boundary(text.len() / 2))).into_iter().filter(|it| !it.is_empty())
}

/// A string stands for arguments that are not JSON.
fn as_text(arguments: &Value) -> String {
    arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned)
}

fn chat_completions(Said { text, calls, reasoning }: &Said) -> (Value, Vec<Value>) {
    let delta = |delta: Value| json!({ "choices": [{ "delta": delta }], "error": null });
    let mut frames: Vec<_> = halves(text).map(|half| delta(json!({ "content": half, "channel": "final" }))).collect();
    let mut message = json!({ "role": "assistant", "content": text, "refusal": null, "annotations": [] });
    if let Some(reasoning) = *reasoning {
        frames.splice(..0, halves(reasoning).map(|half| delta(json!({ "reasoning_content": half }))));
        message["reasoning_content"] = reasoning.into();
    }
    let calls = calls.iter().enumerate().map(|(index, (id, name, arguments))| {
        let (function, extra) = (json!({ "name": name }), json!({ "google": { "thought_signature": SIGNATURE } }));
        let mut call =
            json!({ "index": index, "id": id, "type": "function", "function": function, "extra_content": extra });
        frames.push(delta(json!({ "tool_calls": [call] })));
        let piece = |half| delta(json!({ "tool_calls": [{ "index": index, "function": { "arguments": half } }] }));
        frames.extend(halves(&as_text(arguments)).map(piece));
        call["function"]["arguments"] = as_text(arguments).into();
        call
    });
    message["tool_calls"] = calls.collect();
    let reason = if message["tool_calls"] == json!([]) { "stop" } else { "tool_calls" };
    let usage =
        json!({ "prompt_tokens": 100, "completion_tokens": 20, "prompt_tokens_details": { "cached_tokens": 60 } });
    frames.push(json!({ "choices": [{ "delta": {}, "finish_reason": reason }] }));
    frames.push(json!({ "choices": [{ "delta": { "content": "" } }], "usage": usage }));
    (json!({ "choices": [{ "message": message, "finish_reason": reason }], "usage": usage }), frames)
}

fn responses(Said { text, calls, reasoning }: &Said) -> (Value, Vec<Value>) {
    let phase = if calls.is_empty() { "final_answer" } else { "commentary" };
    let content = json!([{ "type": "output_text", "text": text, "annotations": [] }]);
    let summary: Value = reasoning.iter().map(|text| json!({ "type": "summary_text", "text": text })).collect();
    let mut output = vec![
        json!({ "type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": SIGNATURE, "status": null }),
        json!({ "type": "message", "id": "msg_1", "role": "assistant", "phase": phase, "content": content }),
    ];
    output.extend(calls.iter().map(|(id, name, arguments)| {
        json!({ "type": "function_call", "id": "fc_1", "call_id": id, "name": name, "arguments": as_text(arguments) })
    }));
    let usage = json!({ "input_tokens": 100, "output_tokens": 20, "input_tokens_details": { "cached_tokens": 60 } });
    let whole =
        json!({ "id": "resp_1", "model": "m", "status": "completed", "error": null, "output": output, "usage": usage });
    let deltas = halves(text).map(|half| json!({ "type": "response.output_text.delta", "delta": half }));
    let frames = deltas.chain([json!({ "type": "response.completed", "response": whole })]).collect();
    (whole, frames)
}

fn anthropic(Said { text, calls, .. }: &Said) -> (Value, Vec<Value>) {
    let mut blocks = vec![
        json!({ "type": "thinking", "thinking": "Hm.", "signature": SIGNATURE }),
        json!({ "type": "text", "text": text }),
    ];
    blocks.extend(
        calls.iter().map(|(id, name, input)| json!({ "type": "tool_use", "id": id, "name": name, "input": input })),
    );
    let usage = json!({ "input_tokens": 30, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 10, "output_tokens": 20 });
    let mut frames = vec![json!({ "type": "message_start", "message": { "usage": usage } })];
    for (index, block) in blocks.iter().enumerate() {
        let (kind, field, whole) = match block["type"].as_str().unwrap() {
            "text" => ("text_delta", "text", text.clone()),
            "tool_use" => ("input_json_delta", "partial_json", as_text(&block["input"])),
            _ => ("", "", String::new()),
        };
        frames.push(json!({ "type": "content_block_start", "index": index, "content_block": block }));
        let delta =
            |half| json!({ "type": "content_block_delta", "index": index, "delta": { "type": kind, field: half } });
        frames.extend(halves(&whole).map(delta).chain([json!({ "type": "content_block_stop", "index": index })]));
    }
    let reason = if calls.is_empty() { "end_turn" } else { "tool_use" };
    frames
        .push(json!({ "type": "message_delta", "delta": { "stop_reason": reason }, "usage": { "output_tokens": 20 } }));
    frames.push(json!({ "type": "message_stop" }));
    (json!({ "content": blocks, "stop_reason": reason, "usage": usage }), frames)
}

fn gemini(Said { text, calls, .. }: &Said) -> (Value, Vec<Value>) {
    let calls = calls.iter().map(|(id, name, args)| {
        json!({ "functionCall": { "id": id, "name": name, "args": args }, "thoughtSignature": SIGNATURE })
    });
    let parts: Vec<_> = halves(text).map(|half| json!({ "text": half })).chain(calls).collect();
    let with = |parts: &[Value]| json!({ "candidates": [{ "content": { "role": "model", "parts": parts } }] });
    let end = |mut json: Value| {
        json["candidates"][0]["finishReason"] = "STOP".into();
        json["usageMetadata"] =
            json!({ "promptTokenCount": 100, "cachedContentTokenCount": 60, "candidatesTokenCount": 20 });
        json
    };
    (end(with(&parts)), parts.chunks(1).map(with).chain([end(with(&[]))]).collect())
}

fn ollama(Said { text, calls, reasoning }: &Said) -> (Value, Vec<Value>) {
    let calls = calls
        .iter()
        .map(|(id, name, arguments)| json!({ "id": id, "function": { "name": name, "arguments": arguments } }));
    let thinking = reasoning.unwrap_or(SIGNATURE);
    let rest =
        json!({ "role": "assistant", "content": "", "thinking": thinking, "tool_calls": calls.collect::<Value>() });
    let mut end = json!({
        "message": rest, "done": true, "done_reason": "stop",
        "prompt_eval_count": 100, "prompt_eval_cached_count": 60, "eval_count": 20,
    });
    let frames = halves(text)
        .map(|half| json!({ "message": { "content": half }, "done": false }))
        .chain([end.clone()])
        .collect();
    end["message"]["content"] = text.as_str().into();
    (end, frames)
}

fn bedrock(Said { text, calls, .. }: &Said) -> Value {
    let calls =
        calls.iter().map(|(id, name, input)| json!({ "toolUse": { "toolUseId": id, "name": name, "input": input } }));
    let content: Value = [json!({ "text": text })].into_iter().chain(calls).collect();
    let usage = json!({ "inputTokens": 40, "cacheReadInputTokens": 60, "outputTokens": 20, "totalTokens": 120 });
    json!({ "output": { "message": { "role": "assistant", "content": content } }, "stopReason": "end_turn", "usage": usage })
}

fn bedrock_stream(said: &Said) -> Vec<u8> {
    let delta = |delta: Value| ("contentBlockDelta", json!({ "delta": delta }));
    let mut events: Vec<_> = halves(&said.text).map(|half| delta(json!({ "text": half }))).collect();
    for (id, name, input) in &said.calls {
        events.push(("contentBlockStart", json!({ "start": { "toolUse": { "toolUseId": id, "name": name } } })));
        events.extend(halves(&as_text(input)).map(|half| delta(json!({ "toolUse": { "input": half } }))));
        events.push(("contentBlockStop", json!({})));
    }
    events.extend([("messageStop", bedrock(said)), ("metadata", bedrock(said))]);
    events.iter().flat_map(|(kind, payload)| aws_event(kind, &payload.to_string())).collect()
}

/// Two lengths, one header of the type string, and the payload, with a CRC-32 after the lengths and at the end.
fn aws_event(kind: &str, payload: &str) -> Vec<u8> {
    let with_checksum = |bytes: Vec<u8>| {
        let shift = |crc: u32, _| (crc >> 1) ^ (0xEDB8_8320 * (crc & 1));
        let crc = !bytes.iter().fold(!0, |crc, byte| (0..8).fold(crc ^ u32::from(*byte), shift));
        [bytes, crc.to_be_bytes().into()].concat()
    };
    let header = [b"\x0b:event-type\x07\0", &[kind.len() as u8][..], kind.as_bytes()].concat();
    let lengths = [16 + header.len() + payload.len(), header.len()].map(|length| (length as u32).to_be_bytes());
    with_checksum([with_checksum(lengths.concat()), header, payload.into()].concat())
}
