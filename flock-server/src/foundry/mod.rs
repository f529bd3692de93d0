//! Serves an application as a hosted agent of Microsoft Foundry, which speaks OpenAI's Responses protocol.
//!
//! `routes` reads a `request`, and a `turn` runs it. That writes the `progress` that callers follow, and keeps the result
//! in `storage`, which is `memory` or the `platform`'s.

mod fault;
mod host;
mod ids;
mod memory;
mod platform;
mod progress;
mod request;
mod routes;
mod storage;
mod turn;

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use flock_core::application::Application;
use flock_core::{Accepts, AnyArtifact, BoxError, Error, Flock, FlockType, Result, Workflow};
use futures_util::{FutureExt, TryFutureExt};
use tokio::net::TcpListener;

use self::host::{Host, Mappers, Served, Trust};
use self::platform::{Platform, TokenSource};
use self::storage::Storage;
pub use self::turn::{Message, Turn};
use crate::listen::{self, Listening};

/// Serves one application by Foundry's Responses protocol.
#[must_use = "nothing is served until `run` is awaited"]
pub struct Foundry {
    served: Box<dyn Served>,
    flock: Flock,
    mappers: Mappers,
    trusts_local_caller: bool,
    storage: Option<(String, TokenSource)>,
    address: Option<String>,
    listener: Option<TcpListener>,
    drain_timeout: Duration,
}

impl Foundry {
    /// `input` makes the workflow's input of a turn. The text of its error is for the caller.
    pub fn new<W, T>(
        application: Application<W>,
        input: impl Fn(&Turn) -> Result<T, String> + Send + Sync + 'static,
    ) -> Self
    where
        W: Workflow + Accepts<T>,
        T: FlockType,
    {
        Self {
            flock: application.flock().clone().into(),
            served: Box::new((application, input)),
            mappers: Mappers { outputs: HashMap::new(), principal: Box::new(|user| Some(user.to_owned())) },
            trusts_local_caller: false,
            storage: None,
            address: None,
            listener: None,
            drain_timeout: Duration::from_secs(5),
        }
    }

    /// Sets the text of the message for each `T`. By default it is the output's JSON.
    pub fn output<T: FlockType>(mut self, text: impl Fn(&T) -> String + Send + Sync + 'static) -> Self {
        self.mappers.outputs.insert(T::NAME, Box::new(move |output: &AnyArtifact| Ok(text(&*output.parse()?))));
        self
    }

    /// Maps the platform's key of a user to the principal of that user's requests, such as a company. `None` refuses
    /// the user. Responses and conversations still belong to the user.
    pub fn principal(mut self, principal: impl Fn(&str) -> Option<String> + Send + Sync + 'static) -> Self {
        self.mappers.principal = Box::new(principal);
        self
    }

    /// Outside hosted mode, listens on loopback and believes whoever calls, who is `local-developer` by default. In
    /// hosted mode the platform names every user.
    pub fn trust_local_caller(self, trust: bool) -> Self {
        Self { trusts_local_caller: trust, ..self }
    }

