//! Fits a request to its model: which API it goes to, and which of the options go with it.

use std::time::Duration;

use genai::adapter::AdapterKind;
use serde_json::{Value, json};

use super::Hosted;
use super::family::Family;
use super::learned::Adjustments;
use super::wire::{Wire, anthropic, ollama};
use crate::chat::Chat;
use crate::options::{Api, Options, ReasoningEffort, SchemaMode};

/// Anthropic's own client streams a reply that may be longer, since networks drop a connection that stays silent.
const LONGEST_UNSTREAMED: u32 = 21_333;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
/// The pace at which that client expects a model to write.
const TIME_A_TOKEN: Duration = Duration::from_millis(28);

pub(super) struct Plan {
    pub(super) wire: Wire,
    /// Without those that the model refuses, and with a `max_tokens` if the provider wants one.
    pub(super) options: Options,
    /// It may stream though nobody listens.
    pub(super) streams: bool,
    /// Whether to mark the end of what a provider should cache.
    pub(super) marks_cache: bool,
    /// The context window to ask Ollama for.
    pub(super) window: Option<u32>,
    pub(super) adjustments: Adjustments,
}

impl Hosted {
    /// Fails on an option that cannot be honoured. One that only tunes the sampling is left out with a warning.
    pub(crate) fn check(&self, options: &Options) -> Result<(), String> {
        let wire = self.wire(options, false, Adjustments::default());
        if self.api == Some(Api::Decisions) {
            return Err("`Api::Decisions` writes no text, so remove `api` or give this agent another `Llm`".to_owned());
        }
        if options.schema_mode == SchemaMode::Json && matches!(wire, Wire::Anthropic | Wire::Bedrock | Wire::Cohere) {
            return Err("its provider has no JSON mode, so choose another `schema_mode`".to_owned());
        }
        self.check_reasoning(wire, options).map_err(str::to_owned)?;
        if options.prompt_caching == Some(true) && wire == Wire::Bedrock {
            return Err("Flock cannot mark a prompt for this provider's cache, so remove `prompt_caching`".to_owned());
        }
        self.fit_options(wire, *options, Adjustments::default());
        Ok(())
    }

