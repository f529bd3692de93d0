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
use super::wire::Wire;
use super::wire::through_genai::Parsed;

impl Hosted {
    /// genai carries the stream. Where it loses parts of the frames, they are put together here as well.
    pub(super) async fn stream(
        &self,
        (target, chat, options): (ServiceTarget, ChatRequest, ChatOptions),
        wire: Wire,
        mut emit: impl FnMut(&str),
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
        let (mut body, mut written_arguments) = (json!({}), HashMap::new());
        let end = loop {
            let event = stream.next().await;
            frames.try_iter().filter_map(|frame| wire.add_frame(&mut body, frame)).for_each(|text| emit(&text));
            match event {
                Some(Ok(ChatStreamEvent::Chunk(chunk))) if is_parsed => emit(&chunk.content),
                Some(Ok(ChatStreamEvent::ToolCallChunk(chunk))) if wire == Wire::Bedrock => {
                    written_arguments.insert(chunk.tool_call.call_id, chunk.tool_call.fn_arguments);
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
                self.unless_failed(reply, &body)
            }
            Some(error) => self.failed(error),
            None => Err(self.broke_off()),
        }
    }

    pub(super) fn broke_off(&self) -> Failure {
        Failure::new(self.unreachable("the stream broke off"), Charge::Unknown)
    }
}
