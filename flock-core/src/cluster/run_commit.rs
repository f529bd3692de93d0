//! Commits the result of a run once, however often the run was executed.
//!
//! The outputs commit together with a receipt, which any later execution finds. Runs that end at the same time in one
//! process share a write transaction: a group commit.

use std::num::NonZeroU32;
use std::sync::Arc;

use foldhash::HashSet;
use futures_util::future::try_join;
use tokio::sync::oneshot;

use super::entries::{from_json, kind, store_error, to_json, to_strings};
use super::journals::question_entry;
use super::messages::{RunJob, RunResult};
use super::node::ClusterNode;
use super::routing::{ArrivalsByShard, cascade_shard};
use crate::agent::run::Run;
use crate::board::{ArtifactRef, ForcedFailure, GateId, input_set};
use crate::data::artifact::Header;
use crate::data::lineage::Lineage;
use crate::data::record::RunRecord;
use crate::runtime::Locked;
use crate::store::durable::rows;
use crate::store::shared::{RECEIPT, WriteSet};
use crate::store::{Change, ChangeKind, Filter, Row, Table};
use crate::{AnyArtifact, ArtifactId, CorrelationId, Error, Result, RunId};

/// A finished run that waits for the next group commit.
pub(super) struct QueuedRunCommit {
    receipt_id: String,
    lineage: Arc<Lineage>,
    /// The lineages of a batch run's outputs, which may be cancelled although the run is not.
    output_lineages: Vec<Arc<Lineage>>,
    /// The subject of a decision, and how many answers about it the run has seen.
    subject: Option<(AnyArtifact, usize)>,
    edit: WriteSet,
    reply: oneshot::Sender<RunCommitOutcome>,
}

enum RunCommitOutcome {
    Committed,
    /// Another execution of the run has committed first.
    Duplicate,
    Cancelled(RunResult),
    /// Some outputs of a batch belong to members among these cancelled cascades.
    PartlyCancelled(HashSet<CorrelationId>),
    /// Another process has meanwhile answered a question about the run's subject.
    StaleDecision,
}

fn has_failed(change: &Change) -> bool {
    matches!(&change.kind, ChangeKind::Finish(_, record) if record.failure.is_some())
}

impl ClusterNode {
    /// The id of a job's receipt.
    ///
    /// It depends on the set of inputs and not on the gate, so that two gates of one agent, in different shards, do
    /// not both fire on that set. Only the fault of a gate has a receipt of its own.
    pub(super) fn receipt_id(&self, job: &RunJob) -> String {
        let agent: &str = self.runtime.agents[self.layout.agent_of(job)].name();
        let inputs = input_set(job.input_ids().cloned(), ArtifactId::fingerprint);
        let is_gate_fault =
            job.forced_failure.clone().is_some_and(|failure| ForcedFailure::from(failure).is_gate_fault());
        let gate_suffix = if is_gate_fault { format!("/{}", job.gate) } else { String::new() };
        // Queues may share a store, and have agents of one name.
        format!("{}/{}/{}{gate_suffix}", self.queue, RunId::derive(agent, &inputs), job.round)
    }

    pub(super) async fn find_receipts(&self, ids: Vec<String>) -> Result<Vec<Row>> {
        self.store().select(Table::Records, Filter { ids, kinds: to_strings([RECEIPT]), ..Filter::default() }).await
    }

    /// The result in this job's receipt. It is empty if the run came from another gate, whose shard has the real one.
    pub(super) async fn committed_result(&self, job: &RunJob) -> Result<Option<RunResult>> {
        let Some(receipt) = self.find_receipts(vec![self.receipt_id(job)]).await?.pop() else { return Ok(None) };
        let (gate, result): (GateId, RunResult) = from_json(&receipt.payload)?;
        Ok(Some(if gate == job.gate { result } else { self.empty_result() }))
    }

    /// The result of a run that ends now, with no outputs and no failure.
    pub(super) fn empty_result(&self) -> RunResult {
        RunResult {
            at: self.runtime.clock.now(),
            failed: false,
            arrivals: Vec::new(),
            is_cancelled: false,
            is_suspended: false,
            undecided: None,
            cancelled: Vec::new(),
        }
    }

