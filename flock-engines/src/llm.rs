//! The engine that asks a language model.

use std::collections::HashMap;
use std::fmt;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use flock_core::{BoxError, Contract, Engine, EngineReply, EngineRequest};
use futures_util::FutureExt;
use tokio::sync::Mutex;

use crate::LlmError;
use crate::answer::Answer;
use crate::cache::Cache;
use crate::chat::Options;
use crate::conversation::{Conversation, Results};
use crate::model::{Abilities, Access, Model, ModelName, Pacing};
use crate::prompt::Prompt;
use crate::tools::Toolbox;

const DEFAULT_REASKS: u32 = 2;
const DEFAULT_TOOL_TURNS: u32 = 10;

/// An engine that asks a language model, hosted or embedded, and validates its reply.
///
/// The prompt is made from the agent's doc comment, its inputs and its output types. Making an `Llm` cannot fail:
/// `build()` reports an unknown provider or a missing key. Clones share their connections.
///
/// ```
/// # use std::time::Duration;
/// # use flock_engines::Llm;
/// let hosted = Llm::new("openai/gpt-4.1").timeout(Duration::from_secs(60));
/// let self_hosted = Llm::new("ollama/qwen3").base_url("http://127.0.0.1:11434");
/// let embedded = Llm::new("local/HuggingFaceTB/SmolLM2-1.7B-Instruct");
/// ```
#[derive(Clone)]
#[must_use]
pub struct Llm {
    model: Option<String>,
    access: Access,
    options: Options,
    pacing: Pacing,
    max_reasks: u32,
    max_tool_turns: u32,
    reasoning: bool,
    cache: Option<Arc<Cache>>,
    fallbacks: Vec<Llm>,
    /// By name: this engine's own model, and those that agents name.
    opened: Arc<Mutex<HashMap<String, Arc<Model>>>>,
}

impl Llm {
    /// Uses the model `provider/name`, for every agent that has no `model = ".."` of its own.
    ///
    /// The providers include `openai`, `azure`, `anthropic`, `gemini` and `ollama`. After `local/` comes the Hugging Face
    /// repository or the folder of a model to run in this process, which needs the `local` feature.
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
        let (max_reasks, max_tool_turns) = (DEFAULT_REASKS, DEFAULT_TOOL_TURNS);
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

    /// Asks `source` for a token before each request, and sends it in place of a key. It is for Microsoft Entra ID and
    /// the like, and should do its own caching.
    pub fn token_source<Fut, E>(mut self, source: impl Fn() -> Fut + Send + Sync + 'static) -> Self
    where
        Fut: Future<Output = Result<String, E>> + Send + 'static,
        E: Into<BoxError>,
    {
        self.access.token_source = Some(Arc::new(move || source().map(|token| token.map_err(Into::into)).boxed()));
        Self { opened: Arc::default(), ..self }
    }

    /// Limits the length of a reply. By default the provider chooses.
    pub fn max_tokens(mut self, tokens: u32) -> Self {
        self.options.max_tokens = Some(tokens);
        self
    }

    /// Sets the sampling temperature. By default the provider chooses, and the embedded model takes zero.
    pub fn temperature(mut self, temperature: f64) -> Self {
        self.options.temperature = Some(temperature);
        self
    }

    /// Limits the time of one request. The default is ten minutes for a hosted model, and none for the embedded one.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.options.timeout = Some(timeout);
        self
    }

    /// Sets how often a model is told what is wrong with its reply and asked again. The default is 2.
    pub fn max_reasks(self, max_reasks: u32) -> Self {
        Self { max_reasks, ..self }
    }

    /// Sets how many replies in a row may call tools. The default is 10.
    pub fn max_tool_turns(self, max_tool_turns: u32) -> Self {
        Self { max_tool_turns, ..self }
    }

    /// Sets how often a request is sent again after a timeout, a broken connection, or HTTP 408, 429 or 5xx. The
    /// default is 3.
    pub fn max_retries(mut self, max_retries: u32) -> Self {
        self.pacing.max_retries = Some(max_retries);
        Self { opened: Arc::default(), ..self }
    }

    /// Sends each model at most this many requests in any minute, from the whole process.
    pub fn requests_per_minute(mut self, requests: u64) -> Self {
        self.pacing.rates.requests = Some(requests);
        Self { opened: Arc::default(), ..self }
    }

    /// Uses at most this many tokens of each model in any minute, in the whole process.
    pub fn tokens_per_minute(mut self, tokens: u64) -> Self {
        self.pacing.rates.tokens = Some(tokens);
        Self { opened: Arc::default(), ..self }
    }

    /// Turns to another model, with its own options, when those before it cannot be reached or answer with errors.
    pub fn fallback(mut self, mut other: Self) -> Self {
        let further = std::mem::take(&mut other.fallbacks);
        self.fallbacks.extend([other].into_iter().chain(further));
        self
    }

    /// Has the model reason before it answers. That goes into the record of the run, and not into the artifact.
    pub fn reasoning(self, reasoning: bool) -> Self {
        Self { reasoning, ..self }
    }

    /// Sends each reply to [`Flock::events`](flock_core::Flock::events) while it is written.
    pub fn stream(mut self, stream: bool) -> Self {
        self.options.stream = stream;
        self
    }

    /// Keeps this many valid replies in memory, and answers the same request for the same tenant from them. Agents
    /// with tools, and retries, always ask the model. The default is 0.
    pub fn cache(self, replies: usize) -> Self {
        Self { cache: NonZeroUsize::new(replies).map(|replies| Arc::new(Cache::new(replies))), ..self }
    }

