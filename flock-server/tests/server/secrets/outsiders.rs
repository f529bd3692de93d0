//! Callers who may see no secret, and who try every route and listen to every event.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use flock_core::Flock;
use flock_core::store::{Query, RunQuery};
use futures_util::StreamExt;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;

use super::workflows::{AGENTS, CASCADES, INPUTS, TYPES};
use crate::runs::ALL_STATES;
use crate::shop::{Client, each, text};

/// By their tokens.
pub(super) const CALLERS: [Option<&str>; 2] = [None, Some("globex")];

pub(super) struct Sockets(Arc<Mutex<Vec<String>>>);

impl Sockets {
    /// One for each caller. They are pipes in memory, since a paused clock would not wait for a real socket.
    pub(super) async fn open(router: &Router) -> Self {
        let heard = Arc::<Mutex<Vec<String>>>::default();
        for token in CALLERS {
            let (near, far) = tokio::io::duplex(1 << 16);
            let service = TowerToHyperService::new(router.clone());
            tokio::spawn(
                hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(far), service).with_upgrades(),
            );
            let mut request = "ws://localhost/ws".into_client_request().unwrap();
            if let Some(token) = token {
                request.headers_mut().insert("authorization", format!("Bearer {token}").parse().unwrap());
            }
            let (mut socket, heard) = (tokio_tungstenite::client_async(request, near).await.unwrap().0, heard.clone());
            tokio::spawn(async move {
                while let Some(Ok(message)) = socket.next().await {
                    if let Message::Text(event) = message {
                        heard.lock().unwrap().push(format!("{token:?} heard {event}"));
                    }
                }
            });
        }
        Self(heard)
    }

    pub(super) fn heard(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }
}

/// The routes come from the server's own description, so a new one is tried too. The caller guesses every id.
pub(super) async fn read_every_route(router: &Router, token: Option<&str>, flock: &Flock) -> Vec<String> {
    let client = Client::new(router.clone()).reading_for(Duration::from_millis(1));
    let client = token.into_iter().fold(client, |client, token| client.token(token));
    let artifacts = flock.query(Query::new()).await.unwrap();
    let runs = Vec::from_iter(flock.runs(RunQuery::new()).await.unwrap().iter().map(|run| run.id().to_string()));
    let traces = client.get("traces?limit=500").await.ok()["items"].as_array().unwrap().clone();
    let mut spans = Vec::new();
    for trace in &traces {
        let trace = client.get(&format!("traces/{}?outline=true", text(&trace["trace_id"]))).await.ok();
        spans.extend(each(&trace["spans"], "/span_id").split(' ').map(str::to_owned));
    }
    let names_for = |path: &str| -> Vec<String> {
        match path.split('/').nth(3) {
            _ if !path.contains('{') => vec![String::new()],
            Some("artifacts" | "inbox" | "missing-inputs") => {
                artifacts.iter().map(|it| it.id().to_string().replace('%', "%25")).collect()
            }
            Some("correlations") => Vec::from_iter(BTreeSet::from_iter(
                artifacts.iter().map(|it| it.correlation_id().to_string()).filter(|id| !is_generated(id)),
            )),
            Some("runs") => runs.clone(),
            Some("ids") => {
                let others = artifacts.iter().flat_map(|it| [it.id().to_string(), it.correlation_id().to_string()]);
                let with_ending = |id: String| [id[id.len().saturating_sub(8)..].to_owned(), id];
                others.chain(runs.clone()).flat_map(with_ending).collect()
            }
            Some("agents") => AGENTS.map(String::from).into(),
            Some("traces") if path.contains("/spans/") => spans.clone(),
            Some("traces") => traces.iter().map(|trace| trace["trace_id"].as_str().unwrap().to_owned()).collect(),
            _ => panic!("what does {path} take?"),
        }
    };
    let document = client.get("/openapi.json").await.ok();
    let mut read = Vec::new();
    for method in ["get", "post"] {
        for (path, _) in
            document["paths"].as_object().unwrap().iter().filter(|(_, methods)| methods[method].is_object())
        {
            for name in names_for(path) {
                let uri = ["{id}", "{name}", "{text}"].iter().fold(path.clone(), |uri, it| uri.replace(it, &name));
                let uri = uri + query_for(method, path);
                for body in bodies_for(method, path) {
                    let answer = client.send(&method.to_uppercase(), &uri, body).await;
                    let text = if path.ends_with("/stats") { without_series(answer.json) } else { answer.text };
                    read.push(format!("{token:?} {method} {path} {} {text}", answer.status));
                }
            }
        }
    }
    // The posts have started runs and stopped others. Those of one moment are in the order of random ids.
    let runs = client.get(&format!("runs?limit=500&{ALL_STATES}")).await.ok();
    read.extend(runs["items"].as_array().unwrap().iter().map(|run| format!("{token:?} listed {run}")));
    read.push(format!("{token:?} counted {}", client.get("activity").await.ok()));
    read
}

fn query_for(method: &str, path: &str) -> &'static str {
    match (method, path) {
        ("get", "/api/v1/artifacts") => "?limit=500&embed_meta=true",
        ("get", "/api/v1/runs" | "/api/v1/traces") => "?limit=500",
        _ => "",
    }
}

fn bodies_for(method: &str, path: &str) -> Vec<String> {
    let value = |name: &str| json!({ "type": name, "payload": { "text": "asked", "key": 0, "depth": 0 } });
    let into = |cascade| crate::shop::with(value(INPUTS[0]), json!({ "correlation_id": cascade }));
    let bodies = match path.rsplit('/').next() {
        _ if method == "get" => return vec![String::new()],
        Some("artifacts" | "sync" | "stream") => CASCADES.map(into).into(),
        Some("run") => TYPES.map(|name| json!({ "inputs": [value(name)] })).into(),
        Some("answer") => vec![json!({ "payload": { "granted": true } })],
        Some("query") => vec![json!({ "sql": "SELECT * FROM spans" })],
        _ => vec![json!({})],
    };
    bodies.iter().map(Value::to_string).collect()
}

/// Its buckets follow the wall clock.
fn without_series(mut stats: Value) -> String {
    stats["series"].take();
    stats.to_string()
}

/// A UUID, a trace's or span's id, a time of day, or a position made of such.
fn is_generated(word: &str) -> bool {
    let word = word.trim_end_matches("@rerun");
    word.len() >= 16 && word.chars().all(|letter| letter.is_ascii_hexdigit() || "-:.+TZ_".contains(letter))
}

pub(super) fn without_ids_and_times(line: &str) -> String {
    let is_break = |letter: char| " \"`()".contains(letter);
    line.split_inclusive(is_break)
        .map(|word| if is_generated(word.trim_end_matches(is_break)) { "_ " } else { word })
        .collect()
}
