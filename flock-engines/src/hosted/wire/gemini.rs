//! Gemini's `generateContent`, on Google's API and on Vertex AI. genai would swap tools such as `googleSearch` for
//! Google's own, and ask a model that cannot think for its thoughts.

use serde_json::{Value, json};

use super::{Reasoning, budget_of, declaration, effort_word, without_blanks};
use crate::chat::Chat;
use crate::hosted::family::Family;
use crate::options::{Options, ReasoningEffort};

pub(in crate::hosted) fn fields(family: Family, chat: &Chat, options: &Options) -> Value {
    let config = without_blanks(&json!({
        "responseMimeType": (chat.output.is_some() || chat.wants_json).then_some("application/json"),
        "responseJsonSchema": chat.output.as_ref().map(|output| &output.schema),
        "maxOutputTokens": options.max_tokens,
        "temperature": options.temperature,
        "topP": options.top_p,
        // It is a signed number of 32 bits.
        "seed": options.seed.map(u32::cast_signed),
        "thinkingConfig": thinking(family, options),
    }));
    let mut fields = json!({ "generationConfig": config });
    if !chat.tools.is_empty() {
        let tools: Value = chat.tools.iter().map(|tool| declaration(tool, "parametersJsonSchema")).collect();
        fields["tools"] = json!([{ "functionDeclarations": tools }]);
    }
    fields
}

fn thinking(family: Family, options: &Options) -> Option<Value> {
    Some(match reasoning(family, options) {
        (Some(effort), _) => json!({ "thinkingLevel": effort_word(effort).to_uppercase(), "includeThoughts": true }),
        (None, Some(tokens)) => {
            let has_thoughts = tokens > 0 || options.thinking_budget.is_some();
            json!({ "thinkingBudget": tokens, "includeThoughts": has_thoughts })
        }
        (None, None) => return None,
    })
}

pub(in crate::hosted) fn reasoning(family: Family, options: &Options) -> Reasoning {
    let takes_levels = !matches!(family, Family::Gemini((..=2, _)));
    match (options.effort, options.thinking_budget) {
        (Some(effort), None) if takes_levels => {
            (Some(effort.clamp(ReasoningEffort::Minimal, ReasoningEffort::High)), None)
        }
        (effort, budget) => (None, budget.or(effort.map(budget_of))),
    }
}
