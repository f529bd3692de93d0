//! One attempt at a run, which is one attempt at its activity.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use slotmap::KeyData;
use tokio::time::Instant;

use super::Node;
use super::messages::{RunJob, RunResult, StoredSpan};
use super::payload::InlineOrRef;
use crate::agent::run::Run;
use crate::base::clock::Time;
use crate::board::{ForcedFailure, MatchOutcome, Start};
use crate::data::artifact::Header;
use crate::data::span_context::SpanContext;
use crate::runtime::execution::{RetryBy, RunOutcome};
use crate::runtime::{Backoff, HookEvent};
use crate::store::ChangeKind;
use crate::{AnyArtifact, Ctx, Error, Event, Result, Usage};

/// What one attempt hands to the next, in its heartbeats. Its field names are stored data.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct RetryState {
    failures: u32,
    usage: Usage,
    started_at: Option<Time>,
}

/// How an attempt has ended.
pub enum Attempt {
    /// The run is over, well or badly.
    RunResult(InlineOrRef<RunResult>),
    /// The agent failed, and has `retries` left. The next is due after this pause.
    Failed(RetryState, Duration),
}

/// Has a run among those of its node until it is dropped.
struct Presence<'a>(&'a Node, Arc<Run>);

impl Drop for Presence<'_> {
    fn drop(&mut self) {
        let (Self(node, run), mut running) = (&*self, self.0.running.lock());
        let others = running.entry(run.lineage.cascade.clone()).or_default();
        others.retain(|other| !Arc::ptr_eq(other, run));
        if others.is_empty() {
            running.remove(&run.lineage.cascade);
            // So that the next run reads what other processes have spent meanwhile.
            node.runtime.services.meters.forget(&run.lineage.cascade);
        }
    }
}

impl Node {
    /// Executes a job and lands its outputs. With `lost`, which says why no attempt has ended, it lands that failure.
    pub async fn attempt(
        &self,
        shard: &str,
        job: InlineOrRef<RunJob>,
        tries: RetryState,
        lost: Option<String>,
    ) -> Result<Attempt> {
        let gone = || Error::Other("its workflow no longer waits for this run".into());
        let job = self.patiently(|| self.unwrap(job.clone())).await?.ok_or_else(gone)?;
        let landed = match self.patiently(|| self.prepare(&job, lost.as_deref())).await? {
            Err(landed) => landed,
            Ok(run) => match self.execute(&job, run, tries).await? {
                Ok(landed) => landed,
                Err(failed) => return Ok(failed),
            },
        };
        self.patiently(|| self.wrap(shard, landed.clone(), true)).await.map(Attempt::RunResult)
    }

    /// An outage of the store costs no attempt, and so no further call to a model, until `store_timeout`.
    async fn patiently<T, F: Future<Output = Result<T>>>(&self, step: impl Fn() -> F) -> Result<T> {
        let (since, mut failures) = (Instant::now(), 0);
        loop {
            match step().await {
                Err(error) => self.pause(error, since, &mut failures).await?,
                done => return done,
            }
        }
    }

    async fn pause(&self, error: Error, since: Instant, failures: &mut u32) -> Result<()> {
        if since.elapsed() >= self.runtime.settings.store_timeout || self.slots.is_closed() {
            return Err(error);
        }
        tracing::error!(%error, "a run waits for the store");
        *failures += 1;
        tokio::time::sleep(Backoff::STORE.after(*failures)).await;
        Ok(())
    }

