//! What a provider's response means.

use std::error::Error;
use std::time::{Duration, SystemTime};

use flock_core::Charge;
use genai::chat::{ChatResponse, MessageContent, StopReason, Usage};
use genai::webc;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::Hosted;
use crate::LlmError;
use crate::chat::{Chat, Completion, ToolCall};
use crate::error::excerpt;

/// Where OpenAI and Gemini report a refusal that genai does not pass on.
const REFUSALS: [&str; 2] = ["/choices/0/message/refusal", "/promptFeedback/blockReason"];

/// A whole response, streamed or not.
#[derive(Default)]
pub(super) struct Response {
    pub(super) content: MessageContent,
    pub(super) reasoning: Option<String>,
    pub(super) stop_reason: Option<StopReason>,
    pub(super) usage: Usage,
    pub(super) body: Value,
}

impl From<ChatResponse> for Response {
    fn from(response: ChatResponse) -> Self {
        let ChatResponse { content, reasoning_content, stop_reason, usage, captured_raw_body, .. } = response;
        Self { content, reasoning: reasoning_content, stop_reason, usage, body: captured_raw_body.unwrap_or_default() }
    }
}

impl Response {
    /// genai gives up on a tool call whose arguments are not JSON, of which the model should rather be told.
    fn with_broken_calls(body: Value) -> Self {
        let stop_reason =
            body.pointer("/choices/0/finish_reason").and_then(Value::as_str).map(|it| it.to_owned().into());
        let usage = serde_json::from_value(body["usage"].clone()).unwrap_or_default();
        Self { stop_reason, usage, body, ..Self::default() }
    }

    fn charge(&self) -> Charge {
        let count = |tokens: Option<i32>| u64::try_from(tokens?).ok();
        // genai writes 0 for some providers that sent nothing, and no prompt is that short.
        match count(self.usage.prompt_tokens).zip(count(self.usage.completion_tokens)) {
            Some((input @ 1.., output)) => Charge::Tokens { input, output },
            _ => Charge::Unknown,
        }
    }

    /// The calls, and the reply as it must go back.
    fn tool_calls(&self) -> (Vec<ToolCall>, Value) {
        let Some(written) = openai_calls(&self.body) else {
            let calls = self.content.tool_calls().into_iter().cloned();
            let calls =
                calls.map(|call| ToolCall { id: call.call_id, name: call.fn_name, arguments: call.fn_arguments });
            return (calls.collect(), serde_json::to_value(&self.content).unwrap_or_default());
        };
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let calls = written.iter().map(|call| {
            let arguments = match &call["function"]["arguments"] {
                Value::String(json) if json.trim().is_empty() => Value::Null,
                Value::String(json) => serde_json::from_str(json).unwrap_or_else(|_| json.as_str().into()),
                other => other.clone(),
            };
            ToolCall { id: text(&call["id"]), name: text(&call["function"]["name"]), arguments }
        });
        let mut message = self.body["choices"][0]["message"].clone();
        message["role"] = "assistant".into();
        (calls.collect(), message)
    }
}

fn openai_calls(body: &Value) -> Option<&Vec<Value>> {
    body.pointer("/choices/0/message/tool_calls")?.as_array().filter(|calls| !calls.is_empty())
}

impl Hosted {
    pub(super) fn outcome(
        &self,
        response: genai::Result<Option<Response>>,
        chat: &Chat,
    ) -> (Result<Completion, LlmError>, Charge) {
        let response = match response {
            Ok(Some(response)) => response,
            Ok(None) => return (Err(self.unreachable("the stream broke off")), Charge::Unknown),
            Err(genai::Error::ChatResponseGeneration { response_body, .. })
                if openai_calls(&response_body).is_some() =>
            {
                Response::with_broken_calls(*response_body)
            }
            Err(error) => {
                let (error, charge) = self.failure(error);
                return (Err(error), charge);
            }
        };
        let (charge, outcome) = (response.charge(), self.completion(response, chat));
        let did_no_work = charge == Charge::Unknown && matches!(outcome, Err(LlmError::Http { .. }));
        (outcome, if did_no_work { Charge::Nothing } else { charge })
    }

