//! Reads a reply while the model writes it.

use std::sync::mpsc;

use flock_core::EngineRequest;
use futures_util::StreamExt;
use genai::ServiceTarget;
use genai::chat::{ChatOptions, ChatRequest, ChatStreamEvent};
use serde_json::{Value, json};

use super::Hosted;
use super::outcome::Response;

/// Where a frame holds what genai does not pass on: OpenAI's refusal, Gemini's, and an error.
const REFUSAL: &str = "/choices/0/delta/refusal";
const NOTABLE: [&str; 2] = ["/promptFeedback/blockReason", "/error"];

impl Hosted {
    /// `None` if the stream broke off before its end.
    pub(super) async fn stream(
        &self,
        (target, chat, options): (ServiceTarget, ChatRequest, ChatOptions),
        request: &EngineRequest,
    ) -> genai::Result<Option<Response>> {
        let (sender, frames) = mpsc::channel::<Value>();
        let options = options.with_capture_usage(true).with_capture_content(true).with_capture_reasoning_content(true);
        let options = options.with_raw_frame_fn(move |_, frame| {
            let is_set = |json: &Value, at: &str| json.pointer(at).is_some_and(|value| !value.is_null());
            if let Some(json) =
                frame.json().filter(|json| is_set(json, REFUSAL) || NOTABLE.iter().any(|at| is_set(json, at)))
            {
                _ = sender.send(json);
            }
        });
        let mut stream = self.client.exec_chat_stream(target, chat, Some(&options)).await?.stream;
        while let Some(event) = stream.next().await.transpose()? {
            match event {
                ChatStreamEvent::Chunk(chunk) => request.emit_token(&self.redact(&chunk.content)),
                ChatStreamEvent::End(end) => {
                    let frames: Vec<_> = frames.try_iter().collect();
                    let refusal: String = frames.iter().filter_map(|frame| frame.pointer(REFUSAL)?.as_str()).collect();
                    let refusal =
                        (!refusal.is_empty()).then(|| json!({ "choices": [{ "message": { "refusal": refusal } }] }));
                    return Ok(Some(Response {
                        content: end.captured_content.unwrap_or_default(),
                        reasoning: end.captured_reasoning_content,
                        stop_reason: end.captured_stop_reason,
                        usage: end.captured_usage.unwrap_or_default(),
                        body: refusal.or(frames.into_iter().next_back()).unwrap_or_default(),
                    }));
                }
                _ => {}
            }
        }
        Ok(None)
    }
}
