//! What a provider's response means.

use std::error::Error;

use genai::chat::{ChatResponse, StopReason};
use genai::webc;
use serde_json::Value;

use super::Hosted;
use crate::LlmError;
use crate::chat::{Chat, Completion};
use crate::error::excerpt;

/// Where OpenAI and Gemini report a refusal that genai does not pass on.
const REFUSALS: [&str; 2] = ["/choices/0/message/refusal", "/promptFeedback/blockReason"];

impl Hosted {
    pub(super) fn completion(&self, response: ChatResponse, chat: &Chat) -> Result<Completion, LlmError> {
        let text = response.content.texts().concat();
        let body = response.captured_raw_body.unwrap_or_default();
        if let Some(refusal) = self.refusal(&body) {
            return Err(refusal);
        }
        let has_error = ["/error", "/choices/0/error"].iter().any(|at| body.pointer(at).is_some_and(|e| !e.is_null()));
        match response.stop_reason {
            Some(StopReason::MaxTokens(_)) => Err(LlmError::CutOff {
                model: self.name.clone(),
                limit: chat.options.max_tokens,
                partial_reply: self.redact(&text),
            }),
            Some(StopReason::ContentFilter(reason)) => Err(self.refused(&format!("{reason} {text}"))),
            reason if has_error || reason.is_none() && text.is_empty() => Err(self.http(200, &body.to_string())),
            _ => Ok(Completion { text }),
        }
    }

    /// genai's own messages quote the whole request and response, so none of those is passed on.
    pub(super) fn failure(&self, error: genai::Error) -> LlmError {
        match error {
            genai::Error::WebModelCall { webc_error, .. } => match webc_error {
                webc::Error::ResponseFailedStatus { status, body, .. } => self.http(status.as_u16(), &body),
                webc::Error::ResponseFailedNotJson { body, .. }
                | webc::Error::ResponseFailedInvalidJson { body, .. } => self.http(200, &body),
                webc::Error::Reqwest(error) => self.unreachable(&error.without_url()),
                other => self.unreachable(&other),
            },
            genai::Error::ChatResponseGeneration { response_body, .. } => {
                self.refusal(&response_body).unwrap_or_else(|| self.http(200, &response_body.to_string()))
            }
            other => LlmError::config(&self.name, self.quote(&other.to_string())),
        }
    }

    fn refusal(&self, body: &Value) -> Option<LlmError> {
        let reason = REFUSALS.iter().find_map(|at| body.pointer(at)?.as_str().filter(|reason| !reason.is_empty()))?;
        Some(self.refused(reason))
    }

    fn refused(&self, reason: &str) -> LlmError {
        LlmError::Refused { model: self.name.clone(), reason: self.quote(reason) }
    }

    fn http(&self, status: u16, body: &str) -> LlmError {
        let json = serde_json::from_str::<Value>(body).ok();
        // Azure's filter stops a prompt with status 400.
        if let Some(error) = json.as_ref().map(|json| &json["error"]).filter(|it| it["code"] == "content_filter") {
            return self.refused(error["message"].as_str().unwrap_or("content_filter"));
        }
        // Written anew, so that no escape hides a key from the redaction.
        let body = self.quote(&json.map_or_else(|| body.to_owned(), |json| json.to_string()));
        LlmError::Http { model: self.name.clone(), status, body, key_source: self.settings.key_source }
    }

    fn unreachable(&self, error: &(dyn Error + 'static)) -> LlmError {
        let root_cause = std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error);
        let reason = self.quote(&root_cause.to_string());
        LlmError::Connection { model: self.name.clone(), server: self.settings.server(), reason }
    }

    /// Redacts first, so that the cut cannot leave half a key.
    fn quote(&self, text: &str) -> String {
        excerpt(&self.redact(text))
    }
}
