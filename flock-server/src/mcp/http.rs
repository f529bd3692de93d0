//! The streamable HTTP transport, behind the server's own checks and limits.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{Request, State};
use axum::http::{HeaderName, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use flock_core::unstable::Access;
use futures_util::{StreamExt, stream};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use serde::Deserialize;
use tokio::time::{sleep, timeout};
use tower_http::cors::CorsLayer;

use super::sessions::{Connection, Session, Sessions};
use super::tools::Tools;
use super::{Client, Handler};
use crate::Identity;
use crate::intake::{Received, Room};
use crate::refusal::Refusal;
use crate::server::Shared;

const SESSION_HEADER: HeaderName = HeaderName::from_static("mcp-session-id");
const OWN_PAGES: [&str; 7] = ["", "/dashboard", "/docs", "/health", "/metrics", "/openapi.json", "/ws"];
const OWN_FOLDERS: [&str; 2] = ["/api/v1/", "/assets/"];
/// How long a reply may be silent. Without a write, a broken connection is not noticed.
const KEEP_ALIVE_EVERY: Duration = Duration::from_secs(15);
/// How soon the stream of a `GET` ends once the flock shuts down.
const CHECK_OPEN_EVERY: Duration = Duration::from_secs(1);

struct Endpoint {
    shared: Arc<Shared>,
    sessions: Arc<Sessions>,
    service: StreamableHttpService<Handler, LocalSessionManager>,
}

/// What the endpoint tells the handler about a request. It has to be dropped once the input is published.
#[derive(Clone)]
pub(super) struct Admission {
    pub(super) client: Client,
    pub(super) session: Option<Arc<Session>>,
    _memory: Arc<(Received, Room)>,
}

/// Fails for a path that axum would refuse or read as a pattern, and for one that the server may use itself.
pub(crate) fn check_path(path: &str) -> Result<(), String> {
    if !path.starts_with('/') || !path.chars().all(|c| c.is_ascii_alphanumeric() || "/-._~".contains(c)) {
        return Err(format!("`mcp` takes a plain path such as `/mcp`, and not `{path}`"));
    }
    if OWN_PAGES.contains(&path.trim_end_matches('/')) || OWN_FOLDERS.iter().any(|folder| path.starts_with(folder)) {
        return Err(format!("the server keeps `{path}` for its own routes; give `mcp` a path such as `/mcp`"));
    }
    Ok(())
}

/// Lets a page read the id of its session, and end that.
pub(crate) fn allow_sessions(cors: CorsLayer) -> CorsLayer {
    cors.allow_methods([Method::GET, Method::POST, Method::DELETE])
        .expose_headers([header::RETRY_AFTER, SESSION_HEADER])
}

pub(crate) fn route<S: Clone + Send + Sync + 'static>(path: &str, shared: &Arc<Shared>) -> Router<S> {
    let flock = Access::unrestricted(shared.flock.clone());
    let tools = Arc::new(Tools::of(&flock));
    let new_handler = move || Ok(Handler::new(flock.clone(), tools.clone(), None));
    // The host, the origin and the size of the body have been checked by then.
    let config = StreamableHttpServerConfig::default().disable_allowed_hosts().with_max_request_body_bytes(usize::MAX);
    // rmcp times its keep-alives by the system's clock, so under tokio's paused one it would send them without end.
    let config = config.with_sse_keep_alive(None);
    let service = StreamableHttpService::new(new_handler, Arc::default(), config);
    let endpoint = Endpoint { shared: shared.clone(), sessions: Arc::default(), service };
    Router::new().route(path, any(serve)).with_state(Arc::new(endpoint))
}

