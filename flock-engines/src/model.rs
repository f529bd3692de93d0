//! The one place where a chat becomes a completion, hosted or embedded.

use std::sync::Arc;

use flock_core::{BoxError, EngineRequest};
use futures_util::future::BoxFuture;
use serde_json::Value;
use tracing::Instrument;

use crate::LlmError;
use crate::answer::Answer;
use crate::chat::{Chat, Completion, OutputSchema};
#[cfg(feature = "local")]
use crate::embedded::Embedded;
#[cfg(feature = "hosted")]
use crate::hosted::Hosted;
use crate::options::{Api, Options, SchemaMode};
use crate::prompt::Layout;
use crate::schema::Dialect;

/// A name of the form `provider/model`.
#[derive(Clone, Copy)]
pub(crate) struct ModelName<'a> {
    pub(crate) full: &'a str,
    pub(crate) provider: &'a str,
    pub(crate) model: &'a str,
}

impl<'a> ModelName<'a> {
    pub(crate) fn parse(full: &'a str) -> Result<Self, LlmError> {
        match full.split_once('/') {
            Some((provider, model)) if !provider.is_empty() && !model.is_empty() => Ok(Self { full, provider, model }),
            _ => Err(LlmError::config(full, "write it as `provider/model`, such as `openai/gpt-4.1`")),
        }
    }

    /// Whether its provider has nothing but decision models.
    pub(crate) fn only_decides(self) -> bool {
        matches!(self.provider, "jev" | "clef")
    }
}

/// What the program says about one provider. It has no `Debug`: even the URL can hold a secret.
#[derive(Clone, Default)]
pub(crate) struct Access {
    pub(crate) base_url: Option<String>,
    pub(crate) api_key: Option<String>,
    pub(crate) token_source: Option<TokenSource>,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) extra_body: Option<Value>,
    pub(crate) api: Option<Api>,
}

impl Access {
    fn is_set(&self) -> bool {
        let Self { base_url, api_key, token_source, headers, extra_body, api } = self;
        base_url.is_some()
            || api_key.is_some()
            || token_source.is_some()
            || !headers.is_empty()
            || extra_body.is_some()
            || api.is_some()
    }
}

pub(crate) type TokenSource = Arc<dyn Fn() -> BoxFuture<'static, Result<String, BoxError>> + Send + Sync>;

/// How hard a hosted model may be pressed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Pacing {
    pub(crate) max_retries: Option<u32>,
    pub(crate) rates: Rates,
}

/// In any minute.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Rates {
    pub(crate) requests: Option<u64>,
    pub(crate) tokens: Option<u64>,
}

/// What shapes a prompt, and is known from the name alone.
#[derive(Clone, Copy)]
pub(crate) struct Abilities {
    /// `None` if the model cannot be held to a schema.
    pub(crate) dialect: Option<Dialect>,
    /// Whether a schema that the dialect cannot express is an error.
    pub(crate) needs_schema: bool,
    /// Whether its API has a format for tool calls.
    pub(crate) takes_tools: bool,
    pub(crate) tool_dialect: Dialect,
    /// A name that would be taken for one of the provider's own tools.
    pub(crate) reserved_tool: Option<&'static str>,
    pub(crate) layout: Layout,
}

impl Abilities {
    pub(crate) fn of(name: ModelName<'_>, mode: SchemaMode) -> Result<Self, LlmError> {
        match name.provider {
            _ if name.only_decides() => Err(LlmError::config(
                name.full,
                "it only makes decisions; give it to `decision_model` or to an agent with `decides(..)`, and give \
                 other agents a language model such as `openai/gpt-4.1`",
            )),
            #[cfg(feature = "hosted")]
            provider if provider != "local" => Hosted::abilities(name, mode),
            _ if matches!(mode, SchemaMode::Json | SchemaMode::Prompt) => {
                Err(LlmError::config(name.full, "it is always held to the schema, so remove `schema_mode`"))
            }
            _ => Ok(Self {
                dialect: Some(Dialect::Full),
                needs_schema: true,
                takes_tools: false,
                tool_dialect: Dialect::Full,
                reserved_tool: None,
                layout: Layout::OutputLast,
            }),
        }
    }

    /// The schema to hold the model to, or `None` if it goes into the prompt.
    pub(crate) fn schema_of(&self, answer: &Answer<'_>) -> Result<Option<OutputSchema>, LlmError> {
        let schema = self.dialect.and_then(|dialect| answer.schema(dialect));
        if schema.is_none() && self.needs_schema {
            let reason = "its provider cannot enforce this schema, so remove `SchemaMode::Enforced`".to_owned();
            return Err(LlmError::Schema { type_name: answer.title(), reason });
        }
        Ok(schema)
    }
}

