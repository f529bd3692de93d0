//! Runs each request as one isolated cascade of a workflow, with typed input, declared outputs and one outcome.

mod builder;
mod request;
mod response;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::watch;

pub use self::builder::ApplicationBuilder;
use self::request::Outlet;
pub use self::request::Request;
pub use self::response::{Cause, Outcome, Response};
use crate::agent::events::Observer;
use crate::data::artifact::Header;
use crate::data::record::RunRecord;
use crate::data::types::{TypeInfo, Value};
use crate::{Accepts, AnyArtifact, CorrelationId, Flock, FlockBuilder, FlockType, Workflow};

/// A workflow that serves requests. No gate, batch or context reaches from one request into another.
///
/// It is cheap to clone.
pub struct Application<W> {
    flock: Flock<W>,
    shared: Arc<Shared>,
}

struct Shared {
    terms: Terms,
    /// Of the requests that have not ended.
    outlets: Mutex<HashMap<CorrelationId, Outlet>>,
    load: watch::Sender<Load>,
}

struct Terms {
    outputs: &'static [&'static TypeInfo],
    required: Vec<&'static TypeInfo>,
    capacity: usize,
    timeout: Duration,
    max_outputs: usize,
}

#[derive(Default)]
struct Load {
    requests: usize,
    is_draining: bool,
}

impl<W: Workflow> Application<W> {
    /// Takes the workflow's builder, with its engine, states and other settings.
    pub fn builder(flock: FlockBuilder<W>) -> ApplicationBuilder<W> {
        ApplicationBuilder::new(flock)
    }

    /// Starts a request when awaited. It never queues: it fails if the input is invalid, or with
    /// [`Error::AtCapacity`](crate::Error::AtCapacity) or [`Error::ShutDown`](crate::Error::ShutDown).
    pub fn start<T: FlockType>(&self, input: T) -> Request
    where
        W: Accepts<T>,
    {
        Request::new(self.flock.clone().into(), self.shared.clone(), Value::new(input))
    }

    /// The flock behind it, for the operator. It sees every request, with the text of its errors.
    pub fn flock(&self) -> &Flock<W> {
        &self.flock
    }

    /// Whether it takes requests, or would if it had room.
    pub fn is_open(&self) -> bool {
        !self.shared.load.borrow().is_draining && self.flock.runtime().locked(|locked| locked.check_open().is_ok())
    }

    /// The deadline of a request that sets none.
    pub fn timeout(&self) -> Duration {
        self.shared.terms.timeout
    }

    /// Refuses further requests, cancels those that have not ended within `patience`, and shuts the flock down.
    pub async fn shutdown(&self, patience: Duration) {
        self.shared.load.send_modify(|load| load.is_draining = true);
        let all_ended = async || drop(self.shared.load.subscribe().wait_for(|load| load.requests == 0).await);
        if tokio::time::timeout(patience, all_ended()).await.is_err() {
            self.shared.outlets().values().for_each(|outlet| outlet.stop(Outcome::Cancelled));
            all_ended().await;
        }
        // Each failure was the outcome of its request.
        _ = self.flock.shutdown().await;
    }
}

impl Shared {
    fn outlets(&self) -> MutexGuard<'_, HashMap<CorrelationId, Outlet>> {
        self.outlets.lock()
    }
}

impl Observer for Shared {
    fn published(&self, artifact: &AnyArtifact) {
        let Header { info, created_at, .. } = artifact.header();
        if artifact.produced_by() != crate::data::artifact::EXTERNAL
            && self.terms.outputs.iter().any(|output| output.is(info))
            && let Some(outlet) = self.outlets().get_mut(artifact.correlation_id())
        {
            outlet.decided_subject(artifact.clone(), *created_at, self.terms.max_outputs);
        }
    }

    fn finished(&self, run: &RunRecord) {
        if let Some(outlet) = self.outlets().get_mut(run.correlation_id()) {
            outlet.note(run);
        }
    }
}

impl<W> Clone for Application<W> {
    fn clone(&self) -> Self {
        Self { flock: self.flock.clone(), shared: self.shared.clone() }
    }
}

impl<W> fmt::Debug for Application<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Application").field("requests", &self.shared.load.borrow().requests).finish_non_exhaustive()
    }
}
