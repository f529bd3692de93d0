//! The task that sends the deliveries of one subscription.

use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::queue::DeliveryQueue;
use super::{SendError, Subscription};
use crate::base::unwind::catch_panics;
use crate::runtime::Runtime;
use crate::store::durable::{Delivered, Delivery};
use crate::store::{Change, ChangeKind, Query};
use crate::{AnyArtifact, CorrelationId, Error, Result};

/// A failed attempt keeps its place for this long, so that a receiver that fails at once is not flooded.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(250);
const MIN_SEQUENCES_TO_SWEEP: usize = 1024;

struct Sender<'a> {
    runtime: &'a Arc<Runtime>,
    subscription: &'a Subscription,
    /// The last sequence number of each cascade, if the store is in memory. A durable one has them as records.
    sequences: Mutex<HashMap<CorrelationId, u64>>,
}

struct Attempt {
    cascade: CorrelationId,
    started_at: Instant,
    /// Why the delivery must be tried again.
    failure: Option<String>,
}

/// Runs until it is aborted. `index` is that of its subscription.
pub(super) async fn send_deliveries(runtime: Arc<Runtime>, index: usize, wake: Arc<Notify>) {
    let subscription = &runtime.settings.subscriptions[index];
    let sender = Sender { runtime: &runtime, subscription, sequences: Mutex::default() };
    let mut queue = DeliveryQueue::default();
    let mut attempts = FuturesUnordered::new();
    let mut sweep_at = MIN_SEQUENCES_TO_SWEEP;
    loop {
        sender.exchange(index, &mut queue);
        queue.end_backoffs(Instant::now());
        while let Some(delivery) = queue.start_next() {
            attempts.push(sender.attempt(delivery));
        }

        let mut retry = pin!(queue.next_retry().map(tokio::time::sleep_until));
        let mut release = pin!(queue.next_release().map(|due| runtime.clock.sleep_until(due)));
        let mut woken = pin!(wake.notified());
        let next_event = std::future::poll_fn(|context| {
            if let Poll::Ready(Some(attempt)) = attempts.poll_next_unpin(context) {
                return Poll::Ready(Some(attempt));
            }
            let is_due = retry.as_mut().as_pin_mut().is_some_and(|timer| timer.poll(context).is_ready())
                || release.as_mut().as_pin_mut().is_some_and(|timer| timer.poll(context).is_ready());
            if is_due || woken.as_mut().poll(context).is_ready() { Poll::Ready(None) } else { Poll::Pending }
        });
        match next_event.await {
            Some(Attempt { cascade, failure: None, .. }) => queue.on_success(cascade),
            Some(Attempt { cascade, started_at, failure: Some(error) }) => {
                if !queue.is_failing() {
                    tracing::warn!(name = subscription.name, error, "a webhook has failed, and is tried again");
                }
                queue.on_failure(cascade, started_at, Instant::now());
            }
            None => {}
        }

        if sender.sequences.lock().len() >= sweep_at {
            sweep_at = MIN_SEQUENCES_TO_SWEEP.max(2 * sender.forget_gone_cascades(index, &queue).await);
        }
        tokio::task::coop::consume_budget().await;
    }
}

