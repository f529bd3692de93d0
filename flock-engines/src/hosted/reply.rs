//! What a provider's reply means, whatever its format.

use flock_core::Charge;
use genai::chat::StopReason;
use serde_json::Value;

use super::Hosted;
use super::bill::Bill;
use super::failure::{Failure, error_in};
use super::plan::Plan;
use crate::LlmError;
use crate::chat::{Chat, Completion, ToolCall};
use crate::trace::CallTrace;

/// Reasons to stop that genai does not know, in lower case.
const CUT_OFF: [&str; 1] = ["max_output_tokens"];
const FILTERED: [&str; 4] = ["content_filtered", "guardrail_intervened", "sensitive", "model_armor"];
const FUMBLED: [&str; 6] = [
    "malformed_function_call",
    "malformed_tool_use",
    "malformed_model_output",
    "malformed_response",
    "unexpected_tool_call",
    "too_many_tool_calls",
];
const BROKEN: [&str; 3] = ["error", "network_error", "insufficient_system_resource"];

/// A whole reply, streamed or not.
#[derive(Default)]
pub(super) struct Reply {
    pub(super) text: String,
    pub(super) reasoning: String,
    /// What the model has said on its way to `text`. Only a span keeps it.
    pub(super) commentary: String,
    pub(super) calls: Vec<ToolCall>,
    /// For [`Completion::verbatim`].
    pub(super) verbatim: Value,
    /// In the provider's own word.
    pub(super) stop_reason: Option<String>,
    pub(super) refusal: Option<String>,
    /// What the provider says of a call that it could not read.
    pub(super) fumble: Option<String>,
    pub(super) bill: Bill,
}

impl Reply {
    fn stopped_for(&self, reasons: &[&str]) -> bool {
        self.stop_reason.as_ref().is_some_and(|own| reasons.iter().any(|reason| own.eq_ignore_ascii_case(reason)))
    }

    fn is_blank(&self) -> bool {
        self.text.is_empty() && self.calls.is_empty()
    }

    /// Tells a span the parts that it has. For the others, what a stream has brought in pieces stays.
    pub(super) fn tell(&self, trace: &CallTrace) {
        trace.hear(|heard| {
            for (known, own) in [(&mut heard.text, &self.text), (&mut heard.reasoning, &self.reasoning)] {
                if !own.is_empty() {
                    known.clone_from(own);
                }
            }
            // A stream has brought both as one text.
            if !self.commentary.is_empty() {
                (heard.commentary, heard.text) = (self.commentary.clone(), self.text.clone());
            }
            if !self.calls.is_empty() {
                heard.calls.clone_from(&self.calls);
            }
            heard.refusal = self.refusal.clone().or(heard.refusal.take());
            heard.stop_reason.clone_from(&self.stop_reason);
        });
    }
}

impl Hosted {
    /// The reply, unless the `body` from which it was read has an error in the place of one.
    pub(super) fn unless_failed(&self, reply: Reply, body: &Value, trace: &CallTrace) -> Result<Reply, Failure> {
        let is_no_reply = reply.stop_reason.is_none() && reply.is_blank();
        let has_failed = error_in(body).is_some() || is_no_reply || reply.stopped_for(&BROKEN);
        if !has_failed || reply.refusal.is_some() || reply.stopped_for(&FUMBLED) {
            return Ok(reply);
        }
        reply.tell(trace);
        let status = if error_in(body).is_none() && reply.stopped_for(&BROKEN) { 502 } else { 200 };
        let bill = if reply.is_blank() && !reply.bill.is_counted() { Charge::Nothing.into() } else { reply.bill };
        self.rejected(status, &body.to_string(), None).map_err(|failure| Failure { bill, ..failure })
    }

    pub(super) fn completion(&self, reply: Reply, chat: &Chat, plan: &Plan) -> Result<Completion, LlmError> {
        let model = self.name.clone();
        let stop_reason = reply.stop_reason.clone().map(StopReason::from);
        let word = stop_reason.as_ref().map_or("", StopReason::raw);
        if let Some(reason) = &reply.refusal {
            return Err(self.refused(reason));
        }
        if matches!(stop_reason, Some(StopReason::ContentFilter(_))) || reply.stopped_for(&FILTERED) {
            return Err(self.refused(&format!("{word} {}", reply.text)));
        }
        if let Some((counted, sent)) = reply.bill.shortfall(chat) {
            return Err(LlmError::PromptCut { model, counted, sent });
        }
        if matches!(stop_reason, Some(StopReason::MaxTokens(_))) || reply.stopped_for(&CUT_OFF) {
            let (limit, partial_reply) = (plan.options.max_tokens, self.redact(&reply.text));
            let (input_tokens, output_tokens) = reply.bill.tokens().unzip();
            return Err(LlmError::CutOff { model, limit, partial_reply, input_tokens, output_tokens });
        }
        let lost_its_calls = matches!(stop_reason, Some(StopReason::ToolCall(_))) && reply.is_blank();
        let fumble = match &reply.fumble {
            Some(reason) => Some(reason.as_str()),
            None => (lost_its_calls || reply.stopped_for(&FUMBLED)).then_some(word),
        };
        let fumble = fumble.map(|reason| format!("the provider could not read it: {}", self.quote(reason)));
        let Reply { mut text, mut reasoning, calls, verbatim, .. } = reply;
        // LM Studio and vLLM hold a model to the schema from its first token, and then take the answer for reasoning.
        let is_held = chat.output.is_some() || chat.wants_json;
        if is_held && text.trim().is_empty() && serde_json::from_str::<Value>(&reasoning).is_ok() {
            text = std::mem::take(&mut reasoning);
        }
        // Only this request knows its token, so nobody later could redact it.
        let text = if self.token_source.is_some() { self.settings.redact_keys(&text) } else { text };
        let reasoning = Some(self.settings.redact_keys(reasoning.trim())).filter(|text| !text.is_empty());
        Ok(Completion { text, reasoning, calls, verbatim, fumble, trace: CallTrace::default() })
    }
}
