//! Dapr, against a mock of its state API with the limits of Cosmos DB and the transactions of Redis.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Json, Router, routing};
use flock::Flock;
use flock::stores::Dapr;
use serde_json::{Value, json};

use crate::scene::*;

#[derive(Default)]
pub(super) struct Sidecar {
    /// Each value with its version, which is its ETag.
    pub(super) items: BTreeMap<String, (Value, u64)>,
    loses_next_answer: bool,
}

type Shared = Arc<Mutex<Sidecar>>;

pub(super) async fn sidecar() -> (String, Shared) {
    let (listener, state) = (tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap(), Shared::default());
    let url = format!("http://{}", listener.local_addr().unwrap());
    let routes = Router::new().route("/v1.0/state/{store}/{route}", routing::post(answer));
    tokio::spawn(
        axum::serve(listener, routes.layer(DefaultBodyLimit::max(2 << 20)).with_state(state.clone())).into_future(),
    );
    (url, state)
}

async fn answer(
    State(state): State<Shared>,
    Path((store, route)): Path<(String, String)>,
    Json(body): Json<Value>,
) -> Response {
    let error = |status, code| (status, Json(json!({ "errorCode": code, "message": "" }))).into_response();
    let Sidecar { items, loses_next_answer } = &mut *state.lock().unwrap();
    if store != "statestore" {
        return error(StatusCode::BAD_REQUEST, "ERR_STATE_STORE_NOT_FOUND");
    }
    if route == "bulk" {
        let item = |key: &Value| match items.get(key.as_str().unwrap()) {
            Some((data, version)) => json!({ "key": key, "data": data, "etag": version.to_string() }),
            None => json!({ "key": key }),
        };
        return Json(body["keys"].as_array().unwrap().iter().rev().map(item).collect::<Value>()).into_response();
    }
    let (operations, mut failed) = (body["operations"].as_array().unwrap(), std::mem::take(loses_next_answer));
    assert!(route == "transaction" && operations.len() <= 100 && body["metadata"]["partitionKey"].is_string());
    for (operation, request) in operations.iter().map(|it| (&it["operation"], &it["request"])) {
        let key = request["key"].as_str().filter(|key| !key.contains("||")).unwrap();
        let version = items.get(key).map(|(_, version)| *version);
        if request["options"]["concurrency"] == "first-write"
            && request["etag"] != json!(version.map(|it| it.to_string()))
        {
            failed = true;
        } else if operation == "upsert" {
            items.insert(key.to_owned(), (request["value"].clone(), version.unwrap_or(0) + 1));
        } else {
            items.remove(key);
        }
    }
    if failed {
        error(StatusCode::INTERNAL_SERVER_ERROR, "ERR_STATE_TRANSACTION")
    } else {
        StatusCode::NO_CONTENT.into_response()
    }
}

#[tokio::test]
async fn dapr_conforms() {
    let (url, _) = sidecar().await;
    flock::testing::check_store(async |name| Dapr::connect_to(&url, "statestore", name).await.unwrap()).await.unwrap();
}

#[tokio::test]
async fn a_lost_answer_lands_once_and_pruning_frees_the_keys() {
    let (url, state) = sidecar().await;
    let connect = async || Dapr::connect_to(&url, "statestore", "board").await.unwrap();
    let (flock, reader) =
        (Flock::builder().store(connect().await).build().await.unwrap(), Flock::reader(connect().await).unwrap());
    state.lock().unwrap().loses_next_answer = true;
    flock.publish(a(1)).await.unwrap();
    let last = flock.publish(a(2)).await.unwrap();
    assert_eq!(reader.get_by_type::<A>().await.unwrap().len(), 2);
    assert_eq!(flock.prune(last.created_at()).await.unwrap(), 1);
    assert_eq!((reader.get_by_type::<A>().await.unwrap()[0].v, state.lock().unwrap().items.len()), (2, 2));

    let error = Dapr::connect_to(&url, "misspelt", "board").await.unwrap_err().to_string();
    assert!(error.contains("`misspelt`") && error.contains("ERR_STATE_STORE_NOT_FOUND"), "{error}");
}
