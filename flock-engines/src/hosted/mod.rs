//! Models behind an HTTP API, through genai.

mod client;
mod outcome;
mod provider;
mod settings;

use std::time::Duration;

use genai::adapter::AdapterKind;
use genai::chat::{ChatMessage, ChatOptions, ChatRequest, JsonSpec, ReasoningEffort};
use genai::resolver::{AuthData, Endpoint};
use genai::{ModelIden, ServiceTarget};
use serde_json::json;
use tracing::instrument::WithSubscriber;
use tracing::level_filters::LevelFilter;

use self::provider::Provider;
use self::settings::Settings;
use crate::LlmError;
use crate::chat::{Chat, Completion, Role};
use crate::model::{Access, ModelName};
use crate::schema::Dialect;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

pub(crate) struct Hosted {
    /// With its prefix, for errors.
    name: String,
    /// As the provider knows it.
    model: String,
    provider: Provider,
    settings: Settings,
    client: genai::Client,
}

impl Hosted {
    pub(crate) async fn open(name: ModelName<'_>, access: &Access) -> Result<Self, LlmError> {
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
        let client = client::for_server(&settings.url).map_err(|error| unusable(error.to_string()))?;
        Ok(Self { name: name.full.to_owned(), model: name.model.to_owned(), provider, settings, client })
    }

    pub(crate) fn dialect(&self) -> Option<Dialect> {
        self.provider.dialect
    }

    pub(crate) fn redact(&self, text: &str) -> String {
        self.settings.redact(text)
    }

    pub(crate) async fn complete(&self, chat: &Chat) -> Result<Completion, LlmError> {
        let messages = chat.turns.iter().map(|(role, text)| match role {
            Role::System => ChatMessage::system(text),
            Role::User => ChatMessage::user(text),
            Role::Assistant => ChatMessage::assistant(text),
        });
        let mut options = ChatOptions::default().with_capture_raw_body(true);
        options.max_tokens = chat.options.max_tokens;
        options.temperature = chat.options.temperature;
        options.response_format = chat.output.as_ref().map(|it| JsonSpec::new(&it.name, it.schema.clone()).into());
        let target = ServiceTarget {
            endpoint: Endpoint::from_owned(self.settings.url.as_str()),
            // genai insists on a key, and a server that needs none ignores it.
            auth: AuthData::from_single(self.settings.key.as_deref().unwrap_or("none")),
            model: ModelIden::new(self.provider.adapter, self.verbatim_name(&mut options)),
        };

        let limit = chat.options.timeout.unwrap_or(DEFAULT_TIMEOUT);
        let call = self.client.exec_chat(target, ChatRequest::new(messages.collect()), Some(&options));
        let call = tokio::time::timeout(limit, Box::pin(call));
        // genai traces whole response bodies, in which a server may echo the key.
        let is_traced = LevelFilter::current() == LevelFilter::TRACE;
        let result = if is_traced { call.with_subscriber(tracing::Dispatch::none()).await } else { call.await };
        match result {
            Ok(Ok(response)) => self.completion(response, chat),
            Ok(Err(error)) => Err(self.failure(error)),
            Err(_) => Err(LlmError::Timeout { model: self.name.clone(), limit }),
        }
    }

    /// The name to give genai so that the provider gets the user's.
    ///
    /// genai drops what precedes `::`, which fine-tuned models have in their names, and takes the end of `qwen-max`
    /// or `o3-mini-high` for a reasoning effort. Escapes hide both, and mean the same in a URL.
    fn verbatim_name(&self, options: &mut ChatOptions) -> String {
        let escaped = match self.model.rsplit_once('-') {
            Some((start, end)) if ReasoningEffort::from_keyword(end).is_some() => format!("{start}%2D{end}"),
            _ => self.model.clone(),
        };
        let escaped = escaped.replace("::", "%3A%3A");
        match self.provider.adapter {
            _ if escaped == self.model => {}
            // These look for no effort, and take no extra body.
            AdapterKind::Cohere | AdapterKind::BedrockApi => return format!("flock::{}", self.model),
            AdapterKind::Gemini => {}
            AdapterKind::Fireworks if !self.model.contains('/') => {
                options.extra_body = Some(json!({ "model": format!("accounts/fireworks/models/{}", self.model) }));
            }
            _ => options.extra_body = Some(json!({ "model": self.model })),
        }
        escaped
    }
}
