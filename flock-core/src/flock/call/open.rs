//! Publishes the inputs of a call, and cancels its cascade if the caller goes away before the end.

use std::sync::Arc;

use crate::agent::events::trail::Trail;
use crate::data::types::{TypeInfo, Value};
use crate::flock::{Flock, Follower, PublishOptions, publish_value};
use crate::runtime::Runtime;
use crate::store::{Change, ChangeKind, Query};
use crate::{AnyArtifact, ArtifactId, CorrelationId, Error, Result};

/// A call whose inputs are on the blackboard. To drop it cancels its cascade.
pub(crate) struct OpenCall {
    pub(super) guard: CancelOnDrop,
    pub(super) cascade: CorrelationId,
    /// Whether the call has begun the cascade, and so all the work in it is the call's.
    pub(super) owns_cascade: bool,
    /// How many partners had stopped work of the cascade before the call.
    pub(super) earlier_stops: usize,
}

pub(super) struct CancelOnDrop {
    /// Keeps the flock alive until a cancellation is in its store.
    flock: Flock,
    pub(super) follower: Arc<Follower>,
    /// The cascade to cancel.
    cascade: Option<CorrelationId>,
    /// Whether a publish may be on its way to the store.
    is_publishing: bool,
}

impl OpenCall {
    /// Publishes the inputs, and gives the first. If that has an `id`, it must be a new one.
    pub(crate) async fn begin(
        flock: Flock,
        inputs: Vec<Value>,
        id: Option<ArtifactId>,
        mut options: PublishOptions,
        output_types: Vec<&'static TypeInfo>,
    ) -> Result<(Self, AnyArtifact)> {
        let runtime = flock.runtime().clone();
        if runtime.is_inside_run() {
            return Err(Error::Refused(
                "an agent cannot `call` its own flock, since it would keep its slot from the runs that it waits for: \
                 give it `calls(..)`, and use `ctx.call`"
                    .to_owned(),
            ));
        }
        // The first is checked by its publish.
        for input in inputs.iter().skip(1) {
            runtime.services.validate(input.info, &*input.payload)?;
        }

        let owns_cascade = options.cascade.is_none() && options.reply_to.is_none();
        if owns_cascade {
            // Without an id, the input could pair with that of another call.
            options.cascade = Some(CorrelationId::generate(runtime.clock.now()));
            options.cascade_is_new = true;
        }
        let follower = Arc::new(Follower::with_trail(&runtime, Trail::new(output_types)));
        options.follower = Some(follower.key());
        let mut guard = CancelOnDrop { flock, follower, cascade: None, is_publishing: false };

        let mut inputs = inputs.into_iter();
        let first =
            inputs.next().ok_or_else(|| Error::InvalidArgument("a call needs at least one input".to_owned()))?;
        let first = guard.publish(first, id, options.clone(), owns_cascade).await?;
        for input in inputs {
            let options = PublishOptions { cascade_is_new: false, continues_turn: true, ..options.clone() };
            guard.publish(input, None, options, owns_cascade).await?;
        }

        let mut call = Self { guard, cascade: first.correlation_id().clone(), owns_cascade, earlier_stops: 0 };
        if !owns_cascade {
            call.earlier_stops = call.cancellations().await?.stops;
        }
        Ok((call, first))
    }

    pub(super) fn runtime(&self) -> &Arc<Runtime> {
        &self.guard.flock.runtime
    }
}

impl CancelOnDrop {
    pub(super) fn of_cascade(flock: Flock, follower: Arc<Follower>, cascade: CorrelationId) -> Self {
        Self { flock, follower, cascade: Some(cascade), is_publishing: false }
    }

    async fn publish(
        &mut self,
        input: Value,
        id: Option<ArtifactId>,
        options: PublishOptions,
        owns_cascade: bool,
    ) -> Result<AnyArtifact> {
        self.is_publishing = true;
        let published = publish_value(&self.flock.runtime, self.flock.caller(), input, id, options).await;
        // A store that has failed may have committed it all the same.
        self.is_publishing = matches!(published, Err(Error::Store(_)));
        match &published {
            Ok(input) => self.cascade = Some(input.correlation_id().clone()),
            // A refused input must not end a chat.
            Err(_) if !owns_cascade => self.disarm(),
            Err(_) => {}
        }
        published
    }

    /// Leaves the cascade as it is.
    pub(super) fn disarm(&mut self) {
        self.cascade = None;
        self.is_publishing = false;
    }
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        let runtime = &self.flock.runtime;
        // The memory store takes a publish or a cancellation in the step that submits it.
        let is_durable = runtime.store().durable().is_some();
        let is_in_doubt = self.is_publishing && is_durable;
        let mut cascade = self.cascade.take();
        if cascade.is_none() && !is_in_doubt {
            return;
        }
        if !is_in_doubt {
            cascade.take_if(|id| runtime.locked(|locked| runtime.driver().cancel_without_waiting(locked, id)));
        }
        if is_durable {
            let flock = self.flock.clone();
            let follower = self.follower.clone();
            runtime.tokio.spawn(async move {
                match finish_cancelling(flock.runtime(), &follower, cascade, is_in_doubt).await {
                    Ok(()) | Err(Error::ShutDown) => {}
                    Err(error) => tracing::warn!(%error, "the cascade of a dropped call could not be cancelled"),
                }
            });
        }
    }
}

/// Returns once the store has the cancellation. `cascade` is `None` if that is submitted, or if no input is known to be
/// stored.
async fn finish_cancelling(
    runtime: &Arc<Runtime>,
    follower: &Follower,
    mut cascade: Option<CorrelationId>,
    is_in_doubt: bool,
) -> Result<()> {
    // The writer keeps the order, so an empty change is committed after whatever the call has submitted.
    let barrier = Change::without_artifacts(ChangeKind::Bookkeeping, Vec::new());
    let barrier = runtime.locked(|locked| (!locked.is_closed()).then(|| locked.submit(barrier)));
    barrier.ok_or(Error::ShutDown)?.wait(runtime).await?;
    if is_in_doubt && let Some(input) = follower.root() {
        // An input that was still waiting for room has started nothing, and must not end a chat.
        let stored = runtime.store().artifacts(&Query::new().ids([input.id()]).on_own_board()).await?;
        cascade = cascade.or_else(|| Some(stored.first()?.correlation_id().clone()));
    }
    if let Some(cascade) = cascade {
        runtime.cancel(&cascade).await?;
    }
    Ok(())
}
