//! Records a cancellation, with its effects on stand-ins and partners, and tells the shards and the local runs.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use super::entries::{is_unstorable, kind, of_kinds, store_error};
use super::messages::{Command, RunJob, RunResult};
use super::node::ClusterNode;
use super::stand_ins::CascadeEntries;
use crate::agent::run::Run;
use crate::board::{CancelEffects, StandIns, Start};
use crate::data::lineage::Lineage;
use crate::data::record::RunRecord;
use crate::store::durable::rows::{self, CANCELLED};
use crate::store::shared::WriteSet;
use crate::{AnyArtifact, CorrelationId, Result};

/// How many stopped runs have their receipts and inputs read at once.
const STOPPED_PER_READ: usize = 100;

impl ClusterNode {
    /// Cancels a cascade. Returns false if nothing of it was left.
    ///
    /// A shard that first hears of the cascade later learns of the cancellation when it reads that outbox message.
    pub(super) async fn cancel(&self, cascade: &CorrelationId) -> Result<bool> {
        let mut search = of_kinds(&kind::UNFINISHED);
        // An unsure decision leaves its cascade finished, unless a call waits for the person.
        if self.runtime.locked(|locked| locked.state.events.followers.has_call_in(cascade)) {
            search.kinds.push(kind::UNSURE.to_owned());
        }
        let find_unfinished = || self.find_with_stand_ins(vec![cascade.clone()], &search);
        // The first search only saves a transaction when there is nothing to cancel.
        if is_unstorable(cascade) || find_unfinished().await?.entries.is_empty() {
            return Ok(false);
        }
        let transaction = self.begin_write().await?;
        let unfinished = find_unfinished().await?;
        if unfinished.entries.is_empty() {
            self.commit_and_signal(transaction, WriteSet::default()).await?;
            return Ok(false);
        }

        let cancel_effects = self.cancel_effects(cascade, &unfinished).await?;
        let mut edit = WriteSet { records: vec![self.empty_record(CANCELLED, cascade)?], ..WriteSet::default() };
        self.record_cancel_effects(&cancel_effects, &mut edit)?;
        self.withdraw_cancelled(cancel_effects.ended().collect(), &mut edit).await?;
        if let Some(lineage) = self.lineage_of_call(cascade).await? {
            // Its caller is about to go on, so the cascades around it are no longer at rest.
            edit.put.push(self.message_about(&lineage, &Command::Cancel(cascade.clone()))?);
        } else {
            // A shard may have work of a stand-in before it has committed an entry for that, so every shard is told of
            // every cascade that has ended.
            let of_shards = unfinished.entries.iter().filter(|entry| entry.kind != kind::UNSURE);
            for shard in BTreeSet::from_iter(of_shards.map(|entry| &entry.owner)) {
                for ended in cancel_effects.ended() {
                    edit.put.push(self.outbox_message(shard, &Command::Cancel(ended.clone()))?);
                }
            }
        }
        self.commit_and_signal(transaction, edit).await?;
        for ended in cancel_effects.ended() {
            self.abort_local_runs(ended);
        }
        Ok(true)
    }

    /// Works out what cancelling `cause` does to its stand-ins. Only the store knows their members.
    async fn cancel_effects(&self, cause: &CorrelationId, unfinished: &CascadeEntries) -> Result<CancelEffects> {
        let member_lists = self.store().members_of(unfinished.members_by_stand_in.keys().cloned().collect()).await?;
        let mut stand_ins = StandIns::default();
        for (stand_in, members) in &member_lists {
            stand_ins.insert(stand_in, members);
        }
        let members = member_lists.values().flat_map(|members| members.cascades());
        let cancelled = self.store().cancelled_among(members.chain(member_lists.keys()).collect()).await?;
        let unfinished = unfinished.cascades();
        Ok(stand_ins.cancel_effects(cause, |id| cancelled.contains(id), |id| unfinished.contains(id)))
    }

    /// Records the effects that a shard has reported.
    ///
    /// A shard cannot tell a stand-in from a real cascade. If the cause is a stand-in, its record names the real one.
    pub(super) async fn record_shard_cancel_effects(
        &self,
        mut cancel_effects: CancelEffects,
        edit: &mut WriteSet,
    ) -> Result<()> {
        let records = self.store().records_of([&cancel_effects.cause], &[CANCELLED]).await?;
        if let Some(row) = records.into_iter().find(|row| !row.id.is_empty()) {
            cancel_effects.cause = row.id.into();
        }
        self.record_cancel_effects(&cancel_effects, edit)
    }

