//! One blackboard across many processes: all that Flock does on Temporal, without Temporal's SDK.
//!
//! The work is spread over *sites*, which `routing` names. A site is a workflow, whose `desk` drives a board on ids
//! and verdicts alone. Whoever has something for a site commits an *errand* together with the artifacts (`submit`,
//! `landing`), and nudges it. The site collects its errands, has its runs executed (`running`), and commits what waits
//! (`bookkeeping`). Any process can read that (`views`), and follows the store for events and reports (`tail`).

mod bookkeeping;
mod cancelling;
mod desk;
mod landing;
mod link;
mod messages;
mod parcel;
mod routing;
mod running;
mod schedules;
mod stand_ins;
mod submit;
mod tail;
#[cfg(test)]
mod tests;
mod views;
mod wiring;

use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use foldhash::HashMap;
use futures_util::future::BoxFuture;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::sync::{Notify, Semaphore};
use tokio::task::AbortHandle;
use uuid::Uuid;

use self::landing::Landing;
use self::link::Link;
use self::messages::View;
use self::wiring::Layout;
use crate::agent::run::Run;
use crate::runtime::Runtime;
use crate::store::Durable;
use crate::store::shared::{Edit, Entry, Search, Shared, WriteTurn};
use crate::{BoxError, CorrelationId, Error, Flock, Result};

/// What `flock-temporal` builds on.
pub mod exports {
    pub use super::desk::Desk;
    pub use super::messages::{Commit, Job, Landed, Page, View};
    pub use super::parcel::{Packed, Parcel, Stash};
    pub use super::running::{Attempt, Tries};
    pub use super::schedules::Timetable;
    pub use super::wiring::Layout;
    pub use super::{Node, Transport};
}

/// The kinds of entry in the store. They are part of the stored format.
mod kind {
    /// An order that a site has not yet accounted for.
    pub(super) const ERRAND: &str = "errand";
    /// These three hold one site's view of one cascade: it has runs, time will move it, or only a publish can.
    pub(super) const BUSY: &str = "busy";
    pub(super) const TIMED: &str = "timed";
    pub(super) const WAITING: &str = "waiting";
    /// The number of a site's last commit, and its next deadline.
    pub(super) const SITE: &str = "site";
    /// A site has a partial batch.
    pub(super) const BATCH: &str = "batch";
    pub(super) const STASH: &str = "stash";
    pub(super) const SCHEDULE: &str = "schedule";
    pub(super) const WIRING: &str = "wiring";

    pub(super) const UNFINISHED: [&str; 4] = [ERRAND, BUSY, TIMED, WAITING];
}

const NUDGES_AT_ONCE: usize = 32;
/// How long a caller waits for Temporal where the store can stand in.
const PATIENCE: Duration = Duration::from_secs(2);

/// Reaches the sites.
pub trait Transport: Send + Sync {
    /// Has a site collect its errands, and starts it if need be.
    fn nudge<'a>(&'a self, site: &'a str) -> BoxFuture<'a, Result<(), BoxError>>;
    /// What [`Desk::views`](desk::Desk::views) gives now.
    fn ask<'a>(&'a self, site: &'a str, of: Option<&'a CorrelationId>) -> BoxFuture<'a, Result<Vec<View>, BoxError>>;
    /// Takes no more work, at once. The future ends with the last activity of this process.
    fn stop(&self) -> BoxFuture<'static, ()>;
}

/// This process, as a part of the whole.
#[derive(Clone)]
pub struct Node {
    runtime: Arc<Runtime>,
    parts: Arc<Parts>,
}

pub struct Parts {
    queue: String,
    layout: Layout,
    /// Keeps keys and tenants from being guessed by their digests.
    salt: Uuid,
    transport: Arc<dyn Transport>,
    slots: Semaphore,
    running: Mutex<HashMap<CorrelationId, Vec<Arc<Run>>>>,
    landings: Mutex<Vec<Landing>>,
    landing: tokio::sync::Mutex<()>,
    poked: Notify,
    /// Why the store cannot be followed, once that has lasted for `store_timeout`.
    outage: Mutex<Option<String>>,
    tasks: Mutex<Vec<AbortHandle>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn texts(values: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    values.into_iter().map(|value| value.to_string()).collect()
}

fn of_kinds(kinds: &[&str]) -> Search {
    Search { kinds: texts(kinds), ..Search::default() }
}

fn by_key(key: &str) -> Search {
    Search { keys: texts([key]), with_data: true, ..Search::default() }
}

fn to_json(value: &impl serde::Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| Error::Store(error.into()))
}

