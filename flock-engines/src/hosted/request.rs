//! From a chat to what genai sends.

use genai::adapter::AdapterKind;
use genai::chat::{
    Binary, ChatMessage, ChatOptions, ChatRequest, ContentPart, JsonSpec, MessageContent, ReasoningEffort, Tool,
    ToolResponse,
};
use genai::resolver::{AuthData, Endpoint};
use genai::{ModelIden, ServiceTarget};
use serde_json::{Map, Value, json};

use super::Hosted;
use crate::chat::{Chat, Role, Round};
use crate::schema::Dialect;

impl Hosted {
    pub(super) fn request(&self, chat: &Chat) -> (ServiceTarget, ChatRequest, ChatOptions) {
        let (mut options, mut extra) = (ChatOptions::default().with_capture_raw_body(true), Map::new());
        options.temperature = chat.options.temperature;
        options.response_format = chat.output.as_ref().map(|it| JsonSpec::new(&it.name, it.schema.clone()).into());
        match chat.options.max_tokens {
            // genai chooses the field by the model's name, which a deployment hides.
            Some(limit) if self.is_azure() => drop(extra.insert("max_completion_tokens".to_owned(), limit.into())),
            limit => options.max_tokens = limit,
        }
        let mut request = ChatRequest::new(messages(chat));
        if chat.rounds.first().is_some_and(|round| round.reply.get("role").is_some()) {
            extra.insert("messages".to_owned(), openai_messages(chat));
        } else {
            request.messages.extend(chat.rounds.iter().flat_map(round_messages));
        }
        let tools = chat.tools.iter().map(|tool| {
            Tool::new(tool.name.as_str()).with_description(&tool.description).with_schema(tool.parameters.clone())
        });
        request.tools = (!chat.tools.is_empty()).then(|| tools.collect());

        let model = ModelIden::new(self.provider.adapter, self.verbatim_name(&mut extra));
        options.extra_body = (!extra.is_empty()).then_some(extra.into());
        let endpoint = Endpoint::from_owned(self.settings.url.as_str());
        (ServiceTarget { endpoint, auth: self.auth(), model }, request, options)
    }

    pub(super) fn is_azure(&self) -> bool {
        self.provider.dialect == Some(Dialect::Azure)
    }

    /// Azure takes a key in a header of its own, and a token as everyone does.
    pub(super) fn has_azure_key(&self) -> bool {
        self.is_azure() && self.token_source.is_none()
    }

    fn auth(&self) -> AuthData {
        // genai insists on a key, and a server that needs none ignores it.
        let key = self.settings.key.as_deref().unwrap_or("none");
        if self.has_azure_key() {
            let url = format!("{}chat/completions", self.settings.url);
            return AuthData::RequestOverride { url, headers: ("api-key", key).into() };
        }
        AuthData::from_single(key)
    }

    /// The name to give genai so that the provider gets the user's.
    ///
    /// genai drops what precedes `::`, which fine-tuned models have in their names, and takes the end of `qwen-max`
    /// or `o3-mini-high` for a reasoning effort. Escapes hide both, and mean the same in a URL.
    fn verbatim_name(&self, extra: &mut Map<String, Value>) -> String {
        let escaped = match self.model.rsplit_once('-') {
            Some((start, end)) if ReasoningEffort::from_keyword(end).is_some() => format!("{start}%2D{end}"),
            _ => self.model.clone(),
        };
        let escaped = escaped.replace("::", "%3A%3A");
        let in_body = match self.provider.adapter {
            _ if escaped == self.model => return escaped,
            // These look for no effort, and take no extra body.
            AdapterKind::Cohere | AdapterKind::BedrockApi => return format!("flock::{}", self.model),
            AdapterKind::Gemini => return escaped,
            AdapterKind::Fireworks if !self.model.contains('/') => format!("accounts/fireworks/models/{}", self.model),
            _ => self.model.clone(),
        };
        extra.insert("model".to_owned(), in_body.into());
        escaped
    }
}

fn messages(chat: &Chat) -> Vec<ChatMessage> {
    let mut images = chat.images.iter().map(|it| Binary::from_base64(it.media_type(), it.to_base64(), None));
    let message = |(role, text): &(Role, String)| match role {
        Role::System => ChatMessage::system(text),
        Role::Assistant => ChatMessage::assistant(text),
        Role::User => {
            let parts = images.by_ref().map(ContentPart::Binary).chain([ContentPart::from_text(text)]);
            ChatMessage::user(MessageContent::from_parts(parts.collect::<Vec<_>>()))
        }
    };
    chat.turns.iter().map(message).collect()
}

fn round_messages(Round { reply, results }: &Round) -> [ChatMessage; 2] {
    let results = results.iter().map(|(call, result)| ToolResponse::new(&call.id, result).with_fn_name(&call.name));
    let results = MessageContent::from_parts(results.map(ContentPart::ToolResponse).collect::<Vec<_>>());
    let reply: MessageContent = serde_json::from_value(reply.clone()).unwrap_or_default();
    [ChatMessage::assistant(reply), ChatMessage::tool(results)]
}

/// genai would drop the fields of a tool call that it does not know, such as the thought signature that Gemini sends
/// on its OpenAI-compatible route.
fn openai_messages(chat: &Chat) -> Value {
    let turns = chat.turns.iter().map(|(role, text)| {
        let content = match role {
            Role::User if !chat.images.is_empty() => {
                let images =
                    chat.images.iter().map(|image| json!({ "type": "image_url", "image_url": { "url": image } }));
                images.chain([json!({ "type": "text", "text": text })]).collect()
            }
            _ => json!(text),
        };
        json!({ "role": format!("{role:?}").to_lowercase(), "content": content })
    });
    let rounds = chat.rounds.iter().flat_map(|Round { reply, results }| {
        let result = |(call, text): &(crate::chat::ToolCall, String)| json!({ "role": "tool", "tool_call_id": call.id, "content": text });
        [reply.clone()].into_iter().chain(results.iter().map(result))
    });
    turns.chain(rounds).collect()
}
