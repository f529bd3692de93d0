//! Keeps the deliveries of the runtime's outbox as entries, and lets one process at a time send those of a webhook.
//!
//! That process holds a *lease*, which it renews while there are deliveries and then gives up. If it dies, the lease
//! runs out, and another process goes on.

use std::time::Duration;

use tokio::time::Instant;

use super::entries::{by_key, from_json, kind, of_kinds, store_error, to_json, to_strings};
use super::node::ClusterNode;
use crate::Result;
use crate::base::clock::Time;
use crate::base::id::random;
use crate::store::durable::Delivery;
use crate::store::shared::{EntryFilter, SharedEntry, WriteSet};
use crate::store::{Change, ChangeKind};

const POLL_INTERVAL: Duration = Duration::from_millis(200);
const LEASE: Duration = Duration::from_secs(15);
const RENEW_AFTER: Duration = Duration::from_secs(5);
/// A lease that has not been renewed is given up early, since the clocks of two machines may differ.
const GIVE_UP_AFTER: Duration = Duration::from_secs(10);
const PAGE_SIZE: usize = 500;

/// This process's right to send the deliveries of one subscription.
pub(super) struct Lease {
    /// Tells this lease from any other.
    token: String,
    renewed_at: (Time, Instant),
    /// The position of the last entry that the outbox has been given.
    cursor: i64,
}

impl Lease {
    /// The wall clock may be set back, and the monotonic one misses a suspend.
    fn age(&self, now: Time) -> Duration {
        let (time, instant) = self.renewed_at;
        now.since(time).max(instant.elapsed())
    }
}

fn delivery_entry(delivery: &Delivery) -> Result<SharedEntry> {
    Ok(SharedEntry {
        key: delivery.key(),
        kind: kind::DELIVERY.to_owned(),
        owner: delivery.receiver.clone(),
        cascades: to_strings(&delivery.cascades),
        data: to_json(delivery)?,
        ..SharedEntry::default()
    })
}

impl ClusterNode {
    /// Adds to `edit` the deliveries of a change's artifacts.
    pub(super) fn add_deliveries(&self, change: &Change, edit: &mut WriteSet) -> Result<()> {
        for delivery in self.runtime.deliveries_of(change.artifacts()) {
            edit.put.push(delivery_entry(&delivery)?);
        }
        Ok(())
    }

    /// Adds to `edit` what the outbox says of earlier deliveries: that one is made, or that embargoes have ended. Call
    /// it inside the transaction. It leaves out what is done already, as by a process that has taken the lease since.
    pub(super) async fn update_deliveries(&self, change: &Change, edit: &mut WriteSet) -> Result<()> {
        let keys = to_strings(change.pending_edits.iter().map(|(key, _)| key));
        if keys.is_empty() {
            return Ok(());
        }
        let entries = self.find(EntryFilter { keys, with_data: true, ..of_kinds(&[kind::DELIVERY]) }).await?;
        for entry in entries {
            let delivery: Delivery = from_json(&entry.data)?;
            if let ChangeKind::Delivered(delivered) = &change.kind {
                edit.remove.push(by_key(&entry.key));
                edit.records.push(delivered.to_row(self.runtime.clock.now()).map_err(store_error)?);
            } else if delivery.embargo.is_some() {
                // Removed first, so that it gets a new position.
                edit.remove.push(by_key(&entry.key));
                edit.put.push(delivery_entry(&Delivery { embargo: None, ..delivery })?);
            }
        }
        Ok(())
    }

