//! A client that is written from the specification, and shares no code with the server.

use std::sync::atomic::{AtomicU64, Ordering};

use axum::Router;
use axum::body::Body;
use axum::http::Request;
use axum::response::Response;
use futures_util::StreamExt;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tower::ServiceExt;

use crate::shop::{text, with};

pub(super) const STATELESS: &str = "2026-07-28";
pub(super) const WITH_SESSIONS: &str = "2025-11-25";
pub(super) const REVISIONS: [&str; 2] = [STATELESS, WITH_SESSIONS];

static NEXT_ID: AtomicU64 = AtomicU64::new(1);

#[derive(Clone)]
pub(super) struct Client {
    pub(super) router: Router,
    pub(super) revision: &'static str,
    pub(super) token: Option<&'static str>,
    pub(super) session: Option<String>,
    pub(super) capabilities: Value,
}

/// The messages that come in reply to one request. To drop it closes the connection.
pub(super) struct Reply {
    pub(super) id: u64,
    messages: mpsc::UnboundedReceiver<Value>,
    _reader: JoinSet<()>,
}

impl Reply {
    pub(super) async fn next(&mut self) -> Value {
        self.messages.recv().await.expect("the reply has ended")
    }

    /// The next message that is no notification of progress.
    pub(super) async fn next_of_note(&mut self) -> Value {
        loop {
            let message = self.next().await;
            if message["method"] != "notifications/progress" {
                return message;
            }
        }
    }
}

impl Client {
    /// A client that can show forms.
    pub(super) async fn new(router: &Router, revision: &'static str, token: Option<&'static str>) -> Self {
        Self::with_capabilities(router, revision, token, json!({ "elicitation": {} })).await
    }

    pub(super) async fn with_capabilities(
        router: &Router,
        revision: &'static str,
        token: Option<&'static str>,
        capabilities: Value,
    ) -> Self {
        let mut client = Self { router: router.clone(), revision, token, session: None, capabilities };
        if revision != STATELESS {
            let response = client.initialize().await;
            client.session = Some(response.headers()["mcp-session-id"].to_str().unwrap().to_owned());
            assert_eq!(client.post(json!({ "method": "notifications/initialized" })).await.status(), 202);
        }
        client
    }

    pub(super) async fn initialize(&self) -> Response {
        let info = json!({ "name": "test", "version": "1" });
        let params = json!({ "protocolVersion": self.revision, "capabilities": self.capabilities, "clientInfo": info });
        self.post(json!({ "id": 0, "method": "initialize", "params": params })).await
    }

    pub(super) fn http(&self, method: &str) -> axum::http::request::Builder {
        let headers = [
            ("host", Some("localhost".to_owned())),
            ("accept", Some("application/json, text/event-stream".to_owned())),
            ("content-type", Some("application/json".to_owned())),
            ("mcp-protocol-version", Some(self.revision.to_owned())),
            ("mcp-session-id", self.session.clone()),
            ("authorization", self.token.map(|token| format!("Bearer {token}"))),
        ];
        let headers = headers.into_iter().filter_map(|(name, value)| Some((name, value?)));
        headers
            .fold(Request::builder().method(method).uri("/mcp"), |request, (name, value)| request.header(name, value))
    }

    pub(super) async fn send(&self, request: axum::http::request::Builder, body: impl Into<Body>) -> Response {
        self.router.clone().oneshot(request.body(body.into()).unwrap()).await.unwrap()
    }

    pub(super) async fn post(&self, mut message: Value) -> Response {
        let mut request = self.http("POST");
        message["jsonrpc"] = "2.0".into();
        if self.revision == STATELESS {
            message["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"] = STATELESS.into();
            message["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"] = self.capabilities.clone();
            request = request.header("mcp-method", text(&message["method"]));
            if let Some(name) = message["params"]["name"].as_str() {
                request = request.header("mcp-name", name);
            }
        }
        self.send(request, message.to_string()).await
    }

    pub(super) fn start(&self, method: &str, params: Value) -> Reply {
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        let message = json!({ "id": id, "method": method, "params": params });
        let (sender, messages) = mpsc::unbounded_channel();
        let client = self.clone();
        let mut reader = JoinSet::new();
        reader.spawn(async move {
            let mut chunks = client.post(message).await.into_body().into_data_stream();
            // In process, a chunk is a whole event or a whole JSON body.
            while let Some(chunk) = chunks.next().await {
                let chunk = String::from_utf8(chunk.unwrap().into()).unwrap();
                for message in chunk.lines().filter_map(|line| line.trim_start_matches("data:").parse().ok()) {
                    _ = sender.send(message);
                }
            }
        });
        Reply { id, messages, _reader: reader }
    }

    pub(super) async fn request(&self, method: &str, params: Value) -> Value {
        self.start(method, params).next_of_note().await
    }

    pub(super) fn start_call(&self, name: &str, arguments: Value) -> Reply {
        let progress = json!({ "progressToken": NEXT_ID.fetch_add(1, Ordering::Relaxed) });
        self.start("tools/call", json!({ "name": name, "arguments": arguments, "_meta": progress }))
    }

    /// The result of a call that shows no form.
    pub(super) async fn call(&self, name: &str, arguments: Value) -> Value {
        self.call_and_fill(name, arguments, &[]).await.0
    }

    /// The result of a call and the forms that it has shown, which get `responses` in order.
    pub(super) async fn call_and_fill(&self, name: &str, arguments: Value, responses: &[Value]) -> (Value, Vec<Value>) {
        let mut forms = Vec::new();
        let mut fill = |request: &Value| {
            assert_eq!(request["method"], "elicitation/create");
            forms.push(request["params"].clone());
            responses.get(forms.len() - 1).unwrap_or_else(|| panic!("one form too many: {request}")).clone()
        };
        let mut reply = self.start_call(name, arguments.clone());
        loop {
            let message = reply.next_of_note().await;
            let result = &message["result"];
            if message["method"].is_string() {
                assert_eq!(self.revision, WITH_SESSIONS);
                self.post(json!({ "id": message["id"], "result": fill(&message) })).await;
            } else if result["resultType"] == "input_required" {
                let requests = result["inputRequests"].as_object().unwrap();
                let responses = Value::from_iter(requests.iter().map(|(key, request)| (key, fill(request))));
                let again = json!({ "inputResponses": responses, "requestState": result["requestState"] });
                reply = self.start("tools/call", with(json!({ "name": name, "arguments": arguments }), again));
            } else {
                assert!(result.is_object(), "{message}");
                return (result.clone(), forms);
            }
        }
    }
}

pub(super) fn accept(content: Value) -> Value {
    json!({ "action": "accept", "content": content })
}

/// The structured content of a result, which its text must repeat.
#[track_caller]
pub(super) fn outputs(result: &Value) -> &Value {
    assert_eq!(result["isError"], false, "{result}");
    assert_eq!(text(&result["content"][0]["text"]).parse::<Value>().unwrap(), result["structuredContent"]);
    &result["structuredContent"]
}

#[track_caller]
pub(super) fn tool_error<'a>(result: &'a Value, cause: &str) -> &'a str {
    let message = text(&result["content"][0]["text"]);
    assert!(result["isError"] == true && result["structuredContent"].is_null() && message.contains(cause), "{result}");
    message
}
