//! Commits a shard's update: its views, its commands for other shards, and the records of what has expired.

use foldhash::HashMap;

use super::entries::{by_key, from_json, kind, store_error, to_json, to_strings};
use super::messages::{Expiry, ShardUpdate, UpdateNumber};
use super::node::ClusterNode;
use super::outbox::outbox_of;
use super::payload::InlineOrRef;
use crate::base::clock::Time;
use crate::store::durable::rows;
use crate::store::shared::{EntryFilter, SharedEntry, WriteSet};
use crate::{Expired, Result};

fn shard_key(shard: &str) -> String {
    format!("site/{shard}")
}

fn batch_key(shard: &str) -> String {
    format!("batch/{shard}")
}

/// A search for the outbox messages that an update accounts for.
fn handled_messages(shard: &str, update: &ShardUpdate) -> EntryFilter {
    let (cursor, _) = update.number;
    EntryFilter { up_to: Some(cursor), ..outbox_of(shard) }
}

impl ClusterNode {
    /// Commits an update. A repeated call does nothing, even if a later update came between.
    pub async fn commit_update(&self, shard: &str, update: InlineOrRef<ShardUpdate>) -> Result<()> {
        let Some(update) = self.load_payload(update).await? else { return Ok(()) };
        let mut edit = self.edit_for_update(shard, &update).await?;
        let stopped = self.records_of_stopped(&update.stopped).await?;
        let transaction = self.begin_write().await?;
        let is_new = match self.find(by_key(&shard_key(shard))).await?.pop() {
            Some(last) => from_json::<UpdateNumber>(&last.data)? < update.number,
            // An empty shard has no entry, so the update is new only if its messages have not been removed.
            None => self.exists(handled_messages(shard, &update)).await?,
        };
        if is_new {
            self.add_stopped_runs(stopped, &update.stopped, &mut edit).await?;
            self.add_ends_of_calls(shard, &update, &mut edit).await?;
        }
        self.commit_and_signal(transaction, if is_new { edit } else { WriteSet::default() }).await?;
        self.abort_stopped(&update.stopped);
        Ok(())
    }

    async fn edit_for_update(&self, shard: &str, update: &ShardUpdate) -> Result<WriteSet> {
        let entry = |kind: &str, key: String, data: String| SharedEntry {
            key,
            kind: kind.to_owned(),
            owner: shard.to_owned(),
            data,
            ..SharedEntry::default()
        };
        let mut edit = WriteSet::default();
        // An edit removes before it puts, so these two entries stay if they are put again.
        let mut removed_keys = vec![shard_key(shard), batch_key(shard)];
        if !update.is_empty {
            let due = update.deadline.map_or(i64::MAX, Time::unix_micros);
            edit.put.push(SharedEntry { due, ..entry(kind::SHARD, shard_key(shard), to_json(&update.number)?) });
        }
        if let Some(rank) = update.batch_rank {
            edit.put.push(entry(kind::BATCH, batch_key(shard), rank.to_string()));
        }
        for (kind, view) in &update.views {
            let key = format!("view/{shard}/{}", view.cascade);
            match kind {
                Some(kind) => {
                    edit.put.push(SharedEntry {
                        cascades: to_strings([&view.cascade]),
                        ..entry(kind, key, to_json(view)?)
                    });
                }
                None => removed_keys.push(key),
            }
        }
        for (recipient, command) in &update.outgoing {
            edit.put.push(self.outbox_message(recipient, command)?);
        }

        edit.remove.push(EntryFilter { keys: removed_keys, ..EntryFilter::default() });
        edit.remove.push(handled_messages(shard, update));
        if !update.has_runs {
            edit.remove.push(EntryFilter { kinds: to_strings([kind::BLOB, kind::CRASHES]), ..outbox_of(shard) });
        }

        for cancel_effects in &update.cancel_effects {
            self.record_shard_cancel_effects(cancel_effects.clone().into(), &mut edit).await?;
        }
        for loss in &update.losses {
            let row = self.store().loss_to_row(&loss.clone().into(), self.runtime.clock.now());
            edit.records.push(row.map_err(store_error)?);
        }
        self.record_expiries(&update.expired, &mut edit).await?;
        Ok(edit)
    }

    async fn record_expiries(&self, expiries: &[Expiry], edit: &mut WriteSet) -> Result<()> {
        let ids = Vec::from_iter(expiries.iter().map(|Expiry(_, id, ..)| id));
        let artifacts = self.store().artifacts_by_ids(&ids).await?;
        let artifacts: HashMap<_, _> = artifacts.iter().map(|artifact| (artifact.id(), artifact)).collect();
        for Expiry(gate, id, reason, at, candidates) in expiries {
            let Some(artifact) = artifacts.get(id) else { continue };
            let agent = self.runtime.agents[self.runtime.plan.gates[*gate].agent].name().clone();
            let expired = Expired::new(agent, artifact, *reason, candidates.clone(), *at);
            rows::push_expiry(&expired, &mut edit.records).map_err(store_error)?;
        }
        Ok(())
    }
}
