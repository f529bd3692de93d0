//! A response while it is made, with the events that tell of each step.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use flock_core::Usage;
use futures_util::Stream;
use serde_json::{Value, json};
use tokio::sync::{Notify, watch};
use tokio::time::timeout;

use super::request::now;

pub(super) struct Progress {
    state: watch::Sender<State>,
    pub(super) is_stream: bool,
    pub(super) cancellation: Notify,
}

struct State {
    response: Value,
    /// As they are sent, so that all readers share them. Each would have its own copy of axum's `Event`.
    events: Vec<Bytes>,
}

/// How a response ends.
pub(super) enum End {
    Completed,
    /// With a code and a message. It keeps its output.
    Failed(&'static str, String),
    Cancelled,
    ShutDown,
}

/// Cancels a response when its caller has gone.
pub(super) struct Attendance(pub(super) Arc<Progress>);

impl Drop for Attendance {
    fn drop(&mut self) {
        self.0.cancellation.notify_one();
    }
}

impl Progress {
    pub(super) fn new(response: Value, is_stream: bool) -> Arc<Self> {
        let state = watch::Sender::new(State { response: response.clone(), events: Vec::new() });
        let progress = Self { state, is_stream, cancellation: Notify::new() };
        let events = ["created", "in_progress"].map(|name| (name, json!({ "response": response })));
        progress.advance(|_| {}, events);
        Arc::new(progress)
    }

    pub(super) fn response(&self) -> Value {
        self.state.borrow().response.clone()
    }

    pub(super) fn has_ended(&self) -> bool {
        self.state.borrow().has_ended()
    }

    pub(super) async fn ended(&self) -> Value {
        _ = self.state.subscribe().wait_for(State::has_ended).await;
        self.response()
    }

    pub(super) fn add_message(&self, id: &str, text: &str) {
        let (response, index) = {
            let response = &self.state.borrow().response;
            (json!([response["id"], response["agent_reference"]]), response["output"].as_array().map_or(0, Vec::len))
        };
        let part = |text: &str| json!({ "type": "output_text", "text": text, "annotations": [], "logprobs": [] });
        let item = |status: &str, content: Value| {
            json!({
                "type": "message", "id": id, "role": "assistant", "content": content, "status": status,
                "response_id": response[0], "agent_reference": response[1],
            })
        };
        let of_part = |field: &str, value: Value| json!({ "item_id": id, "output_index": index, "content_index": 0, field: value });
        let of_text = |field: &str| json!({ "item_id": id, "output_index": index, "content_index": 0, field: text, "logprobs": [] });
        let whole = item("completed", json!([part(text)]));
        let events = [
            ("output_item.added", json!({ "output_index": index, "item": item("in_progress", json!([])) })),
            ("content_part.added", of_part("part", part(""))),
            ("output_text.delta", of_text("delta")),
            ("output_text.done", of_text("text")),
            ("content_part.done", of_part("part", part(text))),
            ("output_item.done", json!({ "output_index": index, "item": whole })),
        ];
        self.advance(
            |response| response["output"].as_array_mut().into_iter().for_each(|it| it.push(whole.clone())),
            events,
        );
    }

    /// The response as it would be after this end.
    pub(super) fn concluded(&self, end: End, usage: Option<Usage>) -> Value {
        let mut response = self.response();
        let failure = |code: &str, message: &str| ("error", json!({ "code": code, "message": message }));
        if matches!(end, End::Cancelled | End::ShutDown) {
            response["output"] = json!([]);
        }
        let (status, detail) = match end {
            End::Completed => ("completed", Some(("completed_at", now().into()))),
            End::Failed(code, message) => ("failed", Some(failure(code, &message))),
            End::ShutDown => ("failed", Some(failure("server_error", "The agent is shutting down."))),
            End::Cancelled => ("cancelled", None),
        };
        let usage = usage.and_then(|usage| {
            let (input, output) = usage.input_tokens().zip(usage.output_tokens())?;
            Some(json!({
                "input_tokens": input, "output_tokens": output, "total_tokens": input.saturating_add(output),
                "input_tokens_details": { "cached_tokens": usage.cached_tokens() },
                "output_tokens_details": { "reasoning_tokens": usage.reasoning_tokens() },
            }))
        });
        for (field, value) in [("status", status.into())].into_iter().chain(detail).chain(usage.map(|it| ("usage", it)))
        {
            response[field] = value;
        }
        response
    }

    pub(super) fn end(&self, concluded: Value) {
        let name = if concluded["status"] == "completed" { "completed" } else { "failed" };
        let event = (name, json!({ "response": concluded }));
        self.advance(|response| *response = concluded, [event]);
    }

    fn advance<const N: usize>(&self, change: impl FnOnce(&mut Value), events: [(&str, Value); N]) {
        self.state.send_modify(|state| {
            change(&mut state.response);
            for (name, mut data) in events.into_iter().filter(|_| self.is_stream) {
                let name = format!("response.{name}");
                (data["type"], data["sequence_number"]) = (name.clone().into(), state.events.len().into());
                state.events.push(format!("event: {name}\ndata: {data}\n\n").into());
            }
        });
    }

    /// The server-sent events from this number on, and up to the last. A comment fills each silence of `keep_alive`.
    pub(super) fn events(&self, first: usize, keep_alive: Option<Duration>) -> impl Stream<Item = Bytes> + use<> {
        futures_util::stream::unfold((self.state.subscribe(), first), move |(mut state, next)| async move {
            let event = async {
                let known = state.wait_for(|state| state.events.len() > next || state.has_ended()).await;
                known.ok().and_then(|state| state.events.get(next).cloned())
            };
            match timeout(keep_alive.unwrap_or(Duration::MAX), event).await {
                Ok(event) => Some((event?, (state, next + 1))),
                Err(_) => Some((Bytes::from_static(b":\n\n"), (state, next))),
            }
        })
    }
}

impl State {
    fn has_ended(&self) -> bool {
        self.response["status"] != "in_progress"
    }
}
