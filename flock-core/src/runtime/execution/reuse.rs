//! Ends a run of a rerun with what the original's run has made, and does not call its agent.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::address::set_topic_and_hand_off;
use super::artifacts::{OutputLineages, new_artifact, with_span_context};
use super::candidate::catching_panics;
use super::outputs::Output;
use super::{Executor, RunOutcome};
use crate::agent::ctx::PendingWrites;
use crate::agent::run::Run;
use crate::agent::trace::OpenSpan;
use crate::base::clock::Time;
use crate::board::{Arrival, ArtifactRef};
use crate::data::artifact::{EXTERNAL, Metadata, Origin};
use crate::data::lineage::Lineage;
use crate::data::reads::Read;
use crate::data::record::{RunMetadata, RunRecord};
use crate::data::report::Fault;
use crate::data::types::Value;
use crate::runtime::rerun::{Original, Reusable, StoredOutput, answers_awaited_by, run_key};
use crate::spec::Amount;
use crate::store::{Change, ChangeKind};
use crate::{AnyArtifact, ArtifactId, Ctx, Error, FailureKind, Result, RunId};

impl Executor<'_> {
    /// `None` if the run must execute.
    pub(super) async fn reuse(self, ctx: &Ctx, now: &mut Time) -> Option<RunOutcome> {
        let change = match ctx.run.unless_aborted(self.change_from_original(ctx)).await {
            Some(Ok(change)) => change?,
            Some(Err(fault)) => return Some(self.fail(ctx, now, fault).await),
            None => {
                ctx.run.mark_ended();
                return Some(RunOutcome::Aborted);
            }
        };
        ctx.run.mark_ended();
        ctx.run.end_journal();
        Some(self.finish_matching(ctx, change, now).await)
    }

    async fn change_from_original(self, ctx: &Ctx) -> Result<Option<Change>, Fault> {
        let run = &ctx.run;
        let Some(inputs) = originals_of(&run.inputs) else { return Ok(None) };
        if run.forced_failure.is_some() {
            return Ok(None);
        }
        let rerun = self.reruns.get(ctx.correlation_id(), ctx.services.store()).await.map_err(to_fault)?;
        let Some(rerun) = rerun.filter(|rerun| !rerun.plan.request.runs_anew(run.agent.name())) else {
            return Ok(None);
        };
        // A run that has begun to execute goes on, also if the original has been removed since.
        let has_begun = ctx.attempt > 1 || ctx.journal().spending().is_some();
        let original = match rerun.original(&ctx.services, self.matcher).await {
            Err(Error::NotRerunnable { .. }) if has_begun => return Ok(None),
            original => original.map_err(to_fault)?,
        };
        self.read_answers(ctx).await?;
        let stored = match original.runs.get(&run_key(run.agent.name(), inputs.clone())) {
            Some(Some(stored)) => stored,
            Some(None) => return Ok(None),
            None => return Ok(end_of_stopped_racer(ctx, &inputs, original)),
        };

        let replaced = stored.record.outputs().iter().find(|output| original.is_replaced(output));
        let is_reusable =
            (!has_begun || replaced.is_some()) && self.meets_the_same(ctx, stored, original).await.map_err(to_fault)?;
        let change = if is_reusable { self.change_of(ctx, stored, original).await? } else { None };
        match replaced.filter(|_| change.is_none()) {
            Some(id) => {
                let reason = format!("`{id}` cannot be replaced, since what it was made from has changed");
                Err(to_fault(Error::not_rerunnable(&original.plan.request.of, reason)))
            }
            None => Ok(change),
        }
    }

    /// Checks what the survey cannot foresee: a decision or a value of the state that only the rerun has.
    async fn meets_the_same(self, ctx: &Ctx, stored: &Reusable, original: &Original) -> Result<bool> {
        let awaited = answers_awaited_by(&ctx.run.agent, stored.record.inputs());
        let answers = self.matcher.answers_awaited_by(ctx.run.agent.name(), &ctx.run.inputs).await?;
        let awaited = HashSet::from_iter(&awaited);
        if !answers.iter().all(|answer| answer.reused_from().is_some_and(|id| awaited.contains(id))) {
            return Ok(false);
        }
        for read in stored.record.metadata.iter().flat_map(|metadata| metadata.reads.iter()) {
            let Read::State(key) = read else { continue };
            let Some(entry) = ctx.services.store().state_entry(ctx.correlation_id(), key, &ctx.reader()).await? else {
                continue;
            };
            if !original.state.get(key).is_some_and(|values| values.contains(&entry.json.json)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// `None` if a batch has paired its inputs into other groups this time.
    async fn change_of(self, ctx: &Ctx, stored: &Reusable, original: &Original) -> Result<Option<Change>, Fault> {
        let run = &ctx.run;
        let plan = &ctx.services.plan;
        let now = ctx.services.clock.now();
        let origin = Arc::new(run.origin());
        let lineages = OutputLineages::new(plan, run, &origin, now);
        let groups: HashMap<_, _> = lineages
            .groups()
            .zip(0..)
            .filter_map(|(inputs, item)| Some((group_key(&originals_of(inputs)?), item)))
            .collect();

        let mut outputs = Vec::new();
        for output in &stored.outputs {
            let item = match run.agent.declared.outputs[output.position].amount {
                Amount::Each => groups.get(&group_key(output.artifact.parents())).copied(),
                _ => Some(output.item),
            };
            let Some(item) = item else { return Ok(None) };
            outputs.push((output, item, copy_or_replace(ctx, output, original).await?));
        }

        let subject_lock = match run.agent.declared.threshold {
            Some(_) => Some(self.matcher.lock_subject(&run.inputs[0]).await.map_err(to_fault)?),
            None => None,
        };
        let metadata = stored.record.metadata.as_deref().cloned().unwrap_or_default();
        let mut record = reused_record(ctx, stored.record.id(), metadata);
        let mut arrivals = SmallVec::<[_; 1]>::new();
        for (output, item, (value, metadata)) in outputs {
            let first_answer =
                subject_lock.as_ref().and_then(|lock| lock.decisions.id_of_first_answer(value.info.name));
            let id = first_answer.unwrap_or_else(|| ArtifactId::generate(now));
            let (origin, lineage) = lineages.of(output.position, item, &id);
            let copy = new_artifact(value, id, lineage, origin, with_span_context(run, metadata.into_shared()), now);
            record.outputs.push(copy.id().clone());
            let mut arrival = self.matcher.arrival(copy, false);
            arrival.matches.retain(|accepted| original.races.lost_to(plan, accepted, &output.artifact).is_none());
            arrivals.push(arrival);
        }
        let copies = || arrivals.iter().map(|arrival| &arrival.artifact);
        let decided_subject = subject_lock.map(|lock| self.matcher.decided_subject(lock, &run.inputs[0], copies()));
        let withheld = self.matcher.withheld_among(&arrivals);
        // The span tells as much as the record, which covers all that the original has read.
        ctx.note_seen(record.visibility());
        if let Some(span) = OpenSpan::run(ctx) {
            span.set("flock.run.reused", true);
            span.end_run(ctx.attempt, Ok(copies()));
        }
        arrivals.insert_many(0, copy_questions(run, stored, &origin, now));
        let kind = ChangeKind::Finish(run.key, record);
        Ok(Some(Change { arrivals, withheld, decided_subject, kind, pending_edits: Vec::new() }))
    }
}

/// A run that a `first(..)` has stopped left no record. If it would lose again, it ends at once and without outputs.
fn end_of_stopped_racer(ctx: &Ctx, inputs: &[ArtifactId], original: &Original) -> Option<Change> {
    let run = &ctx.run;
    let mut originals = inputs.iter().filter_map(|id| original.artifacts.get(id));
    originals.any(|input| original.races.has_no_chance(&ctx.services.plan, run.gate, input)).then(|| {
        let metadata = RunMetadata { visibility: run.visibility(ctx.services.clock.now()), ..RunMetadata::default() };
        let record = reused_record(ctx, RunId::derive(run.agent.name(), inputs), metadata);
        Change::without_artifacts(ChangeKind::Finish(run.key, record), Vec::new())
    })
}

fn to_fault(error: Error) -> Fault {
    Fault::of_error(FailureKind::Error, error.into())
}

/// `None` unless all are unchanged copies.
fn originals_of(copies: &[AnyArtifact]) -> Option<Vec<ArtifactId>> {
    copies.iter().map(|copy| copy.reused_from().cloned()).collect()
}

fn group_key(inputs: &[ArtifactId]) -> RunId {
    run_key("", inputs.to_vec())
}

/// It keeps what the original read and set, and nothing of what it spent or did.
fn reused_record(ctx: &Ctx, original: RunId, stored: RunMetadata) -> RunRecord {
    let run = &ctx.run;
    let now = ctx.services.clock.now();
    let RunMetadata { visibility, state, state_visibility, reads, .. } = stored;
    // A model may have chosen the hand-off of a replacement.
    let usage = run.totals().usage;
    let reused_from = Some(original);
    let metadata =
        RunMetadata { usage, visibility, state, state_visibility, reads, reused_from, ..RunMetadata::default() };
    RunRecord {
        gate: (run.gate - ctx.services.plan.agents[run.agent_id].gates.start) as u16,
        is_reentry: run.is_reentry,
        metadata: Some(Arc::new(metadata)),
        ..RunRecord::new(Arc::new(run.origin()), run.lineage.clone(), now)
    }
}

/// A replacement gets the topic and the hand-off that its own value calls for.
async fn copy_or_replace(ctx: &Ctx, stored: &StoredOutput, original: &Original) -> Result<(Value, Metadata), Fault> {
    let StoredOutput { position, item, artifact } = stored;
    let Some(value) = original.replacement(artifact.id(), artifact.header().info).map_err(to_fault)? else {
        return Ok((artifact.to_value(), artifact.metadata_for_copy(false, None)));
    };
    let mut output = Output { position: *position, item: *item, value, address: None };
    catching_panics(set_topic_and_hand_off(&ctx.with_writes(PendingWrites::default()), &mut output)).await?;
    let address = output.address.unwrap_or_default();
    let metadata = artifact.metadata_for_copy(true, None);
    Ok((output.value, Metadata { topic: address.topic.or(metadata.topic), hand_off: address.hand_off, ..metadata }))
}

/// Later runs may read the questions and their answers as context. They reach no gate and no inbox.
fn copy_questions(run: &Run, stored: &Reusable, origin: &Arc<Origin>, now: Time) -> Vec<Arrival<AnyArtifact>> {
    let copy = |artifact: &AnyArtifact, id, lineage, origin: &Arc<Origin>| {
        let metadata = artifact.metadata_for_copy(false, None).into_shared();
        new_artifact(artifact.to_value(), id, lineage, origin, metadata, now)
    };
    let mut copies = Vec::new();
    for (question, answer) in &stored.questions {
        let question = copy(question, ArtifactId::generate(now), run.lineage.clone(), origin);
        let answer = answer.as_ref().map(|answer| {
            let lineage = Lineage::of_reply(&run.lineage, question.header().info.name_hash, question.fingerprint());
            let origin = Origin { agent: EXTERNAL.into(), inputs: [question.id().clone()].into_iter().collect() };
            copy(answer, question.id().persons_answer_id(), Arc::new(lineage), &Arc::new(origin))
        });
        copies.extend([question].into_iter().chain(answer));
    }
    let to_arrival =
        |artifact| Arrival { artifact, is_uncorrelated: false, embargo: None, matches: Default::default() };
    copies.into_iter().map(to_arrival).collect()
}