async fn serve(State(endpoint): State<Arc<Endpoint>>, request: Request) -> Result<Response, Refusal> {
    let Endpoint { shared, sessions, service } = &*endpoint;
    let (mut parts, body) = request.into_parts();
    let identity = parts.extensions.remove::<Identity>().unwrap_or_default();
    parts.headers.remove(header::AUTHORIZATION);
    let method = parts.method.clone();

    let unknown = || Refusal::new(StatusCode::NOT_FOUND, "there is no such session; initialize a new one");
    let find = |id: &header::HeaderValue| sessions.find(id.to_str().unwrap_or_default(), &identity).ok_or_else(unknown);
    let mut session = parts.headers.get(SESSION_HEADER).map(find).transpose()?;
    let connection = session.as_deref().map(Session::connect);

    let body = shared.intake.receive(body).await?;
    let room = shared.intake.room_to_parse(&body).await?;
    let bytes = body.bytes.clone();
    if session.is_none() && is_initialize(&bytes) {
        sessions.check_room(&identity).map_err(|why| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, why))?;
        session = Some(sessions.begin(identity.clone()));
    }
    let client = Client { identity, is_authenticated: shared.guard.has_authentication, shares_inbox: true };
    parts.extensions.insert(Admission { client, session: session.clone(), _memory: Arc::new((body, room)) });

    let (service, request) = (service.clone(), Request::from_parts(parts, Body::from(bytes)));
    let mut handled = Box::pin(async move { service.handle(request).await.map(Body::new) });
    let response = match session {
        Some(_) => handled.await,
        // rmcp sends no headers before a stateless call's first message, which may be its result.
        None => timeout(KEEP_ALIVE_EVERY, &mut handled).await.unwrap_or_else(|_| stream_of_late(handled)),
    };
    if let Some(session) = session.filter(|_| response.status().is_success()) {
        if let Some(id) = response.headers().get(SESSION_HEADER).and_then(|id| id.to_str().ok()) {
            session.register(id);
        }
        if method == Method::DELETE {
            session.delete();
        }
    }
    Ok(match connection {
        Some(connection) => response.map(|body| endpoint.watch_stream(body, connection, &method)),
        None => response.map(keep_alive),
    })
}

/// A stream that begins now, and has the messages of `response` once that is there.
fn stream_of_late(response: impl Future<Output = Response> + Send + 'static) -> Response {
    let events = stream::once(response).flat_map(|response| {
        let is_json = response.body().size_hint().exact().is_some();
        let framing = |text: &'static str| stream::iter(is_json.then(|| Ok(Bytes::from(text))));
        framing("data: ").chain(response.into_body().into_data_stream()).chain(framing("\n\n"))
    });
    let headers = [(header::CONTENT_TYPE, "text/event-stream"), (header::CACHE_CONTROL, "no-cache")];
    (headers, Body::from_stream(events)).into_response()
}

/// Puts a comment into each long silence of a stream.
fn keep_alive(body: Body) -> Body {
    if body.size_hint().exact().is_some() {
        return body;
    }
    Body::from_stream(stream::unfold(body.into_data_stream(), |mut events| async {
        let comment = Some(Ok(Bytes::from_static(b":\n\n")));
        Some((timeout(KEEP_ALIVE_EVERY, events.next()).await.unwrap_or(comment)?, events))
    }))
}

/// Whether the message begins a session.
fn is_initialize(message: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Message {
        method: String,
    }
    serde_json::from_slice(message).is_ok_and(|Message { method }| method == "initialize")
}

impl Endpoint {
    /// Keeps a stream alive, and has it count as a connection of its session. That of a `GET` has no end of its own,
    /// and would hold up a shutdown, so it ends with the flock.
    fn watch_stream(&self, body: Body, connection: Connection, method: &Method) -> Body {
        if body.size_hint().exact().is_some() {
            return body;
        }
        let flock = Access::unrestricted(self.shared.flock.clone());
        let is_endless = method == Method::GET;
        let end = async move {
            let _connection = connection;
            if !is_endless {
                return std::future::pending().await;
            }
            while flock.check_open().is_ok() {
                sleep(CHECK_OPEN_EVERY).await;
            }
        };
        Body::from_stream(keep_alive(body).into_data_stream().take_until(end))
    }
}
