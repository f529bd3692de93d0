//! Requests that go without genai. It has no adapter for decisions, and its one for Ollama drops what matters.

use std::borrow::Cow;
use std::time::Duration;

use flock_core::{BoxError, Charge, EngineRequest, Image};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Response, StatusCode, Url};
use serde_json::Value;

use super::Hosted;
use super::bill::Bill;
use super::failure::{Failure, retry_after};
use super::plan;
use super::request::merge;
use crate::LlmError;
use crate::options::Options;
use crate::trace::CallTrace;

pub(super) const MAX_REPLY_MEGABYTES: usize = 8;
const LONGEST_CODE: usize = 64;

pub(crate) struct Post {
    /// After the root of the provider's API.
    pub(crate) endpoint: &'static str,
    pub(crate) body: String,
    /// Those in the body.
    pub(crate) images: Vec<Image>,
    /// About how many tokens the model will read and write.
    pub(crate) estimate: (u64, u64),
}

impl Hosted {
    /// `read` gets the reply's `answers`, and may say what is wrong with them. Their text comes back too.
    pub(crate) async fn post<'a, T>(
        &'a self,
        post: &Post,
        request: &EngineRequest,
        timeout: Option<Duration>,
        read: impl Fn(&Value) -> Result<T, String>,
    ) -> Result<(T, String), BoxError> {
        let read = &|answers: &Value| Ok((read(answers)?, answers.to_string()));
        let send = |model: Cow<'a, Self>, trace: CallTrace| async move {
            match model.exchange(post).await {
                Ok(reply) => {
                    trace.hear(|heard| heard.text = reply["answers"].to_string());
                    trace.succeed("stop");
                    (read(&reply["answers"]).map_err(|fault| model.invalid(fault)), Bill::read(&reply["usage"]))
                }
                Err(failure) => failure.into_outcome(),
            }
        };
        let limit = plan::timeout(&Options { timeout, ..Options::default() });
        self.call(request, post.estimate, limit, |trace| self.trace_post(trace, post), send).await
    }

    pub(super) async fn post_json(&self, url: Url, body: String) -> Result<Response, Failure> {
        let request = self.http.post(url).header(CONTENT_TYPE, "application/json");
        let request = match &self.settings.key {
            Some(key) if self.has_azure_key() => request.header("api-key", key),
            Some(key) => request.bearer_auth(key),
            None => request,
        };
        request.body(body).send().await.map_err(|error| self.broken(error.into()))
    }

    pub(super) async fn bounded_body(&self, mut response: Response) -> Result<Vec<u8>, Failure> {
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| self.broken(error.into()))? {
            if body.len() + chunk.len() > MAX_REPLY_MEGABYTES << 20 {
                return Err(self.too_long(response.status(), retry_after(response.headers())));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }

    pub(super) fn too_long(&self, status: StatusCode, retry_after: Option<Duration>) -> Failure {
        let excerpt = format!("(more than {MAX_REPLY_MEGABYTES} MB)");
        let charge = if status.is_success() { Charge::Unknown } else { Charge::Nothing };
        Failure::new(self.http(status.as_u16(), &excerpt, retry_after), charge)
    }

    /// Gives a reply that has answers.
    async fn exchange(&self, post: &Post) -> Result<Value, Failure> {
        let mut body = post.body.clone();
        if let Some(extra) = &self.extra_body
            && let Ok(mut json) = body.parse()
        {
            merge(&mut json, extra);
            body = json.to_string();
        }
        let response = self.post_json(self.url_of(post.endpoint), body).await?;
        let (status, retry_after) = (response.status(), retry_after(response.headers()));
        let body = self.bounded_body(response).await?;
        let reply: Value = serde_json::from_slice(&body).unwrap_or_default();
        if status.is_success() && !reply["answers"].is_null() {
            return Ok(reply);
        }
        let error = if reply["error"]["code"] == "content_filter" {
            LlmError::Refused { model: self.name.clone(), reason: "content_filter".to_owned() }
        } else {
            self.http(status.as_u16(), &summary(status, &reply), retry_after)
        };
        Err(Failure::new(error, Charge::Nothing))
    }

    fn url_of(&self, endpoint: &str) -> Url {
        let (mut url, root) = (self.settings.url.clone(), self.settings.url.path());
        // One Azure resource has OpenAI's APIs and System One, under different roots.
        match root.strip_suffix("openai/v1/").filter(|_| self.provider.is_azure() && endpoint == "systemone") {
            Some(resource) => url.set_path(&format!("{resource}providers/microsoft/v1/{endpoint}")),
            None => url.set_path(&format!("{root}{endpoint}")),
        }
        url
    }

    fn invalid(&self, fault: String) -> LlmError {
        LlmError::InvalidReply {
            model: self.name.clone(),
            attempts: 1,
            fault,
            last_reply: "(left out, because it may quote the input)".to_owned(),
        }
    }
}

/// The codes of an error and the fields that it blames, without its messages: those may echo the input, and errors are
/// logged and published.
fn summary(status: StatusCode, reply: &Value) -> String {
    let mut parts: Vec<_> = ["code", "type", "param"].iter().filter_map(|it| code(&reply["error"][it])).collect();
    parts.dedup();
    for fault in reply["detail"].as_array().into_iter().flatten() {
        let place: Vec<_> = fault["loc"].as_array().into_iter().flatten().filter_map(code).collect();
        parts.extend(code(&fault["type"]).map(|kind| format!("{kind} at {}", place.join("."))));
    }
    if status == StatusCode::NOT_IMPLEMENTED {
        parts.push("the server's model makes no decisions, or takes no images".to_owned());
    }
    parts.push("the rest is left out, because it may quote the input".to_owned());
    parts.join("; ")
}

/// A number, or a name such as `rate_limit_exceeded` or `questions[0].name`.
fn code(value: &Value) -> Option<String> {
    let is_name = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "_.[]".contains(c));
    match value {
        Value::Number(number) => Some(number.to_string()),
        Value::String(text) if (1..=LONGEST_CODE).contains(&text.len()) && is_name(text) => Some(text.clone()),
        _ => None,
    }
}
