//! The engine that asks a language model.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use flock_core::{BoxError, Contract, Engine, EngineReply, EngineRequest};
use tokio::sync::Mutex;

use crate::answer::Answer;
use crate::chat::{Chat, Options, Role};
use crate::error::excerpt;
use crate::model::{Access, Model, ModelName};
use crate::{LlmError, prompt};

const DEFAULT_REASKS: u32 = 2;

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
    max_reasks: u32,
    /// By name: this engine's own model, and those that agents name.
    opened: Arc<Mutex<HashMap<String, Arc<Model>>>>,
}

impl Llm {
    /// Uses the model `provider/name`, for every agent that has no `model = ".."` of its own.
    ///
    /// The providers include `openai`, `anthropic`, `gemini` and `ollama`. After `local/` comes the Hugging Face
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
        let (access, options, opened) = Default::default();
        Self { model, access, options, max_reasks: DEFAULT_REASKS, opened }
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

    fn name<'a>(&'a self, contract: Option<&'a Contract>) -> Result<ModelName<'a>, LlmError> {
        ModelName::parse(contract.and_then(Contract::model).or(self.model.as_deref()).ok_or(LlmError::NoModel)?)
    }

    async fn open(&self, name: ModelName<'_>) -> Result<Arc<Model>, LlmError> {
        self.check_options().map_err(|reason| LlmError::config(name.full, reason))?;
        let mut opened = self.opened.lock().await;
        if let Some(model) = opened.get(name.full) {
            return Ok(Arc::clone(model));
        }
        let is_own_provider = self.name(None).is_ok_and(|own| own.provider == name.provider);
        let access = if is_own_provider { self.access.clone() } else { Access::default() };
        let model = Arc::new(Model::open(name, &access).await?);
        opened.insert(name.full.to_owned(), Arc::clone(&model));
        Ok(model)
    }

    fn check_options(&self) -> Result<(), &'static str> {
        match self.options {
            Options { max_tokens: Some(0), .. } => Err("`max_tokens` must be at least 1"),
            Options { timeout: Some(Duration::ZERO), .. } => Err("`timeout` must be longer than zero"),
            Options { temperature: Some(value), .. } if !(0.0..f64::INFINITY).contains(&value) => {
                Err("`temperature` must be a finite number that is not negative")
            }
            _ => Ok(()),
        }
    }

    async fn check(&self, contracts: &[Contract]) -> Result<(), LlmError> {
        if contracts.is_empty() {
            return self.open(self.name(None)?).await?.prepare(None).await;
        }
        // Every setting first, so that a missing key is not reported after a long download.
        let mut models = Vec::new();
        for contract in contracts {
            models.push((self.open(self.name(Some(contract))?).await?, Answer::to(contract)?));
        }
        for (model, answer) in &models {
            model.prepare(Some(answer)).await?;
        }
        Ok(())
    }
}

impl Engine for Llm {
    async fn run(&self, request: EngineRequest) -> Result<EngineReply, BoxError> {
        let contract = request.contract();
        let name = self.name(Some(contract))?;
        let model = self.open(name).await?;
        let answer = Answer::to(contract)?;
        let output = model.dialect().and_then(|dialect| answer.schema(dialect));
        let turns = prompt::compose(&request, &answer, output.is_some())?;
        let mut chat = Chat { agent: contract.agent().to_owned(), turns, output, options: self.options };
        let mut attempts = 0;
        loop {
            let reply = model.complete(&chat).await?.text;
            attempts += 1;
            let fault = match answer.parse(&reply) {
                Ok(outputs) => return Ok(outputs),
                Err(fault) => excerpt(&model.redact(&fault)),
            };
            tracing::debug!(agent = chat.agent, model = name.full, attempts, fault, "the reply is invalid");
            if attempts > self.max_reasks {
                let (model, last_reply) = (name.full.to_owned(), model.redact(&reply));
                return Err(LlmError::InvalidReply { model, attempts, fault, last_reply }.into());
            }
            // Providers refuse an empty turn.
            let reply = if reply.trim().is_empty() { "(empty)".to_owned() } else { reply };
            chat.turns.extend([(Role::Assistant, reply), (Role::User, prompt::reask(&fault))]);
        }
    }

    async fn prepare(&self, contracts: &[Contract]) -> Result<(), BoxError> {
        Ok(self.check(contracts).await?)
    }
}

impl fmt::Debug for Llm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { model, options, max_reasks, .. } = self;
        let mut fields = f.debug_struct("Llm");
        fields.field("model", model).field("options", options).field("max_reasks", max_reasks).finish_non_exhaustive()
    }
}
