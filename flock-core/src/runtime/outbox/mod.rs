//! A transactional outbox, which gets artifacts to receivers outside the process, such as webhooks.
//!
//! An artifact is committed together with a [`Delivery`] for each [`Subscription`] that takes it. One task for each
//! subscription (`sender`) sends them in the order of its `queue`, and then commits their removal. So a crash repeats a
//! delivery, and never loses one. Nothing else waits for a receiver, other than a program that waits for an idle flock.

mod queue;
mod sender;
mod subscription;

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::Notify;
use tokio::task::AbortHandle;

pub(crate) use self::subscription::with_distinct_names;
pub use self::subscription::{Message, Receiver, SendError, Subscription};
use super::{Locked, Runtime};
use crate::AnyArtifact;
use crate::store::durable::Delivery;
use crate::store::{Change, ChangeKind, PendingWork};

/// The part of the outbox that is under the runtime's lock.
pub(super) struct Outbox {
    /// In the order of the settings' subscriptions.
    senders: Vec<SenderHandle>,
    /// The [`Delivery::order`] that was given out last.
    last_order: u64,
}

/// How the runtime and the task of one subscription reach each other.
#[derive(Default)]
struct SenderHandle {
    task: Option<AbortHandle>,
    /// The committed deliveries that the task has yet to take.
    arrived: Vec<Delivery>,
    wake: Arc<Notify>,
    /// How many deliveries the task has.
    queued: usize,
    /// Whether it is worth waiting for the task.
    is_awaited: bool,
}

impl Outbox {
    pub(super) fn new(subscriptions: &[Subscription]) -> Self {
        Self { senders: subscriptions.iter().map(|_| SenderHandle::default()).collect(), last_order: 0 }
    }

    /// Whether all is delivered, other than what is embargoed or what its receiver keeps failing to take.
    pub(super) fn is_done(&self) -> bool {
        self.senders.iter().all(|sender| !sender.is_awaited)
    }

    pub(super) fn undelivered(&self) -> usize {
        self.senders.iter().map(SenderHandle::undelivered).sum()
    }

    /// Has each task look for embargoes that have ended, before the outbox counts as done again.
    pub(super) fn look_again(&mut self) {
        for sender in self.senders.iter_mut().filter(|sender| sender.task.is_some()) {
            sender.wake();
        }
    }

    pub(super) fn stop(&mut self) {
        self.senders.iter_mut().for_each(SenderHandle::stop);
    }
}

impl SenderHandle {
    fn undelivered(&self) -> usize {
        self.arrived.len() + self.queued
    }

    fn wake(&mut self) {
        self.is_awaited = true;
        self.wake.notify_one();
    }

    fn stop(&mut self) {
        if let Some(task) = std::mem::take(self).task {
            task.abort();
        }
    }
}

impl Runtime {
    /// The deliveries to commit with these artifacts. What a rerun reuses has been delivered before.
    pub(crate) fn deliveries_of<'a>(&self, artifacts: impl Iterator<Item = &'a AnyArtifact>) -> Vec<Delivery> {
        let mut deliveries = Vec::new();
        for artifact in artifacts.filter(|artifact| artifact.reused_from().is_none() && !artifact.stays_inside()) {
            for subscription in self.settings.subscriptions.iter().filter(|it| it.takes(artifact)) {
                deliveries.push(Delivery {
                    receiver: subscription.name.clone(),
                    artifact: artifact.id().clone(),
                    cascades: artifact.header().lineage.cascades().cloned().collect(),
                    order: 0,
                    embargo: subscription.embargo_of(artifact).filter(|end| *end > artifact.header().created_at),
                    value: self.store().durable().is_none().then(|| artifact.clone()),
                });
            }
        }
        deliveries
    }
}

impl Locked<'_> {
    /// Adds its deliveries to a change that is about to be committed, and numbers them in the order of the commits.
    #[inline]
    pub(super) fn add_deliveries(&mut self, change: &mut Change) {
        if self.runtime.settings.subscriptions.is_empty() || matches!(change.kind, ChangeKind::Import(_)) {
            return;
        }
        if !matches!(change.kind, ChangeKind::Bookkeeping) {
            // A change whose commit has failed comes here again, perhaps with fewer artifacts.
            change.pending_edits.retain(|(_, work)| !matches!(work, Some(PendingWork::Delivery(_))));
            let deliveries = self.runtime.deliveries_of(change.artifacts());
            change.pending_edits.extend(deliveries.into_iter().map(Delivery::into_edit));
        }
        for (_, work) in &mut change.pending_edits {
            if let Some(PendingWork::Delivery(delivery)) = work {
                self.state.outbox.last_order += 1;
                delivery.order = self.state.outbox.last_order;
            }
        }
    }

    /// Takes up the deliveries that a restart has found in the store.
    pub(super) fn resume_deliveries(&mut self, mut deliveries: Vec<Delivery>) {
        deliveries.sort_unstable_by_key(|delivery| delivery.order);
        self.state.outbox.last_order = deliveries.last().map_or(0, |last| last.order);
        let mut unknown = BTreeMap::<_, usize>::new();
        for delivery in deliveries {
            if self.subscription_named(&delivery.receiver).is_some() {
                self.send_delivery(delivery);
            } else {
                *unknown.entry(delivery.receiver).or_default() += 1;
            }
        }
        for (name, deliveries) in unknown {
            tracing::warn!(name, deliveries, "the store keeps deliveries for a webhook that this flock does not have");
        }
    }

    /// Gives a committed delivery to the task of its subscription.
    pub(crate) fn send_delivery(&mut self, delivery: Delivery) {
        let Some(index) = self.subscription_named(&delivery.receiver).filter(|_| !self.is_closed()) else { return };
        let runtime = self.runtime;
        let handle = &mut self.state.outbox.senders[index];
        handle.arrived.push(delivery);
        handle.wake();
        if handle.task.is_none() {
            let task = runtime.tokio.spawn(sender::send_deliveries(runtime.clone(), index, handle.wake.clone()));
            handle.task = Some(task.abort_handle());
        }
    }

    /// How many deliveries this process has for the subscription at `index`.
    #[cfg(feature = "cluster")]
    pub(crate) fn deliveries_in_hand(&self, index: usize) -> usize {
        self.state.outbox.senders[index].undelivered()
    }

    /// Forgets the deliveries of the subscription at `index`, because another process may send them now.
    #[cfg(feature = "cluster")]
    pub(crate) fn stop_sending(&mut self, index: usize) {
        self.state.outbox.senders[index].stop();
    }

    fn subscription_named(&self, name: &str) -> Option<usize> {
        self.runtime.settings.subscriptions.iter().position(|subscription| subscription.name == name)
    }
}
