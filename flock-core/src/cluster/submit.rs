//! Commits what a program asks of the shards: publishes, answers, retries and flushes. Runs commit their journals here
//! too.

use super::entries::{by_key, kind, of_kinds, store_error, to_strings};
use super::messages::{Command, RunJob, without_principal};
use super::node::ClusterNode;
use super::routing::{ArrivalsByShard, cascade_shard};
use crate::board::{Start, next_to_flush};
use crate::store::durable::rows::{self, FAILED, SUCCEEDED};
use crate::store::shared::{EntryFilter, RECEIPT, WriteSet};
use crate::store::{Change, ChangeKind, Filter, Receipt, Row, Table};
use crate::{AnyArtifact, CorrelationId, Error, Result, RunId};

impl ClusterNode {
    /// Commits the changes in one transaction, with the outbox messages for their arrivals.
    pub(super) async fn submit(&self, changes: &[Change]) -> Result<Vec<Receipt>> {
        if changes.iter().any(|change| matches!(change.kind, ChangeKind::Import(_))) {
            return Err(Error::Unsupported("import through a flock that is not on Temporal".to_owned()));
        }
        let to_rows = |change: &Change| rows::from_artifacts(change.artifacts());
        let artifact_rows = changes.iter().map(to_rows).collect::<Result<Vec<_>, _>>().map_err(store_error)?;

        let transaction = self.begin_write().await?;
        self.halt_if_queue_taken_over().await?;
        let mut receipts = self.store().receipts(changes).await?;
        for (change, receipt) in changes.iter().zip(&mut receipts) {
            if self.is_stale(change).await? {
                *receipt = Receipt::Stale;
            }
        }
        // A publish begins a chat's turn only if its cascade has no work under way.
        let chats =
            changes.iter().filter_map(Change::turn_start).map(|publish| publish.correlation_id().clone()).collect();
        let mut active_chats = self.find_with_stand_ins(chats, &of_kinds(&kind::ACTIVE)).await?.cascades();

        let mut edit = WriteSet::default();
        let mut accepted = Vec::new();
        for ((change, artifact_rows), receipt) in changes.iter().zip(artifact_rows).zip(&receipts) {
            if !matches!(receipt, Receipt::Committed) {
                continue;
            }
            accepted.push(change);
            edit.artifacts.extend(artifact_rows);
            self.add_deliveries(change, &mut edit)?;
            if matches!(change.kind, ChangeKind::Delivered(_) | ChangeKind::Bookkeeping) {
                self.update_deliveries(change, &mut edit).await?;
            }
            if let Some(publish) = change.turn_start()
                && active_chats.insert(publish.correlation_id().clone())
            {
                edit.records.push(rows::from_turn(publish).map_err(store_error)?);
            }
            rows::push_withheld(&change.withheld, &mut edit.records).map_err(store_error)?;

            if let ChangeKind::Suspend(suspension) = &change.kind {
                self.add_calls(suspension, &change.arrivals, &mut edit)?;
                continue;
            }
            let mut by_shard = ArrivalsByShard::new();
            for arrival in &change.arrivals {
                let holding_shards = self.gate_shards_holding_cascade(arrival).await?;
                self.route(arrival, &holding_shards, &mut by_shard);
            }
            if let Some(subject) = &change.decided_subject {
                self.route(&subject.arrival, &[], &mut by_shard);
            }
            let published_at = change.artifacts().next().map(|artifact| artifact.header().created_at);
            edit.put.extend(self.arrival_messages(published_at.unwrap_or_default(), by_shard)?);
            if let ChangeKind::Retry(retry) = &change.kind {
                self.add_retry(&retry.start, &mut edit).await?;
            }
        }
        self.add_journal_edits(&accepted, &mut edit)?;

        let services = &self.runtime.services;
        let mut budget_use = None;
        if services.stores_flock_budget() && !changes.iter().all(Change::has_caller) {
            let unsaved = services.meters.flock.unsaved();
            budget_use = Some((self.add_budget_use(&unsaved, &mut edit).await?, unsaved));
        }
        self.commit_and_signal(transaction, edit).await?;
        if let Some((total, unsaved)) = budget_use {
            services.meters.flock.mark_saved(&unsaved, total);
        }
        Ok(receipts)
    }

    async fn halt_if_queue_taken_over(&self) -> Result<()> {
        if self.exists(by_key(&self.ownership_key())).await? {
            return Ok(());
        }
        let reason = format!("a flock with other wiring has taken over the task queue `{}`", self.queue);
        self.halt(reason.clone());
        Err(Error::Halted(reason))
    }

    /// Adds the command to retry a failed run, unless that retry has been requested before or the run has succeeded.
    async fn add_retry(&self, start: &Start<AnyArtifact>, edit: &mut WriteSet) -> Result<()> {
        let agent = self.runtime.agents[start.agent].name();
        let cascade = &start.lineage.cascade;
        let input_ids: Vec<_> = start.inputs.iter().map(|input| input.id().clone()).collect();
        let filter = Filter {
            ids: to_strings([RunId::derive(agent, &input_ids)]),
            cascades: to_strings([cascade]),
            kinds: to_strings([FAILED, SUCCEEDED]),
            ..Filter::default()
        };
        let earlier_rounds = self.store().select(Table::Records, filter).await?;
        let job = RunJob {
            gate: start.gate,
            inputs: input_ids.into_iter().map(|id| (id, None)).collect(),
            lineage: without_principal(&start.lineage),
            forced_failure: None,
            is_reentry: false,
            round: earlier_rounds.len(),
        };

        // The request has a receipt of its own, so that only one process gets each round through.
        let id = format!("retry/{}", self.receipt_id(&job));
        let is_requested =
            !self.find_receipts(vec![id.clone()]).await?.is_empty() || edit.records.iter().any(|row| row.id == id);
        if !is_requested && earlier_rounds.iter().all(|row| row.kind == FAILED) {
            edit.records.push(Row { id, ..self.empty_record(RECEIPT, cascade)? });
            edit.put.push(self.outbox_message(&cascade_shard(cascade), &Command::Retry(job))?);
        }
        Ok(())
    }

    /// Tells the shards with the most upstream partial batches to start them. Returns false if there are none.
    /// With a `cascade`, only the shards at which that waits count.
    pub(super) async fn flush_next_batches(&self, cascade: Option<&CorrelationId>) -> Result<bool> {
        let mut batches = self.find(EntryFilter { with_data: true, ..of_kinds(&[kind::BATCH]) }).await?;
        if let Some(cascade) = cascade {
            let views = self.find_with_stand_ins(vec![cascade.clone()], &of_kinds(&[kind::WAITING])).await?.entries;
            batches.retain(|batch| views.iter().any(|view| view.owner == batch.owner));
        }
        let next = next_to_flush(batches, |entry| entry.data.parse().unwrap_or_default());
        if next.is_empty() {
            return Ok(false);
        }
        let put = next.iter().map(|entry| self.outbox_message(&entry.owner, &Command::Flush)).collect::<Result<_>>()?;
        self.commit_and_signal(self.begin_write().await?, WriteSet { put, ..WriteSet::default() }).await?;
        Ok(true)
    }
}
