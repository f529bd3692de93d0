//! Turns a job, which has only ids, into a run with its inputs from the store.

use std::sync::Arc;

use foldhash::HashMap;
use futures_util::future::try_join3;
use slotmap::KeyData;

use super::messages::{RunJob, RunResult, StoredSpan};
use super::node::ClusterNode;
use crate::agent::run::Run;
use crate::board::{ForcedFailure, MatchOutcome, Start};
use crate::data::artifact::Header;
use crate::data::span_context::SpanContext;
use crate::{AnyArtifact, Error, Result};

pub(super) enum RunSetup {
    Ready(Arc<Run>),
    /// An earlier execution has committed, or the run is cancelled.
    AlreadyEnded(RunResult),
}

impl ClusterNode {
    pub(super) async fn set_up_run(&self, job: &RunJob, lost_reason: Option<&str>) -> Result<RunSetup> {
        let input_ids = Vec::from_iter(job.input_ids());
        let cascades = job.lineage.cascades().collect();
        let (committed, stored_inputs, cancelled) = try_join3(
            self.committed_result(job),
            self.store().artifacts_by_ids(&input_ids),
            self.store().cancelled_among(cascades),
        )
        .await?;
        if let Some(result) = committed.or_else(|| self.result_if_cancelled(&job.lineage, &cancelled)) {
            return Ok(RunSetup::AlreadyEnded(result));
        }
        self.store().load_members(vec![&job.lineage]).await?;

        let inputs_by_id: HashMap<_, _> = stored_inputs.iter().map(|input| (input.id(), input)).collect();
        let inputs: Vec<_> =
            job.inputs.iter().filter_map(|(id, span)| Some(self.with_span(inputs_by_id.get(id)?, *span))).collect();
        // History has no principals, so the run takes that of its first input.
        let mut lineage = job.lineage.clone();
        if let Some(principal) = inputs.first().and_then(|first| first.header().lineage.extras.principal.clone()) {
            Arc::make_mut(&mut lineage).extras.principal = Some(principal);
        }

        let agent = self.layout.agent_of(job);
        let missing_input = job.input_ids().find(|id| !inputs_by_id.contains_key(id));
        let start = match missing_input {
            Some(id) => Err(Error::UnknownArtifact(id.clone())),
            None => self.runtime.matcher.rebuild_start(job.gate, inputs.clone(), lineage.clone()),
        };
        let forced_failure = if let Some(stored) = job.forced_failure.clone() {
            match ForcedFailure::from(stored) {
                ForcedFailure::GateFault(_) => Some(ForcedFailure::GateFault(self.gate_fault_message(job, &inputs))),
                forced_failure => Some(forced_failure),
            }
        } else if let Err(error) = &start {
            Some(ForcedFailure::Error(error.to_string().into()))
        } else if let Some(reason) = lost_reason {
            Some(ForcedFailure::Error(reason.into()))
        } else {
            self.check_iteration_limit(job).await?
        };

        let start = start.unwrap_or_else(|_| Start::new(agent, inputs.into(), lineage));
        // Any key will do but the null one, which is that of `invoke`.
        let key = KeyData::from_ffi(1).into();
        let start = Start { key, gate: job.gate, forced_failure, is_reentry: job.is_reentry, ..start };
        let run = Run::new(self.runtime.agents[agent].clone(), start);
        self.load_journal(job, &run).await?;
        Ok(RunSetup::Ready(run))
    }

    /// The input with the span that made it, if this process traces.
    fn with_span(&self, input: &AnyArtifact, span: Option<StoredSpan>) -> AnyArtifact {
        let Some(span) = span.filter(|_| self.runtime.services.resources.tracer.is_some()) else {
            return input.clone();
        };
        let metadata = SpanContext::from(span).attach_to(input.header().metadata.clone());
        input.to_value().into_artifact(Header { metadata, ..input.header().clone() })
    }

    /// Matches the input again to learn why its gate faulted. The message may quote a payload, so history lacks it.
    fn gate_fault_message(&self, job: &RunJob, inputs: &[AnyArtifact]) -> Box<str> {
        let rematched = inputs.first().and_then(|input| self.runtime.matcher.match_stored(job.gate, input, true).ok());
        match rematched.as_ref().map(|(_, gate_match)| gate_match.outcome()) {
            Some(MatchOutcome::Faulted(message)) => message.clone(),
            _ => "its gate had no answer when it was asked".into(),
        }
    }

    /// Applies `max_agent_iterations` to a cycle that leads through a gate shard.
    ///
    /// No shard sees the whole of such a cycle, so the earlier runs are read from the store.
    async fn check_iteration_limit(&self, job: &RunJob) -> Result<Option<ForcedFailure>> {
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
}
