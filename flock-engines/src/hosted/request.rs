//! From a chat to what genai sends. Where genai gets a field wrong, `wire` writes that field, as an extra body.

use genai::adapter::AdapterKind;
use genai::chat::{ChatOptions, ChatRequest, ReasoningEffort as Effort, Tool};
use genai::resolver::{AuthData, Endpoint};
use genai::{ModelIden, ServiceTarget};
use serde_json::{Value, json};

use super::Hosted;
use super::family::Family;
use super::plan::Plan;
use super::wire::{Wire, anthropic, chat_completions, gemini, responses, through_genai};
use crate::chat::Chat;
use crate::options::{Options, ReasoningEffort};

/// genai guesses from a model's name: it takes the end of `qwen-max` for an effort, drops what precedes `::` in a
/// fine-tuned model's, and turns off the cache of `gpt-5.6`. So where the name is in the body, it gets this one.
const NO_NAME: &str = "model";

impl Hosted {
    pub(super) fn request(&self, chat: &Chat, plan: &Plan) -> (ServiceTarget, ChatRequest, ChatOptions) {
        let (steps, mut options) = (self.history(chat, plan.wire), self.options_for_genai(plan));
        let messages = || through_genai::messages(chat, &steps, plan.marks_cache && plan.wire == Wire::Anthropic);
        let (messages, mut extra) = match plan.wire {
            Wire::ChatCompletions | Wire::Ollama => (Vec::new(), chat_completions::fields(self, chat, &steps, plan)),
            Wire::Responses => (Vec::new(), responses::fields(self, chat, &steps, plan)),
            Wire::Anthropic => (messages(), anthropic::fields(self, chat, plan)),
            Wire::Gemini => (messages(), gemini::fields(self.family, chat, &plan.options)),
            Wire::Bedrock | Wire::Cohere => (messages(), json!({})),
        };
        if let Some(own) = &self.extra_body {
            merge(&mut extra, own);
        }
        options.extra_body = Some(extra);
        let mut request = ChatRequest::new(messages);
        let tools = chat.tools.iter().map(|tool| {
            Tool::new(tool.name.as_str()).with_description(&tool.description).with_schema(tool.parameters.clone())
        });
        request.tools = (!chat.tools.is_empty()).then(|| tools.collect());

        let adapter = if plan.wire == Wire::Responses { AdapterKind::OpenAIResp } else { self.provider.adapter };
        let model = ModelIden::new(adapter, self.name_for_genai(plan.wire));
        let endpoint = Endpoint::from_owned(self.settings.url.as_str());
        (ServiceTarget { endpoint, auth: self.auth(plan.wire), model }, request, options)
    }

    /// Azure takes a key in a header of its own, and a token as everyone does.
    pub(super) fn has_azure_key(&self) -> bool {
        self.provider.is_azure() && self.token_source.is_none()
    }

    fn auth(&self, wire: Wire) -> AuthData {
        let endpoint = if wire == Wire::Responses { "responses" } else { "chat/completions" };
        let url = format!("{}{endpoint}", self.settings.url);
        match self.settings.key.as_deref() {
            Some(key) if self.has_azure_key() => AuthData::RequestOverride { url, headers: ("api-key", key).into() },
            Some(key) => AuthData::from_single(key),
            // genai would send a key all the same, in the place of the user's own `Authorization`.
            None if self.settings.url.query().is_none() => {
                AuthData::RequestOverride { url, headers: Default::default() }
            }
            None => AuthData::from_single("none"),
        }
    }

    fn name_for_genai(&self, wire: Wire) -> String {
        match (wire, self.model.rsplit_once('-')) {
            // Gemini's name goes into the URL. There an escaped `-` or `::` means the same, and genai overlooks it.
            (Wire::Gemini, Some((start, end))) if Effort::from_keyword(end).is_some() => {
                format!("{start}%2D{end}").replace("::", "%3A%3A")
            }
            (Wire::Gemini, _) => self.model.replace("::", "%3A%3A"),
            _ if self.provider.takes_extra_body() => NO_NAME.to_owned(),
            // These adapters look for no effort, and drop only the first namespace.
            _ => format!("flock::{}", self.model),
        }
    }

    fn options_for_genai(&self, plan: &Plan) -> ChatOptions {
        let Options { max_tokens, temperature, top_p, seed, effort, thinking_budget, .. } = plan.options;
        let mut options = ChatOptions::default().with_capture_raw_body(true);
        (options.temperature, options.top_p, options.seed) = (temperature, top_p, seed.map(Into::into));
        options.max_tokens = max_tokens.filter(|_| !chat_completions::uses_max_completion_tokens(self, plan));
        // For the others, `wire` has the reasoning.
        if matches!(plan.wire, Wire::Bedrock | Wire::ChatCompletions)
            && self.provider.adapter != AdapterKind::OpenRouter
        {
            let is_by_budget = plan.wire == Wire::Bedrock && matches!(self.family, Family::Claude(_));
            let budget = if is_by_budget { anthropic::budget(&plan.options) } else { thinking_budget };
            options.reasoning_effort = budget.map(Effort::Budget).or(effort.map(effort_for_genai));
        }
        options
    }
}

fn effort_for_genai(effort: ReasoningEffort) -> Effort {
    match effort {
        ReasoningEffort::Off => Effort::Zero,
        ReasoningEffort::Minimal => Effort::Minimal,
        ReasoningEffort::Low => Effort::Low,
        ReasoningEffort::Medium => Effort::Medium,
        ReasoningEffort::High => Effort::High,
        ReasoningEffort::XHigh => Effort::XHigh,
        ReasoningEffort::Max => Effort::Max,
    }
}

/// Objects are merged, and any other value of `extra` takes the place of what is there.
pub(super) fn merge(body: &mut Value, extra: &Value) {
    match (body, extra) {
        (Value::Object(body), Value::Object(extra)) => {
            extra.iter().for_each(|(name, value)| merge(body.entry(name).or_insert(Value::Null), value));
        }
        (body, extra) => *body = extra.clone(),
    }
}
