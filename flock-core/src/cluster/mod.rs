//! One blackboard across many processes: all that Flock does on Temporal, without Temporal's SDK.
//!
//! The work is spread over *shards*, which `routing` names. A shard is a workflow, whose `shard_state` drives a board on ids
//! and gate matches alone. Whoever has something for a shard commits an *outbox message* together with the artifacts (`submit`,
//! `landing`), and signals it. The shard collects its outbox messages, has its runs executed (`running`), and commits what waits
//! (`bookkeeping`). Any process can read that (`views`), and follows the store for events and reports (`tail`).

mod bookkeeping;
mod cancelling;
mod driver;
mod idle;
mod landing;
mod messages;
mod payload;
mod routing;
mod running;
mod schedules;
mod shard_state;
mod stand_ins;
mod submit;
mod tail;
#[cfg(test)]
mod tests;
mod views;
mod wiring;

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use futures_util::future::BoxFuture;
use futures_util::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore};
use tokio::task::AbortHandle;
use uuid::Uuid;

use self::driver::ClusterDriver;
use self::idle::IdleTracker;
use self::landing::Landing;
use self::messages::CascadeView;
use self::wiring::WiringLayout;
use crate::agent::run::Run;
use crate::runtime::{Runtime, Watchers};
use crate::store::Durable;
use crate::store::shared::{Edit, Entry, Search, Shared, WriteTurn};
use crate::{BoxError, CorrelationId, Error, Flock, Result};

/// What `flock-temporal` builds on.
pub mod exports {
    pub use super::messages::{CascadeView, CommandPage, RunJob, RunResult, ShardUpdate};
    pub use super::payload::{BlobRef, InlineOrRef, Packed};
    pub use super::running::{Attempt, RetryState};
    pub use super::schedules::ActiveSchedule;
    pub use super::shard_state::ShardState;
    pub use super::wiring::WiringLayout;
    pub use super::{Node, Transport};
}

/// The kinds of entry in the store. They are part of the stored format.
mod kind {
    /// A command that a shard has not yet accounted for.
    pub(super) const OUTBOX: &str = "errand";
    /// These three hold one shard's view of one cascade: it has runs, time will move it, or only a publish can.
    pub(super) const BUSY: &str = "busy";
    pub(super) const TIMED: &str = "timed";
    pub(super) const WAITING: &str = "waiting";
    /// The number of a shard's last commit, and its next deadline.
    pub(super) const SHARD: &str = "site";
    /// A shard has a partial batch.
    pub(super) const BATCH: &str = "batch";
    pub(super) const BLOB: &str = "stash";
    pub(super) const SCHEDULE: &str = "schedule";
    pub(super) const WIRING: &str = "wiring";

    pub(super) const UNFINISHED: [&str; 4] = [OUTBOX, BUSY, TIMED, WAITING];
}

const SIGNALS_AT_ONCE: usize = 32;
/// How long a caller waits for Temporal where the store can stand in.
const PATIENCE: Duration = Duration::from_secs(2);

/// Reaches the shards.
pub trait Transport: Send + Sync {
    /// Has a shard collect its outbox messages, and starts it if need be.
    fn signal<'a>(&'a self, shard: &'a str) -> BoxFuture<'a, Result<(), BoxError>>;
    /// What [`ShardState::views`](desk::Desk::views) gives now.
    fn ask<'a>(
        &'a self,
        shard: &'a str,
        of: Option<&'a CorrelationId>,
    ) -> BoxFuture<'a, Result<Vec<CascadeView>, BoxError>>;
    /// Takes no more work, at once. The future ends with the last activity of this process.
    fn stop(&self) -> BoxFuture<'static, ()>;
}

/// This process, as a part of the whole.
#[derive(Clone)]
pub struct Node {
    runtime: Arc<Runtime>,
    parts: Arc<NodeState>,
}

pub struct NodeState {
    queue: String,
    layout: WiringLayout,
    /// Keeps keys and tenants from being guessed by their digests.
    salt: Uuid,
    transport: Arc<dyn Transport>,
    slots: Semaphore,
    running: Mutex<HashMap<CorrelationId, Vec<Arc<Run>>>>,
    landings: Mutex<Vec<Landing>>,
    landing: tokio::sync::Mutex<()>,
    idle: IdleTracker,
    /// The callers of `wait` that the task which follows the store has yet to take over.
    new_watchers: Mutex<Watchers>,
    /// Has that task look at the store now.
    poked: Notify,
    /// Why the store cannot be followed, once that has lasted for `store_timeout`.
    outage: Mutex<Option<String>>,
    tasks: Mutex<Vec<AbortHandle>>,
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
    /// Makes a flock that has not started one of those on `queue`. One that `runs_sweeper` signals the shards that a
    /// process could not signal before it died.
    pub async fn join(flock: &Flock, queue: &str, transport: Arc<dyn Transport>, runs_sweeper: bool) -> Result<Self> {
        let runtime = flock.runtime().clone();
        let mut parts = NodeState {
            queue: queue.to_owned(),
            layout: WiringLayout::of(flock),
            salt: Uuid::nil(),
            transport,
            slots: Semaphore::new(runtime.settings.max_concurrency.min(Semaphore::MAX_PERMITS)),
            running: Mutex::default(),
            landings: Mutex::default(),
            landing: Default::default(),
            idle: IdleTracker::default(),
            new_watchers: Mutex::default(),
            poked: Notify::new(),
            outage: Mutex::default(),
            tasks: Mutex::default(),
        };
        let is_reading = runtime.locked(|locked| locked.is_read_only());
        parts.salt = parts.agree_on_wiring(shared(&runtime), is_reading).await?;
        let node = Self { runtime, parts: Arc::new(parts) };
        let ends = node.shared().ends().await.map_err(Error::Store)?;
        node.runtime.set_driver(ClusterDriver(node.parts.clone()));
        node.spawn(node.clone().follow(ends));
        if runs_sweeper && !is_reading {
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

    /// As [`WiringLayout::wiring`].
    pub fn wiring(&self) -> &str {
        self.layout.wiring()
    }

    /// Ends the flock, whose reports then say why.
    pub fn halt(&self, why: String) {
        self.runtime.halt(why);
    }

    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.lock().push(self.runtime.tokio.spawn(task).abort_handle());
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

    /// Ends a turn, and signals the shards that it has given outbox messages.
    async fn write<'a>(&'a self, turn: Box<dyn WriteTurn<'a> + 'a>, edit: Edit) -> Result<()> {
        let shards = texts(edit.put.iter().filter(|entry| entry.kind == kind::OUTBOX).map(|entry| &entry.owner));
        turn.commit(&self.queue, edit).await.map_err(Error::Store)?;
        self.signal(shards).await;
        Ok(())
    }

    /// Nothing is lost if it fails, because the sweep finds the outbox messages.
    async fn signal(&self, mut shards: Vec<String>) {
        shards.sort_unstable();
        shards.dedup();
        let signal = async |shard: String| tokio::time::timeout(PATIENCE, self.transport.signal(&shard)).await?;
        let signalled = stream::iter(shards).map(Ok::<_, BoxError>).try_for_each_concurrent(SIGNALS_AT_ONCE, signal);
        if let Err(error) = signalled.await {
            tracing::warn!(%error, "Temporal has not been told of new work, which waits in the store");
        }
    }
}

fn shared(runtime: &Runtime) -> &dyn Shared {
    runtime.store().durable().and_then(Durable::shared).expect("`build()` has checked the store")
}

impl Deref for Node {
    type Target = NodeState;

    fn deref(&self) -> &NodeState {
        &self.parts
    }
}
