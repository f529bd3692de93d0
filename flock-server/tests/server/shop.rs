//! The flock that the tests serve, and a client for it.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes, to_bytes};
use axum::http::{HeaderMap, Request};
use flock_core::{BoxError, EngineReply, EngineRequest, Flock, FlockBuilder, State, agent, flock_type, workflow};
use flock_server::{Identity, Server};
use futures_util::StreamExt;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tower::ServiceExt;

#[flock_type(name = "shop.Order")]
pub(crate) struct Order {
    pub(crate) item: String,
    #[flock(range(min = 1, max = 100))]
    pub(crate) quantity: u32,
}

#[flock_type]
pub(crate) struct Payment {
    parts: Option<Vec<Payment>>,
}

#[flock_type]
pub(crate) struct Invoice {
    total: u32,
}

#[flock_type]
struct Margin(String);

#[flock_type]
struct Parcel {}

/// Prices an order.
#[agent(consumes(Order), publishes(Invoice, visibility = Inherit), per_tenant)]
async fn billing(order: &Order, is_mended: State<AtomicBool>) -> Result<Invoice, String> {
    match &*order.item {
        "slow" => tokio::time::sleep(Duration::from_secs(20)).await,
        "flaky" if !is_mended.swap(true, Ordering::Relaxed) => return Err("cannot price flaky".to_owned()),
        _ => {}
    }
    Ok(Invoice { total: order.quantity * 3 })
}

#[agent(consumes(Invoice, where = |it| it.total == 21), publishes(Margin, visibility = Labelled("finance")), engine = whisper)]
struct Auditor;

async fn whisper(request: EngineRequest) -> Result<EngineReply, BoxError> {
    request.emit_token("secret");
    Ok(EngineReply::new().with(Margin("secret".to_owned())))
}

#[agent(consumes(Invoice, Payment, where = |it: &Invoice| it.total == 6), publishes(Parcel))]
async fn shipping(_: &Invoice, _: &Payment) -> Parcel {
    Parcel {}
}

#[workflow(inputs(Order, Payment), agents(billing, Auditor, shipping), outputs(Parcel))]
pub(crate) struct Shop;

pub(crate) fn builder() -> FlockBuilder<Shop> {
    Shop::builder().state(AtomicBool::new(false))
}

pub(crate) async fn shop() -> Flock<Shop> {
    builder().build().await.unwrap()
}

/// A quantity of 2 waits for a payment, and one of 7 gets a margin.
pub(crate) fn order(item: &str, quantity: u32) -> Value {
    json!({ "type": "shop.Order", "payload": { "item": item, "quantity": quantity } })
}

pub(crate) fn with(mut body: Value, more: Value) -> Value {
    body.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    body
}

/// Each token is its caller's name.
pub(crate) fn staffed(flock: impl Into<Flock>) -> Server {
    Server::new(flock)
        .token("root", Identity::operator())
        .token("books", Identity::new("books").with_labels(["finance"]))
        .token("acme", Identity::new("acme").with_tenant("acme"))
        .token("globex", Identity::new("globex").with_tenant("globex"))
        .allow_anonymous(true)
}

#[derive(Clone)]
pub(crate) struct Client {
    router: Router,
    headers: Vec<(&'static str, String)>,
    /// How long it reads a body.
    patience: Duration,
}

#[derive(Debug)]
pub(crate) struct Answer {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) bytes: Bytes,
    pub(crate) text: String,
    pub(crate) json: Value,
}

impl Answer {
    #[track_caller]
    pub(crate) fn ok(self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text);
        self.json
    }

    #[track_caller]
    pub(crate) fn refused(&self, status: u16, cause: &str) {
        assert!(self.status == status && self.text.contains(cause), "{} {}", self.status, self.text);
    }
}

impl Client {
    pub(crate) fn new(router: Router) -> Self {
        Self { router, headers: Vec::new(), patience: Duration::from_secs(3600) }
    }

    /// For a stream that may have no end.
    #[cfg(feature = "traces")]
    pub(crate) fn reading_for(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    pub(crate) fn header(&self, name: &'static str, value: &str) -> Self {
        Self { headers: [&self.headers[..], &[(name, value.to_owned())]].concat(), ..self.clone() }
    }

    pub(crate) fn token(&self, token: &str) -> Self {
        self.header("authorization", &format!("Bearer {token}"))
    }

    /// A path without a slash at its start is under `/api/v1`.
    pub(crate) async fn send(&self, method: &str, path: &str, body: impl Into<Body>) -> Answer {
        let uri = if path.starts_with('/') { path.to_owned() } else { format!("/api/v1/{path}") };
        let request = Request::builder().method(method).uri(uri);
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(*name, value));
        let (parts, body) = self.router.clone().oneshot(request.body(body.into()).unwrap()).await.unwrap().into_parts();
        let body = Body::from_stream(body.into_data_stream().take_until(tokio::time::sleep(self.patience)));
        let bytes = to_bytes(body, usize::MAX).await.unwrap();
        let text = String::from_utf8_lossy(&bytes).into_owned();
        Answer {
            status: parts.status.into(),
            headers: parts.headers,
            json: text.parse().unwrap_or_default(),
            text,
            bytes,
        }
    }

    pub(crate) async fn get(&self, path: &str) -> Answer {
        self.send("GET", path, ()).await
    }

    pub(crate) async fn post(&self, path: &str, body: Value) -> Answer {
        self.send("POST", path, body.to_string()).await
    }

    pub(crate) async fn sync(&self, body: Value) -> Value {
        self.post("artifacts/sync", body).await.ok()
    }
}

/// One field of each item, with spaces between.
pub(crate) fn each(items: &Value, field: &str) -> String {
    let text = |item: &Value| item.pointer(field).unwrap().to_string().replace('"', "");
    items.as_array().unwrap().iter().map(text).collect::<Vec<_>>().join(" ")
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

pub(crate) struct Serving {
    pub(crate) address: SocketAddr,
    stop: oneshot::Sender<()>,
    task: JoinHandle<flock_core::Result<()>>,
}

impl Serving {
    pub(crate) async fn start(server: Server) -> Self {
        let (listener, (stop, stopped)) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), oneshot::channel());
        let address = listener.local_addr().unwrap();
        Self { address, stop, task: tokio::spawn(server.listener(listener).run_until(async { _ = stopped.await })) }
    }

    pub(crate) async fn stop(self) -> flock_core::Result<()> {
        drop(self.stop);
        self.task.await.unwrap()
    }
}

/// Skips ahead in a test that has real sockets, and so cannot keep the clock paused.
pub(crate) async fn pass(time: Duration) {
    tokio::time::pause();
    tokio::time::sleep(time).await;
    tokio::time::resume();
}
