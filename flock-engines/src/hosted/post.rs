//! A request for decisions, which genai has no adapter for.

use std::borrow::Cow;
use std::time::Duration;

use flock_core::{BoxError, Charge, EngineRequest};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Response, StatusCode, Url};
use serde_json::Value;

use super::Hosted;
use super::outcome::retry_after;
use crate::LlmError;
use crate::trace::{self, Asked};

const MAX_REPLY_MEGABYTES: usize = 8;
const LONGEST_CODE: usize = 64;

pub(crate) struct Post {
    /// After the root of the provider's API.
    pub(crate) endpoint: &'static str,
    pub(crate) body: String,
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
        let send = |model: Cow<'a, Self>| async move {
            match model.exchange(post).await {
                Ok(reply) => (read(&reply["answers"]).map_err(|fault| model.invalid(fault)), charge(&reply)),
                Err((error, charge)) => (Err(error), charge),
            }
        };
        let asked = Asked::Decisions(&|| post.body.clone());
        self.call(
            request,
            post.estimate,
            timeout,
            (asked, |(_, answers): &(T, String)| trace::decisions(answers)),
            send,
        )
        .await
    }

    /// Gives a reply that has answers.
    async fn exchange(&self, post: &Post) -> Result<Value, (LlmError, Charge)> {
        let request = self.http.post(self.url_of(post.endpoint)).header(CONTENT_TYPE, "application/json");
        let request = match &self.settings.key {
            Some(key) if self.has_azure_key() => request.header("api-key", key),
            Some(key) => request.bearer_auth(key),
            None => request,
        };
        let broken = |error: reqwest::Error| self.broken(error.into());
        let response = request.body(post.body.clone()).send().await.map_err(broken)?;
        let (status, retry_after) = (response.status(), retry_after(response.headers()));
        let failure = |body: &str| self.http(status.as_u16(), body, retry_after);
        let Some(body) = bounded_body(response).await.map_err(broken)? else {
            let charge = if status.is_success() { Charge::Unknown } else { Charge::Nothing };
            return Err((failure(&format!("(more than {MAX_REPLY_MEGABYTES} MB)")), charge));
        };
        let reply: Value = serde_json::from_slice(&body).unwrap_or_default();
        if status.is_success() && !reply["answers"].is_null() {
            return Ok(reply);
        }
        let error = if reply["error"]["code"] == "content_filter" {
            LlmError::Refused { model: self.name.clone(), reason: "content_filter".to_owned() }
        } else {
            failure(&summary(status, &reply))
        };
        Err((error, Charge::Nothing))
    }

    fn url_of(&self, endpoint: &str) -> Url {
        let (mut url, root) = (self.settings.url.clone(), self.settings.url.path());
        // One Azure resource has chat and decisions, under different roots.
        match root.strip_suffix("openai/v1/").filter(|_| self.is_azure()) {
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

/// `None` if it is too long.
async fn bounded_body(mut response: Response) -> reqwest::Result<Option<Vec<u8>>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > MAX_REPLY_MEGABYTES << 20 {
            return Ok(None);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Some(body))
}

fn charge(reply: &Value) -> Charge {
    // A greater count is false, and would overflow the sums.
    let count = |name: &str| reply["usage"][name].as_u64().filter(|tokens| *tokens <= u32::MAX.into());
    match count("input_tokens").zip(count("output_tokens")) {
        Some((input @ 1.., output)) => Charge::Tokens { input, output },
        _ => Charge::Unknown,
    }
}
