//! Models behind an HTTP API, through genai for a chat and directly for decisions.

mod call;
mod limiter;
mod outcome;
mod post;
mod provider;
mod request;
mod retry;
mod settings;
mod stream;

use std::borrow::Cow;
use std::sync::Arc;

use flock_core::{BoxError, Charge, EngineRequest};
use genai::ModelIden;
use genai::adapter::AdapterKind;
use tracing::instrument::WithSubscriber;
use tracing::level_filters::LevelFilter;

use self::limiter::Limiter;
pub(crate) use self::post::Post;
use self::provider::Provider;
use self::settings::Settings;
use crate::LlmError;
use crate::chat::{Chat, Completion};
use crate::model::{Abilities, Access, ModelName, Pacing, TokenSource};
use crate::trace::{self, Asked};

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
    http: reqwest::Client,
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
        let http = http_client(&settings.url).map_err(|error| unusable(error.to_string()))?;
        let client = genai::Client::builder().with_reqwest(http.clone()).build();
        Ok(Self {
            name: name.full.to_owned(),
            model: name.model.to_owned(),
            provider,
            token_source: access.token_source.clone(),
            max_retries: pacing.max_retries.unwrap_or(DEFAULT_RETRIES),
            limiter: Limiter::shared(format!("{} {}", name.model, settings.url), pacing.rates),
            client: client.map_err(|error| unusable(error.to_string()))?,
            http,
            settings,
        })
    }

    pub(crate) fn address(&self) -> String {
        format!("{} {}", self.name, self.settings.url)
    }

    pub(crate) fn redact(&self, text: &str) -> String {
        self.settings.redact(text)
    }

    pub(crate) async fn complete<'a>(&'a self, chat: &Chat, request: &EngineRequest) -> Result<Completion, BoxError> {
        let send = |model: Cow<'a, Self>| async move { model.send(chat, request).await };
        self.call(request, chat.estimate(), chat.options.timeout, (Asked::Chat(chat), trace::completion), send).await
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

pub(crate) fn http_client(url: &reqwest::Url) -> Result<reqwest::Client, BoxError> {
    Ok(flock_net::http_client(url, &["h2", "http/1.1"])?.build()?)
}