impl Sender<'_> {
    /// Takes the new deliveries, ends the embargoes that are over, and tells the runtime how things stand.
    fn exchange(&self, index: usize, queue: &mut DeliveryQueue) {
        let arrived = self.runtime.locked(|locked| {
            let handle = &mut locked.state.outbox.senders[index];
            handle.queued += handle.arrived.len();
            std::mem::take(&mut handle.arrived)
        });
        for delivery in arrived {
            queue.push(delivery);
        }
        let released = queue.take_released(self.runtime.clock.now());
        self.runtime.locked(|locked| {
            if locked.is_closed() {
                return;
            }
            // They come back once they are committed anew, so that a restart gives them the same place in the order.
            if !released.is_empty() {
                let edits = released.into_iter().map(Delivery::into_edit).collect();
                locked.submit(Change::without_artifacts(ChangeKind::Bookkeeping, edits));
            }
            let handle = &mut locked.state.outbox.senders[index];
            handle.queued = queue.len();
            handle.is_awaited = queue.is_awaited() || !handle.arrived.is_empty();
        });
    }

    async fn attempt(&self, delivery: Delivery) -> Attempt {
        let started_at = Instant::now();
        let failure = self.deliver(&delivery).await.err();
        if failure.is_some() {
            tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
        }
        Attempt { cascade: delivery.cascade().clone(), started_at, failure }
    }

    async fn deliver(&self, delivery: &Delivery) -> Result<(), String> {
        let name = &self.subscription.name;
        let mut sequence = self.last_sequence(delivery).await.map_err(|error| error.to_string())?;
        let artifact = self.load(delivery).await.map_err(|error| error.to_string())?;
        // The subscription may have been narrowed since the delivery was stored.
        if let Some(artifact) = artifact.filter(|artifact| self.subscription.takes(artifact)) {
            let now = self.runtime.clock.now();
            if self.subscription.embargo_of(&artifact).is_some_and(|end| end > now) {
                return Err("its next artifact is embargoed".to_owned());
            }
            sequence += 1;
            let send = async { self.subscription.receiver.send(self.subscription.message(&artifact, sequence)).await };
            match catch_panics(send).await {
                Ok(Ok(())) => {}
                Ok(Err(SendError::Rejected(error))) => {
                    tracing::error!(name, artifact = %artifact.id(), error, "a webhook's receiver refused an artifact");
                }
                Ok(Err(SendError::Temporary(error))) => return Err(error),
                Err(_) => return Err("it panicked".to_owned()),
            }
        }
        self.commit_end(delivery, sequence).await.map_err(|error| error.to_string())
    }

    async fn load(&self, delivery: &Delivery) -> Result<Option<AnyArtifact>> {
        if delivery.value.is_some() {
            return Ok(delivery.value.clone());
        }
        Ok(self.runtime.store().artifacts(&Query::new().ids([&delivery.artifact]).on_own_board()).await?.pop())
    }

    async fn last_sequence(&self, delivery: &Delivery) -> Result<u64> {
        match self.runtime.store().durable() {
            Some(store) => store.last_sequence(&delivery.receiver, delivery.cascade()).await,
            None => Ok(self.sequences.lock().get(delivery.cascade()).copied().unwrap_or_default()),
        }
    }

    async fn commit_end(&self, delivery: &Delivery, sequence: u64) -> Result<()> {
        let cascade = delivery.cascade().clone();
        if self.runtime.store().durable().is_none() {
            self.sequences.lock().insert(cascade, sequence);
            return Ok(());
        }
        let delivered = Delivered { receiver: delivery.receiver.clone(), cascade, sequence };
        let change =
            Change::without_artifacts(ChangeKind::Delivered(Box::new(delivered)), vec![(delivery.key(), None)]);
        let commit = self.runtime.locked(|locked| (!locked.is_closed()).then(|| locked.submit(change)));
        commit.ok_or(Error::ShutDown)?.wait(self.runtime).await.map(drop)
    }

    /// Drops the sequence numbers of the cascades that retention or `prune` has removed. Returns how many are left.
    async fn forget_gone_cascades(&self, index: usize, queue: &DeliveryQueue) -> usize {
        let mut owed: HashSet<_> = queue.cascades().cloned().collect();
        self.runtime.locked(|locked| {
            owed.extend(locked.state.outbox.senders[index].arrived.iter().map(|delivery| delivery.cascade().clone()));
        });
        let cascades: Vec<_> = self.sequences.lock().keys().filter(|id| !owed.contains(*id)).cloned().collect();
        for cascade in cascades {
            if matches!(self.runtime.store().first_artifact_of(&cascade).await, Ok(None)) {
                self.sequences.lock().remove(&cascade);
            }
            tokio::task::coop::consume_budget().await;
        }
        self.sequences.lock().len()
    }
}
