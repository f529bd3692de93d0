//! Anthropic's Messages API. genai would swap a tool named `web_search` for Anthropic's own, and choose a `max_tokens`
//! that needs a stream.

use serde_json::{Value, json};

use super::{Reasoning, budget_of, declaration, effort_word};
use crate::chat::Chat;
use crate::hosted::Hosted;
use crate::hosted::family::Family;
use crate::hosted::plan::Plan;
use crate::options::{Options, ReasoningEffort};

pub(in crate::hosted) const LEAST_BUDGET: u32 = 1024;
/// Short enough to need no stream.
const USUAL_MAX_TOKENS: u32 = 20_000;

pub(in crate::hosted) fn fields(model: &Hosted, chat: &Chat, plan: &Plan) -> Value {
    let mut fields = json!({ "model": model.model });
    if !chat.tools.is_empty() {
        fields["tools"] = chat.tools.iter().map(|tool| declaration(tool, "input_schema")).collect();
    }
    if let Some(output) = &chat.output {
        fields["output_config"]["format"] = json!({ "type": "json_schema", "schema": output.schema });
    }
    match reasoning(model.family, &plan.options) {
        (Some(ReasoningEffort::Off), _) => fields["thinking"] = json!({ "type": "disabled" }),
        (Some(effort), _) => {
            fields["thinking"] = json!({ "type": "adaptive" });
            fields["output_config"]["effort"] = effort_word(effort).into();
        }
        (None, Some(tokens)) => fields["thinking"] = json!({ "type": "enabled", "budget_tokens": tokens }),
        (None, None) => {}
    }
    fields
}

pub(in crate::hosted) fn reasoning(family: Family, options: &Options) -> Reasoning {
    let takes_levels = matches!(family, Family::Claude(version) if version >= (4, 6));
    match options.effort {
        Some(ReasoningEffort::Off) => (options.effort, None),
        Some(effort) if takes_levels => (Some(effort.max(ReasoningEffort::Low)), None),
        _ => (None, budget(options)),
    }
}

/// The tokens to think for, which must leave room for the reply.
pub(in crate::hosted) fn budget(options: &Options) -> Option<u32> {
    let half = options.max_tokens.map_or(u32::MAX, |limit| limit / 2);
    let effort = options.effort.filter(|effort| *effort != ReasoningEffort::Off);
    options.thinking_budget.or(effort.map(|effort| budget_of(effort).min(half).max(LEAST_BUDGET)))
}

/// The API wants a number, and counts the thinking against it. `was_too_low` if the usual one has cut a reply off.
pub(in crate::hosted) fn default_max_tokens(family: Family, options: &Options, was_too_low: bool) -> u32 {
    let longest = match family {
        Family::Claude((..=3, ..=4)) => 4096,
        Family::Claude((3, 5)) => 8192,
        Family::Claude((4, ..=4)) => 32_000,
        Family::Claude(version) if version >= (4, 6) => 128_000,
        _ => 64_000,
    };
    let may_be_long = was_too_low
        || options.stream
        || options.effort >= Some(ReasoningEffort::High)
        || options.thinking_budget > Some(USUAL_MAX_TOKENS / 2);
    if may_be_long { longest } else { longest.min(USUAL_MAX_TOKENS) }
}