fn from_json<T: serde::de::DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| Error::Store(format!("it has a damaged entry: {error}").into()))
}

impl Node {
    /// Makes a flock that has not started one of those on `queue`. One that `keeps_house` nudges the sites that a
    /// process could not nudge before it died.
    pub async fn join(flock: &Flock, queue: &str, transport: Arc<dyn Transport>, keeps_house: bool) -> Result<Self> {
        let runtime = flock.runtime().clone();
        let mut parts = Parts {
            queue: queue.to_owned(),
            layout: Layout::of(flock),
            salt: Uuid::nil(),
            transport,
            slots: Semaphore::new(runtime.settings.max_concurrency.min(Semaphore::MAX_PERMITS)),
            running: Mutex::default(),
            landings: Mutex::default(),
            landing: Default::default(),
            poked: Notify::new(),
            outage: Mutex::default(),
            tasks: Mutex::default(),
        };
        let is_reading = runtime.locked(|locked| locked.is_reading());
        parts.salt = parts.agree_on_wiring(shared(&runtime), is_reading).await?;
        let node = Self { runtime, parts: Arc::new(parts) };
        let ends = node.shared().ends().await.map_err(Error::Store)?;
        _ = node.runtime.driver.set(Arc::new(Link(Arc::downgrade(&node.runtime), node.parts.clone())));
        node.runtime.locked(|locked| locked.begin_doubting());
        node.spawn(node.clone().follow(ends));
        if keeps_house && !is_reading {
            node.spawn(node.clone().sweep());
        }
        Ok(node)
    }

    /// The runtime of the program, on which its agents and its store's connections run.
    pub fn tokio(&self) -> &tokio::runtime::Handle {
        &self.runtime.tokio
    }

    /// How many runs this process executes at once.
    pub fn max_concurrency(&self) -> usize {
        self.runtime.settings.max_concurrency
    }

    /// As [`Layout::wiring`].
    pub fn wiring(&self) -> &str {
        self.layout.wiring()
    }

    /// Ends the flock, whose reports then say why.
    pub fn halt(&self, why: String) {
        self.runtime.halt(why);
    }

    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        lock(&self.tasks).push(self.runtime.tokio.spawn(task).abort_handle());
    }

    fn store(&self) -> &Durable {
        self.runtime.store().durable().expect("`build()` has checked the store")
    }

    fn shared(&self) -> &dyn Shared {
        shared(&self.runtime)
    }

    async fn find(&self, search: Search) -> Result<Vec<Entry>> {
        self.shared().find(&self.queue, search).await.map_err(Error::Store)
    }

    async fn has(&self, search: Search) -> Result<bool> {
        Ok(!self.find(Search { limit: Some(1), ..search }).await?.is_empty())
    }

    async fn turn(&self) -> Result<Box<dyn WriteTurn<'_> + '_>> {
        self.shared().turn().await.map_err(Error::Store)
    }

    /// Ends a turn, and nudges the sites that it has given errands.
    async fn write<'a>(&'a self, turn: Box<dyn WriteTurn<'a> + 'a>, edit: Edit) -> Result<()> {
        let sites = texts(edit.put.iter().filter(|entry| entry.kind == kind::ERRAND).map(|entry| &entry.owner));
        turn.commit(&self.queue, edit).await.map_err(Error::Store)?;
        self.nudge(sites).await;
        Ok(())
    }

    /// Nothing is lost if it fails, because the sweep finds the errands.
    async fn nudge(&self, mut sites: Vec<String>) {
        sites.sort_unstable();
        sites.dedup();
        let nudge = async |site: String| tokio::time::timeout(PATIENCE, self.transport.nudge(&site)).await?;
        let nudged = stream::iter(sites).map(Ok::<_, BoxError>).try_for_each_concurrent(NUDGES_AT_ONCE, nudge);
        if let Err(error) = nudged.await {
            tracing::warn!(%error, "Temporal has not been told of new work, which waits in the store");
        }
    }
}

fn shared(runtime: &Runtime) -> &dyn Shared {
    runtime.store().durable().and_then(Durable::shared).expect("`build()` has checked the store")
}

impl Deref for Node {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.parts
    }
}
