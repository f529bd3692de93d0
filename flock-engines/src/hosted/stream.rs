//! Reads a reply while the model writes it.

use std::collections::HashMap;
use std::sync::mpsc;

use flock_core::Charge;
use futures_util::StreamExt;
use genai::ServiceTarget;
use genai::chat::{ChatOptions, ChatRequest, ChatStreamEvent};
use serde_json::{Value, json};

use super::Hosted;
use super::failure::{Failure, error_in};
use super::reply::Reply;
use super::wire::through_genai::Parsed;
use super::wire::{Wire, responses};
use crate::chat::ToolCall;
use crate::trace::CallTrace;

/// The body that the frames of a stream add up to. If the stream breaks or is given up, its span gets what has come.
pub(super) struct Frames<'a> {
    wire: Wire,
    pub(super) body: Value,
    trace: &'a CallTrace,
}

impl<'a> Frames<'a> {
    pub(super) fn new(wire: Wire, trace: &'a CallTrace) -> Self {
        Self { wire, body: json!({}), trace }
    }

    /// Gives any new text that genai is not relied on for.
    pub(super) fn add(&mut self, frame: Value) -> Option<String> {
        if self.wire == Wire::Responses {
            self.trace.hear(|heard| responses::overhear(heard, &frame));
        }
        self.wire.add_frame(&mut self.body, frame)
    }

    pub(super) fn into_body(mut self) -> Value {
        self.tell();
        self.body.take()
    }

    fn tell(&self) {
        // Of this format the span has every piece, and the body only the items that are whole.
        if self.trace.is_on() && !self.body.is_null() && self.wire != Wire::Responses {
            self.wire.read(&self.body, Parsed::default()).tell(self.trace);
        }
    }
}

impl Drop for Frames<'_> {
    fn drop(&mut self) {
        self.tell();
    }
}

impl Hosted {
    /// genai carries the stream. Where it loses parts of the frames, they are put together here as well.
    pub(super) async fn stream(
        &self,
        (target, chat, options): (ServiceTarget, ChatRequest, ChatOptions),
        wire: Wire,
        mut emit: impl FnMut(&str),
        trace: &CallTrace,
    ) -> Result<Reply, Failure> {
        let (sender, frames) = mpsc::channel::<Value>();
        let is_parsed = wire.is_read_by_genai();
        let options = options.with_capture_usage(true).with_capture_content(is_parsed);
        let options = options.with_capture_reasoning_content(is_parsed).with_capture_tool_calls(is_parsed);
        let options = options.with_raw_frame_fn(move |_, frame| _ = frame.json().map(|json| sender.send(json)));
        let mut stream = match self.client.exec_chat_stream(target, chat, Some(&options)).await {
            Ok(response) => response.stream,
            Err(error) => return self.failed(error),
        };
        let (mut so_far, mut written_arguments) = (Frames::new(wire, trace), HashMap::new());
        let end = loop {
            let event = stream.next().await;
            frames.try_iter().filter_map(|frame| so_far.add(frame)).for_each(|text| emit(&text));
            match event {
                Some(Ok(ChatStreamEvent::Chunk(chunk))) if is_parsed => emit(&chunk.content),
                Some(Ok(ChatStreamEvent::ReasoningChunk(chunk))) if wire != Wire::Responses => {
                    trace.hear(|heard| heard.reasoning.push_str(&chunk.content));
                }
                Some(Ok(ChatStreamEvent::ToolCallChunk(chunk))) if is_parsed => {
                    let genai::chat::ToolCall { call_id: id, fn_name: name, fn_arguments: arguments, .. } =
                        chunk.tool_call;
                    // Each chunk has all of its call so far.
                    trace.hear(|heard| {
                        heard.calls.pop_if(|last| last.id == id);
                        heard.calls.push(ToolCall { id: id.clone(), name, arguments: arguments.clone() });
                    });
                    if wire == Wire::Bedrock {
                        written_arguments.insert(id, arguments);
                    }
                }
                Some(Ok(ChatStreamEvent::End(end))) => break Ok(Some(end)),
                // genai takes `"error": null` for an error.
                Some(Err(genai::Error::ChatResponse { body: Value::Null, .. })) if wire == Wire::ChatCompletions => {}
                Some(Ok(_)) => {}
                Some(Err(error)) => break Err(error),
                None => break Ok(None),
            }
        };
        // Of the ends that genai reports, only this one is known to have come from the server.
        let has_done = wire == Wire::ChatCompletions && matches!(end, Ok(Some(_)));
        let (parsed, error) = match end {
            Ok(end) => (end.map(Parsed::from).unwrap_or_default(), None),
            Err(error) => (Parsed::default(), Some(error)),
        };
        let body = so_far.into_body();
        let mut reply = wire.read(&body, parsed);
        // For Bedrock, genai puts `{}` in the place of arguments that are not JSON, and the tool would run with none.
        let is_broken =
            |written: &Value| written.as_str().is_some_and(|it| !it.is_empty() && it.parse::<Value>().is_err());
        for call in &mut reply.calls {
            if let Some(written) = written_arguments.remove(&call.id).filter(is_broken) {
                call.arguments = written;
            }
        }
        match error {
            _ if has_done || reply.stop_reason.is_some() || reply.refusal.is_some() || error_in(&body).is_some() => {
                self.unless_failed(reply, &body, trace)
            }
            Some(error) => self.failed(error),
            None => Err(self.broke_off()),
        }
    }

    pub(super) fn broke_off(&self) -> Failure {
        Failure::new(self.unreachable("the stream broke off"), Charge::Unknown)
    }
}
