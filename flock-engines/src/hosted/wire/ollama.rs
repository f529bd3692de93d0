//! Ollama's own API. Its `/v1` cannot set the context window, and cuts a longer prompt without a word. genai's adapter
//! cannot set it either, and drops the schema.

use std::{future, io};

use futures_util::{StreamExt, TryStreamExt};
use reqwest::{Response, StatusCode};
use serde_json::{Map, Value, json};
use tokio_util::codec::{FramedRead, LinesCodec, LinesCodecError};
use tokio_util::io::StreamReader;

use super::{Wire, append, declaration, effort_word, items, non_empty, push, text, tool_call, without_blanks};
use crate::chat::{Attached, Chat, Role};
use crate::hosted::Hosted;
use crate::hosted::bill::Bill;
use crate::hosted::failure::{Failure, error_in, retry_after};
use crate::hosted::history::{Call, Step};
use crate::hosted::plan::Plan;
use crate::hosted::post::MAX_REPLY_MEGABYTES;
use crate::hosted::reply::Reply;
use crate::hosted::request::merge;
use crate::hosted::stream::Frames;
use crate::options::{Options, ReasoningEffort};
use crate::trace::CallTrace;

/// Ollama's default on a small machine. On a large one it is more, which a short prompt should not take away.
pub(in crate::hosted) const LEAST_DEFAULT_WINDOW: u32 = 4096;
const USUAL_REPLY_TOKENS: u32 = 2048;

/// A window for the prompt and the reply, or `None` if the default will do. Powers of two keep the sizes few.
pub(in crate::hosted) fn window(chat: &Chat, least: u32) -> Option<u32> {
    // Code and other languages have more tokens than the estimate says.
    let needed = chat.estimate().0 * 4 / 3 + u64::from(chat.options.max_tokens.unwrap_or(USUAL_REPLY_TOKENS));
    let window = u32::try_from(needed.next_power_of_two()).unwrap_or(1 << 31).max(least);
    (window > LEAST_DEFAULT_WINDOW).then_some(window)
}

/// The nearest that Ollama has.
pub(in crate::hosted) fn effort(options: &Options) -> Option<ReasoningEffort> {
    use ReasoningEffort::{High, Low, Off};
    options.effort.map(|effort| if effort == Off { Off } else { effort.clamp(Low, High) })
}

impl Hosted {
    pub(in crate::hosted) async fn ask_ollama(
        &self,
        chat: &Chat,
        plan: &Plan,
        emit: impl FnMut(&str),
        trace: &CallTrace,
    ) -> Result<Reply, Failure> {
        let (mut url, mut request) = (self.settings.url.clone(), self.ollama_request(chat, plan));
        url.set_path(&format!("{}api/chat", url.path().trim_end_matches("v1/")));
        if let Some(extra) = &self.extra_body {
            merge(&mut request, extra);
        }
        let response = self.post_json(url, request.to_string()).await?;
        let (status, retry_after) = (response.status(), retry_after(response.headers()));
        if status.is_success() && plan.streams {
            return self.read_ollama_stream(response, emit, trace).await;
        }
        let bytes = self.bounded_body(response).await?;
        match serde_json::from_slice(&bytes) {
            Ok(body) if status.is_success() => self.unless_failed(read(&body), &body, trace),
            _ => self.rejected(status.as_u16(), &String::from_utf8_lossy(&bytes), retry_after),
        }
    }

    /// Ollama streams one JSON object on each line.
    async fn read_ollama_stream(
        &self,
        response: Response,
        mut emit: impl FnMut(&str),
        trace: &CallTrace,
    ) -> Result<Reply, Failure> {
        let bytes = response.bytes_stream().map_err(|error| io::Error::other(error.without_url()));
        let lines =
            FramedRead::new(StreamReader::new(bytes), LinesCodec::new_with_max_length(MAX_REPLY_MEGABYTES << 20));
        let mut lines = lines.try_filter(|line| future::ready(!line.trim().is_empty()));
        let mut so_far = Frames::new(Wire::Ollama, trace);
        while so_far.body["done"] != true && error_in(&so_far.body).is_none() {
            let line = match lines.next().await.ok_or_else(|| self.broke_off())? {
                Ok(line) => line,
                Err(LinesCodecError::MaxLineLengthExceeded) => return Err(self.too_long(StatusCode::OK, None)),
                Err(LinesCodecError::Io(error)) => return Err(self.broken(error.into())),
            };
            let frame = match serde_json::from_str::<Value>(&line) {
                // One with choices is from a server that answers this path in OpenAI's format.
                Ok(frame) if frame["choices"].is_null() => frame,
                Err(error) if error.is_eof() && lines.next().await.is_none() => return Err(self.broke_off()),
                _ => return self.rejected(200, &line, None),
            };
            if let Some(text) = so_far.add(frame) {
                emit(&text);
            }
        }
        let body = so_far.into_body();
        self.unless_failed(read(&body), &body, trace)
    }

