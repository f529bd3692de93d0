//! The body of `POST /responses`.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::fault::Fault;
use super::{ids, variable};

const UNSUPPORTED: [&str; 8] =
    ["tools", "instructions", "max_output_tokens", "max_tool_calls", "temperature", "top_p", "reasoning", "prompt"];

#[derive(Deserialize)]
pub(super) struct Create {
    #[serde(default)]
    input: Value,
    stream: Option<bool>,
    background: Option<bool>,
    store: Option<bool>,
    stream_options: Option<Value>,
    pub(super) previous_response_id: Option<String>,
    #[serde(default)]
    conversation: Value,
    agent_session_id: Option<String>,
    response_id: Option<String>,
    model: Option<String>,
    pub(super) metadata: Option<BTreeMap<String, String>>,
    agent_reference: Option<Map<String, Value>>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

impl Create {
    pub(super) fn read(body: &[u8], assigned_id: Option<&str>) -> Result<Self, Fault> {
        let json: Value = serde_json::from_slice(body)
            .map_err(|error| Fault::new("invalid_request_error", error.to_string(), None))?;
        if !json.is_object() {
            return Err(Fault::new("invalid_request", "request body must be a JSON object", None));
        }
        let mismatch = |error: serde_path_to_error::Error<serde_json::Error>| {
            Fault::mismatch(&error.path().to_string(), &error.inner().to_string())
        };
        let mut request: Self = serde_path_to_error::deserialize(json).map_err(mismatch)?;
        request.response_id = assigned_id.map(str::to_owned).or(request.response_id);
        request.check().map(|()| request)
    }

    fn check(&self) -> Result<(), Fault> {
        let is_id = |id: &str| (1..=256).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_graphic());
        let is_short = |(key, value): (&String, &String)| key.chars().count() <= 64 && value.chars().count() <= 512;
        let shapes = [
            ("input", "a string or an array", matches!(self.input, Value::Null | Value::String(_) | Value::Array(_))),
            (
                "conversation",
                "an id of up to 256 characters",
                self.conversation.is_null() || self.conversation().is_some_and(is_id),
            ),
            ("agent_session_id", "up to 256 characters", self.agent_session_id.as_deref().is_none_or(is_id)),
            (
                "metadata",
                "up to 16 keys of 64 characters with values of 512",
                self.metadata.iter().all(|it| it.len() <= 16 && it.iter().all(is_short)),
            ),
            ("model", "up to 256 characters", self.model.iter().all(|model| model.len() <= 256)),
            ("agent_reference", "up to 1,000 characters", json!(self.agent_reference).to_string().len() <= 1000),
        ];
        if let Some((path, wanted, _)) = shapes.into_iter().find(|(.., fits)| !fits) {
            return Err(Fault::mismatch(path, &format!("Expected {wanted}")));
        }
        if self.is_background() && !self.is_stored() {
            return Err(Fault::new("unsupported_parameter", "background=true requires store=true", Some("background")));
        }
        if self.stream_options.is_some() && !self.is_stream() {
            return Err(Fault::new("invalid_mode", "stream_options requires stream=true", Some("stream")));
        }
        self.previous_response_id.iter().try_for_each(|id| ids::check(id, "previous_response_id"))?;
        self.response_id.iter().try_for_each(|id| ids::check(id, "response_id"))
    }

    pub(super) fn is_stream(&self) -> bool {
        self.stream == Some(true)
    }

    pub(super) fn is_background(&self) -> bool {
        self.background == Some(true)
    }

    pub(super) fn is_stored(&self) -> bool {
        self.store != Some(false)
    }

    pub(super) fn chose_id(&self) -> bool {
        self.response_id.is_some()
    }

    pub(super) fn conversation(&self) -> Option<&str> {
        self.conversation.as_str().or(self.conversation["id"].as_str())
    }

    /// The parts of each message, or why the application cannot serve this request.
    pub(super) fn messages(&self) -> Result<Vec<Vec<&str>>, String> {
        let option = |name: &str| self.others.get(name).unwrap_or(&Value::Null);
        let is_empty = |it: &Value| [Value::Null, json!(""), json!([]), json!({})].contains(it);
        let choices = [
            ("tool_choice", option("tool_choice"), &["auto", "none"][..]),
            ("text.format", &option("text")["format"]["type"], &["text"]),
        ];
        let mut refused = (UNSUPPORTED.into_iter().filter(|name| !is_empty(option(name)))).chain(
            choices
                .into_iter()
                .filter(|(_, it, fine)| !it.is_null() && !fine.iter().any(|one| it == one))
                .map(|it| it.0),
        );
        if let Some(name) = refused.next() {
            return Err(format!("The '{name}' option is not supported."));
        }
        let messages = match &self.input {
            Value::Array(items) => items.iter().map(parts).collect::<Result<_, _>>()?,
            text => vec![Vec::from_iter(text.as_str())],
        };
        let is_blank = messages.iter().flatten().all(|text| text.trim().is_empty());
        if is_blank { Err("The request contains no text input.".to_owned()) } else { Ok(messages) }
    }

    /// The response as it is before anything has happened.
    pub(super) fn response(&self) -> Value {
        let thread = self.previous_response_id.as_deref().or(self.conversation());
        let id = self.response_id.clone().unwrap_or_else(|| ids::response(thread));
        let [name, version] = ["FOUNDRY_AGENT_NAME", "FOUNDRY_AGENT_VERSION"].map(variable);
        let default = json!({ "type": "agent_reference", "name": name.as_deref().unwrap_or("server-default-agent") });
        let agent = self.agent_reference.clone().map_or(default, Value::Object);
        let of_thread = thread.map(|thread| {
            let version = agent["version"].as_str().or(version.as_deref()).unwrap_or_default();
            let partition = ids::partition(thread).unwrap_or(thread.to_owned());
            ids::digest(&[agent["name"].as_str().unwrap_or_default(), version, &partition])[..63].to_owned()
        });
        let session = self.agent_session_id.clone().or(variable("FOUNDRY_AGENT_SESSION_ID")).or(of_thread);
        let mut response = json!({
            "id": id, "response_id": id, "object": "response", "created_at": now(), "status": "in_progress", "output": [],
            "model": self.model.as_deref().unwrap_or_default(), "parallel_tool_calls": false, "agent_reference": agent,
            "agent_session_id": session.unwrap_or_else(|| ids::random_hex(63)), "background": self.is_background(),
            "metadata": self.metadata, "previous_response_id": self.previous_response_id,
            "conversation": self.conversation().map(|id| json!({ "id": id })),
        });
        response.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
        response
    }
}

fn parts(message: &Value) -> Result<Vec<&str>, String> {
    if message["role"] != "user" || message.get("type").is_some_and(|kind| kind != "message") {
        return Err("Only user messages are supported as input.".to_owned());
    }
    let parts = match &message["content"] {
        Value::Array(parts) => {
            parts.iter().map(|it| it["text"].as_str().filter(|_| it["type"] == "input_text")).collect()
        }
        text => text.as_str().map(|text| vec![text]),
    };
    parts.ok_or_else(|| "Only text content is supported.".to_owned())
}

pub(super) fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}
