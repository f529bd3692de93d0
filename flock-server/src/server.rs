//! The server's options, and how its parts are put together.

use std::convert::Infallible;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use axum::http::request::Parts;
use axum::middleware::from_fn_with_state;
use axum::response::IntoResponse;
use axum::routing::Route;
use flock_core::{Error, Flock, Result};
use futures_util::FutureExt;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tower::{Layer, Service};
use tower_http::catch_panic::CatchPanicLayer;

use crate::guard::{self, Guard};
use crate::idempotency::Replies;
use crate::intake::{DEFAULT_MAX_BYTES, Intake};
use crate::listen::{self, Listening};
use crate::outgoing::Outgoing;
use crate::previews::Previews;
use crate::tally::Tally;
use crate::thumbnails::Thumbnails;
use crate::{Identity, assets, routes};

/// Serves one flock over HTTP: a REST API, its events, and a dashboard.
///
/// ```no_run
/// # mod flock { pub use {flock_core::*, flock_server as server}; }
/// # use flock::Flock;
/// use flock::server::{Identity, Server};
///
/// # #[tokio::main] async fn main() -> flock::Result<()> {
/// # let (flock, token) = (Flock::builder().build().await?, "a-secret");
/// let server = Server::new(flock).bind("127.0.0.1:8344").token(token, Identity::operator());
/// server.run().await // until SIGTERM or Ctrl-C
/// # }
/// ```
///
/// To serve it as a part of your own axum service, take its [`router`](Self::router).
#[must_use = "nothing is served until `run` is awaited"]
pub struct Server {
    flock: Flock,
    tally: Arc<Tally>,
    address: String,
    listener: Option<TcpListener>,
    guard: Guard,
    has_dashboard: bool,
    #[cfg(feature = "mcp")]
    mcp_path: Option<String>,
    max_body_bytes: usize,
    max_connections: usize,
    drain_timeout: Duration,
    routes: Option<Router>,
    layers: Vec<Box<dyn FnOnce(Router) -> Router + Send>>,
}

/// What every request shares.
pub(crate) struct Shared {
    pub(crate) flock: Flock,
    pub(crate) guard: Guard,
    pub(crate) tally: Arc<Tally>,
    pub(crate) replies: Replies,
    pub(crate) previews: Previews,
    pub(crate) thumbnails: Thumbnails,
    pub(crate) intake: Intake,
    pub(crate) outgoing: Arc<Outgoing>,
    /// A WebSocket outlives the connection that it began as.
    pub(crate) sockets: Arc<Semaphore>,
    /// Lets few WebSockets read the store at once, since each gets its own copies of the artifacts.
    pub(crate) catching_up: Semaphore,
}

impl Server {
    /// A server on `127.0.0.1:8344` with no authentication, whose callers see what is public.
    pub fn new(flock: impl Into<Flock>) -> Self {
        let flock = flock.into();
        Self {
            tally: Tally::of(&flock),
            flock,
            address: "127.0.0.1:8344".to_owned(),
            listener: None,
            guard: Guard::default(),
            has_dashboard: true,
            #[cfg(feature = "mcp")]
            mcp_path: None,
            max_body_bytes: DEFAULT_MAX_BYTES,
            max_connections: 1000,
            drain_timeout: Duration::from_secs(30),
            routes: None,
            layers: Vec::new(),
        }
    }

    /// Sets the address, as a `SocketAddr` or as text such as `"localhost:8080"`.
    ///
    /// One beyond loopback needs authentication, or [`allow_anonymous`](Self::allow_anonymous).
    pub fn bind(self, address: impl ToString) -> Self {
        Self { address: address.to_string(), listener: None, ..self }
    }

    /// Serves on a socket that is already bound.
    pub fn listener(self, listener: TcpListener) -> Self {
        Self { listener: Some(listener), ..self }
    }

    /// Accepts `Authorization: Bearer <token>` as this caller. From then on, a request needs an identity.
    pub fn token(mut self, token: impl AsRef<str>, identity: Identity) -> Self {
        self.guard.add_token(token.as_ref(), identity);
        self.guard.has_authentication = true;
        self
    }