    fn completion(&self, response: Response, chat: &Chat) -> Result<Completion, LlmError> {
        let (text, (calls, verbatim)) = (response.content.texts().concat(), response.tool_calls());
        let Response { body, reasoning, stop_reason, .. } = response;
        if let Some(refusal) = self.refusal(&body) {
            return Err(refusal);
        }
        let has_error = ["/error", "/choices/0/error"].iter().any(|at| body.pointer(at).is_some_and(|e| !e.is_null()));
        match stop_reason {
            Some(StopReason::MaxTokens(_)) => Err(LlmError::CutOff {
                model: self.name.clone(),
                limit: chat.options.max_tokens,
                partial_reply: self.redact(&text),
            }),
            Some(StopReason::ContentFilter(reason)) => Err(self.refused(&format!("{reason} {text}"))),
            reason if has_error || reason.is_none() && text.is_empty() && calls.is_empty() => {
                Err(self.http(200, &body.to_string(), None))
            }
            // Only this request knows its token, so nobody later could redact it.
            _ if self.token_source.is_some() => Ok(Completion { text: self.redact(&text), reasoning, calls, verbatim }),
            _ => Ok(Completion { text, reasoning, calls, verbatim }),
        }
    }

    /// genai's own messages quote the whole request and response, so none of those is passed on.
    fn failure(&self, error: genai::Error) -> (LlmError, Charge) {
        let error = match error {
            genai::Error::WebModelCall { webc_error, .. } => match webc_error {
                webc::Error::ResponseFailedStatus { status, body, headers } => {
                    self.http(status.as_u16(), &body, retry_after(&headers))
                }
                webc::Error::ResponseFailedNotJson { body, .. }
                | webc::Error::ResponseFailedInvalidJson { body, .. } => self.http(200, &body, None),
                webc::Error::Reqwest(error) => return self.broken(error.into()),
                other => return self.broken(other.into()),
            },
            genai::Error::WebStream { error, .. } => {
                return error.downcast().map_or_else(|other| self.broken(other), |inner| self.failure(*inner));
            }
            genai::Error::HttpError { status, body, headers, .. } => {
                self.http(status.as_u16(), &body, retry_after(&headers))
            }
            genai::Error::ChatResponseGeneration { response_body, .. } => {
                self.refusal(&response_body).unwrap_or_else(|| self.http(200, &response_body.to_string(), None))
            }
            genai::Error::ChatResponse { body, .. } => {
                self.refusal(&body).unwrap_or_else(|| self.http(200, &body.to_string(), None))
            }
            genai::Error::StreamParse { serde_error, .. } => return self.broken(serde_error.into()),
            other => LlmError::config(&self.name, self.quote(&other.to_string())),
        };
        (error, Charge::Nothing)
    }

    pub(super) fn broken(&self, error: Box<dyn Error + Send + Sync>) -> (LlmError, Charge) {
        let (never_arrived, error): (_, Box<dyn Error>) = match error.downcast::<reqwest::Error>() {
            Ok(error) => (error.is_connect(), error.without_url().into()),
            Err(other) => (false, other),
        };
        let root_cause = std::iter::successors(Some(&*error), |error| (*error).source()).last().unwrap_or(&*error);
        (self.unreachable(&root_cause.to_string()), if never_arrived { Charge::Nothing } else { Charge::Unknown })
    }

    fn refusal(&self, body: &Value) -> Option<LlmError> {
        let reason = REFUSALS.iter().find_map(|at| body.pointer(at)?.as_str().filter(|reason| !reason.is_empty()))?;
        Some(self.refused(reason))
    }

    fn refused(&self, reason: &str) -> LlmError {
        LlmError::Refused { model: self.name.clone(), reason: self.quote(reason) }
    }

    pub(super) fn http(&self, status: u16, body: &str, retry_after: Option<Duration>) -> LlmError {
        let json = serde_json::from_str::<Value>(body).ok();
        // Azure's filter stops a prompt with status 400.
        if let Some(error) = json.as_ref().map(|json| &json["error"]).filter(|it| it["code"] == "content_filter") {
            return self.refused(error["message"].as_str().unwrap_or("content_filter"));
        }
        // Written anew, so that no escape hides a key from the redaction.
        let body = self.quote(&json.map_or_else(|| body.to_owned(), |json| json.to_string()));
        LlmError::Http { model: self.name.clone(), status, body, retry_after, key_source: self.settings.key_source }
    }

    fn unreachable(&self, reason: &str) -> LlmError {
        LlmError::Connection { model: self.name.clone(), server: self.settings.server(), reason: self.quote(reason) }
    }

    /// Redacts first, so that the cut cannot leave half a key.
    pub(super) fn quote(&self, text: &str) -> String {
        excerpt(&self.redact(text))
    }
}

/// OpenAI and Azure send milliseconds in a header of their own, and HTTP allows seconds or a date.
pub(super) fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let number =
        |name: &str, seconds: f64| Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? * seconds).ok();
    let date = || httpdate::parse_http_date(header("retry-after")?).ok()?.duration_since(SystemTime::now()).ok();
    number("retry-after-ms", 0.001).or_else(|| number("retry-after", 1.0)).or_else(date)
}
