//! Admits a request, and sees it to its outcome on a task of its own.

use std::fmt;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{BoxFuture, Either, select};
use tokio::sync::{Notify, mpsc, oneshot, watch};
use tokio::time::Sleep;

use super::in_flight::InFlightRequest;
use super::{ApplicationState, Cause, Outcome, Response};
use crate::agent::trace::ParentSpan;
use crate::data::text_limit::check_text;
use crate::data::types::Value;
use crate::data::visibility::ReaderIdentity;
use crate::flock::{PublishOptions, publish_value};
use crate::{CascadeState, CorrelationId, Error, Flock, Result, Usage, Waiting};

const INTERNAL_FAILURE: Outcome = Outcome::Failed(Cause::Internal);

/// How soon a request that waits for a person notices that the operator has cancelled its cascade, or closed the flock.
const RECHECK_EVERY: Duration = Duration::from_secs(5);

/// A request that starts when it is awaited.
#[must_use = "the request does not start until this is awaited"]
pub struct Request {
    flock: Flock,
    application: Arc<ApplicationState>,
    input: Value,
    principal: Option<String>,
    timeout: Duration,
}

impl Request {
    pub(super) fn new(flock: Flock, application: Arc<ApplicationState>, input: Value) -> Self {
        Self { timeout: application.settings.timeout, flock, application, input, principal: None }
    }

    /// Names the caller's tenant, in 1 to 512 bytes. The caller gets that tenant's outputs beside the public ones, and
    /// `per_tenant` agents serve that tenant.
    pub fn principal(self, principal: impl Into<String>) -> Self {
        Self { principal: Some(principal.into()), ..self }
    }

    /// Sets the deadline, in place of the application's.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Returns once the input has been published.
    async fn start(self) -> Result<Response> {
        self.input.validate()?;
        if let Some(principal) = &self.principal {
            check_text("a principal", principal).map_err(Error::InvalidArgument)?;
        }
        let runtime = self.flock.runtime().clone();
        let has_room = runtime.locked(|locked| locked.has_room(self.flock.caller()))?;

        let now = runtime.clock.now();
        let cascade = CorrelationId::generate(now);
        let caller = ReaderIdentity::of_caller("", &[], self.principal.as_deref(), now);
        let (output_sender, outputs) = mpsc::unbounded_channel();
        let (stop, stop_receiver) = mpsc::channel(1);
        let (end_sender, ended) = watch::channel(None);
        // From here on, to drop this future drops the response, which cancels the request.
        let response = Response { cascade: cascade.clone(), outputs, stop: stop.clone(), ended };
        let progress = Arc::new(Notify::new());
        let request = InFlightRequest::new(caller, output_sender, stop, progress.clone());
        self.application.admit(&cascade, request, has_room)?;

        let options = PublishOptions {
            cascade: Some(cascade.clone()),
            trace_parent: ParentSpan::current().map(Box::new),
            principal: self.principal.clone().map(Arc::new),
            ..PublishOptions::default()
        };
        let (published_sender, published) = oneshot::channel();
        runtime.tokio.spawn(async move {
            let application = self.application.clone();
            let outcome_and_usage = self.serve(&cascade, options, published_sender, stop_receiver, &progress).await;
            application.admission.send_modify(|admission| admission.requests -= 1);
            end_sender.send_replace(Some(outcome_and_usage));
        });
        published.await.unwrap_or(Err(Error::ShutDown))?;
        Ok(response)
    }

    /// The request's task: publishes the input, waits for the end, and cancels whatever is left of the cascade.
    async fn serve(
        self,
        cascade: &CorrelationId,
        options: PublishOptions,
        published_sender: oneshot::Sender<Result<()>>,
        mut stop_receiver: mpsc::Receiver<Outcome>,
        progress: &Notify,
    ) -> (Outcome, Usage) {
        let Self { flock, application, input, timeout, .. } = self;
        let runtime = flock.runtime();
        let deadline = tokio::time::sleep(timeout);
        let published = publish_value(runtime, flock.caller(), input, None, options).await.map(drop);
        let is_published = published.is_ok();
        _ = published_sender.send(published);
        let interruption = if is_published {
            wait_for_end(&flock, cascade, &mut stop_receiver, progress, deadline).await
        } else {
            Some(INTERNAL_FAILURE)
        };
        let request = application.in_flight.lock().remove(cascade);
        // This also clears the gates that a request has left half filled.
        if let Err(error) = runtime.cancel(cascade).await {
            tracing::warn!(%error, correlation_id = %cascade, "a request that has ended could not be cancelled");
        }
        match request {
            Some(request) => request.finish(interruption, runtime.clock.now(), &application.settings),
            None => (INTERNAL_FAILURE, Usage::default()),
        }
    }
}

/// Waits until the cascade ends, the request is stopped, or the deadline passes. `None` if the cascade has simply
/// ended, and otherwise the outcome that the interruption calls for.
async fn wait_for_end(
    flock: &Flock,
    cascade: &CorrelationId,
    stop_receiver: &mut mpsc::Receiver<Outcome>,
    progress: &Notify,
    deadline: Sleep,
) -> Option<Outcome> {
    let ended = pin!(wait_for_cascade(flock, cascade, progress));
    let stopped = pin!(stop_receiver.recv());
    let deadline = pin!(deadline);
    match select(ended, select(stopped, deadline)).await {
        Either::Left((outcome, _)) => outcome,
        Either::Right((Either::Left((stop_outcome, _)), _)) => stop_outcome,
        Either::Right((Either::Right(_), _)) => match flock.inbox().correlation_id(cascade).limit(1).await.as_deref() {
            Ok([_]) => Some(Outcome::Failed(Cause::Unanswered)),
            _ => Some(Outcome::TimedOut),
        },
    }
}

/// Waits until the cascade has settled with no question open.
async fn wait_for_cascade(flock: &Flock, cascade: &CorrelationId, progress: &Notify) -> Option<Outcome> {
    loop {
        _ = flock.wait(cascade).await;
        let status = match flock.status(cascade).await {
            Ok(status) if status.state() == CascadeState::Cancelled => return Some(Outcome::Cancelled),
            Ok(status) => status,
            Err(Error::Store(_)) => return Some(INTERNAL_FAILURE),
            Err(_) => return None,
        };
        let has_question = status.waiting().iter().any(Waiting::is_for_person);
        // It is active again if an answer has come since it settled.
        if !has_question && status.state() != CascadeState::Active {
            return None;
        }
        if flock.runtime().locked(|locked| locked.is_closed()) {
            return Some(INTERNAL_FAILURE);
        }
        _ = tokio::time::timeout(RECHECK_EVERY, progress.notified()).await;
    }
}

impl IntoFuture for Request {
    type Output = Result<Response>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.start())
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request").field("input", &self.input).finish_non_exhaustive()
    }
}
