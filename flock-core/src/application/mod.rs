//! Runs each request as one isolated cascade of a workflow, with typed input, declared outputs and one outcome.
//!
//! An [`ApplicationBuilder`] sets the limits. [`Application::start`] gives a [`Request`], and awaiting that gives a
//! [`Response`]: the stream of the request's outputs, and then its [`Outcome`].

mod builder;
mod in_flight;
mod request;
mod response;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::watch;

pub use self::builder::ApplicationBuilder;
use self::in_flight::InFlightRequest;
pub use self::request::Request;
pub use self::response::{Cause, Outcome, Response};
use crate::agent::events::Observer;
use crate::data::artifact::{EXTERNAL, Header};
use crate::data::record::RunRecord;
use crate::data::types::{TypeInfo, Value};
use crate::{Accepts, AnyArtifact, CorrelationId, Error, Flock, FlockBuilder, FlockType, Result, Workflow};

/// A workflow that serves requests. No gate, batch or context reaches from one request into another.
///
/// It is cheap to clone.
#[doc(alias = "request isolation")]
pub struct Application<W> {
    flock: Flock<W>,
    state: Arc<ApplicationState>,
}

/// What the clones of an application and the tasks of its requests share. It observes the flock's commits.
struct ApplicationState {
    settings: ApplicationSettings,
    /// By cascade, the requests that still take outputs.
    in_flight: Mutex<HashMap<CorrelationId, InFlightRequest>>,
    admission: watch::Sender<Admission>,
}

struct ApplicationSettings {
    /// The workflow's `outputs(..)`. A caller gets no other type.
    outputs: &'static [&'static TypeInfo],
    required: Vec<&'static TypeInfo>,
    capacity: usize,
    timeout: Duration,
    max_outputs: usize,
}

/// What decides whether another request may start. A shutdown watches it.
#[derive(Default)]
struct Admission {
    /// How many requests have been admitted, and have yet to end.
    requests: usize,
    is_draining: bool,
}

impl<W: Workflow> Application<W> {
    /// Takes the workflow's builder, with its engine, states and other settings.
    pub fn builder(flock: FlockBuilder<W>) -> ApplicationBuilder<W> {
        ApplicationBuilder::new(flock)
    }

    /// Starts a request when awaited. It never queues.
    ///
    /// # Errors
    ///
    /// - [`Error::AtCapacity`] if as many requests are in flight as the [`capacity`](ApplicationBuilder::capacity)
    ///   allows.
    /// - [`Error::ShutDown`] once a shutdown has begun.
    /// - [`Error::InvalidArgument`] if the [`principal`](Request::principal) is empty or too long.
    /// - Those of [`Flock::publish`], such as [`Error::Invalid`] for an input that breaks a field rule.
    pub fn start<T: FlockType>(&self, input: T) -> Request
    where
        W: Accepts<T>,
    {
        Request::new(self.flock.clone().into(), self.state.clone(), Value::new(input))
    }

    /// The flock that serves the requests, for the operator. It shows every request, with the text of its errors.
    pub fn flock(&self) -> &Flock<W> {
        &self.flock
    }

    /// Whether the application takes requests, or would if it had room.
    pub fn is_open(&self) -> bool {
        !self.state.admission.borrow().is_draining && self.flock.runtime().locked(|locked| locked.check_open().is_ok())
    }

    /// The deadline of a request that sets none.
    pub fn timeout(&self) -> Duration {
        self.state.settings.timeout
    }

    /// Refuses further requests, cancels those that have not ended within `patience`, and shuts the flock down.
    pub async fn shutdown(&self, patience: Duration) {
        self.state.admission.send_modify(|admission| admission.is_draining = true);
        if tokio::time::timeout(patience, self.state.all_requests_ended()).await.is_err() {
            for request in self.state.in_flight.lock().values() {
                request.stop(Outcome::Cancelled);
            }
            self.state.all_requests_ended().await;
        }
        // The report is dropped, since each failure in it has been the outcome of its request.
        _ = self.flock.shutdown().await;
    }
}

impl ApplicationState {
    fn new(settings: ApplicationSettings) -> Self {
        Self { settings, in_flight: Mutex::default(), admission: watch::Sender::default() }
    }

    /// Counts a request against the capacity, and begins to collect its outputs.
    fn admit(&self, cascade: &CorrelationId, request: InFlightRequest, flock_has_room: bool) -> Result<()> {
        let mut admitted = Ok(());
        // One step under the channel's lock, so that a shutdown finds every request that it has not refused.
        self.admission.send_modify(|admission| {
            if admission.is_draining {
                admitted = Err(Error::ShutDown);
            } else if admission.requests >= self.settings.capacity || !flock_has_room {
                admitted = Err(Error::AtCapacity);
            } else {
                self.in_flight.lock().insert(cascade.clone(), request);
                admission.requests += 1;
            }
        });
        admitted
    }

    async fn all_requests_ended(&self) {
        _ = self.admission.subscribe().wait_for(|admission| admission.requests == 0).await;
    }
}

impl Observer for ApplicationState {
    fn published(&self, artifact: &AnyArtifact) {
        let Header { info, created_at, .. } = artifact.header();
        if artifact.is_question_or_answer() {
            if let Some(request) = self.in_flight.lock().get(artifact.outermost_correlation_id()) {
                request.note_progress();
            }
        } else if artifact.produced_by() != EXTERNAL
            && self.settings.outputs.iter().any(|output| output.is(info))
            && let Some(request) = self.in_flight.lock().get_mut(artifact.correlation_id())
        {
            request.deliver(artifact.clone(), *created_at, self.settings.max_outputs);
        }
    }

    fn finished(&self, run: &RunRecord) {
        if let Some(request) = self.in_flight.lock().get_mut(run.lineage.outermost()) {
            request.record_run(run);
        }
    }
}

impl<W> Clone for Application<W> {
    fn clone(&self) -> Self {
        Self { flock: self.flock.clone(), state: self.state.clone() }
    }
}

impl<W> fmt::Debug for Application<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Application").field("requests", &self.state.admission.borrow().requests).finish_non_exhaustive()
    }
}