    /// Asks `identify` about each request that has none of the [tokens](Self::token). `None` is an unknown caller.
    pub fn authenticate<F>(mut self, identify: impl Fn(Parts) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Option<Identity>> + Send + 'static,
    {
        self.guard.identify = Some(Box::new(move |parts| identify(parts).boxed()));
        self.guard.has_authentication = true;
        self
    }

    /// Lets in callers who send no credentials, on any address. They can publish, and read what is public.
    pub fn allow_anonymous(mut self, allow: bool) -> Self {
        self.guard.allows_anonymous = allow;
        self
    }

    /// Answers to this host name too, on any port. `localhost` and IP addresses need no mention.
    pub fn allow_host(mut self, name: impl Into<String>) -> Self {
        self.guard.hosts.push(name.into());
        self
    }

    /// Lets the pages of this origin, such as `https://app.example.com`, call the API.
    pub fn allow_origin(mut self, origin: impl AsRef<str>) -> Self {
        self.guard.origins.push(origin.as_ref().trim_end_matches('/').to_ascii_lowercase());
        self
    }

    /// Sets whether it serves the dashboard and the page at `/docs`, as it does by default.
    pub fn dashboard(self, has_dashboard: bool) -> Self {
        Self { has_dashboard, ..self }
    }

    /// Also serves the Model Context Protocol at this path, such as `/mcp`. Each input type is a tool, and a client is
    /// a caller like any other.
    #[cfg(feature = "mcp")]
    pub fn mcp(self, path: impl Into<String>) -> Self {
        Self { mcp_path: Some(path.into()), ..self }
    }

    /// Sets the size of the largest request body. The default is 16 MiB.
    ///
    /// Above that, the limit on a body's JSON values and the memory for all bodies in flight grow in proportion.
    pub fn max_body_bytes(self, max_body_bytes: usize) -> Self {
        Self { max_body_bytes, ..self }
    }

    /// Sets how many connections may be open, and how many WebSockets beside them. The default is 1,000.
    pub fn max_connections(self, count: usize) -> Self {
        Self { max_connections: count.min(Semaphore::MAX_PERMITS), ..self }
    }

    /// Sets how long requests and runs may take to end after a signal. The default is 30 seconds.
    pub fn drain_timeout(self, drain_timeout: Duration) -> Self {
        Self { drain_timeout, ..self }
    }

    /// Adds your own routes, behind the same checks. One that has a path of Flock's takes its place.
    pub fn routes(mut self, routes: Router) -> Self {
        self.routes = Some(self.routes.unwrap_or_default().merge(routes));
        self
    }

    /// Wraps every route in a tower layer, outside authentication and any earlier layer.
    #[doc(alias = "middleware")]
    pub fn layer<L>(mut self, layer: L) -> Self
    where
        L: Layer<Route> + Clone + Send + Sync + 'static,
        L::Service: Service<Request, Response: IntoResponse, Error: Into<Infallible>, Future: Send>,
        L::Service: Clone + Send + Sync + 'static,
    {
        self.layers.push(Box::new(|router| router.layer(layer)));
        self
    }

    /// The routes, to merge or nest in your own service. That then sees to the address, connections and signals, and an
    /// operator needs a [`token`](Self::token).
    ///
    /// Merged, a route of yours such as `get` on `/health` takes the place of Flock's, and your fallback stays yours.
    /// Only with [`routes`](Self::routes) does the router have a fallback of its own. Under a prefix, the dashboard is
    /// at that prefix as you have written it; `nest_service` serves it both with and without the last slash.
    ///
    /// # Panics
    ///
    /// If a token, an allowed host or an allowed origin is malformed, or if the path for MCP is no plain one or is one of
    /// Flock's own.
    #[track_caller]
    pub fn router(self) -> Router {
        if let Err(why) = self.guard.check() {
            panic!("{why}");
        }
        #[cfg(feature = "mcp")]
        if let Some(Err(why)) = self.mcp_path.as_deref().map(crate::mcp::http::check_path) {
            panic!("{why}");
        }
        let has_fallback = self.routes.is_some();
        let router = self.whole_router();
        // Flock's checks and layers must not answer for the unknown paths of the user's service.
        if has_fallback { router } else { router.reset_fallback() }
    }

    fn whole_router(self) -> Router {
        let cors = self.guard.cors();
        #[cfg(feature = "mcp")]
        let cors = cors.map(|cors| if self.mcp_path.is_some() { crate::mcp::http::allow_sessions(cors) } else { cors });
        let shared = Arc::new(Shared {
            flock: self.flock,
            guard: self.guard,
            tally: self.tally,
            replies: Replies::default(),
            previews: Previews::default(),
            thumbnails: Thumbnails::default(),
            intake: Intake::new(self.max_body_bytes),
            outgoing: Arc::default(),
            sockets: Arc::new(Semaphore::new(self.max_connections)),
            catching_up: Semaphore::new(2),
        });
        let identify = || from_fn_with_state(shared.clone(), guard::identify);
        let open = if self.has_dashboard { routes::open().merge(assets::routes()) } else { routes::open() };
        let guarded = routes::guarded(&shared);
        #[cfg(feature = "mcp")]
        let guarded =
            self.mcp_path.iter().map(|path| crate::mcp::http::route(path, &shared)).fold(guarded, Router::merge);
        let own = guarded.route_layer(identify()).merge(open).with_state(shared.clone());
        let mut router = match self.routes {
            Some(routes) => routes.layer(identify()).fallback_service(own),
            None => own,
        };
        router = router.layer(CatchPanicLayer::new());
        router = cors.into_iter().fold(router, Router::layer).layer(from_fn_with_state(shared, guard::check_source));
        self.layers.into_iter().fold(router, |router, wrap| wrap(router))
    }

    /// Serves until SIGTERM or Ctrl-C, and then lets requests and runs end and shuts the flock down.
    ///
    /// It prints its address to stderr, with a new token for the operator unless one was given.
    ///
    /// # Errors
    ///
    /// - [`Error::Misconfigured`] if a token, an allowed host or origin, or the path for MCP is malformed. Also if
    ///   other machines can reach the address, and the server has neither authentication nor
    ///   [`allow_anonymous`](Self::allow_anonymous).
    /// - [`Error::Other`] if it cannot listen on the address, or if requests or runs are unfinished after the
    ///   [`drain_timeout`](Self::drain_timeout).
    /// - [`Error::RunsFailed`] if the flock had halted by the time of the stop. A run that has failed is no error of
    ///   the server.
    pub async fn run(self) -> Result<()> {
        self.run_until(listen::termination()?).await
    }

    /// Like [`run`](Self::run), with `stop` in place of the signals.
    ///
    /// # Errors
    ///
    /// Those of [`run`](Self::run).
    pub async fn run_until(mut self, stop: impl Future<Output = ()>) -> Result<()> {
        self.guard.check().map_err(Error::Misconfigured)?;
        #[cfg(feature = "mcp")]
        self.mcp_path.as_deref().map_or(Ok(()), crate::mcp::http::check_path).map_err(Error::Misconfigured)?;
        let listener = match self.listener.take() {
            Some(listener) => listener,
            None => listen::bind(&self.address).await?,
        };
        let address = listener.local_addr()?;
        if !(address.ip().to_canonical().is_loopback() || self.guard.has_authentication || self.guard.allows_anonymous)
        {
            return Err(Error::Misconfigured(format!(
                "other machines could publish through {address}: give the server a `token(..)` or `authenticate(..)`, \
                 or say `allow_anonymous(true)`"
            )));
        }
        let token = self.guard.new_operator_token()?.map(|token| format!("#token={token}"));
        listen::announce(&format!("Flock is at http://{address}/{}", token.unwrap_or_default()));
        let (flock, max_connections, drain_timeout) = (self.flock.clone(), self.max_connections, self.drain_timeout);
        Listening { listener, router: self.whole_router(), flock, max_connections, drain_timeout }
            .serve_until(stop)
            .await
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("address", &self.address).finish_non_exhaustive()
    }
}
