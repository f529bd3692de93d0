//! How a model is asked, whatever it is asked.

use std::time::Duration;

/// How long a reasoning model thinks before it answers, for [`Llm::reasoning_effort`](crate::Llm::reasoning_effort).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names are the providers' own")]
pub enum ReasoningEffort {
    Off,
    Minimal,
    Low,
    Medium,
    High,
    XHigh,
    Max,
}

/// How a model is held to the schema of its output, for [`Llm::schema_mode`](crate::Llm::schema_mode). Its reply is
/// checked in every mode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum SchemaMode {
    /// The provider enforces the schema where it is known to, and takes this one. Else the schema is in the prompt.
    #[default]
    Auto,
    /// The provider is always asked to enforce the schema, and it is an error if it does not take it.
    Enforced,
    /// The provider holds the model to JSON, and the schema is in the prompt.
    Json,
    /// The schema is in the prompt, and the provider enforces nothing.
    Prompt,
}

/// One of OpenAI's APIs, for [`Llm::api`](crate::Llm::api).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Api {
    /// `/chat/completions`, which compatible servers and gateways have too.
    ChatCompletions,
    /// `/responses`, with `store: false`.
    Responses,
    /// `/decisions`, for an agent with `decides(..)`.
    Decisions,
}

/// `None` leaves the choice to the model.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Options {
    pub(crate) max_tokens: Option<u32>,
    pub(crate) temperature: Option<f64>,
    pub(crate) top_p: Option<f64>,
    pub(crate) seed: Option<u32>,
    pub(crate) effort: Option<ReasoningEffort>,
    pub(crate) thinking_budget: Option<u32>,
    pub(crate) schema_mode: SchemaMode,
    /// On, unless this says otherwise.
    pub(crate) prompt_caching: Option<bool>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) stream: bool,
}

impl Options {
    /// Finds the values that suit no model.
    pub(crate) fn check(&self) -> Result<(), &'static str> {
        match *self {
            Self { max_tokens: Some(0), .. } => Err("`max_tokens` must be at least 1"),
            Self { timeout: Some(Duration::ZERO), .. } => Err("`timeout` must be longer than zero"),
            Self { temperature: Some(value), .. } if !(0.0..f64::INFINITY).contains(&value) => {
                Err("`temperature` must be a finite number that is not negative")
            }
            Self { top_p: Some(value), .. } if !(0.0..=1.0).contains(&value) => Err("`top_p` must be from 0 to 1"),
            Self { thinking_budget: Some(0), .. } => {
                Err("`thinking_budget` must be at least 1; for none, set `ReasoningEffort::Off`")
            }
            Self { effort: Some(_), thinking_budget: Some(_), .. } => {
                Err("it has a `reasoning_effort` and a `thinking_budget`; keep one")
            }
            Self { thinking_budget: Some(budget), max_tokens: Some(limit), .. } if budget >= limit => {
                Err("`max_tokens` includes the `thinking_budget`, and must be above it")
            }
            _ => Ok(()),
        }
    }
}