    /// Commits a finished run, and returns the result for its shard. On a conflict it amends `change` and retries.
    pub(super) async fn commit_run(&self, job: &RunJob, run: &Arc<Run>, change: &mut Change) -> Result<RunResult> {
        loop {
            let is_decision = run.agent.declared.threshold.is_some();
            if is_decision && change.decided_subject.is_none() && !has_failed(change) {
                self.refresh_decision(run, change).await?;
            }
            let ChangeKind::Finish(_, record) = &change.kind else { return Ok(self.empty_result()) };
            let (mut edit, result) = self.edit_for_run(job, change, record)?;
            self.remove_journal(job, run, &mut edit);
            let outcome = self.queue_commit(job, change, edit);
            self.commit_queued_runs().await?;
            match outcome.await.map_err(|_| store_error("a commit has failed"))? {
                RunCommitOutcome::Committed => {
                    self.runtime.locked(|locked| self.on_run_committed(locked, run, change));
                    return Ok(result);
                }
                RunCommitOutcome::Duplicate => return Ok(self.committed_result(job).await?.unwrap_or(result)),
                RunCommitOutcome::Cancelled(cancelled_result) => return Ok(cancelled_result),
                RunCommitOutcome::PartlyCancelled(cancelled) => {
                    change.retain_outputs(|output| !output.lineage().is_cancelled(|id| cancelled.contains(id)));
                }
                // This releases the lock on the subject, which `refresh_decision` takes again.
                RunCommitOutcome::StaleDecision => change.decided_subject = None,
            }
        }
    }

    fn on_run_committed(&self, locked: &mut Locked<'_>, run: &Arc<Run>, change: &Change) {
        self.on_commit(locked, change);
        if let ChangeKind::Finish(_, record) = &change.kind {
            if !run.components().is_empty() {
                locked.queue_agent_hooks(run.clone(), record, change.artifacts().cloned().collect());
            }
            locked.record_own_run(record);
        }
    }

    /// What to write for a finished run, and the result that its receipt holds.
    fn edit_for_run(&self, job: &RunJob, change: &Change, record: &RunRecord) -> Result<(WriteSet, RunResult)> {
        let artifacts = rows::from_artifacts(change.artifacts()).map_err(store_error)?;
        let mut edit = WriteSet { artifacts, ..WriteSet::default() };
        rows::push_run(record, &mut edit.records).map_err(store_error)?;
        rows::push_stand_ins(&record.lineage, record.finished_at, change.artifacts(), &mut edit.records)
            .map_err(store_error)?;
        rows::push_withheld(&change.withheld, &mut edit.records).map_err(store_error)?;

        let mut by_shard = ArrivalsByShard::new();
        let subject_arrival = change.decided_subject.as_ref().map(|subject| &subject.arrival);
        for arrival in change.arrivals.iter().chain(subject_arrival) {
            self.route(arrival, &[], &mut by_shard);
        }
        // The run's own shard gets its arrivals in the result, and needs no outbox message.
        let own_arrivals = by_shard.remove(&cascade_shard(job.lineage.outermost())).unwrap_or_default();
        edit.put = self.arrival_messages(record.finished_at, by_shard)?;
        self.add_deliveries(change, &mut edit)?;
        let mut undecided = 0;
        for unsure in change.decided_subject.iter().flat_map(|subject| &subject.unsure) {
            undecided += u32::from(unsure.undecided_call().is_some());
            edit.put.push(question_entry(unsure)?);
        }

        let result = RunResult {
            at: record.finished_at,
            failed: record.failure.is_some(),
            arrivals: own_arrivals.into_iter().map(Into::into).collect(),
            undecided: NonZeroU32::new(undecided),
            ..self.empty_result()
        };
        edit.records.push(self.receipt(job, &result)?);
        Ok((edit, result))
    }

    pub(super) fn receipt(&self, job: &RunJob, result: &RunResult) -> Result<Row> {
        let payload = to_json(&(job.gate, result))?;
        Ok(Row { id: self.receipt_id(job), payload, ..self.empty_record(RECEIPT, &job.lineage.cascade)? })
    }

    fn queue_commit(&self, job: &RunJob, change: &Change, edit: WriteSet) -> oneshot::Receiver<RunCommitOutcome> {
        let (reply, outcome) = oneshot::channel();
        let batch_outputs = change.artifacts().filter(|_| job.lineage.may_span_cascades());
        let queued = QueuedRunCommit {
            receipt_id: self.receipt_id(job),
            lineage: job.lineage.clone(),
            output_lineages: batch_outputs.map(|output| output.lineage().clone()).collect(),
            subject: change
                .decided_subject
                .as_ref()
                .map(|subject| (subject.arrival.artifact.clone(), subject.earlier_answers)),
            edit,
            reply,
        };
        self.queued_commits.lock().push(queued);
        outcome
    }

