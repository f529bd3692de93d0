//! Commits the end of a run once, however often it was executed. A *receipt* among the records says what landed.

use std::sync::Arc;

use foldhash::HashSet;
use tokio::sync::oneshot;

use super::messages::{RunJob, RunResult};
use super::routing::{Sorted, shard_of};
use super::{Node, from_json, texts, to_json};
use crate::agent::run::Run;
use crate::board::{ArtifactRef, ForcedFailure, GateId, input_set};
use crate::data::lineage::Lineage;
use crate::data::record::RunRecord;
use crate::runtime::Locked;
use crate::store::durable::rows;
use crate::store::shared::{Edit, RECEIPT};
use crate::store::{Change, ChangeKind, Filter, Row, Table};
use crate::{AnyArtifact, ArtifactId, CorrelationId, Error, Result, RunId};

/// Waits for a turn at the store, which the first to get one shares with all others.
pub(super) struct Landing {
    receipt: String,
    lineage: Arc<Lineage>,
    /// Those of a batch, which may be cancelled although the run is not.
    output_lineages: Vec<Arc<Lineage>>,
    /// What it decides about, and how many answers there were when it did.
    subject: Option<(AnyArtifact, usize)>,
    edit: Edit,
    reply: oneshot::Sender<Outcome>,
}

enum Outcome {
    Committed,
    /// Another execution of the run has landed.
    Beaten,
    Cancelled(RunResult),
    /// It has made something for a member that is gone. These cascades are cancelled.
    PartlyCancelled(HashSet<CorrelationId>),
    /// Another process has answered a question about its subject.
    Outdated,
}

/// The same for each set of inputs, so that the gates of one agent do not fire twice on it from different shards.
fn receipt_id(agent: &str, job: &RunJob) -> String {
    let inputs = input_set(job.ids().cloned(), ArtifactId::fingerprint);
    let is_gate_fault = job.forced_failure.clone().is_some_and(|failure| ForcedFailure::from(failure).is_gate_fault());
    let gate = if is_gate_fault { format!("/{}", job.gate) } else { String::new() };
    format!("{}/{}{gate}", RunId::derive(agent, &inputs), job.round)
}

fn has_failed(change: &Change) -> bool {
    matches!(&change.kind, ChangeKind::Finish(_, record) if record.failure.is_some())
}

impl Node {
    pub(super) async fn receipts(&self, ids: Vec<String>) -> Result<Vec<Row>> {
        self.store().select(Table::Records, Filter { ids, kinds: texts([RECEIPT]), ..Filter::default() }).await
    }

    pub(super) fn receipt_of(&self, job: &RunJob) -> String {
        // Queues may share a store, and have agents of one name.
        format!("{}/{}", self.queue, receipt_id(self.runtime.agents[self.layout.agent_of(job)].name(), job))
    }

    /// What has landed for this job before.
    pub(super) async fn landed(&self, job: &RunJob) -> Result<Option<RunResult>> {
        let Some(row) = self.receipts(vec![self.receipt_of(job)]).await?.pop() else { return Ok(None) };
        let (gate, landed): (GateId, RunResult) = from_json(&row.payload)?;
        Ok(Some(if gate == job.gate { landed } else { self.nothing() }))
    }

    pub(super) fn nothing(&self) -> RunResult {
        RunResult {
            at: self.runtime.clock.now(),
            failed: false,
            arrivals: Vec::new(),
            is_cancelled: false,
            cancelled: Vec::new(),
        }
    }

    pub(super) async fn land(&self, job: &RunJob, run: &Arc<Run>, change: &mut Change) -> Result<RunResult> {
        loop {
            if run.agent.declared.threshold.is_some() && change.decided_subject.is_none() && !has_failed(change) {
                self.decide_again(run, change).await?;
            }
            let ChangeKind::Finish(_, record) = &change.kind else { return Ok(self.nothing()) };
            let ((edit, landed), (reply, outcome)) = (self.edit_for(job, change, record)?, oneshot::channel());
            let subject = change
                .decided_subject
                .as_ref()
                .map(|decided_subject| (decided_subject.arrival.artifact.clone(), decided_subject.known));
            let (receipt, lineage) = (self.receipt_of(job), job.lineage.clone());
            let of_batch = change.artifacts().filter(|_| lineage.is_shared());
            let output_lineages = of_batch.map(|output| output.lineage().clone()).collect();
            self.landings.lock().push(Landing { receipt, lineage, output_lineages, subject, edit, reply });
            self.land_all().await?;
            match outcome.await.map_err(|_| Error::Store("a commit has failed".into()))? {
                Outcome::Committed => {
                    self.runtime.locked(|locked| self.on_run_committed(locked, run, change));
                    return Ok(landed);
                }
                Outcome::Beaten => return Ok(self.landed(job).await?.unwrap_or(landed)),
                Outcome::Cancelled(nothing) => return Ok(nothing),
                Outcome::PartlyCancelled(cancelled) => {
                    change.retain_outputs(|output| !output.lineage().is_cancelled(|id| cancelled.contains(id)));
                }
                // That ends its turn at the subject.
                Outcome::Outdated => change.decided_subject = None,
            }
        }
    }

