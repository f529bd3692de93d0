//! A mock of Dapr's HTTP state API. It follows the source of the sidecar (`pkg/api/http`) and of its component for
//! Redis (`state/redis`), and adds the limits of Cosmos DB.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Json, Router, routing};
use serde_json::{Value, json};
use tokio::sync::Barrier;

const MAX_ITEM_BYTES: usize = 2 << 20;
const MAX_OPERATIONS: usize = 100;

#[derive(Default)]
pub(crate) struct Sidecar {
    /// Each value with its version, which is its ETag.
    pub(crate) items: BTreeMap<String, (Value, u64)>,
    /// The keys that have been saved with first-write outside a transaction. Only those refuse a write without an ETag.
    guarded: BTreeSet<String>,
    pub(super) encrypts: bool,
    /// For the next save of a head.
    pub(super) fault: Option<Fault>,
    pub(super) hold: Option<Hold>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Fault {
    /// The value is saved, and the connection to the database then breaks.
    AnswerLost,
    /// The same, with a resiliency policy that tries again.
    Retried,
    NotSaved,
}

/// Stops the first request that `applies` to, which meets the barrier when it arrives and again to go on.
pub(super) struct Hold {
    pub(super) applies: fn(&Value) -> bool,
    pub(super) barrier: Arc<Barrier>,
}

pub(super) type Shared = Arc<Mutex<Sidecar>>;

pub(crate) async fn sidecar() -> (String, Arc<Mutex<Sidecar>>) {
    let (listener, state) = (tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap(), Shared::default());
    let url = format!("http://{}", listener.local_addr().unwrap());
    let routes = Router::new().route("/v1.0/state/{*path}", routing::post(answer));
    let routes = routes.layer(DefaultBodyLimit::max(4 << 20)).with_state(state.clone());
    tokio::spawn(axum::serve(listener, routes).into_future());
    (url, state)
}

async fn answer(State(state): State<Shared>, Path(path): Path<String>, Json(body): Json<Value>) -> Response {
    let hold = state.lock().unwrap().hold.take_if(|hold| (hold.applies)(&body));
    if let Some(Hold { barrier, .. }) = hold {
        barrier.wait().await;
        barrier.wait().await;
    }
    let mut sidecar = state.lock().unwrap();
    match &*path {
        "statestore" => sidecar.save(&body[0]),
        "statestore/bulk" => sidecar.get(body["keys"].as_array().unwrap()),
        "statestore/transaction" => sidecar.transact(&body),
        _ => error(StatusCode::BAD_REQUEST, "ERR_STATE_STORE_NOT_FOUND"),
    }
}

fn error(status: StatusCode, code: &str) -> Response {
    (status, Json(json!({ "errorCode": code, "message": "" }))).into_response()
}

impl Sidecar {
    fn get(&self, keys: &[Value]) -> Response {
        let mut found = Vec::new();
        for key in keys.iter().rev() {
            let Some((value, version)) = self.items.get(key.as_str().unwrap()) else {
                found.push(json!({ "key": key }));
                continue;
            };
            // What was encrypted is the value as Go prints it, and that is put into the answer as JSON. If it is none,
            // the encoder fails and nobody looks.
            let data =
                if self.encrypts { value.as_str().and_then(|text| text.parse().ok()) } else { Some(value.clone()) };
            let Some(data) = data else { return StatusCode::OK.into_response() };
            found.push(json!({ "key": key, "data": data, "etag": version.to_string() }));
        }
        Json(found).into_response()
    }

    fn save(&mut self, request: &Value) -> Response {
        let key = request["key"].as_str().unwrap();
        let fault = self.fault.take_if(|_| key.ends_with(".head"));
        if let Some(Fault::AnswerLost | Fault::Retried) = fault {
            assert!(self.set(request));
        }
        if let Some(Fault::AnswerLost | Fault::NotSaved) = fault {
            return error(StatusCode::INTERNAL_SERVER_ERROR, "ERR_STATE_SAVE");
        }
        if !self.set(request) {
            let has_etag = request["etag"].is_string();
            return error(
                if has_etag { StatusCode::CONFLICT } else { StatusCode::INTERNAL_SERVER_ERROR },
                "ERR_STATE_SAVE",
            );
        }
        if request["options"]["concurrency"] == "first-write" {
            self.guarded.insert(key.to_owned());
        }
        StatusCode::NO_CONTENT.into_response()
    }

    /// Redis goes on after an operation that fails, and rolls nothing back.
    fn transact(&mut self, body: &Value) -> Response {
        let operations = body["operations"].as_array().unwrap();
        assert!(operations.len() <= MAX_OPERATIONS && body["metadata"]["partitionKey"].is_string());
        let mut has_failed = false;
        for (operation, request) in operations.iter().map(|it| (&it["operation"], &it["request"])) {
            if operation == "upsert" {
                has_failed |= !self.set(request);
            } else {
                self.items.remove(request["key"].as_str().unwrap());
            }
        }
        if has_failed {
            error(StatusCode::INTERNAL_SERVER_ERROR, "ERR_STATE_TRANSACTION")
        } else {
            StatusCode::NO_CONTENT.into_response()
        }
    }

    /// Whether the value was taken. A missing key takes one with any ETag.
    fn set(&mut self, request: &Value) -> bool {
        let key = request["key"].as_str().filter(|key| !key.contains("||")).unwrap();
        // The cipher text is in Base64, and Cosmos DB puts that in Base64 again.
        let bytes = request["value"].to_string().len();
        assert!(if self.encrypts { bytes * 16 / 9 } else { bytes } <= MAX_ITEM_BYTES);
        let version = self.items.get(key).map(|(_, version)| *version);
        let is_taken = match (version, request["etag"].as_str()) {
            (None, _) => true,
            (Some(version), Some(etag)) => version.to_string() == etag,
            (Some(_), None) => !self.guarded.contains(key),
        };
        if is_taken {
            self.items.insert(key.to_owned(), (request["value"].clone(), version.unwrap_or(0) + 1));
        }
        is_taken
    }
}
