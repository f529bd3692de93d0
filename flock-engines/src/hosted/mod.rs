//! Models behind an HTTP API.
//!
//! `complete` leads. A chat is fitted to its model in `plan`, and `request` hands it to genai with the fields that
//! `wire` has mended. `call` sends it within budgets and limits. What comes back becomes a `reply` or a `failure`, and
//! `learned` says if a changed request might pass. Decisions and Ollama go by `post`, without genai. `sent`
//! describes each request to its span.

mod bill;
mod call;
mod complete;
mod failure;
mod family;
mod history;
mod learned;
mod limiter;
mod plan;
mod post;
mod provider;
mod reply;
mod request;
mod retry;
mod sent;
mod settings;
mod stream;
mod vertex;
mod wire;

use std::sync::Arc;

use flock_core::BoxError;
use genai::ModelIden;
use genai::adapter::AdapterKind;
use serde_json::Value;

use self::family::Family;
use self::learned::Learned;
use self::limiter::Limiter;
pub(crate) use self::post::Post;
use self::provider::Provider;
use self::settings::Settings;
#[cfg(feature = "mcp")]
pub(crate) use self::settings::secret_header;
use self::wire::Wire;
use crate::LlmError;
use crate::model::{Abilities, Access, ModelName, Pacing, TokenSource};
use crate::options::{Api, SchemaMode};
use crate::prompt::Layout;
use crate::schema::Dialect;

const DEFAULT_RETRIES: u32 = 3;

#[derive(Clone)]
pub(crate) struct Hosted {
    /// With its prefix, for errors and prices.
    pub(crate) name: String,
    /// As the provider knows it.
    model: String,
    family: Family,
    provider: Provider,
    pub(crate) api: Option<Api>,
    settings: Settings,
    extra_body: Option<Value>,
    token_source: Option<TokenSource>,
    max_retries: u32,
    limiter: Arc<Limiter>,
    pub(crate) learned: Arc<Learned>,
    http: reqwest::Client,
    client: genai::Client,
}

impl Hosted {
    pub(crate) fn abilities(name: ModelName<'_>, mode: SchemaMode) -> Result<Abilities, LlmError> {
        let provider = Provider::of(name).map_err(|reason| LlmError::config(name.full, reason))?;
        let is_too_old = matches!(Family::of(name.model), Family::Claude(version) if version < (4, 1));
        let dialect = match mode {
            SchemaMode::Auto => provider.dialect.filter(|_| !is_too_old),
            SchemaMode::Enforced => provider.dialect.or(provider.takes_extra_body().then_some(Dialect::Bare)),
            SchemaMode::Json | SchemaMode::Prompt => None,
        };
        let is_ollama = provider.wire == Wire::Ollama;
        Ok(Abilities {
            dialect,
            needs_schema: mode == SchemaMode::Enforced,
            takes_tools: provider.wire != Wire::Cohere,
            // Ollama drops the rules in a tool's schema, but not their words.
            tool_dialect: provider.dialect.filter(|_| !is_ollama).unwrap_or(Dialect::Bare),
            reserved_tool: (provider.wire == Wire::Anthropic && !provider.takes_extra_body()).then_some("web_search"),
            layout: if is_ollama { Layout::OutputLast } else { Layout::StableFirst },
        })
    }

    pub(crate) async fn open(name: ModelName<'_>, access: &Access, pacing: Pacing) -> Result<Self, LlmError> {
        let unusable = |reason: String| LlmError::config(name.full, reason);
        let provider = Provider::of(name).map_err(unusable)?;
        check_fit(name, &provider, access).map_err(|reason| unusable(reason.to_owned()))?;
        let environment = |name: &str| std::env::var_os(name).map(|value| value.to_string_lossy().into_owned());
        let default_url = match provider.default_url {
            Some(url) => url.to_owned(),
            None if provider.adapter == AdapterKind::Vertex => vertex::url(access, environment).map_err(unusable)?,
            None => {
                let defaults = genai::ClientConfig::default();
                let target = defaults.resolve_service_target(ModelIden::new(provider.adapter, name.model)).await;
                target.map_err(|error| unusable(error.to_string()))?.endpoint.base_url().to_owned()
            }
        };
        let settings = Settings::resolve(name, &provider, access, &default_url, environment)?;
        let http =
            http_client(&settings.url).and_then(|it| Ok(it.default_headers(settings.headers.clone()).build()?));
        let http = http.map_err(|error| unusable(error.to_string()))?;
        let client = genai::Client::builder().with_reqwest(http.clone()).build();
        Ok(Self {
            name: name.full.to_owned(),
            model: name.model.to_owned(),
            family: Family::of(name.model),
            provider,
            api: access.api,
            extra_body: access.extra_body.clone(),
            token_source: access.token_source.clone(),
            max_retries: pacing.max_retries.unwrap_or(DEFAULT_RETRIES),
            limiter: Limiter::shared(format!("{} {}", name.model, settings.url), pacing.rates),
            learned: Arc::default(),
            client: client.map_err(|error| unusable(error.to_string()))?,
            http,
            settings,
        })
    }

    pub(crate) fn address(&self) -> String {
        let headers: Vec<_> = self.settings.headers.iter().map(|(name, value)| (name, value.as_bytes())).collect();
        format!("{:?}", (&self.name, self.settings.url.as_str(), self.api, headers, &self.extra_body))
    }

    pub(crate) fn redact(&self, text: &str) -> String {
        self.settings.redact(text)
    }
}

/// Whether the provider can take the model's name, and what the program says about the API and the body.
fn check_fit(name: ModelName<'_>, provider: &Provider, access: &Access) -> Result<(), &'static str> {
    let has_api = |api| provider.has_responses() || api == Api::ChatCompletions && provider.wire == Wire::Ollama;
    // Some providers put the name into the URL.
    if name.model.contains(|c: char| c.is_whitespace() || c.is_control() || matches!(c, '?' | '#')) {
        return Err("its name must not hold a space, `?` or `#`");
    }
    if access.api.is_some_and(|api| !has_api(api)) {
        return Err("its provider has no such choice, so remove `api`");
    }
    match &access.extra_body {
        Some(_) if !provider.takes_extra_body() => {
            Err("Flock cannot add to a request to this provider; remove `extra_body`")
        }
        Some(extra) if !extra.is_object() => Err("its `extra_body` must be a JSON object"),
        Some(extra) if extra.get("stream").is_some() => Err("its `extra_body` must not set `stream`; call `stream`"),
        _ => Ok(()),
    }
}

pub(crate) fn http_client(url: &reqwest::Url) -> Result<reqwest::ClientBuilder, BoxError> {
    flock_net::http_client(url, &["h2", "http/1.1"])
}