pub(crate) enum Model {
    #[cfg(feature = "hosted")]
    Hosted(Box<Hosted>),
    #[cfg(feature = "local")]
    Embedded(Embedded),
}

impl Model {
    /// Checks the settings and reads the environment. It sends and loads nothing.
    pub(crate) async fn open(name: ModelName<'_>, access: &Access, pacing: Pacing) -> Result<Self, LlmError> {
        match name.provider {
            "local" if access.is_set() => Err(LlmError::config(
                name.full,
                "it runs in this process, so remove `base_url`, `api_key`, `token_source`, `header`, `extra_body` and \
                 `api`",
            )),
            "local" if pacing != Pacing::default() => Err(LlmError::config(
                name.full,
                "it runs in this process, so remove `max_retries` and the limits a minute",
            )),
            #[cfg(feature = "local")]
            "local" => Ok(Self::Embedded(Embedded::open(name))),
            #[cfg(not(feature = "local"))]
            "local" => Err(LlmError::config(
                name.full,
                "the embedded model needs the `local` feature of flock-agents; build with `--features local`",
            )),
            #[cfg(feature = "hosted")]
            _ => Ok(Self::Hosted(Box::new(Hosted::open(name, access, pacing).await?))),
            #[cfg(not(feature = "hosted"))]
            _ => Err(LlmError::config(name.full, "hosted models need the `llm` feature of flock-agents")),
        }
    }

    /// Fails on an option that the model cannot honour.
    pub(crate) fn check(&self, options: &Options) -> Result<(), LlmError> {
        let checked = match self {
            #[cfg(feature = "hosted")]
            Self::Hosted(model) => model.check(options),
            #[cfg(feature = "local")]
            Self::Embedded(_) => Embedded::check(options),
        };
        checked.map_err(|reason| LlmError::config(self.name(), reason))
    }

    /// Does the slow work that a first call would do, and finds out whether the model can give this answer.
    #[cfg_attr(not(feature = "local"), allow(unused_variables))]
    pub(crate) async fn prepare(&self, answer: Option<&Answer<'_>>) -> Result<(), LlmError> {
        match self {
            #[cfg(feature = "hosted")]
            Self::Hosted(_) => Ok(()),
            #[cfg(feature = "local")]
            Self::Embedded(model) => model.prepare(answer).await,
        }
    }

    /// With its prefix.
    pub(crate) fn name(&self) -> &str {
        match self {
            #[cfg(feature = "hosted")]
            Self::Hosted(model) => &model.name,
            #[cfg(feature = "local")]
            Self::Embedded(model) => &model.name,
        }
    }

    /// Tells it from a model of the same name on another server. It may hold a secret.
    pub(crate) fn address(&self) -> String {
        match self {
            #[cfg(feature = "hosted")]
            Self::Hosted(model) => model.address(),
            #[cfg(feature = "local")]
            Self::Embedded(model) => model.name.clone(),
        }
    }

    /// The error is an [`LlmError`], or says that a budget is used up.
    pub(crate) async fn complete(&self, chat: &Chat, request: &EngineRequest) -> Result<Completion, BoxError> {
        let span = tracing::info_span!("model", model = self.name());
        match self {
            #[cfg(feature = "hosted")]
            Self::Hosted(model) => model.complete(chat, request).instrument(span).await,
            #[cfg(feature = "local")]
            Self::Embedded(model) => model.complete(chat, request).instrument(span).await,
        }
    }

    /// Whether a request has failed with this schema in force, and passed without it.
    #[cfg_attr(not(feature = "hosted"), allow(unused_variables))]
    pub(crate) fn has_refused(&self, schema: &OutputSchema) -> bool {
        match self {
            #[cfg(feature = "hosted")]
            Self::Hosted(model) => model.learned.has_refused(&schema.schema),
            #[cfg(feature = "local")]
            Self::Embedded(_) => false,
        }
    }

    #[cfg_attr(not(feature = "hosted"), allow(unused_variables))]
    pub(crate) fn note_refused(&self, schema: &OutputSchema) {
        match self {
            #[cfg(feature = "hosted")]
            Self::Hosted(model) => model.learned.note_refused(&schema.schema),
            #[cfg(feature = "local")]
            Self::Embedded(_) => {}
        }
    }

    /// The text without this model's secrets, which a server may echo.
    pub(crate) fn redact(&self, text: &str) -> String {
        match self {
            #[cfg(feature = "hosted")]
            Self::Hosted(model) => model.redact(text),
            #[cfg(feature = "local")]
            Self::Embedded(_) => text.to_owned(),
        }
    }
}
