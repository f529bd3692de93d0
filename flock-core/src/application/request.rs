//! Admits a request, and sees it to its outcome on a task of its own.

use std::fmt;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;
use futures_util::future::{BoxFuture, Either, select};
use tokio::sync::{mpsc, oneshot, watch};

use super::{Cause, Outcome, Response, Shared};
use crate::agent::trace::Parent;
use crate::base::clock::Time;
use crate::data::record::RunRecord;
use crate::data::text_limit::check_text;
use crate::data::types::Value;
use crate::data::visibility::Reader;
use crate::flock::{Options, publish_value};
use crate::{AnyArtifact, CascadeState, CorrelationId, Error, FailureKind, Flock, Result, Usage};

/// A request that starts when it is awaited.
#[must_use = "the request does not start until this is awaited"]
pub struct Request {
    flock: Flock,
    shared: Arc<Shared>,
    input: Value,
    principal: Option<String>,
    timeout: Duration,
}

/// What the flock has told of one request.
pub(super) struct Outlet {
    caller: Reader,
    outputs: mpsc::UnboundedSender<AnyArtifact>,
    stop: mpsc::Sender<Outcome>,
    sent: usize,
    sent_types: HashSet<&'static str>,
    embargoed: Vec<AnyArtifact>,
    failure: Option<Cause>,
    usage: Usage,
}

impl Request {
    pub(super) fn new(flock: Flock, shared: Arc<Shared>, input: Value) -> Self {
        Self { timeout: shared.terms.timeout, flock, shared, input, principal: None }
    }

    /// Says who asks, in 1 to 512 bytes. That is the tenant whose outputs the caller gets beside the public ones, and
    /// that `per_tenant` agents serve.
    pub fn principal(self, principal: impl Into<String>) -> Self {
        Self { principal: Some(principal.into()), ..self }
    }

    /// Sets the deadline, in place of the application's.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    async fn start(self) -> Result<Response> {
        self.input.validate()?;
        self.principal
            .iter()
            .try_for_each(|principal| check_text("a principal", principal))
            .map_err(Error::InvalidArgument)?;
        let (runtime, shared) = (self.flock.runtime().clone(), &self.shared);
        let has_room = runtime.locked(|locked| locked.has_room(self.flock.caller()))?;

        let (now, tenant) = (runtime.clock.now(), self.principal.clone());
        let (cascade, caller) =
            (CorrelationId::generate(now), Reader { name: String::new(), labels: Vec::new(), tenant, now });
        let ((outputs, received), (stop, stopped), (end, ended)) =
            (mpsc::unbounded_channel(), mpsc::channel(1), watch::channel(None));
        let response = Response { cascade: cascade.clone(), outputs: received, stop: stop.clone(), ended };
        let mut admitted = Ok(());
        shared.load.send_modify(|load| match load {
            _ if load.is_draining => admitted = Err(Error::ShutDown),
            _ if load.requests >= shared.terms.capacity || !has_room => admitted = Err(Error::AtCapacity),
            _ => {
                let (sent, sent_types, embargoed, failure, usage) = Default::default();
                let outlet = Outlet { caller, outputs, stop, sent, sent_types, embargoed, failure, usage };
                shared.outlets().insert(cascade.clone(), outlet);
                load.requests += 1;
            }
        });
        admitted?;

        let (parent, principal) = (Parent::current().map(Box::new), self.principal.clone().map(Arc::new));
        let options = Options { cascade: Some(cascade.clone()), parent, principal, ..Options::default() };
        let (begin, begun) = oneshot::channel();
        runtime.tokio.spawn(async move {
            let shared = self.shared.clone();
            let ending = self.serve(&cascade, options, begin, stopped).await;
            shared.load.send_modify(|load| load.requests -= 1);
            end.send_replace(Some(ending));
        });
        begun.await.unwrap_or(Err(Error::ShutDown)).map(|()| response)
    }

    async fn serve(
        self,
        cascade: &CorrelationId,
        options: Options,
        begin: oneshot::Sender<Result<()>>,
        mut stopped: mpsc::Receiver<Outcome>,
    ) -> (Outcome, Usage) {
        let (Self { flock, shared, input, timeout, .. }, broken) = (self, Outcome::Failed(Cause::Internal));
        let (runtime, deadline) = (flock.runtime(), tokio::time::sleep(timeout));
        let published = publish_value(runtime, flock.caller(), input, None, options).await.map(drop);
        let is_published = published.is_ok();
        _ = begin.send(published);
        let early = if is_published {
            match select(pin!(flock.wait(cascade)), select(pin!(stopped.recv()), pin!(deadline))).await {
                Either::Left(_) => match flock.status(cascade).await.map(|status| status.state()) {
                    Ok(CascadeState::Cancelled) => Some(Outcome::Cancelled),
                    // The flock has ended under it.
                    Ok(CascadeState::Active) | Err(Error::Store(_)) => Some(broken),
                    _ => None,
                },
                Either::Right((Either::Left((outcome, _)), _)) => outcome,
                Either::Right((Either::Right(_), _)) => Some(Outcome::TimedOut),
            }
        } else {
            Some(broken)
        };
        let outlet = shared.outlets().remove(cascade);
        // This also clears the gates that a request has left half filled.
        if let Err(error) = runtime.cancel(cascade).await {
            tracing::warn!(%error, correlation_id = %cascade, "a request that has ended could not be cancelled");
        }
        let Some(mut outlet) = outlet else { return (broken, Usage::default()) };
        for output in std::mem::take(&mut outlet.embargoed) {
            outlet.decided_subject(output, runtime.clock.now(), shared.terms.max_outputs);
        }
        let lacks_output = shared.terms.required.iter().any(|info| !outlet.sent_types.contains(info.name));
        let outcome = match (early, outlet.failure) {
            (Some(Outcome::Cancelled), _) => Outcome::Cancelled,
            (_, Some(cause)) => Outcome::Failed(cause),
            (Some(outcome), None) => outcome,
            (None, None) if lacks_output => Outcome::Failed(Cause::RequiredOutputMissing),
            (None, None) => Outcome::Succeeded,
        };
        (outcome, outlet.usage)
    }
}

impl Outlet {
    pub(super) fn stop(&self, outcome: Outcome) {
        _ = self.stop.try_send(outcome);
    }

    pub(super) fn decided_subject(&mut self, output: AnyArtifact, now: Time, max_outputs: usize) {
        self.caller.now = now;
        if !self.caller.sees(output.visibility()) {
            self.embargoed.extend(output.visibility().embargo().map(|_| output));
        } else if self.sent == max_outputs {
            let cause = *self.failure.get_or_insert(Cause::OutputLimitExceeded);
            self.stop(Outcome::Failed(cause));
        } else {
            self.sent += 1;
            self.sent_types.insert(output.header().info.name);
            _ = self.outputs.send(output);
        }
    }

    pub(super) fn note(&mut self, run: &RunRecord) {
        self.usage += run.usage();
        self.failure = self.failure.or(run.failure().map(|failure| match failure.kind() {
            FailureKind::Breaker => Cause::IterationLimitExceeded,
            FailureKind::Budget => Cause::BudgetExceeded,
            _ => Cause::AgentFailed,
        }));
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