    /// The run, unless it has already ended.
    async fn prepare(&self, job: &RunJob, lost: Option<&str>) -> Result<Result<Arc<Run>, RunResult>> {
        let (ids, cascades) = (Vec::from_iter(job.ids()), job.lineage.cascades().collect());
        let reads = (self.landed(job), self.store().by_ids(&ids), self.store().cancelled_among(cascades));
        let (landed, found, cancelled) = futures_util::future::try_join3(reads.0, reads.1, reads.2).await?;
        if let Some(landed) = landed.or_else(|| self.cancellation(&job.lineage, &cancelled)) {
            return Ok(Err(landed));
        }
        self.store().load_members(vec![&job.lineage]).await?;
        let found: HashMap<_, _> = found.iter().map(|input| (input.id(), input)).collect();
        let traced = |(id, span): &(_, Option<StoredSpan>)| {
            let input: &AnyArtifact = found.get(id)?;
            let Some(span) = span.filter(|_| self.runtime.services.resources.tracer.is_some()) else {
                return Some(input.clone());
            };
            let metadata = SpanContext::from(span).mark(input.header().metadata.clone());
            Some(input.to_value().into_artifact(Header { metadata, ..input.header().clone() }))
        };
        let (inputs, mut lineage) = (Vec::from_iter(job.inputs.iter().filter_map(traced)), job.lineage.clone());
        if let Some(principal) = inputs.first().and_then(|first| first.header().lineage.principal.clone()) {
            Arc::make_mut(&mut lineage).principal = Some(principal);
        }
        let (agent, missing) = (self.layout.agent_of(job), job.ids().find(|id| !found.contains_key(id)));
        let start = match missing {
            Some(id) => Err(Error::UnknownArtifact(id.clone())),
            None => self.runtime.matcher.start_again(job.gate, inputs.clone(), lineage.clone()),
        };
        let forced_failure = match (job.forced_failure.clone().map(ForcedFailure::from), &start, lost) {
            (Some(ForcedFailure::Fault(_)), ..) => Some(ForcedFailure::Fault(self.fault_of(job, &inputs))),
            (Some(forced_failure), ..) => Some(forced_failure),
            (_, Err(error), _) => Some(ForcedFailure::Error(error.to_string().into())),
            (.., Some(why)) => Some(ForcedFailure::Error(why.into())),
            _ => self.breaker(job).await?,
        };
        let start = start.unwrap_or_else(|_| Start::new(agent, inputs.into(), lineage));
        // Any key but the null one, which is that of `invoke`.
        let (key, gate, is_reentry) = (KeyData::from_ffi(1).into(), job.gate, job.is_reentry);
        Ok(Ok(Run::new(self.runtime.agents[agent].clone(), Start { key, gate, forced_failure, is_reentry, ..start })))
    }

    /// The text may quote a payload, so history does not have it, and the gate is asked again.
    fn fault_of(&self, job: &RunJob, inputs: &[AnyArtifact]) -> Box<str> {
        let judge = |input| self.runtime.matcher.judge_again(job.gate, input, true).ok();
        match inputs.first().and_then(judge).as_ref().map(|(_, gate_match)| gate_match.outcome()) {
            Some(MatchOutcome::Faulted(message)) => message.clone(),
            _ => "its gate had no answer when it was asked".into(),
        }
    }

    /// No shard sees a whole cycle that leads through the shard of a gate, so the earlier runs are read from the store.
    async fn breaker(&self, job: &RunJob) -> Result<Option<ForcedFailure>> {
        let plan = &self.runtime.plan;
        if !job.is_reentry || !plan.splits_cycles(job.gate) {
            return Ok(None);
        }
        let agent = self.layout.agent_of(job);
        let name = &**self.runtime.agents[agent].name();
        let runs = self.store().runs_of(vec![&job.lineage.cascade]).await?;
        let earlier = runs.iter().filter(|run| run.is_reentry && run.agent() == name).map(|run| &*run.lineage);
        Ok(plan.check_breaker(agent, earlier, &job.lineage))
    }

    async fn execute(&self, job: &RunJob, run: Arc<Run>, tries: RetryState) -> Result<Result<RunResult, Attempt>> {
        self.running.lock().entry(run.lineage.cascade.clone()).or_default().push(run.clone());
        let _presence = Presence(self, run.clone());
        let slot = self.slots.acquire().await.map_err(|_| Error::ShutDown)?;
        let mut ctx = Ctx { attempt: tries.failures + 1, ..Ctx::new(self.runtime.services.clone(), run.clone()) };
        match tries.failures {
            0 => self.runtime.locked(|locked| {
                locked.queue_hook(|| HookEvent::Scheduled(run.clone()));
                locked.state.events.emit(|| Event::run_started(&run));
            }),
            _ => run.totals().usage = tries.usage,
        }
        let mut now = self.runtime.clock.now();
        let started_at = tries.started_at.unwrap_or(now);
        let mut change = match self.runtime.executor(RetryBy::Driver).run(&mut ctx, &mut now).await {
            RunOutcome::Finished(change) => change,
            RunOutcome::RetryAfter(pause) => {
                let tries =
                    RetryState { failures: ctx.attempt, usage: run.totals().usage, started_at: Some(started_at) };
                return Ok(Err(Attempt::Failed(tries, pause)));
            }
            RunOutcome::Aborted if self.slots.is_closed() => return Err(Error::ShutDown),
            RunOutcome::Aborted => return self.patiently(|| self.why_aborted(&job.lineage)).await.map(Ok),
        };
        drop(slot);
        if let ChangeKind::Finish(_, record) = &mut change.kind {
            record.started_at = started_at;
        }
        let (since, mut failures) = (Instant::now(), 0);
        loop {
            match self.land(job, &run, &mut change).await {
                Ok(landed) => return Ok(Ok(landed)),
                Err(error) => self.pause(error, since, &mut failures).await?,
            }
        }
    }
}
