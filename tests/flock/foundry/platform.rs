//! A mock of the platform's storage service, which keeps no user apart from another.

use std::collections::{HashMap, VecDeque};
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::extract::Query;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::IntoResponse;
use axum::{Json, Router};
use serde_json::{Value, json};

use super::{User, check_ownership_and_history, foundry};

#[derive(Default)]
struct Service {
    /// As they were created, oldest first.
    records: Vec<Value>,
    /// The answers to the next requests, each with its pause in `Retry-After`. `None` lets a request through.
    refusals: VecDeque<Option<(StatusCode, &'static str)>>,
}

fn list(value: &Value) -> Vec<Value> {
    value.as_array().unwrap().clone()
}

impl Service {
    fn own_items(record: &Value) -> Vec<Value> {
        [list(&record["input_items"]), list(&record["response"]["output"])].concat()
    }

    fn items(&self, ids: &Value) -> Vec<Value> {
        list(ids)
            .iter()
            .map(|id| self.records.iter().flat_map(Self::own_items).find(|it| it["id"] == *id).into())
            .collect()
    }

    fn answer(&mut self, method: &str, path: &[&str], query: HashMap<String, String>, body: Value) -> Option<Value> {
        let find = |id: &str| self.records.iter().position(|it| it["response"]["id"] == id);
        let ids = |record: &Value| Vec::from_iter(Self::own_items(record).iter().map(|it| it["id"].clone()));
        Some(match (method, path) {
            ("POST", ["responses"]) => json!(self.records.push(body)),
            ("GET", ["responses", id]) => self.records[find(id)?]["response"].clone(),
            ("POST", ["responses", id]) => {
                find(id).map(|at| std::mem::replace(&mut self.records[at]["response"], body))?
            }
            ("DELETE", ["responses", id]) => self.records.remove(find(id)?),
            ("GET", ["responses", id, "input_items"]) => {
                let record = &self.records[find(id)?];
                json!({ "data": ([self.items(&record["history_item_ids"]), list(&record["input_items"])].concat()) })
            }
            ("POST", ["items", "batch", "retrieve"]) => self.items(&body["item_ids"]).into(),
            ("GET", ["history", "item_ids"]) => match query.get("previous_response_id") {
                Some(id) => find(id)
                    .map(|at| [list(&self.records[at]["history_item_ids"]), ids(&self.records[at])].concat())?
                    .into(),
                None => self
                    .records
                    .iter()
                    .filter(|it| it["response"]["conversation"]["id"] == query["conversation_id"])
                    .flat_map(ids)
                    .collect(),
            },
            other => panic!("{other:?}"),
        })
    }
}

/// The project's endpoint.
async fn serve() -> (String, Arc<Mutex<Service>>) {
    let (service, listener) =
        (Arc::<Mutex<Service>>::default(), tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap());
    let (endpoint, shared) = (format!("http://{}/api/projects/p", listener.local_addr().unwrap()), service.clone());
    let handler = async move |method: Method,
                              uri: Uri,
                              Query(query): Query<HashMap<String, String>>,
                              headers: HeaderMap,
                              body: String| {
        assert_eq!([&headers["authorization"], &headers["x-agent-foundry-call-id"]], ["Bearer fake", "call-1"]);
        assert!(query["api-version"] == "v1" && !headers.contains_key("x-agent-user-id"));
        let path: Vec<_> = uri.path().strip_prefix("/api/projects/p/storage/").unwrap().split('/').collect();
        let mut service = shared.lock().unwrap();
        if let Some((status, seconds)) = service.refusals.pop_front().flatten() {
            return (status, [("retry-after", seconds)]).into_response();
        }
        let answer = service.answer(method.as_str(), &path, query, body.parse().unwrap_or_default());
        answer.map(Json).ok_or(StatusCode::NOT_FOUND).into_response()
    };
    tokio::spawn(axum::serve(listener, Router::new().fallback(handler)).into_future());
    (endpoint, service)
}

async fn start(endpoint: &str) -> User {
    let token = async || Ok::<_, Infallible>("fake".to_owned());
    User(foundry().await.0.trust_local_caller(true).storage(endpoint, token).router().unwrap(), "alice")
}

#[tokio::test]
async fn responses_are_kept_by_the_platform_and_outlive_the_process() {
    let (endpoint, service) = serve().await;
    check_ownership_and_history(start(&endpoint).await).await;
    let response = start(&endpoint).await.create(json!({ "input": "hi" })).await;
    assert_eq!(start(&endpoint).await.on("GET", &response, "").await, (200, response.clone()));

    service.lock().unwrap().refusals = [Some((StatusCode::FORBIDDEN, "0")); 100].into();
    assert_eq!(start(&endpoint).await.on("GET", &response, "").await.0, 503);
    assert_eq!(service.lock().unwrap().refusals.len(), 99, "what cannot pass is not tried again");
    assert_eq!(start(&endpoint).await.create(json!({ "input": "hi" })).await["error"]["code"], "server_error");
}

#[tokio::test]
async fn a_throttled_or_unavailable_storage_is_asked_again() {
    let (endpoint, service) = serve().await;
    let user = start(&endpoint).await;
    let unavailable = Some((StatusCode::SERVICE_UNAVAILABLE, "0"));
    service.lock().unwrap().refusals = [unavailable, None, unavailable].into();
    let response = user.create(json!({ "input": "hi" })).await;
    assert_eq!((&response["status"], service.lock().unwrap().records.len()), (&json!("completed"), 1));

    service.lock().unwrap().refusals = [Some((StatusCode::TOO_MANY_REQUESTS, "1"))].into();
    let asked = Instant::now();
    assert_eq!(user.on("GET", &response, "").await, (200, response.clone()));
    assert!(asked.elapsed() >= Duration::from_secs(1), "it has waited as it was told to");

    service.lock().unwrap().refusals = [unavailable; 10].into();
    assert_eq!(user.on("GET", &response, "").await.0, 503);
    assert_eq!(service.lock().unwrap().refusals.len(), 6, "it gives up after three retries");
}
