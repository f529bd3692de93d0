//! A provider on loopback that records its requests.

use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use flock_engines::Llm;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::formats::{Said, respond};

pub(crate) const KEY: &str = "sk-mock-0123456789";

#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub(crate) uri: String,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Value,
}

pub(crate) struct Mock {
    pub(crate) url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Mock {
    /// `respond` gets each request with the number of those before it.
    pub(crate) async fn new(respond: impl Fn(&Request, usize) -> Response + Clone + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mock = Self { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let requests = Arc::clone(&mock.requests);
        let handler = move |uri: Uri, headers, Json(body)| async move {
            let request = Request { uri: uri.to_string(), headers, body };
            let mut requests = requests.lock().unwrap();
            let response = respond(&request, requests.len());
            requests.push(request);
            response
        };
        tokio::spawn(axum::serve(listener, Router::new().fallback(handler)).into_future());
        mock
    }

    /// Gives these replies in turn, and then the last one for ever, in the wire format of the request.
    pub(crate) async fn replying(replies: &[&str]) -> Self {
        let replies: Vec<String> = replies.iter().map(|reply| (*reply).to_owned()).collect();
        Self::new(move |request, n| respond(request, &Said::text(&replies[n.min(replies.len() - 1)]))).await
    }

    /// The same for replies that may call tools.
    pub(crate) async fn saying<const N: usize>(replies: [Said; N]) -> Self {
        Self::new(move |request, n| respond(request, &replies[n.min(N - 1)])).await
    }

    /// Refuses the requests for which `fault` gives a status and a body, and answers the others with `reply`.
    pub(crate) async fn refusing(reply: &'static str, fault: fn(&Request) -> Option<(u16, Value)>) -> Self {
        Self::new(move |request, _| match fault(request) {
            Some((status, body)) => (StatusCode::from_u16(status).unwrap(), Json(body)).into_response(),
            None => respond(request, &Said::text(reply)),
        })
        .await
    }

    /// Gives these bodies in turn, and then the last one for ever.
    pub(crate) async fn in_turn<const N: usize>(bodies: [Value; N]) -> Self {
        Self::new(move |_, n| Json(bodies[n.min(N - 1)].clone()).into_response()).await
    }

    pub(crate) async fn sending(status: u16, body: Value) -> Self {
        Self::new(move |_, _| (StatusCode::from_u16(status).unwrap(), Json(body.clone())).into_response()).await
    }

    pub(crate) fn llm(&self, model: &str) -> Llm {
        Llm::new(model).base_url(&self.url).api_key(KEY)
    }

    pub(crate) fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    pub(crate) fn only_request(&self) -> Request {
        let [request] = self.requests().try_into().unwrap();
        request
    }
}

pub(crate) fn openai(text: &str, reason: &str) -> Value {
    json!({ "choices": [{ "message": { "role": "assistant", "content": text, "refusal": null }, "finish_reason": reason }] })
}

pub(crate) fn anthropic(text: &str, reason: &str) -> Value {
    json!({ "content": [{ "type": "text", "text": text }], "stop_reason": reason })
}

pub(crate) fn gemini(text: &str, reason: &str) -> Value {
    json!({ "candidates": [{ "content": { "role": "model", "parts": [{ "text": text }] }, "finishReason": reason }] })
}

/// An OpenAI reply that calls tools, each with a field that Gemini adds on its compatible route.
pub(crate) fn calling(calls: &[(&str, &str)]) -> Value {
    let calls = calls.iter().enumerate().map(|(n, (name, arguments))| {
        let (function, extra) =
            (json!({ "name": name, "arguments": arguments }), json!({ "google": { "thought_signature": "s" } }));
        json!({ "id": format!("c{n}"), "type": "function", "function": function, "extra_content": extra })
    });
    let message = json!({ "role": "assistant", "content": null, "tool_calls": calls.collect::<Value>() });
    json!({ "choices": [{ "message": message, "finish_reason": "tool_calls" }] })
}

pub(crate) fn counted(mut openai: Value) -> Value {
    openai["usage"] = json!({ "prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120 });
    openai
}
