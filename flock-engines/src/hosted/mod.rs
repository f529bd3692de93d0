//! Models behind an HTTP API, through genai.

mod limiter;
mod outcome;
mod provider;
mod request;
mod retry;
mod settings;
mod stream;

use std::sync::Arc;
use std::time::Duration;

use flock_core::{BoxError, Charge, EngineRequest};
use genai::ModelIden;
use genai::adapter::AdapterKind;
use tracing::instrument::WithSubscriber;
use tracing::level_filters::LevelFilter;

use self::limiter::Limiter;
use self::provider::Provider;
use self::retry::Retries;
use self::settings::Settings;
use crate::chat::{Chat, Completion};
use crate::model::{Abilities, Access, ModelName, Pacing, TokenSource};
use crate::{LlmError, http};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
const DEFAULT_RETRIES: u32 = 3;

#[derive(Clone)]
pub(crate) struct Hosted {
    /// With its prefix, for errors and prices.
    pub(crate) name: String,
    /// As the provider knows it.
    model: String,
    provider: Provider,
    settings: Settings,
    token_source: Option<TokenSource>,
    max_retries: u32,
    limiter: Arc<Limiter>,
    client: genai::Client,
}

impl Hosted {
    pub(crate) fn abilities(name: ModelName<'_>) -> Result<Abilities, LlmError> {
        let provider = Provider::named(name.provider).map_err(|reason| LlmError::config(name.full, reason))?;
        Ok(Abilities { dialect: provider.dialect, takes_tools: provider.adapter != AdapterKind::Cohere })
    }

    pub(crate) async fn open(name: ModelName<'_>, access: &Access, pacing: Pacing) -> Result<Self, LlmError> {
        let unusable = |reason: String| LlmError::config(name.full, reason);
        let provider = Provider::named(name.provider).map_err(unusable)?;
        // Some providers put the name into the URL.
        if name.model.contains(|c: char| c.is_whitespace() || c.is_control() || matches!(c, '?' | '#')) {
            return Err(unusable("its name must not hold a space, `?` or `#`".to_owned()));
        }
        let default_url = match provider.default_url {
            Some(url) => url.to_owned(),
            None => {
                let defaults = genai::ClientConfig::default();
                let target = defaults.resolve_service_target(ModelIden::new(provider.adapter, name.model)).await;
                target.map_err(|error| unusable(error.to_string()))?.endpoint.base_url().to_owned()
            }
        };
        let environment = |name: &str| std::env::var_os(name).map(|value| value.to_string_lossy().into_owned());
        let settings = Settings::resolve(name, &provider, access, &default_url, environment)?;
        let client =
            http::client(&settings.url).and_then(|http| Ok(genai::Client::builder().with_reqwest(http).build()?));
        Ok(Self {
            name: name.full.to_owned(),
            model: name.model.to_owned(),
            provider,
            token_source: access.token_source.clone(),
            max_retries: pacing.max_retries.unwrap_or(DEFAULT_RETRIES),
            limiter: Limiter::shared(format!("{} {}", name.model, settings.url), pacing.rates),
            client: client.map_err(|error| unusable(error.to_string()))?,
            settings,
        })
    }

    pub(crate) fn address(&self) -> String {
        format!("{} {}", self.name, self.settings.url)
    }

    pub(crate) fn redact(&self, text: &str) -> String {
        self.settings.redact(text)
    }

    pub(crate) async fn complete(&self, chat: &Chat, request: &EngineRequest) -> Result<Completion, BoxError> {
        let ((input, output), mut retries) = (chat.estimate(), Retries::new(self.max_retries));
        let limit = chat.options.timeout.unwrap_or(DEFAULT_TIMEOUT);
        loop {
            let mut call = request.reserve_call(&self.name, input, output).await?;
            let permit = self.limiter.admit(input + output).await;
            let authorized = self.with_token(limit).await?;
            call.charge(Charge::Unknown);
            let sent = tokio::time::timeout(limit, Box::pin(authorized.as_ref().unwrap_or(self).send(chat, request)));
            let timed_out = |_| (Err(LlmError::Timeout { model: self.name.clone(), limit }), Charge::Unknown);
            let (outcome, charge) = sent.await.unwrap_or_else(timed_out);
            call.charge(charge);
            drop(call);
            match charge {
                Charge::Tokens { input, output } => permit.count(input + output),
                Charge::Nothing => permit.count(0),
                _ => {}
            }
            let error = match outcome {
                Ok(completion) => {
                    permit.succeeded();
                    return Ok(completion);
                }
                Err(error) => error,
            };
            let Some(pause) = retries.after(&error, permit) else { return Err(error.into()) };
            tracing::debug!(%error, ?pause, "the request will be sent again");
            tokio::time::sleep(pause).await;
        }
    }

    /// This model with a fresh token as its key, if it has a source of them.
    async fn with_token(&self, limit: Duration) -> Result<Option<Self>, LlmError> {
        const SOURCE: &str = "the `token_source`";
        let Some(source) = &self.token_source else { return Ok(None) };
        let failed = |reason: String| LlmError::config(&self.name, format!("{SOURCE} {reason}"));
        let token = tokio::time::timeout(limit, source()).await.map_err(|_| failed(format!("took over {limit:?}")))?;
        let token = token.map_err(|error| failed(format!("failed: {}", self.quote(&error.to_string()))))?;
        let settings =
            self.settings.clone().with_key(&token, SOURCE).map_err(|it| failed(format!("gave a token that {it}")))?;
        Ok(Some(Self { settings, ..self.clone() }))
    }

    async fn send(&self, chat: &Chat, request: &EngineRequest) -> (Result<Completion, LlmError>, Charge) {
        // The stream of a tool call lacks the fields that must go back to the provider.
        let streams = chat.options.stream && chat.tools.is_empty();
        let exchange = async {
            let (target, messages, options) = self.request(chat);
            if streams {
                return self.stream((target, messages, options), request).await;
            }
            self.client.exec_chat(target, messages, Some(&options)).await.map(|response| Some(response.into()))
        };
        // genai logs the bodies of responses when tracing, and those of a stream's errors always. They may echo the key.
        let response = if streams || LevelFilter::current() == LevelFilter::TRACE {
            exchange.with_subscriber(tracing::Dispatch::none()).await
        } else {
            exchange.await
        };
        let (outcome, charge) = self.outcome(response, chat);
        if let Some(whole) = outcome.as_ref().ok().filter(|it| chat.options.stream && !streams && it.calls.is_empty()) {
            request.emit_token(&self.redact(&whole.text));
        }
        (outcome, charge)
    }
}
