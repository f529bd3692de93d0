//! A request to a model and its result, whatever the provider.

use std::time::Duration;

use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    System,
    User,
    Assistant,
}

pub(crate) struct Chat {
    /// The agent that asks.
    pub(crate) agent: String,
    pub(crate) turns: Vec<(Role, String)>,
    /// In the model's dialect. `None` if the schema is in the prompt.
    pub(crate) output: Option<OutputSchema>,
    pub(crate) options: Options,
}

pub(crate) struct OutputSchema {
    #[cfg_attr(not(feature = "hosted"), allow(dead_code))]
    pub(crate) name: String,
    pub(crate) schema: Value,
}

/// `None` leaves the choice to the model.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Options {
    pub(crate) max_tokens: Option<u32>,
    pub(crate) temperature: Option<f64>,
    pub(crate) timeout: Option<Duration>,
}

/// A reply that the model finished. One that was cut off or refused is an error.
pub(crate) struct Completion {
    pub(crate) text: String,
}
