//! The one place where a chat becomes a completion, hosted or embedded.

use crate::LlmError;
use crate::answer::Answer;
use crate::chat::{Chat, Completion};
#[cfg(feature = "local")]
use crate::embedded::Embedded;
#[cfg(feature = "hosted")]
use crate::hosted::Hosted;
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
}

/// What the program says in place of the environment. It has no `Debug`: even the URL can hold a secret.
#[derive(Clone, Default)]
pub(crate) struct Access {
    pub(crate) base_url: Option<String>,
    pub(crate) api_key: Option<String>,
}

pub(crate) enum Model {
    #[cfg(feature = "hosted")]
    Hosted(Box<Hosted>),
    #[cfg(feature = "local")]
    Embedded(Embedded),
}

impl Model {
    /// Checks the settings and reads the environment. It sends and loads nothing.
    pub(crate) async fn open(name: ModelName<'_>, access: &Access) -> Result<Self, LlmError> {
        match name.provider {
            "local" if access.base_url.is_some() || access.api_key.is_some() => {
                Err(LlmError::config(name.full, "it runs in this process, so remove `base_url` and `api_key`"))
            }
            #[cfg(feature = "local")]
            "local" => Ok(Self::Embedded(Embedded::open(name))),
            #[cfg(not(feature = "local"))]
            "local" => Err(LlmError::config(
                name.full,
                "the embedded model needs the `local` feature of flock-agents; build with `--features local`",
            )),
            #[cfg(feature = "hosted")]
            _ => Ok(Self::Hosted(Box::new(Hosted::open(name, access).await?))),
            #[cfg(not(feature = "hosted"))]
            _ => Err(LlmError::config(name.full, "hosted models need the `llm` feature of flock-agents")),
        }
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

    /// `None` if the model cannot be held to a schema.
    pub(crate) fn dialect(&self) -> Option<Dialect> {
        match self {
            #[cfg(feature = "hosted")]
            Self::Hosted(model) => model.dialect(),
            #[cfg(feature = "local")]
            Self::Embedded(_) => Some(Dialect::Full),
        }
    }

    pub(crate) async fn complete(&self, chat: &Chat) -> Result<Completion, LlmError> {
        match self {
            #[cfg(feature = "hosted")]
            Self::Hosted(model) => model.complete(chat).await,
            #[cfg(feature = "local")]
            Self::Embedded(model) => model.complete(chat).await,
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
