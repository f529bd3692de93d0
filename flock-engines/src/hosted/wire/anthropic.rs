//! Anthropic's Messages API. genai would swap a tool named `web_search` for Anthropic's own, and choose a `max_tokens`
//! that needs a stream.

use serde_json::{Value, json};

use super::{budget_of, effort_word};
use crate::chat::{Chat, ToolOffer};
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
        let tool = |ToolOffer { name, description, parameters }: &ToolOffer| json!({ "name": name, "description": description, "input_schema": parameters });
        fields["tools"] = chat.tools.iter().map(tool).collect();
    }
    if let Some(output) = &chat.output {
        fields["output_config"]["format"] = json!({ "type": "json_schema", "schema": output.schema });
    }
    let version = if let Family::Claude(version) = model.family { version } else { (0, 0) };
    let with_budget = |tokens: u32| json!({ "type": "enabled", "budget_tokens": tokens });
    match (plan.options.effort, plan.options.thinking_budget) {
        (_, Some(tokens)) => fields["thinking"] = with_budget(tokens),
        (Some(ReasoningEffort::Off), _) => fields["thinking"] = json!({ "type": "disabled" }),
        (Some(effort), _) if version >= (4, 6) => {
            let effort =
                if effort == ReasoningEffort::XHigh && version < (4, 7) { ReasoningEffort::High } else { effort };
            fields["thinking"] = json!({ "type": "adaptive" });
            fields["output_config"]["effort"] = effort_word(effort.max(ReasoningEffort::Low)).into();
        }
        (Some(effort), _) => {
            let half = plan.options.max_tokens.map_or(u32::MAX, |limit| limit / 2);
            fields["thinking"] = with_budget(budget_of(effort).min(half).max(LEAST_BUDGET));
        }
        (None, None) => {}
    }
    fields
}

/// The API wants a number, and counts the thinking against it.
pub(in crate::hosted) fn default_max_tokens(family: Family, options: &Options) -> u32 {
    let longest = match family {
        Family::Claude((..=3, ..=4)) => 4096,
        Family::Claude((3, 5)) => 8192,
        Family::Claude((4, ..=4)) => 32_000,
        _ => 64_000,
    };
    let wanted = match (options.effort, options.thinking_budget) {
        (_, Some(budget)) => {
            return budget.saturating_add(USUAL_MAX_TOKENS / 2).min(longest.max(budget.saturating_add(1)));
        }
        (Some(effort), _) if effort >= ReasoningEffort::High => longest,
        _ => USUAL_MAX_TOKENS,
    };
    wanted.min(longest)
}
