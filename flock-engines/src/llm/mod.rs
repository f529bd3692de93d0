//! The engine that asks a language model.

mod engine;

use std::collections::HashMap;
use std::fmt;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use flock_core::BoxError;
use futures_util::FutureExt;
use serde_json::Value;
use tokio::sync::Mutex;

use crate::cache::Cache;
use crate::model::{Access, Model, Pacing};
use crate::options::{Api, Options, ReasoningEffort, SchemaMode};

/// An engine that asks a language model, hosted or embedded, and validates its reply.
///
/// ```
/// # mod flock {
/// #     pub use flock_core::*;
/// #     pub mod prelude { pub use {flock_core::{Flock, agent, flock_type}, flock_engines::Llm}; }
/// # }
/// use flock::prelude::*;
///
/// #[flock_type]
/// struct Topic(String);
///
/// #[flock_type]
/// struct Poem(String);
///
/// /// Writes a short poem on the topic.
/// #[agent(consumes(Topic), publishes(Poem))]
/// struct Poet;
///
/// # #[tokio::main] async fn main() -> flock::Result<()> {
/// let builder = Flock::builder().agent(Poet).engine(Llm::new("openai/gpt-4.1").max_tokens(200));
///
/// // `builder.build()` would need a key. To see the request needs none.
/// # #[cfg(feature = "hosted")] {
/// let prompt = builder.prompt(Poet, Topic("bees".into())).await?;
/// assert!(prompt.contains("Writes a short poem on the topic.") && prompt.contains("bees"));
/// # }
/// # Ok(()) }
/// ```
///
/// The prompt is made from the agent's doc comment, its inputs and its output types. Making an `Llm` cannot fail:
/// `build()` reports an unknown provider or a missing key. Clones share their connections.
///
/// | For | Write |
/// |---|---|
/// | A hosted model | `Llm::new("openai/gpt-4.1")` |
/// | Your own server | `Llm::new("ollama/qwen3").base_url("http://127.0.0.1:11434")` |
/// | A model in this process | `Llm::new("local/HuggingFaceTB/SmolLM2-1.7B-Instruct")` |
/// | A decision model | `Llm::new("jev/jev-latest")` |
///
/// For an agent with `decides(..)` it asks a decision model, which gives probabilities and writes no text.
#[derive(Clone)]
#[must_use]
pub struct Llm {
    model: Option<String>,
    access: Access,
    options: Options,
    pacing: Pacing,
    max_reasks: Option<u32>,
    max_tool_turns: Option<u32>,
    reasoning: bool,
    cache: Option<Arc<Cache>>,
    fallbacks: Vec<Llm>,
    /// By name: this engine's own model, and those that agents name.
    opened: Arc<Mutex<HashMap<String, Arc<Model>>>>,
}

impl Llm {
    /// Uses the model `provider/name`, for every agent that has no `model = ".."` of its own.
    ///
    /// The providers include `openai`, `azure`, `anthropic`, `gemini`, `vertex` and `ollama`. After `local/` comes the
    /// Hugging Face repository or the folder of a model to run in this process, which needs the `local` feature.
    /// Decisions are made by `jev`, `clef`, `azure` and `openai`.
    pub fn new(model: impl Into<String>) -> Self {
        Self::of(Some(model.into()))
    }

    /// Uses the model that the environment variable `DEFAULT_MODEL` names.
    pub fn from_env() -> Self {
        let model = std::env::var_os("DEFAULT_MODEL").map(|model| model.to_string_lossy().trim().to_owned());
        Self::of(model.filter(|model| !model.is_empty()))
    }

    fn of(model: Option<String>) -> Self {
        let (access, options, pacing, reasoning, cache, fallbacks, opened) = Default::default();
        let (max_reasks, max_tool_turns) = (None, None);
        Self { model, access, options, pacing, max_reasks, max_tool_turns, reasoning, cache, fallbacks, opened }
    }

    /// Sends requests to this URL, whatever `OPENAI_BASE_URL` and its like say.
    ///
    /// It applies to this engine's own provider, and not to another that an agent's `model` names.
    pub fn base_url(mut self, url: impl Into<String>) -> Self {
        self.access.base_url = Some(url.into());
        Self { opened: Arc::default(), ..self }
    }

    /// Sends this key, whatever `OPENAI_API_KEY` and its like say.
    ///
    /// It applies to this engine's own provider, and not to another that an agent's `model` names.
    pub fn api_key(mut self, key: impl Into<String>) -> Self {
        self.access.api_key = Some(key.into());
        Self { opened: Arc::default(), ..self }
    }

    /// Asks `source` for a token before each request, and sends it in place of a key. It is for Microsoft Entra ID,
    /// Vertex AI and the like, and should do its own caching.
    pub fn token_source<Fut, E>(mut self, source: impl Fn() -> Fut + Send + Sync + 'static) -> Self
    where
        Fut: Future<Output = Result<String, E>> + Send + 'static,
        E: Into<BoxError>,
    {
        self.access.token_source = Some(Arc::new(move || source().map(|token| token.map_err(Into::into)).boxed()));
        Self { opened: Arc::default(), ..self }
    }

    /// Sends an HTTP header with each request to this engine's own provider.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.access.headers.push((name.into(), value.into()));
        Self { opened: Arc::default(), ..self }
    }

