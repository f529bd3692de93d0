//! Why a model gave no valid output.

use std::time::Duration;

/// The most characters of a server's or a model's text that an error message quotes.
const QUOTED: usize = 600;

/// Why an [`Llm`](crate::Llm) failed. It never holds an API key.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum LlmError {
    /// [`Llm::from_env`](crate::Llm::from_env) found no model.
    #[error("no model is chosen; set DEFAULT_MODEL to a name such as `openai/gpt-4.1`")]
    NoModel,

    /// The name of the model, the base URL, the key or an option cannot be used.
    #[error("cannot use the model `{model}`: {reason}")]
    #[non_exhaustive]
    Config { model: String, reason: String },

    /// The provider needs a key, and the environment `variable` is not set.
    #[error("the model `{model}` needs an API key; set {variable} or call `api_key`")]
    #[non_exhaustive]
    MissingKey { model: String, variable: &'static str },

    /// An output type cannot be described to a model.
    #[error("cannot ask a model for {type_name}: {reason}")]
    #[non_exhaustive]
    Schema { type_name: String, reason: String },

    /// The server could not be reached, or the connection broke.
    #[error("cannot reach `{model}` at {server}: {reason}")]
    #[non_exhaustive]
    Connection { model: String, server: String, reason: String },

    /// One request took longer than `limit`.
    #[error("`{model}` did not answer within {limit:?}; raise the `Llm`'s `timeout` if it needs longer")]
    #[non_exhaustive]
    Timeout { model: String, limit: Duration },

    /// The server sent an error, or something else than a completion. `body` is the start of what it sent, or for a
    /// decision only the codes in it. For an error that came with status 200, `status` is the one that it names.
    #[error("`{model}` answered with HTTP {status}{}: {body}", advice(*status, key_source))]
    #[non_exhaustive]
    Http {
        model: String,
        status: u16,
        body: String,
        /// The pause that the server asked for.
        retry_after: Option<Duration>,
        /// Whether the account's credit or its quota for the day is used up, so that no pause helps.
        is_out_of_quota: bool,
        #[doc(hidden)]
        key_source: &'static str,
    },

    /// The reply reached the token `limit`, which is `None` if the provider chose it.
    #[error("the reply of `{model}` was cut off at {}; raise `max_tokens` or ask for less", token_limit(*limit))]
    #[non_exhaustive]
    CutOff {
        model: String,
        limit: Option<u32>,
        partial_reply: String,
        /// As the provider counted them.
        input_tokens: Option<u64>,
        output_tokens: Option<u64>,
    },

    /// The server counted far fewer tokens than the prompt has, so the model has not seen all of it.
    #[error(
        "`{model}` read only {counted} tokens of a prompt that has over {sent}; its server cut the prompt, so give it \
         a larger context window or send less"
    )]
    #[non_exhaustive]
    PromptCut { model: String, counted: u64, sent: u64 },

    /// The model declined, or a content filter stopped it.
    #[error("`{model}` refused to answer: {reason}")]
    #[non_exhaustive]
    Refused { model: String, reason: String },

    /// Every reply was invalid. `fault` is what is wrong with `last_reply`.
    #[error(
        "`{model}` gave no valid reply in {attempts} attempt{}: {fault}; its last reply was: {}",
        if *attempts == 1 { "" } else { "s" },
        excerpt(last_reply)
    )]
    #[non_exhaustive]
    InvalidReply { model: String, attempts: u32, fault: String, last_reply: String },

    /// The model still called tools after `limit` turns of them.
    #[error("`{model}` still called tools after {limit} turns; raise the `Llm`'s `max_tool_turns` if it needs more")]
    #[non_exhaustive]
    TooManyTurns { model: String, limit: u32 },

    /// The embedded model could not be downloaded, loaded or run.
    #[error("`{model}`: {reason}")]
    #[non_exhaustive]
    Embedded { model: String, reason: String },
}

impl LlmError {
    /// Whether another model might do where this one did not.
    pub(crate) fn is_outage(&self) -> bool {
        use LlmError::{Connection, Embedded, Http, PromptCut, Timeout};
        matches!(self, Connection { .. } | Timeout { .. } | Http { .. } | PromptCut { .. } | Embedded { .. })
    }

    /// Whether the request might pass with the schema in its prompt. No provider has a code for that.
    pub(crate) fn may_be_about_schema(&self) -> bool {
        const SIGNS: [&str; 9] = [
            "schema",
            "grammar",
            "format",
            "output_config",
            "structured",
            "constrain",
            "too complex",
            "too many states",
            // All that Gemini says.
            "invalid argument",
        ];
        let Self::Http { status: 400 | 422 | 500, body, .. } = self else { return false };
        // Or "format" would match every message that says "information".
        let body = body.to_lowercase().replace("information", "");
        SIGNS.iter().any(|sign| body.contains(sign))
    }

    pub(crate) fn quotes_reply(&self) -> bool {
        matches!(self, Self::InvalidReply { .. } | Self::Refused { .. })
    }

    pub(crate) fn config(model: &str, reason: impl Into<String>) -> Self {
        Self::Config { model: excerpt(model), reason: reason.into() }
    }
}

fn advice(status: u16, key_source: &str) -> String {
    match status {
        200..=299 => " but no completion".to_owned(),
        300..=399 => " (a redirect, which is not followed; check the base URL)".to_owned(),
        401 | 403 => format!(" (check {key_source})"),
        404 => " (check the model's name and the base URL)".to_owned(),
        _ => String::new(),
    }
}

fn token_limit(limit: Option<u32>) -> String {
    limit.map_or_else(|| "the provider's token limit".to_owned(), |limit| format!("the limit of {limit} tokens"))
}

#[cfg(feature = "hosted")]
pub(crate) fn redact(text: &str, secrets: impl Iterator<Item = impl AsRef<str>>) -> String {
    secrets.fold(text.to_owned(), |text, secret| text.replace(secret.as_ref(), "[redacted]"))
}

/// The start of foreign text, on one line and without control characters.
pub(crate) fn excerpt(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let mut chars = words.flat_map(|word| " ".chars().chain(word.chars())).skip(1);
    let mut excerpt: String = chars.by_ref().take(QUOTED).collect();
    if chars.next().is_some() {
        excerpt.push('…');
    }
    if excerpt.is_empty() { "(empty)".to_owned() } else { excerpt }
}