    /// Commits all queued runs in one transaction. On an error their reply channels close.
    async fn commit_queued_runs(&self) -> Result<()> {
        let group_commit_guard = self.group_commit_lock.lock().await;
        let group = std::mem::take(&mut *self.queued_commits.lock());
        if group.is_empty() {
            return Ok(());
        }
        let transaction = self.begin_write().await?;
        let mut edit = WriteSet::default();
        let mut replies = Vec::new();

        let receipt_ids = group.iter().map(|queued| queued.receipt_id.clone()).collect();
        let cascades = group.iter().flat_map(|queued| queued.lineage.cascades()).collect();
        let (receipts, cancelled) =
            try_join(self.find_receipts(receipt_ids), self.store().cancelled_among(cascades)).await?;
        let mut committed: HashSet<_> = receipts.into_iter().map(|receipt| receipt.id).collect();
        for queued in group {
            let outcome = self.outcome_for(&queued, &committed, &cancelled).await?;
            if matches!(outcome, RunCommitOutcome::Committed) {
                committed.insert(queued.receipt_id);
                edit.artifacts.extend(queued.edit.artifacts);
                edit.records.extend(queued.edit.records);
                edit.remove.extend(queued.edit.remove);
                edit.put.extend(queued.edit.put);
            }
            replies.push((queued.reply, outcome));
        }

        let shards = edit.put.iter().filter(|entry| entry.kind == kind::OUTBOX).map(|it| it.owner.clone()).collect();
        transaction.commit(&self.queue, edit).await.map_err(Error::Store)?;
        drop(group_commit_guard);
        for (reply, outcome) in replies {
            _ = reply.send(outcome);
        }
        self.signal(shards).await;
        Ok(())
    }

    /// Decides, inside the transaction, whether a run may commit. `committed` has the ids of the existing receipts.
    async fn outcome_for(
        &self,
        queued: &QueuedRunCommit,
        committed: &HashSet<String>,
        cancelled: &HashSet<CorrelationId>,
    ) -> Result<RunCommitOutcome> {
        if committed.contains(&queued.receipt_id) {
            return Ok(RunCommitOutcome::Duplicate);
        }
        if let Some(result) = self.result_if_cancelled(&queued.lineage, cancelled) {
            return Ok(RunCommitOutcome::Cancelled(result));
        }
        if queued.output_lineages.iter().any(|lineage| lineage.is_cancelled(|id| cancelled.contains(id))) {
            return Ok(RunCommitOutcome::PartlyCancelled(cancelled.clone()));
        }
        if let Some((subject, answers_seen)) = &queued.subject
            && self.runtime.matcher.answers_about(std::slice::from_ref(subject)).await?.len() != *answers_seen
        {
            return Ok(RunCommitOutcome::StaleDecision);
        }
        Ok(RunCommitOutcome::Committed)
    }

    /// Matches a decision's subject anew, against the answers that the store has now.
    ///
    /// The first answer to a question has an id derived from the subject. One that is no longer first gets a new id.
    async fn refresh_decision(&self, run: &Run, change: &mut Change) -> Result<()> {
        let matcher = &self.runtime.matcher;
        let subject = &run.inputs[0];
        let subject_lock = matcher.lock_subject(subject).await?;
        for answer in change.arrivals.iter_mut().map(|arrival| &mut arrival.artifact) {
            let question = answer.type_name();
            let has_id_of_first = *answer.id() == subject.id().first_answer_id(question);
            if has_id_of_first && subject_lock.decisions.id_of_first_answer(question).is_none() {
                let id = ArtifactId::generate(self.runtime.clock.now());
                *answer = answer.to_value().into_artifact(Header { id, ..answer.header().clone() });
            }
        }
        // The answers have been scored already, so the subject is scored in a change of its own.
        let mut subject_only = Change::without_artifacts(ChangeKind::Bookkeeping, Vec::new());
        subject_only.decided_subject = Some(matcher.decided_subject(subject_lock, subject, change.artifacts()));
        matcher.score_similarity(vec![&mut subject_only]).await;
        change.decided_subject = subject_only.decided_subject;
        change.withheld = matcher.withheld_among(&change.arrivals);
        if let ChangeKind::Finish(_, record) = &mut change.kind {
            record.outputs = change.arrivals.iter().map(|arrival| arrival.artifact.id().clone()).collect();
        }
        Ok(())
    }
}