    /// Keeps responses in the storage of this project, with Entra tokens from `token`. In hosted mode the default is
    /// `FOUNDRY_PROJECT_ENDPOINT` with the agent's managed identity, and otherwise it is memory.
    pub fn storage<F, E>(
        self,
        project_endpoint: impl Into<String>,
        token: impl Fn() -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<String, E>> + Send + 'static,
        E: Into<BoxError> + 'static,
    {
        Self { storage: Some((project_endpoint.into(), Box::new(move || token().map_err(Into::into).boxed()))), ..self }
    }

    /// Sets the address, in place of `$PORT` or 8088.
    pub fn bind(self, address: impl ToString) -> Self {
        Self { address: Some(address.to_string()), listener: None, ..self }
    }

    /// Serves on a socket that is already bound.
    pub fn listener(self, listener: TcpListener) -> Self {
        Self { listener: Some(listener), ..self }
    }

    /// Sets how long requests may take to end after a signal. The default is 5 seconds.
    pub fn drain_timeout(self, drain_timeout: Duration) -> Self {
        Self { drain_timeout, ..self }
    }

    /// The routes, for your own service, which then sees to the address and drains the application.
    ///
    /// # Errors
    ///
    /// [`Error::Misconfigured`] if `SSE_KEEPALIVE_INTERVAL` is no whole number up to 65535, and [`Error::Other`] if the
    /// client of the platform's storage cannot be set up, as when the project's endpoint is no URL.
    pub fn router(self) -> Result<Router> {
        self.host().map(routes::router)
    }

    /// Serves until SIGTERM or Ctrl-C, and then drains the application.
    ///
    /// # Errors
    ///
    /// - Those of [`router`](Self::router).
    /// - [`Error::Misconfigured`] if `PORT` is no port.
    /// - [`Error::Other`] if it cannot listen on the address, or if requests are still open ten seconds after the
    ///   application has drained.
    pub async fn run(self) -> Result<()> {
        self.run_until(listen::termination()?).await
    }

    /// Like [`run`](Self::run), with `stop` in place of the signals.
    ///
    /// # Errors
    ///
    /// Those of [`run`](Self::run).
    pub async fn run_until(mut self, stop: impl Future<Output = ()>) -> Result<()> {
        let listener = match (self.listener.take(), &self.address) {
            (Some(listener), _) => listener,
            (None, Some(address)) => listen::bind(address).await?,
            (None, None) => {
                let interface = if self.trust() == Trust::Local { "127.0.0.1" } else { "0.0.0.0" };
                listen::bind(&format!("{interface}:{}", number("PORT")?.unwrap_or(8088))).await?
            }
        };
        let (flock, patience, host) = (self.flock.clone(), self.drain_timeout, self.host()?);
        listen::announce(&format!("Flock answers at http://{}/responses", listener.local_addr()?));
        // Meanwhile it still listens, to say that it is not ready and to answer polls.
        let drained = async {
            stop.await;
            host.drain(patience).await;
        };
        let (router, drain_timeout) = (routes::router(host.clone()), Duration::from_secs(10));
        Listening { listener, router, flock, max_connections: 10_000, drain_timeout }.serve_until(drained).await
    }

    fn trust(&self) -> Trust {
        match variable("FOUNDRY_HOSTING_ENVIRONMENT") {
            Some(_) => Trust::Platform,
            None if self.trusts_local_caller => Trust::Local,
            None => Trust::Nobody,
        }
    }

    fn host(self) -> Result<Arc<Host>> {
        let trust = self.trust();
        let storage = match (self.storage, trust, variable("FOUNDRY_PROJECT_ENDPOINT")) {
            (Some((endpoint, token)), ..) => Storage::Platform(Platform::new(&endpoint, token)?),
            (None, Trust::Platform, Some(endpoint)) => {
                Storage::Platform(Platform::new(&endpoint, platform::managed_identity()?)?)
            }
            (None, Trust::Platform, None) => {
                listen::announce("FOUNDRY_PROJECT_ENDPOINT is not set, so responses are kept only in memory");
                Storage::Memory(Default::default())
            }
            (None, ..) => Storage::Memory(Default::default()),
        };
        let keep_alive = number("SSE_KEEPALIVE_INTERVAL")?.filter(|seconds| *seconds > 0);
        Ok(Host::new(self.served, self.mappers, trust, storage, keep_alive.map(|it| Duration::from_secs(it.into()))))
    }
}

fn variable(name: &str) -> Option<String> {
    Some(std::env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}

fn number(name: &str) -> Result<Option<u16>> {
    let refused = |_| Error::Misconfigured(format!("{name} must be a whole number up to 65535"));
    variable(name).map(|value| value.parse().map_err(refused)).transpose()
}

impl fmt::Debug for Foundry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Foundry").field("address", &self.address).finish_non_exhaustive()
    }
}