    fn check_reasoning(&self, wire: Wire, options: &Options) -> Result<(), &'static str> {
        let thinks_by_budget = match (wire, self.family) {
            (_, Family::Claude(version)) if version >= (4, 7) => false,
            (Wire::Bedrock, family) => matches!(family, Family::Claude(_)),
            (Wire::Anthropic | Wire::Gemini, _) => true,
            _ => self.provider.adapter == AdapterKind::OpenRouter,
        };
        // These are what genai can ask for without an extra body.
        let on_bedrock = || thinks_by_budget || ["amazon.nova", "openai."].iter().any(|it| self.model.contains(it));
        let can_be_asked = self.provider.takes_extra_body() || wire == Wire::Bedrock && on_bedrock();
        let is_claude = wire == Wire::Anthropic || matches!(self.family, Family::Claude(_));
        let has_no_room = options.max_tokens.is_some_and(|limit| limit <= anthropic::LEAST_BUDGET);
        match (options.effort, options.thinking_budget) {
            (None, None) => Ok(()),
            (Some(ReasoningEffort::Off), _) if !self.family.can_reason() => Ok(()),
            _ if !self.family.can_reason() => {
                Err("it has no reasoning that can be set, so remove `reasoning_effort` and `thinking_budget`")
            }
            _ if !can_be_asked => Err(
                "Flock cannot set its reasoning on this provider, so remove `reasoning_effort` and `thinking_budget`",
            ),
            (_, Some(_)) if !thinks_by_budget => Err("it takes no `thinking_budget`; set `reasoning_effort` instead"),
            (_, Some(budget)) if is_claude && budget < anthropic::LEAST_BUDGET => {
                Err("its `thinking_budget` must be at least 1024")
            }
            (Some(effort), _) if is_claude && thinks_by_budget && effort != ReasoningEffort::Off && has_no_room => {
                Err("to reason, its `max_tokens` must be above 1024")
            }
            _ => Ok(()),
        }
    }

    pub(super) fn plan(&self, chat: &Chat, adjustments: Adjustments) -> Result<Plan, &'static str> {
        let has_documents = !chat.files.documents.is_empty();
        let wire = self.wire(&chat.options, has_documents, adjustments);
        if has_documents && !self.provider.reads_documents() {
            return Err(
                "an input has a `Document`, which this provider's models cannot read; give it the text, or use \
                 `openai/`, `azure/`, `anthropic/`, `gemini/`, `vertex/`, `bedrock_api/` or `open_router/`",
            );
        }
        if has_documents && self.provider.is_azure() && wire == Wire::ChatCompletions {
            return Err("an input has a `Document`, which Azure reads only by `Api::Responses`");
        }
        if wire == Wire::Cohere && !chat.files.images.is_empty() {
            return Err("an input has an `Image`, and Flock can send this provider only text");
        }
        let mut options = self.fit_options(wire, chat.options, adjustments);
        options.max_tokens = options.max_tokens.or_else(|| self.default_max_tokens(wire, &options, adjustments));
        let may_be_long = options.max_tokens > Some(LONGEST_UNSTREAMED);
        Ok(Plan {
            wire,
            options,
            streams: options.stream || may_be_long && matches!(wire, Wire::Anthropic | Wire::Bedrock),
            marks_cache: options.prompt_caching.unwrap_or(true),
            window: (wire == Wire::Ollama).then(|| ollama::window(chat, adjustments.window)).flatten(),
            adjustments,
        })
    }

    /// From 5.6 on, OpenAI bills each write to its cache, and by default writes the whole prompt. That pays only if a
    /// further request may follow.
    pub(super) fn cache_options(&self, chat: &Chat, plan: &Plan) -> Option<Value> {
        let takes_marks = matches!(self.family, Family::Gpt { version, .. } if version >= (5, 6));
        let mode = if plan.marks_cache && !chat.tools.is_empty() { "implicit" } else { "explicit" };
        (takes_marks && self.provider.is_openai() && !plan.adjustments.no_cache_options)
            .then(|| json!({ "mode": mode }))
    }

    fn wire(&self, options: &Options, has_documents: bool, adjustments: Adjustments) -> Wire {
        let by_name = self.provider.has_responses() && self.family.needs_responses(options);
        match (self.api, adjustments.wire) {
            (Some(Api::ChatCompletions), _) => Wire::ChatCompletions,
            (Some(Api::Responses), _) => Wire::Responses,
            _ if has_documents && self.provider.is_azure() => Wire::Responses,
            (_, Some(learned)) => learned,
            _ if by_name => Wire::Responses,
            _ => self.provider.wire,
        }
    }

    fn fit_options(&self, wire: Wire, mut options: Options, adjustments: Adjustments) -> Options {
        let wanted = options.effort.filter(|_| self.family.can_reason());
        options.effort = wanted.map(|effort| adjustments.effort_for(self.family.nearest(effort)));
        if let Some(effort) = options.effort.filter(|it| Some(*it) != wanted && self.learned.is_first_warning("effort"))
        {
            tracing::warn!(model = self.name, "the `reasoning_effort` is {effort:?}, the nearest that the model takes");
        }
        let takes_sampling = self.family.takes_sampling(&options);
        let takes_temperature = takes_sampling && !adjustments.no_temperature;
        let takes_only_one = matches!(self.family, Family::Claude(version) if version >= (4, 1));
        let takes_top_p = takes_sampling && !adjustments.no_top_p && !(takes_only_one && options.temperature.is_some());
        let takes_seed = matches!(wire, Wire::ChatCompletions | Wire::Gemini | Wire::Ollama) && !adjustments.no_seed;
        let left_out = [
            options.temperature.take_if(|_| !takes_temperature).map(|_| "temperature"),
            options.top_p.take_if(|_| !takes_top_p).map(|_| "top_p"),
            options.seed.take_if(|_| !takes_seed).map(|_| "seed"),
        ];
        for option in left_out.into_iter().flatten().filter(|option| self.learned.is_first_warning(option)) {
            tracing::warn!(model = self.name, "`{option}` is left out, because the model would refuse it");
        }
        options
    }

    /// `None` where a provider takes the model's own limit. genai's choices range from 4,096 to 512,000.
    fn default_max_tokens(&self, wire: Wire, options: &Options, adjustments: Adjustments) -> Option<u32> {
        const LONG_ON_BEDROCK: [&str; 6] = ["deepseek.", "minimax.", "moonshot", "nova-2", "openai.", "qwen."];
        let has = |part: &str| self.model.contains(part);
        Some(match (wire, self.family) {
            (Wire::Anthropic, _) | (Wire::Bedrock, Family::Claude(_)) => {
                anthropic::default_max_tokens(self.family, options, adjustments.needs_long_replies)
            }
            (Wire::Bedrock, _) if LONG_ON_BEDROCK.into_iter().any(has) => 16_384,
            (Wire::Bedrock, _) if has("amazon.nova-") => 5000,
            // Bedrock refuses a limit above the model's own.
            (Wire::Bedrock, _) => 4096,
            _ if self.provider.adapter == AdapterKind::Fireworks => 16_384,
            _ => return None,
        })
    }
}

/// The longest time for one request with these options.
pub(super) fn timeout(options: &Options) -> Duration {
    options.timeout.unwrap_or_else(|| DEFAULT_TIMEOUT.max(TIME_A_TOKEN * options.max_tokens.unwrap_or(0)))
}
