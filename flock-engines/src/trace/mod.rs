//! What the span of a model call says was `asked` and `heard`, as the `messages` of OpenTelemetry's GenAI conventions.

mod asked;
mod heard;
pub(crate) mod messages;

use std::sync::Arc;

use flock_core::ModelCall;
use flock_core::unstable::trace::{OpenSpan, span_of};
use parking_lot::Mutex;
use serde_json::json;

pub(crate) use self::asked::Asked;
pub(crate) use self::heard::Heard;
use crate::LlmError;

/// The span of one request, if tracing is on. It is recorded when the last clone is dropped, which for a reply is once
/// it has been judged.
#[derive(Clone, Default)]
pub(crate) struct CallTrace {
    span: Option<OpenSpan>,
    /// `None` unless payloads are kept.
    heard: Option<Arc<Mutex<Heard>>>,
}

impl CallTrace {
    pub(crate) fn of(call: &ModelCall) -> Self {
        let Some(span) = span_of(call) else { return Self::default() };
        span.expect_outcome();
        let heard = span.keeps_payloads().then(Arc::<Mutex<Heard>>::default);
        if let Some(heard) = heard.clone() {
            span.follow_reply(move || heard.lock().to_messages());
        }
        Self { span: Some(span), heard }
    }

    /// False for a reply from a journal too.
    pub(crate) fn is_on(&self) -> bool {
        self.span.is_some()
    }

    /// One that can only [`hear`](Self::hear).
    #[cfg(feature = "local")]
    pub(crate) fn without_span(&self) -> Self {
        Self { span: None, heard: self.heard.clone() }
    }

    #[cfg(feature = "hosted")]
    pub(crate) fn conceal(&self, secrets: impl Iterator<Item = String>) {
        if let Some(span) = &self.span {
            secrets.for_each(|secret| span.conceal(&secret));
        }
    }

    /// Notes some of what has come back. `note` is called only if payloads are kept.
    pub(crate) fn hear(&self, note: impl FnOnce(&mut Heard)) {
        if let Some(heard) = &self.heard {
            note(&mut heard.lock());
        }
    }

    /// The model has finished, for one of OpenTelemetry's reasons.
    pub(crate) fn succeed(&self, finish_reason: &'static str) {
        self.finish(finish_reason);
        self.span.iter().for_each(OpenSpan::succeed);
    }

    pub(crate) fn fail(&self, error: &LlmError) {
        let Some(span) = &self.span else { return };
        let (kind, finish_reason) = match error {
            LlmError::Http { status, .. } => (&*status.to_string(), "error"),
            LlmError::Timeout { .. } => ("timeout", "error"),
            LlmError::Connection { .. } => ("connection", "error"),
            LlmError::CutOff { .. } => ("cut_off", "length"),
            LlmError::PromptCut { .. } => ("prompt_cut", "error"),
            LlmError::Refused { .. } => ("refused", "content_filter"),
            LlmError::InvalidReply { fault, .. } => {
                self.finish("stop");
                return self.reject(fault);
            }
            _ => ("error", "error"),
        };
        self.finish(finish_reason);
        span.fail(kind, error);
    }

    /// The reply is whole, and cannot be used.
    pub(crate) fn reject(&self, fault: &str) {
        self.span.iter().for_each(|span| span.fail("rejected", fault));
    }

    fn finish(&self, reason: &'static str) {
        self.hear(|heard| heard.finish_reason = Some(reason));
        self.span.iter().for_each(|span| span.set("gen_ai.response.finish_reasons", json!([reason])));
    }
}