    /// Adds the fields of this JSON object to each request to this engine's own provider. An object is merged into the
    /// one that Flock sends under its name, and any other value takes the place of Flock's.
    ///
    /// ```
    /// # use serde_json::json;
    /// # use flock_engines::Llm;
    /// let llm = Llm::new("ollama/qwen3").extra_body(json!({ "options": { "top_k": 20 } }));
    /// ```
    pub fn extra_body(mut self, fields: Value) -> Self {
        self.access.extra_body = Some(fields);
        Self { opened: Arc::default(), ..self }
    }

    /// Chooses the API of `openai/`, `azure/` or `ollama/`. By default it follows from the model's name, and from what
    /// the server answers.
    pub fn api(mut self, api: Api) -> Self {
        self.access.api = Some(api);
        Self { opened: Arc::default(), ..self }
    }

    /// Limits the length of a reply, with its reasoning. By default the provider chooses, unless it wants a number.
    pub fn max_tokens(mut self, tokens: u32) -> Self {
        self.options.max_tokens = Some(tokens);
        self
    }

    /// Sets the sampling temperature. By default the provider chooses, and the embedded model takes zero.
    pub fn temperature(mut self, temperature: f64) -> Self {
        self.options.temperature = Some(temperature);
        self
    }

    /// Samples only from the likeliest tokens that have this share of the probability, from 0 to 1.
    pub fn top_p(mut self, top_p: f64) -> Self {
        self.options.top_p = Some(top_p);
        self
    }

    /// Seeds the sampling, so that a request tends to get the same reply. No hosted model promises that.
    pub fn seed(mut self, seed: u32) -> Self {
        self.options.seed = Some(seed);
        self
    }

    /// Sets how long a reasoning model thinks. By default the provider chooses.
    pub fn reasoning_effort(mut self, effort: ReasoningEffort) -> Self {
        self.options.effort = Some(effort);
        self
    }

    /// Lets a reasoning model think for about this many tokens, where its provider takes a number.
    pub fn thinking_budget(mut self, tokens: u32) -> Self {
        self.options.thinking_budget = Some(tokens);
        self
    }

    /// Chooses how the model is held to the schema of its output.
    pub fn schema_mode(mut self, mode: SchemaMode) -> Self {
        self.options.schema_mode = mode;
        self
    }

    /// Says whether the stable part of a prompt is marked for the provider's cache, where that needs a mark, and
    /// whether the embedded model uses its prefix cache. The default is `true`.
    pub fn prompt_caching(mut self, is_on: bool) -> Self {
        self.options.prompt_caching = Some(is_on);
        self
    }

    /// Limits the time of one request. The default is ten minutes for a hosted model, or more for a long
    /// `max_tokens`, and none for the embedded one.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.options.timeout = Some(timeout);
        self
    }

    /// Sets how often a model is told what is wrong with its reply and asked again. The default is 2.
    pub fn max_reasks(self, max_reasks: u32) -> Self {
        Self { max_reasks: Some(max_reasks), ..self }
    }

    /// Sets how many replies in a row may call tools. The default is 10.
    pub fn max_tool_turns(self, max_tool_turns: u32) -> Self {
        Self { max_tool_turns: Some(max_tool_turns), ..self }
    }

    /// Sets how often a request is sent again after a timeout, a broken connection, or HTTP 408, 429 or 5xx. The
    /// default is 3.
    #[doc(alias = "retry")]
    pub fn max_retries(mut self, max_retries: u32) -> Self {
        self.pacing.max_retries = Some(max_retries);
        Self { opened: Arc::default(), ..self }
    }

    /// Sends each model at most this many requests in any minute, from the whole process.
    #[doc(alias("rate limit", "throttle"))]
    pub fn requests_per_minute(mut self, requests: u64) -> Self {
        self.pacing.rates.requests = Some(requests);
        Self { opened: Arc::default(), ..self }
    }

    /// Uses at most this many tokens of each model in any minute, in the whole process.
    #[doc(alias("rate limit", "throttle"))]
    pub fn tokens_per_minute(mut self, tokens: u64) -> Self {
        self.pacing.rates.tokens = Some(tokens);
        Self { opened: Arc::default(), ..self }
    }

    /// Turns to another model, with its own options, when those before it cannot be reached or answer with errors.
    #[doc(alias = "failover")]
    pub fn fallback(mut self, mut other: Self) -> Self {
        let further = std::mem::take(&mut other.fallbacks);
        self.fallbacks.extend([other].into_iter().chain(further));
        self
    }

    /// Has the model reason before it answers. That goes into the record of the run, and not into the artifact.
    pub fn reasoning(self, reasoning: bool) -> Self {
        Self { reasoning, ..self }
    }

    /// Sends the text of each reply to [`Flock::events`](flock_core::Flock::events) while it is written.
    #[doc(alias = "streaming")]
    pub fn stream(mut self, stream: bool) -> Self {
        self.options.stream = stream;
        self
    }

    /// Keeps this many valid replies in memory, and answers the same request for the same tenant from them. Agents
    /// with tools, and retries, always ask the model. The default is 0.
    pub fn cache(self, replies: usize) -> Self {
        Self { cache: NonZeroUsize::new(replies).map(|replies| Arc::new(Cache::new(replies))), ..self }
    }
}

impl fmt::Debug for Llm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { model, options, fallbacks, .. } = self;
        let mut fields = f.debug_struct("Llm");
        fields.field("model", model).field("options", options).field("fallbacks", fallbacks).finish_non_exhaustive()
    }
}