    fn ollama_request(&self, chat: &Chat, plan: &Plan) -> Value {
        let Options { max_tokens, temperature, top_p, seed, .. } = plan.options;
        let tool = |tool| json!({ "type": "function", "function": declaration(tool, "parameters") });
        let schema = chat.output.as_ref().map(|output| output.schema.clone());
        let options = json!({
            "num_ctx": plan.window, "num_predict": max_tokens, "temperature": temperature, "top_p": top_p, "seed": seed,
        });
        let think = effort(&plan.options).map(|effort| match effort {
            ReasoningEffort::Off => json!(false),
            _ => json!(effort_word(effort)),
        });
        without_blanks(&json!({
            "model": self.model,
            "messages": messages(chat, &self.history(chat, Wire::Ollama)),
            "tools": chat.tools.iter().map(tool).collect::<Value>(),
            "format": schema.or(chat.wants_json.then(|| json!("json"))),
            "options": without_blanks(&options),
            "think": think,
            "stream": plan.streams,
            // The first would cut the prompt before the model reads it, and the second while it writes.
            "truncate": false,
            "shift": false,
        }))
    }
}

fn messages(chat: &Chat, steps: &[Step<'_>]) -> Vec<Value> {
    let turn = |role: Role, text: &str, files: Attached<'_>| {
        let images: Vec<_> = files.images.iter().map(|image| image.to_base64()).collect();
        without_blanks(&json!({ "role": role.name(), "content": text, "images": images }))
    };
    let mut messages: Vec<_> = chat.turns_with_files().map(|(role, text, files)| turn(role, text, files)).collect();
    for step in steps {
        match step {
            Step::Turn(role, text) => messages.push(turn(*role, text, Attached::default())),
            Step::Calls { reply, calls } => {
                let call =
                    |it: &Call<'_>| json!({ "id": it.id, "function": { "name": it.name, "arguments": it.arguments } });
                let (content, calls_made) = (text(&reply["content"]), calls.iter().map(call).collect::<Value>());
                messages.push(without_blanks(&json!({
                    "role": "assistant", "content": content, "thinking": reply["thinking"], "tool_calls": calls_made,
                })));
                for Call { id, name, result, .. } in calls {
                    messages.push(json!({ "role": "tool", "tool_call_id": id, "tool_name": name, "content": result }));
                }
            }
        }
    }
    messages
}

pub(super) fn read(body: &Value) -> Reply {
    let message = &body["message"];
    let call = |call: &Value| tool_call(&call["id"], &call["function"]["name"], &call["function"]["arguments"]);
    Reply {
        text: text(&message["content"]).to_owned(),
        reasoning: text(&message["thinking"]).to_owned(),
        calls: items(&message["tool_calls"]).iter().map(call).collect(),
        verbatim: message.clone(),
        stop_reason: non_empty(text(&body["done_reason"])),
        bill: Bill::read(body),
        ..Reply::default()
    }
}

pub(super) fn add_frame(body: &mut Value, mut frame: Map<String, Value>) -> Option<String> {
    let new = frame.remove("message").unwrap_or_default();
    frame.into_iter().for_each(|(name, value)| body[name] = value);
    let message = &mut body["message"];
    append(&mut message["content"], text(&new["content"]));
    if let Some(more) = non_empty(text(&new["thinking"])) {
        append(&mut message["thinking"], &more);
    }
    items(&new["tool_calls"]).iter().for_each(|call| push(&mut message["tool_calls"], call.clone()));
    Some(text(&new["content"]).to_owned())
}
