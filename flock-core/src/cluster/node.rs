//! This process as one node of a flock: the state that the other files share, and how it joins a task queue.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore};
use tokio::task::AbortHandle;
use uuid::Uuid;

use super::driver::ClusterDriver;
use super::idle::IdleTracker;
use super::messages::CascadeView;
use super::run_commit::QueuedRunCommit;
use super::webhooks::Lease;
use super::wiring::WiringLayout;
use crate::agent::run::Run;
use crate::runtime::{Runtime, Watchers};
use crate::store::DurableStore;
use crate::store::shared::SharedBackend;
use crate::{BoxError, CorrelationId, Error, Flock, Result};

/// How long a signal or a query may take. It is short because the store is a fallback for both.
pub(super) const TRANSPORT_TIMEOUT: Duration = Duration::from_secs(2);

/// A node's connection to the shards' workflows.
pub trait Transport: Send + Sync {
    /// Tells a shard to read its outbox messages, and starts its workflow if that is not running.
    fn signal<'a>(&'a self, shard: &'a str) -> BoxFuture<'a, Result<(), BoxError>>;

    /// Asks a shard for its current [views](super::exports::ShardState::views), of one cascade or of all.
    fn query_views<'a>(
        &'a self,
        shard: &'a str,
        cascade: Option<&'a CorrelationId>,
    ) -> BoxFuture<'a, Result<Vec<CascadeView>, BoxError>>;

    /// Stops polling for work at once, even if the future is dropped. The future ends with the last local activity.
    fn stop(&self) -> BoxFuture<'static, ()>;
}

/// A handle on this process, as one of those that share a task queue.
#[derive(Clone)]
pub struct ClusterNode {
    pub(super) runtime: Arc<Runtime>,
    pub(super) state: Arc<NodeState>,
}

/// All of a node but its runtime.
pub struct NodeState {
    /// The flock's task queue, which also scopes its entries in the store.
    pub(super) queue: String,
    pub(super) layout: WiringLayout,
    /// Keeps join keys and tenants from being guessed by their digests.
    pub(super) salt: Uuid,
    pub(super) transport: Arc<dyn Transport>,
    /// Enforces `max_concurrency`. It is closed when the node disconnects.
    pub(super) run_permits: Semaphore,
    /// Lets one run at a time execute that is suspected of a crash.
    pub(super) suspect_turn: Semaphore,
    /// The runs that have an attempt in this process, by cascade.
    pub(super) local_runs: Mutex<HashMap<CorrelationId, Vec<Arc<Run>>>>,
    /// The finished runs that wait for the next group commit.
    pub(super) queued_commits: Mutex<Vec<QueuedRunCommit>>,
    /// Held by the one task that performs a group commit.
    pub(super) group_commit_lock: tokio::sync::Mutex<()>,
    pub(super) idle: IdleTracker,
    /// The callers of `wait` that the follower has yet to take over.
    pub(super) new_watchers: Mutex<Watchers>,
    /// Makes the follower poll the store now.
    pub(super) wake_follower: Notify,
    /// Why the follower cannot read the store, once that has lasted for `store_timeout`.
    pub(super) outage: Mutex<Option<String>>,
    /// One for each subscription of the outbox, or none if this process only reads.
    pub(super) leases: tokio::sync::Mutex<Vec<Option<Lease>>>,
    pub(super) background_tasks: Mutex<Vec<AbortHandle>>,
}

impl ClusterNode {
    /// Makes a flock that has not started a node of `queue`.
    ///
    /// With `runs_sweeper`, the node also repeats the signals that other processes have failed to send.
    pub async fn join(flock: &Flock, queue: &str, transport: Arc<dyn Transport>, runs_sweeper: bool) -> Result<Self> {
        let runtime = flock.runtime().clone();
        let is_read_only = runtime.locked(|locked| locked.is_read_only());
        let subscriptions = if is_read_only { &[][..] } else { &runtime.settings.subscriptions };
        let has_subscriptions = !subscriptions.is_empty();
        let mut state = NodeState {
            queue: queue.to_owned(),
            layout: WiringLayout::of(flock),
            salt: Uuid::nil(),
            transport,
            run_permits: Semaphore::new(runtime.settings.max_concurrency.min(Semaphore::MAX_PERMITS)),
            suspect_turn: Semaphore::new(1),
            local_runs: Mutex::default(),
            queued_commits: Mutex::default(),
            group_commit_lock: Default::default(),
            idle: IdleTracker::default(),
            new_watchers: Mutex::default(),
            wake_follower: Notify::new(),
            outage: Mutex::default(),
            leases: subscriptions.iter().map(|_| None).collect::<Vec<_>>().into(),
            background_tasks: Mutex::default(),
        };
        state.salt = state.register_wiring(shared_store_of(&runtime), is_read_only).await?;
        let node = Self { runtime, state: Arc::new(state) };
        let last_positions = node.shared_store().last_positions().await.map_err(Error::Store)?;
        if node.runtime.services.stores_flock_budget() {
            node.runtime.services.meters.flock.restore(node.stored_budget_use().await?);
        }
        node.runtime.set_driver(ClusterDriver(node.state.clone()));
        node.spawn(node.clone().follow_store(last_positions));
        if runs_sweeper && !is_read_only {
            node.spawn(node.clone().sweep_outbox());
        }
        if has_subscriptions {
            node.spawn(node.clone().feed_outbox());
        }
        Ok(node)
    }

    /// The program's Tokio runtime, on which its agents and its store's connections run.
    pub fn tokio(&self) -> &tokio::runtime::Handle {
        &self.runtime.tokio
    }

    /// How many runs this process executes at once.
    pub fn max_concurrency(&self) -> usize {
        self.runtime.settings.max_concurrency
    }

    /// See [`WiringLayout::wiring_digest`].
    pub fn wiring_digest(&self) -> &str {
        self.layout.wiring_digest()
    }

    /// Halts the flock in this process. Its reports then give the reason.
    pub fn halt(&self, reason: String) {
        self.runtime.halt(reason);
    }

    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.background_tasks.lock().push(self.runtime.tokio.spawn(task).abort_handle());
    }

    pub(super) fn store(&self) -> &DurableStore {
        self.runtime.store().durable().expect("`build()` has checked the store")
    }

    pub(super) fn shared_store(&self) -> &dyn SharedBackend {
        shared_store_of(&self.runtime)
    }
}

fn shared_store_of(runtime: &Runtime) -> &dyn SharedBackend {
    runtime.store().durable().and_then(DurableStore::shared).expect("`build()` has checked the store")
}

impl Deref for ClusterNode {
    type Target = NodeState;

    fn deref(&self) -> &NodeState {
        &self.state
    }
}