    /// Runs for ever.
    pub(super) async fn feed_outbox(self) {
        loop {
            self.poll_deliveries().await;
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    /// Gives the outbox the new deliveries of each subscription that no other process sends for.
    pub(super) async fn poll_deliveries(&self) {
        let mut leases = self.leases.lock().await;
        for (index, lease) in leases.iter_mut().enumerate() {
            // A store that hangs must not keep this process sending beyond its lease.
            match tokio::time::timeout(LEASE - GIVE_UP_AFTER, self.poll_subscription(index, lease)).await {
                Ok(Ok(())) => {}
                Ok(Err(error)) => tracing::error!(%error, "cannot read the deliveries of a webhook"),
                Err(_) => tracing::error!("reading the deliveries of a webhook takes too long"),
            }
            let now = self.runtime.clock.now();
            lease.take_if(|lease| lease.age(now) >= GIVE_UP_AFTER);
            if lease.is_none() {
                self.runtime.locked(|locked| locked.stop_sending(index));
            }
        }
    }

    async fn poll_subscription(&self, index: usize, held: &mut Option<Lease>) -> Result<()> {
        let name = &self.runtime.settings.subscriptions[index].name;
        let key = format!("sender/{name}");
        let deliveries = EntryFilter { owners: to_strings([name]), ..of_kinds(&[kind::DELIVERY]) };
        let has_some_in_hand = self.runtime.locked(|locked| locked.deliveries_in_hand(index) > 0);
        if !has_some_in_hand && !self.exists(deliveries.clone()).await? {
            return self.give_up_lease(&key, held).await;
        }
        self.take_or_renew_lease(&key, held).await?;
        let Some(lease) = held else { return Ok(()) };

        let began_at = Instant::now();
        loop {
            let after = Some(lease.cursor);
            let page = EntryFilter { after, limit: Some(PAGE_SIZE), with_data: true, ..deliveries.clone() };
            let entries = self.find(page).await?;
            for entry in &entries {
                lease.cursor = entry.position;
                let delivery = from_json(&entry.data)?;
                self.runtime.locked(|locked| locked.send_delivery(delivery));
            }
            // The rest of a long backlog is read by the next poll, which also renews the lease.
            if entries.len() < PAGE_SIZE || began_at.elapsed() >= POLL_INTERVAL {
                return Ok(());
            }
        }
    }

    /// Leaves `held` empty if another process has the lease.
    async fn take_or_renew_lease(&self, key: &str, held: &mut Option<Lease>) -> Result<()> {
        let now = self.runtime.clock.now();
        let renewed_at = (now, Instant::now());
        let is_anothers = |entry: &SharedEntry| entry.due > now.unix_micros();
        let can_skip = match held {
            Some(lease) => lease.age(now) < RENEW_AFTER,
            // Asked first without the write lock, which every process would otherwise take at each poll.
            None => self.find(by_key(key)).await?.iter().any(is_anothers),
        };
        if can_skip {
            return Ok(());
        }

        let transaction = self.begin_write().await?;
        let stored = self.find(by_key(key)).await?.pop();
        let is_free = match held {
            Some(lease) => stored.is_some_and(|entry| entry.data == lease.token),
            None => !stored.iter().any(is_anothers),
        };
        if !is_free {
            *held = None;
            return self.commit_and_signal(transaction, WriteSet::default()).await;
        }
        let token = held.as_ref().map_or_else(|| format!("{:x}", random()), |lease| lease.token.clone());
        let entry = SharedEntry {
            key: key.to_owned(),
            kind: kind::SENDER.to_owned(),
            due: now.after(LEASE).unix_micros(),
            data: token.clone(),
            ..SharedEntry::default()
        };
        self.commit_and_signal(transaction, WriteSet { put: vec![entry], ..WriteSet::default() }).await?;
        *held = Some(Lease { token, renewed_at, cursor: held.as_ref().map_or(0, |lease| lease.cursor) });
        Ok(())
    }

    async fn give_up_lease(&self, key: &str, held: &mut Option<Lease>) -> Result<()> {
        let Some(lease) = held.take() else { return Ok(()) };
        let transaction = self.begin_write().await?;
        let mut edit = WriteSet::default();
        if self.find(by_key(key)).await?.iter().any(|entry| entry.data == lease.token) {
            edit.remove.push(by_key(key));
        }
        self.commit_and_signal(transaction, edit).await
    }
}