    fn on_run_committed(&self, locked: &mut Locked<'_>, run: &Arc<Run>, change: &Change) {
        self.on_commit(locked, change);
        if let ChangeKind::Finish(_, record) = &change.kind {
            if !run.agent.components.is_empty() {
                locked.queue_agent_hooks(run.clone(), record, change.artifacts().cloned().collect());
            }
            locked.record_own_run(record);
        }
    }

    fn edit_for(&self, job: &RunJob, change: &Change, record: &RunRecord) -> Result<(Edit, RunResult)> {
        let (mut edit, mut sorted, unwritable) =
            (Edit::default(), Sorted::new(), |error| Error::Store(Box::new(error)));
        edit.artifacts = rows::of_artifacts(change.artifacts()).map_err(unwritable)?;
        rows::push_run(record, &mut edit.records).map_err(unwritable)?;
        rows::push_stand_ins(record, change.artifacts(), &mut edit.records).map_err(unwritable)?;
        rows::push_withheld(&change.withheld, &mut edit.records).map_err(unwritable)?;
        let offered = change.decided_subject.iter().map(|decided_subject| &decided_subject.arrival);
        change.arrivals.iter().chain(offered).for_each(|arrival| self.sort(arrival, &[], &mut sorted));
        let (at, arrivals) = (record.finished_at, sorted.remove(&shard_of(&job.lineage.cascade)).unwrap_or_default());
        edit.put = self.outbox_messages(at, sorted)?;
        let arrivals = arrivals.into_iter().map(Into::into).collect();
        let landed = RunResult { at, failed: record.failure.is_some(), arrivals, ..self.nothing() };
        let (id, payload) = (self.receipt_of(job), to_json(&(job.gate, &landed))?);
        edit.records.push(Row { id, payload, ..self.record(RECEIPT, &job.lineage.cascade)? });
        Ok((edit, landed))
    }

    async fn land_all(&self) -> Result<()> {
        let one_at_a_time = self.landing.lock().await;
        let group = std::mem::take(&mut *self.landings.lock());
        if group.is_empty() {
            return Ok(());
        }
        let (turn, mut all, mut replies) = (self.turn().await?, Edit::default(), Vec::new());
        let ids = group.iter().map(|landing| landing.receipt.clone()).collect();
        let cancelled =
            self.store().cancelled_among(group.iter().flat_map(|landing| landing.lineage.cascades()).collect());
        let (receipts, cancelled) = futures_util::future::try_join(self.receipts(ids), cancelled).await?;
        let mut landed: HashSet<_> = receipts.into_iter().map(|row| row.id).collect();
        for Landing { receipt, lineage, output_lineages, subject, edit, reply } in group {
            let outcome = match subject {
                _ if landed.contains(&receipt) => Outcome::Beaten,
                _ if let Some(nothing) = self.cancellation(&lineage, &cancelled) => Outcome::Cancelled(nothing),
                _ if output_lineages.iter().any(|lineage| lineage.is_cancelled(|id| cancelled.contains(id))) => {
                    Outcome::PartlyCancelled(cancelled.clone())
                }
                Some((subject, known))
                    if self.runtime.matcher.answers_about(std::slice::from_ref(&subject)).await?.len() != known =>
                {
                    Outcome::Outdated
                }
                _ => {
                    landed.insert(receipt);
                    all.artifacts.extend(edit.artifacts);
                    all.records.extend(edit.records);
                    all.put.extend(edit.put);
                    Outcome::Committed
                }
            };
            replies.push((reply, outcome));
        }
        let shards = all.put.iter().map(|outbox_message| outbox_message.owner.clone()).collect();
        turn.commit(&self.queue, all).await.map_err(Error::Store)?;
        drop(one_at_a_time);
        replies.into_iter().for_each(|(reply, outcome)| _ = reply.send(outcome));
        self.signal(shards).await;
        Ok(())
    }

    /// The answers that are no longer the first get ids of their own, and the subject is offered anew.
    async fn decide_again(&self, run: &Run, change: &mut Change) -> Result<()> {
        let subject = &run.inputs[0];
        let turn = self.runtime.matcher.lock_subject(subject).await?;
        for answer in change.arrivals.iter_mut().map(|arrival| &mut arrival.artifact) {
            let question = answer.type_name();
            if *answer.id() == subject.id().of_answer(question) && turn.decisions.id_of_first_answer(question).is_none()
            {
                let id = ArtifactId::generate(self.runtime.clock.now());
                *answer =
                    answer.to_value().into_artifact(crate::data::artifact::Header { id, ..answer.header().clone() });
            }
        }
        let mut offered = Change::bare(ChangeKind::Bookkeeping, Vec::new());
        offered.decided_subject = Some(self.runtime.matcher.decided_subject(turn, subject, change.artifacts()));
        self.runtime.matcher.score_similarity(vec![&mut offered]).await;
        change.decided_subject = offered.decided_subject;
        change.withheld = self.runtime.matcher.withheld_among(&change.arrivals);
        if let ChangeKind::Finish(_, record) = &mut change.kind {
            record.outputs = change.arrivals.iter().map(|arrival| arrival.artifact.id().clone()).collect();
        }
        Ok(())
    }
}
