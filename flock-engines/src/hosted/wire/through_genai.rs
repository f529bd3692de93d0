//! The messages and replies of the formats that genai converts well: Anthropic's, Gemini's, Bedrock's and Cohere's.

use genai::chat::{
    Binary, CacheControl, ChatMessage, ChatResponse, ContentPart, MessageContent, StopReason, StreamEnd, ToolResponse,
    Usage,
};
use serde_json::{Map, Value, json};

use super::{Wire, non_empty, text, tool_call};
use crate::chat::{Attached, Chat, Role};
use crate::hosted::bill::Bill;
use crate::hosted::history::{Call, Step};
use crate::hosted::reply::Reply;

/// What genai has read of a reply.
#[derive(Default)]
pub(in crate::hosted) struct Parsed {
    content: MessageContent,
    reasoning: Option<String>,
    stop_reason: Option<StopReason>,
    usage: Usage,
}

impl From<ChatResponse> for Parsed {
    fn from(ChatResponse { content, reasoning_content, stop_reason, usage, .. }: ChatResponse) -> Self {
        Self { content, reasoning: reasoning_content, stop_reason, usage }
    }
}

impl From<StreamEnd> for Parsed {
    fn from(end: StreamEnd) -> Self {
        Self {
            content: end.captured_content.unwrap_or_default(),
            reasoning: end.captured_reasoning_content,
            stop_reason: end.captured_stop_reason,
            usage: end.captured_usage.unwrap_or_default(),
        }
    }
}

pub(in crate::hosted) fn messages(chat: &Chat, steps: &[Step<'_>], marks_cache: bool) -> Vec<ChatMessage> {
    let mut messages: Vec<_> = chat.turns_with_files().map(|(role, text, files)| turn(role, text, files)).collect();
    for step in steps {
        match step {
            Step::Calls { reply, calls } => messages.extend(round(reply, calls)),
            Step::Turn(role, text) => messages.push(turn(*role, text, Attached::default())),
        }
    }
    // Writing to the cache costs more than reading, so the inputs are marked only if a further request may follow.
    let marked =
        [Some(0), chat.last_stable_example(), messages.len().checked_sub(1).filter(|_| !chat.tools.is_empty())];
    for position in marked.into_iter().flatten().filter(|_| marks_cache) {
        messages[position].options = Some(CacheControl::Ephemeral.into());
    }
    messages
}

fn turn(role: Role, text: &str, Attached { images, documents }: Attached<'_>) -> ChatMessage {
    let images = images.iter().map(|it| Binary::from_base64(it.media_type(), it.to_base64(), None));
    let documents = documents.iter().map(|(it, _)| Binary::from_base64(it.media_type(), it.to_base64(), None));
    let files = images.chain(documents).map(ContentPart::Binary);
    match role {
        Role::System => ChatMessage::system(text),
        Role::Assistant => ChatMessage::assistant(text),
        Role::User => ChatMessage::user(content(files.chain([ContentPart::from_text(text)]))),
    }
}

fn round(reply: &Value, calls: &[Call<'_>]) -> [ChatMessage; 2] {
    let mut clean = calls.iter();
    let parts = serde_json::from_value::<MessageContent>(reply.clone()).unwrap_or_default().into_iter();
    let parts = parts.filter_map(|part| match part {
        ContentPart::Text(text) if text.trim().is_empty() => None,
        ContentPart::ToolCall(mut call) => {
            let Call { id, name, arguments, .. } = clean.next()?;
            (call.call_id, call.fn_name, call.fn_arguments) = (id.clone(), name.clone(), arguments.clone());
            Some(ContentPart::ToolCall(call))
        }
        other => Some(other),
    });
    let results = calls.iter().map(|call| ToolResponse::new(&call.id, call.result).with_fn_name(&call.name));
    [ChatMessage::assistant(content(parts)), ChatMessage::tool(content(results.map(ContentPart::ToolResponse)))]
}

pub(super) fn sent_back(wire: Wire, reply: &Value) -> (String, String) {
    let content = serde_json::from_value::<MessageContent>(reply.clone()).unwrap_or_default();
    // Gemini gets only the signature of its thoughts.
    let mut reasoning = if wire == Wire::Gemini { String::new() } else { content.reasoning_contents().concat() };
    if reasoning.is_empty() {
        reasoning.extend(content.parts().iter().filter_map(|part| match part {
            ContentPart::Custom(block) => block.data["thinking"].as_str(),
            _ => None,
        }));
    }
    (reasoning, content.texts().concat())
}

fn content(parts: impl Iterator<Item = ContentPart>) -> MessageContent {
    MessageContent::from_parts(parts.collect::<Vec<_>>())
}

/// Keeps what genai does not pass on.
pub(super) fn add_frame(body: &mut Value, mut frame: Map<String, Value>) -> Option<String> {
    for name in ["error", "promptFeedback", "usageMetadata", "candidates"] {
        if let Some(value) = frame.remove(name) {
            body[name] = value;
        }
    }
    None
}

pub(super) fn read(wire: Wire, body: &Value, Parsed { content, reasoning, stop_reason, usage }: Parsed) -> Reply {
    let mut usage = json!(usage);
    if wire == Wire::Bedrock {
        // Its input leaves out the cached tokens.
        let parts =
            ["/prompt_tokens", "/prompt_tokens_details/cached_tokens", "/prompt_tokens_details/cache_creation_tokens"];
        usage["prompt_tokens"] = parts.iter().filter_map(|at| usage.pointer(at)?.as_u64()).sum::<u64>().into();
    }
    // genai reads nothing of a reply whose prompt Gemini has blocked.
    let bill = Some(Bill::read(&usage)).filter(Bill::is_counted).unwrap_or_else(|| Bill::read(&body["usageMetadata"]));
    let calls = content.tool_calls().into_iter();
    let calls = calls.map(|call| tool_call(&json!(call.call_id), &json!(call.fn_name), &call.fn_arguments));
    let stop_reason = stop_reason.map(|reason| reason.raw().to_owned());
    let is_malformed = stop_reason.as_ref().is_some_and(|reason| reason.starts_with("MALFORMED"));
    Reply {
        text: content.texts().concat(),
        reasoning: reasoning.unwrap_or_default(),
        commentary: String::new(),
        calls: calls.collect(),
        verbatim: json!(content),
        stop_reason,
        refusal: non_empty(text(&body["promptFeedback"]["blockReason"])),
        fumble: non_empty(text(&body["candidates"][0]["finishMessage"])).filter(|_| is_malformed),
        bill,
    }
}
