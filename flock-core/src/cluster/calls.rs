//! Commits the beginning and the end of a call of an inner workflow. What lies between is ordinary work of a shard.

use std::sync::Arc;

use foldhash::HashSet;

use super::entries::store_error;
use super::journals::journal_entry;
use super::messages::{Command, RunJob, ShardUpdate};
use super::node::ClusterNode;
use super::routing::{ArrivalsByShard, cascade_shard};
use crate::board::Arrival;
use crate::data::lineage::Lineage;
use crate::store::durable::journal::{EntryKey, JournalEntry, entry_edit};
use crate::store::durable::rows::{self, CANCELLED};
use crate::store::shared::WriteSet;
use crate::store::{PendingWork, Suspension};
use crate::{AnyArtifact, CorrelationId, Result};

impl ClusterNode {
    /// Adds the command that begins the calls of a suspension, whose inputs are among `arrivals`.
    pub(super) fn add_calls(
        &self,
        suspension: &Suspension,
        arrivals: &[Arrival<AnyArtifact>],
        edit: &mut WriteSet,
    ) -> Result<()> {
        let Suspension { owner, calls, .. } = suspension;
        if calls.is_empty() {
            return Ok(());
        }
        let at = self.runtime.clock.now();
        let artifacts = arrivals.iter().map(|arrival| &arrival.artifact);
        rows::push_stand_ins(&owner.lineage, at, artifacts, &mut edit.records).map_err(store_error)?;
        let mut by_shard = ArrivalsByShard::new();
        for arrival in arrivals {
            self.route(arrival, &[], &mut by_shard);
        }
        let command = Command::Call {
            at,
            journal: owner.journal.clone(),
            calls: calls.clone(),
            inputs: by_shard.into_values().flatten().map(Into::into).collect(),
            cascades: owner.lineage.cascades().cloned().collect(),
        };
        edit.put.push(self.outbox_message(&cascade_shard(owner.lineage.outermost()), &command)?);
        Ok(())
    }

    /// Adds what the calls need that have ended on a shard. Call it inside the transaction.
    pub(super) async fn add_ends_of_calls(&self, shard: &str, update: &ShardUpdate, edit: &mut WriteSet) -> Result<()> {
        let stopped: HashSet<_> = update.stopped.iter().map(RunJob::journal).collect();
        for (caller, call) in &update.returned {
            // The journal of a run that has ended is gone, and must stay so.
            if !stopped.contains(&caller.journal()) && self.committed_result(caller).await?.is_none() {
                self.add_return(shard, caller, call, edit)?;
            }
        }
        for call in &update.abandoned {
            edit.records.push(self.empty_record(CANCELLED, call)?);
        }
        if !update.abandoned.is_empty() {
            self.withdraw_cancelled(update.abandoned.iter().collect(), edit).await?;
        }
        Ok(())
    }

    /// `None` if the cascade is no call.
    pub(super) async fn lineage_of_call(&self, cascade: &CorrelationId) -> Result<Option<Arc<Lineage>>> {
        let input = if cascade.is_call() { self.store().first_artifact(cascade).await? } else { None };
        Ok(input.map(|input| input.header().lineage.clone()))
    }

    fn add_return(&self, shard: &str, caller: &RunJob, call: &CorrelationId, edit: &mut WriteSet) -> Result<()> {
        let journal = caller.journal();
        let entry = Arc::new(JournalEntry::returned(self.runtime.clock.now()));
        if let (key, Some(PendingWork::Journal(stored))) = entry_edit(&journal, EntryKey::of_return(call), Some(entry))
        {
            edit.put.push(journal_entry(&key, &stored)?);
        }
        let cascades = caller.lineage.cascades().cloned().collect();
        edit.put.push(self.outbox_message(shard, &Command::Return { journal, call: call.clone(), cascades })?);
        Ok(())
    }
}
