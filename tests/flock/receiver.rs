//! An HTTP server that takes webhooks, and checks them against a store.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use axum::routing::post;
use axum::{Json, Router};
use flock::Flock;
use flock::store::Query;
use serde_json::Value;
use tokio::net::TcpListener;

pub(crate) struct WebhookReceiver {
    pub(crate) url: String,
    bodies: Arc<Mutex<Vec<Value>>>,
}

impl WebhookReceiver {
    pub(crate) async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        let bodies = Arc::<Mutex<Vec<_>>>::default();
        let kept = bodies.clone();
        let keep = async move |Json(body): Json<Value>| kept.lock().unwrap().push(body);
        tokio::spawn(axum::serve(listener, Router::new().route("/", post(keep))).into_future());
        Self { url, bodies }
    }

    pub(crate) fn count(&self) -> usize {
        self.bodies.lock().unwrap().len()
    }

    /// Apart from repeats, it has had each cascade's artifacts in the store's order, numbered from 1.
    pub(crate) async fn assert_has_all_of(&self, flock: &Flock) {
        let mut expected = BTreeMap::<_, Vec<_>>::new();
        for artifact in flock.query(Query::new()).await.unwrap() {
            let earlier = expected.entry(artifact.correlation_id().to_string()).or_default();
            earlier.push((earlier.len() as u64 + 1, artifact.id().to_string()));
        }
        assert!(!expected.is_empty());
        assert_eq!(self.deliveries(), expected);
    }

    /// By cascade, the sequence number and the artifact's id of each delivery, without repeats.
    pub(crate) fn deliveries(&self) -> BTreeMap<String, Vec<(u64, String)>> {
        let mut received = BTreeMap::<_, Vec<_>>::new();
        for body in self.bodies.lock().unwrap().iter() {
            let text = |value: &Value| value.as_str().unwrap().to_owned();
            let delivery = (body["sequence"].as_u64().unwrap(), text(&body["artifact"]["id"]));
            let earlier = received.entry(text(&body["correlation_id"])).or_default();
            if !earlier.contains(&delivery) {
                earlier.push(delivery);
            }
        }
        received
    }
}
