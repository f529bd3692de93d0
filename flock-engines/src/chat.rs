//! A request to a model and its result, whatever the provider.

use std::fmt;
use std::time::Duration;

use flock_core::Image;
use serde_json::Value;

/// For a budget, until the provider has counted.
const BYTES_A_TOKEN: usize = 4;
const TOKENS_AN_IMAGE: usize = 1500;
const USUAL_REPLY_TOKENS: u32 = 1000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    System,
    User,
    Assistant,
}

#[derive(Default)]
pub(crate) struct Chat {
    pub(crate) turns: Vec<(Role, String)>,
    /// They go with the first turn of the user.
    pub(crate) images: Vec<Image>,
    pub(crate) tools: Vec<ToolOffer>,
    /// They follow the turns.
    pub(crate) rounds: Vec<Round>,
    /// In the model's dialect. `None` if the schema is in the prompt.
    pub(crate) output: Option<OutputSchema>,
    pub(crate) options: Options,
}

pub(crate) struct OutputSchema {
    pub(crate) name: String,
    pub(crate) schema: Value,
}

#[derive(Clone)]
pub(crate) struct ToolOffer {
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) parameters: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ToolCall {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) arguments: Value,
}

/// A reply that called tools, and what each gave.
#[cfg_attr(not(feature = "hosted"), allow(dead_code))]
pub(crate) struct Round {
    /// As the provider wants it back, with any signatures.
    pub(crate) reply: Value,
    pub(crate) results: Vec<(ToolCall, String)>,
}

/// `None` leaves the choice to the model.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Options {
    pub(crate) max_tokens: Option<u32>,
    pub(crate) temperature: Option<f64>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) stream: bool,
}

/// A reply that the model finished. One that was cut off or refused is an error.
#[derive(Default)]
pub(crate) struct Completion {
    pub(crate) text: String,
    /// What a reasoning model sent beside its reply.
    pub(crate) reasoning: Option<String>,
    pub(crate) calls: Vec<ToolCall>,
    /// For [`Round::reply`].
    pub(crate) verbatim: Value,
}

impl Chat {
    /// About how many tokens the model will read and write.
    pub(crate) fn estimate(&self) -> (u64, u64) {
        let results = self.rounds.iter().flat_map(|round| &round.results).map(|(_, result)| result.len());
        let bytes = self.to_string().len() + results.sum::<usize>();
        (estimate_tokens(bytes, &self.images), self.options.max_tokens.unwrap_or(USUAL_REPLY_TOKENS).into())
    }
}

pub(crate) fn estimate_tokens(text_bytes: usize, images: &[Image]) -> u64 {
    (text_bytes / BYTES_A_TOKEN + images.len() * TOKENS_AN_IMAGE) as u64
}

/// All that shapes the reply, up to the first tool call.
impl fmt::Display for Chat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.options.temperature.iter().try_for_each(|it| writeln!(f, "temperature: {it}"))?;
        self.options.max_tokens.iter().try_for_each(|it| writeln!(f, "max_tokens: {it}"))?;
        for (role, text) in &self.turns {
            writeln!(f, "\n--- {}\n{text}", format!("{role:?}").to_lowercase())?;
        }
        for (image, n) in self.images.iter().zip(1..) {
            writeln!(f, "\n--- image {n}\n{image:?}")?;
        }
        for ToolOffer { name, description, parameters } in &self.tools {
            writeln!(f, "\n--- tool {name}\n{description}\n{parameters}")?;
        }
        self.output.iter().try_for_each(|it| writeln!(f, "\n--- schema {}\n{}", it.name, it.schema))
    }
}
