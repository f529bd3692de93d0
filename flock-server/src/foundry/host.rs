//! What all requests share: the application, who is believed, and the responses that are under way.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use axum::http::HeaderMap;
use flock_core::application::{Application, Request};
use flock_core::{Accepts, AnyArtifact, FlockType, Result, Workflow};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::watch;

use super::Turn;
use super::progress::Progress;
use super::storage::Storage;
use crate::intake::{DEFAULT_MAX_BYTES, Intake};

/// A request is text, and a turn keeps all of its JSON.
const MAX_BODY_VALUES: usize = 250_000;

/// An application and its input mapper, without their types.
pub(super) trait Served: Send + Sync {
    fn start(&self, turn: &Turn) -> Result<Request, String>;
    fn is_ready(&self) -> BoxFuture<'_, bool>;
    fn timeout(&self) -> Duration;
    fn drain(&self, patience: Duration) -> BoxFuture<'_, ()>;
}

impl<W, T, Input> Served for (Application<W>, Input)
where
    W: Workflow + Accepts<T>,
    T: FlockType,
    Input: Fn(&Turn) -> Result<T, String> + Send + Sync,
{
    fn start(&self, turn: &Turn) -> Result<Request, String> {
        self.1(turn).map(|input| self.0.start(input))
    }

    fn is_ready(&self) -> BoxFuture<'_, bool> {
        async { self.0.is_open() && self.0.flock().check_health().await.is_ok() }.boxed()
    }

    fn timeout(&self) -> Duration {
        self.0.timeout()
    }

    fn drain(&self, patience: Duration) -> BoxFuture<'_, ()> {
        self.0.shutdown(patience).boxed()
    }
}

type OutputMapper = Box<dyn Fn(&AnyArtifact) -> Result<String> + Send + Sync>;
type PrincipalMapper = Box<dyn Fn(&str) -> Option<String> + Send + Sync>;

pub(super) struct Mappers {
    /// By the name of a type.
    pub(super) outputs: HashMap<&'static str, OutputMapper>,
    pub(super) principal: PrincipalMapper,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Trust {
    Platform,
    Local,
    Nobody,
}

#[derive(Clone)]
pub(super) struct Caller {
    pub(super) user: String,
    /// For the platform's services, which must not get the user.
    pub(super) call_id: Option<String>,
}

/// A user, and the id of a response or a conversation.
pub(super) type Key = (String, String);

impl Caller {
    pub(super) fn key(&self, id: &str) -> Key {
        (self.user.clone(), id.to_owned())
    }
}

pub(super) struct Host {
    pub(super) served: Box<dyn Served>,
    pub(super) mappers: Mappers,
    pub(super) trust: Trust,
    pub(super) storage: Storage,
    pub(super) keep_alive: Option<Duration>,
    pub(super) intake: Intake,
    live: Mutex<HashMap<Key, Arc<Progress>>>,
    conversations: Mutex<HashMap<Key, Weak<tokio::sync::Mutex<()>>>>,
    /// Each turn holds a receiver until its result is stored.
    pub(super) turns: watch::Sender<()>,
}

impl Host {
    pub(super) fn new(
        served: Box<dyn Served>,
        mappers: Mappers,
        trust: Trust,
        storage: Storage,
        keep_alive: Option<Duration>,
    ) -> Arc<Self> {
        let (live, conversations, turns) = Default::default();
        let intake = Intake::new(DEFAULT_MAX_BYTES).max_values(MAX_BODY_VALUES);
        Arc::new(Self { served, mappers, trust, storage, keep_alive, intake, live, conversations, turns })
    }

    pub(super) fn caller(&self, headers: &HeaderMap) -> Result<Caller, &'static str> {
        let header = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default().trim());
        let user = match (self.trust, header("x-agent-user-id")) {
            (Trust::Nobody, Some(_)) => {
                return Err("Platform identity headers are only trusted inside a Foundry hosted container.");
            }
            (_, Some(user)) if (1..=256).contains(&user.len()) => user,
            (Trust::Local, None) => "local-developer",
            _ => return Err("The request carries no platform user identity."),
        };
        Ok(Caller { user: user.to_owned(), call_id: header("x-agent-foundry-call-id").map(str::to_owned) })
    }

    /// The responses that are being made, or whose events can still be replayed.
    pub(super) fn live(&self) -> MutexGuard<'_, HashMap<Key, Arc<Progress>>> {
        self.live.lock()
    }

    /// The lock that lets a conversation have one turn at a time.
    pub(super) fn conversation(&self, key: Key) -> Arc<tokio::sync::Mutex<()>> {
        let mut all = self.conversations.lock();
        if all.len() == all.capacity() {
            all.retain(|_, lock| lock.strong_count() > 0);
        }
        let lock = all.get(&key).and_then(Weak::upgrade).unwrap_or_default();
        all.insert(key, Arc::downgrade(&lock));
        lock
    }

    pub(super) async fn drain(&self, patience: Duration) {
        self.served.drain(patience).await;
        _ = tokio::time::timeout(Duration::from_secs(10), self.turns.closed()).await;
    }
}