    fn record_cancel_effects(&self, cancel_effects: &CancelEffects, edit: &mut WriteSet) -> Result<()> {
        rows::push_cancel_effects(cancel_effects, self.runtime.clock.now(), &mut edit.records).map_err(store_error)
    }

    /// The result of a run with this lineage, if the `cancelled` cascades stop it.
    pub(super) fn result_if_cancelled(
        &self,
        lineage: &Lineage,
        cancelled: &HashSet<CorrelationId>,
    ) -> Option<RunResult> {
        lineage.is_cancelled(|id| cancelled.contains(id)).then(|| {
            let cancelled = lineage.cascades().filter(|id| cancelled.contains(*id)).cloned().collect();
            RunResult { is_cancelled: true, cancelled, ..self.empty_result() }
        })
    }

    pub(super) async fn result_of_aborted_run(&self, lineage: &Lineage) -> Result<RunResult> {
        let cancelled = self.store().cancelled_among(lineage.cascades().collect()).await?;
        // Only a prune can have removed the cancellation's record, and then nothing of the cascade was left.
        Ok(self.result_if_cancelled(lineage, &cancelled).unwrap_or_else(|| self.empty_result()))
    }

    /// The records of the runs that a shard has stopped, by the ids of their receipts. This reads much, so call it
    /// before the transaction, which holds up every process.
    pub(super) async fn records_of_stopped(&self, jobs: &[RunJob]) -> Result<Vec<(String, RunRecord)>> {
        let mut records = Vec::new();
        for jobs in jobs.chunks(STOPPED_PER_READ) {
            let inputs =
                self.store().artifacts_by_ids(&Vec::from_iter(jobs.iter().flat_map(RunJob::input_ids))).await?;
            let by_id: HashMap<_, _> = inputs.iter().map(|input| (input.id(), input)).collect();
            for job in jobs {
                let inputs: Option<Vec<_>> = job.input_ids().map(|id| by_id.get(id).copied().cloned()).collect();
                let Some(inputs) = inputs else { continue };
                let (agent, lineage) = (self.layout.agent_of(job), job.lineage.clone());
                // The gate says which tenant the run serves.
                let start = self.runtime.matcher.rebuild_start(job.gate, inputs.clone(), lineage.clone());
                let start = start.unwrap_or_else(|_| Start::new(agent, inputs.into(), lineage));
                let run = Run::new(self.runtime.agents[agent].clone(), start);
                self.load_journal(job, &run).await?;
                records.push((self.receipt_id(job), run.record_of_abort(false, self.runtime.clock.now())));
            }
        }
        Ok(records)
    }

    /// Adds the `records` of those stopped runs that had not ended, and removes the journals of all. Call it inside the
    /// transaction.
    pub(super) async fn add_stopped_runs(
        &self,
        records: Vec<(String, RunRecord)>,
        jobs: &[RunJob],
        edit: &mut WriteSet,
    ) -> Result<()> {
        for records in records.chunks(STOPPED_PER_READ) {
            let receipts = self.find_receipts(records.iter().map(|(id, _)| id.clone()).collect()).await?;
            let ended: HashSet<_> = receipts.into_iter().map(|receipt| receipt.id).collect();
            for (_, record) in records.iter().filter(|(id, _)| !ended.contains(id)) {
                rows::push_aborted_run(record, &mut edit.records).map_err(store_error)?;
            }
        }
        for job in jobs {
            self.remove_journal_of_stopped(job, edit).await?;
        }
        Ok(())
    }

    /// Aborts those of the runs that a shard has stopped which execute in this process.
    pub(super) fn abort_stopped(&self, jobs: &[RunJob]) {
        let stopped: HashSet<_> = jobs.iter().map(|job| (job.gate, Vec::from_iter(job.input_ids()))).collect();
        let cascades: HashSet<_> = jobs.iter().map(|job| job.lineage.outermost()).collect();
        let local_runs = self.local_runs.lock();
        for run in cascades.into_iter().filter_map(|cascade| local_runs.get(cascade)).flatten() {
            if stopped.contains(&(run.gate, run.inputs.iter().map(AnyArtifact::id).collect())) {
                run.abort();
            }
        }
    }

    /// Aborts a cancelled cascade's runs in this process. Temporal would too, but only at their next heartbeat.
    pub(super) fn abort_local_runs(&self, cascade: &CorrelationId) {
        for run in self.local_runs.lock().values().flatten() {
            if run.lineage.is_cancelled(|id| id == cascade) {
                run.abort();
            }
        }
    }
}
