//! Gemini's `generateContent`, on Google's API and on Vertex AI. genai would swap tools such as `googleSearch` for
//! Google's own, and ask a model that cannot think for its thoughts.

use serde_json::{Value, json};

use super::{budget_of, declaration, effort_word, without_blanks};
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
    let takes_levels = !matches!(family, Family::Gemini((..=2, _)));
    Some(match (options.effort, options.thinking_budget) {
        (_, Some(tokens)) => json!({ "thinkingBudget": tokens, "includeThoughts": true }),
        (Some(effort), _) if takes_levels => {
            let level = effort_word(effort.clamp(ReasoningEffort::Minimal, ReasoningEffort::High)).to_uppercase();
            json!({ "thinkingLevel": level, "includeThoughts": true })
        }
        (Some(effort), _) => {
            json!({ "thinkingBudget": budget_of(effort), "includeThoughts": effort != ReasoningEffort::Off })
        }
        (None, None) => return None,
    })
}