    fn own_name(&self) -> Result<ModelName<'_>, LlmError> {
        ModelName::parse(self.model.as_deref().ok_or(LlmError::NoModel)?)
    }

    /// The models to try in turn, each with its options. An agent's `model` takes the place of the first.
    fn chain<'a>(&'a self, contract: Option<&'a Contract>) -> Result<Vec<(&'a Self, ModelName<'a>)>, LlmError> {
        let first = contract.and_then(Contract::model).map_or_else(|| self.own_name(), ModelName::parse)?;
        [Ok((self, first))].into_iter().chain(self.fallbacks.iter().map(|llm| Ok((llm, llm.own_name()?)))).collect()
    }

    fn conversation<'a>(
        &'a self,
        name: ModelName<'_>,
        request: &'a EngineRequest,
        (prompt, toolbox): &'a (Prompt, Toolbox),
    ) -> Result<Conversation<'a>, LlmError> {
        let contract = request.contract();
        let options = Options {
            max_tokens: contract.max_tokens().or(self.options.max_tokens),
            temperature: contract.temperature().or(self.options.temperature),
            ..self.options
        };
        Ok(Conversation {
            request,
            prompt,
            toolbox,
            answer: Answer::to(contract, self.reasoning)?,
            abilities: Abilities::of(name)?,
            options,
            max_reasks: self.max_reasks,
            max_tool_turns: self.max_tool_turns,
            cache: self.cache.as_deref(),
        })
    }

    async fn open(&self, name: ModelName<'_>) -> Result<Arc<Model>, LlmError> {
        self.check_options().map_err(|reason| LlmError::config(name.full, reason))?;
        let mut opened = self.opened.lock().await;
        if let Some(model) = opened.get(name.full) {
            return Ok(Arc::clone(model));
        }
        let is_own_provider = self.own_name().is_ok_and(|own| own.provider == name.provider);
        let access = if is_own_provider { self.access.clone() } else { Access::default() };
        let pacing = if is_own_provider || name.provider != "local" { self.pacing } else { Pacing::default() };
        let model = Arc::new(Model::open(name, &access, pacing).await?);
        opened.insert(name.full.to_owned(), Arc::clone(&model));
        Ok(model)
    }

    fn check_options(&self) -> Result<(), &'static str> {
        match self.options {
            _ if [self.pacing.rates.requests, self.pacing.rates.tokens].contains(&Some(0)) => {
                Err("a limit a minute must be at least 1")
            }
            Options { max_tokens: Some(0), .. } => Err("`max_tokens` must be at least 1"),
            Options { timeout: Some(Duration::ZERO), .. } => Err("`timeout` must be longer than zero"),
            Options { temperature: Some(value), .. } if !(0.0..f64::INFINITY).contains(&value) => {
                Err("`temperature` must be a finite number that is not negative")
            }
            _ => Ok(()),
        }
    }

    async fn check(&self, contracts: &[Contract]) -> Result<(), LlmError> {
        let contracts: Vec<_> = if contracts.is_empty() { vec![None] } else { contracts.iter().map(Some).collect() };
        // Every setting first, so that a missing key is not reported after a long download.
        let mut models = Vec::new();
        for contract in contracts {
            for (llm, name) in self.chain(contract)? {
                if contract.is_some_and(Contract::has_tools) && name.provider == "cohere" {
                    return Err(LlmError::config(name.full, "Flock cannot offer tools to Cohere's models"));
                }
                models.push((llm.open(name).await?, contract.map(|it| Answer::to(it, llm.reasoning)).transpose()?));
            }
        }
        for (model, answer) in &models {
            model.prepare(answer.as_ref()).await?;
        }
        Ok(())
    }
}

async fn materials(request: &EngineRequest) -> flock_core::Result<(Prompt, Toolbox)> {
    Ok((Prompt::of(request).await?, Toolbox::new(request.tools().await?)))
}

impl Engine for Llm {
    async fn run(&self, request: EngineRequest) -> Result<EngineReply, BoxError> {
        let mut chain = self.chain(Some(request.contract()))?.into_iter().peekable();
        let (materials, mut results) = (materials(&request).await?, Results::new());
        while let Some((llm, name)) = chain.next() {
            match llm.conversation(name, &request, &materials)?.run(&*llm.open(name).await?, &mut results).await {
                Err(error) if chain.peek().is_some() && error.downcast_ref().is_some_and(LlmError::is_outage) => {
                    tracing::warn!(model = name.full, %error, "turning to a fallback model");
                }
                outcome => return outcome,
            }
        }
        Err(LlmError::NoModel.into())
    }

    fn models(&self, contract: &Contract) -> Vec<String> {
        self.chain(Some(contract)).into_iter().flatten().map(|(_, name)| name.full.to_owned()).collect()
    }

    async fn preview(&self, request: EngineRequest) -> Result<String, BoxError> {
        let (_, name) = self.chain(Some(request.contract()))?[0];
        let materials = materials(&request).await?;
        Ok(format!("model: {}\n{}", name.full, self.conversation(name, &request, &materials)?.first_chat()?))
    }

    async fn prepare(&self, contracts: &[Contract]) -> Result<(), BoxError> {
        Ok(self.check(contracts).await?)
    }
}

impl fmt::Debug for Llm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { model, options, fallbacks, .. } = self;
        let mut fields = f.debug_struct("Llm");
        fields.field("model", model).field("options", options).field("fallbacks", fallbacks).finish_non_exhaustive()
    }
}
