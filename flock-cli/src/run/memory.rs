//! Bounds the bytes that a long input takes: those of the work ahead, and those of the work that has ended.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::SystemTime;

use flock_core::store::{Query, RunRecord};
use flock_core::unstable::operating::{forget, payload_size};
use flock_core::{AnyArtifact, Ctx, Flock, FlockComponent, RunId};
use parking_lot::Mutex;
use tokio::sync::watch;

/// No more is read while the inputs of the unfinished runs have this many bytes, unless a worker lacks a run.
const BYTES_AHEAD: usize = 4 << 20;
/// Without a store, at least this much of the latest work is kept, and at most twice as much.
const BYTES_BEHIND: usize = 4 << 20;
/// The same where later work may read earlier work, as in the turns of one cascade.
const BYTES_BEHIND_IF_READ: usize = 64 << 20;
/// What an artifact costs beside its JSON.
const OVERHEAD: usize = 1 << 10;

#[derive(Clone)]
pub(super) struct MemoryLimit(Arc<Shared>);

struct Shared {
    concurrency: usize,
    ahead: watch::Sender<Ahead>,
    /// `None` with a durable store, which keeps nothing in memory.
    behind: Option<Mutex<Behind>>,
    is_past_read: AtomicBool,
}

#[derive(Default)]
struct Ahead {
    /// The bytes of the inputs of each unfinished run, and their sum.
    runs: HashMap<RunId, usize>,
    bytes: usize,
    /// How many publishes the hooks have heard of. Those that follow have yet to show in `runs`.
    publishes: usize,
}

#[derive(Default)]
struct Behind {
    /// The next pruning removes what had ended by then.
    mark: Option<SystemTime>,
    bytes_since_mark: usize,
    /// How many artifacts the last pruning kept. It reads them all, so it is done the more rarely the more there are.
    kept: usize,
}

impl MemoryLimit {
    pub(super) fn new(concurrency: usize, is_durable: bool) -> Self {
        let behind = (!is_durable).then(Mutex::default);
        Self(Arc::new(Shared { concurrency, ahead: watch::Sender::default(), behind, is_past_read: false.into() }))
    }

    pub(super) fn note_that_past_is_read(&self) {
        self.0.is_past_read.store(true, Relaxed);
    }

    /// Waits until the first `published` records are accounted for, and there is room for more.
    pub(super) async fn wait_for_room(&self, published: usize) {
        let has_room = |ahead: &Ahead| {
            ahead.publishes >= published && (ahead.bytes < BYTES_AHEAD || ahead.runs.len() < self.0.concurrency)
        };
        _ = self.0.ahead.subscribe().wait_for(has_room).await;
    }

    /// It goes by what the hooks have heard of, and so removes nothing that an output has yet to find its line by.
    async fn forget_old_work(&self, flock: &Flock, behind: &Mutex<Behind>, newest: &AnyArtifact) {
        let window = if self.0.is_past_read.load(Relaxed) { BYTES_BEHIND_IF_READ } else { BYTES_BEHIND };
        let before = {
            let mut behind = behind.lock();
            behind.bytes_since_mark += size_of(newest);
            if behind.bytes_since_mark < window.max(behind.kept * OVERHEAD / 4) {
                return;
            }
            behind.bytes_since_mark = 0;
            behind.mark.replace(newest.created_at())
        };
        if let Some(before) = before
            && forget(flock, before).await.is_ok()
            && let Ok(summary) = flock.summary(Query::new().with_inner()).await
        {
            behind.lock().kept = summary.total;
        }
    }
}

fn size_of(artifact: &AnyArtifact) -> usize {
    payload_size(artifact) + OVERHEAD
}

impl FlockComponent for MemoryLimit {
    async fn artifact_published(&self, flock: &Flock, artifact: &AnyArtifact) {
        if artifact.produced_by() == "external" {
            self.0.ahead.send_modify(|ahead| ahead.publishes += 1);
        }
        if let Some(behind) = &self.0.behind {
            self.forget_old_work(flock, behind, artifact).await;
        }
    }

    async fn run_scheduled(&self, _flock: &Flock, run: &Ctx) {
        let bytes = run.inputs().iter().map(size_of).sum();
        // No hook hears of an inner artifact, other than as an input.
        if let Some(behind) = self.0.behind.as_ref().filter(|_| run.inputs().iter().any(AnyArtifact::is_inner)) {
            behind.lock().bytes_since_mark += bytes;
        }
        self.0.ahead.send_modify(|ahead| {
            ahead.bytes += bytes;
            ahead.bytes -= ahead.runs.insert(run.run_id(), bytes).unwrap_or(0);
        });
    }

    async fn run_finished(&self, _flock: &Flock, run: &RunRecord) {
        self.0.ahead.send_modify(|ahead| ahead.bytes -= ahead.runs.remove(&run.id()).unwrap_or(0));
    }

    /// A run that was cancelled never finishes.
    async fn idle(&self, _flock: &Flock) {
        self.0.ahead.send_modify(|ahead| *ahead = Ahead { publishes: ahead.publishes, ..Ahead::default() });
    }
}
