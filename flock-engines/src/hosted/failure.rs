//! What went wrong with a request, by the body of the response as well as its status.

use std::error::Error;
use std::time::{Duration, SystemTime};

use flock_core::Charge;
use genai::webc;
use reqwest::header::HeaderMap;
use serde_json::{Value, json};

use super::Hosted;
use super::bill::Bill;
use super::reply::Reply;
use crate::LlmError;
use crate::error::excerpt;

/// Groq checks a model's call or JSON itself, and reports a slip as an error of the request.
const FUMBLE_CODES: [&str; 3] = ["tool_use_failed", "json_validate_failed", "output_parse_failed"];
/// So do Ollama and llama.cpp, without a code.
const FUMBLE_MESSAGES: [&str; 2] = ["error parsing tool call", "failed to parse tool call"];

/// An error, and what the request has cost all the same.
pub(super) struct Failure {
    pub(super) error: Box<LlmError>,
    pub(super) bill: Bill,
}

impl Failure {
    pub(super) fn new(error: LlmError, charge: Charge) -> Self {
        Self { error: Box::new(error), bill: charge.into() }
    }

    pub(super) fn into_outcome<T>(self) -> (Result<T, LlmError>, Bill) {
        (Err(*self.error), self.bill)
    }
}

/// OpenRouter may put it into a choice, and Gemini into a list.
pub(super) fn error_in(body: &Value) -> Option<&Value> {
    ["/error", "/choices/0/error", "/0/error"].iter().find_map(|at| body.pointer(at).filter(|it| !it.is_null()))
}

impl Hosted {
    /// genai's own messages quote the whole request and response, so none of those is passed on.
    pub(super) fn failed(&self, error: genai::Error) -> Result<Reply, Failure> {
        match error {
            genai::Error::WebModelCall { webc_error, .. } => match webc_error {
                webc::Error::ResponseFailedStatus { status, body, headers } => {
                    self.rejected(status.as_u16(), &body, retry_after(&headers))
                }
                webc::Error::ResponseFailedNotJson { body, .. }
                | webc::Error::ResponseFailedInvalidJson { body, .. } => self.rejected(200, &body, None),
                webc::Error::Reqwest(error) => Err(self.broken(error.into())),
                other => Err(self.broken(other.into())),
            },
            genai::Error::WebStream { error, .. } => {
                error.downcast().map_or_else(|other| Err(self.broken(other)), |inner| self.failed(*inner))
            }
            genai::Error::HttpError { status, body, headers, .. } => {
                self.rejected(status.as_u16(), &body, retry_after(&headers))
            }
            genai::Error::ChatResponse { body, .. } => self.rejected(200, &body.to_string(), None),
            genai::Error::StreamParse { serde_error, .. } => Err(self.broken(serde_error.into())),
            other => Err(Failure::new(LlmError::config(&self.name, self.quote(&other.to_string())), Charge::Nothing)),
        }
    }

    /// An error, unless it only says that the model fumbled.
    pub(super) fn rejected(&self, status: u16, body: &str, retry_after: Option<Duration>) -> Result<Reply, Failure> {
        let json = serde_json::from_str::<Value>(body).unwrap_or_default();
        let error = error_in(&json).unwrap_or(&Value::Null);
        let message = error.as_str().or(error["message"].as_str()).unwrap_or_default();
        if FUMBLE_CODES.iter().any(|code| error["code"] == *code)
            || FUMBLE_MESSAGES.iter().any(|sign| message.to_lowercase().contains(sign))
        {
            let text = error["failed_generation"].as_str().unwrap_or_default().to_owned();
            return Ok(Reply { text, fumble: Some(message.to_owned()), ..Reply::default() });
        }
        Err(Failure::new(self.http(status, body, retry_after), Charge::Nothing))
    }

    pub(super) fn broken(&self, error: Box<dyn Error + Send + Sync>) -> Failure {
        let (never_arrived, error): (_, Box<dyn Error>) = match error.downcast::<reqwest::Error>() {
            Ok(error) => (error.is_connect(), error.without_url().into()),
            Err(other) => (false, other),
        };
        let root_cause = std::iter::successors(Some(&*error), |error| (*error).source()).last().unwrap_or(&*error);
        let charge = if never_arrived { Charge::Nothing } else { Charge::Unknown };
        Failure::new(self.unreachable(&root_cause.to_string()), charge)
    }

    pub(super) fn refused(&self, reason: &str) -> LlmError {
        LlmError::Refused { model: self.name.clone(), reason: self.quote(reason) }
    }

    pub(super) fn http(&self, status: u16, body: &str, retry_after: Option<Duration>) -> LlmError {
        let json = serde_json::from_str::<Value>(body).ok();
        let error = json.as_ref().and_then(error_in).unwrap_or(&Value::Null);
        // Azure's filter stops a prompt with status 400.
        if error["code"] == "content_filter" {
            return self.refused(error["message"].as_str().unwrap_or("content_filter"));
        }
        // Written anew, so that no escape hides a key from the redaction.
        let quoted = match &json {
            Some(_) if status == 200 && !error.is_null() => json!({ "error": error }).to_string(),
            Some(json) => json.to_string(),
            None => body.to_owned(),
        };
        LlmError::Http {
            model: self.name.clone(),
            status: if status == 200 { status_of(error).unwrap_or(status) } else { status },
            body: self.quote(&quoted),
            retry_after: retry_after.or_else(|| retry_delay(error)),
            is_out_of_quota: body.contains("insufficient_quota") || is_daily_quota(error),
            key_source: self.settings.key_source,
        }
    }

    pub(super) fn unreachable(&self, reason: &str) -> LlmError {
        LlmError::Connection { model: self.name.clone(), server: self.settings.server(), reason: self.quote(reason) }
    }

    /// Redacts first, so that the cut cannot leave half a key.
    pub(super) fn quote(&self, text: &str) -> String {
        excerpt(&self.redact(text))
    }
}

/// The status of an error that came after the provider had sent 200.
fn status_of(error: &Value) -> Option<u16> {
    let status = |word: &Value| match word.as_str() {
        Some("rate_limit_error" | "rate_limit_exceeded") => Some(429),
        Some("api_error" | "server_error") => Some(500),
        Some("overloaded_error") => Some(529),
        Some(other) => other.parse().ok(),
        None => word.as_u64()?.try_into().ok(),
    };
    [&error["code"], &error["type"]].into_iter().filter_map(status).find(|status| (400..600).contains(status))
}

/// Google's APIs say more about an error in a list of details.
fn details(error: &Value) -> impl Iterator<Item = &Value> {
    error["details"].as_array().into_iter().flatten()
}

fn retry_delay(error: &Value) -> Option<Duration> {
    let seconds = details(error).find_map(|detail| detail["retryDelay"].as_str()?.strip_suffix('s')?.parse().ok())?;
    Duration::try_from_secs_f64(seconds).ok()
}

fn is_daily_quota(error: &Value) -> bool {
    let mut violations = details(error).filter_map(|detail| detail["violations"].as_array()).flatten();
    violations.any(|violation| violation["quotaId"].as_str().is_some_and(|id| id.contains("PerDay")))
}

/// OpenAI and Azure send milliseconds in a header of their own, and HTTP allows seconds or a date.
pub(super) fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let number =
        |name: &str, seconds: f64| Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? * seconds).ok();
    let date = || httpdate::parse_http_date(header("retry-after")?).ok()?.duration_since(SystemTime::now()).ok();
    number("retry-after-ms", 0.001).or_else(|| number("retry-after", 1.0)).or_else(date)
}
